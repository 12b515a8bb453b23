"""Bring what a person did in another copy of labels.csv into the work."""

from dataclasses import replace

import pandas as pd

from kernelpac.datasets.labels_csv import form
from kernelpac.datasets.labels_csv.audit_cells import AuditMark
from kernelpac.datasets.labels_csv.joining import EarlierLabels
from kernelpac.notices import ReadingWarning, warn


def with_copy(work: EarlierLabels, copy: EarlierLabels) -> EarlierLabels:
    """With the answers that only the ``copy`` has, and its corrections of lines that are otherwise unchanged.

    Where both have a word of their own, the work's stays, and a notice says so.
    """
    ours = _renamed_as_in(work, copy).lines
    theirs = copy.lines
    is_same_save = (ours["turn"] == theirs["turn"]) & (ours["digest"] == theirs["digest"])
    is_answer = form.is_by_person(theirs)
    is_correction = theirs[form.TYPED] & is_same_save & ~ours[form.TYPED]
    # A review takes no answer that was given in sight of a guess.
    may_answer = ~form.is_review(ours) | form.is_review(theirs)
    is_taken = is_correction | (is_answer & may_answer & ~form.is_by_person(ours))

    is_own_word = is_answer & (theirs[form.TYPED] | ~is_same_save)
    conflicts = theirs["item"][is_own_word & ~is_taken & (ours["label"] != theirs["label"])]
    if len(conflicts):
        fact = (
            f"Answers in {copy.file} that differ from those in {work.file} are not taken: "
            f"{len(conflicts):,}, the first for {conflicts.iloc[0]!r}."
        )
        warn(ReadingWarning(fact, "Correct them there, or give another {output} to go on from this copy."))
    audits = [*work.other_audits, AuditMark.in_file(theirs, copy.memo)]
    return replace(with_lines_of(work, copy, is_taken), other_audits=audits)


def with_lines_of(work: EarlierLabels, copy: EarlierLabels, is_taken: pd.Series) -> EarlierLabels:
    """With these lines of the ``copy``, its renamings, its added columns and its answers on absent items."""
    work = _renamed_as_in(work, copy)
    lines = work.lines.copy()
    theirs = copy.lines
    is_answer = form.is_by_person(theirs)
    origins = is_answer.map({True: "answer", False: "model"})
    ending = (is_answer & (theirs["label"] == "")).map({True: form.JUNK_IN_REVIEW, False: ""})
    origins = origins.mask(
        form.is_review(lines), lines["origin"].str.removesuffix(form.JUNK_IN_REVIEW) + ending
    )
    origins = origins.mask(lines["origin"] == "withheld", "withheld")
    lines["origin"] = lines["origin"].mask(is_taken, origins)
    lines["label"] = lines["label"].mask(is_taken, theirs["label"])
    lines[form.TYPED] |= is_taken
    for name in form.users_columns(theirs):
        lines[name] = theirs[name].mask(theirs[name] == "", lines.get(name, ""))

    is_unknown = ~_keys(copy.absent).isin(_keys(work.absent))
    # The copy's class numbers and bets mean nothing here.
    others = copy.absent[is_unknown & form.is_by_person(copy.absent)]
    others = others.assign(origin="answer", digest=form.contents(others), draw="", audit="")
    parts = [part.reindex(columns=lines.columns, fill_value="") for part in (work.absent, others)]
    absent = pd.concat(parts, ignore_index=True)
    return replace(work, lines=lines, absent=absent, names_by_text=copy.names_by_text | work.names_by_text)


def _keys(lines: pd.DataFrame) -> pd.Series:
    return form.contents(lines).mask(lines["digest"] == "", lines["item"])


def _renamed_as_in(work: EarlierLabels, copy: EarlierLabels) -> EarlierLabels:
    """With the new names that the copy gives to classes which it has from the same work."""
    names = dict(zip(form.saved_classes(copy.lines), copy.lines[form.CLASS_NOW], strict=True))
    new_names = {
        key: name for key, name in names.items() if not key.startswith(form.label_mark(name)) and name
    }

    def renamed(lines: pd.DataFrame) -> pd.DataFrame:
        saved = form.saved_classes(lines)
        class_now = lines[form.CLASS_NOW].mask(saved.isin(new_names), saved.map(new_names))
        follows = saved.isin(new_names) & ~lines[form.TYPED]
        labels = lines["label"].mask(follows, class_now.replace(form.JUNK_LABEL, ""))
        return lines.assign(label=labels, **{form.CLASS_NOW: class_now})

    return replace(work, lines=renamed(work.lines), absent=renamed(work.absent))
