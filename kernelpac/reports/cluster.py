"""The report on a partition: a gallery of each cluster."""

from collections import Counter

import numpy as np

from kernelpac.reports.cluster_account import cluster_account, stability_in_context
from kernelpac.reports.cluster_findings import ClusterFindings, Partition
from kernelpac.reports.cluster_plots import bands, scatter
from kernelpac.reports.colours import cluster_colour
from kernelpac.reports.items import Items
from kernelpac.reports.maps import flat_view, grid_cells, map_sample
from kernelpac.reports.page import Run, render
from kernelpac.reports.profiles import comparison, profile_in_words
from kernelpac.reports.sorting import sorting_context

# Items in one cluster's gallery: enough to see what they share.
_PER_CLUSTER = 24
# A row is shown by its name alone, so a few to look up are enough.
_ROWS_PER_CLUSTER = 4
# Items in all galleries together, which caps the size of the page however many clusters there are.
_IN_ALL_CLUSTERS = 720
# Outliers, and borderline items: a line or two of tiles of each.
_SET_APART = 12
# A small set shows only one item in this many as either, or ordinary ones would be named.
_ITEMS_FOR_ONE_SET_APART = 20
# More thumbnails on a map would be too small to make out.
_ON_THUMBNAIL_MAP = 250
# More points would hide each other, and only enlarge the page.
_ON_SCATTER_MAP = 2000
# The clearest numbers of clusters; later ones are seldom worth trying.
_RUNNERS_UP = 5
# Examples of duplicates, which show the kind without listing all.
_SETS_OF_COPIES = 12
_IN_SET_OF_COPIES = 6

# What a part of the template is given, by name.
_Section = dict[str, object]


def cluster_report(findings: ClusterFindings, run: Run) -> str:
    """The HTML page."""
    partition = findings.partition
    items = findings.items
    other = findings.alternative
    originals = findings.originals
    n_set_apart = min(_SET_APART, len(originals) // _ITEMS_FOR_ONE_SET_APART)
    outliers = originals[np.argsort(-partition.isolation[originals], kind="stable")[:n_set_apart]]
    by_lead = originals[np.argsort(partition.leads[originals], kind="stable")]
    n_borderline = n_set_apart if partition.n_clusters > 1 else 0
    borderline = by_lead[~np.isin(by_lead, outliers)][:n_borderline]
    # A map in one colour would say little.
    mapped = (other or partition).labels
    return render(
        "cluster.html",
        run,
        findings.certificate,
        findings=findings,
        partition=partition,
        noun=items.noun,
        account=cluster_account(findings),
        stability=stability_in_context(findings),
        clusters=_galleries(findings, partition, np.concatenate([outliers, borderline])),
        other_clusters=None if other is None else _galleries(findings, other, outliers),
        borderline=_captioned(items, partition, borderline),
        outliers=_captioned(items, partition, outliers),
        duplicates=None if findings.copies is None else _duplicates(items, findings.copies),
        sorting=_sorting(findings, other or partition),
        candidates=list(findings.clarity.items())[:_RUNNERS_UP],
        comparison=comparison((other or partition).profiles),
        map=_scatter_map(findings, mapped) if items.images is None else _thumbnail_map(findings, mapped),
        scree=bands(findings.certificate) if findings.certificate.n else None,
    )


def _captioned(items: Items, partition: Partition, positions: np.ndarray) -> list[tuple[object, str]]:
    titles = map(partition.title, partition.labels[positions].tolist())
    return list(zip(items.tiles(positions), titles, strict=True))


def _galleries(findings: ClusterFindings, partition: Partition, apart: np.ndarray) -> list[_Section]:
    order = np.argsort(-partition.typicality, kind="stable")
    order = order[np.isin(order, findings.originals) & ~np.isin(order, apart)]
    per_cluster = _PER_CLUSTER if findings.items.has_images else _ROWS_PER_CLUSTER
    most = int(np.clip(_IN_ALL_CLUSTERS // partition.n_clusters, 1, per_cluster))
    galleries: list[_Section] = []
    for label, size in enumerate(partition.sizes.tolist()):
        members = np.flatnonzero(partition.labels == label)
        shown = order[partition.labels[order] == label]
        if not len(shown):
            # A cluster made only of outliers still gets its pictures.
            shown = members
        has_gallery = label < _IN_ALL_CLUSTERS and findings.sorting is None
        known = findings.classes if partition.agreement else None
        classes = [] if known is None else known[members].tolist()
        galleries.append(
            {
                "label": label,
                "name": partition.names[label] if partition.names else "",
                "size": size,
                "colour": cluster_colour(label),
                "trust": partition.trust(label),
                "profile": profile_in_words(partition.profiles, label),
                "classes": Counter(map(str, classes)).most_common(3),
                "tiles": findings.items.tiles(shown[:most]) if has_gallery else [],
            }
        )
    return galleries


def _sorting(findings: ClusterFindings, partition: Partition) -> _Section | None:
    if findings.sorting is None:
        return None
    order = np.lexsort((-partition.typicality, partition.doubtful))
    order = order[np.isin(order, findings.originals)]
    names = partition.names or [""] * partition.n_clusters
    return sorting_context(findings.sorting, partition.labels, names, order, partition.doubtful)


def _duplicates(items: Items, copies: np.ndarray) -> _Section:
    sizes = np.bincount(copies)
    repeated = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]
    sets = [np.flatnonzero(copies == code) for code in repeated[:_SETS_OF_COPIES]]
    return {"n": len(repeated), "sets": [(len(same), items.tiles(same[:_IN_SET_OF_COPIES])) for same in sets]}


def _thumbnail_map(findings: ClusterFindings, labels: np.ndarray) -> _Section:
    originals = findings.originals
    sample = originals[map_sample(len(originals), _ON_THUMBNAIL_MAP)]
    cells, side = grid_cells(findings.rows[sample])
    colours = map(cluster_colour, labels[sample].tolist())
    tiles = findings.items.tiles(sample, 64)
    return {"n": len(sample), "side": side, "cells": list(zip(tiles, cells.tolist(), colours, strict=True))}


def _scatter_map(findings: ClusterFindings, labels: np.ndarray) -> _Section:
    sample = map_sample(len(labels), _ON_SCATTER_MAP)
    points, axis_names = flat_view(findings.rows[sample], encoded=findings.is_table)
    return {"n": len(sample), "plot": scatter(points, labels[sample], axis_names)}
