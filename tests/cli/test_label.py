"""`label` from Python: its answers, its budget, and its file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac import InputError

Y = np.repeat([0, 1, 2, 3], [200, 150, 140, 6])
X = np.random.default_rng(0).normal(size=(len(Y), 8)) + 9 * np.eye(8)[Y]


class Person:
    def __init__(self, answer=lambda item: Y[item]):
        self.asked, self.answer = [], answer

    def __call__(self, items):
        self.asked += items
        return [self.answer(item) for item in items]


def by_folder():
    return Person(lambda item: item.split("/")[0])


def test_a_rare_class_is_met_and_the_table_tells_answers_from_guesses():
    result = kernelpac.label(X, person := Person())
    assert set(Y[person.asked[:36]]) == {0, 1, 2, 3}
    assert len(set(person.asked)) == len(person.asked) < 120
    assert result.table["item"].tolist() == list(range(len(Y)))
    assert result.table["label"].tolist() == Y.tolist()
    assert np.flatnonzero(result.table["origin"] == "answer").tolist() == sorted(person.asked)
    assert "at most 4.84% of these 496 labels" in result.to_html()


@pytest.mark.parametrize("names", [[0, 1, 2, 3], ["007", "NA", "'x", "=1+1"]])
def test_a_resumed_file_goes_on_with_its_audit_and_a_finished_one_asks_nothing(names, tmp_path):
    person = Person(lambda item: names[Y[item]])
    first = kernelpac.label(X, person, budget=70)
    assert len(person.asked) == 70
    assert 0.05 < first.certificate.bound < 0.15
    second = kernelpac.label(X, person, labels=first.save(tmp_path / "first") / "labels.csv")
    assert (second.certificate.attempt, second.certificate.bound <= 0.05) == (1, True)
    assert len(set(person.asked)) == len(person.asked) < 125
    assert second.table["label"].tolist() == [names[label] for label in Y]
    assert kernelpac.label(X, pytest.fail, labels=second.table).certificate == second.certificate


def test_an_edit_is_an_answer_but_a_respelled_class_is_none():
    done = kernelpac.label(X, Person())
    respelled = kernelpac.label(X, pytest.fail, labels=done.table.replace({"label": {0: 10}}))
    assert respelled.certificate == done.certificate
    most = done.table.copy()
    most.loc[:150, "label"] = 7
    assert kernelpac.label(X, pytest.fail, budget=0, labels=most).table["label"][:151].eq(7).all()
    edited = done.table.copy()
    edited.loc[row := int(np.argmax(edited["origin"] == "model")), "label"] = 2
    result = kernelpac.label(X, pytest.fail, budget=0, labels=edited)
    assert result.table.loc[row, ["label", "origin"]].tolist() == [2, "answer"]
    assert result.certificate.n_answered == done.certificate.n_answered + 1


def test_skips_count_as_wrong_and_junk_has_no_label():
    person = Person(lambda item: None if item % 50 == 0 else "" if Y[item] == 1 else f"kind {Y[item]}")
    result = kernelpac.label(X, person, max_error=0.01)
    assert result.certificate.n_skipped == sum(item % 50 == 0 for item in person.asked) > 0
    assert result.certificate.bound >= result.certificate.n_skipped / len(Y)
    assert set(result.table["label"][Y == 1]) == {""}


def test_a_failing_source_loses_no_answer():
    person = Person(lambda item: Y[item] if len(person.asked) < 9 else 1 / 0)
    with pytest.raises(ZeroDivisionError) as failure:
        kernelpac.label(X, person)
    assert kernelpac.label(X, person, budget=0, labels=failure.value.labels).certificate.n_answered == 8


def test_a_table_is_labelled_by_its_ids_and_trained_on():
    frame = pd.DataFrame(X).add_prefix("x").assign(key=[f"k{at}" for at in range(len(Y))])
    result = kernelpac.label(frame, Person(lambda item: "abcd"[Y[int(item[1:])]]), id="key")
    trained = kernelpac.train(frame, labels=result.table, id="key", no_margin_bound=True)
    assert "agreement with those guesses" in str(trained.certificate)


@pytest.mark.parametrize("rows", [X[:2], np.ones((30, 3)), X[:9, :1]])
def test_the_smallest_collections_end(rows):
    assert kernelpac.label(rows, Person(lambda item: item % 2)).certificate.bound <= 0.05


def test_answers_follow_their_photos_and_stay_when_those_go(make_bars, tmp_path):
    photos, output = make_bars(tmp_path / "photos", 120, seed=0), tmp_path / "work"
    first = kernelpac.label(photos, person := by_folder(), output=output)
    renamed, replaced, removed = (photos / item for item in person.asked[:3])
    renamed.rename(renamed.with_name("renamed.png"))
    replaced.write_bytes(next(make_bars(tmp_path / "other", 1, seed=1).glob("*/*")).read_bytes())
    removed.unlink()
    later = kernelpac.label(photos, pytest.fail, budget=0, output=output)
    origins = later.table.set_index("item")["origin"]
    assert origins[f"{renamed.parent.name}/renamed.png"] == "answer"
    assert origins[person.asked[1]] == "model"
    assert later.certificate.n_answered == first.certificate.n_answered - 2
    assert origins[person.asked[2]] == origins[f"{person.asked[1]}, as it was"] == "answer"


def test_a_review_gives_train_a_bound_on_the_persons_labels(bars, tmp_path):
    kernelpac.label(bars, person := by_folder(), review=12, budget=20, output=tmp_path / "work")
    assert len(person.asked) == 20
    result = kernelpac.label(bars, person, output=tmp_path / "work")
    assert len(set(person.asked)) == len(person.asked)
    certificate = kernelpac.train(bars, labels=result.save() / "labels.csv").certificate
    assert (certificate.n, "a person's labels" in str(certificate)) == (12, True)
    with pytest.raises(InputError, match="at the start"):
        kernelpac.label(
            bars, person, review=5, labels=pd.DataFrame({"item": ["down/0.png"], "label": ["down"]})
        )


def test_a_users_own_file_is_never_replaced(bars, run):
    Path("work").mkdir()
    Path("work/labels.csv").write_text("item,label\ndown/0.png,down\n")
    assert "never changed" in run("label", bars, "-o", "work", "--no-browser", code=2).err
