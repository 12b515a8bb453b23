"""Embeddings from a pretrained vision model. torch is imported only when one is used."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from kernelpac.images.pixels import intensities

DEFAULT_MODEL = "facebook/dinov2-small"
INSTALL_COMMAND = 'pip install ".[pretrained]" in a clone of kernelpac'
LARGEST_SIDE = 224
# Time grows with the square of the side, and enlarging a small photo further adds no detail.
_SMALLEST_SIDE = 168
_BATCH = 16


def is_installed() -> bool:
    """Whether the ``pretrained`` extra is there."""
    return all(find_spec(name) is not None for name in ("torch", "transformers"))


@dataclass(frozen=True, eq=False)
class Embedder:
    """A vision model, with the normalisation that it was trained on."""

    network: Any
    revision: str
    mean: np.ndarray
    spread: np.ndarray
    # The folder or name that the network came from, and its weights that were not found there.
    source: str = ""
    untrained: tuple[str, ...] = ()

    @property
    def keeps_proportions(self) -> bool:
        """Whether the network takes a picture of any shape, as DINOv2 does."""
        return bool(self.network.config.model_type.startswith("dinov2"))

    @cached_property
    def width(self) -> int:
        """The length of an embedding."""
        return len(self.embed([self.prepared(np.zeros((1, 1), np.float32), None, True)])[0])

    def prepared(self, image: np.ndarray, size: int | None, color: bool) -> np.ndarray:
        """One image as the (3, h, w) input of the network. The whole picture is kept, never a crop."""
        config = self.network.config
        if self.keeps_proportions:
            longest = size or int(np.clip(max(image.shape[:2]), _SMALLEST_SIDE, LARGEST_SIDE))
            patches = np.array(image.shape[:2]) * longest / max(image.shape[:2]) / config.patch_size
            height, width = np.maximum(np.round(patches), 1).astype(int) * config.patch_size
        else:
            height = width = size or getattr(config, "image_size", LARGEST_SIDE)
        values = intensities(image[None], int(height), int(width))[0]
        if values.ndim == 3 and not color:
            values = values.mean(axis=2)
        values = np.atleast_3d(values)
        return np.asarray(np.moveaxis((values - self.mean) / self.spread, -1, 0), dtype=np.float32)

    def embed(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """A unit vector for each prepared image. Images of one shape share batches, and none is padded."""
        import torch

        vectors: dict[int, np.ndarray] = {}
        for shape in {image.shape for image in inputs}:
            alike = [i for i, image in enumerate(inputs) if image.shape == shape]
            for start in range(0, len(alike), _BATCH):
                chosen = alike[start : start + _BATCH]
                with torch.inference_mode():
                    pooled = self.pooled(torch.from_numpy(np.stack([inputs[i] for i in chosen]))).numpy()
                pooled = pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-30)
                vectors.update(zip(chosen, pooled, strict=True))
        return [vectors[i] for i in range(len(inputs))]

    def pooled(self, batch: Any) -> Any:
        """A transformer's first token, or a convolutional network's mean over positions."""
        hidden = self.network(pixel_values=batch).last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean(dim=(2, 3))


# A fit asks for no revision, and later calls ask for the one that it found: both get the same network.
_in_memory: WeakValueDictionary[tuple[Any, ...], Embedder] = WeakValueDictionary()


def load_embedder(name: str, revision: str | None) -> Embedder:
    """Load a Hugging Face model or a folder that holds one. Only safetensors are read, and no code."""
    if not is_installed():
        raise ValueError(f"Pretrained features need torch and transformers. Run {INSTALL_COMMAND}.")
    files = [(path.absolute(), path.stat()) for path in _model_files(name)]
    stamps = tuple((path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in files)
    embedder = _in_memory.get((name, revision, stamps)) or _loaded(name, revision, stamps)
    _in_memory[name, embedder.revision, stamps] = embedder
    return embedder


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keep transformers from printing, and turn its errors into one refusal that names the cause."""
    from transformers.utils import logging

    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    except ImportError as error:
        raise ValueError(
            f"The model {name!r} needs another package. {' '.join(str(error).split())}"
        ) from error
    except Exception as error:  # The hub's client raises many unrelated types.
        raise ValueError(
            f"The model {name!r} could not be loaded ({first_line(error)}). Give the name of a vision model "
            "on huggingface.co, or a folder that holds one; the first use of a name needs a network."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def first_line(error: Exception) -> str:
    """The start of another library's message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


@lru_cache(maxsize=2)
def _loaded(name: str, revision: str | None, file_stamps: tuple[Any, ...]) -> Embedder:
    """``file_stamps`` only keys the cache, so that new weights in a folder are loaded anew."""
    import torch
    from transformers import AutoModel

    with loading(name):
        snapshot = _cached_snapshot(name, revision)
        source = name if snapshot is None else str(snapshot)
        found = _revision(name, revision) if snapshot is None else snapshot.name
        network, report = AutoModel.from_pretrained(
            source, use_safetensors=True, output_loading_info=True, **hub_options(source, found)
        )
        # A timm model keeps its preprocessing among its other settings.
        file = "config.json" if network.config.model_type == "timm_wrapper" else "preprocessor_config.json"
        settings = json.loads(_file(source, file, found).read_text(encoding="utf-8"))
    if revision not in (None, found):
        raise ValueError(f"The weights in {name} have changed since this model was fitted. Fit it again.")
    prefix = "vision_model." if hasattr(network, "vision_model") else ""
    untrained = sorted(key.removeprefix(prefix) for key in report["missing_keys"] if key.startswith(prefix))
    network = getattr(network, "vision_model", network).to(torch.float32).eval()
    mean, spread = (np.broadcast_to(settings.get(key, 0.5), 3) for key in ("image_mean", "image_std"))
    return Embedder(network, found, mean, spread, source, tuple(untrained))


def hub_options(source: str, revision: str) -> dict[str, Any]:
    """What ``from_pretrained`` needs to read one revision, and to run none of a model's own code."""
    return {"trust_remote_code": False} | ({} if Path(source).is_dir() else {"revision": revision})


def _model_files(name: str) -> list[Path]:
    """A folder's weights and settings. A name on the hub has none."""
    return sorted([*Path(name).glob("*.safetensors"), *Path(name).glob("*config.json")])


def _cached_snapshot(name: str, revision: str | None) -> Path | None:
    """The cache's folder for a revision, if it is whole. The hub's client may go online even then."""
    from huggingface_hub import try_to_load_from_cache

    if revision is None or Path(name).is_dir():
        return None
    needed = ("config.json", "preprocessor_config.json", "model.safetensors")
    paths = [try_to_load_from_cache(name, file, revision=revision) for file in needed]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _revision(name: str, wanted: str | None) -> str:
    """The hub's commit, or for a folder a digest of its weights and settings."""
    if not Path(name).is_dir():
        return _file(name, "config.json", wanted).parent.name
    digest = hashlib.sha256()
    for path in _model_files(name):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _file(name: str, file: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file, revision=revision))
