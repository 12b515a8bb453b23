"""What a classifier keeps of the mix of its counted rows, and what it makes of a batch's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split
from kernelpac.core.classification.mix_estimate import MixCalibration
from kernelpac.core.classification.two_samples import design_effect, p_value_of_no_more, p_value_of_same_mix

# The level of each of the two alarms. Together they disturb fewer than one unchanged batch in twenty.
_ALARM_LEVEL = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassMix:
    """The classes of a batch. Each array is in the order of ``classes_``.

    Attributes
    ----------
    predicted : ndarray of int
        How often each class is the answer. These counts lean toward the mix of training.
    drifted : bool
        Whether more rows are unfamiliar than this mix of the known classes can explain.
    certificate : RiskCertificate or None
        The model's own, a `MixCertificate` if the mix has ``changed``, or a withdrawn one if ``drifted``.
    estimated : ndarray of int, or None
        An estimate of how many rows belong to each class. Under 20 rows, it is ``predicted``.
    usual_shares : ndarray or None
        The classes' shares among the counted rows of training.
    changed : bool or None
        Whether the classes come in another mix. False proves nothing, and is also given if ``drifted``.
    expected_error : float or None
        An estimate of the error at this mix. None under 20 rows, or if ``drifted``.
    lacking : str
        If the model has no record of its mix, a sentence on why. The four fields above are then None.
    """

    predicted: np.ndarray
    drifted: bool
    certificate: RiskCertificate | None
    estimated: np.ndarray | None = None
    usual_shares: np.ndarray | None = None
    changed: bool | None = None
    expected_error: float | None = None
    lacking: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class CountedMix:
    """Totals over a classifier's counted rows, by class. No single row is kept.

    Attributes
    ----------
    sizes, n_wrong, n_unfamiliar : ndarray
        The rows of each true class, and how many of them are wrong, and unfamiliar.
    predicted : ndarray
        How often each class is the answer. With groups, a second line counts one row of each.
    design_effect : float
        How many rows tell as much of the mix as one independent row does.
    limits : ndarray
        From `limits_for_weakest_class`.
    """

    sizes: np.ndarray
    n_wrong: np.ndarray
    n_unfamiliar: np.ndarray
    predicted: np.ndarray
    design_effect: float
    limits: np.ndarray
    calibration: MixCalibration

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        predicted: np.ndarray,
        unfamiliar: np.ndarray,
        codes: np.ndarray,
        split: Split,
        limits: np.ndarray,
    ) -> Self | None:
        """The record of the counted rows of ``split``, whose true classes are ``codes``; None without any."""
        known = codes >= 0
        if not known.any():
            return None

        def counts(values: np.ndarray) -> np.ndarray:
            return np.bincount(values, minlength=len(limits))

        samples = [predicted]
        if split.draws is not None:
            samples.append(predicted[split.random_row_of_each_draw()])
        flags = np.column_stack([predicted[:, None] == np.arange(len(limits)), unfamiliar])
        return cls(
            sizes=counts(codes[known]),
            n_wrong=counts(codes[known & (predicted != codes)]),
            n_unfamiliar=counts(codes[known & unfamiliar]),
            predicted=np.array([counts(sample) for sample in samples]),
            design_effect=design_effect(flags, split.draws),
            limits=limits,
            calibration=MixCalibration.of(probabilities[known], codes[known]),
        )

    @property
    def shares(self) -> np.ndarray:
        """Each class's share of the counted rows."""
        return np.asarray(self.sizes / self.sizes.sum())

    def differs_from(self, predicted: np.ndarray) -> bool:
        """Whether a batch's counts of predicted classes differ by more than chance.

        Its rows may be grouped as those of training were, or may each be a draw. It must differ either way.
        """
        by_row, *by_draw = self.predicted
        batch = self._as_independent(predicted)
        usual = (self._as_independent(by_row), *by_draw)
        return all(p_value_of_same_mix(batch, counts) <= _ALARM_LEVEL for counts in usual)

    def explains(self, unfamiliar: np.ndarray, shares: np.ndarray) -> bool:
        """Whether the known classes, in these ``shares``, could give so many unfamiliar rows."""
        batch = self._as_independent(np.array([unfamiliar.sum(), len(unfamiliar)]))
        sizes = np.maximum(self.sizes, 1)
        # A mix that leans on a rare class is known only as well as that class is.
        n = max(1 / np.sum(shares**2 / sizes), self.design_effect)
        usual = self._as_independent(n * np.array([shares @ (self.n_unfamiliar / sizes), 1]))
        return p_value_of_no_more(batch[0], batch[1], usual[0], usual[1]) > _ALARM_LEVEL

    def error_at(self, shares: np.ndarray) -> float:
        """The classes' errors, weighed by ``shares``. A class without counted rows has the overall error."""
        overall = self.n_wrong.sum() / self.sizes.sum()
        errors = np.where(self.sizes > 0, self.n_wrong / np.maximum(self.sizes, 1), overall)
        return float(shares @ errors)

    def _as_independent(self, counts: np.ndarray) -> np.ndarray:
        return np.asarray(np.rint(counts / self.design_effect).astype(np.int64))
