"""Which features describe the images."""

import os
from typing import Any

from kernelpac.blocks import stage
from kernelpac.datasets.request import Request
from kernelpac.images import pretrained
from kernelpac.images.features import ImageFeatures
from kernelpac.images.inputs import as_images
from kernelpac.images.survey import are_photos
from kernelpac.notices import InputError, SetupWarning, blamed_on, warn
from kernelpac.options import FEATURE_KINDS


def chosen_features(request: Request, source: str, images: Any, auto: str | None = None) -> Any:
    """A fitted descriptor, or the user's embeddings. ``auto`` overrides the photo rule."""
    kind, model = request.features, request.model
    named = isinstance(kind, str) and kind in FEATURE_KINDS
    if model is not None and not (named and kind in ("auto", "pretrained")):
        raise InputError(
            "", "{model} names a pretrained model, and this kind of {features} uses none. Leave one out."
        )
    if not named:
        return kind
    with blamed_on(source):
        images = as_images(images)
    if model is not None or kind == "pretrained":
        # The saved model must find the folder from any working directory.
        return _pretrained(os.path.abspath(model) if model and os.path.isdir(model) else model, images)
    if kind == "auto" and auto is None and are_photos(images):
        return _for_photos(source, images)
    return ImageFeatures((auto or "gradients") if kind == "auto" else kind).fit(images)


def _for_photos(source: str, images: Any) -> ImageFeatures:
    opening = f"{source} holds photos, which a pretrained model describes far better than the gradients used."
    if not pretrained.is_installed():
        warn(SetupWarning(f"{opening} To get one, run {pretrained.INSTALL_COMMAND}."))
        return ImageFeatures()
    try:
        return _pretrained(None, images)
    except ValueError:
        fact = f"{opening} {pretrained.DEFAULT_MODEL} could not be loaded: its first use needs a network."
        warn(SetupWarning(fact, "Connect, or give {model} a folder that holds it."))
        return ImageFeatures()


def _pretrained(model: str | None, images: Any) -> ImageFeatures:
    stage("Loading the pretrained model")
    return ImageFeatures("pretrained", model=model).fit(images)
