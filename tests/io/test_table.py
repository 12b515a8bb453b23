import gzip

import numpy as np
import pandas as pd
import pytest

from kernelpac import load_table
from kernelpac.io.table import find_column, is_table_file
from kernelpac.io.table.text import MAX_COLUMNS

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, **options)

    return read


def assert_holds(frame, columns):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(columns), check_exact=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.2%", "50 %", "0", "-7%"], [0.012, 0.5, 0, -0.07]),
        (["1,234,567", "1,000", "12"], [1234567, 1000, 12]),
        (["1.234,5", "2.000", "1,5"], [1234.5, 2000, 1.5]),
        (["1 234,5", "2\u202f000", "3'000"], [1234.5, 2000, 3000]),
        (["12,34,567.5", "1"], [1234567.5, 1]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["−1.5", "+2", ".5", "1E-05", "inf"], [-1.5, 2, 0.5, 1e-5, np.inf]),
        (["0.000000000000000000001234", "0.30000000000000004"], [1.234e-21, 0.1 + 0.2]),
        (["1", "", "", "", "NA", "NA", "2"], [1, NAN, NAN, NAN, NAN, NAN, 2]),
        (["1", "n/a", "?", "-", "NULL", "#DIV/0!", "None", "2"], [1, *[NAN] * 6, 2]),
        (["EU", "NA", "None", "null", ""], ["EU", "NA", "None", "null", NAN]),
        (["NA", "None"], ["NA", "None"]),
        (["+", "-"], ["+", "-"]),
        (["12", "007"], ["12", "007"]),
        (["01.5", "2"], [1.5, 2]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["9007199254740993", ""], ["9007199254740993", NAN]),
        (["123456789012345678901234", "1"], ["123456789012345678901234", "1"]),
        (["TRUE", "false"], [True, False]),
        (["01.02.2024", "3.4.2024"], ["01.02.2024", "3.4.2024"]),
        (["0", "1", "2", "3+"] * 3, ["0", "1", "2", "3+"] * 3),
        (['"a;b"', '"two\nlines"', '5" pipe', '"say ""hi""" '], ["a;b", "two\nlines", '5" pipe', 'say "hi"']),
    ],
)
def test_cells(read, cells, expected):
    frame = read("x;n\n" + "".join(f"{cell};7\n" for cell in cells))
    assert_holds(frame, {"x": expected, "n": 7})


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("x\n1.234\n2.500\n", {}, {"x": [1.234, 2.5]}),
        ("x\n1,5\n2\n", {"decimal": ","}, {"x": [1.5, 2]}),
        ("name\nSmith, Al\nLee\nKim\n", {}, {"name": ["Smith, Al", "Lee", "Kim"]}),
        ("a;b\n1,234;0,5\n", {}, {"a": [1.234], "b": [0.5]}),
        ("a;b\n1.234;0,5\n", {}, {"a": [1234], "b": [0.5]}),
        ("a;b\n1,234;x\n", {"decimal": "."}, {"a": [1234], "b": ["x"]}),
        ("a;b\n1,234;x\n", {"decimal": ","}, {"a": [1.234], "b": ["x"]}),
        ("1,5;2,5\n3,5;4,5\n", {}, {"0": [1.5, 3.5], "1": [2.5, 4.5]}),
        ("1,a;b\n2,c;d\n", {"delimiter": ","}, {"0": [1, 2], "1": ["a;b", "c;d"]}),
        (" 1.5   2\n-3.5  14 \n", {}, {"0": [1.5, -3.5], "1": [2, 14]}),
        ("a,b,c\n1,2,x\n3,4,y\nTotal,6,\n", {}, {"a": [1, 3], "b": [2, 4], "c": ["x", "y"]}),
        ("a,b\n--,-\n1,2\n", {}, {"a": [1], "b": [2]}),
        ("a:b\n1:2\n", {"delimiter": ":"}, {"a": [1], "b": [2]}),
        (",a\n0,5\n1,6\n", {}, {"Unnamed: 0": [0, 1], "a": [5, 6]}),
        ("a,a,a.1\n1,2,3\n", {}, {"a": [1], "a.2": [2], "a.1": [3]}),
        ("a,b\n1,2,\n3,4,\n5,6\n", {}, {"a": [1, 3, 5], "b": [2, 4, 6]}),
        ("0,1,2\n5,3,9\n2,8,1\n", {}, {"0": [5, 2], "1": [3, 8], "2": [9, 1]}),
        ("land,2019,2020\nfr,5,3\n", {"header": True}, {"land": ["fr"], "2019": [5], "2020": [3]}),
        ("a,b\nc,d\n", {"header": False}, {"0": ["a", "c"], "1": ["b", "d"]}),
        ("y,n\nn,n\ny,y\n", {}, {"0": ["y", "n", "y"], "1": ["n", "n", "y"]}),
        ("Survey,,\nBy:,Al,\n\na,b,c\n1,2,3\n4,5,6\n", {}, {"a": [1, 4], "b": [2, 5], "c": [3, 6]}),
        ("a,b\n1.50,2\nx,3\n", {"text_columns": ["A"]}, {"a": ["1.50", "x"], "b": [2, 3]}),
        ("a,b\n猫,1\n".encode("utf-16-be"), {"encoding": "utf-16-be"}, {"a": ["猫"], "b": [1]}),
        ("\ufeffa,b\n猫,1\n".encode("utf-16-be"), {}, {"a": ["猫"], "b": [1]}),
        ("a,b\n猫,1\n".encode("utf-32"), {}, {"a": ["猫"], "b": [1]}),
        ("a,b\nŁódź,1\n".encode("cp1250"), {"encoding": "cp1250"}, {"a": ["Łódź"], "b": [1]}),
    ],
)
def test_layouts(read, content, options, columns):
    assert_holds(read(content, **options), columns)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n\n3,oops\n4,5\n6,7\n", {}, "line 4 has 'oops' in column 'b'.*Correct the cell"),
        ('a,b\n"x\ny",2\nz,3\nw,<4\n', {}, "line 5 has '<4'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", {}, "line 3 has 2 cells where the table has 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "line 3 has 3 cells.*quotes"),
        ("a,b\n1,5,2\n3,5,4\n6,5,7\n", {}, "line 1 has 2 cells"),
        ("a,b,,\n1,2,,\n3,5,4,,\n6,7,,\n", {}, "line 3 has 5 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "line 2 .* quote"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', {}, "line 2 .* quote"),
        ('a,b\n"1,234",1\n5,2\n', {}, "line 2 has '1,234'.*--decimal"),
        ("a;b\n1.234;1\n5;2\n", {}, "line 2 has '1.234'.*--decimal"),
        ("x\n1,5\n2,5\n", {}, "one number or two cells.*--decimal"),
        ("a;b\n1,5;1\n2,5;1\n3.5;1\n", {}, "line 4 has '3.5'.*--decimal"),
        ("a,b\n5%,1\n7,2\n", {}, "line 3 has '7'.*one unit"),
        ("2019,2020\n5,3\n8,1\n", {}, "line 1 may be a header or data.*--no-header"),
        ("oops,7\n5,3\n8,1\n", {}, "line 1 may be a header or data.*'oops'"),
        ("a,b\né,1\nü,2\n".encode() + b"\xff,3\n", {}, "line 4 is not valid utf-8.*--encoding"),
        (b"\xef\xbb\xbfa,b\n\xe9,1\n", {}, "line 2 is not valid utf-8.*--encoding"),
        (b"a,b\n\x81,1\n", {}, "line 2 is not valid utf-8.*--encoding"),
        ("a,b\né,1\n".encode("utf-16")[:-1], {}, "line 2 is not valid utf-16.*--encoding"),
        ("a,b\né,1\n".encode("utf-16-le"), {}, "UTF-16 without a byte-order mark.*--encoding"),
        ("名,数\n猫,1\n".encode("utf-16-be"), {}, "UTF-16 without a byte-order mark.*--encoding"),
        ("a,b\n1,2\n", {"encoding": "klingon"}, "not an encoding"),
        ("a,b\n1,2\n", {"delimiter": "ab"}, "one character"),
        ("a,b\n1,2\n", {"sheet": "x"}, "not a workbook"),
        ("age,b\n1,2\n", {"text_columns": ["agee"]}, "Did you mean 'age'"),
        ("", {}, "empty"),
        ("\n,,\n \n", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (bytes(range(256)), {}, "binary"),
        (gzip.compress(gzip.compress(b"a,b\n1,2\n", mtime=0), mtime=0), {}, "twice. Unpack"),
        (b"\xd0\xcf\x11\xe0", {}, "Save it as plain xlsx"),
        pytest.param("1," * MAX_COLUMNS + "1\n", {}, "limit of 100,000", id="too wide"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=f"table.csv cannot be read: .*{message}"):
        read(content, **options)


def test_what_comes_late_in_a_long_file_still_counts(read):
    start = "a,b\n" + "1,2\n" * 25_000
    assert read(start + "007,2.5\n").iloc[-1].tolist() == ["007", 2.5]
    with pytest.raises(ValueError, match="line 25002 has 1 cell "):
        read(start + "1\n")
    with pytest.raises(ValueError, match="line 25003 has 'x'"):
        read(start + "\n1,x\n")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("My survey\na,b\n1,2\n", "Line 1 is skipped as a title: 'My survey'"),
        ("1,2\n3,4\n", "No header"),
        ("a,b\nx,y\n", "--no-header"),
        ("a,b\nx,1\nTotal,1\n", "Line 3 ('Total')"),
        ("a,b\né,1\n".encode("cp1252"), "Windows-1252"),
    ],
)
def test_guesses_are_noted(read, content, note):
    (only,) = read(content).attrs["notes"]
    assert note in only


def test_a_clean_file_has_no_notes(read):
    assert read("a,b\n1,x\n").attrs["notes"] == []


@pytest.mark.parametrize("name", ["pima", "ring", "spambase"])
def test_headerless_data_sets(shared_data, name):
    path = shared_data / "tables" / f"{name}.csv"
    expected = pd.read_csv(path, header=None, skipinitialspace=True).rename(columns=str)
    pd.testing.assert_frame_equal(load_table(path), expected)


def test_is_table_file(tmp_path):
    for name in ("a.CSV", "b.xlsx", "c.npy"):
        (tmp_path / name).touch()
    (tmp_path / "folder.csv").mkdir()
    assert sorted(path.name for path in tmp_path.iterdir() if is_table_file(path)) == ["a.CSV", "b.xlsx"]


COLUMNS = pd.DataFrame(columns=["Age", "0", "kg", "KG", "Species"])


@pytest.mark.parametrize(
    ("wanted", "name"),
    [("KG", "KG"), (" age ", "Age"), ("0", "0"), (0, "0"), ("2", "kg"), ("-2", "KG"), ("Last", "Species")],
)
def test_find_column(wanted, name):
    assert find_column(COLUMNS, wanted) == name


@pytest.mark.parametrize(
    ("wanted", "message"),
    [("speceis", "Did you mean 'Species'.*'Age', '0'"), ("Kg", "several"), ("5", "from 0 to 4")],
)
def test_find_column_refuses(wanted, message):
    with pytest.raises(ValueError, match=message):
        find_column(COLUMNS, wanted)
