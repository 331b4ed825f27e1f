"""A list's usable recordings, their simulated variants, and the shards that work is done on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from sayso import storage
from sayso.audio import Clip
from sayso.frontend.cepstra import BandName
from sayso.frontend.features import Features
from sayso.frontend.quality import Quality
from sayso.frontend.simulation import Variant
from sayso.lists import Utterance
from sayso.recording import Recording
from sayso.runtime.cache import Cache
from sayso.runtime.recordings import cached_recording, content_of, describe, map_clips
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, grouped
from sayso.text import Words, words

# The names of the lists that every recipe may draw on.
DEVELOPMENT, BACKGROUND = "development", "background"
SPARE = "spare development speakers"  # With no background, those that the background's parts did not learn from.


@dataclass(frozen=True)
class Item:
    """A recording as it was made, or at another `speed` and `pitch`, or in simulated session number `copy`.

    content: a hash of the file and of the part of it. quality: of the recording as it was made.
    """

    clip: Clip
    content: str
    band: BandName
    speaker: str
    session: str
    words: Words
    line: str
    gender: str
    quality: Quality
    speed: float = 1.0
    copy: int = 0
    seed: int = 0
    pitch: float = 1.0

    @property
    def voice(self) -> str:
        """Each speed and pitch counts as another speaker."""
        return f"{self.speaker}\n{self.speed}" + (f" {self.pitch}" if self.pitch != 1 else "")

    @property
    def sitting(self) -> str:
        """A label that only recordings of one voice in one real or simulated session share."""
        return f"{self.voice}\n{self.session}" + (f"\n{self.content}\n{self.copy}" if self.copy else "")


Shard = tuple[Item, ...]


@dataclass(frozen=True)
class Corpus:
    """A list's usable recordings. `skipped` has a line for each recording left out, with the cause."""

    name: str
    items: tuple[Item, ...]
    skipped: tuple[str, ...] = ()

    @property
    def speakers(self) -> list[str]:
        return list(dict.fromkeys(item.speaker for item in self.items))

    def only(self, keep: Callable[[Item], bool]) -> "Corpus":
        return replace(self, items=tuple(filter(keep, self.items)))


def survey(work: Runner, name: str, recordings: Sequence[Utterance], band: BandName, one_sitting: bool) -> Corpus:
    """Analyse a list's recordings, leaving out those that cannot be judged and any copy of an earlier one.

    one_sitting: whether a speaker's recordings with no session count as one session, or as one each.
    """
    items: dict[str, Item] = {}
    skipped = []
    for recording, (content, quality) in zip(recordings, analyse_all(work, name, recordings, band), strict=True):
        if quality.problem:
            skipped.append(f"{describe(recording.clip)}: {quality.problem.reason}")
        elif content in items:
            skipped.append(f"{describe(recording.clip)}: a duplicate of {describe(items[content].clip)}")
        else:
            session = recording.session or ("" if one_sitting else content)
            labels = recording.speaker, session, words(recording.text), recording.line, recording.gender
            items[content] = Item(recording.clip, content, band, *labels, quality)
    return Corpus(name, tuple(items.values()), tuple(skipped))


def analyse_all(work: Runner, name: str, recordings: Sequence[Utterance], band: BandName) -> list[tuple[str, Quality]]:
    """Return each recording's content hash and quality. One error names every file that does not decode."""
    return map_clips(work, f"Reading {name}", _analyse, [recording.clip for recording in recordings], band)


def _analyse(clip: Clip, cache: Cache, band: BandName) -> tuple[str, Quality]:
    content = content_of(clip)
    return content, cached_recording(cache, clip, content, band).quality


def recording_of(item: Item, cache: Cache) -> Recording:
    recording = cached_recording(cache, item.clip, item.content, item.band)
    variant = Variant(item.speed, item.pitch, item.copy, item.seed if item.copy else 0)
    return recording if variant == Variant() else recording.simulated(variant)


def features_of(item: Item, cache: Cache) -> Features:
    return recording_of(item, cache).features


def key_of(items: Iterable[Item]) -> str:
    """Return a hash of what these items sound like and how they are labelled, wherever their files lie."""
    return storage.digest([(i.content, i.band, i.sitting, i.words, i.copy, i.seed if i.copy else 0) for i in items])


def by_speaker(items: Sequence[Item], size: int) -> list[Shard]:
    """Return shards of about `size` items. A speaker's recordings stay together, unless they would fill two."""
    shards: list[list[Item]] = [[]]
    for group in grouped(items, lambda item: item.speaker).values():
        for some in chunks(group, 2 * size):
            if len(shards[-1]) >= size:
                shards.append([])
            shards[-1] += some
    return [tuple(shard) for shard in shards]
