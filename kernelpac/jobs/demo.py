"""All three jobs on the digits that come with scikit-learn."""

import os
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_digits

from kernelpac.aliases import FilePath
from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_for_fitting
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.jobs.cluster import cluster_on
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.jobs.spectrum import gaussian_spectrum
from kernelpac.jobs.train import train_on


@job
def demo(
    *,
    features: FilePath | np.ndarray = "auto",
    model: FilePath | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    scheduler: str | None = None,
) -> Result:
    """The classifier's results, with the clusters and the spectrum in sub-folders."""
    digits = load_digits()
    # Their grey levels run from 0 to 16.
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    model_name = None if model is None else os.fspath(model)
    request = Request(images, digits.target, features=features, model=model_name)
    data = read_for_fitting(request, labels="required")
    data = replace(data, source="scikit-learn's digits", features_guessed=False)
    classifier = train_on(data, MarginSVC(confidence=confidence, random_state=seed), companion=True)
    parts = {
        "cluster": cluster_on(data, 10, seed=seed, confidence=confidence),
        "spectrum": gaussian_spectrum(
            data, 6, gamma=None, standardize=False, seed=seed, confidence=confidence
        ),
    }
    return replace(classifier, command="demo", parts=parts)
