import csv
import errno
import os

import numpy as np
import pandas as pd
import pytest

from kernelpac.io import csv_output
from kernelpac.io.atomic import atomic_write
from kernelpac.io.csv_output import write_csv, write_table


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    path = tmp_path / "result.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)), atomic_write(path, "w") as file:
        file.write("new")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_errors_name_the_target_and_not_the_temporary_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"result\.json"), atomic_write(tmp_path / "no/result.json"):
        pass


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_permissions_are_those_of_an_ordinary_write(tmp_path):
    for name in ("ordinary", "private"):
        (tmp_path / name).write_text("")
    (tmp_path / "private").chmod(0o600)
    for name in ("new", "private"):
        with atomic_write(tmp_path / name, "wb") as file:
            file.write(b"data")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def read_back(tmp_path, value):
    write_csv(tmp_path / "a.csv", [value], [[value]])
    with open(tmp_path / "a.csv", newline="", encoding="utf-8") as file:
        (header,), (cell,) = csv.reader(file)
    assert header == cell
    return cell


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\r=1", "-x.png"])
def test_formulas_stay_text(tmp_path, text):
    assert read_back(tmp_path, text) == "'" + text


@pytest.mark.parametrize(
    "value", [-1, "-1", "+1", "-2.5e-3", "-", np.float32(-0.1), -np.inf, True, "", 'é, "a";\r\nb', "a\rb"]
)
def test_everything_else_stays_as_it_is(tmp_path, value):
    assert read_back(tmp_path, value) == str(value)


def test_a_file_name_that_is_not_unicode_is_escaped(tmp_path):
    assert read_back(tmp_path, "caf\udce9.jpg") == "caf\\udce9.jpg"


TEXTS = ["=1", " \n@a", "\t", "＋x", "-1", "-", "", "a,b", 'a"', "a;b", "a\nb", "a\0=b", "caf\udce9", "plain"]
COLUMNS = [
    *(pd.Series(["a", text, "b", "c", text], dtype=object) for text in TEXTS),
    pd.Series([0.0, -0.0, np.nan, -np.inf, 1e-7, 1e22, 1 / 3]),
    pd.Series([0.1, -2.5], dtype=np.float32),
    pd.Series([-3, 2**62]),
    pd.Series([True, False]),
    pd.Series([1, 1.0, True, None, "-x", np.float32(-0.1), np.str_("=a"), (1, 2)], dtype=object),
    pd.Series([-1, None], dtype="Int64"),
    pd.Series([0.1, None], dtype="Float32"),
    pd.Series(["=a", "b", "c", None], dtype="string"),
    pd.Series(["=a", "b", None], dtype="category"),
    pd.Series(pd.to_datetime(["2020-01-02", None])),
    pd.Series(pd.to_timedelta([-1, 1], unit="h")),
    pd.Series([], dtype=float),
]


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("width", [1, 3])
def test_a_table_is_written_as_its_rows_are(tmp_path, monkeypatch, column, width):
    monkeypatch.setattr(csv_output, "_BATCH_ROWS", 3)
    table = pd.concat([column] * width, axis=1, keys=["=name"] * width)
    write_table(tmp_path / "table.csv", table, excel=width > 1)
    write_csv(tmp_path / "rows.csv", table.columns, table.itertuples(index=False), excel=width > 1)
    assert (tmp_path / "table.csv").read_bytes() == (tmp_path / "rows.csv").read_bytes()
