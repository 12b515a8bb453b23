"""The entry point: parse the arguments, run one command, and turn failures into one message."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from kernelpac.cli.errors import explained
from kernelpac.cli.parser import build_parser

BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name or a γ that the terminal cannot encode must not undo a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    try:
        print(_run(args), flush=True)
    except KeyboardInterrupt:
        print("kernelpac: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError) as error:
        print(f"kernelpac {args.command}: error: {explained(error, args.data)}", file=sys.stderr)
        return BAD_INPUT
    return 0


def _run(args: Namespace) -> str:
    # Imported here, so that --help does not wait for NumPy.
    from kernelpac.cli.console import notices, progress_bars
    from kernelpac.cli.outcome import json_text
    from kernelpac.cli.output_folder import OutputFolder
    from kernelpac.cli.scheduler import connected

    others = [getattr(args, flag, None) for flag in ("labels", "groups")]
    output = OutputFolder.checked(args.output, args.command, force=args.force, data=args.data, others=others)
    command = import_module(f"kernelpac.cli.{args.command}")
    with progress_bars(quiet=args.quiet) as say, notices(say) as noticed, connected(args.scheduler):
        outcome = command.run(args)
        with output.staged() as staging:
            result = outcome.write(staging, noticed)
    return json_text(result) if args.json else outcome.summary(output.path)
