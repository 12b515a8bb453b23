"""The commands and their flags. Only the standard library is imported, so that --help is quick."""

import re
from argparse import (
    SUPPRESS,
    Action,
    ArgumentParser,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from functools import cache
from textwrap import fill
from typing import Any, NoReturn, TypeAlias

from kernelpac import __version__
from kernelpac.options import GROUPS, SWITCH, YES_OR_NO, Entry, flag_named, options_of

# A parser or a group of its arguments. argparse has no public name for what they share.
_Section: TypeAlias = Any

# What each command does, then its examples.
_COMMANDS = {
    "demo": ("run all three jobs on scikit-learn's bundled digits", "-o demo"),
    "label": (
        "label a folder by answering the fewest questions, and certify how many labels are wrong",
        "photos",
        "photos --max-error 2% --review 150",
        "new-photos --start-from kernelpac-train",
    ),
    "train": (
        "train a classifier and bound its error on new data",
        "photos",
        "photos --max-error 2%",
        "visits.csv --target outcome --groups patient",
        "train-images-idx3-ubyte.gz --labels train-labels-idx1-ubyte.gz",
    ),
    "predict": (
        "label new data with a saved classifier, regressor or clustering, or score it with a spectrum",
        "kernelpac-train/model.kpac new-photos",
        "kernelpac-train/model.kpac new-visits.csv --id visit",
    ),
    "certify": (
        "bound a saved model's error from labelled data that it has never seen",
        "kernelpac-train/model.kpac fresh-photos --confidence 0.99",
    ),
    "audit": (
        "certify any classifier from a table of its answers on rows that it has never seen",
        "answers.csv --target label --prediction guess",
        "answers.csv --target label --prediction guess --score probability --max-error 2%",
    ),
    "cluster": (
        "find clusters and show a gallery of each",
        "photos",
        "photos -k 10 --export link",
        "customers.xlsx --id customer",
    ),
    "segment": ("partition one photo's pixels into regions, and show which are certified", "shirt.jpg -k 2"),
    "spectrum": (
        "find the principal components of a table or of images, with limits on their eigenvalues",
        "returns.csv --weights portfolios.csv",
        "photos -k 5",
    ),
    "regress": (
        "predict a number from a table's other columns, and bound the error",
        "houses.csv --target price",
        "houses.csv --target price --log-target --coverage 90% --regressor kernel",
        "visits.xlsx --target pressure --groups patient --text ward",
    ),
}


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Before Python 3.14, argparse takes a value such as -1e20 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d|-inf$")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


class _Gather(Action):
    """Join the values of a repeated flag in a list, or in one dict if each is a dict."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: object, option_string: str | None = None
    ) -> None:
        if isinstance(value, dict):
            setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | value)
        else:
            setattr(namespace, self.dest, [*getattr(namespace, self.dest, []), value])


@cache
def build_parser() -> ArgumentParser:
    """The parser. Each flag comes from the table of options, and the command's job has its default."""
    parser = _Parser(
        prog="kernelpac",
        description="Classify, regress, cluster and measure spectra, with a certificate for each answer.",
        epilog="examples:\n  kernelpac demo\n  kernelpac train photos\n  kernelpac cluster --help",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"kernelpac {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, (summary, *examples) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=fill(f"{summary[0].upper()}{summary[1:]}.", 79),
            epilog="example:\n" + "\n".join(f"  kernelpac {name} {example}" for example in examples),
            formatter_class=RawDescriptionHelpFormatter,
            # An abbreviation that works today would break scripts once another flag shares it.
            allow_abbrev=False,
            argument_default=SUPPRESS,
        )
        _add_options(command, name)
        _add_output(command, name)
    commands.choices["certify"].add_argument(
        "--check",
        action="store_true",
        help="exit with 1 if the data contradict the model's own certificate, and 3 if they cannot check it",
    )
    return parser


def _add_options(parser: ArgumentParser, command: str) -> None:
    sections: dict[str | None, _Section] = {None: parser}
    for entry in options_of(command).values():
        if entry.form == "python":
            continue
        if entry.group is not None and entry.group not in sections:
            sections[entry.group] = _new_section(parser, entry.group)
        _add_option(sections[entry.group], entry, command)


def _new_section(parser: ArgumentParser, title: str) -> _Section:
    section = parser.add_argument_group(title, GROUPS[title])
    # Groups of rows come from one place only.
    return section.add_mutually_exclusive_group() if title == "groups" else section


def _add_option(section: _Section, entry: Entry, command: str) -> None:
    kind = entry.kind
    name = entry.name if entry.form == "positional" else flag_named(entry.name)
    text = re.sub(r"\{(\w+)\}", lambda match: flag_named(match[1]), entry.helps[command])
    # argparse takes a percent sign for a placeholder.
    text = text.replace("%", "%%")
    if kind is SWITCH:
        section.add_argument(name, help=text, action="store_true")
        return
    if kind is YES_OR_NO:
        section.add_argument(name, help=text, action=BooleanOptionalAction)
        return
    settings: dict[str, object] = {"help": text}
    if entry.form == "required":
        settings["required"] = True
    elif entry.form == "repeated":
        settings["action"] = _Gather
        settings["help"] = f"{text}; may be repeated"
    elif entry.form == "bare":
        settings["nargs"] = "?"
        settings["const"] = kind.choices[0] if kind.choices else True
    section.add_argument(name, type=kind.parse, metavar=kind.metavar, choices=kind.choices, **settings)


def _add_output(parser: ArgumentParser, command: str) -> None:
    group = parser.add_argument_group("output")
    folder = f"kernelpac-{command}"
    resumes = command == "label"
    default = f"{folder}; work that it holds is resumed" if resumes else f"a new folder, {folder}"
    group.add_argument("-o", "--output", metavar="DIR", help=f"folder for the results (default: {default})")
    if not resumes:
        group.add_argument("--force", action="store_true", help="replace earlier results in that folder")
        group.add_argument("--excel", action="store_true", help="mark CSV files so that Excel shows accents")
    group.add_argument("--json", action="store_true", help="print result.json in place of the summary")
    group.add_argument("--quiet", action="store_true", help="show no progress")
