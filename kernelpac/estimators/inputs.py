"""Turn what users pass into rows, groups and random generators, or say what is wrong with it."""

from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import validate_data

from kernelpac.aliases import Estimator, RandomState, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.blocks.on_dask import is_dask_array
from kernelpac.blocks.sparse_rows import DenseOnDemand
from kernelpac.estimators.frozen import refuse_frozen
from kernelpac.estimators.wide_rows import USUAL_ROWS_HELD, refuse_if_too_wide
from kernelpac.learners.rows import n_columns

# A preprocessor is fitted in memory, and more rows would hardly change its scales or levels.
_PREPROCESSOR_ROWS = 100_000
# Enough rows to show that a step depends on its batch, and few enough to try many batches.
_PROBE_ROWS = 128
# Rows are cached as float64, if they take at most half of the working memory.
_CACHE_BYTES_PER_VALUE = 2 * 8
# Squares of such values, summed over any number of rows, stay well within float64.
_MAX_SQUARABLE = 1e100
_MIN_SQUARABLE = 1e-100
# Sets our streams apart from default_rng(seed). It spells "kpac".
_SPAWN_KEY = 0x6B706163


def rows_of(
    estimator: Estimator, X: RowsLike, *, reset: bool, n_held: int = USUAL_ROWS_HELD, gaps: bool = False
) -> Rows:
    """Validate ``X`` without copying it. With a preprocessor, that decides what ``X`` may hold.

    ``n_held`` is the most rows that the fit will hold as one array, for which sparse rows must leave room.
    ``gaps`` allows NaN, except in a Dask array.
    """
    check_positive("working_memory", estimator.working_memory)
    if reset and getattr(estimator, "certificate", "auto") is not None:
        remedy = "If it never saw these rows, transform them with it first, and pass the result."
        refuse_frozen(getattr(estimator, "preprocessor", None), "preprocessor", remedy)
    # After fitting, the fitted preprocessor decides, whatever `set_params` has done since.
    preprocessor = getattr(estimator, "preprocessor" if reset else "preprocessor_", None)
    needs_numbers = preprocessor is None or is_auto(preprocessor)
    if is_dask_array(X):
        X = _checked_dask(X, estimator.working_memory, finite=needs_numbers)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    elif needs_numbers and sparse.issparse(X) and get_tags(estimator).input_tags.sparse:
        X = DenseOnDemand(validate_data(estimator, X, reset=reset, dtype="numeric", accept_sparse="csr"))
        if reset:
            refuse_if_too_wide(estimator, X.matrix, n_held)
    elif needs_numbers:
        X = validate_data(
            estimator, X, reset=reset, dtype="numeric", ensure_all_finite="allow-nan" if gaps else True
        )
    else:
        if isinstance(X, list | tuple):
            X = as_array(X)
        if reset and hasattr(X, "shape"):
            validate_data(estimator, X, skip_check_array=True)
        elif hasattr(X, "columns") and hasattr(estimator, "feature_names_in_"):
            X = _in_fitted_order(X, list(estimator.feature_names_in_), estimator.preprocessor_)
        if sparse.issparse(X):
            X = X.tocsr()
    rows = Rows(X, estimator.working_memory)
    if not len(rows):
        raise ValueError("X has no rows.")
    return rows


def fit_preprocessor(
    preprocessor: BaseEstimator | None, pilot: Rows, y: np.ndarray | None, rng: np.random.Generator
) -> BaseEstimator | None:
    """A clone fitted on pilot rows, on a sample of them if they are many. It must work row by row."""
    if preprocessor is None:
        return None
    chosen = rows_to_fit_on(len(pilot), rng)
    return fitted_clone(preprocessor, pilot[chosen].raw(), None if y is None else y[chosen])


def rows_to_fit_on(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """The sorted positions of all the pilot's rows, or of a sample if they are many."""
    return np.sort(rng.permutation(n_rows)[:_PREPROCESSOR_ROWS])


def fitted_clone(
    preprocessor: BaseEstimator, sample: RowsLike, y: np.ndarray | None, **arguments: np.ndarray | None
) -> BaseEstimator:
    """A clone fitted on these rows. It must work row by row."""
    fitted = clone(preprocessor).fit(sample, y, **arguments)
    # This package's own transformers work row by row, and describing images again would be slow.
    if not type(fitted).__module__.startswith("kernelpac."):
        check_row_by_row(fitted, Rows(sample), "preprocessor")
    return fitted


def preprocessed(rows: Rows, preprocessor: BaseEstimator | None, *, keep: bool = False) -> Rows:
    """The rows after a fitted preprocessor; with ``keep``, computed once if they fit in memory."""
    if preprocessor is None:
        return rows
    step = partial(_transform, preprocessor)
    if len(rows) == 1 and not rows.steps and not is_dask_array(rows.source):
        # Finding the width would be all the work.
        return Rows(rows.through(step).collect(), rows.working_memory)
    width = n_columns(rows.through(step))
    rows = rows.through(step, width)
    return rows.cached(_CACHE_BYTES_PER_VALUE * width, "Preparing rows") if keep else rows


def kept(encoded: Rows, progress_label: str | None = None) -> Rows:
    """Preprocessed rows, computed once if they fit in memory."""
    return encoded.cached(_CACHE_BYTES_PER_VALUE * encoded.width, progress_label)


def generator(random_state: RandomState) -> np.random.Generator:
    """A generator from None, a seed, a ``Generator`` or a ``RandomState``."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    if isinstance(random_state, np.random.Generator):
        random_state = int(random_state.integers(2**63))
    if random_state is not None and not (isinstance(random_state, Integral) and int(random_state) >= 0):
        raise ValueError(
            f"random_state must be None, a seed of 0 or more or a generator, not {random_state!r}."
        )
    # Users often draw their data from default_rng(seed) too, and the split must not echo that stream.
    seed = None if random_state is None else int(random_state)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_SPAWN_KEY,)))


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse a value that is not one of ``choices``."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_positive(name: str, value: object) -> None:
    """Refuse anything but a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")


def check_count(name: str, value: object, *, auto: bool = False) -> None:
    """Refuse anything but a whole number from 1, or ``"auto"`` where that is allowed."""
    if auto and is_auto(value):
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        also = ' or "auto"' if auto else ""
        raise ValueError(f"{name} must be a whole number of at least 1{also}, not {value!r}.")


def check_squarable(name: str, peak: float, dtype: DTypeLike) -> None:
    """Refuse values whose squares or differences float64 cannot hold, as a limit on them would be false."""
    if peak > _MAX_SQUARABLE or 0 < peak < _MIN_SQUARABLE:
        raise ValueError(
            f"{name} holds values too large or too small to square; rescale it, or remove fill values."
        )
    if np.dtype(dtype).kind in "iu" and peak >= 2.0**53:
        raise ValueError(f"{name} holds integers too large for float64 to tell apart; subtract an offset.")


def check_confidence(value: object) -> None:
    """Refuse a confidence outside (0, 1)."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"confidence must lie between 0 and 1, as 0.95 does, not {value!r}.")


def is_auto(value: object) -> bool:
    """Whether a setting, which may be a list or an array, is ``"auto"``."""
    return isinstance(value, str) and value == "auto"


def candidates(name: str, value: object) -> list[float]:
    """A positive number, or a sequence of them, as a list."""
    values: list[Any] = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not values or isinstance(value, str):
        raise ValueError(f'{name} must be "auto", a positive number or a list of them, not {value!r}.')
    for item in values:
        check_positive(name, item)
    return sorted({float(item) for item in values})


def _checked_dask(X: RowsLike, working_memory: float, finite: bool) -> RowsLike:
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    if finite:
        if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.size:
            raise ValueError(f"X must be a 2-D array of real numbers, not {X.dtype} of shape {X.shape}.")
        if Rows(X, working_memory).sum(lambda block: (np.count_nonzero(~np.isfinite(block)),))[0]:
            raise ValueError("Input X contains NaN or infinity.")
    return X


def as_array(items: list[object] | tuple[object, ...]) -> np.ndarray:
    """A list as an array that integers can index, without turning mixed values into text."""
    try:
        array = np.asarray(items)
    except ValueError:  # Images of mixed sizes.
        return np.fromiter(items, dtype=object, count=len(items))
    return np.asarray(items, dtype=object) if array.dtype.kind in "US" else array


def _in_fitted_order(frame: RowsLike, names: list[str], preprocessor: Transformer) -> RowsLike:
    """The frame's columns by name, since a preprocessor may go by position."""
    present = list(frame.columns)
    if present == names or not any(isinstance(name, str) for name in present):
        return frame
    missing = sorted(set(names) - set(present))
    if not missing:
        return frame[names]
    while isinstance(preprocessor, Pipeline):
        preprocessor = preprocessor[0]
    # It finds its columns by name, and does not need those that it drops.
    if isinstance(preprocessor, ColumnTransformer):
        return frame
    raise ValueError(
        f"The feature names should match those that were passed during fit, but X lacks {missing}."
    )


def check_row_by_row(preprocessor: Transformer, pilot: Rows, name: str) -> None:
    """Refuse a step whose output for some pilot rows changes with their company, or by chance."""
    probe = pilot[np.linspace(0, len(pilot) - 1, min(len(pilot), _PROBE_ROWS)).astype(np.intp)]
    together = _transform(preprocessor, probe.raw())
    positions = np.arange(len(probe))
    size = np.abs(together.astype(np.float64))
    rounding = 1e-5 if together.dtype == np.float32 else 1e-12
    # A batch may change rounding: allow a thousandth of each column's range, and the last digits of its size.
    tolerance = 1e-3 * np.ptp(together.astype(np.float64), axis=0) + 1e-6 * size.max(axis=0)
    tolerance += rounding * size.max()

    def changes(batch: np.ndarray) -> bool:
        again = _transform(preprocessor, probe[batch].raw()).astype(np.float64)
        if len(together) != len(probe) or again.shape != together[batch].shape:
            return True
        return bool((np.abs(again - together[batch]) > tolerance).any())

    if changes(positions):
        raise ValueError(
            f"The {name} does not give each row one fixed output: it is random, or drops rows. "
            "A certificate is about one fixed function, so draw anything random in its fit, not in transform."
        )
    reversed_halves = [positions[::-2], positions[::-1][1::2]]
    single_rows = list(positions[:: max(1, len(probe) // 4), None])
    if any(changes(batch) for batch in reversed_halves + single_rows if len(batch)):
        raise ValueError(
            f"The {name}'s output for a row depends on the other rows of its batch, so a certificate "
            "would not hold for new rows. Use a transformer that learns in fit, such as StandardScaler "
            "for scale, or QuantileTransformer for ranks."
        )


def _transform(preprocessor: Transformer, block: RowsLike) -> np.ndarray:
    return as_numbers(preprocessor.transform(block))


def as_numbers(result: RowsLike) -> np.ndarray:
    """A preprocessor's output as a dense array of finite numbers."""
    dense = result.toarray() if sparse.issparse(result) else result
    return np.asarray(check_array(dense, dtype="numeric", input_name="the preprocessor's output"))
