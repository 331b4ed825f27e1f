"""Audio with no header, in frames too small to be worth opening a decoder for."""

import io
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import soundfile

from sayso.audio.values import Samples
from sayso.errors import AudioError

FORMAT = r"^(mulaw|ulaw|alaw)(:8000)?$|^(s16le|f32le):[1-9]\d{3,5}$"
_RATES = range(8000, 192_001)
_TYPES = {"s16le": "<i2", "f32le": "<f4"}


@dataclass(frozen=True)
class Coding:
    name: str
    rate: int

    @staticmethod
    def of(format: str) -> "Coding":
        """Parse a text that matches FORMAT."""
        name, _, rate = format.partition(":")
        if rate and int(rate) not in _RATES:
            raise AudioError(f"a call's sample rate is from {_RATES[0]} to {_RATES[-1]} Hz, not {rate}")
        return Coding(name, int(rate or 8000))

    @cached_property
    def width(self) -> int:
        """A sample's bytes."""
        return np.dtype(_TYPES.get(self.name, "u1")).itemsize

    def decode(self, data: bytes) -> Samples:
        values = np.frombuffer(data, _TYPES.get(self.name, "u1"))
        if self.name in _TYPES:
            return values / np.float32(32768) if self.name == "s16le" else values
        return _table("ALAW" if self.name == "alaw" else "ULAW")[values]


@cache
def _table(law: str) -> Samples:
    settings = {"format": "RAW", "subtype": law, "samplerate": 8000, "channels": 1}
    return soundfile.read(io.BytesIO(bytes(range(256))), dtype="float32", **settings)[0]
