"""Where the marks of a spectrum's plots go. `spectrum_parts.html` draws them as SVG.

That takes a small part of matplotlib's time, and users' names stay text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.reports.maps import map_sample

# More dots would hide each other, and add to the page's size.
_MAX_DOTS = 1500
# Okabe and Ito's colours, which colour-blind readers tell apart, and two more.
_COLOURS = ("#2b83c6", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6bb1", "#b5a800")
_NO_LEVEL_COLOUR = "#8993a1"
# More arrows, or longer names, would run into each other.
_MAX_ARROWS = 8
_LONGEST_NAME = 22
# An arrow shorter than this share of the longest says nothing in this plane.
_SHORTEST_ARROW = 0.2
# In percent of the plot: how far an arrow may reach from the centre, and the height of a line of text.
_ARROW_REACH = 42
_LINE_HEIGHT = 4.5
# Room above the highest mark of a scree plot, and about the dots of a score plot.
_HEADROOM = 1.15
_MARGIN = 0.05
# A band may reach this many times the first estimate. A taller one would flatten the rest, and is cut.
_TALLEST_BAND = 3
_MAX_TICKS = 6


@dataclass(frozen=True)
class Axis:
    """A range of values, laid over 0 to 100."""

    low: float
    high: float

    @classmethod
    def around(cls, values: np.ndarray) -> "Axis":
        """The axis that holds the values and zero."""
        low = float(values.min(initial=0))
        high = float(values.max(initial=0))
        margin = _MARGIN * (high - low) or 1.0
        return cls(low - margin, high + margin)

    def place(self, values: np.ndarray) -> np.ndarray:
        """Where the values lie, in percent."""
        return np.asarray(np.clip(100 * (values - self.low) / (self.high - self.low), 0, 100).round(1))

    def ticks(self, least_step: float = 0.0) -> list[tuple[float, str]]:
        """The places and the labels of a few round values."""
        rough = max((self.high - self.low) / _MAX_TICKS, least_step)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= rough)
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return list(zip(self.place(values).tolist(), (f"{value:,.6g}" for value in values), strict=True))


def worth_showing(certificate: SpectrumCertificate) -> np.ndarray:
    """Which eigenvalues' limits say something. None count where the certificate as a whole is vacuous."""
    return np.asarray(certificate.informative & (not certificate.vacuous))


def scree(certificate: SpectrumCertificate, estimates: np.ndarray, resampled: np.ndarray) -> JsonDict:
    """Each eigenvalue's estimate and resampled band, and its certified limits unless they are vacuous."""
    is_certified = worth_showing(certificate)
    uppers = np.append(certificate.upper[is_certified], resampled[1])
    tallest = min(uppers[np.isfinite(uppers)].max(initial=0), _TALLEST_BAND * estimates[0])
    x = Axis(0.4, len(estimates) + 0.6)
    y = Axis(0, _HEADROOM * max(tallest, estimates[0]) or 1.0)
    marks = pd.DataFrame(
        {
            "x": x.place(np.arange(1, len(estimates) + 1)),
            "y": y.place(estimates),
            "certified": is_certified,
            "unbounded": np.isinf(certificate.upper),
            "lower": y.place(certificate.lower),
            "upper": y.place(certificate.upper),
            "resampled": np.isfinite(resampled[0]),
            "low": y.place(resampled[0]),
            "high": y.place(resampled[1]),
        }
    )
    return {
        "marks": marks.to_dict("records"),
        "width": round(60 / (x.high - x.low), 2),
        "x_ticks": x.ticks(least_step=1),
        "y_ticks": y.ticks(),
    }


def score_plot(
    scores: np.ndarray,
    other_columns: pd.DataFrame | None,
    *,
    is_centred: bool = True,
    components: np.ndarray | None = None,
    columns: Sequence[str] | None = None,
) -> JsonDict | None:
    """A sample of the rows along two leading components, with the columns as arrows.

    The dots are coloured by the column of text that best tells them apart. None if there is no plane.
    """
    scored = np.flatnonzero(~np.isnan(scores[:, 0]))
    if scores.shape[1] < 2 or not len(scored):
        return None
    # Without centring, the first component says little of how the rows differ.
    first = 0 if is_centred or scores.shape[1] == 2 else 1
    shown = scored[map_sample(len(scored), _MAX_DOTS)]
    plane = slice(first, first + 2)
    points = scores[shown, plane]
    x = Axis.around(points[:, 0])
    y = Axis.around(points[:, 1])
    places = np.column_stack([x.place(points[:, 0]), y.place(points[:, 1])])
    name, codes, levels = _colouring(places, None if other_columns is None else other_columns.iloc[shown])
    key = [(level, _COLOURS[code]) for code, level in enumerate(levels)]
    if name is not None and (codes < 0).any():
        key.append(("(empty)", _NO_LEVEL_COLOUR))
    colours = np.array([*_COLOURS, _NO_LEVEL_COLOUR])[codes]
    return {
        "dots": [(*place, colour) for place, colour in zip(places.tolist(), colours.tolist(), strict=True)],
        "n_scored": len(scored),
        "first": first + 1,
        "coloured_by": name,
        "key": key,
        "arrows": [] if components is None or columns is None else _arrows(components[plane], columns),
        "x_ticks": x.ticks(),
        "y_ticks": y.ticks(),
    }


def _colouring(places: np.ndarray, table: pd.DataFrame | None) -> tuple[str | None, np.ndarray, list[str]]:
    """The column whose levels lie farthest apart, each dot's level (−1 for a gap), and the levels."""
    best: tuple[str | None, np.ndarray, list[str]] = (None, np.zeros(len(places), int), [])
    widest = -1.0
    offsets = places - places.mean(axis=0)
    for name, column in () if table is None else table.select_dtypes(exclude="number").items():
        codes, levels = pd.factorize(column.astype(str).where(column.notna()).replace("", None), sort=True)
        if not 2 <= len(levels) <= min(len(_COLOURS), len(places) / 2):
            continue
        members = [codes == code for code in range(len(levels))]
        spread = sum(np.sum(offsets[rows].sum(axis=0) ** 2) / rows.sum() for rows in members)
        if spread > widest:
            widest = spread
            best = (str(name), codes, list(levels))
    return best


def _spread_out(tips: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Each next arrow ends farthest from the middle and the earlier ones, so no bundle takes every place."""
    distances = np.linalg.norm(tips[candidates], axis=1)
    chosen = []
    for _ in range(min(_MAX_ARROWS, len(candidates))):
        at = distances.argmax()
        chosen.append(candidates[at])
        distances = np.minimum(distances, np.linalg.norm(tips[candidates] - tips[candidates[at]], axis=1))
        distances[at] = -1
    return np.array(chosen, int)


def _arrows(plane: np.ndarray, columns: Sequence[str]) -> list[JsonDict]:
    """Some long loadings as arrows from the middle of a square, with names that do not overlap."""
    lengths = np.hypot(*plane)
    longest = _spread_out(plane.T, np.flatnonzero(lengths >= _SHORTEST_ARROW * lengths.max()))
    arrows = []
    # The height of the last name on the left and on the right.
    last_height = {False: math.inf, True: math.inf}
    for at in longest[np.argsort(-plane[1, longest], kind="stable")]:
        x, y = (50 + _ARROW_REACH * plane[:, at] / lengths.max()).round(1).tolist()
        is_right = x >= 50
        last_height[is_right] = min(y, last_height[is_right] - _LINE_HEIGHT)
        name = columns[at] if len(columns[at]) <= _LONGEST_NAME else columns[at][: _LONGEST_NAME - 1] + "…"
        arrows.append({"x": x, "y": y, "name": name, "name_y": last_height[is_right]})
    return arrows
