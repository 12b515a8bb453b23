"""Embeddings kept on disk, keyed by an image's content and by what embedded it."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from kernelpac.images.sequence import Skipped

# Results are stored this often, so an interrupted run loses little.
_CHUNK = 64


def cache_file() -> Path:
    """Where embeddings are kept. Deleting the file is always safe."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kernelpac", "embeddings.sqlite")


def cached_embeddings(
    items: list[Any], recipe: str, compute: Callable[[list[Any]], list[np.ndarray | Skipped]], use_disk: bool
) -> Iterator[np.ndarray | Skipped]:
    """Yield each item's embedding, calling ``compute`` on those that ``recipe`` has not met before."""
    for start in range(0, len(items), _CHUNK):
        chunk = items[start : start + _CHUNK]
        keys = [_key(item, recipe) if use_disk else None for item in chunk]
        results: dict[int, np.ndarray | Skipped] = dict(_read(keys))
        new = [i for i in range(len(chunk)) if i not in results]
        if new:
            results.update(zip(new, compute([chunk[i] for i in new]), strict=True))
            _write(
                [
                    (keys[i], found.tobytes())
                    for i in new
                    if keys[i] and isinstance(found := results[i], np.ndarray)
                ]
            )
        yield from (results[i] for i in range(len(chunk)))


def _key(item: Any, recipe: str) -> bytes | None:
    if isinstance(item, np.ndarray):
        content = hashlib.sha256(f"{item.dtype}{item.shape}".encode() + item.tobytes())
    else:
        try:
            with open(item, "rb") as file:
                content = hashlib.file_digest(file, "sha256")
        except OSError:  # Decoding will give the reason.
            return None
    return hashlib.sha256(recipe.encode() + content.digest()).digest()


# The cache only saves time, so a full disk or a damaged file is no reason to stop.
def _read(keys: list[bytes | None]) -> list[tuple[int, np.ndarray]]:
    if any(keys):
        with suppress(OSError, sqlite3.Error), closing(_connect()) as database:
            rows = [
                database.execute("SELECT vector FROM embeddings WHERE key = ?", (key,)).fetchone()
                for key in keys
            ]
            return [(i, np.frombuffer(row[0], np.float32)) for i, row in enumerate(rows) if row]
    return []


def _write(entries: list[tuple[bytes | None, bytes]]) -> None:
    if entries:
        with suppress(OSError, sqlite3.Error), closing(_connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", entries)


def _connect() -> sqlite3.Connection:
    cache_file().parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(cache_file())
    database.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)")
    return database
