"""A later version of a kind leaves fitted and saved models as they were."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone

from kernelpac import ImageFeatures, MarginSVC, load, save
from kernelpac.images.descriptors import DESCRIPTORS
from kernelpac.images.descriptors.squares import PixelsV1
from kernelpac.images.inputs import pixels_of
from kernelpac.images.survey import survey

IMAGES = list(np.random.default_rng(0).integers(0, 256, (12, 8, 8), np.uint8))


class Negative(PixelsV1):
    read = staticmethod(lambda item, size: 255 - pixels_of(item, size))


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setitem(DESCRIPTORS["pixels"], 2, Negative)


def test_only_fitted_and_saved_features_keep_their_version(upgrade, tmp_path):
    unfitted, fitted = ImageFeatures("pixels"), ImageFeatures("pixels").fit(IMAGES)
    before = unfitted.transform(IMAGES)
    save(unfitted, tmp_path / "old.kpac")
    upgrade()
    loaded = load(tmp_path / "old.kpac")
    save(loaded, tmp_path / "again.kpac")
    for old in (fitted, loaded, load(tmp_path / "again.kpac"), fitted.set_params(cache=False)):
        assert old.descriptor_version == 1
        assert_array_equal(old.transform(IMAGES), before)
    other_kind = ImageFeatures().fit(IMAGES)
    assert other_kind.descriptor_version == 1
    for new in (unfitted, clone(fitted), loaded.fit(IMAGES), other_kind.set_params(kind="pixels")):
        assert new.descriptor_version == 2
        assert_allclose(new.transform(IMAGES), 1 - before, atol=1e-6)


def test_a_saved_preprocessor_keeps_its_version(upgrade, tmp_path):
    images = np.array(IMAGES)
    model = MarginSVC(preprocessor=ImageFeatures("pixels", size=4), certificate=None, random_state=0)
    save(model.fit(images, np.arange(12) % 2), tmp_path / "model.kpac")
    upgrade()
    assert load(tmp_path / "model.kpac").preprocessor_.descriptor_version == 1


def test_a_version_from_a_newer_release_is_refused(upgrade, monkeypatch, tmp_path):
    upgrade()
    save(ImageFeatures("pixels").fit(IMAGES), tmp_path / "new.kpac")
    monkeypatch.undo()
    with pytest.raises(ValueError, match=r"version 2 of the image descriptor 'pixels'.*Upgrade"):
        load(tmp_path / "new.kpac")


def test_signatures_of_copies_do_not_depend_on_the_version(upgrade, tmp_path):
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    paths = np.array([str(tmp_path / "a.png")])
    before = survey(ImageFeatures("pixels"), True, paths).signatures
    upgrade()
    assert survey(ImageFeatures("pixels"), True, paths).signatures.tobytes() == before.tobytes()
