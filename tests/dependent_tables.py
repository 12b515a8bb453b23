"""Tables whose rows depend on each other in known ways, and tables whose rows do not."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def slow(rng, n, width=1, memory=0.98):
    """Stationary series of unit variance."""
    steps = rng.normal(size=(n + 500, width))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps, axis=0)[500:]


def frame(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def days(n):
    return pd.date_range("2015-01-01", periods=n).strftime("%Y-%m-%d")


def series(seed, n, *, explained=0.0, memory=0.98, width=5):
    """Slow columns by day. With nothing explained, the label is a series of its own: any model errs 50%."""
    rng = np.random.default_rng(seed)
    X = slow(rng, n, width, memory)
    noise = rng.normal(size=n) if explained else slow(rng, n, 1, memory)[:, 0]
    target = np.sqrt(explained / width) * X.sum(axis=1) + np.sqrt(1 - explained) * noise
    return frame(X, date=days(n), y=(target > (0 if explained else np.median(target))).astype(int))


def patients(seed, n=80, visits=15, *, name="patient_id", flips=0.0, spread=0.4, width=8):
    """Each patient has a place and a coin for a label, so any model errs 50% on new patients."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.arange(n).repeat(visits))
    X = rng.normal(size=(n, width))[who] + spread * rng.normal(size=(len(who), width))
    y = rng.integers(2, size=n)[who] ^ (rng.random(len(who)) < flips)
    return frame(X, **({name: who + 1000 * seed} if name else {}), y=y)


def independent(seed, kind, n=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    if kind == "coarse":
        X = np.digitize(X + X[:, :1], [-1, 0, 1])
    if kind == "one-hot":
        X = np.hstack([np.eye(4)[rng.integers(4, size=n)] for _ in range(3)]) - 0.25
    if kind == "skewed":
        X = np.exp(X).round(1) - 1
    table = frame(X, y=(X[:, 0] - X[:, 1] + rng.normal(size=n) > 0).astype(int))
    if kind == "dated":
        return table.assign(date=days(n))
    if kind == "several a day":
        return table.assign(date=rng.choice(days(40), n)).sort_values(["date", "y"])
    if kind == "categories":
        return table.assign(town=rng.choice([f"town{i}" for i in range(30)], n), age=rng.integers(18, 80, n))
    return table.sort_values(kind.removeprefix("sorted by ")) if kind.startswith("sorted") else table


KINDS = (
    "plain",
    "dated",
    "several a day",
    "categories",
    "coarse",
    "one-hot",
    "skewed",
    "sorted by y",
    "sorted by x0",
)
