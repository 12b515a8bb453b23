import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from kernelpac import ImageFeatures
from kernelpac.blocks import progress_to
from kernelpac.images.pixels import intensities
from kernelpac.images.sequence import LazyImages
from kernelpac.images.thumbnails import thumbnails


def noise(*shape, top=256, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


def saved(folder, images):
    paths = [folder / f"{i}.png" for i in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return paths


@pytest.fixture(
    params=[(kind, color) for kind in ("gradients", "pixels") for color in (True, False)], ids=str
)
def features(request):
    return ImageFeatures(kind=request.param[0], color=request.param[1])


def test_features_never_depend_on_the_batch(features):
    images = [noise(28, 28), noise(40, 17, 3), noise(9, 9, top=4), noise(30, 30, 4), noise(28, 28) / 255]
    images += [noise(28, 28, dtype=float), noise(33, 20, top=4096, dtype=np.uint16), np.zeros((5, 5))]
    together = features.transform(images)
    assert together.dtype == np.float32
    assert_array_equal(together, np.vstack([features.transform(image[None]) for image in images]))


def test_features_do_not_depend_on_block_size_or_neighbours(features):
    images = noise(9, 20, 30, 3) / np.array([1, 255, 1000] * 3).reshape(-1, 1, 1, 1)
    together = features.transform(images)
    assert_array_equal(together, features.transform(list(images)))
    assert_array_equal(together, features.set_params(working_memory=0.001).transform(images))


@pytest.mark.parametrize("shape", [(28, 28), (50, 31), (50, 31, 2), (50, 31, 3), (50, 31, 4), (200, 200, 3)])
def test_a_png_gives_the_features_of_its_array(tmp_path, features, shape):
    images = noise(3, *shape)
    paths = saved(tmp_path, images)
    names = [str(path) for path in paths]
    for form in (paths, np.array(names), pd.Series(names), pd.DataFrame({"a": names}), LazyImages(paths)):
        assert_array_equal(features.transform(form), features.transform(images))


def test_every_form_of_one_image_agrees(tmp_path, features):
    images = noise(3, 20, 20)
    np.save(tmp_path / "a.npy", images)
    forms = [
        images.astype(np.int64),
        images.astype(np.float32),
        images / 255,
        (images * np.uint16(257)).astype(">u2"),
        images[..., None],
        np.stack([images] * 3, axis=3),
        np.stack([images] * 3 + [np.full_like(images, 255)], axis=3),
        images.reshape(3, -1),
        pd.DataFrame(images.reshape(3, -1)),
        images.tolist(),
        np.asfortranarray(images),
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        [Image.fromarray(image).convert("P") for image in images],
    ]
    for form in forms:
        assert_allclose(features.transform(form), features.transform(images), atol=1e-4)


def test_pixels_are_the_intensities():
    pixels = ImageFeatures(kind="pixels", color=False)
    images = noise(2, 28, 28)
    assert_allclose(pixels.transform(images), images.reshape(2, -1) / 255, rtol=1e-6)
    assert_allclose(pixels.transform(np.full((1, 9, 9), 1.02)), 1.02, rtol=1e-6)
    assert_allclose(pixels.transform(np.full((1, 9, 9), 3.0)), 3 / 255, rtol=1e-6)
    assert_array_equal(pixels.transform(np.ones((1, 9, 9), bool)), 1)


@pytest.mark.parametrize("shape", [(8, 8), (45, 13), (900, 700)])
def test_resizing_matches_pillow(shape):
    image = noise(*shape)
    expected = Image.fromarray(image.astype(np.float32) / 255).resize((20, 28), Image.Resampling.BILINEAR)
    assert_allclose(intensities(image[None], 28, 20)[0], np.asarray(expected), atol=1e-6)


def test_resizing_keeps_a_flat_image_exactly_flat():
    assert_array_equal(intensities(np.full((1, 97, 61, 3), 77, np.uint8), 28, 28), np.float32(77 / 255))


def test_twelve_bit_and_signed_data_keep_their_gradients():
    images = noise(2, 28, 28)
    expected = ImageFeatures().transform(images)
    assert_allclose(ImageFeatures().transform(images.astype(np.uint16) * 16), expected, atol=1e-4)
    assert_allclose(ImageFeatures().transform(images.astype(np.int16) - 1000), expected, atol=1e-3)


def test_colour_counts():
    red, blue = ImageFeatures().transform(np.eye(3)[[0, 2], None, None] * np.ones((9, 9, 1)))
    assert np.linalg.norm(red - blue) > 0.5


def test_skipping_keeps_order_and_gives_reasons(tmp_path):
    images = noise(40, 90, 90, 3)
    paths = saved(tmp_path, images)
    paths[1].write_bytes(paths[1].read_bytes()[:2000])
    paths[7].unlink()
    rows, kept, skipped = ImageFeatures().transform_skipping(paths)
    assert_array_equal(kept, np.delete(np.arange(40), [1, 7]))
    assert_array_equal(rows, ImageFeatures().transform(images[kept]))
    assert [entry.path for entry in skipped] == [paths[1], paths[7]]
    assert "truncated" in skipped[0].reason
    assert "No such file" in skipped[1].reason
    with pytest.raises(ValueError, match=r"1\.png: damaged"):
        ImageFeatures().transform(paths)
    assert ImageFeatures().transform_skipping([paths[1]])[0].shape == (0, rows.shape[1])


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((5, 10)), "not flattened square"),
        (np.zeros(5), "does not hold images"),
        (np.zeros((2, 9, 9, 7)), "does not hold images"),
        (np.zeros((2, 0, 9)), "does not hold images"),
        (np.zeros((2, 3, 32, 32)), "channels first"),
        (np.zeros((32, 32, 3)), "one colour image"),
        (np.full((2, 9, 9), np.nan), "NaN or infinity"),
        (np.full((2, 9, 9), -np.inf), "NaN or infinity"),
        (np.zeros((2, 9, 9), complex), "real numbers"),
        (sparse.eye(4, format="csr"), "sparse"),
        ("photos", "load_images"),
        ([None], "in place of an image"),
        (None, "NoneType"),
    ],
)
def test_other_input_gets_a_clear_error(images, message):
    with pytest.raises(ValueError, match=message):
        ImageFeatures().transform(images)


@pytest.mark.parametrize(
    ("name", "value"), [("kind", "hog"), ("size", 6), ("color", "no"), ("model", "a"), ("working_memory", 0)]
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        ImageFeatures(**{name: value}).fit(noise(1, 9, 9))


def tiled(X):
    return X if sparse.issparse(X) else np.tile(np.asarray(X, float), 64)[..., :64]


class OnTiledRows(ImageFeatures):
    """The checks feed tables of any width, so each row is first repeated into a square image."""

    def transform(self, X):
        return ImageFeatures(**self.get_params()).transform(tiled(X))

    def fit(self, X, y=None):
        return super().fit(tiled(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        tags.no_validation = True
        return tags


@estimator_checks.parametrize_with_checks(
    [OnTiledRows()],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names_and_pandas_output(features):
    table = pd.DataFrame(noise(3, 64), index=[7, 8, 9])
    frame = clone(features).set_output(transform="pandas").fit_transform(table)
    assert_array_equal(frame, features.transform(table))
    assert_array_equal(frame.columns, features.get_feature_names_out())
    assert list(frame.index) == [7, 8, 9]


def test_grid_search_over_lazy_images(tmp_path):
    digits = load_digits()
    images = LazyImages(saved(tmp_path, (digits.images[:200] * 15).astype(np.uint8)))
    pipeline = make_pipeline(ImageFeatures(), RidgeClassifier())
    search = GridSearchCV(pipeline, {"imagefeatures__size": [14, 28]}, cv=2, error_score="raise")
    assert search.fit(images, digits.target[:200]).best_score_ > 0.9


def test_subsets_are_lazy(tmp_path):
    missing = LazyImages(tmp_path / f"{i}.png" for i in range(4))
    assert missing[1:3].paths == missing[np.array([1, 2])].paths == missing.paths[1:3]
    assert missing[np.array([True, False, False, True])].paths == missing[[0, -1]].paths
    assert len(missing[[]]) == 0
    assert [type(part) for part in train_test_split(missing)] == [LazyImages] * 2
    images = noise(4, 5, 6)
    saved(tmp_path, images)
    assert_array_equal(missing[np.int64(-1)], images[3])
    assert_array_equal(list(missing), images)


def test_progress_reaches_its_total(tmp_path):
    events = []
    with progress_to(lambda *event: events.append(event)):
        ImageFeatures().transform(saved(tmp_path, noise(3, 9, 9)))
    assert events[-1] == ("Reading images", 3, 3)


def test_thumbnails_keep_proportions_and_order(tmp_path):
    images = np.full((3, 40, 80), np.array([0, 100, 200])[:, None, None], np.uint8)
    paths = saved(tmp_path, images)
    for form in (images, paths, LazyImages(paths)):
        assert_array_equal(
            np.stack(thumbnails(form, np.array([2, 1]), 20)),
            np.stack([np.full((10, 20, 3), value, np.uint8) for value in (200, 100)]),
            strict=True,
        )


def test_thumbnails_of_dim_data_are_visible():
    (digit,) = thumbnails(load_digits().data, [0], 64)
    assert (digit.shape, digit.min(), digit.max()) == ((8, 8, 3), 0, 255)
