"""Each job gives the same result from Python and from the shell, and from data in memory."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kernelpac

QUICK = {"no_margin_bound": True}


@pytest.fixture
def table(run, blobs):
    X, y = blobs
    frame = pd.DataFrame(X.round(5), columns=list("abc")).assign(
        ward=np.array(["x", "y", "z"])[np.arange(60) % 3], who=np.arange(60) // 2, y=y
    )
    frame.loc[3, "a"] = np.nan
    frame[:40].to_csv("t.csv", index=False)
    frame[40:].to_csv("new.csv", index=False)
    return frame[:40]


def but_for_names(result):
    return {key: value for key, value in result.to_dict().items() if key not in ("data", "model")}


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("train t.csv --target y --groups who", {"target": "y", "groups": "who"}),
        ("train bars --no-margin-bound --seed 3", {"seed": 3, **QUICK}),
        ("predict m new.csv --id who", {"id": "who"}),
        ("certify m new.csv --confidence 0.9", {"confidence": 0.9}),
        ("cluster bars -k 2 --export copy", {"k": 2, "export": "copy"}),
        ("spectrum t.csv --ignore who --standardize", {"ignore": "who", "standardize": True}),
        ("regress t.csv --target b --draws 8", {"target": "b", "draws": 8}),
    ],
)
def test_a_job_gives_the_files_of_its_command(run, bars, capsys, command, options):
    shutil.copytree(bars, "bars")
    name, *words = command.split()
    if words[0] == "m":
        kernelpac.train("t.csv", target="y", groups="who", **QUICK).save("m")
    printed = run(name, *words, "-o", "shell", "--json").result
    before = sorted(os.listdir())
    result = getattr(kernelpac, name)(*words[: 1 + (words[0] == "m")], **options)
    assert (capsys.readouterr(), sorted(os.listdir())) == (("", ""), before)
    assert result.to_dict() == printed == json.loads(Path("shell/result.json").read_text())

    assert result.save("python") == Path("python")
    shell, python = (
        {f.relative_to(top): f.read_bytes() for f in top.rglob("*") if f.is_file() and f.suffix != ".html"}
        for top in (Path("shell"), Path("python"))
    )
    assert python == shell
    assert "&lt;h1" in result._repr_html_()
    if result.table is not None:
        written = pd.read_csv(f"shell/{next(iter(result.tables))}", dtype=str)
        assert result.table.map(str).to_dict("list") == written.to_dict("list")


def test_a_frame_of_either_kind_gives_the_result_of_its_file(table):
    expected = but_for_names(kernelpac.train("t.csv", target="y", groups="who", **QUICK))
    untouched = table.copy()
    for frame in (table, table.set_axis(table.index[::-1]), pl.read_csv("t.csv")):
        assert but_for_names(kernelpac.train(frame, target="y", groups="who", **QUICK)) == expected
    apart = kernelpac.train(table.drop(columns=["y", "who"]), labels=table["y"], groups=table["who"], **QUICK)
    assert apart.certificate.to_dict() == expected["certificate"]
    pd.testing.assert_frame_equal(table, untouched)


def test_truth_values_stay_truth_values(table):
    result = kernelpac.train(table.assign(y=table["y"] == 1), target="y", **QUICK)
    assert kernelpac.predict(result, table).table["prediction"].tolist() == (table["y"] == 1).tolist()


def test_images_in_memory_get_the_safeguards_of_a_folder(run, make_bars):
    make_bars(Path("data"), 12, seed=1)
    shutil.copy("data/down/0.png", "data/down/again.png")
    folder, expected = kernelpac.load_images("data"), kernelpac.train("data", **QUICK)
    mixed = [np.kron(image, np.ones((1 + at % 2,) * 2, np.uint8)) for at, image in enumerate(folder.images)]
    assert expected.to_dict()["n_copies"] == kernelpac.cluster(mixed, k=2).to_dict()["n_copies"] == 1
    assert kernelpac.train(folder, **QUICK).certificate == expected.certificate
    for images in (folder.images, folder.paths, np.stack(list(folder.images))):
        assert kernelpac.train(images, labels=folder.labels, **QUICK).certificate == expected.certificate


def test_a_model_has_the_same_safeguards_in_every_form(table):
    result = kernelpac.train(table, target="y", groups="who", **QUICK)
    kernelpac.save(result.model, "own.kpac")
    models = (result, result.model, result.save("m"), "own.kpac", kernelpac.load("m/model.kpac"))
    found = [kernelpac.certify(model, table, confidence=0.9) for model in models]
    assert all(but_for_names(each) == but_for_names(found[0]) for each in found)
    assert any(isinstance(notice, kernelpac.OverlapWarning) for notice in found[0].notices)
    assert result.model.confidence == 0.95


def test_notices_and_refusals_speak_of_the_jobs_options(table):
    (notice,) = [n for n in kernelpac.regress(table, target="b", draws=8).notices if n.option == "draws"]
    assert isinstance(notice, kernelpac.NotConvergedWarning)
    assert "raise draws=" in str(notice)
    assert pickle.loads(pickle.dumps(notice)).option == "draws"
    with pytest.raises(kernelpac.InputError, match="predict with target=") as refusal:
        kernelpac.train(table)
    assert refusal.value.option == "target"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"labels": [0, 1]}, "one value for each row"),
        ({"labels": np.arange(40) % 2, "target": "y"}, "both give the labels"),
        ({"target": "y", "confidence": 95}, "such as 0.95"),
        ({"target": "y", "features": "edges"}, "gradients"),
    ],
)
def test_a_bad_option_is_refused(table, options, words):
    with pytest.raises(ValueError, match=words):
        kernelpac.train(table, **options)


def test_an_unknown_option_is_refused(table):
    with pytest.raises(TypeError, match="tagret"):
        kernelpac.train(table, tagret="y")
