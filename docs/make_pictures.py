"""Take the manual's pictures, from the tutorials' own steps.

Run it in the clone; it needs chromium and playwright.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright
from sklearn.datasets import load_breast_cancer

import kernelpac

DOCS, IMAGES = Path(__file__).parent, Path(__file__).parents[1] / "data" / "fashion-mnist"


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


def main(scratch: Path, page: Page) -> None:
    clothes = scratch / "clothes"
    for kind in ("bag", "sneaker", "trouser"):
        shutil.copytree(IMAGES / kind, clothes / kind)
    labelling_page(page, clothes, scratch / "work")
    labels = kernelpac.label(clothes, by_folder, review=40)
    trained = kernelpac.train(clothes, labels=labels.table)
    results = {
        "predict": kernelpac.predict(trained, IMAGES / "sandal"),
        "cluster": kernelpac.cluster(clothes, k=3),
        "spectrum": kernelpac.spectrum(
            load_breast_cancer(as_frame=True).data.filter(like="mean"),
            k=3,
            standardize=True,
            assume_independent=True,
        ),
    }
    print(labels, trained, *results.values(), sep="\n\n")
    for name, result in results.items():
        page.goto((result.save(scratch / name) / "report.html").as_uri())
        page.evaluate("document.querySelectorAll('main > p.quiet').forEach((line) => line.remove())")
        page.screenshot(path=DOCS / f"{name}.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        main(Path(folder), browser.new_page(viewport={"width": 960, "height": 860}))
