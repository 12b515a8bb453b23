"""Speed and memory of reading and segmenting large photos."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import isolated, print_table, run_parts, timed
from PIL import Image
from skimage import data, io, transform

import kernelpac
from kernelpac import ImageFeatures, load_images

COUNT = 8
READERS = ("kernelpac", "scikit-image", "scikit-image, no anti-aliasing")


def _enlarged(picture: np.ndarray, width: int, height: int) -> Image.Image:
    smooth = np.asarray(Image.fromarray(picture).convert("RGB").resize((width, height)))
    grain = np.random.default_rng(0).normal(0, 4, (height, width, 1))
    return Image.fromarray(np.clip(smooth + grain, 0, 255).astype(np.uint8))


def _read(reader: str, folder: str) -> float:
    if reader == "kernelpac":
        return timed(lambda: ImageFeatures("pixels").transform(load_images(folder).images))[1]
    resize = partial(transform.resize, output_shape=(28, 28), anti_aliasing=reader == "scikit-image")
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


def _segment(path: Path, k: int | str) -> tuple[int, float, float, float]:
    start = time.process_time()
    Image.open(path).load()
    decoded = time.process_time()
    result = kernelpac.segment(path, k=k)
    result.save(path.with_suffix(""))
    # All of this process's time but the decoding above, so that imports count.
    seconds = time.process_time() - (decoded - start)
    found = result.to_dict()
    return found["n_segments"], found["n_certified"] / found["n_samples"], decoded - start, seconds


def segment(_: Path) -> None:
    """A 12-megapixel JPEG photo segmented and saved, beside Pillow's decoding of it, in CPU seconds"""

    def rows() -> Any:
        for name, k in (("coffee", 4), ("astronaut", "auto"), ("camera", 3)):
            with TemporaryDirectory() as folder:
                path = Path(folder, "photo.jpg")
                _enlarged(getattr(data, name)(), 4000, 3000).save(path, quality=90)
                figures, memory = isolated(_segment, path, k)
            yield name, k, *figures, memory

    print_table(("photo", "k", "regions", "certified", "decoding", "segment", "peak GB"), rows())


if __name__ == "__main__":
    run_parts(__doc__, (jpeg, segment))
