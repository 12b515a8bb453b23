"""From the bytes of a text table to its lines."""

import codecs
import io
from collections.abc import Iterator

_OPTION = "--encoding (encoding= in Python)"
# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def decoded_lines(data: bytes, encoding: str | None, notes: list[str]) -> Iterator[str]:
    """The lines of ``data``, with every kind of line end turned into a newline."""
    encoding = encoding or _declared(data)
    if encoding is not None or not data.isascii():
        data = (_guess(data, notes) if encoding is None else _decode(data, encoding)).encode()
    # Some programs end a file with Ctrl-Z or pad it with zeros.
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a\0")
    if b"\0" in data or b"\x01" in data:
        raise ValueError(
            f"it holds binary data. Save the table as CSV or xlsx, or name its encoding with {_OPTION}."
        )
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")


def _declared(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each digit and delimiter.
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > max(10 * min(even, odd), len(data[:4096]) / 8):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise ValueError(
            f"{encoding!r} is not an encoding. Give {_OPTION} a name such as utf-8, utf-16 or cp1252."
        ) from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ValueError(
            f"line {line} is not valid {encoding}. "
            f"Save the file as UTF-8, or name its encoding with {_OPTION}."
        ) from None


def _guess(data: bytes, notes: list[str]) -> str:
    text = data.decode("utf-8", "replace")
    invalid = text.count("\ufffd") - data.count("\ufffd".encode())
    if not invalid or b"\0" in data:
        return text
    accented = len(text) - len(text.encode("ascii", "ignore")) - invalid
    if accented >= invalid:
        # This is damaged UTF-8: Windows-1252 would garble the accents that are whole.
        return _decode(data, "utf-8")
    notes.append(f"The file is not UTF-8 and is read as Windows-1252. If letters look wrong, use {_OPTION}.")
    return _decode(data, "cp1252")
