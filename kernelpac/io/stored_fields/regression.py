"""What a model file holds of the regressors."""

from kernelpac.io.stored_fields.entry import StoredFields
from kernelpac.learners.regression.regressor import Regressor
from kernelpac.learners.regression.target_scale import TargetScale

_PARTS = {"regressor_": Regressor, "regressor_.target": TargetScale}
# Only `fit` reads these: for the automatic clip, and for its warnings.
_NOT_STORED = ("regressor_.expected_squared_error", "regressor_.findings")

_EVERY_REGRESSOR = {
    "target_name_": "target_name_",
    "counted_rows_": "counted_rows_",
    "posterior_": "regressor_.posterior",
    "log_target_": "regressor_.target.is_log",
    "y_mean_": "regressor_.target.mean",
    "y_scale_": "regressor_.target.std",
    "limits_": "regressor_.target.limits",
    "prediction_range_": "regressor_.target.ends",
    "target_range_": "regressor_.target_range",
    "noise_std_": "regressor_.noise_std",
    "unexplained_share_": "regressor_.unexplained_share",
    "error_scale_": "regressor_.error_scale",
    "uncut_from_": "regressor_.uncut_from",
    "interval_stretch_": "interval_stretch_",
    "clip_": "clip_",
    "preprocessor_": "preprocessor_",
    "certificate_": "certificate_",
    "seen_": "seen_",
    "familiarity_": "familiarity_",
    "novelty_": "novelty_",
    "unfamiliar_share_": "unfamiliar_share_",
}

STORED_FIELDS = {
    "GibbsRegressor": StoredFields(
        parameters=(
            "kernel",
            "gamma",
            "feature_map",
            "n_basis",
            "temperature",
            "certificate",
            "clip",
            "coverage",
            "target_scale",
            "assume_independent",
            "confidence",
            "preprocessor",
            "random_state",
            "working_memory",
        ),
        fitted={
            **_EVERY_REGRESSOR,
            "temperature_": "temperature_",
            "gamma_": "gamma_",
            "coef_": "coef_",
            "intercept_": "intercept_",
        },
        parts=_PARTS,
        not_stored=_NOT_STORED,
    ),
    "SparseAdditiveRegressor": StoredFields(
        parameters=(
            "prior",
            "alpha",
            "max_basis",
            "radius",
            "categorical",
            "missing",
            "n_chains",
            "n_draws",
            "certificate",
            "clip",
            "coverage",
            "target_scale",
            "assume_independent",
            "confidence",
            "preprocessor",
            "random_state",
            "working_memory",
        ),
        fitted={
            **_EVERY_REGRESSOR,
            "table_features_": "table_features_",
            "column_names_": "column_names_",
            "set_aside_": "set_aside_",
            "inclusion_probabilities_": "inclusion_probabilities_",
            "selected_columns_": "selected_columns_",
            "intercept_": "intercept_",
            "r_hat_": "r_hat_",
            "effective_sample_size_": "effective_sample_size_",
            "converged_": "converged_",
        },
        parts=_PARTS,
        not_stored=_NOT_STORED,
    ),
}
