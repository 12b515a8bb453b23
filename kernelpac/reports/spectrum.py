"""The report on a spectrum."""

import numpy as np

from kernelpac.certificates.spectrum import SpectrumCertificate
from kernelpac.reports.figures import scree_plot
from kernelpac.reports.items import Items, Tile
from kernelpac.reports.page import Run, render

_PICTURED_COMPONENTS = 12
_AT_EACH_END = 6


def spectrum_lines(certificate: SpectrumCertificate) -> list[str]:
    """How many components can be told apart, to follow the certificate."""
    count = certificate.n_separated
    if len(certificate.lower) == 1:
        return ["With one eigenvalue there is nothing to tell apart; raise -k to compare it with the next."]
    if count == 0:
        return ["No component can be told apart from the next: the first two bands overlap."]
    leading = "The first component" if count == 1 else f"Each of the first {count} components"
    return [f"{leading} can be told apart from the next: their bands do not overlap."]


def spectrum_report(
    certificate: SpectrumCertificate, estimates: np.ndarray, items: Items, scores: np.ndarray | None, run: Run
) -> str:
    """The HTML page. With ``scores``, (n, components), it shows the items at the ends of each component."""
    columns = [] if scores is None else list(scores.T[:_PICTURED_COMPONENTS])
    return render(
        "spectrum.html",
        run,
        certificate,
        separation=spectrum_lines(certificate)[0],
        scree=scree_plot(certificate, estimates),
        estimates=estimates,
        noun=items.noun,
        # Components beyond the rank of the data score zero throughout, and have no ends.
        ends=[_ends(items, column) for column in columns if column.any()],
    )


def _ends(items: Items, scores: np.ndarray) -> tuple[list[Tile], list[Tile]]:
    order, few = np.argsort(scores, kind="stable"), min(_AT_EACH_END, len(scores) // 2)
    return items.tiles(order[:few]), items.tiles(order[::-1][:few])
