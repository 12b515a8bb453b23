"""The page on which a person answers `label`'s questions, and the report that follows."""

import io
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from kernelpac.certificates.base import percent_up
from kernelpac.certificates.collection import CollectionCertificate
from kernelpac.images.thumbnails import thumbnails
from kernelpac.reports.figures import cluster_colour
from kernelpac.reports.items import Items, item_in_words
from kernelpac.reports.page import Run, render, render_bare
from kernelpac.reports.sorting import desk_script

_SMALL, _LARGE = 160, 800
_MOST_CLASSES, _EXAMPLES, _LINES = 40, 10, 12


def labelling_page(source: str, items: Items) -> str:
    """The desk, which asks its server for all else."""
    names = [item_in_words(name, items.lines) for name in items.names]
    data = {"names": names, "colours": [cluster_colour(at) for at in range(40)]}
    return render_bare(
        "labelling_desk.html", source=source, sorting={"data": data, "served": True, **desk_script("served")}
    )


def item_picture(items: Items, rows: Any, item: int, *, large: bool) -> tuple[bytes, str]:
    """An image made anew from its pixels, or a drawing of a row's first values; and its media type."""
    if items.images is not None:
        buffer = io.BytesIO()
        Image.fromarray(thumbnails(items.images, [item], _LARGE if large else _SMALL)[0]).save(
            buffer, "jpeg", quality=88
        )
        return buffer.getvalue(), "image/jpeg"
    cells = (
        enumerate(f"{value:.5g}" for value in rows[item][:_LINES])
        if items.table is None
        else zip(items.columns, items.cells(item), strict=True)
    )
    texts = ("".join(filter(str.isprintable, f"{name}: {cell}")) for name, cell in cells)
    lines = "".join(f'<text x="6" y="{20 + 20 * at}">{escape(text)}</text>' for at, text in enumerate(texts))
    colours = 'fill="CanvasText" style="color-scheme: light dark; background: Canvas"'
    style = f'viewBox="0 0 260 260" font-family="sans-serif" font-size="12" {colours}'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {style}>{lines}</svg>'.encode(), "image/svg+xml"


def labelling_finding(certificate: CollectionCertificate, n_classes: int, noun: str) -> str:
    """The result in one sentence."""
    if not certificate.n_answered:
        return "Nothing has been answered yet."
    classes = f"{n_classes:,} class{'es' * (n_classes != 1)}"
    return f"Your {certificate.n_answered:,} answers sort {certificate.n_items:,} {noun} into {classes}."


def labelling_lines(certificate: CollectionCertificate, aim: float, n_review: int) -> list[str]:
    """What stands in the way, and what to do next."""
    lines = [f"Skipped items count as wrong: {certificate.n_skipped:,}."] * bool(certificate.n_skipped)
    if certificate.bound > aim:
        return [*lines, f"That is short of {percent_up(aim)}. Resume from labels.csv to go on."]
    about = (
        "against your answers to the review"
        if n_review
        else "against these labels, most of which are guesses"
    )
    return [*lines, f"Train on labels.csv for a model. Its error will be measured {about}."]


def labelling_report(
    certificate: CollectionCertificate, aim: float, items: Items, table: pd.DataFrame, run: Run
) -> str:
    """Each class's size, with some items that the model put there."""
    classes = []
    for name, size in table["label"].value_counts().head(_MOST_CLASSES).items():
        inside = table["label"] == name
        guessed = np.flatnonzero(inside & (table["origin"] == "model"))
        shown = np.random.default_rng(0).permutation(guessed)[:_EXAMPLES]
        classes.append({"name": name, "size": size, "n_guessed": len(guessed), "tiles": items.tiles(shown)})
    n_review = int(table["origin"].str.startswith("review").sum())
    finding = labelling_finding(certificate, table["label"][table["label"] != ""].nunique(), items.noun)
    lines = labelling_lines(certificate, aim, n_review)
    return render("labelling.html", run, certificate, finding_text=finding, lines=lines, classes=classes)
