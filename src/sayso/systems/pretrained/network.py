"""A pretrained speaker network: a WeSpeaker or 3D-Speaker model in ONNX form, which turns speech into a vector."""

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from sayso.arrays import Floats
from sayso.errors import ModelError, UnusableAudio
from sayso.storage import stored
from sayso.systems.pretrained.filter_banks import FILTERS, HOP_SECONDS, RATE, Toolkit, filter_banks, window_size
from sayso.systems.pretrained.hub import locate, one_line, start_session

LONGEST_PIECE = 30  # Seconds.
FEWEST_FRAMES = 50  # A network's strides leave nothing to pool over in a very short input.
RATES = range(8000, 48001)
LARGEST_FILE = 2**31  # The limit of the ONNX format.

# The input and output names that each toolkit's export script gives.
_TOOLKITS: dict[tuple[str, str], Toolkit] = {("feats", "embs"): "wespeaker", ("feature", "embedding"): "3d-speaker"}
_STARTING = threading.Lock()


@stored("network")
@dataclass(frozen=True, eq=False)
class Network:
    """The bytes of an ONNX file, the toolkit and rate of the filter banks it takes, and the size of its embedding.

    frames: the only length of input that it takes, if it was exported so. It is then run in windows.

    It can be shared between threads, each of which runs it on one core.
    """

    name: str
    onnx: NDArray[np.uint8]
    toolkit: Toolkit
    size: int
    rate: int = RATE
    frames: int | None = None

    def embed(self, samples: Floats, rate: int) -> Floats:
        """Return a float32 vector of unit length, from mono samples in [-1, 1].

        Over 30 seconds are cut into equal pieces, whose vectors are averaged, so that memory stays bounded.
        """
        if rate != self.rate:
            samples = soxr.resample(np.asarray(samples, np.float32), rate, self.rate)
        if len(samples) < window_size(self.rate):
            raise UnusableAudio("too_short", "The recording is too short. Please speak for longer.")
        pieces = np.array_split(samples, math.ceil(len(samples) / self.rate / LONGEST_PIECE))
        return self.embed_banks(filter_banks(piece, self.toolkit, self.rate) for piece in pieces)

    def embed_banks(self, pieces: Iterable[Floats]) -> Floats:
        """Return the embedding of speech, given the (frames, 80) filter banks of each of its pieces."""
        return self._unit(np.sum([self._embed_piece(banks) for banks in pieces], axis=0))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Network, (self.name, self.onnx, self.toolkit, self.size, self.rate, self.frames)

    def _embed_piece(self, banks: Floats) -> Floats:
        if len(banks) < (fewest := self.frames or FEWEST_FRAMES):
            banks = np.resize(banks, (fewest, FILTERS))
        length = self.frames or len(banks)
        starts = np.linspace(0, len(banks) - length, math.ceil(len(banks) / length)).round().astype(int)
        return self._unit(np.sum([_run(self.start(), banks[n : n + length], self.name)[0] for n in starts], axis=0))

    def start(self) -> Any:
        """Return the runtime's session, which is otherwise made on first use."""
        with _STARTING:
            if "session" not in vars(self):
                vars(self)["session"] = start_session(self.onnx.tobytes(), self.name)
            return vars(self)["session"]

    def _unit(self, vector: Floats) -> Floats:
        length = np.linalg.norm(vector)
        if not 0 < length < np.inf:
            raise UnusableAudio("noise", "No voice could be measured in the recording. Please speak again.")
        return (vector / length).astype(np.float32)


def open_network(spec: str) -> Network:
    """Read a network from a file, a folder that holds one, or `owner/repository[/file]` on the Hugging Face hub."""
    return read_network(locate(spec), spec)


def read_network(path: Path, spec: str) -> Network:
    """Read a network's ONNX file, and check that it gives embeddings. Errors call it by its `spec`."""
    if path.stat().st_size > LARGEST_FILE:
        raise ModelError(f"{spec} is over 2 GB, more than an ONNX file can be")
    data = path.read_bytes()
    session = start_session(data, spec)
    inputs, outputs = session.get_inputs(), session.get_outputs()
    names = tuple(tensor.name for tensor in [*inputs, *outputs])
    # sherpa-onnx publishes both toolkits' networks with a note of which they are.
    notes = session.get_modelmeta().custom_metadata_map
    toolkit, rate = notes.get("framework", _TOOLKITS.get(names, "3d-speaker")), notes.get("sample_rate", str(RATE))
    if toolkit not in _TOOLKITS.values():
        raise ModelError(f"{spec} is not a WeSpeaker or 3D-Speaker network: it says that it is from {toolkit[:40]!r}")
    if not (rate.isdecimal() and int(rate) in RATES):
        raise ModelError(f"{spec} gives its sample_rate as {rate[:40]!r}, and not {RATES[0]} to {RATES[-1]} Hz")
    if len(inputs) != 1 or len(shape := inputs[0].shape) != 3:
        raise ModelError(f"{spec} must take one input, of (batch, frames, {FILTERS} filter banks)")
    frames = shape[1] if isinstance(shape[1], int) else None
    if frames is not None and not 0 < frames <= LONGEST_PIECE / HOP_SECONDS:
        raise ModelError(f"{spec} takes {frames} frames at a time, and the most is {LONGEST_PIECE / HOP_SECONDS:.0f}")
    probe = np.random.default_rng(0).standard_normal((frames or 257, FILTERS), np.float32)
    short, long = _run(session, probe[: frames or FEWEST_FRAMES], spec), _run(session, probe, spec)
    if short.shape != long.shape or long.shape != (1, long.size) or not (np.isfinite(long).all() and long.any()):
        raise ModelError(f"{spec} does not give one finite, non-zero vector for a recording (shape {long.shape})")
    return Network(path.name, np.frombuffer(data, np.uint8), toolkit, long.size, int(rate), frames)


def _run(session: Any, banks: Floats, name: str) -> Floats:
    try:
        return np.asarray(session.run(None, {session.get_inputs()[0].name: banks[None]})[0], np.float32)
    except Exception as error:
        raise ModelError(f"{name} fails on {len(banks)} frames of {FILTERS} filter banks: {one_line(error)}") from error
