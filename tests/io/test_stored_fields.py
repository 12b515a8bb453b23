"""A model file holds the stated fields of an estimator, and those are all that it has."""

import inspect
from dataclasses import dataclass, field, fields
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import kernelpac as kp
from kernelpac.estimators.feature_blend import FeatureBlend
from kernelpac.estimators.name_scores import NameScores
from kernelpac.estimators.name_sorter import NameSorter
from kernelpac.estimators.weighted_table_features import WeightedTableFeatures
from kernelpac.io.model_classes import storable_class
from kernelpac.io.stored_fields import FIELDS_BY_ESTIMATOR
from kernelpac.io.stored_fields.entry import Incompatible, StoredFields

SMALL = {"n_basis": 12, "random_state": 0}
CLASSES = np.arange(150) % 3
ROWS = 5 * np.eye(3)[CLASSES] + np.random.default_rng(0).standard_normal((150, 3))
TABLE = pd.DataFrame(ROWS, columns=["a", "b", "c"])
FITS = [
    (kp.MarginSVC(**SMALL), TABLE, CLASSES),
    (kp.MarginSVC(certificate="margin", **SMALL), ROWS, CLASSES),
    (kp.MarginSVC(certificate="prior", **SMALL), ROWS, CLASSES),
    (kp.CertifiedClassifier(kp.MarginSVC(**SMALL), max_error=0.2, random_state=0), TABLE, CLASSES),
    (kp.GibbsRegressor(coverage=0.8, **SMALL), TABLE, ROWS[:, 0] ** 2),
    (kp.GibbsRegressor(kernel="linear", random_state=0), ROWS, ROWS[:, 0] + CLASSES),
    (kp.SparseAdditiveRegressor(n_chains=2, n_draws=20, random_state=0), TABLE, ROWS[:, 0] + CLASSES),
    (kp.EigenClustering(3, **SMALL), TABLE, None),
    (kp.KernelSpectrum(2, **SMALL), TABLE, None),
    (kp.RobustCovariance(random_state=0), TABLE, None),
    (kp.Nystrom(**SMALL).set_output(transform="pandas"), TABLE, None),
    (kp.RandomFourier(**SMALL), ROWS, None),
    (kp.TableFeatures(), TABLE, None),
    (WeightedTableFeatures(), TABLE, None),
    (FeatureBlend([2]), ROWS, CLASSES),
    (NameScores({"a": np.ones(2), "b": -np.ones(2)}, 1), ROWS, None),
    (NameSorter({"a": np.ones(2), "b": -np.ones(2)}, 1, [1]), ROWS, None),
    (kp.ImageFeatures(), np.zeros((2, 8, 8)), None),
]


def test_every_storable_estimator_is_fitted_here():
    abstract = {"KernelTransformer"}
    assert {type(estimator).__name__ for estimator, _, _ in FITS} == set(FIELDS_BY_ESTIMATOR) - abstract


def unlisted(estimator, entry):
    paths = set(vars(estimator))
    for part in entry.parts:
        if part.partition(".")[0] in vars(estimator):
            paths |= {f"{part}.{declared.name}" for declared in fields(attrgetter(part)(estimator))}
    return paths - {*entry.paths.values(), *entry.parts, *entry.not_stored}


@pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")
@pytest.mark.parametrize(("estimator", "X", "y"), FITS, ids=[type(fit[0]).__name__ for fit in FITS])
def test_each_attribute_of_a_fitted_estimator_is_listed(estimator, X, y, tmp_path):
    entry = FIELDS_BY_ESTIMATOR[type(estimator).__name__]
    estimator.fit(X, y)
    assert not unlisted(estimator, entry), "List these in kernelpac/io/stored_fields, as stored or not."
    kp.save(estimator, tmp_path / "model.kpac")
    loaded = kp.load(tmp_path / "model.kpac")
    assert set(vars(loaded)) == set(vars(estimator)) - set(entry.not_stored)


@pytest.mark.parametrize("name", FIELDS_BY_ESTIMATOR)
def test_the_listed_parameters_are_the_constructors(name):
    assert set(FIELDS_BY_ESTIMATOR[name].parameters) == set(
        inspect.signature(storable_class(name)).parameters
    )


@dataclass(frozen=True)
class Line:
    slope: float


@dataclass(frozen=True)
class Learned:
    line: Line
    n_steps: int
    findings: tuple = ()
    notes: list = field(default_factory=list)


NESTED = StoredFields(
    parameters=("tol",),
    fitted={"slope_": "learned_.line.slope", "n_iter_": "learned_.n_steps"},
    parts={"learned_": Learned, "learned_.line": Line},
    not_stored=("learned_.findings",),
)


def test_parts_are_stored_flat_and_rebuilt():
    estimator = SimpleNamespace(tol=0.1, learned_=Learned(Line(2.0), 7, ("slow",), ["a note"]), extra_=1)
    stored = NESTED.stored_values(estimator)
    assert stored == {"tol": 0.1, "slope_": 2.0, "n_iter_": 7}
    assert NESTED.attributes(stored | {"retired_": 3}) == {"tol": 0.1, "learned_": Learned(Line(2.0), 7)}
    assert unlisted(estimator, NESTED) == {"extra_", "learned_.notes"}


def test_an_unfitted_estimator_has_only_its_parameters():
    assert NESTED.attributes(NESTED.stored_values(SimpleNamespace(tol=0.1))) == {"tol": 0.1}


def test_a_part_that_lacks_a_field_is_refused():
    with pytest.raises(Incompatible, match="Learned has other fields"):
        NESTED.attributes({"tol": 0.1, "slope_": 2.0})
