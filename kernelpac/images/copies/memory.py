"""A few dozen bytes of each picture, enough to recognise its copies when the pixels are gone."""

from base64 import b64decode, b64encode

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import hypergeom

from kernelpac.images.copies.orientations import ORIENTATIONS, oriented_spectra

# Cosine frequencies along each side, at one signed byte each. Model files hold these, so they are fixed.
_FREQUENCIES = 6
_STEPS = 127
MEMORY = np.dtype([("digest", "<u4"), ("pattern", np.int8, (_FREQUENCIES, _FREQUENCIES))])
# A copy's pattern lies this close. More would find harder edits, and mistake more new pictures for copies.
_RADIUS = 0.04
# A copy stands out from all but a few versions of its picture; one of many plain, alike items does not.
_MOST_VERSIONS = 8
# To stand out, it lies this many times closer than the first picture that is no such version.
_LEAD = 3
# Nor does a match count that the known pictures around it make likelier than this.
_MOST_CHANCE = 0.01
# Rounding to `_STEPS` hides any distance below this.
_RESOLUTION = 0.012
# Like things lie this close, as photos of one part do that is shifted by a hundredth of the frame...
_LIKE_RADIUS = 0.12
# ...to this share of all the pictures, which is more than the versions of one picture make up.
_LIKE_SHARE = 0.1
# So many pictures show that share.
_REFERENCES = 300
# The chance, at each of three distances, that new pictures from the same source match too often.
_SIGNIFICANCE = 1e-5


def remembered(signatures: np.ndarray) -> np.ndarray:
    """Forty bytes of each of these `signatures`."""
    memory = np.zeros(len(signatures), MEMORY)
    memory["digest"] = np.frombuffer(signatures["digest"].tobytes(), "<u4")[::4]
    pattern = signatures["pattern"][:, :_FREQUENCIES, :_FREQUENCIES].astype(np.float32)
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
    tree = KDTree(_points(known["pattern"]), leafsize=32, balanced_tree=False)
    is_copy = np.zeros(len(new), bool)
    for orientation in ORIENTATIONS:
        points = _points(oriented_spectra(new["pattern"], orientation))
        near = np.flatnonzero(np.isfinite(tree.query(points, distance_upper_bound=_RADIUS)[0]))
        is_copy[near[_stand_out(points[near], tree)]] = True
    return np.asarray(is_copy & new["pattern"].any(axis=(1, 2)) & ~np.isin(new["digest"], known["digest"]))


def orientations_to(pictures: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """For each `remembered` picture, the first orientation in which it looks like its original; else 0."""
    targets = _points(originals["pattern"])
    turned = (_points(oriented_spectra(pictures["pattern"], orientation)) for orientation in ORIENTATIONS)
    distances = np.array([np.linalg.norm(points - targets, axis=1) for points in turned])
    least = distances.min(axis=0)
    # A symmetric picture fits in several orientations, and the noise of a copy must not pick among them.
    first_fit = (distances <= least + _RADIUS).argmax(axis=0)
    return np.where(least <= _LIKE_RADIUS, first_fit, 0)


def like_things(pictures: np.ndarray) -> np.ndarray:
    """A mask of the `remembered` pictures that look like many of the rest, as from a fixed camera."""
    points = _points(pictures["pattern"])
    references = np.random.default_rng(0).permutation(points)[:_REFERENCES]
    n_alike = KDTree(references).query_ball_point(points, _LIKE_RADIUS, return_length=True)
    return np.asarray(n_alike > max(_LIKE_SHARE * len(references), _MOST_VERSIONS))


def match_too_often(new: np.ndarray, known: np.ndarray) -> bool:
    """Whether ``new`` pictures match ``known`` ones far more often than those match each other.

    Among like things no single match shows a copy, but many copies show in this way.
    """
    tree = KDTree(_points(known["pattern"]), leafsize=32, balanced_tree=False)
    probes = np.random.default_rng(0).permutation(len(known))[:_REFERENCES]
    own = _nearest_other(known[probes], probes, tree)
    theirs = _nearest_other(new, np.full(len(new), -1), tree)
    for distance in (0, _RESOLUTION, _RADIUS):
        n_new = np.sum(theirs <= distance)
        n_matches = n_new + np.sum(own <= distance)
        # Fisher's exact test.
        if hypergeom.sf(n_new - 1, len(own) + len(theirs), n_matches, len(theirs)) < _SIGNIFICANCE:
            return True
    return False


def _nearest_other(pictures: np.ndarray, itself: np.ndarray, known: KDTree) -> np.ndarray:
    """The distance in any orientation to the nearest known picture but ``itself``; infinite if far."""
    nearest = np.full(len(pictures), np.inf)
    for orientation in ORIENTATIONS:
        points = _points(oriented_spectra(pictures["pattern"], orientation))
        distances, positions = known.query(points, 2, distance_upper_bound=_RADIUS)
        distances[positions == itself[:, None]] = np.inf
        nearest = np.minimum(nearest, distances.min(axis=1))
    return nearest


def _points(patterns: np.ndarray) -> np.ndarray:
    return patterns.reshape(len(patterns), _FREQUENCIES * _FREQUENCIES) / _STEPS


def _stand_out(points: np.ndarray, known: KDTree) -> np.ndarray:
    """A mask of the points that lie far closer to a known picture than the others around it explain.

    In D dimensions, the nearest of k lies within ε of the k-th's distance with chance about k·εᴰ. Pictures
    that differ only in where a part lies have few dimensions, and so come close by chance.
    """
    rank = _MOST_VERSIONS + 1
    if known.n <= rank:
        return np.ones(len(points), bool)
    far_rank = min(3 * rank, known.n)
    first, further, furthest = np.maximum(known.query(points, [1, rank, far_rank])[0].T, _RESOLUTION)
    dimension = np.log(far_rank / rank) / np.maximum(np.log(furthest / further), 1e-3)
    chance = rank * (first / further) ** dimension
    return np.asarray((further > _LEAD * first) & (chance < _MOST_CHANCE))
