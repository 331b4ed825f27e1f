"""Decoding with FFmpeg, which is given the file's bytes and may open nothing else."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import av
import numpy as np

from sayso.audio.containers import CUT_OFF, Layout
from sayso.audio.sources import Content
from sayso.audio.values import Samples, Stream
from sayso.errors import AudioError

# Playlists and scripts (hls, dash, concat and so on) name other files, so only these containers are read.
_DEMUXERS = "wav,w64,aiff,caf,au,nistsphere,flac,mp3,aac,ogg,mov,matroska,amr,avi,asf,mpegts,mpeg,flv,wv"
_DECODERS = (
    "flac alac wavpack shorten mp2 mp2float mp3 mp3float aac aac_latm ac3 eac3 vorbis opus libopus speex wmav1 wmav2 "
    "wmavoice amrnb amrwb libopencore_amrnb libopencore_amrwb gsm gsm_ms g722 g726 g726le g729 g723_1 ilbc truespeech"
)
_CODECS = {*_DECODERS.split(), *(name for name in av.codecs_available if name.startswith(("pcm_", "adpcm_")))}
_OPTIONS = {"protocol_whitelist": "none", "codec_whitelist": ",".join(sorted(_CODECS))}

# Lossy decoders need some sound before a segment to settle, and near the start a seek saves nothing.
_RUN_UP_SECONDS = 1.0
_SEEK_PAST_SECONDS = 5.0
_JOINED_SAMPLES = 8192

_MP3_KILOBITS = {
    1152: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    576: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
# The bytes in an AMR frame of each type, with its header. The last stands for a pause, and later types have no body.
_AMR_BYTES = {
    "amrnb": (13, 14, 16, 18, 20, 21, 27, 32, 6),
    "amrwb": (18, 24, 33, 37, 41, 47, 51, 59, 61, 6),
}
_AMR_RATES = {"amrnb": 8000, "amrwb": 16000}
_AMR_FRAMES_PER_SECOND = 50
_NOT_AUDIO = "not audio in a known format. If it has no header, state its format, such as mulaw, alaw or s16le:8000"


@contextmanager
def decode(content: Content, layout: Layout, headerless: str | None, start: float) -> Iterator[Stream]:
    """Decode the main sound track from `start` seconds or earlier."""
    if start > _SEEK_PAST_SECONDS and layout.kind != "shorten":
        with _open(content, layout, headerless) as container:
            if stream := _from_middle(container, start):
                yield stream
                return
    with _open(content, layout, headerless) as container:
        frames = _frames(container)
        first = _first(frames)
        yield _stream(container, first, frames, 0)


def _open(content: Any, layout: Layout, headerless: str | None) -> Any:
    options = {**_OPTIONS, "format_whitelist": headerless or _DEMUXERS}
    if layout.kind == "wav" and layout.open_ended:
        options["ignore_length"] = "1"
    content.seek(0)
    try:
        return av.open(content, "r", headerless, container_options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        raise AudioError("the file is damaged or cut off" if layout.kind else _NOT_AUDIO) from error


def _track(container: Any) -> Any:
    tracks = container.streams.audio
    if not tracks:
        raise AudioError("the file has no sound track")
    track = next((track for track in tracks if track.disposition & av.stream.Disposition.default), tracks[0])
    if track.codec_context is None or track.codec_context.name not in _CODECS:
        converter = "sph2pipe" if container.format.name == "nistsphere" else "the program that made it"
        raise AudioError(f"its sound is in a coding that cannot be read: convert it to WAV with {converter}")
    return track


def _frames(container: Any, taken: Iterable[Any] = ()) -> Iterator[Any]:
    """Decode the packets already `taken`, then the rest. Only the last may fail, where it could be a tag or padding."""
    track, kind = _track(container), container.format.name
    decoder = track.codec_context
    if not decoder.is_open:
        decoder.thread_count = 1
        decoder.options = {"err_detect": "crccheck+explode"} if decoder.name == "flac" else {}
    sliced = kind in ("wav", "w64", "aiff", "caf", "au", "nistsphere", "g722")  # Their last packet is always short.
    last, failure = None, None
    try:
        for packet in chain(taken, container.demux(track)):
            if packet.size:
                if failure:
                    raise failure
                if packet.is_corrupt and not sliced and kind != "mpegts":
                    raise AudioError(CUT_OFF)
                last = packet
            try:
                yield from _decode_amr(decoder, packet) if decoder.name in _AMR_BYTES else decoder.decode(packet)
            except av.InvalidDataError as error:
                if not sliced and kind != "mp3":
                    raise
                failure = error
    except (av.FFmpegError, IndexError) as error:
        raise AudioError("the file is damaged or cut off") from error
    if kind == "mp3" and last is not None and _is_part_of_mp3_frame(bytes(last), decoder.sample_rate):
        raise AudioError(CUT_OFF)


def _decode_amr(decoder: Any, packet: Any) -> Iterator[Any]:
    """Decode the frames of speech in a packet, and give silence for each of the others.

    Phones record AMR with the pauses left out (discontinuous transmission), which FFmpeg does not decode.
    """
    data, sizes = bytes(packet), _AMR_BYTES[decoder.name]
    position, stamp = 0, packet.pts
    while position < len(data):
        kind = data[position] >> 3 & 15
        end = position + (sizes[kind] if kind < len(sizes) else 1)
        if end > len(data):
            raise AudioError(CUT_OFF)
        is_speech = kind < len(sizes) - 1
        for frame in decoder.decode(av.Packet(data[position:end])) if is_speech else [_amr_pause(decoder.name)]:
            frame.pts, stamp = stamp, None
            yield frame
        position = end


def _amr_pause(codec: str) -> Any:
    rate = _AMR_RATES[codec]
    frame = av.AudioFrame.from_ndarray(np.zeros((1, rate // _AMR_FRAMES_PER_SECOND), np.float32), "fltp", "mono")
    frame.sample_rate = rate
    return frame


def _is_part_of_mp3_frame(packet: bytes, rate: int) -> bool:
    if len(packet) < 3 or packet[0] != 0xFF or packet[1] & 0xE6 != 0xE2 or not rate:
        return False
    samples = 1152 if packet[1] & 0x08 else 576
    return len(packet) < samples * 125 * _MP3_KILOBITS[samples][packet[2] >> 4] // rate


def _first(frames: Iterator[Any]) -> Any:
    if (frame := next(frames, None)) is None:
        raise AudioError("it holds no samples")
    return frame


def _from_middle(container: Any, start: float) -> Stream | None:
    """Seek to a little before `start`, or return None if the container cannot say where that is."""
    track = _track(container)
    try:
        frames, seconds = (_seek_blocks if container.format.name in ("wav", "w64") else _seek)(container, track, start)
        first = _first(frames)
    except (av.FFmpegError, AudioError, OverflowError, StopIteration):
        return None
    return _stream(container, first, frames, round(seconds * first.sample_rate)) if 0 <= seconds <= start else None


def _seek(container: Any, track: Any, start: float) -> tuple[Iterator[Any], float]:
    """Return the frames after a seek, and the time of the first by its stamp, or -1."""
    origin = _first(_frames(container)).pts or 0
    container.seek(origin + int((start - _RUN_UP_SECONDS) / track.time_base), stream=track)
    frames = _frames(container)
    first = _first(frames)
    return chain([first], frames), -1 if first.pts is None else float((first.pts - origin) * track.time_base)


def _seek_blocks(container: Any, track: Any, start: float) -> tuple[Iterator[Any], float]:
    """Seek in a WAV by byte offset. Its time stamps come from a rounded bit rate, and drift in a long file."""
    opening = next(container.demux(track))
    seconds = sum(frame.samples / frame.sample_rate for frame in opening.decode())
    container.seek(int((0.999 * start - _RUN_UP_SECONDS) / track.time_base), stream=track)
    packet = next(container.demux(track))
    known = seconds and opening.pos is not None and packet.pos is not None
    return _frames(container, [packet]), (packet.pos - opening.pos) * seconds / opening.size if known else -1


def _stream(container: Any, first: Any, rest: Iterator[Any], position: int) -> Stream:
    rate, channels = first.sample_rate, first.layout.nb_channels
    track = _track(container)
    # Of the containers that state a length, only FLAC has no sizes to check it by.
    promised = (
        round(track.duration * track.time_base * rate) if container.format.name == "flac" and track.duration else 0
    )

    def blocks() -> Iterator[Samples]:
        reached = position
        for frame in _joined(chain([first], rest)):
            if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                raise AudioError("the sample rate or the number of channels changes part of the way through")
            reached += frame.samples
            yield _samples(frame, channels)
        if reached < promised:
            raise AudioError(f"{CUT_OFF}: it holds {reached / rate:.2f} s of {promised / rate:.2f} s")

    return Stream(rate, channels, blocks(), position)


def _joined(frames: Iterator[Any]) -> Iterator[Any]:
    """Longer frames: a speech codec's take longer to convert than to decode. Sound before an error is still given."""
    queue = av.AudioFifo()
    try:
        for frame in frames:
            frame.pts = None  # The queue would refuse any gap in the stamps.
            try:
                queue.write(frame)
            except ValueError:  # It is in another format than those before it.
                yield from _emptied(queue)
                (queue := av.AudioFifo()).write(frame)
            if queue.samples >= _JOINED_SAMPLES:
                yield queue.read()
    except AudioError:
        yield from _emptied(queue)
        raise
    yield from _emptied(queue)


def _emptied(queue: Any) -> list[Any]:
    return [queue.read()] if queue.samples else []


def _samples(frame: Any, channels: int) -> Samples:
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(-1, channels)
    if values.dtype.kind == "f":
        return values.astype(np.float32, copy=False)
    full = np.float32(2.0 ** (8 * values.dtype.itemsize - 1))
    return (values.astype(np.float32) - (full if values.dtype.kind == "u" else 0)) / full
