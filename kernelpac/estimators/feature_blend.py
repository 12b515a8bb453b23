"""Choose between an image's embedding, its gradients, and both."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import laplacian
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, euclidean_distances

from kernelpac.notices import muted

# The embedding's share of the variance. Labels can tell finer steps apart than clusters can.
_SHARES_WITH_LABELS, _SHARES_WITHOUT = (1.0, 0.8, 0.5, 0.0), (1.0, 0.5, 0.0)
_MOST_LABELLED, _MOST_UNLABELLED, _FEWEST_ROWS = 1500, 1000, 40
_RIDGE = 0.03
_COUNTS, _HALVINGS, _NEIGHBOURS = (4, 6, 10), 2, 10
# Gradients also reproduce trivial clusters, such as by background, so they must lead clearly.
_CLEAR_LEAD = 0.08


class FeatureBlend(TransformerMixin, BaseEstimator):
    """A ``preprocessor`` for the rows of ``ImageFeatures("combined")``, so that it looks at pilot rows alone.

    With labels it keeps what classifies best, and without them what clusters most reproducibly.

    Parameters
    ----------
    n_embedded : int
        How many columns the embedding has. The gradients follow.
    choose : bool, default=True
        If not, both are kept.

    Attributes
    ----------
    kind_ : {"pretrained", "combined", "gradients"}
    scales_ : ndarray
        What each column is multiplied by. Those with 0 are left out.
    """

    def __init__(self, n_embedded: int, *, choose: bool = True) -> None:
        self.n_embedded = n_embedded
        self.choose = choose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose. With few rows, labels get both kinds and clusters the embedding."""
        rows, most = np.asarray(X), _MOST_UNLABELLED if y is None else _MOST_LABELLED
        chosen = np.random.default_rng(0).permutation(len(rows))[:most]
        parts = np.hsplit(rows[chosen].astype(np.float64), [self.n_embedded])
        variances = np.array([max(part.var(axis=0).sum(), 1e-12) for part in parts])
        first, second = (
            euclidean_distances(p, squared=True) / v for p, v in zip(parts, variances, strict=True)
        )

        def loss(share: float) -> float:
            squares = share * first + (1 - share) * second
            if y is None:
                return _CLEAR_LEAD * (share < 1) - _reproducibility(squares)
            return _left_out_loss(squares, np.asarray(y)[chosen])

        if self.choose and len(chosen) >= _FEWEST_ROWS:
            share = min(_SHARES_WITHOUT if y is None else _SHARES_WITH_LABELS, key=loss)
        else:
            share = 1.0 if self.choose and y is None else 0.5
        self.kind_ = {1.0: "pretrained", 0.0: "gradients"}.get(share, "combined")
        shares = np.array([share, 1 - share])
        widths = [part.shape[1] for part in parts]
        self.scales_ = np.repeat(np.sqrt(shares * variances[0] / variances), widths).astype(np.float32)
        self.n_features_in_ = rows.shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The chosen columns, with the total variance of the embedding."""
        kept = self.scales_ > 0
        return np.asarray(np.asarray(X).compress(kept, axis=1) * self.scales_[kept])


def _left_out_loss(squares: np.ndarray, y: np.ndarray) -> float:
    """A smoothed share of errors of kernel ridge regression, each row being left out in turn."""
    codes = np.unique(y, return_inverse=True)[1]
    own = codes[:, None] == np.arange(codes.max() + 1)
    inverse = linalg.inv((np.exp(-squares / 2) + _RIDGE * np.eye(len(y))).astype(np.float32))
    scores = own - inverse @ own / inverse.diagonal()[:, None]
    leads = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    return float(np.mean(1 - np.tanh(10 * leads)) / 2)


def _reproducibility(squares: np.ndarray) -> float:
    """How well spectral clusters of one half agree with those of the other, carried over by neighbours."""
    rng, agreements = np.random.default_rng(0), []
    for _ in range(_HALVINGS):
        halves = np.array_split(rng.permutation(len(squares)), 2)
        nearest = squares[np.ix_(*halves)].argmin(axis=1)
        ours, theirs = (_partitions(squares[np.ix_(half, half)]) for half in halves)
        agreements.append([adjusted_rand_score(a, b[nearest]) for a, b in zip(ours, theirs, strict=True)])
    return float(np.mean(agreements))


def _partitions(squares: np.ndarray) -> list[np.ndarray]:
    links = np.zeros(squares.shape)
    np.put_along_axis(links, np.argsort(squares, axis=1)[:, : _NEIGHBOURS + 1], 1, axis=1)
    vectors = linalg.eigh(laplacian(links + links.T, normed=True), subset_by_index=(0, max(_COUNTS) - 1))[1]
    points = (
        vectors[:, :k] / (np.linalg.norm(vectors[:, :k], axis=1, keepdims=True) + 1e-12) for k in _COUNTS
    )
    with muted(ConvergenceWarning):
        return [KMeans(rows.shape[1], n_init=3, random_state=0).fit_predict(rows) for rows in points]
