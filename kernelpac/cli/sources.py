"""Tell which kind of source DATA is, check that the flags suit it, and read it."""

import os
from argparse import Namespace
from dataclasses import replace
from typing import Literal

from kernelpac.cli.array_source import read_arrays
from kernelpac.cli.console import notice
from kernelpac.cli.dataset import Dataset, Labels, Parts
from kernelpac.cli.feature_choice import chosen_features
from kernelpac.cli.image_rows import described
from kernelpac.cli.image_source import read_folder, read_one_image
from kernelpac.cli.table_source import read_table
from kernelpac.images.pretrained import is_installed
from kernelpac.io.arrays import is_array_file
from kernelpac.io.table import is_table_file

Kind = Literal["folder", "array", "table", "image"]

_FORMS = "Give a folder of images, a CSV, TSV or xlsx table, a .npy or .npz array, or an IDX file."
_TABLE_FLAGS = ("target", "id", "text", "ignore", "decimal", "header", "delimiter", "encoding", "sheet")


def source_kind(args: Namespace) -> Kind:
    """What DATA is. Flags that cannot apply to it are refused."""
    source = args.data
    if not os.path.exists(source):
        raise ValueError(f"{source} does not exist. {_FORMS}")
    table_flags = [flag for flag in _TABLE_FLAGS if getattr(args, flag) not in (None, [])]
    kind: Kind
    if os.path.isdir(source):
        kind = "folder"
    elif is_array_file(source):
        kind = "array"
    else:
        kind = "table" if is_table_file(source) or table_flags else "image"

    if args.key is not None and kind != "array":
        raise ValueError(f"{source} is not a .npz file, so --key has nothing to pick. Leave it out.")
    if args.group_by_folder and kind != "folder":
        raise ValueError(f"{source} is not a folder, so --group-by-folder does not apply. Use --groups.")
    if args.labels is not None and kind == "table":
        raise ValueError(f"{source} is a table. Name its column of labels with --target, not --labels.")
    if args.scheduler is not None and kind == "table":
        notice(f"{source} is a table, so it is worked on here. The cluster takes arrays and images.")
    side_table = any(file is not None and is_table_file(file) for file in (args.labels, args.groups))
    if table_flags and kind != "table" and not side_table:
        raise ValueError(f"{source} is not a table, so --{table_flags[0]} does not apply. Leave it out.")
    return kind


def read_for_fitting(
    args: Namespace, *, labels: Labels, parts: Parts = "together", auto: str | None = None
) -> Dataset:
    """DATA for a command that fits a model. ``auto`` fixes what ``--features auto`` means."""
    data = read_dataset(args, labels=labels, parts=parts)
    if data.images is not None:
        data = described(
            data, chosen_features(args, data.source, data.images, auto), find_copies=args.find_copies
        )
        had_choice = args.features == "auto" and args.embedder is None and auto is None and is_installed()
        data = replace(data, features_guessed=had_choice)
    elif args.features != "auto" or args.embedder is not None:
        notice(f"{args.data} holds rows, not images, so --features and --model are ignored.")
    if len(data) < 2:
        raise ValueError(f"{args.data} holds a single item, and nothing can be learned from one. Give more.")
    return data


def read_dataset(
    args: Namespace,
    *,
    labels: Labels,
    parts: Parts = "together",
    flat_images: bool = False,
) -> Dataset:
    """Read DATA, leaving any images to be described.

    With ``flat_images``, the rows of a 2-D array are square images too.
    """
    match source_kind(args):
        case "table":
            return read_table(args, labels)
        case "array":
            return read_arrays(args, labels, parts, flat_images)
        case "folder":
            return read_folder(args, labels, parts)
        case "image":
            return read_one_image(args.data, labels, _FORMS)
