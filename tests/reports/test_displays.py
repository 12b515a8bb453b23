"""The plots and the notebook view show what the estimators found."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

import kernelpac as kp

X, BLOB = make_blobs(300, centers=[(0, 0), (9, 0), (0, 9)], random_state=0)
# Read as a formula, this name would fail to draw.
PRICE = r"$\nonsense$"


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO())


@pytest.fixture(scope="module")
def spectrum():
    return kp.KernelSpectrum(3, random_state=0).fit(X)


def test_the_bands_are_the_certified_limits(spectrum, ax):
    display = kp.SpectrumDisplay.from_estimator(spectrum, ax=ax)
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    bands = [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in ax.patches]
    assert_allclose(bands, np.column_stack([spectrum.certificate_.lower, spectrum.certificate_.upper]))
    assert_allclose(ax.lines[0].get_ydata(), spectrum.eigenvalues_)


@pytest.mark.parametrize(
    ("preprocessor", "label"), [(None, PRICE), (kp.TableFeatures(), "first feature, scaled")]
)
def test_each_cluster_has_one_colour(preprocessor, label, ax):
    table = pd.DataFrame(X, columns=[PRICE, "size"])
    model = kp.EigenClustering(3, preprocessor=preprocessor, random_state=0).fit(table)
    kp.ClusterDisplay.from_estimator(model, table, ax=ax)
    colours = list(map(tuple, ax.collections[0].get_facecolors()))
    assert len(set(colours)) == len(set(zip(colours, BLOB, strict=True))) == 3
    assert ax.get_xlabel() == label


def test_effects_of_numbers_and_of_levels(ax):
    table = pd.DataFrame({PRICE: X[:, 0], "kind": np.array(["a", "b", PRICE])[BLOB]})
    model = kp.SparseAdditiveRegressor(n_draws=100, random_state=0).fit(table, X.sum(axis=1))
    for column in table:
        kp.EffectDisplay.from_estimator(model, column, ax=ax)
        assert_allclose(ax.lines[-1].get_ydata(), model.effect(column).mean)
        assert ax.get_xlabel() == column
    assert {label.get_text() for label in ax.get_xticklabels()} == {"a", "b", PRICE}


def test_the_wrong_estimator_is_refused(spectrum):
    with pytest.raises(NotFittedError):
        kp.SpectrumDisplay.from_estimator(kp.KernelSpectrum())
    with pytest.raises(TypeError, match="Nystrom has no certified spectrum"):
        kp.SpectrumDisplay.from_estimator(kp.Nystrom(2).fit(X))
    for display, argument in ((kp.ClusterDisplay, X), (kp.EffectDisplay, 0)):
        with pytest.raises(TypeError, match="not a KernelSpectrum"):
            display.from_estimator(spectrum, argument)


def test_the_notebook_view_rounds_outwards_and_keeps_text_as_text(spectrum):
    certificate = replace(spectrum.certificate_, kernel="<script>", assumptions=("<img src=x>",))
    view = certificate._repr_html_()
    assert "&lt;script&gt;" in view
    assert "<li>&lt;img src=x&gt;</li>" in view
    lower, upper = np.array(re.findall(r"<td>([\d.]+)</td><td>([\d.]+)</td>", view), float).T
    assert_allclose([lower, upper], [certificate.lower, certificate.upper], rtol=0.01)
    assert (lower <= certificate.lower).all()
    assert (upper >= certificate.upper).all()
