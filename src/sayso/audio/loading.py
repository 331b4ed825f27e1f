"""From any source to one channel at the wanted rate, a block at a time."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from numbers import Integral

import numpy as np
import soundfile
import soxr

from sayso.audio import channels
from sayso.audio.clipping import ClippingMeter
from sayso.audio.decoding import decode
from sayso.audio.sources import array_stream, content_of, name_of
from sayso.audio.values import BLOCK_FRAMES, Audio, Clip, Samples, Source, Stream, TooLong
from sayso.errors import AudioError

MAX_SECONDS = 4 * 3600.0
RATES = range(8000, 384_001)

_OVERSHOOT_SECONDS = 0.5  # Segment times are rounded, so one may end a little after its recording does.
_LARGEST_SAMPLE = 2.0**32  # Floats may be on an integer's scale, but no larger.

Opener = Callable[[], AbstractContextManager[Stream]]


def load(source: Source, rate: int, *, max_seconds: float = MAX_SECONDS) -> Audio:
    """Decode `source` to one channel at `rate`. The format is told by content, and "-" is standard input.

    Raises AudioError, with the source's name and the cause; or TooLong as soon as it passes `max_seconds`.
    """
    if isinstance(source, Audio) and source.rate == rate and source.seconds <= max_seconds:
        return source
    clip = _flatten(source)
    data, name = clip.source, name_of(clip.source)
    try:
        _check(clip)
        if isinstance(data, Audio):
            pair = (data.samples, data.rate)
            audio = _read(lambda: nullcontext(array_stream(pair)), clip, name, rate, max_seconds)
            source_rate = min(data.source_rate, data.rate) if rate > data.rate else data.source_rate
            return replace(audio, source_rate=source_rate, clipped=data.clipped)
        if isinstance(data, tuple):
            return _read(lambda: nullcontext(array_stream(data)), clip, name, rate, max_seconds)
        with content_of(data, max_seconds + (clip.start or 0)) as content:
            return _read(lambda: decode(content, clip.format, clip.start or 0), clip, name, rate, max_seconds)
    except AudioError as error:
        raise type(error)(f"{name}: {error}") from error
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror or error}") from error


def to_flac(audio: Audio) -> bytes:
    """Return the samples as 24-bit FLAC, for keeping."""
    file = io.BytesIO()
    soundfile.write(file, audio.samples, audio.rate, "PCM_24", format="FLAC")
    return file.getvalue()


def _flatten(source: Source) -> Clip:
    """Return one clip for a source, or for a clip of a clip."""
    if not isinstance(source, Clip):
        return Clip(source)
    if not isinstance(source.source, Clip):
        return source
    inner = _flatten(source.source)
    offset = inner.start or 0
    ends = [end for end in (inner.end, None if source.end is None else offset + source.end) if end is not None]
    start = offset + (source.start or 0)
    channel = source.channel if inner.channel is None else inner.channel
    return Clip(inner.source, start, min(ends, default=None), channel, inner.format or source.format)


def _check(clip: Clip) -> None:
    start = clip.start or 0
    if not 0 <= start < 1e9 or (clip.end is not None and not start < clip.end < 1e9):
        raise AudioError(f"expected 0 <= start < end in seconds, got {clip.start} and {clip.end}")
    if clip.channel is not None and (not isinstance(clip.channel, Integral) or clip.channel < 1):
        raise AudioError(f"channels are counted from 1, got {clip.channel!r}")


def _read(opener: Opener, clip: Clip, name: str, rate: int, max_seconds: float) -> Audio:
    """Decode and resample one channel. If it has to be chosen, the file is read twice, so that only one is held."""
    with opener() as stream:
        if stream.rate not in RATES:
            raise AudioError(f"its sample rate is {stream.rate} Hz, outside {RATES[0]} to {RATES[-1]} Hz")
        if clip.channel and clip.channel > stream.channels:
            raise AudioError(f"there is no channel {clip.channel}: it has {stream.channels}")
        part = _part(stream, clip, max_seconds)
        if clip.channel or stream.channels == 1:
            index = (clip.channel or 1) - 1
            return _resample(
                _even_blocks(np.ascontiguousarray(block[:, index]) for block in part), stream.rate, rate, name
            )
        chosen = channels.choose(_even_blocks(part), stream.rate, stream.channels)
    return _read(opener, replace(clip, channel=chosen + 1), name, rate, max_seconds)


def _part(stream: Stream, clip: Clip, max_seconds: float) -> Iterator[Samples]:
    """Yield the frames from the clip's start to its end."""
    first = round((clip.start or 0) * stream.rate)
    last = math.inf if clip.end is None else round(clip.end * stream.rate)
    limit = first + max_seconds * stream.rate
    too_long = TooLong(f"it is longer than the limit of {max_seconds:g} s")
    if min(last, stream.frames or 0) > limit:
        raise too_long
    position = stream.position
    for block in stream.blocks:
        wanted = block[max(first - position, 0) : int(min(last - position, len(block)))]
        position += len(block)
        if min(position, last) > limit:
            raise too_long
        if len(wanted):
            yield wanted
        if position >= last:
            break
    if not position or last == first:
        raise AudioError("it holds no samples")
    if position <= first or (clip.end is not None and position < last - _OVERSHOOT_SECONDS * stream.rate):
        asked = clip.start if position <= first else clip.end
        raise AudioError(f"it ends at {position / stream.rate:.2f} s, before the segment's time of {asked:g} s")


def _even_blocks(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Yield checked blocks of one size, so that no result depends on how a decoder happened to cut the sound."""
    waiting: list[Samples] = []
    count = 0
    for block in blocks:
        waiting.append(block)
        count += len(block)
        while count >= BLOCK_FRAMES:
            joined = np.concatenate(waiting)
            waiting, count = [joined[BLOCK_FRAMES:]], count - BLOCK_FRAMES
            yield _finite(joined[:BLOCK_FRAMES])
    if count:
        yield _finite(np.concatenate(waiting))


def _finite(block: Samples) -> Samples:
    if not np.abs(block).max() <= _LARGEST_SAMPLE:
        raise AudioError("some samples are NaN, infinite or far beyond full scale")
    return block


def _resample(blocks: Iterable[Samples], source_rate: int, rate: int, name: str) -> Audio:
    resampler = soxr.ResampleStream(source_rate, rate, 1) if rate != source_rate else None
    meter, output = ClippingMeter(), bytearray()
    offset = None
    for block in blocks:
        meter.add(block)
        if resampler is None:
            output += block.data
        else:
            # The resampler takes the sound to begin and end at zero, which would turn a DC offset into two clicks.
            offset = block[0] if offset is None else offset
            output += (resampler.resample_chunk(block - offset) + offset).data
    if resampler is not None:
        output += (resampler.resample_chunk(np.zeros(0, np.float32), last=True) + offset).data
    samples = np.frombuffer(output, np.float32)
    if not len(samples):
        raise AudioError("it holds no samples")
    if (peak := max(-samples.min(), samples.max())) > 1:
        samples /= peak
    return Audio(samples, rate, name, source_rate, meter.fraction)
