"""A short cut for long, clean files: the careful reader takes the start, and pandas the rest."""

import io
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kernelpac.io.table_cells import SPREADSHEET_ERRORS, as_text, is_number
from kernelpac.io.table_grid import TOTAL
from kernelpac.io.table_names import column_position

HEAD_BYTES = 2**18
_HEAD_LINES = 200
_BARRED = (b'"', b"\0", b"\x01", b"\x1a")


def read_in_bulk(
    data: bytes, read: Callable[[bytes], tuple[pd.DataFrame, str | None]], text_columns: Sequence[str | int]
) -> pd.DataFrame | None:
    """The frame that ``read`` would give for ``data``, or None if only ``read`` can tell."""
    lines = re.match(rb"(?:.*\n){%d}" % _HEAD_LINES, data)
    cut = data.find(b"\n", max(HEAD_BYTES, lines.end())) + 1 if lines else 0
    if not 0 < cut < len(data) / 2 or any(data.find(byte, data.find(b"\n")) >= 0 for byte in _BARRED):
        return None
    try:
        if not data.isascii():
            data.decode()  # anything but UTF-8 raises
        head, delimiter = read(data[:cut])
        # Elsewhere a comma or a point may be a thousands separator.
        if delimiter != "," and (delimiter != "\t" or b"," in data):
            return None
        width = head.shape[1]
        ends = (data[data.rfind(b"\n", 0, end - 2) + 1 : end] for end in (cut, len(data)))
        if not all(_is_ordinary(end.decode().split(delimiter), width) for end in ends):
            return None
        declared = {column_position(list(head), name, "it") for name in text_columns}
        rest = _read_rest(data[cut - 1 :], delimiter, head, declared)
    except ValueError:
        return None
    if rest is None:
        return None
    frame = pd.concat([head, rest], ignore_index=True)
    frame.attrs = head.attrs
    return frame


def _is_ordinary(row: list[str], width: int) -> bool:
    """Whether a last row is full, and no total or footnote."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return len(row) == width and len(cells) > 1 and not TOTAL.fullmatch(cells[0])


def _read_rest(data: bytes, delimiter: str, head: pd.DataFrame, declared: set[int]) -> pd.DataFrame | None:
    kinds = [dtype.kind for dtype in head.dtypes]
    if "b" in kinds or head.isna().all().any() or _has_leading_zero(data, delimiter):
        return None
    rest = pd.read_csv(
        io.BytesIO(data),
        sep=delimiter,
        header=None,
        skipinitialspace=True,
        low_memory=False,
        dtype={at: object for at, kind in enumerate(kinds) if kind == "O"},
        keep_default_na=False,
        na_values={at: [""] if kind == "O" else ["", "NA"] for at, kind in enumerate(kinds)},
        **_exact_floats(),
    )
    # pandas refuses long rows but pads short ones.
    if rest.shape[1] != len(kinds) or data.count(delimiter.encode()) != len(rest) * (len(kinds) - 1):
        return None
    columns = {}
    for at, name in enumerate(head):
        if kinds[at] == "O":
            codes, distinct = pd.factorize(rest[at])
            texts = [as_text(cell) for cell in distinct]
            known = [] if at in declared else [*texts, *head[name].dropna().unique()]
            if any(map(is_number, known)) or not SPREADSHEET_ERRORS.isdisjoint(texts) or "" in texts:
                return None
            columns[name] = pd.Series(np.array([*texts, np.nan], object)[codes], dtype=head[name].dtype)
        elif rest[at].dtype.kind not in "if" or max(rest[at].abs().max(), head[name].abs().max()) >= 2**53:
            return None
        else:
            columns[name] = rest[at]
    return None if rest.isna().all(axis=1).any() else pd.DataFrame(columns)


def _exact_floats() -> dict[str, str]:
    """Older pandas rounds long numbers wrongly unless asked; newer pandas deprecates the asking."""
    probe = pd.read_csv(io.StringIO("0.30000000000000004,0.000000000000000000001234"), header=None)
    return {} if probe.iloc[0].tolist() == [0.1 + 0.2, 1.234e-21] else {"float_precision": "round_trip"}


def _has_leading_zero(data: bytes, delimiter: str) -> bool:
    """Whether a cell starts like 007. ``data`` starts with a line end."""
    text = np.frombuffer(
        data.translate(bytes.maketrans(f"\r{delimiter}".encode(), b"\n\n"), b" +-"), np.uint8
    )
    for start in range(0, len(text), 2**18):
        part = text[start : start + 2**18 + 2]
        if ((part[:-2] == ord("\n")) & (part[1:-1] == ord("0")) & (part[2:] - ord("0") < 10)).any():
            return True
    return False
