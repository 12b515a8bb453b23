"""Shapes that exist only in the alpha channel."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from kernelpac import ImageFeatures
from kernelpac.images.copies import find_copies
from kernelpac.images.decode import decode
from kernelpac.images.inputs import full_range_pixels_of
from kernelpac.images.pixel_features import pixel_grid
from kernelpac.images.thumbnails import thumbnails

SHAPES = np.kron(np.random.default_rng(0).integers(0, 2, (12, 6, 6)), np.ones((4, 4))).astype(np.uint8)


def icons(grey, channels=4):
    """Transparent pixels have the shape's own colour, so nothing but alpha shows it."""
    return np.stack([np.full_like(SHAPES, grey)] * (channels - 1) + [255 * SHAPES], axis=3)


@pytest.mark.parametrize(("grey", "background"), [(255, 0), (200, 0), (128, 255), (0, 255)])
@pytest.mark.parametrize(
    ("name", "mode"),
    [("PNG", "RGBA"), ("PNG", "LA"), ("PNG", "P"), ("GIF", "RGBA"), ("WEBP", "RGBA"), ("TIFF", "LA")],
)
def test_only_light_shapes_are_laid_on_black(tmp_path, name, mode, grey, background):
    Image.fromarray(icons(grey)[0]).convert(mode).save(tmp_path / "a", name, lossless=True)
    assert_allclose(
        np.atleast_3d(decode(tmp_path / "a"))[..., 0], np.where(SHAPES[0], grey, background), atol=2
    )


def test_a_transparent_colour_and_premultiplied_alpha_keep_a_white_shape(tmp_path):
    Image.fromarray(np.where(SHAPES[0], 255, 77).astype(np.uint8)).save(tmp_path / "a.png", transparency=77)
    assert_array_equal(decode(tmp_path / "a.png"), 255 * SHAPES[0])
    half_clear = np.dstack([SHAPES[0] * np.uint16(30_000)] * 4)
    tifffile.imwrite(tmp_path / "a.tif", half_clear, photometric="rgb", extrasamples=["assocalpha"])
    assert_array_equal(decode(tmp_path / "a.tif"), half_clear[..., :3])


def test_a_small_dark_mark_does_not_lose_the_shape_but_a_drawing_keeps_its_white():
    marked = icons(255)[0]
    marked[0, 0] = 0, 0, 0, 255
    card = np.dstack([255 * SHAPES[0], np.full_like(SHAPES[0], 255)])
    card[0, 0, 1] = 0
    assert_array_equal(full_range_pixels_of(marked, 28)[1:, :, 0], 255 * SHAPES[0, 1:])
    assert full_range_pixels_of(card, 28)[0, 0] == 255


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), 1 / 255])
def test_white_shapes_in_arrays_are_described_shown_and_told_apart(channels, scale):
    white = icons(255, channels) * scale
    for form in (white, list(white)):
        for kind in ("gradients", "pixels"):
            assert_allclose(
                ImageFeatures(kind).transform(form), ImageFeatures(kind).transform(255 * SHAPES), atol=1e-5
            )
        assert find_copies(form).tolist() == list(range(12))
        assert_array_equal(thumbnails(form, [3], 24)[0][..., 0], 255 * SHAPES[3])
    assert_allclose(pixel_grid(white[0]).colours[..., 0], SHAPES[0])


def test_true_copies_of_white_shapes_are_found(tmp_path):
    first, second = map(Image.fromarray, icons(255)[:2])
    paths = [tmp_path / f"{at}.png" for at in range(3)]
    for path, image in zip(paths, [first, second, first.transpose(Image.Transpose.ROTATE_90)], strict=True):
        image.save(path)
    assert find_copies(paths).tolist() == [0, 1, 0]


def test_each_image_of_a_batch_has_its_own_background():
    mixed = np.stack([icons(255)[0], icons(0)[1], icons(220)[2], np.zeros_like(icons(0)[0])])
    features = ImageFeatures("pixels")
    assert_array_equal(
        features.transform(mixed), np.vstack([features.transform(icon[None]) for icon in mixed])
    )
