"""Speed and memory of reading large photos."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import isolated, print_table, run_parts, timed
from PIL import Image
from skimage import data, io, transform

from kernelpac import ImageFeatures, load_images

COUNT = 8
READERS = ("kernelpac", "scikit-image")


def _enlarged(picture: np.ndarray, width: int, height: int) -> Image.Image:
    smooth = np.asarray(Image.fromarray(picture).convert("RGB").resize((width, height)))
    grain = np.random.default_rng(0).normal(0, 4, (height, width, 1))
    return Image.fromarray(np.clip(smooth + grain, 0, 255).astype(np.uint8))


def _read(reader: str, folder: str) -> float:
    if reader == "kernelpac":
        return timed(lambda: ImageFeatures("pixels").transform(load_images(folder).images))[1]
    # With anti-aliasing, which is its default, scikit-image is many times slower.
    resize = partial(transform.resize, output_shape=(28, 28), anti_aliasing=False)
    return timed(lambda: [resize(io.imread(path)) for path in Path(folder).iterdir()])[1]


def jpeg(_: Path) -> None:
    """Eight JPEG photos to 28 × 28 pixels: load_images and ImageFeatures against imread and resize"""

    def rows() -> Any:
        for width, height in ((1000, 750), (4000, 3000)):
            photo = _enlarged(data.coffee(), width, height)
            with TemporaryDirectory() as folder:
                for number in range(COUNT):
                    photo.save(Path(folder, f"{number}.jpg"), quality=90)
                runs = {reader: isolated(_read, reader, folder) for reader in READERS}
            for reader, (seconds, memory) in runs.items():
                yield width * height / 1e6, reader, seconds, seconds / runs["kernelpac"][0], memory

    print_table(("megapixels", "", "seconds", "ratio", "peak GB"), rows())


if __name__ == "__main__":
    run_parts(__doc__, (jpeg,))
