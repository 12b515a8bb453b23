"""Data sets as people download them: parts, tables of labels and archives."""

import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kernelpac
from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_dataset
from kernelpac.images.copies.names import first_of_same_name
from kernelpac.notices import InputError, caught

QUICK = ("--no-margin-bound", "--features", "pixels")
PETS = ["cat", "dog"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


_seeds = count()


def fill(*folders, n=2):
    """Put ``n`` different pictures in each folder below data/. A star stands for cat and for dog."""
    for folder in dict.fromkeys(folder.replace("*", pet) for folder in folders for pet in PETS):
        Path("data", folder).mkdir(parents=True, exist_ok=True)
        for i in range(n):
            noise = np.random.default_rng(next(_seeds)).integers(0, 256, (12, 12), np.uint8)
            Image.fromarray(noise).save(Path("data", folder, f"{i}.png"))


def write(name, *lines):
    Path("data", name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def read(need="required", wanted="apart", data="data", **options):
    notices = []
    with caught(notices.append):
        found = read_dataset(Request(data, **options), labels=need, parts=wanted)
    return found, " ".join(map(str, notices))


def tops(data):
    return None if data is None else sorted({item.split("/")[0] for item in data.items})


def classes(data):
    return np.unique(data.labels).tolist()


@pytest.mark.parametrize(
    ("training", "held_out"),
    [
        ("train", "val"),
        ("train", "valid"),
        ("TRAIN", "Validation"),
        ("train", "dev"),
        ("Training", "Testing"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("training_set", "test_set/test_set"),
        ("pets-train2017", "pets-val2017"),
        ("TrainImages/images", "TestImages/images"),
        ("mytrain", "mytest"),
        ("Entraînement", "Validación"),
        ("训练集", "测试集"),
        ("학습", "검증"),
    ],
)
def test_parts_are_known_by_name_whatever_their_size(training, held_out):
    fill(f"{training}/*", n=1)
    fill(f"{held_out}/*")
    data, said = read()
    assert (tops(data), tops(data.test)) == ([training.split("/")[0]], [held_out.split("/")[0]])
    assert (classes(data), classes(data.test), said) == (PETS, PETS, "")
    assert read(wanted="test")[0].items == data.test.items
    assert classes(read("optional", "together")[0]) == classes(kernelpac.load_images("data")) == PETS


@pytest.mark.parametrize("names", [("opetus", "koe"), ("b", "a"), ("train", "koe"), ("opetus", "val")])
def test_siblings_with_the_same_classes_are_parts_and_the_larger_is_trained_on(names):
    fill(f"{names[0]}/*", f"{names[0]}/fox", f"{names[1]}/*", "uudet")
    data, said = read()
    assert (tops(data), tops(data.test), classes(data)) == ([names[0]], [names[1]], [*PETS, "fox"])
    assert data.folder.unlabelled_parts == ["uudet/"]
    assert "parts=False" in said
    assert classes(read(parts=False)[0]) == sorted([*names, "uudet"])


@pytest.mark.parametrize(
    ("folders", "trained", "tested"),
    [
        (["pets/v1/train/*", "pets/v1/val/*"], "pets/v1/train/cat/0.png", "pets/v1/val/cat/0.png"),
        (["*/train", "*/val"], "cat/train/0.png", "cat/val/0.png"),
        (["*/train", "*/val", "dog/blurred", "misc"], "cat/train/0.png", "cat/val/0.png"),
        (["*", "val/*"], "cat/0.png", "val/cat/0.png"),
        (["train/*", "test/cat"], "train/cat/0.png", "test/cat/0.png"),
        (["train/*", "val/*", "test/unknown"], "train/cat/0.png", "val/cat/0.png"),
        (["train/*", "test/*", "data/train/*", "data/test/*"], "train/cat/0.png", "test/cat/0.png"),
    ],
)
def test_parts_are_found_at_other_levels(folders, trained, tested):
    fill(*folders)
    data, _ = read()
    assert (data.items[0], data.test.items[0], len(data), classes(data)) == (trained, tested, 4, PETS)


@pytest.mark.parametrize(
    ("folders", "options"),
    [
        (["bus", "car", "train"], {}),
        (["bullet_train", "test_tube", "valley"], {}),
        (["Anna", "Dev", "Val"], {}),
        (["bus/a", "bus/b", "car/c", "car/d", "train/e", "train/f"], {}),
        (["bus", "car", "train/steam", "train/diesel"], {}),
        (["*/images"], {}),
        (["*/patient-1", "*/patient-2"], {}),
        (["*/anna", "*/ben"], {"group_by_folder": True}),
        ([f"{kind}/{who}" for kind in ("bus", "car", "train") for who in "ab"], {"group_by_folder": True}),
    ],
)
def test_classes_do_not_become_parts(folders, options):
    fill(*folders)
    data, _ = read(**options)
    assert (classes(data), data.test) == (sorted(path.name for path in Path("data").iterdir()), None)


@pytest.mark.parametrize("names", [("bus", "car", "train"), ("art", "clip", "photo", "sketch")])
def test_an_ambiguous_folder_is_refused_until_an_option_settles_it(run, names):
    fill(*(f"{name}/*" for name in names))
    said = run("train", "data", code=2).err
    assert all(words in said for words in ("same sub-folders", "--parts", "--no-parts", "--group-by-folder"))
    assert (classes(read(parts=True)[0]), classes(read(parts=False)[0])) == (PETS, list(names))
    assert len(read("optional", "together")[0]) == 4 * len(names)


def test_a_folder_around_the_classes_is_no_class_for_training():
    fill("PetImages/*")
    assert (classes(read()[0]), classes(read(wanted="test")[0])) == (PETS, ["PetImages"])


def test_unnamed_parts_with_groups_below_their_classes_are_noticed():
    fill("opetus/*/anna", "opetus/*/ben", "koe/*/cleo")
    assert "use parts=True" in read(group_by_folder=True)[1]
    assert set(read(group_by_folder=True, parts=True)[0].test.groups) == {"cleo"}


def test_folders_of_a_models_answers_are_no_test_part():
    fill("train/*", "predictions/*")
    assert read()[0].test is None


def test_a_class_named_as_a_held_out_part_is_noticed():
    fill("*", "val")
    assert "val/ is named like a part" in read()[1]


def test_held_out_parts_alone_are_not_trained_on():
    fill("val/*", "test/*")
    with pytest.raises(InputError, match="no part for training"):
        read()


def test_groups_lie_below_the_classes_of_a_part():
    fill("train/train/*/anna", "train/train/*/ben", "val/*/cleo")
    data, _ = read(group_by_folder=True)
    assert (set(data.groups), set(data.test.groups)) == ({"anna", "ben"}, {"cleo"})
    assert set(read("ignored", "together", group_by_folder=True)[0].groups) == {"anna", "ben", "cleo"}


def test_exported_versions_are_joined_across_parts_of_any_name():
    names = [f"{part}/cat/a_jpg.rf.{at:032x}.jpg" for at, part in enumerate(("cars_Training", "cars_dev"))]
    assert first_of_same_name(names).tolist() == [0, 0]


def test_every_job_says_how_it_read_three_parts(run):
    fill("train/*", n=8)
    fill("valid/*", "test/*")
    done = run("train", "data", *QUICK, "-o", "model")
    result = json.loads(Path("model/result.json").read_text())
    assert result["layout"] == (
        "train/ (16) is trained on, test/ (4) is the test part, valid/ (4) is not used; "
        "2 classes from the sub-folders: 'cat', 'dog'."
    )
    assert f"\nLayout: {result['layout']}\n" in done.out
    assert "Layout: train/ (16) is trained on" in Path("model/report.html").read_text()
    assert (result["n_samples"], result["test_certificate"]["n"]) == (16, 4)
    assert "not valid/" in done.err
    assert kernelpac.certify("model", "data").to_dict()["layout"].startswith("test/ (4) is read, ")
    for job in (
        kernelpac.predict("model", "data"),
        kernelpac.cluster("data", k=2),
        kernelpac.spectrum("data"),
    ):
        assert "Layout: train/ (16), test/ (4), valid/ (4) are read as one set; " in job.summary()


def test_a_loaded_folder_does_not_train_on_its_validation_part_silently():
    fill("train/*", "val/*")
    assert "train/, val/" in read(data=kernelpac.load_images("data"))[1]


def test_an_unlabelled_part_is_noted_and_on_request_used_without_the_validation_part(run):
    fill("seg_train/seg_train/*", n=8)
    fill("seg_val/seg_val/*", "seg_test/seg_test/*")
    fill("seg_pred/seg_pred", n=3)
    assert (
        "seg_pred/ in data, so those images are not used. Add --unlabelled"
        in run("train", "data", *QUICK).err
    )
    result = kernelpac.train("data", unlabelled=True, no_margin_bound=True)
    assert len(result.data.unlabelled) == 3
    assert not any(notice.option == "unlabelled" for notice in result.notices)


@pytest.mark.parametrize("options", [{}, {"labels": "data/train.csv"}, {"target": "breed"}])
@pytest.mark.parametrize(
    "test_table",
    [(), ("id", "0", "1"), ("id,breed", "0,", "1,"), ("id,breed", "0,cat", "1,cat"), ("id,px", "0,7", "1,9")],
)
def test_a_competition_has_a_table_beside_its_training_part_and_no_labels_for_its_test(options, test_table):
    fill("train", "test")
    write("train.csv", "id,breed", "0,dog", "1,cat")
    write("sample_submission_test.csv", "id,breed", "0,cat", "1,dog")
    if test_table:
        write("test.csv", *test_table)
    data, _ = read(**options)
    assert (data.items, data.labels.tolist()) == (["train/0.png", "train/1.png"], ["dog", "cat"])
    assert (data.test, data.folder.unlabelled_parts) == (None, ["test/"])
    with pytest.raises(ValueError, match="test/ of data"):
        read(wanted="test", **options)


@pytest.mark.parametrize("parts", [("train", "valid"), ("ensin", "sitten")])
@pytest.mark.parametrize(
    ("name", "header", "row", "cells"),
    [
        ("{}/_classes.csv", ["filename, cat, dog, Unlabeled"], "{}.png, {}, 0", ["1, 0", "0, 1"]),
        ("{}/metadata.csv", ["file_name,width,label"], "{}.png,12,{}", PETS),
        ("{}/metadata.jsonl", [], '{{"file_name": "{}.png", "label": "{}"}}', PETS),
        ("{}.csv", ["image,breed"], "{}.png,{}", PETS),
    ],
)
def test_each_part_brings_its_own_table(parts, name, header, row, cells):
    fill(*parts)
    for part, order in zip(parts, (cells, cells[::-1]), strict=True):
        write(name.format(part), *header, *(row.format(*pair) for pair in enumerate(order)))
    data, _ = read()
    assert (data.labels.tolist(), data.test.labels.tolist(), data.skipped) == (PETS, PETS[::-1], [])
    assert str(Path("data", name.format(parts[1]))) in data.folder.sentence
    assert read("optional", "together")[0].labels.tolist() == PETS + PETS[::-1]
    if name.startswith("{}/"):
        assert read(wanted="test", data=f"data/{parts[1]}")[0].labels.tolist() == PETS[::-1]


def test_tables_in_class_folders_do_not_make_them_parts():
    fill("*")
    for pet in PETS:
        write(f"{pet}/metadata.csv", "file_name,label", f"0.png,{pet}", f"1.png,{pet}")
    data, _ = read()
    assert (len(data), classes(data), data.test) == (4, PETS, None)


def test_a_cluster_reports_table_is_not_taken_for_a_persons_labels():
    fill(".")
    write("labels.csv", "item,label,origin", "0.png,a,cluster", "1.png,b,cluster")
    with pytest.raises(InputError, match="saved by a cluster report"):
        read()


def test_a_column_of_parts_is_noticed():
    fill(".")
    write("all.csv", "file,kind,split", "0.png,a,train", "1.png,b,val")
    assert "Column 'split'" in read(labels="data/all.csv", target="kind")[1]


@pytest.mark.parametrize(("yes", "no"), [(" 1", " 0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("1", "")])
def test_a_one_hot_table_gives_a_class_for_each_column(yes, no):
    fill(".", n=4)
    rows = [",".join([f"{i}.png", *(yes if i == at else no for at in range(3))]) for i in range(4)]
    write("hot.csv", "filename, washer, bolt, nut", *rows)
    data, said = read(labels="data/hot.csv")
    assert data.labels.tolist() == ["washer", "bolt", "nut"]
    assert "mark no class are not used: 1" in said


def test_a_label_of_0_and_1_beside_another_flag_is_not_one_hot():
    fill(".")
    write("labels.csv", "file,label,blurred", "0.png,1,0", "1.png,0,1")
    assert read()[0].labels.tolist() == [1, 0]


def test_multi_label_rows_are_refused_but_one_column_can_be_learned(run):
    fill(".")
    write("_classes.csv", "filename,bolt,nut", "0.png,1,0", "1.png,1,1")
    said = run("train", "data", code=2).err
    assert all(words in said for words in ("'bolt', 'nut' to '1.png'", "multi-label", "--target COLUMN"))
    assert read(target="nut")[0].labels.tolist() == [0, 1]
    data, said = read("optional", "together")
    assert (len(data), data.labels, "multi-label" in said) == (2, None, True)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_is_to_be_unpacked(run, form):
    fill("*")
    archive = shutil.make_archive("download/pets", form, "data")
    for given in (archive, "download"):
        said = run("train", given, code=2).err
        assert ("unpack it" in said.lower(), "convert" in said) == (True, False)
    shutil.copy(archive, "data")
    assert "Unpack" in read()[1]


@pytest.mark.parametrize("header", [["file,label"], []])
def test_a_table_of_labels_keeps_every_row_and_asks_nothing_about_a_plain_header(header):
    fill("images", n=4)
    write("labels.csv", *header, *(f"{i}.png,{PETS[i % 2]}" for i in range(4)))
    data, notices = read(labels="data/labels.csv")
    assert len(data) == 4
    assert "taken as the header" not in notices
