"""What other features do for the clusters of photos, and what they cost. Needs the pretrained extra."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from clustering import matched_accuracy
from harness import print_table, run_parts, timed
from sklearn.preprocessing import normalize

from kernelpac import EigenClustering, ImageFeatures, load_images
from kernelpac.images import pretrained

OTHER_MODELS = ("facebook/dinov2-base", "microsoft/resnet-50")


class _TokenEmbedder(pretrained.Embedder):
    def pooled(self, batch: Any) -> Any:
        hidden = self.network(pixel_values=batch).last_hidden_state
        return torch.cat([hidden[:, 0], hidden[:, 1:].mean(dim=1)], dim=1)

    def tokens(self, images: list[np.ndarray]) -> list[np.ndarray]:
        """The class token, and the mean of the patch tokens, each of length 1."""
        both = np.array(self.embed([self.prepared(image, None, True) for image in images]))
        return [normalize(half) for half in np.hsplit(both, 2)]


def _recipes(images: list[np.ndarray]) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each recipe's name, its rows and its seconds, without the time to load its model."""
    default = pretrained.load_embedder(pretrained.DEFAULT_MODEL, None)
    embedder = _TokenEmbedder(default.network, default.revision, default.mean, default.spread)
    (token, patches), seconds = timed(embedder.tokens, images)
    yield "the default", token, seconds
    yield "with the mean patch token", normalize(np.hstack([token, patches])), seconds
    (mirrored, _), more = timed(embedder.tokens, [image[:, ::-1] for image in images])
    yield "averaged with the mirror image", normalize(token + mirrored), seconds + more
    for name in OTHER_MODELS:
        try:
            features = ImageFeatures("pretrained", model=name, cache=False).fit(images)
        except ValueError as error:
            print(f"Skipped: {error}")
            continue
        yield name, *timed(features.transform, images)


def recipes(folder: Path) -> None:
    """Accuracy with ten clusters, means over seeds 0 to 2; the cost is time ÷ the default's"""
    clothing = load_images(folder / "clothing" / "test")
    with np.load(folder / "cifar10.npz") as arrays:
        sets = {
            "clothing, test": (list(clothing.images), np.asarray(clothing.labels)),
            "CIFAR-10": (list(arrays["images"]), arrays["labels"]),
        }

    def rows() -> Any:
        for name, (images, classes) in sets.items():
            first = None
            for recipe, X, seconds in _recipes(images):
                first = first or seconds
                found = (EigenClustering(10, random_state=seed).fit_predict(X) for seed in range(3))
                yield name, recipe, np.mean([matched_accuracy(classes, f) for f in found]), seconds / first

    print_table(("photos", "features", "accuracy", "cost"), rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (recipes,))
