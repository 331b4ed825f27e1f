"""Finding the stretches of a recording that have been heard before.

The fingerprint follows Haitsma and Kalker's: each frame is 32 bits, the signs of the change, over time and across
frequency, of the log energy in 33 bands. Ours are narrow and low, so the bits follow the exact course of the pitch
harmonics. Codecs keep that course, and a speaker never repeats it. Level, phase, spectral envelope and everything
above 1.3 kHz are discarded, so there is nothing to play back.

A search has two steps. One table look-up for each kept frame finds seeds: pairs of frames that are much alike, as are
their neighbours. The best seeds are then grown along a straight line through the two recordings' times.

The constants were chosen on development speakers: see benchmarks/replay.py. Stored fingerprints depend on the first
group, which therefore cannot change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sayso.arrays import Bools, Floats, Ints
from sayso.audio import Audio

_RATE = 4000
_WINDOW = 512  # 128 ms
_HOP = 64  # 16 ms, short against the window, so that it matters little where a recording was cut
_FIRST_BIN, _BINS_PER_BAND = 36, 4  # 281 to 1312 Hz
_LAG = 3  # frames
_BITS = 32
_TAPER = np.hanning(_WINDOW).astype(np.float32)

FRAME_SECONDS = _HOP / _RATE
_FIRST_SECONDS = (_WINDOW + (_LAG - 1) * _HOP) / 2 / _RATE  # Frame 0 stands for the hop in the middle of its windows.
_BINS = slice(32, 184)  # Room for the bands at a pitch 9% away.
_BLOCK = 1024  # frames
_NEARBY = 32  # frames
_SOUND_RANGE, _ABOVE_NOISE = 10**-2.5, 10**1.2
_SURE = 0.3
_REACH = 128  # frames that a seed grows each way
_FADE = 4  # frames for which speech dies away after the last that can be matched
_BREAK = 40  # The evidence against it that ends a stretch, whatever follows: such as fresh speech over music.
_ECHOES = (6, 12)  # frames
_SEEDS_PER_FRAME = 8
_MISSES = 3  # seeds that come to nothing, before a place is given up

Codes = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """`codes` (frames,) is all that is kept, and is 0 where it is quiet.

    `power` (frames + 3, bins) is the spectrum that they come from, which says how far each bit can be trusted.
    `audible` (frames,) is false where there is only the steady background, which two calls may share.
    """

    codes: Codes
    power: Floats
    audible: Bools

    def to_bytes(self) -> bytes:
        return self.codes.tobytes()


@dataclass(frozen=True)
class Search:
    """What counts as the same sound.

    A copy keeps the sign of even a small change, and a speaker only that of a large one. Under noise, neither does.
    So the mean of a kept bit, as ±1, is taken to be clear · ceiling · tanh(slope · change), where `clear` rises from 0
    to 1 with the log energy above the noise.
    """

    copied: tuple[float, float]  # The ceiling and the slope for a copy,
    repeated: tuple[float, float]  # and for the same words said again.
    clear: tuple[float, float]  # At the level of the noise, and the rise for each nat above it.
    evidence: float  # The least log-likelihood ratio of a stretch.
    frames: int  # Its least length.
    pause: float  # What a clear frame costs where the kept recording is quiet.
    seed: float  # The least score of a seed.
    echo: float | None = None  # How many nats under an earlier sound its echo may lie, and count as noise.
    cut: float = 0  # What a stretch pays for each end that is not the end of a recording.
    pitches: tuple[float, ...] = (1.0,)  # Those tried, as ratios of the new recording's to the kept one's.
    paces: tuple[float, ...] = (1.0,)


UNCHANGED = Search(copied=(0.9, 1.3), repeated=(0.9, 0.2), clear=(0.1, 0.25), evidence=70, frames=22, pause=2, seed=50)


@dataclass(frozen=True)
class Recurrence:
    """From `start` to `end` of the new recording is `kept_start` to `kept_end` of number `recording`, in seconds."""

    recording: int
    start: float
    end: float
    kept_start: float
    kept_end: float
    evidence: float


def fingerprint(audio: Audio) -> Fingerprint:
    power = _power(audio)
    coded, audible = _sounding(power)
    return Fingerprint(_packed(_changes(_levels(power, (1.0,))[0]) > 0) * coded, power, audible)


def frames_of(start: float, end: float) -> slice:
    """Return the frames of a fingerprint that lie between two times."""
    return slice(*(max(0, round((time - _FIRST_SECONDS) / FRAME_SECONDS)) for time in (start, end)))


def unmatched(kept: bytes, stretches: Sequence[tuple[float, float]]) -> int:
    """Count the sounding frames of a kept fingerprint that lie outside these (start, end) seconds."""
    sounding = np.frombuffer(kept, "<u4") != 0
    for stretch in stretches:
        sounding[frames_of(*stretch)] = False
    return int(sounding.sum())


def recurring(
    new: Fingerprint, kept: Sequence[bytes], search: Search = UNCHANGED, enough: int | None = None
) -> list[Recurrence]:
    """Return the stretches of `new` that recur in the kept fingerprints, by recording and then by time.

    Sound that has been found in `enough` of them is sought in no more, which keeps a long history cheap.
    """
    enough = enough or len(kept)
    codes = np.frombuffer(b"".join(kept), "<u4")
    if not codes.any() or not new.codes.any():
        return []
    bounds = np.cumsum([0, *(len(each) // 4 for each in kept)])
    levels = _levels(new.power, search.pitches)
    found: list[Recurrence] = []
    for view, frame, place in _seeds(
        _changes(levels), new.audible, codes, search.seed, max(_SEEDS_PER_FRAME, 2 * enough)
    ):
        recording = np.searchsorted(bounds, place, side="right") - 1
        place, untried, misses = place - bounds[recording], np.ones(len(frame), bool), np.zeros(len(frame), int)
        while untried.any():
            n = untried.argmax()
            own = codes[bounds[recording[n]] : bounds[recording[n] + 1]]
            stretch = _grown(levels[view[n]], new, own, frame[n], place[n], search)
            apart = frame - frame[n]
            drift = 2 + np.abs(apart) * (max(search.paces) - 1)
            near = (frame >= min(stretch.first, frame[n] - 16)) & (frame < max(stretch.last, frame[n] + 16))
            if stretch.evidence < search.evidence or stretch.last - stretch.first < search.frames:
                misses += near
                untried &= misses < _MISSES
                near &= np.abs(place - place[n] - apart) <= drift
            else:
                start, end, kept_start, kept_end = map(_seconds, stretch[:4], (0, _FADE, 0, _FADE))
                found.append(Recurrence(int(recording[n]), start, end, kept_start, kept_end, stretch.evidence))
                untried &= times_heard(new, found)[frame] < enough
            untried &= ~near | (recording != recording[n])
    return list(_joined(found))


def times_heard(new: Fingerprint, found: Sequence[Recurrence]) -> Ints:
    """Count, for each frame of `new`, the recordings in which it was found."""
    numbers = {number: row for row, number in enumerate({each.recording for each in found})}
    heard = np.zeros((len(numbers), len(new.codes)), bool)
    for each in found:
        heard[numbers[each.recording], frames_of(each.start, each.end)] = True
    return heard.sum(axis=0)


def _seconds(frame: int, later: int) -> float:
    return float(_FIRST_SECONDS + FRAME_SECONDS * (frame + later)) if frame > 0 else 0.0


def _power(audio: Audio) -> Floats:
    samples = soxr.resample(audio.samples, audio.rate, _RATE, "LQ")
    if (short := _WINDOW + _LAG * _HOP - len(samples)) > 0:
        samples = np.pad(samples, (0, short))
    frames = sliding_window_view(samples, _WINDOW)[::_HOP]
    blocks = []
    for start in range(0, len(frames), _BLOCK):
        spectra = np.fft.rfft(frames[start : start + _BLOCK] * _TAPER, norm="forward")[:, _BINS]
        blocks.append(spectra.real**2 + spectra.imag**2)
    return np.concatenate(blocks)


@cache
def _bands(pitches: tuple[float, ...]) -> Floats:
    """Return (pitches, bins, 33): the share of each bin in each band, once the bands have moved with the pitch."""
    edges = np.multiply.outer(pitches, _FIRST_BIN - 0.5 + _BINS_PER_BAND * np.arange(_BITS + 2))
    below = np.clip(edges[:, None] - np.arange(_BINS.start, _BINS.stop)[:, None] + 0.5, 0, 1)
    return np.diff(below).astype(np.float32)


def _nearby_peak(values: Floats) -> Floats:
    padded = np.concatenate([edge := np.zeros(_NEARBY, values.dtype), values, edge])
    return sliding_window_view(padded, len(values)).max(axis=0)


def _levels(power: Floats, pitches: tuple[float, ...]) -> Floats:
    """Return (pitches, frames + 3, 33) log energies, with a floor that follows the level nearby."""
    levels = power @ _bands(pitches)
    levels += (1e-6 * _nearby_peak(power.sum(axis=1)) + 1e-30)[:, None]
    return np.log(levels, out=levels)


def _changes(levels: Floats) -> Floats:
    slope = levels[..., 1:] - levels[..., :-1]
    return slope[..., _LAG:, :] - slope[..., :-_LAG, :]


def _sounding(power: Floats) -> tuple[Bools, Bools]:
    """Return which frames are loud enough to be coded, and which stand above the steady background.

    A frame is coded within 25 dB of the loudest, or of the loudest nearby if it also stands clear of the noise.
    """
    loudness = power @ _bands((1.0,))[0].sum(axis=1)
    loudness = np.minimum(loudness[_LAG:], loudness[:-_LAG])
    ranked = np.sort(loudness)
    peak, noise = ranked[-min(len(ranked), 12)], ranked[len(ranked) // 20]  # Sustained, so that no click sets it.
    nearby = (loudness > _nearby_peak(loudness) * _SOUND_RANGE) & (loudness > noise * _ABOVE_NOISE)
    return nearby | (loudness > peak * _SOUND_RANGE), loudness > min(peak / 10, noise * 2)


def _packed(bits: Bools) -> Codes:
    return np.packbits(bits, bitorder="little").view("<u4").reshape(bits.shape[:-1])


def _two_weakest(changes: Floats) -> tuple[Ints, Ints]:
    """Return a mask of the smallest of each row's 16 changes, and one of the next smallest.

    A float32 without its sign sorts as an integer does. So each carries its column in its last four bits, and two
    minimums take the place of a sort.
    """
    ranked = np.asarray(changes.T, np.float32, order="C").view(np.uint32) & 0x7FFFFFF0
    ranked |= np.arange(16, dtype=np.uint32)[:, None]
    past = ranked.min(axis=0) + 1
    ranked -= past  # The smallest wraps round to the top.
    return 1 << ((past - 1) & 15).astype(np.intp), 1 << ((ranked.min(axis=0) + past) & 15).astype(np.intp)


def _seeds(views: Floats, audible: Bools, codes: Codes, least: float, most: int) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Yield, for each block of the new recording, the view, frame and place in `codes` of its seeds, best first.

    A seed shares half a frame, but for the two least certain bits. It scores +1 for each sure bit that agrees in the
    frames around it, and -1 for each that does not. A frame keeps its `most` best seeds, if they score `least`.
    """
    margin = 12
    width = len(audible) + 2 * margin
    padded = np.zeros((2, len(views), width), "<u4")
    padded[:, :, margin:-margin] = _packed(views > 0), _packed(np.abs(views) > _SURE)
    signs, sure = padded.reshape(2, -1)
    halves = codes.view("<u2")

    def score(cells: Ints, places: Ints, steps: tuple[int, ...]) -> Ints:
        beside = np.array(steps)[:, None]
        theirs, ours = codes.take(places + beside, mode="clip"), cells + beside
        counted = sure[ours] * (theirs != 0)
        wrong = np.bitwise_count((signs[ours] ^ theirs) & counted)
        return (np.bitwise_count(counted) - 2 * wrong).view(np.int8).sum(axis=0, dtype=np.int16)

    for start in range(0, len(audible), _BLOCK):
        frames = start + np.flatnonzero(audible[start : start + _BLOCK])
        cells = (np.arange(len(views))[:, None] * width + margin + frames).ravel()
        # Shuffled, so that a sound which repeats keeps a share of the table each time.
        order = np.argsort(cells * 40503 % 65536)
        weakest, next_weakest = (bits.reshape(-1, 2)[order] for bits in _two_weakest(views[:, frames].reshape(-1, 16)))
        cells = cells[order]
        keys = signs[cells].view("<u2").reshape(-1, 2)
        hits = []
        for half in (0, 1):
            table, one, two = np.zeros(1 << 16, np.int32), weakest[:, half], next_weakest[:, half]
            for flips in (one | two, two, one, 0):
                table[keys[:, half] ^ flips] = cells
            table[0] = 0
            looked_up = table.take(halves[half::2])
            places = np.flatnonzero(looked_up != 0)
            hits.append((looked_up[places].astype(np.intp), places))
        cells, places = (np.concatenate(each) for each in zip(*hits, strict=True))
        scores = score(cells, places, (-3, 3))
        rows = np.flatnonzero(scores >= least / 6)
        rows = rows[np.argsort((cells[rows] % width << 8) - scores[rows])]
        crowd = cells[rows] % width
        rows = np.concatenate([rows[:most], rows[most:][crowd[most:] != crowd[:-most]]])
        cells, places = cells[rows], places[rows]
        scores = scores[rows] + score(cells, places, (-12, -9, -6, 6, 9, 12))
        best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least)]
        yield cells[best] // width, cells[best] % width - margin, places[best]


class _Stretch(NamedTuple):
    first: int
    last: int
    kept_first: int
    kept_last: int
    evidence: float


def _weights(levels: Floats, search: Search) -> Floats:
    """Return (frames, 34) weights, which turn a code's `_traits` into the log-likelihood ratio that it copies a frame,
    against its being the same words said again."""
    changes, level = _changes(levels), levels[_LAG:] + levels[:-_LAG]
    level = (level[:, 1:] + level[:, :-1]) / 4
    noise = np.sort(level, axis=0)[len(level) // 7]
    above = level - noise
    if search.echo is not None:
        for delay in _ECHOES:
            above[delay:] = np.minimum(above[delay:], level[delay:] - level[:-delay] + search.echo)
    clear = np.clip(search.clear[0] + search.clear[1] * above, 0, 1)
    copied, repeated = (clear * top * np.tanh(slope * changes) for top, slope in (search.copied, search.repeated))
    if_set, if_unset = np.log((1 + copied) / (1 + repeated)), np.log((1 - copied) / (1 - repeated))
    return np.column_stack([if_set - if_unset, if_unset.sum(axis=1), -search.pause * clear.mean(axis=1) ** 2])


def _traits(codes: Codes) -> Floats:
    """Return (codes, 34): each code's bits, whether it has sound, and whether it has none."""
    bits = np.unpackbits(codes.view(np.uint8), bitorder="little").reshape(-1, _BITS)
    return np.column_stack([bits, codes != 0, codes == 0]).astype(np.float32)


def _grown(levels: Floats, new: Fingerprint, codes: Codes, frame: int, place: int, search: Search) -> _Stretch:
    """Return the stretch around a seed that has most evidence, at any of the paces and up to a frame to either side."""
    earlier, later = (min(_REACH, int(room / min(search.paces)) + 1) for room in (place, len(codes) - place))
    frames = np.arange(max(0, frame - earlier), min(len(new.codes), frame + later))
    lines = np.rint((frames - frame) / np.array(search.paces)[:, None]).astype(np.intp)
    lines = (lines + np.array([place, place - 1, place + 1])[:, None, None]).reshape(-1, len(frames))
    low, high = lines.min(), lines.max() + 1
    theirs = np.zeros(high - low, "<u4")
    theirs[max(0, -low) : len(codes) - low] = codes[max(0, low) : high]
    own = slice(frames[0], frames[-1] + 1)
    weights = _weights(levels[own.start : own.stop + _LAG], search)
    weights[~new.audible[own]] = 0
    weights[new.codes[own] == 0, _BITS] -= np.float32(0.1 * search.pause)
    weights[:, _BITS:] -= np.float32(0.02)
    if len(search.paces) == 1:  # Three lines need only a hundredth of the pairs of frames.
        gains = np.einsum("lfb,fb->lf", _traits(theirs)[lines - low], weights)
    else:
        gains = (weights @ _traits(theirs).T).take(lines - low + np.arange(len(frames)) * len(theirs))
    middle = frame - frames[0]
    (before, back), (after, on) = _farthest(gains[:, middle::-1], search.cut), _farthest(gains[:, middle:], search.cut)
    totals = before + after - gains[:, middle]
    best = totals.argmax()
    first, last = middle - back[best], middle + on[best]
    return _Stretch(frames[first], frames[last] + 1, lines[best, first], lines[best, last] + 1, float(totals[best]))


def _farthest(gains: Floats, cut: float) -> tuple[Floats, Ints]:
    """Return, for each row, the best sum from its start and the column where that sum ends.

    Rows shorter than the reach run to the end of a recording.
    """
    sums = gains.cumsum(axis=1)
    broken = np.logical_or.accumulate(np.maximum.accumulate(sums, axis=1) - sums > _BREAK, axis=1)
    sums[:, : -1 if sums.shape[1] < _REACH else None] -= cut
    sums[broken] = -np.inf
    best = sums.max(axis=1)
    return best, (sums >= best[:, None] - cut / 3).argmax(axis=1)  # A little more is luck, as after a pause.


def _joined(found: Sequence[Recurrence]) -> Iterator[Recurrence]:
    """Join the overlapping pieces of each long stretch, which were grown from several seeds."""
    open_: Recurrence | None = None
    for each in sorted(found, key=lambda each: (each.recording, each.start)):
        if open_ and open_.recording == each.recording and each.start <= open_.end + 0.1:
            overlap = open_.end - each.start
            if abs(open_.kept_end - each.kept_start - overlap) <= 0.05 + 0.1 * overlap:
                if each.end > open_.end:
                    evidence = open_.evidence + each.evidence * min(1, (each.end - open_.end) / (each.end - each.start))
                    open_ = replace(open_, end=each.end, kept_end=each.kept_end, evidence=evidence)
                continue
        if open_:
            yield open_
        open_ = each
    if open_:
        yield open_
