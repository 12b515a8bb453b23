"""The report on a covariance matrix and its principal components."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.certificates.base import percent_down, percent_up, rounded_down, rounded_up
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.reports.figures import scree_plot, signed_picture
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, percent, render
from kernelpac.reports.spectrum import Scaling, component_ends, separation, spectrum_lines

_LOADED_COMPONENTS = 8
_LOADED_COLUMNS = 30
_EIGEN_IMAGES = 12
_DOWN_WEIGHTED = 12
_FULL_WEIGHT = 0.99


@dataclass(frozen=True, kw_only=True)
class CovarianceFindings:
    """All that the report shows.

    Attributes
    ----------
    estimates, components : ndarray of shapes (k,) and (k, d)
    location, variances : ndarray of shape (d,)
    weights, items, rows
        One for each row of the fit.
    columns : list of str or None
        The columns' names, unless the rows describe images.
    image_shape : tuple or None
        The shape in which a row is a picture.
    scores : ndarray of shape (n, k) or None
        Given to show the images at the ends of each component.
    spreads : DataFrame or None
        The standard deviation of each named combination, with its limits.
    """

    certificate: CovarianceCertificate
    estimates: np.ndarray
    components: np.ndarray
    location: np.ndarray
    variances: np.ndarray
    weights: np.ndarray
    items: Items
    rows: np.ndarray
    columns: list[str] | None = None
    image_shape: tuple[int, ...] | None = None
    scores: np.ndarray | None = None
    scaling: Scaling | None = None
    spreads: pd.DataFrame | None = None


def covariance_finding(findings: CovarianceFindings) -> str:
    """How many components certainly stand above the rest, and how much of the variance they explain."""
    certificate, total = findings.certificate, findings.variances.sum()
    if len(findings.variances) == 1 or total <= 0:
        return f"The standard deviation is about {math.sqrt(total):.3g}."
    count = certificate.n_above_rest
    share = percent(min(1, findings.estimates[: max(count, 1)].sum() / total))
    assert certificate.explained_lower is not None
    assert certificate.explained_upper is not None
    least, most = (
        certificate.explained_lower[max(count, 1) - 1],
        certificate.explained_upper[max(count, 1) - 1],
    )
    explained = (
        f"about {share} of the variance"
        + f" (between {percent_down(least)} and {percent_up(most)})" * bool(least > 0 or most < 1)
    )
    if count == 1:
        return f"One component certainly stands above the rest. It explains {explained}."
    if count:
        return f"{count} components certainly stand above the rest. Together they explain {explained}."
    compared = ", but no component certainly stands above the rest" * (len(findings.estimates) > 1)
    return f"The first component explains {explained}{compared}."


def covariance_lines(findings: CovarianceFindings) -> list[str]:
    """The findings for a terminal, to follow the certificate."""
    lines = spectrum_lines(findings.certificate, findings.scaling)
    for count, degrees in _angles(findings)[:3]:
        subject = "The first component is" if count == 1 else f"The span of the first {count} components is"
        lines.append(f"{subject} within {rounded_up(degrees)} degrees of the true one.")
    for name, lower, estimate, upper in (
        [] if findings.spreads is None else findings.spreads.itertuples(index=False)
    ):
        limits = f"between {rounded_down(lower)} and {rounded_up(upper)}"
        lines.append(f"The standard deviation of {name!r} is about {estimate:.3g}, and {limits}.")
    return lines


def covariance_report(findings: CovarianceFindings, run: Run) -> str:
    """The HTML page."""
    certificate, shape = findings.certificate, findings.image_shape
    # Beyond the rank of the data, a component points anywhere.
    components = findings.components[findings.estimates > 1e-12 * findings.estimates[0]]
    return render(
        "covariance.html",
        run,
        certificate,
        found=covariance_finding(findings),
        spreads=[] if findings.spreads is None else findings.spreads.to_dict("records"),
        estimates=findings.estimates,
        total=findings.variances.sum(),
        separation=separation(certificate),
        scree=scree_plot(certificate, findings.estimates),
        unbounded=bool(np.isinf(certificate.upper).any()),
        angles=_angles(findings),
        scaling=findings.scaling,
        noun=findings.items.noun,
        loadings=_loadings(findings, components[:_LOADED_COMPONENTS]),
        n_columns=len(findings.variances),
        eigen_images=[signed_picture(v.reshape(shape)) for v in components[:_EIGEN_IMAGES]] if shape else [],
        in_colour=len(shape or ()) == 3,
        ends=component_ends(findings.items, findings.scores),
        down_weighted=_lightest_rows(findings),
    )


def _angles(findings: CovarianceFindings) -> list[tuple[int, float]]:
    """Each number of leading components whose span is certified, with its limit in degrees."""
    # All the components together span everything, which is no finding.
    sines = findings.certificate.sin_angles[: len(findings.variances) - 1]
    return [(int(at) + 1, float(np.degrees(np.arcsin(sines[at])))) for at in np.flatnonzero(sines < 1)]


def _loadings(findings: CovarianceFindings, components: np.ndarray) -> list[dict[str, Any]]:
    if findings.columns is None or not len(components):
        return []
    # Each component gets its heaviest columns in turn, so that the later ones cannot crowd out the first.
    ranked = np.argsort(-np.abs(components), axis=1, kind="stable").T.ravel().tolist()
    return [
        {
            "name": findings.columns[at],
            "scale": None if findings.scaling is None else findings.scaling.scales[at],
            "loadings": components[:, at].tolist(),
        }
        for at in sorted(list(dict.fromkeys(ranked))[:_LOADED_COLUMNS])
    ]


def _lightest_rows(findings: CovarianceFindings) -> list[dict[str, Any]]:
    lightest = np.argsort(findings.weights, kind="stable")[:_DOWN_WEIGHTED]
    lightest = lightest[findings.weights[lightest] < _FULL_WEIGHT]
    spreads = np.sqrt(np.where(findings.variances > 0, findings.variances, np.inf))
    deviations = (findings.rows[lightest] - findings.location) / spreads
    farthest = np.abs(deviations).argmax(axis=1)
    return [
        {
            "tile": tile,
            "weight": findings.weights[lightest[i]],
            "column": None if findings.columns is None else findings.columns[farthest[i]],
            "deviation": deviations[i, farthest[i]],
        }
        for i, tile in enumerate(findings.items.tiles(lightest))
    ]
