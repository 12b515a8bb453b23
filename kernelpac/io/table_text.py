"""Rows of cells from the lines of a delimited file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import Any

from kernelpac.io.table_cells import MAX_COLUMNS, Block, check_width, is_number, shown

# In order of preference: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t ]*\n?', re.IGNORECASE)
_UNSPLIT = re.compile(r'[\t;|"]|,(?! )')
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**20
# Small blocks stay in the cache, and are freed before the garbage collector looks at them.
_BLOCK_CELLS, _BLOCK_ROWS = 10_000, 256


def text_blocks(lines: Iterator[str], delimiter: str | None, decimal: str) -> tuple[Iterator[Block], str]:
    """The rows, and the delimiter that splits them."""
    sample = _sample(lines)
    if delimiter is not None:
        delimiter = _NAMED.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            raise ValueError(
                f"{delimiter!r} is no delimiter. Give --delimiter (delimiter= in Python) one character, "
                "'tab' or 'space'."
            )
    if sample and (declared := _DECLARATION.fullmatch(sample[0])):
        # Blanked, not removed, so that line numbers stay true.
        sample[0], delimiter = "\n", delimiter or declared[1]
    delimiter = delimiter or _sniff([line for line in sample if line.strip()], decimal)
    width = max((line.count(delimiter) + 1 for line in sample), default=1)
    size = min(max(16, _BLOCK_CELLS // width), _BLOCK_ROWS)
    return _blocks(chain(sample, lines), delimiter, size), delimiter


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size, filled = [], 0, 0
    for line in lines:
        sample.append(line)
        size, filled = size + len(line), filled + bool(line.strip())
        if filled >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and filled >= 8):
            break
    # Counting is quick, where splitting an enormous line is not.
    for line in sample:
        if len(line) > MAX_COLUMNS and '"' not in line:
            check_width(next((line.count(mark) + 1 for mark in _DELIMITERS if mark in line), 1))
    return sample


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _sniff(lines: list[str], decimal: str) -> str:
    # csv.Sniffer is misled by titles and by decimal commas.
    scores = {delimiter: _score(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    cells = [line.strip() for line in lines]
    if best == "," and all(map(is_number, cells[1:])) and any("," in cell for cell in cells[1:]):
        if decimal == "," or (decimal == "." and "," not in cells[0]):
            return "\t"
        if "," not in cells[0]:
            example = shown(next(cell for cell in cells if "," in cell))
            raise ValueError(
                f"{example} may be one number or two cells. For one number, give its decimal mark with "
                "--decimal (decimal= in Python); for two cells, use --delimiter , (delimiter=)."
            )
    if scores[best]:
        return best
    pieces = [piece for cell in cells if not is_number(cell) for piece in cell.split()]
    if _score(lines, " ") and 2 * sum(map(is_number, pieces)) > len(pieces):
        return " "
    # One column, or rows too uneven to tell, in which case the first line decides.
    return next((delimiter for delimiter in _DELIMITERS if cells and delimiter in cells[0]), "\t")


def _score(lines: list[str], delimiter: str) -> float:
    """How evenly and how completely the delimiter splits the lines; 0 if it splits few of them."""
    try:
        rows = list(_split(lines, delimiter))
    except csv.Error:
        # An open quote is reported later, with its line.
        rows = [line.split(delimiter) for line in lines]
    split = [row for row in rows if len(row) > 1]
    # Titles may outnumber the rows of a very short table, but they come first.
    if not split or (2 * len(split) < len(rows) and min(map(len, rows[-2:])) < 2):
        return 0
    ((_, even),) = Counter(map(len, split)).most_common(1)
    cells = [cell.strip() for row in split for cell in row[:50]]
    return even / len(rows) + sum(not _UNSPLIT.search(cell) or is_number(cell) for cell in cells) / len(cells)


def _blocks(lines: Iterator[str], delimiter: str, size: int) -> Iterator[Block]:
    lines, copy = tee(lines)
    reader, done = _split(lines, delimiter), 0
    while True:
        try:
            rows = list(islice(reader, size))
        except csv.Error:
            rows = None
        source = list(islice(copy, reader.line_num - done))
        if not source:
            return
        if rows is not None and len(rows) == len(source):
            yield range(done + 1, reader.line_num + 1), rows
        else:
            yield _one_by_one(source, delimiter, done)
        done = reader.line_num


def _one_by_one(lines: list[str], delimiter: str, offset: int) -> Block:
    """Rows of which some span lines, either rightly or because a quote was left open."""
    reader, start, numbers, rows = _split(lines, delimiter), 0, [], []
    try:
        for row in reader:
            if reader.line_num > start + 1:
                unpadded = [re.sub('" +', '"', line) for line in lines[start : reader.line_num]]
                list(
                    _split(lines[start : reader.line_num] if delimiter == " " else unpadded, delimiter, True)
                )
            numbers.append(offset + start + 1)
            rows.append(row)
            start = reader.line_num
    except csv.Error:
        raise ValueError(
            f"line {offset + start + 1} ({shown(lines[start])}) opens a quote that is not closed, or has a "
            f"cell of over {csv.field_size_limit():,} characters. "
            "Close or remove the quote, or shorten the cell."
        ) from None
    return numbers, rows
