"""Which encoder each column of a table gets.

`kinds.kind_of` says what a column's cells are. `ENCODERS` lists, for each such kind, the encoders to try in
order. The first that takes the column has it, and a column that none takes is set aside.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from kernelpac.columns.date_cycles import DateColumn, learn_date_column
from kernelpac.columns.free_text import TextColumn, holds_phrases, learn_text_column
from kernelpac.columns.kinds import CategoryColumn, NumberColumn, as_levels, is_named_like_identifier
from kernelpac.columns.many_levels import TargetColumn, are_codes, learn_target_column
from kernelpac.columns.measurements import (
    knee_of,
    number_column,
    number_matrix,
    scaled_and_missing,
    varying_number_columns,
)
from kernelpac.columns.outcomes import MIN_GROUPS, Outcomes, unexplained
from kernelpac.columns.quantities import in_unit, unit_of

Column: TypeAlias = NumberColumn | CategoryColumn | DateColumn | TextColumn

# Past so many levels, each indicator has few rows to learn from, and all rows lie equally far apart.
_MOST_INDICATORS = 30
# Phrases are free text if more than this share of the rows has a rare one.
_MAX_RARE_SHARE = 0.2
# Dates and text are tested on what other columns leave of the target, if each of those has so many rows,
_MIN_ROWS_PER_REGRESSOR = 10
# and least squares on them is quick.
_MOST_REGRESSORS = 200
# A wider table is a signal or an embedding, whose columns are of one sort and too many to judge singly.
_MOST_JUDGED_NUMBERS = 500


@dataclass(frozen=True, eq=False)
class Encoded:
    """A fitted column, and the training rows' ``cross_fitted`` values if it gives a score."""

    column: Column
    uses_labels: bool = False
    cross_fitted: np.ndarray | None = None


@dataclass(eq=False)
class Training:
    """The rows that encoders learn from. Amounts are put on a log scale only if ``takes_logs``."""

    names: Sequence[str]
    table: pd.DataFrame
    kinds: Sequence[str]
    outcomes: Outcomes | None
    takes_logs: bool
    numbers: dict[int, NumberColumn] = field(init=False)
    values: dict[int, np.ndarray] = field(init=False)

    def __post_init__(self) -> None:
        positions = [at for at, kind in enumerate(self.kinds) if kind == "number"]
        varying = varying_number_columns(self.names, self.table, positions)
        self.numbers = {column.position: column for column, _ in varying}
        judged = list(self.numbers) if len(self.numbers) <= _MOST_JUDGED_NUMBERS else []
        matrix = number_matrix([self.names[at] for at in judged], self.table.iloc[:, judged])
        self.values = dict(zip(judged, matrix, strict=True))

    def cells(self, at: int) -> pd.Series:
        return self.table.iloc[:, at]

    @cached_property
    def residuals(self) -> np.ndarray:
        """What a linear fit on the numbers and the small categories leaves of the targets."""
        assert self.outcomes is not None
        blocks = [scaled_and_missing(list(self.numbers.values())[:_MOST_REGRESSORS], self.table)[0]]
        for at, kind in enumerate(self.kinds):
            if kind == "category" and self.cells(at).nunique() <= _MOST_INDICATORS:
                blocks.append(CategoryColumn.of("", at, self.cells(at)).encode(self.cells(at)))
        most = min(_MOST_REGRESSORS, len(self.table) // _MIN_ROWS_PER_REGRESSOR)
        return unexplained(self.outcomes.targets, np.hstack(blocks)[:, :most])


def _plain_numbers(training: Training, at: int) -> Encoded | None:
    return Encoded(training.numbers[at]) if at in training.numbers else None


def _skewed_amounts(training: Training, at: int) -> Encoded | None:
    if at not in training.values:
        return None
    return _on_log_scale(training, training.numbers[at], training.values[at])


def _on_log_scale(training: Training, plain: NumberColumn, values: np.ndarray) -> Encoded | None:
    knee = knee_of(values) if training.takes_logs else 0
    if not knee:
        return None
    logs = np.arcsinh(values / knee)
    outcomes = training.outcomes
    if outcomes is not None and outcomes.is_numeric:
        # A total that is in proportion to an amount is learned best from the amount itself.
        is_present = ~np.isnan(values)
        targets = outcomes.targets[is_present]
        clipped = values[is_present].clip(plain.low, plain.high) / plain.spread
        if unexplained(targets, clipped).var() < unexplained(targets, logs[is_present]).var():
            return Encoded(plain, uses_labels=True)
    logged = number_column(plain.name, plain.position, logs)
    return Encoded(replace(logged, knee=knee, unit=plain.unit, decimal=plain.decimal))


def _numeric_codes(training: Training, at: int) -> Encoded | None:
    if training.outcomes is None or at not in training.values:
        return None
    return _by_target(training, at) if are_codes(training.values[at], training.outcomes) else None


def _numbers_with_unit(training: Training, at: int) -> Encoded | None:
    found = unit_of(training.cells(at))
    if found is None:
        return None
    unit, decimal = found
    values = in_unit(training.names[at], training.cells(at), unit, decimal)
    plain = replace(number_column(training.names[at], at, values), unit=unit, decimal=decimal)
    return _on_log_scale(training, plain, values) or Encoded(plain)


def _few_levels(training: Training, at: int) -> Encoded:
    return Encoded(CategoryColumn.of(training.names[at], at, training.cells(at)))


def _many_levels(training: Training, at: int) -> Encoded | None:
    if training.outcomes is None or (_level_counts(training, at) > 1).sum() <= _MOST_INDICATORS:
        return None
    return _by_target(training, at)


def _by_target(training: Training, at: int) -> Encoded | None:
    assert training.outcomes is not None
    learned = learn_target_column(training.names[at], at, training.cells(at), training.outcomes)
    return None if learned is None else Encoded(learned[0], True, learned[1])


def _free_text(training: Training, at: int) -> Encoded | None:
    name = training.names[at]
    cells = training.cells(at)
    if training.outcomes is None or cells.dtype.kind != "O" or is_named_like_identifier(name):
        return None
    counts = _level_counts(training, at)
    is_varied = counts[counts < MIN_GROUPS].sum() > _MAX_RARE_SHARE * counts.sum()
    if len(counts) <= _MOST_INDICATORS or not is_varied or not holds_phrases(cells):
        return None
    learned = learn_text_column(name, at, cells, training.outcomes, training.residuals)
    return None if learned is None else Encoded(learned[0], True, learned[1])


def _dates(training: Training, at: int) -> Encoded | None:
    if training.outcomes is None:
        return None
    column = learn_date_column(training.names[at], at, training.cells(at), training.residuals)
    return None if column is None else Encoded(column, uses_labels=True)


def _level_counts(training: Training, at: int) -> np.ndarray:
    return np.bincount(pd.factorize(as_levels(training.cells(at).dropna()))[0])


ENCODERS: dict[str, tuple[Callable[[Training, int], Encoded | None], ...]] = {
    "number": (_numeric_codes, _skewed_amounts, _plain_numbers),
    "category": (_numbers_with_unit, _free_text, _many_levels, _few_levels),
    "declared category": (_free_text, _many_levels, _few_levels),
    "identifier": (_numbers_with_unit, _free_text),
    "date": (_dates,),
}


def learn_column(training: Training, at: int) -> Encoded | None:
    """The column at this position, fitted by the first encoder that takes it."""
    attempts = (encoder(training, at) for encoder in ENCODERS.get(training.kinds[at], ()))
    return next((encoded for encoded in attempts if encoded is not None), None)


def is_read_as_text(column: Column) -> bool:
    """Whether the encoder wants the column's cells as they are written."""
    if isinstance(column, TargetColumn):
        return not column.holds_numbers
    return not isinstance(column, NumberColumn) or bool(column.unit)
