"""Trying recordings against claims: the evidence of every check, and the results."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from sayso.checks.protocol import Batch, Claim, Evidence
from sayso.checks.takes import ANOTHER_PERSON
from sayso.checks.voice import VOICE
from sayso.decision.rule import VoiceEvidence, decide, passes_gates
from sayso.diarisation.recurrence import without_recurring
from sayso.diarisation.trials import callers_only, every_voice
from sayso.diarisation.voices import Diarisation
from sayso.recording import Recording
from sayso.results import Result
from sayso.verifier.parts import ModelParts

SEARCH_BLOCK = 256


def evidence_of(
    model: ModelParts, batch: Batch, far: float, spare_detector: bool = False
) -> tuple[VoiceEvidence, list[Evidence]]:
    """Return the voice check's evidence and the other checks', for `decide`. No test may have a `problem`.

    spare_detector: whether the slow detector of synthetic speech skips the trials that could neither be accepted at
        the rate `far` nor adapt a voiceprint.
    """
    voice = model.voice_check.evidence(batch)
    batch, spared = replace(batch, voice_scores=voice.fused), model.detectors if spare_detector else []
    checks = [each for name, each in model.checks.items() if name != VOICE]
    gates = [check.evidence(batch) for check in (*checks, *(veto for veto in model.vetoes if veto not in spared))]
    gates.insert(len(checks), every_voice(model.voice_check, batch, far))
    if spared:
        plausible = voice.log_ratios >= np.minimum(voice.thresholds(far), ANOTHER_PERSON)
        if len(rows := np.flatnonzero(plausible & passes_gates(gates, len(batch)))):
            gates += [veto.evidence(batch.select(rows)).among(rows, len(batch)) for veto in spared]
    return voice, gates


def results_of(
    model: ModelParts, claims: Iterable[Claim], test: Recording, far: float | None, searched: float | None = None
) -> list[Result]:
    """Return the result of one recording against each claim. Only a block of claims is in memory at a time."""
    far, remaining, heard, left_out = model.far_or_default(far), iter(claims), [], []
    while block := list(islice(remaining, SEARCH_BLOCK)):
        fresh, has_text = without_recurring(Batch.of_one_test(block, test)), any(claim.words for claim in block)
        batch, accounts = callers_only(model.comparer, fresh)
        problems = [model.problem(each.speech, has_text) or each.problem for each in accounts]
        lost = [_left_out(test, *each) for each in zip(fresh.tests, accounts, strict=True)]
        left_out += [lost[n] for n in batch.test_of]
        usable = batch.select(np.flatnonzero([not problems[n] for n in batch.test_of]))
        trials = [(problems[n], batch.tests[n].quality.speech_seconds) for n in batch.test_of]
        heard.append((trials, evidence_of(model, usable, far, spare_detector=True) if len(usable) else None))
    results, searched = [], searched or sum(len(trials) for trials, _ in heard)
    for trials, evidence in heard:
        lengths = [seconds for problem, seconds in trials if not problem]
        judged = decide(*evidence, far, searched).results(far, model.id, lengths) if evidence else []
        results += [
            model.retry_result(problem, far, seconds) if problem else judged.pop(0) for problem, seconds in trials
        ]
    return [replace(each, left_out=lost) if lost else each for each, lost in zip(results, left_out, strict=True)]


def _left_out(test: Recording, fresh: Recording, account: Diarisation) -> dict[str, float]:
    recurring = round(test.quality.speech_seconds - fresh.quality.speech_seconds, 2)
    return account.left_out | ({"recurring": recurring} if recurring > 0 else {})
