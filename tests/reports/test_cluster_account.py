"""A clustering gives one account of what to trust, in the terminal, the page and the JSON."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest

import kernelpac
from kernelpac import ClusterCertificate, StabilityCertificate
from kernelpac.jobs.cluster_tables import cluster_details
from kernelpac.reports.cluster import cluster_report
from kernelpac.reports.cluster_account import cluster_account, cluster_lines
from kernelpac.reports.cluster_findings import ClusterFindings, Partition
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run

N = 300
ROW = np.arange(N)
NONE = ROW < 0
TECHNICAL = "γ|kernel |eigen|°|embedding|disagree|would do"
COMMON = {"confidence": 0.95, "method": "m", "assumptions": ("Rows are independent.",)}
CERTIFICATE = ClusterCertificate(
    n=150,
    kernel="the Gaussian kernel (γ = 2)",
    sin_angle=0.1,
    lower=np.array([0.3, 0.3, 0.2, 0]),
    upper=np.array([0.4, 0.4, 0.3, 0.1]),
    share_lower=np.full(3, 0.2),
    share_upper=np.full(3, 0.5),
    **COMMON,
)
LOOSE_STABILITY = StabilityCertificate(n=12, bound=0.601, observed=0.25, **COMMON)


def findings(certified, reproducible, **certificate):
    """Three clusters of a hundred rows each, in order."""
    partition = Partition(
        n_clusters=3,
        labels=ROW // 100,
        leads=np.linspace(1, 0, N),
        isolation=ROW,
        certified=certified,
        reproducible=reproducible,
        runner_up=(ROW // 100 + 1) % 3,
    )
    return ClusterFindings(
        certificate=replace(CERTIFICATE, **certificate),
        items=Items(range(N)),
        rows=np.random.default_rng(0).normal(size=(N, 2)),
        classes=None,
        partition=partition,
        clarity={},
        n_draws=N,
        stability=LOOSE_STABILITY,
    )


CASES = {
    "certified": findings(ROW % 100 < 90, (ROW % 100 > 1) & (ROW % 100 < 96)),
    "partly certified": findings(ROW < 190, ROW < 220, withheld=(2,)),
    "reproducible": findings(NONE, ROW % 100 < 96, sin_angle=1.0, n_needed=23_000),
    "not reproducible": findings(NONE, ROW < 20, withheld=(0, 1, 2)),
}


def page_of(found):
    return cluster_report(found, Run("data", N, "rows"))


def in_sight(page):
    """The text of a page, up to the section for specialists."""
    page = page.partition('<details class="technical">')[0]
    return " ".join(unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", page)).split())


def terminal(found):
    account = cluster_account(found)
    return "\n".join([account.finding, account.guarantee, *cluster_lines(found)])


@pytest.mark.parametrize("verdict", CASES)
def test_the_three_outputs_agree_add_up_and_need_no_kernel(verdict):
    found = CASES[verdict]
    trust = cluster_details(found)["trust"]
    assert trust["verdict"] == verdict
    levels = ["n_certified", "n_only_reproducible", "n_doubtful"]
    assert sum(trust[level] for level in levels) == N
    for level in levels:
        assert sum(cluster[level] for cluster in trust["by_cluster"]) == trust[level]
    for text in (in_sight(page_of(found)), terminal(found)):
        assert all(words in text for words in [trust["finding"], trust["guarantee"], *trust["next_steps"]])
        assert f"{trust['n_doubtful']} doubtful" in text
        assert not re.search(TECHNICAL, text)
    assert terminal(found).splitlines()[-1].startswith("Next: ")


def test_a_certified_label_counts_once_even_if_a_refit_moved_it():
    found = CASES["certified"]
    assert found.partition.trust() == (270, 18, 12)
    assert cluster_account(found).finding == "300 rows fall into 3 clusters. 90% of the labels are certified."
    assert "Of the certified labels, 6 are not" in page_of(found)


def test_clusters_without_a_certified_label_are_named():
    account = cluster_account(CASES["partly certified"])
    assert "190 of the 300 labels are certified" in account.guarantee
    assert "No label is certified in cluster 2" in account.guarantee
    assert "Most labels in cluster 2 are doubtful" in account.next_steps[1]


def test_each_uncertified_cluster_gets_its_own_reason():
    found = findings(ROW < 100, ~NONE, withheld=(1, 2), left_out=(2,), not_apart=(1, 2))
    guarantee = cluster_account(found).guarantee
    assert "No label is certified in cluster 1: there is no gap" in guarantee
    assert "No label is certified in cluster 2: too few rows" in guarantee
    assert "in the 2 strongest clusters" in page_of(found)


def test_slices_of_a_cloud_are_not_told_as_kinds_although_they_reproduce():
    account = cluster_account(findings(NONE, ROW < 290, withheld=(0, 1, 2), not_apart=(0, 1, 2)))
    assert account.finding.startswith("300 rows fall into 3 clusters, which run into each other.")
    assert "no gap" in account.guarantee
    assert "not as separate kinds" in account.next_steps[0]


def test_certified_labels_are_never_said_not_to_reproduce():
    assert "100% of the labels are certified" in cluster_account(findings(~NONE, NONE)).finding
    few = cluster_account(findings(ROW < 60, ROW < 60, withheld=(1, 2)))
    assert few.finding.startswith("Most of these clusters do not reproduce")
    assert few.next_steps[0].startswith("Rely only on the certified labels")


def test_an_empty_guarantee_is_no_headline_and_is_not_drawn_like_a_result():
    found = findings(NONE, ROW < 290, withheld=(0, 1, 2))
    assert "certified" not in cluster_account(found).finding
    assert '<p class="certificate empty">No label is certified' in page_of(found)
    assert '<p class="certificate">With 95%' in page_of(CASES["certified"])


def test_more_data_is_advised_only_within_reach():
    assert "23,000" not in terminal(CASES["reproducible"]) + in_sight(page_of(CASES["reproducible"]))
    assert "about 500 rows in all" in terminal(findings(NONE, ~NONE, sin_angle=1.0, n_needed=500))


def test_the_stability_bound_comes_with_what_was_seen():
    found = CASES["reproducible"]
    for text in (page_of(found), cluster_lines(found, with_stability=True)[-2]):
        assert "at most 60.1%" in text
        assert "They disagreed about 3 of those 12" in text


def test_a_doubt_about_the_rows_takes_the_guarantees_place():
    found = findings(NONE, ~NONE)
    doubted = replace(found, certificate=found.certificate.qualified(doubts=["the rows look like copies"]))
    assert cluster_account(doubted).guarantee.startswith("No guarantee can be given, because the rows look")


def test_one_cloud_is_told_as_one_group():
    result = kernelpac.cluster(np.random.default_rng(0).normal(size=(150, 12)))
    assert result.to_dict()["trust"]["verdict"] == "one cluster"
    for text in (result.summary(), in_sight(result.to_html())):
        assert "No clear clusters in these 150 rows." in text
        assert "Treat the rows as one group." in text
        assert not re.search(TECHNICAL, text)
