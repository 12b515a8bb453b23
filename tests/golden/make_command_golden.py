"""Write the golden files of the commands for the current format version. Nothing is ever replaced.

Each ``model.kpac`` has beside it what it answered. ``labels.csv`` is saved by the sorting page, in Chromium,
and each ``label-*.csv`` by `label`.
"""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.signal import lfilter

import kernelpac as kp
from kernelpac.cli.main import main
from kernelpac.io.model_archive import FORMAT_VERSION

_TABLE = "rows.csv --id visit --ignore patient"
_NUMBERS = f"{_TABLE} --ignore ward --ignore outcome --ignore pressure"
_OWN = "--features fresh.npy"
_PHOTOS = "photos --features gradients"
_OUTCOME = f"train {_TABLE} --target outcome --ignore pressure"
_PRESSURE = f"regress {_TABLE} --target pressure --ignore outcome"
_USE_OUTCOME = ("predict fresh.csv", "certify fresh.csv --target outcome")
_USE_PRESSURE = ("predict fresh.csv", "certify fresh.csv --target pressure")
# For each file: the command that wrote it, then the commands that use it.
CASES = {
    "train-images": (f"train {_PHOTOS}", "predict fresh", "certify fresh"),
    "train-pixels": ("train digits.npy --labels labels.npy --features pixels", "predict fresh"),
    "train-embeddings": (
        "train photos --features photos.npy",
        f"predict fresh {_OWN}",
        f"certify fresh {_OWN}",
    ),
    "train-groups": (
        "train rows.csv --target outcome --groups patient --id visit --ignore pressure",
        "predict fresh.csv",
        "certify fresh.csv --target outcome --groups patient",
    ),
    "cluster-images": (f"cluster {_PHOTOS} -k 2", "predict fresh"),
    "cluster-table": (f"cluster {_TABLE} --target outcome --ignore pressure -k 2", "predict fresh.csv"),
    "spectrum-linear": (f"spectrum {_NUMBERS}",),
    "spectrum-gaussian": (f"spectrum {_NUMBERS} --kernel gaussian -k 2",),
    "spectrum-center": (f"spectrum {_NUMBERS} --kernel gaussian --center -k 2", "predict fresh.csv"),
    "spectrum-standardize": (f"spectrum {_NUMBERS} --standardize",),
    "regress": (
        "regress rows.csv --target pressure --groups patient --id visit --ignore outcome --draws 100",
        "predict fresh.csv",
        "certify fresh.csv --target pressure --groups patient",
    ),
    "train-max-error": (f"{_OUTCOME} --max-error 0.2", *_USE_OUTCOME),
    "train-coverage": (f"{_OUTCOME} --coverage 0.8", *_USE_OUTCOME),
    "train-min-recall": (f"{_OUTCOME} --min-recall ill=0.7", *_USE_OUTCOME),
    "train-review": (f"train {_PHOTOS} --labels labels.csv", "predict fresh"),
    "regress-coverage": (f"{_PRESSURE} --coverage 0.8 --draws 100", *_USE_PRESSURE),
    "regress-kernel": (f"{_PRESSURE} --regressor kernel --coverage 0.8", *_USE_PRESSURE),
    "spectrum-dated": ("spectrum dated.csv",),
    "spectrum-shrinkage": (f"spectrum {_NUMBERS} --shrinkage auto",),
    "train-by": (f"{_OUTCOME} --by ward --max-error 0.3", *_USE_OUTCOME),
    "train-coverage-by-class": (f"{_OUTCOME} --coverage 0.8 --coverage-by-class", *_USE_OUTCOME),
    "train-unlabelled": (f"{_OUTCOME} --balanced --unlabelled unlabelled.csv", *_USE_OUTCOME),
    "train-dated": ("train series.csv --target state --ignore load", "predict later.csv"),
    "train-undated": ("train undated.csv --target state --ignore load", "predict later.csv"),
    "regress-dated": (
        "regress series.csv --target load --ignore state --log-target --regressor additive --draws 100",
        "predict later.csv",
    ),
}
# For each file of `label`: its data, and its options.
LABELLINGS = {
    "label-half-finished": ("photos", {"features": "gradients"}),
    "label-certified": ("visits.csv", {"id": "visit", "max_error": 0.15}),
}
N_ANSWERS_BEFORE_STOPPING = 5


def folder_of(version):
    commands = Path(__file__).resolve().parent / "commands"
    return commands if version == 1 else commands / f"format-{version}"


def write_data():
    """Fill the current folder. `RandomState` draws the same numbers in every version of NumPy."""
    rng = np.random.RandomState(0)
    for name, n in (("rows", 120), ("fresh", 24)):
        ill = np.arange(n) // 2 % 2
        weight, age = (4 * ill + rng.standard_normal((2, n))).round(2)
        columns = {
            "visit": [f"{name}-{i}" for i in range(n)],
            "patient": [f"{name}-p{i // 2}" for i in range(n)],
            "weight": weight,
            "age": 50 + 10 * age,
            "ward": rng.choice(["east", "west"], n),
            "outcome": np.array(["well", "ill"])[ill],
            "pressure": (2 * weight + rng.standard_normal(n)).round(2),
        }
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
    for name, n in (("photos", 24), ("fresh", 8)):
        upright = np.arange(n) >= n // 2
        for i in range(n):
            # Half transparent and not square, so that decoding and resizing count too.
            pixels = rng.randint(0, 120, (20, 24, 4)).astype(np.uint8)
            pixels[..., 3] += 135
            pixels[np.s_[:, 8:14, :3] if upright[i] else np.s_[8:14, :, :3]] += 130
            path = Path(name, "upright" if upright[i] else "level", f"{i:02}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)
        np.save(f"{name}.npy", 3 * upright[:, None] + rng.standard_normal((n, 4)))
    digits = rng.randint(0, 120, (12, 8, 8)).astype(np.uint8)
    digits[::2, :, 3:5] += 130
    digits[1::2, 3:5] += 130
    np.save("digits.npy", digits)
    np.save("labels.npy", np.arange(12) % 2)
    weight, age = rng.standard_normal((2, 300)).round(2)
    days = pd.date_range("2020-01-01", periods=300).strftime("%Y-%m-%d")
    pd.DataFrame({"date": days, "weight": weight, "age": weight + age}).to_csv("dated.csv", index=False)
    # Before 3.1, pandas' own reader may change a float's last digit, and with it the row's digest.
    rows = kp.load_table("rows.csv")
    rows[["visit", "weight", "age", "ward"]].to_csv("visits.csv", index=False)
    _write_series(rng)
    unlabelled = rows.drop(columns="outcome")
    unlabelled["visit"] = "un" + unlabelled["visit"]
    unlabelled["weight"] = (4 * rng.randint(2, size=120) + rng.standard_normal(120)).round(2)
    unlabelled["age"] = (30 + 10 * unlabelled["weight"] + 14 * rng.standard_normal(120)).round(1)
    unlabelled.to_csv("unlabelled.csv", index=False)


def _write_series(rng):
    """One series: its first 400 days with and without their dates, and the 40 days that follow."""
    level, speed = lfilter([1], [1, -0.9], rng.standard_normal((2, 440))).round(2)
    series = pd.DataFrame(
        {
            "date": pd.date_range("2020-01-01", periods=440).strftime("%Y-%m-%d"),
            "level": level,
            "speed": speed,
            "state": np.where(level + rng.standard_normal(440) / 2 > 0, "high", "low"),
            "load": np.exp(level / 4 + rng.standard_normal(440) / 10).round(3),
        }
    )
    series[:400].to_csv("series.csv", index=False)
    series[:400].drop(columns="date").to_csv("undated.csv", index=False)
    series[400:].to_csv("later.csv", index=False)


def true_label(item):
    """The class of a photo or of a visit."""
    if "/" in item:
        return item.split("/")[0]
    return ("well", "ill")[int(item.split("-")[1]) // 2 % 2]


def label_items(name, labels_file):
    """Answer truly, until the labels are certified or, for the half-finished file, until an interruption."""
    asked = []

    def ask(items):
        if name == "label-half-finished" and len(asked) == N_ANSWERS_BEFORE_STOPPING:
            raise KeyboardInterrupt
        asked.extend(items)
        return [true_label(item) for item in items]

    data, options = LABELLINGS[name]
    with suppress(KeyboardInterrupt):
        certificate = kp.label(data, ask, output=name, **options).certificate
        text = json.dumps(certificate.to_dict(), indent=1)
        labels_file.with_suffix(".json").write_text(text + "\n", encoding="utf-8")
    shutil.copyfile(Path(name, "labels.csv"), labels_file)


def sort_photos(labels_file):
    """Name both clusters, move one photo, discard one, answer all but one of the review, and save."""
    from playwright.sync_api import sync_playwright

    report = kp.cluster("photos", k=2, review=6, features="gradients").save("sorting") / "report.html"
    names = {"level": '=level, "flat"', "upright": "debout é 猫"}
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report.resolve().as_uri())
        cluster_of = {}
        for cluster in (0, 1):
            page.click(f"#classes [data-id='{cluster}']")
            kind = page.get_attribute(".photo >> nth=0", "title").split("/")[0]
            cluster_of[kind] = cluster
            page.fill("#name", names[kind])
            page.press("#name", "Enter")
        page.click(f"#classes [data-id='{cluster_of['level']}']")
        for destination in (cluster_of["upright"], -2):
            page.focus(".photo >> nth=0")
            page.keyboard.press("Space")
            page.keyboard.press("m")
            page.click(f"#chooser [data-id='{destination}']")
        page.click("#to-review")
        for item in page.evaluate("data.review.map(image => data.names[image])")[:-1]:
            page.fill("#review .filter", names[item.split("/")[0]])
            page.click("#review .choices button >> nth=0")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(labels_file)


def answers(model_file, uses, output):
    """What a model file says of itself, and of the fresh data in the current folder."""
    model = kp.load(model_file)
    last = model[-1] if hasattr(model, "steps") else model
    found = {"certificate": last.certificate_.to_dict()}
    if not uses:
        rows = pd.read_csv("fresh.csv")[["weight", "age"]][:5]
        found["transform"] = np.asarray(model.transform(rows)).tolist()
    for use in uses:
        command, *arguments = use.split()
        folder = Path(output, command)
        assert main([command, str(model_file), *arguments, "-o", str(folder), "--quiet"]) == 0
        if command == "predict":
            table = "scores.csv" if isinstance(last, kp.KernelSpectrum) else "predictions.csv"
            found[command] = pd.read_csv(folder / table).to_dict("list")
        else:
            found[command] = json.loads((folder / "result.json").read_text(encoding="utf-8"))["certificate"]
    return found


if __name__ == "__main__":
    (golden := folder_of(FORMAT_VERSION)).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_data()
        if not (golden / "labels.csv").exists():
            sort_photos(golden / "labels.csv")
        shutil.copyfile(golden / "labels.csv", "labels.csv")
        for name in LABELLINGS:
            if not (file := golden / f"{name}.csv").exists():
                label_items(name, file)
        for name, (fit, *uses) in CASES.items():
            if not (file := golden / f"{name}.kpac").exists():
                assert main([*fit.split(), "-o", name, "--quiet"]) == 0
                text = json.dumps(answers(Path(name, "model.kpac"), uses, f"{name}-used"), indent=1)
                file.with_suffix(".json").write_text(text + "\n", encoding="utf-8")
                for written in Path(name).glob("model.kpac*"):
                    shutil.copyfile(written, golden / written.name.replace("model", name, 1))
