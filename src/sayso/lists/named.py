"""The recordings of any kind of list: by name, or by speaker where it says who that is."""

from collections.abc import Iterable
from pathlib import Path

from sayso.audio import Clip
from sayso.errors import ListError
from sayso.lists import cells, kaldi
from sayso.lists.clips import read_clips
from sayso.lists.folders import AUDIO_SUFFIXES, audio_files
from sayso.lists.lines import Where
from sayso.lists.recordings import read_enrolment
from sayso.lists.records import Utterance
from sayso.lists.table import open_table
from sayso.lists.trials import read_trials


def read_named(sources: Iterable[Where]) -> list[tuple[str, Clip]]:
    """The distinct recordings of some lists, Kaldi data directories, folders or audio files, in order.

    A name is the utterance's id, or the path as the list or the caller wrote it, or the path inside the folder.
    """
    return list(dict.fromkeys(pair for source in sources for pair in _read(Path(source))))


def read_evaluation(path: Where) -> list[Utterance]:
    """The recordings of an enrolment, development or trial list. A model counts as a speaker.

    A trial list names the speaker of its target tests alone. The other tests get the empty label.
    """
    if not _has_labels(path):
        return [Utterance(take.clip, name) for name, takes in read_enrolment(path).items() for take in takes]
    trials = read_trials(path)
    owners = {take.clip: "" for take in trials.tests}
    for row in (trials.labels == 1).nonzero()[0]:
        owners[trials.tests[trials.test_index[row]].clip] = trials.models[trials.model_index[row]]
    owners |= {take.clip: name for name, takes in (trials.enrolments or {}).items() for take in takes}
    return [Utterance(clip, name) for clip, name in owners.items()]


def _has_labels(path: Where) -> bool:
    if Path(path).is_dir() or kaldi.data_directory(Path(path).absolute()):
        return False
    with open_table(path, ("path", "model|speaker"), "trials") as table:
        return "label" in table.names


def _read(source: Path) -> list[tuple[str, Clip]]:
    place = source.absolute()
    if directory := kaldi.data_directory(place):
        utterances = kaldi.Utterances(directory)
        return list(utterances.clips(utterances.parts).items())
    if place.is_dir():
        if not (found := audio_files(place)):
            raise ListError(f"{source}: there are no audio files in it, and no wav.scp")
        return [(file.relative_to(place).as_posix(), Clip(file)) for file in found]
    if place.suffix.lower() in AUDIO_SUFFIXES:
        if not place.is_file():
            raise ListError(f"{source}: no such file")
        return [(source.as_posix(), Clip(place))]
    with open_table(source, ("path",)) as table:
        columns = table.whole()
    clips = read_clips(table, columns, range(len(table)), None)
    return [(cells.clean(path) + _part(clip), clip) for path, clip in zip(columns["path"], clips, strict=True)]


def _part(clip: Clip) -> str:
    """What tells two parts of one file apart: `#2` for a channel, and `@1.5-4` for a span in seconds."""
    channel = f"#{clip.channel}" if clip.channel else ""
    end = "" if clip.end is None else f"{clip.end:.10g}"
    return channel + (f"@{clip.start or 0:.10g}-{end}" if clip.start or end else "")
