"""A sentence names what was left out, and pays for a choice that counted rows made."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.core.binomial import binomial_upper

QUICK = {"no_margin_bound": True}


def test_rows_without_a_target_narrow_the_sentence(blobs):
    table = pd.DataFrame(blobs[0], columns=list("abc")).assign(y=blobs[1].astype(float))
    assert not kernelpac.train(table, target="y", **QUICK).certificate.scope
    table.loc[:6, "y"] = np.nan
    said = str(kernelpac.train(table, target="y", **QUICK).certificate)
    assert "rows in which 'y' is filled in. That cell was empty in 7 of 60 rows" in said


def test_unreadable_images_narrow_the_sentence_and_other_files_do_not(run, make_bars):
    make_bars(Path("data"), 12, seed=0)
    Path("data/down/notes.txt").write_text("notes")
    assert not kernelpac.train("data", **QUICK).certificate.scope
    Path("data/down/cut.PNG").write_bytes(Path("data/down/0.png").read_bytes()[:60])
    assert "could be read and used: 1 were skipped" in str(kernelpac.train("data", **QUICK).certificate)


def test_a_column_that_counted_cells_turn_into_text_is_paid_for(run, blobs):
    table = pd.DataFrame(blobs[0], columns=list("abc")).assign(
        member=["true", "false", "true"] * 20, y=blobs[1]
    )
    sides = set()
    for row in range(8):
        table.assign(member=table["member"].mask(table.index == row, "maybe")).to_csv("t.csv", index=False)
        result = kernelpac.train("t.csv", target="y", **QUICK)
        found, counted = result.certificate, row in result.model.counted_rows_
        delta = 0.0001 / (2 * 4) if counted else 0.049
        assert found.bound == pytest.approx(binomial_upper(round(found.observed * found.n), found.n, delta))
        sides.add(counted)
    assert sides == {True, False}
