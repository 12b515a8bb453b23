"""The estimators as members of scikit-learn's ecosystem."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from known_truths import blobs
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

from kernelpac import EigenClustering, KernelSpectrum, MarginSVC, Nystrom, RandomFourier, RobustCovariance

X, y = blobs(240, np.random.default_rng(0))
TRANSFORMERS = [
    Nystrom(n_basis=20),
    RandomFourier(n_basis=20),
    KernelSpectrum(3, n_basis=20),
    KernelSpectrum(3, center=True, n_basis=20),
    RobustCovariance(),
    EigenClustering(3, n_basis=30),
]
ESTIMATORS = [*TRANSFORMERS, MarginSVC(n_basis=30)]
# As for SVC. Here a repeated row is also one draw, and may fall among the counted rows.
WEIGHT_IS_NO_COPY = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A weight is not a number of copies.",
)


def name_of(value):
    return getattr(value, "__name__", type(value).__name__)


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: WEIGHT_IS_NO_COPY)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=name_of)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
    ids=name_of,
)
def test_output_checks(transformer, check):
    check(name_of(transformer), transformer)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(name_of(estimator), estimator)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=name_of)
def test_transformers_feed_a_pipeline(transformer):
    step = sklearn.clone(transformer).set_params(random_state=0)
    assert make_pipeline(StandardScaler(), step, LogisticRegression()).fit(X, y).score(X, y) > 0.95


def test_an_outside_search_works_and_the_certificate_owns_up_to_it():
    pipeline = make_pipeline(StandardScaler(), MarginSVC(C=1.0, n_basis=30, random_state=0))
    search = GridSearchCV(pipeline, {"marginsvc__gamma": [1e5, 0.5]}, cv=2).fit(X, y)
    assert search.best_params_ == {"marginsvc__gamma": 0.5}
    assumptions = " ".join(search.best_estimator_[-1].certificate_.assumptions)
    assert all(word in assumptions for word in ("GridSearchCV", "Pipeline", "certify"))


def test_groups_arrive_through_metadata_routing():
    groups = np.arange(len(X)) // 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = MarginSVC(gamma=0.5, n_basis=30, random_state=0).set_fit_request(groups=True)
        search = GridSearchCV(make_pipeline(model), {"marginsvc__C": [1.0]}, cv=GroupKFold(2))
        fitted = search.fit(X, y, groups=groups).best_estimator_[-1]
    assert fitted.certificate_.grouped
    assert fitted.certificate_.n == len(fitted.counted_rows_) / 3


def test_a_preprocessor_rescues_an_informative_column_beside_a_huge_one():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.uniform(1e5, 9e5, 600), rng.random(600)])
    scaler = StandardScaler()
    model = MarginSVC(preprocessor=scaler, n_basis=50, random_state=0).fit(table, table[:, 1] > 0.5)
    assert model.certificate_.bound < 0.1
    assert model.preprocessor_.n_samples_seen_ == 600 - model.certificate_.n
    assert not hasattr(scaler, "mean_")


def test_a_preprocessor_may_take_a_data_frame_with_text():
    frame = pd.DataFrame(
        {"kind": np.array(["a", "b", "c"])[y], "size": 1e6 * X[:, 0]}, index=np.arange(240)[::-1]
    )
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["size"]))
    assert_array_equal(MarginSVC(preprocessor=columns, random_state=0).fit(frame, y).predict(frame), y)
    clusters = EigenClustering(3, preprocessor=columns, random_state=0).fit(frame)
    assert adjusted_rand_score(y, clusters.predict(frame)) == 1
