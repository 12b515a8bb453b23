"""``kernelpac cluster``: partition the data and show each cluster."""

import os
from argparse import Namespace
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from kernelpac.blocks import stage
from kernelpac.certificates.stability import StabilityCertificate
from kernelpac.cli.console import notices
from kernelpac.cli.dataset import Dataset, with_assumptions
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.export import export_clusters
from kernelpac.cli.outcome import Outcome, as_json
from kernelpac.cli.sources import read_for_fitting
from kernelpac.cli.table_notices import note_fitted_table
from kernelpac.core.clustering.partition import labels_and_leads
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.reports.cluster import Agreement, ClusterFindings, Partition, cluster_lines, cluster_report


def run(args: Namespace) -> Outcome:
    """Cluster DATA."""
    if args.export and os.path.isfile(args.data):
        raise ValueError(f"{args.data} is not a folder, so it has no files to export. Leave --export out.")
    data = read_for_fitting(args, labels="optional")
    outcome, labels = cluster(
        data, args.k, stability=args.stability, seed=args.seed, confidence=args.confidence
    )
    if args.export is None:
        return outcome
    return replace(
        outcome,
        export=partial(export_clusters, data.images.paths, labels, args.export),
        lines=[*outcome.lines, "Each cluster has a folder under clusters/, beside the report."],
    )


def cluster(
    data: Dataset, k: int | str, *, stability: bool = False, seed: int, confidence: float
) -> tuple[Outcome, np.ndarray]:
    """Fit ``k`` clusters, or as many as the data show. Also returns each row's cluster."""
    distinct = data.distinct()
    if isinstance(k, int) and k > len(distinct):
        items = "items" if data.copies is None else "distinct images"
        raise ValueError(
            f"{data.source} has {len(distinct):,} {items}, too few for {k:,} clusters. Lower -k."
        )
    clustering = partial(
        EigenClustering, confidence=confidence, preprocessor=data.preprocessor(), random_state=seed
    )
    model = clustering(k)
    with blamed_on(data.source):
        partition, certified = _fitted(model, data, distinct)
    model.certificate_ = with_assumptions(model.certificate_, data)
    encoder = model.preprocessor_
    table_facts = note_fitted_table(encoder, data)

    alternative = None
    if model.n_clusters_ == 1 and len(model.clarity_) > 1:
        stage("Fitting the best other answer")
        runner_up = next(count for count in model.clarity_ if count != 1)
        # Its warnings would be taken to be about the saved model.
        with notices():
            alternative = _fitted(clustering(runner_up), data, distinct)[0]

    findings = ClusterFindings(
        certificate=model.certificate_,
        items=data.shown,
        rows=data.rows if encoder is None else encoder.transform(data.rows),
        table=None if encoder is None else data.rows[[column.name for column in encoder.columns_]],
        classes=data.labels,
        partition=partition,
        n_certified=int(certified.sum()),
        clarity=model.clarity_,
        alternative=alternative,
        copies=data.copies,
        stability=_stability(model, distinct, data) if stability else None,
    )
    agreement = partition.agreement
    table = zip(data.items, partition.labels.tolist(), certified.tolist(), strict=True)
    outcome = Outcome(
        command="cluster",
        data=data,
        certificate=model.certificate_,
        lines=cluster_lines(findings),
        details={
            "seed": seed,
            **table_facts,
            "n_clusters": int(model.n_clusters_),
            "sizes": partition.sizes.tolist(),
            "n_certified": findings.n_certified,
            "clarity": {str(count): score for count, score in model.clarity_.items()},
            "stability": as_json(findings.stability),
            "accuracy": None if agreement is None else agreement.accuracy,
            "nmi": None if agreement is None else agreement.nmi,
        },
        report=partial(cluster_report, findings),
        model=data.deployable(clusters=model),
        tables={"clusters.csv": (("item", "cluster", "certified"), table)},
    )
    return outcome, partition.labels


def _fitted(model: EigenClustering, data: Dataset, distinct: Dataset) -> tuple[Partition, np.ndarray]:
    """Fit on one image of each set of copies, and label all. Also returns which labels are certified."""
    model.fit(distinct.X)
    columns = [model.labels_, model.leads_, model.certified_]
    if data.copies is not None:
        # A copy is labelled from its own pixels, as the saved model would label it.
        columns, repeats = [column[data.copies] for column in columns], np.flatnonzero(data.repeats)
        rows = data.take(repeats).X
        own = (*labels_and_leads(model.cluster_scores(rows)), model.is_certified(rows))
        for column, values in zip(columns, own, strict=True):
            column[repeats] = values
    labels, leads, certified = columns
    agreement = _agreement(data.labels, labels)
    return Partition(model.n_clusters_, labels, leads, model.isolation(data.X), agreement), certified


def _stability(model: EigenClustering, distinct: Dataset, data: Dataset) -> StabilityCertificate:
    stage("Fitting twice more, for stability")
    # The warnings of those two fits would be taken to be about the saved model.
    with blamed_on(data.source), notices():
        return with_assumptions(model.stability(distinct.X), data)


def _agreement(classes: np.ndarray | None, clusters: np.ndarray) -> Agreement | None:
    """Accuracy under the best one-to-one matching of clusters to classes, and NMI."""
    if classes is None or (classes == classes[0]).all():
        return None
    counts = contingency_matrix(classes, clusters)
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return Agreement(float(matched / len(classes)), float(normalized_mutual_info_score(classes, clusters)))
