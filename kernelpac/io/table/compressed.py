"""A table inside a .gz, .bz2, .xz or .zip file."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

from kernelpac.io.arrays import ARCHIVE_ERRORS
from kernelpac.notices import InputError

MAX_UNPACKED_BYTES = 2 * 2**30
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
# What comes along with a download, and what macOS adds.
_BYSTANDER = re.compile(
    r"(^|/)(__MACOSX/|\.[^/]*$|(readme|licen[cs]e)(\.(txt|md|html|pdf))?$)", re.IGNORECASE
)
_MOST_LISTED = 5


def unpacked(data: bytes) -> bytes:
    """The content of a compressed file. Other files, and workbooks, are returned as they are."""
    try:
        for start, opener in _OPENERS.items():
            if re.match(start, data):
                return _read_within_limit(opener(io.BytesIO(data)))
        if data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            return data if is_workbook(archive) else _only_member(archive)
    except ARCHIVE_ERRORS as error:
        raise InputError(f"it is damaged or cut short ({error}).", "Copy the file again.") from error
    return data


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Whether a zip archive is an xlsx file."""
    return any(re.fullmatch(r"xl/workbook\d*\.xml", name) for name in archive.namelist())


def zipped_names(path: Path) -> list[str]:
    """The data files in a zip archive; none if it cannot be opened."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [member.filename for member in _data_members(archive)]
    except (ValueError, *ARCHIVE_ERRORS):
        return []


def _data_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [m for m in archive.infolist() if not m.is_dir() and not _BYSTANDER.search(m.filename)]


def _only_member(archive: zipfile.ZipFile) -> bytes:
    members = _data_members(archive)
    if {"content.xml", "xl/workbook.bin"} & set(archive.namelist()):
        raise InputError("it is an .ods or .xlsb workbook. Save it as xlsx or as CSV.")
    if len(members) != 1:
        names = [PurePosixPath(member.filename).name for member in members[:_MOST_LISTED]]
        listed = ", ".join(names + ["..."] * (len(members) > _MOST_LISTED)) or "no data"
        raise InputError(f"it is a zip archive that holds {listed}. Unpack it, and give one table.")
    if members[0].flag_bits & 1:
        raise InputError("it is a zip archive with a password. Unpack it first.")
    _check_limit(members[0].file_size)
    return _read_within_limit(archive.open(members[0]))


def _read_within_limit(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(2**24):
        _check_limit(content.tell() + len(chunk))
        content.write(chunk)
    return content.getvalue()


def _check_limit(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        fact = f"it would unpack to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB."
        raise InputError(fact, "Unpack it first.")
