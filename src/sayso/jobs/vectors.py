"""Scoring a trial list from vectors. Each is prepared once, and a trial is then a few dot products."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.checks.peers import FEWEST_PEERS, MOST_PEERS
from sayso.checks.voice import Judged, VoiceEvidence
from sayso.decision import Verdicts, decide
from sayso.evaluation.rates import LOWEST_FAR, RATES, lowest_far
from sayso.jobs.scoring import columns_of
from sayso.lists import Coded, Take, Trials
from sayso.lists.vectors import NO_VECTOR, Vectors
from sayso.models.supervectors import length_normalise
from sayso.runtime.runner import Threads
from sayso.runtime.shards import spread
from sayso.scoring import neighbours
from sayso.scoring.neighbours import Scatter
from sayso.systems.vectors import Sides, VectorModel, by_rows, paired_products, terms_of, voices_of

BLOCK = 1 << 19  # Trials at a time.
ALL = slice(None)


@dataclass(frozen=True)
class Others:
    """The other people enrolled. A voice's profile times a test's is what a stranger should score in their trial."""

    voices: Floats
    tests: Floats
    scatter: Scatter


@dataclass(frozen=True)
class Prepared:
    """Everything that a block of trials needs. terms: each voice's conditions."""

    model: VectorModel
    sides: list[Sides]
    terms: Floats
    others: Others | None

    def judge(self, voice_of: Ints, test_of: Ints, far: float) -> Verdicts:
        calibration, others = self.model.calibration, self.others
        columns = [each.scores(voice_of, test_of) for each in self.sides]
        standardised, terms = calibration.standardise(np.column_stack(columns)), self.terms.take(voice_of, 0)
        allowance = calibration.allowance(self.terms, 0.0)[voice_of]
        expected = paired_products(others.voices, others.tests, voice_of, test_of) if others else standardised

        def decided(rows: Ints | slice, rate: float) -> Verdicts:
            judged = Judged(calibration, ALL, (expected[rows], others.scatter) if others else None)
            return decide(VoiceEvidence(standardised[rows], allowance[rows], terms[rows], [judged]), [], rate)

        verdicts, lowest = decided(ALL, far), np.full(len(voice_of), np.nan, np.float32)
        near = np.flatnonzero(decided(ALL, max(RATES)).outcome_of == 0)
        strictest = calibration.impostors.strictest
        lowest[near] = lowest_far(lambda rate: decided(near, rate).outcome_of == 0, strictest, len(near))
        verdicts.columns |= {**dict(zip(self.model.normalisers, columns, strict=True)), LOWEST_FAR: lowest}
        return verdicts


def score_vectors(
    model: VectorModel | None,
    vectors: Vectors,
    enrolments: Mapping[str, Sequence[Take]],
    trials: Trials,
    *,
    far: float | None = None,
    as_store: bool = True,
) -> dict[str, Floats | Coded]:
    """The columns that a score list adds to the trial list. With no model, that is the plain cosine alone.

    The lists were read for their names only. A trial that lacks a vector gets NaN, `retry` and the reason.
    as_store: let the enrolled people raise each other's thresholds, where they score higher than strangers should.
    """
    listed = [enrolments[name] for name in trials.models]
    found = iter(vectors.rows([str(take.clip.source) for takes in listed for take in takes]).tolist())
    takes = [[row for _ in own if (row := next(found)) >= 0] for own in listed]
    test_rows = vectors.rows([str(take.clip.source) for take in trials.tests])
    voices, tests = voices_of(vectors.units, [rows or [0] for rows in takes]), vectors.units[test_rows]
    unenrolled = np.array([not rows for rows in takes])[trials.model_index]
    untested = (test_rows < 0)[trials.test_index]
    blocks = [slice(start, start + BLOCK) for start in range(0, len(trials), BLOCK)]

    if model is None:
        voices = length_normalise(voices)
        parts = [paired_products(voices, tests, trials.model_index[each], trials.test_index[each]) for each in blocks]
        return {"score": np.where(unenrolled | untested, np.nan, np.concatenate(parts))}

    model.check_size(vectors.values)
    sides = [Sides.of(each, voices, tests) for each in model.normalisers.values()]
    others = _others(model, vectors, takes, sides) if as_store else None
    prepared = Prepared(model, sides, terms_of(np.array([len(rows) for rows in takes])), others)
    rate, verdicts = model.default_far if far is None else far, Verdicts.blank(len(trials))
    judged = Threads().map(lambda each: prepared.judge(trials.model_index[each], trials.test_index[each], rate), blocks)
    for block, part in zip(blocks, judged, strict=True):
        verdicts.put(np.arange(*block.indices(len(trials))), part)
    for rows, reason in ((untested, NO_VECTOR), (unenrolled, f"enrolment_{NO_VECTOR}")):
        verdicts.mark(rows, ("retry", reason))
    for column in verdicts.columns.values():
        column[unenrolled | untested] = np.nan
    return columns_of(verdicts)


def _others(model: VectorModel, vectors: Vectors, takes: Sequence[list[int]], sides: Sequence[Sides]) -> Others | None:
    """A back end learnt on one kind of audio finds everybody alike in another, and only they can show by how much."""
    people = spread(list({rows[0]: rows for rows in takes if rows}.values()), MOST_PEERS)
    if len(people) < FEWEST_PEERS:
        return None
    voices, tests = voices_of(vectors.units, people), vectors.units[[rows[0] for rows in people]]
    peers = [Sides.of(each, voices, tests) for each in model.normalisers.values()]

    def table(enrolled: Sequence[Sides], tested: Sequence[Sides], rows: Ints | slice, columns: Ints | slice) -> Floats:
        scores = [one.against(other, rows, columns) for one, other in zip(enrolled, tested, strict=True)]
        return model.calibration.standardise(np.stack(scores, axis=-1))

    def profiles(of: Sequence[Sides]) -> tuple[Floats, Floats]:
        return (
            by_rows(lambda rows: np.hstack(_profile(table(of, peers, rows, ALL))), np.arange(len(of[0].voices))),
            by_rows(lambda rows: np.hstack(_profile(table(peers, of, ALL, rows).T)[::-1]), np.arange(len(of[0].tests))),
        )

    pairs, (rows, columns) = ~np.eye(len(people), dtype=bool), profiles(peers)
    scatter = Scatter.of(table(peers, peers, ALL, ALL)[pairs], (rows @ columns.T)[pairs], len(people))
    return Others(*profiles(sides), scatter)


def _profile(scores: Floats) -> tuple[Floats, Floats]:
    """From one side's scores against the people: weights on the nearest, and the scores.

    Each side's weights times the other's scores add up to `neighbours.expected`, with a mean in place of its slow
    median. Nothing says which people are a side's own speaker, so its highest few scores are cut down instead.
    """
    people = scores.shape[1]
    own, count = 1 + people // 16, neighbours.nearest_of(people)
    nearest, weights = np.argsort(-scores, axis=1)[:, own : own + count], np.zeros_like(scores)
    np.put_along_axis(weights, nearest, 1 / (2 * count), axis=1)
    return weights, np.minimum(scores, np.take_along_axis(scores, nearest[:, :1], axis=1))
