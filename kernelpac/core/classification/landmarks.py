"""Landmarks that describe a decision boundary."""

import numpy as np
from scipy import sparse

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import map_in_threads
from kernelpac.core.kernels.mixtures import mixtures
from kernelpac.core.kernels.neighbors import nearest

# An averaged landmark stands for about this many rows. More would take in rows far from the boundary.
_ROWS_PER_LANDMARK = 7
# Steps of k-means. The first do most of the moving, and each costs a search for neighbours.
_LLOYD_STEPS = 2
# A mean gives a row away if it lies this much nearer to it than to the rest of its neighbourhood.
_REVEALING_DISTANCE_RATIO = 0.3
# A class with fewer rows is too small to hide one, and finds its neighbours among all the classes.
_MIN_CLASS_ROWS = 12
# Each class that is being averaged holds a few copies of its drawn rows.
_CLASSES_AT_ONCE = 4


def boundary_landmarks(
    rows: Rows, codes: np.ndarray, importance: np.ndarray, size: int, average: bool, rng: np.random.Generator
) -> np.ndarray:
    """``size`` rows, drawn in proportion to ``importance``, which stands for their weight in the exact SVM.

    With ``average``, each then moves to the weighted mean of the rows of its class that lie nearest,
    and so stands for several support vectors. Any that would still show a row is mixed with its neighbours.
    """
    n_drawn = size * _ROWS_PER_LANDMARK if average else size
    # The smallest of these keys are a weighted draw without replacement.
    keys = rng.exponential(size=len(rows)) / importance
    drawn = np.argsort(keys)[:n_drawn]
    # Rows are read in their own order. The first `size` that were drawn start as landmarks.
    draw_rank = np.argsort(drawn)
    positions = drawn[draw_rank]
    is_landmark = draw_rank < size
    points = rows[positions].collect()
    landmarks = points[is_landmark]
    if not average:
        return mixtures(landmarks, landmarks)

    point_codes = codes[positions]
    point_weights = importance[positions]
    landmark_codes = point_codes[is_landmark]
    center = np.median(landmarks, axis=0).astype(np.float64)
    landmarks = landmarks - center

    def averaged(code: int) -> np.ndarray:
        members = points[point_codes == code] - center
        own = landmarks[landmark_codes == code]
        means = _weighted_means(own, members, point_weights[point_codes == code])
        pool = members if len(members) >= _MIN_CLASS_ROWS else points - center
        return mixtures(means, pool, apart=_REVEALING_DISTANCE_RATIO)

    classes = np.unique(landmark_codes).tolist()
    for code, means in zip(classes, map_in_threads(averaged, classes, _CLASSES_AT_ONCE), strict=True):
        landmarks[landmark_codes == code] = means
    return np.asarray(landmarks + center)


def _weighted_means(means: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Lloyd's steps of weighted k-means. A mean that no member is nearest to stays where it is."""
    for _ in range(_LLOYD_STEPS):
        cells = nearest(members, means, 1)[0][:, 0]
        membership = sparse.csr_array((weights, (cells, np.arange(len(cells)))), (len(means), len(cells)))
        totals = membership.sum(axis=1)[:, None]
        means = np.divide(membership @ members, totals, out=means.copy(), where=totals > 0)
    return means
