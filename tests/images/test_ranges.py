"""Images with an offset or a narrow range of values."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from kernelpac import ImageFeatures
from kernelpac.images.inputs import full_range_pixels_of
from kernelpac.images.pixel_features import pixel_grid
from kernelpac.images.thumbnails import thumbnails

PICTURE = np.kron(
    np.random.default_rng(0).permutation(np.linspace(0, 255, 49)).reshape(7, 7), np.ones((4, 4))
)
PICTURE = PICTURE.astype(np.uint8)
FORMS = {
    "offset 16-bit": PICTURE * np.uint16(12) + np.uint16(33_000),
    "12 bits in 16": PICTURE * np.uint16(16),
    "signed": PICTURE * np.int16(125) - np.int16(32_000),
    "32-bit": PICTURE + np.uint32(4 * 10**9),
    "kelvin": PICTURE / 255 + 290,
    "tiny": PICTURE * 1e-9,
    "narrow": PICTURE / 2550 + 0.8,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_picture_is_shown_and_described_as_its_eight_bit_version(tmp_path, form):
    tifffile.imwrite(tmp_path / "a.tif", FORMS[form])
    for images in ([tmp_path / "a.tif"], FORMS[form][None]):
        assert_array_equal(thumbnails(images, [0], 28)[0][..., 0], PICTURE)
        assert_allclose(ImageFeatures().transform(images), ImageFeatures().transform([PICTURE]), atol=1e-3)
        assert_allclose(full_range_pixels_of(images[0], 28), PICTURE / 255, atol=1e-6)
    assert_allclose(pixel_grid(FORMS[form]).colours[..., 0], PICTURE / 255, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_pixels_are_stretched_unless_they_are_floats_with_white_at_one(form):
    expected = FORMS[form] if form in ("tiny", "narrow") else PICTURE / 255
    row = ImageFeatures("pixels", color=False).transform([FORMS[form]])[0]
    assert_allclose(row, expected.ravel(), rtol=1e-5)


def test_dead_and_hot_pixels_do_not_set_the_range():
    image, expected = FORMS["offset 16-bit"].copy(), PICTURE.copy()
    image[1, 1], image[9, 9], expected[1, 1], expected[9, 9] = 0, 65_535, 0, 255
    assert_array_equal(thumbnails([image], [0], 28)[0][..., 0], expected)
    assert_allclose(full_range_pixels_of(image, 28), expected / 255, atol=1e-6)


def test_an_empty_channel_does_not_hide_the_offset():
    image = np.dstack([FORMS["offset 16-bit"], FORMS["offset 16-bit"].T, np.zeros((28, 28), np.uint16)])
    assert_array_equal(thumbnails([image], [0], 28)[0], np.dstack([PICTURE, PICTURE.T, 0 * PICTURE]))


def test_an_image_of_one_colour_keeps_it():
    image = np.full((5, 5, 3), [30_000, 31_000, 32_000], np.uint16)
    assert_allclose(ImageFeatures("pixels", size=1).transform([image])[0], image[0, 0] / 65_535, rtol=1e-6)


@pytest.mark.parametrize("kind", ["gradients", "pixels"])
def test_each_image_of_a_batch_has_its_own_range(kind):
    batch = np.stack([*FORMS.values(), PICTURE, PICTURE / 300]).astype(np.float64)[:, 3:]
    features = ImageFeatures(kind)
    assert_array_equal(features.transform(batch), np.vstack([features.transform([image]) for image in batch]))
