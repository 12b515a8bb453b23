"""The cluster report in a real browser: sort, review, save, and train on what was saved."""

import csv
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsers import DESKTOP, PHONE, drag, tap
from PIL import Image

import kernelpac

KINDS = ("=across", "<img src=x onerror=alert(1)>")
NAMES = dict(zip(KINDS, ('=SUM(1,"2")', "'</script><b>猫"), strict=True))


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


@pytest.fixture
def open_report(new_page, report):
    def open_report(device, report=report):
        page = new_page(device)
        page.goto(report.as_uri())
        return page

    return open_report


@pytest.fixture
def saved(downloads):
    def saved(page, path):
        """Press Save, move the file to ``path``, and return its lines as they are written."""
        page.click("#save")
        for _ in range(600):
            # A download under way has another file beside it, or another ending.
            files = list(downloads.iterdir())
            if len(files) == 1 and files[0].suffix in ("", ".csv") and files[0].stat().st_size:
                shutil.move(files[0], path)
                return lines_of(path)
            page.wait_for_timeout(50)
        pytest.fail("Save gave no file.")

    return saved


def classes(page):
    return page.evaluate("[...document.querySelectorAll('#classes .words')].map(words => words.innerText)")


def lines_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def by_item(lines):
    return {line["item"]: line for line in lines}


def swatches(page):
    return page.evaluate(
        """[...document.querySelectorAll('#classes .class')]
        .map(button => [button.dataset.id, button.title, button.querySelector('.swatch').style.background])"""
    )


def tiles(page):
    return page.evaluate("[...document.querySelectorAll('.photo')].map(tile => tile.title)")


def rename(page, name):
    page.fill("#name", name)
    # A stock Firefox does not count a filled box as changed until a key is pressed in it.
    page.keyboard.type(" \n")


def move_first(page, name):
    """Move the first photo to a new class, and return the photo's name."""
    item = tiles(page)[0]
    page.focus(".photo >> nth=0")
    page.keyboard.press("m")
    page.fill("#chooser .filter", name)
    page.click("#chooser button.new")
    return item


def load(page, path):
    """Returns the warning, if there is one."""
    page.set_input_files("#load-file", path)
    while page.input_value("#load-file"):
        page.wait_for_timeout(20)
    return page.text_content("#warning")


def report_of(folder, output, k=2, **options):
    return kernelpac.cluster(folder, k=k, features="pixels", **options).save(output) / "report.html"


@pytest.fixture
def folder(photos, tmp_path):
    """Photos that a test may change, under names that no spreadsheet runs."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for kind, letter in zip(KINDS, "ab", strict=True):
        for photo in (photos / kind).iterdir():
            shutil.copy(photo, folder / f"{letter}{photo.name}")
    return folder


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_from_clusters_to_a_bound_on_a_persons_labels(open_report, saved, photos, tmp_path, device):
    page = open_report(device)
    press = partial(tap, page) if device is PHONE else page.click
    in_galleries = set()
    for cluster in (0, 1):
        press(f"#classes [data-id='{cluster}']")
        titles = tiles(page)
        in_galleries.update(titles)
        rename(page, NAMES[titles[0].split("/")[0]])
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


def test_keyboard_dragging_merging_and_undo(open_report, saved, tmp_path):
    page = open_report(DESKTOP)
    start = classes(page)
    page.focus(".photo >> nth=0")
    for key in ("Space", "Shift+ArrowRight", "Shift+ArrowRight", "m"):
        page.keyboard.press(key)
    page.keyboard.type("odd\n\n")
    assert classes(page)[2].split() == ["odd", "3"]
    drag(page, ".photo >> nth=0", "#classes [data-id='2']")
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


def test_no_other_script_may_run(open_report):
    page = open_report(DESKTOP)
    page.evaluate("document.body.appendChild(document.createElement('script')).text = 'window.ran = true'")
    assert page.evaluate("window.ran") is None


def test_the_desk_behaves_as_a_file_manager_would(open_report, saved, tmp_path):
    page = open_report(DESKTOP)
    page.type("#name", "dress shirt")
    page.click(".photo >> nth=0")
    assert page.inner_text("#n-selected") == "1 selected"
    drag(page, ".photo >> nth=3", "#classes [data-id='1']")
    assert page.inner_text("#status").startswith("Moved 1 image ")

    page.click("#classes [data-id='1']")
    page.focus(".photo >> nth=0")
    page.keyboard.type("mdress")
    page.keyboard.press("Shift+Enter")
    before = classes(page)
    assert before[2].split() == ["dress", "1"]
    rename(page, "Dress shirt")
    assert len(classes(page)) == 2
    page.keyboard.press("Control+z")
    assert classes(page) == before

    page.click("#classes [data-id='2']")
    rename(page, "left out")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    assert {row["label"] for row in saved(page, tmp_path / "labels.csv")} == {"dress shirt", "cluster 1", ""}
    assert page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_a_double_click_answers_once_and_junk_is_no_error(open_report, saved, photos, tmp_path):
    page = open_report(DESKTOP)
    page.click("#to-review")
    page.dblclick("#review [data-id='-2']")
    assert page.inner_text("#to-review") == "Review 1/6"
    for _ in range(5):
        page.keyboard.type("1\n")
    saved(page, tmp_path / "labels.csv")
    certificate = kernelpac.train(photos, labels=tmp_path / "labels.csv").certificate
    assert certificate.n == 5
    assert "junk" in str(certificate)


def test_only_labels_csv_carries_work_and_it_comes_back_as_it_was_left(open_report, saved, folder, tmp_path):
    file = tmp_path / "labels.csv"
    first = report_of(folder, tmp_path / "first", review=6)
    page = open_report(DESKTOP, first)
    move_first(page, "-5")
    move_first(page, "odd")
    page.click("#classes [data-id='1']")
    rename(page, "+1")
    page.click("#to-review")
    for _ in range(2):
        page.fill("#review .filter", "+1")
        page.keyboard.press("Enter")
    left = swatches(page)
    lines = saved(page, file)
    assert {line["label"] for line in lines} == {"'+1", "'-5", "odd", "cluster 0", ""}
    page.click("#to-sort")
    rename(page, "unsaved")

    resumed = open_report(None, report_of(folder, tmp_path / "resumed", labels=file))
    assert resumed.inner_text("#status") == "This is your work as last saved."
    assert "still in the old report" in resumed.inner_text("main")
    loaded = open_report(DESKTOP, first)
    assert load(loaded, file) == ""
    for again in (resumed, loaded):
        assert again.inner_text("#review-place") == "3 of 6"
        again.click("#to-sort")
        assert swatches(again) == left
        assert saved(again, tmp_path / "again.csv") == lines

    page.reload()
    page.click("#to-sort")
    assert "unsaved" in page.inner_text("#classes")
    page.goto(report_of(folder, tmp_path / "three", k=3, review=6).as_uri())
    assert [title for _, title, _ in swatches(page)] == ["cluster 0", "cluster 1", "cluster 2"]


def test_photos_come_and_go_and_a_persons_line_beats_a_copy(open_report, saved, folder, tmp_path):
    file = tmp_path / "labels.csv"
    page = open_report(DESKTOP, report_of(folder, tmp_path / "first"))
    rename(page, "cat")
    odd = move_first(page, "odd")
    gone = move_first(page, "rare")
    twin = tiles(page)[0]
    before = by_item(saved(page, file))
    # The copy sorts first, so that it is the one on the desk.
    copy = odd.replace(".png", " (1).png")
    shutil.copy(folder / odd, folder / copy)
    (folder / gone).unlink()
    Image.fromarray(np.array(Image.open(folder / twin))[::-1] // 2 + 20).save(folder / "new.png")

    resumed = open_report(None, report_of(folder, tmp_path / "resumed", labels=file))
    loaded = open_report(None, report_of(folder, tmp_path / "again"))
    assert load(loaded, file) == ""
    for page in (resumed, loaded):
        page.click("#classes [title=cat]")
        assert tiles(page)[0] == "new.png"
        assert page.locator(".photo").get_by_text("new", exact=True).count() == 1
        after = by_item(saved(page, tmp_path / "later.csv"))
        assert after.pop("new.png")["label"] == "cat"
        assert after.pop(copy) == before[odd] | {"item": copy}
        assert after == before


def test_a_file_of_label_keeps_its_audit_and_its_other_columns(open_report, saved, folder, tmp_path):
    def label(**options):
        return kernelpac.label(folder, answer, max_error=0.2, features="pixels", **options)

    def answer(items):
        asked.extend(items)
        return [Path(item).name[0] for item in items]

    asked = []
    file = tmp_path / "labels.csv"
    first = label()
    table = pd.read_csv(first.save(tmp_path / "work") / "labels.csv", dtype=str, keep_default_na=False)
    table.assign(weight="-1.5").to_csv(file, index=False)
    before = by_item(lines_of(file))
    (folder / "a0.png").rename(tmp_path / "a0.png")
    loaded = open_report(DESKTOP, report_of(folder, tmp_path / "fewer"))
    assert load(loaded, file) == ""
    resumed = open_report(None, report_of(folder, tmp_path / "resumed", labels=file))
    (tmp_path / "a0.png").rename(folder / "a0.png")

    for page in (loaded, resumed):
        after = by_item(saved(page, tmp_path / "later.csv"))
        for item, line in before.items():
            assert {column: after[item].get(column, "") for column in line} == line
        asked.clear()
        assert str(label(labels=tmp_path / "later.csv").certificate) == str(first.certificate)
        assert asked == []


def test_load_reads_a_spreadsheets_file_or_says_why_not(open_report, saved, tmp_path):
    file = tmp_path / "labels.csv"
    page = open_report(DESKTOP)
    rename(page, "é; x")
    lines = saved(page, file)
    table = pd.DataFrame(lines)
    text = table.to_csv(index=False)
    readable = [
        table.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
        f"sep=;\r\n{table.rename(columns=str.title).to_csv(index=False, sep=';')};;;\r\n".encode(),
        table.iloc[::-1, ::-1].to_csv(index=False, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    ]
    for content in readable:
        rename(page, "other")
        file.write_bytes(content)
        assert load(page, file) == ""
        assert saved(page, file) == lines

    refused = {
        "not text in UTF-8": text.encode("cp1252"),
        "no column “origin”": table.drop(columns="origin").to_csv(index=False).encode(),
        "several lines for one image": (text + text.splitlines()[1]).encode(),
        "none of these images": text.replace(".png", ".jpg").encode(),
        "review images are not this report's": text.replace("review 1 of 6", "cluster").encode(),
    }
    for cause, content in refused.items():
        file.write_bytes(content)
        warning = load(page, file)
        assert cause in warning
        assert "cluster --labels" in warning

    item = move_first(page, "mine")
    file.write_text(text, encoding="utf-8")
    assert "1 image. They are kept." in load(page, file)
    assert [line["item"].lstrip("'") for line in saved(page, file) if line["label"] == "mine"] == [item]


def test_a_stale_tab_loses_no_work(open_report, saved, tmp_path):
    page = open_report(DESKTOP)
    stale = open_report(None)
    # As a tab that is asleep, it hears nothing of the other.
    stale.evaluate("removeEventListener('storage', catchUp)")

    def wait_for_storage(reader, writer):
        while reader.evaluate("localStorage[STORAGE_KEY]") != writer.evaluate("localStorage[STORAGE_KEY]"):
            reader.wait_for_timeout(20)

    move_first(page, "odd")
    wait_for_storage(stale, page)
    rename(stale, "cat")
    page.wait_for_selector("#classes [title=cat]")
    move_first(page, "rare")
    wait_for_storage(stale, page)
    stale.click("#classes [data-id='1']")
    move_first(stale, "third")
    page.wait_for_selector("#classes [title=third]")
    move_first(page, "last")
    wait_for_storage(stale, page)
    labels = {line["label"] for line in saved(stale, tmp_path / "labels.csv")}
    assert labels >= {"cat", "odd", "rare", "third", "last"}
