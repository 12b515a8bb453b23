"""Colour profiles, and PNG files with metadata that Pillow refuses."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, PngImagePlugin

from kernelpac.images.decode import decode, decode_v1
from kernelpac.images.formats import UnreadableImage

D50 = (0.9642, 1.0, 0.8249)
# The XYZ of red, green and blue, under D50.
SRGB = [(0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)]
SPACES = {
    "Display P3": ([(0.5151, 0.2412, -0.0011), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)], 2.2),
    "Adobe RGB": ([(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)], 2.2),
    "ProPhoto": ([(0.7977, 0.288, 0), (0.1352, 0.7119, 0), (0.0313, 0.0001, 0.8249)], 1.8),
}
COLOUR = np.array([200, 90, 60])
NOISE = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def fixed_point(values):
    return np.rint(np.multiply(values, 2**16)).astype(">i4").tobytes()


def icc(space, tags, kind=b"mntr", connection=b"XYZ "):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed_point(D50), **tags}
    start, table, data = 132 + 12 * len(tags), b"", b""
    for name, value in tags.items():
        table += name + struct.pack(">II", start + len(data), len(value))
        data += value + bytes(-len(value) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(data), 0x02100000, kind, space, connection, b"acsp"
    )
    return (header + fixed_point(D50)).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + data


def power_curve(gamma):
    return b"curv\0\0\0\0" + struct.pack(">IH", 1, round(256 * gamma))


def rgb_profile(space):
    primaries, gamma = SPACES[space]
    tags = {}
    for name, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags |= {name + b"XYZ": b"XYZ \0\0\0\0" + fixed_point(primary), name + b"TRC": power_curve(gamma)}
    return icc(b"RGB ", tags)


def in_space(space):
    """The values from 0 to 1 that stand for `COLOUR` there."""
    primaries, gamma = SPACES[space]
    linear = ((COLOUR / 255 + 0.055) / 1.055) ** 2.4
    return (linear @ SRGB @ np.linalg.inv(primaries)) ** (1 / gamma)


def flat(values):
    return Image.fromarray(np.full((16, 16, *np.shape(values)), np.rint(values), np.uint8))


def saved(path, image, name, profile):
    if name == "HEIC":
        pillow_heif = pytest.importorskip("pillow_heif")
        heif = pillow_heif.from_bytes(image.mode, image.size, image.tobytes())
        heif.save(path, icc_profile=profile, quality=95)
    else:
        image.save(path, name, icc_profile=profile, **({} if name == "TIFF" else {"quality": 95}))
    return path


FORMATS = ["PNG", "JPEG", "TIFF", "WEBP", "AVIF", "HEIC"]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("space", SPACES)
def test_wide_gamuts_become_srgb(tmp_path, space, name):
    path = saved(tmp_path / "a", flat(255 * in_space(space)), name, rgb_profile(space))
    assert_allclose(decode(path)[8, 8], COLOUR, atol=4)
    assert_allclose(decode_v1(path)[8, 8], 255 * in_space(space), atol=3)


@pytest.mark.parametrize("name", FORMATS)
def test_linear_grey_becomes_srgb(tmp_path, name):
    path = saved(tmp_path / "a", flat(55), name, icc(b"GRAY", {b"kTRC": power_curve(1)}))
    assert_allclose(decode(path), 128, atol=3)


def test_sixteen_bits_are_converted_and_keep_their_type(tmp_path):
    colour = np.full((4, 5, 3), 65_535 * in_space("ProPhoto"), np.uint16)
    grey, linear = np.full((4, 5), 55 * 257, np.uint16), icc(b"GRAY", {b"kTRC": power_curve(1)})
    for stored, profile, expected in [(colour, rgb_profile("ProPhoto"), COLOUR), (grey, linear, 128)]:
        tifffile.imwrite(tmp_path / "a.tif", stored, extratags=[(34675, 7, len(profile), profile)])
        image = decode(tmp_path / "a.tif")
        assert (image.dtype, image.shape) == (np.uint16, stored.shape)
        assert_allclose(image[0, 0] / 257, expected, atol=2)


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_a_profile_leaves_transparency_alone(tmp_path, mode):
    image = flat([*(255 * in_space("ProPhoto")), 255]).copy()
    image.putpixel((0, 0), (0, 0, 0, 0))
    path = saved(tmp_path / "a", image.convert(mode), "PNG", rgb_profile("ProPhoto"))
    assert_allclose(decode(path)[0, :2], [[255] * 3, COLOUR], atol=2)


@pytest.mark.parametrize("name", ["JPEG", "TIFF"])
def test_cmyk_follows_its_profile(tmp_path, name):
    # A press on which all four inks give black, and fewer the middle grey, L* = 53.7.
    corners = [255, 128, 128] + [137, 128, 128] * 14 + [0, 128, 128]
    table = b"mft1\0\0\0\0\4\3\2\0" + fixed_point(np.eye(3))
    table += bytes(range(256)) * 4 + bytes(corners) + bytes(range(256)) * 3
    profile = icc(b"CMYK", {b"A2B0": table}, b"prtr", b"Lab ")
    path = saved(tmp_path / "a", Image.new("CMYK", (16, 16), (0, 255, 255, 0)), name, profile)
    assert_allclose(decode(path)[8, 8], 128, atol=4)
    assert_allclose(decode_v1(path)[8, 8], [255, 0, 0], atol=3)


@pytest.mark.parametrize("name", ["PNG", "JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("profile", ["nearly sRGB", "garbage", "cut", "grey", "no tags"])
def test_a_needless_or_unusable_profile_changes_nothing(tmp_path, name, profile):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    content = {
        "nearly sRGB": srgb.replace(fixed_point(2.4), fixed_point(2.42)),
        "garbage": b"not a profile" * 20,
        "cut": rgb_profile("ProPhoto")[:200],
        "grey": icc(b"GRAY", {b"kTRC": power_curve(1)}),
        "no tags": icc(b"RGB ", {}),
    }[profile]
    path = saved(tmp_path / "a", Image.fromarray(NOISE), name, content)
    assert_array_equal(decode(path), decode_v1(path))


def test_a_profile_is_prepared_once(tmp_path, monkeypatch):
    path = saved(tmp_path / "a", flat(255 * in_space("Display P3")), "JPEG", rgb_profile("Display P3"))
    first = decode(path)
    monkeypatch.delattr(ImageCms, "buildTransform")
    assert_array_equal(decode(path), first)


def png_with(path, kind, data, before=b"IDAT", image=NOISE):
    Image.fromarray(image).save(path, "PNG")
    content = path.read_bytes()
    at = content.index(before) - 4
    chunk = struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    path.write_bytes(content[:at] + chunk + content[at:])
    return path


@pytest.mark.parametrize("before", [b"IDAT", b"IEND"])
@pytest.mark.parametrize(("kind", "flags"), [(b"iTXt", b"\1\0\0\0"), (b"zTXt", b"\0")])
def test_a_png_with_much_text_is_read_upright(tmp_path, kind, flags, before):
    limit = PngImagePlugin.MAX_TEXT_CHUNK
    text = zlib.compress(b" " * 1_600_000 + b'tiff:Orientation="6"')
    path = png_with(tmp_path / "a", kind, b"XML:com.adobe.xmp\0" + flags + text, before)
    assert_array_equal(decode(path), np.rot90(NOISE, -1))
    assert limit == PngImagePlugin.MAX_TEXT_CHUNK < 1_600_000


def test_a_cut_png_with_much_text_is_still_called_damaged(tmp_path):
    path = png_with(tmp_path / "a", b"zTXt", b"Comment\0\0" + zlib.compress(bytes(1_600_000)))
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(UnreadableImage, match=r"damaged.*\(image file is truncated"):
        decode(path)


def test_a_png_with_a_huge_or_broken_profile_is_read(tmp_path):
    stored = np.asarray(flat(255 * in_space("ProPhoto")))
    huge = zlib.compress(rgb_profile("ProPhoto") + bytes(1_600_000))
    assert_allclose(
        decode(png_with(tmp_path / "a", b"iCCP", b"a\0\0" + huge, image=stored))[0, 0], COLOUR, atol=2
    )
    for broken in (b"a\0\7junk", b"a\0"):
        assert_array_equal(decode(png_with(tmp_path / "a", b"iCCP", broken)), NOISE)
