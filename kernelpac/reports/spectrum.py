"""The report on a kernel's spectrum."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.certificates.base import percent_down, percent_up
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.reports.components import listed
from kernelpac.reports.items import Items, Tile
from kernelpac.reports.page import Run, next_line, percent, render
from kernelpac.reports.prediction_account import Account
from kernelpac.reports.spectrum_plots import score_plot, scree

# Each component's pictures add to the page's size, and later ones are mostly noise.
_PICTURED_COMPONENTS = 12
# Enough pictures to see what they share, and few enough for both ends to be seen together.
_AT_EACH_END = 6
# A headline has room for this many names.
_FEW_COLUMNS = 5


@dataclass(frozen=True)
class Scaling:
    """What each column was divided by, learned on ``n_rows`` rows that the fit left out."""

    n_rows: int
    scales: np.ndarray

    def __str__(self) -> str:
        return (
            f"Each column is divided by its standard deviation in {self.n_rows:,} random rows, which the fit "
            f"leaves out. The certificate is about the columns so scaled."
        )


@dataclass(frozen=True, kw_only=True)
class KernelFindings:
    """All that the report shows.

    Attributes
    ----------
    estimates, resampled : ndarray of shapes (k,) and (2, k)
        The eigenvalues, and the ends of their resampled bands.
    items, scores, other_columns
        One for each row of the fit.
    some_columns : str
        As `some_columns` gives it.
    """

    certificate: SpectrumCertificate
    estimates: np.ndarray
    resampled: np.ndarray
    items: Items
    scores: np.ndarray
    other_columns: pd.DataFrame | None
    some_columns: str
    scaling: Scaling | None
    is_centred: bool = False


def some_columns(used: list[str], unused: list[str]) -> str:
    """Which of a table's columns a figure is about, by the shorter list. Nothing if it is about all."""
    if not unused:
        return ""
    count = f"{len(used):,} of the {len(used) + len(unused):,} columns"
    names_all = len(used) <= max(len(unused), _FEW_COLUMNS)
    return f"{count}: {listed(used)}" if names_all else f"{count}: all but {listed(unused)}"


def nothing_certified(certificate: SpectrumCertificate) -> str:
    """What stands in place of a vacuous guarantee."""
    if certificate.doubts:
        return str(certificate)
    n_needed = getattr(certificate, "n_needed", None)
    draws = "groups" if certificate.grouped else "rows"
    advice = f"; roughly {n_needed:,} {draws} would do" if n_needed else ""
    words = (
        f"Nothing is certified, since the limits that these data give are vacuous{advice}. "
        "All figures are estimates, and their bands are resampled bands."
    )
    return " ".join([words, *certificate.scope])


def kernel_account(findings: KernelFindings) -> Account:
    """The result, the guarantee and the next step, free of kernels."""
    noun = findings.items.noun
    estimates = findings.estimates
    share = percent(estimates[0])
    finding = f"The strongest pattern explains about {share} of the likeness between these {noun}"
    if len(estimates) > 1:
        finding += f", and the first {len(estimates)} together {percent(min(1, estimates.sum()))}"
    if findings.some_columns:
        finding += f", judged by {findings.some_columns}"
    if findings.items.has_images:
        next_step = "see what each pattern means from the images at its two ends, in the report."
    else:
        next_step = "look for groups in the report's plot of the rows."
    next_step += " scores.csv has each one's scores, and predict gives those of new ones."
    return Account(f"{finding}.", _guarantee(findings.certificate, noun), next_step)


def kernel_lines(findings: KernelFindings, account: Account) -> list[str]:
    """The findings for a terminal, to follow the guarantee."""
    lines = [] if findings.scaling is None else [str(findings.scaling)]
    return [*lines, next_line(account.next_step)]


def separation(certificate: SpectrumCertificate) -> str:
    """How many components can be told apart."""
    count = certificate.n_separated
    if len(certificate.lower) == 1:
        return "With one eigenvalue there is nothing to tell apart."
    if count == 0:
        return "It is not certified that the first component is stronger than the second."
    leading = "The first component" if count == 1 else f"Each of the first {count} components"
    return f"{leading} can be told apart from the next: their limits do not overlap."


def spectrum_report(findings: KernelFindings, account: Account, run: Run) -> str:
    """The HTML page."""
    certificate = findings.certificate
    return render(
        "spectrum.html",
        run,
        certificate,
        account=account,
        separation=separation(certificate),
        scree=scree(certificate, findings.estimates, findings.resampled),
        score_plot=score_plot(findings.scores, findings.other_columns, is_centred=findings.is_centred),
        is_centred=findings.is_centred,
        estimates=findings.estimates,
        resampled=findings.resampled,
        noun=findings.items.noun,
        scaling=findings.scaling,
        ends=component_ends(findings.items, findings.scores),
    )


def _guarantee(certificate: SpectrumCertificate, noun: str) -> str:
    """The promise on the largest eigenvalue."""
    if certificate.vacuous:
        return nothing_certified(certificate)
    claim = (
        f"With {100 * certificate.confidence:.10g}% confidence, and by the likeness used here, the strongest "
        f"pattern's share is between {percent_down(certificate.lower[0])} and "
        f"{percent_up(certificate.upper[0])} in the source of these {noun}."
    )
    return " ".join([claim, *certificate.scope])


def component_ends(items: Items, scores: np.ndarray) -> list[tuple[list[Tile], list[Tile]]]:
    """The lowest and the highest images along each leading component."""
    columns = list(scores.T[:_PICTURED_COMPONENTS]) if items.has_images else []
    # Components beyond the rank of the data score zero throughout, and have no ends.
    return [_ends(items, column) for column in columns if column.any()]


def _ends(items: Items, scores: np.ndarray) -> tuple[list[Tile], list[Tile]]:
    order = np.argsort(scores, kind="stable")
    count = min(_AT_EACH_END, len(scores) // 2)
    return items.tiles(order[:count]), items.tiles(order[::-1][:count])
