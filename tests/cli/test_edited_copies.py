"""Versions of one picture give no clean, false certificate. Labels are random, so the truth is 50%."""

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_digits

import kernelpac
from kernelpac.notices import DependenceWarning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"features": "gradients", "no_margin_bound": True}


def scenes(n, seed=0):
    rng = np.random.default_rng(seed)
    coarse = rng.integers(256, size=(n, 6, 6), dtype=np.uint8)
    return [Image.fromarray(c).resize((48, 48), Image.Resampling.BICUBIC) for c in coarse]


def turned_and_cropped(image, rng):
    left, top = rng.integers(1, 5, 2).tolist()
    turned = image.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR)
    return turned.crop((left, top, left + 42, top + 42)).resize(image.size)


def coins(n):
    return np.random.default_rng(7).integers(2, size=n)


def stacked(images):
    return np.stack([np.asarray(image) for image in images])


def write(folder, images, labels, name="{}.png"):
    for i, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / f"c{label}").mkdir(parents=True, exist_ok=True)
        image.save(folder / f"c{label}" / name.format(i))


def test_mirrored_pictures_count_once():
    images = stacked(scenes(100) + [ImageOps.mirror(image) for image in scenes(100)])
    certificate = kernelpac.train(images, labels=np.tile(coins(100), 2), **QUICK).certificate
    assert certificate.bound >= 0.4
    assert not certificate.may_not_hold
    assert "100 of the 200 images (50%) are copies" in str(certificate)


def test_turned_and_cropped_pictures_put_a_doubt_in_the_sentence():
    rng = np.random.default_rng(0)
    images = stacked(turned_and_cropped(image, rng) for image in scenes(100) * 3)
    certificate = kernelpac.train(images, labels=np.tile(coins(100), 3), **QUICK).certificate
    assert str(certificate).startswith("No guarantee can be given")
    assert "look like edited copies of others" in str(certificate)
    assert certificate.vacuous
    assert certificate.to_dict()["may_not_hold"]


def test_exported_versions_count_once(tmp_path):
    rng = np.random.default_rng(0)
    for version in range(3):
        images = [turned_and_cropped(image, rng) for image in scenes(60)]
        write(tmp_path, images, coins(60), f"{{}}_jpg.rf.{version:032x}.png")
    certificate = kernelpac.train(tmp_path, **QUICK).certificate
    assert (certificate.n, certificate.may_not_hold) == (30, False)
    assert certificate.bound >= 0.4


def test_repeated_pictures_are_named_as_the_population():
    images = stacked(scenes(70) + scenes(3) * 10)
    trained = kernelpac.train(images, labels=np.r_[coins(70), np.tile(coins(3), 10)], **QUICK)
    assert "on a new distinct picture" in str(trained.certificate)
    for result in (trained, kernelpac.cluster(images, k=2), kernelpac.spectrum(images, k=2)):
        assert "30 of the 100 images (30%) are copies" in str(result.certificate)


@pytest.mark.parametrize(
    "name",
    [
        "MarginSVC",
        "GibbsRegressor",
        "SparseAdditiveRegressor",
        "EigenClustering",
        "KernelSpectrum",
        "RobustCovariance",
    ],
)
def test_every_estimator_counts_repeated_rows_once(name):
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.standard_normal((200, 6)), (3, 1)), np.tile(coins(200), 3)
    settings = {"affinity": "kernel"} if name == "EigenClustering" else {}
    with pytest.warns(DependenceWarning, match="400 of 600. Each set of copies counts as one draw"):
        model = getattr(kernelpac, name)(random_state=0, **settings).fit(X, y)
    once = getattr(kernelpac, name)(random_state=0, **settings).fit(X[:200], y[:200])
    assert 0 < model.certificate_.n == once.certificate_.n


def test_labels_reveal_copies_that_distances_alone_do_not():
    rng = np.random.default_rng(0)
    X = np.tile(rng.standard_normal((150, 200)), (2, 1)) + 1.3 * rng.standard_normal((300, 200))
    model = kernelpac.MarginSVC(random_state=0, n_basis=40)
    assert model.fit(X, np.tile(coins(150), 2)).certificate_.may_not_hold
    assert not model.fit(X, coins(300)).certificate_.may_not_hold


def test_ties_and_distinct_digits_raise_no_doubt():
    rng = np.random.default_rng(0)
    rounded, answers = rng.standard_normal((3000, 1)).round(1), rng.random((1000, 12)) < 0.2
    for X, y in [(rounded, rounded[:, 0] > 0), (answers, answers[:, 0]), load_digits(return_X_y=True)]:
        assert not kernelpac.MarginSVC(random_state=0, n_basis=20, C=1).fit(X, y).certificate_.may_not_hold


def test_copies_in_the_test_part_are_left_out_or_doubted(tmp_path):
    rng = np.random.default_rng(0)
    write(tmp_path / "train", scenes(100), coins(100))
    write(tmp_path / "test", scenes(10, seed=1), coins(10))
    write(tmp_path / "test", map(ImageOps.mirror, scenes(40)), coins(40), "mirrored{}.jpg")
    tested = kernelpac.train(tmp_path, **QUICK).details["test_certificate"]
    assert (tested["n"], tested["may_not_hold"]) == (10, False)
    write(tmp_path / "test", [turned_and_cropped(image, rng) for image in scenes(100)], coins(100), "t{}.png")
    assert kernelpac.train(tmp_path, **QUICK).details["test_certificate"]["may_not_hold"]


def test_a_saved_model_recognises_edited_training_images(tmp_path):
    write(tmp_path / "first", scenes(60), coins(60))
    kernelpac.train(tmp_path / "first", **QUICK).save(tmp_path / "model")
    write(tmp_path / "again", [ImageOps.mirror(i).resize((40, 40)) for i in scenes(60)], coins(60), "{}.jpg")
    write(tmp_path / "fresh", scenes(60, seed=1), coins(60))
    assert kernelpac.certify(tmp_path / "model", tmp_path / "again").certificate.may_not_hold
    assert not kernelpac.certify(tmp_path / "model", tmp_path / "fresh").certificate.may_not_hold


def test_certify_doubts_cropped_training_images():
    rng = np.random.default_rng(0)
    trained = kernelpac.train(stacked(scenes(100)), labels=coins(100), **QUICK)
    cropped = stacked([turned_and_cropped(image, rng) for image in scenes(100)])
    assert kernelpac.certify(trained, cropped, labels=coins(100)).certificate.may_not_hold
