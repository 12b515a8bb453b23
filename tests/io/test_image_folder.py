import os

import numpy as np
import pytest
from PIL import Image

from kernelpac import load_images
from kernelpac.io.folder_walk import OUTPUT_MARKER


def fill(root, *names):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8))
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name, "JPEG")


def names(folder):
    return [path.relative_to(folder.root).as_posix() for path in folder.paths]


def reasons(folder):
    return {path.relative_to(folder.root).as_posix(): reason for path, reason in folder.skipped}


def test_first_level_folders_are_the_classes(tmp_path):
    fill(tmp_path, "dog/b.JPG", "dog/2020/été 1.jpeg", "cafe\u0301/no-suffix")
    folder = load_images(tmp_path)
    assert names(folder) == ["cafe\u0301/no-suffix", "dog/2020/été 1.jpeg", "dog/b.JPG"]
    assert folder.labels.tolist() == ["café", "dog", "dog"]
    assert folder.images[0].shape == (32, 32)
    assert folder.skipped == []


def test_junk_and_our_own_output_are_neither_images_nor_classes(tmp_path):
    fill(tmp_path, "a.jpg", ".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a.jpg", ".ipynb_checkpoints/a.jpg")
    fill(tmp_path, "results/figure.png", f"results/{OUTPUT_MARKER}")
    folder = load_images(tmp_path)
    assert (names(folder), folder.labels, folder.skipped) == (["a.jpg"], None, [])
    with pytest.raises(ValueError, match="results of a kernelpac command"):
        load_images(tmp_path / "results")


def test_bad_files_are_listed_with_reasons(tmp_path):
    fill(tmp_path, "a/good.jpg", "a/truncated.jpg")
    cut = tmp_path / "a/truncated.jpg"
    cut.write_bytes(cut.read_bytes()[:-200])
    (tmp_path / "notes.txt").write_text("Taken in May.")
    folder = load_images(tmp_path)
    assert (names(folder), folder.labels.tolist()) == (["a/good.jpg"], ["a"])
    assert "truncated" in reasons(folder)["a/truncated.jpg"]
    assert "not an image" in reasons(folder)["notes.txt"]
    unverified = load_images(tmp_path, verify=False)
    assert (len(unverified), list(reasons(unverified))) == (2, ["notes.txt"])


def test_loose_images_beside_classes(tmp_path):
    fill(tmp_path, "a/1.jpg", "b/1.jpg", "cover.jpg")
    folder = load_images(tmp_path)
    assert folder.labels.tolist() == ["a", "b"]
    assert "outside the class folders" in reasons(folder)["cover.jpg"]
    everything = load_images(tmp_path, labelled=False)
    assert (len(everything), everything.labels) == (3, None)
    fill(tmp_path, "2.jpg", "3.jpg")
    mostly_loose = load_images(tmp_path)
    assert (len(mostly_loose), mostly_loose.labels) == (5, None)


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_links_are_followed_but_no_folder_is_read_twice(tmp_path):
    root = tmp_path / "data"
    fill(tmp_path, "data/a/1.jpg", "data/b/1.jpg", "elsewhere/1.jpg", "unrelated/1.jpg")
    for link, target in [("a/self", "."), ("a/up", ".."), ("a/out", "../.."), ("a/other", "../b")]:
        (root / link).symlink_to(target)
    (root / "c").symlink_to("../elsewhere")
    (root / "b/broken.jpg").symlink_to("gone.jpg")
    (root / "b/circle").symlink_to("circle")
    os.mkfifo(root / "b/pipe")
    folder = load_images(root)
    assert names(folder) == ["a/1.jpg", "b/1.jpg", "c/1.jpg"]
    assert list(reasons(folder)) == ["a/other", "b/broken.jpg", "b/circle", "b/pipe"]


def test_train_and_test_are_not_classes(tmp_path):
    fill(tmp_path, "Train/a/1.jpg", "Train/b/1.jpg", "test/b/1.jpg")
    assert load_images(tmp_path).labels.tolist() == ["a", "b", "b"]


def test_images_outlive_a_change_of_directory(tmp_path, monkeypatch):
    fill(tmp_path, "data/a.jpg")
    monkeypatch.chdir(tmp_path)
    folder = load_images("data")
    monkeypatch.chdir("data")
    assert folder.images[0].shape == (32, 32)


def test_errors_say_what_was_found(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        load_images(tmp_path / "absent")
    with pytest.raises(ValueError, match="it is empty"):
        load_images(tmp_path)
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("words")
    with pytest.raises(ValueError, match=r"All its 2 files were skipped\. a\.txt and 1 more: not an image"):
        load_images(tmp_path)
    with pytest.raises(NotADirectoryError, match="is a file"):
        load_images(tmp_path / "a.txt")


def test_files_that_other_tools_misread(shared_data):
    folder = load_images(shared_data / "formats/cases")
    images = dict(zip(names(folder), folder.images, strict=True))
    assert list(reasons(folder)) == ["truncated.jpg"]
    assert images["grey-alpha-8-wide.png"].shape == (4, 8)
    assert images["red-cmyk.jpg"][0, 0].argmax() == 0
    assert images["blue-gif.jpg"][0, 0].argmax() == 2
    assert np.unique(images["black-on-transparent.png"]).tolist() == [0, 255]
    assert 0.4 < images["grey16.png"].mean() / 65535 < 0.6
