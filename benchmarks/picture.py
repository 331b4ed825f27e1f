"""The manual's pictures, drawn from real trials."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from listed import Judged
from matplotlib.figure import Figure

from sayso.decision import tail
from sayso.evaluation import metrics
from sayso.evaluation.det import det_plot

STRANGERS, OWNERS = "#b4532a", "#2a6fb4"


def draw_det(systems: dict[str, list[tuple[np.ndarray, np.ndarray]]], path: Path) -> None:
    """Draw one curve for each system, from the genuine and the strangers' scores of all its lists together."""
    curves = {name: metrics.curve(*map(np.concatenate, zip(*lists, strict=True))) for name, lists in systems.items()}
    det_plot(curves).savefig(path, dpi=100, metadata={"Software": None})


def draw_rule(lists: Sequence[Judged], path: Path) -> None:
    """Draw where the normalised scores lie, and how closely the strangers' follow the tail that the rule assumes."""
    scores = np.concatenate([each.voice.normalised for each in lists])
    genuine = np.concatenate([each.genuine[each.usable] for each in lists])
    figure, limit = Figure((9, 3.4), dpi=110, layout="constrained"), tail.deviations_for(tail.DEFAULT_FAR)
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    for rows, colour, name in ((~genuine, STRANGERS, "Strangers"), (genuine, OWNERS, "The enrolled person")):
        left.hist(scores[rows], np.arange(-4, 14, 0.5), density=True, color=colour, alpha=0.6, label=name)
    left.annotate("Accepted at 0.5%  →", (limit, 0.25), (6, 0), textcoords="offset points")
    left.set(title="Where the scores lie", yticks=[])
    heights = np.linspace(0, 4.5, 100)
    right.semilogy(heights, [100 * np.mean(scores[~genuine] >= each) for each in heights], STRANGERS, label="Measured")
    right.semilogy(heights, 100 * tail.rate_of(heights), "k:", label="The rule's tail")
    right.set(title="Strangers who score higher, %", ylim=(0.03, 60))
    right.set_yticks([0.1, 0.5, 2, 10, 50], ["0.1", "0.5", "2", "10", "50"])
    for axes in (left, right):
        axes.axvline(limit, color="k", linewidth=1)
        axes.set_xlabel("z: deviations above a stranger's expected score")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(path, metadata={"Software": None})
