"""Partition the data and show each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from kernelpac.aliases import ColumnLike, FilePath, RowsLike, Transformer
from kernelpac.blocks import stage
from kernelpac.certificates.clusters.stability import StabilityCertificate
from kernelpac.certificates.draws import DrawPlan
from kernelpac.core.clustering.partition import labels_and_leads
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.copies import with_turns_apart
from kernelpac.datasets.labels_csv import EarlierLabels, read_labels_csv, request_for_items
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.datasets.sources import read_for_fitting, source_kind
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.clustering.names import cluster_names, clustering_by_names
from kernelpac.estimators.clustering.refits import MOST_DRAWS, Refits
from kernelpac.estimators.name_sorter import NameSorter
from kernelpac.estimators.planning import plan_draws
from kernelpac.io.table.names import in_words
from kernelpac.jobs.cluster_tables import cluster_details, cluster_tables, profiles_of
from kernelpac.jobs.preparing.class_names import (
    CHOICES_WITH_NAMES,
    check_can_read_names,
    checked_names,
    sorted_by_names,
)
from kernelpac.jobs.preparing.plans import (
    context_of,
    deployable,
    plan_of,
    plan_of_turns,
    preprocessor_for_clusters,
)
from kernelpac.jobs.preparing.review import SetAside, set_aside_for_review
from kernelpac.jobs.preparing.table_remarks import note_fitted_table
from kernelpac.jobs.preparing.view_choice import (
    CHOICES_FOR_CLUSTERS,
    has_views_to_choose,
    view_starts,
    with_views_for_clusters,
)
from kernelpac.jobs.results.export import Export, check_links
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import AssumptionWarning, InputError, KernelpacWarning, announce, blamed_on, warn
from kernelpac.reports.cluster import cluster_report
from kernelpac.reports.cluster_account import cluster_account, cluster_lines
from kernelpac.reports.cluster_findings import Agreement, ClusterFindings, Partition
from kernelpac.reports.items import Items
from kernelpac.reports.sorting import Sorting


@dataclass(frozen=True)
class _PlannedItems:
    """All the ``data``, its ``distinct`` items, which leave out copies, and the plan of their draws.

    There is a ``sorter`` if names of classes were given, and fit the items.
    """

    data: Dataset
    distinct: Dataset
    plan: DrawPlan
    sorter: NameSorter | None = None


@dataclass(frozen=True)
class _Clustering:
    """A model fitted on the distinct items, with its refits, and what it says of every item."""

    model: EigenClustering
    refits: Refits
    notices: tuple[KernelpacWarning, ...]
    partition: Partition


@job
def cluster(
    data: FilePath | RowsLike,
    *,
    k: int | str = "auto",
    classes: Sequence[str] | None = None,
    labels: FilePath | ColumnLike = None,
    target: Column | None = None,
    export: str | None = None,
    stability: bool = False,
    review: int = 0,
    groups: Column | ColumnLike = None,
    assume_independent: bool = False,
    group_by_folder: bool = False,
    parts: bool | None = None,
    features: str | Transformer = "auto",
    model: FilePath | Sequence[FilePath] | None = None,
    no_copy_detection: bool = False,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Find clusters. Labels play no part in the fit: where there are some, the clusters are scored on them.

    Returns
    -------
    Result
        With a `ClusterCertificate`. Its ``table`` has each ``item``, its ``cluster``, whether that is
        ``certified`` and ``reproducible``, its ``typicality`` and its ``runner_up`` cluster. With
        ``classes`` it also has the cluster's ``name``, which is empty where that is unsure.
        For a table, ``tables["profiles.csv"]`` has each cluster's typical values beside those of all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> kernelpac.cluster(X, k=2).to_dict()["sizes"]
    [100, 50]
    """
    request = Request.of(locals())
    names = checked_names(classes)
    if names and k not in ("auto", len(names)):
        raise InputError(f"{len(names)} names ask for {len(names)} clusters, not {k}.", "Leave {k} out.")
    if export:
        _check_export_before_reading(request, export)
    dataset, earlier = _read(request)
    if export and not len(dataset.image_paths):
        raise _nothing_to_export(request)
    if names:
        check_can_read_names(dataset)
    aside = set_aside_for_review(dataset, review, seed, earlier)
    to_cluster = _items_to_cluster(dataset, aside, earlier)
    sorting = _sorting(dataset, aside, earlier)
    result = cluster_on(
        to_cluster,
        len(names) or k,
        names=names,
        stability=stability,
        sorting=sorting,
        seed=seed,
        confidence=confidence,
    )
    _add_review(result, dataset, len(aside.review))
    if earlier is not None and sorting is not None:
        _add_line(result, "This is your work as last saved. Any later work is still in the old report.")
    if export:
        _add_export(result, to_cluster, export)
    return result


def cluster_on(
    data: Dataset,
    k: int | str,
    *,
    names: Sequence[str] = (),
    stability: bool = False,
    sorting: Sorting | None = None,
    seed: int,
    confidence: float,
) -> Result:
    """Fit ``k`` clusters, or as many as the data show. They follow the ``names``, if those fit."""
    items = _planned_items(data, k, list(names), seed)
    data = items.data
    clustering = _cluster(items, k, seed, confidence)
    announce(clustering.notices)
    model = clustering.model
    if names:
        clustering = replace(clustering, partition=_named(clustering.partition, model, names))
    table_facts = note_fitted_table(model, model.preprocessor_, data)
    alternative = _best_other_answer(items, model.clarity_, seed, confidence)
    stability_bound = _stability(items, clustering, in_full=stability)
    findings = _findings(items, clustering, alternative, stability_bound, sorting)
    account = cluster_account(findings)
    return Result(
        command="cluster",
        data=data,
        certificate=model.certificate_,
        finding=account.finding,
        guarantee=account.guarantee,
        lines=cluster_lines(findings, with_stability=stability),
        details={"seed": seed, **table_facts, **cluster_details(findings)},
        report=partial(cluster_report, findings),
        model=deployable(data, clusters=model),
        tables=cluster_tables(findings),
    )


def _check_export_before_reading(request: Request, export: str) -> None:
    if isinstance(request.data, str) and source_kind(request) != "folder":
        raise _nothing_to_export(request)
    if export == "link":
        check_links()


def _nothing_to_export(request: Request) -> InputError:
    fact = f"{request.source} is not a folder, so it has no files to export."
    return InputError(fact, "Leave {export} out.")


def _read(request: Request) -> tuple[Dataset, EarlierLabels | None]:
    """All the data, and the work to resume if the labels are a page's."""
    table = read_labels_csv(request)
    if table is None:
        return read_for_fitting(request, labels="optional"), None
    data = read_for_fitting(request_for_items(request, table), labels="ignored")
    earlier = EarlierLabels.of(data, request, table)
    return replace(data, labels=earlier.labels, groups=earlier.groups, files=request.files), earlier


def _items_to_cluster(data: Dataset, aside: SetAside, earlier: EarlierLabels | None) -> Dataset:
    if len(aside.review):
        data = data.take(aside.fitted)
    # Unfinished labels are no classes to score the clusters on.
    if earlier is not None and np.any(data.labels == ""):
        data = replace(data, labels=None)
    return data


def _sorting(data: Dataset, aside: SetAside, earlier: EarlierLabels | None) -> Sorting | None:
    """What the page needs to let a person sort the images. None for rows."""
    if not data.has_images:
        return None
    return Sorting(
        Items.of(data),
        aside.fitted,
        aside.review,
        aside.places,
        with_turns_apart(data).copies,
        data.groups,
        data.named_features,
        earlier=None if earlier is None else earlier.table_for_page(data.items, aside.places),
    )


def _add_line(result: Result, line: str) -> None:
    """Add to the summary, above the next step that ends it."""
    result.lines.insert(-1, line)


def _add_review(result: Result, data: Dataset, n_review: int) -> None:
    """Make the result speak of all the ``data``, with the images that were set aside."""
    result.data = replace(data, features=result.data.features)
    result.n_groups = plan_of(data).n_groups
    result.details["n_review"] = n_review
    if n_review:
        _add_line(result, f"{n_review:,} random images are left out, for you to label in the report.")


def _add_export(result: Result, data: Dataset, export: str) -> None:
    clusters = result.tables["clusters.csv"]["cluster"].tolist()
    result.export = Export(data.image_paths, clusters, export)
    _add_line(result, "Each cluster has a folder under clusters/, beside the report.")


def _planned_items(data: Dataset, k: int | str, names: list[str], seed: int) -> _PlannedItems:
    distinct, plan = plan_of_turns(data)
    if isinstance(k, int) and k > len(distinct):
        noun = "items" if data.copies is None else "distinct images"
        advice = "Give {classes} fewer names." if names else "Lower {k}."
        raise InputError(f"{data.source} has {len(distinct):,} {noun}, too few for {k:,} clusters.", advice)
    with blamed_on(data.source):
        plan = plan_draws(distinct.X, None, plan, context=context_of(distinct))
    if not names and not has_views_to_choose(data):
        return _PlannedItems(data, distinct, plan)
    # The pilot is not known yet, so the certificate pays for a choice that saw any rows.
    plan = plan.with_evidence(CHOICES_WITH_NAMES if names else CHOICES_FOR_CLUSTERS)
    by_names = sorted_by_names(data, names, seed) if names else None
    data, sorter = by_names or (with_views_for_clusters(data, None if isinstance(k, str) else k, seed), None)
    return _PlannedItems(data, plan_of_turns(data)[0], plan, sorter)


def _cluster(items: _PlannedItems, k: int | str, seed: int, confidence: float) -> _Clustering:
    """Fit on one image of each set of copies, and label all."""
    data = items.data
    if items.sorter is None:
        model = EigenClustering(
            k,
            view_starts=view_starts(data),
            confidence=confidence,
            preprocessor=preprocessor_for_clusters(data),
            random_state=seed,
        )
    else:
        model = clustering_by_names(items.sorter, confidence, seed)
    with blamed_on(data.source):
        refits, notices = model.fit_with_refits(items.distinct.X, items.plan)
        partition = _partition(with_turns_apart(data), model, refits.reproducible(model.labels_))
    return _Clustering(model, refits, notices, partition)


def _partition(data: Dataset, model: EigenClustering, reproducible: np.ndarray) -> Partition:
    """What the model says of every item. ``reproducible`` is about the distinct ones."""
    assert model.runner_up_ is not None
    originals = np.arange(len(data)) if data.copies is None else data.copies
    labels = model.labels_[originals]
    leads = model.margins_[originals]
    runner_up = model.runner_up_[originals]
    certified = model.certified_[originals]
    if data.copies is not None:
        # A copy is labelled from its own pixels, as the saved model would label it.
        repeats = np.flatnonzero(data.repeats)
        copies = data.take(repeats).X
        scores = model.cluster_scores(copies)
        labels[repeats] = labels_and_leads(scores)[0]
        leads[repeats], runner_up[repeats] = model.margins(copies)
        certified[repeats] = model.certifies(scores)
    return Partition(
        n_clusters=model.n_clusters_,
        labels=labels,
        leads=leads,
        isolation=_isolation(data, model),
        certified=certified,
        reproducible=reproducible[originals] & (labels == model.labels_[originals]),
        runner_up=runner_up,
        agreement=_agreement(data.labels, labels),
        profiles=profiles_of(data, model, labels),
    )


def _isolation(data: Dataset, model: EigenClustering) -> np.ndarray:
    """A sorter puts every photo near some name, so there the outliers are those that fit no name well."""
    if isinstance(model.preprocessor_, NameSorter):
        return np.asarray(-model.preprocessor_.cosines(data.rows).max(axis=1))
    return model.isolation(data.X)


def _named(partition: Partition, model: EigenClustering, asked: Sequence[str]) -> Partition:
    """The partition with the names that are sure, and a notice about the others."""
    names = cluster_names(model)
    if names is None:
        fact = (
            "The model cannot tell these images apart by the names of the classes, so the clusters were "
            "found without them, and have no name."
        )
        warn(AssumptionWarning(fact, "Name them in the report, or give {classes} an everyday word for each."))
        return replace(partition, names=[""] * partition.n_clusters)
    unused = [repr(name) for name in asked if name not in names]
    if unused:
        fact = f"No cluster is named {in_words(unused)}: too few images clearly show that."
        if "" in names:
            fact += f" Clusters left without a name: {names.count('')}."
        warn(AssumptionWarning(fact))
    return replace(partition, names=names)


def _best_other_answer(
    items: _PlannedItems, clarity: dict[int, float], seed: int, confidence: float
) -> Partition | None:
    """If one cluster won, the partition into the next clearest number."""
    counts = list(clarity)
    if len(counts) < 2 or counts[0] != 1:
        return None
    stage("Fitting the best other answer")
    # Its notices are left out, since they would be taken to be about the saved model.
    return _cluster(items, counts[1], seed, confidence).partition


def _stability(
    items: _PlannedItems, clustering: _Clustering, *, in_full: bool
) -> StabilityCertificate | None:
    """The stability bound. None beside a doubt, or if the data are too few and it was not asked for."""
    model = clustering.model
    if model.certificate_.doubts:
        return None
    with blamed_on(items.data.source):
        try:
            if in_full and items.plan.n_draws > MOST_DRAWS:
                stage("Fitting twice more, for stability")
                bound = model.stability(items.distinct.X, items.plan)
            else:
                bound = clustering.refits.stability(model.confidence, model.n_clusters_)
        except ValueError:
            if in_full:
                raise
            return None
    if clustering.partition.reproduces or bound.vacuous:
        return bound
    return bound.withheld("the clusters do not reproduce, whatever one pair of fits may show")


def _findings(
    items: _PlannedItems,
    clustering: _Clustering,
    alternative: Partition | None,
    stability: StabilityCertificate | None,
    sorting: Sorting | None,
) -> ClusterFindings:
    data = items.data
    model = clustering.model
    encoder: Transformer = model.preprocessor_
    return ClusterFindings(
        certificate=model.certificate_,
        items=Items(data.items, data.images, lines=data.lines),
        rows=data.rows if encoder is None else encoder.transform(data.rows),
        is_table=data.is_table,
        classes=data.labels,
        partition=clustering.partition,
        clarity=model.clarity_,
        n_draws=items.plan.n_draws,
        alternative=alternative,
        copies=with_turns_apart(data).copies,
        sorting=sorting,
        stability=stability,
    )


def _agreement(classes: np.ndarray | None, clusters: np.ndarray) -> Agreement | None:
    """Accuracy under the best one-to-one matching of clusters to classes, and NMI."""
    if classes is None or (classes == classes[0]).all():
        return None
    counts = contingency_matrix(classes, clusters)
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return Agreement(float(matched / len(classes)), float(normalized_mutual_info_score(classes, clusters)))
