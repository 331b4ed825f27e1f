"""Reading development, enrolment and trial lists, from a table, a Kaldi data directory or a folder of speakers."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sayso.audio import Clip
from sayso.errors import ListError
from sayso.lists import cells, kaldi
from sayso.lists.clips import COLUMNS, NAMES_ONLY, AudioPlace, read_clips
from sayso.lists.folders import audio_files, read_folder
from sayso.lists.lines import Where
from sayso.lists.paths import is_audio, sample
from sayso.lists.records import Take, Trials, Utterance
from sayso.lists.table import read_table


def read_development(path: Where, audio: AudioPlace = None) -> list[Utterance]:
    """Return the recordings, in the list's order. Raises ListError naming every missing file."""
    return _read(path, "speaker", audio)


def read_enrolment(path: Where, audio: AudioPlace = None) -> dict[str, list[Take]]:
    """Return each model's takes. A list with speakers and no models enrols each speaker."""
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


def read_trials(path: Where, audio: AudioPlace = None, *, pairs: bool | None = None) -> Trials:
    """Read a trial list. `audio` is a folder or a Kaldi data directory, for tests that are not beside the list.

    In a list of `pairs`, each model is itself a recording. By default that is so if all are named like audio files.
    """
    table = read_table(path, ("model", "path"), "trials")
    labels = table.labels()
    model_codes, models = table.distinct("model")
    model_names = models.texts("model", required=True)
    pairs = all(map(is_audio, model_names)) if pairs is None else pairs
    test_codes, tests = table.distinct(*COLUMNS, "text")
    found = read_clips(tests, audio, models if pairs else None)
    test_index, takes = cells.merged(test_codes, list(map(Take, found, tests.texts("text"))))
    enrolments = {name: [Take(clip)] for name, clip in zip(model_names, found[len(tests) :], strict=False)}
    model_index, model_names = cells.merged(model_codes, model_names)
    return Trials(model_names, takes, model_index, test_index, labels, enrolments or None, table)


def read_enrolled_trials(
    enrolment: Where | None, trials: Where, audio: AudioPlace = None
) -> tuple[dict[str, list[Take]], Trials]:
    """Return the takes of each model that is tried, and the trials. With no enrolment list, the trials are pairs.

    One ListError reports what is wrong with both lists, or names the models that are not enrolled.
    """
    problems = []
    takes: dict[str, list[Take]] = {}
    try:
        takes = {} if enrolment is None else read_enrolment(enrolment, audio)
    except ListError as error:
        problems.append(str(error))
    try:
        listed = read_trials(trials, audio, pairs=enrolment is None)
    except ListError as error:
        hint = ". With no enrolment list, each model must be a recording" if enrolment is None else ""
        raise ListError("; ".join([*problems, f"{error}{hint}"])) from error
    if problems:
        raise ListError(problems[0])
    takes = listed.enrolments or takes
    if unknown := [name for name in listed.models if name not in takes]:
        raise ListError(f"{trials}: unknown model {sample(unknown)}: not in {enrolment}")
    return {name: takes[name] for name in listed.models}, listed


def read_named(sources: Iterable[Where]) -> list[tuple[str, Clip]]:
    """Return the distinct recordings of some lists, Kaldi data directories, folders or audio files, with names.

    A name is the utterance's id, or the path as the list or the caller wrote it, or the path inside the folder.
    """
    return list(dict.fromkeys(pair for source in sources for pair in _named(Path(source))))


def read_evaluation(path: Where, audio: AudioPlace = None) -> list[Utterance]:
    """Return the recordings of an enrolment, development or trial list. A model counts as a speaker.

    A trial list names the speaker of its target tests alone. The other tests get the empty label,
    and spoofs are left out.
    """
    place = Path(path).absolute()
    is_table = not (place.is_dir() or kaldi.data_directory(place, audio is NAMES_ONLY))
    if not (is_table and read_table(path, ("path", "model|speaker"), "trials", ["label"]).find("label")):
        return [Utterance(take.clip, name) for name, takes in read_enrolment(path, audio).items() for take in takes]
    trials = read_trials(path, audio)
    real = np.unique(trials.test_index[trials.labels != cells.SPOOF])
    owners = {trials.tests[test].clip: "" for test in real}
    for row in (trials.labels == 1).nonzero()[0]:
        owners[trials.tests[trials.test_index[row]].clip] = trials.models[trials.model_index[row]]
    owners |= {take.clip: name for name, takes in (trials.enrolments or {}).items() for take in takes}
    return [Utterance(clip, name) for clip, name in owners.items()]


def _named(source: Path) -> list[tuple[str, Clip]]:
    place = source.absolute()
    if directory := kaldi.data_directory(place):
        utterances = kaldi.Utterances(directory)
        return list(utterances.clips(utterances.parts).items())
    if place.is_dir():
        if not (found := audio_files(place)):
            raise ListError(f"{source}: there are no audio files in it, and no wav.scp")
        return [(file.relative_to(place).as_posix(), Clip(file)) for file in found]
    if is_audio(place.name):
        if not place.is_file():
            raise ListError(f"{source}: no such file")
        return [(source.as_posix(), Clip(place))]
    table = read_table(source, ("path",), "recordings")
    names = [str(clip.source) for clip in read_clips(table, NAMES_ONLY)]
    return list(zip(names, read_clips(table, None), strict=True))
