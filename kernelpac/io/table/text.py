"""A delimited file: its bytes as text, its delimiter, and its rows with their line numbers."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import TYPE_CHECKING

from bs4 import UnicodeDammit

from kernelpac.io.table.cells import NumberedRow, has_number, shown
from kernelpac.notices import InputError, ReadingWarning

if TYPE_CHECKING:
    from _csv import Reader

# A wider table is likelier to be a file turned on its side, and each column costs pandas time.
MAX_COLUMNS = 100_000
# The delimiter is judged from the first lines. However long they are, these few are read ...
_MIN_SAMPLE_LINES = 8
# ... and of short lines enough to outnumber any title ...
_MAX_SAMPLE_LINES = 200
# ... but fewer the longer those first ones are: this number divided by their characters.
_SAMPLE_BUDGET = 2**23
# The first cells of a row show whether another delimiter is left in them.
_CELLS_PER_ROW = 50
# In order of preference. A comma is the likeliest delimiter to be part of a value.
_DELIMITERS = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECLARATION = re.compile(rb'"?sep=([^\n][\x80-\xbf]*)"?[,;\t ]*(?=\n|$)', re.IGNORECASE)
# A sign that a cell is really several. A comma before a space is only prose.
_UNSPLIT = re.compile(r'[\t;|"]|,(?! )')
_NOT_TEXT = "binary data, or UTF-16 without a byte-order mark"
_NAME_IT = "Save the table as CSV in UTF-8 or as xlsx, or name its encoding with {encoding}."


def as_utf8(data: bytes, encoding: str | None, notices: list[ReadingWarning]) -> bytes:
    """The text of a file in UTF-8, with every kind of line end turned into a newline."""
    encoding = _encoding_of(data, notices) if encoding is None else encoding
    try:
        data = data.decode(encoding).encode()
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding.", "Give {encoding} a name like cp1252.") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        binary = f", so it may be {_NOT_TEXT}" if b"\0" in data else ""
        raise InputError(f"line {line} is not valid {error.encoding}{binary}.", _NAME_IT) from None
    # Some programs end a file with Ctrl-Z or pad it with zeros.
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a\0")
    if b"\0" in data or b"\x01" in data:
        raise InputError(f"it holds {_NOT_TEXT}.", _NAME_IT)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def delimited(data: bytes, delimiter: str | None, decimal: str) -> tuple[bytes, str]:
    """The text without any ``sep=`` declaration, and its delimiter."""
    if delimiter is not None:
        delimiter = _NAMED.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            remedy = "Give {delimiter} one character, 'tab' or 'space'."
            raise InputError(f"{delimiter!r} is no delimiter.", remedy)
    declaration = _DECLARATION.match(data)
    if declaration:
        data = data[declaration.end() :]
        if delimiter is None:
            delimiter = declaration[1].decode()
    if delimiter is None:
        delimiter = _detected_delimiter(_first_lines(data), decimal)
    return data, delimiter


def text_rows(data: bytes, delimiter: str) -> Iterator[NumberedRow]:
    """Each row that is not blank, after the number of the line on which it starts."""
    lines, copy = tee(map(bytes.decode, io.BytesIO(data)))
    reader = _split(lines, delimiter)
    n_lines_read = 0
    try:
        for row in reader:
            source = list(islice(copy, reader.line_num - n_lines_read))
            # A row spans lines either rightly or because a quote was left open.
            if len(source) > 1:
                unpadded = source if delimiter == " " else [re.sub('" +', '"', line) for line in source]
                list(_split(unpadded, delimiter, strict=True))
            if any(map(str.strip, row)):
                yield n_lines_read + 1, row
            n_lines_read = reader.line_num
    except csv.Error:
        raise InputError(
            f"line {n_lines_read + 1} opens a quote that is not closed, or has a cell of over "
            f"{csv.field_size_limit():,} characters. Close or remove the quote, or shorten the cell."
        ) from None


def check_width(columns: int) -> None:
    """Refuse a row past the limit on columns."""
    if columns > MAX_COLUMNS:
        fact = f"it has {columns:,} columns, more than the limit of {MAX_COLUMNS:,}."
        raise InputError(fact, "Put one item on each row, or save the numbers as a .npy array.")


def _encoding_of(data: bytes, notices: list[ReadingWarning]) -> str:
    # The library guesses or logs once all else fails. Latin-1 fits any bytes, and padded text is never empty.
    detected = UnicodeDammit(data.ljust(5), user_encodings=["utf-8", "cp1252", "latin-1"])
    if detected.detector.sniffed_encoding:
        return detected.detector.sniffed_encoding
    if detected.original_encoding != "cp1252":
        return "utf-8"
    # Damaged UTF-8 is left to be refused, since its whole accents would be garbled.
    text = data.decode("utf-8", "replace")
    n_damaged = text.count("\ufffd")
    n_whole = len(text) - len(text.encode("ascii", "ignore")) - n_damaged
    if n_whole >= n_damaged:
        return "utf-8"
    fact = "The file is not UTF-8 and is read as Windows-1252."
    notices.append(ReadingWarning(fact, "If letters look wrong, use {encoding}."))
    return "cp1252"


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> "Reader":
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _first_lines(data: bytes) -> list[str]:
    lines = filter(str.strip, map(bytes.decode, io.BytesIO(data)))
    sample = list(islice(lines, _MIN_SAMPLE_LINES))
    n_affordable = _SAMPLE_BUDGET // (1 + sum(map(len, sample)))
    return sample + list(islice(lines, min(_MAX_SAMPLE_LINES - _MIN_SAMPLE_LINES, n_affordable)))


def _detected_delimiter(lines: list[str], decimal: str) -> str:
    """The delimiter of these lines; a tab for a table of one column."""
    # Counting is quick, where splitting an enormous line is not.
    for line in lines:
        if '"' not in line:
            check_width(next((line.count(mark) + 1 for mark in _DELIMITERS if mark in line), 1))
    # csv.Sniffer is misled by titles and by decimal commas.
    scores = {delimiter: _score(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    stripped = [line.strip() for line in lines]
    if best == "," and _are_single_numbers(stripped, decimal):
        return "\t"
    if scores[best]:
        return best
    pieces = [piece for line in stripped if not has_number(line) for piece in line.split()]
    if _score(lines, " ") and 2 * sum(map(has_number, pieces)) > len(pieces):
        return " "
    # One column, or rows too uneven to tell, in which case the first line decides.
    return next((delimiter for delimiter in _DELIMITERS if stripped and delimiter in stripped[0]), "\t")


def _are_single_numbers(lines: list[str], decimal: str) -> bool:
    """Whether lines such as 1,5 are one number each. If they may as well be two cells, they are refused."""
    body = lines[1:]
    if not all(map(has_number, body)) or not any("," in line for line in body):
        return False
    if decimal == ",":
        return True
    if "," in lines[0]:
        return False
    if decimal == ".":
        return True
    raise InputError(
        f"{shown(next(line for line in body if ',' in line))} may be one number or two cells.",
        "For one number, give its decimal mark with {decimal}; for two cells, use {delimiter=,}.",
    )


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
    n_of_commonest_length = max(Counter(map(len, split)).values())
    cells = [cell.strip() for row in split for cell in row[:_CELLS_PER_ROW]]
    n_single_cells = sum(not _UNSPLIT.search(cell) or has_number(cell) for cell in cells)
    return n_of_commonest_length / len(rows) + n_single_cells / len(cells)
