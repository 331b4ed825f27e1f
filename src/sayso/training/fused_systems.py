"""Training a fused system. Its cohorts, fusion and decision rule come from speakers that each fit left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats, distinct
from sayso.decision.nontargets import NonTargetModel
from sayso.decision.quality import Qualities, measures
from sayso.decision.tail import FEWEST_SPEAKERS
from sayso.errors import TrainingError
from sayso.models.statistics import Statistics, stack
from sayso.scoring.normalisation import Cohort, Normaliser, unnormalised
from sayso.systems.aligners.protocol import UbmAligner
from sayso.systems.aligners.timbre import TimbreAligner
from sayso.systems.estimator import Estimator, Held, Settings
from sayso.systems.fused import OVERLAP, FusedSystem, Mode, PhoneticOverlap, Scorer
from sayso.systems.gendered import GenderedSystem
from sayso.systems.protocol import System
from sayso.training.calibration.fitting import calibrate
from sayso.training.calibration.held_out import ErrorEstimate, HeldOut
from sayso.training.corpora import sampling
from sayso.training.corpora.corpus import DEVELOPMENT, Item
from sayso.training.corpora.trials import Fold, rounds_of_folds, trials_among
from sayso.training.estimators.data import TrainingData
from sayso.training.parts.settings import Options
from sayso.verifier import BUNDLED, load

EXTRA_FOLDS = 3


def train_fused_system(
    mode: Mode, members: dict[str, Estimator | Scorer], data: TrainingData, prior: FusedSystem | None, far: float
) -> tuple[FusedSystem, ErrorEstimate]:
    """Train one mode's fused system from estimators, or from scorers that never saw the held-out speakers."""
    items = data.voices(data.held_out)
    if (count := len({item.speaker for item in items})) < FEWEST_SPEAKERS:
        raise TrainingError(
            f"setting a threshold needs {FEWEST_SPEAKERS} development speakers with usable recordings, "
            f"and {data.lists[data.held_out].name} has {count}"
        )
    fitted = any(isinstance(member, Estimator) for member in members.values())
    rounds = rounds_of_folds(items, data.seed) if fitted else [[frozenset(item.speaker for item in items)]]
    folds = [trials_among(held, items, mode) for folds in rounds for held in folds]
    shares = _prior_weights(members, data.recipe)
    overlap_scorer = _overlap_scorer(members) if data.recipe.phrase_check else None
    members = members | ({OVERLAP: overlap_scorer} if overlap_scorer else {})
    scorers, columns = {}, []
    for name, member in data.work.progress(members.items(), f"Held-out trials ({mode})", len(members)):
        statistics = data.gather(member.aligner, items)
        if isinstance(member, Scorer):
            scorers[name], normalisers = member, [member.normaliser] * len(folds)
        else:
            scorers[name], normalisers = _fit_with_cohorts(name, member, data, statistics, rounds)
        pairs = list(zip(folds, normalisers, strict=True))
        columns.append(np.concatenate(list(data.work.threads.map(_scores, pairs, statistics))))
    overlap = columns.pop() if scorers.pop(OVERLAP, None) else np.zeros(len(columns[0]))
    held_out = _held_out(np.column_stack(columns), overlap, folds, items)
    known, effects = (prior.rule, None) if prior else (None, known_effects("free"))
    fusion, rule, error_estimate = calibrate(held_out, shares, data.recipe.fusion, known, far, effects)
    return FusedSystem(scorers, fusion, rule, overlap_scorer), error_estimate


@cache
def known_effects(mode: Mode) -> NonTargetModel:
    """Return how the quality measures move strangers' scores under the bundled model.

    A development list seldom has hum, music or lost packets, so it cannot teach that. It lends no pairs of speakers.
    """
    return replace(load(BUNDLED).fused_systems[mode].rule.nontargets, pairs=0)


def _prior_weights(members: dict[str, Estimator | Scorer], recipe: Options) -> Floats:
    """Return each member's share of the fusion before any data. A finished scorer counts as 1."""
    specs = [recipe.systems[name] if isinstance(member, Estimator) else Settings() for name, member in members.items()]
    others = sum(spec.weight for spec in specs if not spec.pretrained) or 1.0
    return np.array([spec.weight * (others if spec.pretrained else 1) for spec in specs])


def _overlap_scorer(members: dict[str, Estimator | Scorer]) -> Scorer | None:
    for member in members.values():
        if isinstance(member.aligner, TimbreAligner | UbmAligner):
            return Scorer(member.aligner, unnormalised(PhoneticOverlap(member.aligner.gmm.weights)))
    return None


def _scores(pair: tuple[Fold, Normaliser], statistics: Statistics) -> Floats:
    fold, normaliser = pair
    system, own = cast(System, normaliser.system), statistics[fold.rows]
    voices = system.enrolment_vectors(stack([own[takes].pooled() for takes in fold.enrolments]))
    tests = system.test_vectors(own)
    return normaliser.scores(voices, normaliser.of_enrolments(voices), tests, fold.voice_of, fold.test_of)


def _held_out(scores: Floats, overlap: Floats, folds: list[Fold], items: Sequence[Item]) -> HeldOut:
    speakers, speeds = distinct(item.speaker for item in items)[1], np.array([item.speed for item in items])
    tests = Qualities.stack([Qualities.of(item.quality) for item in items])
    enrolments = [np.array(fold.rows)[takes] for fold in folds for takes in fold.enrolments]
    voices = Qualities.stack([tests[takes].pooled() for takes in enrolments])
    starts = np.cumsum([0, *(len(fold.enrolments) for fold in folds)])
    voice_of = np.concatenate([start + fold.voice_of for start, fold in zip(starts, folds, strict=False)])
    test = np.concatenate([np.array(fold.rows)[fold.test_of] for fold in folds])
    first = np.array([takes[0] for takes in enrolments])[voice_of]
    lines = np.array([item.line for item in items])
    return HeldOut(
        scores=scores.astype(np.float64),
        measures=measures(voices, tests, voice_of, test, overlap),
        enrolled=speakers[first],
        tested=speakers[test],
        other_day=np.concatenate([fold.other_day for fold in folds]),
        as_recorded=speeds[test] == 1,
        same_line=lines[first] == lines[test],
    )


def _fit_with_cohorts(
    name: str, estimator: Estimator, data: TrainingData, statistics: Statistics, rounds: list[list[Held]]
) -> tuple[Scorer, list[Normaliser]]:
    """Return the finished scorer, and each fold's normaliser, whose cohort leaves that fold's speakers out.

    statistics: those of the list that is held out, whose speakers each of the `rounds` parts into folds.
    """
    recipe, threads, tested = data.recipe, data.work.threads, data.held_out
    source = tested if recipe.cohort == DEVELOPMENT else recipe.cohort
    pool = data.voices(source)
    members = sampling.cohort_of(pool, recipe.cohort_size)
    place = {item: row for row, item in enumerate(pool)}
    heard = (statistics if source == tested else data.gather(estimator.aligner, pool))[[place[i] for i in members]]
    speakers = np.array([item.speaker for item in members])
    helds: list[Held] = [frozenset(), *(held for folds in rounds for held in folds)]
    systems = dict(zip(helds, threads.map(estimator.fit, helds), strict=True))
    shared = None if estimator.own_cohort else _unheard(estimator, data, systems, rounds[0], heard, speakers)
    background = data.background.pooled() if estimator.aligner is data.background.parts.get("aligner") else None

    def normaliser(held: Held) -> Normaliser:
        system, rows = systems[held], np.flatnonzero(~np.isin(speakers, list(held)))
        sides = [side[rows] for side in shared] if shared else [system.test_vectors(heard[rows])] * 2
        names, vector = tuple(speakers[rows].tolist()), _background_vector(system, background, heard)
        cohort = Cohort(sides[0].astype(np.float16), sides[1].astype(np.float16), names, names, vector)
        return Normaliser(system, cohort, recipe.systems[name].normalisation or recipe.normalisation, recipe.top)

    whole, *folds = threads.map(normaliser, helds)
    # A model keeps no names: a cohort needs only to know which of its rows share a speaker.
    numbers = tuple(map(str, np.unique(speakers, return_inverse=True)[1]))
    cohort = replace(whole.cohort, enrolment_speakers=numbers, test_speakers=numbers).compact()
    return Scorer(estimator.aligner, replace(whole, cohort=cohort)), folds


def _unheard(
    estimator: Estimator,
    data: TrainingData,
    systems: dict[Held, System],
    folds: Sequence[Held],
    cohort: Statistics,
    speakers: NDArray[np.str_],
) -> tuple[Floats, Floats]:
    """Return the cohort's enrolment and test vectors, each from a fit that left its speaker out.

    Cohort speakers who are in none of the `folds` get folds of their own.
    """
    others = sorted(set(speakers).difference(*folds))
    extra = [frozenset(others[n::EXTRA_FOLDS]) for n in range(min(EXTRA_FOLDS, len(others)))]
    fits = [*(systems[held] for held in folds), *data.work.threads.map(estimator.fit, extra)]
    whole = systems[frozenset()]
    voices, tests = whole.enrolment_vectors(cohort), whole.test_vectors(cohort)
    for held, system in zip([*folds, *extra], fits, strict=True):
        if system is not whole and len(rows := np.flatnonzero(np.isin(speakers, list(held)))):
            voices[rows], tests[rows] = system.enrolment_vectors(cohort[rows]), system.test_vectors(cohort[rows])
    return voices, tests


def _background_vector(system: System, background: Statistics | None, cohort: Statistics) -> Floats:
    """Return Rnorm's background vector. The cohort stands in for a background that this aligner has not seen."""
    if background is not None and isinstance(system, GenderedSystem):
        return system.background_vector(background)
    return system.enrolment_vectors(cohort.pooled() if background is None else background)
