"""Take the manual's pictures, from the tutorials' own steps.

Run it in the clone; it needs chromium and playwright.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from sklearn.datasets import load_breast_cancer

import kernelpac

DOCS = Path(__file__).parent
IMAGES = DOCS.parent / "data" / "fashion-mnist"
GALLERY_KINDS = ("bag", "pullover", "sneaker", "trouser")
GALLERY_WIDTH = 18


def by_folder(items: list[str]) -> list[str]:
    return [item.split("/")[0] for item in items]


def labelling_page(page: Page, clothes: Path, work: Path) -> None:
    for _ in range(5):
        kernelpac.label(clothes, by_folder, budget=4, output=work)
    command = [
        sys.executable,
        "-m",
        "kernelpac",
        "label",
        "clothes",
        "-o",
        str(work),
        "--no-browser",
        "--quiet",
    ]
    with subprocess.Popen(command, cwd=clothes.parent, stderr=subprocess.PIPE, text=True) as server:
        page.goto(server.stderr.readline().split()[-1])
        page.wait_for_selector("#desk:visible")
        page.wait_for_load_state("networkidle")
        page.locator("#desk").screenshot(path=DOCS / "label.png")
        server.kill()


def gallery(folder: Path) -> None:
    """The README's picture: random photos of each cluster, and how many of its labels are certified."""
    clusters = kernelpac.cluster(folder, k=len(GALLERY_KINDS)).table.groupby("cluster")
    figure = Figure(figsize=(9, 0.5 * len(clusters)))
    for axes, (number, members) in zip(figure.subplots(len(clusters)), clusters, strict=True):
        items = members["item"].sample(GALLERY_WIDTH, random_state=0)
        axes.imshow(np.hstack([Image.open(folder / item) for item in items]), cmap="gray_r")
        axes.set_axis_off()
        title = f"cluster {number}\n{members['certified'].sum()} of {len(members)} certified"
        axes.text(-0.01, 0.5, title, ha="right", va="center", size=9, transform=axes.transAxes)
    figure.savefig(DOCS / "clusters.png", dpi=120, bbox_inches="tight")


def copied(kinds: tuple[str, ...], folder: Path) -> Path:
    for kind in kinds:
        shutil.copytree(IMAGES / kind, folder / kind)
    return folder


def main(scratch: Path, page: Page) -> None:
    gallery(copied(GALLERY_KINDS, scratch / "gallery"))
    clothes = copied(("bag", "sneaker", "trouser"), scratch / "clothes")
    labelling_page(page, clothes, scratch / "work")
    labels = kernelpac.label(clothes, by_folder, review=40)
    trained = kernelpac.train(clothes, labels=labels.table)
    cancer = load_breast_cancer(as_frame=True)
    tumours = cancer.data.filter(like="mean").assign(diagnosis=cancer.target_names[cancer.target])
    results = {
        "predict": kernelpac.predict(trained, IMAGES / "sandal"),
        "cluster": kernelpac.cluster(clothes, k=3),
        "spectrum": kernelpac.spectrum(tumours, k=3, standardize=True, assume_independent=True),
    }
    print(labels, trained, *results.values(), sep="\n\n")
    for name, result in results.items():
        page.goto((result.save(scratch / name) / "report.html").as_uri())
        page.evaluate("document.querySelectorAll('main > p.quiet').forEach((line) => line.remove())")
        page.screenshot(path=DOCS / f"{name}.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        main(Path(folder), browser.new_page(viewport={"width": 960, "height": 960}))
