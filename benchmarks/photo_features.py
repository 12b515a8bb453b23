"""What photos cost, and how well their features classify and cluster.

`speed` and `job` need the pretrained extra.
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import print_table, run_parts, timed
from sklearn.model_selection import StratifiedKFold

import kernelpac
from kernelpac.images.networks.embedders import load_embedder
from kernelpac.images.networks.files import DEFAULT_MODEL, ModelFiles

SCRIPT = f"""
import sys, numpy, torch
from pathlib import Path
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, AutoModel
processor, network = (kind.from_pretrained({DEFAULT_MODEL!r}) for kind in (AutoImageProcessor, AutoModel))
def described(part):
    paths, rows = sorted(Path(sys.argv[1], part).glob("*/*")), []
    for at in range(0, len(paths), 16):
        photos = [Image.open(path).convert("RGB") for path in paths[at : at + 16]]
        batch = processor(photos, return_tensors="pt")
        with torch.inference_mode():
            rows.append(network(**batch).pooler_output.numpy())
    return numpy.vstack(rows), [path.parent.name for path in paths]
print(LogisticRegression(max_iter=1000).fit(*described("train")).score(*described("test")))
"""


def speed(_: Path) -> None:
    """Seconds to embed 64 images of 224 × 224, the best of three"""
    import torch
    from transformers import AutoModel

    pictures = np.random.default_rng(0).normal(size=(64, 3, 224, 224)).astype(np.float32)
    network = AutoModel.from_pretrained(ModelFiles.find(DEFAULT_MODEL, None).path("config.json").parent)

    def in_batches() -> None:
        with torch.inference_mode():
            for batch in torch.from_numpy(pictures).split(16):
                network(batch)

    theirs = min(timed(in_batches)[1] for _ in range(3))
    ours = min(timed(load_embedder(DEFAULT_MODEL, None, 3).embed, list(pictures))[1] for _ in range(3))
    print_table(("kernelpac", "transformers", "times as fast"), [(ours, theirs, theirs / ours)])


def job(folder: Path) -> None:
    """Seconds for `train` on the clothing photos with an empty cache, beside a plain script"""
    clothing = str((folder / "clothing").resolve())
    with TemporaryDirectory() as scratch:
        from huggingface_hub.constants import HF_HOME

        settings = os.environ | {"HF_HOME": HF_HOME, "XDG_CACHE_HOME": scratch}

        def run(*arguments: str) -> None:
            subprocess.run([sys.executable, *arguments], cwd=scratch, env=settings, check=True)

        ours = timed(run, "-m", "kernelpac", "train", clothing, "--quiet")[1]
        theirs = timed(run, "-c", SCRIPT, clothing)[1]
    print_table(("kernelpac", "the script", "ratio"), [(ours, theirs, ours / theirs)])


def choice(folder: Path) -> None:
    """Four-fold accuracy, and that of as many clusters as classes; seed 0"""
    with np.load(folder / "cifar10.npz") as arrays:
        sets = {"CIFAR-10": (arrays["images"], arrays["labels"])}
    steel = kernelpac.load_images(folder / "steel", verify=False)
    sets["steel"] = (steel.images, np.asarray(steel.labels))

    def rows() -> Any:
        for name, (images, y) in sets.items():
            for features in ("auto", "pretrained", "gradients"):
                right = 0
                for seen, unseen in StratifiedKFold(4, shuffle=True, random_state=0).split(y, y):
                    fit = kernelpac.train(
                        images[seen], labels=y[seen], features=features, no_margin_bound=True
                    )
                    right += np.sum(fit.model.predict(images[unseen]) == y[unseen])
                clusters = kernelpac.cluster(images, labels=y, k=len(set(y)), features=features).to_dict()
                yield name, features, right / len(y), clusters["accuracy"]

    print_table(("photos", "features", "classified", "clustered"), rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (speed, job, choice))
