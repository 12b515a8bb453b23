"""Notice a column, such as a patient's name, that holds groups although nobody said so."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.checks.dates import holds_dates, words_of
from kernelpac.checks.sample import Sample
from kernelpac.columns.kinds import as_levels, is_date
from kernelpac.columns.quantities import in_unit, unit_of
from kernelpac.core.streams import stream
from kernelpac.notices import DependenceWarning

_PEOPLE = re.compile(
    r"(patient|pat|pt|subject|subj|participant|person|individual|respondent|speaker|animal)s?"
)
_THINGS = re.compile(
    r"(user|customer|cust|client|member|account|student|employee|household|family|author|writer|player|case|"
    r"buyer|shopper|subscriber|borrower|donor|guest|visitor|pupil|learner|worker|athlete|"
    r"session|video|recording|device|machine|engine|specimen|lesion|slide|group|item|file|image|img|path|mrn)s?"
)
# New rows may well come from the same ones, so these stay features, and the claim keeps to them.
_SOURCES = re.compile(
    r"school|classroom|teacher|shop|store|branch|outlet|site|hospital|clinic|cent(er|re)|doctor|lab|sensor|"
    r"station|meter|probe|turbine|vehicle|farm|plant|batch|lot|company|firm|ticker|seller|vendor|team"
)
_KEY = re.compile(r"id|uid|uuid|guid|pid|key|identifier")
_NUMBERING = re.compile(r"no|nr|nbr|num|number|code|name|ref|hash")
_CATEGORIES = re.compile(
    r"town|city|village|region|district|county|state|province|country|zip|zipcode|postcode|postal|class|label|"
    r"category|type|kind|brand|model|make|colou?r|department|grade|size|status|diagnosis|icd|neighbou?rhood|"
    r"area|municipality|commune|borough|suburb|parish|plz|occupation|industry"
)
_CODE = re.compile(r"[A-Za-z]{1,4}[-_ ]?\d+|\d+[-_][0-9A-Za-z-]*[A-Za-z]|[0-9a-fA-F-]{8,}")

# Fewer values are ordinary categories, which new rows will have too.
FEWEST_GROUPS = 20
# A claim is limited to the values of a column that predicts the target, from this many values on,
_MIN_LEVELS = 15
# or from this many if the other features also differ by value. Fewer are plainly all the values there are.
_MIN_LEVELS_IF_FEATURES_DIFFER = 8
# With fewer rows at a typical value, the target's mean there is noisy,
_MIN_ROWS_PER_LEVEL = 4
# so its jumps from one value to the next must be clear by this many standard errors.
_NOISY_MEANS_Z_SCORE = 2
# With fewer pairs of rows, the normal approximation of their test is poor.
_MIN_PAIRS = 30
# More pairs would add time and little precision.
_MAX_PAIRS = 4000
# If only the data speaks for groups, rows of one group must differ less than this share of what any two do.
_MAX_WITHIN_RATIO = 0.6
# In standard errors. It is high because every column of a table is tested.
_MIN_Z_SCORE = 4.5
# In a table with more columns of numbers, such as pixels, only those with a telling name are tested.
_MAX_NUMBER_COLUMNS = 60
# This many cells show how a column of text is written.
_CELLS_FOR_FORMAT = 200
# Text holds numbers if more than this share of it parses, which allows for a few placeholders.
_MIN_NUMERIC_SHARE = 0.9


class _WithinRatios(NamedTuple):
    """How much rows with one value differ, as a share of how much any do. It is 1 if chance explains it."""

    features: float
    target: float


def unnamed_groups(sample: Sample) -> Evidence | None:
    """A repeated column names things. Or else it holds many categories, to which the claim is limited."""
    group_columns = []
    limiting_names = []
    for name, column in _repeated_columns(sample):
        codes = pd.factorize(column)[0]
        ratios = _within_ratios(sample, name, codes)
        words = _words(name)
        if _holds_groups(sample, name, column, ratios):
            group_columns.append((name, column))
        elif _names_things(words) or _is_source(words) or _has_levels(sample, column, ratios):
            limiting_names.append(name)
    if not group_columns:
        return Evidence(scope=same_values(limiting_names)) if limiting_names else None
    # People come first, and then the largest groups, which mostly hold the smaller ones.
    chosen_name, chosen = min(group_columns, key=lambda pair: (not names_people(pair[0]), pair[1].nunique()))
    for name, column in group_columns:
        if name != chosen_name and not _is_nested(column, chosen):
            limiting_names.append(name)
    return groups_in(sample, chosen_name, scope=same_values(limiting_names))


def _holds_groups(sample: Sample, name: str, column: pd.Series, ratios: _WithinRatios) -> bool:
    """Judge a column by its name where that is clear, and otherwise by how alike its rows are."""
    words = _words(name)
    if any(map(_CATEGORIES.fullmatch, words)):
        return False
    if column.nunique() < FEWEST_GROUPS:
        return names_people(name) and min(ratios) < 1
    if _names_things(words):
        return True
    if column.dtype.kind in "iuf":
        are_alike = ratios.features < _MAX_WITHIN_RATIO
        return are_alike and not _is_measurement(sample, name, column, ratios.features)
    looks_like_codes = all(map(_CODE.fullmatch, as_levels(column.dropna().iloc[:_CELLS_FOR_FORMAT])))
    if looks_like_codes:
        return ratios.features < 1 or ratios.target < _MAX_WITHIN_RATIO
    return ratios.features < _MAX_WITHIN_RATIO


def groups_in(sample: Sample, name: str, scope: str = "") -> Evidence:
    """The groups that a column names. A row with a gap stands alone."""
    assert sample.table is not None
    names = as_levels(sample.table[name])
    is_gap = names == ""
    names[is_gap] = [f"row {key}" for key in sample.digests()[is_gap]]
    role = "" if stays_a_feature(name, sample.table[name]) else ", and the column is no feature"
    notice = DependenceWarning(
        f"Rows with the same {name!r} seem to belong together, so each value counts as one draw{role}.",
        "If new rows will have these same values, use {assume_independent=True}.",
    )
    repeats = len(set(names)) < len(names)
    return Evidence(notice=notice if repeats else None, names=names, subject=name, scope=scope)


def stays_a_feature(name: str, column: pd.Series) -> bool:
    """Whether a column of groups also tells of new ones: by a date's weekday, or by the words of a text."""
    if _names_things(_words(name)):
        return False
    if is_date(name, column):
        return True
    # Two words may well be a person's name.
    return bool(np.median([len(cell.split()) for cell in as_levels(column)]) > 2)


def column_of_given_groups(table: pd.DataFrame, plan: DrawPlan) -> str:
    """The column that holds the plan's names, or that names things of which no two draws share one."""
    if plan.draws is None or plan.unit or plan.n_draws == plan.n_rows:
        return ""
    given_names = None if plan.names is None else as_levels(pd.Series(plan.names))
    for at, name in enumerate(table.columns):
        if not isinstance(name, str):
            continue
        column = table.iloc[:, at]
        if given_names is not None and _holds_names(column, given_names):
            return name
        names_each_draw = _names_things(_words(name)) and column.nunique() == plan.n_draws
        if names_each_draw and _is_nested(column.reset_index(drop=True), pd.Series(plan.draws)):
            return name
    return ""


def _holds_names(column: pd.Series, names: np.ndarray) -> bool:
    # The first cell settles nearly every column, also one of lists, which have no levels.
    if not np.isscalar(column.iloc[0]) or as_levels(column.iloc[:1])[0] != names[0]:
        return False
    return bool((as_levels(column) == names).all())


def names_people(name: str) -> bool:
    """Whether a column is called after a person, as ``patient_id`` is."""
    words = [word for word in _words(name) if not _KEY.fullmatch(word) and not _NUMBERING.fullmatch(word)]
    return len(words) == 1 and bool(_PEOPLE.fullmatch(words[0]))


def same_values(names: list[str]) -> str:
    """The sentence that limits a claim to the values of some columns that were seen."""
    if not names:
        return ""
    listed = " and ".join(map(repr, names))
    return f"It is about new rows with these same values of {listed}, and not about new values."


def _words(name: str) -> list[str]:
    """The words of a name, with a known compound such as "patientid" taken apart."""
    words = words_of(name)
    if len(words) != 1:
        return words
    compound = re.fullmatch(r"(.+?)(id|name|path|no)", words[0])
    if compound and _is_person_or_thing(compound[1]):
        return list(compound.groups())
    return words


def _is_person_or_thing(word: str) -> bool:
    return bool(_PEOPLE.fullmatch(word) or _THINGS.fullmatch(word))


def _names_things(words: list[str]) -> bool:
    if any(map(_KEY.fullmatch, words)) or words == ["name"]:
        return True
    nouns = [word for word in words if not _NUMBERING.fullmatch(word)]
    if not nouns or not all(map(_is_person_or_thing, nouns)):
        return False
    # "num_users" counts things, where "user_num" names them.
    return words[0] == nouns[0] and not words[-1].endswith("s")


def source_columns(sample: Sample) -> Iterator[np.ndarray]:
    """The codes, from 1, of each column whose values may take turns in the file, as sensors do in a log."""
    for name, column in _repeated_columns(sample):
        codes = pd.factorize(column)[0] + 1
        words = _words(name)
        n_equal_neighbours = np.sum(np.diff(codes) == 0)
        expected = np.sum(np.square(np.bincount(codes))) / len(codes)
        takes_turns = n_equal_neighbours < expected - _MIN_Z_SCORE * np.sqrt(expected)
        if takes_turns or _is_source(words) or _names_things(words):
            yield codes


def _is_source(words: list[str]) -> bool:
    nouns = [word for word in words if not _NUMBERING.fullmatch(word)]
    return len(nouns) == 1 and bool(_SOURCES.fullmatch(nouns[0]))


def _has_levels(sample: Sample, column: pd.Series, ratios: _WithinRatios) -> bool:
    """Whether each of many values has a target of its own, which tells nothing of a new value's."""
    min_levels = _MIN_LEVELS_IF_FEATURES_DIFFER if ratios.features < 1 else _MIN_LEVELS
    if ratios.target == 1 or column.nunique() < min_levels:
        return False
    if column.dtype.kind not in "iuf":
        return True
    target = _target_as_number(sample)
    # Along a measurement the target changes gradually, and from one code to the next it jumps.
    means = pd.Series(target, dtype=float).groupby(column.to_numpy(float, na_value=np.nan)).mean().to_numpy()
    means = means - means.mean()
    autocovariance = np.mean(means[1:] * means[:-1])
    if column.value_counts().median() < _MIN_ROWS_PER_LEVEL:
        autocovariance += _NOISY_MEANS_Z_SCORE * np.var(means) / np.sqrt(len(means))
    variance_between_levels = (1 - ratios.target) * np.var(target)
    return bool(autocovariance < variance_between_levels / 3)


def _target_as_number(sample: Sample) -> np.ndarray:
    """A given model's losses, a flag for the commonest class, or the numeric target."""
    if sample.losses is not None:
        return sample.losses
    if sample.classes is not None:
        return np.asarray(sample.classes == np.bincount(sample.classes).argmax())
    assert sample.y is not None
    return sample.y


def _repeated_columns(sample: Sample) -> Iterator[tuple[str, pd.Series]]:
    """Columns of text or whole numbers in which some value repeats. Of many numbers, only the named ones."""
    table = sample.table
    if table is None:
        return
    has_few_numbers = sum(dtype.kind in "iuf" for dtype in table.dtypes.tolist()) <= _MAX_NUMBER_COLUMNS
    for at, (name, dtype) in enumerate(table.dtypes.items()):
        if dtype.kind == "O":
            column = _text_or_numbers(name, table.iloc[:, at])
        elif dtype.kind in "iuf" and (has_few_numbers or _names_things(_words(name))):
            column = table.iloc[:, at]
        else:
            column = None
        if column is None:
            continue
        present = column.dropna()
        is_discrete = column.dtype.kind != "f" or bool((present == present.round()).all())
        if is_discrete and 1 < present.nunique() < len(present) and not holds_dates(name, column):
            yield name, column


def _text_or_numbers(name: str, column: pd.Series) -> pd.Series | None:
    """A column of objects as it is, or as the numbers that it spells. None if it holds lists or the like."""
    cells = column.dropna().iloc[:_CELLS_FOR_FORMAT]
    if not all(np.isscalar(cell) for cell in cells.iloc[:20]):
        return None
    # A table of answers keeps its numbers as text.
    spells_numbers = pd.to_numeric(cells, errors="coerce").notna().mean() > _MIN_NUMERIC_SHARE
    if spells_numbers and not _names_things(_words(name)):
        return pd.to_numeric(column, errors="coerce")
    unit = None if _names_things(_words(name)) else unit_of(column)
    if unit is not None:
        # A stray cell leaves the column as text.
        with suppress(ValueError):
            return pd.Series(in_unit(name, column, *unit), index=column.index)
    return column


def _is_measurement(sample: Sample, name: str, column: pd.Series, within_ratio: float) -> bool:
    """Whether rows with neighbouring values lie close too, as those of an identifier do not."""
    values = column.reset_index(drop=True).dropna().sample(frac=1, random_state=stream("a row of each value"))
    rows = sample.summary(without=[name])[values.drop_duplicates().sort_values().index]
    # The threshold lies half way between two rows of one value and two unrelated rows.
    return bool(np.square(np.diff(rows, axis=0)).mean() < (1 + within_ratio) * rows.var(axis=0).mean())


def _is_nested(inner: pd.Series, outer: pd.Series) -> bool:
    return bool((outer.groupby(inner, observed=True).nunique() <= 1).all())


def _within_ratios(sample: Sample, name: str, codes: np.ndarray) -> _WithinRatios:
    """Compare pairs of rows that share a code with random pairs, by a paired test."""
    rng = stream("pairs in a group")
    shuffled = rng.permutation(np.flatnonzero(codes >= 0))
    by_code = shuffled[np.argsort(codes[shuffled], kind="stable")]
    # Pairs share no row, so that they are independent.
    pairs = rng.permutation(np.flatnonzero(np.diff(codes[by_code])[::2] == 0))[:_MAX_PAIRS]
    if len(pairs) < _MIN_PAIRS:
        return _WithinRatios(1.0, 1.0)
    rows = by_code[2 * pairs]
    partners = by_code[2 * pairs + 1]

    def ratio(values: np.ndarray | None, are_classes: bool = False) -> float:
        if values is None or not values.size:
            return 1.0
        values = values.reshape(len(values), -1)
        random_rows = rng.integers(len(values), size=len(rows))
        within = _distances(values[rows], values[partners], are_classes)
        between = _distances(values[rows], values[random_rows], are_classes)
        excess = between - within
        is_significant = excess.mean() > _MIN_Z_SCORE * excess.std() / len(excess) ** 0.5
        return float(within.mean() / between.mean()) if is_significant else 1.0

    in_features = ratio(sample.summary(without=[name]))
    in_target = ratio(sample.y, are_classes=sample.classes is not None)
    in_losses = ratio(sample.losses)
    return _WithinRatios(in_features, min(in_target, in_losses))


def _distances(first: np.ndarray, second: np.ndarray, are_classes: bool) -> np.ndarray:
    differences = first != second if are_classes else np.square(first - second)
    return np.asarray(differences.sum(axis=1))
