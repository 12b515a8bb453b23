"""The columns behind each component and each factor, in words."""

from collections.abc import Sequence

import numpy as np

# A column is named if its loading is at least this share of the component's largest.
_NAMED_SHARE = 0.5
# As many names as a reader takes in at a glance.
_MAX_NAMES = 6
# A factor's list is the result itself, so it may be longer.
_MAX_FACTOR_NAMES = 12
# By the usual rule, a column belongs to a factor if they are correlated at least this much.
_MIN_CORRELATION = 0.4


def listed(names: Sequence[str], most: int = _MAX_NAMES) -> str:
    """The first names, and how many more there are."""
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def columns_behind(component: np.ndarray, columns: Sequence[str]) -> str:
    """The columns that count most in a component, the heaviest first."""
    sizes = np.abs(component)
    heaviest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _NAMED_SHARE * sizes.max())]
    return _high_and_low(component, heaviest, columns, _MAX_NAMES)


def columns_of_factors(correlations: np.ndarray, columns: Sequence[str]) -> list[str]:
    """From (columns, factors) correlations, the columns that follow each factor more than any other."""
    sizes = np.abs(correlations)
    factor_of = np.where(sizes.max(axis=1) >= _MIN_CORRELATION, sizes.argmax(axis=1), -1)
    return [
        _high_and_low(loadings, np.flatnonzero(factor_of == factor), columns, _MAX_FACTOR_NAMES)
        or "no column in particular"
        for factor, loadings in enumerate(correlations.T)
    ]


def _high_and_low(loadings: np.ndarray, chosen: np.ndarray, columns: Sequence[str], most: int) -> str:
    high = listed([columns[at] for at in chosen if loadings[at] > 0], most)
    low = listed([columns[at] for at in chosen if loadings[at] < 0], most)
    return f"high {high}, with low {low}" if high and low else high or low
