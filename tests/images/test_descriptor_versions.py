"""A later version of a kind leaves fitted and saved models as they were."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone

from kernelpac import ImageFeatures, MarginSVC, certify, load, save, train
from kernelpac.images.descriptors import DESCRIPTORS
from kernelpac.images.descriptors.squares import PixelsV1
from kernelpac.images.inputs import pixels_of
from kernelpac.images.survey import survey

IMAGES = list(np.random.default_rng(0).integers(0, 256, (12, 8, 8), np.uint8))


class Negative(PixelsV1):
    read = staticmethod(lambda item, size: 255 - pixels_of(item, size))


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setitem(DESCRIPTORS["pixels"], 4, Negative)


def test_only_fitted_and_saved_features_keep_their_version(upgrade, tmp_path):
    unfitted, fitted = ImageFeatures("pixels"), ImageFeatures("pixels").fit(IMAGES)
    before = unfitted.transform(IMAGES)
    save(unfitted, tmp_path / "old.kpac")
    upgrade()
    loaded = load(tmp_path / "old.kpac")
    save(loaded, tmp_path / "again.kpac")
    for old in (fitted, loaded, load(tmp_path / "again.kpac"), fitted.set_params(cache=False)):
        assert old.descriptor_version == 3
        assert_array_equal(old.transform(IMAGES), before)
    other_kind = ImageFeatures().fit(IMAGES)
    assert other_kind.descriptor_version == 3
    for new in (unfitted, clone(fitted), loaded.fit(IMAGES), other_kind.set_params(kind="pixels")):
        assert new.descriptor_version == 4
        assert_allclose(new.transform(IMAGES), 1 - before, atol=1e-6)


def test_a_saved_preprocessor_keeps_its_version(upgrade, tmp_path):
    images = np.array(IMAGES)
    model = MarginSVC(preprocessor=ImageFeatures("pixels", size=4), certificate=None, random_state=0)
    save(model.fit(images, np.arange(12) % 2), tmp_path / "model.kpac")
    upgrade()
    assert load(tmp_path / "model.kpac").preprocessor_.descriptor_version == 3


def test_a_version_from_a_newer_release_is_refused(upgrade, monkeypatch, tmp_path):
    upgrade()
    save(ImageFeatures("pixels").fit(IMAGES), tmp_path / "new.kpac")
    monkeypatch.undo()
    with pytest.raises(ValueError, match=r"version 4 of the image descriptor 'pixels'.*Upgrade"):
        load(tmp_path / "new.kpac")


def test_signatures_of_copies_do_not_depend_on_the_version(upgrade, tmp_path):
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    paths = np.array([str(tmp_path / "a.png")])
    before = survey(ImageFeatures("pixels"), True, paths).signatures
    upgrade()
    assert survey(ImageFeatures("pixels"), True, paths).signatures.tobytes() == before.tobytes()


def test_version_1_decodes_as_it_did(monkeypatch, tmp_path):
    with monkeypatch.context() as released:
        released.delitem(DESCRIPTORS["pixels"], 3)
        released.delitem(DESCRIPTORS["pixels"], 2)
        old = ImageFeatures("pixels", size=8, color=False).fit(IMAGES)
    icon = np.dstack([np.full((8, 8), 255, np.uint8), IMAGES[0]])
    Image.fromarray(icon).save(tmp_path / "icon.png")
    pages = [Image.fromarray(image) for image in IMAGES[:3]]
    pages[0].save(tmp_path / "channels.tif", save_all=True, append_images=pages[1:])
    offset = IMAGES[0] + np.uint16(33_000)
    rows = old.transform([icon, tmp_path / "icon.png", tmp_path / "channels.tif", offset])
    expected = np.array([np.ones((8, 8)), np.ones((8, 8)), IMAGES[0] / 255, offset / 65_535], np.float32)
    assert_array_equal(rows, expected.reshape(4, -1))
    assert old.fit(IMAGES).descriptor_version == 3


@pytest.mark.parametrize("kind", ["gradients", "pixels"])
def test_ordinary_images_have_the_same_features_in_both_versions(kind, monkeypatch, tmp_path):
    photo = np.random.default_rng(0).integers(0, 256, (40, 30, 4), np.uint8)
    faint = photo[..., :3] // 16 + 100
    files = [tmp_path / name for name in ("a.jpg", "a.png", "a.tif", "a.gif")]
    for file in files:
        Image.fromarray(faint).save(file)
    images = [
        *files,
        photo,
        faint,
        faint / 255,
        faint.astype(int),
        faint * np.uint16(257),
        photo[..., 0] > 99,
    ]
    new = ImageFeatures(kind).transform(images)
    monkeypatch.delitem(DESCRIPTORS[kind], 3)
    monkeypatch.delitem(DESCRIPTORS[kind], 2)
    assert_array_equal(ImageFeatures(kind).transform(images), new)


def test_a_model_of_version_1_recognises_training_images_that_now_decode_otherwise(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    for at in range(40):
        (folder := tmp_path / "ab"[at % 2]).mkdir(exist_ok=True)
        Image.fromarray(rng.integers(33_000, 36_000, (8, 8), np.uint16)).save(folder / f"{at}.png")
    with monkeypatch.context() as released:
        released.delitem(DESCRIPTORS["gradients"], 3)
        released.delitem(DESCRIPTORS["gradients"], 2)
        train(tmp_path, no_margin_bound=True).save(tmp_path / "model")
    assert certify(tmp_path / "model", tmp_path).certificate.n_overlap == 40
