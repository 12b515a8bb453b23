"""Rebuild data/fashion-mnist from the IDX files of Fashion-MNIST.

Usage: python data/make_sample.py FOLDER_OF_IDX_FILES
"""

import sys
from pathlib import Path

from PIL import Image

from kernelpac.io.arrays import load_array

CLASSES = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle-boot",
)
# The first rows as they come. Equal numbers from each class would not be independent draws.
COUNT = 1500


def main(source: Path) -> None:
    images = load_array(source / "t10k-images-idx3-ubyte.gz")[:COUNT]
    labels = load_array(source / "t10k-labels-idx1-ubyte.gz")[:COUNT]
    for row, (image, label) in enumerate(zip(images, labels, strict=True)):
        folder = Path(__file__).parent / "fashion-mnist" / CLASSES[label]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row:04}.png", optimize=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
