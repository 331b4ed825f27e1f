"""From a list's path, start, end, channel and format columns to clips of files that exist."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sayso.audio import Clip
from sayso.errors import ListError
from sayso.lists import cells, kaldi
from sayso.lists.folders import audio_files
from sayso.lists.lines import Where
from sayso.lists.paths import locate, missing_error, quoted, sample
from sayso.lists.table import Table

COLUMNS = ("path", "start", "end", "channel", "format")


def read_clips(
    table: Table, columns: Mapping[str, Sequence[str]], rows: Sequence[int], audio: Where | None
) -> list[Clip]:
    """One clip for each entry of the columns. `rows` has the index of the row that each entry came from."""

    def complain(entry: int, problem: str) -> ListError:
        return table.error(rows[entry], problem)

    blank = [""] * len(rows)
    names = [cells.clean(cell) for cell in columns["path"]]
    if "" in names:
        raise complain(names.index(""), "the path is empty")
    starts, ends = (_seconds(name, columns.get(name, blank), table, complain) for name in ("start", "end"))
    channels = []
    for entry, (start, end, channel) in enumerate(zip(starts, ends, columns.get("channel", blank), strict=True)):
        if not 0 <= (start or 0) < (math.inf if end is None else end) or end == math.inf:
            raise complain(entry, f"expected 0 <= start < end in seconds, got {start} and {end}")
        try:
            channels.append(cells.channel(cells.clean(channel)))
        except ValueError as error:
            raise complain(entry, str(error)) from error

    found, base = find(list(dict.fromkeys(names)), table.path, audio)
    missing = {name: row for name, row in zip(names[::-1], rows[::-1], strict=True) if name not in found}
    if missing:
        places = [
            f"{quoted(name)} (row {table.row_number(missing[name])})"
            for name in sorted(missing, key=missing.__getitem__)
        ]
        raise missing_error(table.path, places, len(found) + len(missing), base)
    formats = [cells.clean(cell) or None for cell in columns.get("format", blank)]
    return list(map(_part, map(found.__getitem__, names), starts, ends, channels, formats))


def _seconds(name: str, column: Sequence[str], table: Table, complain: cells.Complaint) -> list[float | None]:
    numbers = cells.Numbers(name, table.delimiter, clock=True)
    values = numbers.read(column, complain).tolist()
    numbers.finish()
    return [None if math.isnan(value) or (name, value) == ("end", -1) else value for value in values]


def _part(whole: Clip, start: float | None, end: float | None, channel: int | None, format: str | None) -> Clip:
    if whole.start is not None and (start, end) != (None, None):  # A part of a Kaldi segment.
        return Clip(whole, start, end, channel, format)
    timed = whole if whole.start is not None else replace(whole, start=start, end=end)
    return replace(timed, channel=whole.channel or channel, format=format)


def find(names: Sequence[str], path: Where, audio: Where | None) -> tuple[dict[str, Clip], Path]:
    """The audio for those `names` that have any, and the folder that was searched.

    A name is a path from the list's folder, or from `audio` if given. Failing that it is an id: an utterance if that
    folder is a Kaldi data directory, or else a file's name without its extension, anywhere under `audio`.
    """
    base = Path(path).absolute().parent if audio is None else Path(audio).absolute()
    directory = kaldi.data_directory(base)
    base = directory or base
    if not base.is_dir():
        raise ListError(f"{audio}: no such folder")
    found = {name: Clip(file) for name in names if (file := locate(base, name))}
    ids = {name: cells.name(name) for name in names if name not in found}
    if ids and directory:
        utterances = kaldi.Utterances(directory)
        clips = utterances.clips(key for key in ids.values() if key in utterances.parts)
        found |= {name: clips[key] for name, key in ids.items() if key in clips}
    elif ids and audio is not None:
        index: dict[str, list[Path]] = {}
        for file in audio_files(base):
            for key in {file.name, file.stem, file.relative_to(base).with_suffix("").as_posix()}:
                index.setdefault(cells.name(key), []).append(file)
        for name, key in ids.items():
            files = index.get(key.replace("\\", "/"), [])
            if len(files) > 1:
                raise ListError(f"{path}: {name!r} could be any of {sample([str(file) for file in files])}")
            if files:
                found[name] = Clip(files[0])
    return found, base
