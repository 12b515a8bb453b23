import datetime
import re
import sys
import zipfile

import pytest

from kernelpac import load_table
from kernelpac.io.table import workbook

openpyxl = pytest.importorskip("openpyxl")


@pytest.fixture
def save(tmp_path):
    def save(formats=(), **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            page = book.create_sheet(title)
            for row in rows:
                page.append(row)
            for cell, number_format in dict(formats).items():
                page[cell].number_format = number_format
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(old, content) for content in members.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(old, new, content))


def test_stored_values(save):
    rows = [["code", "day", "ok", "x", "typed"], [7, datetime.datetime(2024, 2, 1), True, 1.234, "2,5"]]
    path = save({"A2": "000"}, data=rows)
    for decimal in ("auto", ","):
        assert load_table(path, decimal=decimal).iloc[0].tolist() == ["007", "2024-02-01", True, 1.234, 2.5]


def test_sheets(save):
    path = save(first=[["a"], [1]], second=[["b"], [2]])
    frame = load_table(path)
    assert list(frame) == ["a"]
    assert "'second'" in frame.attrs["notes"][0]
    assert list(load_table(path, sheet="SECOND")) == list(load_table(path, sheet=2)) == ["b"]
    with pytest.raises(ValueError, match=r"no sheet 'third'.*'first', 'second'.*--sheet"):
        load_table(path, sheet="third")


def test_a_cover_sheet_is_passed_over(save):
    assert load_table(save(cover=[["Exported today"]], data=[["a", "b"], [1, 2], [3, 4]])).shape == (2, 2)


def test_a_table_away_from_the_corner(save):
    frame = load_table(save(data=[[], [None, "Title"], [None, "a", "b"], [None, 1, 2], [None, 3]]))
    assert frame.fillna(0).to_dict("list") == {"a": [1, 3], "b": [2, 0]}


def test_a_column_that_starts_late(save):
    frame = load_table(save(data=[["a", "b"], *[[1, 2]] * 300, [1, 2, 3]]))
    assert frame["Unnamed: 2"].dropna().to_dict() == {300: 3}


def test_a_formula_gives_its_saved_result_or_is_refused(save):
    path = save(data=[["a", "b"], *[[1, 2]] * 300, [4, "=A302*2"]])
    with pytest.raises(ValueError, match="cell B302 holds a formula"):
        load_table(path)
    rewrite(path, rb"</f><v ?(/>|></v>)", b"</f><v>8</v>")
    assert load_table(path).iloc[-1].tolist() == [4, 8]


def test_zeros_that_stand_in_for_results_are_refused(save):
    path = save(data=[["a", "b"], [1, "=A2*2"], [4, "=A3*2"]])
    rewrite(path, rb"</f><v ?(/>|></v>)", b"</f><v>0</v>")
    with pytest.raises(ValueError, match="cell B2 holds a formula whose result is not saved"):
        load_table(path)
    rewrite(path, b' fullCalcOnLoad="1"', b"")
    assert "never have been calculated" in load_table(path).attrs["notes"][0]


def test_a_wrong_declared_extent_loses_nothing(save):
    path = save(data=[["a", "b"], [1, 2], [3, 4]])
    rewrite(path, b'ref="A1:B3"', b'ref="A1:A1"')
    assert load_table(path).shape == (2, 2)


def test_damage(save):
    path = save(data=[["a"], [1]])
    rewrite(path, b"</sheetData>", b"")
    with pytest.raises(ValueError, match="damaged"):
        load_table(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="cut short"):
        load_table(path)


def test_limit_on_unpacked_size(save, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="more than the limit"):
        load_table(save(data=[["a"], [1]]))


def test_without_the_extra(save, monkeypatch):
    path = save(data=[["a"], [1]])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[xlsx\]"'):
        load_table(path)


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        (b"cat_x000D_", "cat"),
        (b"a_x000D_\nb_x0009_c", "a\nb\tc"),
        (b"a_x005F_x000D_", "a_x000D_"),
        (b"tile_x0001_y2", "tile_x0001_y2"),
    ],
)
def test_escapes_are_decoded(save, stored, text):
    path = save(data=[["label", "x"], ["HERE", 1], ["cat", 2]])
    rewrite(path, b"HERE", stored)
    assert load_table(path)["label"].tolist() == [text, "cat"]


def test_strict_open_xml(save):
    path = save(data=[["day", "label", "x"], [45323, "cat", 1.5]], formats={"A2": "yyyy-mm-dd"})
    rewrite(path, rb't="n"><v>45323', b't="d"><v>2024-02-01')
    rewrite(path, rb"<workbook ", b'<workbook conformance="strict" ')
    usual = rb"schemas\.openxmlformats\.org/(spreadsheetml|officeDocument)/2006"
    rewrite(path, usual, rb"purl.oclc.org/ooxml/\1")
    assert load_table(path).iloc[0].tolist() == ["2024-02-01", "cat", 1.5]
