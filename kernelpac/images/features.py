"""The transformer from images to rows of numbers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from kernelpac.blocks import Rows, track
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.images import pretrained
from kernelpac.images.descriptors import DESCRIPTOR_VERSION, gradient_features
from kernelpac.images.embedding_cache import cached_embeddings
from kernelpac.images.formats import UnreadableImage
from kernelpac.images.inputs import as_images, pixels_of
from kernelpac.images.pixels import intensities
from kernelpac.images.sequence import Skipped, read_each

_SMALLEST_SIZE = {"gradients": 7, "pixels": 1, "pretrained": 28}
_DEFAULT_SIZE = 28
_LUMA = np.array([0.299, 0.587, 0.114])
# The descriptor makes many passes over a batch, so it is quickest on one that stays in cache.
_BATCH_PIXELS = 2**17

Observer = Callable[[Any, np.ndarray], None]


class ImageFeatures(TransformerMixin, BaseEstimator):
    """Describe each image by a row of numbers. Nothing is learned, so ``fit`` is optional.

    An image's features never depend on the images that come with it, so this step of a
    ``Pipeline`` leaves a certificate valid.

    Parameters
    ----------
    kind : {"gradients", "pixels", "pretrained"}, default="gradients"
        Histograms of gradient orientations with a coarse colour layout, which ignore an
        image's overall brightness; the intensities, with black at 0 and white at 1; or a
        pretrained model's embedding, which suits photos and needs the ``pretrained`` extra.
    size : int, optional
        Every image is first resized to ``size`` × ``size``, 28 by default, whatever its proportions.
        DINOv2 models keep the proportions, with a longer side of ``size``, by default 168 to 224.
    color : bool, default=True
        Whether colour counts. Grey and colour images get the same columns either way.
    model : str or path, optional
        For "pretrained": a model on huggingface.co, or its folder; "facebook/dinov2-small" by default.
    cache : bool, default=True
        Keep pretrained embeddings on disk, keyed by each image's content and by the model.
    random_state : int, RandomState, Generator or None, default=None
        Unused: every kind is deterministic.
    working_memory : float, default=1024
        A limit in MiB on the temporary arrays of a batch. It does not change the result.

    Attributes
    ----------
    descriptor_version : int
        Changes whenever the same image would get other features. Model files record it.
    revision_ : str
        For "pretrained", the revision of the model that ``fit`` found. Later calls use that one.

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
        size: int | None = None,
        color: bool = True,
        model: str | os.PathLike[str] | None = None,
        cache: bool = True,
        random_state: Any = None,
        working_memory: float = 1024,
    ) -> None:
        self.kind = kind
        self.size = size
        self.color = color
        self.model = model
        self.cache = cache
        self.random_state = random_state
        self.working_memory = working_memory

    def fit(self, X: Any, y: Any = None) -> ImageFeatures:
        """Check the parameters and the form of ``X``, without reading any image."""
        self._check_parameters()
        as_images(X)
        if self.kind == "pretrained":
            self.revision_ = pretrained.load_embedder(self._model_name(), None).revision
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

    def transform_skipping(
        self, images: Any, *, on_decode: Observer | None = None
    ) -> tuple[np.ndarray, np.ndarray, list[Skipped]]:
        """Describe the images, leaving out files that cannot be read.

        Parameters
        ----------
        images : array, list or LazyImages
            As for `transform`.
        on_decode : callable, optional
            Gets ``(item, pixels)`` for each item of a list, from any thread, so that other work on
            the pixels needs no second decoding. "pretrained" never calls it.

        Returns
        -------
        features : float32 array of shape (n_kept, n_features)
        kept_indices : int array of shape (n_kept,)
            The position in ``images`` of each row.
        skipped : list of (path, reason)
        """
        return self._describe_all(images, skip=True, on_decode=on_decode)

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
            raise ValueError(f"kind must be 'gradients', 'pixels' or 'pretrained', not {self.kind!r}.")
        smallest = _SMALLEST_SIZE[self.kind]
        size = _DEFAULT_SIZE if self.size is None else self.size
        if not isinstance(size, Integral) or isinstance(size, bool) or size < smallest:
            raise ValueError(f"size must be an integer of at least {smallest}, not {self.size!r}.")
        if not isinstance(self.color, bool | np.bool_):
            raise ValueError(f"color must be True or False, not {self.color!r}.")
        if self.model is not None and self.kind != "pretrained":
            raise ValueError(f"kind={self.kind!r} uses no model, so model must be None, not {self.model!r}.")
        if not isinstance(self.working_memory, Real) or not self.working_memory > 0:
            raise ValueError(f"working_memory must be a positive number of MiB, not {self.working_memory!r}.")

    @property
    def _side(self) -> int:
        return int(self.size or _DEFAULT_SIZE)

    def _n_columns(self) -> int:
        if self.kind == "pretrained":
            return self._embedder().width
        return self._describe(np.zeros((1, self._side, self._side), np.float32)).shape[1]

    def _describe_all(
        self, images: Any, skip: bool, on_decode: Observer | None = None
    ) -> tuple[np.ndarray, np.ndarray, list[Skipped]]:
        self._check_parameters()
        source = as_images(images)
        features = np.empty((len(source), self._n_columns()), np.float32)
        kept = np.ones(len(source), bool)
        skipped: list[Skipped] = []

        def readable(results: Iterator[np.ndarray | Skipped], label: str) -> Iterator[np.ndarray]:
            for i, result in enumerate(track(results, label, len(source))):
                if not isinstance(result, Skipped):
                    yield result
                elif not skip:
                    raise UnreadableImage(*result)
                else:
                    skipped.append(result)
                    kept[i] = False

        if self.kind == "pretrained":
            recipe = f"{self._embedder().revision} {self.size} {self.color} {DESCRIPTOR_VERSION}"
            vectors = cached_embeddings(list(source), recipe, self._embed, self.cache)
            blocks: Iterator[np.ndarray] = (vector[None] for vector in readable(vectors, "Embedding images"))
        elif isinstance(source, np.ndarray):
            blocks = self._array_blocks(source)
        else:
            squares = read_each(partial(self._square, on_decode), source)
            blocks = self._list_blocks(readable(squares, "Reading images"))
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
            lambda batch: self._describe(intensities(batch, self._side, self._side)),
            block_rows=self._batch_length(rows),
            label="Describing images",
        )

    def _square(self, on_decode: Observer | None, item: Any) -> np.ndarray:
        pixels = pixels_of(item, self._side)
        if on_decode is not None:
            on_decode(item, pixels)
        return intensities(pixels[None], self._side, self._side)[0]

    def _list_blocks(self, squares: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        length = self._batch_length(self._rows([]))
        while batch := list(islice(squares, length)):
            yield self._describe_mixed(batch)

    def _model_name(self) -> str:
        return os.fspath(self.model or pretrained.DEFAULT_MODEL)

    def _embedder(self) -> pretrained.Embedder:
        return pretrained.load_embedder(self._model_name(), getattr(self, "revision_", None))

    def _embed(self, items: list[Any]) -> list[np.ndarray | Skipped]:
        embedder = self._embedder()
        # pixels_of decodes at four times the size that it is given.
        detail = (self.size or pretrained.LARGEST_SIDE) // 2
        inputs = list(
            read_each(lambda item: embedder.prepared(pixels_of(item, detail), self.size, self.color), items)
        )
        vectors = iter(embedder.embed([image for image in inputs if not isinstance(image, Skipped)]))
        return [image if isinstance(image, Skipped) else next(vectors) for image in inputs]

    def _rows(self, source: Any) -> Rows:
        # Resizing passes through an array of `size` rows at the original width.
        width = source.shape[2] if isinstance(source, np.ndarray) else 0
        return Rows(source, self.working_memory, width=3 * self._side * max(self._side, width))

    def _batch_length(self, rows: Rows) -> int:
        return min(rows.block_rows(), max(1, _BATCH_PIXELS // self._side**2))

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
