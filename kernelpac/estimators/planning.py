"""The first step of every `fit` that certifies: settle what one draw is."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.random_projection import SparseRandomProjection

from kernelpac.aliases import ColumnLike, Estimator, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.checks.context import NO_CONTEXT, RowContext
from kernelpac.checks.planning import Purpose, checked_plan
from kernelpac.checks.sample import Sample
from kernelpac.checks.unnamed_groups import column_of_given_groups, same_values, stays_a_feature
from kernelpac.columns.frames import as_pandas, is_frame
from kernelpac.columns.many_levels import TargetColumn
from kernelpac.estimators import inputs
from kernelpac.estimators.measurement_arrays import as_frame_if_narrow
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.images.features import ImageFeatures
from kernelpac.notices import announce

# A random projection or a hash to this many columns keeps distances to within a few percent.
_SKETCH_COLUMNS = 512
# Enough rows to learn each column's scale.
_ROWS_FOR_SCALES = 2000
# The opening of a long text is enough to tell its near copies.
_MAX_WORDS = 2000
# A whole item is hashed in this many ways, so that two items all but never collide in all.
_HASHES_OF_WHOLE_ITEM = 4
# Levels whose learned targets differ by less, in units of the target's spread, tell a model next to nothing.
_MIN_SPREAD_OF_LEVELS = 0.15


def plan_draws(
    X: RowsLike,
    y: ColumnLike,
    groups: ColumnLike,
    *,
    rows: Rows | None = None,
    steps: Estimator | None = None,
    assume_independent: bool = False,
    purpose: Purpose | None = None,
    by: str | int | None = None,
    losses: np.ndarray | None = None,
    context: RowContext = NO_CONTEXT,
) -> DrawPlan:
    """The plan that ``groups`` gives, after the checks have seen the rows. Their findings are announced.

    ``rows`` is ``X`` once validated. ``steps`` are what the model applies to them first, if anything. They
    are never fitted here, since they must see pilot rows alone. ``losses`` are those of a given model.
    """
    rows = Rows(X) if rows is None else rows
    plan = DrawPlan.of(groups, len(rows))
    if plan.is_checked:
        return plan
    inputs.check_choice("assume_independent", assume_independent, (True, False, np.True_, np.False_))
    if assume_independent:
        plan = replace(plan, assume_independent=True)
    plan = checked_draws(
        X, y, plan, rows=rows, steps=steps, purpose=purpose, by=by, losses=losses, context=context
    )
    announce(plan.notices)
    return plan


def checked_draws(
    X: RowsLike,
    y: ColumnLike,
    plan: DrawPlan,
    *,
    rows: Rows | None = None,
    steps: Estimator | None = None,
    purpose: Purpose | None = None,
    by: str | int | None = None,
    losses: np.ndarray | None = None,
    context: RowContext = NO_CONTEXT,
) -> DrawPlan:
    """As `plan_draws`, but the findings only stand in the plan's ``notices``."""
    if plan.is_checked:
        return plan
    rows = Rows(X) if rows is None else rows
    holds_text = getattr(rows.source, "ndim", 1) == 2 and not is_frame(X) and rows.source.dtype.kind in "OU"
    if holds_text:
        X = pd.DataFrame(rows.source).infer_objects()
    if purpose is None:
        purpose = "describe" if y is None else "fit"
    if purpose == "fit" and context.holds_measurements:
        X = as_frame_if_narrow(X)
    if steps is not None and not is_frame(X):
        rows = _as_numbers(rows, steps)
    checked = checked_plan(replace(Sample.of(rows, plan, y, X, context), losses=losses), purpose)
    if by is None or checked.group_column != by or checked.unit:
        return checked
    # The claims are about these very subgroups, so they are no draws.
    other_columns = as_pandas(X).drop(columns=by)
    sample = Sample.of(Rows(other_columns), plan, y, other_columns, context.without_column(by))
    sample = replace(sample, losses=losses, subgroups=as_pandas(X)[by].to_numpy())
    same_subgroups = Evidence(scope=f"It is about new rows of these same values of {by!r}.")
    return checked_plan(sample, purpose).with_evidence(same_subgroups)


def without_group_column(
    step: Transformer | None, plan: DrawPlan, pilot: RowsLike = None, positions: np.ndarray | None = None
) -> Transformer | None:
    """An unfitted `TableFeatures` that sets aside the column which names the groups. Other steps stay.

    If the groups were given apart from the table, its ``pilot`` rows at these ``positions`` show the column.
    """
    if not isinstance(step, TableFeatures):
        return step
    column = plan.group_column
    if positions is not None and is_frame(pilot):
        table = as_pandas(pilot)
        if not column and step.groups is None:
            column = column_of_given_groups(table, plan.take(positions))
        if column in table and stays_a_feature(column, table[column]):
            return step
    if not column:
        return step
    return clone(step).set_params(groups=column)


def with_scope_of_levels(plan: DrawPlan, encoder: Transformer | None) -> DrawPlan:
    """The plan, with its claim limited to the levels whose targets a fitted ``encoder`` has learned.

    No test can tell such a column of towns from one of patients, for whom new values would be the point.
    """
    if not isinstance(encoder, TableFeatures) or plan.assume_independent:
        return plan
    stated = " ".join(finding.scope for finding in plan.evidence)
    names = [
        column.name
        for column in encoder.columns_
        if isinstance(column, TargetColumn)
        and column.means.std(axis=0).max() > _MIN_SPREAD_OF_LEVELS
        and repr(column.name) not in stated
    ]
    return plan.with_evidence(Evidence(scope=same_values(names))) if names else plan


def _image_step(steps: Estimator | None) -> ImageFeatures | None:
    while steps is not None and not isinstance(steps, ImageFeatures):
        steps = steps[0] if isinstance(steps, Pipeline) else getattr(steps, "preprocessor", None)
    return steps


def _as_numbers(rows: Rows, steps: Estimator | None) -> Rows:
    """Coordinates for rows that only the model's own steps understand."""
    source = rows.source
    sample = rows[np.arange(0, len(rows), 1 + len(rows) // _ROWS_FOR_SCALES)].raw()
    features = _image_step(steps)
    if features is not None:
        return inputs.preprocessed(rows, clone(features).fit(sample), keep=True)
    if sparse.issparse(source):
        sketch = SparseRandomProjection(_SKETCH_COLUMNS, density=0.1, random_state=0)
        encoder = sketch if source.shape[1] > _SKETCH_COLUMNS else MaxAbsScaler()
        return inputs.preprocessed(rows, encoder.fit(sample))
    if getattr(source, "dtype", np.dtype(object)).kind in "biuf":
        spread = _flat(1.0, sample).std(axis=0)
        return rows.through(partial(_flat, np.where(spread > 0, spread, 1)))
    # Texts are compared by their words. Anything else, such as a path, is one word.
    words = HashingVectorizer(n_features=_SKETCH_COLUMNS, analyzer=_words)
    return inputs.preprocessed(rows, words, keep=True)


def _flat(scale: float | np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(
        np.nan_to_num(block.reshape(len(block), -1).astype(np.float64), posinf=0, neginf=0) / scale
    )


def _words(item: object) -> list[str]:
    text = str(item.tobytes() if isinstance(item, np.ndarray) else item)
    salted_wholes = [f"{salt}{text}" for salt in range(_HASHES_OF_WHOLE_ITEM)]
    return text.split()[:_MAX_WORDS] + salted_wholes
