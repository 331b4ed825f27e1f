"""Migrations from format 1, whose panels then go through those from format 2."""

from functools import partial
from typing import Any

import numpy as np

from sayso.formats import format2
from sayso.storage import Makers, make


def makers(header: dict[str, Any]) -> Makers:
    return {"model": _model_1, "voiceprint": _voiceprint_1, "network_aligner": partial(_network_1, header)}


def _model_1(panels: Any, lexicon: Any, phrase_check: bool, copies: int, **rest: Any) -> Any:
    checks = {"voice": make("voice_check", panels=panels, lexicon=lexicon, copies=copies)}
    if phrase_check:
        checks["phrase"] = _phrase_check_1(lexicon, copies)
    return make("model", checks=checks, **rest)


def _phrase_check_1(lexicon: Any, copies: int) -> Any:
    """Return the phrase check, with the constants of the last release that wrote format 1, which did not store them."""
    loudness = make("loudness", loud=-0.3, window=20, impossible=-30.0)
    learnt = format2.MAKERS["learnt_words"](
        loudness=loudness,
        perceptron_share=0.5,
        state_relevance=2.0,
        gaussian_relevance=4.0,
        worst_frame=20.0,
        extra_word=-150.0,
        even_lead=3.2,
        least_misfit=0.3,
        best_odds=7.5,
        plainly_wrong=-6.0,
        earned=4.0,
        nat=10.0,
        lost_nat=55.0,
        worst_window=-17.0,
        unknown_accent=3.0,
        other_language=40.0,
    )
    own = format2.MAKERS["own_words"](
        loudness=loudness,
        columns=tuple(np.r_[0:13, 20:33, 40:46].tolist()),
        frames_per_state=4.0,
        passes=4,
        variance_prior=200.0,
        worst_frame=12.0,
        weights=(0.5, 0.75, 2.1, 6.0),
    )
    limits = {"hopeful": 1.5, "plainly_other": -4.0, "share": 0.02}
    return make("phrase_check", lexicon=lexicon, copies=copies, learnt=learnt, own=own, **limits)


def _network_1(header: dict[str, Any], network: Any) -> Any:
    """Return an embedding extractor that is given only the model's band, as it was in format 1."""
    return make("network_aligner", network=network, rate={"telephone": 8000, "wide": 16000}[header["band"]])


def _voiceprint_1(
    model: str,
    phrase: Any,
    words: Any,
    takes: int,
    speech_seconds: float,
    vectors: Any,
    hmm: Any = None,
    shifts: Any = None,
) -> Any:
    """Share the voiceprint's totals among its takes. Where they said different things, the first gets every word."""
    texts = [phrase or words, *[phrase] * (takes - 1)]
    each = tuple(make("take", words=text, speech_seconds=speech_seconds / takes, recognised=not hmm) for text in texts)
    return make("voiceprint", model=model, takes=each, references={"voice": vectors, "phrase": hmm or shifts})
