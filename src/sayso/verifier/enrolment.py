"""Making voiceprints from recordings, and deciding which takes may join one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from sayso.checks.lexicon import covering_texts
from sayso.checks.protocol import Batch, Claim
from sayso.checks.takes import TAKE_FAR, enough_for_take, in_another_voice, refusal_of_take
from sayso.decision.rule import decide
from sayso.diarisation.member import Agents, members_speech
from sayso.diarisation.recurrence import less_known, own_parts
from sayso.errors import ModelError, SaysoError, TextError, UnusableAudio
from sayso.recording import Recording, Sound
from sayso.results import Decision, Result, advice_for
from sayso.systems.embedding import NETWORK
from sayso.text import Words
from sayso.verifier.parts import ModelParts
from sayso.voiceprint import EnrolledTake, Voiceprint


@dataclass(frozen=True)
class Enroller:
    """The steps of enrolment with one model. `Model` documents `enrol`, `add_take` and `check_take`."""

    model: ModelParts

    def enrol(self, takes: Sequence[Sound], text: str | Sequence[str] | None) -> Voiceprint:
        said = self._words_of_each(takes, text)
        recordings = [self.model.decode(take) for take in takes]
        own = {n: self._screened(speech, f"take {n + 1}") for n, speech in self._own_speech(recordings).items()}
        observed = {n: self.observe(speech, said[n], f"take {n + 1}") for n, speech in own.items()}
        self._require_one_voice(observed)
        return self.voiceprint(list(observed.values()))

    def add_take(self, voiceprint: Voiceprint, audio: Sound, text: str | None = None) -> Voiceprint:
        said = self.model.words(text) or self.model.require_own(voiceprint).phrase or self.model.phrase
        take = self._screened(self._member_in(self.model.decode(audio), self.model.require_own(voiceprint)), "the take")
        extended = self.voiceprint([*voiceprint.takes, self.observe(take, said, "the take")])
        self._require_one_voice(dict(enumerate(extended.takes)))
        return extended

    def check_take(
        self, audio: Sound, text: str | None, earlier: Sequence[tuple[Sound, str | None]], is_own: bool = False
    ) -> Result:
        """is_own: the take comes from `members_speech`, so it need not be searched for other voices again."""
        take, said = self.model.decode(audio), self.model.words(text) or self.model.phrase
        voiceprint, odds = None, np.inf
        if earlier:
            observed = self.observe_all([each for each, _ in earlier], [spoken or "" for _, spoken in earlier])
            voiceprint = self.voiceprint(list(observed.values()))
        if isinstance(own := self._member_in(take, voiceprint, is_own), UnusableAudio):
            return self.model.retry_result(own, None, take.quality.speech_seconds)
        take, seconds = own, own.quality.speech_seconds
        if problem := self.model.problem(take, bool(said), enrolling=True):
            return self.model.retry_result(problem, None, seconds)
        voice = self._voice_result(take, said, voiceprint)
        if self.model.phrase_check:
            prompted = bool(self.model.vocabulary) and said in covering_texts(self.model.vocabulary)
            any_language = self._any_language(said) and not prompted
            odds = self.model.phrase_check.odds_at_enrolment(take, said, voiceprint, any_language)
        refusal = refusal_of_take(voice.score, voice.threshold, odds)
        gates = [veto.evidence(Batch([], [take], *np.zeros((2, 1), np.int64))) for veto in self.model.vetoes]
        reason = next((gate.reason for gate in gates if gate.log_odds[0] < 0), refusal)
        shown = voice.systems | {name: float(values[0]) for gate in gates for name, values in gate.columns.items()}
        decision: Decision = "reject" if reason else "accept"
        return replace(voice, decision=decision, reason=reason, advice=advice_for(reason), systems=shown)

    def members_speech(
        self, takes: Sequence[Recording], earlier: Sequence[Recording] = (), agents: Agents = tuple
    ) -> list[Recording | UnusableAudio]:
        """Return each of one person's takes with only their speech in it, or the reason why that cannot be done.

        earlier: takes that are known to be theirs.
        agents: returns more voices to leave out. It is called only if a take has two.
        """
        found = self._own_speech(takes, earlier, agents)
        # A take that has lost only a greeting stays whole, so that its fingerprint knows the greeting again.
        for place, speech in found.items():
            if isinstance(speech, Recording) and speech.whole is takes[place]:
                found[place] = takes[place]
        return [found.get(place) or self._member_in(take, None) for place, take in enumerate(takes)]

    def observe_all(self, takes: Sequence[Sound], text: str | Sequence[str] | None = None) -> dict[int, EnrolledTake]:
        """Return what a voiceprint keeps of each recording, by its index. A copy of an earlier one is left out."""
        said = self._words_of_each(takes, text)
        parts = own_parts([self.model.decode(take) for take in takes])
        return {n: self.observe(part, said[n], f"take {n + 1}") for n, part in parts.items()}

    def observe(self, take: Recording, said: Words, name: str) -> EnrolledTake:
        """Return what the checks keep of one enrolment take. An error calls the take by this `name`."""
        if problem := self.model.problem(take, bool(said), enrolling=True):
            raise UnusableAudio(problem.reason, f"{name}: {problem}")
        recognised = bool(self.model.lexicon and self.model.lexicon.knows(said))
        if recognised and self._any_language(said) and self.model.phrase_check:
            recognised = not self.model.phrase_check.is_another_language(take, said)
        observations = {key: check.observe(take, said) for key, check in self.model.checks.items()}
        kept, pitch = ((take.whole or take).codes, take.quality.degradations), take.quality.pitch_hz
        return EnrolledTake(said, take.quality.speech_seconds, recognised, observations, *kept, pitch_hz=pitch)

    def voiceprint(self, takes: Sequence[EnrolledTake]) -> Voiceprint:
        """Return the voiceprint of takes that `observe` returned."""
        if not all(take.observations for take in takes):
            raise ModelError("this voiceprint was kept without its takes' observations, so it cannot be changed")
        templates = {name: check.enrol(takes) for name, check in self.model.checks.items()}
        return Voiceprint(self.model.id, tuple(takes), templates)

    def _words_of_each(self, takes: Sequence[Sound], text: str | Sequence[str] | None) -> list[Words]:
        """Return the words of each take, after checking that the takes are a list and that the texts match it."""
        if isinstance(takes, str | bytes | PathLike) or not isinstance(takes, Sequence) or not len(takes):
            raise SaysoError("enrolment takes a list of one or more recordings")
        texts = [text] * len(takes) if text is None or isinstance(text, str) else text
        if len(texts) != len(takes):
            raise TextError(f"{len(takes)} recordings need one text for all or one each, not {len(texts)}")
        return [self.model.words(each) or self.model.phrase for each in texts]

    def _own_speech(
        self, takes: Sequence[Recording], earlier: Sequence[Recording] = (), agents: Agents = tuple
    ) -> dict[int, Recording | UnusableAudio]:
        """Return each take, by its index, without other voices or sound that recurs in another. A copy is left out."""
        parts = own_parts([*earlier, *takes])
        own = {n - len(earlier): part for n, part in parts.items() if n >= len(earlier)}
        return dict(zip(own, members_speech(self.model.comparer, list(own.values()), earlier, agents), strict=True))

    def _member_in(
        self, take: Recording, voiceprint: Voiceprint | None, is_own: bool = False
    ) -> Recording | UnusableAudio:
        """Return the person's own speech in one more take, without sound that the voiceprint's takes have too."""
        fresh = less_known(take, voiceprint) if voiceprint else take
        if is_own:
            return fresh
        known = self.model.comparer.of_takes(voiceprint.takes) if voiceprint else []
        return members_speech(self.model.comparer, [fresh], known)[0]

    def _voice_result(self, take: Recording, said: Words, voiceprint: Voiceprint | None) -> Result:
        """Return a take's score against the voiceprint of the earlier takes, and the threshold for joining them."""
        model, seconds = self.model, take.quality.speech_seconds
        if not voiceprint:
            return Result("accept", None, model.threshold(TAKE_FAR), TAKE_FAR, model.id, seconds)
        repeats = bool(said) and said == voiceprint.phrase
        claim = Claim(voiceprint, said) if repeats else model.by_voice(voiceprint)
        evidence = model.voice_check.evidence(Batch.of_one_test([claim], take))
        (voice,) = decide(evidence, [], TAKE_FAR).results(TAKE_FAR, model.id, [seconds])
        expected = model.origin.get("outlook", {}).get(model.voice_check.mode_for(claim), {})
        enough = enough_for_take(repeats or NETWORK in voice.systems, expected.get("false_rejects", [0.0])[0])
        return replace(voice, threshold=min(voice.threshold, enough))

    def _screened(self, take: Recording | UnusableAudio, name: str) -> Recording:
        """Return the take, or raise its problem, or the reason of a detector that finds it synthetic."""
        if isinstance(take, UnusableAudio):
            raise UnusableAudio(take.reason, f"{name}: {take}")
        whole = take.whole or take
        for detector in self.model.detectors:
            if not whole.quality.problem and not detector.allows(whole):
                raise UnusableAudio(detector.reason, f"{name}: {advice_for(detector.reason)}")
        return take

    def _require_one_voice(self, takes: dict[int, EnrolledTake]) -> None:
        if odd := in_another_voice(self.model.voice_check, list(takes.values())):
            named = ", ".join(f"take {list(takes)[n] + 1}" for n in odd)
            raise UnusableAudio("different_voice", f"{named}: this is not the voice of the other takes")

    def _any_language(self, said: Words) -> bool:
        """Tell whether the words may be said in another language than the model learnt them in, as digits may."""
        return (
            self.model.condition != "prompted"
            and said != self.model.phrase
            and set(self.model.fused_systems) != {"words"}
        )
