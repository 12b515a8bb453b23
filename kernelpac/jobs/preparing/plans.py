"""What the reading of a dataset means for its draws, and for the model that is fitted on it."""

import re
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from kernelpac.aliases import Estimator, JsonDict, RowsLike, Transformer
from kernelpac.blocks.scheduler import is_connected
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.checks.context import RowContext
from kernelpac.columns.kinds import MOST_LEVELS, is_date
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.copies import with_turns_apart
from kernelpac.estimators.feature_blend import FeatureBlend
from kernelpac.estimators.measurement_arrays import preprocessor_for_width
from kernelpac.estimators.regression.sparse_additive import SparseAdditiveRegressor
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.estimators.weighted_table_features import WeightedTableFeatures
from kernelpac.images.copies.memory import as_text
from kernelpac.io.table import is_missing, read_number
from kernelpac.jobs.preparing.view_choice import view_starts
from kernelpac.notices import DependenceWarning, SetupWarning, warn

DETECTED_COPIES = (
    "Copies of one image count as one draw. This needs that each original was drawn once and copied "
    "afterwards, and that the detector of copies joins just those copies."
)
GUESSED_FEATURES = (
    "The features were picked by whether a few images look like photos or like small drawings. Another "
    "sample from this source would get the same answer; if the source is mixed, name the features."
)
# A skipped file of another name, such as notes.txt, was never one of the source's pictures.
_IMAGE_NAME = re.compile(r"\.(jpe?g|png|tiff?|webp|bmp|gif|avif|hei[cf]|jp2|p[pg]m)$", re.IGNORECASE)


def context_of(data: Dataset) -> RowContext:
    """What the checks may know of the rows beside their values."""
    return RowContext(
        items=data.items,
        other_columns=data.other_columns,
        pictures=data.pictures,
        group_options=data.group_options,
        holds_measurements=not data.has_images,
    )


def plan_of(data: Dataset) -> DrawPlan:
    """The draws that the user named, joined by copies of one picture, with what the reading left out."""
    plan = replace(
        DrawPlan.of(data.groups, len(data)),
        assume_independent=data.assume_independent,
        ordered=data.ordered,
    )
    return plan.with_evidence(
        *data.evidence,
        _skipped_images(data),
        _repeated_ids(data),
        _copies(data),
        Evidence(assumption=GUESSED_FEATURES) if data.features_guessed else None,
    )


def plan_of_originals(data: Dataset) -> tuple[Dataset, DrawPlan]:
    """One image of each set of copies, with its plan. Groups that shared a picture become one."""
    return _plan_among(data, data.originals)


def plan_of_turns(data: Dataset) -> tuple[Dataset, DrawPlan]:
    """As `plan_of_originals`, with an image for each way that a picture is turned. Those are one draw."""
    return _plan_among(data, with_turns_apart(data).originals)


def _plan_among(data: Dataset, kept: np.ndarray) -> tuple[Dataset, DrawPlan]:
    plan = plan_of(data)
    if data.copies is None:
        return data, plan
    plan = plan.take(kept)
    if data.groups is None and plan.n_draws == len(kept):
        plan = replace(plan, draws=None)
    return data.take(kept), plan


def preprocessor_for(data: Dataset) -> Transformer | None:
    """The estimator's ``preprocessor=``, which it fits on pilot rows, inside the guarantee."""
    if cuts := view_starts(data):
        return FeatureBlend(cuts, shares=data.view_shares)
    if data.is_table:
        return TableFeatures(**table_settings(data))
    return None if data.has_images else preprocessor_for_width(data.rows.shape[1])


def preprocessor_for_clusters(data: Dataset) -> TableFeatures | None:
    """The same for a clustering, where no label says which of a table's columns matter."""
    return WeightedTableFeatures(**table_settings(data)) if data.is_table else None


def table_settings(data: Dataset) -> JsonDict:
    """The columns that the user declared to be text, and the codes for a gap."""
    if data.layout is None:
        return {}
    return {"categorical": list(data.layout.categorical) or None, "missing": data.layout.missing}


def text_by_few_cells(data: Dataset) -> list[Evidence]:
    """Columns that a few cells make text. Unless one lies in the pilot, counted rows shaped the model."""
    if data.layout is None:
        return []
    evidence = []
    for name, dtype in data.rows.dtypes.items():
        if dtype.kind != "O" or name in data.layout.categorical:
            continue
        codes, levels = pd.factorize(data.rows[name])
        words = [at for at, cell in enumerate(map(str, levels[:MOST_LEVELS])) if _is_word(cell)]
        if 0 < len(words) < len(levels) < MOST_LEVELS:
            evidence.append(
                Evidence(settled_by=np.flatnonzero(np.isin(codes, words)), n_columns=data.rows.shape[1])
            )
    return evidence


def rows_for(estimator: Estimator, data: Dataset) -> RowsLike:
    """The data's ``X``, unless the estimator would only fetch a Dask array back whole."""
    if not isinstance(estimator, SparseAdditiveRegressor):
        return data.X
    if is_connected() and not data.is_table:
        warn(SetupWarning("The additive model runs here, not on the cluster."))
    return data.rows


def deployable(data: Dataset, **steps: Estimator) -> Estimator:
    """A model that takes data in its original form, given the steps that were fitted on its rows."""
    reading: JsonDict = {
        "table": None if data.layout is None else asdict(data.layout),
        "grouped": data.groups is not None,
        "embeddings": data.embeddings is not None,
    }
    # Only a classifier is later certified on pictures, which must not be copies of these.
    if "classifier" in steps and data.pictures is not None:
        reading["pictures"] = as_text(data.pictures)
    *_, estimator = steps.values()
    estimator.remember_reading(reading)
    named = [(name, step) for name, step in {"features": data.features, **steps}.items() if step is not None]
    return Pipeline(named) if len(named) > 1 else named[0][1]


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or cell.lower() in ("true", "false") or read_number(cell, ".") is not None)


def _repeated_ids(data: Dataset) -> Evidence | None:
    """Rows that the user gave one name are one item, unless those names are dates."""
    if not data.is_table or data.assume_independent or data.ordered or not isinstance(data.items[0], str):
        return None
    names = pd.Series(data.items).replace("", None)
    repeats = int(names.dropna().duplicated().sum())
    if not repeats or is_date("", names):
        return None
    fact = (
        f"Rows that repeat an earlier id: {repeats:,} of {len(data):,}. The rows of each count as one draw."
    )
    codes = pd.factorize(names)[0]
    # A row without an id is a group of its own.
    groups = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    return Evidence(notice=DependenceWarning(fact), groups=groups)


def _skipped_images(data: Dataset) -> Evidence | None:
    lost = sum(bool(_IMAGE_NAME.search(str(item))) for item, _ in data.skipped)
    scope = f"It is about images like those that could be read and used: {lost:,} were skipped."
    return Evidence(scope=scope) if lost and data.has_images else None


def _copies(data: Dataset) -> Evidence | None:
    if data.copies is None:
        return None
    repeats = int(data.repeats.sum())
    scope = (
        f"Each distinct picture counts once, however often it occurs: {repeats:,} of the {len(data):,} "
        f"images ({100 * repeats / len(data):.2g}%) are copies."
    )
    return Evidence(
        groups=data.copies, unit="picture", assumption=DETECTED_COPIES, scope=scope if repeats else ""
    )
