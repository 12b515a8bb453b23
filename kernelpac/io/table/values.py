"""From a column of text to numbers, truth values or text."""

import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from kernelpac.columns.times import DURATION
from kernelpac.io.formula_guard import unguarded
from kernelpac.io.table.cells import (
    FLOAT_INTEGER_LIMIT,
    SPREADSHEET_ERRORS,
    STORED_POINT,
    has_number,
    is_missing,
    normalised,
    parse_number,
    shown,
)
from kernelpac.notices import InputError, ReadingWarning

_AS_TEXT = "or read the column as text with {text_columns:COLUMN}."
_TRUTH = {"true": True, "false": False}
_GAPS = {"", *SPREADSHEET_ERRORS}
# No 64-bit integer is longer, with its sign, and Python refuses to convert very long text.
_MAX_INTEGER_CHARACTERS = 20

# Words among whole numbers are levels, as 3+ is after 1 and 2, if the numbers are no more than a scale has,
_MAX_LEVELS = 12
# and each word repeats more than a slip would,
_MIN_CELLS_PER_LEVEL = 3
# and the words are not as rare as slips.
_MIN_SHARE_OF_LEVELS = 0.05
# They are codes, as A17 is among 16 and 18, if they have more spellings than slips would,
_MAX_DISTINCT_SLIPS = 5
# and fill more of the column.
_MAX_SHARE_OF_SLIPS = 0.1


class Cells:
    """A column as its distinct cells, in order of appearance, and each row's index into them."""

    def __init__(
        self,
        name: str,
        column: np.ndarray,
        line_of: Callable[[int], int],
        gaps: Collection[str] = (),
        place: str = "line",
    ) -> None:
        self.codes, distinct = pd.factorize(column)
        self.name = name
        self.distinct = list(map(str.strip, distinct.tolist()))
        self._line_of = line_of
        self._place = place
        if "'" in "".join(self.distinct):
            self.distinct = list(map(unguarded, self.distinct))
        if gaps:
            self.distinct = ["" if cell in gaps else cell for cell in self.distinct]

    def cite(self, index: int) -> str:
        """Where a distinct cell first stands, for a message."""
        line = self._line_of(int(np.argmax(self.codes == index)))
        return f"{self._place} {line} has {shown(self.distinct[index])} in column {self.name!r}"

    def text(self) -> np.ndarray:
        """The column as text, with gaps for empty cells and a spreadsheet's errors."""
        texts = np.array(normalised(self.distinct), object)
        if not _GAPS.isdisjoint(self.distinct):
            texts[[cell in _GAPS for cell in self.distinct]] = np.nan
        return texts[self.codes]

    def words(self, notices: list[ReadingWarning]) -> np.ndarray | pd.arrays.BooleanArray:
        """A column without numbers: truth values, nothing but gaps, or text."""
        if all(map(is_missing, self.distinct)):
            return self._only_gaps(notices)
        if all(is_missing(cell) or DURATION.fullmatch(cell) for cell in self.distinct):
            # Among durations, as among numbers, NA is a gap.
            self.distinct = ["" if is_missing(cell) else cell for cell in self.distinct]
        if not all(cell.lower() in _TRUTH or is_missing(cell) for cell in self.distinct):
            return self.text()
        truth = pd.array([_TRUTH.get(cell.lower()) for cell in self.distinct], dtype="boolean")[self.codes]
        return truth if truth.isna().any() else truth.to_numpy(dtype=bool)

    def _only_gaps(self, notices: list[ReadingWarning]) -> np.ndarray:
        # Several spellings, such as "none" and "?", may be the levels of a category.
        if len({cell.lower() for cell in self.distinct if cell}) > 1:
            return self.text()
        spelling = max(self.distinct)
        if spelling:
            notices.append(
                ReadingWarning(f"Column {self.name!r} has only {shown(spelling)}, so it is empty.")
            )
        return np.full(len(self.codes), np.nan)

    def own_mark(self) -> tuple[str, int | None]:
        """The decimal mark that the column shows, or else the index of a cell that needs one."""
        votes = {".": 0, ",": 0}
        ambiguous_cell = None
        for index, cell in enumerate(self.distinct):
            if "." not in cell and "," not in cell:
                continue
            fitting = [mark for mark in votes if parse_number(cell, mark)]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
            elif fitting and ambiguous_cell is None:
                ambiguous_cell = index
        if any(votes.values()):
            return max(votes, key=votes.__getitem__), None
        return "", ambiguous_cell

    def numbers(self, mark: str, notices: list[ReadingWarning]) -> np.ndarray:
        """A column in which some cells are numbers: numbers if it is all of them, else text or an error."""
        parsed = [parse_number(cell, mark) for cell in self.distinct]
        numbers = {at: number for at, number in enumerate(parsed) if number}
        words = [at for at, cell in enumerate(self.distinct) if not parsed[at] and not is_missing(cell)]
        spellings = [spelling for spelling, _ in numbers.values()]
        are_whole = all(spelling.lstrip("-").isdigit() for spelling in spellings)
        # Whole numbers with leading zeros, such as 007, are codes.
        if are_whole and re.search(r" -?0\d", " ".join(["", *spellings])):
            return self.text()
        if words:
            self._check_words(list(numbers), words, are_whole, mark, notices)
            return self.text()
        self._check_units(numbers)
        has_gaps = len(numbers) < len(parsed)
        if are_whole and _would_lose_digits(spellings, has_gaps):
            return self.text()
        if are_whole and not has_gaps:
            return np.array(list(map(int, spellings)), dtype=np.int64)[self.codes]
        return np.array([float(number[0]) if number else np.nan for number in parsed])[self.codes]

    def floats(self, mark: str) -> np.ndarray:
        """A column in which every cell is known to be a number, even one such as 007."""
        parsed = (parse_number(cell, mark) for cell in self.distinct)
        numbers = {at: number for at, number in enumerate(parsed) if number}
        self._check_units(numbers)
        return np.array([float(numbers[at][0]) for at in range(len(self.distinct))])[self.codes]

    def _check_words(
        self, numbers: list[int], words: list[int], are_whole: bool, mark: str, notices: list[ReadingWarning]
    ) -> None:
        """Refuse strays among numbers, but let codes such as A17 and levels such as 3+ be text."""
        counts = np.bincount(self.codes)
        share = counts[words].sum() / counts[words + numbers].sum()
        are_levels = (
            len(numbers) <= _MAX_LEVELS
            and counts[words].min() >= _MIN_CELLS_PER_LEVEL
            and share >= _MIN_SHARE_OF_LEVELS
        )
        are_codes = len(words) > _MAX_DISTINCT_SLIPS and share > _MAX_SHARE_OF_SLIPS
        if all(has_number(self.distinct[at]) for at in words):
            fact = f"{self.cite(words[0])}, which is no number when the decimal mark is {mark!r}."
            raise InputError(fact, "Use one mark throughout, give it with {decimal}, " + _AS_TEXT)
        if share < 0.5 and not (are_whole and (are_levels or are_codes)):
            if self.distinct[words[0]] == self.name:
                fact = f"{self.cite(words[0])}, so it repeats the header, as where two files were joined."
                raise InputError(fact, "Delete that line.")
            fact = f"{self.cite(words[0])}, which otherwise holds numbers."
            raise InputError(fact, "Correct the cell, make it a gap with {missing:VALUE}, " + _AS_TEXT)
        if share <= 0.5 or len(numbers) > len(words):
            fact = f"A column with numbers is read as text, because {self.cite(words[0])}."
            notices.append(ReadingWarning(fact))

    def _check_units(self, numbers: dict[int, tuple[str, str]]) -> None:
        """Refuse two currencies in one column, or percentages beside anything else."""
        first_with_unit: dict[str, int] = {}
        for at, (spelling, unit) in numbers.items():
            # Zero is the same in every unit, and a stored number has its unit in the cell's format.
            if unit or (float(spelling) and STORED_POINT not in self.distinct[at]):
                first_with_unit.setdefault(unit, at)
        examples = [at for unit, at in first_with_unit.items() if unit or "%" in first_with_unit]
        if len(examples) > 1:
            fact = f"{self.cite(examples[1])}, in another unit than {shown(self.distinct[examples[0]])}."
            raise InputError(fact, "Write the whole column in one unit.")


def _would_lose_digits(whole_numbers: list[str], has_gaps: bool) -> bool:
    """Whether any is too long for its column, which holds floats if it has gaps and else 64-bit integers."""
    limit = FLOAT_INTEGER_LIMIT if has_gaps else 2**63
    return any(len(text) > _MAX_INTEGER_CHARACTERS or abs(int(text)) >= limit for text in whole_numbers)


def borrowed_mark(cell: str, marks: set[str], delimiter: str | None) -> str:
    """The decimal mark for a cell like 1,234, from the marks of the other columns; "" if unknown."""
    # Among comma-separated values, 1,2 may be a list, and must not turn 1.234 into 1234.
    if len(marks) == 1 and not (marks == {","} and "." in cell and delimiter == ","):
        return next(iter(marks))
    # Semicolons are the custom where 1.234 is a thousand.
    return "." if not marks and "." in cell and delimiter != ";" else ""
