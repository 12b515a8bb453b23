"""What photos cost, and how well their features classify.

`speed` and `job` need the pretrained extra.
"""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import print_table, run_parts, timed

import kernelpac
from kernelpac.images.networks.embedders import load_embedder
from kernelpac.images.networks.files import DEFAULT_MODEL, SIGLIP_MODEL, ModelFiles

SEEDS = range(3)
SCRIPT = f"""
import sys, numpy, torch
from pathlib import Path
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, Dinov2Model, SiglipVisionModel
models = [
    (AutoImageProcessor.from_pretrained(name), kind.from_pretrained(name))
    for name, kind in (({DEFAULT_MODEL!r}, Dinov2Model), ({SIGLIP_MODEL!r}, SiglipVisionModel))
]
def described(part):
    paths, rows = sorted(Path(sys.argv[1], part).glob("*/*")), []
    for at in range(0, len(paths), 16):
        photos = [Image.open(path).convert("RGB") for path in paths[at : at + 16]]
        with torch.inference_mode():
            views = [net(**prepare(photos, return_tensors="pt")).pooler_output for prepare, net in models]
        rows.append(torch.hstack(views).numpy())
    return numpy.vstack(rows), [path.parent.name for path in paths]
print(LogisticRegression(max_iter=1000).fit(*described("train")).score(*described("test")))
"""


def bounds(folder: Path) -> None:
    """`train` at its defaults, for each seed"""
    with np.load(folder / "cifar10-lossless.npz") as arrays:
        cifar = arrays["images"]
        names = arrays["names"][arrays["labels"]]
    sets = {
        "steel": (folder / "steel", None),
        "clothing": (folder / "clothing", None),
        "CIFAR-10": (cifar, names),
    }

    def rows() -> Iterator[tuple]:
        for name, (photos, labels) in sets.items():
            for seed in SEEDS:
                result = kernelpac.train(photos, labels=labels, seed=seed)
                figures = result.to_dict()
                accuracy = 1 - figures["evaluation"]["error"]
                catoni = figures["companion_certificate"]["bound"]
                yield name, seed, result.data.description, accuracy, result.certificate.bound, catoni

    print_table(("photos", "seed", "features", "accuracy", "certified error", "Catoni's bound"), rows())


def speed(_: Path) -> None:
    """Seconds to embed 32 images of 224 × 224, the best of three"""
    import torch
    from transformers import AutoModel

    pictures = np.random.default_rng(0).normal(size=(32, 3, 224, 224)).astype(np.float32)

    def in_batches(network: torch.nn.Module) -> None:
        with torch.inference_mode():
            for batch in torch.from_numpy(pictures).split(16):
                network(batch)

    def rows() -> Iterator[tuple]:
        for name in (DEFAULT_MODEL, SIGLIP_MODEL):
            network = AutoModel.from_pretrained(ModelFiles.find(name, None).folder)
            network = getattr(network, "vision_model", network)
            theirs = min(timed(in_batches, network)[1] for _ in range(3))
            ours = min(timed(load_embedder(name, None, 4).embed, list(pictures))[1] for _ in range(3))
            yield name, ours, theirs, theirs / ours

    print_table(("model", "kernelpac", "transformers", "times as fast"), rows())


def job(folder: Path) -> None:
    """Seconds for `train` on every eighth clothing photo with an empty cache, beside a plain script"""
    from huggingface_hub.constants import HF_HOME

    clothing = "clothing"
    with TemporaryDirectory() as scratch:
        for photo in sorted(folder.glob("clothing/*/*/*"))[::8]:
            copy = scratch / photo.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo, copy)
        settings = os.environ | {"HF_HOME": HF_HOME, "XDG_CACHE_HOME": scratch}

        def run(*arguments: str) -> None:
            subprocess.run([sys.executable, *arguments], cwd=scratch, env=settings, check=True)

        ours = timed(run, "-m", "kernelpac", "train", clothing, "--quiet")[1]
        theirs = timed(run, "-c", SCRIPT, clothing)[1]
    print_table(("kernelpac", "the script", "ratio"), [(ours, theirs, ours / theirs)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (bounds, speed, job))
