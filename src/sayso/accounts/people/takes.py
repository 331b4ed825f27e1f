"""Enrolment audio, kept so that any later model can rebuild the voiceprint."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, select

from sayso import storage
from sayso.accounts.people.profiles import Profile
from sayso.accounts.storage import Store, schema
from sayso.audio import Audio, Source, load, rereadable
from sayso.frontend.cepstra import BandName
from sayso.recording import Recording, Sound

WIDE_RATE = 16000
DOUBTED = -1  # The number of a refused take that is held until the next one shows which was the odd one.


@dataclass(frozen=True)
class Take:
    """One recording, decoded at the model's rate and, if it holds more than that, at the wide band's as well.

    The samples are kept bit for bit, so a model of either band gets what it would get from the file. The file itself
    is not kept: it may hold another talker, a video or metadata.
    session: the id of the key or token that sent it, where takes come one at a time.
    """

    bands: tuple[Audio, ...]
    text: str | None
    session: str = ""
    _recordings: dict[BandName, Recording] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def widest(self) -> Audio:
        return self.bands[-1]

    def recording(self, band: BandName) -> Recording:
        """Return the same recording each time, so that checking a take and enrolling it analyse it once."""
        bands = self.bands  # Not `self`, whose samples would then wait for the garbage collector.
        return self._recordings.setdefault(band, Recording(lambda rate: load(_at(bands, rate), rate), band))

    def cut_to(self, part: Recording) -> "Take":
        """Return the take with only a part of its recording, so that nobody else's speech is kept."""
        if part is self.recording(part.band):
            return self
        cut = Take(tuple(part.audio(audio.rate) for audio in self.bands), self.text, self.session)
        cut._recordings[part.band] = part
        return cut


def open_recording(store: Store, source: Sound, band: BandName) -> Recording:
    """Return a recording that has been decoded already, so that unreadable audio uses no prompt or try up."""
    recording = Recording.of(source, band, store.policy.max_audio_seconds)
    recording.audio()
    return recording


def decode(store: Store, source: Source, rate: int) -> tuple[Audio, ...]:
    """Return the `bands` of a take, for a model that listens at `rate`."""
    limit = store.policy.max_audio_seconds
    source = rereadable(source, limit)
    audio = load(source, rate, max_seconds=limit)
    if rate < min(audio.source_rate, WIDE_RATE):
        return audio, load(source, WIDE_RATE, max_seconds=limit)
    return (audio,)


def pack(take: Take) -> bytes:
    bands = [[audio.samples, audio.rate, audio.source_rate, audio.clipped] for audio in take.bands]
    return zlib.compress(storage.dumps([take.text, bands]), 1)


def insert(connection: Connection, profile: Profile, number: int, session: str, packed: bytes) -> None:
    row = {"profile_id": profile.id, "number": number, "session": session}
    row["sealed"] = profile.cipher.seal("take", packed)
    connection.execute(schema.takes.insert(), row)


def drop(connection: Connection, profile: Profile, number: int) -> bool:
    """Delete a take, and return whether there was one with that number."""
    return bool(connection.execute(schema.takes.delete().filter_by(profile_id=profile.id, number=number)).rowcount)


def kept(store: Store, profile: Profile) -> Iterator[Take]:
    """Yield the profile's takes, in the order they were given."""
    return _read(store, profile, schema.takes.c.number != DOUBTED)


def doubted(store: Store, profile: Profile) -> Take | None:
    return next(_read(store, profile, schema.takes.c.number == DOUBTED), None)


def _at(bands: tuple[Audio, ...], rate: int) -> Audio:
    return next((audio for audio in bands if audio.rate == rate), bands[-1])


def _read(store: Store, profile: Profile, which: ColumnElement[bool]) -> Iterator[Take]:
    query = select(schema.takes).where(schema.takes.c.profile_id == profile.id, which).order_by(schema.takes.c.number)
    for row in store.database.rows(query):
        text, bands = storage.loads(zlib.decompress(profile.cipher.open("take", row.sealed)))
        name = f"take {row.number + 1}"
        audio = (Audio(samples, rate, name, *source) for samples, rate, *source in bands)
        yield Take(tuple(audio), text, row.session)
