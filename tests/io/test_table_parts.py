"""Files that hold more than one header line and one table."""

import pytest

from kernelpac import load_table

NUMBERS = "month,x,y\n" + "".join(f"{200100 + n},{n / 4},{n % 7}\n" for n in range(1, 13))
NAMED = "name,x,y\n" + "".join(f"p{n},{n / 4},{n % 7}\n" for n in range(12))
WORDS = "name,town,job\n" + "".join(f"p{n},t{n % 3},j{n % 5}\n" for n in range(12))
DATED = "".join(f"2024-03-{n:02},{n}.5,{n}.25,{n % 4},7{n}\n" for n in range(1, 9))


@pytest.fixture(params=["csv", "padded csv", "xlsx"])
def read(request, tmp_path):
    """Read text as it is, as a spreadsheet would export it, and as a sheet."""

    def read(text, **options):
        rows, path = [line.split(",") for line in text.splitlines()], tmp_path / "table"
        if request.param == "xlsx":
            book = pytest.importorskip("openpyxl").Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        else:
            width = max(map(len, rows)) * (request.param != "csv")
            path.write_text(
                "".join(",".join(row + [""] * (width - len(row))) + "\n" for row in rows), "utf-8"
            )
        return load_table(path, **options)

    return read


@pytest.mark.parametrize(
    ("first", "rest", "what"),
    [
        (NUMBERS, f"\nEach year\n{NUMBERS}\nEnd of data\n", "another table"),
        (NUMBERS, f"Each year\n{NUMBERS}", "another table"),
        (NUMBERS, f"\n{NUMBERS}", "another table"),
        (NUMBERS, "\nAnnual\nyear,a,b,c,d\n" + "2001,1,2,3,4\n" * 40, "another table"),
        (NUMBERS, "\nyear,mean\n2001,1.5\n2002,2.5\n", "another table"),
        (NAMED, "\nsite,depth,flow,kind\n" + "s,1,2,k\n" * 40, "another table"),
        (WORDS, f"\nSecond wave\n{WORDS}", "another table"),
        (NUMBERS, "\nCopyright 2024, A. Person\n", "a footer"),
        (NUMBERS, "Figures are provisional\n", "a footer"),
        (NAMED, "Source: the survey\n* rounded up\n", "a footer"),
        (NAMED, "\nNotes\nAll in cm\nExported:,2024\n", "a footer"),
        (WORDS, "\n(12 rows affected)\n", "a footer"),
    ],
)
def test_the_first_table_is_read_and_the_rest_is_named(read, first, rest, what):
    table = read(f"My title\n\n{first}{rest}")
    assert table.equals(read(first))
    line, count = 16 + rest.startswith("\n"), len([line for line in rest.splitlines() if line])
    (note,) = [note for note in table.attrs["notes"] if what in note]
    assert f"above line {line} " in note
    assert f" {count} line" in note


@pytest.mark.parametrize(
    "text",
    [
        NUMBERS + "\n200201,1,2\n",
        NUMBERS.replace("\n", "\n\n") + "200201,1,2\n",
        NAMED + "\nNew York,,4\n",
        NAMED + "New York,,\n",
        NAMED + "\nNew York,NA,NA\n",
        WORDS + "\nAl Smith,Old Town,cook\n",
        NAMED + "\nBo,,\n",
    ],
)
def test_a_real_row_after_a_blank_line_or_with_gaps_is_kept(read, text):
    assert len(read(text)) == 13


@pytest.mark.parametrize(
    "rest", ["\nSecond half\n200201,1,2\n200202,3,4\n", "\n200201,oops,2\n200202,3,4\n", "\nno month,1,2\n"]
)
def test_rows_that_may_belong_to_the_table_are_never_cut_off(read, rest):
    with pytest.raises(ValueError, match="line 15 "):
        read(NUMBERS + rest)


def test_a_header_repeated_by_joining_files_is_named(read):
    with pytest.raises(ValueError, match=r"line 14 .* repeats the header"):
        read(NUMBERS + NUMBERS)


def test_keys_and_values_above_the_table_are_a_title(read):
    assert read(f"Setting,Value\nLatitude,52\nLongitude,13\nHeight,40\n\n{NUMBERS}").equals(read(NUMBERS))


def test_a_second_table_far_down_is_found(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text(
        "a;b\r\n" + '1,5;"x\r\n\r\ny"\r\n' * 3000 + '\r\nSums\r\na;b\r\n3;z\r\n"The end; really"\r\n'
    )
    assert load_table(path)["a"].tolist() == [1.5] * 3000


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Price,Open,Open,Low,Low\nTicker,X,Y,X,Y\nDay,,,,", ["Day", "Open X", "Open Y", "Low X", "Low Y"]),
        ("day,Left,,Right,\n,min,max,min,max", ["day", "Left min", "Left max", "Right min", "Right max"]),
        ("day,t,p,n,v\n,°C,[hPa],-,m/s", ["day", "t (°C)", "p (hPa)", "n", "v (m/s)"]),
        ("day,t,p,n,v\n,K,,,", ["day", "t (K)", "p", "n", "v"]),
        ("day,t,p,n,v\n,K,Pa,,m\n,Avg,Max,,", ["day", "t (K, Avg)", "p (Pa, Max)", "n", "v (m)"]),
    ],
)
def test_lines_of_a_header_are_joined(read, header, names):
    table = read(f"Logger 7\n{header}\n{DATED}")
    assert table.equals(read(f"a,b,c,d,e\n{DATED}").set_axis(names, axis=1))
    assert "Lines 2 to" in table.attrs["notes"][-1]


def test_a_column_is_found_without_its_unit(read):
    assert read("depth,flow\nm,l/s\n1,2\n3,4\n", text_columns="Flow")["flow (l/s)"].tolist() == ["2", "4"]


@pytest.mark.parametrize("row", ["Al,unknown,unknown", "Al,<LOD,<LOQ", "p3,abc,def", "Al,oops,3"])
def test_a_first_row_with_words_among_numbers_is_not_taken_for_units(read, row):
    with pytest.raises(ValueError, match="line 2 has"):
        read(NAMED.replace("\n", f"\n{row}\n", 1))
