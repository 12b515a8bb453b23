"""Estimate how many rows of a batch belong to each class. See docs/decision-mathematics.md."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from kernelpac.core.streams import stream

# A model that votes gives probabilities of 0, and one such mistake would set the whole calibration.
_LEAST_PROBABILITY = 1e-8
# The calibration is drawn toward the model's own probabilities: weakly in the shape that all classes share,
_RIDGES_OF_SHAPE = (1.0, 0.5, 0.5)
# and firmly in what rests on one class's rows, whose noise would go straight into its count.
_RIDGE_OF_SLOPES = 100.0
_STIFFEST_OFFSETS = 30.0
_SLACKEST_OFFSETS = 1.0
# A closer fit changes no count.
_TOLERANCE = 1e-6
# The old mix counts as this many rows of a batch, so that no class is ever ruled out.
_ROWS_OF_OLD_MIX = 2.0
# If no change shows, it counts as this share of the batch. A mild change may have gone unnoticed.
_WEIGHT_OF_UNCHANGED_MIX = 0.5
# A correction is shrunk by this part of its noise. The whole would hold back real corrections too.
_NOISE_HEEDED = 0.5
# More rows than this make neither the calibration nor the mix noticeably more precise.
_MOST_ROWS = 20_000
# The mix has settled when no class moves by this many rows, or after so many rounds.
_SETTLED_ROWS = 0.002
_MOST_ROUNDS = 1000


@dataclass(frozen=True, eq=False)
class MixCalibration:
    """A correction of a model's probabilities, which makes them right on average.

    Attributes
    ----------
    weights : ndarray
        Three for the shape that all classes share, then each class's slope, then each one's offset.
    old_mix : ndarray
        The mean calibrated probabilities of the counted rows.
    noise : float
        The variance that the chance of those rows leaves in a batch's shares, summed over the classes.
    """

    weights: np.ndarray
    old_mix: np.ndarray
    noise: float

    @classmethod
    def of(cls, probabilities: np.ndarray, codes: np.ndarray) -> Self:
        """Fit it to held-out rows, by penalised likelihood."""
        terms = _terms(_thinned(probabilities))
        n_rows, n_classes = terms.shape[1:]
        truth = _thinned(codes)[:, None] == np.arange(n_classes)
        by_class = [_RIDGE_OF_SLOPES, _ridge_of_offsets(softmax(terms[0], axis=1), truth)]
        ridges = np.append(_RIDGES_OF_SHAPE, np.repeat(by_class, n_classes))
        # In these units the weights are about equally stiff, and the search is quick.
        units = 1 / np.sqrt(ridges + n_rows / n_classes)

        def loss_and_gradient(position: np.ndarray) -> tuple[float, np.ndarray]:
            weights = position * units
            fitted = log_softmax(_scores(terms, weights), axis=1)
            residuals = np.exp(fitted) - truth
            by_term = np.einsum("tik,ik->tk", terms, residuals)
            gradient = np.concatenate([by_term.sum(axis=1), by_term[0], residuals.sum(axis=0)])
            return ridges @ weights**2 / 2 - fitted[truth].sum(), units * (gradient + ridges * weights)

        search = minimize(
            loss_and_gradient, np.zeros(len(ridges)), jac=True, method="L-BFGS-B", tol=_TOLERANCE
        )
        weights = search.x * units
        calibrated = softmax(_scores(terms, weights), axis=1)
        old_mix = np.maximum(calibrated.mean(axis=0), _LEAST_PROBABILITY)
        return cls(weights, old_mix, float(np.sum((calibrated - truth) ** 2) / n_rows**2))

    def shares(self, probabilities: np.ndarray, *, has_changed: bool) -> np.ndarray:
        """Each class's share of a batch. Unless its mix is known to have changed, the old one weighs much."""
        calibrated = softmax(_scores(_terms(_thinned(probabilities)), self.weights), axis=1)
        likelihoods = calibrated / self.old_mix
        n_old = _ROWS_OF_OLD_MIX if has_changed else _WEIGHT_OF_UNCHANGED_MIX * len(likelihoods)
        mix = self._likeliest_mix(likelihoods, n_old)
        return _expected_counts(likelihoods, mix) / len(likelihoods)

    def counts(self, shares: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Whole counts: the ``predicted`` ones, moved toward ``shares`` as far as noise allows."""
        correction = shares * predicted.sum() - predicted
        noise = _NOISE_HEEDED * self.noise * float(predicted.sum()) ** 2
        size = float(correction @ correction)
        trust = 1 - noise / size if size > noise else 0.0
        return _whole(predicted + trust * correction)

    def _likeliest_mix(self, likelihoods: np.ndarray, n_old: float) -> np.ndarray:
        """The EM of Saerens, Latinne and Decaestecker, with ``n_old`` more rows at the old mix."""
        n = len(likelihoods) + n_old
        mix = self.old_mix
        for _ in range(_MOST_ROUNDS):
            previous = mix
            mix = (_expected_counts(likelihoods, mix) + n_old * self.old_mix) / n
            if n * np.abs(mix - previous).max() < _SETTLED_ROWS:
                break
        return mix


def _expected_counts(likelihoods: np.ndarray, mix: np.ndarray) -> np.ndarray:
    return np.asarray(mix * ((1 / (likelihoods @ mix)) @ likelihoods))


def _terms(probabilities: np.ndarray) -> np.ndarray:
    """The centred logarithms, the probabilities and their roots, which can bend a calibration curve."""
    floored = np.maximum(probabilities, _LEAST_PROBABILITY, dtype=np.float64)
    logs = np.log(floored)
    return np.stack([logs - logs.mean(axis=1, keepdims=True), floored, np.sqrt(floored)])


def _scores(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    slopes, offsets = weights[len(terms) :].reshape(2, -1)
    return np.asarray(np.tensordot(weights[: len(terms)], terms, axes=1) + (1 + slopes) * terms[0] + offsets)


def _ridge_of_offsets(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Stiff if the model's totals miss the true ones by chance alone, and slack if by more."""
    residuals = truth - probabilities
    beyond_chance = np.sum(residuals.sum(axis=0) ** 2) - np.sum(residuals**2)
    if beyond_chance <= 0:
        return _STIFFEST_OFFSETS
    curvatures = np.sum(probabilities * (1 - probabilities), axis=0)
    return float(np.clip(curvatures @ curvatures / beyond_chance, _SLACKEST_OFFSETS, _STIFFEST_OFFSETS))


def _thinned(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= _MOST_ROWS:
        return rows
    return rows[stream("rows for the mix").choice(len(rows), _MOST_ROWS, replace=False)]


def _whole(counts: np.ndarray) -> np.ndarray:
    """Round by largest remainders, which keeps the total."""
    whole = np.floor(counts).astype(np.int64)
    n_left = round(counts.sum()) - whole.sum()
    whole[np.argsort(whole - counts, kind="stable")[:n_left]] += 1
    return np.asarray(whole)
