"""What fixed directions leave of a kernel's sample operator, bounded with the exact kernel.

Write each embedding as x = V f + r, with f its scores and r orthogonal to the directions V.
The sample operator then has the blocks A = mean f fᵀ, B = mean r fᵀ and D = mean r rᵀ.
B and D involve all pairs of rows. But each is an average over blocks of rows, so convexity
bounds it by the pairs within each block, in time linear in the rows.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Expansion

# Added wherever float64 rounding of kernel values could make a limit too tight.
ROUNDING = 1e-8
# These only improve a guess. A poor one costs more Cholesky factors, and cannot make the bound false.
_POWER_STEPS = 12
# Up to this size, the exact eigenvalue is as quick as a guess and its proof.
_MAX_EXACT_SIZE = 256
# Limits within this factor of each other end the iteration.
_CLOSE_ENOUGH = 1.02
# Power iteration guesses from below. This margin usually lets the first proof succeed.
_FIRST_MARGIN = 1.05
# After a failed proof the guess grows by this factor: a larger one needs fewer tries, and overshoots more.
_GUESS_GROWTH = 1.3


@dataclass(frozen=True)
class Residuals:
    """Upper bounds on the blocks of the sample operator that the scores do not give."""

    coupling: np.ndarray  # ≽ BᵀB
    norm: float  # ≥ ‖D‖


def measure_residuals(
    rows: Rows, directions: Expansion, rng: np.random.Generator, origin: np.ndarray | float = 0.0
) -> Residuals:
    """Bound B and D for ``rows``, given the orthonormal ``directions``. B has scores less ``origin``."""
    # Valid in any order, but tight only if each block resembles the whole, and files often come sorted.
    shuffled = rows[rng.permutation(len(rows))]
    n_blocks = math.ceil(len(rows) / rows.square_block_rows())
    block_rows = math.ceil(len(rows) / n_blocks)
    coupling, norm = shuffled.sum(
        partial(_block_terms, directions, origin), block_rows=block_rows, label="Certifying"
    )
    return Residuals(coupling / len(rows), norm / len(rows) + ROUNDING)


def _block_terms(
    directions: Expansion, origin: np.ndarray | float, block: np.ndarray
) -> tuple[np.ndarray, float]:
    scores = directions(block)
    residual = directions.basis.kernel(block, block)
    residual -= scores @ scores.T
    scores -= origin
    coupling = scores.T @ (residual @ scores) / len(block)
    return (coupling + coupling.T) / 2, largest_eigenvalue_bound(residual)


def largest_eigenvalue_bound(matrix: np.ndarray) -> float:
    """A number proven not to be below the largest eigenvalue of a symmetric matrix, which is overwritten.

    Power iteration only guesses, from below. The proof is that little of the matrix lies outside the
    iteration's span, or else that guess·I − matrix has a Cholesky factor.
    """
    size = len(matrix)
    frobenius = float(np.linalg.norm(matrix))
    # max() and min() would drop a NaN further on, and leave a limit that ignores the residual.
    if not np.isfinite(frobenius):
        raise ValueError("The kernel is not finite on some rows; look for huge values in X.")
    if size <= _MAX_EXACT_SIZE:
        return max(0.0, float(np.linalg.eigvalsh(matrix)[-1]))
    span = matrix[:, np.argsort(np.diag(matrix))[:: size // 8]]
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(span)[0]
        span = matrix @ basis
        least, most = _limits_from_span(basis, span, frobenius)
        if most <= _CLOSE_ENOUGH * least:
            return most
    guess = _FIRST_MARGIN * least + ROUNDING

    diagonal = np.diag(matrix).copy()
    np.negative(matrix, out=matrix)
    while 0 < guess < frobenius:
        np.fill_diagonal(matrix, guess - diagonal)
        try:
            np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            guess *= _GUESS_GROWTH
        else:
            return guess
    return frobenius


def _limits_from_span(basis: np.ndarray, image: np.ndarray, frobenius: float) -> tuple[float, float]:
    """Limits on a symmetric matrix's largest eigenvalue, from its ``image`` of an orthonormal ``basis``.

    Split the matrix into blocks within the span, across, and outside. The 2 × 2 matrix of limits on these
    has an eigenvalue at least as large.
    """
    within = basis.T @ image
    largest_within = float(np.linalg.eigvalsh(within)[-1])
    across = float(np.linalg.norm(image - basis @ within))
    squares_outside = (1 + ROUNDING) * frobenius**2 - np.square(within).sum() - 2 * across**2
    blocks = [[largest_within, across], [across, math.sqrt(squares_outside)]]
    return largest_within, float(np.linalg.eigvalsh(blocks)[-1]) + ROUNDING
