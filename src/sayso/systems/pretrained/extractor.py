"""Running a speaker network on a recording's speech, exactly as `pull` runs it on the calibration set."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import soxr

from sayso.arrays import Floats
from sayso.audio import is_narrow
from sayso.frontend.cepstra import BANDS, FRAMES_PER_SECOND
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.aligners.timbre import centred
from sayso.systems.pretrained.filter_banks import RATE, Toolkit, filter_banks, regridded
from sayso.systems.pretrained.network import LONGEST_PIECE, Network
from sayso.text import Words

TELEPHONE_BANKS = 61  # The others lie wholly above 4 kHz.
LEVEL = 0.1  # The RMS that speech is scaled to, so that the floor under the logarithm means the same at any gain.


@stored("embedding_extractor")
@dataclass(frozen=True)
class EmbeddingExtractor(Aligner):
    """Turns a recording into a network's embedding, which stays valid when the back end is fitted again.

    toolkit: whose filter banks it is given. A pulled network gets 3D-Speaker's, as in the calibration set.
    """

    hears_copies: ClassVar[bool] = False

    network: Network
    toolkit: Toolkit = "3d-speaker"

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        """Return the embedding, then 1 if it is of the telephone band, both weighted by the frames of speech."""
        row = np.append(self.embed(recording), np.float32(is_telephone_band(recording)))
        frames = np.array([recording.features.speech.sum()], np.float32)
        return centred(frames, frames * row[None], 0.0)

    def embed(self, recording: Recording) -> Floats:
        pieces = speech_banks(recording, self.toolkit)
        return self.network.embed_banks(regridded(banks, self.network.rate) for banks in pieces)


@stored("optimised_extractor")
@dataclass(frozen=True)
class OptimisedExtractor(EmbeddingExtractor):
    """Runs a faster form of a network. It keeps the `original` extractor's id, so that nobody has to enrol again."""

    original: str = ""

    @cached_property
    def id(self) -> str:
        return self.original


def speech_banks(recording: Recording, toolkit: Toolkit = "3d-speaker") -> Iterator[Floats]:
    """Yield the filter banks of the speech and its short pauses, in pieces of bounded length.

    Telephone speech has nothing in the upper banks, whatever a resampler or a codec has left there.
    """
    audio, times = recording.speech(RATE), recording.features.times
    samples, narrow = audio.samples, is_telephone_band(recording)
    if narrow and audio.source_rate > (telephone := BANDS["telephone"].rate):
        samples = soxr.resample(recording.speech(telephone).samples, telephone, RATE)
    samples = samples * np.float32(LEVEL / max(samples.std(), 1e-12))
    for kept in np.array_split(times, math.ceil(len(times) / FRAMES_PER_SECOND / LONGEST_PIECE)):
        banks = filter_banks(samples, toolkit, kept=kept)
        if narrow:
            banks[:, TELEPHONE_BANKS:] = 0
        yield banks


def is_telephone_band(recording: Recording) -> bool:
    return recording.derived(is_narrow, lambda: is_narrow(recording.speech(RATE)))
