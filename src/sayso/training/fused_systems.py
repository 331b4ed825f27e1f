"""A fused system from its estimators: fusion and calibration come from speakers that each fit left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np

from sayso.arrays import Floats
from sayso.decision.nontargets import NonTargetModel
from sayso.decision.quality import Qualities, measures
from sayso.decision.tail import FEWEST_SPEAKERS
from sayso.errors import TrainingError
from sayso.models.statistics import Statistics, stack
from sayso.scoring.normalisation import Normaliser, unnormalised
from sayso.systems.aligners.timbre import TimbreAligner
from sayso.systems.aligners.ubm import UbmAligner
from sayso.systems.estimator import Estimator, Held, Settings
from sayso.systems.fused import OVERLAP, FusedSystem, Mode, Scorer
from sayso.systems.phonetic_overlap import PhoneticOverlap
from sayso.systems.protocol import System
from sayso.training.calibration.error_estimate import ErrorEstimate
from sayso.training.calibration.fitting import calibrate
from sayso.training.calibration.held_out import HeldOut
from sayso.training.cohorts import fit_with_cohorts
from sayso.training.corpora.corpus import Item
from sayso.training.corpora.trials import FoldTrials, rounds_of_folds, trials_among
from sayso.training.estimators.data import TrainingData
from sayso.training.parts.settings import Options
from sayso.verifier import BUNDLED, load


@dataclass(frozen=True)
class Fold:
    """The rows of the speakers held out, and the trials among those rows."""

    rows: list[int]
    trials: FoldTrials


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
    folds = [_fold(held, items, mode) for folds in rounds for held in folds]
    shares = _prior_weights(members, data.recipe)
    overlap_scorer = _overlap_scorer(members) if data.recipe.phrase_check else None
    members = members | ({OVERLAP: overlap_scorer} if overlap_scorer else {})
    scorers, columns = {}, []
    for name, member in data.work.progress(members.items(), f"Held-out trials ({mode})", len(members)):
        statistics = data.gather(member.aligner, items)
        if isinstance(member, Scorer):
            scorers[name], normalisers = member, [member.normaliser] * len(folds)
        else:
            scorers[name], normalisers = fit_with_cohorts(name, member, data, statistics, rounds)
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


def _fold(held: Held, items: Sequence[Item], mode: Mode) -> Fold:
    rows = [row for row, item in enumerate(items) if item.speaker in held]
    return Fold(rows, trials_among([items[row] for row in rows], mode))


def _scores(pair: tuple[Fold, Normaliser], statistics: Statistics) -> Floats:
    fold, normaliser = pair
    system, trials, own = cast(System, normaliser.system), fold.trials, statistics[fold.rows]
    voices = system.enrolment_vectors(stack([own[takes].pooled() for takes in trials.enrolments]))
    tests = system.test_vectors(own)
    return normaliser.scores(voices, normaliser.of_enrolments(voices), tests, trials.voice_of, trials.test_of)


def _held_out(scores: Floats, overlap: Floats, folds: list[Fold], items: Sequence[Item]) -> HeldOut:
    numbers = {speaker: n for n, speaker in enumerate(dict.fromkeys(item.speaker for item in items))}
    speakers, speeds = np.array([numbers[item.speaker] for item in items]), np.array([item.speed for item in items])
    tests = Qualities.stack([Qualities.of(item.quality) for item in items])
    enrolments = [np.array(fold.rows)[takes] for fold in folds for takes in fold.trials.enrolments]
    voices = Qualities.stack([tests[takes].pooled() for takes in enrolments])
    starts = np.cumsum([0, *(len(fold.trials.enrolments) for fold in folds)])
    voice_of = np.concatenate([start + fold.trials.voice_of for start, fold in zip(starts, folds, strict=False)])
    test = np.concatenate([np.array(fold.rows)[fold.trials.test_of] for fold in folds])
    first = np.array([takes[0] for takes in enrolments])[voice_of]
    lines = np.array([item.line for item in items])
    return HeldOut(
        scores=scores.astype(np.float64),
        measures=measures(voices, tests, voice_of, test, overlap),
        enrolled=speakers[first],
        tested=speakers[test],
        other_day=np.concatenate([fold.trials.other_day for fold in folds]),
        as_recorded=speeds[test] == 1,
        same_line=lines[first] == lines[test],
    )
