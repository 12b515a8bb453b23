"""The cluster report in a real browser: sort, review, save, and train on what was saved."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import kernelpac

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")

KINDS = ("=across", "<img src=x onerror=alert(1)>")
NAMES = dict(zip(KINDS, ('=SUM(1,"2")', "'</script><b>猫"), strict=True))
DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for turned, kind in enumerate(KINDS):
        (folder / kind).mkdir()
        for i in range(24):
            image = rng.integers(0, 60, (16, 16), dtype=np.uint8)
            image[6:10] += 180
            Image.fromarray(image.T if turned else image).save(folder / kind / f"{i}.png")
    return folder


@pytest.fixture(scope="module")
def report(photos, tmp_path_factory):
    result = kernelpac.cluster(photos, k=2, review=6, features="pixels")
    return result.save(tmp_path_factory.mktemp("report") / "out") / "report.html"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_report(browser, report):
    errors, contexts = [], []

    def open_report(device, report=report):
        if device is not None:
            contexts.append(browser.new_context(offline=True, **device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "dialog",
            lambda dialog: dialog.accept() if dialog.type == "beforeunload" else errors.append(dialog),
        )
        page.goto(report.as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert errors == []


def classes(page):
    return page.evaluate("[...document.querySelectorAll('#classes .words')].map(words => words.innerText)")


def saved(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.slow
def test_from_clusters_to_a_bound_on_a_persons_labels(open_report, photos, tmp_path, device):
    page = open_report(device)
    press = page.tap if device is PHONE else page.click
    in_galleries = set()
    for cluster in (0, 1):
        press(f"#classes [data-id='{cluster}']")
        titles = page.evaluate("[...document.querySelectorAll('.photo')].map(tile => tile.title)")
        in_galleries.update(titles)
        page.fill("#name", NAMES[titles[0].split("/")[0]])
        page.press("#name", "Enter")
    press(".photo >> nth=0")
    press("#enlarge")
    assert page.inner_text("#viewer-name") == titles[0]
    press("#viewer-move")
    press("#chooser [data-id='-2']")
    press("#viewer form button")
    assert page.evaluate("document.documentElement.scrollWidth") <= device["viewport"]["width"]

    press("#to-review")
    asked = page.evaluate("data.review.map(image => data.names[image])")
    assert len(in_galleries) == 42
    assert not in_galleries & set(asked)
    for item in asked[:5]:
        assert not page.locator("#review [aria-current=true]").count()
        page.fill("#review .filter", NAMES[item.split("/")[0]])
        press("#review .choices button >> nth=0")
    page.reload()
    assert page.inner_text("#to-review") == "Review 5/6"

    rows = saved(page, tmp_path / "labels.csv")
    assert len(rows) == 48
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    result = kernelpac.train(photos, labels=tmp_path / "labels.csv", features="pixels")
    assert set(result.to_dict()["classes"]) == set(NAMES.values())
    assert (result.certificate.n, result.certificate.observed) == (6, pytest.approx(1 / 6))
    assert titles[0] not in result.data.items
    assert "a person's labels" in str(result.certificate)


@pytest.mark.slow
def test_keyboard_dragging_merging_and_undo(open_report, tmp_path):
    page = open_report(DESKTOP)
    start = classes(page)
    page.focus(".photo >> nth=0")
    for key in ("Space", "Shift+ArrowRight", "Shift+ArrowRight", "m"):
        page.keyboard.press(key)
    page.keyboard.type("odd\n")
    assert classes(page)[2].split() == ["odd", "3"]
    page.drag_and_drop(".photo >> nth=0", "#classes [data-id='2']")
    assert classes(page)[2].split() == ["odd", "4"]
    page.click("#merge")
    page.click("#chooser [data-id='1']")
    rows = saved(page, tmp_path / "labels.csv")
    fitted = [(row["label"], row["origin"]) for row in rows if row["label"]]
    assert (fitted.count(("odd", "moved")), fitted.count(("cluster 1", "cluster"))) == (4, 38)

    page.reload()
    for _ in range(3):
        page.keyboard.press("Control+z")
    assert classes(page) == start
    page.click("#redo")
    assert classes(page)[2].split() == ["odd", "3"]


@pytest.mark.slow
def test_no_other_script_may_run(open_report):
    page = open_report(DESKTOP)
    page.evaluate("document.body.appendChild(document.createElement('script')).text = 'window.ran = true'")
    assert page.evaluate("window.ran") is None


@pytest.mark.slow
def test_the_desk_behaves_as_a_file_manager_would(open_report, tmp_path):
    page = open_report(DESKTOP)
    page.fill("#name", "dress shirt")
    page.click(".photo >> nth=0")
    assert page.inner_text("#n-selected") == "1 selected"
    page.drag_and_drop(".photo >> nth=3", "#classes [data-id='1']")
    assert page.inner_text("#status").startswith("Moved 1 image ")

    page.click("#classes [data-id='1']")
    page.focus(".photo >> nth=0")
    page.keyboard.type("mdress\n")
    before = classes(page)
    assert before[2].split() == ["dress", "1"]
    page.fill("#name", "Dress shirt")
    page.press("#name", "Enter")
    assert len(classes(page)) == 2
    page.keyboard.press("Control+z")
    assert classes(page) == before

    page.click("#classes [data-id='2']")
    page.fill("#name", "left out")
    page.press("#name", "Enter")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    assert {row["label"] for row in saved(page, tmp_path / "labels.csv")} == {"dress shirt", "cluster 1", ""}
    assert page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


@pytest.mark.slow
def test_a_double_click_answers_once_and_junk_is_no_error(open_report, photos, tmp_path):
    page = open_report(DESKTOP)
    page.click("#to-review")
    page.dblclick("#review [data-id='-2']")
    assert page.inner_text("#to-review") == "Review 1/6"
    for _ in range(5):
        page.keyboard.press("1")
    saved(page, tmp_path / "labels.csv")
    certificate = kernelpac.train(photos, labels=tmp_path / "labels.csv").certificate
    assert certificate.n == 5
    assert "junk" in str(certificate)


@pytest.mark.slow
def test_work_outlives_new_photos_and_a_new_clustering(open_report, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")

    def report(name, **options):
        return (
            kernelpac.cluster(folder, k=2, features="pixels", **options).save(tmp_path / name) / "report.html"
        )

    page = open_report(DESKTOP, report("first"))
    page.fill("#name", NAMES[KINDS[0]])
    page.click(".photo >> nth=0")
    page.keyboard.type("modd\n")
    first = {row["item"]: row for row in saved(page, tmp_path / "labels.csv")}
    twin = next(item for item, row in first.items() if row["label"] == "'" + NAMES[KINDS[0]])
    Image.fromarray(np.array(Image.open(folder / twin))[::-1] // 2 + 20).save(folder / "new.png")

    carried, resumed = (
        open_report(None, again := report("again")),
        open_report(DESKTOP, report("resumed", labels=tmp_path / "labels.csv")),
    )
    loaded = open_report(DESKTOP, again)
    loaded.set_input_files("#load-file", tmp_path / "labels.csv")
    loaded.wait_for_selector("text=Loaded labels.csv.")
    for page in (carried, resumed, loaded):
        rows = {row["item"]: row for row in saved(page, tmp_path / "later.csv")}
        assert rows.pop("new.png")["label"] == first[twin]["label"]
        assert rows == first
