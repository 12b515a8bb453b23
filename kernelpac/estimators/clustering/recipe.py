"""All that a clustering learns from its rows: the preprocessor, and then the partition."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from kernelpac.aliases import Transformer
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.grouped_rows import equal_rows_of_each_group
from kernelpac.estimators.name_sorter import NameSorter
from kernelpac.learners.clusters import ClusterModel

# Rows of one group would be each other's neighbours, so a group gives several only to reach this many.
_ROWS_FROM_FEW_GROUPS = 500


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """An estimator's settings, which its fit and its refits share.

    Attributes
    ----------
    preprocessor : transformer or None
        Not fitted.
    n_clusters : int or None
        None lets the learner choose.
    embeds : bool
        Whether the kernel acts on a learned embedding.
    learn : callable
        `learn_clusters` with its other settings filled in.
    """

    preprocessor: Transformer | None
    n_clusters: int | None
    embeds: bool
    learn: Callable[..., ClusterModel]

    @property
    def preprocessor_learns(self) -> bool:
        """Whether a refit must fit the preprocessor anew. One that needs no fit gives all the same rows."""
        if self.preprocessor is None:
            return False
        return not isinstance(self.preprocessor, BaseEstimator) or get_tags(self.preprocessor).requires_fit


def n_clusters_after(fitted: Transformer | None, asked_for: int | None) -> int | None:
    """How many clusters to learn behind this fitted preprocessor. A name without photos gets none."""
    return len(fitted.used_) if isinstance(fitted, NameSorter) else asked_for


def rows_to_learn_from(positions: np.ndarray, plan: DrawPlan, rng: np.random.Generator) -> np.ndarray:
    """Equally many rows of each group.

    A run gives all its rows, so that a file's order changes no cluster. So does a set of equal rows: it may
    be one draw, or an answer that many gave, and a cluster of those must not weigh as one stray row.
    """
    if plan.unit == "run" or plan.joins_only_equal_rows:
        return positions
    return equal_rows_of_each_group(positions, plan.draws, rng, wanted=_ROWS_FROM_FEW_GROUPS)
