"""Rows far below those that decide the layout, and the two steps of `open_table`."""

import pytest

from kernelpac.io.table import load_table, open_table

ROWS = "1,0.25,red\n2,-7.125,blue\n" * 150


@pytest.fixture
def path(tmp_path):
    return tmp_path / "long.csv"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("007,1,red", ["007", 1, "red"]),
        ("3,0.30000000000000004,é ", [3, 0.1 + 0.2, "é"]),
        ('9007199254740993,1,"a,\nb"', [9007199254740993, 1, "a,\nb"]),
        (",,", [1, 0.25, "red"]),
    ],
)
def test_a_late_row_is_read_by_the_same_rules(path, line, expected):
    path.write_text(f"Title\nn,x,colour\n{ROWS}{line}\n{ROWS}", encoding="utf-8")
    assert load_table(path).iloc[300].tolist() == expected


@pytest.mark.parametrize("line", ["3,1", "3,1,red,x", "x,1,red", "3,True,red", '3,1,"red'])
def test_a_late_fault_is_refused_with_its_line(path, line):
    path.write_text(f"Title\nn,x,colour\n{ROWS}{line}\n{ROWS}" + '3,1,"red"\n')
    with pytest.raises(ValueError, match="line 303 "):
        load_table(path)


def test_remembered_decimal_marks_replace_the_guess(path):
    path.write_text("a;b\n1,5;x\n2,25;y\n")
    table = open_table(path)
    assert table.names == ["a", "b"]
    assert table.head(1).iloc[0].tolist() == ["1,5", "x"]
    decimals = table.read().attrs["decimals"]
    assert decimals == {"a": ","}
    path.write_text("a,b\n1.234,x\n2.500,y\n")
    assert open_table(path).read()["a"].tolist() == [1.234, 2.5]
    assert open_table(path).read(decimals=decimals)["a"].tolist() == [1234, 2500]


def test_in_very_long_lines_text_keeps_what_is_a_gap_among_numbers(path):
    numbers = ",".join(["0.123456789"] * 1000)
    header = ",".join(["country", "size", *(f"gene_{at}" for at in range(1000))])
    path.write_text(f"{header}\nNA,1.5,{numbers}\nDE,NA,{numbers}\nFR,2.5,{numbers}\n")
    table = load_table(path)
    assert table["country"].tolist() == ["NA", "DE", "FR"]
    assert table["size"].isna().tolist() == [False, True, False]
