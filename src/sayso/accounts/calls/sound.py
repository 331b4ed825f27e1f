"""Turning a call's frames of audio into the pieces that its listener hears."""

from sayso.audio.frames import Coding
from sayso.errors import AudioError
from sayso.frontend.cepstra import BandName
from sayso.frontend.pieces import Cutter
from sayso.recording import Recording


class Sound:
    """Frames in, pieces out. The first frame says how all are coded, and a sample may be split between two."""

    def __init__(self, band: BandName) -> None:
        self._band, self._held, self.seconds = band, bytearray(), 0.0
        self._begun: tuple[Coding, Cutter] | None = None

    def add(self, coding: Coding, data: bytes) -> list[Recording]:
        self._begun = self._begun or (coding, Cutter(coding.rate))
        if coding is not self._begun[0] and coding != self._begun[0]:
            raise AudioError("every frame is in the format of the first")
        self._held += data
        self.seconds += len(data) / coding.width / coding.rate
        return self.pieces() if len(self._held) >= self._begun[1].wanted * coding.width else []

    def pieces(self, last: bool = False) -> list[Recording]:
        if not self._begun:
            return []
        coding, cutter = self._begun
        whole = len(self._held) // coding.width * coding.width
        data, self._held = bytes(self._held[:whole]), self._held[whole:]
        cut = [*cutter.feed(coding.decode(data)), *(cutter.finish() if last else ())]
        return [Recording.of((samples, coding.rate), self._band) for samples in cut]
