"""The background for a transparent picture: white, unless the picture would vanish on it."""

import numpy as np

from kernelpac.images.pixels import on_background, strips, white_level

_LUMA = np.array([0.299, 0.587, 0.114])
# On white, a shape of one grey keeps the share 1 - grey of the contrast in its alpha channel.
_LEAST_CONTRAST_KEPT = 0.3


def flattened(batch: np.ndarray) -> np.ndarray:
    """Grey (n, h, w) or colour (n, h, w, 3) images of the same type, each on its own background."""
    if batch.ndim == 3 or batch.shape[3] not in (2, 4):
        return on_background(batch, 1)
    whites = white_level(batch).ravel()
    dark = np.array([_vanishes_on_white(image, white) for image, white in zip(batch, whites, strict=True)])
    return on_background(batch, np.where(dark, 0, 1).reshape(-1, 1, 1, 1))


def full_scale(image: np.ndarray) -> int:
    """The value that a file of this type stores for white, and for opaque."""
    return int(np.iinfo(image.dtype).max) if image.dtype.kind in "iu" else 1


def premultiplied_on_white(image: np.ndarray) -> np.ndarray:
    """An (h, w, channels) image whose colours were multiplied by its alpha, laid on white."""
    return np.asarray(np.minimum(image[..., :-1], image[..., -1:]) + (full_scale(image) - image[..., -1:]))


def unpremultiplied(image: np.ndarray) -> np.ndarray:
    """Such an image with plain alpha, or laid on white if its type has no white that `flattened` knows."""
    if image.dtype.kind != "f" and full_scale(image) != np.iinfo(np.uint16).max:
        return premultiplied_on_white(image)
    alpha = image[..., -1:]
    colours = np.minimum(image[..., :-1], alpha) / np.where(alpha > 0, alpha, 1) * full_scale(image)
    return np.dstack([colours if image.dtype.kind == "f" else np.rint(colours), alpha]).astype(image.dtype)


def _vanishes_on_white(image: np.ndarray, white: float) -> bool:
    """Whether white would hide most of the contrast that the alpha channel holds."""
    if (image[..., -1] == image[0, 0, -1]).all():
        return False
    sums = np.zeros((2, 2))
    for rows in strips(image[None]):
        strip = image[rows].astype(np.float64, order="C") / white
        alpha = strip[..., -1].clip(0, 1)
        darkness = alpha * (1 - (strip[..., :3] @ _LUMA if strip.shape[2] == 4 else strip[..., 0]))
        sums += [[values.sum(), np.square(values).sum()] for values in (darkness, alpha)]
    means, mean_squares = sums.T / image[..., 0].size
    variance_on_white, variance_of_alpha = mean_squares - means**2
    return bool(variance_on_white < _LEAST_CONTRAST_KEPT**2 * variance_of_alpha)
