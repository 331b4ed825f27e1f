"""Plots of the scores' distributions and calibration, with the style and the file writing that all plots share."""

import io
import warnings
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sayso.arrays import Floats
from sayso.evaluation.metrics import Costs, Curve

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")


def new_plot(x_label: str, y_label: str, size: tuple[float, float] = (5.0, 4.0)) -> tuple[Figure, Axes]:
    figure = Figure(size, layout="constrained")
    axes = figure.subplots()
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label)
    axes.grid(color="#e4e4e4", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=9)
    return figure, axes


def add_legend(axes: Axes, handles: Sequence[Artist], labels: Sequence[str], *, centred: bool = False) -> None:
    """Add a legend that shows users' names as they are. Matplotlib would read `$` as mathematics and hide `_x`."""
    legend = axes.legend(handles, ["label"] * len(labels), fontsize=9, loc="upper center" if centred else "upper right")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        printable = "".join(letter if letter.isprintable() else "?" for letter in label)
        text.set(text=printable if len(label) <= 48 else f"{printable[:27]}…{printable[-20:]}", parse_math=False)


def render(figure: Figure, format: str) -> bytes:
    """Return the figure as a file's bytes. Text in an SVG stays text, so the viewer's fonts draw any script."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sayso"}), warnings.catch_warnings():
        if format == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format=format, dpi=160, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()


def distribution_plot(targets: Floats, nontargets: Floats, name: str) -> Figure:
    """Draw histograms of both kinds of trial. The end bins take in the outliers."""
    figure, axes = new_plot(name, "Share of trials")
    sides = targets, nontargets
    finite = [side[np.isfinite(side)] for side in sides]
    ends = [end for side in finite if len(side) for end in np.quantile(side, [0.002, 0.998])] or [0.0]
    margin = 1e-9 * np.abs(ends).max() or 1.0  # Gives equal scores a range.
    edges = np.linspace(min(ends) - margin, max(ends) + margin, 61)
    shapes = [
        axes.stairs(
            np.histogram(side.clip(edges[0], edges[-1]), edges)[0] / len(side),
            edges,
            fill=True,
            alpha=0.6,
            color=colour,
        )
        for side, colour in zip(sides, COLOURS, strict=False)
    ]
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(axes, shapes, ["targets", "non-targets"])
    return figure


def calibration_plot(targets: Floats, nontargets: Floats, curve: Curve, costs: Costs) -> Figure:
    """Draw the actual and the least normalised Bayes error at each threshold. Their gap is bad calibration's cost."""
    figure, axes = new_plot("Bayes threshold: log odds against the target", "Normalised cost")
    reach = max(7.0, abs(costs.threshold) + 1)
    thresholds = np.linspace(-reach, reach, 141)
    priors = [Costs(1 / (1 + np.exp(threshold)), 1, 1) for threshold in thresholds.clip(-30, 30)]

    def accepted(scores: Floats) -> Floats:
        return np.cumsum(np.histogram(scores, np.r_[thresholds, np.inf])[0][::-1])[::-1] / len(scores)

    actual = [
        prior.of(*rates) for prior, *rates in zip(priors, 1 - accepted(targets), accepted(nontargets), strict=True)
    ]
    lines = [
        *axes.plot(thresholds, actual, color=COLOURS[1]),
        *axes.plot(thresholds, [curve.min_dcf(prior) for prior in priors], color=COLOURS[0], linestyle="--"),
        axes.axvline(costs.threshold, color="#555555", linewidth=0.8, linestyle=":"),
    ]
    axes.axhline(1, color="#999999", linewidth=0.8)
    axes.set(xlim=(-reach, reach), ylim=(0, 1.4))
    add_legend(axes, lines, ["actual", "if perfectly calibrated", "the DCF's threshold"], centred=True)
    return figure
