"""The turns of a picture are one draw, whatever their labels, and yet each is clustered for itself."""

import numpy as np
import pytest
from PIL import Image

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
