"""Lists of choices, durations, dates, and what Parquet stores in its own way."""

import datetime

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac import TableFeatures, load_table
from kernelpac.checks.dates import dates_in_order
from kernelpac.columns.frames import as_pandas
from kernelpac.columns.kinds import is_date
from kernelpac.io.table import parquet

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
PAIRS = [*"1234", "1,2", "1,3", "1,4", "2,3", "2,4", "3,4"]


def written(tmp_path, sep=",", **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", sep=sep, index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("sep", "cells", "other"),
    [
        (",", ["2,11", "7", "4,1"], 3),
        (",", ["1,2,5", "7", "4", "2", "3,4"], 3),
        ("\t", ["2,11", "7", "4,1"], 0.25),
        (";", PAIRS, "0,25"),
    ],
)
def test_lists_of_choices_are_text(tmp_path, sep, cells, other):
    table = load_table(written(tmp_path, sep, tools=cells, x=other))
    assert table["tools"].tolist() == cells
    assert table["x"][0] in (3, 0.25)
    assert "list of choices" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("sep", "second", "other", "options"),
    [(",", "2,2", 1, {}), (",", "3", "10,05", {}), (";", "3", 1, {}), (",", "3", 1, {"decimal": ","})],
)
def test_a_decimal_comma_is_still_read(tmp_path, sep, second, other, options):
    assert load_table(written(tmp_path, sep, a=["1,5", second], b=other), **options)["a"][0] == 1.5


def clock(seconds):
    return [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds]


def test_durations_are_seconds_in_every_form(tmp_path):
    seconds = np.random.default_rng(0).integers(0, 200_000, 40)
    plain = pd.DataFrame({"lap": seconds})
    spans = pd.to_timedelta(seconds, unit="s")
    expected = TableFeatures().fit_transform(plain)
    for form in (spans, spans.as_unit("ms"), spans.astype(str), clock(seconds)):
        model = TableFeatures().fit(pd.DataFrame({"lap": form}))
        assert model.transform(plain) == pytest.approx(expected)
        assert model.transform(pd.DataFrame({"lap": form[:1]})) == pytest.approx(expected[:1])
    with pytest.raises(ValueError, match="'1:75:00' is not one"):
        model.transform(pd.DataFrame({"lap": ["1:75:00"]}))
    gappy = load_table(written(tmp_path, lap=[*clock(seconds), "n/a"], x=1))
    assert TableFeatures().fit(gappy).n_missing_ == {"lap": 1}
    log = pd.DataFrame({"at": clock(np.sort(seconds)), "x": seconds})
    assert TableFeatures().fit(log).set_aside_ == {"at": "identifier"}


def test_jobs_use_durations(tmp_path):
    rng = np.random.default_rng(1)
    seconds, x = rng.integers(0, 9000, 150), rng.normal(size=150)
    path = written(tmp_path, hold=clock(seconds), x=x, y=np.where(seconds > 4000, "long", "short"))
    assert kernelpac.spectrum(path).to_dict()["columns"] == ["hold", "x"]
    frame = pd.read_csv(path).assign(hold=pd.to_timedelta(seconds, unit="s"))
    fitted = kernelpac.train(frame, target="y")
    for new in (path, frame):
        assert (kernelpac.predict(fitted.model, new).table["prediction"] == frame["y"]).mean() > 0.9


def test_a_model_that_took_durations_for_categories_still_does(monkeypatch):
    table = pd.DataFrame({"slot": clock([60, 7200, 300] * 5)})
    with monkeypatch.context() as earlier:
        earlier.setattr("kernelpac.columns.kinds.holds_durations", lambda _: False)
        model = TableFeatures().fit(table)
    assert model.transform(table[:3]).tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("form", "start", "step"),
    [
        *((form, "2011-04-20", "D") for form in ("%b %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%d.%m.%y", "%d-%b")),
        *((form, "2011-04-20", "D") for form in ("%b-%d", "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "serial")),
        *((form, "2001-01-01", "MS") for form in ("%b-%y", "%B %Y", "%m/%Y", "%y-%b")),
        ("%b %y", "1964-01-01", "MS"),
        ("%m/%d/%y", "1972-01-01", "MS"),
    ],
)
def test_dates_are_sorted_however_they_are_written(form, start, step):
    days = pd.date_range(start, periods=90, freq=step)
    cells = (days - pd.Timestamp("1899-12-30")).days if form == "serial" else days.strftime(form)
    rows = np.arange(90)
    rows[[30, 31]] = 31, 30
    for order in (rows, rows[::-1]):
        _, _, found = dates_in_order(pd.DataFrame({"settle_date": cells[order]}))
        assert order[found].tolist() == list(range(90))


@pytest.mark.parametrize(
    "cells",
    [["1.2.3", "2.1.4"], ["10-20", "20-30"], ["May", "June"], ["2019", "2020"], ["lot 2019"], ["Mark 2"]],
)
def test_what_pandas_might_take_for_dates_is_not(cells):
    assert not is_date("kind", pd.Series(cells))


def test_a_serial_date_needs_its_name_and_its_size():
    serials = pd.Series([45_100, 45_007, 44_000])
    assert is_date("ShipDate", serials)
    assert not any(is_date(name, serials) for name in ("salary", "sales_to_date"))
    assert not is_date("days from due date", serials - 44_000)


def test_parquet_keeps_long_keys_and_far_dates(tmp_path):
    keys, far = [2**55 + 1, None, 2**55 + 2], datetime.datetime(9999, 12, 31)
    table = pa.table({"key": keys, "until": [far, datetime.datetime(1500, 1, 2), None]})
    pq.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    read = load_table(tmp_path / "t")
    assert list(map(int, read["key"].dropna())) == keys[::2]
    assert read["until"].dropna().dt.year.tolist() == [9999, 1500]
    assert dates_in_order(read[:2])[2].tolist() == [1, 0]
    polars = pytest.importorskip("polars")
    assert list(map(int, as_pandas(polars.DataFrame({"key": keys}))["key"].dropna())) == keys[::2]


def test_repeated_text_counts_towards_the_limit(tmp_path, monkeypatch):
    table = pa.table({"tags": [[1, 2]] * 500, "note": ["z" * 4000, None] * 250})
    pq.write_table(table, tmp_path / "t", row_group_size=200)
    monkeypatch.setattr(parquet, "MAX_UNPACKED_BYTES", 1_100_000)
    assert load_table(tmp_path / "t").shape == (500, 1)
    monkeypatch.setattr(parquet, "MAX_UNPACKED_BYTES", 900_000)
    with pytest.raises(ValueError, match="more than the limit"):
        load_table(tmp_path / "t")


def test_a_folder_of_parts_is_called_that(tmp_path):
    pq.write_to_dataset(pa.table({"site": ["a", "b"], "x": [1, 2]}), tmp_path, partition_cols=["site"])
    (tmp_path / "_SUCCESS").touch()
    with pytest.raises(ValueError, match="folder of Parquet files"):
        kernelpac.train(tmp_path, target="x")
    (tmp_path / "cat.png").touch()
    assert not parquet.holds_parquet_parts(str(tmp_path))
