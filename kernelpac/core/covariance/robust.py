"""Catoni's influence function ψ, the robust energy, and Gram matrices built from it."""

import math

import numpy as np
from numpy.typing import ArrayLike

# Each pass works in the eigenbasis of the last, and costs n·d² logarithms.
_POLARISATION_PASSES = 4
# The passes stop once no correlation changes by this much, which is below the noise of most samples.
_CONVERGED = 1e-3
# A smaller correlation is taken for rounding.
_UNCORRELATED = 1e-6
# Pairs of columns go in chunks of this many numbers, which stay in the processor's cache.
_CACHE_NUMBERS = 2**16
# Enough for bisection alone to close the bracket, should Newton's steps all be refused.
_MAX_ROOT_STEPS = 100
# ψ outvotes up to 2·log(10)/log²2 far rows even at the scale that they set. More are the source's own tail.
_MOST_WILD = 9
# A small sample needs nearly all its rows to show a variance.
_ROWS_PER_WILD = 10
# A square is wild at this multiple of the largest beyond those few. Student's tails seldom leave such a gap.
_WILD_RATIO = 16
# Dividing by a smaller share of the largest square could overflow.
_LEAST_SQUARE = 1e-280
# Squares whose deviation is a smaller share of their mean are equal, but for rounding.
_CONSTANT = 1e-12


def psi(a: ArrayLike) -> np.ndarray:
    """The influence function: −log(1 − a + a²/2) on [0, 1], log 2 above 1, and odd.

    Parameters
    ----------
    a : array-like of any shape
        The values.

    Returns
    -------
    ndarray
        ψ of each value, in the shape of ``a``.

    Examples
    --------
    >>> psi([-5, 0, 0.1]).round(3).tolist()
    [-0.693, 0.0, 0.1]
    """
    values = np.asarray(a, dtype=np.float64)
    size = np.minimum(np.abs(values), 1)
    return np.asarray(np.copysign(np.log1p(size * (size / 2 - 1)), values))


def robust_energy(X: ArrayLike, theta: ArrayLike, *, scale: float | None = None) -> float | np.ndarray:
    """Estimate E⟨θ, x⟩² by e(θ) = inf {e > 0 : Σ ψ(λ(⟨θ, xᵢ⟩²/e − 1)) ≤ 0}.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows. They are not centred.
    theta : array-like of shape (d,) or (k, d)
        One direction, or one in each row.
    scale : float, optional
        λ. By default m·√(u(1 − u)/v), where m and v are the mean and variance of the
        squared projections and u = min(1/2, 2·log(10)/n). Up to nine wild squares, which are over
        16 times all but nine, are left out of m and v.

    Returns
    -------
    float, or ndarray of shape (k,) for k directions

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [2, 1]
    >>> round(robust_energy(X, [1, 0]))
    4
    """
    rows = _finite_matrix(X)
    directions = np.asarray(theta, dtype=np.float64)
    if directions.ndim not in (1, 2) or directions.shape[-1] != rows.shape[1]:
        raise ValueError(f"theta has shape {directions.shape}, but X has {rows.shape[1]} columns.")
    if not np.isfinite(directions).all():
        raise ValueError("theta contains NaN or infinity.")
    if scale is not None and not 0 < scale < math.inf:
        raise ValueError(f"scale must be a positive number, not {scale}.")
    result = energies(np.atleast_2d(directions) @ rows.T, scale)
    return float(result[0]) if directions.ndim == 1 else result


def robust_gram(X: ArrayLike) -> np.ndarray:
    """Estimate G = E[x xᵀ] from the robust energy, by polarisation.

    In the eigenbasis of the current estimate, with coordinates scaled to unit energy,
    M_ij = (e(uᵢ + uⱼ) − e(uᵢ − uⱼ))/4. The result is positive semi-definite. Each of the
    four passes costs O(n·d²) logarithms.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows. They are not centred.

    Returns
    -------
    ndarray of shape (d, d)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [2, 1]
    >>> np.diag(robust_gram(X)).round().tolist()
    [4.0, 1.0]
    """
    rows = _finite_matrix(X)
    # Robust units: one wild cell would otherwise shrink its whole column below the rounding of the others.
    energy = energies(rows.T)
    units = _divisors(np.sqrt(np.where(energy > 0, energy, np.mean(rows**2, axis=0))))
    rows = rows / units
    gram = rows.T @ rows / len(rows)
    # Uncorrelated columns, such as scores, make this the identity, and rounding would pick its axes.
    gram[np.abs(gram) < _UNCORRELATED] = 0
    for _ in range(_POLARISATION_PASSES):
        previous = gram
        gram = _gram_by_polarisation(rows, np.linalg.eigh(previous)[1])
        if np.abs(gram - previous).max() < _CONVERGED:
            break
    return np.asarray(gram * np.outer(units, units))


def energies(projections: np.ndarray, scale: float | None = None) -> np.ndarray:
    """e for each row of the (k, n) projections."""
    peak = _divisors(np.abs(projections).max(axis=1))
    squares = (projections / peak[:, None]) ** 2
    n = squares.shape[1]
    mean, variation = _tame_moments(squares)
    # A given λ needs no variation, and a wild square counts in its equation.
    varies = variation > _CONSTANT if scale is None else np.ptp(squares, axis=1) > _CONSTANT
    lam = default_scale(n) / np.where(varies, variation, 1) if scale is None else np.full(len(mean), scale)

    # As e → 0 each non-zero projection adds log 2 and each zero takes ψ(λ); if that is not positive, e = 0.
    nonzero = np.count_nonzero(squares, axis=1)
    has_root = varies & (nonzero * math.log(2) > (n - nonzero) * psi(lam))
    result = np.where(varies, 0, mean)
    result[has_root] = mean[has_root] * _roots(squares[has_root] / mean[has_root, None], lam[has_root])
    return np.asarray(result * peak**2)


def default_scale(n: int) -> float:
    """λ for a variable whose standard deviation equals its mean."""
    u = min(0.5, 2 * math.log(10) / n)
    return math.sqrt(u * (1 - u))


def _tame_moments(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean, and its standard deviation over that mean, without wild squares. The largest is 1.

    One wild square would set the variance, and make λ so small that it outweighs hundreds of the others.
    """
    n = squares.shape[1]
    mean = squares.mean(axis=1)
    variation = squares.std(axis=1) / _divisors(mean)
    n_wild = min(_MOST_WILD, n // _ROWS_PER_WILD)
    # Counting is quicker than ranking, and clears most rows.
    suspects = np.flatnonzero(np.count_nonzero(squares >= 1 / _WILD_RATIO, axis=1) <= n_wild)
    ceilings = _WILD_RATIO * np.partition(squares[suspects], -1 - n_wild, axis=1)[:, -1 - n_wild]
    # If all the others are zero, the few are no exception to anything.
    suspects, ceilings = suspects[ceilings > _LEAST_SQUARE], ceilings[ceilings > _LEAST_SQUARE]
    scaled = squares[suspects] / ceilings[:, None]
    is_tame = scaled <= 1
    scaled[~is_tame] = 0
    tame_mean = scaled.mean(axis=1, where=is_tame)
    mean[suspects] = tame_mean * ceilings
    variation[suspects] = scaled.std(axis=1, where=is_tame) / tame_mean
    return mean, variation


def _roots(squares: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """Solve Σ ψ(λ(s/e − 1)) = 0 in each row by Newton's method on log e, inside a bracket."""
    guess = np.zeros(len(squares))
    low = np.full(len(squares), -300.0)
    high = np.log(squares.max(axis=1, initial=1))
    active = np.arange(len(squares))
    for _ in range(_MAX_ROOT_STEPS):
        if not len(active):
            break
        current = guess[active]
        rate = lam[active, None]
        shifted = squares[active] * (rate * np.exp(-current)[:, None])
        a = shifted - rate
        slack = 1 - np.minimum(np.abs(a), 1)
        inside = (1 + slack * slack) / 2  # 1 − |a| + a²/2
        value = np.copysign(np.log(inside), a).sum(axis=1)
        slope = np.einsum("ij,ij->i", slack / inside, shifted)
        low[active] = np.where(value > 0, current, low[active])
        high[active] = np.where(value > 0, high[active], current)
        newton = current + value / np.maximum(slope, 1e-200)
        in_bracket = (slope > 0) & (low[active] <= newton) & (newton <= high[active])
        guess[active] = np.where(in_bracket, newton, (low[active] + high[active]) / 2)
        # A Newton step of 1e-6 leaves an error near 1e-12.
        active = active[np.abs(guess[active] - current) > np.where(in_bracket, 1e-6, 1e-12)]
    return np.exp(guess)


def _gram_by_polarisation(rows: np.ndarray, axes: np.ndarray) -> np.ndarray:
    coordinates = axes.T @ rows.T  # (d, n)
    energy = energies(coordinates)
    kept = energy > 1e-13 * energy.max()
    spread = np.sqrt(energy[kept])
    coordinates = coordinates[kept] / spread[:, None]

    matrix = np.eye(len(spread))
    first, second = np.triu_indices(len(spread), 1)
    chunk = max(1, _CACHE_NUMBERS // len(rows))
    for start in range(0, len(first), chunk):
        i = first[start : start + chunk]
        j = second[start : start + chunk]
        a = coordinates[i]
        b = coordinates[j]
        matrix[i, j] = matrix[j, i] = (energies(a + b) - energies(a - b)) / 4

    values, vectors = np.linalg.eigh(matrix)
    factor = vectors * np.sqrt(np.maximum(values, 0))
    # Dropping negative eigenvalues lengthens the coordinates, and each must keep its own energy.
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    root = (axes[:, kept] * spread) @ factor
    return np.asarray(root @ root.T)


def weighted_gram(block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray]:
    """Σ wᵢ xᵢxᵢᵀ for non-negative weights."""
    scaled = block * np.sqrt(weights)[:, None]
    return (scaled.T @ scaled,)


def _divisors(sizes: np.ndarray) -> np.ndarray:
    """Divisors that bring ``sizes`` to 1, and leave zeros alone."""
    return np.where(sizes > 0, sizes, 1.0)


def _finite_matrix(X: ArrayLike) -> np.ndarray:
    rows = np.asarray(X, dtype=np.float64)
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"X must be a non-empty 2-D array, but has shape {rows.shape}.")
    if not np.isfinite(rows).all():
        raise ValueError("X contains NaN or infinity.")
    return rows
