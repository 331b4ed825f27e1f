"""Results as one HTML page, which needs no other file and runs no script."""

import base64

import jinja2
from matplotlib.figure import Figure

from sayso.evaluation import tables
from sayso.evaluation.det import det_plot
from sayso.evaluation.plots import COLOURS, calibration_plot, distribution_plot, render
from sayso.evaluation.results import Figures, Results


def systems_plot(results: Results) -> Figure:
    """Draw the DET curve of each column of scores, and the point at which the list's decisions were made."""
    rates = [(each.false_rejects, each.false_accepts) for each in results.systems.values()]
    decided = next(((rejects.value, accepts.value) for rejects, accepts in rates if rejects and accepts), None)
    return det_plot({name: each.curve for name, each in results.separations().items()}, decided)


def page(results: Results, title: str) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sayso.evaluation", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template("report.html").render(
        title=title,
        counts=tables.counts(results),
        method=tables.method(results),
        overview=tables.overview(results),
        spoofs=tables.spoofs(results),
        errors=_errors(results) if results.separations() else None,
    )


def _errors(results: Results) -> dict[str, object]:
    """Return the parts of the page that need both targets and non-targets."""
    sides = results.scores[results.trials.is_target], results.scores[~results.trials.is_target]
    curve = results.separations()[results.column].curve
    return {
        "det": _image(systems_plot(results)),
        "distributions": _image(distribution_plot(*sides, results.column)),
        "calibration": _image(calibration_plot(*sides, curve, results.costs)),
        "thresholds": tables.thresholds(results),
        "groups": [(name, tables.by_group(name, each), _groups_image(each)) for name, each in results.groups.items()],
        "worst": tables.worst(results),
    }


def _groups_image(groups: dict[str, Figures]) -> str | None:
    curves = {name or "(empty)": each.separation.curve for name, each in groups.items() if each.separation}
    return _image(det_plot(curves)) if 1 < len(curves) <= len(COLOURS) else None


def _image(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(render(figure, "svg")).decode()
