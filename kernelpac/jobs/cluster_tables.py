"""The files of the job `cluster`: clusters.csv, profiles.csv and its entries in result.json."""

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.blocks import stage
from kernelpac.columns.gap_codes import with_gaps
from kernelpac.columns.kinds import NumberColumn
from kernelpac.columns.measurements import numbers_of
from kernelpac.columns.times import holds_durations
from kernelpac.core.streams import stream
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.jobs.results.result import as_json
from kernelpac.learners.profiles.clusters import Profiles, profile_clusters
from kernelpac.reports.cluster_account import cluster_account
from kernelpac.reports.cluster_findings import ClusterFindings, Partition
from kernelpac.reports.profiles import profile_in_words

# A wider array is an embedding or a signal, whose single columns tell a reader nothing.
_MOST_COLUMNS_OF_MEASUREMENTS = 100
# An array may be larger than memory. So many random rows give its shares to a few tenths of a point.
_MOST_ROWS_OF_ARRAY = 100_000


def profiles_of(data: Dataset, model: EigenClustering, labels: np.ndarray) -> Profiles | None:
    """The profiles of the clusters, if the data are a table or an array of measurements."""
    rng = stream("cluster profiles")
    if isinstance(model.preprocessor_, TableFeatures):
        table, numbers = _columns_used(data, model.preprocessor_)
    elif _is_array_of_measurements(data):
        chosen = np.sort(rng.choice(len(data), min(len(data), _MOST_ROWS_OF_ARRAY), replace=False))
        numbers = set(data.column_names)
        table = pd.DataFrame(data.rows[chosen].astype(np.float64), columns=data.column_names)
        labels = labels[chosen]
    else:
        return None
    stage("Describing the clusters")
    return profile_clusters(table, numbers, labels, model.n_clusters_, rng)


def _columns_used(data: Dataset, encoder: TableFeatures) -> tuple[pd.DataFrame, set[str]]:
    """The columns that the model saw, under the names to show, and the names of those that hold numbers."""
    table = with_gaps(data.rows, encoder.gap_codes_)
    names = data.column_names
    used = {}
    numbers = set()
    for column in encoder.columns_:
        values = table.iloc[:, column.position]
        name = names[column.position]
        if isinstance(column, NumberColumn):
            if holds_durations(values):
                name += " (seconds)"
            elif column.unit:
                name += f" ({column.unit})"
                values = pd.Series(numbers_of([column], table)[:, 0], index=table.index)
            numbers.add(name)
        used[name] = values
    return pd.DataFrame(used, copy=False), numbers


def _is_array_of_measurements(data: Dataset) -> bool:
    if data.has_images or not isinstance(data.rows, np.ndarray):
        return False
    return bool(data.rows.shape[1] <= _MOST_COLUMNS_OF_MEASUREMENTS)


def cluster_tables(findings: ClusterFindings) -> dict[str, pd.DataFrame]:
    """The CSV files by name."""
    partition = findings.partition
    table = pd.DataFrame(
        {
            "item": findings.items.names,
            "cluster": partition.labels,
            "certified": partition.certified,
            "reproducible": partition.reproducible,
            "typicality": partition.typicality.round(4),
            "runner_up": partition.runner_up,
        }
    )
    if partition.names is not None:
        table["name"] = np.array(partition.names, object)[partition.labels]
    if partition.profiles is None:
        return {"clusters.csv": table}
    return {"clusters.csv": table, "profiles.csv": partition.profiles.to_frame()}


def cluster_details(findings: ClusterFindings) -> JsonDict:
    """The job's entries in result.json."""
    partition = findings.partition
    agreement = partition.agreement
    return {
        "n_clusters": partition.n_clusters,
        "sizes": partition.sizes.tolist(),
        **({} if partition.names is None else {"names": partition.names}),
        "trust": _trust(findings),
        "n_certified": findings.n_certified,
        "n_reproducible": int(partition.reproducible.sum()),
        "clarity": {str(count): score for count, score in findings.clarity.items()},
        "stability": as_json(findings.stability),
        "accuracy": None if agreement is None else agreement.accuracy,
        "nmi": None if agreement is None else agreement.nmi,
        "rules": _rules(partition),
    }


def _trust(findings: ClusterFindings) -> JsonDict:
    partition = findings.partition
    account = cluster_account(findings)
    return {
        "verdict": account.verdict,
        "finding": account.finding,
        "guarantee": account.guarantee,
        "next_steps": account.next_steps,
        **partition.trust()._asdict(),
        "by_cluster": [partition.trust(label)._asdict() for label in range(partition.n_clusters)],
    }


def _rules(partition: Partition) -> list[JsonDict | None] | None:
    """Each cluster's rule, or None where it has none."""
    if partition.profiles is None:
        return None
    rules: list[JsonDict | None] = []
    for label, profile in enumerate(partition.profiles.clusters):
        words = profile_in_words(partition.profiles, label)
        description = profile.description
        if words is None or description is None:
            rules.append(None)
        else:
            rules.append(
                {"rule": words.rule, "recall": description.recall, "precision": description.precision}
            )
    return rules
