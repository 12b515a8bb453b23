"""What train, certify and audit found out about a classifier."""

from dataclasses import dataclass, field

import numpy as np

from kernelpac.certificates.classification import UNANSWERED, rows_to_halve_gap
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split
from kernelpac.core.classification.label_review import DisputedLabels
from kernelpac.reports.columns import ColumnFindings
from kernelpac.reports.items import Items


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A classifier's answers on labelled rows.

    Attributes
    ----------
    part : {"held-out", "test", "fresh", "training"}
        What the rows are to the model. It has seen only the last kind.
    positions : ndarray
        Where the rows lie among ``items``.
    classes : list of str
        The model's classes, then any labels or answers that only these rows have.
    truth, predicted : ndarray
        Positions in ``classes``.
    probability : ndarray or None
        How sure each answer is. Only the order matters.
    class_bounds : ndarray or None
        Limits on the error in each of the model's classes, which hold together at ``confidence``.
    groups : ndarray or None
        Each row's group, from 0. Errors are then averaged within groups first, as in a certificate.
    accepted : ndarray or None
        The answers that a model which abstains has accepted.
    favoured : tuple of str
        The classes for whose recall the model has a target.
    probabilities : ndarray or None
        Each row's probability of each of the model's classes.
    """

    part: str
    items: Items
    positions: np.ndarray
    classes: list[str]
    truth: np.ndarray
    predicted: np.ndarray
    probability: np.ndarray | None
    class_bounds: np.ndarray | None
    confidence: float
    groups: np.ndarray | None = None
    accepted: np.ndarray | None = None
    favoured: tuple[str, ...] = ()
    probabilities: np.ndarray | None = None

    @property
    def weights(self) -> np.ndarray:
        """Each row's part in an average over all of them."""
        return Split.counting_all(len(self.truth), self.groups).weights

    @property
    def error(self) -> float:
        """The share of wrong answers."""
        return self.error_among(np.arange(len(self.truth)))

    @property
    def majority_error(self) -> float:
        """The error of always guessing the commonest class, on the same rows and with the same weights."""
        return max(0.0, float(1 - np.bincount(self.truth, self.weights).max()))

    @property
    def accepted_share(self) -> float:
        """The share of accepted answers, or 0 for a model that does not abstain."""
        return 0.0 if self.accepted is None else float(self.weights @ self.accepted)

    @property
    def is_class(self) -> np.ndarray:
        """A mask of ``classes`` without those that stand for a missing label or a stray answer."""
        n_known = len(self.classes if self.class_bounds is None else self.class_bounds)
        labelled = np.bincount(self.truth, minlength=len(self.classes)) > 0
        known = np.arange(len(self.classes)) < n_known
        return np.asarray((known | labelled) & [name != UNANSWERED for name in self.classes])

    def error_among(self, rows: np.ndarray) -> float:
        """The share of wrong answers in the rows at these positions."""
        wrong = self.truth[rows] != self.predicted[rows]
        if self.groups is None:
            return float(wrong.mean())
        codes = np.unique(self.groups[rows], return_inverse=True)[1]
        return float(np.mean(np.bincount(codes, wrong) / np.bincount(codes)))

    @property
    def rows_in_words(self) -> str:
        """The rows in words, such as "700 held-out images"."""
        rows = f"{len(self.truth):,} {self.part} {self.items.noun}"
        if self.groups is None:
            return rows
        count = self.groups.max() + 1
        return f"{rows} in {count:,} {'groups' if count > 1 else 'group'}"


@dataclass(frozen=True)
class LabelReview:
    """The disputed labels among all the ``items`` that a model was given."""

    items: Items
    classes: np.ndarray
    disputed: DisputedLabels

    @property
    def n_likely_wrong(self) -> int:
        """How many deserve a look first."""
        return int(self.disputed.likely_wrong.sum())


@dataclass(frozen=True)
class ErrorTarget:
    """A ``max_error`` that the rows can meet, with an estimate of the share that it would accept."""

    max_error: float
    accepted_share: float


@dataclass(frozen=True)
class RecallTarget:
    """A ``min_recall`` that the rows can meet, with an estimate of its rate of false alarms."""

    name: str
    min_recall: float
    false_alarms: float


@dataclass(frozen=True, kw_only=True)
class ClassifierFindings:
    """All that the report shows.

    Attributes
    ----------
    companion : RiskCertificate or None
        The margin certificate of a second, unsaved model.
    columns : ColumnFindings or None
        For a model that was trained on a table, the columns that it relies on.
    settings : dict
        The values that the fit chose, by name.
    kernel : str
        The name of the kernel that those settings belong to.
    own_model : bool
        Whether `train` made the model, so that its options are advice that the reader can take.
    error_target, recall_target : ErrorTarget, RecallTarget or None
        The targets that are worth advising.
    is_contradicted : bool
        Whether these rows contradict the certificate that the model came with.
    remarks : tuple of str
        Further lines for a terminal.
    """

    certificate: RiskCertificate | None
    evaluation: Evaluation
    test_certificate: RiskCertificate | None = None
    companion: RiskCertificate | None = None
    review: LabelReview | None = None
    columns: ColumnFindings | None = None
    settings: dict[str, float | None] = field(default_factory=dict)
    kernel: str = "Gaussian"
    own_model: bool = True
    error_target: ErrorTarget | None = None
    recall_target: RecallTarget | None = None
    is_contradicted: bool = False
    remarks: tuple[str, ...] = ()

    @property
    def rows_to_halve_gap(self) -> int | None:
        """Roughly how many more held-out draws would halve the distance from observed error to bound."""
        given_rules = not self.own_model and isinstance(self.certificate, DecisionCertificate)
        return None if self.certificate is None or given_rules else rows_to_halve_gap(self.certificate)
