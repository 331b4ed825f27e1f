"""Scoring a trial list from audio. Each recording is analysed once, and the tests are scored a block at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from sayso.arrays import Floats, Ints, distinct
from sayso.audio import Clip
from sayso.checks.protocol import Batch, Claim
from sayso.decision.policy import MOST_IN_COHORT
from sayso.decision.rule import decide, passes_gates
from sayso.decision.verdicts import P_VALUE, Verdicts
from sayso.diarisation.member import members_speech
from sayso.diarisation.recurrence import own_parts, without_recurring
from sayso.diarisation.trials import TWO_VOICES, callers_only
from sayso.errors import TextError, UnusableAudio
from sayso.evaluation.rates import LOWEST_FAR, lowest_far
from sayso.frontend.cepstra import FRAMES_PER_SECOND
from sayso.lists import Coded, Take, Trials
from sayso.recording import Recording
from sayso.runtime.cache import Cache
from sayso.runtime.recordings import cached_recording, content_of
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, spread
from sayso.verifier import Model
from sayso.verifier.trials import evidence_of
from sayso.voiceprint import Voiceprint

# What is held at a time, however long the lists.
MOST_VOICES = 2000
MOST_TESTS = 64
MOST_SECONDS = 600  # Of tests' audio.
MOST_ALIGNMENTS = 512  # A test is aligned once for each text that it is tried against.

Enrolment = Voiceprint | str  # Or the reason why no take was usable.


@dataclass(frozen=True)
class Block:
    """Some test recordings and their trials. Trial n tries `tests[test_of[n]]` against enrolment `voice_of[n]`."""

    tests: tuple[Take, ...]
    voice_of: Ints
    test_of: Ints


def score_trials(
    model: Model,
    enrolments: Mapping[str, Sequence[Take]],
    trials: Trials,
    *,
    far: float | None = None,
    work: Runner | None = None,
    cached: bool = False,
    as_store: bool = True,
) -> dict[str, Floats | Coded]:
    """Return the columns that a score list adds to the trial list. Unusable audio gets NaN, `retry` and a reason.

    cached: keep the features on disk, for lists that are scored again and again.
    as_store: let the enrolled people move each other's thresholds, as in a store. A list of pairs has no such people.
    """
    work, far = work or Runner(), model.default_far if far is None else far
    model.threshold(far)
    verdicts = Verdicts.blank(len(trials))
    for first in range(0, len(trials.models), MOST_VOICES):
        named = [(name, tuple(enrolments[name])) for name in trials.models[first : first + MOST_VOICES]]
        enrolled = [each for some in work.map("Enrolling", _enrol, chunks(named, 4), model, cached) for each in some]
        if as_store and trials.enrolments is None and not first:
            model = model.among(spread([each for each in enrolled if isinstance(each, Voiceprint)], MOST_IN_COHORT))
        rows, blocks = _blocks(trials, first)
        for own, part in zip(rows, work.map("Scoring", _judge, blocks, model, enrolled, far, cached), strict=True):
            verdicts.put(own, part)
        del enrolled
    return columns_of(verdicts)


def columns_of(verdicts: Verdicts) -> dict[str, Floats | Coded]:
    """Return the columns that a score list adds to the trial list."""

    def coded(part: int) -> Coded:
        names, codes = distinct(outcome[part] for outcome in verdicts.outcomes)
        return Coded(codes.astype(np.int8)[verdicts.outcome_of], names)

    return {"score": verdicts.columns["score"], "decision": coded(0), "reason": coded(1), **verdicts.columns}


def _blocks(trials: Trials, first: int) -> tuple[list[Ints], list[Block]]:
    """Split the trials of MOST_VOICES models, from number `first`, into blocks. Return their rows, and the blocks."""
    order = np.flatnonzero((trials.model_index >= first) & (trials.model_index < first + MOST_VOICES)).astype(np.int32)
    order = order[np.argsort(trials.test_index[order], kind="stable")]
    tested = trials.test_index[order]
    starts = np.flatnonzero(tested[1:] != tested[:-1]) + 1
    rows, blocks = np.split(order, starts[MOST_TESTS - 1 :: MOST_TESTS]), []
    for own in rows:
        tests, test_of = np.unique(trials.test_index[own], return_inverse=True)
        takes = tuple(trials.tests[n] for n in tests)
        blocks.append(Block(takes, (trials.model_index[own] - first).astype(np.int16), test_of.astype(np.int16)))
    return list(rows), blocks


def _open(clip: Clip, model: Model, cache: Cache, cached: bool) -> Recording:
    return cached_recording(cache, clip, content_of(clip), model.band) if cached else Recording.of(clip, model.band)


def _enrol(named: Sequence[tuple[str, tuple[Take, ...]]], cache: Cache, model: Model, cached: bool) -> list[Enrolment]:
    made: list[Enrolment] = []
    for name, takes in named:
        usable, problems = [], []
        try:
            parts = own_parts([_open(take.clip, model, cache, cached) for take in takes])
            for place, part in zip(parts, members_speech(model.comparer, list(parts.values())), strict=True):
                try:
                    if isinstance(part, UnusableAudio):
                        raise part
                    usable.append(model.enroller.observe(part, model.words(takes[place].text) or model.phrase, name))
                except UnusableAudio as problem:
                    problems.append(f"enrolment_{problem.reason}")
            made.append(model.enroller.voiceprint(usable).compact() if usable else problems[0])
        except TextError as error:
            raise TextError(f"model {name!r}: {error}") from error
    return made


def _judge(block: Block, cache: Cache, model: Model, enrolled: list[Enrolment], far: float, cached: bool) -> Verdicts:
    verdicts = Verdicts.blank(len(block.voice_of))
    for voice, each in enumerate(enrolled):
        if isinstance(each, str):
            verdicts.mark(block.voice_of == voice, ("retry", each))
    has_voiceprint = np.array([isinstance(each, Voiceprint) for each in enrolled])[block.voice_of]
    for first, tests in _in_runs(_open(take.clip, model, cache, cached) for take in block.tests):
        rows = np.flatnonzero(has_voiceprint & (block.test_of >= first) & (block.test_of < first + len(tests)))
        voice_of, test_of = (index[rows].astype(np.int64) for index in (block.voice_of, block.test_of))
        claims, claim_of = _claims(Block(block.tests, voice_of, test_of), model, enrolled)
        verdicts.put(rows, judge_batch(Batch(claims, tests, claim_of, test_of - first), model, far))
    return verdicts


def _in_runs(recordings: Iterator[Recording]) -> Iterator[tuple[int, list[Recording]]]:
    """Yield the recordings in runs of about MOST_SECONDS, each with the index of its first recording."""
    run: list[Recording] = []
    first, seconds = 0, 0.0
    for recording in recordings:
        run.append(recording)
        if (seconds := seconds + recording.features.times[-1] / FRAMES_PER_SECOND) > MOST_SECONDS:
            yield first, run
            run, first, seconds = [], first + len(run), 0.0
    if run:
        yield first, run


def _claims(block: Block, model: Model, enrolled: list[Enrolment]) -> tuple[list[Claim], Ints]:
    """Return a claim for each distinct pair of a voiceprint and a text, and each trial's index among them."""
    texts, text_of = distinct(take.text for take in block.tests)
    cases = block.voice_of * len(texts) + text_of[block.test_of]
    _, firsts, claim_of = np.unique(cases, return_index=True, return_inverse=True)
    words_of, claims = cache(model.words), []
    for voice, test in zip(block.voice_of[firsts], block.test_of[firsts], strict=True):
        take = block.tests[test]
        try:
            claims.append(model.claim(cast(Voiceprint, enrolled[voice]), words_of(take.text)))
        except TextError as error:
            raise TextError(f"{take.clip.source!s}: {error}") from error
    return claims, claim_of


def judge_batch(batch: Batch, model: Model, far: float) -> Verdicts:
    """Decide a batch of trials as single verifications would. A trial with unusable audio gets `retry`."""
    batch, accounts = callers_only(model.comparer, without_recurring(batch))
    verdicts, usable = Verdicts.blank(len(batch)), np.ones(len(batch), bool)
    texts, text_of = distinct(claim.words for claim in batch.claims)
    worded = np.array([bool(words) for words in texts], bool)[text_of[batch.claim_of]]
    for place, test in enumerate(batch.tests):
        for has_text in (False, True):
            if problem := model.problem(test, has_text) or accounts[place].problem:
                verdicts.mark(rows := (batch.test_of == place) & (worded == has_text), ("retry", problem.reason))
                usable[rows] = False
    alignments = text_of[batch.claim_of] * len(batch.tests) + batch.test_of
    turn_of = np.unique(alignments[usable], return_inverse=True)[1] // MOST_ALIGNMENTS
    for turn in range(turn_of.max(initial=-1) + 1):
        part = np.flatnonzero(usable)[turn_of == turn]
        verdicts.put(part, _decide(batch.select(part), model, far))
    return verdicts


def _decide(batch: Batch, model: Model, far: float) -> Verdicts:
    """Decide trials whose audio is usable, and add the lowest round false-accept rate at which each is accepted."""
    voice, gates = evidence_of(model, batch, far)
    verdicts = decide(voice, gates, far)
    # Unlike the other gates, this one moves with the rate: it passes at the p-value of the least likely voice.
    voices = next(gate for gate in gates if gate.reason == TWO_VOICES)
    p_values = np.fmax(verdicts.columns.pop(P_VALUE), far * np.exp(-voices.log_odds))
    p_values = np.where(passes_gates([gate for gate in gates if gate is not voices], len(batch)), p_values, 1.0)
    verdicts.columns[LOWEST_FAR] = lowest_far(p_values, model.strictest_far)
    return verdicts
