"""What a model file holds of a clustering."""

from kernelpac.io.stored_fields.entry import StoredFields

STORED_FIELDS = {
    "EigenClustering": StoredFields(
        parameters=(
            "n_clusters",
            "affinity",
            "rotate",
            "kernel",
            "gamma",
            "feature_map",
            "n_basis",
            "view_starts",
            "assume_independent",
            "confidence",
            "preprocessor",
            "random_state",
            "working_memory",
        ),
        fitted={
            "affinity_": "affinity_",
            "preprocessor_": "preprocessor_",
            "embedding_": "embedding_",
            "clarity_": "clarity_",
            "n_clusters_": "n_clusters_",
            "gamma_": "gamma_",
            "rotation_": "rotation_",
            "scores_": "scores_",
            "runner_up_": "runner_up_",
            "labels_": "labels_",
            "margins_": "margins_",
            "leads_": "leads_",
            "certified_": "certified_",
            "certificate_": "certificate_",
        },
    ),
}
