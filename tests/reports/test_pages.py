"""What the pages say, given findings that are made up here."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from kernelpac import ClusterCertificate, RiskCertificate, SpectrumCertificate
from kernelpac.reports.batch import Batch
from kernelpac.reports.classifier import classifier_report
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation
from kernelpac.reports.cluster import cluster_report
from kernelpac.reports.cluster_findings import ClusterFindings, Partition
from kernelpac.reports.items import Items
from kernelpac.reports.maps import grid_cells
from kernelpac.reports.page import Run
from kernelpac.reports.prediction_account import classes_account
from kernelpac.reports.predictions import predictions_report
from kernelpac.reports.spectrum import KernelFindings, kernel_account, spectrum_report

MARKUP = '"><script>$\\frac$ 猫'
RUN = Run(MARKUP, 60, "images", skipped=[(MARKUP, MARKUP)], notices=[MARKUP])
COMMON = {"confidence": 0.95, "n": 60, "assumptions": ("The rows are independent.",)}
RISK = RiskCertificate(method="holdout", bound=0.12341, observed=0.05, **COMMON)
BANDS = {"lower": np.array([0.4999, 0.2, 0.1]), "upper": np.array([0.6001, 0.3, 0.25]), "kernel": "a kernel"}
SPECTRUM = SpectrumCertificate(method="m", **BANDS, **COMMON)
SHARES = {"share_lower": np.array([0.39999, 0.3]), "share_upper": np.array([0.60001, 0.7])}
CLUSTERS = ClusterCertificate(method="m", sin_angle=0.1, **SHARES, **BANDS, **COMMON)
PICTURES = np.random.default_rng(0).integers(0, 256, (60, 8, 8), dtype=np.uint8)
ITEMS = Items([f"{i}{MARKUP}" for i in range(60)], PICTURES)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html[html.index("<body>") :])
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip():
            self.texts.append(" ".join(data.split()))

    @property
    def pictured(self):
        """The numbers of the items in the galleries, in order."""
        return [int(a["title"].removesuffix(MARKUP)) for _, a in self.tags if a.get("class") == "tile"]


def classifier(n_classes=3, part="held-out", **findings):
    truth = np.arange(60) % n_classes
    evaluation = Evaluation(
        part=part,
        items=ITEMS,
        positions=np.arange(60)[::-1],
        classes=[f"{c}{MARKUP}" for c in range(n_classes)],
        truth=truth,
        predicted=np.where(np.arange(60) < 3, (truth + 1) % n_classes, truth),
        probability=np.linspace(0.5, 1, 60),
        class_bounds=None if part == "training" else np.full(n_classes, 0.45601),
        confidence=0.95,
    )
    found = ClassifierFindings(certificate=RISK, evaluation=evaluation, **findings)
    return classifier_report(found, RUN)


def clusters(n=60, items=ITEMS):
    isolation = np.arange(n)
    isolation[20:23] = n
    findings = ClusterFindings(
        certificate=CLUSTERS,
        items=items,
        rows=np.random.default_rng(0).normal(size=(n, 4)),
        classes=None,
        partition=Partition(
            n_clusters=2,
            labels=np.arange(n) % 2,
            leads=np.linspace(1, 0, n),
            isolation=isolation,
            certified=np.arange(n) < 10,
            reproducible=np.arange(n) < 50,
            runner_up=1 - np.arange(n) % 2,
        ),
        clarity={2: 3.0, 5: 1.25, 1: 1.0},
    )
    return cluster_report(findings, RUN)


def spectrum():
    findings = KernelFindings(
        certificate=SPECTRUM,
        estimates=np.array([0.55, 0.25, 0.2]),
        resampled=np.array([[0.5, 0.23, 0.18], [0.58, 0.27, 0.22]]),
        items=ITEMS,
        scores=np.outer(np.arange(60), [1, -1, 0]),
        other_columns=pd.DataFrame({MARKUP: [MARKUP, "b"] * 30}),
        some_columns="",
        scaling=None,
    )
    return spectrum_report(findings, kernel_account(findings), RUN)


def predictions():
    columns = {"prediction": np.array([MARKUP, "b"] * 30), "runner_up": np.array(["b", MARKUP] * 30)}
    counts = pd.DataFrame({"class": [MARKUP, "b"], "predicted": 30, "estimate": 30})
    account = classes_account(RISK, columns, "images", None)
    batch = Batch(items=ITEMS, columns=columns, account=account, counts=counts)
    return predictions_report(RISK, "class", batch, np.arange(60), RUN)


@pytest.mark.parametrize(
    ("report", "certificate"),
    [(classifier, RISK), (clusters, CLUSTERS), (spectrum, SPECTRUM), (predictions, RISK)],
)
def test_a_page_opens_with_its_certificate_needs_no_other_file_and_keeps_text_as_text(report, certificate):
    page = Page(report())
    # A page whose sentence names the kernel opens with a plain version of it.
    assert str(certificate) in (page.texts if report in (clusters, spectrum) else page.texts[:2])
    assert page.texts[page.texts.index("This assumes") + 1] == certificate.assumptions[0]
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a", "iframe"}
    assert all(attrs["src"].startswith("data:image/") for tag, attrs in page.tags if tag == "img")
    assert MARKUP in page.texts


def test_limits_are_rounded_outwards():
    assert {"12.4%", "45.7%"} <= set(Page(classifier()).texts)
    assert "between 39.9% and 60.1%" in Page(clusters()).text
    assert "between 49.9% and 60.1%" in Page(spectrum()).texts[1]
    assert {"0.499", "0.601"} <= set(Page(spectrum()).texts)


def test_the_companion_and_its_randomised_classifier_are_named_as_such():
    companion = replace(RISK, method="margin", bound=0.5, gibbs_bound=0.25001)
    text = Page(classifier(companion=companion)).text
    for words in (
        str(companion),
        "not the saved model",
        "randomised classifier",
        "25.1%",
        "would halve the gap",
    ):
        assert words in text


def test_mistakes_show_the_right_images_surest_first():
    assert Page(classifier()).pictured == [57, 58, 59]


def test_training_rows_are_labelled_and_give_neither_bounds_nor_mistakes():
    page = Page(classifier(part="training"))
    assert "Confusion matrix, on 60 training images" in page.texts
    assert "At most" not in page.texts
    assert page.pictured == []


def test_many_classes_get_a_plot_and_one_line_each():
    page = Page(classifier(n_classes=300))
    assert page.texts.count("45.7%") == 300
    assert sum(tag == "td" for tag, _ in page.tags) < 2000


def test_typical_images_come_first_and_odd_ones_stand_apart():
    shown = Page(clusters()).pictured
    assert (shown[:3], shown[24:27]) == ([0, 2, 4], [1, 3, 5])
    assert shown[-6:] == [59, 58, 57, 20, 21, 22]
    assert len(set(shown)) == len(shown)


def test_the_gallery_stays_small_for_many_large_images():
    noise = np.random.default_rng(0).integers(0, 256, (120, 120, 3), dtype=np.uint8)
    many = Items(range(70_000), np.broadcast_to(noise, (70_000, *noise.shape)))
    assert len(clusters(70_000, many)) < 3e6


def test_the_spectrum_shows_the_ends_of_components_that_have_any():
    page = Page(spectrum())
    assert "The first component can be told apart" in page.text
    assert page.pictured[::6] == [0, 59, 59, 0]


@pytest.mark.parametrize("n", [2, 40])
def test_the_map_gives_each_image_its_own_cell_and_keeps_groups_apart(n):
    side_of = np.arange(n) % 2
    cells, side = grid_cells(np.random.default_rng(0).normal(size=(n, 5)) + 20 * side_of[:, None])
    assert len(np.unique(cells, axis=0)) == n
    assert cells.max() < side
    assert np.linalg.norm(cells[side_of == 0].mean(axis=0) - cells[side_of == 1].mean(axis=0)) > side / 3
