"""A fitted margin certificate can be recomputed with the formulas of the talk."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons

from kernelpac import MarginSVC, catoni_kl_bound

X, Y = make_moons(400, noise=0.15, random_state=0)


def margin_svm(**settings):
    return MarginSVC(**{"certificate": "margin", "gamma": 2, "n_basis": 30, "random_state": 0} | settings)


@pytest.mark.parametrize("settings", [{"gamma": [0.5, 2]}, {"feature_map": "fourier"}, {"kernel": "cosine"}])
def test_the_arguments_give_the_certificates_bound(settings):
    model = margin_svm(**settings).fit(X, Y)
    arguments, counted = model.catoni_arguments_, model.counted_rows_
    margins = (2 * Y[counted] - 1) * model.decision_function(X[counted]) / np.sqrt(2 * arguments["beta"])
    assert catoni_kl_bound(margins, **arguments) == pytest.approx(model.certificate_.bound, rel=1e-9)
    assert model.certificate_.bound < 1


def test_there_are_none_beyond_the_talk():
    assert margin_svm().fit(X, Y, groups=np.arange(400) // 2).catoni_arguments_ is None
    assert margin_svm().fit(*make_blobs(200, random_state=0)).catoni_arguments_ is None
    assert margin_svm(certificate="holdout").fit(X, Y).catoni_arguments_ is None
