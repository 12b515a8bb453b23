"""The commands and their flags. Only the standard library is imported, so that --help is quick."""

import re
from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter
from textwrap import fill
from typing import Any, NoReturn

from kernelpac import __version__

_COLUMNS = "A COLUMN is a name, a number from 0, or last."


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Before Python 3.14, argparse takes a value such as -1e20 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d|-inf$")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


class _Merge(Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | values)


def build_parser() -> ArgumentParser:
    """The parser. Each flag is an option of the command's job, which has the defaults and checks."""
    parser = _Parser(
        prog="kernelpac",
        description="Classify, regress, cluster and measure spectra, with a certificate for each answer.",
        epilog="examples:\n  kernelpac demo\n  kernelpac train photos\n  kernelpac cluster --help",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"kernelpac {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")

    demo = _command(commands, "demo", "run all three jobs on scikit-learn's bundled digits", "-o demo")
    _add_fitting(demo)

    train = _command(
        commands,
        "train",
        "train a classifier and bound its error on new data",
        "photos",
        "photos --max-error 2%",
        "visits.csv --target outcome --groups patient",
        "train-images-idx3-ubyte.gz --labels train-labels-idx1-ubyte.gz",
    )
    _add_data(train, labels=True)
    _add_groups(train)
    promises = train.add_argument_group("promises", "Each P is a share, such as 0.02 or 2%.")
    promises.add_argument(
        "--max-error", type=share, metavar="P", help="accept only answers of which at most P are wrong"
    )
    promises.add_argument(
        "--min-recall",
        type=class_and_share,
        action=_Merge,
        metavar="CLASS=P",
        help="find at least P of this class; may be repeated",
    )
    promises.add_argument(
        "--coverage", type=share, metavar="P", help="give sets that hold the true class this often"
    )
    promises.add_argument(
        "--coverage-by-class", action="store_true", help="meet --coverage within every class"
    )
    train.add_argument(
        "--unlabelled",
        nargs="?",
        const=True,
        metavar="DATA",
        help="items without labels, to learn the kernel from; alone, those of the data that have none",
    )
    train.add_argument(
        "--balanced", action="store_true", help="weigh all classes alike in training, however rare"
    )
    train.add_argument(
        "--certificate",
        choices=("auto", "holdout", "margin", "prior", "none"),
        help="how the error is bounded; none trains on every row (default: auto)",
    )
    train.add_argument(
        "--no-margin-bound", action="store_true", help="skip the companion model that shows Catoni's bound"
    )
    _add_fitting(train)

    predict = _command(
        commands,
        "predict",
        "label new data with a saved classifier, regressor or clustering",
        "kernelpac-train/model.kpac new-photos",
        "kernelpac-train/model.kpac new-visits.csv --id visit",
    )
    predict.add_argument("model", metavar="MODEL", help="a model.kpac written by train, regress or cluster")
    _add_data(predict, labels=False)
    _add_embeddings(predict)

    certify = _command(
        commands,
        "certify",
        "bound a saved model's error from labelled data that it has never seen",
        "kernelpac-train/model.kpac fresh-photos --confidence 0.99",
    )
    certify.add_argument("model", metavar="MODEL", help="a model.kpac written by train or regress")
    _add_data(certify, labels=True)
    _add_embeddings(certify)
    _add_groups(certify)
    _add_confidence(certify)
    certify.add_argument(
        "--check", action="store_true", help="exit with 1 if the data contradict the model's own certificate"
    )

    audit = _command(
        commands,
        "audit",
        "certify any classifier from a table of its answers on rows that it has never seen",
        "answers.csv --target label --prediction guess",
        "answers.csv --target label --prediction guess --score probability --max-error 0.02",
    )
    audit.add_argument(
        "data", metavar="TABLE", help="a CSV, TSV, xlsx or Parquet table with a row for each item"
    )
    columns = audit.add_argument_group("tables", _COLUMNS)
    columns.add_argument("--target", metavar="COLUMN", required=True, help="the true classes")
    columns.add_argument("--prediction", metavar="COLUMN", required=True, help="the model's answers")
    columns.add_argument("--score", metavar="COLUMN", help="a number that is higher for surer answers")
    _add_table_reading(columns)
    audit.add_argument(
        "--max-error",
        type=float,
        metavar="P",
        help="find a score from which at most this share of answers is wrong",
    )
    _add_groups(audit, images=False)
    _add_seed(audit)
    _add_confidence(audit)

    cluster = _command(
        commands,
        "cluster",
        "find clusters and show a gallery of each",
        "photos",
        "photos -k 10 --export link",
        "customers.xlsx --id customer",
    )
    _add_data(cluster, labels=True)
    _add_groups(cluster)
    cluster.add_argument(
        "--review", type=int, metavar="N", help="leave N random images out, to label them in the report"
    )
    cluster.add_argument("-k", type=count_or_auto, metavar="N", help="number of clusters (default: auto)")
    cluster.add_argument(
        "--export", choices=("copy", "link"), help="fill a folder for each cluster with copies or links"
    )
    cluster.add_argument(
        "--stability", action="store_true", help="bound stability with all items, not at most 15,000"
    )
    _add_fitting(cluster)

    segment = _command(
        commands,
        "segment",
        "partition one photo's pixels into regions, and show which are certified",
        "shirt.jpg -k 2",
    )
    segment.add_argument("photo", metavar="PHOTO", help="an image file")
    segment.add_argument("-k", type=count_or_auto, metavar="N", help="number of regions (default: auto)")
    segment.add_argument(
        "--draws", type=int, metavar="N", help="pixels drawn to find and certify them (default: up to 20000)"
    )
    _add_seed(segment)
    _add_confidence(segment)

    spectrum = _command(
        commands,
        "spectrum",
        "estimate the leading eigenvalues of a covariance or a kernel, with intervals",
        "returns.csv --weights portfolios.csv",
        "photos -k 5",
    )
    _add_data(spectrum, labels=False)
    _add_groups(spectrum)
    spectrum.add_argument(
        "-k", type=int, metavar="N", help="number of eigenvalues (default: 10, or all if fewer)"
    )
    spectrum.add_argument(
        "--kernel",
        choices=("linear", "gaussian"),
        help="linear gives the covariance (default: linear for rows, gaussian for images)",
    )
    spectrum.add_argument(
        "--kurtosis-bound",
        type=float,
        metavar="K",
        help="linear: a limit on the kurtosis in every direction, 3 for a Gaussian (default: estimated)",
    )
    spectrum.add_argument(
        "--gamma",
        type=float,
        metavar="G",
        help="gaussian: G in exp(-G |x - y|^2) (default: chosen from the data)",
    )
    spectrum.add_argument(
        "--standardize",
        action="store_true",
        help="scale the columns, by a pilot of rows that is then left out",
    )
    spectrum.add_argument(
        "--ordered",
        action=BooleanOptionalAction,
        help="whether the rows are a time series (default: if dates are in order)",
    )
    spectrum.add_argument(
        "--weights",
        metavar="FILE",
        help="a table of portfolios or other combinations, to limit their standard deviations",
    )
    _add_fitting(spectrum)

    regress = _command(
        commands,
        "regress",
        "predict a number from a table's other columns, and bound the error",
        "houses.csv --target price",
        "houses.csv --target price --log-target --coverage 0.9 --regressor kernel",
        "visits.xlsx --target pressure --groups patient --text ward",
    )
    _add_data(regress, labels=True, images=False)
    _add_groups(regress, images=False)
    regress.add_argument(
        "--regressor",
        choices=("additive", "kernel"),
        help="additive selects columns and draws their effects; kernel fits interactions (default: additive)",
    )
    regress.add_argument(
        "--coverage", type=float, metavar="P", help="certify intervals that hold this share of new targets"
    )
    regress.add_argument(
        "--log-target",
        action="store_true",
        help="model the logarithm of a positive target, such as a price; answers stay in its units",
    )
    regress.add_argument(
        "--certificate",
        choices=("auto", "holdout", "none"),
        help="none trains on every row (default: auto, which is holdout)",
    )
    regress.add_argument(
        "--clip",
        type=float,
        metavar="C",
        help="the most that one squared error counts for (default: 16 times the noise variance)",
    )
    regress.add_argument(
        "--draws", type=int, metavar="N", help="draws kept from each chain; more help them mix"
    )
    _add_seed(regress)
    _add_confidence(regress)

    for command in (train, certify, cluster, spectrum):
        command.add_argument(
            "--no-copy-detection",
            action="store_true",
            help="count each image as a draw of its own, even if it is a copy of another",
        )
    for command in commands.choices.values():
        if command is not segment:
            command.add_argument(
                "--scheduler", metavar="ADDRESS", help="work on this Dask cluster (default: on this machine)"
            )
        _add_output(command)
    return parser


def _command(commands: Any, name: str, summary: str, *examples: str) -> ArgumentParser:
    return commands.add_parser(
        name,
        help=summary,
        description=fill(f"{summary[0].upper()}{summary[1:]}.", 79),
        epilog="example:\n" + "\n".join(f"  kernelpac {name} {example}" for example in examples),
        formatter_class=RawDescriptionHelpFormatter,
        # An abbreviation that works today would break scripts once another flag shares it.
        allow_abbrev=False,
        argument_default=SUPPRESS,
    )


def _add_data(parser: ArgumentParser, *, labels: bool, images: bool = True) -> None:
    classes = " (sub-folders are classes)" if labels else ""
    folder = f"a folder of images{classes}, " if images else ""
    parser.add_argument(
        "data",
        metavar="DATA",
        help=f"{folder}a CSV, TSV, xlsx or Parquet table, a .npy or .npz array, or an IDX file",
    )
    parser.add_argument("--key", help="the array to take from a .npz file")
    if labels and images:
        parser.add_argument(
            "--parts",
            action=BooleanOptionalAction,
            help="whether the sub-folders are parts, as train/ and val/ are (default: as they look)",
        )
    table = parser.add_argument_group("tables", _COLUMNS)
    if labels:
        parser.add_argument(
            "--labels",
            metavar="FILE",
            help="for an array, a file with a label for each row"
            + "; for a folder, a table of paths and labels" * images,
        )
        table.add_argument("--target", metavar="COLUMN", help="the labels, which are never a feature")
    _add_table_reading(table)


def _add_table_reading(table: Any) -> None:
    table.add_argument("--id", metavar="COLUMN", help="what names each row in the results")
    repeated: dict[str, Any] = {"metavar": "COLUMN", "action": "append"}
    table.add_argument("--ignore", **repeated, help="leave a column out; may be repeated")
    table.add_argument("--text", **repeated, help="read a column as text, not numbers; may be repeated")
    table.add_argument(
        "--missing",
        metavar="VALUE",
        action="append",
        help="a value that stands for a gap, such as -999; COLUMN=VALUE for one column; may be repeated",
    )
    table.add_argument(
        "--header", action=BooleanOptionalAction, help="whether the first row names the columns"
    )
    table.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    table.add_argument("--delimiter", metavar="C", help="what parts the cells: one character, tab or space")
    table.add_argument("--encoding", metavar="NAME", help="such as utf-8, utf-16 or cp1252")
    table.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 0")


def _add_groups(parser: ArgumentParser, *, images: bool = True) -> None:
    about = "Items that belong together, such as those of one patient, count as one draw."
    either = parser.add_argument_group("groups", about).add_mutually_exclusive_group()
    either.add_argument(
        "--groups", metavar="COLUMN", help="the column of groups; for an array, a file with one for each row"
    )
    if images:
        either.add_argument(
            "--group-by-folder", action="store_true", help="each sub-folder below the class is a group"
        )


def _add_fitting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--features",
        metavar="KIND",
        help="how images are described: gradients, pixels, pretrained, or FILE.npy with a row for each image "
        "in sorted path order (default: auto, which is pretrained for photos if installed, else gradients)",
    )
    parser.add_argument(
        "--model",
        metavar="NAME_OR_FOLDER",
        help="the pretrained model, on huggingface.co or on disk (default: facebook/dinov2-small)",
    )
    _add_seed(parser)
    _add_confidence(parser)


def _add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, metavar="N", help="random seed (default: 0)")


def _add_embeddings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--features",
        metavar="FILE.npy",
        help="for a model fitted on your own embeddings, a row for each image in sorted path order",
    )


def _add_confidence(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--confidence",
        type=float,
        metavar="P",
        help="the certificate is true with at least this probability (default: 0.95)",
    )


def _add_output(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    default = parser.prog.replace(" ", "-")
    group.add_argument(
        "-o", "--output", metavar="DIR", help=f"folder for the results (default: a new folder, {default})"
    )
    group.add_argument("--force", action="store_true", help="replace earlier results in that folder")
    group.add_argument("--excel", action="store_true", help="mark CSV files so that Excel shows accents")
    group.add_argument("--json", action="store_true", help="print result.json in place of the summary")
    group.add_argument("--quiet", action="store_true", help="show no progress")


def share(text: str) -> float:
    """A number such as 0.02 or 2%."""
    return float(f"{text[:-1]}e-2" if text.endswith("%") else text)


def class_and_share(text: str) -> dict[str, float]:
    """CLASS=P, where the class may itself hold an equals sign."""
    name, value = text.rsplit("=", 1)
    return {name: share(value)}


def count_or_auto(text: str) -> int | str:
    """The value of -k. argparse shows this function's name when it refuses one."""
    return text if text == "auto" else int(text)
