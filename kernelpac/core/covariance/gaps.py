"""Fill the gaps of a table from a Gaussian model of its factors. Nothing here is certified."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from kernelpac.core.covariance.moments import influence_weights, robust_spreads

# Each row with gaps costs a linear system of this size. With one more column or fewer, the model is exact.
_MOST_FACTORS = 30
# With fewer rows for each factor, a row's own guesses would shape the model that fills it.
_ROWS_PER_FACTOR = 10
# A little noise of their own keeps columns that restate each other invertible.
_LEAST_NOISE = 1e-9
# The noise is what the factors leave, and they are what stands above it. These steps settle both.
_LEVEL_STEPS = 10
# The rows' systems are solved this many at a time, which takes 15 MB.
_BATCH_ROWS = 2000
# The model is learned on about this many rows. All rows are then filled from it.
_LEARNING_ROWS = 5000
# Each step leaves about the emptiest column's share of the error. They go on until this much is left.
_LEFT_OF_ERROR = 1e-3
_FEWEST_STEPS = 8
_MOST_STEPS = 40
# The seed is fixed, so that a table always gets the same estimate.
_SEED = 0x67617073


@dataclass(frozen=True, eq=False)
class FactorModel:
    """Rows as location + spreads·(loadings @ factors + noise), where ``noise`` has each column's variance."""

    location: np.ndarray
    spreads: np.ndarray
    loadings: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(
        cls, location: np.ndarray, variances: np.ndarray, root: np.ndarray, n_rows: float = math.inf
    ) -> Self:
        """The model of a covariance with these ``variances``, which is ``root.T @ root`` off the diagonal.

        Given the ``n_rows`` behind it, the part of each factor that chance would explain is left out.
        """
        spreads = np.sqrt(variances)
        varies = spreads > 0
        n_varying = int(varies.sum())
        count = int(min(_MOST_FACTORS, max(n_rows / _ROWS_PER_FACTOR, 1), n_varying - 1, len(root)))
        loadings = np.zeros((len(spreads), 0))
        if count > 0:
            _, lengths, axes = randomized_svd(root / np.where(varies, spreads, np.inf), count, random_state=0)
            loadings = axes.T * np.sqrt(_above_noise(lengths**2, n_varying, n_rows))
        return cls(location, spreads, loadings, np.maximum(1 - np.sum(loadings**2, axis=1), _LEAST_NOISE))

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """Each gap as the value that the rest of its row makes most likely."""
        filled = np.array(rows, dtype=np.float64)
        incomplete = np.flatnonzero(np.isnan(filled).any(axis=1))
        for start in range(0, len(incomplete), _BATCH_ROWS):
            at = incomplete[start : start + _BATCH_ROWS]
            filled[at] = np.where(np.isnan(filled[at]), self._expected(filled[at]), filled[at])
        return filled

    def drawn(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each gap as a random draw, given the rest of its row. Likeliest values would vary too little."""
        factors = rng.standard_normal((len(rows), self.loadings.shape[1]))
        noise = rng.standard_normal(rows.shape) * np.sqrt(self.noise)
        offsets = (factors @ self.loadings.T + noise) * self.spreads
        return np.where(np.isnan(rows), self.filled(rows - offsets) + offsets, rows)

    def _expected(self, rows: np.ndarray) -> np.ndarray:
        """The rows that the factors give, once those are regressed on the known cells."""
        d, count = self.loadings.shape
        is_known = ~np.isnan(rows)
        offsets = np.where(is_known, rows - self.location, 0) / np.where(
            self.spreads > 0, self.spreads, np.inf
        )
        weighted = self.loadings / self.noise[:, None]
        of_each_column = (weighted[:, :, None] * self.loadings[:, None, :]).reshape(d, count * count)
        precisions = (is_known @ of_each_column).reshape(len(rows), count, count) + np.eye(count)
        factors = np.linalg.solve(precisions, (offsets @ weighted)[:, :, None])[:, :, 0]
        return np.asarray(self.location + factors @ self.loadings.T * self.spreads)


def completed(rows: np.ndarray) -> np.ndarray:
    """A table that varies as the whole one would have, by stochastic EM. Each column must have a number."""
    rng = np.random.default_rng(_SEED)
    is_known = ~np.isnan(rows)
    # Each column's first number is among the rows to learn from.
    sample = rows[np.union1d(rng.permutation(len(rows))[:_LEARNING_ROWS], is_known.argmax(axis=0))]
    known_shares = np.mean(~np.isnan(sample), axis=0)
    location = np.nanmedian(sample, axis=0)
    variances = robust_spreads(np.nan_to_num(sample - location)) ** 2 / known_shares
    model = FactorModel.of(location, variances, np.zeros((0, len(location))))
    n_steps = math.log(_LEFT_OF_ERROR) / math.log(max(1 - known_shares.min(), _LEFT_OF_ERROR))
    for _ in range(int(np.clip(n_steps, _FEWEST_STEPS, _MOST_STEPS))):
        model = _refitted(model, model.drawn(sample, rng))
    return model.drawn(rows, rng)


def _above_noise(values: np.ndarray, d: int, n_rows: float) -> np.ndarray:
    """The variances of factors that, with even noise, give a sample's correlation these first eigenvalues.

    That is probabilistic PCA, less what chance adds to an eigenvalue (Baik and Silverstein, 2006).
    """
    level = max(d - values.sum(), 0) / (d - len(values))
    for _ in range(_LEVEL_STEPS):
        excess = values - level * (1 + d / n_rows)
        chance = 2 * level * math.sqrt(d / n_rows)
        variances = np.where(excess > chance, (excess + np.sqrt(np.abs(excess**2 - chance**2))) / 2, 0)
        level = max(1 - variances.sum() / d, 0)
    return variances


def _refitted(model: FactorModel, rows: np.ndarray) -> FactorModel:
    """The model of complete ``rows``. Those that are far out by the last ``model`` are weighted down."""
    offsets = rows - model.location
    lengths = np.linalg.norm(offsets / np.where(model.spreads > 0, model.spreads, np.inf), axis=1)
    weights = influence_weights(lengths)
    shares = weights / weights.sum()
    shift = shares @ offsets
    root = (offsets - shift) * np.sqrt(shares)[:, None]
    return FactorModel.of(model.location + shift, np.sum(root**2, axis=0), root, len(rows))
