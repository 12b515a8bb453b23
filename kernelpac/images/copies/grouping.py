"""Finding copies of one picture, re-saved, resized, mirrored or turned by quarters too.

Every threshold is fixed. A pair passes three tests of rising cost: nearby keys in a k-d tree, agreement of
the signatures, and agreement of the pixels, coarsely and then finely. Only the last needs the pixels again.
The search runs over views, each an image in one of its standard orientations. Each set that it finds
is then split into its `exposures`. No image outside a set plays a part in it.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from kernelpac.blocks import track
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.images.copies.comparison import SKETCH_SIDE, pixels_agree, signatures_agree, sketch_of
from kernelpac.images.copies.exposures import exposures
from kernelpac.images.copies.memory import orientations_to, remembered
from kernelpac.images.copies.names import first_of_same_name
from kernelpac.images.copies.orientations import oriented, oriented_signatures, restored, standard_views
from kernelpac.images.copies.signatures import KEY_FREQUENCIES, SIGNATURE, reduced, signature_of, signatures
from kernelpac.images.inputs import Images, ImagesLike, as_images, pixels_of
from kernelpac.images.pictures import USUAL_SIDE
from kernelpac.images.sequence import read_all

# The keys of copies lie this close. A wider search finds harder-compressed copies, and tests more pairs.
_KEY_RADIUS = 0.06
# The weights of a key's parts, which even out how far each moves between copies.
_CONTRAST_WEIGHT = 0.35
_MEAN_WEIGHT = 2
# A view with so many keys around it is "crowded": listing all its pairs would cost their square.
_NEIGHBOURS = 32
# Views or pairs handled at once, which bounds the temporary arrays.
_BLOCK = 2048
# Pixels summarised at once: few enough to stay in the processor's cache.
_BATCH_PIXELS = 2**18
# Up to 0.8 MB for a picture's intensities, and 8 kB for a sketch: about 50 MB and 30 MB in all.
_CACHED_PICTURES = 64
_CACHED_SKETCHES = 4096


def find_copies(images: ImagesLike) -> np.ndarray:
    """Group the images that are copies of one picture.

    Two images are copies if, at the smaller one's size, they differ nowhere by more than
    compression and resizing explain, once one is mirrored or turned by quarters if need be. Groups
    are the connected components, but separate photos from a fixed camera are told apart by their noise.
    Files that Roboflow or Augmentor named after one original are copies too. Versions that are cropped,
    slightly turned, recoloured, brightened or given noise are found only by such names.

    Parameters
    ----------
    images : array, list or LazyImages
        Anything that `ImageFeatures` takes.

    Returns
    -------
    int array of shape (n,)
        Each image's group: 0, 1, ... in order of first appearance.

    Raises
    ------
    ValueError
        At the first file that cannot be read.

    Examples
    --------
    >>> ramp = np.tile(np.linspace(0, 1, 64), (64, 1))
    >>> find_copies([ramp, ramp**4, ramp[::2], ramp.T]).tolist()
    [0, 1, 0, 0]
    """
    source = as_images(images)
    with single_threaded_blas():
        if isinstance(source, np.ndarray):
            step = max(1, _BATCH_PIXELS // (source.shape[1] * source.shape[2]))
            parts = [signatures(source[start : start + step]) for start in range(0, len(source), step)]
        else:
            results = read_all(signature_of, source)
            parts = list(track(results, "Looking for copies", len(source)))
    return group_copies(np.concatenate([np.empty(0, SIGNATURE), *parts]), source)


def group_copies(signatures: np.ndarray, images: ImagesLike, labels: np.ndarray | None = None) -> np.ndarray:
    """Do the rest of `find_copies`, given the signatures.

    Parameters
    ----------
    signatures : structured array of shape (n,)
        From `signatures`, in the order of the images.
    images : array, list or LazyImages
        Only those whose signature nearly matches that of an unequal image are read.
    labels : array of shape (n,), optional
        The images' classes. Unequal images of different classes are copies only if they are few, and their
        fine detail agrees too, or if each class has the picture turned another way.

    Returns
    -------
    int array of shape (n,)
        Each image's group: 0, 1, ... in order of first appearance.

    Examples
    --------
    >>> from kernelpac.images.copies.signatures import signatures
    >>> images = np.stack([np.eye(16), np.tri(16), np.eye(16)])
    >>> group_copies(signatures(images), images).tolist()
    [0, 1, 0]
    """
    source = as_images(images)
    if len(signatures) != len(source):
        raise ValueError(f"Got {len(signatures):,} signatures for {len(source):,} images. Give one for each.")
    if not len(source):
        return np.empty(0, np.intp)
    _, first, inverse = np.unique(signatures["digest"], return_index=True, return_inverse=True)
    # Equal images start in one set. Of the rest, a flat one has no detail to compare.
    distinct = np.sort(first[signatures["contrast"][first] > 0])
    positions, orientations = standard_views(signatures["pattern"][distinct], _KEY_RADIUS / 2)
    views = oriented_signatures(signatures[distinct[positions]], orientations)
    groups = _Groups(source, first[inverse], views, distinct[positions], orientations)
    if len(distinct) > 1:
        with single_threaded_blas():
            keys = _keys(views)
            crowded = _join_sparse(groups, keys)
            _join_crowded(groups, np.flatnonzero(crowded), keys[crowded])
            _keep_exposures_apart(groups, source, distinct, signatures, labels)
    if not isinstance(source, np.ndarray):
        named = first_of_same_name(source)
        for at in np.flatnonzero(named != np.arange(len(named))).tolist():
            groups.join(at, int(named[at]))
    return groups.codes()


class _Groups:
    """Disjoint sets of images, each named by its first member."""

    def __init__(
        self,
        source: Images,
        parents: np.ndarray,
        views: np.ndarray,
        owners: np.ndarray,
        orientations: np.ndarray,
    ) -> None:
        self._parents = parents
        # For each view: its signature, its image and its orientation.
        self._signatures = views
        self._owners = owners
        self._orientations = orientations
        self._values = lru_cache(_CACHED_PICTURES)(lambda i: reduced(pixels_of(source[i], USUAL_SIDE)[None]))
        self._sketch = lru_cache(_CACHED_SKETCHES)(lambda i: np.stack(sketch_of(self._values(i))))

    def join(self, i: int, j: int) -> None:
        """Merge the sets of two images."""
        low, high = sorted((self._root(i), self._root(j)))
        self._parents[high] = low

    def divide(self, members: np.ndarray, codes: np.ndarray) -> None:
        """Break up a set, given its unequal members in order and a code for each."""
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        self._parents[members] = members[first[inverse]]

    def join_copies(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Test these pairs of views, and return the positions of those now known to share a group."""
        joined = []
        for k in self._plausible(left, right):
            views = sorted((int(left[k]), int(right[k])))
            i, j = self._owners[views].tolist()
            if self._root(i) == self._root(j) or self._verified(views):
                self.join(i, j)
                joined.append(k)
        return np.array(joined, np.intp)

    def codes(self) -> np.ndarray:
        """Each image's set, numbered in order of first appearance."""
        roots = self._parents
        while not np.array_equal(roots[roots], roots):
            roots = roots[roots]
        return np.unique(roots, return_inverse=True)[1]

    def _plausible(self, left: np.ndarray, right: np.ndarray) -> Iterator[int]:
        for start in range(0, len(left), _BLOCK):
            a, b = (self._signatures[side[start : start + _BLOCK]] for side in (left, right))
            yield from (start + np.flatnonzero(signatures_agree(a, b))).tolist()

    def _verified(self, views: list[int]) -> bool:
        i, j = self._owners[views].tolist()
        first, second = self._orientations[views].tolist()
        # Many sketches fit in memory, so pictures that differ in a small mark are not decoded once a pair.
        if self._signatures["shape"][views].min() >= 2 * SKETCH_SIDE:
            a, allowed_a = oriented(self._sketch(i), first)
            b, allowed_b = oriented(self._sketch(j), second)
            if (np.abs(a - b) > np.maximum(allowed_a, allowed_b)).any():
                return False
        return pixels_agree(self._values(i), restored(oriented(self._values(j), second), first))

    def _root(self, i: int) -> int:
        parents = self._parents
        while parents[i] != i:
            parents[i] = parents[parents[i]]
            i = int(parents[i])
        return i


def _keep_exposures_apart(
    groups: _Groups, source: Images, distinct: np.ndarray, signatures: np.ndarray, labels: np.ndarray | None
) -> None:
    codes = groups.codes()[distinct]
    order = np.argsort(codes, kind="stable")
    for members in np.split(distinct[order], 1 + np.flatnonzero(np.diff(codes[order]))):
        if len(members) > 1:
            own_labels = None if labels is None else labels[members]
            if own_labels is not None and _follow_turns(own_labels, signatures[members]):
                own_labels = None
            groups.divide(members, exposures(source, members, signatures["shape"][members], own_labels))


def _follow_turns(labels: np.ndarray, signatures: np.ndarray) -> bool:
    """Whether these look-alikes differ in label only where they are turned. That tells no exposures apart."""
    pictures = remembered(signatures)
    turns = orientations_to(pictures, pictures[:1])
    return all(len(np.unique(labels[turns == turn])) == 1 for turn in np.unique(turns))


def _keys(signatures: np.ndarray) -> np.ndarray:
    """Points that lie within `_KEY_RADIUS` for copies."""
    pattern = signatures["pattern"][:, :KEY_FREQUENCIES, :KEY_FREQUENCIES].reshape(len(signatures), -1)[:, 1:]
    contrast = _CONTRAST_WEIGHT * np.log(signatures["contrast"])
    keys = np.column_stack([pattern, contrast, _MEAN_WEIGHT * signatures["mean"]]).astype(np.float64)
    # Principal axes change no distance, and a k-d tree cuts better along them.
    return np.asarray(keys @ np.linalg.eigh(np.cov(keys.T))[1])


def _join_sparse(groups: _Groups, keys: np.ndarray) -> np.ndarray:
    """Test every nearby pair of which one has few neighbours. Return a mask of the views with many."""
    n = len(keys)
    # In a tree's own order, a leaf's keys lie together, and successive searches find them in cache.
    order = KDTree(keys, leafsize=64, balanced_tree=False).indices
    keys = keys[order]
    tree = KDTree(keys, leafsize=64, balanced_tree=False)
    crowded = np.zeros(n, bool)
    done = np.zeros(n, bool)
    for start in track(range(0, n, _BLOCK), "Comparing images", math.ceil(n / _BLOCK)):
        block = tree.indices[start : start + _BLOCK]
        near = tree.query(keys[block], _NEIGHBOURS, distance_upper_bound=_KEY_RADIUS)[1]
        crowded[block] = near[:, -1] < n
        rows, columns = np.nonzero((near < n) & ~crowded[block, None])
        left = block[rows]
        right = near[rows, columns]
        earlier = done[right]
        done[block] = ~crowded[block]
        # A pair is listed by both its members unless one is crowded.
        new = ~earlier & (~done[right] | (left < right))
        groups.join_copies(order[left[new]], order[right[new]])
    return crowded[np.argsort(order)]


def _join_crowded(groups: _Groups, indices: np.ndarray, keys: np.ndarray) -> None:
    """Flood each group in turn, so that m versions of one picture cost about m tests and not m²."""
    waiting = np.ones(len(keys), bool)
    remaining = len(keys)
    listed = np.empty(0, np.intp)
    for seed in range(len(keys)):
        if not waiting[seed]:
            continue
        waiting[seed] = False
        remaining -= 1
        stack = [seed]
        while stack and remaining:
            # Rebuilding at each halving keeps images that were already reached out of the searches.
            if not len(listed) or 2 * remaining < len(listed):
                listed = np.flatnonzero(waiting)
                tree = KDTree(keys[listed], leafsize=32, balanced_tree=False)
            current = stack.pop()
            near = listed[tree.query_ball_point(keys[current], _KEY_RADIUS)]
            near = near[waiting[near]]
            reached = near[groups.join_copies(np.full(len(near), indices[current]), indices[near])]
            waiting[reached] = False
            remaining -= len(reached)
            stack.extend(reached.tolist())
