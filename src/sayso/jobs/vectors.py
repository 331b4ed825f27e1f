"""Scoring a trial list from vectors. Each is prepared once, and a trial is then a few dot products."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sayso.arrays import Floats, Ints, warm_blas
from sayso.decision import policy
from sayso.decision.cohort import Cohort, profiles_of_tests, profiles_of_voices
from sayso.decision.quality import log_takes
from sayso.decision.rule import VoiceEvidence, decide
from sayso.decision.tail import strictest_rate
from sayso.decision.verdicts import P_VALUE, Verdicts
from sayso.evaluation.rates import LOWEST_FAR, lowest_far
from sayso.jobs.scoring import columns_of
from sayso.lists import Coded, Take, Trials
from sayso.lists.vectors import NO_VECTOR, Vectors
from sayso.models.supervectors import length_normalise
from sayso.runtime.runner import Threads
from sayso.runtime.shards import spread
from sayso.systems.vectors import Sides, VectorModel, by_rows, paired_products, sides_of, voices_of

BLOCK = 1 << 17  # Trials at a time.
TEST_BANDS, VOICE_BANDS = 32, 2048  # The tiles by which trials are put in order. Their numbers fit in 16 bits.
ALL = slice(None)


@dataclass(frozen=True)
class Prepared:
    """Some voices and tests, ready for each of a model's systems. `takes` is each voice's `log_takes`."""

    model: VectorModel
    sides: list[Sides]
    takes: Floats

    @staticmethod
    def of(model: VectorModel, voices: Floats, tests: Floats, takes: Sequence[int]) -> "Prepared":
        return Prepared(model, sides_of(model.normalisers.values(), voices, tests), log_takes(np.array(takes)))

    def evidence(self, voice_of: Ints, test_of: Ints) -> VoiceEvidence:
        scores = [each.scores(voice_of, test_of) for each in self.sides]
        fused = self.model.fusion.apply(np.column_stack(scores))
        alone = self.model.rule.evidence(fused, {"takes": self.takes[voice_of]})
        return replace(alone, columns=dict(zip(self.model.normalisers, scores, strict=True)))

    def table(self, other: "Prepared", voices: slice, tests: slice) -> VoiceEvidence:
        """Return the evidence of each of these `voices` against each of the other's `tests`."""
        scores = [ours.against(theirs, voices, tests) for ours, theirs in zip(self.sides, other.sides, strict=True)]
        fused = self.model.fusion.apply(np.stack(scores, axis=-1))
        return self.model.rule.evidence(fused, {"takes": self.takes[voices, None]})


@dataclass(frozen=True)
class CohortProfiles:
    """The enrolled people as a cohort, with each voice's and each test's profile against them."""

    cohort: Cohort
    voices: Floats
    tests: Floats


def score_vectors(
    model: VectorModel | None,
    vectors: Vectors,
    enrolments: Mapping[str, Sequence[Take]],
    trials: Trials,
    *,
    far: float | None = None,
    as_store: bool = True,
) -> dict[str, Floats | Coded]:
    """Return the columns that a score list adds to the trial list. With no model, that is the plain cosine alone.

    The lists were read for their names only. A trial that lacks a vector gets NaN, `retry` and the reason.
    as_store: let the enrolled people move each other's thresholds, as in a store.
    """
    listed = [enrolments[name] for name in trials.models]
    found = iter(vectors.rows([str(take.clip.source) for takes in listed for take in takes]).tolist())
    takes = [[row for _ in own if (row := next(found)) >= 0] for own in listed]
    test_rows = vectors.rows([str(take.clip.source) for take in trials.tests])
    voices, tests = voices_of(vectors.units, [rows or [0] for rows in takes]), vectors.units[test_rows]
    unenrolled = np.array([not rows for rows in takes])[trials.model_index]
    untested = (test_rows < 0)[trials.test_index]
    blocks = _blocks(trials)

    if model is None:
        voices, scores = length_normalise(voices), np.empty(len(trials), np.float32)
        for rows in blocks:
            scores[rows] = paired_products(voices, tests, trials.model_index[rows], trials.test_index[rows])
        return {"score": np.where(unenrolled | untested, np.nan, scores)}

    model.check_size(vectors.values)
    warm_blas()
    rate, verdicts = model.default_far if far is None else far, Verdicts.blank(len(trials))
    prepared = Prepared.of(model, voices, tests, [len(rows) for rows in takes])
    store = _cohort_profiles(prepared, vectors, takes) if as_store else None
    for rows, part in zip(blocks, Threads().map(_judge, blocks, trials, prepared, store, rate), strict=True):
        verdicts.put(rows, part)
    for lacking, reason in ((untested, NO_VECTOR), (unenrolled, f"enrolment_{NO_VECTOR}")):
        verdicts.mark(lacking, ("retry", reason))
    for column in verdicts.columns.values():
        column[unenrolled | untested] = np.nan
    return columns_of(verdicts)


def _blocks(trials: Trials) -> list[Ints]:
    """Return the list's row numbers in blocks, ordered by band of tests and then by model.

    A band's vectors then stay in the processor's cache while the models' are read in turn. In a list of random pairs,
    that is twice as fast as fetching both from anywhere in memory.
    """
    test_band = np.arange(len(trials.tests)) * TEST_BANDS // len(trials.tests)
    voice_band = np.arange(len(trials.models)) * VOICE_BANDS // len(trials.models)
    tiles = (VOICE_BANDS * test_band).astype(np.uint16)[trials.test_index]
    tiles += voice_band.astype(np.uint16)[trials.model_index]
    return np.split(np.argsort(tiles, kind="stable").astype(np.int32), range(BLOCK, len(trials), BLOCK))


def _judge(rows: Ints, trials: Trials, prepared: Prepared, store: CohortProfiles | None, far: float) -> Verdicts:
    voice_of, test_of = trials.model_index[rows], trials.test_index[rows]
    evidence = prepared.evidence(voice_of, test_of)
    if store:
        evidence = store.cohort.corrected(evidence, paired_products(store.voices, store.tests, voice_of, test_of))
    verdicts = decide(evidence, [], far)
    verdicts.columns[LOWEST_FAR] = lowest_far(verdicts.columns.pop(P_VALUE), strictest_rate(evidence.pairs))
    return verdicts


def _cohort_profiles(prepared: Prepared, vectors: Vectors, takes: Sequence[list[int]]) -> CohortProfiles | None:
    """Measure the enrolled people as a cohort, or return None if they are too few."""
    people = spread(list({rows[0]: rows for rows in takes if rows}.values()), policy.MOST_IN_COHORT)
    if len(people) < policy.FEWEST_IN_COHORT:
        return None
    voices, tests = voices_of(vectors.units, people), vectors.units[[rows[0] for rows in people]]
    cohort, (first, *_) = Prepared.of(prepared.model, voices, tests, list(map(len, people))), prepared.sides

    def of_voices(rows: slice) -> Floats:
        return profiles_of_voices(prepared.table(cohort, rows, ALL).residuals)

    def of_tests(rows: slice) -> Floats:
        return profiles_of_tests(cohort.table(prepared, ALL, rows).residuals.T)

    def profiles(side: tuple[Callable[[slice], Floats], Floats]) -> Floats:
        warm_blas()
        return by_rows(side[0], len(side[1]))

    both = Threads().map(profiles, [(of_voices, first.voices), (of_tests, first.tests)])
    return CohortProfiles(Cohort.of(cohort.table(cohort, ALL, ALL)), *both)
