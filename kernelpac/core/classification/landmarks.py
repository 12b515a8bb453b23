"""Landmarks that describe a decision boundary."""

import numpy as np
from scipy import sparse

from kernelpac.blocks import Rows
from kernelpac.core.kernels.mixtures import mixtures
from kernelpac.core.kernels.neighbors import nearest

_ROWS_PER_LANDMARK = 7
_LLOYD_STEPS = 2
# A mean shows a row if it lies this much nearer to it than to the rest of its neighbourhood.
_APART = 0.3
# A class with fewer rows finds its neighbours among all the classes.
_FEW = 12


def boundary_landmarks(
    rows: Rows, codes: np.ndarray, need: np.ndarray, size: int, average: bool, rng: np.random.Generator
) -> np.ndarray:
    """``size`` rows, drawn in proportion to ``need``, which stands for their weight in the exact SVM.

    With ``average``, each then moves to the weighted mean of the rows of its class that lie nearest,
    and so stands for several support vectors. Any that would still show a row is mixed with its neighbours.
    """
    # The smallest of these keys are a weighted draw without replacement.
    drawn = np.argsort(rng.exponential(size=len(rows)) / need)[
        : size * (_ROWS_PER_LANDMARK if average else 1)
    ]
    order = np.argsort(drawn)
    points, codes, need = rows[drawn[order]].collect(), codes[drawn[order]], need[drawn[order]]
    landmarks, owners = points[order < size], codes[order < size]
    if not average:
        return mixtures(landmarks, landmarks)

    center = np.median(landmarks, axis=0).astype(np.float64)
    landmarks = landmarks - center
    for code in np.unique(owners):
        members, weights, mine = points[codes == code] - center, need[codes == code], owners == code
        for _ in range(_LLOYD_STEPS):
            cells = nearest(members, landmarks[mine], 1)[0][:, 0]
            tally = sparse.csr_array((weights, (cells, np.arange(len(cells)))), (mine.sum(), len(cells)))
            totals = tally.sum(axis=1)[:, None]
            landmarks[mine] = np.divide(tally @ members, totals, out=landmarks[mine], where=totals > 0)
        pool = members if len(members) >= _FEW else points - center
        landmarks[mine] = mixtures(landmarks[mine], pool, apart=_APART)
    return np.asarray(landmarks + center)
