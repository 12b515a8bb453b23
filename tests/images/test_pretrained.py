import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.pipeline import make_pipeline

from kernelpac import EigenClustering, ImageFeatures, load, save
from kernelpac.images import pretrained

needs_extra = pytest.mark.skipif(not pretrained.is_installed(), reason="needs the pretrained extra")
CAT, ASTRONAUT = data.chelsea()[::3, ::3], data.astronaut()[::4, ::4]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    if pretrained.is_installed():
        # The hub's client fixes its own cache folder on import, and that one should stay shared.
        import huggingface_hub.constants  # noqa: F401
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_without_the_extra_the_install_command_is_given(monkeypatch):
    monkeypatch.setattr(pretrained, "is_installed", lambda: False)
    with pytest.raises(ValueError, match=r"\.\[pretrained\]"):
        ImageFeatures("pretrained", model="any").transform([CAT])


@needs_extra
def test_the_real_model_sees_subjects_and_ignores_the_batch():
    features = ImageFeatures("pretrained", cache=False)
    cat, mirrored, astronaut = features.transform([CAT, CAT[:, ::-1], ASTRONAUT])
    assert cat.shape == (384,)
    assert cat @ mirrored > 0.9
    assert cat @ astronaut < 0.3
    np.testing.assert_allclose(features.transform([CAT])[0], cat, atol=1e-5)


@needs_extra
def test_the_cache_is_keyed_by_content_and_settings(tmp_path, monkeypatch):
    embedded, embed = [], pretrained.Embedder.embed
    monkeypatch.setattr(pretrained.Embedder, "embed", lambda self, x: embedded.extend(x) or embed(self, x))

    def work(features, *names):
        embedded.clear()
        rows, _, skipped = features.transform_skipping([tmp_path / name for name in names])
        return len(embedded), rows, len(skipped)

    features = ImageFeatures("pretrained", size=56)
    # One blank image is embedded to learn the width.
    assert len(features.get_feature_names_out()) == 384
    Image.fromarray(CAT).save(tmp_path / "a.png")
    (tmp_path / "bad.png").write_text("no image")
    count, first, n_skipped = work(features, "bad.png", "a.png")
    assert (count, n_skipped) == (1, 1)
    (tmp_path / "a.png").rename(tmp_path / "b.png")
    count, again, _ = work(features, "b.png")
    assert count == 0
    np.testing.assert_array_equal(again, first)
    assert work(ImageFeatures("pretrained", size=70), "b.png")[0] == 1
    Image.fromarray(ASTRONAUT).save(tmp_path / "b.png")
    assert work(features, "b.png")[0] == 1


@needs_extra
def test_a_model_file_pins_the_weights_of_a_folder(tmp_path):
    from transformers import ViTConfig, ViTModel

    def write_model():
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        ViTModel(ViTConfig(image_size=32, **sizes)).save_pretrained(tmp_path / "vit")
        (tmp_path / "vit" / "preprocessor_config.json").write_text("{}")

    write_model()
    images = [CAT, CAT[::-1], ASTRONAUT, ASTRONAUT[::-1]]
    model = make_pipeline(ImageFeatures("pretrained", model=tmp_path / "vit"), EigenClustering(2))
    save(model.fit(images), tmp_path / "model.kpac")
    np.testing.assert_array_equal(load(tmp_path / "model.kpac").predict(images), model[-1].labels_)
    write_model()
    with pytest.raises(ValueError, match="have changed"):
        load(tmp_path / "model.kpac").predict(images)
    features = ImageFeatures("pretrained", model=tmp_path / "vit")
    before = features.transform(images)
    write_model()
    assert not np.allclose(features.transform(images), before, atol=0.01)


@needs_extra
def test_a_cached_revision_loads_without_the_hub(monkeypatch):
    usual = pretrained.load_embedder(pretrained.DEFAULT_MODEL, None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("the hub was asked"))
    pinned = pretrained._loaded.__wrapped__(pretrained.DEFAULT_MODEL, usual.revision, ())
    image = [usual.prepared(CAT, 56, True)]
    assert pinned.revision == usual.revision
    np.testing.assert_array_equal(pinned.embed(image), usual.embed(image))


@needs_extra
def test_a_fit_keeps_the_network_that_it_loaded(monkeypatch):
    from transformers import AutoModel

    loads, load_network = [], AutoModel.from_pretrained
    monkeypatch.setattr(
        AutoModel, "from_pretrained", lambda *a, **k: loads.append(a) or load_network(*a, **k)
    )
    pretrained._loaded.cache_clear()
    ImageFeatures("pretrained", size=56, cache=False).fit_transform([CAT])
    assert len(loads) == 1
