"""Migrations from format 2. A model keeps its scores, and gets a non-target model for today's decision rule.

Its trials are gone, so that is put together from what it kept, which is its impostors' tail and how they rose with
the takes, and from the weights below.
"""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from sayso.storage import Makers, make

# For each quality measure: its value in an ordinary trial, and how far it raises strangers' scores without a pulled
# network and with one. They are what was fitted from the reference when format 3 began.
EFFECTS = {
    "high_pitch": (0.034, 1.83, 1.16),
    "resonances": (0.116, 1.09, 0.52),
    "spectral_lines": (0.085, 1.71, 0.34),
    "intrusion": (0.085, 0.52, 0.17),
    "thin": (0.017, 1.5, 0.48),
    "gaps": (0.006, 0.12, 0.52),
    "whisper": (0.006, 0.15, 0.74),
    "slowed": (0.001, 1.61, 1.62),
    "hurried": (0.001, 0.73, 0.54),
}
OVERLAP = 3.52, 1.86  # The same two weights, for the square of the phonetic overlap.
UNKNOWN_SPEECH = 0.35  # Of format 2's margin, the part that stood in for all of those. The rest was for a shared text.
RATES, DEFAULT_FAR = np.geomspace(0.5, 1e-6, 41), 0.005  # Those that the tail was kept at, and the one to match.
DEVIATIONS = 2.97  # The normalised score for that rate.


def _fusion_and_rule(old: Any, effects: dict[str, tuple[float, float]]) -> dict[str, Any]:
    """Split an old calibration in two. `effects` has the usual value and weight of each measure that it lacked."""
    slope, offset, *terms = old.coefficients.tolist()
    weights = {"takes": old.takes_slope, "test_seconds": old.seconds_slope} | {n: w for n, (_, w) in effects.items()}
    usual = max(old.margin - UNKNOWN_SPEECH, 0.0) - sum(value * weight for value, weight in effects.values())
    impostors = old.impostors
    limit = float(np.interp(-math.log(DEFAULT_FAR), -np.log(RATES), impostors.tail))
    spread = max(limit, 1.0) / DEVIATIONS * math.sqrt(1 + 4.3 / impostors.speakers)  # Wider if fitted on few people.
    nontargets = make(
        "nontarget_model",
        mean=make("linear", offset=usual, weights=weights),
        log_spread=make("linear", offset=math.log(spread), weights={}),
        speakers=impostors.speakers,
        pairs=impostors.pairs,
    )
    calibration = make("linear", offset=offset, weights=dict(zip(("test_seconds", "snr", "takes"), terms, strict=True)))
    return {
        "fusion": make("fusion", weights=old.weights, centre=old.centre, ceiling=old.ceiling),
        "rule": make("rule", slope=slope, offset=calibration, nontargets=nontargets),
    }


def _calibration(**fields: Any) -> Any:
    numbers = dict.fromkeys(["usual_overlap", "takes_slope", "seconds_slope", "margin", "relief"], 0.0)
    return SimpleNamespace(**{"ceiling": None, **numbers, **fields})


def _panel(scorers: Any, calibration: Any, sounds: Any = None) -> Any:
    pulled = calibration.relief > 0
    effects = {name: (usual, weights[pulled]) for name, (usual, *weights) in EFFECTS.items()}
    if sounds:
        effects["phonetic_overlap"] = max(calibration.usual_overlap, 0) ** 2, OVERLAP[pulled]
    return make("panel", scorers=scorers, sounds=sounds, **_fusion_and_rule(calibration, effects))


def _vector_model(calibration: Any, **rest: Any) -> Any:
    return make("vector_model", **_fusion_and_rule(calibration, {}), **rest)


def _voice_check(unfamiliar: Any = None, **rest: Any) -> Any:
    return make("voice_check", **rest)


def _flaws(talkers: float = 0.0, **rest: Any) -> Any:
    return make("flaws", **rest)


def _cosine_system(across_bands: float, mean: Any, scale: float, slowness: Any) -> Any:
    """Return the same cosine as a back end that only centres, since the old extractor did the whitening."""
    size = len(slowness.direction)
    whitening = make("whitening", mean=np.zeros(size, np.float32) + mean, matrix=np.eye(size, dtype=np.float32))
    back_end = make("vector_system", whitening=whitening)
    return make("slowness_system", back_end=back_end, across_bands=across_bands, scale=scale, **vars(slowness))


def _own_phrase(names: tuple[str, ...], weights: Any, per_take: float = 0.0, **rest: Any) -> Any:
    """Return either of format 2's checks of own phrases as today's, with one question whose features are `names`."""
    named = dict(zip(names, weights, strict=False), offset=weights[-1], log_takes=per_take)
    return make("own_phrase", weights={"words": named}, **{"encoder": None, "states": 6, "quiet": 0.0, **rest})


MAKERS: Makers = {
    "own_words": partial(_own_phrase, ("frames_mean_gap", "frames_worst_gap", "states_shortest_stay")),
    "own_sounds": partial(_own_phrase, ("frames_worst_gap", "states_worst_gap", "log_length")),
    "learnt_words": partial(make, "learnt_words", plain_lead=None, unenrolled=1.0),  # Early files name neither.
    **dict.fromkeys(["impostors", "unfamiliar", "slowness"], SimpleNamespace),
    "calibration": _calibration,
    "panel": _panel,
    "vector_model": _vector_model,
    "voice_check": _voice_check,
    "flaws": _flaws,
    "cosine_system": _cosine_system,
}
