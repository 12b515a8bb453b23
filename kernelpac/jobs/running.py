"""What every job does around its own work: check the options, collect the notices, reach the cluster."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, cast

from kernelpac.blocks.scheduler import connected
from kernelpac.blocks.warning_filters import filters_kept
from kernelpac.datasets.request import ReadingOptions
from kernelpac.jobs.results.inputs import inputs_of
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.transform_output import transforms_give_arrays
from kernelpac.notices import InputError, KernelpacWarning, caught
from kernelpac.options import documented, options_of

P = ParamSpec("P")

# The jobs' names for arguments of the estimators and the readers.
_RENAMED = {
    "class_weight=balanced": "balanced=True",
    "n_draws": "draws",
    "text_columns": "text",
    "n_clusters": "k",
    "random_state": "seed",
}


def job(work: Callable[P, Result]) -> Callable[P, Result]:
    """Make ``work`` a job: the table of options checks and documents it, and its result has its notices."""
    name = work.__name__
    defaults = _defaults(work)

    @wraps(work)
    def run(*arguments: P.args, **keywords: P.kwargs) -> Result:
        options = dict(zip(defaults, arguments, strict=False)) | keywords
        # Mistakes are refused before any data is read.
        _check_options(name, options, defaults)
        inputs = inputs_of(name, options)
        try:
            with (
                filters_kept(),
                _collected_notices(defaults) as notices,
                connected(cast(str | None, options.get("scheduler"))),
                transforms_give_arrays(options.get("start_from", options.get("model"))),
            ):
                result = work(*arguments, **keywords)
        except InputError as error:
            renamed = error.renamed(_RENAMED)
            # Its notes stay, and what it carries, such as the answers given so far.
            renamed.__dict__ = vars(error) | vars(renamed)
            raise renamed.with_traceback(error.__traceback__) from error.__cause__
        for part in (result, *result.parts.values()):
            part.notices = list(notices)
            part.inputs = inputs
        return result

    run.__doc__ = _docstring(work)
    return run


def _defaults(work: Callable[..., Result]) -> dict[str, object]:
    """Every option of the job, with its default. ``**reading`` stands for all of `ReadingOptions`."""
    defaults: dict[str, object] = {}
    for name, parameter in inspect.signature(work).parameters.items():
        if name == "reading":
            defaults |= dict.fromkeys(ReadingOptions.__annotations__)
        else:
            defaults[name] = parameter.default
    return defaults


def _docstring(work: Callable[..., Result]) -> str:
    """The job's own docstring, with its parameters from the table of options."""
    names = inspect.signature(work).parameters
    parameters = documented(work.__name__, [name for name in names if name != "reading"])
    if "reading" in names:
        parameters += "\n**reading\n    How to read the data: see `ReadingOptions`."
    summary, *sections = re.split(r"\n\n(?=Returns\n---)", inspect.getdoc(work) or "")
    return "\n\n".join([summary, f"Parameters\n----------\n{parameters}", *sections])


def _check_options(job_name: str, options: Mapping[str, object], defaults: Mapping[str, object]) -> None:
    entries = options_of(job_name)
    for name, value in options.items():
        if name not in defaults:
            raise TypeError(f"{job_name}() got an unexpected keyword argument {name!r}")
        if name not in entries or entries[name].kind.allows(value):
            continue
        # A default, such as None, may lie outside the option's kind.
        if value not in (defaults[name],):
            raise InputError(f"{value!r} will not do:", f"give {{{name}}} {entries[name].kind.wanted}.")


@contextmanager
def _collected_notices(options: Collection[str]) -> Iterator[Collection[KernelpacWarning]]:
    """The block's notices, each once, in the words of a job with these ``options``.

    Whoever listened before, such as the terminal, still hears each as it comes.
    """
    notices: dict[str, KernelpacWarning] = {}

    def collect(notice: KernelpacWarning) -> None:
        notice = notice.renamed(_RENAMED).limited_to(options)
        if str(notice) in notices:
            return
        notices[str(notice)] = notice
        if outer_listener is not None:
            outer_listener(notice)

    with caught(collect) as outer_listener:
        yield notices.values()
