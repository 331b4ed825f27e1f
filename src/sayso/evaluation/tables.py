"""Results as tables and sentences of plain text, for the terminal and the report alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.evaluation import metrics
from sayso.evaluation.bootstrap import FEWEST_SPEAKERS, Estimate
from sayso.evaluation.rates import LOWEST_FAR, RATES
from sayso.evaluation.results import CLIP_PARTS, Figures, Results, final_scores, is_main_score
from sayso.evaluation.spoofs import SpoofFigures

WORST = 10


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Table:
    """A table to show. Its first `labels` columns hold words, and the rest numbers."""

    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    note: str = ""


def percent(rate: float) -> str:
    """Return a rate as a percentage with two decimals, or with as many as it takes to show a rare error."""
    return f"{rate:.{2 if rate == 0 else max(2, -1 - math.floor(math.log10(abs(rate))))}%}"


def counts(results: Results) -> list[str]:
    """Return the sentences that say which trials the figures are about."""
    figures = results.systems[results.column]
    people = f", for at most {_count(results.speakers, 'enrolled speaker')}" if results.speakers else ""
    lines = [f"{figures.targets:,} target and {_count(figures.nontargets, 'non-target trial')}{people}."]
    if results.spoofs:
        lines.append(f"Measured apart from those: {_count(results.spoofs.pooled.spoofs, 'spoof trial')}.")
    models, rates = results.decided_by()
    if models and rates:
        lines.append(f"Decided by model {' and '.join(models)}, with --far {' and '.join(rates)}.")
    for name, system in results.systems.items():
        if system.unscored:
            lines.append(f"Unscored in column {name}, so counted as rejected: {_count(system.unscored, 'trial')}.")
    if results.missing:
        lines.append(f"Of those, in the key but not in the score list: {results.missing:,}.")
    if results.unkeyed:
        lines.append(f"Not in the key, so left out: {_count(results.unkeyed, 'score')}.")
    if results.unlabelled:
        lines.append(f"No label, so left out: {_count(results.unlabelled, 'trial')}.")
    return lines + warnings(results)


def warnings(results: Results) -> list[str]:
    """Return the sentences that say why the figures may be wrong."""
    reversed_scores = (
        "The scores seem reversed: non-targets score higher than targets. If a lower score means more alike, "
        "add --distances to turn them. Otherwise check whether the labels are swapped."
    )
    return [reversed_scores] if results.seems_reversed else []


def method(results: Results) -> list[str]:
    """Return the sentences that say how to read the figures."""
    costs = results.costs
    if results.speakers is None:
        intervals = (
            "Ranges are 95% intervals for independent trials, which is too narrow: the list has no model column."
        )
    elif results.speakers < FEWEST_SPEAKERS:
        intervals = f"Intervals need at least {FEWEST_SPEAKERS} speakers."
    else:
        intervals = "Ranges are 95% intervals from a bootstrap over speakers."
    return [
        intervals,
        f"DCF: target prior {costs.target_prior:g}, miss cost {costs.miss:g}, "
        f"false-accept cost {costs.false_accept:g}.",
        "Actual DCF and Cllr take the scores as natural-log likelihood ratios.",
    ]


def overview(results: Results) -> Table:
    """Return a table with a row for each figure and a column for each system."""
    systems, separations = results.systems.values(), results.separations().values()
    changes = [_cell(change, lambda rate: f"{100 * rate:+.2f}") for change in results.eer_changes().values()]
    rows = {
        "EER (convex hull)": [_cell(each.eer, percent) for each in separations],
        "EER change, in points": [Cell(""), *changes],
        "EER (steps, as Kaldi)": [Cell(percent(float(each.curve.step_eer()))) for each in separations],
        "Minimum DCF": [_cell(each.min_dcf, _cost) for each in separations],
        "Actual DCF": [_cell(each.act_dcf, _cost) for each in separations],
        "Cllr": [Cell(_cost(each.cllr)) for each in separations],
        "Minimum Cllr": [Cell(_cost(each.min_cllr)) for each in separations],
        "False rejects, as decided": [_cell(each.false_rejects, percent) for each in systems],
        "False accepts, as decided": [_cell(each.false_accepts, percent) for each in systems],
    }
    return Table(["", *results.systems], [[Cell(name), *row] for name, row in rows.items() if any(c.text for c in row)])


def by_group(column: str, groups: Mapping[str, Figures]) -> Table:
    decided = any(figures.false_rejects or figures.false_accepts for figures in groups.values())
    header = [column, "Targets", "Non-targets", "EER", "Minimum DCF"]
    header += ["False rejects", "False accepts"] if decided else []
    rows = []
    for name, figures in groups.items():
        both = figures.separation
        row = [Cell(name or "(empty)"), Cell(f"{figures.targets:,}"), Cell(f"{figures.nontargets:,}")]
        row += [_cell(both.eer, percent), _cell(both.min_dcf, _cost)] if both else [Cell(""), Cell("")]
        row += [_cell(figures.false_rejects, percent), _cell(figures.false_accepts, percent)] if decided else []
        rows.append(row)
    return Table(header, rows)


def spoofs(results: Results) -> list[Table]:
    """Return the figures for each attack and then for each group, or no table if the list has no spoofs."""
    if not (found := results.spoofs):
        return []
    note = "" if found.pooled.accepts is None else "Spoofs are accepted as the list's decisions say."
    if found.threshold is not None:
        threshold = f"{found.threshold:.6g}"
        note = f"Spoofs are accepted at the equal-error threshold of targets and non-targets, about {threshold}."
    rows = [*found.attacks.items(), ("All attacks", found.pooled)]
    groups = (_spoof_table(key, list(each.items())) for key, each in found.groups.items())
    return [_spoof_table("Attack", rows, note), *groups]


def _spoof_table(title: str, rows: Sequence[tuple[str, SpoofFigures]], note: str = "") -> Table:
    columns = {
        title: [Cell(name or "(empty)") for name, _ in rows],
        "Spoofs": [Cell(f"{each.spoofs:,}") for _, each in rows],
        "Accepted": [_cell(each.accepts, percent) for _, each in rows],
        "EER against targets": [_cell(each.eer, percent) for _, each in rows],
        "Detector's EER": [_cell(each.detector_eer, percent) for _, each in rows],
        "Minimum a-DCF": [_cell(each.min_a_dcf, _cost) for _, each in rows],
    }
    filled = {name: cells for name, cells in columns.items() if any(each.text for each in cells)}
    return Table(list(filled), list(map(list, zip(*filled.values(), strict=True))), note=note)


def weighted(systems: Sequence[tuple[str, float, Floats]], labels: Ints) -> Table:
    """Return a table of each system's weight and figures, given its name, weight and scores."""
    rows = []
    for name, weight, scores in systems:
        sides = scores[labels == 1], scores[labels == 0]
        figures = percent(metrics.eer(*sides)), _cost(metrics.cllr(*sides)), _cost(metrics.min_cllr(*sides))
        rows.append(list(map(Cell, (name, f"{weight:.5g}", *figures))))
    return Table(["System", "Weight", "EER", "Cllr", "Minimum Cllr"], rows)


def thresholds(results: Results) -> Table:
    """Return the error rates at each `--far` if the list says what that decides, or else at some thresholds."""
    lowest = _lowest_far(results)
    return _by_threshold(results) if lowest is None else _by_far(results, lowest)


def worst(results: Results) -> dict[str, Table]:
    """Return tables of the worst errors, by the list's own decisions or else at the equal-error threshold."""
    scores, is_target, accepted = results.scores, results.trials.is_target, results.accepted
    how = "as decided"
    if accepted is None:
        threshold = _equal_error_threshold(results)
        accepted, how = scores >= float(threshold), f"at the equal-error threshold, {threshold}"
    unscored = np.isnan(scores)
    kinds = {
        "Non-targets that were accepted": (accepted & ~is_target, -1, f"{how}, highest score first"),
        "Targets that were rejected": (~accepted & is_target & ~unscored, 1, f"{how}, lowest score first"),
        "Targets with no score": (is_target & unscored, 1, "which count as rejected"),
    }
    tables = {}
    for title, (wrong, sign, order) in kinds.items():
        rows = np.flatnonzero(wrong)
        shown = rows[np.argsort(sign * scores[rows], kind="stable")[:WORST]]
        tables[title] = _trials(results, shown, f"{len(shown)} of {len(rows):,}, {order}." if len(rows) else "None.")
    return tables


def _equal_error_threshold(results: Results) -> str:
    """Return the equal-error threshold as text, rounded down, with enough decimals to accept the same trials."""
    exact = results.separations()[results.column].curve.equal_error_threshold()
    next_below = np.max(results.scores, where=results.scores < exact, initial=-math.inf)
    for decimals in range(_decimals(results), 16):
        rounded = round(exact, decimals)
        written = f"{rounded if rounded <= exact else rounded - 10.0**-decimals:.{decimals}f}"
        if next_below < float(written) <= exact:
            return written
    return repr(exact)


def _lowest_far(results: Results) -> Floats | None:
    """Return the lowest rate that accepts each trial, or infinity. Return None unless Sayso wrote that column."""
    if (column := results.columns.get(LOWEST_FAR)) is None or not is_main_score(results.column):
        return None
    try:
        rates = [float(f"{float(name.replace(',', '.') or 'inf'):.3g}") for name in column.names]
    except ValueError:
        return None
    lowest = np.array(rates)[column.codes]
    return lowest if set(rates) <= {*RATES, math.inf} and lowest.min() < math.inf else None


def _by_far(results: Results, lowest: Floats) -> Table:
    rates = [rate for rate in RATES if rate >= lowest.min()]
    errors = results.trials.error_table(-lowest, [-rate for rate in rates])
    rows = [
        [Cell(f"--far {np.format_float_positional(rate)}"), _cell(accepts, percent), _cell(rejects, percent)]
        for rate, (rejects, accepts) in zip(rates, errors, strict=True)
    ]
    note = "Each row is what scoring this list again with that option decides, with every check applied."
    return Table(["Setting", "False accepts", "False rejects"], rows, note=note)


def _by_threshold(results: Results) -> Table:
    """Return the errors at the Bayes threshold, and at those for the round rates that the list is long enough for.

    Each is rounded up before its errors are counted, so the number printed gives the rates printed.
    """
    scores, note = results.scores, "A trial is accepted when its score is at or above the threshold"
    if results.accepted is not None and "reason" in results.columns:
        scores = final_scores(scores, results.columns)
        note += ", unless another check rejected it"
    note += ". A threshold chosen on these trials flatters them: plan for the upper end of each range."
    nontargets = scores[~results.trials.is_target]
    decimals = _decimals(results)
    chosen = {"Bayes decision at the DCF's costs": round(results.costs.threshold, decimals)}
    for rate in RATES:
        if rate * len(nontargets) >= 1 and abs(exact := metrics.threshold_at(nontargets, rate)) < 1e100:
            rounded = round(exact, decimals)
            rounded = rounded if rounded >= exact else round(rounded + 10.0**-decimals, decimals)
            chosen[f"At most {100 * rate:g}% false accepts"] = rounded
    aims = sorted(chosen, key=chosen.__getitem__)
    errors = results.trials.error_table(scores, [chosen[aim] for aim in aims])
    rows = [
        [Cell(aim), Cell(f"{chosen[aim]:.{decimals}f}"), _cell(accepts, percent), _cell(rejects, percent)]
        for aim, (rejects, accepts) in zip(aims, errors, strict=True)
    ]
    return Table(["Aim", "Threshold", "False accepts", "False rejects"], rows, note=note)


def _trials(results: Results, rows: Ints, note: str) -> Table:
    verdict = ["decision", "reason"] if is_main_score(results.column) else []
    names = ["model", "path", *CLIP_PARTS, *results.groups, *verdict]
    shown = {name: results.columns[name] for name in names if name in results.columns}
    decimals = _decimals(results)
    cells = [
        [*(Cell(each[row]) for each in shown.values()), Cell("" if math.isnan(score) else f"{score:.{decimals}f}")]
        for row, score in zip(rows.tolist(), results.scores[rows].tolist(), strict=True)
    ]
    return Table([*shown, results.column], cells, len(shown), note)


def _decimals(results: Results) -> int:
    """Return enough decimals to show a thousandth of the scores' range, whatever their scale."""
    finite = results.scores[np.isfinite(results.scores)]
    spread = float(np.ptp(np.quantile(finite, [0.01, 0.99]))) if len(finite) else 0
    return max(2, 3 - math.floor(math.log10(spread or 1)))


def _cell(estimate: Estimate | float | None, show: Callable[[float], str]) -> Cell:
    if not isinstance(estimate, Estimate):
        return Cell("" if estimate is None else show(estimate))
    return Cell(show(estimate.value), " to ".join(map(show, estimate.interval or ())))


def _cost(value: float) -> str:
    return f"{value:.3f}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
