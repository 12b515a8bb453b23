"""What a model file holds of the estimators of spectra."""

from kernelpac.io.stored_fields.entry import StoredFields

STORED_FIELDS = {
    "KernelSpectrum": StoredFields(
        parameters=(
            "n_components",
            "center",
            "alpha",
            "preprocessor",
            "kernel",
            "gamma",
            "feature_map",
            "n_basis",
            "assume_independent",
            "confidence",
            "random_state",
            "working_memory",
        ),
        fitted={
            "eigenfunctions_": "eigenfunctions_",
            "mean_scores_": "mean_scores_",
            "pre_image_": "pre_image_",
            "preprocessor_": "preprocessor_",
            "eigenvalues_": "eigenvalues_",
            "gamma_": "gamma_",
            "certificate_": "certificate_",
        },
    ),
    "RobustCovariance": StoredFields(
        parameters=(
            "n_components",
            "kurtosis_bound",
            "shrinkage",
            "standardize",
            "assume_centered",
            "ordered",
            "assume_independent",
            "confidence",
            "random_state",
            "working_memory",
        ),
        fitted={
            "covariance_": "_covariance_",
            "low_rank_": "_low_rank_",
            "variances_": "variances_",
            "precision_": "_precision_",
            "rank_": "rank_",
            "estimated_rank_": "estimated_rank_",
            "location_": "location_",
            "scale_": "scale_",
            "shrinkage_": "shrinkage_",
            "eigenvalues_": "eigenvalues_",
            "components_": "components_",
            "weights_": "weights_",
            "cap_": "cap_",
            "certificate_": "certificate_",
        },
    ),
}
