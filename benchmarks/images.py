"""Speed and memory of reading large photos, beside scikit-image."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import isolated, print_table, run_parts, timed
from PIL import Image
from skimage import data, io, transform

from kernelpac import ImageFeatures, load_images

COUNT = 16


def _read(reader: str, folder: str) -> float:
    if reader == "kernelpac":
        return timed(lambda: ImageFeatures("pixels").transform(load_images(folder).images))[1]
    return timed(lambda: [transform.resize(io.imread(path), (28, 28)) for path in Path(folder).iterdir()])[1]


def jpeg(_: Path) -> None:
    """Sixteen JPEG photos to 28 × 28 pixels: load_images and ImageFeatures against imread and resize"""

    def rows() -> Any:
        for width, height in ((1000, 750), (4000, 3000)):
            smooth = np.asarray(Image.fromarray(data.coffee()).resize((width, height)))
            grain = np.random.default_rng(0).normal(0, 4, (height, width, 1))
            photo = Image.fromarray(np.clip(smooth + grain, 0, 255).astype(np.uint8))
            with TemporaryDirectory() as folder:
                for number in range(COUNT):
                    photo.save(Path(folder, f"{number}.jpg"), quality=90)
                ours, theirs = (isolated(_read, reader, folder) for reader in ("kernelpac", "scikit-image"))
            yield width * height / 1e6, *ours, *theirs, theirs[0] / ours[0]

    print_table(("megapixels", "seconds", "peak GB", "scikit-image: seconds", "peak GB", "ratio"), rows())


if __name__ == "__main__":
    run_parts(__doc__, (jpeg,))
