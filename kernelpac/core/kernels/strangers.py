"""How far a row lies from every class, measured against the spread within classes.

A new class may lie near known rows, in directions in which those classes hardly vary.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance

from kernelpac.blocks.threads import map_in_threads
from kernelpac.core.clustering.partition import unit_rows
from kernelpac.core.kernels.mixtures import mixtures

# One nearest reference may be a fluke, and many blur a small class.
_NEIGHBOURS = 3
# Each fold costs a whitening, and with fewer the other folds would be too unlike the whole pilot.
_FOLDS = 4
# Each fold holds a few copies of the pilot.
_FOLDS_AT_ONCE = 2
# One in so many references vouches for most rows, at a small part of the cost of all.
_THINNING = 6
# Among few columns plain distances do as well, and whitening many would cost more than the model.
_FEWEST_COLUMNS = 32
_MOST_COLUMNS = 1100
# Fewer rows give no useful whitening, and fewer in a class no usual distance.
_FEWEST_ROWS = 120
_FEWEST_IN_CLASS = 6
# The distance between opposite points of the unit sphere.
_DIAMETER = 2.0


@dataclass(frozen=True, eq=False)
class ClassReach:
    """A row is a stranger if, for every class, its distance ÷ that class's ``usual`` is beyond ``reach``."""

    center: np.ndarray
    whitening: np.ndarray
    references: np.ndarray
    classes: np.ndarray
    usual: np.ndarray
    reach: float = np.inf

    @classmethod
    def of(
        cls, points: np.ndarray, references: np.ndarray, codes: np.ndarray, groups: np.ndarray
    ) -> tuple[Self, np.ndarray, np.ndarray] | None:
        """``references`` are the mixtures that stand for ``points``.

        Returns it with no reach yet, each point's score, and the score that it would have without its class.
        """
        codes = np.unique(codes, return_inverse=True)[1]
        sizes = np.bincount(codes)
        folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
        has_enough_rows = (
            len(points) >= _FEWEST_ROWS and np.median(sizes) >= _FEWEST_IN_CLASS and folds.max() == _FOLDS - 1
        )
        if not has_enough_rows or not _FEWEST_COLUMNS <= points.shape[1] <= _MOST_COLUMNS:
            return None
        center = np.median(points, axis=0)

        def distances_of(fold: int) -> np.ndarray:
            # Whitening stretches what it has not seen, so two rows that it has not seen look alike. A new row
            # meets no such reference, and so a fold must be left out of the references too.
            others = folds != fold
            seen = points[others]
            fitted = cls._fitted(seen, mixtures(seen, seen), codes[others], groups[others], center)
            return fitted._distances(_on_sphere(points[~others], center, fitted.whitening), len(sizes))

        distances = np.empty((len(points), len(sizes)))
        for fold, found in enumerate(map_in_threads(distances_of, range(_FOLDS), _FOLDS_AT_ONCE)):
            distances[folds == fold] = found
        own = distances[np.arange(len(points)), codes]
        medians = np.array([np.median(own[codes == code]) for code in range(len(sizes))])
        usual = np.maximum(np.where(sizes >= _FEWEST_IN_CLASS, medians, np.median(own)), 1e-6)
        ratios = distances / usual
        as_strangers = np.where(codes[:, None] == np.arange(len(sizes)), np.inf, ratios).min(axis=1)
        return (
            replace(cls._fitted(points, references, codes, groups, center), usual=usual),
            ratios.min(axis=1),
            as_strangers,
        )

    def flags(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is a stranger."""
        # In float64, so that a row's flag does not depend on its batch.
        directions = unit_rows((points - self.center) @ self.whitening)
        # Fewer references lie no nearer, so a row within reach of a few needs no comparison with the rest.
        far = self._thinned()._are_beyond_reach(directions)
        far[far] = self._are_beyond_reach(directions[far])
        return far

    @classmethod
    def _fitted(
        cls,
        points: np.ndarray,
        references: np.ndarray,
        codes: np.ndarray,
        groups: np.ndarray,
        center: np.ndarray,
    ) -> Self:
        present, places = np.unique(codes, return_inverse=True)
        means = np.array([points[codes == code].mean(axis=0) for code in present])
        offsets = np.clip(points - means[places], -1e3, 1e3)
        whitening = _whitening(_covariance(offsets, groups))
        return cls(center, whitening, _on_sphere(references, center, whitening), codes, np.ones(0))

    def _thinned(self) -> Self:
        """The same with some of each class's references."""
        members = (np.flatnonzero(self.classes == code) for code in np.unique(self.classes))
        kept = np.concatenate([own[: max(_NEIGHBOURS, len(own) // _THINNING)] for own in members])
        return replace(self, references=self.references[kept], classes=self.classes[kept])

    def _are_beyond_reach(self, directions: np.ndarray) -> np.ndarray:
        ratios = self._distances(directions, len(self.usual)) / self.usual
        return np.asarray(ratios.min(axis=1) > self.reach)

    def _distances(self, directions: np.ndarray, n_classes: int) -> np.ndarray:
        """The mean distance to each class's nearest references, on the unit sphere."""
        cosines = directions @ self.references.T
        distances = np.full((len(directions), n_classes), _DIAMETER)
        for code in np.unique(self.classes):
            nearest = np.sort(cosines[:, self.classes == code])[:, -_NEIGHBOURS:]
            distances[:, code] = np.sqrt(np.maximum(2 - 2 * nearest, 0)).mean(axis=1)
        return distances


def _on_sphere(points: np.ndarray, center: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """The points' whitened directions in float32. They are shortened first, since fill values overflow it."""
    whitened = unit_rows(points - center).astype(np.float32) @ whitening
    return unit_rows(whitened.astype(np.float64)).astype(np.float32)


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """W with Wᵀ·covariance·W near I. All such W give the same distances, and Cholesky's is the cheapest."""
    # The ridge limits the stretch of directions in which no class varies.
    ridge = 1e-6 * np.linalg.norm(covariance) + 1e-30
    upper = linalg.cholesky(covariance + ridge * np.eye(len(covariance)), check_finite=False)
    return np.ascontiguousarray(linalg.lapack.dtrtri(upper)[0], np.float32)


def _covariance(offsets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Ledoit and Wolf's, shrunk as for one row of each group: a second exposure is no more evidence."""
    draws = offsets[np.unique(groups, return_index=True)[1]].astype(np.float32)
    shrinkage = float(ledoit_wolf_shrinkage(draws, assume_centered=True))
    return np.asarray(shrunk_covariance(offsets.T @ offsets / len(offsets), shrinkage))
