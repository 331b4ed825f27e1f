"""The trained model that `sayso.load` and `sayso.train` return."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike

from sayso import formats, storage
from sayso.arrays import one_blas_thread
from sayso.checks.lexicon import covering_texts, random_prompt
from sayso.checks.veto import Veto
from sayso.checks.voice import VOICE, template_of
from sayso.diarisation.live import CallerTracker, ChangeDetector
from sayso.diarisation.voices import Diarisation, diarise
from sayso.errors import SaysoError, TextError, UnusableAudio
from sayso.files import whole
from sayso.recording import Recording, Sound
from sayso.results import Comparison, Result, advice_for, comparison
from sayso.systems.fused import FusedSystem, Mode
from sayso.verifier.enrolment import Enroller
from sayso.verifier.parts import ModelParts
from sayso.verifier.stream import LISTENING, Look, SequentialTest, Stream
from sayso.verifier.trials import results_of
from sayso.voiceprint import Voiceprint


@storage.stored("model")
@dataclass(frozen=True, eq=False)
class Model(ModelParts):
    """A trained model, which enrols, verifies and identifies speakers. It is immutable, so threads can share it."""

    def __repr__(self) -> str:
        return f"<Sayso model {self.id}: {self.condition}, {self.band} band>"

    @property
    def enroller(self) -> Enroller:
        """The separate steps of `enrol`, for callers that keep takes or work through lists."""
        return Enroller(self)

    @one_blas_thread
    def enrol(self, takes: Sequence[Sound], text: str | Sequence[str] | None = None) -> Voiceprint:
        """Return a voiceprint of one or more recordings. `text` is what all of them say, or one text for each.

        Recordings that are clearly of more than one voice raise `UnusableAudio`, with the reason `different_voice`.
        So does one with two voices, as `two_voices`, unless the others or the staff show which is the person's.
        """
        return self.enroller.enrol(takes, text)

    @one_blas_thread
    def add_take(self, voiceprint: Voiceprint, audio: Sound, text: str | None = None) -> Voiceprint:
        """Return the voiceprint with one more recording enrolled. The text defaults to the voiceprint's phrase."""
        return self.enroller.add_take(voiceprint, audio, text)

    def withdraw_take(self, voiceprint: Voiceprint, index: int) -> Voiceprint:
        """Return the voiceprint that enrolling without `voiceprint.takes[index]` would have given."""
        takes = list(self.require_own(voiceprint).takes)
        if not -len(takes) <= index < len(takes) or len(takes) == 1:
            raise SaysoError(f"cannot withdraw take {index} of {len(takes)}: they count from 0, and one must remain")
        del takes[index]
        return self.enroller.voiceprint(takes)

    @one_blas_thread
    def check_take(
        self, audio: Sound, text: str | None = None, earlier: Sequence[tuple[Sound, str | None]] = ()
    ) -> Result:
        """Decide whether a take may join an enrolment: it must be usable, say the words and match `earlier` takes."""
        return self.enroller.check_take(audio, text, earlier)

    def prompt(self, voiceprint: Voiceprint) -> str:
        """Return a random text to say, made of words that the model can check and that the person enrolled."""
        usable = tuple(word for word in self.vocabulary if word in voiceprint.words)
        if len(usable) < 4 or "words" not in template_of(voiceprint):
            raise TextError("a prompt needs an enrolment that says at least four of the words this model can check")
        return " ".join(random_prompt(usable))

    def enrolment_prompts(self) -> list[str]:
        """Return three texts that cover the vocabulary, to enrol in the prompted condition."""
        if len(self.vocabulary) < 4:
            raise TextError("this model knows too few words for prompts: train one with --condition prompted")
        return [" ".join(text) for text in covering_texts(self.vocabulary)]

    @one_blas_thread
    def verify(
        self,
        voiceprint: Voiceprint,
        audio: Sound,
        text: str | None = None,
        far: float | None = None,
        *,
        looks: float = 1,
    ) -> Result:
        """Decide whether this is the enrolled speaker, saying `text`. The text defaults to the enrolled phrase.

        looks: the number of chances that a stranger gets. The false-accept rate `far` holds over all of them together.
        """
        claim = self.claim(voiceprint, self.words(text))
        return results_of(self, [claim], self.decode(audio), far, looks)[0]

    @one_blas_thread
    def compare(self, a: Sound, b: Sound, far: float | None = None) -> Comparison:
        """Decide whether two recordings are of one speaker."""
        first, second = self.decode(a), self.decode(b)
        try:
            if len((account := self.who_speaks(first)).voices) != 1:
                raise account.problem or UnusableAudio("two_voices", f"the first recording: {advice_for('two_voices')}")
            said = self.words(None) or self.phrase
            voiceprint = self.enroller.voiceprint([self.enroller.observe(account.speech, said, "the first recording")])
        except UnusableAudio as problem:
            return comparison(self.retry_result(problem, far, 0.0))
        return comparison(results_of(self, [self.by_voice(voiceprint)], second, far)[0])

    @one_blas_thread
    def identify(
        self,
        voiceprints: Iterable[Voiceprint],
        audio: Sound,
        text: str | None = None,
        far: float | None = None,
        *,
        searched: int | None = None,
    ) -> list[Result]:
        """Return a result for each voiceprint, by voice alone unless `text` is given.

        `far` is the chance that a stranger matches anybody, so the threshold rises with the size of the search.
        searched: that size, if these voiceprints are a shortlist.
        """
        said = self.words(text)
        claims = (self.claim(each, said) if text else self.by_voice(each) for each in voiceprints)
        return results_of(self, claims, self.decode(audio), far, searched)

    def stream(self, voiceprint: Voiceprint, rate: int, text: str | None = None, far: float | None = None) -> Stream:
        """Start verifying a call in progress, whose samples come at `rate`. `far` holds for the whole call."""
        self.claim(voiceprint, self.words(text))  # What is wrong with it is said before any audio comes.
        look = partial(self.verify, voiceprint, text=text, far=far)
        return Stream(self.sequential_test(voiceprint, look, far), rate, self.band)

    def sequential_test(self, voiceprint: Voiceprint, look: Look, far: float | None = None) -> SequentialTest:
        """Return the state behind `stream`, for callers that cut the sound into pieces and verify it themselves."""
        listening = self.retry_result(UnusableAudio(*LISTENING), far, 0.0)
        return SequentialTest(look, listening, ChangeDetector(self.tracker(), voiceprint, self.vetoes), self.band)

    @one_blas_thread
    def who_speaks(self, audio: Sound) -> Diarisation:
        """Return the voices in a recording that may be the caller's, and how much echo and staff speech it has."""
        return diarise(self.comparer, self.decode(audio))

    def tracker(self) -> CallerTracker:
        """Return an object that does what `who_speaks` does for the pieces of a call, as they come."""
        return CallerTracker(self.comparer)

    def with_check(self, reason: str, passes: Callable[[Recording], bool]) -> "Model":
        """Return the same model, but rejecting for this `reason` any recording for which `passes` returns False."""
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", reason):
            raise SaysoError(f"a check's reason is a code of lower-case letters, digits and _, not {reason!r}")
        if not callable(passes):
            raise SaysoError(f"the check {reason!r} must be a function, not {type(passes).__name__}")
        return replace(self, vetoes=(*self.vetoes, Veto(reason, passes))).with_id(self.id)

    def among(self, voiceprints: Iterable[Voiceprint]) -> "Model":
        """Return the same model, with thresholds that hold the rate among these people. Only the first 256 count."""
        voice_check = self.voice_check.among(map(self.require_own, voiceprints))
        return replace(self, checks=self.checks | {VOICE: voice_check}).with_id(self.id)

    def with_staff(self, voiceprints: Iterable[Voiceprint]) -> "Model":
        """Return the same model, but leaving these voices, such as agents' and menus', out of every recording."""
        return replace(self, staff=tuple(map(self.require_own, voiceprints))).with_id(self.id)

    def with_fused_systems(self, fused_systems: dict[Mode, FusedSystem]) -> "Model":
        """Return a new model, with its own id, whose voice check uses these fused systems."""
        return replace(self, checks=self.checks | {VOICE: replace(self.voice_check, fused_systems=fused_systems)})

    def with_id(self, identity: str) -> "Model":
        """Return a copy with this id, for a model that was migrated, or changed in no way that moves a score."""
        copy = replace(self)
        vars(copy)["id"] = identity  # Where `cached_property` keeps it, so that a changed copy gets its own.
        return copy

    def save(self, path: str | PathLike[str]) -> None:
        with whole(path, "wb") as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        return formats.write(self, self.id, band=self.band, condition=self.condition)
