"""The hold-out certificate on a regressor's clipped squared error."""

from dataclasses import dataclass

import numpy as np

from kernelpac.certificates.base import rounded_down, rounded_up
from kernelpac.certificates.classification import FRESH, independence
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Budget, Split
from kernelpac.core.betting import betting_upper

# Errors are clipped at four times their expected size, which takes 0.01% off a Gaussian's mean square.
_CLIP_MULTIPLE = 4


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegressionCertificate(RiskCertificate):
    """An upper bound on the mean of min((y − predict(x))², clip) on new data.

    It says nothing of the unclipped error, which one rare row can make as large as it likes.

    Attributes
    ----------
    bound, clip : float
        Both in the squared units of y. The bound is vacuous when it equals the clip.
    observed : float or None
        The mean clipped squared error on the counted rows.
    observed_unclipped, clipped_share : float or None
        The plain mean squared error there, and the share of rows that reached the clip. Neither is certified.
    """

    clip: float
    observed_unclipped: float | None = None
    clipped_share: float | None = None

    @property
    def _largest_loss(self) -> float:
        return self.clip

    def _sentence(self) -> str:
        if self.n == 0:
            return super()._sentence()
        basis = self._measurement
        # A lower clip only lowers the loss, so rounding it down keeps the sentence true.
        clip = rounded_down(self.clip)
        if self.vacuous:
            return (
                f"{self._opening}, no mean squared error below the clip of {clip} can be certified ({basis})."
            )
        return (
            f"{self._opening}, the model's mean squared error on {self._population} "
            f"from the same source, with each squared error clipped at {clip}, "
            f"is at most {rounded_up(self.bound)} ({basis})."
        )


def automatic_clip(expected_error: float) -> float:
    """The clip for a model whose pilot rows promise this mean squared error, to three digits."""
    return float(f"{_CLIP_MULTIPLE**2 * expected_error:.3g}")


def new_rows_certificate(
    predicted: np.ndarray, y: np.ndarray, clip: float, overlap: Overlap, confidence: float
) -> RegressionCertificate:
    """Bound a frozen model's error from those of the offered rows that are new to it."""
    split = overlap.measured
    rows = split.counted
    found = clipped_error_certificate(predicted[rows], y[rows], clip, split, Budget(confidence), FRESH)
    return overlap.stated_in(found)


def clipped_error_certificate(
    predicted: np.ndarray,
    y: np.ndarray,
    clip: float,
    split: Split,
    budget: Budget,
    assumptions: tuple[str, ...],
) -> RegressionCertificate:
    """Bound a frozen model's error from the counted rows, on which ``clip`` must not depend."""
    with np.errstate(over="ignore", invalid="ignore"):
        squared = (y - predicted) ** 2
        # fmin, since a prediction of NaN must cost the whole clip.
        losses = np.fmin(squared / clip, 1.0)
        mean, unclipped = float(split.weights @ losses), float(split.weights @ squared)
    return RegressionCertificate(
        confidence=budget.confidence,
        method="holdout",
        n=split.n,
        assumptions=(independence(split), *assumptions),
        bound=clip * betting_upper(split.draw_means(losses), budget.spend()),
        clip=clip,
        observed=clip * mean if split.n else None,
        observed_unclipped=unclipped if split.n else None,
        clipped_share=float(split.weights @ (losses >= 1)) if split.n else None,
        grouped=split.draws is not None,
    )
