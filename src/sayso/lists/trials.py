"""Trial lists: Sayso's own, Kaldi's, VoxCeleb's pairs and NIST's keys."""

from sayso.errors import ListError
from sayso.lists import cells, clips
from sayso.lists.lines import Where
from sayso.lists.names import is_audio
from sayso.lists.paths import sample
from sayso.lists.recordings import read_enrolment
from sayso.lists.records import Take, Trials
from sayso.lists.table import read_table


def read_trials(path: Where, audio: clips.AudioPlace = None, *, pairs: bool | None = None) -> Trials:
    """Read a trial list. `audio` is a folder or a Kaldi data directory, for tests that are not beside the list.

    In a list of `pairs`, each model is itself a recording. By default that is so if all are named like audio files.
    """
    table = read_table(path, ("model", "path"), "trials")
    labels = table.labels()
    model_codes, models = table.distinct("model")
    model_names = models.texts("model", required=True)
    pairs = all(map(is_audio, model_names)) if pairs is None else pairs
    test_codes, tests = table.distinct(*clips.COLUMNS, "text")
    found = clips.read_clips(tests, audio, models if pairs else None)
    test_index, takes = cells.merged(test_codes, list(map(Take, found, tests.texts("text"))))
    enrolments = {name: [Take(clip)] for name, clip in zip(model_names, found[len(tests) :], strict=False)}
    model_index, model_names = cells.merged(model_codes, model_names)
    return Trials(model_names, takes, model_index, test_index, labels, enrolments or None, table)


def read_enrolled_trials(
    enrolment: Where | None, trials: Where, audio: clips.AudioPlace = None
) -> tuple[dict[str, list[Take]], Trials]:
    """The takes of each model that is tried, and the trials. With no enrolment list, the trials are pairs.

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
