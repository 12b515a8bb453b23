"""Notices about a column that gives the target away, and about near-duplicate rows."""

import re

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.datasets.tables.giveaways import note_giveaways
from kernelpac.estimators.planning import plan_draws
from kernelpac.notices import caught

N = 300
rng = np.random.default_rng(0)
PLAIN = pd.DataFrame({"a": rng.normal(size=N), "b": rng.integers(0, 9, N), "c": rng.choice(list("xyz"), N)})
AMOUNT = np.exp(PLAIN["a"] + 0.2 * rng.normal(size=N)).to_numpy()
CLASS = (AMOUNT > 1).astype(int)


def giveaways(rows, y):
    with caught((notices := []).append):
        note_giveaways(rows, y, classes=y.dtype.kind != "f")
    return [notice.fact for notice in notices]


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (np.where(CLASS ^ (np.arange(N) < 2), "yes", "no"), CLASS),
        (CLASS + rng.random(N), CLASS),
        (2 * rng.integers(0, 6, N) + CLASS, CLASS),
        (np.where(CLASS, np.nan, rng.normal(size=N)), CLASS),
        (np.log(AMOUNT).round(2), AMOUNT),
        (-1000 * AMOUNT, AMOUNT),
    ],
    ids=["words with slips", "threshold", "codes", "gaps", "logarithm", "other unit"],
)
def test_a_column_that_gives_the_target_away_is_named(column, y):
    (fact,) = giveaways(PLAIN.assign(leak=column), y)
    assert fact.startswith("Column 'leak' alone")


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        (PLAIN, AMOUNT),
        (PLAIN.iloc[np.argsort(CLASS)], np.sort(CLASS)),
        (PLAIN.assign(mostly_zero=np.where(np.arange(N) < 60, AMOUNT[::-1], 0)), CLASS * (np.arange(N) < 60)),
        (PLAIN, (PLAIN["a"] > PLAIN["a"].nlargest(3).min()).to_numpy(int)),
        (pd.DataFrame(rng.normal(size=(N, 3)) + 20 * CLASS[:, None]), CLASS),
    ],
    ids=["strong", "sorted", "zero-inflated", "two positives", "easy in every column"],
)
def test_an_ordinary_predictor_is_not_named(rows, y):
    assert giveaways(rows, y) == []


@pytest.mark.parametrize(
    ("job", "y", "options"), [("train", CLASS, {"no_margin_bound": True}), ("regress", AMOUNT, {"draws": 8})]
)
def test_jobs_name_the_column_and_the_option(job, y, options):
    table = PLAIN.assign(leak=y * 3, y=y)[:100]
    notices = getattr(kernelpac, job)(table, target="y", **options).notices
    assert [notice.option for notice in notices if "'leak' alone" in notice.fact] == ["ignore"]


@pytest.mark.parametrize("n", [900, 100_000])
def test_ties_in_a_rounded_number_are_no_near_duplicates(n):
    rng = np.random.default_rng(1)
    rows = np.column_stack([rng.lognormal(3, 1, n).round(1), rng.integers(0, 3, (n, 2))])
    assert plan_draws(rows, rng.integers(0, 2, n), None).evidence == ()


@pytest.mark.parametrize("named", [(), ("--id", "name")])
def test_near_duplicates_are_named_as_in_the_file(run, named):
    rng = np.random.default_rng(2)
    item = rng.permutation(np.arange(210) % 70)
    table = pd.DataFrame(rng.normal(size=(70, 6))[item] + 1e-3 * rng.normal(size=(210, 6))).add_prefix("x")
    # The first rows have no label, so positions in the fit are not those in the file.
    labels = np.where(np.arange(210) < 25, None, item % 2)
    table.assign(name=[f"n{at}" for at in range(210)], y=labels).to_csv("t.csv", index=False)
    said = run("train", "t.csv", "--target", "y", "--no-margin-bound", *named).err
    pair = re.search(r"such as 'n(\d+)' and 'n(\d+)'" if named else r"such as rows (\d+) and (\d+)", said)
    assert item[int(pair[1])] == item[int(pair[2])]
    # Linking may join a row without copies to a set, which only costs a draw.
    n_draws = 185 - int(re.search(r"(\d+) of 185. Each set of copies counts as one draw", said)[1])
    assert 0.8 * len(set(item[25:])) <= n_draws <= len(set(item[25:]))
    assert "--assume-independent" in said
    assert "--group-by-folder" not in said
