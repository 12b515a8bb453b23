"""Write the golden files of the current format version. Existing files are never replaced.

Each holds a small model and, as metadata, its inputs and what it answered when it was saved.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

import kernelpac as kp
from kernelpac.estimators.feature_blend import FeatureBlend
from kernelpac.estimators.name_scores import NameScores
from kernelpac.estimators.name_sorter import NameSorter
from kernelpac.io.model_archive import FORMAT_VERSION


def models():
    rng = np.random.default_rng(0)
    y = np.arange(2600) % 3
    X = 5 * np.eye(3)[y] + rng.standard_normal((2600, 3))
    few, names = X[:300], np.array(["ant", "bee", "cow"])[y[:300]]
    table = pd.DataFrame({"size": few[:, 0], "kind": rng.choice(["a", "b"], 300)})
    images = (rng.random((60, 8, 8)) * np.eye(8)[np.arange(60) % 2 * 4, None] * 255).round()
    small = {"n_basis": 12, "random_state": 0}

    for method in ("holdout", "margin", "prior"):
        yield method, kp.MarginSVC(certificate=method, **small), few, names, "predict_proba"
    yield "fourier", kp.MarginSVC(feature_map="fourier", **small), few, names, "decision_function"
    yield "cosine", kp.MarginSVC(kernel="cosine", **small), few, names, "predict"
    yield "table", kp.MarginSVC(preprocessor=kp.TableFeatures(), **small), table, names, "predict_proba"
    pipeline = make_pipeline(kp.ImageFeatures(), kp.MarginSVC(**small))
    yield "images", pipeline, images.astype(int), np.arange(60) % 2, "decision_function"
    yield "clusters", kp.EigenClustering(3, **small), X, None, "cluster_scores"
    yield "spectrum", kp.KernelSpectrum(3, **small), few, None, "transform"
    yield "covariance", kp.RobustCovariance(random_state=0), X[:1000], None, "mahalanobis"
    yield "nystrom", kp.Nystrom(**small), few, None, "transform"
    yield "random-fourier", kp.RandomFourier(**small), few, None, "transform"
    yield "gibbs", kp.GibbsRegressor(**small), few, np.sin(few[:, 0]), "predict"
    target = np.sin(few[:, 0]) + (table["kind"] == "a") + 0.1 * few[:, 1]
    yield "additive", kp.SparseAdditiveRegressor(random_state=0), table, target, "predict"
    yield "gibbs-linear", kp.GibbsRegressor(kernel="linear", random_state=0), few, few @ [1, 2, 0], "predict"
    scaled = make_pipeline(StandardScaler(), kp.MarginSVC(**small))
    yield "scaler-step", scaled, few, names, "decision_function"
    scaled = kp.MarginSVC(preprocessor=StandardScaler(), **small)
    yield "scaler-preprocessor", scaled, few, names, "decision_function"
    targets = {"max_error": 0.1, "min_recall": {"bee": 0.9}, "coverage": 0.9, "random_state": 0}
    yield "rules", kp.CertifiedClassifier(kp.MarginSVC(**small), **targets), few, names, "predict_set"
    curved, moon = make_moons(1200, noise=0.06, random_state=0)
    yield "margin-graph", kp.MarginSVC(certificate="margin", **small), curved, moon, "decision_function"
    intervals = kp.GibbsRegressor(coverage=0.9, target_scale="log", **small)
    yield "intervals", intervals, few, np.exp(np.sin(few[:, 0])), "predict_interval"
    yield "covariance-ordered", kp.RobustCovariance(ordered=True, random_state=0), few, None, "mahalanobis"
    touching = 1.5 * np.eye(3, 100)[y[:150]] + rng.standard_normal((150, 100)) / 2
    yield "clusters-linear", kp.EigenClustering(3, **small), touching, None, "cluster_scores"
    photos = rng.integers(0, 256, (2, 5, 7, 3))
    yield "images-pixels", kp.ImageFeatures("pixels", size=3, color=False), photos, None, "transform"
    inner = kp.MarginSVC(preprocessor=kp.TableFeatures(), **small)
    yield (
        "subgroups",
        kp.CertifiedClassifier(inner, min_recall={"bee": 0.7}, by="kind", random_state=0),
        table,
        names,
        "predict",
    )
    yield "images-pretrained", kp.ImageFeatures("pretrained", cache=False), photos, None, "transform"
    blend = kp.MarginSVC(preprocessor=FeatureBlend([2]), **small)
    yield "feature-blend", blend, few, names, "decision_function"
    steps = make_pipeline(RobustScaler(), MinMaxScaler(), PCA(3), Normalizer(), kp.MarginSVC(**small))
    yield "other-steps", steps, few, names, "decision_function"
    shrunk = kp.RobustCovariance(shrinkage="auto", standardize=True, random_state=0)
    yield "covariance-shrunk", shrunk, few, None, "mahalanobis"
    # The classes differ only in the columns that vary least, which plain distances overlook.
    wide = rng.standard_normal((300, 32)) * np.r_[np.full(3, 0.1), np.full(29, 1)] + np.eye(3, 32)[y[:300]]
    yield "class-reach", kp.MarginSVC(**small), wide, names, "unfamiliar"
    yield "laplace", kp.MarginSVC(kernel="laplace", **small), few, names, "decision_function"
    yield "kernel-pca", kp.KernelSpectrum(3, center=True, **small), few, None, "transform"
    genes = rng.standard_normal((40, 2)) @ rng.standard_normal((2, 320)) + rng.standard_normal((40, 320))
    yield "covariance-wide", kp.RobustCovariance(2, random_state=0), genes, None, "mahalanobis"
    encoded = kp.MarginSVC(preprocessor=kp.TableFeatures(), **small)
    yield "column-encoders", encoded, *_columns_of_every_kind(rng), "decision_function"
    embedded = few / np.linalg.norm(few, axis=1, keepdims=True)
    vectors = dict(zip(["ant", "bee", "cow"], np.eye(3), strict=True))
    named = kp.MarginSVC(preprocessor=NameScores(vectors, 0), certificate="margin", **small)
    yield "name-scores", named, embedded, names, "decision_function"
    named = kp.EigenClustering(3, preprocessor=NameSorter(vectors, 0), **small)
    yield "name-sorter", named, embedded, None, "cluster_scores"


def _columns_of_every_kind(rng, n=900):
    """A table in which a town, a weekday, a word and a skewed amount each bear on the class."""
    town = rng.integers(150, size=n)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=n), unit="D")
    words = rng.choice(["refund", "late", "thanks", "parcel", "broken", "invoice", "call", "again"], (n, 5))
    amount = rng.lognormal(3, 2, n).round(2)
    table = pd.DataFrame(
        {
            "town": [f"town {code}" for code in town],
            "day": day.strftime("%Y-%m-%d"),
            "remark": [" ".join(row) for row in words],
            "amount": amount,
        }
    )
    signs = [town % 2 == 0, day.day_of_week >= 4, (words == "refund").any(axis=1), amount > 20]
    return table, np.where(np.sum(signs, axis=0) >= 2, "yes", "no")


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, model, X, y, method in models():
        if not (folder / f"{name}.kpac").exists():
            model.fit(X, y)
            last = model[-1] if hasattr(model, "steps") else model
            metadata = {
                "input": X[:5].to_dict("list") if isinstance(X, pd.DataFrame) else X[:5].tolist(),
                "method": method,
                "output": getattr(model, method)(X[:5]).tolist(),
                "certificate": last.certificate_.to_dict() if hasattr(last, "certificate_") else {},
            }
            kp.save(model, folder / f"{name}.kpac", metadata)
