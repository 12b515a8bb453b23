"""Quality, certificates and speed of EigenClustering beside its peers.

`photos` and `subsets` need the pretrained extra, and `photos` needs umap-learn.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import data_sets
import labelled_sets
import numpy as np
from harness import isolated, print_table, run_parts, timed
from labelled_sets import LabelledSet
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

import kernelpac
from kernelpac import EigenClustering, ImageFeatures, load_images
from kernelpac.datasets.images.views import view_columns

SEEDS = range(3)
IMAGE_SETS = ("MNIST", "Fashion-MNIST")
# As many starts as a careful user gives k-means.
K_MEANS_STARTS = 10
# A smaller gap in accuracy counts as a tie.
ONE_POINT = 0.01


def is_right(classes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Whether each row's cluster is its class, under the best one-to-one matching."""
    counts = contingency_matrix(classes, clusters)
    is_match = np.zeros(counts.shape, bool)
    is_match[linear_sum_assignment(counts, maximize=True)] = True
    return is_match[np.unique(classes, return_inverse=True)[1], np.unique(clusters, return_inverse=True)[1]]


def matched_accuracy(classes: np.ndarray, clusters: np.ndarray) -> float:
    return float(is_right(classes, clusters).mean())


def _k_means(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    return KMeans(k, n_init=K_MEANS_STARTS, random_state=seed).fit_predict(rows)


def _spectral(rows: np.ndarray, k: int, seed: int, solver: str | None = None) -> np.ndarray:
    model = SpectralClustering(k, affinity="nearest_neighbors", eigen_solver=solver, random_state=seed)
    return model.fit_predict(rows)


def _umap_and_hdbscan(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """HDBSCAN picks its own number of clusters, and the rows that it calls noise count as one more."""
    from umap import UMAP

    layout = UMAP(n_components=5, min_dist=0, metric="cosine", random_state=seed).fit_transform(rows)
    return HDBSCAN(min_cluster_size=len(rows) // (5 * k)).fit_predict(layout)


def _all_images(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    train, y, test, truth = data_sets.images(name, folder)
    return ImageFeatures().transform(np.concatenate([train, test])), np.concatenate([y, truth])


def _each(figures: list[float]) -> str:
    """One figure for each seed."""
    return ", ".join("-" if np.isnan(figure) else f"{figure:.3f}" for figure in figures)


def _figures(classes: np.ndarray, runs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float | str, ...]:
    """Median and least accuracy, then each run's share certified and the share right among those."""
    accuracies = []
    shares = []
    among_certified = []
    for clusters, certified in runs:
        right = is_right(classes, clusters)
        accuracies.append(right.mean())
        shares.append(certified.mean())
        among_certified.append(right[certified].mean() if certified.any() else np.nan)
    return np.median(accuracies), min(accuracies), _each(shares), _each(among_certified)


def photos(folder: Path) -> None:
    """The job `cluster` at its defaults with k given, and peers on its embeddings; seeds 0 to 2"""
    sets = {"CIFAR-10": labelled_sets.cifar_photos(folder)}
    for name in ("steel", "clothing/train"):
        loaded = load_images(folder / name)
        sets[name] = (loaded.images, np.asarray(loaded.labels))
    # Filled by the first table for the second.
    embedders = {}

    def ours() -> Iterator[tuple]:
        for name, (images, classes) in sets.items():
            source = images if name == "CIFAR-10" else folder / name
            k = len(np.unique(classes))
            results = [kernelpac.cluster(source, k=k, seed=seed) for seed in SEEDS]
            embedders[name] = ImageFeatures("pretrained", model=results[0].data.features.model)
            runs = [(r.table["cluster"].to_numpy(), r.table["certified"].to_numpy()) for r in results]
            found = kernelpac.cluster(source).to_dict()["n_clusters"]
            yield name, len(classes), k, *_figures(classes, runs), found

    def peers() -> Iterator[tuple]:
        for name, (images, classes) in sets.items():
            rows = embedders[name].fit_transform(images)
            k = len(np.unique(classes))
            medians = [
                np.median([matched_accuracy(classes, peer(rows, k, seed)) for seed in SEEDS])
                for peer in (_k_means, _spectral)
            ]
            by_density = matched_accuracy(classes, _umap_and_hdbscan(rows, k, seed=0))
            yield name, " and ".join(view_columns(embedders[name])), *medians, by_density

    figures = ("median accuracy", "least", "certified, by seed", "right among them")
    print_table(("photos", "number", "classes", *figures, "automatic k, seed 0"), ours())
    print()
    names = ("k-means, median", "SpectralClustering, median", "UMAP and HDBSCAN, seed 0")
    print_table(("photos", "embeddings", *names), peers())


def quality(folder: Path) -> None:
    """All 70,000 images through ImageFeatures(), 10 clusters; seed 0"""

    def rows() -> Iterator[tuple]:
        for name in IMAGE_SETS:
            X, y = _all_images(name, folder)
            fit = EigenClustering(10, random_state=0).fit(X)
            accuracy, _, *certified = _figures(y, [(fit.labels_, fit.certified_)])
            nmi = normalized_mutual_info_score(y, fit.labels_)
            k_means = matched_accuracy(y, KMeans(10, random_state=0).fit_predict(X))
            yield name, accuracy, nmi, *certified, k_means

    print_table(("data", "accuracy", "NMI", "certified", "right among them", "k-means, one start"), rows())


def _trials(folder: Path) -> Iterator[tuple[str, LabelledSet, int]]:
    """Each run's family, its rows, and its seed."""
    for seed, whole in enumerate(labelled_sets.images(folder)):
        yield "images, every class", whole.subset(whole.k, uneven=False, seed=seed), seed
        yield "images, every class, uneven", whole.subset(whole.k, uneven=True, seed=seed), seed
        for k in (3, whole.k // 2 + 1):
            yield "images, some classes", whole.subset(k, uneven=False, seed=seed), seed
            yield "images, some classes, uneven", whole.subset(k, uneven=True, seed=seed), seed
    yield "100 classes", labelled_sets.pairs_of_digits(folder, seed=0), 0
    for table in labelled_sets.tables(folder):
        for seed in SEEDS:
            yield "tables", table, seed


def subsets(folder: Path) -> None:
    """Accuracy beside k-means with ten starts on the same rows, with k given"""
    gaps: dict[str, list[float]] = {}

    def runs() -> Iterator[tuple]:
        for family, data, seed in _trials(folder):
            model = EigenClustering(data.k, view_starts=data.view_starts, random_state=seed)
            ours = matched_accuracy(data.classes, model.fit_predict(data.rows))
            theirs = matched_accuracy(data.classes, _k_means(data.rows, data.k, seed))
            gaps.setdefault(family, []).append(ours - theirs)
            yield family, data.name, len(data.rows), data.k, seed, ours, theirs, ours - theirs

    def summary(family: str, of_runs: list[float]) -> tuple[str | float, ...]:
        n_ahead = sum(gap > ONE_POINT for gap in of_runs)
        n_behind = sum(gap < -ONE_POINT for gap in of_runs)
        return family, len(of_runs), np.mean(of_runs), min(of_runs), n_ahead, n_behind

    print_table(("family", "data", "rows", "classes", "seed", "EigenClustering", "k-means", "gap"), runs())
    gaps["all"] = [gap for of_runs in gaps.values() for gap in of_runs]
    print()
    header = ("family", "runs", "mean gap", "worst gap", "over a point ahead", "over a point behind")
    print_table(header, (summary(*each) for each in gaps.items()))


def clouds(_: Path) -> None:
    """The share of labels certified in one Gaussian cloud of 2,000 rows, which has no clusters"""
    counts = (2, 4, 10)

    def rows() -> Iterator[tuple]:
        for width in (2, 5, 20, 128, 1000):
            X = np.random.default_rng(width).normal(size=(2000, width))
            yield width, *(EigenClustering(k, random_state=0).fit(X).certified_.mean() for k in counts)

    print_table(("columns", *(f"cut in {k}" for k in counts)), rows())


def _timed_labels(name: str, file: Path) -> tuple[np.ndarray, float]:
    if name == "EigenClustering":
        return timed(EigenClustering(10, random_state=0).fit_predict, np.load(file))
    return timed(_spectral, np.load(file), 10, 0, "lobpcg")


def speed(folder: Path) -> None:
    """MNIST's 70,000 × 64 principal components; SpectralClustering with nearest neighbours and lobpcg"""
    X, y = _all_images("MNIST", folder)
    with TemporaryDirectory() as scratch:
        np.save(file := Path(scratch, "X.npy"), PCA(64, random_state=0).fit_transform(X))
        runs = {
            name: isolated(_timed_labels, name, file) for name in ("EigenClustering", "SpectralClustering")
        }
    ours = runs["EigenClustering"][0][1]
    rows = [(name, matched_accuracy(y, labels), s, s / ours, gb) for name, ((labels, s), gb) in runs.items()]
    print_table(("", "accuracy", "seconds", "ratio", "peak GB"), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (photos, subsets, quality, clouds, speed))
