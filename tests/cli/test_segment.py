"""One photo's regions: the files, odd photos, refusals, and the certificate against all the pixels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers
from known_truths import Population, brackets, naive_gaussian
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

import kernelpac
from kernelpac.images import pixel_features
from kernelpac.images.pixel_features import pixel_grid

FEW = 300


def square_on_blue(height=24, width=36):
    """A noisy photo with an orange patch off its centre, and the patch's mask."""
    mask = np.zeros((height, width), bool)
    mask[: height // 2, : width // 2] = True
    grain = np.random.default_rng(0).normal(0, 6, (height, width, 3))
    return (np.where(mask[..., None], (220, 130, 30), (30, 60, 160)) + grain).astype(np.uint8), mask


def test_the_shell_and_python_give_the_same_upright_full_size_masks(run, monkeypatch):
    # On a coarser grid the blended border is wide, fits differ about it, and the regions are withheld.
    monkeypatch.setattr(pixel_features, "MOST_CELLS", 3750)
    photo, mask = square_on_blue(100, 150)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(photo)).save("<b>.png", exif=exif)
    shell = run("segment", "<b>.png", "-k", 2, "--draws", 3000, "-o", "out", "--json")
    result = kernelpac.segment("<b>.png", k=2, draws=3000)
    assert result.to_dict() == shell.result == json.loads(Path("out/result.json").read_text())
    assert_array_equal(Image.open("out/segments.png"), result.segments)
    assert_array_equal(Image.open("out/certified.png"), 255 * result.certified)
    assert np.mean(result.segments == mask) > 0.95
    assert shell.result["n_certified"] == result.certified.sum() > 0.9 * mask.size
    # Every cell is drawn about three times, which is no sign of copies here.
    assert (result.notices, result.certificate.doubts) == ([], ())
    assert "this photo's pixels" in str(result.certificate)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert '<h1 class="finding">The photo falls into 2 regions.' in page
    assert (page.count("<img"), "&lt;b&gt;.png" in page, "<b>.png" in page) == (3, True, False)

    features = result.data.grid.features[result.data.grid.at_full_size(np.arange(50 * 75)).ravel()[::7]]
    assert_array_equal(result.model.is_certified(features), result.certified.ravel()[::7])
    kernelpac.save(result.model, "model.kpac")
    assert kernelpac.load("model.kpac").certificate_ == result.certificate


def test_draws_follow_the_pixels_where_cells_hold_unequal_numbers(monkeypatch):
    monkeypatch.setattr(pixel_features, "MOST_CELLS", 5)
    grid = pixel_grid(np.arange(9, dtype=np.uint8).reshape(3, 3))
    shares = np.bincount(grid.at_full_size(np.arange(4)).ravel()) / 9
    drawn = grid.draw(20_000, np.random.default_rng(0))
    assert sorted(9 * shares) == [1, 2, 2, 4]
    assert_allclose([(drawn == cell).all(axis=1).mean() for cell in grid.features], shares, atol=0.015)


@pytest.mark.parametrize("kind", ["grey", "12 bits in 16", "transparent", "float", "palette"])
def test_each_kind_of_photo_is_cut_along_its_edge(kind, tmp_path):
    photo, mask = square_on_blue()
    given = {
        "grey": photo[..., 0],
        "12 bits in 16": photo[..., 0].astype(np.uint16) * 16,
        "transparent": np.dstack([np.zeros_like(photo), mask * np.uint8(255)]),
        "float": photo / 255,
        "palette": Image.fromarray(photo).quantize(16),
    }[kind]
    if kind not in ("float", "palette"):
        Image.fromarray(given).save(given := tmp_path / "photo.png")
    assert np.mean(kernelpac.segment(given, k=2, draws=FEW).segments == mask) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 7, 3), (20, 20, 4)])
def test_a_flat_photo_is_one_region(shape):
    result = kernelpac.segment(np.full(shape, 90, np.uint8), draws=FEW)
    assert_array_equal(result.segments, np.zeros(shape[:2]))
    assert "The photo is one region." in result.to_html()


def test_a_photo_without_clear_regions_is_divided_with_a_notice():
    result = kernelpac.segment(np.random.default_rng(0).random((40, 40, 3)), draws=FEW)
    first, runner_up = [*result.to_dict()["clarity"]][:2]
    assert (first, result.segments.max() + 1) == ("1", int(runner_up))
    assert [notice.option for notice in result.notices] == ["k"]


def test_regions_of_a_flat_photo_come_with_a_notice():
    result = kernelpac.segment(np.zeros((20, 20)), k=2, draws=FEW)
    assert "by position alone" in str(result.notices[0])


@pytest.mark.parametrize(
    ("photo", "words"),
    [
        (pd.DataFrame({"a": [1, 2]}), "a table"),
        (np.zeros((5, 8, 8, 3)), "not one photo"),
        (np.zeros((0, 8)), "not one photo"),
        (["a.png", "b.png"], "holds no pixels"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.eye(2), "Lower k="),
    ],
)
def test_what_is_not_a_photo_is_refused(photo, words):
    with pytest.raises(kernelpac.InputError, match=words):
        kernelpac.segment(photo, k=5)


def test_the_command_refuses_a_folder_and_a_table(run, bars):
    Path("t.csv").write_text("a,b\n1,2\n")
    assert "is a folder" in run("segment", bars, code=2).err
    assert "not an image" in run("segment", "t.csv", code=2).err


@pytest.mark.slow
def test_the_certificate_covers_the_exact_population_of_pixels(monkeypatch):
    monkeypatch.setattr(pixel_features, "MOST_CELLS", 200)
    photo = square_on_blue(17, 23)[0]
    photo[11:, 8:] = 200
    grid = pixel_grid(photo)
    cells = grid.at_full_size(np.arange(len(grid.features)))
    population, misses, shares_certified = Population.of(grid.features, np.bincount(cells.ravel())), 0, []
    for seed in range(10):
        result = kernelpac.segment(photo, k=3, draws=2600, seed=seed, confidence=0.8)
        model, certificate = result.model, result.certificate
        points = model.embedding_(grid.features)
        matrix = naive_gaussian(points, points, model.gamma_)
        values, functions = population.eigenpairs(matrix, 4)
        left, cosines, right = np.linalg.svd(functions[:, :3].T @ model.cluster_scores(grid.features))
        # The basis of the true eigenspace that is nearest to the model's directions.
        true_labels = np.abs(matrix @ functions[:, :3] @ left @ right).argmax(axis=1)[cells]
        shares = np.bincount(result.segments.ravel(), minlength=3) / cells.size
        misses += not (
            brackets(certificate, values)
            and 1 - cosines[-1] ** 2 <= certificate.sin_angle**2
            and np.all((result.segments == true_labels)[result.certified])
            and np.all((certificate.share_lower <= shares) & (shares <= certificate.share_upper))
        )
        shares_certified.append(result.certified.mean())
    assert_covers(misses, 10, 0.2)
    assert np.mean(shares_certified) > 0.8
