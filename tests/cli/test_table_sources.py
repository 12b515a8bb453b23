"""Jobs on Parquet files, Arrow-backed frames and sparse matrices, and their files in Excel."""

import codecs
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import kernelpac
from kernelpac.io.arrays import load_array

QUICK = {"no_margin_bound": True}


@pytest.fixture(scope="module")
def birds():
    rng, n = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "island": rng.choice(["Biscoe", "Dream", None], n),
            "mass": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n).round(4)),
            "eggs": pd.array(rng.choice([1, 2, 3, None], n), "Int64").astype(float),
            "ringed": pd.array(rng.choice([True, False, None], n), "boolean"),
            "nest": pd.Categorical(rng.choice(["1", "5", None], n)),
        }
    )
    return table.assign(species=np.where(table["mass"] > 0, "Adélie", "Gentoo"))


@pytest.fixture(scope="module")
def expected(birds):
    return kernelpac.predict(kernelpac.train(birds, target="species", **QUICK), birds).table


def as_arrow(table):
    arrow = pa.Table.from_pandas(table)
    return arrow.set_column(2, "eggs", arrow["eggs"].cast(pa.int64()))


def arrow_backed(table):
    return as_arrow(table).to_pandas(types_mapper=pd.ArrowDtype).set_axis(table.index[::-1])


def parquet_file(table):
    table.to_parquet("birds.parquet")
    return "birds.parquet"


@pytest.mark.parametrize("form", [as_arrow, arrow_backed, parquet_file])
def test_every_form_of_a_table_gives_the_same_model(run, birds, expected, form):
    result = kernelpac.train(form(birds), target="species", **QUICK)
    pd.testing.assert_frame_equal(kernelpac.predict(result, form(birds)).table, expected)
    assert kernelpac.certify(result, birds).to_dict()["n_overlap"] == len(birds)


def test_estimators_take_arrow_backed_frames(birds):
    def scores(table):
        X, model = table.drop(columns="species"), kernelpac.TableFeatures()
        model = kernelpac.MarginSVC(preprocessor=model, random_state=0).fit(X, table["species"])
        return model.decision_function(X)

    np.testing.assert_array_equal(scores(arrow_backed(birds)), scores(birds))


def test_a_column_of_lists_is_named():
    table = pa.table({"x": [1, 2], "vector": [[1], [2]]}).to_pandas(types_mapper=pd.ArrowDtype)
    with pytest.raises(ValueError, match="Column 'vector' holds list"):
        kernelpac.spectrum(table)


def test_csv_files_are_marked_for_excel_only_on_request(run, birds):
    birds.to_csv("birds.csv.gz", index=False)
    run("train", "birds.csv.gz", "--target", "species", "--no-margin-bound", "-o", "m")
    run("predict", "m", "birds.csv.gz", "-o", "plain")
    run("predict", "m", "birds.csv.gz", "-o", "marked", "--excel")
    plain = Path("plain/predictions.csv").read_bytes()
    assert plain.startswith(b"item,")
    assert "Adélie".encode() in plain
    assert Path("marked/predictions.csv").read_bytes() == codecs.BOM_UTF8 + plain


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_a_sparse_file_is_read_as_its_matrix(tmp_path, layout):
    dense = np.triu(np.arange(12.0).reshape(3, 4))
    sparse.save_npz(tmp_path / "x.npz", sparse.csr_array(dense).asformat(layout))
    np.testing.assert_array_equal(load_array(tmp_path / "x.npz"), dense)


def test_jobs_take_sparse_matrices(run, blobs):
    X, y = np.maximum(blobs[0], 0), blobs[1]
    sparse.save_npz("x.npz", sparse.csr_matrix(X))
    expected = kernelpac.train(X, labels=y, **QUICK)
    for data in ("x.npz", sparse.csc_array(X)):
        assert kernelpac.train(data, labels=y, **QUICK).certificate == expected.certificate
        assert kernelpac.predict(expected, data).table["prediction"].tolist() == y.tolist()


@pytest.mark.parametrize("shape", [(10**6, 10**4), (10, 10**6)])
def test_a_sparse_matrix_past_the_limits_is_refused(run, shape):
    sparse.save_npz("x.npz", matrix := sparse.coo_array(([1.0], ([0], [0])), shape))
    for data in ("x.npz", matrix):
        with pytest.raises(ValueError, match=f"sparse matrix of {shape[0]:,} × .*limit"):
            kernelpac.spectrum(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": "csr", "indices": [0, 10**6]}, "cannot be read"), ({}, "scipy.sparse.save_npz")],
)
def test_a_faulty_sparse_file_is_refused(tmp_path, change, message):
    parts = {"data": [1.0, 2.0], "indices": [0, 1], "indptr": [0, 1, 2], "shape": [2, 2]}
    np.savez(tmp_path / "x.npz", **parts | change)
    with pytest.raises(ValueError, match=message):
        load_array(tmp_path / "x.npz")
