"""One random table, saved in any form, reads as one frame."""

import csv
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from kernelpac import load_table

# Shrinking a failure takes minutes, and the tables are small already.
SEEDED = settings(derandomize=True, deadline=None, database=None, phases=[Phase.generate])
WORDS = ["NA", "None", "null", "café", "a, b", "x;y", 'say "hi"', "two\nlines", "€ zone"]
TITLES = [[], [["Results"]], [["Survey, wave 2"], [], ["Exported by Zoë"]]]
hundredths = st.integers(-(10**9), 10**9).map(lambda n: n / 100)
# The first value of each kind shows what the column is, so that no table is ambiguous.
KINDS = {
    "amount": (0.25, hundredths | st.none()),
    "count": (41, st.integers(-(10**7), 10**7)),
    "share": (0.125, hundredths),
    "word": ("plain", st.sampled_from(WORDS) | st.none()),
    "code": ("007", st.integers(0, 999).map("{:03}".format)),
    "key": (2**62 + 1, st.integers(2**53, 2**63 - 1)),
}


@st.composite
def tables(draw):
    others = draw(st.lists(st.sampled_from(list(KINDS)[1:]), min_size=1, max_size=4, unique=True))
    n = draw(st.integers(3, 8))
    table = {
        kind: [KINDS[kind][0], *draw(st.lists(KINDS[kind][1], min_size=n, max_size=n))]
        for kind in draw(st.permutations(["amount", *others]))
    }
    # A row with no values would be a blank row.
    for at, row in enumerate(zip(*table.values(), strict=True)):
        if at == n or set(row) == {None}:
            table["amount"][at] = 7.5
    return table


def spelled(kind, value, mark, thousands, missing):
    if value is None:
        return missing if kind == "amount" else ""
    if kind in ("word", "code", "key"):
        return str(value)
    text = f"{Decimal(str(value)) * 100:,f}%" if kind == "share" else f"{value:,}"
    return text.translate({ord("."): mark, ord(","): thousands})


def assert_reads_as(path, table, header):
    names = list(table) if header else map(str, range(len(table)))
    columns = ([np.nan if cell is None else cell for cell in column] for column in table.values())
    expected = pd.DataFrame(dict(zip(names, columns, strict=True)))
    pd.testing.assert_frame_equal(load_table(path), expected, check_exact=True)


@settings(SEEDED, max_examples=200)
@given(table=tables(), data=st.data())
def test_text_forms(tmp_path_factory, table, data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    delimiter, mark, header = pick(",", ";", "\t"), pick(".", ","), pick(True, False)
    thousands = pick("", " ", "\u00a0", "," if mark == "." else ".")
    if (delimiter, thousands) == (",", "."):
        thousands = ""
    missing, pad, extra = pick("", "NA", "n/a", "?", "NaN", "-"), pick("", " "), [""] * pick(0, 2)
    rows = [[spelled(kind, value, mark, thousands, missing) for value in table[kind]] for kind in table]
    rows = [
        [f"{pad}{cell}{pad}" for cell in row] + extra for row in [table] * header + [*zip(*rows, strict=True)]
    ]
    width, filled_out = len(rows[0]), pick(False, True)
    rows.insert(pick(1, 2, len(rows)), pick([], [""] * width))
    rows = [row + [""] * (width - len(row)) * filled_out for row in pick(*TITLES)] + rows

    text = io.StringIO()
    text.write(pick("", f"sep={delimiter}\n"))
    csv.writer(
        text, delimiter=delimiter, lineterminator="\n", quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    ).writerows(rows)
    content = text.getvalue().removesuffix(pick("", "\n")).replace("\n", pick("\n", "\r\n", "\r"))
    path = tmp_path_factory.getbasetemp() / "forms.csv"
    path.write_bytes(content.encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252")))
    note(content)
    assert_reads_as(path, table, header)


@settings(SEEDED, max_examples=25)
@given(table=tables(), header=st.booleans(), title=st.sampled_from(TITLES))
def test_workbook_forms(tmp_path_factory, table, header, title):
    book = pytest.importorskip("openpyxl").Workbook()
    # A spreadsheet keeps 15 digits, so long keys are stored as text.
    columns = [list(map(str, values)) if kind == "key" else values for kind, values in table.items()]
    for row in [*title, *[list(table)] * header, *zip(*columns, strict=True)]:
        book.active.append(row)
    path = tmp_path_factory.getbasetemp() / "forms.xlsx"
    book.save(path)
    assert_reads_as(path, table, header)
