"""Compressed tables and Parquet files."""

import bz2
import datetime
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kernelpac import load_table
from kernelpac.io.table import compressed, is_table_file, parquet

TEXT = "Survey\nname;x\nZoë;1,5\nAl;2,25\n".encode("cp1252")


def zipped(content, name="folder/table.csv", others=("README.txt", "__MACOSX/._table.csv")):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        for other in others:
            archive.writestr(other, "x")
    return buffer.getvalue()


PACKERS = {"t.csv.gz": gzip.compress, "T.TSV.BZ2": bz2.compress, "t.txt.xz": lzma.compress, "t.zip": zipped}


@pytest.mark.parametrize("name", PACKERS)
def test_a_compressed_table_is_read_within_the_limit(tmp_path, monkeypatch, name):
    (path := tmp_path / name).write_bytes(packed := PACKERS[name](TEXT))
    assert is_table_file(path)
    assert load_table(path).to_dict("list") == {"name": ["Zoë", "Al"], "x": [1.5, 2.25]}
    with monkeypatch.context() as patch:
        patch.setattr(compressed, "MAX_UNPACKED_BYTES", len(TEXT) - 1)
        with pytest.raises(ValueError, match="more than the limit"):
            load_table(path)
    path.write_bytes(packed[:-12])
    with pytest.raises(ValueError, match="damaged or cut short"):
        load_table(path)


@pytest.mark.parametrize("other", ["test.csv", "cats/1.png"])
def test_a_zip_with_more_than_a_table_is_not_claimed(tmp_path, other):
    (path := tmp_path / "t.zip").write_bytes(zipped(TEXT, others=[other]))
    assert not is_table_file(path)
    with pytest.raises(ValueError, match=r"holds table\.csv, .*Unpack it"):
        load_table(path)


def test_a_tar_archive_is_named(tmp_path):
    with tarfile.open(tmp_path / "t.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    with pytest.raises(ValueError, match="tar archive"):
        load_table(tmp_path / "t.tar.gz")


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "n": [1, None],
        "ok": [True, None],
        "code": ["007", None],
        "level": pa.array(["2", "3"]).dictionary_encode(),
        "price": [Decimal("0.10"), Decimal("19.99")],
        "day": [datetime.date(2024, 2, 1)] * 2,
        "vector": [[1, 2], [3]],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    table = load_table(path)
    assert is_table_file(path)
    assert table.iloc[0].tolist() == [1, True, "007", "2", 0.1, datetime.date(2024, 2, 1)]
    assert table.iloc[1].isna().tolist() == [True] * 3 + [False] * 3
    assert [dtype.kind for dtype in table.dtypes] == list("fbOOfO")
    assert table["level"].dtype == "category"
    assert "left out: 'vector'" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("index", "names"),
    [
        ([5, 3], ["x"]),
        (pd.Index(["a", "b"], name="who"), ["who", "x"]),
        (pd.date_range("2024", periods=2), ["date", "x"]),
    ],
)
def test_an_index_saved_by_pandas_is_a_column_if_it_means_something(tmp_path, index, names):
    pd.DataFrame({"x": [1.5, 2]}, index).to_parquet(tmp_path / "t")
    assert list(load_table(tmp_path / "t")) == names


def test_parquet_refusals(tmp_path, monkeypatch):
    pd.DataFrame({"x": np.zeros(10_000)}).to_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setattr(parquet, "MAX_UNPACKED_BYTES", 10 * path.stat().st_size)
    with pytest.raises(ValueError, match="more than the limit"):
        load_table(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"t\.parquet cannot be read: it is damaged or cut short"):
        load_table(path)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[parquet\]"'):
        load_table(path)
