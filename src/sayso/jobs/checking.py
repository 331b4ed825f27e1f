"""What a development list holds, and what is wrong with it, before anything is trained."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from sayso.arrays import Floats, distinct
from sayso.audio import Clip, is_narrow
from sayso.decision.tail import FEWEST_SPEAKERS
from sayso.diarisation.voices import ECHO
from sayso.errors import AudioError
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.pitch import HIGH_VOICE_HZ
from sayso.frontend.quality import Quality
from sayso.jobs import labels
from sayso.jobs.embedding import embedders, vector_of
from sayso.lists import Utterance
from sayso.lists.vectors import NO_VECTOR, Vectors
from sayso.recording import Recording
from sayso.results import CLEARLY_NOT
from sayso.runtime.cache import Cache
from sayso.runtime.recordings import cached_recording, content_of, describe
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, grouped
from sayso.systems.fused import Scorer
from sayso.text import Words, words
from sayso.verifier import LONGEST_PHRASE, MOST_WORDS, Model


@dataclass(frozen=True)
class Compared:
    """A listed recording with its speaker vector. content: a hash that is equal only for exact copies."""

    recording: Utterance
    name: str
    content: str
    vector: Floats


@dataclass(frozen=True)
class Inspected(Compared):
    """The same with what was measured in its audio."""

    quality: Quality
    narrow: bool
    signature: Floats
    voices: int
    echo_seconds: float


C = TypeVar("C", bound=Compared)
Copies = Iterable[tuple[int, int]]  # Each row that repeats an earlier one, with the first that it repeats.


@dataclass(frozen=True)
class Findings:
    """The counts are of usable, distinct recordings, but for `listed`. docs/commands.md explains each field."""

    listed: int
    recordings: int
    speakers: int
    sessions: int
    speakers_with_two_sessions: int
    unusable: list[dict[str, str]]
    duplicates: list[dict[str, str]]
    voices_compared: bool
    doubtful_labels: list[dict[str, str | None]]
    alike_speakers: list[tuple[str, str]]
    shared_speakers: list[dict[str, str]] | None


@dataclass(frozen=True)
class AudioFindings(Findings):
    low_voices: int
    speech_seconds: float
    median_speech_seconds: float | None
    median_snr_db: float | None
    narrow_band: int
    texts: int
    without_text: int
    rare_words: list[str]
    other_words: list[dict[str, str]]
    unreadable: list[str]
    echo: list[dict[str, str | float]]
    two_voices: list[str]


def check(
    model: Model,
    recordings: Sequence[Utterance],
    against: Sequence[Utterance] | None = None,
    work: Runner | None = None,
) -> AudioFindings:
    """Check a list's audio and labels. against: an evaluation list, in which an unknown speaker's label is empty."""
    work, scorer = work or Runner(), next(iter(embedders(model).values()))
    heard, unreadable = _hear_all(work, "Reading the list", recordings, model, scorer)
    others, unread = _hear_all(work, "Reading the evaluation list", against or [], model, scorer)
    usable, others = ([each for each in some if not each.quality.problem] for some in (heard, others))
    unusable = [{"path": each.name, "reason": problem.reason} for each in heard if (problem := each.quality.problem)]
    found, kept = _compare(len(recordings), usable, unusable, others, against, _same_sounds)
    by_speaker = grouped(kept, lambda each: each.recording.speaker)
    doubted = {each["path"] for each in found.doubtful_labels}
    strangers = [each for each in _other_voices(work, model, list(by_speaker.values())) if each["path"] not in doubted]
    found = replace(found, doubtful_labels=found.doubtful_labels + strangers)
    texts = [words(each.recording.text) for each in kept]
    pairs = {(word, each.recording.speaker) for each, text in zip(kept, texts, strict=True) for word in text}
    pitches = [np.median([each.quality.pitch_hz for each in own]) for own in by_speaker.values()]
    return AudioFindings(
        **vars(found),
        low_voices=sum(bool(pitch <= HIGH_VOICE_HZ) for pitch in pitches),
        speech_seconds=round(sum(each.quality.speech_seconds for each in kept), 2),
        median_speech_seconds=_median([each.quality.speech_seconds for each in kept]),
        median_snr_db=_median([each.quality.snr_db for each in kept]),
        narrow_band=sum(each.narrow for each in kept),
        texts=len(set(texts) - {()}),
        without_text=texts.count(()),
        rare_words=sorted(
            word for word, count in Counter(word for word, _ in pairs).items() if count < FEWEST_SPEAKERS
        ),
        other_words=_other_words(work, model, kept),
        unreadable=unreadable + unread,
        echo=[{"path": each.name, "seconds": each.echo_seconds} for each in usable if each.echo_seconds],
        two_voices=[each.name for each in usable if each.voices > 1],
    )


def check_vectors(
    vectors: Vectors, recordings: Sequence[Utterance], against: Sequence[Utterance] | None = None
) -> Findings:
    """Check a list's labels from its vectors alone. The lists need hold only the recordings' names."""

    def looked_up(listed: Sequence[Utterance]) -> tuple[list[Compared], list[str]]:
        names = [str(each.clip.source) for each in listed]
        rows = vectors.rows(names).tolist()
        found = [
            Compared(each, name, str(vectors.contents[row]), vectors.units[row])
            for each, name, row in zip(listed, names, rows, strict=True)
            if row >= 0
        ]
        return found, [name for name, row in zip(names, rows, strict=True) if row < 0]

    (usable, absent), (others, _) = looked_up(recordings), looked_up(against or [])
    unusable = [{"path": name, "reason": NO_VECTOR} for name in absent]
    return _compare(len(recordings), usable, unusable, others, against, _same_contents)[0]


def _compare(
    listed: int,
    usable: Sequence[C],
    unusable: list[dict[str, str]],
    others: Sequence[C],
    against: Sequence[Utterance] | None,
    copies: Callable[[Sequence[C]], Copies],
) -> tuple[Findings, list[C]]:
    """Return what is wrong with the labels, and the recordings that are no copy of another."""
    repeats = dict(copies([*usable, *others]))
    kept = [each for row, each in enumerate(usable) if row not in repeats]
    by_speaker = grouped(kept, lambda each: each.recording.speaker)
    sessions = [len({each.recording.session for each in own}) for own in by_speaker.values()]
    compared = len(by_speaker) >= labels.FEWEST_SPEAKERS
    alike, alike_outside = _alike(kept, others) if compared else ([], [])
    return Findings(
        listed=listed,
        recordings=len(kept),
        speakers=len(by_speaker),
        sessions=sum(sessions),
        speakers_with_two_sessions=sum(count > 1 for count in sessions),
        unusable=unusable,
        duplicates=[_duplicate(usable[row], usable[first]) for row, first in repeats.items() if row < len(usable)],
        voices_compared=compared,
        doubtful_labels=_doubtful(kept) if compared else [],
        alike_speakers=alike,
        shared_speakers=None if against is None else _shared(usable, others, against, alike_outside, repeats.items()),
    ), kept


def _same_sounds(heard: Sequence[Inspected]) -> Copies:
    return labels.duplicate_recordings(np.array([each.signature for each in heard]))


def _same_contents(heard: Sequence[Compared]) -> Copies:
    firsts: dict[str, int] = {}
    return [(row, first) for row, each in enumerate(heard) if (first := firsts.setdefault(each.content, row)) != row]


def _hear_all(
    work: Runner, title: str, recordings: Sequence[Utterance], model: Model, scorer: Scorer
) -> tuple[list[Inspected], list[str]]:
    """Return the recordings that can be decoded, and a line for each that does not."""
    heard = [each for some in work.map(title, _hear, chunks(recordings), model, scorer) for each in some]
    return [each for each in heard if isinstance(each, Inspected)], [each for each in heard if isinstance(each, str)]


def _hear(recordings: Sequence[Utterance], cache: Cache, model: Model, scorer: Scorer) -> list[Inspected | str]:
    """Measure each recording, or say why it cannot be read. Its features are cached, for `train` to use."""
    heard: list[Inspected | str] = []
    for recording in recordings:
        try:
            sound = cached_recording(cache, recording.clip, content := content_of(recording.clip), model.band)
            narrow = is_narrow(sound.audio(BANDS["wide"].rate))
            signature = labels.signature(vector := vector_of(scorer, sound), sound.features)
            account = model.who_speaks(sound)
            measured = sound.quality, narrow, signature, len(account.voices), account.left_out.get(ECHO, 0.0)
            heard.append(Inspected(recording, _named(recording.clip), content, vector, *measured))
        except (AudioError, OSError) as error:
            heard.append(str(error))
    return heard


def _opened(heard: Iterable[Inspected], cache: Cache, band: BandName) -> list[Recording]:
    return [cached_recording(cache, each.recording.clip, each.content, band) for each in heard]


def _other_voices(work: Runner, model: Model, speakers: list[list[Inspected]]) -> list[dict[str, str | None]]:
    """Find recordings that are unlike the rest of their speaker's. A speaker's only session is split into takes."""

    def strangers(own: list[Inspected], cache: Cache) -> list[Inspected]:
        sessions = list(grouped(own, lambda each: each.recording.session).values())
        sessions = sessions if len(sessions) > 1 else [[each] for each in own]
        heard = [_opened(each[: labels.MOST_TAKES], cache, model.band) for each in sessions]
        said, *other_texts = {words(each.recording.text) for each in own}
        too_long = len(said) > MOST_WORDS or max(each.quality.speech_seconds for each in own) > LONGEST_PHRASE
        odd = labels.other_voices(model, heard, () if other_texts or too_long else said)
        return [each for place in odd for each in sessions[place]]

    found = work.map("Comparing voices", strangers, [own for own in speakers if len(own) > 1])
    return [
        {"path": each.name, "speaker": each.recording.speaker, "sounds_like": None} for own in found for each in own
    ]


def _other_words(work: Runner, model: Model, heard: Sequence[Inspected]) -> list[dict[str, str]]:
    """Find recordings that do not say their text, going by other speakers of that text, or else by learnt words."""
    by_text = grouped(heard, lambda each: words(each.recording.text))
    firsts = {
        said: [own[0] for own in grouped(same, lambda each: each.recording.speaker).values()]
        for said, same in by_text.items()
    }

    # The same few examples serve every speaker of a text, so what is learnt from them is kept.
    @lru_cache(2 * labels.MOST_EXAMPLES)
    def example(said: Words, place: int) -> Recording:
        return _opened([firsts[said][place]], work.cache, model.band)[0]

    @lru_cache(4)
    def shared_phrase(said: Words, places: tuple[int, ...]) -> labels.SharedPhrase:
        return labels.SharedPhrase(model, [example(said, place) for place in places], said)

    def misread(own: list[Inspected], cache: Cache) -> list[Inspected]:
        speaker, said = own[0].recording.speaker, words(own[0].recording.text)
        examples = firsts[said][: labels.MOST_EXAMPLES + 1]
        others = tuple(place for place, each in enumerate(examples) if each.recording.speaker != speaker)
        takes = zip(own, _opened(own, cache, model.band), strict=True)
        if len(others) >= labels.FEWEST_EXAMPLES:
            phrase = shared_phrase(said, others[: labels.MOST_EXAMPLES])
            return [each for each, take in takes if phrase.odds(take) < CLEARLY_NOT]
        if set(model.vocabulary).issuperset(said):
            return [each for each, take in takes if model.check_take(take, " ".join(said)).reason == "wrong_words"]
        return []

    groups = [
        own
        for said, same in by_text.items()
        if 0 < len(said) <= MOST_WORDS
        for own in grouped(same, lambda each: each.recording.speaker).values()
    ]
    return [
        {"path": each.name, "speaker": each.recording.speaker, "text": each.recording.text or ""}
        for own in work.map("Comparing words", misread, groups)
        for each in own
    ]


def _duplicate(copy: Compared, first: Compared) -> dict[str, str]:
    return {
        "path": copy.name,
        "speaker": copy.recording.speaker,
        "of": first.name,
        "of_speaker": first.recording.speaker,
        "kind": "exact" if copy.content == first.content else "encoded again",
    }


def _doubtful(heard: Sequence[Compared]) -> list[dict[str, str | None]]:
    names, speakers = distinct(each.recording.speaker for each in heard)
    return [
        {"path": heard[row].name, "speaker": names[speakers[row]], "sounds_like": None if like is None else names[like]}
        for row, like in labels.mislabelled(_vectors(heard), speakers)
    ]


def _alike(
    heard: Sequence[Compared], others: Sequence[Compared]
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Return the pairs of speakers who sound like one person: within the list, and from it to the evaluation list."""
    others = [each for each in others if each.recording.speaker]
    names, speakers = distinct(each.recording.speaker for each in heard)
    outside, strangers = distinct(each.recording.speaker for each in others)
    numbers = np.concatenate([speakers, len(names) + strangers])
    pairs = list(labels.duplicate_speakers(_vectors([*heard, *others]), numbers, len(names)))
    return (
        [(names[first], names[second]) for first, second in pairs if second < len(names)],
        [(names[first], outside[second - len(names)]) for first, second in pairs if second >= len(names)],
    )


def _shared(
    heard: Sequence[Compared],
    others: Sequence[Compared],
    against: Sequence[Utterance],
    alike: Sequence[tuple[str, str]],
    copies: Copies,
) -> list[dict[str, str]]:
    """Return the speakers who are in both lists, each with the best evidence: a recording, the name, or the voice."""
    evidence = dict.fromkeys(alike, "voice")
    names = {each.recording.speaker for each in heard} & {each.speaker for each in against}
    evidence |= {(name, name): "name" for name in names}
    for row, first in copies:
        if first < len(heard) <= row:
            other = others[row - len(heard)]
            evidence[heard[first].recording.speaker, other.recording.speaker or other.name] = "recording"
    return [{"speaker": speaker, "as": other, "evidence": why} for (speaker, other), why in sorted(evidence.items())]


def _vectors(heard: Sequence[Compared]) -> Floats:
    return np.array([each.vector for each in heard])


def _median(values: Sequence[float]) -> float | None:
    return round(float(np.median(values)), 2) if values else None


def _named(clip: Clip) -> str:
    path = Path(describe(clip))
    channel = f", channel {clip.channel}" if clip.channel else ""
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}{channel}"
