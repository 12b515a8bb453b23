"""Estimate how many rows of a batch belong to each class. See docs/decision-mathematics.md."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from kernelpac.core.streams import stream

# A model that votes gives probabilities of 0, and one such mistake would set the whole calibration.
_LEAST_PROBABILITY = 1e-8
# The calibration is drawn toward the model's own probabilities, about as hard as by a few rows a class.
_RIDGE = 1.0
# The old mix counts as this many rows of a batch, so that no class is ever ruled out.
_ROWS_OF_OLD_MIX = 2.0
# More rows than this make neither the calibration nor the mix noticeably more precise.
_MOST_ROWS = 20_000
# The mix has settled when no class moves by this many rows, or after so many rounds.
_SETTLED_ROWS = 0.002
_MOST_ROUNDS = 1000


@dataclass(frozen=True, eq=False)
class MixCalibration:
    """A temperature and an offset for each class, which make probabilities right on average.

    Attributes
    ----------
    old_mix : ndarray
        The mean calibrated probabilities of the counted rows.
    noise : float
        The variance that the chance of those rows leaves in a batch's shares, summed over the classes.
    """

    sharpness: float
    offsets: np.ndarray
    old_mix: np.ndarray
    noise: float

    @classmethod
    def of(cls, probabilities: np.ndarray, codes: np.ndarray) -> Self:
        """Fit it to held-out rows, by penalised likelihood."""
        logs = _logs(_thinned(probabilities))
        truth = _thinned(codes)[:, None] == np.arange(logs.shape[1])

        def loss_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = log_softmax((1 + change[0]) * logs + change[1:], axis=1)
            residuals = np.exp(fitted) - truth
            loss = _RIDGE * change @ change / 2 - fitted[truth].sum()
            gradient = _RIDGE * change + np.append(np.sum(residuals * logs), residuals.sum(axis=0))
            return loss / len(logs), gradient / len(logs)

        change = minimize(loss_and_gradient, np.zeros(1 + logs.shape[1]), jac=True, method="L-BFGS-B").x
        calibrated = softmax((1 + change[0]) * logs + change[1:], axis=1)
        noise = np.sum((calibrated - truth) ** 2) / len(logs) ** 2
        return cls(float(1 + change[0]), change[1:], calibrated.mean(axis=0), float(noise))

    def shares(self, probabilities: np.ndarray, *, has_changed: bool) -> np.ndarray:
        """Each class's share of a batch. The probabilities are reweighed only for a mix that has changed."""
        calibrated = softmax(self.sharpness * _logs(probabilities) + self.offsets, axis=1)
        if not has_changed:
            return np.asarray(calibrated.mean(axis=0))
        likelihoods = calibrated / self.old_mix
        mix = self._likeliest_mix(_thinned(likelihoods))
        return _expected_counts(likelihoods, mix) / len(likelihoods)

    def counts(self, shares: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Whole counts: the ``predicted`` ones, moved toward ``shares`` as far as noise allows."""
        correction = shares * predicted.sum() - predicted
        noise = self.noise * float(predicted.sum()) ** 2
        size = float(correction @ correction)
        trust = 1 - noise / size if size > noise else 0.0
        return _whole(predicted + trust * correction)

    def _likeliest_mix(self, likelihoods: np.ndarray) -> np.ndarray:
        """The EM of Saerens, Latinne and Decaestecker."""
        n = len(likelihoods) + _ROWS_OF_OLD_MIX
        mix = self.old_mix
        for _ in range(_MOST_ROUNDS):
            previous = mix
            mix = (_expected_counts(likelihoods, mix) + _ROWS_OF_OLD_MIX * self.old_mix) / n
            if n * np.abs(mix - previous).max() < _SETTLED_ROWS:
                break
        return mix


def _expected_counts(likelihoods: np.ndarray, mix: np.ndarray) -> np.ndarray:
    return np.asarray(mix * ((1 / (likelihoods @ mix)) @ likelihoods))


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.maximum(probabilities, _LEAST_PROBABILITY, dtype=np.float64)))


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
