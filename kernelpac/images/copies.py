"""Finding copies of one picture, re-saved or resized too.

Every threshold is fixed and every test looks at one pair of images, as a certificate that counts
groups requires. A pair passes three tests of rising cost: nearby keys in a k-d tree, agreement of
the signatures, and agreement of the pixels, coarsely and then finely. Only the last reads images again.
"""

import hashlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import morphological_gradient
from scipy.spatial import KDTree

from kernelpac.blocks import track
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.images.formats import UnreadableImage
from kernelpac.images.inputs import as_images, pixels_of
from kernelpac.images.pixels import intensities, on_white
from kernelpac.images.sequence import Skipped, read_each

# Cosine frequencies along each side: those in a signature, and the lowest of them, which make its key.
_KEPT, _COARSE = 10, 4
_SIGNATURE = np.dtype(
    [
        ("digest", "V16"),
        ("shape", np.int32, 2),
        ("mean", np.float32, 3),
        ("contrast", np.float32),
        ("pattern", np.float16, (_KEPT, _KEPT)),
    ]
)
# ImageFeatures decodes for this size by default, so its pixels give the same signatures.
DECODED_FOR = 28
_LARGEST_SIDE = 256
_COMPARED_SIDE = 128
_SKETCH_SIDE = 32
# Contrast below this is rounding error.
_FAINTEST = 1e-6
_LUMA_AND_CHROMA = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)

_KEY_RADIUS = 0.06
# Differences allowed, as shares of the picture's own contrast, by the shorter side in pixels. At 14 and
# 28 pixels they lie just below those between the two most alike of MNIST's 60,000 training digits.
_SIDES = (10, 14, 28, 56)
_TYPICAL_ERROR = (0.005, 0.022, 0.055, 0.085)
_WORST_ERROR = (0.005, 0.028, 0.065, 0.075)
_GAIN_ERROR = 0.03
_MEAN_ERRORS = np.array([0.07, 0.04, 0.04])  # Luma, then chroma.
_COLOR_ERROR = 0.08
_SKETCH_ERROR = 0.05
# At a saturated edge, compression pushes colours out of range, and clipping them disturbs the luma.
_COLOR_BLEED = 0.12
# Half the variance, in squared pixels, of the blur by which two resizing filters may differ.
_EXTRA_BLUR = 0.3
# Below this side, filters differ by more than distinct digits do, so each is tried in turn.
_SMALL_SIDE = 24
_FILTERS = (
    Image.Resampling.BICUBIC,
    Image.Resampling.BILINEAR,
    Image.Resampling.LANCZOS,
    Image.Resampling.BOX,
)
_ANY_FILTER_ERROR = 0.1
_SAME_FILTER_ERROR = 0.012

_NEIGHBOURS = 32
_BLOCK = 2048
_BATCH_PIXELS = 2**18


def find_copies(images: Any) -> np.ndarray:
    """Group the images that are copies of one picture.

    Two images are copies if, at the smaller one's size, they differ nowhere by more than
    compression and resizing explain. That depends on those two alone, and groups are the connected
    components. Cropped, turned, mirrored, recoloured and brightened versions are not copies.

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
    >>> find_copies([ramp, ramp.T, ramp[::2]]).tolist()
    [0, 1, 0]
    """
    source = as_images(images)
    found = np.empty(len(source), _SIGNATURE)
    with single_threaded_blas():
        if isinstance(source, np.ndarray):
            step = max(1, _BATCH_PIXELS // (source.shape[1] * source.shape[2]))
            for start in range(0, len(source), step):
                found[start : start + step] = signatures(source[start : start + step])
        else:
            results = read_each(lambda item: signatures(pixels_of(item, DECODED_FOR)[None]), source)
            for i, result in enumerate(track(results, "Looking for copies", len(source))):
                if isinstance(result, Skipped):
                    raise UnreadableImage(*result)
                found[i] = result[0]
    return group_copies(found, source)


def signatures(batch: np.ndarray) -> np.ndarray:
    """Summarise decoded images for `group_copies`. Safe to call from several threads.

    Parameters
    ----------
    batch : array of shape (n, h, w[, channels])
        For one image, pass ``pixels[None]``.

    Returns
    -------
    structured array of shape (n,)
        240 bytes an image. Join the results of several calls with ``numpy.concatenate``.
    """
    found = np.zeros(len(batch), _SIGNATURE)
    if not len(batch):
        return found
    batch = on_white(batch)
    values = _reduced(batch)
    spectra = _spectra(_planes(values), _KEPT, _KEPT)
    found["shape"] = values.shape[1:3]
    found["mean"][:, : spectra.shape[1]] = spectra[..., 0, 0]
    spectra[..., 0, 0] = 0
    contrast = np.sqrt(np.square(spectra[..., :_COARSE, :_COARSE]).sum(axis=(1, 2, 3)))
    flat = (batch == batch[:, :1, :1]).reshape(len(batch), -1).all(axis=1)
    contrast[flat | (contrast < _FAINTEST)] = 0
    found["contrast"] = contrast
    pattern = spectra[:, 0] / np.where(contrast > 0, contrast, np.inf)[:, None, None]
    # Fine stripes can have next to no coarse contrast, and would overflow float16.
    found["pattern"] = pattern.clip(-1e4, 1e4)
    form = f"{batch.dtype}{batch.shape[1:]}".encode()
    # A flat image is its colour, at any size, and has no detail to show that a nearby colour is a copy.
    contents = (
        np.resize(values[i, 0, 0], 3).tobytes() if flat[i] else form + batch[i].tobytes()
        for i in range(len(batch))
    )
    found["digest"] = [hashlib.sha256(content).digest()[:16] for content in contents]
    return found


def group_copies(signatures: np.ndarray, images: Any) -> np.ndarray:
    """Do the rest of `find_copies`, given the signatures.

    Parameters
    ----------
    signatures : structured array of shape (n,)
        From `signatures`, in the order of the images.
    images : array, list or LazyImages
        Only those whose signature nearly matches that of an unequal image are read.

    Returns
    -------
    int array of shape (n,)
        Each image's group: 0, 1, ... in order of first appearance.
    """
    source = as_images(images)
    if len(signatures) != len(source):
        raise ValueError(f"Got {len(signatures):,} signatures for {len(source):,} images. Give one for each.")
    if not len(source):
        return np.empty(0, np.intp)
    _, first, inverse = np.unique(signatures["digest"], return_index=True, return_inverse=True)
    groups = _Groups(signatures, source, first[inverse])
    distinct = np.sort(first[signatures["contrast"][first] > 0])
    if len(distinct) > 1:
        with single_threaded_blas():
            keys = _keys(signatures, distinct)
            crowded = _join_sparse(groups, distinct, keys)
            _join_crowded(groups, distinct[crowded], keys[crowded])
    return groups.codes()


class _Groups:
    """Disjoint sets of images, each named by its first member."""

    def __init__(self, signatures: np.ndarray, source: Any, parents: np.ndarray) -> None:
        self._signatures = signatures
        self._parents = parents
        self._values = lru_cache(maxsize=64)(lambda i: _reduced(pixels_of(source[i], DECODED_FOR)[None]))
        self._sketch = lru_cache(maxsize=4096)(lambda i: _sketch(self._values(i)))

    def join_copies(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Test these pairs, and return the positions of those now known to share a group."""
        joined = []
        for k in self._plausible(left, right):
            i, j = sorted((int(left[k]), int(right[k])))
            low, high = sorted((self._root(i), self._root(j)))
            if low == high or self._verified(i, j):
                self._parents[high] = low
                joined.append(k)
        return np.array(joined, np.intp)

    def codes(self) -> np.ndarray:
        roots = self._parents
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        return np.unique(roots, return_inverse=True)[1]

    def _plausible(self, left: np.ndarray, right: np.ndarray) -> Iterator[int]:
        for start in range(0, len(left), _BLOCK):
            a, b = (self._signatures[side[start : start + _BLOCK]] for side in (left, right))
            yield from (start + np.flatnonzero(_signatures_agree(a, b))).tolist()

    def _verified(self, i: int, j: int) -> bool:
        # Many sketches fit in memory, so pictures that differ in a small mark are not decoded once a pair.
        if self._signatures["shape"][[i, j]].min() >= 2 * _SKETCH_SIDE:
            (a, allowed_a), (b, allowed_b) = self._sketch(i), self._sketch(j)
            if (np.abs(a - b) > np.maximum(allowed_a, allowed_b)).any():
                return False
        return _pixels_agree(self._values(i), self._values(j))

    def _root(self, i: int) -> int:
        parents = self._parents
        while parents[i] != i:
            parents[i] = parents[parents[i]]
            i = int(parents[i])
        return i


def _keys(signatures: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Points that lie within `_KEY_RADIUS` for copies. The weights even out how far each part moves."""
    pattern = signatures["pattern"][:, :_COARSE, :_COARSE][chosen].reshape(len(chosen), -1)[:, 1:]
    contrast = 0.35 * np.log(signatures["contrast"][chosen])
    return np.column_stack([pattern, contrast, 2 * signatures["mean"][chosen]]).astype(np.float64)


def _join_sparse(groups: _Groups, indices: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Test every nearby pair of which one has few neighbours. Return a mask of the images with many."""
    n = len(keys)
    tree = KDTree(keys, leafsize=32, balanced_tree=False)
    crowded, done = np.zeros(n, bool), np.zeros(n, bool)
    for start in track(range(0, n, _BLOCK), "Comparing images", -(-n // _BLOCK)):
        # In the tree's own order, successive searches find their leaves in cache.
        block = tree.indices[start : start + _BLOCK]
        near = tree.query(keys[block], _NEIGHBOURS, distance_upper_bound=_KEY_RADIUS)[1]
        crowded[block] = near[:, -1] < n
        rows, columns = np.nonzero((near < n) & ~crowded[block, None])
        left, right = block[rows], near[rows, columns]
        earlier = done[right]
        done[block] = ~crowded[block]
        # A pair is listed by both its members unless one is crowded.
        new = ~earlier & (~done[right] | (left < right))
        groups.join_copies(indices[left[new]], indices[right[new]])
    return crowded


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


def _signatures_agree(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shape = np.minimum(np.minimum(a["shape"], b["shape"]), _COMPARED_SIDE)
    side = shape.min(axis=1)
    first, second = (s["pattern"] * s["contrast"][:, None, None] for s in (a, b))
    error, picture = _unexplained(first, second, shape[:, :1, None], shape[:, 1:, None], blur=1)
    small_resize = (side < _SMALL_SIDE) & (a["shape"] != b["shape"]).any(axis=1)
    allowed = np.where(small_resize, _ANY_FILTER_ERROR, 1.2 * np.interp(side, _SIDES, _TYPICAL_ERROR))
    contrast = (a["contrast"] + b["contrast"]) / 2
    agree = np.sqrt(_inner(error, error)) <= allowed * contrast
    # Variants of one scene differ in one place. Seeing that here spares reading each pair of them.
    check = np.flatnonzero(agree & ~small_resize)
    worst = np.abs(_drawn(error[check])).max(axis=(1, 2))
    span = np.maximum(np.ptp(_drawn(picture[check]), axis=(1, 2)), 2 * contrast[check])
    agree[check] = worst <= max(_WORST_ERROR) * span
    return agree


def _sketch(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An image's luma on a coarse grid, and how far a copy's may stray from it in each cell."""
    planes = _planes(values)[0]
    size = _SKETCH_SIDE, _SKETCH_SIDE
    coarse = np.stack(
        [np.asarray(Image.fromarray(p).resize(size, Image.Resampling.BILINEAR)) for p in planes]
    )
    # JPEG's ringing reaches about eight pixels from an edge.
    window = [2 * max(2, round(8 * _SKETCH_SIDE / side)) + 1 for side in planes.shape[1:]]
    color_edges = morphological_gradient(coarse, size=(1, *window))[1:].max(axis=0, initial=0)
    return coarse[0].copy(), _SKETCH_ERROR * np.ptp(planes, axis=(1, 2)).max() + _COLOR_BLEED * color_edges


def _pixels_agree(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two batches of one image each, from `_reduced`, show the same picture."""
    if a.ndim != b.ndim:
        a, b = (x if x.ndim == 4 else np.stack([x] * 3, axis=3) for x in (a, b))
    height, width = (min(a.shape[axis], b.shape[axis], _COMPARED_SIDE) for axis in (1, 2))
    side = min(height, width)
    if side < _SMALL_SIDE and (_shrinks_to(a[0], b[0]) or _shrinks_to(b[0], a[0])):
        return True
    first, second = (_spectra(_planes(x), height, width)[0] for x in (a, b))
    shift = np.abs(first[:, 0, 0] - second[:, 0, 0])
    first[:, 0, 0] = second[:, 0, 0] = 0
    # JPEG and WebP keep colour at half the resolution, and coarsely.
    blur = np.array([1, 3, 3], np.float32)[: len(first), None, None]
    error, picture = _unexplained(first, second, height, width, blur)
    energy = _inner(picture, picture).sum()
    if (
        (shift > _MEAN_ERRORS[: len(shift)] * np.sqrt(energy)).any()
        or abs(_inner(error, picture)[0]) > _GAIN_ERROR * energy
        or _inner(error, error)[0] > np.interp(side, _SIDES, _TYPICAL_ERROR) ** 2 * energy
    ):
        return False
    # Compression spreads its error thinly, while a different stroke or logo is large in one place.
    worst = np.abs(_drawn(error)).max(axis=(1, 2))
    spans = np.ptp(_drawn(picture), axis=(1, 2))
    allowed = np.interp(side, _SIDES, _WORST_ERROR) * spans.max() + _COLOR_BLEED * spans[1:].max(initial=0)
    return bool(worst[0] <= allowed and (worst[1:] <= _COLOR_ERROR * spans.max()).all())


def _shrinks_to(large: np.ndarray, small: np.ndarray) -> bool:
    """Whether one of the usual filters turns ``large`` into ``small``, up to rounding."""
    height, width = small.shape[:2]
    if large.shape[0] < height or large.shape[1] < width:
        return False
    large, small = np.atleast_3d(large, small)
    allowed = _SAME_FILTER_ERROR * np.ptp(small, axis=(0, 1)).max()
    limits = min(0, large.min()), max(1, large.max())

    def shrunk(plane: np.ndarray, method: Image.Resampling) -> np.ndarray:
        # Integer images lose a filter's overshoot after each of its two passes.
        for size in ((width, len(plane)), (width, height)):
            plane = np.asarray(Image.fromarray(plane).resize(size, method)).clip(*limits)
        return plane

    return any(
        all(
            np.abs(shrunk(large[..., c], method) - small[..., c]).max() <= allowed
            for c in range(small.shape[2])
        )
        for method in _FILTERS
    )


def _unexplained(
    a: np.ndarray, b: np.ndarray, height: Any, width: Any, blur: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The spectra of the difference that sharpness does not explain, and of the average, both blurred."""
    down = np.arange(a.shape[-2], dtype=np.float32)[:, None] / np.float32(height)
    across = np.arange(a.shape[-1], dtype=np.float32) / np.float32(width)
    squared_frequency = np.pi**2 * (down**2 + across**2)
    weights = np.exp(-squared_frequency * blur**2 / 2) * ((down < 1) & (across < 1))
    difference, picture = (a - b) * weights, (a + b) / 2 * weights
    # To first order, a softer or sharper filter adds a multiple of the picture's Laplacian.
    laplacian = picture * squared_frequency
    amount = _inner(difference, laplacian) / np.maximum(_inner(laplacian, laplacian), 1e-30)
    return difference - amount.clip(-_EXTRA_BLUR, _EXTRA_BLUR)[:, None, None] * laplacian, picture


def _inner(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=(1, 2))


def _reduced(batch: np.ndarray) -> np.ndarray:
    return intensities(batch, min(batch.shape[1], _LARGEST_SIDE), min(batch.shape[2], _LARGEST_SIDE))


def _planes(values: np.ndarray) -> np.ndarray:
    """(n, 1, h, w) for grey images, and (n, 3, h, w) luma and chroma for colour."""
    if values.ndim == 3:
        return values[:, None]
    n, height, width, _ = values.shape
    return (_LUMA_AND_CHROMA @ values.reshape(n, -1, 3).swapaxes(1, 2)).reshape(n, 3, height, width)


def _spectra(planes: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The lowest cosine coefficients, scaled so that resizing leaves them nearly unchanged."""
    return _cosines(planes.shape[-2], rows) @ planes @ _cosines(planes.shape[-1], columns).T


def _drawn(spectra: np.ndarray) -> np.ndarray:
    """The inverse of `_spectra`, with one pixel for each coefficient."""
    rows, columns = spectra.shape[-2:]
    return (rows * _cosines(rows, rows).T) @ spectra @ (columns * _cosines(columns, columns))


@lru_cache(maxsize=256)
def _cosines(length: int, count: int) -> np.ndarray:
    basis = np.cos(np.pi * np.arange(count)[:, None] * (np.arange(length) + 0.5) / length) / length
    basis[1:] *= np.sqrt(2)
    # Higher frequencies would only be aliases of lower ones.
    basis[length:] = 0
    return basis.astype(np.float32)
