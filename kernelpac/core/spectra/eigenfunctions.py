"""Leading eigenfunctions of a kernel's Gram operator, within the span of a basis."""

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.core.covariance.moments import robust_moments
from kernelpac.core.kernels.bases import Basis, Expansion

# Added to the basis' Gram matrix, so that it has a Cholesky factor even if landmarks repeat.
_JITTER = 1e-6
# So many rows show an eigenfunction's sign, without another pass over all.
_SIGN_ROWS = 256
# The robust estimate may reorder neighbouring eigenvalues, so it sees a few more than are asked for.
SPARE_DIRECTIONS = 4


def sample_eigenfunctions(
    rows: Rows, basis: Basis, most: int, *, center: bool = False
) -> tuple[np.ndarray, Expansion]:
    """Up to ``most`` eigenvalues of the sample operator, descending, and orthonormal eigenfunctions.

    With ``center`` the operator is the embeddings' covariance.
    """
    size = len(basis)
    total, sums = rows.through(basis.design, size).sum(_gram_and_sums, label="Finding eigenvectors")
    if center:
        total -= np.outer(sums, sums / len(rows))
    root = basis.factor(_JITTER)
    half_whitened = linalg.blas.dtrsm(1 / len(rows), root, total, side=1)
    whitened = linalg.blas.dtrsm(1.0, root, half_whitened, trans_a=1)
    values, vectors = linalg.eigh(whitened, subset_by_index=(max(0, size - most), size - 1))
    coefficients = linalg.solve_triangular(root, vectors)

    # Certificates need functions that are orthonormal in the full space, and the jitter left them short.
    # Those that it more than halved are rounding noise.
    lengths, axes = np.linalg.eigh(basis.inner(coefficients))
    unit = axes[:, lengths > 0.5] / np.sqrt(lengths[lengths > 0.5])
    values, mixing = np.linalg.eigh(unit.T @ (values[:, None] * unit))
    return np.maximum(values[::-1], 0), Expansion(basis, coefficients @ unit @ mixing[:, ::-1])


def _gram_and_sums(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return block.T @ block, block.sum(axis=0)


def robust_eigenfunctions(
    rows: Rows, values: np.ndarray, functions: Expansion, count: int
) -> tuple[np.ndarray, Expansion]:
    """Re-estimate the first ``count`` sample eigenpairs from the ψ-energy; later ones stay orthonormal."""
    width = min(len(values), count + SPARE_DIRECTIONS)
    scores = functions.first(width).on(rows).cached(8 * width, "Robust estimate")
    leading, mixing = np.linalg.eigh(robust_moments(scores, centered=True).matrix)
    mixing = mixing[:, ::-1]

    # An eigenvector's sign is arbitrary; fix it by its largest score on the first rows.
    first_scores = scores[np.arange(min(len(rows), _SIGN_ROWS))].collect() @ mixing
    largest = first_scores[np.abs(first_scores).argmax(axis=0), np.arange(width)]
    mixing = mixing * np.where(largest < 0, -1, 1)
    values = np.concatenate([np.maximum(leading[::-1], 0), values[width:]])
    return values, functions.combined(linalg.block_diag(mixing, np.eye(len(values) - width)))
