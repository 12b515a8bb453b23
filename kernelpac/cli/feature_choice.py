"""What ``--features`` and ``--model`` ask for."""

import os
from argparse import Namespace
from typing import Any

from kernelpac.blocks import stage
from kernelpac.cli.console import notice
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.parser import FEATURE_KINDS
from kernelpac.images import pretrained
from kernelpac.images.features import ImageFeatures
from kernelpac.images.inputs import as_images
from kernelpac.images.survey import are_photos


def chosen_features(
    args: Namespace, source: str, images: Any, auto: str | None = None
) -> ImageFeatures | str:
    """A fitted descriptor, or the file of embeddings. ``auto`` overrides the photo rule."""
    kind, model = args.features, args.embedder
    if model is not None and kind not in ("auto", "pretrained"):
        raise ValueError(f"--model names a pretrained model, and --features {kind} uses none. Leave one out.")
    if kind not in FEATURE_KINDS:
        return str(kind)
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
        notice(f"{opening} To get one, run {pretrained.INSTALL_COMMAND}.")
        return ImageFeatures()
    try:
        return _pretrained(None, images)
    except ValueError:
        notice(
            f"{opening} {pretrained.DEFAULT_MODEL} could not be loaded: its first use needs a network. "
            "Connect, or give --model a folder that holds it."
        )
        return ImageFeatures()


def _pretrained(model: str | None, images: Any) -> ImageFeatures:
    stage("Loading the pretrained model")
    return ImageFeatures("pretrained", model=model).fit(images)
