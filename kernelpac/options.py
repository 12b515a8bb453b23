"""Each option of the jobs, once: its name, type, rule and help, for Python and the shell alike.

A job's signature has the defaults. Only the standard library is imported, so that --help is quick.
"""

import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from os import PathLike
from textwrap import fill
from typing import NamedTuple

FEATURE_KINDS = ("auto", "gradients", "pixels", "pretrained", "combined")


class Kind(NamedTuple):
    """The values that an option takes: how they are documented, typed in a shell and checked.

    Attributes
    ----------
    python : str
        The type, as a docstring gives it.
    metavar, parse, choices
        For argparse.
    wanted : str
        What a refusal asks for, if ``allows`` rejects a value.
    """

    python: str
    metavar: str | None = None
    parse: Callable[[str], object] = str
    wanted: str = ""
    allows: Callable[[object], bool] = lambda _: True
    choices: tuple[str, ...] | None = None


class Entry:
    """One option of some ``jobs``. A keyword gives one more job its own help. Braces mark other options.

    Its ``form`` in a shell is "flag", "required", "positional", "repeated", "bare" if it needs no value, or
    "python" if it has no flag of its own.
    If its kind can be a path, it is an input, which results never replace.
    """

    def __init__(self, name: str, kind: Kind, jobs: str = "", help: str = "", group: str | None = None,
                 form: str = "flag", **own_help: str) -> None:  # fmt: skip
        self.name = name
        self.kind = kind
        self.group = group
        self.form = form
        self.helps = dict.fromkeys(jobs.split(), help) | own_help


# argparse shows the names of these functions when it refuses a value.
def share(text: str) -> float:
    """A number such as 0.02 or 2%."""
    return float(f"{text[:-1]}e-2" if text.endswith("%") else text)


def class_and_share(text: str) -> dict[str, float]:
    """CLASS=P, where the class may itself hold an equals sign."""
    name, value = text.rsplit("=", 1)
    return {name: share(value)}


def count_or_auto(text: str) -> int | str:
    """A whole number, or the word auto."""
    return text if text == "auto" else int(text)


def comma_separated(text: str) -> list[str]:
    """Names such as cat,dog."""
    return text.split(",")


def _is_list_of_texts(value: object) -> bool:
    # A set has no fixed order, so the same seed would not give the same result.
    if isinstance(value, str | set | frozenset) or not isinstance(value, Collection):
        return False
    return all(isinstance(each, str) for each in value)


def _whole_from(least: int) -> Kind:
    wanted = f"a whole number from {least}"
    return Kind("int", "N", int, wanted, lambda n: isinstance(n, Integral) and int(n) >= least)


def _above(low: float, metavar: str, wanted: str = "a positive number", below: float = math.inf) -> Kind:
    return Kind("float", metavar, float, wanted, lambda x: isinstance(x, Real) and low < float(x) < below)


def _share(example: float, noun: str = "share") -> Kind:
    return _above(0, "P", f"a {noun} between 0 and 1, such as {example}", below=1)._replace(parse=share)


def _one_of(*words: str) -> Kind:
    # Python callers may write None for "none".
    allowed = (*words, None) if "none" in words else words
    quoted = " or ".join(f'"{word}"' for word in words)
    return Kind(quoted, wanted=" or ".join(words), allows=allowed.__contains__, choices=words)


def _names_features(value: object) -> bool:
    if not isinstance(value, str | PathLike):
        # An array is checked when it is read.
        return True
    return value in FEATURE_KINDS or str(value).lower().endswith(".npy")


# A flag that turns something on.
SWITCH = Kind("bool")
# A flag with a --no- form too. Without either, the job decides.
YES_OR_NO = Kind("bool or None")
_DATA = Kind("path, DataFrame or array", "DATA")
_COLUMN = Kind("str or int", "COLUMN")
_COLUMNS = Kind("column, or list of columns", "COLUMN")
_NAMES = Kind("list of str", "A,B,C", comma_separated, "a list of names, in words", _is_list_of_texts)
_FEATURES = Kind(
    "str, array or path", "KIND", str, f"{', '.join(FEATURE_KINDS)} or a .npy file", _names_features
)

# The jobs that share an option.
_READ_ANY = "label train predict certify cluster spectrum regress"
_READ_TABLES = f"{_READ_ANY} audit"
_LABELLED_IMAGES = "train certify cluster"
_IMAGE_DRAWS = f"{_LABELLED_IMAGES} spectrum"
_FIT_IMAGES = "demo label train cluster spectrum"
_SEEDED = f"{_FIT_IMAGES} segment regress"
_FILES = "a CSV, TSV, xlsx or Parquet table, a .npy or .npz array, or an IDX file"

# The sections of --help, each with its opening line.
GROUPS = {
    "tables": "A COLUMN is a name, a number from 0, or last.",
    "groups": "Items that belong together, such as those of one patient, count as one draw.",
    "promises": "Each P is a share, such as 0.02 or 2%.",
}

# In the order of --help. A name has two entries only where it takes different values.
# fmt: off
OPTIONS = (
    Entry("model", Kind("Result, estimator or path", "MODEL"), form="positional",
          predict="a model.kpac written by train, regress, cluster or spectrum, or its folder",
          certify="a model.kpac written by train or regress, or the folder that holds it"),
    Entry("data", _DATA, _LABELLED_IMAGES, f"a folder of images (sub-folders are classes), {_FILES}",
          form="positional", regress=_FILES,
          label=f"a folder of images, {_FILES}",
          predict=f"a folder of images, {_FILES}", spectrum=f"a folder of images, {_FILES}"),
    Entry("data", Kind("path or DataFrame", "TABLE"), "audit", "a CSV, TSV, xlsx or Parquet table with a "
          "row for each item; no row may have helped to fit or choose the model",
          form="positional"),
    Entry("photo", Kind("path, array or Pillow image", "PHOTO"), "segment", "one image",
          form="positional"),
    Entry("ask", Kind("callable", wanted="a function", allows=callable), "label", "gets a list of items and "
          "returns an answer for each: a class, None to skip, or an empty text for junk (default: "
          "a page asks)",
          form="python"),
    Entry("output", Kind("path"), "label", "a folder whose labels.csv is resumed, and kept current "
          "(default: kernelpac-label for the page, and else none)", form="python"),
    Entry("key", Kind("str", "KEY"), _READ_ANY, "the array to take from a .npz file"),
    Entry("parts", YES_OR_NO, f"{_LABELLED_IMAGES} label",
          "whether the sub-folders are parts, as train/ and val/ are (default: as they look)"),
    Entry("labels", _DATA._replace(metavar="FILE"), _LABELLED_IMAGES,
          "for an array, a label for each row; for a folder, a table of paths and labels",
          regress="for an array, the number to predict for each row",
          label="an earlier labels.csv to resume, or a table of items and your labels"),

    Entry("target", _COLUMN, _LABELLED_IMAGES, "the labels, which are never a feature", "tables",
          regress="the numbers to predict", label="a column that is no feature"),
    Entry("target", _COLUMN, "audit", "the true classes", "tables", "required"),
    Entry("prediction", _COLUMN, "audit", "the model's answers; a gap counts as an error",
          "tables", "required"),
    Entry("score", _COLUMN, "audit", "a number, in any units, that is higher for surer answers", "tables"),
    Entry("id", _COLUMN, _READ_TABLES, "what names each row in the results", "tables"),
    Entry("ignore", _COLUMNS, _READ_TABLES, "leave a column out", "tables", "repeated"),
    Entry("text", _COLUMNS, _READ_TABLES, "read a column as text, not numbers", "tables", "repeated"),
    Entry("missing", Kind("number, str, list, or dict by column", "VALUE"), _READ_TABLES,
          "a value that stands for a gap; COLUMN=VALUE for one column; none keeps far codes such as -999",
          "tables", "repeated"),
    Entry("header", YES_OR_NO, _READ_TABLES, "whether the first row names the columns", "tables"),
    Entry("decimal", _one_of(".", ",")._replace(metavar="MARK", wanted="'.' or ','"), _READ_TABLES,
          "the decimal mark: a point or a comma", "tables"),
    Entry("delimiter", Kind("str", "C"), _READ_TABLES, "what parts the cells: one character, tab or space",
          "tables"),
    Entry("encoding", Kind("str", "NAME"), _READ_TABLES, "such as utf-8, utf-16 or cp1252", "tables"),
    Entry("sheet", Kind("str or int", "NAME"), _READ_TABLES, "a workbook's sheet, by name or number from 0",
          "tables"),

    Entry("groups", Kind("str, array or path", "COLUMN"), f"{_IMAGE_DRAWS} audit regress label",
          "the column of groups, each of which is one draw; for an array, a group for each row", "groups"),
    Entry("group_by_folder", SWITCH, f"{_IMAGE_DRAWS} label",
          "each sub-folder below the class is a group; in cluster "
          "and spectrum, each first-level one if none is so deep", "groups"),
    Entry("assume_independent", SWITCH, f"{_IMAGE_DRAWS} audit regress", "take the rows as they are, and "
          "look for no copies, unnamed groups or series; the certificate says so", "groups"),
    Entry("ordered", YES_OR_NO, "train regress certify audit", "whether the rows are a series, in the order "
          "of their dates or else of the file (default: if rows near in time are alike)", "groups"),

    Entry("max_error", _share(0.02), group="promises",
          label="stop once at most this share of the labels can be wrong (default: 0.05)",
          train="accept only answers of which at most this share is wrong",
          audit="find a threshold of {score} from which at most this share of answers is wrong"),
    Entry("min_recall", Kind("dict from class to float", "CLASS=P", class_and_share), "train",
          "find at least this share of a class", "promises", "repeated"),
    Entry("coverage", _share(0.9), group="promises", train="give sets that hold the true class this often",
          regress="certify intervals that hold this share of new targets"),
    Entry("by", _COLUMN, "train certify audit", "give limits, and meet the targets, within each "
          "subgroup that this column names", "promises"),
    Entry("coverage_by_class", SWITCH, "train", "meet {coverage} within every class", "promises"),

    Entry("unlabelled", Kind("path, DataFrame, array or True", "DATA"), "train", "items without labels, to "
          "learn the kernel from; alone (True in Python), those of the data that have none", form="bare"),
    Entry("balanced", SWITCH, "train", "weigh all classes alike in training, however rare"),
    Entry("certificate", _one_of("auto", "holdout", "margin", "prior", "none"), "train",
          "how the error is bounded; none trains on every row (default: auto)"),
    Entry("no_margin_bound", SWITCH, "train", "skip the companion model that shows Catoni's bound"),

    Entry("k", _whole_from(1)._replace(python='"auto" or int', parse=count_or_auto),
          cluster="number of clusters (default: auto)",
          segment="number of regions, which need not be connected (default: auto, the clearest from 2)"),
    Entry("classes", _NAMES,
          cluster="the names of the photos' classes, in English; they set {k}, and name the clusters",
          label="the classes to begin with; for photos, English names also give the first guesses"),
    Entry("start_from", Kind("Result, estimator or path", "MODEL"), "label", "begin with the classes and "
          "guesses of a classifier: a model.kpac written by train, or the folder that holds it"),
    Entry("review", _whole_from(0), "cluster", "leave this many random images out, to label them in the "
          "report; train then bounds its error on those labels alone",
          label="also ask about this many random images, on which train then bounds its error"),
    Entry("budget", _whole_from(0), "label", "the most answers to ask for in this run"),
    Entry("port", _whole_from(0)._replace(wanted="a port up to 65535", allows=range(2**16).__contains__),
          "label", "the page's port (default: 0, which is any free one)"),
    Entry("no_browser", SWITCH, "label", "only print the page's address"),
    Entry("export", _one_of("copy", "link"), "cluster",
          "on saving, fill a folder for each cluster with copies of its images, or links to them"),
    Entry("stability", SWITCH, "cluster",
          "bound how often two fits disagree with all items, not at most 15,000"),

    Entry("k", _whole_from(1), "spectrum",
          "number of eigenvalues, at most 1,000 (default: 10, or all if fewer)"),
    Entry("kernel", _one_of("linear", "gaussian"), "spectrum",
          "linear gives the covariance (default: linear for rows, gaussian for images)"),
    Entry("kurtosis_bound", _above(math.nextafter(1, 0), "K", "a number from 1, which is 3 for a Gaussian"),
          "spectrum", "a limit on the kurtosis in every direction, 3 for a Gaussian; implies linear "
          "(default: none, and the farthest rows are capped)"),
    Entry("gamma", _above(0, "G"), "spectrum",
          "G in the kernel exp(-G |x - y|^2); implies gaussian (default: chosen from the data)"),
    Entry("center", SWITCH, "spectrum", "centre the kernel, as kernel PCA does; implies gaussian"),
    Entry("standardize", SWITCH, "spectrum", "scale the columns; linear then gives the correlation matrix"),
    Entry("shrinkage", _one_of("auto", "none"), "spectrum", "steady the estimate, for few rows or for a "
          "portfolio of least variance; alone it means auto; implies linear", form="bare"),
    Entry("ordered", YES_OR_NO, "spectrum", "whether the rows are a time series, so that the limits are "
          "about their period; implies linear (default: if dates are in order)"),
    Entry("weights", Kind("path, DataFrame, dict or array", "FILE"), "spectrum", "a table of portfolios or "
          "other combinations, to limit their standard deviations; implies linear"),

    Entry("regressor", _one_of("additive", "kernel"), "regress",
          "additive selects columns and draws their effects; kernel fits interactions (default: additive, "
          "or kernel where additive explains little and kernel does better)"),
    Entry("log_target", SWITCH, "regress",
          "model the logarithm of a positive target, such as a price; answers stay in its units"),
    Entry("certificate", _one_of("auto", "holdout", "none"), "regress",
          "none trains on every row (default: auto, which is holdout)"),
    Entry("clip", _above(0, "C"), "regress",
          "the most that one squared error counts for (default: 16 times the noise variance)"),
    Entry("draws", _whole_from(8), regress="draws kept from each chain of the additive regressor; more help "
          "them mix", segment="pixels drawn to find and certify the regions (default: up to 20000)"),

    Entry("features", _FEATURES, _FIT_IMAGES, "how images are described: gradients, pixels, pretrained, "
          "combined, or FILE.npy with a row for each image in sorted path order (default: auto, which is "
          "gradients for small drawings and the best of pretrained, gradients and both for photos)"),
    Entry("features", _FEATURES._replace(python="array or path", metavar="FILE.npy"), "predict certify",
          "for a model fitted on your own embeddings, a row for each image in sorted path order"),
    Entry("model", Kind("str or path", "NAME_OR_FOLDER"), _FIT_IMAGES,
          "the pretrained model, on huggingface.co or on disk (default: facebook/dinov2-small)"),
    Entry("pretrained", Kind("str", "NAME"), "predict certify", "the pretrained model that the model file "
          "names, to allow its download (default: only pinned models are downloaded)",
          label="the pretrained model that the file of {start_from} names, to allow its download"),
    Entry("seed", _whole_from(0), _SEEDED,
          "random seed; trying several and keeping the best certificate voids it (default: 0)",
          audit="picks the rows that plan the search for a threshold; fix it beforehand (default: 0)"),
    Entry("confidence", _share(0.95, "probability"), f"{_SEEDED} certify audit",
          "the certificate is true with at least this probability (default: 0.95)"),
    Entry("no_copy_detection", SWITCH, _IMAGE_DRAWS,
          "count each image as a draw of its own, even if it is a copy of another"),
    Entry("scheduler", Kind("str", "ADDRESS"), f"{_READ_TABLES} demo",
          "work on this Dask cluster (default: on this machine)"),
)
# fmt: on


def flag_named(name: str) -> str:
    """Every flag is its option's name, with dashes."""
    dashes = "-" if len(name) == 1 else "--"
    return dashes + name.replace("_", "-")


def options_of(job: str) -> dict[str, Entry]:
    """The options that a job takes, by name."""
    return {entry.name: entry for entry in OPTIONS if job in entry.helps}


def documented(job: str, names: Iterable[str]) -> str:
    """These options of a job, as the entries of a docstring's section."""
    entries = options_of(job)
    lines = []
    for name in names:
        text = entries[name].helps[job].replace("{", "``").replace("}", "``")
        lines.append(f"{name} : {entries[name].kind.python}")
        sentence = f"{text[0].upper()}{text[1:]}."
        lines.append(fill(sentence, width=100, initial_indent="    ", subsequent_indent="    "))
    return "\n".join(lines)
