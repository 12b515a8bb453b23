"""The turns of a picture are one draw, whatever their labels, and yet each is clustered for itself."""

import numpy as np
import pytest
from PIL import Image

import kernelpac
from kernelpac.images.copies import group_copies
from kernelpac.images.copies.memory import orientations_to, remembered
from kernelpac.images.copies.signatures import signatures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_PICTURES = 30
TURNS = np.repeat(np.arange(4), N_PICTURES)


def turned_pictures():
    """Blotches on black, brightest along the top, each in four turns."""
    coarse = np.random.default_rng(0).integers(0, 110, (N_PICTURES, 4, 4), dtype=np.uint8)
    coarse[:, 0] += 140
    upright = np.stack(
        [Image.fromarray(cells).resize((16, 16), Image.Resampling.BILINEAR) for cells in coarse]
    )
    upright = np.pad(upright, ((0, 0), (7, 7), (7, 7)))
    return np.concatenate([np.rot90(upright, turns, axes=(1, 2)) for turns in range(4)])


def test_labels_that_follow_the_turns_do_not_make_them_separate_draws():
    images = turned_pictures()
    assert group_copies(signatures(images), images, TURNS).tolist() == [*range(N_PICTURES)] * 4


def test_a_copy_of_a_symmetric_picture_is_not_turned():
    half = turned_pictures()[:N_PICTURES, :, :15]
    symmetric = np.concatenate([half, half[:, :, ::-1]], axis=2)
    noisy = symmetric + np.random.default_rng(0).integers(0, 3, symmetric.shape, dtype=np.uint8)
    assert not orientations_to(remembered(signatures(noisy)), remembered(signatures(symmetric))).any()


@pytest.mark.parametrize("labels", [None, np.append(TURNS, 0)], ids=["unlabelled", "labelled"])
def test_each_turn_is_clustered_for_itself_and_all_are_one_draw(labels):
    images = turned_pictures()
    with_a_plain_copy = np.concatenate([images, images[:1]])
    result = kernelpac.cluster(with_a_plain_copy, k=4, labels=labels, features="pixels")
    clusters = result.table["cluster"].to_numpy()
    assert len(set(zip(np.append(TURNS, 0), clusters, strict=True))) == len(set(clusters)) == 4
    assert len(result.model[-1].labels_) == len(images)
    assert result.n_groups == N_PICTURES
    assert result.certificate.grouped
