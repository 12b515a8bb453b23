"""What ``auto`` makes of photos. Stand-in models see one colour channel each, so the truth is known."""

import numpy as np
import pytest
from coverage_check import assert_covers

import kernelpac
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.images.networks import embedders
from kernelpac.images.networks.files import DEFAULT_MODEL, SIGLIP_MODEL, ModelFiles
from kernelpac.jobs.preparing import view_choice
from kernelpac.learners import view_blend

NAMES = np.array(["cat", "dog", "hen"])
RED, GREEN = 0, 1
QUICK = {"no_copy_detection": True, "assume_independent": True}


class FirstPixels(embedders.Embedder):
    """Six pixels of one channel, which gradients all but miss. ``patch`` is that channel."""

    def prepared(self, image, size, color):
        return (image[0, :6, self.patch] / 255).astype(np.float32)

    def embed(self, inputs):
        self.mean.extend(inputs)
        return inputs

    width = 6


@pytest.fixture
def embedded(monkeypatch, tmp_path):
    """The photos that each model has embedded. The cheap one sees red, and the dear one green."""
    seen = {DEFAULT_MODEL: [], SIGLIP_MODEL: []}
    models = {
        name: FirstPixels(ModelFiles(name, "r1", digest=name), seen[name], 1, channel)
        for name, channel in ((DEFAULT_MODEL, RED), (SIGLIP_MODEL, GREEN))
    }
    monkeypatch.setattr(embedders, "load_embedder", lambda name, *_: models[name])
    monkeypatch.setattr("kernelpac.images.descriptors.embedding_cache._execute", lambda *_: [])
    monkeypatch.setattr(view_choice, "reads_text", lambda files: files.name == SIGLIP_MODEL)
    monkeypatch.setattr(
        view_choice, "embed_class_names", lambda _, names: np.eye(6)[np.searchsorted(NAMES, names) % 6]
    )
    return seen


def photos(n, telling, seed=0, noise=12):
    """The class lights one of the first pixels in the ``telling`` channel."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=n)
    images = rng.normal(110, 40, (n, 32, 32, 3))
    images[:, 0, :6] = rng.normal(100, noise, (n, 6, 3))
    images[np.arange(n), 0, codes, telling] += 80
    return images.clip(0, 255).astype(np.uint8), NAMES[codes]


def test_the_dear_model_is_left_alone_where_the_cheap_one_will_do(embedded):
    images, labels = photos(200, RED)
    result = kernelpac.train(images, labels=labels, no_margin_bound=True, **QUICK)
    assert result.certificate.bound < 0.06
    assert not embedded[SIGLIP_MODEL]


def test_a_dear_model_that_gains_nothing_sees_only_a_sample(embedded):
    images, labels = photos(300, RED, noise=35)
    result = kernelpac.train(images, labels=labels, no_margin_bound=True, **QUICK)
    assert 0 < len(embedded[SIGLIP_MODEL]) <= 150
    assert result.model[0].model is None


@pytest.mark.parametrize("options", [{}, {"max_error": 0.1}, {"certificate": "prior"}, {"certificate": None}])
def test_the_dear_model_is_kept_where_it_gains_and_predict_runs_no_other(embedded, options, tmp_path):
    images, labels = photos(200, GREEN)
    folder = kernelpac.train(images, labels=labels, no_margin_bound=True, **options, **QUICK).save(
        tmp_path / "m"
    )
    embedded[DEFAULT_MODEL].clear()
    new_images, truth = photos(60, GREEN, seed=1)
    result = kernelpac.predict(folder, new_images)
    assert (result.table["prediction"] == truth).mean() > 0.95
    assert not embedded[DEFAULT_MODEL]
    assert SIGLIP_MODEL in result.to_html()


def test_unlabelled_photos_get_the_chosen_views_too(embedded):
    images, labels = photos(200, GREEN)
    others, _ = photos(100, GREEN, seed=1)
    result = kernelpac.train(images, labels=labels, unlabelled=others, no_margin_bound=True, **QUICK)
    assert result.certificate.bound < 0.1


def test_a_named_model_is_the_only_one(embedded):
    images, labels = photos(120, GREEN)
    kernelpac.train(images, labels=labels, model=DEFAULT_MODEL, no_margin_bound=True, **QUICK)
    assert not embedded[SIGLIP_MODEL]


def test_the_choice_never_sees_a_counted_photo(embedded):
    images, labels = photos(300, RED, noise=35)
    model = kernelpac.train(images, labels=labels, no_margin_bound=True, **QUICK).model[-1]
    counted = {
        (image[0, :6, GREEN] / 255).astype(np.float32).tobytes() for image in images[model.counted_rows_]
    }
    assert len(counted) > 100
    assert embedded[SIGLIP_MODEL]
    assert not counted & {row.tobytes() for row in embedded[SIGLIP_MODEL]}


def test_a_failed_download_of_the_dear_model_is_refused_with_a_way_round(embedded, monkeypatch):
    cheap = embedders.load_embedder(DEFAULT_MODEL)

    def load(name, *_):
        if name == SIGLIP_MODEL:
            raise ValueError("The disk is full.")
        return cheap

    monkeypatch.setattr(embedders, "load_embedder", load)
    images, labels = photos(120, GREEN)
    with pytest.raises(ValueError, match=r"disk is full.*features='combined'"):
        kernelpac.train(images, labels=labels, **QUICK)


def test_names_are_the_prior_only_where_they_fit(embedded, tmp_path):
    images, labels = photos(400, GREEN)
    swapped = np.roll(NAMES, 1)[np.searchsorted(NAMES, labels)]
    named, misnamed = (
        kernelpac.train(images, labels=each, certificate="margin", **QUICK) for each in (labels, swapped)
    )
    assert type(named.model[-1].preprocessor_).__name__ == "NameScores"
    assert misnamed.model[-1].preprocessor_ is None
    assert named.certificate.bound < min(misnamed.certificate.bound, 0.25)
    loaded = kernelpac.load(named.save(tmp_path / "m") / "model.kpac")
    np.testing.assert_array_equal(loaded.predict(images), named.model.predict(images))


def test_names_that_fit_but_loosen_the_bound_are_left_out(embedded, monkeypatch):
    # These vectors get most photos right, where the embedding gets them all.
    blurred = np.eye(6)[:3] + 3 * np.eye(6)[3:]
    monkeypatch.setattr(view_choice, "embed_class_names", lambda *_: blurred / np.sqrt(10))
    monkeypatch.setattr(view_choice, "_MIN_ACCURACY_OF_NAMES", 0.5)
    images, labels = photos(400, GREEN)
    assert (
        kernelpac.train(images, labels=labels, certificate="margin", **QUICK).model[-1].preprocessor_ is None
    )


def test_a_choice_that_saw_counted_rows_is_paid_for(embedded, monkeypatch):
    plan = DrawPlan(n_rows=10).with_evidence(Evidence(n_options=4), Evidence(n_options=2))
    assert plan.budget(0.95).spend() == pytest.approx(0.05 / 8)
    images, labels = photos(200, GREEN)

    def companions_bound():
        return kernelpac.train(images, labels=labels, **QUICK).to_dict()["companion_certificate"]["bound"]

    paid = companions_bound()
    monkeypatch.setattr("kernelpac.jobs.preparing.classifier_features.CHOICES_FOR_CLASSES", None)
    assert companions_bound() < paid


@pytest.mark.slow
@pytest.mark.parametrize("certificate", ["auto", "margin"])
def test_the_bound_covers_the_error_whichever_views_are_chosen(embedded, certificate):
    fresh_images, truth = photos(1500, GREEN, seed=999, noise=30)
    bounds = []

    def missed(seed):
        images, labels = photos(300, GREEN, seed, noise=30)
        options = {"certificate": certificate, "no_margin_bound": True, "confidence": 0.8, "seed": seed}
        result = kernelpac.train(images, labels=labels, **options, **QUICK)
        bounds.append(result.certificate.bound)
        return np.mean(result.model.predict(fresh_images) != truth) > result.certificate.bound

    assert_covers(sum(missed(seed) for seed in range(12)), 12, 0.2)
    assert np.median(bounds) < (0.15 if certificate == "auto" else 0.5)


@pytest.mark.parametrize("seed", range(6))
def test_a_rare_class_keeps_the_view_that_finds_it(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(["good", "scuffed", "cracked"], [1500, 1500, 12])
    fine, coarse = rng.normal(size=(2, len(labels), 20))
    # The coarse view tells the common classes apart better, and is blind to the rare one.
    fine[labels == "scuffed", 0] += 4
    coarse[labels == "scuffed", 0] += 9
    fine[labels == "cracked", 1] += 6
    sample = view_blend.sample_of_every_class(labels, rng)
    assert np.sum(labels[sample] == "cracked") == 12
    useless = rng.normal(size=(len(sample), 20))
    blend = view_blend.blend_for_classes([fine[sample], coarse[sample]], labels[sample], lambda: useless)
    assert blend.shares[0] >= 0.5
    assert blend.shares[2] == 0


@pytest.mark.parametrize("telling", range(3))
def test_the_view_that_tells_the_classes_wins_whatever_its_scale(telling):
    rng = np.random.default_rng(0)
    labels = rng.integers(6, size=300)
    views = [rng.normal(size=(300, width)) for width in (20, 50, 30)]
    views[telling] += 0.7 * rng.normal(size=(6, views[telling].shape[1]))[labels]
    views[telling] /= 100
    assert view_blend.blend_for_classes(views[:2], labels, lambda: views[2]).shares[telling] >= 0.8
    assert view_blend.views_that_agree(views, 6, rng).tolist() == [at == telling for at in range(3)]
