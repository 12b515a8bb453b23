"""From a table of mixed columns to numbers on one scale."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelpac.blocks import Rows
from kernelpac.estimators import inputs
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.tables.columns import (
    CategoryColumn,
    NumberColumn,
    as_levels,
    as_numbers,
    holds_numbers,
    is_date,
    is_identifier,
)
from kernelpac.estimators.tables.frames import pandas_if_frame


class TableFeatures(TransformerMixin, BaseEstimator):
    """Impute, encode and scale the columns of a DataFrame or array.

    Pass it as ``preprocessor=``, so that it learns from pilot rows alone. As an earlier
    ``Pipeline`` step it would see the counted rows and void a certificate.

    Numbers are imputed by their median and standardised; a column with gaps also gets an
    indicator of them. Text and pandas categories get one indicator for each of their 100
    commonest levels, and a level unseen in fitting is all zeros. Identifier, date and constant
    columns are set aside.

    Parameters
    ----------
    categorical : sequence of str or int, optional
        Names or positions of columns that are categories although they hold numbers.
    random_state : None
        Unused: nothing here is random.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    set_aside_ : dict
        For each column that is not used, why: "identifier", "date", "constant" or "empty".
    n_missing_ : dict
        For each used column with gaps, how many ``fit`` saw.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [31, 58, 44, 31], "colour": ["red", "blue", "red", "red"]})
    >>> sorted(TableFeatures().fit(table).get_feature_names_out())
    ['age', 'colour=blue', 'colour=red']
    """

    def __init__(
        self,
        *,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = None,
        working_memory: float = 1024,
    ) -> None:
        self.categorical = categorical
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, levels and scale.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Numbers, text and missing values.
        y : None
            Ignored; it is there for scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        inputs.check_positive("working_memory", self.working_memory)
        X = pandas_if_frame(X)
        table = self._table(X, reset=True)
        names = self._input_names()
        for wanted in self.categorical or ():
            if wanted not in names and wanted not in range(len(names)):
                raise ValueError(
                    f"categorical names {wanted!r}, which is not a column{_hint(wanted, names)}."
                )

        self.columns_: list[NumberColumn | CategoryColumn] = []
        self.set_aside_: dict[str, str] = {}
        self.n_missing_: dict[str, int] = {}
        for position, name in enumerate(names):
            self._fit_column(name, position, table.iloc[:, position], named=isinstance(X, pd.DataFrame))
        if not self.columns_ and "constant" not in self.set_aside_.values():
            raise ValueError(f"No column is left to learn from; all were set aside: {self.set_aside_}.")
        return self

    def transform(self, X: Any) -> np.ndarray:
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
        check_is_fitted(self)
        rows = Rows(self._table(pandas_if_frame(X), reset=False), self.working_memory)
        return rows.through(self._encode, len(self.get_feature_names_out())).collect()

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
        names, present = self._input_names(), [str(name) for name in table.columns]
        missing = [name for name in names if name not in present and name not in self.set_aside_]
        if missing:
            spare = [name for name in present if name not in names]
            listed = ", ".join(f"{name!r}{_hint(name, spare)}" for name in missing)
            raise ValueError(f"The model needs columns that the table lacks: {listed}.")
        return table.reindex(columns=names)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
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
        names = self._input_names()
        if input_features is not None:
            if len(input_features) != len(names):
                raise ValueError("input_features should have length equal to the number of fitted columns.")
            if hasattr(self, "feature_names_in_") and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = list(input_features)
        output = [f"{names[c.position]}{suffix}" for c in self.columns_ for suffix in c.suffixes]
        return np.array(output or ["constant"], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            X = check_array(
                inputs.as_array(X) if isinstance(X, list) else X, dtype=None, ensure_all_finite=False
            )
        elif not X.size:
            raise ValueError(f"The table has {X.shape[0]} rows and {X.shape[1]} columns.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(X, copy=False)

    def _input_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))

    def _fit_column(self, name: str, position: int, column: pd.Series, named: bool) -> None:
        declared = name in (self.categorical or ()) or position in (self.categorical or ())
        numbers = as_numbers(name, column) if not declared and holds_numbers(column) else None
        if column.isna().all():
            self.set_aside_[name] = "empty"
        elif not declared and is_date(name, column):
            self.set_aside_[name] = "date"
        elif not declared and (named or numbers is None) and is_identifier(name, column):
            self.set_aside_[name] = "identifier"
        elif len(pd.unique(as_levels(column) if numbers is None else numbers)) == 1:
            self.set_aside_[name] = "constant"
        else:
            self.columns_.append(
                CategoryColumn.of(name, position, column)
                if numbers is None
                else NumberColumn.of(name, position, numbers)
            )
            if column.isna().any():
                self.n_missing_[name] = int(column.isna().sum())

    def _encode(self, table: pd.DataFrame) -> np.ndarray:
        encoded = [column.encode(table.iloc[:, column.position]) for column in self.columns_]
        # Identical rows are still rows: they become one point.
        return np.hstack(encoded or [np.zeros((len(table), 1))])


def _hint(name: Any, names: list[str]) -> str:
    close = get_close_matches(str(name), names, n=1)
    return f" (is it {close[0]!r}?)" if close else ""
