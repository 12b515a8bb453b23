"""Tables for train, predict, certify and cluster."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.cli.main import main
from kernelpac.cli.parser import build_parser
from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_for_fitting

QUICK = ("--no-margin-bound", "--json")


def visits(n, seed):
    """The ward decides the outcome. Its codes look like numbers unless "A1" is among them."""
    rng = np.random.default_rng(seed)
    ward = rng.choice(["1.10", "1.1", "A1"], n)
    return pd.DataFrame(
        {
            "visit": [f"{seed}-v{i:03}" for i in range(n)],
            "day": pd.date_range("2020-01-01", periods=n).astype(str),
            "age": rng.uniform(20, 80, n).round(6),
            "ward": ward,
            "Outcome": np.where(ward == "1.10", "+1", "01"),
        }
    )


def read_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def settings(*arguments):
    options = vars(build_parser().parse_args(arguments))
    del options["command"]
    return Request(**options, features="auto")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    visits(80, seed=0).to_csv(folder / "visits.csv", index=False)
    arguments = ["train", str(folder / "visits.csv"), "--target", "outcome", "--text", "ward"]
    assert main([*arguments, "-o", str(folder / "model"), "--no-margin-bound", "--quiet"]) == 0
    return folder / "model"


def test_an_informative_column_counts_beside_one_in_the_hundred_thousands(run):
    rng = np.random.default_rng(0)
    share = rng.uniform(size=160)
    table = pd.DataFrame({"income": rng.uniform(1e5, 9e5, 160), "share": share, "high": share > 0.5})
    table.to_csv("t.csv", index=False)
    result = run("train", "t.csv", "--target", "high", "--json").result
    assert result["certificate"]["observed"] < 0.1
    assert result["companion_certificate"]["observed"] < 0.2

    fitted = kernelpac.load("kernelpac-train/model.kpac")
    assert list(fitted.feature_names_in_) == ["income", "share"]
    pilot = table.drop(index=fitted.counted_rows_)
    assert fitted.preprocessor_.columns_[0].mean == pytest.approx(pilot["income"].mean())


def test_everything_done_to_a_table_is_said(run):
    table = visits(60, seed=1)
    table.loc[[3, 4], "Outcome"] = None
    table.loc[[10, 11, 12], "age"] = None
    table.loc[[10, 11, 12], "ward"] = ["1.1", "1.10", "A1"]
    table.loc[21, ["age", "ward", "Outcome"]] = [*table.loc[20, ["age", "ward"]], "other"]
    Path("t.csv").write_text("Visits in 2020\n" + table.to_csv(index=False))
    result = run("train", "t.csv", "--target", "outcome", "--text", "ward", *QUICK).result
    assert (result["n_samples"], result["n_skipped"], result["n_equal_rows"]) == (58, 2, 1)
    assert (result["set_aside"], result["imputed"]) == ({"visit": "identifier", "day": "date"}, {"age": 3})
    said = " ".join(result["notices"])
    for words in ("skipped as a title", "2 of 60", "'day' (date)", "'age' (3)", "differ in their target: 1"):
        assert words in said
    assert list(pd.read_csv("kernelpac-train/skipped.csv")["item"]) == [3, 4]


def test_predict_matches_names_keeps_text_and_gives_labels_as_written(run, model):
    new = visits(30, seed=2).query("ward != 'A1'")
    new[["ward", "visit", "age"]].rename(columns={"age": "AGE"}).assign(more=1).to_csv("t.csv", index=False)
    run("predict", model, "t.csv", "--id", "visit")
    written = read_text("kernelpac-predict/predictions.csv")
    assert list(written["item"]) == list(new["visit"])
    assert list(written["prediction"]) == list(new["Outcome"])


def test_predict_names_every_missing_column(run, model, bars):
    visits(9, seed=2).drop(columns="age").assign(ward="A1").rename(columns={"ward": "wards"}).to_csv(
        "t.csv", index=False
    )
    message = run("predict", model, "t.csv", "--quiet", code=2).err
    assert "t.csv: The model needs columns that the table lacks: 'age', 'ward' (is it 'wards'?)" in message
    assert "was fitted on a table" in run("predict", model, bars, code=2).err


def test_certify_remembers_the_target_and_knows_the_training_rows(run, model):
    visits(30, seed=3).iloc[:, ::-1].to_csv("fresh.csv", index=False)
    result = run("certify", model, "fresh.csv", "--json").result
    assert result["certificate"]["bound"] == pytest.approx(1 - 0.05 ** (1 / 30))
    assert result["notices"] == []
    visits(80, seed=0).iloc[::-1, ::-1].to_csv("old.tsv", sep="\t", index=False)
    assert "About 100%" in run("certify", model, "old.tsv", "--json").result["notices"][0]
    assert "The model reads column 'age'" in run("certify", model, "fresh.csv", "--target", "age", code=2).err


def test_a_table_without_a_header_goes_by_position(run, blobs):
    X, y = blobs
    np.savetxt("last.csv", np.column_stack([X, y]), "%g", ",")
    assert "last column is the target" in " ".join(run("train", "last.csv", *QUICK).result["notices"])

    np.savetxt("first.csv", np.column_stack([y, X]), "%.1f", ",")
    assert run("train", "first.csv", "--target", 0, "-o", "m", *QUICK).result["classes"] == ["0.0", "1.0"]
    np.savetxt("bare.csv", X, "%g", ",")
    for name in ("first", "bare"):
        run("predict", "m", f"{name}.csv", "-o", name)
        assert list(read_text(f"{name}/predictions.csv")["prediction"]) == [f"{label}.0" for label in y]
    np.savetxt("whole.csv", np.column_stack([y, X]), "%g", ",")
    assert run("certify", "m", "whole.csv", "--json").result["certificate"]["observed"] == 0
    assert "--target" in run("certify", "m", "bare.csv", code=2).err
    np.savetxt("narrow.csv", X[:, :2], "%g", ",")
    assert "the model takes 3" in run("predict", "m", "narrow.csv", code=2).err


def test_a_model_of_arrays_takes_a_table_of_numbers(run, blobs):
    X, y = blobs
    kernelpac.save(kernelpac.MarginSVC(random_state=0).fit(X, y), "m.kpac")
    pd.DataFrame(X, columns=list("abc")).assign(y=y).to_csv("t.csv", index=False)
    assert run("certify", "m.kpac", "t.csv", "--target", "y", "--json").result["certificate"]["observed"] == 0


def test_cluster_leaves_the_known_classes_out_and_scores_against_them(run, blobs):
    X, y = blobs
    table = pd.DataFrame(X * [1, 1e5, 1], columns=["a", "<b>$", "c"]).assign(kind=np.array(["x", "y"])[y])
    table.to_csv("t.csv", index=False)
    assert run("cluster", "t.csv", "-k", 2, "--target", "kind", "--json").result["accuracy"] == 1
    assert list(kernelpac.load("kernelpac-cluster/model.kpac").feature_names_in_) == ["a", "<b>$", "c"]
    assert "&lt;b&gt;$" in Path("kernelpac-cluster/report.html").read_text()
    run("predict", "kernelpac-cluster", "t.csv")
    predictions = pd.read_csv("kernelpac-predict/predictions.csv")["prediction"]
    assert list(predictions) == list(pd.read_csv("kernelpac-cluster/clusters.csv")["cluster"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("cells", "need", "labels"),
    [
        ("1 0 NA 1.0 1", "required", [1, 0, 1, 1]),
        ("007 7 007", "required", ["007", "7", "007"]),
        ("TRUE false ? TRUE true", "required", ["TRUE", "false", "TRUE", "TRUE"]),
        ("None mild None", "required", ["None", "mild", "None"]),
        ("1.1 1.10 1.1", "required", ["1.1", "1.10", "1.1"]),
        ("1.5 NA 2 1e3", "numeric", [1.5, 2.0, 1000.0]),
    ],
)
def test_targets_keep_their_spelling_and_lose_their_gaps(tmp_path, cells, need, labels):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"0.5,{cell}\n" for cell in cells.split()))
    data = read_for_fitting(settings("train", str(tmp_path / "t.csv"), "--target", "y"), labels=need)
    assert data.labels.tolist() == labels
    assert len(data) + len(data.skipped) == len(cells.split())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("content", "flags", "rows"),
    [
        (b"a;b\n1.234;5\n2.345;6\n", "--decimal ,", [[1234, 5], [2345, 6]]),
        (b"2001,2002\n5,3\n4,1\n", "--header --delimiter ,", [[5, 3], [4, 1]]),
        (b"x,7\n5,3\n4,1\n", "--no-header --text 0", [["x", 7], ["5", 3], ["4", 1]]),
        (b"a:b,c\n1:x\n2:y,z\n3:x,y,z\n", "--delimiter :", [[1, "x"], [2, "y,z"], [3, "x,y,z"]]),
        ("a\tb\nж\t1\nю\t2\n".encode("utf-32-le"), "--encoding utf-32-le", [["ж", 1], ["ю", 2]]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(run, content, flags, rows):
    Path("t.csv").write_bytes(content)
    assert flags.split()[0] in run("cluster", "t.csv", code=2).err
    data = read_for_fitting(settings("cluster", "t.csv", *flags.split()), labels="optional")
    assert data.rows.to_numpy().tolist() == rows


def test_a_sheet_is_picked_by_name(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name, seed in (("old", 0), ("new", 1)):
            visits(5, seed).to_excel(book, sheet_name=name, index=False)
    args = settings("cluster", str(tmp_path / "t.xlsx"), "--sheet", "new", "--id", "visit", "--text", "ward")
    assert read_for_fitting(args, labels="optional").items == list(visits(5, 1)["visit"])


def test_a_model_remembers_what_a_mark_meant_in_training(run):
    income = np.random.default_rng(0).integers(10_000, 90_000, 200)
    lines = [f"{value:,}\t{'high' if value > 50_000 else 'low'}".replace(",", ".") for value in income]
    Path("t.tsv").write_text("\n".join(["income\tkind", "1.234.567\thigh", *lines]))
    run("train", "t.tsv", "--target", "kind", "-o", "m", *QUICK)
    for name, cells in {"same": "12.345\n87.654", "other": "12345.5\n87654.5"}.items():
        Path(f"{name}.tsv").write_text(f"income\n{cells}\n")
        said = run("predict", "m", f"{name}.tsv", "-o", name).err
        assert list(read_text(f"{name}/predictions.csv")["prediction"]) == ["low", "high"]
        assert ("another decimal mark" in said) == (name == "other")
