"""Progress and notices, on standard error."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from kernelpac.blocks import progress_to
from kernelpac.cli.wording import for_terminal

_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


class _Progress:
    """One bar at a time on a terminal, and one line a step in a log."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._step: tuple[str, int] | None = None
        self._logged: set[str] = set()

    def __call__(self, label: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            if label not in self._logged:
                self._logged.add(label)
                print(f"{label}...", file=sys.stderr)
            return
        if (label, total) != self._step or done < self._bar.n:
            self.close()
            self._step = (label, total)
            # Totals count blocks, which mean nothing to the user, so only the share is shown.
            layout = "{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}... {elapsed}"
            self._bar = tqdm(desc=label, total=total or None, leave=False, bar_format=layout, miniters=1)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def progress_bars(*, quiet: bool) -> Iterator[Callable[[str], None]]:
    """Draw the library's progress, and yield a function that prints a line without breaking a bar."""
    progress = _Progress()
    try:
        with progress_to(None if quiet else progress):
            yield lambda line: tqdm.write(line, file=sys.stderr)
    finally:
        progress.close()


@contextmanager
def notices(say: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """Collect warnings as plain lines, each once, and ``say`` them as they come."""
    noticed: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        text = for_terminal(str(message))
        if text not in noticed:
            noticed.append(text)
            if say is not None:
                say(f"notice: {text}")

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        for category in _FOR_DEVELOPERS:
            warnings.simplefilter("ignore", category)
        warnings.showwarning = show
        yield noticed


def notice(text: str) -> None:
    """Tell the user something, by the same road as the library's warnings."""
    warnings.warn(text, stacklevel=2)
