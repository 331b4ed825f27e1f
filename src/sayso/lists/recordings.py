"""Development and enrolment lists: a table, a Kaldi data directory, or a folder of speakers."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from sayso.errors import ListError
from sayso.files import whole
from sayso.lists import cells, kaldi
from sayso.lists.clips import read_clips
from sayso.lists.folders import read_folder
from sayso.lists.lines import Where
from sayso.lists.records import Take, Utterance
from sayso.lists.table import open_table


def read_development(path: Where, audio: Where | None = None) -> list[Utterance]:
    """The recordings, in the list's order. Raises ListError naming every missing file."""
    return _read(path, "speaker", audio)


def read_enrolment(path: Where, audio: Where | None = None) -> dict[str, list[Take]]:
    """Each model's takes. A list with speakers and no models enrols each speaker."""
    takes: dict[str, list[Take]] = {}
    for recording in _read(path, "model|speaker", audio):
        takes.setdefault(recording.speaker, []).append(Take(recording.clip, recording.text))
    return takes


def _read(path: Where, owner: str, audio: Where | None) -> list[Utterance]:
    place = Path(path).absolute()
    if directory := kaldi.data_directory(place):
        return kaldi.read_directory(directory)
    if place.is_dir():
        return read_folder(place)

    with open_table(path, ("path", owner)) as table:
        columns = table.whole()
    owner = next(name for name in owner.split("|") if name in columns)
    speakers, sessions, texts, lines, genders = (
        [cells.name(cell) for cell in columns.get(name, [""] * len(table))]
        for name in (owner, "session", "text", "line", "gender")
    )
    if "" in speakers:
        raise table.error(speakers.index(""), f"the {owner} is empty")
    clips = read_clips(table, columns, range(len(table)), audio)
    return list(map(Utterance, clips, speakers, sessions, texts, map(str.lower, lines), map(cells.gender, genders)))


def write_development(recordings: Iterable[Utterance], path: Where) -> None:
    """Write a list that `read_development` reads. Files under the list's folder get relative paths."""
    folder = Path(path).absolute().parent
    rows = [_row(recording, folder) for recording in recordings]
    optional = ("session", "text", "line", "gender", "channel", "start", "end", "format")
    header = ["path", "speaker", *(name for name in optional if any(row[name] not in ("", None) for row in rows))]
    with whole(path) as file:
        file.write(",".join(header) + "\n")
        for row in rows:
            file.write(",".join(cells.escape("" if row[name] is None else str(row[name])) for name in header) + "\n")


def _row(recording: Utterance, folder: Path) -> dict[str, object]:
    if not isinstance(recording.clip.source, str | PathLike):
        raise ListError(f"a recording of {recording.speaker!r} is not a file, so it cannot be listed")
    file = Path(recording.clip.source).absolute()
    listed = file.relative_to(folder) if file.is_relative_to(folder) else file
    return {**vars(recording), **vars(recording.clip), "path": listed.as_posix()}
