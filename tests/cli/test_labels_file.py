"""labels.csv carries the work of `label` through spreadsheets, copies, and changes of the collection."""

import errno
import shutil

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac import InputError
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import EarlierLabels, read_answers
from kernelpac.datasets.request import Request
from kernelpac.jobs.labelling.edits import Merge
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.session import Settings
from kernelpac.jobs.preparing.review import set_aside_for_review

pytestmark = pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")

KINDS = np.arange(240) % 3
NAMES = np.array(["one", "two", "three"])[KINDS]
X = np.random.default_rng(0).normal(size=(len(KINDS), 4)) + 9 * np.eye(4)[KINDS]
QUICK = {"features": "pixels", "max_error": 0.2}


def truth(items):
    return NAMES[items]


def by_folder(items):
    return [item.split("/")[0] for item in items]


def lines_of(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def guesses_in(lines, label):
    return lines.index[(lines["origin"] == "model") & (lines["label"] == label)]


def answers_in(lines):
    answered = lines[lines["origin"] == "answer"]
    return dict(zip(answered["item"].astype(str), answered["label"], strict=True))


def reopened(file, data=X, **options):
    return kernelpac.label(data, pytest.fail, budget=0, output=file.parent, **options)


@pytest.fixture(scope="module")
def certified():
    return kernelpac.label(X, truth, max_error=0.1)


@pytest.fixture
def file(certified, tmp_path):
    return certified.save(tmp_path / "work") / "labels.csv"


@pytest.mark.parametrize(
    "new_names",
    [{"one": "a", "two": "b", "three": "c"}, {"one": "two", "two": "three", "three": "one"}],
    ids=["new names", "names passed round"],
)
def test_a_renaming_is_no_answer_and_the_corrections_beside_it_are(file, new_names):
    lines = lines_of(file)
    corrected = guesses_in(lines, "one")[:3]
    lines["label"] = lines["label"].map(new_names)
    lines.loc[corrected, "label"] = new_names["three"]
    lines.to_csv(file, index=False)
    result = reopened(file)
    assert answers_in(result.table) == answers_in(lines) | {str(row): new_names["three"] for row in corrected}
    assert result.certificate.bound > 0.05


def test_a_renaming_that_misses_a_line_makes_no_answers(file, certified):
    lines = lines_of(file)
    missed = guesses_in(lines, "one")[0]
    lines.loc[(lines["label"] == "one") & (lines.index != missed), "label"] = "uno"
    lines.to_csv(file, index=False)
    assert reopened(file).certificate.n_answered == certified.certificate.n_answered


@pytest.mark.parametrize(
    ("first_line", "delimiter", "encoding", "header"),
    [("", ",", "utf-8", str.upper), ("", "\t", "utf-16", str.title), ("sep=;\n", ";", "cp1252", str)],
)
def test_corrections_count_in_any_form_that_a_spreadsheet_saves(
    file, first_line, delimiter, encoding, header
):
    lines = lines_of(file)
    row = guesses_in(lines, "one")[0]
    lines.loc[row, "label"] = "Two "
    saved = lines.sort_values("label").rename(columns=header).to_csv(index=False, sep=delimiter)
    file.write_text(first_line + saved, encoding)
    result = reopened(file)
    assert answers_in(result.table) == answers_in(lines) | {str(row): "two"}
    assert result.certificate.bound <= 0.1


@pytest.mark.parametrize("word", ["", "guess"])
def test_overwritten_origins_make_no_answer_and_lose_none(file, certified, word):
    lines = lines_of(file)
    lines.loc[10:, "origin"] = word
    lines.to_csv(file, index=False)
    assert reopened(file, max_error=0.1).certificate == certified.certificate


def test_a_deleted_draw_ends_the_audit(file):
    lines = lines_of(file)
    lines[~lines["draw"].str.startswith("draw 2 ")].to_csv(file, index=False)
    certificate = reopened(file).certificate
    assert (certificate.n, certificate.attempt) == (0, 1)


def test_train_finds_reordered_rows_under_a_capitalised_header(file):
    lines_of(file).rename(columns=str.title).to_csv(file, index=False)
    order = np.random.default_rng(1).permutation(len(X))
    trained = kernelpac.train(X[order], labels=file, no_margin_bound=True)
    assert trained.data.labels.tolist() == NAMES[order].tolist()


def test_a_copys_corrections_and_renamings_are_taken_and_a_conflict_is_named(file, tmp_path):
    own = lines_of(file)
    copy = own.replace({"label": {"three": "drei"}})
    taken, disputed = own.index[(own["origin"] == "answer") & (own["label"] == "one")][:2]
    copy.loc[[taken, disputed], "label"] = "drei"
    copy.to_csv(tmp_path / "copy.csv", index=False)
    own.loc[disputed, "label"] = "two"
    own.to_csv(file, index=False)
    result = reopened(file, labels=tmp_path / "copy.csv")
    assert f"not taken: 1, the first for '{disputed}'" in " ".join(map(str, result.notices))
    assert answers_in(result.table) == answers_in(copy) | {str(disputed): "two"}


def test_emptied_cells_are_no_junk_and_no_longer_certified(file):
    lines = lines_of(file)
    lines.loc[lines["label"] == "two", "label"] = ""
    lines.to_csv(file, index=False)
    emptied = reopened(file)
    assert "" not in answers_in(emptied.table).values()
    assert emptied.certificate.bound > 0.3
    result = kernelpac.label(X, truth, max_error=0.1, output=file.parent)
    assert np.mean(result.table["label"] != NAMES) <= result.certificate.bound <= 0.1


def test_signed_names_are_guarded_and_come_back(tmp_path):
    names = np.array(["+1", "-5", "x"])[KINDS]
    file = kernelpac.label(X, lambda items: names[items], budget=20, output=tmp_path).save() / "labels.csv"
    assert set(lines_of(file)["label"]) == {"'+1", "'-5", "x"}
    assert set(reopened(file).table["label"]) == {"+1", "-5", "x"}


def test_a_class_keeps_its_number_through_a_merge_and_a_restart(certified):
    settings = Settings(max_error=0.1, confidence=0.95, seed=0, classes=["unused"])
    session = open_session(Request(X, certified.table), settings)
    session.act([Merge(0, 2)])
    restarted = open_session(Request(X, session.table()[::-1]), settings)
    assert restarted.progress.names == session.progress.names
    assert restarted.progress.names[0] is None


def test_answers_about_absent_rows_follow_a_merge(certified):
    names = open_session(Request(X, certified.table), Settings(0.1, 0.95, 0)).progress.names
    session = open_session(Request(X[KINDS > 0], certified.table), Settings(0.1, 0.95, 0))
    session.act([Merge(names.index("one"), names.index("two"))])
    back = kernelpac.label(X, pytest.fail, budget=0, labels=session.table())
    assert answers_in(back.table) == answers_in(certified.table.replace({"label": {"one": "two"}}))


def test_a_table_is_matched_by_the_columns_that_the_answers_were_given_on(tmp_path):
    frame = pd.DataFrame(X).add_prefix("x").assign(count=KINDS * 2, colour=np.array(["red", "blue"] * 120))
    first = kernelpac.label(frame, truth, budget=15, output=tmp_path)
    again = frame.astype({"x0": "float32", "count": float, "colour": "category"}).assign(more=X[:, 0] ** 2)
    later = reopened(tmp_path / "labels.csv", again[again.columns[::-1]])
    assert answers_in(later.table) == answers_in(first.table)
    with pytest.raises(ValueError, match="the column 'x1'"):
        reopened(tmp_path / "labels.csv", frame.drop(columns="x1"))


def test_edits_made_while_it_runs_are_merged_and_added_columns_kept(tmp_path):
    file = tmp_path / "labels.csv"
    asked = []
    opened = []

    def ask(items):
        asked.extend(items)
        if len(asked) == 14:
            opened.append(lines_of(file))
        if len(asked) == 18:
            lines = opened[0].replace({"label": {"three": "drei"}}).assign(note=opened[0]["item"] + "!")
            lines.loc[asked[0], "label"] = "other"
            lines.to_csv(file, index=False)
        return ["drei" if name == "three" and len(asked) > 18 else name for name in truth(items)]

    kernelpac.label(X, ask, budget=20, output=tmp_path)
    result = reopened(file)
    expected = {str(item): NAMES[item].replace("three", "drei") for item in asked}
    assert answers_in(result.table) == expected | {str(asked[0]): "other"}
    assert result.table["note"].tolist() == [f"{item}!" for item in range(len(X))]


def test_a_file_that_is_spoilt_meanwhile_is_left_alone(tmp_path):
    def ask(items):
        (tmp_path / "labels.csv").write_text("my,notes\n1,2\n")
        return truth(items)

    with pytest.raises(ValueError, match="was changed meanwhile") as stop:
        kernelpac.label(X, ask, output=tmp_path)
    assert (tmp_path / "labels.csv").read_text() == "my,notes\n1,2\n"
    assert len(answers_in(stop.value.labels)) == 1


def test_no_report_outlives_a_sitting_that_is_killed(file):
    lines = lines_of(file)
    lines.loc[lines["label"] == "two", "label"] = ""
    lines.to_csv(file, index=False)
    with pytest.raises(ZeroDivisionError):
        kernelpac.label(X, lambda items: 1 / 0, output=file.parent)
    assert [path.name for path in file.parent.glob("[!.]*")] == ["labels.csv"]
    assert (reopened(file).save() / "report.html").exists()


@pytest.mark.parametrize("n_before_copy", [10, 35], ids=["before the audit", "during it"])
def test_the_folder_remembers_audits_that_an_earlier_copy_does_not(tmp_path, n_before_copy):
    file = tmp_path / "labels.csv"
    kernelpac.label(X, truth, budget=n_before_copy, output=tmp_path, max_error=0.1)
    copy = file.read_bytes()
    n_audits = kernelpac.label(X, truth, output=tmp_path, max_error=0.1).certificate.attempt
    file.write_bytes(copy)
    assert kernelpac.label(X, truth, output=tmp_path, max_error=0.1).certificate.attempt > n_audits > 0


def test_a_disk_without_locks_is_named_as_the_cause(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.raises(InputError, match=r"cannot be locked.*No locks available"):
        kernelpac.label(X, pytest.fail, output=tmp_path)


def test_the_certificate_outlasts_a_new_name_and_an_audited_photos_absence(make_bars, tmp_path):
    photos = make_bars(tmp_path / "photos", 120, seed=0)
    file = tmp_path / "work" / "labels.csv"
    first = kernelpac.label(photos, by_folder, output=file.parent, **QUICK)
    audited = photos / first.table["item"][first.table["draw"] != ""].iloc[0]
    guessed = photos / first.table["item"][first.table["origin"] == "model"].iloc[0]
    guessed.rename(guessed.with_name("renamed.png"))
    assert reopened(file, photos, **QUICK).certificate == first.certificate
    audited.rename(tmp_path / "away.png")
    assert reopened(file, photos, **QUICK).certificate.bound < 0.21
    (tmp_path / "away.png").rename(audited)
    assert reopened(file, photos, **QUICK).certificate == first.certificate


def test_photos_that_were_away_return_with_their_answers(make_bars, tmp_path):
    photos = make_bars(tmp_path / "photos", 60, seed=0)
    file = tmp_path / "work" / "labels.csv"
    first = kernelpac.label(photos, by_folder, review=6, budget=20, output=file.parent, **QUICK).table
    away = [
        *first["item"][first["origin"] == "answer"][:2],
        *first["item"][first["origin"] == "review 2 of 6"],
    ]
    for number, item in enumerate(away):
        (photos / item).rename(tmp_path / str(number))
    reopened(file, photos, **QUICK)
    trained = kernelpac.train(photos, labels=file)
    assert not set(away) & set(trained.data.items)
    for number, item in enumerate(away):
        (tmp_path / str(number)).rename(photos / item)
    back = reopened(file, photos, review=6, **QUICK).table
    assert back["origin"].tolist() == first["origin"].tolist()
    assert back["label"][back["origin"] != "model"].equals(first["label"][first["origin"] != "model"])
    with pytest.raises(InputError, match="has a review of 6"):
        reopened(file, photos, review=12, **QUICK)


def earlier_work(data, lines):
    request = Request(data.rows, pd.DataFrame(lines))
    return EarlierLabels.of(data, request, read_answers(request))


def test_with_added_photos_every_photo_is_as_likely_to_be_in_the_review():
    images = np.zeros((30, 2, 2), np.uint8)
    data = Dataset(source="photos", rows=X[:30], items=range(30), images=images, assume_independent=True)
    origins = [f"review {place} of 6" for place in range(1, 7)] + ["cluster"] * 12
    earlier = earlier_work(data, {"item": range(18), "label": "a", "origin": origins})
    counts = np.zeros(30)
    for seed in range(100):
        aside = set_aside_for_review(data, 6, seed, earlier)
        assert list(aside.places) == origins[:6]
        assert sorted([*aside.review, *aside.fitted]) == list(range(30))
        counts[aside.review] += 1 / 100
    # The first six stand for the eighteen from which they were drawn.
    assert counts[:6] == pytest.approx(18 / 30, abs=0.15)
    assert not counts[6:18].any()
    assert counts[18:] == pytest.approx(6 / 30, abs=0.12)


def test_an_answer_that_leaves_the_review_is_kept(make_bars, tmp_path):
    photos = make_bars(tmp_path / "photos", 30, seed=0)
    file = tmp_path / "work" / "labels.csv"
    first = kernelpac.label(photos, by_folder, review=8, budget=16, output=file.parent, **QUICK).table
    for path in make_bars(tmp_path / "more", 60, seed=1).glob("*/*"):
        shutil.copy(path, photos / path.parent.name / f"new-{path.name}")
    later = reopened(file, photos, **QUICK).table.set_index("item")
    reviewed = first["item"][first["origin"].str.startswith("review")]
    assert later["label"][reviewed].tolist() == by_folder(reviewed)
    in_review = later.index[later["origin"].str.startswith("review")]
    assert len(in_review) == 8
    assert (later["origin"][reviewed] == "answer").sum() == in_review.str.contains("new-").sum() > 0
