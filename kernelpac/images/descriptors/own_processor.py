"""A pretrained model with its own image processor and pooled output, if those are a fixed function."""

import inspect
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from kernelpac.images.pixels import intensities
from kernelpac.images.pretrained import DEFAULT_MODEL, Embedder, first_line, hub_options, loading

# Weights that a checkpoint may lack: a pooler is then left out, and the others are never used.
_OPTIONAL_WEIGHTS = ("pooler.", "mask_token", "num_batches_tracked")
_SAME_CALL, _OTHER_BATCH = 1e-6, 1e-3


@dataclass(frozen=True, eq=False)
class _OwnEmbedder(Embedder):
    processor: Any = None
    size: int | None = None

    @cached_property
    def width(self) -> int:
        return len(self.embed([self.prepared(np.zeros((32, 32), np.uint8), self.size, True)])[0])

    def prepared(self, image: np.ndarray, size: int | None, color: bool) -> np.ndarray:
        shape = image.shape[:2] if size is None else (size, size)
        if image.dtype != np.uint8 or image.shape != (*shape, 3):
            image = np.rint(255 * intensities(image[None], *shape)[0].clip(0, 1)).astype(np.uint8)
        picture = Image.fromarray(image).convert("RGB" if color else "L").convert("RGB")
        sized = {} if size is None else {"do_resize": False, "do_center_crop": False}
        return np.asarray(
            self.processor(picture, return_tensors="pt", **sized)["pixel_values"][0], np.float32
        )

    def pooled(self, batch: Any) -> Any:
        usual = np.broadcast_to(getattr(self.network.config, "image_size", 0), 2).tolist()
        stretch = "interpolate_pos_encoding"
        stretched = (
            list(batch.shape[2:]) != usual and stretch in inspect.signature(self.network.forward).parameters
        )
        output = self.network(pixel_values=batch, **({stretch: True} if stretched else {}))
        # A pooler that the checkpoint lacks has new random weights at every load.
        if output.get("pooler_output") is not None and not any("pooler." in key for key in self.untrained):
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        if hidden.ndim == 4:
            return hidden.mean(dim=(2, 3))
        has_class_token = any("cls_token" in name for name, _ in self.network.named_parameters())
        return hidden[:, 0] if has_class_token else hidden.mean(dim=1)


@lru_cache(maxsize=2)
def with_own_processor(loaded: Embedder, size: int | None) -> Embedder:
    """The model as its authors use it. DINOv2 stays as it is, since it needs no crop."""
    if missing := [key for key in loaded.untrained if not any(part in key for part in _OPTIONAL_WEIGHTS)]:
        raise _refusal(loaded, f"lacks weights such as {missing[0]}, which would be random at every load")
    if loaded.keeps_proportions:
        return loaded
    if getattr(loaded.network.config, "is_encoder_decoder", False):
        raise _refusal(loaded, "has a decoder, and gives no one embedding of an image")
    with loading(loaded.source):
        from transformers import AutoImageProcessor

        # The other kind of processor is used only where torchvision is installed, and resizes differently.
        options = hub_options(loaded.source, loaded.revision)
        processor = AutoImageProcessor.from_pretrained(loaded.source, use_fast=False, **options)
    network, untrained = loaded.network, loaded.untrained
    embedder = _OwnEmbedder(
        network, loaded.revision, loaded.mean, loaded.spread, loaded.source, untrained, processor, size
    )
    _check_fixed(embedder)
    return embedder


def _check_fixed(embedder: _OwnEmbedder) -> None:
    """Embed one picture twice, and once more beside another."""
    picture, other = (
        np.random.default_rng(0).integers(0, 256, (2, 8, 10, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    )
    try:
        first, again, in_batch = (
            embedder.embed([embedder.prepared(image, embedder.size, True) for image in batch])[0]
            for batch in ([picture], [picture], [picture, other])
        )
    except Exception as error:  # Each family of models raises its own types.
        if embedder.size is None:
            raise _refusal(embedder, f"cannot embed an image ({first_line(error)})") from error
        raise ValueError(
            f"The model {embedder.source!r} does not take size={embedder.size} ({first_line(error)}). "
            "Leave size out."
        ) from error
    if not (np.abs(first - again).max() <= _SAME_CALL and np.abs(first - in_batch).max() <= _OTHER_BATCH):
        raise _refusal(embedder, "is not a fixed function of the image: it masks, drops or mixes at random")


def _refusal(embedder: Embedder, fault: str) -> ValueError:
    return ValueError(f"The model {embedder.source!r} {fault}. Use another, such as {DEFAULT_MODEL}.")
