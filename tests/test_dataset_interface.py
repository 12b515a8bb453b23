"""Images, tables and arrays answer the same questions."""

import numpy as np
import pandas as pd
from PIL import Image

from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_for_fitting
from kernelpac.reports.items import Items


def test_a_table_shows_its_cells_and_names_its_target():
    frame = pd.DataFrame({"width": [1.5, 2.5, 3.5, 4.5], "kind": ["a", "b", "b", "a"]})
    data = read_for_fitting(Request(frame, target="kind"), labels="required")
    assert (data.is_table, data.has_images, data.noun) == (True, False, "rows")
    assert (data.target_name, data.features_name, data.image_paths) == ("kind", None, [])
    assert Items.of(data).cells([1]) == [["2.5"]]


def test_an_array_has_neither_cells_nor_pictures():
    data = read_for_fitting(Request(np.eye(5)), labels="ignored")
    assert (data.is_table, data.has_images, data.table, data.target_name) == (False, False, None, None)
    assert Items.of(data).tiles(np.array([0]))[0].picture is None


def test_a_folder_shows_its_pictures_and_lists_its_files(tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, pixels in zip(paths, (np.eye(16), np.tri(16)), strict=True):
        Image.fromarray((255 * pixels).astype(np.uint8)).save(path)
    data = read_for_fitting(Request(tmp_path, features="gradients"), labels="ignored")
    assert (data.noun, data.features_name, data.image_paths) == ("images", "gradients", paths)
    assert "group_by_folder" in data.group_options
    assert Items.of(data).tiles(np.array([0]))[0].picture.startswith("data:image/png")
