"""The manual's new system and new check work as it says, with nothing else changed."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import soxr

import sayso
from sayso import storage
from sayso.training.recipe import read_recipe
from tests.samples import OTHER, RATE, SAME, TAKES, samples_of, write_team

MANUAL = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")


@pytest.fixture(scope="module")
def examples():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), names)
    return names


@pytest.mark.filterwarnings("ignore:Pydantic serializer")  # Its line in `Spec` is not there.
def test_the_new_system_trains_and_tells_voices_apart(examples, tmp_path):
    systems = {"spectrum": examples["Spectrum"](kind="spectrum")}
    recipe = read_recipe("aronowitz-full").model_copy(update={"systems": systems})
    model = sayso.train(write_team(tmp_path), "free", recipe=recipe)
    same, other = (model.verify(model.enrol(TAKES), path).systems["spectrum"] for path in (SAME, OTHER))
    assert same > other


def test_the_new_check_is_stored_enrols_and_rejects(examples, bundled):
    check = storage.loads(storage.dumps(examples["PitchCheck"]()))
    model = replace(bundled, checks=bundled.checks | {"pitch": check})
    voiceprint = sayso.Voiceprint.from_bytes(model.enrol(TAKES).to_bytes())
    slowed = soxr.resample(samples_of(SAME), 0.6, 1), RATE
    assert [model.verify(voiceprint, audio).reason for audio in (SAME, slowed)] == [None, "other_pitch"]
