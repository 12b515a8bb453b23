"""Labels, groups and weights reach the rows that they are meant for, and every guess is in the layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import kernelpac
from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_dataset
from kernelpac.datasets.tables.weights import read_weights
from kernelpac.io.companions import companions
from kernelpac.io.spellings import respellings
from kernelpac.notices import caught

pytestmark = pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")
QUICK = {"no_margin_bound": True}
NUMBERS = np.random.default_rng(0).permutation(np.arange(1, 13))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(*names):
    rng = np.random.default_rng(0)
    for name in names:
        Path("pics", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (9, 9), np.uint8)).save(Path("pics", name))


def read(data, parts="apart", **options):
    with caught():
        request = Request.of({"data": data, "reading": {}, **options})
        return read_dataset(request, labels="required", parts=parts)


def numbered(name, **others):
    put(*(f"{n}.jpg" for n in NUMBERS))
    kinds = np.where(NUMBERS % 2, "odd", "even")
    return pd.DataFrame({**others, "photo": [name.format(n) for n in NUMBERS], "kind": kinds})


def is_joined_right(data):
    return data.labels.tolist() == ["odd" if int(Path(item).stem) % 2 else "even" for item in data.items]


@pytest.mark.parametrize(
    "name",
    [
        "{}.jpg",
        "/data/upload/7/{}.jpg",
        "/data/upload/7/0a1b2c3d-{}.jpg",
        "/data/local-files/?d=batch%201/{}.jpg",
        "https://example.org/b/{}.jpg?signature=a",
        "D:\\work\\{}.jpg",
    ],
)
def test_whole_names_beat_a_running_number_and_a_saved_index(name):
    numbered(name, serial=range(1, 13)).to_csv("t.csv")
    data = read("pics", labels="t.csv", target="kind")
    assert len(data) == 12
    assert is_joined_right(data)
    assert "joined on its column 'photo'" in data.folder.sentence


def test_a_tie_of_stems_is_refused_until_the_column_is_named():
    numbered("{}").to_csv("t.csv")
    with pytest.raises(ValueError, match=r"'Unnamed: 0', 'photo' .* not the same ones.*id"):
        read("pics", labels="t.csv", target="kind")
    assert is_joined_right(read("pics", labels="t.csv", target="kind", id="photo"))


def test_a_running_number_does_not_stand_in_for_names_that_fit_nothing():
    numbered("{}.png", serial=range(1, 13)).to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match=r"'photo' .* holds file names"):
        read("pics", labels="t.csv", target="kind")


def test_an_ending_that_two_paths_share_is_refused():
    table = numbered("/a/{}.jpg")
    pd.concat([table, table.assign(photo="/b" + table["photo"])]).to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match="same image as another path"):
        read("pics", labels="t.csv")


@pytest.fixture
def frame():
    rows = pd.DataFrame(np.random.default_rng(1).normal(size=(240, 3)), columns=["u", "v", "w"])
    return rows, pd.Series(np.where(rows["u"] > 0, "high", "low"))


def redrawn(rows):
    """New rows of the same classes."""
    new = np.random.default_rng(2).normal(size=rows.shape)
    return pd.DataFrame(np.abs(new) * np.sign(rows.to_numpy()), columns=rows.columns)


def test_series_are_paired_by_index(frame):
    rows, y = frame
    chosen, groups = rows.sort_values("v").iloc[20:], pd.Series(np.arange(240) // 2)
    result = kernelpac.train(chosen, labels=y, groups=groups, **QUICK)
    assert_array_equal(result.data.labels, y[chosen.index])
    assert_array_equal(result.data.groups.astype(int), chosen.index // 2)
    assert "labels are paired with the rows by index" in result.to_dict()["layout"]
    shuffled = redrawn(rows).sample(frac=1, random_state=0)
    fresh = kernelpac.certify(result.model, shuffled, labels=y, groups=groups + 1000)
    assert fresh.to_dict()["evaluation"]["error"] < 0.2


@pytest.mark.parametrize("index", [range(5, 245), [0] * 240, [f"r{i}" for i in range(240)]])
def test_an_index_that_does_not_fit_is_refused(frame, index):
    rows, y = frame
    with pytest.raises(ValueError, match=r"index of the labels.*to_numpy"):
        read(rows, labels=y.set_axis(index))
    assert_array_equal(read(rows, labels=y.set_axis(index).to_numpy()).labels, y)


def test_a_number_is_a_name_before_it_is_a_place(frame):
    rows, y = frame
    table = pd.concat([y, rows], axis=1).set_axis([2, 3, 4, 5], axis=1)
    data = read(table, target=2)
    assert_array_equal(data.labels, y)
    assert data.guesses == ["The target is the column named '2'."]
    assert read(table, target=0).layout.target == "2"


def test_which_spellings_are_one_class():
    labels = ["sea gull", "sea gull", "Sea  Gull.", "seagull", "a", "A", "a.", "AA", "Aa", "1 2", "12", "."]
    assert respellings(labels) == {"Sea  Gull.": "sea gull", "seagull": "sea gull", "a.": "a"}
    assert respellings(["Co", "CO", "co", "OWL"], ["Co", "CO", "owl"]) == {"OWL": "owl"}


def test_spellings_in_train_certify_and_audit(frame):
    rows, y = frame
    mixed = y.mask(y.index % 4 == 0, y.str.title() + ".")
    result = kernelpac.train(rows.assign(y=mixed), target="y", **QUICK)
    assert result.model.classes_.tolist() == ["high", "low"]
    assert "'Low.' is read as 'low'" in result.summary().splitlines()[1]
    assert any("one class" in str(notice) for notice in result.notices)
    fresh = kernelpac.certify(result.model, redrawn(rows).assign(y=y.str.upper())).to_dict()
    assert fresh["evaluation"]["error"] < 0.2
    assert "'LOW' is read as 'low'" in fresh["layout"]
    said = y.str.upper().mask(y.index < 24, y.map({"high": "low", "low": "high"}))
    audit = kernelpac.audit(pd.DataFrame({"y": mixed, "said": said}), target="y", prediction="said").to_dict()
    assert audit["evaluation"]["error"] == pytest.approx(0.1)
    assert "'HIGH' is read as 'high'" in audit["layout"]


def test_spellings_of_folders():
    put("train/owl/1.png", "train/owl/2.png", "train/owl /3.png", "train/bat/1.png", "test/Owl/1.png")
    data = read("pics")
    assert (data.labels.tolist(), data.test.labels.tolist()) == (["bat", "owl", "owl", "owl"], ["owl"])
    assert "2 classes" in data.folder.sentence
    assert "'Owl' is read as 'owl'" in data.guesses[0]
    assert set(kernelpac.load_images("pics").labels) == {"bat", "owl"}


@pytest.mark.parametrize(
    ("image", "other", "accompanies"),
    [
        ("cyst/c {}.png", "cyst/c {}_mask_1.png", True),
        ("cyst/{}.jpg", "cyst/{}_Segmentation.png", True),
        ("cyst/image_{}.jpg", "cyst/mask_{}.png", True),
        ("cyst/images/{}.jpg", "cyst/masks/{}.png", True),
        ("images/cyst/{}.jpg", "masks/cyst/{}_mask.png", True),
        ("train/{}.jpg", "train_masks/{}.gif", True),
        ("no_mask/{}.jpg", "mask/{}.jpg", False),
        ("face/{}.jpg", "face_mask/{}.jpg", False),
        ("plain/{}.jpg", "covered/{}_mask.jpg", False),
        ("images/a{}.jpg", "masks/b{}.jpg", False),
    ],
)
def test_which_files_are_companions(image, other, accompanies):
    paths = [tuple(name.format(n).split("/")) for name in (image, other) for n in range(3)]
    assert companions(paths) == ({3, 4, 5} if accompanies else set())


def test_companions_are_skipped_and_told():
    put(*(f"{top}/{label}/{n}.png" for top in ("images", "masks") for label in ("x", "y") for n in range(3)))
    for data in (read("pics"), read(kernelpac.load_images("pics"))):
        assert len(data) == 6
        assert "such as masks/x/0.png, are left out: 6" in data.guesses[0]
    assert read("pics").labels.tolist() == [*"xxxyyy"]
    assert len(read("pics").skipped) == 6


def weights(given, columns=("oil", "gas", "tin")):
    if isinstance(given, str):
        Path("w.csv").write_text(given)
    with caught():
        return read_weights("w.csv" if isinstance(given, str) else given, list(columns))


@pytest.mark.parametrize(
    "given",
    [
        "tin,0.25\noil,0.75\n",
        ",0\ntin,0.25\noil,0.75\n",
        "good;2031\nTIN;0,25\noil;0,75\n",
        "tin,oil\n25%,75%\n",
        ",tin,oil\n0,0.25,0.75\n",
        "tin,oil,name\n0.25,0.75,mix\n",
        pd.Series({"tin": 0.25, "oil": 0.75}),
        pd.DataFrame({"mix": {"tin": 0.25, "oil": 0.75}}),
        pd.DataFrame({"tin": [0.25], "oil": [0.75]}),
        pd.DataFrame({"good": ["tin", "oil"], "mix": [0.25, 0.75]}),
    ],
)
def test_forms_of_weights(given):
    assert weights(given).to_numpy().tolist() == [[0.75], [0], [0.25]]


def test_a_series_of_weights_goes_by_its_index():
    assert weights(pd.Series([3, 1], index=[2, 0]), "012")["weights"].tolist() == [1, 0, 3]


@pytest.mark.parametrize(
    ("given", "refusal"),
    [
        ("good,mix\noil,#DIV/0!\ngas,1\ntin,2\n", "cell for 'oil' in 'mix'"),
        ("oil,#N/A\ngas,1\ntin,2\n", "cell for 'oil'"),
        ("good,mix\noil,1\ngas,n/a\n", "cell for 'gas' in 'mix' is 'n/a'"),
        ("oil,gas,tin\nhalf,1,2\n", "cell for 'oil' .* is 'half'"),
        ("oli,0.5\ngas,1\ntin,2\n", "names 'oli'"),
        ("oli,gas,tin\n1,2,3\n", "names 'oli'"),
        ("good,tin\noil,1\ngas,2\n", "first row and in its first column"),
        ("good,mix\noil,0\ngas,0\n", "every weight"),
        (pd.Series({"oil": 1, "gas": np.nan}), "cell for 'gas'"),
        ([1, np.nan, 0], "cell for 'gas'"),
    ],
)
def test_weights_are_never_misread(given, refusal):
    with pytest.raises(ValueError, match=refusal):
        weights(given)
