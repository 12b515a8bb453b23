"""Failures as one line that names the file, the cause and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from kernelpac.cli.wording import for_terminal

_REMEDIES = {
    errno.ENOENT: "Check the path.",
    errno.EACCES: "Check its permissions.",
    errno.EPERM: "Check its permissions.",
    errno.EISDIR: "Give a file.",
    errno.ENOSPC: "Free some space, or choose another folder with -o.",
    errno.EROFS: "Choose another folder with -o.",
}


@contextmanager
def blamed_on(source: str) -> Iterator[None]:
    """Put the name of the data before the library's refusals, since the library sees only arrays."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error


def explained(error: Exception, data: str | None) -> str:
    """The message for an error that the user can mend."""
    if isinstance(error, MemoryError):
        return f"{data or 'The work'} does not fit in memory. Use fewer rows, or free some memory."
    if isinstance(error, OSError) and error.errno:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. {_REMEDIES.get(error.errno, 'Check the path and the disk.')}"
    return for_terminal(str(error))
