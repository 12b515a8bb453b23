"""Every job's page, against the files beside it and on a phone's screen."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from browsers import launched
from PIL import Image

import kernelpac
from kernelpac.certificates.base import percent_down, percent_up, rounded_down, rounded_up
from kernelpac.reports.page import amount, percent

NAMES = np.array([letter + "onaudampfschifffahrtswesens" for letter in "DMW"])


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("jobs"), np.random.default_rng(0)
    codes = rng.integers(3, size=600)
    columns = [f"{name}_measured" for name in NAMES]
    table = pd.DataFrame((4 * np.eye(3)[codes] + rng.normal(size=(600, 3))).round(3), columns=columns)
    table["kind"] = NAMES[(codes + (np.arange(600) % 40 == 0)) % 3]
    old, new, answers, numbers, photos = (root / n for n in ("o.csv", "n.csv", "a.csv", "y.csv", "photos"))
    table[:400].to_csv(old, index=False)
    table[400:].to_csv(new, index=False)
    table.assign(guess=NAMES[codes]).to_csv(answers, index=False)
    target = 1013 + table[columns[0]] / 2 + rng.normal(0, 0.6, 600)
    table[columns].assign(y=target.round(2)).to_csv(numbers, index=False)
    for turns, name in enumerate(NAMES):
        (photos / name).mkdir(parents=True)
        for at in range(20):
            image = rng.integers(0, 60, (16, 16), dtype=np.uint8)
            image[2:6] += 180
            Image.fromarray(np.rot90(image, turns)).save(photos / name / f"{at}.png")
    flag = np.zeros((20, 30, 3), np.uint8)
    flag[:, 10:] = 255, 200, 0

    def ask(items):
        return [item.split("/")[0] for item in items]

    trained = kernelpac.train(old, target="kind", max_error=0.2, coverage=0.8, no_margin_bound=True)
    results = {
        "train": trained,
        "certify": kernelpac.certify(trained, new),
        "audit": kernelpac.audit(answers, target="kind", prediction="guess"),
        "predict": kernelpac.predict(trained, new),
        "cluster": kernelpac.cluster(old, k=3, target="kind"),
        "cluster photos": kernelpac.cluster(photos, k=3, features="pixels"),
        "spectrum": kernelpac.spectrum(numbers, k=3, kernel="gaussian"),
        "spectrum linear": kernelpac.spectrum(numbers, k=3, kernel="linear"),
        "regress": kernelpac.regress(numbers, target="y", coverage=0.8, draws=50),
        "segment": kernelpac.segment(flag, k=2),
        "label": kernelpac.label(photos, ask, max_error=0.3, budget=15, features="pixels"),
    }
    return {job: result.save(root / "results" / job) for job, result in results.items()}


def on_errors(facts):
    measured = facts["evaluation"]
    yield f"{percent(measured['error'])} error observed on {measured['n']:,} {measured['rows']} rows"
    yield f"{percent(facts['majority_error'])} of the time, always guessing"
    yield f"{percent_up(facts['certificate']['bound'])} certified limit"
    yield f" {len(measured['class_bounds'])} classes, on"


def on_train(facts, folder):
    yield from on_errors(facts)
    yield f"Answers accepted at least {percent_down(facts['certificate']['accepted_share'])}"
    mistakes = pd.read_csv(folder / "mistakes.csv")
    likely = mistakes.query("likely_wrong")
    yield f"disputes {len(mistakes)} of the labels; see mistakes.csv. Of those, {len(likely)} look"
    yield from (f"line {row.item + 2} {row.label} {row.suggested}" for row in likely.itertuples())


def on_certify(facts, folder):
    yield from on_errors(facts)


def on_audit(facts, folder):
    yield from on_errors(facts)
    yield f" {len(facts['classes'])} classes, on"
    mistakes = pd.read_csv(folder / "mistakes.csv")
    yield from (f"line {row.item + 2} {row.label} {row.prediction}" for row in mistakes.itertuples())


def on_predict(facts, folder):
    table = pd.read_csv(folder / "predictions.csv")
    assert table["prediction"].value_counts().to_dict() == facts["counts"]
    assert table["accepted"].sum() == facts["n_accepted"]
    yield f"look at {len(table) - facts['n_accepted']} of {len(table)}"
    yield from (f"{name} {count} of {len(table)}" for name, count in facts["counts"].items())


def on_cluster(facts, folder):
    table = pd.read_csv(folder / "clusters.csv")
    yield f"fall into {facts['n_clusters']} clusters"
    yield f"{np.sum(~table['certified'] & ~table['reproducible'])} doubtful"
    yield facts["trust"]["finding"]
    yield facts["trust"]["guarantee"]
    yield from (f"Cluster {label}: {size} " for label, size in table["cluster"].value_counts().items())


def on_spectrum(facts, folder):
    table = pd.read_csv(folder / "spectrum.csv")
    assert table["lower"].tolist() == pytest.approx(facts["certificate"]["lower"])
    for rank, row in enumerate(table.itertuples(), 1):
        yield f"{rank} {rounded_down(row.lower)} {row.estimate:.3g} {rounded_up(row.upper)}"


def on_regress(facts, folder):
    yield f"{rounded_up(facts['certificate']['bound'])} certified limit"
    yield f"Selected columns: {len(facts['selected_columns'])} of"
    for band in facts["by_prediction"]:
        yield f"{amount(band['low'], 0.6)} to {amount(band['high'], 0.6)} {band['n']} "


def on_segment(facts, folder):
    regions, certified = (np.asarray(Image.open(folder / f"{n}.png")) for n in ("segments", "certified"))
    yield f"falls into {facts['n_segments']} regions"
    for label in range(facts["n_segments"]):
        inside = regions == label
        yield f"{label} {percent(inside.mean())} {percent_down(np.mean(certified[inside] > 0))}"


def on_label(facts, folder):
    table = pd.read_csv(folder / "labels.csv")
    yield f"Your {facts['n_answers']} answers sort {len(table)} images"
    for name, rows in table.groupby("label"):
        yield f"{name} ({len(rows)} in all, of which the model gave {np.sum(rows['origin'] == 'model')})"


EXPECTED = {
    "train": on_train,
    "certify": on_certify,
    "audit": on_audit,
    "predict": on_predict,
    "cluster": on_cluster,
    "cluster photos": on_cluster,
    "spectrum": on_spectrum,
    "spectrum linear": on_spectrum,
    "regress": on_regress,
    "segment": on_segment,
    "label": on_label,
}


def text_of(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return " ".join(unescape(re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", page)).split())


@pytest.mark.parametrize("job", EXPECTED)
def test_a_page_agrees_with_the_files_beside_it(folders, job):
    facts, text = json.loads((folders[job] / "result.json").read_text("utf-8")), text_of(folders[job])
    expected = [
        facts["certificate"]["sentence"],
        f"read {facts['n_samples']:,}, skipped {facts['n_skipped']}",
        *EXPECTED[job](facts, folders[job]),
    ]
    assert [words for words in expected if words not in text] == []


@pytest.mark.parametrize("job", EXPECTED)
def test_a_page_opens_without_a_kernel_and_explains_what_certified_means(folders, job):
    opening = text_of(folders[job]).split("This assumes")[0]
    assert not re.search("kernel |γ|gamma", opening)
    assert "Certified means" in opening or "is certified if" in opening


def test_a_picture_has_its_name_in_sight(folders):
    assert re.search(rf"{NAMES[0]}/\d+\.png", text_of(folders["label"]))


@pytest.fixture(scope="module")
def phone(downloads):
    # A stock Firefox cannot be told to prefer the dark scheme.
    for browser in launched("chromium", downloads):
        yield browser.new_page(viewport={"width": 390, "height": 800}, offline=True, color_scheme="dark")


MISFITS = """() => {
  const all = selector => [...document.querySelectorAll(selector)];
  all("details").forEach(folded => folded.open = true);
  const lines = element => {
    const range = document.createRange();
    range.selectNodeContents(element);
    return range.getClientRects().length;
  };
  const isLight = element => getComputedStyle(element).backgroundColor.match(/^rgb\\(2\\d\\d, 2\\d\\d, 2/);
  return {
    width: document.documentElement.scrollWidth,
    spilling: all("th, td, figure").filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText),
    split: all(".figures b").filter(e => lines(e) > 1).map(e => e.innerText),
    light: all("body, body *").filter(isLight).map(e => e.tagName),
  };
}"""


@pytest.mark.slow
@pytest.mark.parametrize("job", EXPECTED)
def test_a_page_fits_a_phone_and_follows_its_dark_mode(folders, phone, job):
    phone.goto((folders[job] / "report.html").as_uri())
    assert phone.evaluate(MISFITS) == {"width": 390, "spilling": [], "split": [], "light": []}
