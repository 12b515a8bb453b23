"""How far a row lies from every class, measured against the spread within classes.

A new class may lie near known rows, in directions in which those classes hardly vary.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.covariance import ledoit_wolf

from kernelpac.core.clustering.partition import unit_rows

_NEIGHBOURS, _FOLDS = 3, 4
# Among few columns plain distances do as well, and whitening many would cost more than the model.
_FEWEST_COLUMNS, _MOST_COLUMNS, _FEWEST_ROWS = 32, 1100, 120
_FEWEST_IN_CLASS = 6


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
        cls,
        points: np.ndarray,
        mixtures: np.ndarray,
        codes: np.ndarray,
        shared: np.ndarray,
        owners: np.ndarray,
    ) -> tuple[Self, np.ndarray, np.ndarray] | None:
        """``mixtures`` stand for ``points``, and ``shared`` tells which of them hold a point's own group.

        Returns it with no reach yet, each point's score, and the score that it would have without its class.
        """
        codes = np.unique(codes, return_inverse=True)[1]
        sizes, folds = np.bincount(codes), np.unique(owners, return_inverse=True)[1] % _FOLDS
        enough = (
            len(points) >= _FEWEST_ROWS and np.median(sizes) >= _FEWEST_IN_CLASS and folds.max() == _FOLDS - 1
        )
        if not enough or not _FEWEST_COLUMNS <= points.shape[1] <= _MOST_COLUMNS:
            return None
        # Whitening flatters the rows that it has seen, so each is measured under that of the others.
        distances = np.empty((len(points), len(sizes)))
        for fold in range(_FOLDS):
            rest = cls._fitted(points[folds != fold], codes[folds != fold], mixtures, codes)
            distances[folds == fold] = rest._distances(points[folds == fold], shared[folds == fold])
        own = distances[np.arange(len(points)), codes]
        medians = np.array([np.median(own[codes == code]) for code in range(len(sizes))])
        usual = np.maximum(np.where(sizes >= _FEWEST_IN_CLASS, medians, np.median(own)), 1e-6)
        ratios = distances / usual
        as_strangers = np.where(codes[:, None] == np.arange(len(sizes)), np.inf, ratios).min(axis=1)
        return (
            replace(cls._fitted(points, codes, mixtures, codes), usual=usual),
            ratios.min(axis=1),
            as_strangers,
        )

    def flags(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is a stranger."""
        return np.asarray((self._distances(points) / self.usual).min(axis=1) > self.reach)

    @classmethod
    def _fitted(
        cls, points: np.ndarray, codes: np.ndarray, mixtures: np.ndarray, classes: np.ndarray
    ) -> Self:
        present, codes = np.unique(codes, return_inverse=True)
        means = np.array([points[codes == code].mean(axis=0) for code in range(len(present))])
        values, vectors = np.linalg.eigh(
            ledoit_wolf(np.clip(points - means[codes], -1e3, 1e3).astype(np.float32), assume_centered=True)[0]
        )
        whitening = (vectors / np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-30))).astype(np.float32)
        center = np.median(points, axis=0)
        return cls(
            center,
            whitening,
            unit_rows((mixtures - center) @ whitening).astype(np.float32),
            classes,
            np.ones(0),
        )

    def _distances(self, points: np.ndarray, excluded: np.ndarray | None = None) -> np.ndarray:
        """The mean distance to each class's nearest references, on the unit sphere."""
        cosines = unit_rows((points - self.center) @ self.whitening) @ self.references.T
        if excluded is not None:
            cosines[excluded] = -1
        nearest = (
            np.sort(cosines[:, self.classes == code])[:, -_NEIGHBOURS:]
            for code in range(self.classes.max() + 1)
        )
        return np.column_stack([np.sqrt(np.maximum(2 - 2 * part, 0)).mean(axis=1) for part in nearest])
