"""Teaching a voiceprint another device, from attempts that are known to be the person's.

Only the voice check learns. It needs sums over an attempt's speech, from which neither sound nor words can be had back.
The weights were chosen on `en-prompted` and `free`: see benchmarks/logins.py.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from sayso.checks.voice import VOICE, reference_of
from sayso.models.statistics import stack
from sayso.recording import Recording
from sayso.recurrence import less_known
from sayso.results import BY_VOICE, Result
from sayso.systems.panel import Mode
from sayso.systems.protocol import statistics_of
from sayso.verifier import Model
from sayso.voiceprint import EnrolledTake, Voiceprint

# Over the enrolment's weight: that of one lesson, and of any more together. So the enrolment always keeps half.
ONE, SEVERAL = 0.75, 1.0
STRETCH = 5  # The most that a lesson's seconds are multiplied by, so that a word or two cannot outweigh sentences.
ANOTHER_PERSON = -math.log(100)  # The score under which an attempt teaches nothing, whoever vouches for it.


def teaches(result: Result) -> bool:
    """Whether an attempt failed by its voice alone, and may yet be the person's."""
    by_voice = result.decision == "reject" and result.reason in BY_VOICE
    return by_voice and result.score is not None and result.score >= ANOTHER_PERSON


def lesson(model: Model, voiceprint: Voiceprint, recording: Recording, text: str | None = None) -> EnrolledTake | None:
    """What a voiceprint could learn from an attempt, unless it is too poor to enrol. Verifying did most of the work."""
    take, check = less_known(recording, voiceprint), model.voice_check
    if model.problem(take, False, enrolling=True):
        return None
    said, enrolled = model.words(text) or voiceprint.phrase, reference_of(voiceprint)
    modes: set[Mode] = {"phrase"} if "phrase" in enrolled else enrolled.keys() & {"free"}  # As a search would use.
    modes |= {check.panel_for(model.claim(voiceprint, said))} if said else set()
    observed = {
        mode: {name: statistics_of(each.aligner, take, said) for name, each in check.panels[mode].members.items()}
        for mode in sorted(modes)
    }
    kept = (take.whole or take).codes, take.quality.flaws
    return EnrolledTake((), take.quality.speech_seconds, False, {VOICE: observed}, *kept)


def taught(model: Model, voiceprint: Voiceprint, lessons: Sequence[EnrolledTake]) -> Voiceprint:
    """A voiceprint fresh from `Model.enrol`, with these lessons. It is compact: to change it, start from that again."""
    if not lessons:
        return voiceprint
    each = (ONE if len(lessons) == 1 else SEVERAL) / len(lessons) * voiceprint.speech_seconds
    shares = [min(each / take.speech_seconds, STRETCH) for take in lessons]
    reference = {mode: dict(enrolled) for mode, enrolled in reference_of(voiceprint).items()}
    for mode, enrolled in reference.items():
        for name, scorer in model.panels[mode].members.items():
            own = [take.observations[VOICE][mode][name] for take in voiceprint.takes]
            learnt = [
                observed[mode][name].pooled(share)
                for take, share in zip(lessons, shares, strict=True)
                if mode in (observed := take.observations[VOICE])
            ]
            # The take that stands as a test against other people stays the enrolment's.
            enrolled[name] = scorer.enrol(stack(own + learnt))[:2] + enrolled[name][2:]
    usual = voiceprint.speech_seconds / len(voiceprint.takes)
    added = (
        replace(take, words=voiceprint.takes[0].words, learnt=max(1, round(share * take.speech_seconds / usual)))
        for take, share in zip(lessons, shares, strict=True)
    )
    takes, references = (*voiceprint.takes, *added), voiceprint.references | {VOICE: reference}
    return replace(voiceprint, takes=takes, references=references).compact()
