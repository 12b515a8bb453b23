"""Free text, as an estimate of the target from its common words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import ridge_regression
from sklearn.preprocessing import normalize

from kernelpac.columns.kinds import as_levels
from kernelpac.columns.many_levels import score_suffixes
from kernelpac.columns.outcomes import MIN_GROUPS, SIGNIFICANCE, Outcomes

# Letters alone, so that no reference number is ever a word.
_WORD = r"\b[^\W\d_]{2,}\b"
# Rarer words add little, and each takes room in a model file.
_MOST_WORDS = 5000
# A row's words have length 1, so this is the weight of about one row.
_RIDGE = 1.0
# An effect is shown for so many of the most telling words.
_WORDS_SHOWN = 30


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A ridge regression of the target on which common words a cell has."""

    name: str
    position: int
    words: tuple[str, ...]
    weights: np.ndarray

    @property
    def suffixes(self) -> list[str]:
        return score_suffixes(self.weights.shape[1])

    def encode(self, column: pd.Series) -> np.ndarray:
        vectorizer = CountVectorizer(token_pattern=_WORD, binary=True, vocabulary=self.words)
        return np.asarray(normalize(vectorizer.transform(as_levels(column))) @ self.weights)

    def examples(self) -> tuple[list[str], np.ndarray]:
        """The most telling words, and the encoding of each alone."""
        telling = np.argsort(-np.abs(self.weights).max(axis=1), kind="stable")[:_WORDS_SHOWN]
        return [self.words[at] for at in telling], self.weights[telling]


def holds_phrases(column: pd.Series) -> bool:
    """Whether most cells have several parts, and a word among them."""
    cells = pd.Series(as_levels(column.dropna()), dtype=object)
    return bool((cells.str.contains(r"\s") & cells.str.contains(_WORD)).mean() > 0.5)


def learn_text_column(
    name: str, position: int, column: pd.Series, outcomes: Outcomes, residuals: np.ndarray
) -> tuple[TextColumn, np.ndarray] | None:
    """The encoder, and the cross-fitted encoding of these rows.

    None unless that predicts the ``residuals``, which are what other columns leave of the targets.
    """
    vectorizer = CountVectorizer(token_pattern=_WORD, binary=True)
    present = vectorizer.fit_transform(as_levels(column))
    n_rows = len(column)
    membership = sparse.csr_matrix((np.ones(n_rows), (outcomes.groups, np.arange(n_rows))))
    n_groups = (membership @ present).getnnz(axis=0)
    commonest = np.argsort(-n_groups, kind="stable")[:_MOST_WORDS]
    kept = np.sort(commonest[n_groups[commonest] >= MIN_GROUPS])
    if not len(kept):
        return None
    features = normalize(present[:, kept])

    def weights_of(rows: np.ndarray) -> np.ndarray:
        targets = outcomes.targets[rows]
        weights = ridge_regression(features[rows], targets - targets.mean(axis=0), _RIDGE, solver="sparse_cg")
        return np.asarray(weights.reshape(-1, len(kept)).T)

    scores = outcomes.cross_fitted(lambda rows, held_out: features[held_out] @ weights_of(rows))
    agreement = membership @ ((scores - scores.mean(axis=0)) * residuals).sum(axis=1)
    # Two rows each shape the other's score, which doubles the variance of the sum.
    standard_error = np.sqrt(2 * np.square(agreement).sum())
    if not standard_error or ndtr(-agreement.sum() / standard_error) > SIGNIFICANCE:
        return None
    words = tuple(map(str, vectorizer.get_feature_names_out()[kept]))
    return TextColumn(name, position, words, weights_of(np.ones(n_rows, bool))), scores
