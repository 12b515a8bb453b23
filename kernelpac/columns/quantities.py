"""Numbers that are written with a unit, such as 3.2 l and 450g."""

import re
from collections import Counter

import numpy as np
import pandas as pd

# Units that convert into each other, each with its size.
_SCALES: tuple[dict[str, float], ...] = (
    {"µg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523, "lb": 453.59237, "lbs": 453.59237},
    {"ml": 1e-3, "cc": 1e-3, "cl": 1e-2, "dl": 0.1, "l": 1},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600, "hour": 3600, "hours": 3600},
    {
        "day": 1,
        "days": 1,
        "week": 7,
        "weeks": 7,
        "month": 30.44,
        "months": 30.44,
        "year": 365.25,
        "years": 365.25,
    },
    {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"w": 1, "kw": 1e3, "hp": 745.7, "bhp": 745.7},
    {"km/h": 1, "kph": 1, "mph": 1.609344, "m/s": 3.6},
)
_QUANTITY = re.compile(r"([-+]?[.,]?\d[\d.,]*)(\s*)((?:[^\W\d_]|°)(?:[^\W\d_]|[/²³°]){0,11}[23]?)\.?")
# A comma that cannot separate thousands, as in 3,2 or 0,125.
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))|^[-+]?0?,")
# A few values, such as 4G and 5G, are as well served by indicators.
_MIN_DISTINCT = 12
# This share of the cells must be quantities, which allows for a few such as "unknown".
_MIN_SHARE = 0.9
# So many cells settle it, and matching all would be slow in a long column.
_CELLS_TO_JUDGE = 500


def unit_of(column: pd.Series) -> tuple[str, str] | None:
    """The commonest unit and the decimal mark, if the column holds quantities of one sort."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    cells = [str(cell).strip() for cell in column.dropna().iloc[:_CELLS_TO_JUDGE]]
    matches = [match for cell in cells if (match := _QUANTITY.fullmatch(cell))]
    if len({match[1] for match in matches}) < _MIN_DISTINCT:
        return None
    units = Counter(match[3].lower() for match in matches)
    unit = units.most_common(1)[0][0]
    factors = _factors_to(unit)
    if sum(units[other] for other in factors) < _MIN_SHARE * len(cells):
        return None
    # Whole numbers with unknown letters straight after them, as in 1042X, are codes.
    is_known = len(factors) > 1
    if not is_known and all(match[1].isdigit() and not match[2] for match in matches):
        return None
    return unit, "," if any(_DECIMAL_COMMA.search(match[1]) for match in matches) else "."


def in_unit(name: str, column: pd.Series, unit: str, decimal: str) -> np.ndarray:
    """The column as numbers of ``unit``. A cell without a digit, such as "unknown", is a gap."""
    factors = _factors_to(unit)
    codes, distinct = pd.factorize(column)
    values = []
    for cell in map(str, distinct):
        try:
            values.append(_amount(cell.strip(), factors, decimal))
        except (KeyError, ValueError):
            raise ValueError(
                f"Column {name!r} holds amounts in {unit!r}, but {cell!r} is not one. "
                "Correct that cell, or train without the column or with it declared as text."
            ) from None
    return np.asarray(np.array([*values, np.nan])[codes])


def _amount(cell: str, factors: dict[str, float], decimal: str) -> float:
    if not any(map(str.isdigit, cell)):
        return np.nan
    match = _QUANTITY.fullmatch(cell)
    if match is None:
        # Only zero is the same in every unit.
        if float(cell) == 0:
            return 0.0
        raise ValueError(cell)
    number = match[1]
    if _DECIMAL_COMMA.search(number) or (decimal == "," and "," in number):
        number = number.replace(".", "").replace(",", ".")
    elif decimal == ",":
        number = re.sub(r"(?<!^0)\.(?=\d{3}(?!\d))", "", number)
    return float(number.replace(",", "")) * factors[match[3].lower()]


def _factors_to(unit: str) -> dict[str, float]:
    """How many of ``unit`` each unit of its sort is."""
    sizes = next((scale for scale in _SCALES if unit in scale), {unit: 1})
    return {other: size / sizes[unit] for other, size in sizes.items()}
