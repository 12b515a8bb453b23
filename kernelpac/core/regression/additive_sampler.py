"""Markov chains on the sparse additive posterior: which variables, how many functions, and the noise.

A step is a sweep that redraws each variable given the others' coefficients, then exchanges that
swap variables with every coefficient integrated out. Sweeps alone stick on correlated columns,
since one twin's coefficients leave nothing for the other to explain.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dtrtri
from scipy.special import gammaln

from kernelpac.blocks import track
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.regression.additive_moments import Moments

# Up to this many functions, an exchange costs little more than its Python overhead.
_FEW_FUNCTIONS = 1000
# An exchange weighs this many variables exactly; sweeps reach all the others.
_SHORTLIST = 16


@dataclass(frozen=True, eq=False)
class AdditivePrior:
    """Mass ∝ α^(Σ m_j) / binom(p, variables in use); then coefficients; and an inverse gamma on σ²."""

    alpha: float
    orders: np.ndarray  # For each function, the m_j of a block that ends with it; 0 if none may.
    scales: np.ndarray  # Standard deviations of the Gaussian prior.
    radius: float | None  # If given, coefficients are uniform on this ℓ¹ ball instead.
    noise_shape: float
    noise_scale: float


@dataclass(frozen=True, eq=False)
class AdditiveDraws:
    """Draws of all chains, one after another. Coefficients are stored as sparse rows."""

    values: np.ndarray
    functions: np.ndarray
    offsets: np.ndarray
    n_functions: int
    noise: np.ndarray  # (chains, draws) of σ²
    outside_ball: float  # The share of exchanges that proposed a point outside the ℓ¹ ball.

    def coefficients(self) -> sparse.csr_array:
        """(chains·draws, functions)."""
        return sparse.csr_array(
            (self.values, self.functions, self.offsets), shape=(self.noise.size, self.n_functions)
        )


def sample_additive(
    moments: Moments, prior: AdditivePrior, n_chains: int, n_draws: int, rng: np.random.Generator
) -> AdditiveDraws:
    """Run each chain from a random model, discard a warm-up of ``n_draws // 4`` steps, and keep the rest."""
    warm_up = n_draws // 4
    exchanges = 2 if len(moments.pull) <= _FEW_FUNCTIONS else 1
    values, functions, noise, outside = [], [], [], 0
    with single_threaded_blas():
        for step in track(range(n_chains * (warm_up + n_draws)), "Sampling", n_chains * (warm_up + n_draws)):
            age = step % (warm_up + n_draws)
            if age == 0:
                chain = Chain(moments, prior, rng)
            chain.sweep()
            refused = sum(not chain.exchange() for _ in range(exchanges))
            chain.draw_noise()
            if age >= warm_up:
                functions.append(np.flatnonzero(chain.theta))
                values.append(chain.theta[functions[-1]])
                noise.append(chain.noise)
                outside += refused
    return AdditiveDraws(
        np.concatenate(values),
        np.concatenate(functions).astype(np.int32),
        np.cumsum([0, *map(len, values)]),
        len(moments.pull),
        np.reshape(noise, (n_chains, n_draws)),
        outside / (exchanges * len(noise)),
    )


class Chain:
    """One chain's state and its moves.

    Every move is an exact conditional draw under a Gaussian prior. For the uniform prior that draw
    is a proposal, made with a Gaussian as wide as the ball and accepted by the ratio of the densities.
    """

    def __init__(self, moments: Moments, prior: AdditivePrior, rng: np.random.Generator) -> None:
        self.moments, self.prior, self.rng = moments, prior, rng
        widths, size = moments.widths, len(moments.pull)
        p, steps = len(widths), np.arange(widths.max())
        # Blocks are padded to one width; a prior of −∞ keeps the padding out of every model.
        self.table = np.minimum(moments.starts[:, None] + steps, size - 1)
        orders = np.where(steps < widths[:, None], prior.orders[self.table], 0)
        self.log_size = np.where(orders > 0, orders * math.log(prior.alpha), -np.inf)
        count = np.arange(p + 1)
        self.log_count = gammaln(count + 1) + gammaln(p - count + 1)
        self.log_dimension = np.zeros(size + len(steps) + 1)
        self.variances = prior.scales**2
        if prior.radius is not None:
            # The ball's density d!/(2C)^d, over the proposal's Gaussian density at zero.
            d = np.arange(len(self.log_dimension))
            self.log_dimension = gammaln(d + 1) + d * math.log(math.sqrt(2 * math.pi) / 2)
            self.variances = np.full(size, prior.radius**2)

        self.sizes, self.theta = np.zeros(p, dtype=int), np.zeros(size)
        self.noise = (moments.energy + 2 * prior.noise_scale) / moments.n
        # Starts that differ are what lets R-hat see a chain that is stuck.
        start = rng.permutation(p)[: rng.integers(1, 6)]
        self.sizes[start] = widths[start]
        self._redraw(self.sizes)

    def sweep(self) -> None:
        """Draw each variable's size and coefficients in turn, given all the others'."""
        moments, table, sizes = self.moments, self.table, self.sizes
        functions, cross = moments.model(sizes)
        unexplained = moments.pull - self.theta[functions] @ cross
        p, width = table.shape
        precision = moments.diagonal[table] / self.noise + 1 / self.variances[table]
        # With Gumbel noise added, the largest log weight is a draw; the noise of "out" is subtracted.
        gumbel = -np.log(self.rng.standard_exponential((p, width + 1)))
        fixed = self.log_size - np.log(precision * self.variances[table]).cumsum(axis=1) / 2
        fixed += gumbel[:, 1:] - gumbel[:, :1]
        start = 0
        for stop in sorted({*np.flatnonzero(sizes).tolist(), p - 1}):
            # Variables that are out and stay out change nothing, so a run of them is drawn at once.
            while start <= stop:
                run = slice(start, stop + 1)
                own = table[run]
                pull = (unexplained[own] + moments.diagonal[own] * self.theta[own]) / self.noise
                others = np.count_nonzero(sizes) - (sizes[run] > 0)
                gain = (pull**2 / precision[run]).cumsum(axis=1) / 2 + fixed[run]
                gain += (self.log_count[others + 1] - self.log_count[others])[:, None]
                if self.prior.radius is not None:
                    d = (sizes.sum() - sizes[run])[:, None]
                    gain += self.log_dimension[d + np.arange(1, width + 1)] - self.log_dimension[d]
                enters = gain.max(axis=1) > 0
                i = int(enters.argmax()) if enters.any() else stop - start
                j, size = start + i, int(gain[i].argmax()) + 1 if enters[i] else 0
                start = j + 1
                if size or sizes[j]:
                    sharpness = precision[j, :size]
                    drawn = pull[i, :size] / sharpness + self.rng.standard_normal(size) / np.sqrt(sharpness)
                    unexplained -= self._replace(j, drawn)

    def exchange(self) -> bool:
        """Take out one variable or none, and draw what replaces it, if anything, from a shortlist.

        Returns whether the proposal lay where the prior has mass.
        """
        sizes, active = self.sizes.copy(), np.flatnonzero(self.sizes)
        slot = self.rng.integers(len(active) + 1)
        removed = active[slot : slot + 1]
        sizes[removed] = 0
        count, d = np.count_nonzero(sizes), sizes.sum()
        if count == len(sizes):
            return self._redraw(sizes)
        listed, gain = self._evidence_gains(sizes)
        # The list depends on the remainder alone. A variable that is not on it could not come back.
        if len(removed) and removed[0] not in listed:
            return self._redraw(self.sizes)
        gain += self.log_size[listed]
        gain += self.log_dimension[d + 1 : d + 1 + gain.shape[1]] - self.log_dimension[d]
        # A larger model has one more slot, so it leads to this remainder less often.
        gain += self.log_count[count + 1] - self.log_count[count] + math.log((count + 1) / (count + 2))
        peak = max(gain.max(), 0.0)
        cumulative = np.exp(gain.ravel() - peak).cumsum()
        chosen = cumulative.searchsorted(self.rng.random() * (cumulative[-1] + math.exp(-peak)), "right")
        if chosen < gain.size:
            sizes[listed[chosen // gain.shape[1]]] = chosen % gain.shape[1] + 1
        return self._redraw(sizes)

    def draw_noise(self) -> None:
        """Draw σ², and with it the temperature λ = n/(2σ²). The intercept has taken one degree of freedom."""
        functions, cross = self.moments.model(self.sizes)
        theta = self.theta[functions]
        explained = theta @ (2 * self.moments.pull[functions] - cross[:, functions] @ theta)
        scale = self.prior.noise_scale + max(self.moments.energy - explained, 0.0) / 2
        self.noise = scale / self.rng.gamma(self.prior.noise_shape + (self.moments.n - 1) / 2)

    def _evidence_gains(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The most promising outside variables, and what each adds to the log evidence at each size."""
        functions, cross, root = self._factored(sizes)
        mean = root.T @ (root @ self.moments.pull[functions]) / self.noise
        pull = (self.moments.pull - mean @ cross) / self.noise
        precision = self.moments.diagonal / self.noise + 1 / self.variances
        listed = np.flatnonzero(sizes == 0)
        if len(listed) > _SHORTLIST:
            promise = (pull**2 / precision - np.log(precision * self.variances))[self.table[listed]]
            promise = (promise.cumsum(axis=1) / 2 + self.log_size[listed]).max(axis=1)
            listed = listed[np.argpartition(-promise, _SHORTLIST)[:_SHORTLIST]]
        widths = self.moments.widths[listed]
        gains = np.zeros((len(listed), self.table.shape[1]))
        for width in set(widths.tolist()):
            alike, k = widths == width, np.arange(width)
            own = self.table[listed[alike], :width]
            overlap = cross.T[own] @ (root.T / self.noise)  # (variables, width, d)
            # Bordered by the pull, one batched Cholesky factor also holds the forward solve in its last row.
            bordered = np.empty((len(own), width + 1, width + 1))
            bordered[:, :-1, :-1] = -overlap @ overlap.transpose(0, 2, 1)
            bordered[:, k, k] += precision[own]
            bordered[:, -1, :-1] = bordered[:, :-1, -1] = pull[own]
            bordered[:, -1, -1] = 1e200
            factor = np.linalg.cholesky(bordered)
            terms = factor[:, -1, :-1] ** 2 - np.log(factor[:, k, k] ** 2 * self.variances[own])
            gains[alike, :width] = terms.cumsum(axis=1) / 2
        return listed, gains

    def _factored(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A model's functions, their rows of ΦᵀΦ, and R with RᵀR their posterior covariance."""
        functions, cross = self.moments.model(sizes)
        precision = cross[:, functions] / self.noise + np.diag(1 / self.variances[functions])
        root = dtrtri(np.linalg.cholesky(precision), lower=True)[0] if len(functions) else precision
        return functions, cross, root

    def _redraw(self, sizes: np.ndarray) -> bool:
        functions, _, root = self._factored(sizes)
        whitened = root @ self.moments.pull[functions] / self.noise + self.rng.standard_normal(len(functions))
        theta = np.zeros(len(self.theta))
        theta[functions] = root.T @ whitened
        if self._accepts(theta):
            self.sizes, self.theta = sizes, theta
        return self.prior.radius is None or bool(np.abs(theta).sum() <= self.prior.radius)

    def _replace(self, variable: int, drawn: np.ndarray) -> np.ndarray | float:
        """Give one variable new coefficients, and return the change in ΦᵀΦθ."""
        start = self.moments.starts[variable]
        own, theta = slice(start, start + self.moments.widths[variable]), self.theta.copy()
        theta[own] = 0
        theta[start : start + len(drawn)] = drawn
        if not self._accepts(theta):
            return 0.0
        change = (theta[own] - self.theta[own]) @ self.moments.cross(variable)
        self.sizes[variable], self.theta = len(drawn), theta
        return np.asarray(change)

    def _accepts(self, theta: np.ndarray) -> bool:
        radius = self.prior.radius
        if radius is None:
            return True
        log_ratio = (theta @ theta - self.theta @ self.theta) / (2 * radius**2)
        return bool(np.abs(theta).sum() <= radius and -self.rng.exponential() < log_ratio)
