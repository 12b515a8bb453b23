"""Generated tables whose columns need more than scaling. Each has its target in `y`."""

import numpy as np
import pandas as pd
from scipy.special import expit

PAYEES = {
    "home": ["HARDWARE BARN", "GARDEN CENTRE", "LAMP HOUSE"],
    "health": ["HIGH ST PHARMACY", "DENTAL CARE", "EYE CLINIC"],
    "leisure": ["ODEON SCREEN", "BOOK NOOK", "SWIM CLUB"],
}


def many_levels(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """The town decides most of the answer."""
    return _by_place(rng, n, "town", np.char.add("place ", np.arange(400).astype(str)))


def numeric_codes(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """So does a postcode, whose size means nothing."""
    return _by_place(rng, n, "postcode", 10_000 + rng.choice(90_000, 60, replace=False))


def idle_columns(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """A part fails if one gauge is far from its middle, or another is high."""
    table = pd.DataFrame(rng.normal(50, 10, (n, 40)).round(1)).add_prefix("gauge")
    fails = ((table["gauge7"] - 50).abs() > 10) | (table["gauge23"] > 62)
    return table.assign(y=np.where(fails, "fail", "pass"))


def skewed_amounts(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """The answer follows the ratio of two amounts, which span several orders of magnitude."""
    table = pd.DataFrame(rng.lognormal(6, 2.5, (n, 6)).round(2)).add_prefix("sum")
    is_over = table["sum2"] > table["sum4"] * rng.lognormal(0, 0.25, n)
    return table.assign(y=np.where(is_over, "over", "under"))


def free_text(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """A bank statement's lines, each of which names its payee beside a number of its own."""
    kinds = rng.choice(list(PAYEES), n)
    lines = [f"POS {rng.integers(10**7)} {rng.choice(PAYEES[kind])}" for kind in kinds]
    return pd.DataFrame({"line": lines, "paid": rng.gamma(2, 15, n).round(2), "y": kinds})


def weekday_sales(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """Daily sales that rise at weekends. The noise has a standard deviation of 3."""
    days = pd.date_range("2019-03-01", periods=n)
    offer = rng.integers(2, size=n)
    warmth = rng.normal(12, 5, n).round(1)
    sales = 200 + 40 * (days.day_of_week >= 5) + 10 * offer + warmth + rng.normal(0, 3, n)
    return pd.DataFrame({"date": days, "offer": offer, "warmth": warmth, "y": sales.round(1)})


def _by_place(rng: np.random.Generator, n: int, name: str, places: np.ndarray) -> pd.DataFrame:
    """The best possible model is wrong on about 7% of rows."""
    log_odds_of_place = rng.choice([-3, 3], len(places))
    place = rng.integers(len(places), size=n)
    basket = rng.normal(80, 20, n).round(2)
    returns = rng.random(n) < expit(log_odds_of_place[place] + (basket - 80) / 20)
    table = pd.DataFrame({name: places[place], "basket": basket, "age": rng.integers(18, 90, n)})
    return table.assign(y=np.where(returns, "returns", "leaves"))


# Each table of classes, with the rows that a model is given.
CLASSIFIED = {
    "400 towns": (many_levels, 7000),
    "60 postcodes, as numbers": (numeric_codes, 4000),
    "2 of 40 columns matter": (idle_columns, 2000),
    "skewed amounts": (skewed_amounts, 2500),
    "a bank statement's text": (free_text, 2000),
}
