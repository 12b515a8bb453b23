"""A few dozen bytes of each picture, enough to recognise its copies when the pixels are gone."""

from base64 import b64decode, b64encode

import numpy as np
from scipy.spatial import KDTree

from kernelpac.images.copies.orientations import ORIENTATIONS, oriented_spectra

_KEPT = 6
_STEPS = 127
MEMORY = np.dtype([("digest", "<u4"), ("pattern", np.int8, (_KEPT, _KEPT))])
_RADIUS = 0.04
# A copy stands out from all but a few versions of its picture; one of many plain, alike items does not.
_LEAD, _MOST_VERSIONS = 3, 8


def remembered(signatures: np.ndarray) -> np.ndarray:
    """Forty bytes of each of these `signatures`."""
    memory = np.zeros(len(signatures), MEMORY)
    memory["digest"] = np.frombuffer(signatures["digest"].tobytes(), "<u4")[::4]
    pattern = signatures["pattern"][:, :_KEPT, :_KEPT].astype(np.float32)
    length = np.linalg.norm(pattern, axis=(1, 2), keepdims=True)
    memory["pattern"] = np.rint(_STEPS * pattern / np.maximum(length, 1e-6))
    return memory


def as_text(memory: np.ndarray) -> str:
    """What `remembered` gave, as a JSON value."""
    return b64encode(memory.tobytes()).decode()


def from_text(text: str) -> np.ndarray:
    """The inverse of `as_text`."""
    return np.frombuffer(b64decode(text), MEMORY)


def edited_copies(new: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A mask of the ``new`` pictures that look like a ``known`` one in any orientation, and equal none.

    Both come from `remembered`.
    """
    tree = KDTree(known["pattern"].reshape(len(known), -1) / _STEPS, leafsize=32, balanced_tree=False)
    found = np.zeros(len(new), bool)
    for orientation in ORIENTATIONS:
        points = oriented_spectra(new["pattern"], orientation).reshape(len(new), -1) / _STEPS
        near = np.flatnonzero(np.isfinite(tree.query(points, distance_upper_bound=_RADIUS)[0]))
        first, further = tree.query(points[near], [1, _MOST_VERSIONS + 1])[0].T
        found[near[further > _LEAD * first]] = True
    return np.asarray(found & new["pattern"].any(axis=(1, 2)) & ~np.isin(new["digest"], known["digest"]))
