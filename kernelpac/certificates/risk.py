"""Certificates on the error of a predictor."""

from dataclasses import dataclass

from kernelpac.certificates.base import Certificate, Limit, rounded_up


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RiskCertificate(Certificate):
    """An upper bound on how often ``predict`` is wrong on new data.

    Attributes
    ----------
    bound : float
        The bound, always for what ``predict`` does.
    gibbs_bound : float or None
        With ``"margin"`` and ``"prior"``, a bound on the error of a randomised classifier
        built around the model. It holds together with ``bound`` and says nothing of ``predict``.
    observed : float or None
        The error of ``predict`` on the counted rows. Only with ``"holdout"`` were those unseen.
    grouped : bool
        Whether ``n`` counts groups, and the error is the mean error within a new group.
    unit : str
        ``"picture"`` if the groups are only the copies of each image; otherwise empty.
    """

    bound: float
    gibbs_bound: float | None = None
    observed: float | None = None
    grouped: bool = False
    unit: str = ""

    @property
    def vacuous(self) -> bool:
        return self.bound >= 1

    def _limits(self) -> list[Limit]:
        if self.gibbs_bound is None:
            return []
        return [("error of the model", 0, self.bound), ("error of its randomised form", 0, self.gibbs_bound)]

    @property
    def _draws(self) -> str:
        return "distinct pictures" if self.unit == "picture" else "groups" if self.grouped else "rows"

    @property
    def _population(self) -> str:
        if self.unit == "picture":
            return "a new distinct picture"
        return "a new group" if self.grouped else "new data"

    def _sentence(self) -> str:
        draws = self._draws
        if self.n == 0:
            return f"There are too few {draws} to set any aside, so the error is not certified."
        basis = {
            "holdout": f"measured on {self.n:,} held-out {draws}",
            "margin": f"Catoni's margin bound on {self.n:,} {draws}",
            "prior": f"margin bound with a learned prior on {self.n:,} {draws}",
        }[self.method]
        if self.vacuous:
            return f"{self._opening}, no error rate below 100% can be certified ({basis})."
        return (
            f"{self._opening}, the model's error on {self._population} from the same source "
            f"is at most {rounded_up(100 * self.bound)}% ({basis})."
        )
