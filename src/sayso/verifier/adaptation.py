"""Supervised adaptation of a voiceprint to another device, from attempts that are known to be the person's.

Only the voice check adapts. It needs sums over an attempt's speech, from which neither sound nor words can be had back.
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

# The weight of one adaptation take, and of several together, over the enrolment's. So the enrolment keeps half.
ONE, SEVERAL = 0.75, 1.0
STRETCH = 5  # The most that a take's seconds are multiplied by, so that a word or two cannot outweigh sentences.
ALIGNERS = "aligners"  # Where a take says what made each of its statistics, so that a later model can use them.


def can_adapt(result: Result) -> bool:
    """Tell whether an attempt failed by its voice alone, and may yet be the person's."""
    by_voice = result.decision == "reject" and result.reason in BY_VOICE
    return by_voice and result.score is not None and result.score >= ANOTHER_PERSON


def adaptation_take(
    model: Model, voiceprint: Voiceprint, recording: Recording, text: str | None = None
) -> EnrolledTake | None:
    """Return what a voiceprint could learn from an attempt, or None if the attempt is too poor to enrol."""
    account = model.who_speaks(less_known(recording, voiceprint))
    take, check = account.speech, model.voice_check
    if len(account.voices) != 1 or model.problem(take, False, enrolling=True):
        return None
    said, enrolled = model.words(text) or voiceprint.phrase, template_of(voiceprint)
    modes: set[Mode] = {"phrase"} if "phrase" in enrolled else enrolled.keys() & {"free"}  # As a search would use.
    modes |= {check.mode_for(model.claim(voiceprint, said))} if said else set()
    aligners = {mode: {n: s.aligner for n, s in check.fused_systems[mode].members.items()} for mode in sorted(modes)}
    observed = {mode: {n: statistics_of(a, take, said) for n, a in own.items()} for mode, own in aligners.items()}
    made_by = {mode: {name: aligner.id for name, aligner in own.items()} for mode, own in aligners.items()}
    observations, quality = {VOICE: observed, ALIGNERS: made_by}, take.quality
    codes = (take.whole or take).codes
    return EnrolledTake(
        (), quality.speech_seconds, False, observations, codes, quality.degradations, pitch_hz=quality.pitch_hz
    )


def is_compatible(model: Model, take: EnrolledTake) -> bool:
    """Tell whether an adaptation take that another model made suits this one, as after pulling again."""
    theirs = {each for members in take.observations.get(ALIGNERS, {}).values() for each in members.values()}
    return any(scorer.aligner.id in theirs for each in model.fused_systems.values() for scorer in each.scorers.values())


def adapted(model: Model, voiceprint: Voiceprint, takes: Sequence[EnrolledTake]) -> Voiceprint:
    """Return a newly enrolled voiceprint with these adaptation takes. It is compact, so cannot be adapted again."""
    if not takes:
        return voiceprint
    each = (ONE if len(takes) == 1 else SEVERAL) / len(takes) * voiceprint.speech_seconds
    shares = [min(each / take.speech_seconds, STRETCH) for take in takes]
    template = {mode: dict(enrolled) for mode, enrolled in template_of(voiceprint).items()}
    for mode, enrolled in template.items():
        for name, scorer in model.fused_systems[mode].members.items():
            own = [take.observations[VOICE][mode][name] for take in voiceprint.takes]
            learnt = [
                statistics.pooled(share)
                for take, share in zip(takes, shares, strict=True)
                if (statistics := _statistics(take, mode, name, scorer)) is not None
            ]
            # The take that stands as a test against other people stays the enrolment's.
            enrolled[name] = scorer.enrol(stack(own + learnt))[:2] + enrolled[name][2:]
    added = (replace(take, words=voiceprint.takes[0].words, learnt=True) for take in takes)
    templates = voiceprint.references | {VOICE: template}
    return replace(voiceprint, takes=(*voiceprint.takes, *added), references=templates).compact()


def _statistics(take: EnrolledTake, mode: Mode, name: str, scorer: Scorer) -> Statistics | None:
    """Return the take's statistics for one member of a fused system, if it has any that the same aligner made."""
    observed = take.observations[VOICE]
    if ALIGNERS not in take.observations:  # Format 2 did not say, so its takes go only to the model that made them.
        return observed.get(mode, {}).get(name)
    made_by = take.observations[ALIGNERS].get(mode, {})
    return next((observed[mode][each] for each, aligner in made_by.items() if aligner == scorer.aligner.id), None)
