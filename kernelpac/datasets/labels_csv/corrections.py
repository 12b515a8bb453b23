"""What a person changed in a spreadsheet: the classes renamed, and the lines corrected or emptied."""

import pandas as pd

from kernelpac.datasets.labels_csv import form
from kernelpac.io.spellings import note_respellings, respellings

# A new name on this share of a class's lines is a renaming that missed a few, and not so many answers.
_NEARLY_ALL = 0.9


def with_corrections(table: pd.DataFrame) -> pd.DataFrame:
    """With corrected lines as answers, emptied ones as unanswered, and junk as kernelpac writes it."""
    table = table.assign(origin=_known_origins(table))
    saved = form.saved_classes(table)
    labels = _with_one_spelling(table["label"], saved)
    is_as_saved = _is_as_saved(labels, saved)
    new_names = _new_names(labels, saved, is_as_saved)
    is_renamed = saved.isin(new_names)
    kept_names = labels[is_as_saved].groupby(saved[is_as_saved]).first().to_dict()
    names_now = kept_names | new_names
    class_now = saved.map(lambda key: names_now.get(key, ""))
    # In a renamed class, the old name is a line that was missed, unless another class has taken that name.
    is_untouched = is_as_saved & ~(is_renamed & labels.isin(new_names.values()))
    # A cluster report keeps the digests, and may put guesses of its own beside them.
    is_comparable = (saved != "") & (table["origin"] != "cluster")
    is_typed = is_comparable & ~is_untouched & ~(is_renamed & (labels == class_now))

    origins = table["origin"].mask(is_typed, table["origin"].str.removesuffix(form.JUNK_IN_REVIEW))
    is_aside = form.is_review(table) | (origins == "withheld")
    origins = origins.mask(is_typed & ~is_aside, "answer")
    origins = origins.mask(is_typed & ~is_aside & (labels == ""), "model")
    is_junk = labels == form.JUNK_LABEL
    origins = origins.mask(
        is_junk & origins.str.fullmatch(r"review \d+ of \d+"), origins + form.JUNK_IN_REVIEW
    )
    added = {form.TYPED: is_typed, form.CLASS_NOW: class_now}
    return table.assign(label=labels.mask(is_junk, ""), origin=origins, **added)


def _known_origins(table: pd.DataFrame) -> pd.Series:
    """Where an origin was emptied or overwritten, other cells must tell an answer from a guess."""
    origins = table["origin"]
    has_digest = table["digest"] != ""
    is_added_by_hand = (origins == "") & ~has_digest & (table["label"] != "")
    is_lost = has_digest & ~origins.str.fullmatch(form.ANY_ORIGIN)
    is_answer = is_added_by_hand | (is_lost & table["checks"].str.isdigit())
    return origins.mask(is_lost, "model").mask(is_answer, "answer")


def _is_as_saved(labels: pd.Series, saved: pd.Series) -> pd.Series:
    marks = labels.map({label: form.label_mark(label) for label in labels.unique()})
    return saved.str.replace("/.*", "", regex=True) == marks.astype(str)


def _with_one_spelling(labels: pd.Series, saved: pd.Series) -> pd.Series:
    """What was typed, spelled as the class that it means."""
    is_as_saved = _is_as_saved(labels, saved)
    # Without a digest, nothing tells that a space was typed by accident.
    typed = labels.mask(saved != "", labels.str.strip())[~is_as_saved]
    typed = typed.mask(typed.str.strip().str.lower() == form.JUNK_LABEL, form.JUNK_LABEL)
    changes = respellings(typed, labels[is_as_saved].unique().tolist())
    note_respellings(changes)
    return labels.mask(~is_as_saved, typed.map(lambda label: changes.get(label, label)))


def _new_names(labels: pd.Series, saved: pd.Series, is_as_saved: pd.Series) -> dict[str, str]:
    """By saved class, the name that most of its lines have now, where that is a renaming.

    It is one if the old name is gone, or has passed to another class, or if nearly all lines have a name that
    no class had. Otherwise the person has moved those lines, and left the others.
    """
    is_classed = (saved != "") & ~saved.str.startswith(form.label_mark("")) & (labels != "")
    shares = labels[is_classed].groupby(saved[is_classed]).value_counts(normalize=True)
    old_names = labels[is_as_saved].groupby(saved[is_as_saved]).first().to_dict()
    commonest = {
        key: (name, share)
        for (key, name), share in shares.items()
        if share > 0.5 and name != old_names.get(key)
    }
    names_passed_on = {name for name, _ in commonest.values()}
    return {
        key: name
        for key, (name, share) in commonest.items()
        if key not in old_names
        or old_names[key] in names_passed_on
        or (share >= _NEARLY_ALL and name not in old_names.values())
    }
