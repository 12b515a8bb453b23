"""Quality, certificates and speed of EigenClustering beside its peers."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import data_sets
import numpy as np
from harness import isolated, print_table, run_parts, timed
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from kernelpac import EigenClustering, ImageFeatures, MarginSVC, load_images

SEEDS = range(5)
IMAGE_SETS = ("MNIST", "Fashion-MNIST")


def _all_images(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    train, y, test, truth = data_sets.images(name, folder)
    return ImageFeatures().transform(np.concatenate([train, test])), np.concatenate([y, truth])


def matched_accuracy(classes: np.ndarray, clusters: np.ndarray) -> float:
    counts = contingency_matrix(classes, clusters)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(classes))


def _models(seed: int, solver: str | None = None) -> tuple[Any, ...]:
    spectral = SpectralClustering(10, affinity="nearest_neighbors", eigen_solver=solver, random_state=seed)
    return EigenClustering(10, random_state=seed), KMeans(10, random_state=seed), spectral


def quality(folder: Path) -> None:
    """All 70,000 images through ImageFeatures(), 10 clusters, medians over seeds 0 to 4"""

    def rows() -> Any:
        for name in IMAGE_SETS:
            X, y = _all_images(name, folder)
            fits = [EigenClustering(10, random_state=seed).fit(X) for seed in SEEDS]
            accuracies = [matched_accuracy(y, fit.labels_) for fit in fits]
            nmi = np.median([normalized_mutual_info_score(y, fit.labels_) for fit in fits])
            k_means = matched_accuracy(y, KMeans(10, random_state=0).fit_predict(X))
            yield name, np.median(accuracies), min(accuracies), nmi, k_means

    print_table(("data", "accuracy", "worst seed", "NMI", "k-means, seed 0"), rows())


def three_classes(folder: Path) -> None:
    """Fashion-MNIST's 21,000 trousers, sneakers and bags, with no options, seeds 0 to 4"""
    X, y = _all_images("Fashion-MNIST", folder)
    X, y = X[np.isin(y, (1, 7, 8))], y[np.isin(y, (1, 7, 8))]
    fits = (EigenClustering(random_state=seed).fit(X) for seed in SEEDS)
    rows = (
        (f.n_clusters_, matched_accuracy(y, f.labels_), f.certified_.mean(), f.certificate_.sin_angle)
        for f in fits
    )
    print_table(("clusters found", "accuracy", "labels certified", "sine of the angle"), rows)


def small(folder: Path) -> None:
    """Accuracy on small random sets of images, 10 clusters, means over five sets"""

    def rows() -> Any:
        for name in IMAGE_SETS:
            images, y = data_sets.images(name, folder)[:2]
            for n in (200, 2000):
                scores = []
                for seed in SEEDS:
                    chosen = np.random.default_rng(seed).choice(len(y), n, replace=False)
                    X = ImageFeatures().transform(images[chosen])
                    scores.append(
                        [matched_accuracy(y[chosen], model.fit_predict(X)) for model in _models(seed)]
                    )
                yield name, n, *np.mean(scores, axis=0)

    print_table(("data", "images", "EigenClustering", "k-means", "SpectralClustering"), rows())


def trust(folder: Path) -> None:
    """Reproducible and certified labels, seed 0 (the photos need the pretrained extra)"""
    clothing = load_images(folder / "clothing" / "test")
    three = np.flatnonzero(np.isin(clothing.labels, ("pants", "shoes", "t-shirt")))

    def data() -> Any:
        yield "one Gaussian cloud", np.random.default_rng(0).normal(size=(1000, 20)), None, 4
        yield "one wide Gaussian cloud", np.random.default_rng(0).normal(size=(5000, 128)), None, 2
        yield "scikit-learn's digits", *load_digits(return_X_y=True), 10
        features = ImageFeatures("pretrained").transform(clothing.images[three])
        yield "pants, shoes, t-shirts", features, np.asarray(clothing.labels)[three], 3
        for name in IMAGE_SETS:
            yield name, *_all_images(name, folder), 10

    def rows() -> Any:
        for name, X, y, k in data():
            fit = EigenClustering(k, random_state=0).fit(X)
            kept = fit.reproducible(X)
            scores = (
                ["", ""] if y is None else [matched_accuracy(y[at], fit.labels_[at]) for at in (..., kept)]
            )
            yield name, len(X), fit.certified_.mean(), kept.mean(), *scores

    print_table(("data", "rows", "certified", "reproducible", "accuracy", "among the reproducible"), rows())


def _timed_labels(which: int, file: Path) -> tuple[np.ndarray, float]:
    return timed(_models(0, "lobpcg")[which].fit_predict, np.load(file))


def speed(folder: Path) -> None:
    """MNIST's 70,000 × 64 principal components; SpectralClustering with nearest neighbours and lobpcg"""
    X, y = _all_images("MNIST", folder)
    with TemporaryDirectory() as scratch:
        np.save(file := Path(scratch, "X.npy"), PCA(64, random_state=0).fit_transform(X))
        runs = {
            "EigenClustering": isolated(_timed_labels, 0, file),
            "SpectralClustering": isolated(_timed_labels, 2, file),
        }
    ours = runs["EigenClustering"][0][1]
    rows = [(name, matched_accuracy(y, labels), s, s / ours, gb) for name, ((labels, s), gb) in runs.items()]
    print_table(("", "accuracy", "seconds", "ratio", "peak GB"), rows)


def _photo_labels(X: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, ...]:
    from umap import UMAP

    whitened = normalize(PCA(32, whiten=True, random_state=seed).fit_transform(X))
    layout = UMAP(n_components=5, min_dist=0, metric="cosine", random_state=seed).fit_transform(X)
    # HDBSCAN picks its own number of clusters, and the photos that it calls noise count as one more.
    by_density = HDBSCAN(min_cluster_size=max(5, len(X) // (5 * k))).fit_predict(layout)
    by_k_means = (KMeans(k, random_state=seed).fit_predict(rows) for rows in (X, whitened))
    return EigenClustering(k, random_state=seed).fit_predict(X), *by_k_means, by_density


def photos(folder: Path) -> None:
    """Photos through DINOv2, means over seeds 0 to 2 (needs the pretrained extra and umap-learn)"""
    describe = ImageFeatures("pretrained").transform
    parts = [load_images(folder / "clothing" / part) for part in ("train", "test")]
    (X, y), (fresh, truth) = ((describe(part.images), np.asarray(part.labels)) for part in parts)
    with np.load(folder / "cifar10.npz") as arrays:
        cifar, kinds = describe(arrays["images"]), arrays["labels"]
    first_five = np.isin(kinds, np.unique(kinds)[:5])
    sets = {
        "CIFAR-10": (cifar, kinds),
        "clothing, test": (fresh, truth),
        "clothing, train": (X, y),
        "CIFAR's first five classes": (cifar[first_five], kinds[first_five]),
        "CIFAR and clothing, test": (np.vstack([cifar, fresh]), np.concatenate([kinds, truth])),
    }

    def rows() -> Any:
        for name, (rows, classes) in sets.items():
            k = len(np.unique(classes))
            scores = [
                [matched_accuracy(classes, found) for found in _photo_labels(rows, k, s)] for s in range(3)
            ]
            yield name, k, *np.mean(scores, axis=0), EigenClustering(random_state=0).fit(rows).n_clusters_

    peers = ("k-means", "k-means, whitened", "UMAP and HDBSCAN")
    print_table(("photos", "classes", "EigenClustering", *peers, "automatic k, seed 0"), rows())
    fits = [MarginSVC(random_state=seed).fit(X, y) for seed in SEEDS]
    ours = np.mean([(fit.score(fresh, truth), fit.certificate_.bound) for fit in fits], axis=0)
    print()
    header = ("MarginSVC test accuracy", "its bound", "SVC on all training rows")
    print_table(header, [(*ours, SVC().fit(X, y).score(fresh, truth))])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (quality, three_classes, small, trust, speed, photos))
