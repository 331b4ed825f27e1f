"""Scoring a trial list: every recording is heard once, and tests meet their models a block at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.audio import Clip, Source
from sayso.errors import TextError, UnusableAudio
from sayso.frontend.cepstra import FRAMES_PER_SECOND, BandName
from sayso.frontend.features import Features
from sayso.frontend.listening import Listener, listen
from sayso.judging import Plan, judge
from sayso.lists import Take, Trials
from sayso.runtime.cache import Cache
from sayso.runtime.recordings import cached_features, content_of
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks
from sayso.systems.embedding import NetworkAligner
from sayso.verifier import Model
from sayso.voiceprint import Voiceprint

JUDGED = ("", "different_voice", "wrong_words")  # The reasons of trials that have a score.

# What is held at a time, however long the lists.
MOST_VOICES = 2000
MOST_TESTS = 64
MOST_SECONDS = 600  # Of tests' audio.
MOST_ALIGNMENTS = 512  # A test is aligned once for each text that it is tried against.


@dataclass(frozen=True)
class Block:
    """Some tests, and their trials as places in the voiceprints and in these tests."""

    tests: tuple[Take, ...]
    voice_of: Ints
    test_of: Ints


@dataclass
class Outcome:
    """Some trials' columns. Reasons are places in `reasons`."""

    reason_of: Ints
    reasons: list[str] = field(default_factory=lambda: list(JUDGED))
    numbers: dict[str, Floats] = field(default_factory=dict)

    def column(self, name: str) -> Floats:
        if name not in self.numbers:
            self.numbers[name] = np.full(len(self.reason_of), np.nan, np.float32)
        return self.numbers[name]

    def place(self, reason: str) -> int:
        if reason not in self.reasons:
            self.reasons.append(reason)
        return self.reasons.index(reason)

    def put(self, rows: Ints, part: "Outcome") -> None:
        for name, values in part.numbers.items():
            self.column(name)[rows] = values
        self.reason_of[rows] = np.array([self.place(reason) for reason in part.reasons])[part.reason_of]


def judge_list(
    work: Runner, model: Model, enrolments: Mapping[str, Sequence[Take]], trials: Trials, rate: float, cached: bool
) -> Outcome:
    model.threshold(rate)
    networks = any(isinstance(s.aligner, NetworkAligner) for p in model.panels.values() for s in p.scorers.values())
    cached = cached and not networks
    outcome = Outcome(np.zeros(len(trials), np.int8))
    outcome.column("score")
    outcome.column("threshold")
    for first in range(0, len(trials.models), MOST_VOICES):
        named = [(name, tuple(enrolments[name])) for name in trials.models[first : first + MOST_VOICES]]
        voiceprints = [each for some in work.map("Enrolling", _enrol, chunks(named, 4), model, cached) for each in some]
        rows, blocks = _blocks(trials, first)
        for own, part in zip(rows, work.map("Scoring", _judge, blocks, model, voiceprints, rate, cached), strict=True):
            outcome.put(own, part)
        del voiceprints
    return outcome


def _blocks(trials: Trials, first: int) -> tuple[list[Ints], list[Block]]:
    """The trials of the models from number `first`, in blocks, and each block's rows in the list."""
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


def _listener(cache: Cache, cached: bool) -> Listener:
    def from_cache(source: Source, band: BandName, copies: int) -> list[Features]:
        assert isinstance(source, Clip)
        content = content_of(source)
        original = cached_features(cache, source, content, band)
        wanted = range(1, 1 if original.quality.problem else copies + 1)
        return [original, *(cached_features(cache, source, content, band, copy=copy) for copy in wanted)]

    return from_cache if cached else listen


def _enrol(
    named: Sequence[tuple[str, tuple[Take, ...]]], cache: Cache, model: Model, cached: bool
) -> list[Voiceprint | str]:
    """A voiceprint from each model's usable takes, or the reason why there are none."""
    made: list[Voiceprint | str] = []
    for name, takes in named:
        heard = {take.clip: _listener(cache, cached)(take.clip, model.band, model.copies) for take in takes}
        try:
            problems = [model.problem(heard[take.clip][0], model.words(take.text)) for take in takes]
            usable = [take for take, problem in zip(takes, problems, strict=True) if not problem]
            if not usable:
                made.append(f"enrolment_{problems[0].reason}" if problems[0] else "")
                continue
            clips, texts = [take.clip for take in usable], [take.text for take in usable]
            made.append(model.enrol(clips, texts, listener=lambda clip, *_, heard=heard: heard[clip]))
        except TextError as error:
            raise TextError(f"model {name!r}: {error}") from error
        except UnusableAudio as problem:
            made.append(f"enrolment_{problem.reason}")
    return made


def _judge(
    block: Block, cache: Cache, model: Model, voiceprints: list[Voiceprint | str], far: float, cached: bool
) -> Outcome:
    outcome = Outcome(np.zeros(len(block.voice_of), np.int8))
    for first, tests in _hear(block.tests, _listener(cache, cached), model.band):
        rows = np.flatnonzero((block.test_of >= first) & (block.test_of < first + len(tests)))
        voice_of, test_of = (index[rows].astype(np.int64) for index in (block.voice_of, block.test_of))
        part = Block(block.tests[first : first + len(tests)], voice_of, test_of - first)
        outcome.put(rows, _judge_heard(part, tests, model, voiceprints, far))
    return outcome


def _hear(takes: Sequence[Take], listener: Listener, band: BandName) -> Iterator[tuple[int, list[Features]]]:
    """The takes' features in runs of bounded length, each with the place of its first."""
    run: list[Features] = []
    seconds = 0.0
    for place, take in enumerate(takes, 1):
        run.append(listener(take.clip, band, 0)[0])
        seconds += run[-1].times[-1] / FRAMES_PER_SECOND
        if seconds > MOST_SECONDS or place == len(takes):
            yield place - len(run), run
            run, seconds = [], 0.0


def _judge_heard(
    block: Block, tests: list[Features], model: Model, voiceprints: list[Voiceprint | str], far: float
) -> Outcome:
    plans, plan_of = _plans(block, model, voiceprints)
    outcome = Outcome(reason_of := np.zeros(len(plan_of), np.int8))
    reason_of[:] = np.array([outcome.place(v) if isinstance(v, str) else 0 for v in voiceprints])[block.voice_of]
    for worded in (False, True):
        problems = [model.problem(test, ("any",) if worded else ()) for test in tests]
        rows = (reason_of == 0) & (np.array([bool(plan.words) for plan in plans])[plan_of] == worded)
        reason_of[rows] = np.array([outcome.place(p.reason) if p else 0 for p in problems])[block.test_of[rows]]
    usable = np.flatnonzero(reason_of == 0)
    text_of = np.array([n if plan.mode == "words" else -1 for n, plan in enumerate(plans)])[plan_of[usable]]
    _, alignment_of = np.unique(text_of * len(tests) + block.test_of[usable], return_inverse=True)
    for turn in range(alignment_of.max(initial=-1) // MOST_ALIGNMENTS + 1):
        judged = usable[alignment_of // MOST_ALIGNMENTS == turn]
        voices, voice_of = np.unique(block.voice_of[judged], return_inverse=True)
        enrolled = [each for n in voices if isinstance(each := voiceprints[n], Voiceprint)]
        verdicts = judge(
            model.panels, model.lexicon, enrolled, tests, plans, (voice_of, block.test_of[judged], plan_of[judged]), far
        )
        reason_of[judged] = np.where(verdicts.wrong_words, 2, np.where(verdicts.accepted, 0, 1))
        for name, values in {"score": verdicts.scores, "threshold": verdicts.thresholds, **verdicts.systems}.items():
            outcome.column(name)[judged] = values
    return outcome


def _plans(block: Block, model: Model, voiceprints: list[Voiceprint | str]) -> tuple[list[Plan], Ints]:
    """A plan depends on the test's text and on the words enrolled, so each distinct pair is planned once."""
    kinds: dict[object, int] = {}
    kind_of = np.array(
        [
            kinds.setdefault(
                each if isinstance(each, str) else (each.phrase, each.words, *each.vectors, not each.hmm), n
            )
            for n, each in enumerate(voiceprints)
        ]
    )
    texts: dict[str, int] = {}
    text_of = np.array([texts.setdefault(take.text, n) for n, take in enumerate(block.tests)])
    cases, case_of = np.unique(kind_of[block.voice_of] * len(block.tests) + text_of[block.test_of], return_inverse=True)
    plans: dict[Plan, int] = {}
    places = []
    for case in cases:
        voiceprint, take = voiceprints[case // len(block.tests)], block.tests[case % len(block.tests)]
        try:
            plan = Plan("free", ()) if isinstance(voiceprint, str) else model.plan(voiceprint, take.text)
        except TextError as error:
            raise TextError(f"{take.clip.source!s}: {error}") from error
        places.append(plans.setdefault(plan, len(plans)))
    return list(plans), np.array(places)[case_of]
