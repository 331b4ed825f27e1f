"""Files written by earlier releases: a tiny model of the demo's voices, two voiceprints, and what they scored then."""

import json
from pathlib import Path

import pytest

import sayso
from tests.samples import DEMO, PHRASE, TAKES, write_team

RELEASES = sorted((Path(__file__).parent / "formats").iterdir())

pytestmark = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


def test_an_old_model_gives_its_voiceprints_and_new_ones_the_same_scores(folder):
    model = sayso.load(folder / "model.sayso")
    for name, results in json.loads((folder / "results.json").read_text()).items():
        old = sayso.Voiceprint.from_bytes((folder / f"{name}.voiceprint").read_bytes())
        for voiceprint in (old, model.enrol(TAKES, " ".join(old.phrase))):
            for test, then in results.items():
                now = model.verify(voiceprint, str(DEMO / test))
                assert now.threshold == pytest.approx(then["threshold"], abs=0.02)
                assert {system: now.systems[system] for system in then["systems"]} == pytest.approx(
                    then["systems"], abs=0.02
                )


def test_an_old_model_still_serves_as_a_background(folder, tmp_path, few_sessions):
    model = sayso.train(write_team(tmp_path, text=PHRASE), "global", background=folder / "model.sayso")
    assert list(model.panels["words"].scorers) == ["gmm_nap", "hmm_nap"]
