"""What every job does around its own work: check the options, collect the notices, reach the cluster."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from typing import Any, ParamSpec

from kernelpac.blocks.scheduler import connected
from kernelpac.datasets.images.feature_choice import FEATURE_KINDS
from kernelpac.datasets.request import ReadingOptions
from kernelpac.jobs.results.result import Result
from kernelpac.notices import InputError, KernelpacWarning, caught

P = ParamSpec("P")
Listener = Callable[[KernelpacWarning], None]

# The jobs' names for arguments of the estimators and the readers.
_RENAMED = {
    "class_weight=balanced": "balanced=True",
    "n_draws": "draws",
    "text_columns": "text",
    "n_clusters": "k",
    "random_state": "seed",
}
_listener: ContextVar[Listener] = ContextVar("notice listener", default=lambda _: None)


def _whole_from(least: int) -> tuple[str, Callable[[Any], bool]]:
    return f"a whole number from {least}", lambda n: isinstance(n, Integral) and int(n) >= least


def _between(low: float, high: float, wanted: str) -> tuple[str, Callable[[Any], bool]]:
    return wanted, lambda x: isinstance(x, Real) and low < float(x) < high


def _one_of(*choices: str) -> tuple[str, Callable[[Any], bool]]:
    return " or ".join(choices), lambda word: word in choices


# What each option must be, unless it has its default. Mistakes are refused before any data is read.
_RULES = {
    "seed": _whole_from(0),
    "k": _whole_from(1),
    "draws": _whole_from(8),
    "confidence": _between(0, 1, "a probability between 0 and 1, such as 0.95"),
    "max_error": _between(0, 1, "a share between 0 and 1, such as 0.02"),
    "coverage": _between(0, 1, "a share between 0 and 1, such as 0.9"),
    "gamma": _between(0, math.inf, "a positive number"),
    "clip": _between(0, math.inf, "a positive number"),
    "kurtosis_bound": _between(math.nextafter(1, 0), math.inf, "a number from 1, which is 3 for a Gaussian"),
    "kernel": _one_of("linear", "gaussian"),
    "regressor": _one_of("additive", "kernel"),
    "export": _one_of("copy", "link"),
    "features": (
        f"{', '.join(FEATURE_KINDS)} or a .npy file",
        lambda x: not isinstance(x, str | PathLike) or x in FEATURE_KINDS or str(x).lower().endswith(".npy"),
    ),
}


@contextmanager
def notices_to(listener: Listener) -> Iterator[None]:
    """Within the block, call ``listener(notice)`` as each of a job's notices arises."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def job(work: Callable[P, Result]) -> Callable[P, Result]:
    """Make ``work`` a job: its warnings become the result's notices, and all speak of the job's options."""
    parameters = inspect.signature(work).parameters
    options = {*parameters, *ReadingOptions.__annotations__}

    @wraps(work)
    def run(*arguments: P.args, **given: P.kwargs) -> Result:
        for name, value in given.items():
            if name not in options:
                raise TypeError(f"{work.__name__}() got an unexpected keyword argument {name!r}")
            default = parameters[name].default if name in _RULES else None
            if name in _RULES and not _RULES[name][1](value) and value not in (default,):
                raise InputError(f"{value!r} will not do:", f"give {{{name}}} {_RULES[name][0]}.")
        notices: dict[str, KernelpacWarning] = {}

        def note(notice: KernelpacWarning) -> None:
            notice = notice.renamed(_RENAMED).limited_to(options)
            if notices.setdefault(str(notice), notice) is notice:
                _listener.get()(notice)

        address: Any = given.get("scheduler")
        try:
            with caught(note), connected(address):
                result = work(*arguments, **given)
        except InputError as error:
            raise error.renamed(_RENAMED).with_traceback(error.__traceback__) from error.__cause__
        for each in (result, *result.parts.values()):
            each.notices = list(notices.values())
        return result

    return run
