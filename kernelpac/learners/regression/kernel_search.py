"""Choose a kernel regressor's metric, kind of kernel and bandwidth, on a sample of its training rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from kernelpac.blocks import Rows, stage, track
from kernelpac.blocks.threads import map_in_threads
from kernelpac.core.kernels.bases import Basis
from kernelpac.core.kernels.metric import MOST_COLUMNS
from kernelpac.core.kernels.normalised import FourierKernel, Kernel
from kernelpac.core.kernels.projection import Projection
from kernelpac.core.regression.gaussian_gibbs import GaussianGibbs, KernelFeatures, fit_gaussian_gibbs
from kernelpac.learners.kernels import Grid, KernelChoice, candidate_kernels
from kernelpac.learners.metric import learn_metric
from kernelpac.learners.rows import n_columns

# The bandwidth and the error are judged on this many rows, so that their cost does not grow with the data.
TUNING_ROWS = 2000
# Multiples of the median rule's γ, from a nearly linear fit to a very local one.
_GAMMA_MULTIPLES = (1 / 128, 1 / 32, 1 / 8, 1 / 3, 1.0, 3.0, 10.0, 30.0)
# The Laplace kernel's fit depends little on its bandwidth, so a few will do.
_LAPLACE_MULTIPLES = (1 / 128, 1 / 4, 8.0)
# Each bandwidth is a fit of its own, so it gets no more landmarks than this.
_TUNING_BASIS = 400
# Each trial holds a few copies of the sample's design.
_TRIALS_AT_ONCE = 4
# A metric flatters the rows that it learned from, so the others judge it. It gets this share of the sample.
_METRIC_SHARE = 0.75


class FoundKernel(NamedTuple):
    """A kernel that acts on the rows after the ``projection``, if there is one."""

    kernel: Kernel
    projection: Projection | None
    # The positions of the rows whose targets the projection learned from.
    metric_rows: np.ndarray

    def features(self, rows: Rows, size: int, rng: np.random.Generator) -> KernelFeatures:
        """Coordinates in a basis of this size, drawn from these rows."""
        basis = Basis.drawn(self.kernel, _projected(rows, self.projection), size, rng)
        return KernelFeatures.of(basis, self.projection)


class _Trial(NamedTuple):
    kernel: Kernel
    projection: Projection | None
    posterior: GaussianGibbs


@dataclass(frozen=True)
class KernelSearch:
    """The settings of `GibbsRegressor` that bear on its kernel."""

    kernel: KernelChoice
    gamma: Grid
    is_fourier: bool
    basis_size: int

    def best(self, rows: Rows, y: np.ndarray, sample: np.ndarray, rng: np.random.Generator) -> FoundKernel:
        """The kernel as it is set, unless a learned one predicts better. ``sample`` is in random order."""
        tuning = sample[:TUNING_ROWS]
        tuning_rows = rows[tuning]
        centred = y[tuning] - y[tuning].mean()
        no_rows = sample[:0]
        kernels = self._candidates(tuning_rows, rng)
        if len(kernels) == 1:
            return FoundKernel(kernels[0], None, no_rows)
        plain = self._most_evidence(kernels, None, tuning_rows, centred, rng)
        # A bandwidth that the user gave is meant for the columns as they are.
        if not isinstance(self.gamma, str) or n_columns(rows) > MOST_COLUMNS:
            return FoundKernel(plain.kernel, None, no_rows)

        n_unseen = len(sample) - int(_METRIC_SHARE * len(sample))
        metric_rows = sample[n_unseen:]
        learned = self._learned(rows[metric_rows], y[metric_rows], tuning_rows, centred, rng)

        def error_on_unseen(trial: _Trial) -> float:
            residuals = trial.posterior.left_out_residuals(rows[sample[:n_unseen]], centred[:n_unseen])
            # Among squares, one mistyped row would decide.
            return float(np.abs(residuals).mean())

        best = plain if learned is None else min(plain, learned, key=error_on_unseen)
        return FoundKernel(best.kernel, best.projection, no_rows if best.projection is None else metric_rows)

    def _learned(
        self, metric_rows: Rows, metric_y: np.ndarray, rows: Rows, y: np.ndarray, rng: np.random.Generator
    ) -> _Trial | None:
        """The best kernel on ``rows`` under the metric that ``metric_rows`` teach, if they teach one."""
        if not len(metric_rows):
            return None
        stage("Weighing the columns")
        may_be_either = self.kernel == "gaussian" and not self.is_fourier
        fixed_kind = None if may_be_either else str(self.kernel)
        # Ranks rise in the same directions as the target, and do not let its long tail hide a gain.
        ranks = rankdata(metric_y) / len(metric_y)
        metric = learn_metric(metric_rows.collect(), ranks[:, None], rng, fixed_kind)
        if metric.projection is None and metric.kernel == self.kernel:
            return None
        # The metric was chosen under a few ridges. With the evidence's finer choice, either kind may win.
        kinds = ["gaussian", "laplace"] if may_be_either else [self.kernel]
        points = _projected(rows, metric.projection)
        kernels = [kernel for kind in kinds for kernel in replace(self, kernel=kind)._candidates(points, rng)]
        return self._most_evidence(kernels, metric.projection, rows, y, rng)

    def _candidates(self, points: Rows, rng: np.random.Generator) -> list[Kernel]:
        return candidate_kernels(
            points,
            self.kernel,
            self.gamma,
            rng,
            n_frequencies=self.basis_size if self.is_fourier else None,
            multiples=_LAPLACE_MULTIPLES if self.kernel == "laplace" else _GAMMA_MULTIPLES,
        )

    def _most_evidence(
        self,
        kernels: list[Kernel],
        projection: Projection | None,
        rows: Rows,
        y: np.ndarray,
        rng: np.random.Generator,
    ) -> _Trial:
        landmarks = _projected(rows, projection).sample(min(self.basis_size, _TUNING_BASIS), rng).collect()

        def trial(kernel: Kernel) -> _Trial:
            # A Fourier kernel is judged by the Gaussian that it approximates, which costs less.
            exact = kernel.gaussian if isinstance(kernel, FourierKernel) else kernel
            features = KernelFeatures.of(Basis(exact, landmarks), projection)
            return _Trial(kernel, projection, fit_gaussian_gibbs(features, rows, y, None))

        results = map_in_threads(trial, kernels, _TRIALS_AT_ONCE)
        trials = track(results, "Choosing the bandwidth", len(kernels))
        return max(trials, key=lambda each: each.posterior.log_evidence)


def _projected(rows: Rows, projection: Projection | None) -> Rows:
    return rows if projection is None else rows.through(projection)
