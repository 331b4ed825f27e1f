"""`train --vectors`: labelled embeddings in; a back end, its calibration and its thresholds out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Literal, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from sayso.arrays import Floats, Ints, distinct
from sayso.decision.quality import log_takes
from sayso.decision.tail import DEFAULT_FAR, FEWEST_SPEAKERS, strictest_rate
from sayso.errors import TrainingError
from sayso.evaluation import metrics
from sayso.lists import Utterance
from sayso.lists.paths import sample
from sayso.lists.vectors import Vectors
from sayso.models import plda
from sayso.models.discriminant import shrink
from sayso.models.speakers import means_and_deviations
from sayso.models.subspace import common_speaker_subspace
from sayso.models.supervectors import length_normalise
from sayso.models.whitening import train_whitening
from sayso.runtime.shards import grouped, spread
from sayso.scoring.normalisation import Cohort, Kind, Normaliser, unnormalised
from sayso.systems.embedding import BackEnd
from sayso.systems.vectors import VectorModel, sides_of, voices_of
from sayso.training import summary
from sayso.training.calibration.fitting import calibrate
from sayso.training.calibration.held_out import FEWEST_TARGET_SPEAKERS, HeldOut
from sayso.training.corpora.trials import SIMILAR_SHARE, enrolments_of, rounds_of_folds

Scoring = Literal["cosine", "plda", "fused"]

COHORT = 1000  # Recordings.
MOST_HELD, MOST_TESTS = 300, 8  # Of a fold's speakers, those who are tried; and of each one's recordings, the tests.
VOICE_DIRECTIONS = 3  # The leading directions among speakers, which hold gender, language and the like.
# PLDA trusts the directions in which the listed speakers happen to differ, and how far it should depends on the
# extractor. So these shares of shrinkage, beyond what the amount of data calls for, are tried on held-out speakers.
SHRINKAGES = (0.5, 0.0, 0.25, 0.75)
HALF_MOVED = 1  # The speakers at which a background's mean moves half of the way to theirs.


@dataclass(frozen=True)
class Labelled:
    """Recordings with their embeddings, of length 1, and their speakers by number."""

    recordings: Sequence[Utterance]
    embeddings: Floats
    speakers: Ints

    def __getitem__(self, rows: Ints | list[int]) -> "Labelled":
        return Labelled([self.recordings[row] for row in rows], self.embeddings[rows], self.speakers[rows])


def train_vector_model(
    vectors: Vectors,
    development: Sequence[Utterance],
    *,
    background: Sequence[Utterance] | VectorModel | None = None,
    scoring: Scoring = "fused",
    normalisation: Kind = "none",
    far: float = DEFAULT_FAR,
    seed: int = 0,
    skipped: list[str] | None = None,
) -> VectorModel:
    """Train a back end on the vectors that the lists name. The same vectors, lists and seed give the same model.

    background: other speakers, or a model of them. Its back end is adapted to `development`, which sets the thresholds.
    skipped: gets a line for each recording left out.
    """
    if scoring not in get_args(Scoring):
        raise TrainingError(f"unknown scoring {scoring!r}: choose from {', '.join(get_args(Scoring))}")
    names = ["cosine", "plda"] if scoring == "fused" else [scoring]
    skipped = [] if skipped is None else skipped
    data, strangers = _labelled(vectors, development, skipped), None
    if isinstance(background, VectorModel):
        background.check_size(data.embeddings)
        if not set(names) <= set(background.systems):
            raise TrainingError(f"the background model has one system: give --scoring {min(background.systems)}")
    elif background is not None:
        own = {each.speaker for each in development}
        if shared := sorted(own & {each.speaker for each in background}):
            skipped.append(f"the background's recordings of {sample(shared)}, who are in the development list too")
        background = [each for each in background if each.speaker not in own]
        strangers = _labelled(vectors, background, skipped, "the background")
        background = train_vector_model(vectors, background, scoring=scoring, normalisation=normalisation, seed=seed)

    def fit(part: Labelled, shrinkages: Sequence[float]) -> list[Normaliser]:
        """Fit the cosine if it is wanted, then any PLDA: the background's adapted, or one for each shrinkage."""
        if background:
            systems = [_adapted(background.systems[name], part) for name in names]
        else:
            systems = _learnt(part, "cosine" in names, shrinkages if "plda" in names else ())
        return [_normaliser(system, normalisation, part, strangers) for system in systems]

    with threadpool_limits(1):
        places = _voice_positions(data)
        folds = []
        for held in (fold for each in rounds_of_folds(data.recordings, seed) for fold in each):
            is_held = np.array([each.speaker in held for each in data.recordings])
            folds.append(
                _held_out(fit(data[np.flatnonzero(~is_held)], SHRINKAGES), data[np.flatnonzero(is_held)], places)
            )
        trials = HeldOut.joined(folds)
        last = len(names) - 1
        best = _best(trials, trials.scores[:, last:])
        trials = replace(trials, scores=trials.scores[:, [*range(last), last + best]])
        prior = background.rule if background else None
        # The two count alike. Held-out speakers come from the list's own corpus, so a fit would favour PLDA too much.
        shares = 1 / np.maximum(trials.scores[~trials.is_target].std(axis=0), 1e-9)
        fusion, rule, error_estimate = calibrate(trials, shares, "fixed", prior, far)
        origin = {
            "sayso": version("sayso"),
            "seed": seed,
            "background": background.id if background else "none",
            "recordings": len(data.recordings),
            "speakers": len(places),
            "sessions_named": any(each.session for each in development),
            "outlook": {"free": error_estimate},
        }
        return VectorModel(dict(zip(names, fit(data, [SHRINKAGES[best]]), strict=True)), fusion, rule, far, origin)


def facts(model: VectorModel) -> dict[str, Any]:
    return {
        "id": model.id,
        "vectors": model.size,
        "systems": dict(zip(model.systems, model.fusion.shares(), strict=True)),
        "normalisation": next(iter(model.normalisers.values())).kind,
        "far": model.default_far,
        "strictest_far": strictest_rate(model.rule.nontargets.pairs),
        **model.origin,
    }


def description(model: VectorModel) -> list[str]:
    """Return lines that say what the model is, and the error rates to expect of it."""
    known = facts(model)
    lines = [
        "Model {id}, for vectors of {vectors} numbers, trained by Sayso {sayso} with seed {seed}".format(**known),
        "List: {recordings} recordings of {speakers} speakers. Background: {background}".format(**known),
        "Systems: " + ", ".join(f"{name} {weight:.2f}" for name, weight in known["systems"].items()),
        f"Normalisation: {known['normalisation']}. Words are not checked.",
    ]
    if not known["sessions_named"]:
        lines.append("No sessions were named, so each recording counted as one. That may understate false rejects.")
    return lines + summary.error_lines(known["outlook"], known["strictest_far"])


def _labelled(vectors: Vectors, listed: Sequence[Utterance], skipped: list[str], title: str = "the list") -> Labelled:
    """Return the recordings that have a vector, each once. With no sessions named, each is a session, as in Kaldi."""
    names, named = [str(each.clip.source) for each in listed], any(each.session for each in listed)
    kept: dict[int, tuple[int, Utterance]] = {}
    for name, row, each in zip(names, vectors.rows(names).tolist(), listed, strict=True):
        if row < 0:
            skipped.append(f"{name!r}: it has no usable vector")
        elif (content := int(vectors.contents[row])) in kept:
            skipped.append(f"{name!r}: it repeats {kept[content][1].clip.source!r}")
        else:
            kept[content] = row, each if named else replace(each, session=name)
    people, speakers = distinct(each.speaker for _, each in kept.values())
    if len(people) < FEWEST_SPEAKERS:
        raise TrainingError(f"training needs {FEWEST_SPEAKERS} speakers with vectors, and {title} has {len(people)}")
    rows, recordings = zip(*kept.values(), strict=True)
    return Labelled(recordings, vectors.units[list(rows)], speakers)


def _learnt(data: Labelled, with_cosine: bool, shrinkages: Sequence[float]) -> list[BackEnd]:
    cosine = BackEnd(train_whitening(data.embeddings, data.speakers, common=0))
    learnt = plda.train_plda(cosine.compensate(data.embeddings), data.speakers)
    shrunk = [plda.Plda(learnt.mean, shrink(learnt.between, 0, s), shrink(learnt.within, 0, s)) for s in shrinkages]
    return [cosine] * with_cosine + [replace(cosine, plda=each) for each in shrunk]


def _adapted(system: BackEnd, data: Labelled) -> BackEnd:
    """Return the back end centred on these speakers, with PLDA's covariances moved towards theirs."""
    moved = system.centred_on(means_and_deviations(data.embeddings, data.speakers)[0], HALF_MOVED)
    if system.plda is None:
        return moved
    return replace(moved, plda=plda.adapt(system.plda, moved.compensate(data.embeddings), data.speakers))


def _best(trials: HeldOut, candidates: Floats) -> int:
    """Return the column that best separates impostors from targets of another session, or 0 if those are too few."""
    if trials.speakers(trials.other_day) < FEWEST_TARGET_SPEAKERS:
        return 0
    return int(np.argmin([metrics.min_cllr(each[trials.other_day], each[~trials.is_target]) for each in candidates.T]))


def _normaliser(system: BackEnd, kind: Kind, data: Labelled, strangers: Labelled | None) -> Normaliser:
    """Return a normaliser whose cohort is drawn evenly from both lists. Rnorm's background is the cohort's mean."""
    if kind == "none":
        return unnormalised(system)
    lists = [data, strangers] if strangers else [data]
    drawn = [each[spread(range(len(each.speakers)), COHORT // len(lists))] for each in lists]
    members = np.concatenate([each.embeddings for each in drawn])
    speakers = tuple(f"{n}-{speaker}" for n, each in enumerate(drawn) for speaker in each.speakers)
    mean = system.compensate(members).mean(axis=0, keepdims=True)
    pooled = system.plda.enrolment_vectors(mean) if system.plda else length_normalise(mean)
    sides = system.enrolment_vectors(members), system.test_vectors(members)
    return Normaliser(system, Cohort(*sides, speakers, speakers, pooled), kind)


def _voice_positions(data: Labelled) -> Floats:
    """Return a point for each speaker, in a space where similar voices lie near each other."""
    means, _ = means_and_deviations(data.embeddings, data.speakers)
    return means @ common_speaker_subspace(means, VOICE_DIRECTIONS).T


def _held_out(normalisers: Sequence[Normaliser], held: Labelled, places: Floats) -> HeldOut:
    """Return the trials among speakers whom the fit left out: targets, and impostors with similar voices."""
    people = spread(list(grouped(range(len(held.speakers)), lambda row: held.speakers[row]).values()), MOST_HELD)
    enrolments = [takes for rows in people for takes in enrolments_of(rows, held.recordings)]
    tests = np.array([row for rows in people for row in spread(rows, MOST_TESTS)])
    firsts = [takes[0] for takes in enrolments]
    enrolled, tested = held.speakers[firsts], held.speakers[tests]
    sessions, lines = (distinct(getattr(each, name) for each in held.recordings)[1] for name in ("session", "line"))

    is_target = enrolled[:, None] == tested
    distances = np.square(places[enrolled, None] - places[tested]).sum(axis=2)
    similar = distances <= np.quantile(distances[~is_target], SIMILAR_SHARE)
    heard = np.array([np.isin(tests, takes) for takes in enrolments])
    other_day = is_target & ~np.array([np.isin(sessions[tests], sessions[takes]) for takes in enrolments])
    voice_of, test_of = np.nonzero((is_target | similar) & ~heard)

    voices, takes = voices_of(held.embeddings, enrolments), np.array([len(each) for each in enrolments])
    scores = [each.scores(voice_of, test_of) for each in sides_of(normalisers, voices, held.embeddings[tests])]
    return HeldOut(
        scores=np.column_stack(scores).astype(np.float64),
        measures={"takes": log_takes(takes)[voice_of]},
        enrolled=enrolled[voice_of],
        tested=tested[test_of],
        other_day=other_day[voice_of, test_of],
        as_recorded=np.ones(len(voice_of), bool),
        same_line=lines[firsts][voice_of] == lines[tests][test_of],
    )
