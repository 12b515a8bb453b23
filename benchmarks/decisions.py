"""Abstention, recall, sets, strangers and mixes of the classes, beside MAPIE."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from data_sets import images
from data_sets import table as numeric_table
from harness import print_table, run_parts
from mapie.classification import SplitConformalClassifier
from mapie.risk_control import BinaryClassificationController
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from kernelpac import CertifiedClassifier, ImageFeatures, MarginSVC, TableFeatures, load_images, load_table

SEEDS = range(5)
SHIRT = 6
N_BATCHES = 60


@cache
def _clothing(folder: Path) -> tuple[np.ndarray, ...]:
    parts = [load_images(folder / "clothing" / part, verify=False) for part in ("train", "test")]
    features = ImageFeatures("pretrained").fit(parts[0].images)
    return tuple(values for part in parts for values in (features.transform(part.images), part.labels))


@cache
def _fashion(folder: Path, size: int) -> tuple[np.ndarray, ...]:
    X, y, X_test, y_test = images("Fashion-MNIST", folder)
    return ImageFeatures().transform(X[:size]), y[:size], ImageFeatures().transform(X_test), y_test


def _mapie_rule(scores: np.ndarray, truth: np.ndarray, risk: str, target: float) -> float:
    """MAPIE's threshold for a yes-or-no rule on ``scores``, or infinity if it finds none."""
    controller = BinaryClassificationController(
        lambda p: np.column_stack([1 - p, p]), risk, target, confidence_level=0.95
    ).calibrate(scores, truth.astype(int))
    return np.inf if controller.best_predict_param is None else float(controller.best_predict_param)


def abstaining(folder: Path) -> None:
    """Share of the test images accepted, and the error among them"""

    def one(data: tuple[np.ndarray, ...], target: float, seed: int) -> list[float]:
        X, y, X_test, y_test = data
        model = CertifiedClassifier(max_error=target, random_state=seed).fit(X, y)
        accepted, wrong = model.accepts(X_test), model.predict(X_test) != y_test
        X, y = X[model.counted_rows_], y[model.counted_rows_]
        least = _mapie_rule(
            model.predict_proba(X).max(axis=1), model.predict(X) == y, "precision", 1 - target
        )
        theirs = model.predict_proba(X_test).max(axis=1) >= least
        error = np.sum(wrong & accepted) / max(accepted.sum(), 1)
        return [model.certificate_.accepted_share, accepted.mean(), error, theirs.mean()]

    def rows() -> Iterator[Any]:
        for target in (0.02, 0.05):
            yield "clothing", target, *np.mean([one(_clothing(folder), target, s) for s in SEEDS], axis=0)
        yield "Fashion-MNIST", 0.01, *one(_fashion(folder, 60_000), 0.01, 0)

    print_table(("data", "max_error", "certified share", "accepted", "their error", "MAPIE accepts"), rows())


def recall(folder: Path) -> None:
    """Finding 95% of shirts, from 12,000 Fashion-MNIST images"""
    X, y, X_test, y_test = _fashion(folder, 12_000)
    shirt, found = y_test == SHIRT, []
    for seed in SEEDS:
        model = CertifiedClassifier(min_recall={SHIRT: 0.95}, random_state=seed).fit(X, y)
        counted = model.counted_rows_
        least = _mapie_rule(model.predict_proba(X[counted])[:, SHIRT], y[counted] == SHIRT, "recall", 0.95)
        calls = [rule.predict(X_test) == SHIRT for rule in (model.estimator_, model)]
        calls.append(model.predict_proba(X_test)[:, SHIRT] >= least)
        found.append([[called[shirt].mean(), called[~shirt].mean()] for called in calls])
        found[-1].append([model.certificate_.recall[SHIRT], model.certificate_.false_alarms[SHIRT]])
    names = ("plain", "min_recall", "MAPIE (0 if it finds no rule)", "certified limits")
    print_table(("rule", "recall", "false alarms"), zip(names, *np.mean(found, axis=0).T, strict=True))


def sets(folder: Path) -> None:
    """Prediction sets on the clothing photos, with MAPIE on the same scores"""
    X, y, X_test, y_test = _clothing(folder)
    found = []
    for seed in SEEDS:
        model = CertifiedClassifier(coverage=0.95, random_state=seed).fit(X, y)
        counted, truth = model.counted_rows_, model.classes_ == y_test[:, None]
        ours = model.predict_set(X_test)
        # MAPIE promises its level on average only, so it is also asked for the level that ours reaches.
        reached = (model.predict_set(X[counted]) & (model.classes_ == y[counted, None])).sum() / (
            len(counted) + 1
        )
        peer = SplitConformalClassifier(model.estimator_, [0.95, reached]).conformalize(
            X[counted], y[counted]
        )
        theirs = np.moveaxis(peer.predict_set(X_test)[1], -1, 0)
        found.append([[each[truth].mean(), each.sum(axis=1).mean()] for each in (ours, *theirs)])
    names = ("coverage=0.95", "MAPIE at 0.95", "MAPIE at our level")
    print_table(("sets", "coverage", "mean size"), zip(names, *np.mean(found, axis=0).T, strict=True))


def strangers(folder: Path) -> None:
    """Share flagged as unfamiliar by a model of the clothing photos"""
    X, y, X_test, _ = _clothing(folder)
    with np.load(folder / "cifar10.npz") as arrays:
        others = ImageFeatures("pretrained").fit(arrays["images"]).transform(arrays["images"])
    models = [CertifiedClassifier(random_state=seed).fit(X, y) for seed in SEEDS]
    batches = {"clothing, test": X_test, "CIFAR-10": others}
    print_table(
        ("images", "flagged"),
        [(name, np.mean([m.unfamiliar(rows) for m in models])) for name, rows in batches.items()],
    )


def withheld(folder: Path) -> None:
    """Share of a class that is flagged by a model trained without it, and of the known classes"""
    steel = load_images(folder / "steel", verify=False)
    sets = {
        "steel": (ImageFeatures("pretrained").transform(steel.images), steel.labels),
        "clothing": _clothing(folder)[:2],
    }

    def rows() -> Iterator[tuple[Any, ...]]:
        for name, (X, labels) in sets.items():
            y, found = np.asarray(labels), []
            for seed, left_out in enumerate(np.unique(y)):
                known = X[y != left_out]
                model = CertifiedClassifier(random_state=seed).fit(known, y[y != left_out])
                new, old = (
                    X[y == left_out],
                    known[np.random.default_rng(seed).permutation(model.counted_rows_)],
                )
                drifted = model.class_mix(np.vstack([new[:30], old[:270]])).drifted
                found.append([model.unfamiliar(new).mean(), model.unfamiliar(old).mean(), drifted])
            yield name, np.min(found, axis=0)[0], *np.mean(found, axis=0)

    print_table(("photos", "worst class", "mean", "known classes", "drift at a tenth of 300"), rows())


def subgroups(folder: Path) -> None:
    """Sets at 90% on telco by InternetService: the worst subgroup's coverage, over seeds 0 to 9"""
    table = load_table(folder / "tables" / "telco.csv").drop(columns="customerID")
    y, service, found = table.pop("Churn").to_numpy(), table["InternetService"].to_numpy(), []
    for seed in range(10):
        seen, new = np.split(np.random.default_rng(seed).permutation(len(y)), [4000])
        inner = make_pipeline(TableFeatures(), LogisticRegression())
        plain, model = (
            CertifiedClassifier(inner, coverage=0.9, by=by, random_state=seed).fit(table.iloc[seen], y[seen])
            for by in (None, "InternetService")
        )
        counted, theirs = seen[model.counted_rows_], np.zeros((len(new), 2), bool)
        # Mondrian conformal prediction, as MAPIE's manual has it: one calibration for each subgroup.
        for level in np.unique(service):
            own, inside = counted[service[counted] == level], service[new] == level
            peer = SplitConformalClassifier(model.estimator_, 0.9).conformalize(table.iloc[own], y[own])
            theirs[inside] = peer.predict_set(table.iloc[new[inside]])[1][..., 0]
        truth = model.classes_ == y[new, None]
        every = (plain.predict_set(table.iloc[new]), model.predict_set(table.iloc[new]), theirs)
        worst = [
            min(each[truth][service[new] == level].mean() for level in np.unique(service)) for each in every
        ]
        found.append(
            [[share, share < 0.9, each.sum(axis=1).mean()] for share, each in zip(worst, every, strict=True)]
        )
    lines = zip(("without by", "by", "MAPIE by group"), *np.mean(found, axis=0).T, strict=True)
    print_table(("sets", "worst coverage", "runs under 90%", "mean size"), lines)


def _batches(model: Any, X: np.ndarray, y: np.ndarray, size: int, seed: int) -> list[float]:
    """For random mixes, and then for the source's own: the raw and estimated count errors, and the alarms."""
    answers, codes = model.answers(X), np.searchsorted(model.classes_, y)
    sizes, rng = np.bincount(codes), np.random.default_rng(seed)

    def one(mix: np.ndarray) -> list[float]:
        rows = rng.choice(len(y), size, p=(mix / sizes)[codes])
        found, truth = model.class_mix(answers.at(rows)), np.bincount(codes[rows], minlength=len(sizes))
        errors = [np.abs(counts - truth).sum() for counts in (found.predicted, found.estimated)]
        is_over = np.mean(answers.code[rows] != codes[rows]) > found.certificate.bound
        return [*errors, found.changed, found.drifted, is_over]

    raw, estimated, *alarms = np.mean([one(rng.dirichlet(np.ones(len(sizes)))) for _ in range(N_BATCHES)], 0)
    same = np.mean([one(sizes / len(y)) for _ in range(N_BATCHES)], axis=0)
    return [raw, estimated, *alarms, same[0], same[1], same[2] + same[3]]


def mixes(folder: Path) -> None:
    """Batches at random mixes, then at the old one. A count error is in rows, summed over the classes"""
    pictures, labels, _, _ = images("Fashion-MNIST", folder)
    fashion = [
        values
        for part in (slice(3000), slice(-10_000, None))
        for values in (ImageFeatures().transform(pictures[part]), labels[part])
    ]

    def fashion_rows() -> Iterator[tuple[Any, ...]]:
        models = [MarginSVC(random_state=seed).fit(*fashion[:2]) for seed in SEEDS]
        for size in (1000, 50):
            found = [_batches(model, *fashion[2:], size, seed) for seed, model in enumerate(models)]
            yield "Fashion-MNIST", size, *np.mean(found, axis=0)

    def table_row(name: str, size: int, **settings: Any) -> tuple[Any, ...]:
        (X, y), found = numeric_table(name, folder), []
        for seed in range(10):
            seen, new = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
            model = MarginSVC(preprocessor=TableFeatures(), random_state=seed, **settings)
            found.append(_batches(model.fit(X[seen], y[seen]), X[new], y[new], size, seed))
        return ", ".join([name, *settings]), size, *np.mean(found, axis=0)

    def rows() -> Iterator[tuple[Any, ...]]:
        yield from fashion_rows()
        yield table_row("pima", 100)
        yield table_row("pima", 100, class_weight="balanced")

    changed = ("raw error", "estimate's", "mix noticed", "called strangers", "over the limit")
    unchanged = ("old mix: raw error", "estimate's", "false alarms")
    print_table(("data", "batch", *changed, *unchanged), rows())


if __name__ == "__main__":
    run_parts(__doc__, (abstaining, recall, sets, strangers, withheld, subgroups, mixes))
