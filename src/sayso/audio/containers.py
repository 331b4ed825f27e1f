"""Whether a file is as long as its own structure says, and whether it is several files joined.

No decoder can be asked. Both libsndfile and FFmpeg pass in silence over a cut in WAV, AIFF, CAF, AU, SPHERE, Ogg and
Matroska, and over whatever follows the first of several joined files.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sayso.audio.sources import Content
from sayso.errors import AudioError

Order = Literal["little", "big"]

CUT_OFF = "the file is cut off"

# A program that writes to a pipe cannot go back to fill in the length. It leaves 0, or nearly 2³¹ or 2³².
_PLACEHOLDERS = (range(1), range(0x7F000000, 0x80000100), range(0xFFFF0000, 1 << 32), range((1 << 63) - 64, 1 << 64))
_MAX_CHUNKS = 10_000
_MAX_ELEMENTS = 500_000  # Hours of a browser's packets. Past this many, a cut is left for the decoder to find.
_OGG_MAX_PAGE = 27 + 255 + 255 * 255
_MATROSKA, _MATROSKA_SEGMENT, _MATROSKA_CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_CHUNK_NAME = re.compile(rb"[A-Za-z0-9_ ]{4}")
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_W64_DATA = b"data\xf3\xac\xd3\x11"

# How each kind of file begins. FFmpeg reads on through joined files of the other kinds.
_OPENINGS = {
    "wav": rb"(?s)R(?:IFF|F64)....WAVE",
    "rifx": rb"(?s)RIFX....WAVE",
    "aiff": rb"(?s)FORM....AIF[FC]",
    "caf": rb"caff\0\x01\0\0desc",
    "au": rb"(?s)\.snd\0\0......\0\0\0",
    "sphere": rb"NIST_1A\n",
    "w64": rb"riff\x2e\x91\xcf\x11",
    "matroska": _MATROSKA,
    "mp4": rb"(?s)\0\0..ftyp",
}
_ID3 = rb"ID3[\x02-\x04]\0[\0\x10\x20\x40\x80\xc0][\0-\x7f]{4}"
_SEARCHED = 4 << 20  # Bytes in which the next file is looked for, so that a segment of a long one stays quick.
_STRIDE, _LONGEST_HEADER = 1 << 16, 1 << 13


@dataclass(frozen=True)
class Layout:
    """`kind` is "" for a container that is not known here.

    The sound is from `start` to `end`, unless the header gives no usable length and is `open_ended`.
    `mended` is a header to read in its place, where no decoder can read past it.
    """

    kind: str = ""
    start: int = 0
    end: int = 0
    open_ended: bool = False
    mended: bytes = b""
    is_mp3: bool = False


def parts(content: Content) -> Iterator[tuple[Content, Layout]]:
    """Yield the files that were joined to make this one, each with its own header. There is nearly always just one.

    Writing to a pipe, libsndfile and so SoX repeat the header before the sound, and again after it.
    """
    layout = _inspect(content)
    while join := _next_file(content, layout):
        yield _mended(first := content.part(0, join), _inspect(first))
        content = content.part(join, content.size)
        if layout.mended and content.size == layout.start:
            return
        if layout.mended and re.match(_OPENINGS[layout.kind], content.at(layout.start, 16)):
            content = content.part(layout.start, content.size)
        layout = _inspect(content)
    yield _mended(content, layout)


def _mended(content: Content, layout: Layout) -> tuple[Content, Layout]:
    return content.part(0, content.size, layout.mended), layout


def _next_file(content: Content, layout: Layout) -> int | None:
    if not (opening := _ID3 if layout.is_mp3 else _OPENINGS.get(layout.kind)):
        return None
    first = layout.start if layout.open_ended else max(layout.start, layout.end - layout.start)
    last = content.size if layout.is_mp3 else min(first + _SEARCHED, content.size)
    for position in *range(first, last, _STRIDE), max(last, content.size - _LONGEST_HEADER):
        for found in re.finditer(opening, content.at(position, _STRIDE + 16)):
            join = position + found.start()
            if not layout.is_mp3 or _MP3_FRAME.match(content.at(join + _tag_size(found[0]), 2)):
                return join
    return None


def _inspect(content: Content) -> Layout:
    """Tell the container by its first bytes, and raise AudioError if the file ends before the container does."""
    head = content.at(0, 12)
    match head[:4], head[8:]:
        case b"RIFF" | b"RF64" | b"BW64", b"WAVE":
            return _wave(content, "wav", "little")
        case b"RIFX", b"WAVE":
            return _wave(content, "rifx", "big")
        case b"FORM", b"AIFF" | b"AIFC":
            start, size = _find_chunk(content, b"SSND", 12, "big")
            return _sized(content, "aiff", start, size)
        case b"caff", _:
            start, size = _find_chunk(content, b"data", 8, "big", width=8)
            if size == 4 and start < _LONGEST_HEADER:  # A count of edits, and no sound.
                mended = content.at(0, start - 8) + (content.size - start).to_bytes(8)
                return Layout("caf", start + 4, mended=mended)
            return _sized(content, "caf", start, size)
        case b".snd", _:
            return _sized(content, "au", max(int.from_bytes(head[4:8]), 24), int.from_bytes(head[8:]))
        case b"NIST", _:
            return _sphere(content)
        case b"riff", _:
            size = int.from_bytes(content.at(16, 8), "little")
            start = content.at(0, _LONGEST_HEADER).find(_W64_DATA) + 24
            if not size and content.size >= start > 24:
                mended = content.at(0, start - 8) + (content.size - start + 24).to_bytes(8, "little")
                return Layout("w64", start, mended=mended)
            return _sized(content, "w64", start, size - start if size < 1 << 62 else size)
        case b"RIFF", b"AVI ":
            return _sized(content, "avi", 8, int.from_bytes(head[4:8], "little"))
        case b"fLaC", _:
            return Layout("flac")
        case b"OggS", _:
            _check_ogg(content)
            return Layout("ogg")
        case b"\x1a\x45\xdf\xa3", _:
            return Layout("matroska", end=_matroska_end(content))
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
        return Layout("mp4", end=_mp4_end(content))
    tag = _tag_size(head)
    _check_mp3(content, tag)
    kind = "frames" if tag or head.startswith(b"#!AMR") else ""
    return Layout(kind, tag, is_mp3=bool(_MP3_FRAME.match(content.at(tag, 2))))


def _require(content: Content, end: int) -> None:
    if end > content.size:
        raise AudioError(f"{CUT_OFF}: it has {content.size:,} bytes, and needs at least {end:,}")


def _sized(content: Content, kind: str, start: int, size: int) -> Layout:
    end = start + size
    if end != content.size and any(size in placeholder for placeholder in _PLACEHOLDERS):
        return Layout(kind, start, end, size == 0 or end > content.size)
    _require(content, end)
    return Layout(kind, start, end)


def _find_chunk(content: Content, name: bytes, position: int, order: Order, width: int = 4) -> tuple[int, int]:
    """Return the start and the stated size of a chunk's body. Chunks with 4-byte sizes are padded to an even length."""
    for _ in range(_MAX_CHUNKS):
        start = position + 4 + width
        _require(content, start)
        header = content.at(position, 4 + width)
        size = int.from_bytes(header[4:], order)
        if header[:4] == name:
            return start, size
        position = start + size
        if size % 2 and width == 4 and content.at(position, 1) == b"\0":  # Some writers forget the padding.
            position += 1
    raise AudioError("the file is damaged: its header leads to no sound")


def _wave(content: Content, kind: str, order: Order) -> Layout:
    start, size = _find_chunk(content, b"data", 12, order)
    if content.at(12, 4) == b"ds64":
        size = int.from_bytes(content.at(28, 8), order)
    # The size of a whole file may count a padding byte that was not written, or the header, as on Android.
    over = start + size - content.size
    if (over == 1 and size % 2 == 0) or (start < _LONGEST_HEADER and over in (start, start - 8)):
        return Layout(kind, start, content.size)
    layout = _sized(content, kind, start, size)
    rest = content.at(start + size, 1024).removeprefix(b"\0")
    is_chunk = _CHUNK_NAME.match(rest) and int.from_bytes(rest[4:8], order) <= content.size
    if is_chunk or rest.startswith((b"ID3", b"TAG", b"APETAGEX")):
        return Layout(kind, start, layout.end)
    # A recorder that was stopped abruptly leaves sound beyond the length that it last wrote.
    return Layout(kind, start, layout.end, layout.open_ended or (len(rest) > 1000 and any(rest)))


def _sphere(content: Content) -> Layout:
    header = content.at(0, 4096)
    stated = re.match(rb"NIST_1A\s+(\d{1,9})", header)
    start = int(stated[1]) if stated else 1024
    _require(content, start)
    if b"embedded-" in header[:start]:
        return Layout("shorten")
    fields = dict(re.findall(rb"(\w{1,32}) -(?:i|s1) (\d{1,18})", header[:start]))
    width = int(fields.get(b"sample_n_bytes", 1)) * int(fields.get(b"channel_count", 1))
    _require(content, end := start + width * int(fields.get(b"sample_count", 0)))
    return Layout("sphere", max(start, 8), end)


def _check_ogg(content: Content) -> None:
    tail = content.at(max(0, content.size - _OGG_MAX_PAGE), _OGG_MAX_PAGE)
    page = tail.rfind(b"OggS\0")
    if page >= 0:
        segments = int.from_bytes(tail[page + 26 : page + 27])
        length = 27 + segments + sum(tail[page + 27 : page + 27 + segments])
        _require(content, content.size - len(tail) + page + length)


def _tag_size(head: bytes) -> int:
    """Return the size of the ID3 tag that begins with these bytes, if one does."""
    is_tag = head.startswith((b"ID3\2", b"ID3\3", b"ID3\4"))
    return 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])) if is_tag else 0


def _check_mp3(content: Content, tag: int) -> None:
    """Most encoders put the stream's size in a Xing or Info block in its first frame."""
    if block := re.match(rb"(?s)\xff.{12,37}?(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", content.at(tag, 64)):
        _require(content, int.from_bytes(block[1]))


def _mp4_end(content: Content) -> int:
    position, boxes = 0, set()
    for _ in range(_MAX_ELEMENTS):
        if not _CHUNK_NAME.match(header := content.at(position, 16), 4):
            break
        if header[4:8] == b"ftyp" and b"moov" in boxes:  # Another file.
            return position
        size = int.from_bytes(header[8:]) if int.from_bytes(header[:4]) == 1 else int.from_bytes(header[:4])
        if size < 8:  # The box runs to the end of the file.
            return content.size
        position += size
        if header[4:8] in (b"moov", b"moof", b"mdat"):
            _require(content, position)
        boxes.add(header[4:8])
    if b"moov" not in boxes:
        raise AudioError(f"{CUT_OFF}: its index is missing")
    return content.size


def _matroska_end(content: Content) -> int:
    """Step over elements of known size, and into those of unknown size, which a browser writes."""
    position = 0
    for _ in range(_MAX_ELEMENTS):
        header = content.at(position, 12)
        name_width = 9 - int.from_bytes(header[:1]).bit_length()
        if name_width > 4 or len(header) <= name_width or not header[name_width]:
            break
        if position and header.startswith(_MATROSKA):  # Another file.
            return position
        size_width = 9 - header[name_width].bit_length()
        unknown = (1 << 7 * size_width) - 1
        size = int.from_bytes(header[name_width : name_width + size_width]) & unknown
        position += name_width + size_width
        if size != unknown:
            position += size
            _require(content, position)
            if header.startswith(_MATROSKA_SEGMENT) and size:
                return position
        elif not header.startswith((_MATROSKA_SEGMENT, _MATROSKA_CLUSTER)):
            break
    return content.size
