"""DATA as a .npy, .npz or IDX file."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.cli.array_keys import data_key
from kernelpac.cli.array_labels import groups_of_array, labels_of_array
from kernelpac.cli.console import notice
from kernelpac.cli.dataset import Dataset, Labels, Parts, joined
from kernelpac.io.arrays import array_keys, load_array


def read_arrays(args: Namespace, labels: Labels, parts: Parts, flat_images: bool) -> Dataset:
    """The array that ``--key`` or the names pick, with its labels and groups."""
    source, keys = args.data, array_keys(args.data)
    halves = [data_key(keys, "train"), data_key(keys, "test")]
    chosen = [args.key if args.key is not None else data_key(keys)]
    if args.key is None and args.labels is None and parts != "together" and all(halves):
        chosen = halves if parts == "apart" else halves[1:]
        if parts == "test":
            notice(f"Of {source}, only {chosen[0]} is read.")

    def read(name: str | None) -> Dataset:
        array = load_array(source, name)
        found = None if labels == "ignored" else labels_of_array(args, name, array.shape, labels)
        groups = None if args.groups is None else groups_of_array(args, name, array.shape)
        return replace(from_array(source, array, found, flat_images=flat_images), groups=groups)

    return joined([read(name) for name in chosen])


def from_array(
    source: str,
    array: np.ndarray,
    labels: np.ndarray | None,
    *,
    flat_images: bool = False,
) -> Dataset:
    """A dataset from rows (two dimensions) or from images (three or four)."""
    check_array(source, array)
    images = array if array.ndim > 2 or flat_images else None
    return Dataset(source=source, rows=array, items=range(len(array)), labels=labels, images=images)


def check_array(source: str, array: np.ndarray) -> None:
    """Refuse anything but finite numbers in the shape of rows or images."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{source} holds values of type {array.dtype}. Give an array of real numbers.")
    if array.ndim not in (2, 3, 4) or not array.size:
        raise ValueError(
            f"{source} has shape {array.shape}. Give rows, (n, columns), or images, (n, height, width[, 3])."
        )
    if array.dtype.kind == "f":
        finite = Rows(array).through(lambda block: np.isfinite(block).reshape(len(block), -1).all(axis=1))
        bad = np.flatnonzero(~finite.collect())
        if len(bad):
            raise ValueError(
                f"{source} holds NaN or infinity in {len(bad):,} of its rows, first in row {bad[0]}. "
                "Drop those rows or fill them in."
            )
