"""All that a classifier says of some rows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class Answers:
    """A classifier's answers, one for each row.

    Attributes
    ----------
    label, code : ndarray
        What ``predict`` gives, and its position in ``classes_``.
    score : ndarray
        How sure that answer is, from 0 to 1: its probability, if the model has any. It is not certified.
    unfamiliar : ndarray of bool
        Whether the row lies far from those of training.
    accepted : ndarray of bool, or None
        Whether to act on the answer. None for a model without rules.
    set : ndarray of bool of shape (n_samples, n_classes), or None
        The classes that the row may belong to. None for a model without sets.
    """

    label: np.ndarray
    code: np.ndarray
    score: np.ndarray
    unfamiliar: np.ndarray
    accepted: np.ndarray | None = None
    set: np.ndarray | None = None

    def at(self, rows: np.ndarray) -> "Answers":
        """The answers for some of the rows.

        Parameters
        ----------
        rows : ndarray
            Their positions.

        Returns
        -------
        Answers
        """
        return Answers(**{name: values[rows] for name, values in vars(self).items() if values is not None})
