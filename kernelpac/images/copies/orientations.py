"""The eight ways to mirror an image and turn it by quarters, numbered 0 (as it is) to 7."""

import numpy as np

ORIENTATIONS = range(8)
# The bits of an orientation, applied in this order.
_MIRROR, _FLIP, _TRANSPOSE = 1, 2, 4


def oriented(batch: np.ndarray, orientation: int) -> np.ndarray:
    """Images of shape (n, h, w, ...) in that orientation."""
    batch = batch[:, :: -1 if orientation & _FLIP else 1, :: -1 if orientation & _MIRROR else 1]
    return batch.swapaxes(1, 2) if orientation & _TRANSPOSE else batch


def restored(batch: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `oriented`."""
    return oriented(oriented(batch, orientation & _TRANSPOSE), orientation & ~_TRANSPOSE)


def oriented_spectra(spectra: np.ndarray, orientations: np.ndarray | int) -> np.ndarray:
    """The square cosine spectra that the images would have, each in its orientation."""
    each = np.reshape(orientations, (-1, 1, 1))
    odd = np.arange(spectra.shape[-1]) % 2 == 1
    negated = (odd & (each & _MIRROR > 0)) ^ (odd[:, None] & (each & _FLIP > 0))
    spectra = np.where(negated, -spectra, spectra)
    return np.where(each & _TRANSPOSE > 0, spectra.swapaxes(1, 2), spectra)


def oriented_signatures(signatures: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """The signatures that the images would have, each in its orientation, apart from the digest."""
    turned, shape = signatures.copy(), signatures["shape"]
    turned["pattern"] = oriented_spectra(signatures["pattern"], orientations)
    turned["shape"] = np.where(orientations[:, None] & _TRANSPOSE > 0, shape[:, ::-1], shape)
    return turned


def standard_views(spectra: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The positions and orientations in which three measures of a spectrum are at least ``-margin``.

    The measures tell upright from lying, top from bottom and left from right, so an image has one
    such view unless it is nearly symmetric. If two spectra can be turned to lie within twice the margin
    of each other, two of their views lie as close: those that make their midpoint standard.
    """
    lowest = spectra[:, :3, :3].astype(np.float32)
    standard = []
    for orientation in ORIENTATIONS:
        c = oriented_spectra(lowest, orientation)
        measures = (c[:, 0, 2] - c[:, 2, 0]) / np.sqrt(2), (c[:, 1, 0] - c[:, 1, 2]) / np.sqrt(2), c[:, 0, 1]
        standard.append(np.min(measures, axis=0) >= -margin)
    positions, orientations = np.nonzero(np.column_stack(standard))
    return positions, orientations
