"""Bring the contents of older model files up to today's classes, as they load."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from kernelpac.aliases import ColumnLike, Estimator, JsonDict
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.certificates.overlap import Overlap
from kernelpac.checks.context import NO_CONTEXT, RowContext
from kernelpac.checks.overlap import SeenRows, groups_left_out

# An instance's values by their stored names. They come from a file, so may be of any type.
StoredState = dict[str, Any]

# The commands of format 1 kept the digests of at most this many training rows.
_FINGERPRINT_SIZE = 1000
# For a parameter that an older file lacks: the value that behaves as that release did.
_NEWER_PARAMETERS: dict[str, StoredState] = {
    "RobustCovariance": {"shrinkage": None, "standardize": False},
    "CertifiedClassifier": {"by": None},
    "EigenClustering": {"view_starts": ()},
    "TableFeatures": {"ignore": None},
}
_SERIES_UNITS = ("stretch", "run")
# By these keys, metadata is known to be a job's record of its training data.
RECORD_KEYS = {"table", "grouped", "embeddings"}


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Stands for `SeenRows` in a model of format 1: the 1,000 smallest digests, if a command wrote it."""

    digests: np.ndarray
    grouped: bool = False
    # What `SeenRows` has learned to keep since. These are no fields, so files do not hold them.
    outline = None
    last_time = None
    is_series = False
    mostly_single = False
    column = ""

    def shareable(self) -> SeenRows:
        """As for `SeenRows`."""
        return SeenRows(self.digests, groups=self.digests if self.grouped else None).shareable()

    def overlap(
        self, given: Rows, encoded: Rows, groups: ColumnLike | None = None, context: RowContext = NO_CONTEXT
    ) -> Overlap:
        """As for `SeenRows`, with a sentence on what cannot be compared."""
        plan = DrawPlan.of(groups, len(given))
        is_seen = np.zeros(len(encoded), bool)
        doubt = ""
        if len(self.digests):
            digests = encoded.through(_digests_of_bytes).collect()
            is_seen = np.isin(digests, self.digests)
            if self._is_sample and is_seen.any():
                # Only a digest within the range of those kept could have been recognised.
                share = is_seen.sum() / np.count_nonzero(digests <= self.digests.max())
                doubt = (
                    f"about {share:.0%} of these rows were seen in training and only some of those could be "
                    "dropped"
                )
        lacking = self._what_is_lacking()
        scope = ""
        if lacking:
            scope = (
                f"The model's file has no record of {lacking}, so overlap with those could not be checked."
            )
        plan = plan.with_evidence(
            groups_left_out(plan, context) if self.grouped else None, Evidence(doubt=doubt, scope=scope)
        )
        return Overlap(plan, is_seen, np.zeros(len(is_seen), bool))

    @property
    def _is_sample(self) -> bool:
        return len(self.digests) >= _FINGERPRINT_SIZE

    def _what_is_lacking(self) -> str:
        if not len(self.digests):
            return "its training rows or groups"
        lacking = []
        if self._is_sample:
            lacking.append(f"its training rows beyond a sample of {len(self.digests):,}")
        if self.grouped:
            lacking.append("its training groups")
        return ", or of ".join(lacking)


def _digests_of_bytes(block: np.ndarray) -> np.ndarray:
    digests = b"".join(blake2b(row.tobytes(), digest_size=8).digest() for row in block.astype("<f8"))
    return np.frombuffer(digests, ">u8").astype("u8")


def upgraded_state(name: str, state: StoredState) -> StoredState:
    """The stored fields of an instance of the class ``name``, with those that its file is too old to have."""
    if name == "CovarianceCertificate" and state["serially_dependent"] and not state.get("ordered"):
        state["doubts"] = tuple(dict.fromkeys([*state.get("doubts", ()), "the rows look serially dependent"]))
    if name == "FeatureBlend" and "n_embedded" in state:
        # Format 3 knew two views. Its scales hold the shares that it chose.
        state["cuts"] = [state["n_embedded"]]
    certificate = state.get("certificate_")
    if certificate is not None and certificate.doubts:
        # Earlier releases kept their limits beside a doubt.
        remedy = "" if certificate.remedy else "Fit the model again."
        state["certificate_"] = certificate.qualified(remedy=remedy)
    if isinstance(state.get("seen_"), SeenRows) and getattr(certificate, "unit", "") in _SERIES_UNITS:
        # Before format 4, only the certificate told of a series.
        state["seen_"] = replace(state["seen_"], is_series=True)
    state = _NEWER_PARAMETERS.get(name, {}) | state
    # An estimator may be stored unfitted, as another's parameter.
    is_fitted = any(key.endswith("_") for key in state)
    if not is_fitted:
        return state
    return _newer_fitted_fields(name, state.get("n_features_in_", 0)) | state


def _newer_fitted_fields(name: str, n_features: int) -> StoredState:
    """For each fitted field that an older file may lack, the value that behaves as that release did."""
    memory = {
        "seen_": Fingerprint(np.empty(0, np.uint64)),
        "familiarity_": None,
        "novelty_": None,
        "unfamiliar_share_": 1.0,
    }
    regressor = memory | {
        "log_target_": False,
        "limits_": (-np.inf, np.inf),
        "target_name_": "",
        "error_scale_": None,
        "interval_stretch_": np.inf,
        "target_range_": (-np.inf, np.inf),
        "uncut_from_": np.inf,
        "unexplained_share_": np.nan,
    }
    added: dict[str, StoredState] = {
        "MarginSVC": memory | {"embedding_": None, "counted_mix_": None, "catoni_arguments_": None},
        "CertifiedClassifier": {"novelty_": None, "by_": None, "subgroup_rules_": {}, "counted_mix_": None},
        "GibbsRegressor": regressor,
        "SparseAdditiveRegressor": regressor,
        "KernelSpectrum": {"preprocessor_": None, "mean_scores_": 0.0, "pre_image_": None},
        "EigenClustering": {"runner_up_": None, "margins_": None},
        "RobustCovariance": {
            "cap_": None,
            "low_rank_": None,
            "scale_": np.ones(n_features),
            "shrinkage_": 0.0,
        },
        "TableFeatures": {"gap_codes_": {}, "shaped_by_labels_": []},
        "WeightedTableFeatures": {"shaped_by_labels_": []},
    }
    return added.get(name, {})


def adopt_training_record(model: Estimator, metadata: JsonDict) -> None:
    """The commands of format 1 kept what they knew of the training data beside the model, not in it."""
    last = model.steps[-1][1] if isinstance(model, Pipeline) else model
    if metadata.keys() >= RECORD_KEYS and not hasattr(last, "training_data_"):
        last.training_data_ = {key: metadata[key] for key in metadata if key in {*RECORD_KEYS, "fingerprint"}}
    record = getattr(last, "training_data_", {})
    if isinstance(getattr(last, "seen_", None), Fingerprint) and record:
        digests = np.array([int(digest, 16) for digest in record.get("fingerprint", ())], dtype=np.uint64)
        last.seen_ = Fingerprint(digests, bool(record.get("grouped")))
