"""A trained model: enrol, verify, save and load."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

import sayso.systems.catalogue  # noqa: F401  (registers every stored part)
from sayso import storage
from sayso.audio import Source
from sayso.errors import ModelError, SaysoError, TextError, UnusableAudio
from sayso.files import whole
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.features import Features
from sayso.frontend.listening import Listener, listen
from sayso.judging import Plan, Verdicts, judge
from sayso.results import ADVICE, Result
from sayso.scoring.thresholds import DEFAULT_FAR
from sayso.systems.lexicon import Lexicon, covering_texts, random_prompt
from sayso.systems.panel import Enrolled, Mode, Panel, Said, enrolment_statistics
from sayso.systems.phrase import own_hmm, own_odds, speaker_shifts
from sayso.text import Words, words
from sayso.voiceprint import Voiceprint

__all__ = ["Condition", "Model", "Result", "Voiceprint", "load"]

Condition = Literal["global", "speaker", "prompted", "free"]

FORMAT = 1
MOST_WORDS = 40
LONGEST_PHRASE = 40  # Seconds of speech.
SEARCH_BLOCK = 256
ANOTHER_VOICE = -2.0  # An enrolment take is refused below this score: plainly another voice, not merely a doubtful one.
OTHER_WORDS = -2.0
UNKNOWN_ACCENT = 3.0  # The phrase check's slack at enrolment, before it has learnt how this speaker says the words.
OTHER_LANGUAGE = 40.0  # English digit strings lag by under 25 a word, and Arabic ones by over 60.


@storage.stored("model")
@dataclass(frozen=True, eq=False)
class Model:
    """Immutable, and safe to share between threads.

    panels: the systems and calibration for each kind of trial.
    phrase_check: whether texts are checked at all. The papers' recipes judge the voice alone.
    copies: the simulated sessions added to each enrolment take.
    background: the parts that a later `train` reuses. recipe, origin: how it was made, and from what.
    """

    band: BandName
    condition: Condition
    phrase: Words
    panels: dict[Mode, Panel]
    lexicon: Lexicon | None
    phrase_check: bool
    copies: int
    default_far: float = DEFAULT_FAR
    background: dict[str, Any] = field(default_factory=dict, repr=False)
    recipe: dict[str, Any] = field(default_factory=dict, repr=False)
    origin: dict[str, Any] = field(default_factory=dict, repr=False)

    def __repr__(self) -> str:
        return f"<Sayso model {self.id}: {self.condition}, {self.band} band>"

    @cached_property
    def id(self) -> str:
        """A hash of the whole model."""
        return storage.digest(self)[:16]

    @property
    def rate(self) -> int:
        return BANDS[self.band].rate

    @property
    def vocabulary(self) -> Words:
        """The words that it can check in any order."""
        return self.lexicon.vocabulary if self.lexicon and self.phrase_check else ()

    def enrol(
        self, takes: Sequence[Source], text: str | Sequence[str] | None = None, *, listener: Listener = listen
    ) -> Voiceprint:
        """A voiceprint from one or more recordings. `text` is what all of them say, or one text for each."""
        if isinstance(takes, str | bytes | PathLike) or not isinstance(takes, Sequence) or not len(takes):
            raise SaysoError("enrolment takes a list of one or more recordings")
        texts = [text] * len(takes) if text is None or isinstance(text, str) else text
        if len(texts) != len(takes):
            raise TextError(f"{len(takes)} recordings need one text for all or one each, not {len(texts)}")
        said = [self.words(each) or self.phrase for each in texts]
        heard = [listener(take, self.band, self.copies) for take in takes]
        for number, (original, *_) in enumerate(heard):
            if problem := self.problem(original, said[number]):
                raise UnusableAudio(problem.reason, f"take {number + 1}: {problem}")
        originals = [(each[0], spoken) for each, spoken in zip(heard, said, strict=True)]
        copies = [(copy, spoken) for each, spoken in zip(heard, said, strict=True) for copy in each[1:]]
        known, checked = self._recognises(originals), self.phrase_check and all(said)
        modes = [mode for mode in self.panels if mode == "free" or (known if mode == "words" else all(said))]
        if not modes:
            raise TextError(f"this model verifies only the phrase {' '.join(self.phrase)!r}")
        scorers = {id(scorer): scorer for mode in modes for scorer in self.panels[mode].members.values()}
        aligners = {id(scorer.aligner): scorer.aligner for scorer in scorers.values()}
        pooled = {key: enrolment_statistics(aligner, originals, copies) for key, aligner in aligners.items()}
        enrolled = {key: scorer.enrol(pooled[id(scorer.aligner)]) for key, scorer in scorers.items()}
        vectors: dict[str, Enrolled] = {
            mode: {name: enrolled[id(scorer)] for name, scorer in self.panels[mode].members.items()} for mode in modes
        }
        every = [*originals, *copies]
        return Voiceprint(
            model=self.id,
            phrase=said[0] if len(set(said)) == 1 else (),
            words=tuple(sorted({word for spoken in said for word in spoken})),
            takes=len(takes),
            speech_seconds=sum(original.quality.speech_seconds for original, _ in originals),
            vectors=vectors,
            hmm=own_hmm(every) if checked and not known else None,
            shifts=speaker_shifts(self.lexicon.hmm, every, 1 / (1 + self.copies))
            if checked and known and self.lexicon
            else None,
        )

    def verify(
        self, voiceprint: Voiceprint, audio: Source, text: str | None = None, far: float | None = None
    ) -> Result:
        """Is this the enrolled speaker, saying `text`? The text defaults to the enrolled phrase."""
        plan = self.plan(voiceprint, text)
        return self._results([voiceprint], listen(audio, self.band)[0], [plan], far)[0]

    def compare(self, a: Source, b: Source, far: float | None = None) -> Result:
        """Are two recordings of one speaker?"""
        try:
            voiceprint = self.enrol([a])
        except UnusableAudio as problem:
            listen(b, self.band)  # A file that cannot be read is the graver fault.
            advice = str(problem).replace("take 1", "the first recording", 1)
            return self._retry(UnusableAudio(problem.reason, advice), far, 0.0)
        return self._results([voiceprint], listen(b, self.band)[0], [self._by_voice(voiceprint)], far)[0]

    def identify(
        self, voiceprints: Iterable[Voiceprint], audio: Source, text: str | None = None, far: float | None = None
    ) -> list[Result]:
        """A result for each voiceprint, by voice alone unless `text` is given.

        `far` is the chance that a stranger matches anybody, so the threshold rises with the size of the search.
        """
        features, remaining = listen(audio, self.band)[0], iter(voiceprints)
        results: list[Result] = []
        modes: list[Mode] = []
        while block := list(islice(remaining, SEARCH_BLOCK)):
            plans = [self.plan(each, text) if text else self._by_voice(each) for each in block]
            results += self._results(block, features, plans, far)
            modes += [plan.mode for plan in plans]
        rises = {mode: self.panels[mode].calibration.rise(self._far(far), len(results)) for mode in set(modes)}
        return [_raised(result, rises[mode]) for result, mode in zip(results, modes, strict=True)]

    def check_take(
        self, audio: Source, text: str | None = None, earlier: Sequence[tuple[Source, str | None]] = ()
    ) -> Result:
        """May this take join an enrolment? It may unless it is unusable, or plainly other words or another voice."""
        features, said = listen(audio, self.band)[0], self.words(text) or self.phrase
        if problem := self.problem(features, said):
            return self._retry(problem, None, features.quality.speech_seconds)
        result = Result("accept", None, ANOTHER_VOICE, self.default_far, self.id, features.quality.speech_seconds)
        heard = self.lexicon.hear(features) if self.phrase_check and self.lexicon and self.lexicon.knows(said) else None
        odds = heard.odds(said, slack=UNKNOWN_ACCENT) if heard else np.inf
        if earlier:
            voiceprint = self.enrol([take for take, _ in earlier], [spoken or "" for _, spoken in earlier])
            plan = self.plan(voiceprint, text) if said and said == voiceprint.phrase else self._by_voice(voiceprint)
            voice = self._results([voiceprint], features, [replace(plan, shared_check=False, own_check=False)], None)[0]
            result = replace(result, score=voice.score, systems=voice.systems)
            if voiceprint.hmm and plan.own_check:
                odds = own_odds(voiceprint.hmm, features, said)
            elif heard:
                odds = max(odds, heard.odds(said, voiceprint.shifts))
        stranger = result.score is not None and result.score < ANOTHER_VOICE
        if stranger or odds < OTHER_WORDS:
            reason = "wrong_words" if odds < min(OTHER_WORDS, result.score or 0) or not stranger else "different_voice"
            return replace(result, decision="reject", reason=reason, advice=ADVICE[reason])
        return result

    def prompt(self, voiceprint: Voiceprint) -> str:
        """A random text to say, of words that the model can check and the voiceprint has."""
        usable = tuple(word for word in self.vocabulary if word in voiceprint.words)
        if len(usable) < 4 or "words" not in voiceprint.vectors:
            raise TextError("a prompt needs an enrolment that says at least four of the words this model can check")
        return " ".join(random_prompt(usable))

    def enrolment_prompts(self) -> list[str]:
        """Three texts that cover the vocabulary, to enrol in the prompted condition."""
        if len(self.vocabulary) < 4:
            raise TextError("this model knows too few words for prompts: train one with --condition prompted")
        return [" ".join(text) for text in covering_texts(self.vocabulary)]

    def threshold(self, far: float | None = None) -> float:
        """The threshold of a typical trial. A rate that the data cannot support raises an error."""
        mode: Mode = "free" if self.condition == "free" else next(iter(self.panels))
        return float(self.panels[mode].calibration.threshold(self._far(far), np.zeros(3)))

    def save(self, path: str | PathLike[str]) -> None:
        with whole(path, "wb") as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        return storage.dumps(self, format=FORMAT, band=self.band, condition=self.condition)

    def plan(self, voiceprint: Voiceprint, text: str | None) -> Plan:
        """How to judge a trial. A text that was asked for is checked or refused, never passed over."""
        said = self.words(text) or voiceprint.phrase
        if not said and self.condition == "prompted" and self.vocabulary:
            raise TextError("this model verifies a prompted text: give the text that was to be said")
        by_voice = self._by_voice(voiceprint)
        if voiceprint.hmm and voiceprint.hmm.knows(said):
            return Plan(by_voice.mode, said, own_check=True)
        if self.lexicon and self.lexicon.knows(said):
            alike = "words" in voiceprint.vectors and set(said) <= set(voiceprint.words)
            if alike or by_voice.mode != "words":
                return Plan("words" if alike else by_voice.mode, said, shared_check=self.phrase_check)
        if said and (self.phrase_check or by_voice.mode == "words"):
            raise TextError(
                f"the model cannot check the words {' '.join(said)!r}: it has not learnt them and they were not "
                "enrolled. Give no text to verify by voice alone"
            )
        return by_voice

    def problem(self, features: Features, said: Words) -> UnusableAudio | None:
        """Why a recording cannot be judged, if it cannot."""
        if said and (self.lexicon or self.phrase_check) and features.quality.speech_seconds > LONGEST_PHRASE:
            return UnusableAudio("too_long", f"over {LONGEST_PHRASE} seconds of speech: say only the phrase")
        return features.quality.problem

    def _recognises(self, takes: Sequence[Said]) -> bool:
        """Whether the lexicon's words are what was said. A general model's digits may be said in another language."""
        if not (self.lexicon and all(self.lexicon.knows(said) for _, said in takes)):
            return False
        if self.condition != "free" or not self.phrase_check:
            return True
        return min(self.lexicon.hear(take).lag_per_word(said) for take, said in takes) < OTHER_LANGUAGE

    def _by_voice(self, voiceprint: Voiceprint) -> Plan:
        """With no phrase check. Whoever enrolled with words may meet impostors who say the same, which score higher."""
        if voiceprint.model != self.id:
            raise ModelError(f"this voiceprint was made by model {voiceprint.model}, not {self.id}: enrol again")
        if self.condition == "global" and "words" in voiceprint.vectors:
            return Plan("words", voiceprint.phrase)
        return Plan("phrase" if "phrase" in voiceprint.vectors else "free", ())

    def words(self, text: str | None) -> Words:
        """The words of a text, as this model takes them."""
        said = words(text)
        if text and text.strip() and not said:
            raise TextError(f"the text {text!r} holds no words")
        if len(said) > MOST_WORDS and (self.lexicon or self.phrase_check):
            raise TextError(f"a text may have {MOST_WORDS} words, not {len(said)}. Give no text for free speech")
        return (self.lexicon.unnamed if self.lexicon else ()) or said

    def _far(self, far: float | None) -> float:
        return self.default_far if far is None else far

    def _retry(self, problem: UnusableAudio, far: float | None, seconds: float) -> Result:
        return Result(
            "retry", None, self.threshold(far), self._far(far), self.id, seconds, problem.reason, str(problem)
        )

    def _results(
        self, voiceprints: Sequence[Voiceprint], features: Features, plans: Sequence[Plan], far: float | None
    ) -> list[Result]:
        seconds = features.quality.speech_seconds
        if problem := self.problem(features, max(plan.words for plan in plans)):
            return [self._retry(problem, far, seconds)] * len(voiceprints)
        distinct = {plan: place for place, plan in enumerate(dict.fromkeys(plans))}
        trials = np.arange(len(plans)), np.zeros(len(plans), np.int64), np.array([distinct[plan] for plan in plans])
        verdicts = judge(self.panels, self.lexicon, voiceprints, [features], list(distinct), trials, self._far(far))
        return [_result(verdicts, row, self._far(far), self.id, seconds) for row in range(len(plans))]


def load(path: str | PathLike[str] | None = None) -> Model:
    """The model in a file, or the bundled one."""
    file = files("sayso") / "data" / "bundled.sayso" if path is None else Path(path)
    if not file.is_file():
        raise ModelError(f"{file}: no such model file")
    try:
        header = storage.header(data := file.read_bytes())
        if header.get("format") != FORMAT:
            raise ModelError(f"{file} has model format {header.get('format')}, and needs a newer Sayso")
        model = storage.loads(data)
    except storage.Damaged as error:
        raise ModelError(f"{file} is not a usable model: {error}") from error
    if not isinstance(model, Model):
        raise ModelError(f"{file} is not a model")
    vars(model)["id"] = header["digest"][:16]  # Already checked, so the model need not be hashed again.
    return model


def _result(verdicts: Verdicts, row: int, far: float, model: str, seconds: float) -> Result:
    score, threshold = float(verdicts.scores[row]), float(verdicts.thresholds[row])
    reason = "wrong_words" if verdicts.wrong_words[row] else "different_voice" if score < threshold else None
    systems = {name: float(scores[row]) for name, scores in verdicts.systems.items() if not np.isnan(scores[row])}
    advice = ADVICE[reason] if reason else ""
    return Result("reject" if reason else "accept", score, threshold, far, model, seconds, reason, advice, systems)


def _raised(result: Result, rise: float) -> Result:
    result = replace(result, threshold=result.threshold + rise)
    if result.decision == "accept" and result.score is not None and result.score < result.threshold:
        return replace(result, decision="reject", reason="different_voice", advice=ADVICE["different_voice"])
    return result
