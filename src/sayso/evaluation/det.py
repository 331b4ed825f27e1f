"""The detection error trade-off plot, on whose normal-deviate axes Gaussian scores make straight lines."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from sayso.arrays import Floats
from sayso.evaluation.metrics import Curve
from sayso.evaluation.plots import COLOURS, add_legend, new_plot

_TICKS = np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95]) / 100
_STYLES = ("-", "--", ":", "-.")


def det_plot(curves: Mapping[str, Curve], decided: tuple[float, float] | None = None) -> Figure:
    """Draw a line for each named curve. `decided` marks a (false-reject, false-accept) pair of rates."""
    figure, axes = new_plot("False accepts (%)", "False rejects (%)", (5.0, 5.0))
    eers = [float(curve.eer()) for curve in curves.values()]
    rarest = min(curve.false_accepts[curve.false_accepts > 0].min() for curve in curves.values())
    lowest = float(np.clip(min(rarest, min(eers) / 4), 1e-5, 1e-3))
    highest = 0.95 if max(eers) > 0.2 or (decided and max(decided) > 0.6) else 0.6
    limits = ndtri(lowest) - 0.05, ndtri(highest)
    ticks = _TICKS[(lowest <= _TICKS) & (highest >= _TICKS)]
    axes.set_xticks(ndtri(ticks), [f"{100 * tick:g}" for tick in ticks])
    axes.set_yticks(ndtri(ticks), [f"{100 * tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.plot(limits, limits, color="#bbbbbb", linewidth=0.8)

    lines = []
    for n, curve in enumerate(curves.values()):
        # From one corner to the next, a target is lost before any non-target is turned away.
        lines += axes.step(
            _deviates(curve.false_accepts),
            _deviates(curve.false_rejects),
            where="pre",
            color=COLOURS[n % len(COLOURS)],
            linestyle=_STYLES[n // len(COLOURS) % len(_STYLES)],
            linewidth=1.6,
        )
    labels = [f"{name}: EER {eer:.2%}" for name, eer in zip(curves, eers, strict=True)]
    if decided:
        rejects, accepts = np.clip(ndtri(decided), *limits)
        lines += axes.plot(accepts, rejects, "o", color="black", markerfacecolor="white", clip_on=False, zorder=3)
        labels.append("as decided")
    add_legend(axes, lines, labels)
    return figure


def _deviates(rates: Floats) -> Floats:
    return ndtri(np.clip(rates, 1e-12, 1 - 1e-12))
