"""The certificate of a partition, said of one photo's pixels."""

import math
from dataclasses import dataclass, fields
from typing import Self

from kernelpac.certificates.base import INDEPENDENT_ROWS, NO_OUTSIDE_LEARNING, rounded_up
from kernelpac.certificates.clusters.statement import ClusterCertificate

_ONE_PHOTO = (
    "It is about this photo alone, with each pixel described by the smoothed colour and the position of its "
    "cell in a fixed grid. Pixels were drawn uniformly with replacement, so the draws are independent."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PixelCertificate(ClusterCertificate):
    """A `ClusterCertificate` whose population is all the pixels of one photo."""

    @classmethod
    def of(cls, certificate: ClusterCertificate) -> Self:
        """The same limits, for rows that are pixels drawn uniformly with replacement."""
        values = {field.name: getattr(certificate, field.name) for field in fields(certificate)}
        # We drew the pixels ourselves, so these two are facts and no assumptions.
        settled = (INDEPENDENT_ROWS, NO_OUTSIDE_LEARNING)
        assumptions = (_ONE_PHOTO, *(text for text in certificate.assumptions if text not in settled))
        return cls(**{**values, "assumptions": assumptions})

    @property
    def _part_and_others(self) -> tuple[str, str]:
        return "region", "pixels"

    def _sentence(self) -> str:
        if self.vacuous:
            return (
                f"{self._opening}, none of this photo's pixels can be certified: the draws do not show a gap "
                f"after eigenvalue {self._n_directions} of {self.kernel}{self._without_left_out}."
            )
        degrees = rounded_up(math.degrees(math.asin(self.sin_angle)))
        pixels = "this photo's pixels" if self.left_out else "all of this photo's pixels"
        angle = (
            f"{self._opening}, {self._directions_lie} within {degrees}° of "
            f"the leading eigenspace, over {pixels}, of {self.kernel}{self._among_the_strong}"
        )
        return self._with_labels(angle, "puts every certified pixel in the same region")
