"""`label` begins a new batch from an earlier model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

import kernelpac
from kernelpac.cli.main import main

KINDS = np.array(["ant", "bee", "cat", "dog"])


def batch(seed, n=400, n_kinds=3):
    """Two columns tell the kind, and eight are noise."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(n_kinds, size=n)
    rows = rng.normal(size=(n, 10))
    rows[:, :2] = 0.25 * rows[:, :2] + 2 * np.column_stack([kinds % 2, kinds // 2])
    return pd.DataFrame(rows, columns=list("abcdefghij")), KINDS[kinds]


def labelled(rows, truth, **options):
    return kernelpac.label(rows, lambda items: truth[items], **options)


def share_wrong(result, truth):
    return np.mean(result.table["label"] != truth)


@pytest.fixture(scope="module")
def trained():
    rows, truth = batch(0)
    return kernelpac.train(rows.assign(kind=truth), target="kind", no_margin_bound=True)


@pytest.mark.parametrize("form", ["result", "estimator", "folder", "file", "foreign", "no probabilities"])
def test_it_opens_with_the_models_guesses_and_certifies_nothing_by_them(trained, tmp_path, form):
    trained.save(tmp_path / "old")
    model = {
        "result": trained,
        "estimator": trained.model,
        "folder": tmp_path / "old",
        "file": tmp_path / "old" / "model.kpac",
        "foreign": LogisticRegression().fit(*batch(0)),
        "no probabilities": LinearSVC().fit(*batch(0)),
    }[form]
    rows, truth = batch(1)
    result = labelled(rows, truth, start_from=model, budget=0)
    assert share_wrong(result, truth) < 0.02
    assert result.certificate.bound == 1


def test_it_saves_a_quarter_of_the_answers(trained):
    rows, truth = batch(2)
    alone = labelled(rows, truth)
    helped = labelled(rows, truth, start_from=trained)
    assert share_wrong(helped, truth) <= helped.certificate.bound <= 0.05
    assert helped.certificate.n_answered <= 0.75 * alone.certificate.n_answered


def test_a_class_that_the_model_never_saw_is_learned(trained):
    rows, truth = batch(3, n_kinds=4)
    result = labelled(rows, truth, start_from=trained)
    assert share_wrong(result, truth) <= result.certificate.bound <= 0.05
    assert result.certificate.n_answered < 200


@pytest.mark.slow
@pytest.mark.parametrize("names", [KINDS, np.array(["w", "x", "y", "z"])])
def test_a_useless_model_costs_few_answers(names):
    rows, truth = batch(4)
    noise = np.random.default_rng(0).choice(names, len(rows))
    useless = LinearSVC().fit(batch(5)[0], noise)
    alone = labelled(rows, truth)
    result = labelled(rows, truth, start_from=useless)
    assert share_wrong(result, truth) <= result.certificate.bound <= 0.05
    assert result.certificate.n_answered <= 1.3 * alone.certificate.n_answered


def test_pictures_start_from_a_model_of_pictures():
    digits = load_digits()
    pictures = np.rint(digits.images * 255 / 16).astype(np.uint8)
    model = kernelpac.train(pictures[:400], labels=digits.target[:400], no_margin_bound=True)
    result = labelled(pictures[400:600], digits.target[400:600], start_from=model, budget=0)
    # Guesses of like pictures correct each other, so a few differ from the model's own.
    assert np.mean(result.table["label"] == model.model.predict(pictures[400:600])) > 0.95
    with pytest.raises(ValueError, match="is a table, but the model was fitted on images"):
        labelled(*batch(1), start_from=model)


def test_models_of_other_data_or_without_classes_are_refused(trained):
    rows, truth = batch(1)
    with pytest.raises(ValueError, match="holds images, but the model was fitted on a table"):
        labelled(np.zeros((400, 8, 8), np.uint8), truth, start_from=trained)
    with pytest.raises(ValueError, match="lacks"):
        labelled(rows.drop(columns="a"), truth, start_from=trained)
    with pytest.raises(ValueError, match="no classes to start from"):
        labelled(rows, truth, start_from=LinearRegression().fit(rows, rows["a"]))
    with pytest.raises(ValueError, match="result of label holds no model"):
        labelled(rows, truth, start_from=labelled(rows, truth, budget=0))
    with pytest.raises(ValueError, match="only with start_from"):
        labelled(rows, truth, pretrained="someone/network")


def test_the_command_takes_a_folder_of_results_and_a_table_in_another_order(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kernelpac.jobs.labelling.server.serve", lambda *_, **__: None)
    trained.save("old")
    rows, truth = batch(1)
    rows.iloc[:, ::-1].to_csv("new.csv", index=False)
    assert main(["label", "new.csv", "--start-from", "old", "-o", "work"]) == 0
    assert np.mean(pd.read_csv("work/labels.csv")["label"] != truth) < 0.02
