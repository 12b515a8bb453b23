"""Notice rows that are much closer to another than chance allows."""

from functools import partial

import numpy as np

from kernelpac.blocks import Rows

_PROBES = 200
_NEIGHBOURS = 30
# Keeps the squares of fill values, such as the largest float, finite.
_FARTHEST = 1e150


def near_duplicate_share(rows: Rows, groups: np.ndarray | None, rng: np.random.Generator) -> float:
    """Estimate the share of rows that have a near copy outside their own group.

    In d dimensions the nearest of k neighbours is within ε of the k-th's distance with
    chance about k·εᵈ. So ε is set from the dimension that the neighbours themselves show,
    and dense low-dimensional data is not mistaken for copies.
    """
    k = min(_NEIGHBOURS, max(len(rows) // 6, min(8, len(rows) // 2)))
    owners = np.arange(len(rows)) if groups is None else groups
    chosen = np.sort(rng.permutation(len(rows))[:_PROBES])
    probes = rows[chosen].collect().astype(np.float64)
    search = partial(_nearest, probes, np.median(probes, axis=0), owners[chosen], k)
    nearest = np.full((len(probes), k), np.inf)
    for found in rows.through(np.asarray, _PROBES).each(search, owners):
        nearest = np.sort(np.hstack([nearest, found]), axis=1)[:, :k]

    first, middle, last = nearest[:, 0], nearest[:, k // 2 - 1], nearest[:, -1]
    spaced = (middle > 0) & np.isfinite(last)
    growth = np.median(np.log(last[spaced] / middle[spaced])) if spaced.any() else 0.0
    closeness = min(0.1, (0.002 / k) ** (growth / np.log(2)))
    return float(np.mean(np.isfinite(last) & (first <= closeness * last)))


def _nearest(
    probes: np.ndarray, center: np.ndarray, owner: np.ndarray, k: int, block: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    a, b = (np.clip(points - center, -_FARTHEST, _FARTHEST) for points in (probes, block))
    squared = (a * a).sum(axis=1)[:, None] - 2 * a @ b.T + (b * b).sum(axis=1)
    squared[owner[:, None] == owners] = np.inf
    if len(block) > k:
        squared = np.partition(squared, k, axis=1)[:, :k]
    return np.asarray(np.sqrt(np.maximum(squared, 0)))
