"""What a model file holds of the transformers that carry no certificate."""

from kernelpac.io.stored_fields.entry import StoredFields

_TABLE_FEATURES = StoredFields(
    parameters=("categorical", "missing", "groups", "ignore", "random_state", "working_memory"),
    fitted={
        "columns_": "columns_",
        "set_aside_": "set_aside_",
        "n_missing_": "n_missing_",
        "gap_codes_": "gap_codes_",
        "shaped_by_labels_": "shaped_by_labels_",
    },
)
STORED_FIELDS = {
    "FeatureBlend": StoredFields(
        parameters=("cuts", "shares"),
        fitted={
            "scales_": "scales_",
        },
    ),
    "NameScores": StoredFields(
        parameters=("vectors", "first_column"),
        fitted={
            "names_": "names_",
            "directions_": "directions_",
            "offsets_": "offsets_",
        },
    ),
    "NameSorter": StoredFields(
        parameters=("vectors", "first_column", "cuts"),
        fitted={
            "classes_": "classes_",
            "used_": "used_",
            "sure_": "sure_",
            "names_fit_": "names_fit_",
        },
    ),
    "ImageFeatures": StoredFields(
        parameters=("kind", "size", "color", "model", "cache", "random_state", "working_memory"),
        fitted={
            "version_by_kind_": "version_by_kind_",
            "revision_": "revision_",
        },
        # Set anew by each `load`: a file cannot consent to a download.
        not_stored=("unconfirmed_model_",),
    ),
    "KernelTransformer": StoredFields(
        parameters=(),
        fitted={},
    ),
    "Nystrom": StoredFields(
        parameters=("n_components", "kernel", "gamma", "n_basis", "random_state", "working_memory"),
        fitted={
            "features_": "features_",
            "gamma_": "gamma_",
        },
    ),
    "RandomFourier": StoredFields(
        parameters=("n_components", "gamma", "n_basis", "random_state", "working_memory"),
        fitted={
            "basis_": "basis_",
            "gamma_": "gamma_",
        },
    ),
    "TableFeatures": _TABLE_FEATURES,
    "WeightedTableFeatures": StoredFields(
        parameters=_TABLE_FEATURES.parameters,
        fitted={
            **_TABLE_FEATURES.fitted,
            "weights_": "weights_",
            "idle_": "idle_",
        },
    ),
}
