"""The entry point: parse the flags, run one job, and print its result or one line about its failure."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, cast

import kernelpac
from kernelpac.cli.parser import build_parser

if TYPE_CHECKING:
    from kernelpac.jobs.results.result import Result

# The exit codes.
CONTRADICTED = 1
BAD_INPUT = 2
NOT_CHECKED = 3
# As a shell reports a program that Ctrl+C ended.
INTERRUPTED = 130

# Importing SciPy and pandas makes many objects and no garbage. At Python's own threshold, looking for it
# takes a tenth of the time.
_GC_THRESHOLD = 100_000

_REMEDIES = {
    errno.ENOENT: "Check the path.",
    errno.EACCES: "Check its permissions.",
    errno.EPERM: "Check its permissions.",
    errno.EISDIR: "Give a file.",
    errno.ENOSPC: "Free some space, or choose another folder with -o.",
    errno.EADDRINUSE: "Choose another --port.",
    errno.EROFS: "Choose another folder with -o.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name or a γ that the terminal cannot encode must not undo a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    options = vars(parser.parse_args(argv))
    command = options.pop("command")
    if command is None:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    gc.set_threshold(_GC_THRESHOLD)
    # Python would search all those objects again as it exits, just before the system frees them anyway.
    atexit.register(gc.freeze)
    code = 0
    try:
        text, code = _run(command, **options)
        print(text, flush=True)
    except KeyboardInterrupt:
        print("kernelpac: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError) as error:
        print(f"kernelpac {command}: error: {_explanation(error, options.get('data'))}", file=sys.stderr)
        return BAD_INPUT
    return code


def _run(
    command: str,
    output: str | None = None,
    force: bool = False,
    excel: bool = False,
    json: bool = False,
    quiet: bool = False,
    check: bool = False,
    **options: object,
) -> tuple[str, int]:
    """Run the job and save its result. Returns the text to print and the exit code."""
    # Imported here, so that --help does not wait for NumPy.
    from kernelpac.cli.console import flag_of, on_terminal
    from kernelpac.jobs.results.inputs import inputs_of
    from kernelpac.jobs.results.output_folder import OutputFolder
    from kernelpac.jobs.results.result import json_text, save_in

    if command == "label":
        # It checks its own folder, where it keeps the answers as they come.
        with on_terminal(quiet=quiet):
            result = _job(command)(output=output, **options)
            folder = result.save(output, spelling=flag_of)
    else:
        # A folder that cannot take the results is refused before the work.
        inputs = inputs_of(command, options)
        export = cast(str | None, options.get("export"))
        checked = OutputFolder.checked(output, command, force=force, inputs=inputs, export=export)
        with on_terminal(quiet=quiet):
            result = _job(command)(**options)
            folder = save_in(checked, result, flag_of, excel=excel)
    text = json_text(result) if json else result.summary(folder)
    code = _code_of_check(result) if check else 0
    return text, code


def _code_of_check(result: "Result") -> int:
    """A check that could not have failed must not pass for one that did not."""
    verdict = result.details["verdict"]
    if verdict == "contradicted":
        return CONTRADICTED
    if verdict == "undecided" and (not result.details["checks"] or result.certificate.vacuous):
        return NOT_CHECKED
    return 0


def _job(command: str) -> Callable[..., "Result"]:
    """The command's function. Only its own imports are paid for."""
    module = import_module("kernelpac.jobs.demo") if command == "demo" else kernelpac
    return getattr(module, command)


def _explanation(error: Exception, data: str | None) -> str:
    from kernelpac.cli.console import one_line

    if isinstance(error, MemoryError):
        return f"{data or 'The work'} does not fit in memory. Use fewer rows, or free some memory."
    if isinstance(error, OSError) and error.errno:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. {_REMEDIES.get(error.errno, 'Check the path and the disk.')}"
    return one_line(error)
