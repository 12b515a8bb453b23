"""Partition one photo's pixels into regions."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from kernelpac.aliases import FilePath, JsonDict
from kernelpac.blocks import stage
from kernelpac.certificates.draws import DrawPlan
from kernelpac.core.clustering.partition import labels_and_leads
from kernelpac.datasets.images.photo import Photo, read_photo
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.images.pixel_features import PixelGrid
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import InputError, KernelpacWarning, ScarceDataWarning, blamed_on, warn
from kernelpac.reports.segment import (
    SegmentFindings,
    segment_finding,
    segment_guarantee,
    segment_lines,
    segment_report,
)

# Drawn this often, the grid's cells are nearly all seen.
_DRAWS_FOR_A_CELL = 10
# Fewer draws would certify little, however small the photo.
_FEWEST_DRAWS = 5_000
# More would narrow the certificate a little, and cost time in proportion.
_MOST_DRAWS = 20_000
# "pix" in ASCII. The pixels come from a stream of their own, so that the fit's split is independent of them.
_PIXEL_STREAM = 0x706978
# Colours that differ by less than this differ by rounding alone.
_SAME_COLOUR = 1e-6
# How many other numbers of regions the report suggests.
_OTHER_COUNTS = 2


@dataclass(kw_only=True, eq=False, repr=False)
class SegmentResult(Result):
    """A `Result` with an answer for each pixel of the upright photo.

    Attributes
    ----------
    segments : int32 array of shape (height, width)
        Each pixel's region, from 0.
    certified : bool array of shape (height, width)
        Whether the certificate covers that label.
    """

    segments: np.ndarray
    certified: np.ndarray


@job
def segment(
    photo: FilePath | np.ndarray | Image.Image,
    *,
    k: int | str = "auto",
    draws: int | None = None,
    seed: int = 0,
    confidence: float = 0.95,
) -> Result:
    """Partition a photo's pixels into regions by colour and position, and say which pixels are certified.

    Returns
    -------
    Result
        With a `ClusterCertificate` about this photo's pixels, and two arrays of the upright photo's height
        and width: ``segments``, each pixel's region, and ``certified``.

    Examples
    --------
    >>> flag = np.zeros((20, 30, 3), np.uint8)
    >>> flag[:, 10:] = 255, 200, 0
    >>> kernelpac.segment(flag, k=2, draws=3000).segments[0, [0, 5, 15, 25]].tolist()
    [1, 1, 0, 0]
    """
    stage("Reading the photo")
    data = read_photo(photo)
    n_draws = _usual_draws(data.grid) if draws is None else int(draws)
    with blamed_on(data.source):
        model, clarity = _find_regions(data, k, n_draws, seed, confidence)
    findings = _label_every_cell(data.grid, model, clarity, n_draws)
    segments = data.grid.at_full_size(findings.labels)
    certified = data.grid.at_full_size(findings.certified)
    return SegmentResult(
        command="segment",
        data=data,
        certificate=model.certificate_,
        model=model,
        # It knows the colours and positions of this photo, and is of no use for another.
        saves_model=False,
        finding=segment_finding(findings),
        guarantee=segment_guarantee(findings),
        lines=segment_lines(findings),
        details={"seed": seed, **_details(findings, clarity)},
        report=partial(segment_report, findings),
        export=partial(_write_masks, segments, certified),
        segments=segments,
        certified=certified,
    )


def _usual_draws(grid: PixelGrid) -> int:
    return int(np.clip(_DRAWS_FOR_A_CELL * len(grid.features), _FEWEST_DRAWS, _MOST_DRAWS))


def _find_regions(
    data: Photo, k: int | str, n_draws: int, seed: int, confidence: float
) -> tuple[EigenClustering, dict[int, float]]:
    """The model, and the clarity of each number of regions if that was left open."""
    rng = np.random.default_rng([seed, _PIXEL_STREAM])
    model = _fitted(data.grid.draw(n_draws, rng), _regions_to_ask_for(data, k, n_draws), seed, confidence)
    clarity = model.clarity_
    other_counts = [count for count in clarity if count != 1]
    if model.n_clusters_ == 1 and other_counts:
        fact = f"No number of regions stands out. {other_counts[0]} is the clearest, and is used."
        warn(KernelpacWarning(fact, "Choose another with {k:N}."))
        # New draws, since the old ones had a say in the number.
        model = _fitted(data.grid.draw(n_draws, rng), other_counts[0], seed, confidence)
    return model, clarity


def _regions_to_ask_for(data: Photo, k: int | str, draws: int) -> int | str:
    has_one_colour = bool(np.ptp(data.grid.colours, axis=(0, 1)).max() < _SAME_COLOUR)
    if isinstance(k, str):
        return 1 if has_one_colour else k
    if k > len(data):
        raise InputError(f"{k:,} regions need as many pixels, and it has {len(data):,}.", "Lower {k}.")
    if k > draws:
        raise InputError(f"{draws:,} draws are too few for {k:,} regions.", "Lower {k}, or raise {draws}.")
    if has_one_colour and k > 1:
        warn(ScarceDataWarning("The photo has one colour, so its regions divide it by position alone."))
    return k


def _fitted(rows: np.ndarray, k: int | str, seed: int, confidence: float) -> EigenClustering:
    # We drew the rows at random, so they are independent even if they look like copies.
    plan = DrawPlan(n_rows=len(rows), unit="pixel", is_checked=True)
    return EigenClustering(k, confidence=confidence, random_state=seed).fit(rows, groups=plan)


def _label_every_cell(
    grid: PixelGrid, model: EigenClustering, clarity: dict[int, float], n_draws: int
) -> SegmentFindings:
    scores = model.cluster_scores(grid.features)
    labels = labels_and_leads(scores)[0].astype(np.int32)
    certified = model.certifies(scores)
    n_pixels = grid.pixels_in_cells()
    other_counts = [count for count in clarity if count not in (1, model.n_clusters_)]
    return SegmentFindings(
        certificate=model.certificate_,
        grid=grid,
        labels=labels,
        certified=certified,
        sizes=np.bincount(labels, n_pixels, model.n_clusters_).astype(int),
        n_certified=np.bincount(labels, n_pixels * certified, model.n_clusters_).astype(int),
        draws=n_draws,
        other_counts=other_counts[:_OTHER_COUNTS],
    )


def _details(findings: SegmentFindings, clarity: dict[int, float]) -> JsonDict:
    return {
        "shape": list(findings.grid.shape),
        "grid": list(findings.grid.colours.shape[:2]),
        "n_draws": findings.draws,
        "n_segments": len(findings.sizes),
        "sizes": findings.sizes.tolist(),
        "n_certified": int(findings.n_certified.sum()),
        "clarity": {str(count): score for count, score in clarity.items()},
    }


def _write_masks(segments: np.ndarray, certified: np.ndarray, folder: Path) -> None:
    Image.fromarray(segments.astype(np.min_scalar_type(segments.max()))).save(folder / "segments.png")
    Image.fromarray(certified * np.uint8(255)).save(folder / "certified.png")
