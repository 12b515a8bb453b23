"""Clusters from the robust eigenvectors of a kernel, with certified labels."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kernelpac.aliases import ColumnLike, RandomState, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates.clusters.stability import StabilityCertificate
from kernelpac.certificates.clusters.statement import ClusterCertificate, covered_labels
from kernelpac.certificates.draws import DrawPlan
from kernelpac.core.clustering.graph_silhouette import graph_silhouette
from kernelpac.core.clustering.partition import labels_and_leads
from kernelpac.estimators import inputs
from kernelpac.estimators.clustering.certified_partition import CertifiedPartition
from kernelpac.estimators.clustering.confirmed_partition import confirmed_partition
from kernelpac.estimators.clustering.recipe import Recipe
from kernelpac.estimators.clustering.refits import Original, Refits
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.kernel_settings import check_kernel_settings
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.reading import RemembersReading
from kernelpac.learners.clusters import embedded, isolation, learn_clusters, margins_and_runners_up
from kernelpac.learners.kernels import Grid, KernelChoice, kernel_named
from kernelpac.notices import KernelpacWarning, announce

# Each fit decomposes several k × k matrices, which beyond this would take most of its time.
_MOST_ASKED_FOR = 500
# `score` needs the paths between all pairs, so it looks at a sample of this many rows.
_MOST_SCORED_ROWS = 1500


class EigenClustering(
    RemembersReading, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """Partition rows by argmax |⟨K_x, v⟩| over the kernel's leading robust eigenvectors v.

    Parameters
    ----------
    n_clusters : "auto" or int
        ``"auto"`` chooses up to 20, or more if they lie far apart, and answers 1 if there are
        no clear clusters. A number may be at most 500.
    affinity : "auto", "neighbors" or "kernel"
        ``"neighbors"`` puts the kernel on an embedding learned from the neighbour graph of pilot
        rows, which follows curved clusters. ``"kernel"`` puts it on the rows themselves. ``"auto"``
        is ``"neighbors"`` unless ``kernel`` or ``gamma`` is set.
    rotate : bool
        Turn the eigenvectors within their span so that each points at one cluster. With
        ``affinity="kernel"`` and ``rotate=False`` this is the literal rule of Catoni's talk.
    kernel : "gaussian" or "rbf", "laplace", "cosine" or callable
        A callable takes two blocks of rows, or two single rows, and has k(x, x) = 1.
    gamma : "auto", "scale", float or list of float
        Bandwidth for the data as the kernel sees it. From a list, pilot rows pick the widest eigengap.
        ``"scale"`` is 1 / (n_features × X.var()), on pilot rows.
    feature_map : "nystrom" or "fourier"
        Landmarks drawn from the rows, or random frequencies of the Gaussian kernel.
    n_basis : "auto" or int
        Number of landmarks or frequencies.
    view_starts : sequence of int
        The column at which each further view of the same items begins, after the preprocessor.
        Two networks' features of one photo, side by side, are two views.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        The statement is true with at least this probability.
    preprocessor : transformer, optional
        Cloned and fitted on pilot rows, inside the guarantee.
    random_state : int, Generator, RandomState or None
        The seed. Fix it beforehand: trying several and keeping the best voids a certificate.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    labels_ : ndarray
        Each row's cluster, numbered from the largest among the pilot rows.
    certified_ : ndarray of bool
        Whether a basis of the kernel's true leading eigenspace gives the row the same label, its cluster
        lies apart from its neighbours, and fits on other rows find that cluster too.
    leads_ : ndarray
        By how much each row's best score leads its second: small for borderline rows.
    margins_ : ndarray or None
        The same before the embedding is sharpened, which ranks clear rows too. None up to file format 3.
    runner_up_ : ndarray or None
        Each row's second-best cluster, or −1 if there is only one. None in a file of format 1.
    n_clusters_ : int
    clarity_ : dict
        With ``n_clusters="auto"``, each candidate's score, best first. One cluster scores 1.
    certificate_ : ClusterCertificate
    affinity_ : str
    gamma_ : float or None

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(400, noise=0.05, random_state=0)
    >>> np.bincount(EigenClustering(2, random_state=0).fit(X).labels_).tolist()
    [200, 200]
    """

    certificate_: ClusterCertificate

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        affinity: str = "auto",
        rotate: bool = True,
        kernel: KernelChoice = "gaussian",
        gamma: Grid = "auto",
        feature_map: str = "nystrom",
        n_basis: int | str = "auto",
        view_starts: Sequence[int] = (),
        assume_independent: bool = False,
        confidence: float = 0.95,
        preprocessor: Transformer | None = None,
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.rotate = rotate
        self.kernel = kernel
        self.gamma = gamma
        self.feature_map = feature_map
        self.n_basis = n_basis
        self.view_starts = view_starts
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: RowsLike, y: None = None, groups: ColumnLike = None) -> Self:
        """Learn the partition on pilot rows, certify it on the others, and label all.

        A cluster is withheld if it is too small for the bound, if no valley parts it from a neighbour,
        or if a few refits, of at most 6,000 rows each, do not find it. If that leaves a small set without
        a certified label, the partition is learned again from all the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a sparse matrix, a data frame or a Dask array; or whatever
            ``preprocessor`` takes.
        y : None
            Ignored; it is there for scikit-learn's pipelines.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient, count as one draw. The model and its
            certificate are then about a random row of a new group.

        Returns
        -------
        self
            The fitted estimator.
        """
        _, findings = self.fit_with_refits(X, groups)
        announce(findings)
        return self

    @all_or_nothing
    def fit_with_refits(
        self, X: RowsLike, groups: ColumnLike = None
    ) -> tuple[Refits, tuple[KernelpacWarning, ...]]:
        """As `fit`, for a caller who also wants reproducibility and stability without fitting again.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            As in `fit`.
        groups : array-like of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        refits : Refits
            The refits that decided ``certified_``. They hold on to ``X``, so the model does not keep them.
        findings : tuple of KernelpacWarning
            What the learner has to say, which `fit` gives as warnings.
        """
        rng = inputs.generator(self.random_state)
        recipe = self._recipe()
        rows = inputs.rows_of(self, X, reset=True)
        _check_count_of_clusters(recipe.n_clusters, len(rows))
        plan = self._plan(X, rows, groups)
        refits = Refits(recipe, rows, plan, self._seed_for_refits())
        partition = confirmed_partition(recipe, rows, plan, self.confidence, refits, rng)
        self._keep(partition)
        refits.check(Original(partition.fit.encoded, self.n_clusters_, self.certificate_.is_one_cloud))
        return refits, partition.model.findings

    def predict(self, X: RowsLike) -> np.ndarray:
        """The cluster of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        int array of shape (n_samples,)
            From 0 to ``n_clusters_`` − 1, numbered as in ``labels_``.
        """
        return labels_and_leads(self.cluster_scores(X))[0]

    def transform(self, X: RowsLike) -> np.ndarray:
        """How strongly each row belongs to each cluster: the sizes of `cluster_scores`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters_)
            From 0 to 1. A row's own cluster has the largest, where ``KMeans`` gives it the smallest distance.
        """
        return np.abs(self.cluster_scores(X))

    def score(self, X: RowsLike, y: None = None) -> float:
        """How well `predict` parts these rows: their silhouette, with distances along their neighbour graph.

        The graph comes from the rows alone, after any preprocessor, so scores compare kernels and numbers of
        clusters, curved clusters too. It is a measurement on at most 1,500 rows, not a bound.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.
        y : None
            Ignored; it is there for scikit-learn's searches.

        Returns
        -------
        float
            From −1 to 1; higher is better. It is 0 if all the rows fall in one cluster.
        """
        # The same sample for every model, so that a search compares like with like.
        sample = self._prepared(X).sample(_MOST_SCORED_ROWS, np.random.default_rng(0)).collect()
        labels, _ = labels_and_leads(self._scores_of(Rows(sample, self.working_memory)))
        return graph_silhouette(sample, labels)

    def is_certified(self, X: RowsLike) -> np.ndarray:
        """For each row, whether its label is certified, by the same rule as ``certified_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        bool array of shape (n_samples,)
            True where the best score leads by more than ``certificate_.required_leads`` asks of that row.
        """
        return self.certifies(self.cluster_scores(X))

    def cluster_scores(self, X: RowsLike) -> np.ndarray:
        """⟨K_x, v⟩ for each row and each cluster's unit direction v.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters_)
            A row belongs to the cluster whose score is largest in size.
        """
        return self._scores_of(self._prepared(X))

    def margins(self, X: RowsLike) -> tuple[np.ndarray, np.ndarray]:
        """``margins_`` and ``runner_up_`` for any rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        margins : ndarray of shape (n_samples,)
        runner_up : int array of shape (n_samples,)
        """
        points = embedded(self._prepared(X), self.embedding_)
        return margins_and_runners_up(points, self.scores_.of(points), self.embedding_, self.scores_)

    def isolation(self, X: RowsLike) -> np.ndarray:
        """How far each row is from the bulk of the pilot rows, for ranking outliers. It is not certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Larger for rows that lie farther out.
        """
        return isolation(self._prepared(X), self.embedding_, self.scores_)

    def reproducible(
        self, X: RowsLike, groups: ColumnLike = None, *, labels: ColumnLike = None
    ) -> np.ndarray:
        """For each row, whether four refits on random parts of ``X`` give it the label of `predict`.

        One refit that misses the row's whole cluster is excused.
        Each refit has this model's number of clusters, and learns from at most half of the rows, and at most
        6,000. It is a measurement, not a bound, and changes nothing in the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, usually those given to `fit`.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value stay together.
        labels : array-like of shape (n_samples,), optional
            ``predict(X)``, such as ``labels_``, to spare computing it again.

        Returns
        -------
        bool array of shape (n_samples,)
            True where every refit agrees, once its clusters are matched to this model's; a refit that
            alone misses a whole cluster is passed over. All are False
            if no cluster overlaps its matches by 75% on average, or by 90% where the clusters run into
            each other, since rows then stay together by chance.
        """
        check_is_fitted(self, "labels_")
        rows = inputs.rows_of(self, X, reset=False)
        prepared = inputs.preprocessed(rows, self.preprocessor_, keep=True)
        if labels is None:
            labels = labels_and_leads(self._scores_of(prepared))[0]
        if np.shape(labels) != (len(rows),) or not np.isin(labels, range(self.n_clusters_)).all():
            raise ValueError(
                f"labels must hold one of this model's clusters for each of the {len(rows)} rows."
            )
        plan = DrawPlan.of(groups, len(rows))
        original = Original(prepared, self.n_clusters_, self.certificate_.is_one_cloud)
        refits = Refits(self._recipe(), rows, plan, self._seed_for_refits(), original)
        return refits.reproducible(np.asarray(labels, dtype=np.intp))

    def stability(self, X: RowsLike, groups: ColumnLike = None) -> StabilityCertificate:
        """Bound how often two fits with these settings, on disjoint rows of ``X``, disagree on new points.

        Each fit gets 40% of the rows. Their labels are matched on those, and disagreements are
        counted on the rest. It is a statement of its own beside ``certificate_``, and changes nothing.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in any form that `fit` takes.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value stay together, and a new point is a random row of a new group.

        Returns
        -------
        StabilityCertificate
            An upper bound on the share of new points that the two fits label differently. It is vacuous if
            either finds only one cluster.
        """
        recipe = self._recipe()
        # Validation records the columns, so it gets a clone.
        rows = inputs.rows_of(clone(self), X, reset=True)
        refits = Refits(recipe, rows, self._plan(X, rows, groups), self._seed_for_refits(), thinned=False)
        return refits.stability(self.confidence, getattr(self, "n_clusters_", None))

    def certifies(self, scores: np.ndarray) -> np.ndarray:
        """As `is_certified`, for rows whose scores are at hand.

        Parameters
        ----------
        scores : ndarray of shape (n_samples, n_clusters_)
            From `cluster_scores`.

        Returns
        -------
        bool array of shape (n_samples,)
        """
        return covered_labels(self.certificate_, scores)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def _recipe(self) -> Recipe:
        """The settings, checked, as the fit and its refits use them."""
        check_kernel_settings(self.kernel, self.gamma, self.feature_map, self.n_basis)
        inputs.check_count("n_clusters", self.n_clusters, auto=True)
        inputs.check_choice("affinity", self.affinity, ("auto", "neighbors", "kernel"))
        inputs.check_choice("rotate", self.rotate, (True, False, np.True_, np.False_))
        inputs.check_confidence(self.confidence)
        if self.affinity == "auto":
            embeds = kernel_named(self.kernel) == "gaussian" and inputs.is_auto(self.gamma)
        else:
            embeds = self.affinity == "neighbors"
        learn = partial(
            learn_clusters,
            view_starts=_checked_view_starts(self.view_starts),
            embed=embeds,
            rotate=self.rotate,
            kernel=self.kernel,
            gamma=self.gamma,
            feature_map=self.feature_map,
            n_basis=None if inputs.is_auto(self.n_basis) else int(self.n_basis),
        )
        n_clusters = None if inputs.is_auto(self.n_clusters) else int(self.n_clusters)
        return Recipe(preprocessor=self.preprocessor, n_clusters=n_clusters, embeds=embeds, learn=learn)

    def _plan(self, X: RowsLike, rows: Rows, groups: ColumnLike) -> DrawPlan:
        return plan_draws(
            X, None, groups, rows=rows, steps=self.preprocessor, assume_independent=self.assume_independent
        )

    def _seed_for_refits(self) -> int:
        # Not from the fit's generator, whose state depends on rows that the stability bound will count.
        return int(inputs.generator(self.random_state).integers(2**63))

    def _keep(self, partition: CertifiedPartition) -> None:
        model = partition.model
        self.preprocessor_ = partition.fit.preprocessor
        self.affinity_ = "kernel" if model.embedding is None else "neighbors"
        self.embedding_ = model.embedding
        self.rotation_ = model.rotation
        self.scores_ = model.scores
        self.gamma_ = model.gamma
        self.n_clusters_ = model.n_clusters
        self.clarity_ = model.clarity
        self.certificate_ = partition.certificate
        self.labels_, self.leads_ = labels_and_leads(partition.scores)
        self.margins_, self.runner_up_ = margins_and_runners_up(
            partition.points, partition.scores, model.embedding, model.scores
        )
        self.certified_ = self.certifies(partition.scores)

    def _prepared(self, X: RowsLike) -> Rows:
        check_is_fitted(self, "labels_")
        return inputs.preprocessed(inputs.rows_of(self, X, reset=False), self.preprocessor_)

    def _scores_of(self, prepared: Rows) -> np.ndarray:
        return self.scores_.of(embedded(prepared, self.embedding_), "Labelling")


def _checked_view_starts(view_starts: Sequence[int]) -> tuple[int, ...]:
    is_list = isinstance(view_starts, Sequence | np.ndarray)
    if is_list and all(isinstance(start, Integral) and not isinstance(start, bool) for start in view_starts):
        starts = tuple(int(start) for start in view_starts)
        if all(before < after for before, after in pairwise((0, *starts))):
            return starts
    raise ValueError(f"view_starts must be a list of rising positive integers, not {view_starts!r}.")


def _check_count_of_clusters(n_clusters: int | None, n_rows: int) -> None:
    if n_clusters is None:
        return
    if n_clusters > n_rows:
        raise ValueError(f"n_clusters={n_clusters} needs at least as many rows, but n_samples={n_rows}.")
    if n_clusters > _MOST_ASKED_FOR:
        raise ValueError(
            f"At most {_MOST_ASKED_FOR} clusters can be asked for, not {n_clusters:,}. "
            "Ask for fewer, and divide each of them again."
        )
