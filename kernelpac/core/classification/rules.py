"""From a classifier's scores to decisions: a class, whether to accept it, and a set of classes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

# Scores that differ by rounding alone, as they may between batches, must fall on one side of a threshold.
_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class Rules:
    """Thresholds on `class_leads`. Classes are positions among the columns of the leads.

    Attributes
    ----------
    recall : dict
        A row goes to the first of these classes whose threshold it reaches, else to the class that leads.
    acceptance : float
        The least sureness of an answer that is accepted.
    sets : ndarray or None
        For each class, the least lead with which it is in a row's set.
    """

    recall: dict[int, float]
    acceptance: float = -np.inf
    sets: np.ndarray | None = None

    def claims(self, leads: np.ndarray) -> np.ndarray:
        """The class that the recall thresholds give each row, or −1."""
        claimed = np.full(len(leads), -1)
        for code, threshold in self.recall.items():
            claimed[(claimed < 0) & (leads[:, code] >= threshold)] = code
        return claimed

    def answers(self, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, and its sureness: by how much that class's lead exceeds the best other one."""
        claimed = self.claims(leads)
        answers = np.where(claimed < 0, leads.argmax(axis=1), claimed)
        chosen = np.arange(leads.shape[1]) == answers[:, None]
        sureness = leads[chosen] - np.where(chosen, -np.inf, leads).max(axis=1)
        # A model of one class has no rival, and must not reach the infinite threshold that accepts nothing.
        return answers, np.minimum(sureness, np.finfo(np.float64).max)


def class_leads(scores: np.ndarray, *, are_log_probabilities: bool) -> np.ndarray:
    """How far each class is ahead of the others: its log-odds, or its margin over the best other score."""
    if scores.shape[1] == 1:
        return np.zeros_like(scores)
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    others = scores.copy()
    others[rows, best] = -np.inf
    if are_log_probabilities:
        total = logsumexp(scores, axis=1, keepdims=True)
        # A class that is not the best has at most half the probability, so the subtraction is safe.
        leads = scores - total - np.log1p(-np.exp(others - total))
        leads[rows, best] = scores[rows, best] - logsumexp(others, axis=1)
    else:
        leads = scores - scores[rows, best, None]
        leads[rows, best] = scores[rows, best] - others.max(axis=1)
    return np.asarray(leads.round(_DECIMALS))
