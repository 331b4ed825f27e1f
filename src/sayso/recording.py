"""A recording at its full band, and what is derived from it, once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.audio import MAX_SECONDS, Audio, Source, is_narrow, load, rereadable
from sayso.frontend import detector
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.features import Features, extract
from sayso.frontend.fingerprint import Codes, Fingerprint, fingerprint
from sayso.frontend.quality import Quality, pooled
from sayso.frontend.screening import ALL_SPEECH, Screening, cut, screen
from sayso.frontend.simulation import Variant, simulate
from sayso.frontend.turns import Windows, windows_of

T = TypeVar("T")
Sound: TypeAlias = "Source | Recording"


class Recording:
    """Nothing is decoded or analysed until it is asked for, and nothing twice.

    read: gives the samples at any rate. Everything else is derived from it, so a changed recording is another `read`.
    band: that of the features. screening: gives what to leave out, if that is not for the speech detector to say.
    """

    def __init__(
        self, read: Callable[[int], Audio], band: BandName, screening: Callable[[], Screening] | None = None
    ) -> None:
        # None of these refers to `self`, so that the samples are freed as soon as the recording is.
        self.read = samples = cache(read)
        self._screening = screened = cache(screening or (lambda: screen(samples(detector.RATE))))
        self._speech = cache(lambda rate: cut(samples(rate), screened().left_out))
        self.band = band
        self.whole: Recording | None = None  # The one that this is what is left of.
        self._derived: dict[int, tuple[object, Any]] = {}
        self._copies: dict[int, Recording] = {}
        self._parts: dict[bytes, Recording] = {}

    @staticmethod
    def of(sound: Sound, band: BandName = "telephone", max_seconds: float = MAX_SECONDS) -> "Recording":
        if isinstance(sound, Recording):
            return sound if sound.band == band else Recording(sound.read, band)
        return Recording(partial(load, rereadable(sound, max_seconds), max_seconds=max_seconds), band)

    def audio(self, rate: int | None = None) -> Audio:
        """Return the samples at the band's rate or at another. A higher rate gives a wider band, if there is one."""
        return self.read(rate or BANDS[self.band].rate)

    def speech(self, rate: int | None = None) -> Audio:
        """Return the `audio` less its tones, music and dropouts. Nothing else is ever scored."""
        return self._speech(rate or BANDS[self.band].rate)

    @property
    def screening(self) -> Screening:
        return self._screening()

    @property
    def fingerprint(self) -> Fingerprint:
        return self.derived(Fingerprint, lambda: fingerprint(self.speech()))

    @property
    def codes(self) -> Codes:
        """What a voiceprint keeps of the fingerprint."""
        return self.remembered("codes", lambda: self.fingerprint.codes)

    @property
    def features(self) -> Features:
        return self.derived(Features, lambda: self.remembered("features", self._analyse))

    @property
    def quality(self) -> Quality:
        return self.features.quality

    @property
    def windows(self) -> Windows:
        """The speech in short stretches, from which `diarisation` works out who speaks when."""

        def columns() -> list[Floats]:
            return list(vars(windows_of(self.features, self.screening)).values())

        return self.derived(Windows, lambda: Windows(*self.remembered("windows", columns)))

    def derived(self, owner: object, make: Callable[[], T]) -> T:
        """Return what `make` gave the first time that this `owner` asked, so that nothing is computed twice."""
        if id(owner) not in self._derived:
            self._derived[id(owner)] = owner, make()  # While the owner is held, nothing else can get its id.
        return self._derived[id(owner)][1]

    def remembered(self, key: object, make: Callable[[], T]) -> T:
        """Return what `make` gives. A recording with a cache keeps it there, so it must depend on the key alone."""
        return make()

    def without(self, stretches: Floats) -> "Recording":
        """Return the recording as if these (start, end) seconds of its `speech` had never been recorded."""
        rest = Recording(partial(_less, self._speech, stretches), self.band)
        rest.whole = self.whole or self
        return rest

    def only(self, chosen: Bools) -> "Recording":
        """Return the recording as if only these of its `windows` had been recorded. It is the same object each time."""
        if chosen.all():
            return self
        if (key := chosen.tobytes()) not in self._parts:
            self._parts[key] = self._part(chosen)
        return self._parts[key]

    def simulated(self, variant: Variant) -> "Recording":
        return Recording(partial(_simulated, self._speech, self.band, variant), self.band, lambda: ALL_SPEECH)

    def copies(self, count: int) -> list["Recording"]:
        """Return the same speech in `count` simulated sessions."""
        return [self._copies.setdefault(n, self.simulated(Variant(copy=n + 1))) for n in range(count)]

    def _part(self, chosen: Bools) -> "Recording":
        return Recording(partial(_less, self._speech, self.windows.around(chosen)), self.band)

    def _analyse(self) -> Features:
        audio = self.speech()
        features = extract(audio.samples, BANDS[self.band], audio.clipped, self.band == "wide" and is_narrow(audio))
        return replace(features, quality=replace(features.quality, degradations=self.screening.degradations))


class Joined(Recording):
    """Pieces of one call, end to end. Its measurements are put together from theirs, and are not made again.

    as_one: whether the systems hear it in one go. Otherwise they add up what they made of each piece.
    """

    def __init__(self, pieces: Sequence[Recording], as_one: bool) -> None:
        self.pieces, self.as_one = pieces, as_one
        super().__init__(partial(_end_to_end, pieces), pieces[0].band, partial(_screening_of_all, pieces))

    @property
    def quality(self) -> Quality:
        return self.derived(Quality, lambda: pooled([each.quality for each in self.pieces]))

    @property
    def windows(self) -> Windows:
        return self.derived(Windows, lambda: Windows.stack([each.windows for each in self.pieces]))

    def _part(self, chosen: Bools) -> Recording:
        shares = np.split(chosen, np.cumsum([len(each.windows) for each in self.pieces])[:-1])
        return joined([each.only(own) for each, own in zip(self.pieces, shares, strict=True) if own.any()], self.as_one)


def joined(pieces: Sequence[Recording], as_one: bool = False) -> Recording:
    """Return one recording of these pieces of one call, end to end."""
    return pieces[0] if len(pieces) == 1 else Joined(tuple(pieces), as_one)


def _end_to_end(pieces: Sequence[Recording], rate: int) -> Audio:
    source_rate = pieces[0].audio().source_rate
    return load((np.concatenate([each.audio(source_rate).samples for each in pieces]), source_rate), rate)


def _screening_of_all(pieces: Sequence[Recording]) -> Screening:
    starts = np.cumsum([0, *(each.audio().seconds for each in pieces[:-1])])
    left_out = [each.screening.left_out + start for each, start in zip(pieces, starts, strict=True)]
    return Screening(np.concatenate(left_out), pooled([each.quality for each in pieces]).degradations)


def _less(read: Callable[[int], Audio], stretches: Floats, rate: int) -> Audio:
    return cut(read(rate), stretches)


def _simulated(read: Callable[[int], Audio], band: BandName, variant: Variant, rate: int) -> Audio:
    """Simulate a session: in the wide band only if that is asked for and the source has it, so a call stays a call."""
    own, wide = BANDS[band], BANDS["wide"]
    chosen = wide if min(rate, read(own.rate).source_rate) >= wide.rate else own
    return load(simulate(read(chosen.rate), chosen, variant), rate)
