"""What a trained model holds, and which texts, recordings and voiceprints it takes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np

from sayso import storage
from sayso.checks.lexicon import Lexicon
from sayso.checks.phrase import PHRASE, PhraseCheck
from sayso.checks.protocol import Check, Claim
from sayso.checks.synthetic import SyntheticCheck
from sayso.checks.veto import Veto
from sayso.checks.voice import VOICE, VoiceCheck, template_of
from sayso.decision.tail import DEFAULT_FAR, strictest_rate
from sayso.diarisation.samples import Comparer
from sayso.errors import ModelError, TextError, UnusableAudio
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.quality import MIN_SPEECH_SECONDS
from sayso.recording import Recording, Sound
from sayso.results import Result
from sayso.systems.fused import Condition, FusedSystem, Mode
from sayso.text import Words, words
from sayso.voiceprint import Voiceprint

MOST_WORDS = 40
LONGEST_PHRASE = 40  # Seconds of speech.


@dataclass(frozen=True, eq=False)
class ModelParts:
    """A model's trained parts, on which enrolment and trials work. `Model` adds the methods that users call.

    checks: what a trial must pass, by name. The papers' recipes have only the voice check.
    background: the parts that a later `train` reuses. recipe, origin: how the model was made, and from what.
    vetoes: the user's own checks, and any detector of synthetic speech. staff: voices to leave out of every recording.
    Vetoes and staff are neither saved with the model nor part of its id.
    """

    band: BandName
    condition: Condition
    phrase: Words
    checks: dict[str, Check]
    default_far: float = DEFAULT_FAR
    background: dict[str, Any] = field(default_factory=dict)
    recipe: dict[str, Any] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    vetoes: tuple[Veto | SyntheticCheck, ...] = field(default=(), metadata=storage.UNSTORED)
    staff: tuple[Voiceprint, ...] = field(default=(), metadata=storage.UNSTORED)

    @cached_property
    def id(self) -> str:
        """A hash of the model as it was first written. It fixes the model's scores, and each voiceprint names it."""
        return storage.digest(self)[:16]

    @property
    def rate(self) -> int:
        return BANDS[self.band].rate

    @property
    def voice_check(self) -> VoiceCheck:
        return cast(VoiceCheck, self.checks[VOICE])

    @property
    def phrase_check(self) -> PhraseCheck | None:
        return cast(PhraseCheck | None, self.checks.get(PHRASE))

    @property
    def fused_systems(self) -> dict[Mode, FusedSystem]:
        return self.voice_check.fused_systems

    @property
    def lexicon(self) -> Lexicon | None:
        return self.voice_check.lexicon

    @property
    def vocabulary(self) -> Words:
        """The words that the model can check in any order."""
        return self.lexicon.vocabulary if self.lexicon and self.phrase_check else ()

    @property
    def strictest_far(self) -> float:
        """The lowest false-accept rate that every kind of trial takes."""
        return max(strictest_rate(fused_system.rule.nontargets.pairs) for fused_system in self.fused_systems.values())

    @property
    def detectors(self) -> list[SyntheticCheck]:
        return [each for each in self.vetoes if isinstance(each, SyntheticCheck)]

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer(self.voice_check, self.staff)

    def threshold(self, far: float | None = None) -> float:
        """Return the threshold of a typical trial. A rate that the training data cannot support raises an error."""
        fused_system = self.fused_systems.get("free") if self.condition == "free" else None
        rule = (fused_system or next(iter(self.fused_systems.values()))).rule
        return float(rule.evidence(np.zeros(1), {}).thresholds(self.far_or_default(far))[0])

    def words(self, text: str | None) -> Words:
        """Return the words of a text, as this model compares them."""
        said = words(text)
        if text and text.strip() and not said:
            raise TextError(f"the text {text!r} holds no words")
        if len(said) > MOST_WORDS and (self.lexicon or self.phrase_check):
            raise TextError(f"a text may have {MOST_WORDS} words, not {len(said)}. Give no text for free speech")
        return (self.lexicon.unnamed if self.lexicon else ()) or said

    def problem(self, recording: Recording, has_text: bool, enrolling: bool = False) -> UnusableAudio | None:
        """Return the reason why a recording cannot be judged, or None if it can."""
        if has_text and (self.lexicon or self.phrase_check) and recording.quality.speech_seconds > LONGEST_PHRASE:
            return UnusableAudio("too_long", f"over {LONGEST_PHRASE} seconds of speech: say only the phrase")
        if recording.whole and (
            recording.quality.degradations.no_speech or recording.quality.speech_seconds < MIN_SPEECH_SECONDS
        ):
            return UnusableAudio(
                "recurring", "this is a greeting or other sound heard before, with too little speech besides"
            )
        return recording.quality.problem if enrolling else recording.quality.problem_as_test

    def claim(self, voiceprint: Voiceprint, said: Words) -> Claim:
        """Return the claim that a trial tests. A text that the model cannot check raises an error."""
        claim, by_voice = Claim(voiceprint, said or voiceprint.phrase), self.by_voice(voiceprint)
        if not claim.words:
            if self.condition == "prompted" and self.vocabulary:
                raise TextError("this model verifies a prompted text: give the text that was to be said")
            return by_voice
        if self.voice_check.mode_for(claim) == "words":
            return claim
        if by_voice.words or (self.phrase_check and not self.phrase_check.can_check(claim)):
            raise TextError(
                f"the model cannot check the words {' '.join(claim.words)!r}: it has not learnt them and they were not "
                "enrolled. Give no text to verify by voice alone"
            )
        return claim if self.phrase_check else by_voice

    def by_voice(self, voiceprint: Voiceprint) -> Claim:
        """Return a claim with no check of the words. A global model still aligns the frames to its one phrase."""
        enrolled = template_of(self.require_own(voiceprint))
        follows = "words" in enrolled and (self.condition == "global" or len(enrolled) == 1)
        return Claim(voiceprint, voiceprint.phrase if follows else (), by_voice=True)

    def require_own(self, voiceprint: Voiceprint) -> Voiceprint:
        """Return the voiceprint if this model made it, and otherwise raise an error."""
        if voiceprint.model != self.id:
            raise ModelError(f"this voiceprint was made by model {voiceprint.model}, not {self.id}: enrol again")
        return voiceprint

    def decode(self, sound: Sound) -> Recording:
        """Return the sound as a recording, analysed at once so that an unreadable file is the first error raised."""
        recording = Recording.of(sound, self.band)
        _ = recording.quality
        return recording

    def far_or_default(self, far: float | None) -> float:
        return self.default_far if far is None else far

    def retry_result(self, problem: UnusableAudio, far: float | None, seconds: float) -> Result:
        """Return the result for audio that cannot be judged."""
        return Result(
            "retry", None, self.threshold(far), self.far_or_default(far), self.id, seconds, problem.reason, str(problem)
        )
