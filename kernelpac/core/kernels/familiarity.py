"""How far a row lies from those that a model learned from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.mixtures import Mixing
from kernelpac.core.kernels.strangers import ClassReach

_MOST_REFERENCES, _MOST_REFERENCE_NUMBERS = 2000, 2_000_000
_NEIGHBOURS, _BLOCK = 3, 400
# The share of the source's own rows that is flagged, about.
_FLAGGED = 0.015
# With two scores, the shares that the plain distance and that by class may flag.
_FLAGGED_BY_EACH = ((_FLAGGED, 0.002), (0.002, _FLAGGED))
# Keeps the squares of fill values finite.
_FARTHEST = 1e18


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A row is unfamiliar if its mean distance to the nearest references is beyond ``reach``.

    Attributes
    ----------
    references : ndarray
        Mixtures of neighbouring pilot rows, less ``center`` and divided by ``scale``.
    """

    center: np.ndarray
    scale: float
    references: np.ndarray
    reach: float
    by_class: ClassReach | None = None

    @classmethod
    def of(
        cls, pilot: Rows, groups: np.ndarray | None, rng: np.random.Generator, codes: np.ndarray | None = None
    ) -> Self:
        """Take references from the pilot, and a reach that few rows exceed among those of other groups."""
        width = pilot[np.arange(1)].collect().shape[1]
        size = min(_MOST_REFERENCES, max(200, _MOST_REFERENCE_NUMBERS // width))
        chosen = np.sort(rng.permutation(len(pilot))[:size])
        sample, owners = (
            pilot[chosen].collect().astype(np.float64),
            chosen if groups is None else groups[chosen],
        )
        center = np.median(sample, axis=0)
        scale = float(np.median(np.abs(sample - center).max(axis=1))) or 1.0
        points = np.clip((sample - center) / scale, -_FARTHEST, _FARTHEST)
        mixing = Mixing.of(points, points)
        references = mixing(points, points).astype(np.float32)
        # A new row is part of no reference, so a pilot row is measured against those without its group.
        shared = owners[:, None] == owners
        for partners, weights in zip(mixing.partners.T, mixing.weights.T[1:], strict=True):
            shared |= (owners[:, None] == owners[partners]) & (weights > 0)
        own = _distances(points, references, shared)
        plain = cls(center, scale, references, _reach(own, _FLAGGED))
        if (
            codes is None
            or (found := ClassReach.of(points, references, codes[chosen], shared, owners)) is None
        ):
            return plain
        by_class, ratios, ratios_as_strangers = found
        as_strangers = _distances(points, references, codes[chosen, None] == codes[chosen])

        def share_noticed(flagged: tuple[float, float]) -> float:
            """Of the pilot's rows, if each one's own class were unknown."""
            return float(
                np.mean(
                    (as_strangers > _reach(own, flagged[0]))
                    | (ratios_as_strangers > _reach(ratios, flagged[1]))
                )
            )

        first, second = max(_FLAGGED_BY_EACH, key=share_noticed)
        return replace(
            plain, reach=_reach(own, first), by_class=replace(by_class, reach=_reach(ratios, second))
        )

    def flags(self, rows: Rows) -> np.ndarray:
        """Whether each row is unfamiliar."""
        return rows.through(self._flags, len(self.references)).collect().astype(bool)

    def _flags(self, block: np.ndarray) -> np.ndarray:
        points = np.clip((block - self.center) / self.scale, -_FARTHEST, _FARTHEST)
        far = _distances(points, self.references) > self.reach
        return np.asarray(far if self.by_class is None else far | self.by_class.flags(points))


def _reach(scores: np.ndarray, flagged: float) -> float:
    # The margin keeps a row that ties with the reach, as discrete rows do, on one side in any batch.
    return float(np.quantile(scores, 1 - flagged, method="higher")) * 1.0001 + 1e-5


def _distances(points: np.ndarray, references: np.ndarray, excluded: np.ndarray | None = None) -> np.ndarray:
    if excluded is not None and len(points) > _BLOCK:
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(points), _BLOCK))
        return np.concatenate([_distances(points[block], references, excluded[block]) for block in blocks])
    a, b = points.astype(np.float64), references.astype(np.float64)
    squared = (-2 * a) @ b.T
    squared += (b * b).sum(axis=1)
    if excluded is not None:
        squared[excluded] = np.inf
    k = min(_NEIGHBOURS, max(1, len(b) - 1))
    squared.partition(k - 1, axis=1)
    nearest = squared[:, :k] + (a * a).sum(axis=1)[:, None]
    return np.asarray(np.sqrt(np.maximum(nearest, 0)).mean(axis=1))
