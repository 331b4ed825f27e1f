"""An estimator fitted whole and without each fold, with the cohort that normalises each fit's scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats
from sayso.models.statistics import Statistics
from sayso.scoring.normalisation import Cohort, Normaliser
from sayso.systems.estimator import Estimator, Held
from sayso.systems.fused import Scorer
from sayso.systems.gendered import GenderedSystem
from sayso.systems.protocol import System
from sayso.training.corpora import sampling
from sayso.training.corpora.corpus import DEVELOPMENT
from sayso.training.estimators.data import TrainingData

EXTRA_FOLDS = 3


def fit_with_cohorts(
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
    background = _background(estimator, data)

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


def _background(estimator: Estimator, data: TrainingData) -> Statistics | None:
    """Return the background's pooled statistics, if they are of this aligner."""
    return data.background.pooled() if estimator.aligner is data.background.parts.get("aligner") else None


def _background_vector(system: System, background: Statistics | None, cohort: Statistics) -> Floats:
    """Return Rnorm's background vector. The cohort stands in for a background that this aligner has not seen."""
    if background is not None and isinstance(system, GenderedSystem):
        return system.background_vector(background)
    return system.enrolment_vectors(cohort.pooled() if background is None else background)
