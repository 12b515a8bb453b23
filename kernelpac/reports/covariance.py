"""The report on a covariance matrix and its principal components."""

import numpy as np

from kernelpac.aliases import JsonDict
from kernelpac.reports.covariance_account import (
    components_in_words,
    factors_in_words,
    gaps_in_words,
    moved_rows,
)
from kernelpac.reports.covariance_findings import CovarianceFindings
from kernelpac.reports.page import Run, render
from kernelpac.reports.prediction_account import Account
from kernelpac.reports.spectrum import component_ends, separation
from kernelpac.reports.spectrum_plots import score_plot, scree

# The table of loadings stays readable on one screen. loadings.csv has them all.
_LOADED_COMPONENTS = 8
_LOADED_COLUMNS = 30
# Each picture adds to the page's size, and later components are mostly noise.
_EIGEN_IMAGES = 12
# Rows that are only weighted down are shown as examples.
_MAX_DOWN_WEIGHTED = 12
# Capped rows change what the limits are about, so more of them are listed. scores.csv marks them all.
_MAX_CAPPED = 100
# A row with this much weight is not worth showing as weighted down.
_FULL_WEIGHT = 0.99


def covariance_report(findings: CovarianceFindings, account: Account, run: Run) -> str:
    """The HTML page."""
    certificate = findings.certificate
    shape = findings.image_shape
    components = findings.components[: findings.n_spanned]
    return render(
        "covariance.html",
        run,
        certificate,
        account=account,
        factors=factors_in_words(findings),
        components=components_in_words(findings, _LOADED_COMPONENTS),
        score_plot=score_plot(
            findings.scores[:, : len(components) or 1],
            findings.other_columns,
            components=components,
            columns=findings.columns,
        ),
        spreads=[] if findings.spreads is None else findings.spreads.to_dict("records"),
        estimates=findings.estimates,
        resampled=findings.resampled,
        total=findings.total,
        shrinkage=findings.shrinkage,
        contradicted=bool(certificate.contradicted.any()),
        has_capped_spreads=findings.has_capped_spreads,
        gaps=gaps_in_words(findings),
        moved_rows=moved_rows(findings),
        n_capped=int(findings.is_capped.sum()),
        separation=separation(certificate),
        scree=scree(certificate, findings.estimates, findings.resampled),
        angles=_angles(findings),
        standardized=findings.scales is not None,
        noun=findings.items.noun,
        loadings=_loadings(findings, components[:_LOADED_COMPONENTS]),
        n_columns=len(findings.variances),
        eigen_images=_eigen_images(components, shape) if shape else [],
        in_colour=len(shape or ()) == 3,
        ends=component_ends(findings.items, findings.scores),
        down_weighted=_lightest_rows(findings),
    )


def _eigen_images(components: np.ndarray, shape: tuple[int, ...]) -> list[str]:
    # matplotlib is slow to import, so only a page with pictures waits for it.
    from kernelpac.reports.figures import signed_picture

    return [signed_picture(component.reshape(shape)) for component in components[:_EIGEN_IMAGES]]


def _angles(findings: CovarianceFindings) -> list[tuple[int, float]]:
    """Each number of leading components whose span is certified, with its limit in degrees."""
    # All the components together span everything, which is no finding.
    sines = findings.certificate.sin_angles[: len(findings.variances) - 1]
    return [(int(at) + 1, float(np.degrees(np.arcsin(sines[at])))) for at in np.flatnonzero(sines < 1)]


def _loadings(findings: CovarianceFindings, components: np.ndarray) -> list[JsonDict]:
    if findings.columns is None or findings.bands is None or not len(components):
        return []
    # Each component gets its heaviest columns in turn, so that the later ones cannot crowd out the first.
    ranked = np.argsort(-np.abs(components), axis=1, kind="stable").T.ravel().tolist()
    return [
        {
            "name": findings.columns[at],
            "scale": None if findings.scales is None else findings.scales[at],
            "loadings": np.vstack([components[:, at], findings.bands[:, : len(components), at]]).T.tolist(),
        }
        for at in sorted(list(dict.fromkeys(ranked))[:_LOADED_COLUMNS])
    ]


def _lightest_rows(findings: CovarianceFindings) -> list[JsonDict]:
    """The rows that the cap moves, and then those with the least weight among the others."""
    lightest = np.argsort(findings.weights, kind="stable")[:_MAX_DOWN_WEIGHTED]
    others = lightest[(findings.weights[lightest] < _FULL_WEIGHT) & ~findings.is_capped[lightest]]
    return findings.described_rows(np.append(findings.capped_rows[:_MAX_CAPPED], others))
