"""The page on which a person answers `label`'s questions, and the report that follows."""

import io
from html import escape

import numpy as np
import pandas as pd
from PIL import Image

from kernelpac.aliases import RowsLike
from kernelpac.certificates.base import percent_up
from kernelpac.certificates.collection import CollectionCertificate
from kernelpac.images.thumbnails import thumbnails
from kernelpac.reports.colours import cluster_colour
from kernelpac.reports.items import Items, item_in_words
from kernelpac.reports.page import Run, next_line, render, render_bare
from kernelpac.reports.sorting import desk_script

# In pixels: a tile in a class's row, and the picture that is asked about.
_SMALL_SIDE = 160
_LARGE_SIDE = 800
# High, since a person judges fine detail, and the picture only crosses loopback.
_JPEG_QUALITY = 88
# The values of a row that fit into its drawing.
_MAX_VALUES_DRAWN = 12
# Further classes are grey: more colours could not be told apart.
_N_COLOURS = 40
# The report shows the largest classes, with a row of examples each. More would make it slow to open.
_MAX_CLASSES_SHOWN = 40
_EXAMPLES_PER_CLASS = 10


def labelling_page(source: str, items: Items) -> str:
    """The desk, which asks its server for all else."""
    names = [item_in_words(name, items.lines) for name in items.names]
    colours = [cluster_colour(label) for label in range(_N_COLOURS)]
    sorting = {"data": {"names": names, "colours": colours}, "served": True, **desk_script("served")}
    return render_bare("labelling_desk.html", source=source, sorting=sorting)


def item_picture(items: Items, rows: RowsLike, item: int, *, large: bool) -> tuple[bytes, str]:
    """An image made anew from its pixels, or a drawing of a row's first values; and its media type."""
    if items.images is not None:
        pixels = thumbnails(items.images, [item], _LARGE_SIDE if large else _SMALL_SIDE)[0]
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "jpeg", quality=_JPEG_QUALITY)
        return buffer.getvalue(), "image/jpeg"
    if items.table is None:
        lines = [f"{column}: {value:.5g}" for column, value in enumerate(rows[item][:_MAX_VALUES_DRAWN])]
    else:
        (cells,) = items.cells([item])
        lines = [f"{column}: {cell}" for column, cell in zip(items.columns, cells, strict=True)]
    return _drawing_of(lines).encode(), "image/svg+xml"


def _drawing_of(lines: list[str]) -> str:
    """Lines of text as an SVG picture, in the colours of the page's theme."""
    elements = []
    for number, line in enumerate(lines, 1):
        # XML has no way to write most control characters.
        printable = "".join(filter(str.isprintable, line))
        elements.append(f'<text x="6" y="{20 * number}">{escape(printable)}</text>')
    colours = 'fill="CanvasText" style="color-scheme: light dark; background: Canvas"'
    style = f'viewBox="0 0 260 260" font-family="sans-serif" font-size="12" {colours}'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {style}>{"".join(elements)}</svg>'


def labelling_finding(certificate: CollectionCertificate, n_classes: int, noun: str) -> str:
    """The result in one sentence."""
    if not certificate.n_answered:
        return "Nothing has been answered yet."
    classes = "1 class" if n_classes == 1 else f"{n_classes:,} classes"
    return f"Your {certificate.n_answered:,} answers sort {certificate.n_items:,} {noun} into {classes}."


def claim_change(changes: tuple[str, ...], certificate: CollectionCertificate) -> str:
    """Why an edit has changed the claim, and what it is now."""
    reasons = changes or ("No edit weighs on the claim any longer.",)
    return " ".join([*reasons, str(certificate)])


def labelling_lines(
    certificate: CollectionCertificate, max_error: float, n_review: int, n_open_review: int = 0
) -> list[str]:
    """What has moved the claim, what stands in the way, and what to do next."""
    lines = list(certificate.changes)
    if certificate.n_skipped:
        lines.append(f"Skipped items count as wrong: {certificate.n_skipped:,}.")
    if n_open_review:
        lines.append(
            f"The review is not finished: {n_open_review:,} of its {n_review:,} items have no answer, "
            "and would count as a trained model's errors."
        )
    misses_aim = certificate.bound > max_error
    if misses_aim:
        lines.append(f"Your aim of at most {percent_up(max_error)} wrong labels is not certified yet.")
    if misses_aim or n_open_review:
        return [*lines, next_line("Answer more questions. To resume later, give labels.csv to {labels}.")]
    truth = "your answers to the review" if n_review else "these labels, guesses included"
    return [
        *lines,
        next_line(f"Train on labels.csv for a model. Its error will be measured against {truth}."),
    ]


def labelling_report(
    certificate: CollectionCertificate,
    max_error: float,
    items: Items,
    labels: pd.Series,
    is_guess: pd.Series,
    n_review: int,
    run: Run,
    n_open_review: int = 0,
) -> str:
    """Each class's size, with some items that the model put there. Junk has an empty label."""
    classes = []
    for name, size in labels.value_counts().head(_MAX_CLASSES_SHOWN).items():
        guessed = np.flatnonzero((labels == name) & is_guess)
        shown = np.random.default_rng(0).permutation(guessed)[:_EXAMPLES_PER_CLASS]
        classes.append({"name": name, "size": size, "n_guessed": len(guessed), "tiles": items.tiles(shown)})
    finding = labelling_finding(certificate, labels[labels != ""].nunique(), items.noun)
    lines = labelling_lines(certificate, max_error, n_review, n_open_review)
    return render("labelling.html", run, certificate, finding_text=finding, lines=lines, classes=classes)
