"""Models and voiceprints as earlier releases wrote them, and the scores that those releases gave.

All were made from the demo's synthetic voices. Each folder of `tests/formats` is named after its format:

- `1` holds a tiny model from before the phrase check had a perceptron, and `1-with-store` holds one with a network.
- `2` holds a tiny model with every system of the default recipe, as release 0.2.0 trained it.
- `2-pulled` holds that model after `pull` had fitted a stand-in network to it.
- `2-vectors` holds a model from `train --vectors`, and lists that it scored.

A later release may set other thresholds, so the recorded ones are not compared. `tests/accounts/test_old_stores.py`
opens the stores.
"""

import csv
import json
from pathlib import Path

import pytest

import sayso
from tests.samples import DEMO, OTHER, OTHER_WORDS, PHRASE, SAME, TAKES, write_team

FORMATS = Path(__file__).parent

every_release = pytest.mark.parametrize(
    "folder", sorted(each.parent for each in FORMATS.glob("*/results.json")), ids=lambda folder: folder.name
)


def read_voiceprint(path):
    return sayso.Voiceprint.from_bytes(path.read_bytes())


def recorded_results(folder):
    """Return the old release's results, by the name of the voiceprint and then of the test recording."""
    return json.loads((folder / "results.json").read_text())


def assert_scores_as_recorded(model, voiceprint, results):
    for test, then in results.items():
        now = model.verify(voiceprint, str(DEMO / test))
        assert now.score == pytest.approx(then["score"], abs=0.02)
        assert {each: now.systems[each] for each in then["systems"]} == pytest.approx(then["systems"], abs=0.02)


@every_release
def test_an_old_model_gives_its_voiceprints_and_new_ones_the_same_scores(folder):
    model = sayso.load(folder / "model.sayso")
    for name, results in recorded_results(folder).items():
        old = read_voiceprint(folder / f"{name}.voiceprint")
        new = model.enrol(TAKES, " ".join(old.phrase))
        assert (len(old.takes), old.words) == (3, new.words) and old.speech_seconds > 6
        for voiceprint in (old, sayso.Voiceprint.from_bytes(old.to_bytes()), new):
            assert_scores_as_recorded(model, voiceprint, results)


@pytest.mark.parametrize("name", ["1-with-store", "2", "2-pulled"])
def test_an_old_voiceprint_lets_its_speaker_in_and_nobody_else(name):
    """These models are far too small to be accurate, so the speaker is tried at the loosest rate."""
    model, voiceprint = sayso.load(FORMATS / name / "model.sayso"), read_voiceprint(FORMATS / name / "own.voiceprint")
    assert model.verify(voiceprint, SAME, far=0.5).decision == "accept"
    assert model.verify(voiceprint, OTHER).decision == "reject"
    assert model.verify(voiceprint, OTHER_WORDS).reason == "wrong_words"


@pytest.mark.parametrize(
    "path", sorted(FORMATS.glob("*/*-observed.voiceprint")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_an_old_voiceprint_with_observations_can_lose_a_take_and_gain_it_again(path):
    model, old = sayso.load(path.parent / "model.sayso"), read_voiceprint(path)
    results = recorded_results(path.parent)[path.stem.removesuffix("-observed")]
    for voiceprint in (old, model.add_take(model.withdraw_take(old, 2), TAKES[2])):
        assert_scores_as_recorded(model, voiceprint, results)


@every_release
def test_an_old_model_saved_again_keeps_its_id_and_its_results(folder, tmp_path):
    model = sayso.load(folder / "model.sayso")
    model.save(tmp_path / "again.sayso")
    voiceprint = read_voiceprint(folder / "own.voiceprint")
    assert sayso.load(tmp_path / "again.sayso").verify(voiceprint, SAME) == model.verify(voiceprint, SAME)


@pytest.mark.parametrize(
    ("background", "systems"),
    [("1", ["gmm_nap", "hmm_nap"]), ("2", ["gmm_nap", "hmm_nap"]), ("2-pulled", ["gmm_nap", "hmm_nap", "network"])],
)
def test_an_old_model_still_serves_as_a_background(tmp_path, few_sessions, background, systems):
    model = sayso.train(write_team(tmp_path, text=PHRASE), "global", background=FORMATS / background / "model.sayso")
    assert list(model.fused_systems["words"].scorers) == systems


def test_an_old_model_for_vectors_keeps_its_id_and_its_scores(command, tmp_path):
    folder = FORMATS / "2-vectors"
    inputs = {"--model": "model.sayso", "--vectors": "vectors.npz", "--enrol": "enrol.csv", "--trials": "trials.csv"}
    done = command("score", *(f"{option}={folder / name}" for option, name in inputs.items()), "-o", tmp_path / "s.csv")
    assert done.returncode == 0, done.stderr
    then, now = (
        list(csv.DictReader(path.read_text().splitlines())) for path in (folder / "scores.csv", tmp_path / "s.csv")
    )
    for column in ("score", "cosine", "plda"):
        assert [float(row[column]) for row in now] == pytest.approx([float(row[column]) for row in then], abs=1e-3)
    by_score = sorted(now, key=lambda row: float(row["score"]))
    assert (by_score[0]["decision"], by_score[-1]["decision"]) == ("reject", "accept")
    assert "256cd1c17b492cd1" in command("info", folder / "model.sayso").stdout
