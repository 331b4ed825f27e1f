"""The reference that any network is fitted from: filter banks of short clips, and the other systems' scores of them.

`scripts/build_reference.py` makes it. The banks are kept as a cosine transform over blocks of frames and filters,
rounded and Huffman-coded.
"""

import zlib
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from sayso import storage
from sayso.arrays import Bools, Floats, Ints
from sayso.systems.filter_banks import FILTERS

BLOCK_FRAMES, BLOCK_FILTERS = 16, 4
# The rounding step of each block of filters. The low ones are narrow enough to follow single harmonics, so they
# change smoothly, and rounding noise would stand out in them.
STEPS = np.repeat(np.array([0.2, 0.5, 0.8], np.float32), [5, 5, 10])[:, None]
_LARGE = -128  # Stands for a number that needs two bytes.


@storage.stored("reference")
@dataclass(frozen=True)
class Reference:
    """Of each clip: its `packed` banks, and its `speakers`, `corpora` and `lines` by number.

    narrow, speech_frames, snr_db: whether each is of the telephone band, its length and its noise.
    takes: (voices, 3), the clips that each voice enrolled with, filled out with -1.
    Trial n tries clip `test_of[n]` against voice `voice_of[n]`. Impostors are of the voice's own corpus and sex.
    scores: each of some systems' score of every trial. overlap: that of its sounds. model: the id of what gave them.
    fresh: the trials that are of the right speaker in another session, and of one whom those systems did not learn.
    """

    packed: tuple[NDArray[np.uint8], ...]
    speakers: Ints
    corpora: Ints
    lines: Ints
    narrow: Bools
    speech_frames: Ints
    snr_db: Floats
    takes: Ints
    voice_of: Ints
    test_of: Ints
    scores: dict[str, Floats]
    overlap: Floats
    fresh: Bools
    model: str


def read_reference() -> Reference:
    return storage.loads((files("sayso") / "data" / "reference.sayso").read_bytes())


def pack(banks: Floats) -> NDArray[np.uint8]:
    """Frames past the last whole block are dropped."""
    blocks = banks[: len(banks) - len(banks) % BLOCK_FRAMES].reshape(-1, BLOCK_FRAMES, len(STEPS), BLOCK_FILTERS)
    numbers = np.rint(fft.dctn(blocks, axes=(1, 3), norm="ortho") / STEPS).astype("<i2").transpose(2, 1, 3, 0).ravel()
    large = np.abs(numbers) >= -_LARGE
    coder = zlib.compressobj(strategy=zlib.Z_RLE, wbits=-15, memLevel=5)  # Small tables, which follow the statistics.
    plain = np.where(large, _LARGE, numbers).astype(np.int8).tobytes() + numbers[large].tobytes()
    return np.frombuffer(bytes([len(blocks)]) + coder.compress(plain) + coder.flush(), np.uint8)


def unpack(packed: NDArray[np.uint8]) -> Floats:
    """(frames, 80), less their mean."""
    plain, count = zlib.decompress(packed[1:].tobytes(), wbits=-15), int(packed[0]) * BLOCK_FRAMES * FILTERS
    numbers = np.frombuffer(plain, np.int8, count).astype(np.float32)
    numbers[numbers == _LARGE] = np.frombuffer(plain[count:], "<i2")
    blocks = numbers.reshape(len(STEPS), BLOCK_FRAMES, BLOCK_FILTERS, -1).transpose(3, 1, 0, 2) * STEPS
    banks = fft.idctn(blocks, axes=(1, 3), norm="ortho").reshape(-1, FILTERS)
    return banks - banks.mean(axis=0)
