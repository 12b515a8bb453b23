"""The report and the summary of a photo's regions."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import ImageColor
from skimage.segmentation import find_boundaries

from kernelpac.certificates.base import percent_down
from kernelpac.certificates.clusters.statement import ClusterCertificate
from kernelpac.images.pixel_features import PixelGrid
from kernelpac.notices import spelled
from kernelpac.reports.colours import cluster_colour
from kernelpac.reports.items import picture_uri
from kernelpac.reports.page import Run, next_line, percent, render

# Small photos are enlarged to about this side, so that outlines stay thin.
_SHOWN_SIDE = 720
# The regions' colours cover this much of the photo, which stays recognisable beneath.
_TINT = 0.55


@dataclass(frozen=True, kw_only=True)
class SegmentFindings:
    """What was found in one photo."""

    certificate: ClusterCertificate
    grid: PixelGrid
    # A value for each cell of the grid.
    labels: np.ndarray
    certified: np.ndarray
    # Counts of the photo's pixels, for each region.
    sizes: np.ndarray
    n_certified: np.ndarray
    draws: int
    # The next clearest numbers of regions, if the number was chosen automatically.
    other_counts: list[int]


def segment_finding(findings: SegmentFindings) -> str:
    """The result in one or two sentences."""
    k = len(findings.sizes)
    share = findings.n_certified.sum() / findings.sizes.sum()
    if k == 1:
        return "The photo is one region."
    certified = f" {percent_down(share)} of its pixels are certified." if share else ""
    return f"The photo falls into {k} regions.{certified}"


def segment_lines(findings: SegmentFindings) -> list[str]:
    """The summary's lines below the certificate."""
    shares = ", ".join(percent(size / findings.sizes.sum()) for size in findings.sizes)
    sizes = [f"The regions cover {shares} of the photo."] if len(findings.sizes) > 1 else []
    return [*sizes, next_line(_next_step(findings))]


def _next_step(findings: SegmentFindings) -> str:
    """What to do, with options in braces."""
    if len(findings.sizes) == 1:
        return "To divide it, ask for a number of regions with {k:N}."
    step = "To cut a region out, take its pixels in segments.png."
    n_certified = findings.n_certified.sum()
    if n_certified == findings.sizes.sum():
        return step
    if n_certified:
        return f"{step} Check those that are black in certified.png, which are not certified."
    step = f"Judge the regions by eye, in the report. {step}"
    if needed := findings.certificate.n_needed:
        return f"{step} To certify them, raise {{draws}} to roughly {needed:,}."
    return step


def segment_report(findings: SegmentFindings, run: Run) -> str:
    """The page."""
    colours = [cluster_colour(label) for label in range(len(findings.sizes))]
    shares = findings.n_certified / np.maximum(findings.sizes, 1)
    return render(
        "segment.html",
        run,
        findings.certificate,
        findings=findings,
        guarantee=segment_guarantee(findings),
        advice=spelled(_next_step(findings), run.spelling),
        headline=segment_finding(findings),
        regions=list(zip(colours, findings.sizes / findings.sizes.sum(), shares, strict=True)),
        weakest=int(np.where(findings.sizes > 0, shares, 1).argmin()),
        pictures=_pictures(findings, colours),
    )


def segment_guarantee(findings: SegmentFindings) -> str:
    """The one promise to open with, free of kernels."""
    certificate = findings.certificate
    if certificate.doubts:
        return str(certificate)
    if len(findings.sizes) == 1 or not findings.n_certified.any():
        return f"Nothing can be promised about these regions. {certificate.why_withheld}".rstrip()
    claim = (
        f"With {100 * certificate.confidence:.10g}% confidence, given the likeness between pixels that was "
        "learned here, the regions of the certified pixels are no accident of which pixels were drawn."
    )
    return " ".join(filter(None, [claim, certificate.why_withheld, *certificate.scope]))


def _pictures(findings: SegmentFindings, colours: list[str]) -> dict[str, str]:
    """The photo and its overlays as data URIs, by caption."""
    shape = findings.grid.colours.shape[:2]
    zoom = math.ceil(_SHOWN_SIDE / max(shape))

    def enlarged(cells: np.ndarray) -> np.ndarray:
        return cells.repeat(zoom, axis=0).repeat(zoom, axis=1)

    photo = enlarged(findings.grid.colours)
    labels = enlarged(findings.labels.reshape(shape))
    certified = enlarged(findings.certified.reshape(shape))
    tints = (np.array([ImageColor.getrgb(colour) for colour in colours]) / 255)[labels]
    overlay = (1 - _TINT) * photo.mean(axis=2, keepdims=True) + _TINT * tints
    overlay[find_boundaries(labels)] = 1
    pictures = {"The photo": photo, "Its regions": overlay}
    if certified.any():
        pictures["Certified pixels; the others are black"] = tints * certified[..., None]
    return {
        caption: picture_uri(np.rint(255 * picture).astype(np.uint8)) for caption, picture in pictures.items()
    }
