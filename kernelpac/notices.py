"""Warnings and refusals that carry the option which settles them.

A message is a fact and a remedy. The fact may quote the user's text, and is never rewritten. The remedy is
our own text, with options in braces, so that each interface can spell them in its own way:

| in a remedy | in Python | in a shell |
|---|---|---|
| `{target}` | `target=` | the flag |
| `{labels:FILE}` | `labels=` | the flag, then `FILE` |
| `{kernel=gaussian}` | `kernel='gaussian'` | the flag, then `gaussian` |
| `{header=False}`, `{standardize=True}` | the same | the switch |
| `{certificate~train without one}` | those words | those words |
"""

import re
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple, Self

from sklearn.exceptions import ConvergenceWarning

from kernelpac.options import flag_named

_FILTERS_LOCK = threading.RLock()
_OPTION = re.compile(r"\{(?P<name>\w+)(?::(?P<placeholder>[^}]+)|=(?P<value>[^}]+)|~(?P<words>[^}]+))?\}")
_PYTHON_LITERAL = re.compile(r"True|False|None|\d+(\.\d+)?")
# A context manager of ours warns from inside contextlib.
_NOT_CALLERS = ("kernelpac", "contextlib")


class Option(NamedTuple):
    """An option in a remedy, with a word that stands for its value, or else the value to give."""

    name: str
    placeholder: str | None = None
    value: str | None = None
    # The value as Python code, where it is not text.
    literal: str | None = None


Spelling = Callable[[Option], str]


def as_keyword(option: Option) -> str:
    """The option as a Python caller writes it."""
    if option.literal is not None:
        return f"{option.name}={option.literal}"
    if option.value is None:
        return f"{option.name}="
    if _PYTHON_LITERAL.fullmatch(option.value):
        return f"{option.name}={option.value}"
    return f"{option.name}={option.value!r}"


def as_flag(option: Option) -> str:
    """The option as it is typed in a shell."""
    if option.value == "False":
        return flag_named(f"no_{option.name}")
    flag = flag_named(option.name)
    if option.placeholder:
        return f"{flag} {option.placeholder}"
    if option.value in (None, "True"):
        return flag
    if option.value == "None":
        return f"{flag} none"
    return f"{flag} {option.value}"


def as_flag_and_keyword(option: Option) -> str:
    """The option for a reader who may be using either interface."""
    return f"{as_flag(option)} ({as_keyword(option)} in Python)"


def spelled(remedy: str, spelling: Spelling = as_keyword) -> str:
    """A remedy with its options written out."""

    def written_out(match: re.Match[str]) -> str:
        if match["words"]:
            return match["words"]
        return spelling(Option(match["name"], match["placeholder"], match["value"]))

    return _OPTION.sub(written_out, remedy)


class Message:
    """What a warning and a refusal share.

    Attributes
    ----------
    fact : str
        What was found.
    remedy : str
        What to do about it, with options in braces. It may be empty.
    """

    def __init__(self, fact: str, remedy: str = "", spelling: Spelling = as_keyword) -> None:
        self.fact = fact
        self.remedy = remedy
        # Exceptions are pickled by their arguments, and the whole text is the first.
        self.args = (self.text(spelling),)

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options in the remedy."""
        return tuple(dict.fromkeys(match["name"] for match in _OPTION.finditer(self.remedy)))

    @property
    def option(self) -> str | None:
        """The name of the option that settles it, if one does."""
        return next(iter(self.options), None)

    def text(self, spelling: Spelling = as_keyword) -> str:
        """The fact and the remedy. ``spelling`` writes each option."""
        return f"{self.fact} {spelled(self.remedy, spelling)}".strip()

    def about(self, source: object) -> Self:
        """The same message, opening with the name of the data."""
        return type(self)(f"{source}: {self.fact}".strip(), self.remedy)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same message for a caller who knows some options by other ``names``.

        A name with a value, such as ``class_weight=balanced``, is replaced whole.
        """

        def rename(match: re.Match[str]) -> str:
            with_value = match[0][1:-1]
            old = with_value if with_value in names else match["name"]
            return match[0].replace(old, names.get(old, old), 1)

        return type(self)(self.fact, _OPTION.sub(rename, self.remedy))

    def limited_to(self, options: Collection[str]) -> Self:
        """The message without its remedy, unless a caller with only these ``options`` can follow it."""
        return self if set(self.options) <= set(options) else type(self)(self.fact)


class InputError(Message, ValueError):
    """Bad input. It is a ``ValueError`` whose ``option`` names the argument that would mend it."""


class KernelpacWarning(Message, UserWarning):
    """The base of every warning. ``option`` names the argument that settles it, or is None."""


class ReadingWarning(KernelpacWarning):
    """A guess about how the data is written, or a part of it that is not used."""


class DependenceWarning(KernelpacWarning):
    """Rows seem to belong together, as copies or as a series, while a certificate needs independent ones."""


class OverlapWarning(KernelpacWarning):
    """Data that should be new to a model was seen in its training."""


class AssumptionWarning(KernelpacWarning):
    """The data speak against a setting or an assumption, such as a bound on the kurtosis."""


class ScarceDataWarning(KernelpacWarning):
    """There are too few rows, or too few different ones, for what was asked."""


class SetupWarning(KernelpacWarning):
    """A package, a model or a cluster is missing or unused, so the work is done in another way."""


class NotConvergedWarning(KernelpacWarning, ConvergenceWarning):
    """A solver or a sampler stopped short of its goal. Certificates stay valid."""


Listener = Callable[[KernelpacWarning], object]
_listener: ContextVar[Listener | None] = ContextVar("notice listener", default=None)


def warn(notice: KernelpacWarning) -> None:
    """Hand a notice to the innermost listener, or else warn at the first caller outside this package."""
    listener = _listener.get()
    if listener is not None:
        listener(notice)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_CALLERS:
        frame = frame.f_back
        level += 1
    warnings.warn(notice, stacklevel=level)


def announce(notices: Iterable[KernelpacWarning | None]) -> None:
    """Turn the findings that a step returned into warnings."""
    for notice in filter(None, notices):
        warn(notice)


@contextmanager
def caught(listener: Listener = lambda _: None) -> Iterator[Listener | None]:
    """Within the block, hand each notice of this thread or task to ``listener``, and show none.

    Yields the listener that this one hides, if any. Other libraries' warnings are left alone.
    """
    outer = _listener.get()
    token = _listener.set(listener)
    try:
        yield outer
    finally:
        _listener.reset(token)


@contextmanager
def muted(category: type[Warning], opening: str = "") -> Iterator[None]:
    """Hide another library's warning. Two threads that did so at once would leave it hidden for good."""
    with _FILTERS_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", opening, category)
        yield


@contextmanager
def blamed_on(source: object) -> Iterator[None]:
    """Put the name of the data before refusals from code that sees only arrays."""
    try:
        yield
    except ValueError as error:
        refusal = error if isinstance(error, InputError) else InputError(str(error))
        raise refusal.about(source) from error


@contextmanager
def spelled_both_ways() -> Iterator[None]:
    """Make refusals name the flag beside the keyword, as the public readers of files do."""
    try:
        yield
    except InputError as error:
        error.args = (error.text(as_flag_and_keyword),)
        raise
