"""What each change of mind does to the claim of `label`, and what slips cost."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import kernelpac
from kernelpac.datasets.request import Request
from kernelpac.estimators.labelling.claim import Claim
from kernelpac.estimators.labelling.progress import ANSWERED, GUESSED, NO_LABEL
from kernelpac.jobs.labelling.edits import Merge, Move, Name, Reopen
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.session import Settings

# Class c has two halves, which a person may come to tell apart.
BLOB = np.repeat([0, 1, 2, 3], [100, 100, 50, 50])
X = np.random.default_rng(0).normal(size=(len(BLOB), 6)) + 9 * np.eye(6)[BLOB]
NAMES = np.array(["a", "b", "c", "c"])[BLOB]
SETTINGS = Settings(max_error=0.1, confidence=0.95, seed=0)


def answer_until(session, is_over=lambda session: False, names=NAMES):
    while session.question is not None and not is_over(session):
        session.answer(names[session.question])
    return session


@pytest.fixture
def auditing():
    session = open_session(Request(X), SETTINGS)
    return answer_until(
        session, lambda session: session.kind == "audit" and len(session.progress.audit.draws) > 2
    )


@pytest.fixture
def done(auditing):
    return answer_until(auditing)


def restarted(session):
    return open_session(Request(X, session.table()), SETTINGS)


def n_wrong(session):
    return round(session.certificate.bound * len(X))


def label_of(session, name):
    return session.progress.names.index(name)


def guesses_of(session, name):
    return np.flatnonzero((session.progress.status == GUESSED) & (name == NAMES)).tolist()


def test_overruled_guesses_come_off_the_limit_and_too_many_withdraw_it(done):
    certificate = done.certificate
    limit = n_wrong(done)
    done.act([Move(guesses_of(done, "a")[:4], label_of(done, "b"))])
    assert (n_wrong(done), done.kind) == (limit - 4, "done")
    done.undo()
    done.act([Move(guesses_of(done, "a")[: limit + 1], label_of(done, "b"))])
    assert not done.is_certified
    assert "withdrawn" in done.claim_change
    assert done.question is not None
    done.undo()
    assert (done.certificate, done.kind) == (certificate, "done")


def test_a_withdrawal_is_told_even_if_the_next_audit_begins_at_once(done):
    done.act([Move(np.flatnonzero(NAMES == "a").tolist(), label_of(done, "b"))])
    assert done.progress.attempt == 2
    assert "withdrawn" in done.claim_change
    done.undo()
    assert done.is_certified
    assert str(done.certificate) in done.claim_change


def test_confirming_renaming_and_merging_leave_the_claim(done):
    limit = n_wrong(done)
    done.act([Move(guesses_of(done, "a")[:5], label_of(done, "a"))])
    done.act([Name(label_of(done, "a"), "first"), Merge(label_of(done, "b"), label_of(done, "c"))])
    assert (n_wrong(done), done.kind, done.claim_change) == (limit, "done", "")


def test_a_changed_audited_answer_counts_as_a_wrong_draw_until_it_is_taken_back(done):
    certificate = done.certificate
    drawn = done.progress.audit.draws[0].item
    other = label_of(done, "b" if NAMES[drawn] == "a" else "a")
    done.act([Move([drawn, *guesses_of(done, NAMES[drawn])[:3]], other)])
    assert done.certificate.bound > certificate.bound
    assert "Audited answers that you changed" in done.claim_change
    done.undo()
    assert done.certificate == restarted(done).certificate == certificate


def test_a_new_class_voids_the_audit_and_the_answers_near_it_are_asked_again(done):
    certificate = done.certificate
    split = [Name(3, "d"), Move([item for item in guesses_of(done, "c") if BLOB[item] == 3][:2], 3)]
    done.act(split)
    assert "new class" in done.claim_change
    assert (done.certificate.n, done.kind) == (0, "again")
    done.undo()
    assert done.certificate == certificate

    done.redo()
    finer = np.array(["a", "b", "c", "d"])[BLOB]
    answer_until(done, names=finer)
    assert done.table()["label"].tolist() == finer.tolist()
    assert (done.is_certified, done.certificate.attempt) == (True, 2)


def test_a_wrong_draw_outlasts_an_undo_a_restart_and_a_correction(auditing):
    drawn = auditing.question
    other = "b" if NAMES[drawn] == "a" else "a"
    auditing.answer(other)
    auditing.undo()
    session = restarted(auditing)
    session.act([Move([drawn, guesses_of(session, NAMES[drawn])[-1]], label_of(session, NAMES[drawn]))])
    assert answer_until(session).certificate.n_found_wrong == 1


def test_two_further_answers_put_a_slip_in_a_draw_right(auditing):
    drawn = auditing.question
    auditing.answer("b" if NAMES[drawn] == "a" else "a")
    certificate = answer_until(auditing).certificate
    assert auditing.progress.audit.draws[2].marks == "dss"
    assert (certificate.n_found_wrong, certificate.attempt) == (0, 1)
    assert auditing.table()["label"].tolist() == NAMES.tolist()


def test_undoing_forgets_neither_a_draw_nor_an_audit(auditing):
    seen = [draw.item for draw in auditing.progress.audit.draws]
    for _ in range(6):
        auditing.undo()
    asked = []
    for _ in seen:
        answer_until(auditing, lambda session: session.kind == "audit")
        asked.append(auditing.question)
        auditing.answer(NAMES[auditing.question])
    assert asked == seen
    assert answer_until(auditing).certificate.attempt == 1


def test_a_merge_cannot_put_a_seen_draw_right_and_its_undoing_ends_the_audit(auditing):
    name = NAMES[auditing.question]
    auditing.act([Merge(label_of(auditing, "b" if name == "a" else "a"), label_of(auditing, name))])
    auditing.answer(name)
    assert not auditing.progress.audit.draws[2].is_right
    auditing.undo()
    auditing.undo()
    assert answer_until(auditing).certificate.attempt == 2


def test_an_answer_that_could_not_be_saved_is_not_forgotten_by_the_audit(auditing):
    drawn = auditing.question

    def answer_and_fail():
        with auditing.all_or_nothing():
            auditing.answer("b" if NAMES[drawn] == "a" else "a")
            raise OSError("full")

    with pytest.raises(OSError, match="full"):
        answer_and_fail()
    assert auditing.question == drawn
    assert auditing.progress.audit.draws[2].marks == "d"


def test_no_count_gives_away_the_guess_of_a_draw(auditing):
    counts = auditing.class_counts()
    assert auditing.shown_labels()[auditing.question] == NO_LABEL
    auditing.answer(NAMES[auditing.question])
    assert auditing.class_counts() == counts


def test_skipped_items_count_as_wrong_until_they_are_answered(done):
    limit = n_wrong(done)
    skipped = guesses_of(done, "a")[:2]
    done.act([Move(skipped, NO_LABEL)])
    assert (n_wrong(done), done.skipped) == (limit + 2, skipped)
    done.act([Reopen(done.skipped)])
    assert done.question in skipped
    assert (answer_until(done).progress.status[skipped] == ANSWERED).all()
    assert (done.skipped, done.is_certified) == ([], True)


def test_a_deliberate_answer_is_never_asked_for_again(auditing):
    odd = guesses_of(auditing, "a")[-1]
    auditing.act([Move([odd], label_of(auditing, "b"))])
    assert answer_until(auditing).table()["label"][odd] == "b"


def test_each_class_has_limits_that_its_guesses_set(done):
    limit = n_wrong(done)
    counts = done.counts().set_index("class")
    assert counts.loc["a"].tolist() == [100, 100 - limit, 100 + limit]
    done.act([Move(guesses_of(done, "a")[3:], label_of(done, "a"))])
    assert done.counts().set_index("class").loc["a"].tolist() == [100, 97, 100 + limit]


def test_an_early_finish_says_what_is_not_certified():
    images = np.random.default_rng(0).integers(0, 255, (60, 16, 16), dtype=np.uint8)
    result = kernelpac.label(images, lambda items: [items[0] % 2], budget=5, review=10)
    assert "not certified" in str(result)
    assert "The review is not finished" in str(result)


@pytest.mark.slow
def test_slips_cost_the_digits_about_as_many_answers_again():
    rows, digits = load_digits(return_X_y=True)

    def n_answers(slip_rate, seed):
        rng = np.random.default_rng(seed)
        asked = []

        def ask(items):
            asked.extend(items)
            return (digits[items] + (rng.random() < slip_rate) * rng.integers(1, 10)) % 10

        result = kernelpac.label(rows, ask, seed=seed)
        assert np.mean(result.table["label"] != digits) <= result.certificate.bound <= 0.05
        assert slip_rate or len(asked) - len(set(asked)) <= 6
        return len(asked)

    faultless = sum(n_answers(0, seed) for seed in range(3))
    assert sum(n_answers(0.05, seed) for seed in range(3)) <= 2.25 * faultless


def test_a_guess_that_its_first_answer_bore_out_never_comes_off_the_limit(done):
    item = guesses_of(done, "a")[0]
    progress = done.progress
    for name in "abb":
        progress = progress.answered(item, label_of(done, name))
    assert Claim.of(progress, 0.95).n_wrong == n_wrong(done)
