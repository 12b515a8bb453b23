"""From an image to a pretrained model's unit embedding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from PIL import Image

from kernelpac.blocks.threads import allowed_threads, map_in_threads
from kernelpac.images.networks.dinov2 import Dinov2, is_dinov2
from kernelpac.images.networks.files import PROCESSOR_FILE, WEIGHTS_FILE, ModelFiles, first_line, folder_files
from kernelpac.images.pixels import intensities

LARGEST_SIDE = 224
# Versions 1 and 2 enlarge a small photo only to this side.
_SMALLEST_SIDE = 168


@dataclass(frozen=True, eq=False)
class Embedder(ABC):
    """A vision model, with the normalisation that it was trained on."""

    files: ModelFiles
    mean: np.ndarray
    spread: np.ndarray
    # The side of a patch, if the network takes a picture of any shape; and else the side that it takes.
    patch: int | None
    side: int = LARGEST_SIDE

    @cached_property
    def width(self) -> int:
        """The length of an embedding."""
        return len(self.embed([self.prepared(np.zeros((32, 32), np.uint8), None, True)])[0])

    def prepared(self, image: np.ndarray, size: int | None, color: bool) -> np.ndarray:
        """One image as the (3, h, w) input of the network. The whole picture is kept, never a crop."""
        shape: tuple[int, ...] = (size or self.side,) * 2
        if self.patch is not None:
            shape = self._shape(
                image, size or int(np.clip(max(image.shape[:2]), _SMALLEST_SIDE, LARGEST_SIDE))
            )
        return self._normalised(intensities(image[None], *shape)[0], color)

    @abstractmethod
    def embed(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """A unit vector for each prepared image."""

    def _shape(self, image: np.ndarray, longest: int) -> tuple[int, ...]:
        patches = np.array(image.shape[:2]) * longest / max(image.shape[:2]) / self.patch
        return tuple((np.maximum(np.round(patches), 1).astype(int) * self.patch).tolist())

    def _normalised(self, values: np.ndarray, color: bool) -> np.ndarray:
        values = np.atleast_3d(values.mean(axis=2) if values.ndim == 3 and not color else values)
        return np.asarray(np.moveaxis((values - self.mean) / self.spread, -1, 0), dtype=np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dinov2Embedder(Embedder):
    """DINOv2 on ONNX Runtime. With ``full_size``, every picture is resized bicubically to 224."""

    network: Dinov2
    full_size: bool

    @cached_property
    def width(self) -> int:
        return self.network.width

    def prepared(self, image: np.ndarray, size: int | None, color: bool) -> np.ndarray:
        if not self.full_size:
            return super().prepared(image, size, color)
        height, width = self._shape(image, size or LARGEST_SIDE)
        # A large picture is first brought near, a strip at a time.
        near = np.atleast_3d(
            intensities(image[None], *np.minimum(image.shape[:2], (3 * height, 3 * width)))[0]
        )
        planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(near, -1, 0))
        resized = np.dstack(
            [np.asarray(plane.resize((width, height), Image.Resampling.BICUBIC)) for plane in planes]
        )
        return self._normalised(resized.clip(0, 1), color)

    def embed(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        return [
            unit(vector) for vector in map_in_threads(self.network, inputs, allowed_threads(), len(inputs))
        ]


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors at length 1."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30))


# A fit asks for no revision, and later calls ask for the one that it found: both get the same network.
_in_memory: WeakValueDictionary[tuple[Any, ...], Embedder] = WeakValueDictionary()
_loading = Lock()


def load_embedder(name: str, revision: str | None, version: int) -> Embedder:
    """A Hugging Face model or its folder, for a descriptor's version. No code of its own is run."""
    stats = [(path.absolute(), path.stat()) for path in folder_files(name)]
    stamps = tuple((path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats)
    with _loading:
        embedder = _in_memory.get((name, revision, version, stamps)) or _loaded(
            name, revision, version, stamps
        )
        _in_memory[name, embedder.files.revision, version, stamps] = embedder
    return embedder


@lru_cache(maxsize=2)
def _loaded(name: str, revision: str | None, version: int, file_stamps: tuple[Any, ...]) -> Embedder:
    """``file_stamps`` only keys the cache, so that new weights in a folder are loaded anew."""
    files = ModelFiles.find(name, revision)
    config = files.settings("config.json")
    # A timm model keeps its preprocessing among its other settings.
    settings = config if "pretrained_cfg" in config else files.settings(PROCESSOR_FILE)
    mean, spread = (np.broadcast_to(settings.get(key, 0.5), 3) for key in ("image_mean", "image_std"))
    if (network := dinov2_network(files, quantised=version >= 3)) is not None:
        return Dinov2Embedder(files, mean, spread, network.patch, network=network, full_size=version >= 3)
    from kernelpac.images.networks.other_models import transformers_embedder

    return transformers_embedder(files, mean, spread)


def dinov2_network(files: ModelFiles, *, quantised: bool) -> Dinov2 | None:
    """The graph of these files, unless they hold another architecture or lay out its weights otherwise."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    config = files.settings("config.json")
    if not is_dinov2(config) or Path(files.name, f"{WEIGHTS_FILE}.index.json").exists():
        return None
    try:
        stored = load_file(files.path(WEIGHTS_FILE))
        weights = {
            key.removeprefix("dinov2."): np.asarray(value, np.float32) for key, value in stored.items()
        }
        return Dinov2(config, weights, quantised=quantised)
    except (KeyError, TypeError):
        return None
    except SafetensorError as error:
        raise ValueError(
            f"{files.path(WEIGHTS_FILE)} is damaged ({first_line(error)}). Fetch it again."
        ) from error
