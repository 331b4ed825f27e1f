"""A recording's features: what every aligner and system starts from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.frontend import cepstra, pitch, speech
from sayso.frontend.cepstra import Band
from sayso.frontend.quality import Quality, assess
from sayso.storage import stored

BLOCK = 512  # Frames analysed at once, which bounds the memory that a long recording needs.
PAUSE = 15  # Frames of silence kept on each side of speech.
LEVEL = 1000.0  # The RMS that recordings are scaled to, so that floors mean the same at any gain.
FINE_CEPSTRA, MASKED_CEPSTRA = 56, 32
MASK = 0.1  # Of the speech's mean spectrum.


@stored("features")
@dataclass(frozen=True)
class Features:
    """The frames of a recording's speech and of the short pauses around it.

    frames: (frames, 60), MFCCs with deltas and double deltas, with mean 0 and variance 1 over the speech.
    speech: (frames,), which of them are speech. times: each one's number in the recording.
    spectrum: float16, what that normalisation and the mel scale discard: the MFCCs as they were, linear-frequency
        cepstra, and the same again with everything quiet masked, so that noise moves them less.
    voicing: float16: log pitch, periodicity, the slope of each, then the harmonics.
    """

    frames: Floats
    speech: Bools
    times: Ints
    spectrum: Floats
    voicing: Floats
    quality: Quality

    @cached_property
    def voiced(self) -> Floats:
        """The speech frames."""
        return self.frames[self.speech]


def extract(sound: Floats, band: Band, clipped: float = 0.0, narrow: bool = False) -> Features:
    """Return the features of mono samples at the band's rate. `quality.problem` says whether they can be judged."""
    margin = band.window // 2  # Of zeros on each side, which the pitch's longer windows reach into.
    padded = np.zeros(max(len(sound), 4 * band.window) + 2 * margin, np.float32)
    samples = padded[margin:-margin]
    samples[: len(sound)] = sound
    samples -= samples.mean()
    spread = max(float(samples.std()), 1e-12)
    samples *= np.float32(LEVEL / spread)
    long = cepstra.windows(padded, band, 2 * band.window)
    mel, power, level = _joined((_analyse(each, band) for each in cepstra.stretches(samples, band)), len(long))
    activity = speech.detect(level)
    heard = activity.speech if activity.speech.any() else np.ones(len(level), bool)
    kept = np.flatnonzero(speech.widen(heard, PAUSE))
    is_speech = heard[kept]
    contour, harmonics = _in_blocks(lambda rows: _voicing(long[rows], band), kept)
    voicing = np.hstack([contour, cepstra.deltas(contour), harmonics])
    # Large arrays are dropped once they have served: each is over 100 MB for an hour.
    long = samples = padded = np.empty(0, np.float32)
    quality = assess(activity, (mel, power, level), voicing, is_speech, float(20 * np.log10(spread)), clipped, narrow)
    mask = np.float32(MASK) * (heard.astype(np.float32) @ power) / int(heard.sum())
    (spectrum,) = _in_blocks(lambda rows: [_spectrum(mel[rows], power[rows], mask)], kept)
    power = np.empty(0)
    for loudness in np.cumsum([0, cepstra.CEPSTRA, FINE_CEPSTRA]):
        spectrum[:, loudness] -= spectrum[is_speech, loudness].mean()
    spectrum, voicing = spectrum.astype(np.float16), voicing.astype(np.float16)
    frames = normalise(cepstra.with_deltas(mel)[kept], is_speech)
    return Features(frames, is_speech, kept.astype(np.int32), spectrum, voicing, quality)


def normalise(frames: Floats, is_speech: Bools) -> Floats:
    """Shift and scale every frame so that the speech frames have mean 0 and variance 1."""
    shares = is_speech / np.float32(is_speech.sum())
    centred = frames - shares @ frames
    centred /= np.sqrt(shares @ np.square(centred)) + np.float32(1e-3)
    return centred


def _in_blocks(compute: Callable[[Ints], Sequence[Floats]], rows: Ints) -> list[Floats]:
    """Return `compute`'s results for all these rows, computed a block at a time."""
    return _joined((compute(rows[start : start + BLOCK]) for start in range(0, len(rows), BLOCK)), len(rows))


def _joined(blocks: Iterable[Sequence[Floats]], rows: int) -> list[Floats]:
    """Join each of the blocks' arrays end to end, holding only one block at a time."""
    results: list[Floats] = []
    start = 0
    for parts in blocks:
        if len(parts[0]) == rows:
            return list(parts)
        results = results or [np.empty((rows, *part.shape[1:]), part.dtype) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[start : start + len(part)] = part
        start += len(parts[0])
    return results


def _analyse(samples: Floats, band: Band) -> tuple[Floats, Floats, Floats]:
    """Return MFCCs, the power spectrum inside the band, and a level in decibels that follows vowels more than hiss."""
    power, energy = cepstra.spectra(samples, band)
    inside = slice(*np.searchsorted(band.hertz, [band.low_hz, band.high_hz]))
    floored = power[:, inside] + np.float32(1e-3)
    weights = (1 / (1 + (band.hertz[inside] / 1000) ** 2)).astype(np.float32)
    return cepstra.mfcc(power, energy, band), floored, 10 * np.log10(floored @ weights)


def _spectrum(mel: Floats, power: Floats, mask: Floats) -> Floats:
    fine = np.log(power) @ cepstra.cosines(len(mask), FINE_CEPSTRA)
    return np.hstack([mel, fine, np.log(power + mask) @ cepstra.cosines(len(mask), MASKED_CEPSTRA)])


def _voicing(windows: Floats, band: Band) -> tuple[Floats, Floats]:
    spectra = pitch.magnitudes(windows, band)
    hertz, periodicity = pitch.pitch(spectra)
    return np.column_stack([np.log(hertz), periodicity]), pitch.harmonics(spectra, hertz)
