import gzip
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from kernelpac.io.arrays import array_keys, is_array_file, load_array

CODES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}
idx_arrays = arrays.arrays(st.sampled_from(list(CODES)), arrays.array_shapes(max_dims=4, min_side=0))
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def idx_bytes(array, shape=None):
    shape = shape or array.shape
    header = struct.pack(f">HBB{len(shape)}I", 0, CODES[array.dtype.str[1:]], len(shape), *shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def written(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("idx") / "data"
    path.write_bytes(data)
    return path


@seeded
@given(idx_arrays, st.sampled_from([bytes, gzip.compress]))
def test_idx_round_trip(tmp_path_factory, array, pack):
    path = written(tmp_path_factory, pack(idx_bytes(array)))
    assert is_array_file(path)
    assert_array_equal(load_array(path), array, strict=True)


@seeded
@given(idx_arrays, st.sampled_from([bytes, gzip.compress]), st.floats(0, 0.999))
def test_any_truncated_idx_is_refused(tmp_path_factory, array, pack, share):
    data = pack(idx_bytes(array))
    with pytest.raises(ValueError, match=r"data .*cut short"):
        load_array(written(tmp_path_factory, data[: int(share * len(data))]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("shape", "message"), [((2**32 - 1,) * 3, "cut short|limit"), ((2**30, 8), "cut short"), ((3,), "longer")]
)
def test_a_header_that_disagrees_with_the_data_is_refused(tmp_path_factory, pack, shape, message):
    with pytest.raises(ValueError, match=message):
        load_array(written(tmp_path_factory, pack(idx_bytes(np.zeros(4, "u1"), shape))))


@pytest.mark.parametrize("order", "CF")
def test_npy_is_mapped_read_only(tmp_path, order):
    array = np.arange(12.0).reshape(3, 4).copy(order)
    np.save(tmp_path / "a.npy", array)
    loaded = load_array(tmp_path / "a.npy")
    assert isinstance(loaded, np.memmap)
    assert not loaded.flags.writeable
    assert_array_equal(loaded, array)
    with pytest.raises(ValueError, match="single array"):
        load_array(tmp_path / "a.npy", key="x")


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz_keys(tmp_path, write):
    write(tmp_path / "one.npz", x=np.eye(2))
    write(tmp_path / "two.npz", x=np.eye(2), y=np.array(["a", "bc"]))
    assert_array_equal(load_array(tmp_path / "one.npz"), np.eye(2))
    assert array_keys(tmp_path / "two.npz") == ["x", "y"]
    assert load_array(tmp_path / "two.npz", "y").tolist() == ["a", "bc"]
    for key in (None, "z"):
        with pytest.raises(ValueError, match=r"two\.npz .* one of x, y with --key"):
            load_array(tmp_path / "two.npz", key)


@pytest.mark.parametrize(("name", "write"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_pickles_and_truncated_files_are_refused(tmp_path, name, write):
    path = tmp_path / name
    write(path, np.array([{}]))
    with pytest.raises(ValueError, match="pickle"):
        load_array(path)
    write(path, np.eye(9))
    path.write_bytes(path.read_bytes()[:-30])
    assert is_array_file(path)
    with pytest.raises(ValueError, match="cut short"):
        load_array(path)


def test_other_files_are_not_arrays(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n"))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert not any(map(is_array_file, [*tmp_path.iterdir(), tmp_path, tmp_path / "absent.npy"]))
