"""The plots. Each ``draw_…`` fills a matplotlib axis, and each ``…_plot`` gives a data URI for a report.

Users' text is kept out of the reports' plots: HTML shows any script, and reads no formulas.
"""

import io

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.estimators.regression.effects import Effect
from kernelpac.reports.colours import cluster_colour
from kernelpac.reports.items import data_uri, picture_uri

_BLUE = "#1f5fa8"
_PALE_BLUE = "#a9c8ec"
_PALEST_BLUE = "#eef4fc"
_GREY = "#8993a1"
# A band with no upper limit runs off the top of the plot, which is this many times the largest finite value.
_HEADROOM = 1.4
# Beyond this, neighbouring classes of a confusion matrix would share a pixel anyway.
_MAX_CONFUSION_BINS = 500


def draw_spectrum(axes: Axes, certificate: SpectrumCertificate, estimates: np.ndarray | None) -> Axes:
    """Each eigenvalue's interval as a band, unless it is vacuous, with the estimates if there are any."""
    lower = certificate.lower
    upper = certificate.upper
    ranks = np.arange(1, len(lower) + 1)
    unbounded = np.isinf(upper)
    finite_values = np.concatenate([lower, upper[~unbounded], [] if estimates is None else estimates])
    top = _HEADROOM * finite_values.max() or 1.0
    upper = np.where(unbounded, top, upper)
    for chosen, label, face, edge, hatch in (
        (~unbounded & certificate.informative, "certified band", _PALE_BLUE, _BLUE, None),
        (unbounded, "no upper limit", _PALEST_BLUE, _PALE_BLUE, "////"),
    ):
        if chosen.any():
            axes.bar(
                ranks[chosen],
                height=(upper - lower)[chosen],
                width=0.6,
                bottom=lower[chosen],
                color=face,
                edgecolor=edge,
                hatch=hatch,
                lw=0.4,
                label=label,
            )
    axes.use_sticky_edges = False
    if estimates is not None:
        axes.plot(ranks, estimates, "o-", color=_BLUE, markersize=3.5, linewidth=0.8, label="estimate")
    # The first eigenvalue of an uncentred kernel often dwarfs the rest.
    if lower.min() > 0 and upper.max() > 10 * lower.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if upper.max() < 1000 * lower.min() else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    else:
        axes.set_ylim(bottom=0)
    if unbounded.any():
        axes.set_ylim(top=top)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="component", ylabel="eigenvalue", xlim=(0.4, len(lower) + 0.6))
    # Above the plot, since wide bands leave no corner free.
    axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return axes


def draw_clusters(axes: Axes, points: np.ndarray, labels: np.ndarray, axis_names: tuple[str, str]) -> Axes:
    """Points in the colours of their clusters."""
    colours = [cluster_colour(label) for label in labels.tolist()]
    axes.scatter(points[:, 0], points[:, 1], s=9, c=colours, linewidths=0, alpha=0.8)
    axes.set_xlabel(axis_names[0], parse_math=False)
    axes.set_ylabel(axis_names[1], parse_math=False)
    return axes


def draw_effect(axes: Axes, effect: Effect) -> Axes:
    """An effect in its credible band: a curve for a number, and a bar for each level of a category."""
    label = f"{100 * effect.level:g}% credible band"
    axes.axhline(0, color=_GREY, linewidth=0.6)
    if effect.categorical:
        places = np.arange(len(effect.values))
        names = [name or "(missing)" for name in effect.values]
        axes.vlines(places, effect.lower, effect.upper, linewidth=8, color=_PALE_BLUE, label=label)
        axes.plot(places, effect.mean, "o", color=_BLUE, label="estimate")
        axes.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    else:
        axes.fill_between(
            effect.values, effect.lower, effect.upper, linewidth=0, color=_PALE_BLUE, label=label
        )
        axes.plot(effect.values, effect.mean, color=_BLUE, label="estimate")
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set_ylabel("effect")
    return axes


def signed_picture(pixels: np.ndarray) -> str:
    """A change to an image: from red to blue if it has one channel, and about mid-grey if it has three."""
    shades = 0.5 + 0.5 * pixels / np.abs(pixels).max()
    colours = shades if pixels.ndim == 3 else colormaps["RdBu"](shades)[..., :3]
    return picture_uri(np.rint(255 * colours).astype(np.uint8))


def confusion_plot(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> str:
    """A confusion matrix too large for a table. Classes go by their numbers, from 1."""
    axes = _axes(4.4)
    bins = min(n_classes, _MAX_CONFUSION_BINS)
    limits = (0.5, n_classes + 0.5)
    counts = np.histogram2d(truth + 1, predicted + 1, bins, (limits, limits))[0]
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(
        shares,
        cmap="Blues",
        vmin=0,
        vmax=100,
        extent=(*limits, limits[1], limits[0]),
        interpolation="nearest",
    )
    axes.set(xlabel="predicted class number", ylabel="true class number")
    axes.figure.colorbar(image, label="% of the true class", shrink=0.8)
    return _png_uri(axes)


def effect_plot(effect: Effect, rug: np.ndarray, limits: tuple[float, float]) -> str:
    """A numeric column's effect in its credible band, above a tick for each value in ``rug``."""
    axes = draw_effect(_axes(2.4, width=3.8), effect)
    axes.vlines(rug, 0, 0.05, transform=axes.get_xaxis_transform(), color="black", linewidth=0.5, alpha=0.4)
    axes.set_ylim(limits)
    return _png_uri(axes)


def histogram_plot(values: np.ndarray) -> str:
    """How predicted values are spread."""
    axes = _axes(2.8)
    # Values that differ only by rounding cannot be parted into bins.
    margin = 1e-9 * np.abs(values).max() or 1.0
    axes.hist(values, 30, range=(values.min() - margin, values.max() + margin), color=_BLUE)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="prediction", ylabel="rows")
    return _png_uri(axes)


def _axes(height: float, width: float = 5) -> Axes:
    # Narrow enough for its text to stay legible on a phone.
    axes = Figure(figsize=(width, height), dpi=220, layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _png_uri(axes: Axes) -> str:
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer, format="png", metadata={"Software": None})
    return data_uri(buffer.getvalue(), "png")
