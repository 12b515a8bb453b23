"""Copies are joined, merely similar images are not, and a pair's verdict ignores the rest."""

import io
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.sparse.csgraph import connected_components
from skimage import data
from sklearn.datasets import load_digits

from kernelpac.images.copies import find_copies, group_copies, grouping
from kernelpac.images.copies.signatures import signatures
from kernelpac.images.decode import decode
from kernelpac.images.sequence import LazyImages

FASHION = Path(__file__).parents[2] / "data" / "fashion-mnist"
BICUBIC, BILINEAR, LANCZOS = Image.Resampling.BICUBIC, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS


def resaved(image, kind, quality):
    file = io.BytesIO()
    Image.fromarray(image).save(file, kind, quality=quality)
    return np.asarray(Image.open(file))


def resized(image, scale, method=BICUBIC):
    height, width = (round(side * scale) for side in image.shape[:2])
    return np.asarray(Image.fromarray(image).resize((width, height), method))


def disc(color, ground=(0, 0, 0)):
    rows, columns = np.ogrid[:64, :64]
    return np.where((np.hypot(rows - 28, columns - 35) < 18)[..., None], color, ground).astype(np.uint8)


def all_apart(images):
    return find_copies(images).tolist() == list(range(len(images)))


@pytest.fixture(scope="module")
def photos():
    return [resized(photo, 0.3) for photo in (data.astronaut(), data.camera(), data.chelsea(), data.coffee())]


@pytest.fixture(scope="module")
def articles():
    return np.stack([decode(path) for path in sorted(FASHION.glob("*/*.png"))])


@pytest.fixture
def pixel_tests(monkeypatch):
    calls = []
    original = grouping.pixels_agree
    monkeypatch.setattr(grouping, "pixels_agree", lambda a, b: calls.append(1) or original(a, b))
    return calls


CHANGES = {
    "jpeg": lambda image: resaved(image, "JPEG", 60),
    "webp": lambda image: resaved(image, "WEBP", 60),
    "half": lambda image: resized(image, 1 / 2, BILINEAR),
    "sharp half": lambda image: resized(image, 1 / 2, LANCZOS),
    "third": lambda image: resized(image, 1 / 3),
    "double as jpeg": lambda image: resaved(resized(image, 2), "JPEG", 75),
}


@pytest.mark.parametrize("change", CHANGES)
def test_copies_of_photos_are_joined(photos, change):
    assert find_copies(photos + [CHANGES[change](photo) for photo in photos]).tolist() == [0, 1, 2, 3] * 2


@pytest.mark.parametrize("change", CHANGES)
def test_most_copies_of_small_images_are_joined_and_only_to_their_original(articles, change):
    originals = list(articles[:: len(articles) // 60])
    n = len(originals)
    groups = find_copies(originals + [CHANGES[change](image) for image in originals])
    assert groups[:n].tolist() == list(range(n))
    found = groups[n:] == groups[:n]
    assert found.mean() > 0.85
    assert (groups[n:][~found] >= n).all()


@pytest.mark.parametrize("change", ["jpeg", "half"])
def test_mirrored_and_quarter_turned_copies_are_joined(photos, change):
    for turns in range(4):
        versions = [np.rot90(view, turns) for p in photos for view in (p, p[:, ::-1])]
        found = find_copies(photos + [CHANGES[change](np.ascontiguousarray(v)) for v in versions])
        assert found.tolist() == [0, 1, 2, 3, 0, 0, 1, 1, 2, 2, 3, 3]


def test_nearly_symmetric_articles_join_only_their_own_mirror_image(articles):
    assert (
        find_copies(np.concatenate([articles, articles[:, :, ::-1]])).tolist() == [*range(len(articles))] * 2
    )


def test_exported_versions_are_joined_by_name_within_a_class(tmp_path, articles):
    uuid = "0a1b2c3d-0000-4000-8000-0123456789a"
    names = [f"train/cat/a_jpg.rf.{1:032x}", f"test/cat/a_jpg.rf.{2:032x}", f"train/dog/a_jpg.rf.{3:032x}"]
    names += [f"x/cat_original_b.jpg_{uuid}{i}" for i in range(2)] + ["x/a_1", "x/a_2"]
    paths = [tmp_path / f"{name}.png" for name in names]
    for path, image in zip(paths, articles, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    assert find_copies(paths).tolist() == find_copies(LazyImages(paths)).tolist() == [0, 0, 1, 2, 2, 3, 4]


def test_files_in_any_format_and_size(tmp_path, photos):
    large = Image.fromarray(data.astronaut())
    paths = [tmp_path / name for name in ("a.jpg", "other.png", "b.png", "c.webp", "d.jpg")]
    large.save(paths[0], quality=70)
    Image.fromarray(photos[2]).save(paths[1])
    large.resize((300, 300)).save(paths[2], compress_level=1)
    large.resize((224, 160)).save(paths[3])
    large.resize((170, 170)).save(paths[4], quality=60)
    for images in (paths, [str(path) for path in paths], LazyImages(paths)):
        assert find_copies(images).tolist() == [0, 1, 0, 0, 0]


def test_the_type_and_channels_of_an_array_do_not_matter(articles):
    image = articles[0]
    opaque = np.dstack([image] * 3 + [np.full_like(image, 255)])
    forms = [image, image / 255, image.astype(np.uint16) * 257, np.dstack([image] * 3), opaque]
    assert find_copies(forms).tolist() == [0] * 5


def test_different_articles_stay_apart(articles):
    assert all_apart(articles)


def test_eight_by_eight_digits_join_only_when_equal():
    digits = load_digits().images
    assert find_copies(np.concatenate([digits, digits[:3]])).tolist() == [*range(len(digits)), 0, 1, 2]


def test_one_shape_in_other_colours_or_brightnesses_stays_apart():
    # The first three are equally bright.
    colors = [(200, 0, 0), (0, 102, 0), (60, 60, 60), (200, 0, 40), (200, 200, 200), (212, 212, 212)]
    assert all_apart([disc(color, ground) for color in colors for ground in [(0, 0, 0), (255, 255, 255)]])


@pytest.mark.parametrize("change", ["jpeg", "webp"])
def test_copies_of_saturated_drawings_are_joined(change):
    discs = [disc(color) for color in [(200, 0, 0), (0, 102, 0), (0, 0, 255), (250, 220, 0)]]
    assert find_copies(discs + [CHANGES[change](image) for image in discs]).tolist() == [0, 1, 2, 3] * 2


def test_edited_photos_stay_apart(photos):
    photo = photos[0]
    marked = photo.copy()
    marked[70:75, 70:75] ^= 128
    assert all_apart([photo, marked, photo[6:, 6:], (photo * 0.9).astype(np.uint8)])


def test_flat_images_join_only_when_their_colour_is_the_same():
    assert all_apart(np.arange(256, dtype=np.uint8)[:, None, None] * np.ones((28, 28), np.uint8))
    flats = [np.full((30, 30), 9), np.full((30, 30, 3), (9, 9, 10)), np.full((300, 7, 3), 9)]
    assert find_copies(flats).tolist() == [0, 1, 0]


def test_dim_sixteen_bit_images_are_told_apart(articles):
    dim = articles[:20].astype(np.uint16)
    assert find_copies([*dim, dim[3].repeat(2, 0).repeat(2, 1)]).tolist() == [*range(20), 3]


@pytest.mark.parametrize("neighbours", [2, 4, 32])
def test_groups_are_the_components_of_the_verdicts_on_pairs(monkeypatch, articles, neighbours):
    # Few neighbours and small blocks send images down every path of the search.
    monkeypatch.setattr(grouping, "_NEIGHBOURS", neighbours)
    monkeypatch.setattr(grouping, "_BLOCK", 5)
    gains = [1, 0.98, 0.96, 0.94, 0.92, 0.88, 0.86]
    images = np.array([image / 255 * gain for image in articles[:2] for gain in gains])
    images = np.random.default_rng(neighbours).permutation(images)
    verdicts = np.zeros((len(images),) * 2, bool)
    for i, j in combinations(range(len(images)), 2):
        verdicts[i, j] = find_copies(images[[i, j]])[1] == 0
    count, expected = connected_components(verdicts, directed=False)
    assert count == 4
    assert find_copies(images).tolist() == expected.tolist()


def test_equal_images_are_never_compared(articles, pixel_tests):
    assert find_copies(np.tile(articles[:2], (2000, 1, 1))).tolist() == [0, 1] * 2000
    assert not pixel_tests


def test_many_versions_of_one_picture_cost_one_comparison_each(articles, pixel_tests):
    noise = np.random.default_rng(0).normal(0, 0.003, (400, 28, 28))
    assert not find_copies(articles[0] / 255 + noise).any()
    assert len(pixel_tests) == 399


def test_pictures_that_differ_in_a_small_mark_are_not_compared_in_full(photos, pixel_tests):
    marked = np.stack([photos[0]] * 12)
    for i, image in enumerate(marked):
        image[70:75, 10 * i : 10 * i + 5] ^= 128
    assert all_apart(marked)
    assert not pixel_tests


def test_grouping_from_signatures_reads_only_the_candidates(tmp_path, photos):
    images = [photos[0], photos[1], resized(photos[0], 0.5)]
    paths = [tmp_path / f"{i}.png" for i in range(3)]
    for i in (0, 2):
        Image.fromarray(images[i]).save(paths[i])
    found = np.concatenate([signatures(image[None]) for image in images])
    assert group_copies(found, paths).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="3 signatures for 2 images"):
        group_copies(found, paths[:2])


def test_a_signature_does_not_depend_on_its_batch(articles):
    alone = np.concatenate([signatures(image[None]) for image in articles[:20]])
    assert alone.tobytes() == signatures(articles[:20]).tobytes()


@pytest.mark.filterwarnings("error")
def test_degenerate_input():
    assert find_copies([]).shape == find_copies(np.empty((0, 28, 28))).shape == (0,)
    checks = np.indices((64, 64)).sum(axis=0) % 2 == 0
    line = np.linspace(0, 1, 50)[None]
    images = [np.zeros((1, 1)), line, line.T, checks, ~checks, checks, line.astype(np.float32)]
    assert find_copies(images).tolist() == [0, 1, 1, 2, 2, 2, 1]


def test_an_unreadable_file_is_named(tmp_path):
    (tmp_path / "broken.png").write_bytes(b"not an image")
    with pytest.raises(ValueError, match=r"broken\.png"):
        find_copies([tmp_path / "broken.png"])
