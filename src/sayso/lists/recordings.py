"""Development and enrolment lists: a table, a Kaldi data directory, or a folder of speakers."""

from pathlib import Path

from sayso.lists import cells, kaldi
from sayso.lists.clips import NAMES_ONLY, AudioPlace, read_clips
from sayso.lists.folders import read_folder
from sayso.lists.lines import Where
from sayso.lists.records import Take, Utterance
from sayso.lists.table import read_table


def read_development(path: Where, audio: AudioPlace = None) -> list[Utterance]:
    """The recordings, in the list's order. Raises ListError naming every missing file."""
    return _read(path, "speaker", audio)


def read_enrolment(path: Where, audio: AudioPlace = None) -> dict[str, list[Take]]:
    """Each model's takes. A list with speakers and no models enrols each speaker."""
    takes: dict[str, list[Take]] = {}
    for recording in _read(path, "model|speaker", audio):
        takes.setdefault(recording.speaker, []).append(Take(recording.clip, recording.text))
    return takes


def _read(path: Where, owner: str, audio: AudioPlace) -> list[Utterance]:
    place, names_only = Path(path).absolute(), audio is NAMES_ONLY
    if directory := kaldi.data_directory(place, names_only):
        return kaldi.read_directory(directory, names_only)
    if place.is_dir():
        return read_folder(place, names_only)

    table = read_table(path, ("path", owner), "recordings")
    owner = next(name for name in owner.split("|") if table.find(name))
    speakers = table.texts(owner, required=True)
    sessions, texts, lines, genders = map(table.texts, ("session", "text", "line", "gender"))
    clips = read_clips(table, audio)
    return list(map(Utterance, clips, speakers, sessions, texts, map(str.lower, lines), map(cells.gender, genders)))
