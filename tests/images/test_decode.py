import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from kernelpac.images.decode import decode
from kernelpac.images.formats import UnreadableImage


def noise(*shape, top=256, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


def write_png(path, samples, depth, color_type, transparent=None, claimed_size=None):
    """Pillow cannot write most depths, and a reader is best tested against another writer."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    bits = (samples.reshape(len(samples), -1, 1).astype(int) >> np.arange(depth)[::-1]) & 1
    rows = np.packbits(bits.reshape(len(samples), -1).astype(np.uint8), axis=1)
    header = struct.pack(">IIBBBBB", *(claimed_size or samples.shape[1::-1]), depth, color_type, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + (b"" if transparent is None else chunk(b"tRNS", np.asarray(transparent, ">u2").tobytes()))
        + chunk(b"IDAT", zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes()))
        + chunk(b"IEND", b"")
    )
    return path


@pytest.mark.parametrize(
    ("color_type", "channels", "depth"),
    [(0, 1, depth) for depth in (1, 2, 4, 8, 16)]
    + [(kind, channels, depth) for kind, channels in [(2, 3), (4, 2), (6, 4)] for depth in (8, 16)],
)
def test_every_png_type_and_depth_gives_the_right_pixels(tmp_path, color_type, channels, depth):
    samples = noise(4, 8, channels, top=2**depth, dtype=int)
    expected = samples / (2**depth - 1)
    key = None
    if channels in (2, 4):
        expected = expected[..., :-1] * expected[..., -1:] + 1 - expected[..., -1:]
    else:
        key = samples[1, 2]
        expected[(samples == key).all(axis=2)] = 1
    image = decode(write_png(tmp_path / "a.png", samples, depth, color_type, key))
    assert image.dtype == (np.uint16 if depth == 16 else np.uint8)
    assert_allclose(image, expected.squeeze() * np.iinfo(image.dtype).max, atol=0.51)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm", "jp2"])
@pytest.mark.parametrize("top", [4095, 65535])
def test_sixteen_bit_grey_is_a_ramp(tmp_path, suffix, top):
    ramp = np.tile(np.linspace(0, top, 64).astype(np.uint16), (64, 1))
    Image.fromarray(ramp).save(tmp_path / f"a.{suffix}")
    assert_array_equal(decode(tmp_path / f"a.{suffix}"), ramp, strict=True)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "uint32", "float16", "float32", "float64"])
@pytest.mark.parametrize("layout", ["grey", "contig", "separate"])
def test_deep_tiff_keeps_its_values(tmp_path, dtype, layout):
    image = noise(*((5, 6) if layout == "grey" else (5, 6, 3)), top=2000, dtype=dtype)
    options = {} if layout == "grey" else {"photometric": "rgb", "planarconfig": layout}
    stored = np.moveaxis(image, 2, 0) if layout == "separate" else image
    tifffile.imwrite(tmp_path / "a.tif", stored, byteorder=">", **options)
    assert_array_equal(decode(tmp_path / "a.tif"), image, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_lzw_tiff(tmp_path, dtype):
    image = noise(5, 6, top=4096, dtype=dtype)
    Image.fromarray(image).save(tmp_path / "a.tif", compression="tiff_lzw")
    assert_array_equal(decode(tmp_path / "a.tif"), image, strict=True)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("byteorder", "<>")
def test_deep_colour_tiff_keeps_its_low_bytes_through_pillow(tmp_path, monkeypatch, compression, byteorder):
    # Pillow gets such files when they use a compression that tifffile lacks.
    monkeypatch.setattr("kernelpac.images.decode.deep_tiff.read_deep_tiff", lambda file: None)
    image = noise(5, 6, 3, top=4096, dtype=np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", image, compression=compression, byteorder=byteorder)
    assert_array_equal(decode(tmp_path / "a.tif"), image, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_where_zero_is_white(tmp_path, dtype):
    image = noise(5, 6, dtype=dtype)
    tifffile.imwrite(tmp_path / "a.tif", image, photometric="miniswhite")
    assert_array_equal(decode(tmp_path / "a.tif"), np.iinfo(dtype).max - image)


@pytest.mark.parametrize("alpha", ["assocalpha", "unassalpha"])
def test_clear_deep_tiff_is_white(tmp_path, alpha):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 6, 4), "u2"), photometric="rgb", extrasamples=[alpha])
    assert_array_equal(decode(tmp_path / "a.tif"), np.full((5, 6, 3), 65535))


def test_tiff_that_is_no_picture_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "nan.tif", np.full((5, 6), np.nan, np.float32))
    bands = np.zeros((5, 6, 7), np.uint16)
    tifffile.imwrite(tmp_path / "bands.tif", bands, photometric="minisblack", planarconfig="contig")
    for name, reason in [("nan.tif", "NaN"), ("bands.tif", "several bands")]:
        with pytest.raises(UnreadableImage, match=f"{name}.*{reason}"):
            decode(tmp_path / name)


@pytest.mark.parametrize("name", ["JPEG", "TIFF"])
def test_cmyk_red_is_red(tmp_path, name):
    Image.new("CMYK", (16, 16), (0, 255, 255, 0)).save(tmp_path / "a", name)
    assert_allclose(decode(tmp_path / "a")[8, 8], [255, 0, 0], atol=3)


@pytest.mark.parametrize("name", ["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000"])
def test_content_decides_the_format(tmp_path, name):
    Image.new("RGB", (32, 16), (0, 0, 255)).save(tmp_path / "a.jpg", name)
    assert_allclose(decode(tmp_path / "a.jpg"), np.full((16, 32, 3), [0, 0, 255]), atol=4)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("PNG", "RGBA"), ("PNG", "P"), ("GIF", "RGBA"), ("WEBP", "RGBA"), ("TIFF", "RGBA"), ("TIFF", "LA")],
)
def test_black_on_transparent_is_black_on_white(tmp_path, name, mode):
    rgba = np.zeros((8, 8, 4), np.uint8)
    rgba[2:6, 2:6, 3] = 255
    Image.fromarray(rgba).convert(mode).save(tmp_path / "a", name, lossless=True)
    assert_array_equal(np.atleast_3d(decode(tmp_path / "a"))[..., 0], 255 - rgba[..., 3])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIC", "deep TIFF"])
def test_orientation_is_applied_once(tmp_path, name, orientation):
    stored = Image.fromarray(
        np.kron(np.array([[0, 50, 100], [150, 200, 250]]), np.ones((32, 32))).astype("u1")
    )
    exif = stored.getexif()
    exif[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(stored))
    path = tmp_path / "a"
    if name == "deep TIFF":
        tifffile.imwrite(path, np.asarray(stored, np.uint16), extratags=[(274, "H", 1, orientation)])
    elif name == "HEIC":
        pillow_heif = pytest.importorskip("pillow_heif")
        pillow_heif.from_bytes("L", stored.size, stored.tobytes()).save(path, exif=exif.tobytes(), quality=90)
    else:
        stored.save(path, name, exif=exif)
    assert_allclose(np.atleast_3d(decode(path))[..., 0], expected, atol=20)


def test_damaged_exif_does_not_lose_the_photo(tmp_path):
    image = noise(4, 8)
    Image.fromarray(image).save(tmp_path / "a.png", exif=b"Exif\0\0not a directory")
    assert_array_equal(decode(tmp_path / "a.png"), image)


def test_heic_without_the_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(UnreadableImage, match=r'pip install "\.\[heic\]"'):
        decode(tmp_path / "a.heic")


def test_jpeg_is_decoded_at_reduced_size(tmp_path):
    Image.new("RGB", (1600, 1200)).save(tmp_path / "a.jpg")
    assert decode(tmp_path / "a.jpg", at_least=112).shape == (150, 200, 3)
    assert decode(tmp_path / "a.jpg").shape == (1200, 1600, 3)


@pytest.mark.parametrize("size", [(20_000, 20_000), (200_000, 1)])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, size):
    with pytest.raises(UnreadableImage, match="past the limit of 250 megapixels"):
        decode(write_png(tmp_path / "a.png", noise(1, 1, 1), 8, 0, claimed_size=size))


def test_a_jpeg_far_past_the_limit_is_refused_for_its_size(tmp_path):
    path = tmp_path / "a.jpg"
    Image.new("L", (48, 48)).save(path)
    path.write_bytes(
        path.read_bytes().replace(struct.pack(">HH", 48, 48), struct.pack(">HH", 40_000, 40_000))
    )
    with pytest.raises(UnreadableImage, match="past the limit of 250 megapixels"):
        decode(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_pillows_own_limit_is_neither_used_nor_changed(tmp_path, monkeypatch, name):
    Image.new("L", (64, 64)).save(tmp_path / "a", name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert decode(tmp_path / "a").shape[:2] == (64, 64)
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_truncated_files_are_refused(tmp_path, name, share):
    path = tmp_path / "cut"
    Image.fromarray(noise(64, 64, 3)).save(path, name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UnreadableImage, match=r"cut: (damaged, truncated|the file is empty)"):
        decode(path)


def test_pngsuite_loads_and_interlacing_changes_nothing(shared_data):
    images = {path.stem: decode(path) for path in (shared_data / "formats/pngsuite").glob("*.png")}
    assert len(images) == 161
    twins = [(name, name[:3] + "n" + name[4:]) for name in images if name[3] == "i" and name[0] in "bs"]
    assert len(twins) > 30
    for interlaced, plain in twins:
        if plain in images:
            assert_array_equal(images[interlaced], images[plain])


def test_eight_real_orientations_are_upright(shared_data):
    first, *others = (decode(path, 100) for path in sorted((shared_data / "formats/exif").glob("*.jpg")))
    assert len(others) == 7
    for image in others:
        assert np.abs(image.astype(int) - first).mean() < 10
