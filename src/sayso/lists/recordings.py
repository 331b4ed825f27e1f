"""Development and enrolment lists: a table, a Kaldi data directory, or a folder of speakers."""

from pathlib import Path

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
