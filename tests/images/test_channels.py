"""TIFF files with channels as pages or planes, and the notice for other stacks."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from kernelpac import ImageFeatures, load_images, segment, train
from kernelpac.images.decode import decode
from kernelpac.images.formats import UnreadableImage
from kernelpac.images.sequence import LazyImages
from kernelpac.notices import ReadingWarning

GREY = {"photometric": "minisblack"}
LAYOUTS = {
    "ImageJ": {"imagej": True, "metadata": {"axes": "CYX"}},
    "OME": {"ome": True, "metadata": {"axes": "CYX"}, **GREY},
    "pages": {"metadata": None, **GREY},
    "pages with a shape": {"compression": "zlib", **GREY},
    "planes": {"planarconfig": "separate", **GREY},
}


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def as_picture(channels):
    return np.dstack([*channels, np.zeros_like(channels[0])][:3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("layout", [*LAYOUTS, "interleaved", "LZW pages"])
def test_up_to_three_channels_are_used(tmp_path, layout, count, dtype):
    channels, path = noise(count, 5, 6, dtype=dtype), tmp_path / "a.tif"
    if layout == "LZW pages":
        first, *others = map(Image.fromarray, channels)
        first.save(path, save_all=True, append_images=others, compression="tiff_lzw")
    elif layout == "interleaved":
        tifffile.imwrite(path, np.moveaxis(channels, 0, 2), planarconfig="contig", **GREY)
    else:
        tifffile.imwrite(path, channels, **LAYOUTS[layout])
    assert_array_equal(LazyImages([path])[0], as_picture(channels), strict=True)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_channels_are_turned_upright_once(tmp_path, compression):
    channels = noise(3, 5, 6)
    first, *others = map(Image.fromarray, channels)
    first.save(
        tmp_path / "a.tif", save_all=True, append_images=others, compression=compression, tiffinfo={274: 6}
    )
    assert_array_equal(decode(tmp_path / "a.tif"), np.rot90(as_picture(channels), -1))


@pytest.mark.parametrize(
    ("lengths", "options", "read"),
    [
        ((3,), {"imagej": True, "metadata": {"axes": "ZYX"}}, np.s_[0]),
        ((2,), {"ome": True, "metadata": {"axes": "TYX"}}, np.s_[0]),
        ((3,), {"imagej": True, "truncate": True}, np.s_[0]),
        ((5,), GREY, np.s_[0]),
        ((5,), LAYOUTS["ImageJ"], np.s_[:3]),
        ((5,), LAYOUTS["planes"], np.s_[:3]),
        ((4, 2), {"imagej": True, "metadata": {"axes": "ZCYX"}}, np.s_[0, :]),
        ((3, 2), {"ome": True, "metadata": {"axes": "CZYX"}, **GREY}, np.s_[:, 0]),
        ((2, 3), {"metadata": {"axes": "ZCYX"}, **LAYOUTS["planes"]}, np.s_[0, :]),
    ],
)
def test_other_stacks_give_their_first_picture_and_a_notice(tmp_path, lengths, options, read):
    stack = noise(*lengths, 5, 6)
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    with pytest.warns(ReadingWarning, match=r"hold a stack: 1, such as .*a\.tif"):
        image = LazyImages([tmp_path / "a.tif"])[0]
    assert_array_equal(image, stack[read] if stack[read].ndim == 2 else as_picture(stack[read]))


def test_the_pages_of_a_scanned_document_are_no_channels(tmp_path):
    first, second = map(Image.fromarray, noise(2, 5, 6) > 127)
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second])
    with pytest.warns(ReadingWarning, match="hold a stack"):
        assert_array_equal(LazyImages([tmp_path / "a.tif"])[0], 255 * np.asarray(first))


@pytest.mark.filterwarnings("error")
def test_a_preview_page_is_no_stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(noise(8, 8))
        tiff.write(noise(4, 4), subfiletype=1)
    assert_array_equal(LazyImages([tmp_path / "a.tif"])[0], noise(8, 8))


def test_bands_in_an_unread_compression_give_the_cause(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 5, 6), compression="zlib", **LAYOUTS["planes"])
    monkeypatch.setattr(tifffile.TIFF, "DECOMPRESSORS", {})
    with pytest.raises(UnreadableImage, match="pixels are packed with"):
        decode(tmp_path / "a.tif")


@pytest.fixture
def stacks(tmp_path, monkeypatch):
    """Training and test parts that are read by two threads, in several blocks."""
    monkeypatch.setattr("kernelpac.images.sequence.allowed_threads", lambda: 2)
    monkeypatch.setattr("kernelpac.images.sequence._THREADED_FILE_BYTES", 0)
    monkeypatch.setattr("kernelpac.datasets.images.rows._FILES_IN_BLOCK", 8)
    for at, stack in enumerate(noise(40, 5, 9, 9)):
        folder = tmp_path / ("train" if at < 30 else "test") / "ab"[at % 2]
        folder.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{at}.tif", stack)
    return tmp_path


def test_each_call_gives_one_notice_that_points_at_the_caller(stacks):
    images = load_images(stacks, verify=False).images
    for call in (
        lambda: load_images(stacks),
        lambda: ImageFeatures().transform_skipping(images),
        lambda: list(images),
    ):
        with pytest.warns(ReadingWarning, match="hold a stack: 40,") as notices:
            call()
        assert [notice.filename for notice in notices] == [__file__]


@pytest.mark.filterwarnings("error::kernelpac.notices.ReadingWarning")
def test_a_job_gives_one_notice(stacks):
    trained = train(stacks, no_margin_bound=True)
    trained.save(stacks / "model")
    for result, count in [(trained, 40), (segment(stacks / "train/a/0.tif", k=2), 1)]:
        (notice,) = (notice for notice in result.notices if "stack" in notice.fact)
        assert f"hold a stack: {count}," in notice.fact
