"""From blocks of rows to a rectangle of named columns, still as text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from kernelpac.io.table_cells import SEPARATOR, Block, as_text, check_width, is_word, shown
from kernelpac.io.table_header import count_title_rows, has_header, usual_length
from kernelpac.io.table_names import distinct_names

_HEAD_ROWS, _HEAD_CELLS = 100, 200_000
_FILLED = re.compile(rf"[^\s{SEPARATOR}]")
TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|average|mean", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Each column is its cells joined by `SEPARATOR`; ``lines`` says where each row is in the file."""

    names: list[str]
    columns: list[str]
    lines: np.ndarray


def read_grid(blocks: Iterator[Block], header: bool | None, from_sheet: bool, notes: list[str]) -> Grid:
    """Skip titles and blank rows, take the header, and check that the rows line up."""
    blocks = map(_without_blank_rows, blocks)
    lines, rows = _head(blocks)
    if from_sheet:
        # A sheet does not store the empty cells that end a row.
        longest = max(map(len, rows))
        rows = [row + [""] * (longest - len(row)) for row in rows]
    head = [[as_text(cell) for cell in row] for row in rows[:_HEAD_ROWS]]
    start = count_title_rows(head)
    if start:
        where = f"Line {lines[0]} is" if start == 1 else f"Lines {lines[0]} to {lines[start - 1]} are"
        notes.append(f"{where} skipped as a title: {shown(next(filter(None, head[0])))}.")
    head = head[start:]
    length = usual_length(head)
    used = max(_extent(row) for row in head if len(row) == length or row is head[0])
    if not from_sheet:
        _fit(lines[start : start + 2], head[:2], length, min(used, length))
    if header is None:
        header = has_header(head, lines[start], notes)
        if not header:
            notes.append(
                "No header was found, so the columns are named 0, 1 and so on. "
                f"If line {lines[start]} is one, use --header (header=True in Python)."
            )
    start += header
    if header and len(head) > 2 and length > 1 and not any(cell.strip("-–—=") for cell in head[1]):
        notes.append(f"Line {lines[start]} is skipped: it holds only dashes.")
        start += 1

    pieces: list[list[str]] = [[] for _ in range(length)]
    numbers: list[np.ndarray] = []
    for block_lines, block in chain([(lines[start:], rows[start:])], blocks):
        if not block:
            continue
        while from_sheet and len(pieces) < max(map(len, block)):
            pieces.append([SEPARATOR * (len(earlier) - 1) for earlier in numbers])
        if set(map(len, block)) != {len(pieces)}:
            block = _fit(block_lines, block, len(pieces), None if from_sheet else used)
        for column, cells in zip(pieces, zip(*block, strict=True), strict=True):
            column.append(SEPARATOR.join(cells))
        numbers.append(np.fromiter(block_lines, np.int64, len(block)))
    if not numbers:
        raise ValueError(
            "it has a header but no rows. "
            "Add rows, or use --no-header (header=False in Python) if the line is data."
        )
    columns = [SEPARATOR.join(pieces.pop()) for _ in range(len(pieces))][::-1]
    if _is_total(columns, numbers[-1][-1], notes):
        columns, numbers[-1] = [column[: column.rfind(SEPARATOR)] for column in columns], numbers[-1][:-1]
    return _named(head[0] if header else None, columns, np.concatenate(numbers), notes)


def _without_blank_rows(block: Block) -> Block:
    lines, rows = block
    lengths = set(map(len, rows))
    check_width(max(lengths))
    if 1 not in lengths and all(map(any, rows)):
        return block
    kept = [at for at, row in enumerate(rows) if any(map(str.strip, row))]
    return [lines[at] for at in kept], [rows[at] for at in kept]


def _head(blocks: Iterator[Block]) -> tuple[list[int], list[list[str]]]:
    lines: list[int] = []
    rows: list[list[str]] = []
    for block_lines, block in blocks:
        lines += block_lines
        rows += block
        if len(rows) >= _HEAD_ROWS or sum(map(len, rows)) >= _HEAD_CELLS:
            break
    if not any(as_text(cell) for row in rows for cell in row):
        raise ValueError("it is empty. Give a table with one item on each row.")
    return lines, rows


def _extent(row: list[str]) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _fit(lines: Sequence[int], rows: list[list[str]], length: int, used: int | None) -> list[list[str]]:
    """Rows of ``length`` cells. They may differ only in empty cells past the ``used`` columns."""
    for line, row in zip(lines, rows, strict=True):
        if used is not None and len(row) != length and not _extent(row) <= used <= len(row):
            raise ValueError(
                f"line {line} has {len(row)} cell{'s' * (len(row) > 1)} where the table has {length}: "
                f"{shown(' | '.join(row))}. Complete or delete the line, put quotes around values that "
                "contain the delimiter, or name the right one with --delimiter (delimiter= in Python)."
            )
    return [row[:length] + [""] * (length - len(row)) for row in rows]


def _is_total(columns: list[str], line: int, notes: list[str]) -> bool:
    """Whether the last row sums up the others. One that only might is kept, with a note."""
    ends = [column[column.rfind(SEPARATOR, 0, max(0, column.rfind(SEPARATOR))) + 1 :] for column in columns]
    pairs = [[as_text(cell) for cell in end.split(SEPARATOR)] for end in ends]
    cells = [pair[-1] for pair in pairs if pair[-1]]
    if not cells or len(pairs[0]) < 2:
        return False
    labelled = TOTAL.fullmatch(cells[0]) and [cells[0]] * 2 not in pairs
    if (
        labelled
        and not any(map(is_word, cells[1:]))
        and any(is_word(above) and not last for above, last in pairs)
    ):
        notes.append(f"Line {line} ({shown(cells[0])}) is skipped as a row of totals.")
        return True
    if labelled or (len(pairs) > 2 and len(cells) == 1 and is_word(cells[0])):
        notes.append(f"Line {line} ({shown(cells[0])}) is read as data. Delete it if it is a footer.")
    return False


def _named(header: list[str] | None, columns: list[str], lines: np.ndarray, notes: list[str]) -> Grid:
    filled = [at for at, column in enumerate(columns) if _FILLED.search(column)]
    if header is None:
        # Earlier empty columns stay, since here a column's position is its name.
        columns = columns[: max(filled, default=0) + 1]
        return Grid([str(at) for at in range(len(columns))], columns, lines)
    header = header + [""] * (len(columns) - len(header))
    kept = sorted({*filled, *(at for at, name in enumerate(header) if name)})
    return Grid(distinct_names([header[at] for at in kept], notes), [columns[at] for at in kept], lines)
