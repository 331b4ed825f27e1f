"""Turning a list's path, start, end, channel and format columns into clips of files that exist."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path

from sayso.audio import Clip, load
from sayso.errors import AudioError, ListError
from sayso.lists import cells, kaldi
from sayso.lists.folders import audio_files
from sayso.lists.lines import Where
from sayso.lists.paths import locate, missing_error, quoted, sample, standard
from sayso.lists.table import Table

COLUMNS = ("path", "start", "end", "channel", "format")
_DATA_ROOT = re.compile(r"^(\$data_root|\{data_root\})/")  # Where SpeechBrain would put the folder of the audio.


class NoAudio(Enum):
    """Given in place of a folder, so that no file is looked for. A clip's source is then the name of its vector."""

    NAMES_ONLY = "names only"


NAMES_ONLY = NoAudio.NAMES_ONLY
AudioPlace = Where | NoAudio | None
_Part = tuple[float | None, float | None, int | None, str | None]  # A start, an end, a channel and a format.


def read_clips(table: Table, audio: AudioPlace, models: Table | None = None) -> list[Clip]:
    """Return a clip for each row, and then one for each row of `models`. One error names every missing file."""
    names, rows = table.texts("path", cells.clean, required=True), table.frame["row"].to_list()
    codes, few = table.distinct(*COLUMNS[1:], "stop", "duration")
    parts, in_samples = _parts(few), _counts_samples(few)
    if models is not None:
        names, rows = names + models.texts("model", cells.clean), rows + models.frame["row"].to_list()
    part_of = codes.tolist() + [-1] * (len(names) - len(table))
    parts.append((None, None, None, None))  # A model is a whole file.
    if audio is NAMES_ONLY:
        endings = [_part_name(*part[:3]) for part in parts]
        return [Clip(name + endings[part]) for name, part in zip(names, part_of, strict=True)]

    found, base = find(list(dict.fromkeys(names)), table.path, audio)
    missing = {name: row for name, row in zip(names[::-1], rows[::-1], strict=True) if name not in found}
    if missing:
        places = [f"{quoted(name)} (row {missing[name]})" for name in sorted(missing, key=missing.__getitem__)]
        raise missing_error(table.path, places, len(found) + len(missing), base)
    rates = {name: _sample_rate(clip) if in_samples else 1 for name, clip in found.items()}
    return [_clip(found[name], parts[part], rates[name]) for name, part in zip(names, part_of, strict=True)]


def _parts(table: Table) -> list[_Part]:
    """Return the part of its file that each row asks for, with times in the list's own unit."""
    starts, ends = (_times(table, name) for name in ("start", "end"))
    if _counts_samples(table):  # SpeechBrain reads to the file's end if the two are equal.
        if (fractions := (table.numbers("start") % 1 > 0) | (table.numbers("stop") % 1 > 0)).any():
            raise table.error(int(fractions.argmax()), "start and stop count samples, so they must be whole numbers")
        ends = [None if end == start else end for start, end in zip(starts, ends, strict=True)]
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if not 0 <= (start or 0) < (math.inf if end is None else end) or end == math.inf:
            raise table.error(row, f"expected 0 <= start < end in seconds, got {start} and {end}")
    formats = table.read("format", lambda cell: cells.clean(cell) or None)
    return list(zip(starts, ends, table.read("channel", cells.channel), formats, strict=True))


def _part_name(start: float | None, end: float | None, channel: int | None) -> str:
    """Return what tells two parts of one file apart: `#2` for a channel, and `@1.5-4` for a span as it was listed."""
    span = f"@{start or 0:.10g}-{'' if end is None else f'{end:.10g}'}" if start or end else ""
    return (f"#{channel}" if channel else "") + span


def _counts_samples(table: Table) -> bool:
    """Return whether `start` and `stop` count samples, as SpeechBrain's do beside a `duration` in seconds.

    Other tools give the same titles to seconds, but then no part is longer than its duration.
    """
    if not all(map(table.find, ("wav", "start", "stop", "duration"))):
        return False
    lengths = table.numbers("stop", clock=True) - table.numbers("start", clock=True)
    return bool((lengths > 2 * table.numbers("duration", clock=True) + 1).any() or not lengths.any())


def _sample_rate(whole: Clip) -> int:
    try:
        return load(Clip(whole, end=0.01, channel=1), 16000).source_rate
    except AudioError:  # Any rate will do. The job that opens this file reports it, and goes on with the others.
        return 16000


def _times(table: Table, name: str) -> list[float | None]:
    values = table.numbers(name, clock=True).tolist()
    return [None if math.isnan(value) or (name, value) == ("end", -1) else value for value in values]


def _clip(whole: Clip, part: _Part, per_second: int) -> Clip:
    """Return a part of a file or of a Kaldi segment. The part's times are in units of 1 / `per_second` seconds."""
    (start, end), (channel, format) = (each and each / per_second for each in part[:2]), part[2:]
    if whole.start is not None and (start, end) != (None, None):  # A part of a Kaldi segment.
        return Clip(whole, start, end, channel, format)
    timed = whole if whole.start is not None else replace(whole, start=start, end=end)
    return replace(timed, channel=whole.channel or channel, format=format)


def find(names: Sequence[str], path: Where, audio: Where | None) -> tuple[dict[str, Clip], Path]:
    """Return the audio of those `names` that have any, and the folder that was searched.

    A name is a path from the list's folder, or from `audio` if given. Failing that it is an id: an utterance if that
    folder is a Kaldi data directory, or else a file's name without its extension, anywhere under `audio`.
    """
    base = Path(path).absolute().parent if audio is None else Path(audio).absolute()
    directory = kaldi.data_directory(base)
    base = directory or base
    if not base.is_dir():
        raise ListError(f"{audio}: no such folder")
    found = {name: Clip(file) for name in names if (file := locate(base, _DATA_ROOT.sub("", name)))}
    ids = {name: cells.name(name) for name in names if name not in found}
    if ids and directory:
        utterances = kaldi.Utterances(directory)
        clips = utterances.clips(key for key in ids.values() if key in utterances.parts)
        found |= {name: clips[key] for name, key in ids.items() if key in clips}
    elif ids and audio is not None:
        index: dict[str, list[Path]] = {}
        for file in audio_files(base):
            for key in {file.name, file.stem, file.relative_to(base).with_suffix("").as_posix()}:
                index.setdefault(standard(key), []).append(file)
        for name, key in ids.items():
            files = index.get(standard(key), [])
            if len(files) > 1:
                raise ListError(f"{path}: {name!r} could be any of {sample([str(file) for file in files])}")
            if files:
                found[name] = Clip(files[0])
    return found, base
