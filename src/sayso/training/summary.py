"""What a model is, how it was made and what to expect of it, as data and in words."""

from typing import Any

from sayso.decision.tail import MANY_SPEAKERS
from sayso.formats import FORMAT
from sayso.training.calibration.held_out import ErrorEstimate
from sayso.verifier import Model

MODES = {"words": "the words it has learnt", "phrase": "a user's own phrase", "free": "free speech"}


def facts(model: Model) -> dict[str, Any]:
    return {
        "id": model.id,
        "format": FORMAT,
        "condition": model.condition,
        "band": model.band,
        "rate": model.rate,
        "phrase": " ".join(model.phrase),
        "vocabulary": model.vocabulary,
        "phrase_check": model.phrase_check is not None,
        "far": model.default_far,
        "strictest_far": model.strictest_far,
        "systems": {
            mode: dict(zip(fused_system.scorers, fused_system.fusion.shares(), strict=True))
            for mode, fused_system in model.fused_systems.items()
        },
        "recipe": model.recipe,
        **model.origin,
        "outlook": {
            mode: each | {"strictest_far": model.strictest_far} for mode, each in model.origin["outlook"].items()
        },
    }


def description(model: Model) -> list[str]:
    known = facts(model)
    lines = [
        f"Model {model.id}, format {FORMAT}, trained by Sayso {known['sayso']} with seed {known['seed']}",
        f"Condition: {model.condition}. Band: {model.band} ({model.rate} Hz). Recipe: {model.recipe['name']}",
        f"Background: {known['background']}",
    ]
    lines += ["Network: {file} (SHA-256 {sha256})".format(**known["network"])] if "network" in known else []
    lines += [f"Phrase: {known['phrase']}"] if model.phrase else []
    lines += [f"Words for prompts: {' '.join(model.vocabulary)}"] if model.vocabulary else []
    for name, tally in known["lists"].items():
        lines.append(
            f"List {name}: {tally['recordings']} recordings of {tally['speakers']} speakers in {tally['sessions']} "
            f"sessions, {tally['speech_seconds'] / 60:.1f} minutes of speech"
        )
    for mode, weights in known["systems"].items():
        lines.append(f"Systems for {MODES[mode]}: " + ", ".join(f"{name} {w:.2f}" for name, w in weights.items()))
    return lines + expectations(model)


def expectations(model: Model) -> list[str]:
    """Return the error rates to expect, with 95% intervals, and what more data would help most."""
    lines = [] if model.phrase_check else ["This recipe has no phrase check: the right voice passes with any words."]
    return lines + error_lines(model.origin["outlook"], model.strictest_far)


def error_lines(estimates: dict[str, ErrorEstimate], strictest: float) -> list[str]:
    lines = []
    for mode, estimate in estimates.items():
        lines += [
            f"On {MODES[mode]}, with the threshold set for {estimate['far']:.2%} false accepts:",
            f"  false accepts {_rate(estimate['false_accepts'])} "
            f"going by {estimate['speakers']} held-out speakers with similar voices",
        ]
        if estimate.get("extrapolated"):
            lines.append("  too few speakers to see that rate, so the threshold is extrapolated, on the strict side")
        lines += _false_rejects(estimate)
    return lines + [
        _advice(estimate, strictest) for estimate in list(estimates.values())[:1] if "notes" not in estimate
    ]


def _false_rejects(estimate: ErrorEstimate) -> list[str]:
    if repeated := estimate["speakers_with_two_sessions"]:
        lines = [f"  false rejects {_rate(estimate['false_rejects'])} among {repeated} with a second session"]
        if by_line := estimate.get("false_rejects_by_line"):
            lines.append("  they are {:.0%} on the enrolment's kind of line, and {:.0%} on another".format(*by_line))
        return lines + [f"  {note}" for note in estimate.get("notes", ())]
    lines = ["  false rejects unknown, since no speaker has a second session"]
    if guess := estimate.get("false_rejects"):
        lines.append(
            "  the background's calibration suggests {1:.0%} in the sitting that enrolled, {0:.0%} on another day and "
            "{2:.0%} on another device, by voice alone".format(*guess)
        )
    return lines


def _rate(figures: tuple[float, float, float]) -> str:
    return "{:.2%} ({:.2%} to {:.2%})".format(*figures)


def _advice(estimate: ErrorEstimate, strictest: float) -> str:
    speakers, repeated = estimate["speakers"], estimate["speakers_with_two_sessions"]
    if speakers < MANY_SPEAKERS / 2:
        return (
            f"What would help most: more speakers, low and high voices alike. With {speakers}, the threshold allows "
            f"for much doubt; {MANY_SPEAKERS} would lower the false rejects."
        )
    if repeated < speakers / 4:
        return "What would help most: a second session from 25 of the speakers, on another day and another device."
    return (
        "What would help most: more speakers on the devices that your users have. "
        f"The data support false-accept rates down to {strictest:g}."
    )
