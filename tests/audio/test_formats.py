import csv
import io
import struct
from functools import cache

import av
import numpy as np
import pytest
import soxr

from sayso.audio import Clip, TooLong, load
from sayso.errors import AudioError
from tests.audio.sounds import encoded, likeness, saved, talker

SPEECH = talker()
NARROW = soxr.resample(SPEECH, 16000, 8000)


def with_length(size):
    data = saved(SPEECH)
    return data[:4] + struct.pack("<I", size) + data[8:40] + struct.pack("<I", size) + data[44:]


def with_chunks():
    data = saved(SPEECH)
    body = data[8:36] + b"odd \3\0\0\0abc\0" + data[36:] + b"LIST" + struct.pack("<I", 2000) + b"INFO" * 500
    return b"RIFF" + struct.pack("<I", len(body)) + body


def as_sox_pipes(kind):
    """A header for no sound, twice, then the sound, then the header that it would have gone back to write."""
    whole, empty = saved(SPEECH, format=kind), saved(SPEECH[:0], format=kind)
    empty = empty[:16] + bytes(8) + empty[24:] if kind == "W64" else empty
    return 2 * empty + whole[len(empty) :] + whole[: len(empty)]


LOSSLESS = {
    **{f"wav {kind}": lambda kind=kind: saved(SPEECH, subtype=kind) for kind in ("PCM_16", "PCM_24", "PCM_32")},
    **{f"wav {kind}": lambda kind=kind: saved(SPEECH, subtype=kind) for kind in ("FLOAT", "DOUBLE")},
    **{
        kind.lower(): lambda kind=kind: saved(SPEECH, format=kind)
        for kind in ("WAVEX", "RF64", "W64", "FLAC", "AIFF", "CAF", "AU", "NIST")
    },
    "rifx": lambda: saved(SPEECH, endian="BIG"),
    "sphere big-endian": lambda: saved(SPEECH, format="NIST", endian="BIG"),
    "flac 24-bit": lambda: saved(SPEECH, format="FLAC", subtype="PCM_24"),
    "wav with extra chunks": with_chunks,
    "alac": lambda: encoded(SPEECH, "ipod", "alac"),
    "matroska flac": lambda: encoded(SPEECH, "matroska", "flac"),
    "avi video": lambda: encoded(SPEECH, "avi", "pcm_s16le", video=True),
    "flac with no length": lambda: encoded(SPEECH, "flac", "flac", piped=True),
}
STREAMED = {
    **{f"wav of length {size:#x}": lambda size=size: with_length(size) for size in (0, 0x7FFFF000, 2**31, 2**32 - 1)},
    **{f"wav whose size counts {n} bytes of header": lambda n=n: with_length(2 * len(SPEECH) + n) for n in (36, 44)},
    **{f"{kind} as SoX pipes it": lambda kind=kind: as_sox_pipes(kind) for kind in ("CAF", "W64")},
    "wav with a stale length": lambda: with_length(4096),
    **{
        f"piped {kind}": lambda kind=kind, codec=codec: encoded(SPEECH, kind, codec, piped=True)
        for kind, codec in (("wav", "pcm_s24le"), ("au", "pcm_s16be"), ("caf", "pcm_s16le"), ("aiff", "pcm_s16be"))
    },
    "piped rf64": lambda: encoded(SPEECH, "wav", "pcm_s16le", piped=True, rf64="always"),
}
LOSSY = {
    **{
        f"wav {kind}": lambda kind=kind: saved(NARROW, 8000, subtype=kind)
        for kind in ("PCM_U8", "ALAW", "ULAW", "GSM610", "IMA_ADPCM", "MS_ADPCM")
    },
    "sphere μ-law": lambda: saved(NARROW, 8000, "NIST", "ULAW"),
    "mp3": lambda: encoded(SPEECH, "mp3", "libmp3lame"),
    "mp3 with no length": lambda: encoded(SPEECH, "mp3", "libmp3lame", piped=True),
    "mp3 with a tag at the end": lambda: encoded(SPEECH, "mp3", "libmp3lame") + b"TAG" + b"title".ljust(125),
    "vorbis": lambda: saved(SPEECH, format="OGG", subtype="VORBIS"),
    "opus": lambda: encoded(SPEECH, "ogg", "libopus"),
    "m4a": lambda: encoded(SPEECH, "ipod", "aac"),
    "m4a fragmented": lambda: encoded(SPEECH, "mp4", "aac", piped=True, movflags="empty_moov", frag_duration="300000"),
    "aac": lambda: encoded(SPEECH, "adts", "aac"),
    "mp4 video": lambda: encoded(SPEECH, "mp4", "aac", video=True),
    "webm": lambda: encoded(SPEECH, "webm", "libopus"),
    "webm with no duration": lambda: encoded(SPEECH, "webm", "libopus", piped=True, live="1"),
    "webm from a browser": lambda: unsized_clusters(form("webm with no duration")),
}


def unsized_clusters(data):
    first, *clusters = data.split(b"\x1f\x43\xb6\x75")
    unsized = [b"\x01" + b"\xff" * 7 + cluster[9 - cluster[0].bit_length() :] for cluster in clusters]
    return b"\x1f\x43\xb6\x75".join([first, *unsized])


@cache
def form(name):
    return {**LOSSLESS, **STREAMED, **LOSSY}[name]()


@pytest.mark.parametrize("name", [*LOSSLESS, *STREAMED])
def test_lossless_forms_give_the_same_samples(name):
    assert np.array_equal(load(form(name), 16000).samples, SPEECH)
    assert np.array_equal(load(form(name), 8000).samples, load((SPEECH, 16000), 8000).samples)


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_forms_give_the_same_sound_whatever_the_file_is_called(name, tmp_path):
    path = tmp_path / "录音 é.wav"
    path.write_bytes(form(name))
    audio = load(path, 8000)
    assert likeness(audio.samples, NARROW) > 0.93
    assert np.linalg.norm(audio.samples) == pytest.approx(np.linalg.norm(NARROW), rel=0.15)
    assert audio.seconds == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("name", [*LOSSLESS, *LOSSY])
@pytest.mark.parametrize("kept", [0.001, 0.37, 0.83])
def test_a_cut_off_file_is_reported(name, kept):
    data = form(name)
    with pytest.raises(AudioError, match="cut off" if kept > 0.1 else "audio: "):
        load(data[: int(len(data) * kept)], 8000)


@pytest.mark.parametrize("name", [*LOSSLESS, *STREAMED, *LOSSY])
def test_joined_files_are_read_to_the_end_of_the_last(name):
    one, three = (load(form(name) * times, 16000).samples for times in (1, 3))
    if name not in LOSSY:
        assert np.array_equal(three, np.tile(SPEECH, 3))
    assert len(three) == pytest.approx(3 * len(one), rel=0.02)
    assert likeness(load(Clip(form(name) * 3, 3.9), 16000).samples, one) > 0.9


def test_an_untagged_mp3_is_joined_to_a_tagged_one():
    bare = encoded(SPEECH, "mp3", "libmp3lame", id3v2_version="0")
    assert load(bare + bare + form("mp3"), 16000).seconds == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: saved(SPEECH) + saved(NARROW, 8000), "sample rate or the number of channels changes"),
        (lambda: saved(SPEECH) + saved(SPEECH)[:9000], "cut off"),
        (lambda: saved(SPEECH[:1]) * 5000, "over 50 files a second"),
        (lambda: saved(SPEECH[:0]) * 3, "no samples"),
    ],
)
def test_files_that_cannot_be_joined_say_why(make, message):
    with pytest.raises(AudioError, match=message):
        load(make(), 8000)


def test_a_recorders_and_a_browsers_wavs_are_whole(shared):
    android, blobs = (load(shared / "faults/wav" / name, 8000) for name in ("size-counts-header.wav", "joined.wav"))
    assert len(android.samples) == 23_853
    assert np.array_equal(android.samples, blobs.samples)


@pytest.mark.parametrize("name", ["flac", "mp3"])
def test_a_cut_between_frames_is_reported(name):
    with av.open(io.BytesIO(form(name))) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    with pytest.raises(AudioError, match="cut off"):
        load(form(name)[: starts[-3]], 8000)


@pytest.mark.parametrize("name", [*LOSSLESS, *STREAMED, *LOSSY])
def test_damage_gives_samples_or_an_audio_error(name):
    rng = np.random.default_rng(0)
    for reach in (60, 60, 200, 200, 1000, len(form(name))):
        data = np.frombuffer(form(name), np.uint8).copy()
        data[rng.integers(reach, size=3)] = rng.integers(256, size=3)
        try:
            assert np.abs(load(data.tobytes(), 8000, max_seconds=10).samples).max() <= 1
        except AudioError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("name", [*LOSSLESS, *STREAMED, *LOSSY])
def test_the_limit_holds_for_what_decodes(name):
    with pytest.raises(TooLong, match=r"limit of 1\.5 s"):
        load(form(name), 8000, max_seconds=1.5)


@pytest.mark.parametrize(
    ("magic", "frame", "rate"), [(b"#!AMR\n", (0x3C, 31), 8000), (b"#!AMR-WB\n", (0x14, 32), 16000)]
)
def test_amr_with_and_without_pauses(magic, frame, rate):
    """FFmpeg has no AMR encoder, but any bits after a mode byte are 20 ms of sound."""
    rng = np.random.default_rng(0)
    data = magic + b"".join(bytes([frame[0]]) + rng.bytes(frame[1]) for _ in range(50))
    audio = load(data, 8000)
    assert (audio.source_rate, audio.seconds) == (rate, 1)
    assert audio.samples.std() > 1e-3
    with pytest.raises(AudioError, match="cut off"):
        load(data[:-10], 8000)

    pause = (b"\x44" if rate == 8000 else b"\x4c") + bytes(5) + b"\x7c" * 399
    paused = data + pause + data.removeprefix(magic)
    samples = load(paused, rate).samples
    assert len(samples) == 10 * rate
    assert not samples[rate : 9 * rate].any()
    assert np.flatnonzero(load(Clip(paused, 8.5, 10), rate).samples)[0] == pytest.approx(rate / 2, abs=rate / 100)


@pytest.mark.parametrize(
    ("format", "make"),
    [
        ("mulaw", lambda: saved(NARROW, 8000, "RAW", "ULAW")),
        ("ALAW", lambda: saved(NARROW, 8000, "RAW", "ALAW")),
        ("gsm", lambda: saved(NARROW, 8000, "RAW", "GSM610")),
        ("g722", lambda: encoded(SPEECH, "g722", "g722")),
        ("s16le:16000", lambda: saved(SPEECH, 16000, "RAW", endian="LITTLE")),
        ("s16be:8000:2", lambda: saved(np.stack([0 * NARROW, NARROW], 1), 8000, "RAW", endian="BIG")),
    ],
)
def test_headerless_audio_needs_its_format_stated(format, make):
    assert likeness(load(Clip(make(), format=format), 8000).samples, NARROW) > 0.93
    with pytest.raises(AudioError, match="state its format"):
        load(make(), 8000)


@pytest.mark.parametrize("name", ["wav PCM_16", "mp3"])
def test_a_header_counts_for_more_than_a_stated_format(name):
    assert np.array_equal(load(Clip(form(name), format="mulaw"), 8000).samples, load(form(name), 8000).samples)


@pytest.mark.parametrize(("format", "message"), [("s16le", "needs its sample rate"), ("concat", "unknown format")])
def test_a_stated_format_is_checked(format, message):
    with pytest.raises(AudioError, match=message):
        load(Clip(bytes(1000), format=format), 8000)


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile voice.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{folder}/voice.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_is_not_followed(name, script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "voice.mp3").write_bytes(form("mp3"))
    (tmp_path / name).write_text(script.format(folder=tmp_path))
    for source in (name, (tmp_path / name).read_bytes()):
        with pytest.raises(AudioError, match="not audio"):
            load(source, 8000)
    with pytest.raises(AudioError, match="no such file"):
        load("concat:voice.mp3|voice.mp3", 8000)


def test_a_video_with_no_sound_says_so():
    with pytest.raises(AudioError, match="no sound track"):
        load(encoded(SPEECH, "mp4", None, video=True), 8000)


def test_a_big_endian_wav_is_never_read_as_noise():
    data = saved(SPEECH, endian="BIG")
    with pytest.raises(AudioError, match="big-endian"):
        load(data[:40] + b"\xff" * 4 + data[44:], 8000)


def test_public_files_decode_as_published(shared):
    rows = list(csv.DictReader((shared / "formats/expected.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        path, rate, channels = shared / "formats" / row["file"], int(row["rate"]), int(row["channels"])
        audio = load(Clip(path, channel=1), rate)
        assert (audio.source_rate, len(audio.samples)) == (rate, int(row["frames"])), path
        with np.errstate(divide="ignore"):
            level = 10 * np.log10(np.mean(audio.samples.astype(float) ** 2))
        assert level == pytest.approx(float(row["first_channel_rms_dbfs"]), abs=0.1), path
        with pytest.raises(AudioError, match=f"it has {channels}$"):
            load(Clip(path, channel=channels + 1), rate)
