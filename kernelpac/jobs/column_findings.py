"""Which of the user's columns a fitted model relies on, and what the leading ones do."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from kernelpac.blocks import stage
from kernelpac.columns.date_cycles import DateColumn
from kernelpac.columns.encoders import Column
from kernelpac.columns.free_text import TextColumn
from kernelpac.columns.kinds import NumberColumn
from kernelpac.columns.measurements import numbers_of
from kernelpac.columns.times import holds_durations
from kernelpac.core.importance import Predict, partial_dependence, permutation_importance
from kernelpac.core.streams import stream
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.table_features import TableFeatures, input_names
from kernelpac.reports.columns import ColumnEffect, ColumnFindings
from kernelpac.reports.page import amount

# This many rows give an importance to within about a tenth of itself.
_MOST_ROWS = 500
# With fewer held-out rows than this, the sample is drawn from all rows.
_FEWEST_HELD_OUT = 20
# Effects fill about one screen.
_MOST_EFFECTS = 4
# A column below this share of the largest importance has an effect that looks flat.
_LEAST_SHOWN_SHARE = 0.1
# An effect is a mean over this many rows, which are the same at each value.
_EFFECT_ROWS = 100
# A column's values are looked for among this many rows.
_VALUE_ROWS = 5000
# An effect lists this many values.
_MOST_VALUES = 9
# A number's values run between this quantile and its mirror, since a model knows little of the extremes.
_LOWEST_QUANTILE = 0.02


class _Values(NamedTuple):
    """Some values of a column, in the user's words and as the model takes them."""

    heading: str
    labels: list[str]
    encoded: np.ndarray


@dataclass(frozen=True)
class TableModel:
    """A fitted model in two steps. ``predict`` gives a number, or the probability of each of ``classes``."""

    encoder: TableFeatures
    predict: Predict
    classes: np.ndarray | None = None

    @cached_property
    def blocks(self) -> dict[int, np.ndarray]:
        """The encoded columns of each column that is used, by its position in the table."""
        columns = self.encoder.columns_
        edges = pairwise(accumulate((len(column.suffixes) for column in columns), initial=0))
        return {column.position: np.arange(*span) for column, span in zip(columns, edges, strict=True)}


def column_findings(model: TableModel, data: Dataset, held_out: np.ndarray, seed: int) -> ColumnFindings:
    """Rank the columns on a sample of the ``held_out`` rows. Those that were set aside have 0."""
    stage("Ranking the columns")
    rng = stream("rows that rank the columns", seed)
    eligible = held_out if len(held_out) >= _FEWEST_HELD_OUT else np.arange(len(data))
    chosen = np.sort(rng.permutation(eligible)[:_MOST_ROWS])
    sample = rng.permutation(model.encoder.encode(data.take(chosen).rows))
    names = np.array(input_names(model.encoder), dtype=object)
    blocks = model.blocks
    importance = np.zeros(len(names))
    importance[list(blocks)] = permutation_importance(model.predict, sample, list(blocks.values()))
    if model.classes is not None:
        # What one class gains another loses, so the distance counts each move twice.
        importance /= np.sqrt(2)

    order = np.argsort(-importance, kind="stable")
    # Further digits would be chance.
    rounded = [float(f"{value:.4g}") for value in importance[order]]
    leading = order[importance[order] > _LEAST_SHOWN_SHARE * importance.max()][:_MOST_EFFECTS]
    value_rows = np.sort(rng.permutation(len(data))[:_VALUE_ROWS])
    return ColumnFindings(
        table=pd.DataFrame({"column": names[order], "importance": rounded}),
        effects=partial(_effects, model, data, value_rows, sample[:_EFFECT_ROWS], leading.tolist()),
    )


def column_tables(findings: ColumnFindings | None) -> dict[str, pd.DataFrame]:
    """The findings' file, for a `Result`."""
    return {} if findings is None else {"columns.csv": findings.table}


def _effects(
    model: TableModel, data: Dataset, value_rows: np.ndarray, sample: np.ndarray, positions: list[int]
) -> list[ColumnEffect]:
    """The partial dependence on the columns at these ``positions``, over the encoded ``sample``."""
    table = pd.DataFrame(data.take(value_rows).rows, copy=False)
    blocks = model.blocks
    columns = {column.position: column for column in model.encoder.columns_}
    effects = []
    for position in positions:
        values = _values_to_show(columns[position], table, model)
        if len(values.labels) < 2:
            continue
        means = partial_dependence(model.predict, sample, blocks[position], values.encoded)
        output = _shown_output(means, sample, model)
        class_name = None if model.classes is None else str(model.classes[output])
        effects.append(
            ColumnEffect(columns[position].name, values.heading, values.labels, means[:, output], class_name)
        )
    return effects


def _shown_output(means: np.ndarray, sample: np.ndarray, model: TableModel) -> int:
    """Of two classes the rarer, so that all effects speak of one; of more, the one that moves most."""
    if means.shape[1] == 2:
        return int(model.predict(sample).mean(axis=0).argmin())
    return int(np.ptp(means, axis=0).argmax())


def _values_to_show(column: Column, table: pd.DataFrame, model: TableModel) -> _Values:
    if isinstance(column, NumberColumn):
        row_of_value = _spread_numbers(column, table)
        encoded = model.encoder.encode(table.iloc[list(row_of_value.values())])
        return _Values("Value", list(row_of_value), encoded[:, model.blocks[column.position]])
    labels, encoded = column.examples()
    if isinstance(column, DateColumn):
        return _Values("When", labels, encoded)
    if isinstance(column, TextColumn):
        return _Values("Telling words", labels[:_MOST_VALUES], encoded[:_MOST_VALUES])
    codes = column.codes(table.iloc[:, column.position])
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_VALUES])
    heading = "Level" if len(commonest) == len(labels) else "Commonest levels"
    return _Values(heading, [labels[at] for at in commonest], encoded[commonest])


def _spread_numbers(column: NumberColumn, table: pd.DataFrame) -> dict[str, int]:
    """Values from low to high, and then a gap if there are any, each with a row that has it."""
    values = numbers_of([column], table)[:, 0]
    distinct, first_rows = np.unique(values, return_index=True)
    shown = distinct[~np.isnan(distinct)]
    if len(shown) > _MOST_VALUES:
        shares = np.linspace(_LOWEST_QUANTILE, 1 - _LOWEST_QUANTILE, _MOST_VALUES)
        quantiles = np.unique(np.nanquantile(values, shares, method="nearest"))
        # A column that is nearly always 0 has no other quantile.
        shown = quantiles if len(quantiles) > 1 else np.quantile(shown, [0, 0.5, 1], method="nearest")
    step = float(np.diff(shown).min(initial=np.inf))
    unit = "s" if holds_durations(table.iloc[:, column.position]) else column.unit
    rows = first_rows[np.searchsorted(distinct, shown)].tolist()
    row_of_value = {f"{amount(values[row], step)} {unit}".strip(): row for row in rows}
    if np.isnan(distinct[-1]):
        row_of_value[""] = int(first_rows[-1])
    return row_of_value
