"""Targets for train, and what predict then says."""

import numpy as np
import pandas as pd
import pytest


def rows(n, seed, shift=0):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.3
    frame = pd.DataFrame(rng.normal(size=(n, 3)) + 1.8 * ill[:, None] + shift, columns=list("abc"))
    return frame.assign(y=np.where(ill, "ill", "well"))


def test_the_rules_reach_predictions(run):
    rows(1500, 0).to_csv("t.csv", index=False)
    flags = [
        "--max-error",
        "10%",
        "--min-recall",
        "Ill=0.8",
        "--coverage",
        0.9,
        "--coverage-by-class",
        "--balanced",
    ]
    promised = run(
        "train", "t.csv", "--target", "y", *flags, "--no-margin-bound", "-o", "m", "--json"
    ).result["certificate"]
    assert (promised["accepted_bound"], promised["recall"]) == (0.1, {"ill": 0.8})
    assert promised["set_coverage"] == {"ill": 0.9, "well": 0.9}

    (new := rows(500, 1)).to_csv("new.csv", index=False)
    result = run("predict", "m", "new.csv", "-o", "p", "--json").result
    table = pd.read_csv("p/predictions.csv", keep_default_na=False)
    assert list(table) == ["item", "prediction", "probability", "accepted", "set", "unfamiliar", "runner_up"]
    assert (result["drift"], result["n_unfamiliar"]) == (False, table["unfamiliar"].sum())
    assert (table["prediction"] != new["y"])[table["accepted"]].mean() < 0.1
    assert (
        np.mean([truth in members.split("|") for truth, members in zip(new["y"], table["set"], strict=True)])
        > 0.9
    )


@pytest.mark.parametrize(
    ("command", "is_certified"),
    [
        ("train --target y --no-margin-bound", True),
        ("train --target y --no-margin-bound --certificate none", False),
        ("regress --target a --draws 8", True),
    ],
)
def test_a_batch_from_elsewhere_is_the_first_thing_said(run, command, is_certified):
    rows(300, 0).to_csv("t.csv", index=False)
    rows(40, 1, shift=8).to_csv("far.csv", index=False)
    run(*command.split(), "t.csv", "-o", "m")
    assert run("predict", "m", "far.csv").out.startswith("These rows are not from the source")
    result = run("predict", "m", "far.csv", "--json").result
    assert (result["drift"], result["n_unfamiliar"]) == (True, 40)
    if is_certified:
        assert result["certificate"]["may_not_hold"]
    else:
        assert result["certificate"] is None


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--max-error 5", "--max-error a share"),
        ("--min-recall cat=0.9", "no class 'cat'"),
        ("--coverage 0.9 --certificate margin", "need held-out rows"),
    ],
)
def test_a_bad_target_is_refused(run, flags, words):
    rows(40, 0).to_csv("t.csv", index=False)
    assert words in run("train", "t.csv", "--target", "y", *flags.split(), code=2).err
