"""The names in a list: when two spellings mean one recording, where its file is, and how a message shows it."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sayso.audio.sources import name_of
from sayso.errors import ListError
from sayso.lists import cells
from sayso.lists.lines import Where

_ENDINGS = (
    "wav wave rf64 w64 flac mp3 mp2 ogg oga opus spx m4a m4b aac amr awb 3gp 3gpp 3ga aif aiff aifc caf au snd sph "
    "nist wv wv1 wv2 wma webm weba mka mkv mp4 m4v mov avi wmv mpg mpeg mts flv gsm g722 ul ulaw mulaw al alaw raw pcm"
)
_AUDIO = frozenset(_ENDINGS.split())
_FEW = 5
_MANY = 50


def is_audio(name: str) -> bool:
    """Return whether a name has the ending of an audio or video file."""
    stem, _, ending = name.rpartition(".")
    return bool(stem) and ending.lower() in _AUDIO


def standard(name: str) -> str:
    """Return a name in the form in which lists are compared: clean, with forward slashes and no "./" before it."""
    return slashed(cells.name(name))


def slashed(name: str) -> str:
    """Return the `standard` form of a name that `cells.name` has already cleaned."""
    return name.replace("\\", "/").removeprefix("./")


def places(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """Return the index in `known` of each of `names`, or -1 for a name that is not there.

    Toolkits often drop a file's ending, so `a.sph` on one side matches `a` on the other. It does not if that side
    also has `a.flac`, or a plain `a`, since two recordings would then share one score or vector.
    """
    exact = dict(zip(known, range(len(known)), strict=True))
    with suppress(KeyError):
        return [exact[name] for name in names]
    ours = list(map(standard, names))
    theirs = {standard(name): place for place, name in enumerate(known)}
    our_stems, their_stems = Counter(map(_stem, set(ours))), Counter(map(_stem, theirs))
    by_stem = {_stem(name): name for name in theirs}

    def place_of(name: str) -> int:
        if name in theirs:
            return theirs[name]
        stem = _stem(name)
        if our_stems[stem] == their_stems[stem] == 1 and stem in (name, by_stem[stem]):
            return theirs[by_stem[stem]]
        return -1

    return list(map(place_of, ours))


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if is_audio(name) else name


def locate(base: Path, name: str) -> Path | None:
    """Return the file `name` under `base`, or None. It allows for Windows separators and for macOS's accents."""
    slashed = name.replace("\\", "/")
    for spelling in dict.fromkeys((name, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))):
        path = base / os.fsdecode(spelling.encode())  # Names on disk are UTF-8, even where the locale is not.
        if os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on a name that is too long.
            return path
    return None


def quoted(name: str) -> str:
    """Return a name for a message. A URL or a long text is only described, since it may hold the recording itself."""
    return repr(name) if name_of(name) in (name, repr(name), "standard input") else name_of(name)


def sample(names: Sequence[str]) -> str:
    """Return the first few names for a message, and how many more there are."""
    more = f" and {len(names) - _FEW:,} more" if len(names) > _FEW else ""
    return ", ".join(map(quoted, names[:_FEW])) + more


def missing_error(path: Where, missing: Sequence[str], total: int, base: Path) -> ListError:
    """Return an error that names every missing file, or only a few if a long list has none of its files."""
    if len(missing) >= total > _MANY:
        return ListError(f"{path}: all {total:,} files are missing from {base}, such as {', '.join(missing[:_FEW])}")
    count = "1 file is" if len(missing) == 1 else f"{len(missing):,} files are"
    return ListError(f"{path}: {count} missing from {base}: {', '.join(missing)}")
