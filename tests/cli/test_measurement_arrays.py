"""A job takes an array of measurements as it takes the same frame, and leaves pixels as they are."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_wine

import kernelpac


def test_an_array_of_measurements_gives_the_model_of_its_frame(tmp_path):
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    known, fresh = order[:120], order[120:]
    frame = pd.DataFrame(X).add_prefix("x")
    options = {"labels": y[known], "no_margin_bound": True}
    from_array = kernelpac.train(X[known], **options)
    from_frame = kernelpac.train(frame.iloc[known], **options)
    assert from_array.certificate.bound == from_frame.certificate.bound

    path = tmp_path / "model.kpac"
    kernelpac.save(from_array.model, path)
    assert np.mean(kernelpac.load(path).predict(X[fresh]) != y[fresh]) < 0.1
    assert kernelpac.certify(path, X[fresh], labels=y[fresh]).certificate.n == len(fresh)


def test_a_wide_array_is_scaled_only_if_its_columns_differ_in_scale(tmp_path):
    X, y = load_digits(n_class=3, return_X_y=True)
    options = {"labels": y[:150], "no_margin_bound": True}
    assert kernelpac.train(X[:150], **options).model.preprocessor_ is None

    in_units = X * 10.0 ** (np.arange(64) % 5)
    path = tmp_path / "model.kpac"
    kernelpac.save(kernelpac.train(in_units[:150], **options).model, path)
    model = kernelpac.load(path)
    assert isinstance(model.preprocessor_, kernelpac.TableFeatures)
    assert model.score(in_units[150:], y[150:]) > 0.85
