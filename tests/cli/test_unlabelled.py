"""Training with items that have no label."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

import kernelpac


def test_images_that_the_table_leaves_out_are_used_on_request(run, bars, tmp_path):
    named = [(f"{kind}/{i}.png", kind) for kind in ("across", "down") for i in range(15)]
    pd.DataFrame(named, columns=["file", "label"]).to_csv("labels.csv", index=False)
    assert "unlabelled items" in run("train", bars, "--labels", "labels.csv", "--unlabelled").out
    result = kernelpac.train(bars, labels=tmp_path / "labels.csv", unlabelled=True, no_margin_bound=True)
    assert (len(result.data), len(result.data.unlabelled), len(result.data.skipped)) == (30, 20, 0)
    assert any("unlabelled" in assumption for assumption in result.certificate.assumptions)


def test_copies_of_labelled_images_are_left_out(bars, make_bars, tmp_path):
    more = make_bars(tmp_path / "more", 10, seed=5)
    shutil.copy(bars / "down" / "3.png", more / "again.png")
    result = kernelpac.train(bars, unlabelled=more, no_margin_bound=True)
    assert len(result.data.unlabelled) == 20
    assert any("copy a labelled one" in str(notice) for notice in result.notices)


def test_blank_targets_teach_the_kernel_unless_their_group_is_labelled(tmp_path):
    X, y = make_moons(1500, noise=0.06, random_state=0)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "site": np.arange(1500) % 1400, "moon": y})
    table["moon"] = table["moon"].astype(str).where(table.index < 60, "")
    table.to_csv(file := tmp_path / "moons.csv", index=False)
    result = kernelpac.train(file, target="moon", groups="site", unlabelled=True, no_margin_bound=True)
    assert len(result.data.unlabelled) == 1500 - 2 * 60
    assert "graph eigenvectors" in result.to_dict()["learned_features"]
    folder = result.save(tmp_path / "out")
    assert (kernelpac.predict(folder, file).table["prediction"].astype(int) == y).mean() > 0.99


def test_unlabelled_items_of_the_wrong_kind_are_refused(run, bars, blobs):
    np.save("rows.npy", blobs[0])
    np.save("labels.npy", blobs[1])
    refused = run("train", "rows.npy", "--labels", "labels.npy", "--unlabelled", bars, code=2)
    assert "--unlabelled an array with 3 columns" in refused.err
    assert "is a labelled one" in run("train", bars, "--unlabelled", code=2).err
    with pytest.raises(ValueError, match="cannot be used with unlabelled="):
        kernelpac.train(bars, unlabelled=True, max_error=0.1)
