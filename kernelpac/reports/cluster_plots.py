"""Where the marks of a clustering's plots go. `cluster.html` draws them as SVG, as a spectrum's page does."""

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.reports.colours import cluster_colour
from kernelpac.reports.spectrum_plots import Axis

# Room about the dots, as a share of their range.
_MARGIN = 0.05
# Room above the highest band.
_HEADROOM = 1.1
# In percent of the distance between two bands.
_BAND_WIDTH = 60


def scatter(points: np.ndarray, labels: np.ndarray, axis_names: tuple[str, str]) -> JsonDict:
    """Points in the colours of their clusters."""
    x = _axis_for(points[:, 0])
    y = _axis_for(points[:, 1])
    colours = map(cluster_colour, labels.tolist())
    return {
        "dots": list(
            zip(x.place(points[:, 0]).tolist(), y.place(points[:, 1]).tolist(), colours, strict=True)
        ),
        "names": axis_names,
        "x_ticks": x.ticks(),
        "y_ticks": y.ticks(),
    }


def bands(certificate: SpectrumCertificate) -> JsonDict:
    """Each eigenvalue's interval, unless it is vacuous."""
    ranks = np.arange(1, len(certificate.lower) + 1)
    x = Axis(0.4, len(ranks) + 0.6)
    y = Axis(0, _HEADROOM * float(np.minimum(certificate.upper, 1).max()) or 1.0)
    marks = pd.DataFrame(
        {
            "x": x.place(ranks),
            "lower": y.place(certificate.lower),
            "upper": y.place(certificate.upper),
            "unbounded": np.isinf(certificate.upper),
        }
    )
    return {
        "marks": marks[certificate.informative].to_dict("records"),
        "width": round(_BAND_WIDTH / (x.high - x.low), 2),
        "x_ticks": x.ticks(least_step=1),
        "y_ticks": y.ticks(),
    }


def _axis_for(values: np.ndarray) -> Axis:
    """The axis that holds the values. It need not hold zero, since a column may lie far from that."""
    low = float(values.min())
    high = float(values.max())
    margin = _MARGIN * (high - low or abs(high)) or 1.0
    return Axis(low - margin, high + margin)
