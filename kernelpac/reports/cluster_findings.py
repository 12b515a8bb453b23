"""What the job `cluster` found, as its page, its summary and its files take it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from kernelpac.certificates.clusters.stability import StabilityCertificate
from kernelpac.certificates.clusters.statement import ClusterCertificate
from kernelpac.learners.profiles.clusters import Profiles
from kernelpac.reports.items import Items
from kernelpac.reports.sorting import Sorting


class Agreement(NamedTuple):
    """How well clusters match known classes."""

    accuracy: float
    nmi: float


class Trust(NamedTuple):
    """Labels by how far they can be trusted. Each counts once, under the best that is known of it."""

    n_certified: int
    n_only_reproducible: int
    n_doubtful: int


@dataclass(frozen=True)
class Partition:
    """Each row's cluster, how clearly it belongs there, and how far it is from the other rows.

    ``reproducible`` flags the labels that refits on random parts of the rows give again. One refit that
    misses a whole cluster is excused.
    ``runner_up`` is each row's second-best cluster, or −1 if there is only one.
    ``names`` has each cluster's name, or "" if that is unsure. It is None if no names were given.
    ``profiles`` describe the clusters of a table.
    """

    n_clusters: int
    labels: np.ndarray
    leads: np.ndarray
    isolation: np.ndarray
    certified: np.ndarray
    reproducible: np.ndarray
    runner_up: np.ndarray
    agreement: Agreement | None = None
    names: list[str] | None = None
    profiles: Profiles | None = None

    def title(self, label: int) -> str:
        """What to call a cluster: its name if it has one, and else its number."""
        return self.names[label] if self.names and self.names[label] else f"cluster {label}"

    @property
    def typicality(self) -> np.ndarray:
        """From 0 to 1: high for a row that clearly belongs to its cluster and has close neighbours."""
        # Leads and isolation have no common unit, so their ranks are averaged.
        return np.asarray((rankdata(self.leads) + rankdata(-self.isolation) - 1) / (2 * len(self.labels)))

    @property
    def doubtful(self) -> np.ndarray:
        """Flags the labels that are neither certified nor reproducible."""
        return np.asarray(~(self.certified | self.reproducible))

    def trust(self, label: int | None = None) -> Trust:
        """The counts for one cluster, or for all."""
        chosen = np.full(len(self.labels), True) if label is None else self.labels == label
        return Trust(
            n_certified=int(np.sum(chosen & self.certified)),
            n_only_reproducible=int(np.sum(chosen & self.reproducible & ~self.certified)),
            n_doubtful=int(np.sum(chosen & self.doubtful)),
        )

    @property
    def reproduces(self) -> bool:
        """Whether clearly more labels hold up than when one Gaussian cloud is cut up."""
        # The fewer the parts, the more often arbitrary cuts agree.
        return bool(np.mean(~self.doubtful) >= np.clip(1.5 / self.n_clusters, 0.15, 0.5))

    @property
    def sizes(self) -> np.ndarray:
        """The number of rows in each cluster."""
        return np.bincount(self.labels, minlength=self.n_clusters)


@dataclass(frozen=True, kw_only=True)
class ClusterFindings:
    """All that the report shows.

    ``alternative`` is the best other answer, if one cluster won.
    ``is_table`` says that ``rows`` encode a table's columns.
    ``n_draws`` counts the independent items, or their groups.
    Images that share a value of ``copies`` are one picture.
    With ``sorting``, the page lets a person sort the images, in place of a gallery of each cluster.
    """

    certificate: ClusterCertificate
    items: Items
    rows: np.ndarray
    classes: np.ndarray | None
    partition: Partition
    clarity: dict[int, float]
    n_draws: int | None = None
    alternative: Partition | None = None
    is_table: bool = False
    copies: np.ndarray | None = None
    stability: StabilityCertificate | None = None
    sorting: Sorting | None = None

    @property
    def n_certified(self) -> int:
        """How many labels are certified."""
        return int(self.partition.certified.sum())

    @property
    def originals(self) -> np.ndarray:
        """The positions of the items that copy no earlier one. Only the duplicates' section shows others."""
        if self.copies is None:
            return np.arange(len(self.partition.labels))
        return np.unique(self.copies, return_index=True)[1]
