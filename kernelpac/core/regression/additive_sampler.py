"""Markov chains on the sparse additive posterior: which variables, how many functions, and the noise.

A step is a sweep that redraws each variable given the others' coefficients, then exchanges that
swap variables with every coefficient integrated out. Sweeps alone stick on correlated columns,
since one twin's coefficients leave nothing for the other to explain.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import gammaln

from kernelpac.blocks import track
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.regression.additive_moments import Moments

# Up to this many functions, an exchange costs little more than its Python overhead.
_FEW_FUNCTIONS = 1000
# An exchange weighs this many variables exactly; sweeps reach all the others.
_SHORTLIST = 16
# A chain starts with up to this many variables: enough to differ from the others, and still sparse.
_MOST_STARTING_VARIABLES = 5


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
    steps_per_chain = warm_up + n_draws
    n_steps = n_chains * steps_per_chain
    exchanges_per_step = 2 if len(moments.projections) <= _FEW_FUNCTIONS else 1
    values = []
    functions = []
    noise = []
    n_outside_ball = 0
    with single_threaded_blas():
        for step in track(range(n_steps), "Sampling", n_steps):
            step_in_chain = step % steps_per_chain
            if step_in_chain == 0:
                chain = Chain(moments, prior, rng)
            chain.sweep()
            n_refused = sum(not chain.exchange() for _ in range(exchanges_per_step))
            chain.draw_noise()
            if step_in_chain >= warm_up:
                in_use = np.flatnonzero(chain.theta)
                functions.append(in_use)
                values.append(chain.theta[in_use])
                noise.append(chain.noise)
                n_outside_ball += n_refused
    return AdditiveDraws(
        values=np.concatenate(values),
        functions=np.concatenate(functions).astype(np.int32),
        offsets=np.cumsum([0, *map(len, values)]),
        n_functions=len(moments.projections),
        noise=np.reshape(noise, (n_chains, n_draws)),
        outside_ball=n_outside_ball / (exchanges_per_step * len(noise)),
    )


class Chain:
    """One chain's state and its moves.

    Every move is an exact conditional draw under a Gaussian prior. For the uniform prior that draw
    is a proposal, made with a Gaussian as wide as the ball and accepted by the ratio of the densities.
    """

    def __init__(self, moments: Moments, prior: AdditivePrior, rng: np.random.Generator) -> None:
        self.moments = moments
        self.prior = prior
        self.rng = rng
        widths = moments.widths
        n_variables = len(widths)
        n_functions = len(moments.projections)
        offsets = np.arange(widths.max())

        # (variables, widest block): the numbers of each variable's functions. Blocks are padded to one
        # width, and a log prior of −∞ keeps the padding out of every model.
        self.blocks = np.minimum(moments.starts[:, None] + offsets, n_functions - 1)
        orders = np.where(offsets < widths[:, None], prior.orders[self.blocks], 0)
        # The log prior has three terms. One is for each variable's size,
        self.log_prior_of_size = np.where(orders > 0, orders * math.log(prior.alpha), -np.inf)
        # one for the count of variables in use,
        counts = np.arange(n_variables + 1)
        self.log_prior_of_count = gammaln(counts + 1) + gammaln(n_variables - counts + 1)
        # and one, under the uniform prior alone, for the model's dimension d.
        d = np.arange(n_functions + len(offsets) + 1)
        if prior.radius is None:
            self.log_prior_of_dimension = np.zeros(len(d))
            self.variances = prior.scales**2
        else:
            # The ball's density d!/(2C)^d, over the proposal's Gaussian density at zero.
            self.log_prior_of_dimension = gammaln(d + 1) + d * math.log(math.sqrt(2 * math.pi) / 2)
            self.variances = np.full(n_functions, prior.radius**2)

        # The state: how many functions each variable uses, all the coefficients, and σ².
        self.sizes = np.zeros(n_variables, dtype=int)
        self.theta = np.zeros(n_functions)
        self.noise = (moments.y_squared + 2 * prior.noise_scale) / moments.n
        # Starts that differ are what lets R-hat see a chain that is stuck.
        shuffled = rng.permutation(n_variables)
        starting = shuffled[: rng.integers(1, _MOST_STARTING_VARIABLES + 1)]
        self.sizes[starting] = widths[starting]
        self._redraw(self.sizes)

    def sweep(self) -> None:
        """Draw each variable's size and coefficients in turn, given all the others'."""
        moments = self.moments
        functions, cross = moments.model(self.sizes)
        # Φᵀ(y − Φθ), which is kept up to date as θ changes.
        unexplained = moments.projections - self.theta[functions] @ cross
        n_variables, width = self.blocks.shape
        variances = self.variances[self.blocks]
        precision = moments.diagonal[self.blocks] / self.noise + 1 / variances
        # The part of each size's log odds against "out" that no other variable affects. With Gumbel noise
        # added, the largest log weight is a draw; the noise of "out" is subtracted.
        gumbel = -np.log(self.rng.standard_exponential((n_variables, width + 1)))
        fixed_log_odds = self.log_prior_of_size - np.log(precision * variances).cumsum(axis=1) / 2
        fixed_log_odds += gumbel[:, 1:] - gumbel[:, :1]

        # Variables that are out and stay out change nothing, so a run of them is drawn at once.
        # A run ends at a variable in use, or at the last one.
        run_ends = sorted({*np.flatnonzero(self.sizes).tolist(), n_variables - 1})
        start = 0
        for end in run_ends:
            while start <= end:
                run = slice(start, end + 1)
                own = self.blocks[run]
                score = (unexplained[own] + moments.diagonal[own] * self.theta[own]) / self.noise
                log_odds = (score**2 / precision[run]).cumsum(axis=1) / 2 + fixed_log_odds[run]
                self._add_prior_odds_of_entering(log_odds, run)
                place, size = _first_to_enter(log_odds)
                variable = start + place
                if size or self.sizes[variable]:
                    own_precision = precision[variable, :size]
                    mean = score[place, :size] / own_precision
                    drawn = mean + self.rng.standard_normal(size) / np.sqrt(own_precision)
                    unexplained -= self._replace(variable, drawn)
                start = variable + 1

    def exchange(self) -> bool:
        """Take out one variable or none, and draw what replaces it, if anything, from a shortlist.

        Returns whether the proposal lay where the prior has mass.
        """
        sizes = self.sizes.copy()
        active = np.flatnonzero(sizes)
        # The slot past the last variable takes none out.
        slot = self.rng.integers(len(active) + 1)
        removed = active[slot : slot + 1]
        sizes[removed] = 0
        count = np.count_nonzero(sizes)
        if count == len(sizes):
            return self._redraw(sizes)
        shortlist, log_odds = self._evidence_gains(sizes)
        # The list depends on the remainder alone. A variable that is not on it could not come back.
        if len(removed) and removed[0] not in shortlist:
            return self._redraw(self.sizes)

        d = sizes.sum()
        width = log_odds.shape[1]
        log_odds += self.log_prior_of_size[shortlist]
        log_odds += self.log_prior_of_dimension[d + 1 : d + 1 + width] - self.log_prior_of_dimension[d]
        # A larger model has one more slot, so it leads to this remainder less often.
        log_slot_ratio = math.log((count + 1) / (count + 2))
        log_odds += self.log_prior_of_count[count + 1] - self.log_prior_of_count[count] + log_slot_ratio

        # Adding no variable has log odds 0, and comes after all the others.
        peak = max(log_odds.max(), 0.0)
        cumulative = np.exp(log_odds.ravel() - peak).cumsum()
        total = cumulative[-1] + math.exp(-peak)
        chosen = cumulative.searchsorted(self.rng.random() * total, "right")
        if chosen < log_odds.size:
            sizes[shortlist[chosen // width]] = chosen % width + 1
        return self._redraw(sizes)

    def draw_noise(self) -> None:
        """Draw σ², and with it the temperature λ = n/(2σ²). The intercept has taken one degree of freedom."""
        functions, cross = self.moments.model(self.sizes)
        theta = self.theta[functions]
        explained = theta @ (2 * self.moments.projections[functions] - cross[:, functions] @ theta)
        scale = self.prior.noise_scale + max(self.moments.y_squared - explained, 0.0) / 2
        self.noise = scale / self.rng.gamma(self.prior.noise_shape + (self.moments.n - 1) / 2)

    def _add_prior_odds_of_entering(self, log_odds: np.ndarray, run: slice) -> None:
        """Add, for each variable of the run at each size, the prior's terms that depend on the others."""
        n_others = np.count_nonzero(self.sizes) - (self.sizes[run] > 0)
        log_odds += (self.log_prior_of_count[n_others + 1] - self.log_prior_of_count[n_others])[:, None]
        if self.prior.radius is not None:
            d = (self.sizes.sum() - self.sizes[run])[:, None]
            own_sizes = np.arange(1, log_odds.shape[1] + 1)
            log_odds += self.log_prior_of_dimension[d + own_sizes] - self.log_prior_of_dimension[d]

    def _evidence_gains(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The most promising outside variables, and what each adds to the log evidence at each size."""
        functions, cross, root = self._factored(sizes)
        mean = root.T @ (root @ self.moments.projections[functions]) / self.noise
        # The gradient of the log likelihood at the model's mean.
        score = (self.moments.projections - mean @ cross) / self.noise
        precision = self.moments.diagonal / self.noise + 1 / self.variances
        shortlist = self._shortlist(np.flatnonzero(sizes == 0), score, precision)
        widths = self.moments.widths[shortlist]
        gains = np.zeros((len(shortlist), self.blocks.shape[1]))
        for width in set(widths.tolist()):
            of_this_width = widths == width
            k = np.arange(width)
            own = self.blocks[shortlist[of_this_width], :width]
            overlap = cross.T[own] @ (root.T / self.noise)  # (variables, width, d)
            # Bordered by the score, one batched Cholesky factor also holds the forward solve in its last row.
            bordered = np.empty((len(own), width + 1, width + 1))
            bordered[:, :-1, :-1] = -overlap @ overlap.transpose(0, 2, 1)
            bordered[:, k, k] += precision[own]
            bordered[:, -1, :-1] = score[own]
            bordered[:, :-1, -1] = score[own]
            # The corner is never read, and need only keep the matrix positive definite.
            bordered[:, -1, -1] = 1e200
            factor = np.linalg.cholesky(bordered)
            terms = factor[:, -1, :-1] ** 2 - np.log(factor[:, k, k] ** 2 * self.variances[own])
            gains[of_this_width, :width] = terms.cumsum(axis=1) / 2
        return shortlist, gains

    def _shortlist(self, outside: np.ndarray, score: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """The outside variables that would gain most if they were orthogonal to the model."""
        if len(outside) <= _SHORTLIST:
            return outside
        by_function = (score**2 / precision - np.log(precision * self.variances))[self.blocks[outside]]
        by_size = by_function.cumsum(axis=1) / 2 + self.log_prior_of_size[outside]
        return outside[np.argpartition(-by_size.max(axis=1), _SHORTLIST)[:_SHORTLIST]]

    def _factored(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A model's functions, their rows of ΦᵀΦ, and R with RᵀR their posterior covariance."""
        functions, cross = self.moments.model(sizes)
        precision = cross.take(functions, axis=1) / self.noise
        precision.flat[:: len(functions) + 1] += 1 / self.variances[functions]
        if not len(functions):
            # LAPACK refuses an empty matrix.
            return functions, cross, precision
        # LAPACK is called directly, since on such small matrices NumPy's wrapper costs more than the work.
        factor, failed = dpotrf(precision.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The posterior's precision is not positive definite.")
        root, _ = dtrtri(factor, lower=True, overwrite_c=True)
        return functions, cross, root

    def _redraw(self, sizes: np.ndarray) -> bool:
        """Propose this model with all its coefficients drawn afresh. False if they leave the ℓ¹ ball."""
        functions, _, root = self._factored(sizes)
        whitened_mean = root @ self.moments.projections[functions] / self.noise
        theta = np.zeros(len(self.theta))
        theta[functions] = root.T @ (whitened_mean + self.rng.standard_normal(len(functions)))
        if self._accepts(theta):
            self.sizes = sizes
            self.theta = theta
        return self.prior.radius is None or bool(np.abs(theta).sum() <= self.prior.radius)

    def _replace(self, variable: int, drawn: np.ndarray) -> np.ndarray | float:
        """Give one variable new coefficients, and return the change in ΦᵀΦθ."""
        start = self.moments.starts[variable]
        own = slice(start, start + self.moments.widths[variable])
        theta = self.theta.copy()
        theta[own] = 0
        theta[start : start + len(drawn)] = drawn
        if not self._accepts(theta):
            return 0.0
        change = (theta[own] - self.theta[own]) @ self.moments.cross(variable)
        self.sizes[variable] = len(drawn)
        self.theta = theta
        return np.asarray(change)

    def _accepts(self, theta: np.ndarray) -> bool:
        """Metropolis and Hastings' test of a Gaussian proposal against the uniform prior."""
        radius = self.prior.radius
        if radius is None:
            return True
        log_ratio = (theta @ theta - self.theta @ self.theta) / (2 * radius**2)
        return bool(np.abs(theta).sum() <= radius and -self.rng.exponential() < log_ratio)


def _first_to_enter(log_odds: np.ndarray) -> tuple[int, int]:
    """The first place in a run with a size that beats "out", and that size; or else the last place, and 0."""
    enters = log_odds.max(axis=1) > 0
    if not enters.any():
        return len(log_odds) - 1, 0
    place = int(enters.argmax())
    return place, int(log_odds[place].argmax()) + 1
