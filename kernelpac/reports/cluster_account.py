"""The one account of which labels of a clustering to trust, for the terminal, the page and the JSON.

Each label is certified, or else reproducible, or else doubtful. Every figure here counts one of these three,
so the figures add up. The angle, the kernel and the stability bound answer other questions, and stay out.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kernelpac.io.table.names import in_words
from kernelpac.reports.cluster_findings import ClusterFindings, Partition
from kernelpac.reports.page import percent
from kernelpac.reports.profiles import profile_in_words

# More data is advice only up to this many times what there is. Few can collect more.
_REACHABLE_GROWTH = 3
# Sizes of clusters that fit on a terminal's line.
_SIZES_LISTED = 20
# Rules that fit on a terminal's screen.
_RULES_LISTED = 10
# Two shares that are closer than this do not look like a contradiction.
_VISIBLE_GAP = 0.02

Verdict = Literal["certified", "partly certified", "reproducible", "not reproducible", "one cluster"]


@dataclass(frozen=True)
class Account:
    """The result, the one guarantee, and what to do next.

    ``agreement`` is a sentence on the known classes, or empty if there are none.
    ``n_certified_but_moved`` counts the certified labels that are not reproducible.
    """

    verdict: Verdict
    finding: str
    guarantee: str
    next_steps: list[str]
    agreement: str
    n_certified_but_moved: int


def cluster_account(findings: ClusterFindings) -> Account:
    """What to tell the user of a clustering."""
    partition = findings.partition
    return Account(
        verdict=_verdict(partition),
        finding=_finding(findings),
        guarantee=_guarantee(findings),
        next_steps=_next_steps(findings),
        agreement=_agreement(partition),
        n_certified_but_moved=int(np.sum(partition.certified & ~partition.reproducible)),
    )


def cluster_lines(findings: ClusterFindings, *, with_stability: bool = False) -> list[str]:
    """The findings for a terminal, to follow the guarantee."""
    partition = findings.partition
    lines = []
    if partition.n_clusters > 1:
        lines = [_counts(partition), *_each_cluster(partition), _agreement(partition)]
    if with_stability:
        lines.append(stability_in_context(findings))
    if steps := _next_steps(findings):
        # They may hold the user's names for clusters, so they are not read for options.
        lines.append(f"Next: {' '.join(steps)}")
    return [line for line in lines if line]


def stability_in_context(findings: ClusterFindings) -> str:
    """The stability bound, with why it need not match the account. Empty if there is none."""
    stability = findings.stability
    if stability is None:
        return ""
    sentence = f"Stability, separately: {stability}"
    if stability.vacuous:
        return sentence
    return (
        f"{sentence} They disagreed about {round(stability.observed * stability.n):,} of those "
        f"{stability.n:,}; the rest of the limit allows for chance. Each of the two saw at most 40% of the "
        f"{findings.items.noun}, and the limit is about them, not about the labels that you were given."
    )


def _verdict(partition: Partition) -> Verdict:
    if partition.n_clusters == 1:
        return "one cluster"
    if partition.certified.any():
        return "partly certified" if _uncertified_clusters(partition) else "certified"
    return "reproducible" if partition.reproduces else "not reproducible"


def _uncertified_clusters(partition: Partition) -> list[int]:
    """The clusters that have members, and no certified one."""
    return np.setdiff1d(partition.labels, partition.labels[partition.certified]).tolist()


def _finding(findings: ClusterFindings) -> str:
    partition = findings.partition
    n = len(partition.labels)
    items = f"{n:,} {findings.items.noun}"
    if partition.n_clusters == 1:
        return (
            f"No clear clusters in these {items}." if findings.clarity else f"The {items} form one cluster."
        )
    trust = partition.trust()
    if not partition.reproduces:
        subject = "Most of these clusters" if trust.n_certified else "These clusters"
        return (
            f"{subject} do not reproduce: {_share(trust.n_doubtful, n).lower()} of the labels are doubtful."
        )
    opening = f"{items} fall into {partition.n_clusters} clusters"
    opening += ", which run into each other." if findings.certificate.is_one_cloud else "."
    if not trust.n_certified:
        return f"{opening} {_share(trust.n_only_reproducible, n)} of the labels are reproducible."
    certified = f"{opening} {_share(trust.n_certified, n)} of the labels are certified"
    # A minority alone would make the others sound worse than they are.
    if 2 * trust.n_certified < n and trust.n_only_reproducible:
        return f"{certified}, and {_share(trust.n_only_reproducible, n).lower()} more are reproducible."
    return f"{certified}."


def _share(count: int, n: int) -> str:
    """A whole percentage, rounded down so that only all reads as 100%."""
    return f"{100 * count // n}%" if 100 * count >= n else "Under 1%"


def _guarantee(findings: ClusterFindings) -> str:
    certificate = findings.certificate
    partition = findings.partition
    noun = findings.items.noun
    if certificate.doubts:
        return str(certificate)
    if not findings.n_certified:
        return f"No label is certified: {_why_none_is_certified(findings)}."
    claim = (
        f"With {100 * certificate.confidence:.10g}% confidence, {findings.n_certified:,} of the "
        f"{len(partition.labels):,} labels are certified: given the likeness between {noun} that was "
        "learned here, unlimited data would sort them in the same way."
    )
    return " ".join([claim, *_why_some_are_not_certified(findings), *certificate.scope])


def _why_some_are_not_certified(findings: ClusterFindings) -> list[str]:
    """A sentence for each reason why a cluster has no certified label."""
    certificate = findings.certificate
    noun = findings.items.noun
    by_reason: dict[str, list[int]] = defaultdict(list)
    for label in _uncertified_clusters(findings.partition):
        if label in certificate.left_out or label not in certificate.withheld:
            reason = f"too few {noun} clearly belong there"
        elif label in certificate.not_apart:
            reason = "there is no gap to the next cluster"
        else:
            reason = f"the members change in refits on other {noun}"
        by_reason[reason].append(label)
    return [
        f"No label is certified in {_clusters_in_words(findings.partition, labels)}: {reason}."
        for reason, labels in by_reason.items()
    ]


def _why_none_is_certified(findings: ClusterFindings) -> str:
    certificate = findings.certificate
    noun = findings.items.noun
    if findings.partition.n_clusters == 1:
        return "with one cluster, there is nothing to tell apart"
    if not findings.partition.reproduces:
        return f"fits on other {noun} draw other clusters"
    if certificate.is_one_cloud:
        return "no gap parts most of the clusters from their neighbours"
    if certificate.withheld:
        return "too few of the clusters both stand apart and keep their borders from one sample to the next"
    draws = "groups" if certificate.grouped else noun
    return f"for this many {draws}, the clusters lie too close or are too small"


def _clusters_in_words(partition: Partition, labels: list[int]) -> str:
    names = partition.names or [""] * partition.n_clusters
    titles = [f"{label} ({names[label]})" if names[label] else str(label) for label in labels]
    return f"{'cluster' if len(labels) == 1 else 'clusters'} {in_words(titles)}"


def _counts(partition: Partition) -> str:
    """The labels that are not certified, with what their words mean. Empty if all are."""
    trust = partition.trust()
    counts = []
    if trust.n_only_reproducible:
        counts.append(f"{trust.n_only_reproducible:,} reproducible (refits on random parts gave them again)")
    if trust.n_doubtful:
        counts.append(f"{trust.n_doubtful:,} doubtful")
    if not counts:
        return ""
    return f"{'The other labels' if trust.n_certified else 'The labels'}: {', '.join(counts)}."


def _next_steps(findings: ClusterFindings) -> list[str]:
    partition = findings.partition
    noun = findings.items.noun
    if partition.n_clusters == 1:
        return _steps_for_one_cluster(findings)
    if not partition.reproduces:
        reliance = (
            "Rely only on the certified labels" if findings.n_certified else "Do not rely on these labels"
        )
        change = "other features" if findings.items.has_images else "only the columns that matter to you"
        return [
            f"{reliance}: data with no clusters can be cut up about as consistently. "
            f"Try another number of clusters, or {change}."
        ]
    n_doubtful = partition.trust().n_doubtful
    first = "No label is doubtful. That does not say what the clusters mean, so look through them."
    if n_doubtful:
        items = f"the {n_doubtful:,} doubtful {noun}" if n_doubtful > 1 else f"the one doubtful {noun[:-1]}"
        first = f"Check {items} first: in clusters.csv, both certified and reproducible are false there."
    steps = [first, _doubtful_clusters(partition), _more_data(findings)]
    if findings.certificate.is_one_cloud:
        steps.insert(0, f"Use the clusters as a handy way to divide the {noun}, and not as separate kinds.")
    return [step for step in steps if step]


def _steps_for_one_cluster(findings: ClusterFindings) -> list[str]:
    other = findings.alternative
    if other is None:
        return []
    outcome = "mostly reproduce, though no gap parts them" if other.reproduces else "do not reproduce"
    return [
        f"Treat the {findings.items.noun} as one group. The report also shows the best other answer, "
        f"{other.n_clusters} clusters, which {outcome}."
    ]


def _doubtful_clusters(partition: Partition) -> str:
    """Advice on the clusters in which most labels are doubtful. Empty if there are none."""
    n_doubtful = np.bincount(partition.labels[partition.doubtful], minlength=partition.n_clusters)
    weak = np.flatnonzero(2 * n_doubtful > partition.sizes).tolist()
    if not weak:
        return ""
    return f"Most labels in {_clusters_in_words(partition, weak)} are doubtful, so start there."


def _more_data(findings: ClusterFindings) -> str:
    """Advice to collect more, if that is within reach."""
    certificate = findings.certificate
    needed = certificate.n_needed
    if findings.n_certified or needed is None or findings.n_draws is None:
        return ""
    if not findings.n_draws < needed <= _REACHABLE_GROWTH * findings.n_draws:
        return ""
    draws = "groups" if certificate.grouped else findings.items.noun
    return f"With about {needed:,} {draws} in all, labels could be certified."


def _each_cluster(partition: Partition) -> list[str]:
    sizes = ", ".join(map(str, partition.sizes[:_SIZES_LISTED]))
    if partition.n_clusters > _SIZES_LISTED:
        sizes += ", ..."
    lines = [f"The clusters have sizes {sizes}."]
    if partition.names and any(partition.names):
        titles = ", ".join(name or "(none)" for name in partition.names[:_SIZES_LISTED])
        lines.append(f"Their names, which are estimates: {titles}.")
    if partition.reproduces:
        for label in range(min(partition.n_clusters, _RULES_LISTED)):
            words = profile_in_words(partition.profiles, label)
            if words is not None and words.rule:
                lines.append(f"  Cluster {label}, roughly: {words.rule}.")
    return lines


def _agreement(partition: Partition) -> str:
    if partition.agreement is None:
        return ""
    accuracy = partition.agreement.accuracy
    sentence = f"The clusters match the known classes with an accuracy of {percent(accuracy)}."
    if accuracy + _VISIBLE_GAP < np.mean(~partition.doubtful):
        sentence += " A label can hold up in a cluster that is not one of your classes."
    return sentence
