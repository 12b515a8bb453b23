"""The transformer from images to rows of numbers."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from kernelpac.blocks import Rows, track
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.images.descriptors import DESCRIPTOR_VERSION, gradient_features
from kernelpac.images.formats import UnreadableImage
from kernelpac.images.inputs import as_images, pixels_of
from kernelpac.images.pixels import intensities
from kernelpac.images.sequence import Skipped, read_each

_SMALLEST_SIZE = {"gradients": 7, "pixels": 1}
_LUMA = np.array([0.299, 0.587, 0.114])
# The descriptor makes many passes over a batch, so it is quickest on one that stays in cache.
_BATCH_PIXELS = 2**17


class ImageFeatures(TransformerMixin, BaseEstimator):
    """Describe each image by a row of numbers. Nothing is learned, so ``fit`` is optional.

    An image's features never depend on the images that come with it, so this step of a
    ``Pipeline`` leaves a certificate valid.

    Parameters
    ----------
    kind : {"gradients", "pixels"}, default="gradients"
        Histograms of gradient orientations with a coarse colour layout, which ignore an
        image's overall brightness; or the intensities, with black at 0 and white at 1.
    size : int, default=28
        Every image is first resized to ``size`` × ``size``, whatever its proportions.
    color : bool, default=True
        Whether colour counts. Grey and colour images get the same columns either way.
    model : None
        The name of a model, for kinds that use one. These two do not.
    random_state : int, RandomState, Generator or None, default=None
        Unused: both kinds are deterministic.
    working_memory : float, default=1024
        A limit in MiB on the temporary arrays of a batch. It does not change the result.

    Attributes
    ----------
    descriptor_version : int
        Changes whenever the same image would get other features. Model files record it.

    Examples
    --------
    >>> import numpy as np
    >>> ImageFeatures(kind="pixels", size=8, color=False).transform(np.zeros((5, 30, 40))).shape
    (5, 64)
    """

    descriptor_version = DESCRIPTOR_VERSION

    def __init__(
        self,
        kind: str = "gradients",
        *,
        size: int = 28,
        color: bool = True,
        model: str | None = None,
        random_state: Any = None,
        working_memory: float = 1024,
    ) -> None:
        self.kind = kind
        self.size = size
        self.color = color
        self.model = model
        self.random_state = random_state
        self.working_memory = working_memory

    def fit(self, X: Any, y: Any = None) -> ImageFeatures:
        """Check the parameters and the form of ``X``, without reading any image."""
        self._check_parameters()
        as_images(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Describe the images.

        Parameters
        ----------
        X : array, list or LazyImages
            An (n, h, w[, channels]) array, flat rows of square grey images, a list of paths
            or of arrays of any sizes, or ``load_images(folder).images``.

        Returns
        -------
        float32 array of shape (n, n_features)

        Raises
        ------
        ValueError
            At the first file that cannot be read. `transform_skipping` carries on.
        """
        return self._describe_all(X, skip=False)[0]

    def transform_skipping(self, images: Any) -> tuple[np.ndarray, np.ndarray, list[Skipped]]:
        """Describe the images, leaving out files that cannot be read.

        Parameters
        ----------
        images : array, list or LazyImages
            As for `transform`.

        Returns
        -------
        features : float32 array of shape (n_kept, n_features)
        kept_indices : int array of shape (n_kept,)
            The position in ``images`` of each row.
        skipped : list of (path, reason)
        """
        return self._describe_all(images, skip=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns, such as ``gradients0``. ``input_features`` is ignored."""
        self._check_parameters()
        return np.array([f"{self.kind}{i}" for i in range(self._n_columns())], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        # Tables of arbitrary width, which this tag promises to take, are not images.
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_parameters(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in _SMALLEST_SIZE:
            raise ValueError(f"kind must be 'gradients' or 'pixels', not {self.kind!r}.")
        smallest = _SMALLEST_SIZE[self.kind]
        if not isinstance(self.size, Integral) or isinstance(self.size, bool) or self.size < smallest:
            raise ValueError(f"size must be an integer of at least {smallest}, not {self.size!r}.")
        if not isinstance(self.color, bool | np.bool_):
            raise ValueError(f"color must be True or False, not {self.color!r}.")
        if self.model is not None:
            raise ValueError(f"kind={self.kind!r} uses no model, so model must be None, not {self.model!r}.")
        if not isinstance(self.working_memory, Real) or not self.working_memory > 0:
            raise ValueError(f"working_memory must be a positive number of MiB, not {self.working_memory!r}.")

    def _n_columns(self) -> int:
        return self._describe(np.zeros((1, self.size, self.size), np.float32)).shape[1]

    def _describe_all(self, images: Any, skip: bool) -> tuple[np.ndarray, np.ndarray, list[Skipped]]:
        self._check_parameters()
        source = as_images(images)
        features = np.empty((len(source), self._n_columns()), np.float32)
        kept = np.ones(len(source), bool)
        skipped: list[Skipped] = []
        blocks = (
            self._array_blocks(source)
            if isinstance(source, np.ndarray)
            else self._list_blocks(source, kept, skipped if skip else None)
        )
        done = 0
        # Resizing is many small products; on a busy machine BLAS threads make them ten times slower.
        with single_threaded_blas():
            for block in blocks:
                features[done : done + len(block)] = block
                done += len(block)
        return features[:done], np.flatnonzero(kept), skipped

    def _array_blocks(self, array: np.ndarray) -> Iterator[np.ndarray]:
        rows = self._rows(array)
        return rows.each(
            lambda batch: self._describe(intensities(batch, self.size, self.size)),
            block_rows=self._batch_length(rows),
            label="Describing images",
        )

    def _list_blocks(
        self, items: list[Any], kept: np.ndarray, skipped: list[Skipped] | None
    ) -> Iterator[np.ndarray]:
        """Blocks of features. Unreadable files go into ``skipped``, or raise if there is none."""

        def square(item: Any) -> np.ndarray:
            return intensities(pixels_of(item, self.size)[None], self.size, self.size)[0]

        length = self._batch_length(self._rows(items))
        waiting: list[np.ndarray] = []
        for i, result in enumerate(track(read_each(square, items), "Reading images", len(items))):
            if not isinstance(result, Skipped):
                waiting.append(result)
            elif skipped is None:
                raise UnreadableImage(*result)
            else:
                skipped.append(result)
                kept[i] = False
            if len(waiting) == length:
                yield self._describe_mixed(waiting)
                waiting = []
        if waiting:
            yield self._describe_mixed(waiting)

    def _rows(self, source: Any) -> Rows:
        # Resizing passes through an array of `size` rows at the original width.
        width = source.shape[2] if isinstance(source, np.ndarray) else 0
        return Rows(source, self.working_memory, width=3 * int(self.size) * max(int(self.size), width))

    def _batch_length(self, rows: Rows) -> int:
        return min(rows.block_rows(), max(1, _BATCH_PIXELS // int(self.size) ** 2))

    def _describe_mixed(self, squares: list[np.ndarray]) -> np.ndarray:
        if len({square.ndim for square in squares}) > 1:
            # Three equal channels give exactly the features of the grey image.
            squares = [square if square.ndim == 3 else np.dstack([square] * 3) for square in squares]
        return self._describe(np.stack(squares))

    def _describe(self, batch: np.ndarray) -> np.ndarray:
        if self.kind == "gradients":
            # Signed data, such as a CT slice, starts from its own darkest value.
            floor = batch.min(axis=tuple(range(1, batch.ndim)), keepdims=True)
            return gradient_features(batch - np.minimum(floor, 0), self.color)
        if self.color and batch.ndim == 3:
            batch = np.repeat(batch[..., None], 3, axis=3)
        elif not self.color and batch.ndim == 4:
            batch = (batch @ _LUMA).astype(np.float32)
        return batch.reshape(len(batch), -1)
