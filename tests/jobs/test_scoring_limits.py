import csv
from importlib.resources import files

import numpy as np
import soundfile
from numpy.testing import assert_allclose

import sayso
from sayso import lists
from sayso.jobs import scoring
from sayso.training.batch import score_trials

DEMO = files("sayso") / "data" / "demo"


def test_scores_do_not_depend_on_how_much_is_held_at_a_time(tmp_path, monkeypatch):
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(16000), 8000)
    models = {"a": (DEMO / "enrol-1.opus", ""), "b": (silence, ""), "c": (DEMO / "other-voice.opus", "")}
    models["d"] = DEMO / "enrol-2.opus", "my voice opens the garden gate every morning"
    tests = [DEMO / "same-voice.opus", silence, DEMO / "other-words.opus", DEMO / "enrol-3.opus"]
    pairs = [(model, test) for model in models for test in tests]
    pairs = [pairs[n] for n in np.random.default_rng(0).permutation(len(pairs))[:14]]
    tables = {"enrol": [("model", "path", "text"), *((name, *take) for name, take in models.items())]}
    for name, rows in {**tables, "trials": [("model", "path"), *pairs]}.items():
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    model, listed = sayso.load(), lists.read_enrolled_trials(tmp_path / "enrol.csv", tmp_path / "trials.csv")

    whole = score_trials(model, *listed)
    for name, value in {"MOST_VOICES": 3, "MOST_TESTS": 3, "MOST_SECONDS": 4, "MOST_ALIGNMENTS": 1}.items():
        monkeypatch.setattr(scoring, name, value)
    pieces = score_trials(model, *listed)

    assert np.isnan(whole["score"]).tolist() == [name == "b" or test == silence for name, test in pairs]
    assert pieces.keys() == whole.keys()
    for name, column in whole.items():
        if isinstance(column, lists.Coded):
            assert [pieces[name][row] for row in range(14)] == [column[row] for row in range(14)]
        else:
            assert_allclose(pieces[name], column, atol=1e-3)
