"""Progress is reported here and drawn elsewhere: the library itself never prints."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def progress_to(listener: Listener | None) -> Iterator[None]:
    """Within the block, call ``listener(label, done, total)`` as work advances.

    A step that may end early, such as a solver, reports ``total`` as 0.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stage(label: str, done: int = 0, total: int = 0) -> None:
    """Report the state of one step."""
    listener = _listener.get()
    if listener is not None:
        listener(label, done, total)


def track(items: Iterable[T], label: str | None, total: int) -> Iterator[T]:
    """Yield ``items``, reporting each under ``label``, or silently if there is none."""
    if label is None:
        yield from items
        return
    stage(label, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        stage(label, done, total)
