"""From a table of mixed columns to numbers on one scale."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelpac.aliases import ColumnLike, RandomState, RowsLike
from kernelpac.blocks import Rows
from kernelpac.columns.encoders import Column, Training, learn_column
from kernelpac.columns.frames import pandas_if_frame
from kernelpac.columns.gap_codes import CodesByColumn, with_gaps
from kernelpac.columns.kinds import NumberColumn, as_levels, kind_of
from kernelpac.columns.measurements import scaled_and_missing, surely_measurements
from kernelpac.columns.outcomes import Outcomes
from kernelpac.estimators import inputs
from kernelpac.estimators.fitting import all_or_nothing


class TableFeatures(TransformerMixin, BaseEstimator):
    """Impute, encode and scale the columns of a DataFrame or array.

    Pass it as ``preprocessor=``, so that it learns from pilot rows alone. As an earlier
    ``Pipeline`` step it would see the counted rows and void a certificate.

    Numbers, with or without a unit, are imputed by their median and standardised, on a log scale if
    they are skewed; a column with gaps also gets an indicator of them. Durations count as seconds.
    Categories get an indicator for each common level, and a level unseen in fitting is all zeros.
    Identifier and constant columns are set aside.

    With ``y``, a category of over 30 levels, a numeric code such as a postcode, and free text each become
    a score, which estimates the target. A date gives its weekday, hour and season, where they bear on
    the target. Without ``y``, dates and free text are set aside.

    Parameters
    ----------
    categorical : sequence of str or int, optional
        Names or positions of columns that are categories although they hold numbers.
    missing : dict, optional
        For some columns, by name, a list of the values that stand for a gap.
    groups : str, optional
        The name of a column that names groups, and so is set aside.
    ignore : sequence of str, optional
        The names of other columns to set aside.
    random_state : None
        Unused: nothing here is random.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    set_aside_ : dict
        For each column that is not used, why: "groups", "ignored",
        "identifier", "date", "constant" or "empty".
    n_missing_ : dict
        For each used column with gaps, how many ``fit`` saw.
    gap_codes_ : dict
        For each column, the values that `transform` takes for gaps.
    shaped_by_labels_ : list of str
        The columns whose encoding depends on ``y``.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [31, 58, 44, 31], "colour": ["red", "blue", "red", "red"]})
    >>> sorted(TableFeatures().fit(table).get_feature_names_out())
    ['age', 'colour=blue', 'colour=red']
    """

    _takes_logs = True

    def __init__(
        self,
        *,
        categorical: Sequence[str | int] | None = None,
        missing: Mapping[str, Sequence[object]] | None = None,
        groups: str | None = None,
        ignore: Sequence[str] | None = None,
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.categorical = categorical
        self.missing = missing
        self.groups = groups
        self.ignore = ignore
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: RowsLike, y: ColumnLike | None = None, groups: ColumnLike | None = None) -> Self:
        """Learn each column's kind, levels and scale.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Numbers, text and missing values.
        y : array-like of shape (n_samples,), optional
            Classes, or a numeric target: floats, or whole numbers with very many values.
        groups : array-like of shape (n_samples,), optional
            Each row's group. By default, the column that the parameter ``groups`` names.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, groups)
        return self

    @all_or_nothing
    def fit_transform(
        self, X: RowsLike, y: ColumnLike | None = None, groups: ColumnLike | None = None
    ) -> np.ndarray:
        """Fit, and encode the training rows so that no row's score comes from its own group's labels.

        Train on this, not on `transform` of the same rows, whose scores look better than those of new rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            As in `fit`.
        y : array-like of shape (n_samples,), optional
            As in `fit`.
        groups : array-like of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            As from `transform`, but for the scores of many levels, codes and text.
        """
        cross_fitted = self._fit(X, y, groups)
        encoded = self.encode(X)
        starts = np.cumsum([0, *self._widths()])
        for column, start, stop in zip(self.columns_, starts[:-1], starts[1:], strict=True):
            if column.position in cross_fitted:
                encoded[:, start:stop] = cross_fitted[column.position]
        return encoded

    @property
    def uses_labels(self) -> bool:
        """Whether ``y`` shaped any column. If not, the fit is the one that ``y=None`` gives."""
        return bool(self.shaped_by_labels_)

    def transform(self, X: RowsLike) -> np.ndarray:
        """The encoded rows, in float64.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The columns seen in `fit`, in their order; see `aligned`.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            `get_feature_names_out` names the columns.
        """
        return self.encode(X)

    def encode(self, X: RowsLike) -> np.ndarray:
        """As `transform`, but always an array, whatever ``set_output`` says.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            As in `transform`.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
        """
        check_is_fitted(self)
        table = pd.DataFrame(checked_table(self, X, reset=False), copy=False)
        rows = Rows(table, self.working_memory)
        return rows.through(self._encode_block, max(1, sum(self._widths()))).collect()

    def aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        """``table`` with its columns matched by name and put in the fitted order.

        Other columns are dropped, and those set aside need not be there.

        Parameters
        ----------
        table : DataFrame
            A table that has every column which the model uses, in any order.

        Returns
        -------
        DataFrame
            The same rows, ready for `transform`.
        """
        check_is_fitted(self)
        table = pandas_if_frame(table)
        names = input_names(self)
        present = [str(name) for name in table.columns]
        present_or_unused = {*present, *self.set_aside_}
        missing = [name for name in names if name not in present_or_unused]
        if missing:
            known = set(names)
            spare = [name for name in present if name not in known]
            listed = ", ".join(f"{name!r}{_hint(name, spare)}" for name in missing)
            raise ValueError(f"The model needs columns that the table lacks: {listed}.")
        return table.reindex(columns=names)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The names of the output columns, such as ``age`` and ``colour=red``.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input columns. They must be those seen in `fit`, if it saw any.

        Returns
        -------
        ndarray of shape (n_features_out,)
            A name for each column of `transform`.
        """
        check_is_fitted(self)
        names = input_names(self)
        if input_features is not None:
            if len(input_features) != len(names):
                raise ValueError("input_features should have length equal to the number of fitted columns.")
            if hasattr(self, "feature_names_in_") and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = list(input_features)
        output = [
            f"{names[column.position]}{suffix}" for column in self.columns_ for suffix in column.suffixes
        ]
        return np.array(output or ["constant"], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _fit(self, X: RowsLike, y: ColumnLike | None, groups: ColumnLike | None) -> dict[int, np.ndarray]:
        inputs.check_positive("working_memory", self.working_memory)
        X = checked_table(self, X, reset=True)
        names = input_names(self)
        for wanted in self.categorical or ():
            if wanted not in names and wanted not in range(len(names)):
                raise ValueError(
                    f"categorical names {wanted!r}, which is not a column{_hint(wanted, names)}."
                )

        self.gap_codes_: CodesByColumn = {
            name: list(map(str, codes)) for name, codes in (self.missing or {}).items()
        }
        table = self._with_gaps(pd.DataFrame(X, copy=False))
        kinds = self._kinds(names, table, named=isinstance(X, pd.DataFrame))
        if groups is None and "groups" in kinds:
            groups = as_levels(table.iloc[:, kinds.index("groups")])
        outcomes = Outcomes.of(y, groups, len(table))
        cross_fitted = self._fit_columns(Training(names, table, kinds, outcomes, self._takes_logs))
        if not self.columns_ and "constant" not in self.set_aside_.values():
            raise ValueError(f"No column is left to learn from; all were set aside: {self.set_aside_}.")
        return cross_fitted

    def _kinds(self, names: list[str], table: pd.DataFrame, named: bool) -> list[str]:
        """Each column's kind: a key of `columns.encoders.ENCODERS`, or the reason to set it aside."""
        declared = set(self.categorical or ())
        # A quick test of all columns at once, which spares a wide table of numbers the full one.
        is_measurement = surely_measurements(names, table)
        kinds = []
        for position, name in enumerate(names):
            is_declared = name in declared or position in declared
            if name == self.groups and len(names) > 1:
                kinds.append("groups")
            elif name in (self.ignore or ()):
                kinds.append("ignored")
            elif is_measurement[position] and not is_declared:
                kinds.append("number")
            else:
                kind = kind_of(name, table.iloc[:, position], is_declared, named)
                kinds.append("declared category" if is_declared and kind == "category" else kind)
        return kinds

    def _fit_columns(self, training: Training) -> dict[int, np.ndarray]:
        """Returns the cross-fitted values of the columns that have them, by position."""
        self.columns_: list[Column] = []
        self.set_aside_: dict[str, str] = {}
        self.n_missing_: dict[str, int] = {}
        self.shaped_by_labels_: list[str] = []
        n_gaps = training.table.isna().to_numpy().sum(axis=0).tolist()
        cross_fitted = {}
        for position, (name, kind) in enumerate(zip(training.names, training.kinds, strict=True)):
            encoded = learn_column(training, position)
            if encoded is None:
                self.set_aside_[name] = "constant" if kind == "number" else kind
                continue
            self.columns_.append(encoded.column)
            if n_gaps[position]:
                self.n_missing_[name] = n_gaps[position]
            if encoded.uses_labels:
                self.shaped_by_labels_.append(name)
            if encoded.cross_fitted is not None:
                cross_fitted[position] = encoded.cross_fitted
        return cross_fitted

    def _widths(self) -> list[int]:
        return [len(column.suffixes) for column in self.columns_]

    def _with_gaps(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its codes for a gap turned into gaps."""
        if not self.gap_codes_:
            return table
        return with_gaps(table.set_axis(input_names(self), axis=1), self.gap_codes_)

    def _encode_block(self, table: pd.DataFrame) -> np.ndarray:
        table = self._with_gaps(table)
        edges = np.cumsum([0, *self._widths()])
        # Identical rows are still rows: with no column, they become one point.
        encoded = np.zeros((len(table), max(1, edges[-1])))
        numbers = [column for column in self.columns_ if isinstance(column, NumberColumn)]
        starts = edges[:-1][[isinstance(column, NumberColumn) for column in self.columns_]]
        flagged = np.flatnonzero([column.flags_missing for column in numbers])
        scaled, missing = scaled_and_missing(numbers, table)
        encoded[:, starts] = scaled
        # A number's indicator of gaps comes right after it.
        encoded[:, starts[flagged] + 1] = missing[:, flagged]
        for column, start, stop in zip(self.columns_, edges[:-1], edges[1:], strict=True):
            if not isinstance(column, NumberColumn):
                encoded[:, start:stop] = column.encode(table.iloc[:, column.position])
        return encoded


def checked_table(estimator: BaseEstimator, X: RowsLike, *, reset: bool) -> pd.DataFrame | np.ndarray:
    """A table that may hold text and gaps, validated against the columns that ``estimator`` was fitted on."""
    X = pandas_if_frame(X)
    if isinstance(X, list | tuple):
        X = inputs.as_array(X)
    if not isinstance(X, pd.DataFrame):
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    elif not X.size:
        raise ValueError(f"The table has {X.shape[0]} rows and {X.shape[1]} columns.")
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X


def input_names(table: TableFeatures) -> list[str]:
    """The names of the columns that it was fitted on, or x0, x1, … if they had none."""
    if hasattr(table, "feature_names_in_"):
        return list(table.feature_names_in_)
    return [f"x{position}" for position in range(table.n_features_in_)]


def _hint(name: str | int, names: list[str]) -> str:
    """A suggestion for a misspelt name, if one is close."""
    close = get_close_matches(str(name), names, n=1)
    return f" (is it {close[0]!r}?)" if close else ""
