"""Files that appear whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal


@contextmanager
def atomic_write(
    path: str | os.PathLike[str], mode: Literal["w", "wb"] = "w", permissions: int | None = None
) -> Iterator[IO[Any]]:
    """Open a file that replaces ``path`` only once the block has ended without error.

    The folder must exist. A link is followed, and an existing file passes on its permissions
    unless ``permissions`` are given.
    Text is UTF-8, with line ends left as written.
    """
    target = Path(os.path.realpath(path))
    # Opened by hand, since tempfile would make the result readable by its owner alone.
    temporary = target.with_name(f".kernelpac-{secrets.token_hex(8)}.tmp")
    # File names that are not valid Unicode reach us as lone surrogates, which UTF-8 cannot hold.
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    opener = partial(os.open, mode=permissions or 0o666)
    try:
        with open(temporary, mode.replace("w", "x"), opener=opener, **(text if mode == "w" else {})) as file:
            with suppress(OSError):
                os.chmod(temporary, permissions or stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
