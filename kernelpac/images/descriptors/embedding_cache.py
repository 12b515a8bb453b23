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


def cached_embeddings(
    items: list[Any], recipe: str, compute: Callable[[list[Any]], list[np.ndarray | Skipped]], use_disk: bool
) -> Iterator[np.ndarray | Skipped]:
    """Yield each item's embedding, calling ``compute`` on those that ``recipe`` has not met before."""
    for start in range(0, len(items), _CHUNK):
        chunk = items[start : start + _CHUNK]
        keys = [_key(item, recipe) if use_disk else None for item in chunk]
        stored = _read([key for key in keys if key])
        new = [item for item, key in zip(chunk, keys, strict=True) if key not in stored]
        computed = iter(compute(new))
        results = [stored[key] if key in stored else next(computed) for key in keys]
        pairs = zip(keys, results, strict=True)
        _write({k: v.tobytes() for k, v in pairs if k and k not in stored and isinstance(v, np.ndarray)})
        yield from results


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
def _read(keys: list[bytes]) -> dict[bytes, np.ndarray]:
    if keys:
        with suppress(OSError, sqlite3.Error), closing(_connect()) as database:
            query = f"SELECT key, vector FROM embeddings WHERE key IN ({','.join('?' * len(keys))})"
            return {key: np.frombuffer(vector, np.float32) for key, vector in database.execute(query, keys)}
    return {}


def _write(entries: dict[bytes, bytes]) -> None:
    if entries:
        with suppress(OSError, sqlite3.Error), closing(_connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", entries.items())


def _connect() -> sqlite3.Connection:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kernelpac")
    folder.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(folder / "embeddings.sqlite")
    database.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)")
    return database
