"""The claim of `label` and a person's answers, through changes made outside the page."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.datasets.request import Request
from kernelpac.estimators.labelling.progress import GUESSED
from kernelpac.jobs.labelling.asking import ask_all
from kernelpac.jobs.labelling.edits import Move, Name
from kernelpac.jobs.labelling.keeping import Keeper
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.session import Settings
from kernelpac.notices import InputError, ReadingWarning

BLOB = np.repeat([0, 1, 2], 100)
X = np.random.default_rng(0).normal(size=(len(BLOB), 6)) + 9 * np.eye(6)[BLOB]
NAMES = np.array(["a", "b", "c"])[BLOB]
SETTINGS = Settings(max_error=0.1, confidence=0.95, seed=0)


@pytest.fixture
def done():
    session = open_session(Request(X), SETTINGS)
    ask_all(session, lambda items: NAMES[items])
    return session


class Spreadsheet:
    """Has the session's file open, and types into the line of one guess of class a."""

    def __init__(self, session, file):
        self.session = session
        self.file = file
        self.keeper = Keeper(session, file, None)
        self.item = int(np.flatnonzero(session.progress.status == GUESSED)[0])
        self.open()

    def open(self):
        self.keeper.save()
        self.cells = pd.read_csv(self.file, dtype=str, keep_default_na=False)

    def type(self, label):
        """Returns the label that the session has afterwards."""
        self.cells.loc[self.item, "label"] = label
        self.cells.to_csv(self.file, index=False)
        self.keeper.save()
        return self.session.table()["label"][self.item]


def test_each_change_of_mind_in_an_open_spreadsheet_is_taken(done, tmp_path):
    sheet = Spreadsheet(done, tmp_path / "labels.csv")
    assert [sheet.type(label) for label in "bcba"] == list("bcba")


def test_a_correction_is_taken_again_only_if_it_is_typed_again(done, tmp_path):
    sheet = Spreadsheet(done, tmp_path / "labels.csv")
    sheet.type("b")
    done.act([Move([sheet.item], done.progress.names.index("c"))])
    assert sheet.type("b") == "c"
    sheet.open()
    assert sheet.type("b") == "b"


def test_without_digests_the_audit_does_not_pass_to_other_items_of_the_same_names(done):
    session = open_session(Request(X[::-1], done.table().drop(columns="digest")), SETTINGS)
    assert not session.is_certified


def test_guesses_pasted_from_another_copy_of_the_work_are_not_audited(done):
    other = open_session(Request(X), replace(SETTINGS, seed=1))
    ask_all(other, lambda items: NAMES[items])
    assert other.progress.audit.number == done.progress.audit.number
    table = done.table()
    pasted = (done.progress.status == GUESSED) & (other.progress.status == GUESSED)
    # The first and the last line hold the memo.
    pasted[[0, -1]] = False
    table.loc[pasted] = other.table().loc[pasted]
    resumed = open_session(Request(X, table), SETTINGS)
    assert resumed.progress.audit.draws == done.progress.audit.draws
    assert not resumed.progress.audit.n_pooled[pasted].any()
    assert not resumed.is_certified


def test_a_class_that_the_audit_did_not_know_may_have_any_guess(done):
    session = open_session(Request(X, done.table()), replace(SETTINGS, classes=["d"]))
    assert session.counts().set_index("class").loc["d", "upper"] == done.progress.count(GUESSED)


def test_removing_the_item_of_a_new_class_does_not_revive_the_audit(done):
    item = int(np.flatnonzero(done.progress.status == GUESSED)[-1])
    done.act([Name(3, "d"), Move([item], 3)])
    with pytest.warns(ReadingWarning, match="kept until it returns"):
        session = open_session(Request(np.delete(X, item, axis=0), done.table()), SETTINGS)
    assert not session.is_certified


def test_an_input_error_in_ask_carries_the_answers():
    asked = []

    def ask(items):
        if len(asked) == 5:
            raise InputError("The source is gone.")
        asked.extend(items)
        return NAMES[items]

    with pytest.raises(InputError, match="to resume") as failure:
        kernelpac.label(X, ask)
    assert (failure.value.labels["origin"] == "answer").sum() == 5
