"""How far a row lies from those that a model learned from."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.mixtures import Mixing
from kernelpac.core.kernels.strangers import ClassReach

# These keep a model's file small, and its predictions quick.
_MOST_REFERENCES = 2000
_MOST_REFERENCE_NUMBERS = 2_000_000
# One nearest reference may be a fluke, and many blur a small class.
_NEIGHBOURS = 3
# So many references vouch for most rows, at a small part of the cost of all.
_FIRST_REFERENCES = 250
# Rows measured at once, which limits the memory.
_BLOCK = 400
# About this share of the source's own rows is flagged. More would catch more strangers, and annoy more.
_FLAGGED = 0.015
# With two scores, the shares that the plain distance and that by class may flag.
_FLAGGED_BY_EACH = ((_FLAGGED, 0.002), (0.002, _FLAGGED))
# The share of the largest scores whose spread tells how a tail goes on.
_TAIL = 0.1
# A class whose usual distance is within this factor of all rows' is ordinary, however narrow their range.
_LOOSE = 2.0
# A loose class vouches for a row only if it is this much nearer than the other classes are.
_CLEARLY_NEARER = 0.7
# If more of the pilot than this is scattered, far rows are ordinary for the source, and set the reach.
_MOST_SCATTERED = 0.125
# Keeps the squares of fill values finite.
_FARTHEST = 1e18


class _Pilot(NamedTuple):
    """Pilot rows, and for each its reference, its group and its distance to other groups' references."""

    points: np.ndarray
    references: np.ndarray
    groups: np.ndarray
    distances: np.ndarray


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A row is unfamiliar if its mean distance to the nearest references is beyond ``reach``.

    Attributes
    ----------
    references : ndarray
        Mixtures of neighbouring pilot rows, less ``center`` and divided by ``scale``.
    loose : ndarray of bool, or None
        Which references are of classes far looser than the rest. They have no say in ``reach``. They vouch
        for a row that is within ``loose_reach``, and clearly nearer to them than to the others.
    """

    center: np.ndarray
    scale: float
    references: np.ndarray
    reach: float
    by_class: ClassReach | None = None
    loose: np.ndarray | None = None
    loose_reach: float = 0.0

    @classmethod
    def of(
        cls, pilot: Rows, groups: np.ndarray | None, rng: np.random.Generator, codes: np.ndarray | None = None
    ) -> Self:
        """Take references from the pilot, and a reach that few rows exceed among those of other groups."""
        width = pilot[np.arange(1)].collect().shape[1]
        size = min(_MOST_REFERENCES, max(200, _MOST_REFERENCE_NUMBERS // width))
        chosen = np.sort(rng.permutation(len(pilot))[:size])
        sample = pilot[chosen].collect().astype(np.float64)
        sample_groups = chosen if groups is None else groups[chosen]
        center = np.median(sample, axis=0)
        scale = float(np.median(np.abs(sample - center).max(axis=1))) or 1.0
        points = np.clip((sample - center) / scale, -_FARTHEST, _FARTHEST)
        mixing = Mixing.of(points, points)
        references = mixing(points, points).astype(np.float32)
        # A new row is part of no reference, so a pilot row is measured against those without its group.
        holds_own_group = sample_groups[:, None] == sample_groups
        for partners, weights in zip(mixing.partners.T, mixing.weights.T[1:], strict=True):
            holds_own_group |= (sample_groups[:, None] == sample_groups[partners]) & (weights > 0)
        measured = _Pilot(points, references, sample_groups, _distances(points, references, holds_own_group))
        familiarity = cls(center, scale, references, _reach(measured.distances, sample_groups, _FLAGGED))
        if codes is None:
            return familiarity
        loose = _loose_rows(measured, codes[chosen], holds_own_group)
        tight = _Pilot(*(values[~loose] for values in measured))
        if loose.any():
            familiarity = replace(
                familiarity,
                reach=_reach(tight.distances, tight.groups, _FLAGGED),
                loose=loose,
                loose_reach=_reach(measured.distances[loose], sample_groups[loose], _FLAGGED),
            )
        return familiarity.with_classes(tight, codes[chosen][~loose])

    def flags(self, rows: Rows) -> np.ndarray:
        """Whether each row is unfamiliar."""
        return rows.through(self._flags, len(self.references)).collect().astype(bool)

    def with_classes(self, pilot: _Pilot, codes: np.ndarray) -> Self:
        """Add the score by class, if the pilot allows one, and divide the false alarms between the two."""
        scored = ClassReach.of(pilot.points, pilot.references, codes, pilot.groups)
        if scored is None:
            return self
        by_class, ratios, ratios_as_strangers = scored
        as_strangers = _distances(pilot.points, pilot.references, codes[:, None] == codes)

        def share_noticed(flagged: tuple[float, float]) -> float:
            """Of the pilot's rows, if each one's own class were unknown."""
            is_far = as_strangers > _reach(pilot.distances, pilot.groups, flagged[0])
            return float(np.mean(is_far | (ratios_as_strangers > _reach(ratios, pilot.groups, flagged[1]))))

        by_distance, by_ratio = max(_FLAGGED_BY_EACH, key=share_noticed)
        return replace(
            self,
            reach=_reach(pilot.distances, pilot.groups, by_distance),
            by_class=replace(by_class, reach=_reach(ratios, pilot.groups, by_ratio)),
        )

    def _flags(self, block: np.ndarray) -> np.ndarray:
        points = np.clip((block - self.center) / self.scale, -_FARTHEST, _FARTHEST)
        # Fewer references lie no nearer, so a row within reach of a few needs no comparison with the rest.
        few = self.references[:: max(1, len(self.references) // _FIRST_REFERENCES)]
        far = _distances(points, few) > self.reach
        far[far] = _distances(points[far], self.references) > self.reach
        if self.by_class is not None:
            far |= self.by_class.flags(points)
        if self.loose is not None:
            to_all = _distances(points[far], self.references)
            to_others = _distances(points[far], self.references[~self.loose])
            far[far] = to_all > np.minimum(self.loose_reach, _CLEARLY_NEARER * to_others)
        return np.asarray(far)


def _loose_rows(pilot: _Pilot, codes: np.ndarray, holds_own_group: np.ndarray) -> np.ndarray:
    """Mark the classes most of whose rows lie beyond the reach of the rest. They would stretch it for all.

    Those of their rows that such a class does not vouch for are scattered: nothing tells them from
    strangers, and new ones like them will be flagged. If there are too many, no class is marked.
    """
    classes, places = np.unique(codes, return_inverse=True)
    usual = np.array([np.median(pilot.distances[codes == code]) for code in classes])[places]
    loose = usual > _LOOSE * np.median(pilot.distances)
    if loose.any() and not loose.all():
        loose &= usual > _reach(pilot.distances[~loose], pilot.groups[~loose], _FLAGGED)
    if not loose.any() or loose.all():
        return np.zeros(len(codes), bool)
    to_others = _distances(
        pilot.points[loose], pilot.references[~loose], holds_own_group[np.ix_(loose, ~loose)]
    )
    n_scattered = np.sum(pilot.distances[loose] > _CLEARLY_NEARER * to_others)
    return loose if n_scattered <= _MOST_SCATTERED * len(codes) else np.zeros(len(codes), bool)


def _reach(scores: np.ndarray, groups: np.ndarray, flagged: float) -> float:
    """The score that a row of a new group exceeds with a chance of ``flagged``. Each group is one draw."""
    if np.isinf(scores).any():
        # One group is in nearly every reference, so nothing shows how far a new group lies.
        return math.inf
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(scores)
    ranked = scores[order]
    # As in conformal prediction, the new group is one more draw, which may be the farthest.
    beyond = 1 - np.cumsum(1 / sizes[places[order]]) / (len(sizes) + 1)
    if beyond[-1] <= flagged:
        reach = float(np.interp(-flagged, -beyond, ranked))
    else:
        # Too few draws to show so rare a score: go on from the largest, as an exponential tail would.
        tail = ranked[-math.ceil(_TAIL * len(ranked)) - 1 :]
        excess = float(np.mean(tail[1:] - tail[0])) if len(tail) > 1 else 0.0
        reach = float(ranked[-1]) + excess * math.log(beyond[-1] / flagged)
    # The margin keeps a row that ties with the reach, as discrete rows do, on one side in any batch.
    return reach * 1.0001 + 1e-5


def _distances(points: np.ndarray, references: np.ndarray, excluded: np.ndarray | None = None) -> np.ndarray:
    """Each point's mean distance to its nearest references, leaving out the pairs marked ``excluded``."""
    b = references.astype(np.float64)
    lengths = np.einsum("ij,ij->i", b, b)
    k = min(_NEIGHBOURS, max(1, len(b) - 1))
    nearest = np.empty((len(points), k))
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        a = np.asarray(points[block], np.float64)
        squared = (-2 * a) @ b.T
        squared += lengths
        if excluded is not None:
            np.putmask(squared, excluded[block], np.inf)
        squared.partition(k - 1, axis=1)
        nearest[block] = squared[:, :k] + np.einsum("ij,ij->i", a, a)[:, None]
    return np.asarray(np.sqrt(np.maximum(nearest, 0)).mean(axis=1))
