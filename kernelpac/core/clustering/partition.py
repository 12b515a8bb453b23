"""Turn k eigenvectors so that each points at one cluster."""

import numpy as np
from scipy import linalg

# A start has nearly always settled within this many steps.
_MOST_STEPS = 30
# With fewer, a start would be judged before it has moved.
_FEWEST_STEPS = 4
# A step costs k² a row, so starts are fewer once k times their number would pass this.
_CLUSTERS_TIMES_STARTS = 120
# The same for steps.
_CLUSTERS_TIMES_STEPS = 1500
# A row more than 60° from every landmark is taken to be in a cluster that has none.
_FAR_COSINE = 0.5
# Rows compared with the landmarks at once, which limits the memory.
_BLOCK_ROWS = 2000


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Each row scaled to length 1; zero rows stay zero."""
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300))


def best_rotation(scores: np.ndarray, rng: np.random.Generator, random_starts: int = 6) -> np.ndarray:
    """An orthogonal (k, k) matrix after which each row of ``scores`` lies near one axis.

    It starts from the rows that a pivoted QR picks, and from a few sets of nearly orthogonal
    rows, since one start can end with a cluster split and two merged. Each start is refined by
    turns of labelling the rows and solving the Procrustes problem.
    """
    k = scores.shape[1]
    directions = unit_rows(scores)
    random_starts = min(random_starts, _CLUSTERS_TIMES_STARTS // k)
    starts = [linalg.qr(scores.T, mode="r", pivoting=True)[1][:k]]
    starts += [
        _spread_rows(directions, int(first)) for first in rng.integers(len(scores), size=random_starts)
    ]
    results = [_refined(directions, directions[np.resize(rows, k)].T) for rows in starts]
    # Equal optima differ by rounding alone, which must not decide between them.
    return max(results, key=lambda result: round(result[0], 9))[1]


def labels_and_leads(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """argmax |score| for each row, and by how much it leads the second."""
    sizes = np.abs(scores)
    top_two = np.sort(np.pad(sizes, ((0, 0), (1, 0))), axis=1)[:, -2:]
    return sizes.argmax(axis=1), top_two[:, 1] - top_two[:, 0]


def runners_up(scores: np.ndarray) -> np.ndarray:
    """For each row, where its second largest |score| is; −1 if it has only one."""
    if scores.shape[1] == 1:
        return np.full(len(scores), -1)
    return np.argsort(-np.abs(scores), axis=1, kind="stable")[:, 1].copy()


def covering_every_cluster(landmarks: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray:
    """The landmarks, and up to k unit rows that are far from all: a random draw misses small clusters."""
    closeness = np.concatenate(
        [(part @ landmarks.T).max(axis=1) for part in np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)]
    )
    added: list[int] = []
    while len(added) < k and closeness.min() < _FAR_COSINE:
        added.append(int(closeness.argmin()))
        closeness = np.maximum(closeness, rows @ rows[added[-1]])
        closeness[added[-1]] = 1
    return np.vstack([landmarks, rows[added]])


def _spread_rows(directions: np.ndarray, first: int) -> np.ndarray:
    """k nearly orthogonal rows: after the ``first``, each is the least like those before it."""
    chosen = [first]
    overlap = np.zeros(len(directions))
    while len(chosen) < directions.shape[1]:
        overlap += np.abs(directions @ directions[chosen[-1]])
        chosen.append(int(overlap.argmin()))
    return np.array(chosen)


def _refined(directions: np.ndarray, start: np.ndarray) -> tuple[float, np.ndarray]:
    """How near the rows lie to their axes after refining ``start``, from 0 to 1, and the rotation."""
    # The first polar factor of a matrix is the orthogonal matrix nearest to it.
    rotation = linalg.polar(start)[0]
    alignment = -1.0
    row_numbers = np.arange(len(directions))
    n_steps = int(np.clip(_CLUSTERS_TIMES_STEPS // len(start), _FEWEST_STEPS, _MOST_STEPS))
    for _ in range(n_steps):
        rotated = directions @ rotation
        labels = np.abs(rotated).argmax(axis=1)
        along_own_axis = rotated[row_numbers, labels]
        previous = alignment
        alignment = float(np.abs(along_own_axis).mean())
        if alignment - previous < 1e-7:
            break
        targets = np.zeros_like(rotated)
        targets[row_numbers, labels] = np.sign(along_own_axis)
        rotation = linalg.polar(directions.T @ targets)[0]
    return alignment, rotation
