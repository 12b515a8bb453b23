"""Certificates on a partition."""

import math
from dataclasses import dataclass

import numpy as np

from kernelpac.certificates.base import Limit, rounded_up
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.core.clustering.partition import labels_and_leads
from kernelpac.core.spectra.residuals import ROUNDING

# A root magnifies rounding in 1 − ‖f‖², so that is taken to be larger by this much.
_ROUNDING_OF_LENGTH = 1e-6
# A longer list of clusters would bury the sentence around it.
_MOST_NAMED = 12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusterCertificate(SpectrumCertificate):
    """How far the k directions that define the clusters are from the kernel's true eigenspace.

    It bounds sampling error for the stated kernel. It does not say that the clusters mean anything.

    Attributes
    ----------
    lower, upper : ndarray
        Limits on the k + 1 leading eigenvalues. Beyond 20 clusters, most are those of a neighbour.
    sin_angle : float
        A bound on the sine of the largest angle between the directions and that eigenspace.
    share_lower, share_upper : ndarray
        Limits on the share of new points that ``predict`` puts in each cluster.
    n_needed : int or None
        If vacuous, a rough forecast of the rows that would do; None if the gap looks too small for any.
    one_asked_for : bool
        Whether a single cluster was asked for, and so is no finding about the data.
    lead_by_row : bool
        Whether each row needs only its own lead. Older models ask ``required_lead`` of every row.
    withheld : tuple of int
        The clusters in which no label is certified: those of ``left_out`` and ``not_apart``, and those that
        fits on other rows do not find.
    left_out : tuple of int
        The clusters that are too small or diffuse for the bound. The angle and the eigenvalues are then those
        of the other clusters' directions, and of the points that ``predict`` puts in those other clusters.
    not_apart : tuple of int
        The clusters that no valley or gap parts from a neighbour.
    """

    sin_angle: float
    share_lower: np.ndarray
    share_upper: np.ndarray
    n_needed: int | None = None
    one_asked_for: bool = False
    lead_by_row: bool = False
    withheld: tuple[int, ...] = ()
    left_out: tuple[int, ...] = ()
    not_apart: tuple[int, ...] = ()

    @property
    def vacuous(self) -> bool:
        return self.sin_angle >= 1

    @property
    def required_lead(self) -> float:
        """A lead of a point's best score over its second that certifies its label, whatever the point."""
        return math.inf if self.withheld else self._lead_for_any_point

    @property
    def withholds_all(self) -> bool:
        """Whether no label is certified because other rows do not bear the clusters out."""
        return len(self.withheld) == len(self.share_lower)

    @property
    def is_one_cloud(self) -> bool:
        """Whether all labels are withheld, and most clusters run into a neighbour."""
        return self.withholds_all and 2 * len(self.not_apart) > len(self.withheld)

    @property
    def why_withheld(self) -> str:
        """A sentence for each reason why labels are withheld; empty if none is."""
        if not self.withheld:
            return ""
        part, others = self._part_and_others
        if len(self.share_lower) == 1:
            return f"No label is certified, since one {part} divides nothing."
        if self.withholds_all:
            return f"No label is certified: {self._why_all_are_withheld}."
        not_apart = sorted(set(self.not_apart) - set(self.left_out))
        not_found = sorted(set(self.withheld) - set(self.not_apart) - set(self.left_out))
        reasons = [
            (list(self.left_out), "too few {others} lie clearly in {them}"),
            (not_apart, "no gap parts {them} from a neighbouring {part}"),
            (not_found, "fits on other {others} draw {them} differently"),
        ]
        sentences = []
        for clusters, reason in reasons:
            if clusters:
                parts, them = (part, "it") if len(clusters) == 1 else (f"{part}s", "them")
                because = reason.format(others=others, them=them, part=part)
                sentences.append(f"No label in {parts} {_listed(clusters)} is certified: {because}.")
        return " ".join(sentences)

    @property
    def _why_all_are_withheld(self) -> str:
        part, others = self._part_and_others
        if self.is_one_cloud:
            return f"the {part}s run into each other, with no gap between them"
        if self.not_apart or self.left_out:
            return f"too few {part}s both stand apart and are found again by fits on other {others}"
        return f"fits on other {others} do not find the same {part}s"

    @property
    def _n_directions(self) -> int:
        """How many directions the angle is about."""
        return len(self.share_lower) - len(self.left_out)

    @property
    def _among_the_strong(self) -> str:
        """What narrows the population, if some clusters are left out."""
        part, others = self._part_and_others
        return f", among the {others} that the model puts in those {part}s" if self.left_out else ""

    @property
    def _without_left_out(self) -> str:
        """The same, where the other clusters have not been named."""
        if not self.left_out:
            return ""
        part = self._part_and_others[0]
        return f", without {part if len(self.left_out) == 1 else part + 's'} {_listed(list(self.left_out))}"

    @property
    def _directions_lie(self) -> str:
        part = self._part_and_others[0]
        k = len(self.share_lower)
        if self.left_out:
            return f"the directions that define the {self._n_directions} strongest of the {k} {part}s lie"
        return "the one direction lies" if k == 1 else f"the {k} directions that define the {part}s lie"

    @property
    def _part_and_others(self) -> tuple[str, str]:
        return "cluster", self._draws

    @property
    def _lead_for_any_point(self) -> float:
        if self.vacuous:
            return math.inf
        return 2 * math.sqrt(2) * math.sin(math.asin(self.sin_angle) / 2)

    def required_leads(self, scores: np.ndarray) -> np.ndarray:
        """The lead that certifies each row's label: less than ``required_lead`` for rows near the directions.

        Parameters
        ----------
        scores : ndarray of shape (n_samples, n_clusters)
            As from ``EigenClustering.cluster_scores``.

        Returns
        -------
        ndarray of shape (n_samples,)
            √2·((1 − cos Θ)‖f‖ + 2·sin Θ·√(1 − ‖f‖²))/(1 + cos Θ) for scores f and the certified angle Θ,
            or ``required_lead`` if that is less. It is infinite in a ``withheld`` cluster. The scores of
            clusters that are ``left_out`` are no part of f.
        """
        if self.vacuous or not self.lead_by_row:
            return np.full(len(scores), self.required_lead)
        inside = np.linalg.norm(np.delete(scores, self.left_out, axis=1), axis=1)
        outside = np.sqrt(np.maximum(1 - inside**2, 0) + _ROUNDING_OF_LENGTH)
        cos_angle = math.sqrt(1 - self.sin_angle**2)
        movement = ((1 - cos_angle) * inside + 2 * self.sin_angle * outside) / (1 + cos_angle)
        withheld = np.isin(np.abs(scores).argmax(axis=1), self.withheld + self.left_out)
        return np.where(withheld, math.inf, np.minimum(math.sqrt(2) * movement, self._lead_for_any_point))

    @property
    def _why_vacuous(self) -> str:
        """For a vacuous certificate, a clause that says what would change that."""
        if self.withholds_all and len(self.withheld) > 1:
            return self._why_all_are_withheld
        if self.n_needed is not None:
            return f"roughly {self.n_needed:,} {self._draws} in all would do"
        reason = (
            f"the gap after eigenvalue {self._n_directions} looks too small for any number of {self._draws}"
        )
        if self.n:
            return reason
        # So small a sample may hide a gap that a larger one would show.
        return f"there are too few {self._draws} to set any aside, and judging by these few, {reason}"

    def _withdrawn(self) -> dict[str, object]:
        shares = {"share_lower": 0 * self.share_lower, "share_upper": np.ones(len(self.share_upper))}
        return super()._withdrawn() | shares | {"sin_angle": 1.0, "n_needed": None}

    def _limits(self) -> list[Limit]:
        shares = enumerate(zip(self.share_lower, self.share_upper, strict=True))
        eigenvalues = [(name + self._without_left_out, low, high) for name, low, high in super()._limits()]
        return [(f"share of cluster {label}", *limits) for label, limits in shares] + eigenvalues

    def _sentence(self) -> str:
        k = len(self.share_lower)
        opening = self._opening
        if k == 1:
            why_one = "One cluster was asked for" if self.one_asked_for else "There are no clear clusters"
            opening = f"{why_one}; {opening.lower()}"
        if self.vacuous:
            return (
                f"{opening}, no label can be certified for {self.kernel}{self._without_left_out}: "
                f"{self._why_vacuous}."
            )
        degrees = rounded_up(math.degrees(math.asin(self.sin_angle)))
        angle = (
            f"{opening}, {self._directions_lie} within {degrees}° "
            f"of the true leading eigenspace of {self.kernel}{self._among_the_strong}"
        )
        return self._with_labels(angle, "gives every certified row the same label")

    def _with_labels(self, angle: str, promise: str) -> str:
        """The claim on the ``angle``, with what follows for labels and which are withheld."""
        if not self.withholds_all:
            return f"{angle}, and a basis of that eigenspace {promise}. {self.why_withheld}".rstrip()
        if len(self.share_lower) == 1:
            return f"{angle}. {self.why_withheld}"
        return f"{self.why_withheld} {angle}, which says nothing about another sample's fit."


def covered_labels(certificate: ClusterCertificate, scores: np.ndarray) -> np.ndarray:
    """Whether each row's best score leads its second by more than the certificate requires."""
    leads = labels_and_leads(scores)[1]
    return np.asarray(leads > certificate.required_leads(scores) + ROUNDING)


def _listed(clusters: list[int]) -> str:
    named = ", ".join(map(str, clusters[:_MOST_NAMED]))
    return named if len(clusters) <= _MOST_NAMED else f"{named} and {len(clusters) - _MOST_NAMED} more"
