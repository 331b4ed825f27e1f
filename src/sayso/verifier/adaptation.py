"""Teaching a voiceprint another device, from attempts that are known to be the person's.

Only the voice check learns. It needs sums over an attempt's speech, from which neither sound nor words can be had back.
The weights were chosen on `en-prompted` and `free`: see benchmarks/logins.py.
"""

from collections.abc import Sequence
from dataclasses import replace

from sayso.checks.takes import ANOTHER_PERSON
from sayso.checks.voice import VOICE, template_of
from sayso.diarisation.recurrence import less_known
from sayso.models.statistics import Statistics, stack
from sayso.recording import Recording
from sayso.results import BY_VOICE, Result
from sayso.systems.aligners.protocol import statistics_of
from sayso.systems.fused import Mode, Scorer
from sayso.verifier.model import Model
from sayso.voiceprint import EnrolledTake, Voiceprint

# Over the enrolment's weight: that of one lesson, and of any more together. So the enrolment always keeps half.
ONE, SEVERAL = 0.75, 1.0
STRETCH = 5  # The most that a lesson's seconds are multiplied by, so that a word or two cannot outweigh sentences.
ALIGNERS = "aligners"  # Where a lesson says what made each of its statistics, so that a later model can use them.


def can_adapt(result: Result) -> bool:
    """Whether an attempt failed by its voice alone, and may yet be the person's."""
    by_voice = result.decision == "reject" and result.reason in BY_VOICE
    return by_voice and result.score is not None and result.score >= ANOTHER_PERSON


def adaptation_take(
    model: Model, voiceprint: Voiceprint, recording: Recording, text: str | None = None
) -> EnrolledTake | None:
    """What a voiceprint could learn from an attempt, unless it is too poor to enrol. Verifying did most of the work."""
    account = model.who_speaks(less_known(recording, voiceprint))
    take, check = account.speech, model.voice_check
    if len(account.voices) != 1 or model.problem(take, False, enrolling=True):
        return None
    said, enrolled = model.words(text) or voiceprint.phrase, template_of(voiceprint)
    modes: set[Mode] = {"phrase"} if "phrase" in enrolled else enrolled.keys() & {"free"}  # As a search would use.
    modes |= {check.mode_for(model.claim(voiceprint, said))} if said else set()
    observed = {
        mode: {
            name: statistics_of(each.aligner, take, said) for name, each in check.fused_systems[mode].members.items()
        }
        for mode in sorted(modes)
    }
    aligners = {
        mode: {name: each.aligner.id for name, each in check.fused_systems[mode].members.items()} for mode in observed
    }
    observations, quality = {VOICE: observed, ALIGNERS: aligners}, take.quality
    codes = (take.whole or take).codes
    return EnrolledTake(
        (), quality.speech_seconds, False, observations, codes, quality.degradations, pitch_hz=quality.pitch_hz
    )


def is_compatible(model: Model, lesson: EnrolledTake) -> bool:
    """Tell whether a lesson that another model made can teach this one, as after a new fit of the same network."""
    theirs = {each for members in lesson.observations.get(ALIGNERS, {}).values() for each in members.values()}
    return any(
        each.aligner.id in theirs
        for fused_system in model.fused_systems.values()
        for each in fused_system.scorers.values()
    )


def adapted(model: Model, voiceprint: Voiceprint, lessons: Sequence[EnrolledTake]) -> Voiceprint:
    """A voiceprint fresh from `Model.enrol`, with these lessons. It is compact: to change it, start from that again."""
    if not lessons:
        return voiceprint
    each = (ONE if len(lessons) == 1 else SEVERAL) / len(lessons) * voiceprint.speech_seconds
    shares = [min(each / take.speech_seconds, STRETCH) for take in lessons]
    template = {mode: dict(enrolled) for mode, enrolled in template_of(voiceprint).items()}
    for mode, enrolled in template.items():
        for name, scorer in model.fused_systems[mode].members.items():
            own = [take.observations[VOICE][mode][name] for take in voiceprint.takes]
            learnt = [
                statistics.pooled(share)
                for take, share in zip(lessons, shares, strict=True)
                if (statistics := _statistics(take, mode, name, scorer)) is not None
            ]
            # The take that stands as a test against other people stays the enrolment's.
            enrolled[name] = scorer.enrol(stack(own + learnt))[:2] + enrolled[name][2:]
    added = (replace(take, words=voiceprint.takes[0].words, learnt=True) for take in lessons)
    takes, references = (*voiceprint.takes, *added), voiceprint.references | {VOICE: template}
    return replace(voiceprint, takes=takes, references=references).compact()


def _statistics(lesson: EnrolledTake, mode: Mode, name: str, scorer: Scorer) -> Statistics | None:
    """Return the lesson's statistics for one member of a fused system, if it has any that the same aligner made."""
    observed = lesson.observations[VOICE]
    if ALIGNERS not in lesson.observations:  # Format 2 did not say, so its lessons go only to the model that made them.
        return observed.get(mode, {}).get(name)
    made_by = lesson.observations[ALIGNERS].get(mode, {})
    return next((observed[mode][each] for each, aligner in made_by.items() if aligner == scorer.aligner.id), None)
