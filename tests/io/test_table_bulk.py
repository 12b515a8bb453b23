"""The short cut for long files never changes a result."""

import pandas as pd
import pytest

from kernelpac import load_table
from kernelpac.io import table, table_bulk

ROWS = "1,0.25,red\n2,-7.125,blue\n" * 150
CLEAN = ["3,1.1,red", "3.5,,NA", "NA, 2,", "3,0.30000000000000004,é ", "3,1.234e-30,red", ""]
DOUBTFUL = ["007,1,red", "3,1", "3,1,red,x", "x,1,red", "3,5%,red", "3,1,7", ",,", "3,1,#N/A", '3,1,"a,b"']
DOUBTFUL += ["9007199254740993,1,red", "3,True,red", "Total,6,"]


def outcome(path):
    try:
        frame = load_table(path)
    except ValueError as error:
        return pd.DataFrame(), str(error)
    return frame, frame.attrs


@pytest.mark.parametrize("line", CLEAN + DOUBTFUL)
def test_agrees_with_the_careful_reader(tmp_path, monkeypatch, line):
    path = tmp_path / "long.csv"
    path.write_text(f"Title\nn,x,colour\n{ROWS}{line}\n{ROWS}", encoding="utf-8")
    expected, remarks = outcome(path)

    taken = []

    def watched(*arguments):
        taken.append(table_bulk.read_in_bulk(*arguments))
        return taken[0]

    monkeypatch.setattr(table_bulk, "HEAD_BYTES", 0)
    monkeypatch.setattr(table, "read_in_bulk", watched)
    frame, bulk_remarks = outcome(path)
    pd.testing.assert_frame_equal(frame, expected, check_exact=True)
    assert bulk_remarks == remarks
    assert (taken[0] is not None) == (line in CLEAN)
