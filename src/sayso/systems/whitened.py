"""A network with the back end that `pull` fits for it. It hears a recording exactly as it heard the reference."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import soxr

from sayso.arrays import Floats
from sayso.audio import is_narrow
from sayso.frontend.cepstra import BANDS, FRAMES_PER_SECOND
from sayso.models.statistics import Statistics
from sayso.models.supervectors import flatten, length_normalise
from sayso.models.whitening import Whitening
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.filter_banks import RATE, filter_banks, regridded
from sayso.systems.network import LONGEST_PIECE, Network
from sayso.systems.protocol import Aligner
from sayso.systems.timbre import centred
from sayso.text import Words

NETWORK = "network"  # Its name in a panel.
TELEPHONE_BANKS = 61  # The others lie wholly above 4 kHz.
LEVEL = 0.1  # The RMS that speech is scaled to, so that the floor under the logarithm means the same at any gain.


@stored("whitened_aligner")
@dataclass(frozen=True)
class WhitenedAligner(Aligner):
    hears_copies: ClassVar[bool] = False

    network: Network
    whitening: Whitening

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        """The whitened embedding, then 1 if it is of the telephone band, both weighted by the frames of speech."""
        embedding = self.network.embed_banks(regridded(banks, self.network.rate) for banks in speech_banks(recording))
        row = np.append(self.whitening.apply(embedding), np.float32(_is_narrow(recording)))
        frames = np.array([recording.features.speech.sum()], np.float32)
        return centred(frames, frames * row[None], 0.0)


@stored("slowness")
@dataclass(frozen=True)
class Slowness:
    """A network finds all speech alike that is played too slowly, as when a header states too low a rate.

    direction: the way in which such speech moves a unit embedding. usual: how far a deep voice goes that way.
    """

    direction: Floats
    usual: float
    slope: float = 3.5

    def shared(self, enrolled: Floats, tests: Floats) -> Floats:
        """How much of each cosine is owed to that."""
        reaches = (np.maximum(side @ self.direction, 0) for side in (enrolled, tests))
        return self.slope * np.maximum(np.outer(*reaches) - self.usual**2, 0)


@stored("cosine_system")
@dataclass(frozen=True)
class CosineSystem:
    """A vector is a unit embedding, then the share of its speech that was of the telephone band.

    across_bands: how much lower impostors score when only one side is wide-band, which such a trial is given back.
    mean: taken from the embeddings first. slowness: taken from the cosine. scale: multiplies the score.
    """

    across_bands: float
    mean: Floats | float = 0.0
    scale: float = 1.0
    slowness: Slowness | None = None

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        rows = flatten(statistics.first) / statistics.occupancy
        return np.hstack([length_normalise(rows[:, :-1] - self.mean), rows[:, -1:]])

    def test_vectors(self, statistics: Statistics) -> Floats:
        return self.enrolment_vectors(statistics)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        across = np.abs(enrolled[:, -1:] - tests[:, -1]) > 0.999
        sides = enrolled[:, :-1], tests[:, :-1]
        cosines = sides[0] @ sides[1].T + np.float32(self.across_bands) * across
        return self.scale * (cosines - self.slowness.shared(*sides) if self.slowness else cosines)


def speech_banks(recording: Recording) -> Iterator[Floats]:
    """The filter banks of the speech and its short pauses, in pieces of bounded length.

    They are 3D-Speaker's whatever the network, since the reference can hold only one kind. Telephone speech has
    nothing in the upper banks, whatever a resampler or a codec has left there.
    """
    audio, times = recording.speech(RATE), recording.features.times
    samples, narrow = audio.samples, _is_narrow(recording)
    if narrow and audio.source_rate > (telephone := BANDS["telephone"].rate):
        samples = soxr.resample(recording.speech(telephone).samples, telephone, RATE)
    samples = samples * np.float32(LEVEL / max(samples.std(), 1e-12))
    for kept in np.array_split(times, math.ceil(len(times) / FRAMES_PER_SECOND / LONGEST_PIECE)):
        banks = filter_banks(samples, "3d-speaker", kept=kept)
        if narrow:
            banks[:, TELEPHONE_BANKS:] = 0
        yield banks


def _is_narrow(recording: Recording) -> bool:
    return recording.derived(is_narrow, lambda: is_narrow(recording.speech(RATE)))
