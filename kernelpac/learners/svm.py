"""Learn a kernel support vector machine: project the rows, tune, train and calibrate."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from scipy.special import softmax

from kernelpac.blocks import Rows, stage
from kernelpac.core.classification import tuning
from kernelpac.core.classification.calibration import fit_sharpness
from kernelpac.core.classification.learned_features import LearnedFeatures
from kernelpac.core.classification.solver import Solution
from kernelpac.core.classification.svm import fit_svm
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.metric import MOST_COLUMNS
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.core.kernels.projection import Projection, compression
from kernelpac.core.kernels.ridge import class_indicators
from kernelpac.learners.kernels import (
    Grid,
    KernelChoice,
    candidate_kernels,
    gamma_of,
    grid_values,
    is_searched,
    kernel_named,
)
from kernelpac.learners.metric import learn_metric
from kernelpac.learners.rows import as_rows, n_columns
from kernelpac.notices import KernelpacWarning, NotConvergedWarning

# None, "balanced", or a weight for some of the classes.
ClassWeight: TypeAlias = str | Mapping[Hashable, float] | None

# Multiples of the median heuristic's γ. The loss is flat near its best, so coarse steps will do.
_GAMMA_MULTIPLES = np.array([1 / 32, 1 / 8, 1 / 3, 1.0, 3.0, 10.0])
# The Laplace kernel's fit depends little on its bandwidth, so two will do.
_LAPLACE_MULTIPLES = np.array([1 / 4, 2.0])
# Its sharp peaks are poorly matched by landmarks elsewhere, so it gets this many times as many...
_LAPLACE_BASIS_FACTOR = 2
# ...and the C that suits the few landmarks of tuning is this many times too small.
_LAPLACE_C_FACTOR = 3.0
# From noisy labels, which want a small C, to separable classes, in steps of about five.
_AUTO_C = (0.03, 0.15, 0.7, 3.0, 15.0, 70.0)
# A basis of this size is cheap on any data, so a smaller one would only cost accuracy.
_MIN_BASIS_SIZE = 1000
# The basis grows with the square root of the rows, which is enough to keep the exact kernel's rate.
_BASIS_SIZE_PER_ROOT_ROW = 17
# Factoring the basis takes the cube of its size, which beyond this outweighs the gain.
_MAX_BASIS_SIZE = 4000
# A class that training never showed trails the last of the others by this much, in log-odds.
_UNKNOWN_CLASS_LOG_ODDS = 5
# Too small to change a probability's meaning, and large enough to survive rounding.
_TIE_BREAK = 1e-15
# Rows are cached as float64, if they take at most a quarter of the working memory.
_CACHE_BYTES_PER_COLUMN = 4 * 8


@dataclass(frozen=True, kw_only=True, eq=False)
class SvmSettings:
    """The parameters of `MarginSVC` that concern learning, with the same meanings and defaults."""

    C: Grid = "auto"
    class_weight: ClassWeight = None
    kernel: KernelChoice = "gaussian"
    gamma: Grid = "auto"
    feature_map: str = "nystrom"
    n_basis: int | str = "auto"
    tol: float = 0.05
    max_iter: int = 1000

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", kernel_named(self.kernel))

    @property
    def has_automatic_gaussian(self) -> bool:
        """Whether the kernel is Gaussian, with a bandwidth that is left to the learner."""
        return self.kernel == "gaussian" and is_searched(self.gamma)

    @property
    def gamma_multiples(self) -> np.ndarray:
        """The automatic bandwidths that an SVM chooses among."""
        return _LAPLACE_MULTIPLES if self.kernel == "laplace" else _GAMMA_MULTIPLES

    @property
    def may_learn_metric(self) -> bool:
        """Whether the kernel measures a distance, on a scale that is left to the learner."""
        return self.kernel in ("gaussian", "laplace") and is_searched(self.gamma)

    @property
    def may_learn_kernel(self) -> bool:
        """Whether features learned without labels may take the place of the columns."""
        return self.has_automatic_gaussian and self.feature_map == "nystrom"

    def basis_size(self, n_rows: int, max_size: int) -> int:
        """The number of landmarks or frequencies for so many rows."""
        if not isinstance(self.n_basis, str):
            return int(self.n_basis)
        least = _MIN_BASIS_SIZE * (_LAPLACE_BASIS_FACTOR if self.kernel == "laplace" else 1)
        size = min(max_size, max(least, int(_BASIS_SIZE_PER_ROOT_ROW * np.sqrt(n_rows))))
        # Each frequency gives two features, a sine and a cosine.
        return size // 2 if self.feature_map == "fourier" else size

    def kernels(
        self, rows: Rows, gamma_multiples: np.ndarray, basis_size: int, rng: np.random.Generator
    ) -> list[Kernel]:
        """The kernels to choose among."""
        return candidate_kernels(
            rows,
            self.kernel,
            self.gamma,
            rng,
            n_frequencies=basis_size if self.feature_map == "fourier" else None,
            multiples=gamma_multiples.tolist(),
        )


DEFAULT_SETTINGS = SvmSettings()


@dataclass(frozen=True, eq=False)
class KernelSpace:
    """What the kernel acts on: the rows, after any principal axes or metric, and any learned features."""

    projection: Projection | None = None
    embedding: LearnedFeatures | None = None

    def on(self, rows: Rows) -> Rows:
        """The rows in this space, lazily."""
        if self.projection is not None:
            rows = rows.through(self.projection)
        return rows if self.embedding is None else self.embedding.on(rows)

    def cached(self, rows: Rows) -> Rows:
        """The same, computed once if they fit in memory."""
        if self.projection is None and self.embedding is None:
            return rows
        rows = self.on(rows)
        label = None if self.embedding is None else "Embedding rows"
        return rows.cached(_CACHE_BYTES_PER_COLUMN * n_columns(rows), label)


@dataclass(frozen=True, kw_only=True, eq=False)
class KernelClassifier:
    """A fixed function from rows to classes.

    Attributes
    ----------
    classes : ndarray
        The classes that scores and probabilities have a column for, sorted.
    known : ndarray
        Positions in ``classes`` of those that training showed. The others are never predicted.
    space : KernelSpace
    scores : Expansion
        A function on that space for each known class.
    sharpness : float
        The inverse temperature that turns scores into probabilities.
    C, dual_gap : float or None
        The SVM's setting and its relative duality gap, if one was solved.
    n_iter : int
    findings : tuple of KernelpacWarning
    """

    classes: np.ndarray
    known: np.ndarray
    space: KernelSpace
    scores: Expansion
    sharpness: float
    n_iter: int
    C: float | None = None
    dual_gap: float | None = None
    findings: tuple[KernelpacWarning, ...] = ()

    @property
    def gamma(self) -> float | None:
        """The bandwidth of the kernel, or else of the one that its features came from."""
        gamma = gamma_of(self.scores.basis.kernel)
        if gamma is None and self.space.embedding is not None:
            return self.space.embedding.gamma
        return gamma

    @property
    def known_classes(self) -> np.ndarray:
        """The classes that can be predicted."""
        return np.asarray(self.classes[self.known])

    def among(self, classes: np.ndarray) -> Self:
        """The same function, with a column for each of some sorted ``classes`` that include its own."""
        return replace(self, classes=classes, known=np.searchsorted(classes, self.known_classes))

    def known_scores(self, rows: Rows, progress_label: str | None = None) -> np.ndarray:
        """Each row's score for each of `known_classes`."""
        return self.scores.of(self.space.on(rows), progress_label)

    def class_scores(self, rows: Rows | np.ndarray) -> np.ndarray:
        """Each row's score for each of ``classes``."""
        known = self.known_scores(as_rows(rows), "Predicting")
        if len(self.known) == len(self.classes):
            return known
        lowest = known.min(axis=1, keepdims=True) - _UNKNOWN_CLASS_LOG_ODDS / self.sharpness
        scores = np.repeat(lowest, len(self.classes), axis=1)
        scores[:, self.known] = known
        return scores

    def predict(self, rows: Rows | np.ndarray) -> np.ndarray:
        """The class with the highest score."""
        return np.asarray(self.classes[self.class_scores(rows).argmax(axis=1)])

    def probabilities(self, rows: Rows | np.ndarray) -> np.ndarray:
        """Calibrated probabilities, of which the largest is always that of `predict`'s class."""
        scores = self.class_scores(rows)
        probabilities = softmax(self.sharpness * scores, axis=1)
        # Some scores are too close for the exponential to tell apart.
        tied = np.flatnonzero(probabilities.argmax(axis=1) != scores.argmax(axis=1))
        probabilities[tied, scores[tied].argmax(axis=1)] += _TIE_BREAK
        return np.asarray(probabilities)


def learn_svm(
    rows: Rows | np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
    *,
    groups: np.ndarray | None = None,
    sample_weight: np.ndarray | None = None,
    settings: SvmSettings = DEFAULT_SETTINGS,
    space: KernelSpace | None = None,
) -> KernelClassifier:
    """Tune and train on these rows alone.

    Rows that share a code in ``groups`` are not tuned against each other. ``space`` is for a caller who has
    already learned what the kernel acts on. Each row's loss is multiplied by its positive ``sample_weight``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> classifier = learn_svm(X, X[:, 0] > 0, np.random.default_rng(1))
    >>> classifier.predict(np.array([[-1.0, 0.0], [1.0, 0.0]])).tolist()
    [False, True]
    """
    rows = as_rows(rows)
    classes, codes = np.unique(labels, return_inverse=True)
    if space is None:
        space = learn_projection(rows, rng, settings)
    space, settings = with_learned_metric(rows, codes, groups, space, settings, rng)
    rows = space.cached(rows)
    n_classes = len(classes)
    known = np.arange(n_classes)
    basis_size = settings.basis_size(len(rows), _MAX_BASIS_SIZE)
    kernels = settings.kernels(rows, settings.gamma_multiples, basis_size, rng)
    if n_classes == 1:
        basis = Basis.drawn(kernels[0], rows, 1, rng)
        constant = Expansion(basis, np.zeros((len(basis), 1)))
        return KernelClassifier(
            classes=classes, known=known, space=space, scores=constant, sharpness=1.0, n_iter=1
        )

    weights = _row_weights(settings.class_weight, sample_weight, classes, codes)
    kernel, C, sharpness = _tune(rows, codes, groups, kernels, weights, settings, rng)
    costs = C if weights is None else C * weights
    fit = fit_svm(
        rows, codes, n_classes, kernel, costs, basis_size, rng, tol=settings.tol, max_iter=settings.max_iter
    )
    if fit.unseen is not None:
        scores, unseen = fit.unseen
        sharpness = fit_sharpness(scores, codes[unseen], None if weights is None else weights[unseen])[0]
    return KernelClassifier(
        classes=classes,
        known=known,
        space=space,
        scores=fit.scores,
        sharpness=sharpness,
        n_iter=fit.solution.n_iter,
        C=C,
        dual_gap=fit.solution.gap,
        findings=_convergence_findings(fit.solution, settings.tol),
    )


def learn_projection(
    rows: Rows, rng: np.random.Generator, settings: SvmSettings, *, whiten: bool = True
) -> KernelSpace:
    """Principal axes where they make distances much cheaper, unless the user's kernel needs the columns."""
    if not settings.has_automatic_gaussian:
        return KernelSpace()
    return KernelSpace(compression(rows, n_columns(rows), rng, whitened=whiten))


def with_learned_metric(
    rows: Rows,
    codes: np.ndarray,
    groups: np.ndarray | None,
    space: KernelSpace,
    settings: SvmSettings,
    rng: np.random.Generator,
    *,
    keep_kernel: bool = False,
) -> tuple[KernelSpace, SvmSettings]:
    """The space and the kind of kernel that predict these labels best, unless either is settled already."""
    is_settled = space.projection is not None or space.embedding is not None or not settings.may_learn_metric
    if is_settled or n_columns(rows) > MOST_COLUMNS or codes.min() == codes.max():
        return space, settings
    stage("Weighing the columns")
    positions = tuning.tuning_sample(len(rows), groups, rng)
    targets = class_indicators(codes[positions], int(codes.max()) + 1).astype(float)
    may_be_either = settings.kernel == "gaussian" and settings.feature_map == "nystrom" and not keep_kernel
    metric = learn_metric(
        rows[positions].collect(),
        # Two classes' indicators say the same.
        targets[:, :1] if targets.shape[1] == 2 else targets,
        rng,
        None if may_be_either else str(settings.kernel),
    )
    return KernelSpace(metric.projection), replace(settings, kernel=metric.kernel)


def class_weights(class_weight: ClassWeight, classes: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
    """A weight for each of ``classes``, all of which occur in ``codes``; None if they are unweighted."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        return np.array([float(class_weight.get(name, 1)) for name in classes.tolist()])
    return np.asarray(len(codes) / (len(classes) * np.bincount(codes)))


def _row_weights(
    class_weight: ClassWeight, sample_weight: np.ndarray | None, classes: np.ndarray, codes: np.ndarray
) -> np.ndarray | None:
    """Each row's own weight times that of its class; None if there is neither."""
    by_class = class_weights(class_weight, classes, codes)
    if by_class is None:
        by_class = tuning.size_equalising_weights(codes, len(classes))
    if by_class is None:
        return sample_weight
    return np.asarray(by_class[codes] if sample_weight is None else by_class[codes] * sample_weight)


def _tune(
    rows: Rows,
    codes: np.ndarray,
    groups: np.ndarray | None,
    kernels: list[Kernel],
    weights: np.ndarray | None,
    settings: SvmSettings,
    rng: np.random.Generator,
) -> tuple[Kernel, float, float]:
    """The kernel, C and the sharpness, chosen on a sample of the rows of all classes, or of some if many."""
    n_classes = int(codes.max()) + 1
    positions, tuned_classes = tuning.sample_of_classes(codes, n_classes, groups, rng)
    n_tuned = len(tuned_classes)
    sample = rows[positions].collect()
    sample_codes = np.searchsorted(tuned_classes, codes[positions])
    sample_weights = None if weights is None else weights[positions]

    handicaps = tuning.handicaps(settings.gamma_multiples, len(rows)) if is_searched(settings.gamma) else 1.0
    kernel = tuning.choose_kernel(sample, sample_codes, n_tuned, kernels, handicaps, sample_weights)

    # A row meets more rival classes in training than in the sample, so training needs a smaller C.
    if isinstance(settings.C, str):
        best, sharpness = tuning.choose_c(
            sample, sample_codes, n_tuned, kernel, list(_AUTO_C), sample_weights
        )
        growth = tuning.c_growth(len(rows) * n_tuned // n_classes)
        if settings.kernel == "laplace":
            growth *= _LAPLACE_C_FACTOR
        return kernel, best * (growth * n_tuned / n_classes), sharpness
    grid = grid_values(settings.C)
    costs = [n_classes / n_tuned * C for C in grid]
    best, sharpness = tuning.choose_c(sample, sample_codes, n_tuned, kernel, costs, sample_weights)
    return kernel, grid[costs.index(best)], sharpness


def _convergence_findings(solution: Solution, tol: float) -> tuple[KernelpacWarning, ...]:
    if solution.is_final(tol):
        return ()
    fact = (
        f"The SVM stopped after {solution.n_iter} steps with a duality gap of {solution.gap:.2g}, "
        "short of its goal. Any certificate is still valid."
    )
    return (NotConvergedWarning(fact, "To let it finish, raise {max_iter} or lower {C}."),)
