"""A trained model: enrol, verify, save and load."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from os import PathLike
from typing import Any, cast

import numpy as np

from sayso import formats, storage
from sayso.checks.lexicon import Lexicon, covering_texts, random_prompt
from sayso.checks.phrase import PHRASE, PhraseCheck
from sayso.checks.protocol import Batch, Check, Claim, Evidence
from sayso.checks.synthetic import SyntheticCheck
from sayso.checks.takes import ANOTHER_PERSON, TAKE_FAR, enough_for_take, in_another_voice, refusal_of_take
from sayso.checks.veto import Veto
from sayso.checks.voice import VOICE, VoiceCheck, reference_of
from sayso.decision.rule import VoiceEvidence, decide, passes_gates
from sayso.decision.tail import DEFAULT_FAR, strictest_rate
from sayso.diarisation.live import Follower, Watch
from sayso.diarisation.member import Agents, members_speech
from sayso.diarisation.recurrence import less_known, own_parts, without_recurring
from sayso.diarisation.samples import Comparer
from sayso.diarisation.trials import callers_only, every_voice
from sayso.diarisation.voices import Account, account_of
from sayso.errors import ModelError, SaysoError, TextError, UnusableAudio
from sayso.files import whole
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.quality import MIN_SPEECH_SECONDS
from sayso.recording import Recording, Sound
from sayso.results import Comparison, Decision, Result, advice_for, comparison
from sayso.systems.embedding import NETWORK
from sayso.systems.panel import Condition, Mode, Panel
from sayso.text import Words, words
from sayso.verifier.stream import LISTENING, Hearing, Look, Stream
from sayso.voiceprint import EnrolledTake, Voiceprint

MOST_WORDS = 40
LONGEST_PHRASE = 40  # Seconds of speech.
SEARCH_BLOCK = 256


@storage.stored("model")
@dataclass(frozen=True, eq=False)
class Model:
    """Immutable, and safe to share between threads.

    checks: what a trial must pass, by name. The papers' recipes have only the voice check.
    background: the parts that a later `train` reuses. recipe, origin: how it was made, and from what.
    vetoes: the user's own checks and any detector of synthetic speech, which are no part of its file or its id.
    staff: the voices that are left out of every recording. Nor are they.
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

    def __repr__(self) -> str:
        return f"<Sayso model {self.id}: {self.condition}, {self.band} band>"

    @cached_property
    def id(self) -> str:
        """A hash of the whole model, as it was first written."""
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
    def panels(self) -> dict[Mode, Panel]:
        return self.voice_check.panels

    @property
    def lexicon(self) -> Lexicon | None:
        return self.voice_check.lexicon

    @property
    def vocabulary(self) -> Words:
        """The words that it can check in any order."""
        return self.lexicon.vocabulary if self.lexicon and self.phrase_check else ()

    @property
    def strictest_far(self) -> float:
        """The lowest false-accept rate that every kind of trial takes."""
        return max(strictest_rate(panel.rule.nontargets.pairs) for panel in self.panels.values())

    def with_id(self, identity: str) -> "Model":
        """Return a copy that goes by this id, for a model that was migrated or changed in no way that moves a score."""
        copy = replace(self)
        vars(copy)["id"] = identity  # Where `cached_property` keeps it, so that a changed copy gets its own.
        return copy

    def with_panels(self, panels: dict[Mode, Panel]) -> "Model":
        """Another model, with another id."""
        return replace(self, checks=self.checks | {VOICE: replace(self.voice_check, panels=panels)})

    def with_check(self, reason: str, passes: Callable[[Recording], bool]) -> "Model":
        """The same model, but one that rejects for this `reason` any recording for which `passes` returns False."""
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", reason):
            raise SaysoError(f"a check's reason is a code of lower-case letters, digits and _, not {reason!r}")
        if not callable(passes):
            raise SaysoError(f"the check {reason!r} must be a function, not {type(passes).__name__}")
        return replace(self, vetoes=(*self.vetoes, Veto(reason, passes))).with_id(self.id)

    def among(self, voiceprints: Iterable[Voiceprint]) -> "Model":
        """The same model, with thresholds that hold the stated rate among people like these. The first 256 count."""
        voice_check = self.voice_check.among(map(self._own, voiceprints))
        return replace(self, checks=self.checks | {VOICE: voice_check}).with_id(self.id)

    def with_staff(self, voiceprints: Iterable[Voiceprint]) -> "Model":
        """The same model, but one that leaves these voices, such as agents' and menus', out of every recording."""
        return replace(self, staff=tuple(map(self._own, voiceprints))).with_id(self.id)

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer(self.voice_check, self.staff)

    def who_speaks(self, audio: Sound) -> Account:
        """The voices in a recording that may be the caller's, and how much echo and staff speech is left out."""
        return account_of(self.comparer, self._decoded(audio))

    def follower(self) -> Follower:
        """The same for the pieces of a call, as they come."""
        return Follower(self.comparer)

    def members_speech(
        self, takes: Sequence[Recording], earlier: Sequence[Recording] = (), agents: Agents = tuple
    ) -> list[Recording | UnusableAudio]:
        """Each of one person's takes with only their speech, or why that cannot be had.

        earlier: takes that are known to be theirs. agents: gives more voices to leave out, if any take has two.
        """
        parts = own_parts([*earlier, *takes])
        own = {n - len(earlier): part for n, part in parts.items() if n >= len(earlier)}
        found = dict(zip(own, members_speech(self.comparer, list(own.values()), earlier, agents), strict=True))
        # A take that has lost only a greeting stays whole, so that its fingerprint knows the greeting again.
        for place in [n for n in own if found[n] is own[n]]:
            found[place], takes[place].one_voice = takes[place], True
        return [found.get(place, take) for place, take in enumerate(takes)]

    def enrol(self, takes: Sequence[Sound], text: str | Sequence[str] | None = None) -> Voiceprint:
        """A voiceprint from one or more recordings. `text` is what all of them say, or one text for each.

        Recordings that are clearly of more than one voice raise `UnusableAudio`, with the reason `different_voice`.
        So does one with two voices, as `two_voices`, unless the others or the staff show which is the person's.
        """
        _require_list(takes)
        own = self.members_speech([self._decoded(take) for take in takes])
        observed = self.observe_all([self._screened(take, f"take {n + 1}") for n, take in enumerate(own)], text)
        self._require_one_voice(observed)
        return self.voiceprint(list(observed.values()))

    def observe_all(self, takes: Sequence[Sound], text: str | Sequence[str] | None = None) -> dict[int, EnrolledTake]:
        """What a voiceprint would keep of each of these recordings, by its place. A copy of another is left out."""
        _require_list(takes)
        texts = [text] * len(takes) if text is None or isinstance(text, str) else text
        if len(texts) != len(takes):
            raise TextError(f"{len(takes)} recordings need one text for all or one each, not {len(texts)}")
        said = [self.words(each) or self.phrase for each in texts]
        parts = own_parts([self._decoded(take) for take in takes])
        return {n: self.observe(part, said[n], f"take {n + 1}") for n, part in parts.items()}

    def add_take(self, voiceprint: Voiceprint, audio: Sound, text: str | None = None) -> Voiceprint:
        """The voiceprint that enrolling with one more recording would have given. The text defaults to its phrase."""
        said = self.words(text) or self._own(voiceprint).phrase or self.phrase
        take = self._screened(self._member_in(self._decoded(audio), self._own(voiceprint)), "the take")
        extended = self.voiceprint([*voiceprint.takes, self.observe(take, said, "the take")])
        self._require_one_voice(dict(enumerate(extended.takes)))
        return extended

    def withdraw_take(self, voiceprint: Voiceprint, index: int) -> Voiceprint:
        """The voiceprint that enrolling without `voiceprint.takes[index]` would have given."""
        takes = list(self._own(voiceprint).takes)
        if not -len(takes) <= index < len(takes) or len(takes) == 1:
            raise SaysoError(f"cannot withdraw take {index} of {len(takes)}: they count from 0, and one must remain")
        del takes[index]
        return self.voiceprint(takes)

    def verify(
        self,
        voiceprint: Voiceprint,
        audio: Sound,
        text: str | None = None,
        far: float | None = None,
        *,
        looks: float = 1,
    ) -> Result:
        """Is this the enrolled speaker, saying `text`? The text defaults to the enrolled phrase.

        looks: the chances that a stranger gets, over all of which `far` is to hold.
        """
        claim = self.claim(voiceprint, self.words(text))
        return self._results([claim], self._decoded(audio), far, looks)[0]

    def stream(self, voiceprint: Voiceprint, rate: int, text: str | None = None, far: float | None = None) -> Stream:
        """`verify` for a call in progress, whose samples come at `rate`. `far` holds for the whole call."""
        self.claim(voiceprint, self.words(text))  # What is wrong with it is said before any audio comes.
        look = partial(self.verify, voiceprint, text=text, far=far)
        return Stream(self.hearing(voiceprint, look, far), rate, self.band)

    def hearing(self, voiceprint: Voiceprint, look: Look, far: float | None = None) -> Hearing:
        """A stream for those who cut the sound into pieces, and verify each look, themselves."""
        listening = self._retry(UnusableAudio(*LISTENING), far, 0.0)
        return Hearing(look, listening, Watch(self.follower(), voiceprint, self.vetoes), self.band)

    def compare(self, a: Sound, b: Sound, far: float | None = None) -> Comparison:
        """Are two recordings of one speaker?"""
        first, second = self._decoded(a), self._decoded(b)
        try:
            if len((account := self.who_speaks(first)).voices) != 1:
                raise account.problem or UnusableAudio("two_voices", f"the first recording: {advice_for('two_voices')}")
            said = self.words(None) or self.phrase
            voiceprint = self.voiceprint([self.observe(account.speech, said, "the first recording")])
        except UnusableAudio as problem:
            return comparison(self._retry(problem, far, 0.0))
        return comparison(self._results([self.by_voice(voiceprint)], second, far)[0])

    def identify(
        self,
        voiceprints: Iterable[Voiceprint],
        audio: Sound,
        text: str | None = None,
        far: float | None = None,
        *,
        searched: int | None = None,
    ) -> list[Result]:
        """A result for each voiceprint, by voice alone unless `text` is given.

        `far` is the chance that a stranger matches anybody, so the threshold rises with the size of the search.
        searched: that size, if these voiceprints are a shortlist.
        """
        said = self.words(text)
        claims = (self.claim(each, said) if text else self.by_voice(each) for each in voiceprints)
        return self._results(claims, self._decoded(audio), far, searched)

    def check_take(
        self, audio: Sound, text: str | None = None, earlier: Sequence[tuple[Sound, str | None]] = ()
    ) -> Result:
        """May this take join an enrolment? It must be usable, say the words, and have the `earlier` takes' voice."""
        take, said = self._decoded(audio), self.words(text) or self.phrase
        voiceprint, odds = None, np.inf
        if earlier:
            observed = self.observe_all([each for each, _ in earlier], [spoken or "" for _, spoken in earlier])
            voiceprint = self.voiceprint(list(observed.values()))
        if isinstance(own := self._member_in(take, voiceprint), UnusableAudio):
            return self._retry(own, None, take.quality.speech_seconds)
        take, seconds = own, own.quality.speech_seconds
        if problem := self.problem(take, bool(said), enrolling=True):
            return self._retry(problem, None, seconds)
        voice = Result("accept", None, self.threshold(TAKE_FAR), TAKE_FAR, self.id, seconds)
        if voiceprint:
            repeats = bool(said) and said == voiceprint.phrase
            claim = Claim(voiceprint, said) if repeats else self.by_voice(voiceprint)
            evidence = self.voice_check.evidence(Batch.of_one_test([claim], take))
            (voice,) = decide(evidence, [], TAKE_FAR).results(TAKE_FAR, self.id, [seconds])
            outlook = self.origin.get("outlook", {}).get(self.voice_check.panel_for(claim), {})
            enough = enough_for_take(repeats or NETWORK in voice.systems, outlook.get("false_rejects", [0.0])[0])
            voice = replace(voice, threshold=min(voice.threshold, enough))
        if self.phrase_check:
            prompted = bool(self.vocabulary) and said in covering_texts(self.vocabulary)
            any_language = self._any_language(said) and not prompted
            odds = self.phrase_check.odds_at_enrolment(take, said, voiceprint, any_language)
        refusal = refusal_of_take(voice.score, voice.threshold, odds)
        gates = [veto.evidence(Batch([], [take], *np.zeros((2, 1), np.int64))) for veto in self.vetoes]
        reason = next((gate.reason for gate in gates if gate.log_odds[0] < 0), refusal)
        shown = voice.systems | {name: float(values[0]) for gate in gates for name, values in gate.columns.items()}
        decision: Decision = "reject" if reason else "accept"
        return replace(voice, decision=decision, reason=reason, advice=advice_for(reason), systems=shown)

    def prompt(self, voiceprint: Voiceprint) -> str:
        """A random text to say, of words that the model can check and the voiceprint has."""
        usable = tuple(word for word in self.vocabulary if word in voiceprint.words)
        if len(usable) < 4 or "words" not in reference_of(voiceprint):
            raise TextError("a prompt needs an enrolment that says at least four of the words this model can check")
        return " ".join(random_prompt(usable))

    def enrolment_prompts(self) -> list[str]:
        """Three texts that cover the vocabulary, to enrol in the prompted condition."""
        if len(self.vocabulary) < 4:
            raise TextError("this model knows too few words for prompts: train one with --condition prompted")
        return [" ".join(text) for text in covering_texts(self.vocabulary)]

    def threshold(self, far: float | None = None) -> float:
        """The threshold of a typical trial. A rate that the data cannot support raises an error."""
        panel = self.panels.get("free") if self.condition == "free" else None
        rule = (panel or next(iter(self.panels.values()))).rule
        return float(rule.evidence(np.zeros(1), {}).thresholds(self._far(far))[0])

    def save(self, path: str | PathLike[str]) -> None:
        with whole(path, "wb") as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        return formats.write(self, self.id, band=self.band, condition=self.condition)

    def words(self, text: str | None) -> Words:
        """The words of a text, as this model takes them."""
        said = words(text)
        if text and text.strip() and not said:
            raise TextError(f"the text {text!r} holds no words")
        if len(said) > MOST_WORDS and (self.lexicon or self.phrase_check):
            raise TextError(f"a text may have {MOST_WORDS} words, not {len(said)}. Give no text for free speech")
        return (self.lexicon.unnamed if self.lexicon else ()) or said

    def problem(self, recording: Recording, has_text: bool, enrolling: bool = False) -> UnusableAudio | None:
        """Why a recording cannot be judged, if it cannot."""
        if has_text and (self.lexicon or self.phrase_check) and recording.quality.speech_seconds > LONGEST_PHRASE:
            return UnusableAudio("too_long", f"over {LONGEST_PHRASE} seconds of speech: say only the phrase")
        if recording.whole and (
            recording.quality.flaws.no_speech or recording.quality.speech_seconds < MIN_SPEECH_SECONDS
        ):
            return UnusableAudio(
                "recurring", "this is a greeting or other sound heard before, with too little speech besides"
            )
        return recording.quality.problem if enrolling else recording.quality.problem_as_test

    def observe(self, take: Recording, said: Words, name: str) -> EnrolledTake:
        """What every check needs of an enrolment take. An error calls the take by this `name`."""
        if problem := self.problem(take, bool(said), enrolling=True):
            raise UnusableAudio(problem.reason, f"{name}: {problem}")
        recognised = bool(self.lexicon and self.lexicon.knows(said))
        if recognised and self._any_language(said) and self.phrase_check:
            recognised = not self.phrase_check.is_another_language(take, said)
        observations = {key: check.observe(take, said) for key, check in self.checks.items()}
        kept, pitch = ((take.whole or take).codes, take.quality.flaws), take.quality.pitch_hz
        return EnrolledTake(said, take.quality.speech_seconds, recognised, observations, *kept, pitch_hz=pitch)

    def voiceprint(self, takes: Sequence[EnrolledTake]) -> Voiceprint:
        """From takes that this model has observed."""
        if not all(take.observations for take in takes):
            raise ModelError("this voiceprint was kept without its takes' observations, so it cannot be changed")
        return Voiceprint(self.id, tuple(takes), {name: check.enrol(takes) for name, check in self.checks.items()})

    def claim(self, voiceprint: Voiceprint, said: Words) -> Claim:
        """What a trial is to test. A text that was asked for is checked or refused, never passed over."""
        claim, by_voice = Claim(voiceprint, said or voiceprint.phrase), self.by_voice(voiceprint)
        if not claim.words:
            if self.condition == "prompted" and self.vocabulary:
                raise TextError("this model verifies a prompted text: give the text that was to be said")
            return by_voice
        if self.voice_check.panel_for(claim) == "words":
            return claim
        if by_voice.words or (self.phrase_check and not self.phrase_check.can_check(claim)):
            raise TextError(
                f"the model cannot check the words {' '.join(claim.words)!r}: it has not learnt them and they were not "
                "enrolled. Give no text to verify by voice alone"
            )
        return claim if self.phrase_check else by_voice

    def evidence(self, batch: Batch, far: float, spare_detector: bool = False) -> tuple[VoiceEvidence, list[Evidence]]:
        """Return every check's evidence, for `decide` at the rate `far`. The batch's tests must have no `problem`.

        spare_detector: keep the slow detector from trials that could neither be accepted nor be learnt from.
        """
        voice = self.voice_check.evidence(batch)
        batch, spared = replace(batch, likeness=voice.fused), self._detectors if spare_detector else []
        checks = [each for name, each in self.checks.items() if name != VOICE]
        gates = [check.evidence(batch) for check in (*checks, *(veto for veto in self.vetoes if veto not in spared))]
        gates.insert(len(checks), every_voice(self.voice_check, batch, far))
        if spared:
            plausible = voice.log_ratios >= np.minimum(voice.thresholds(far), ANOTHER_PERSON)
            if len(rows := np.flatnonzero(plausible & passes_gates(gates, len(batch)))):
                gates += [veto.evidence(batch.select(rows)).among(rows, len(batch)) for veto in spared]
        return voice, gates

    def _results(
        self, claims: Iterable[Claim], test: Recording, far: float | None, searched: float | None = None
    ) -> list[Result]:
        """One recording against any number of claims, of which only a block is held at a time."""
        remaining, heard, left_out = iter(claims), [], []
        while block := list(islice(remaining, SEARCH_BLOCK)):
            fresh, has_text = without_recurring(Batch.of_one_test(block, test)), any(claim.words for claim in block)
            batch, accounts = callers_only(self.comparer, fresh)
            problems = [self.problem(each.speech, has_text) or each.problem for each in accounts]
            lost = [_left_out(test, *each) for each in zip(fresh.tests, accounts, strict=True)]
            left_out += [lost[n] for n in batch.test_of]
            usable = batch.select(np.flatnonzero([not problems[n] for n in batch.test_of]))
            trials = [(problems[n], batch.tests[n].quality.speech_seconds) for n in batch.test_of]
            heard.append((trials, self.evidence(usable, self._far(far), spare_detector=True) if len(usable) else None))
        results, searched = [], searched or sum(len(trials) for trials, _ in heard)
        for trials, evidence in heard:
            lengths = [seconds for problem, seconds in trials if not problem]
            judged = (
                decide(*evidence, self._far(far), searched).results(self._far(far), self.id, lengths)
                if evidence
                else []
            )
            results += [self._retry(problem, far, seconds) if problem else judged.pop(0) for problem, seconds in trials]
        return [replace(each, left_out=lost) if lost else each for each, lost in zip(results, left_out, strict=True)]

    @property
    def _detectors(self) -> list[SyntheticCheck]:
        return [each for each in self.vetoes if isinstance(each, SyntheticCheck)]

    def _member_in(self, take: Recording, voiceprint: Voiceprint | None) -> Recording | UnusableAudio:
        """The speech that one more take adds to a voiceprint, or that begins one."""
        fresh = less_known(take, voiceprint) if voiceprint else take
        known = self.comparer.of_takes(voiceprint.takes) if voiceprint and not fresh.one_voice else []
        return members_speech(self.comparer, [fresh], known)[0]

    def _screened(self, take: Recording | UnusableAudio, name: str) -> Recording:
        if isinstance(take, UnusableAudio):
            raise UnusableAudio(take.reason, f"{name}: {take}")
        if not take.quality.problem and (found := next((d for d in self._detectors if not d.allows(take)), None)):
            raise UnusableAudio(found.reason, f"{name}: {advice_for(found.reason)}")
        return take

    def _require_one_voice(self, takes: dict[int, EnrolledTake]) -> None:
        if odd := in_another_voice(self.voice_check, list(takes.values())):
            named = ", ".join(f"take {list(takes)[n] + 1}" for n in odd)
            raise UnusableAudio("different_voice", f"{named}: this is not the voice of the other takes")

    def _any_language(self, said: Words) -> bool:
        """Whether learnt words may stand for a phrase of the speaker's own, as digits in another language do."""
        return self.condition != "prompted" and said != self.phrase and set(self.panels) != {"words"}

    def by_voice(self, voiceprint: Voiceprint) -> Claim:
        """A claim with no check of the words. All say a global model's phrase, so it still compares word by word."""
        enrolled = reference_of(self._own(voiceprint))
        follows = "words" in enrolled and (self.condition == "global" or len(enrolled) == 1)
        return Claim(voiceprint, voiceprint.phrase if follows else (), by_voice=True)

    def _own(self, voiceprint: Voiceprint) -> Voiceprint:
        if voiceprint.model != self.id:
            raise ModelError(f"this voiceprint was made by model {voiceprint.model}, not {self.id}: enrol again")
        return voiceprint

    def _decoded(self, sound: Sound) -> Recording:
        """Analysed at once, since a file that cannot be read is a graver fault than any other."""
        recording = Recording.of(sound, self.band)
        _ = recording.features
        return recording

    def _far(self, far: float | None) -> float:
        return self.default_far if far is None else far

    def _retry(self, problem: UnusableAudio, far: float | None, seconds: float) -> Result:
        return Result(
            "retry", None, self.threshold(far), self._far(far), self.id, seconds, problem.reason, str(problem)
        )


def _left_out(test: Recording, fresh: Recording, account: Account) -> dict[str, float]:
    recurring = round(test.quality.speech_seconds - fresh.quality.speech_seconds, 2)
    return account.left_out | ({"recurring": recurring} if recurring > 0 else {})


def _require_list(takes: object) -> None:
    if isinstance(takes, str | bytes | PathLike) or not isinstance(takes, Sequence) or not len(takes):
        raise SaysoError("enrolment takes a list of one or more recordings")
