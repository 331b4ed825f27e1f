"""A real speaker network on real telephone calls. `SAYSO_TEST_NETWORK` names its ONNX file, which `.ci/run` gets."""

import csv
import json

import numpy as np
import pytest

import sayso
from sayso.systems.pretrained.extractor import EmbeddingExtractor
from sayso.systems.pretrained.network import open_network
from tests.samples import OTHER, PHRASE, SAME, TAKES


@pytest.fixture(scope="module")
def model(pulled):
    return pulled


def test_the_stated_rate_is_spent_on_real_calls_and_not_exceeded(fitted, speech, command, tmp_path):
    """So few callers cannot show 0.5% closely, so the band is wide there and narrower at the looser rates."""
    accepts, rejects = [], []
    for folder in map(speech, ("calls-global", "calls-free")):
        lists = "--enrol", folder / "enrol.csv", "--trials", folder / "trials-matched.csv"
        done = command("score", "--model", fitted, *lists, "-o", tmp_path / "scores.csv")
        assert done.returncode == 0, done.stderr
        rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
        lowest = np.array([float(row["lowest_far"] or 1) for row in rows if row["label"] == "nontarget"])
        accepts.append([np.mean(lowest <= far * 1.001) for far in (0.005, 0.02, 0.05)])
        rejects.append(np.mean([row["decision"] != "accept" for row in rows if row["label"] == "target"]))
    strict, middling, loose = np.mean(accepts, axis=0)
    assert 0.002 < strict < 0.0125 and 0.01 < middling < 0.04 and 0.025 < loose < 0.075
    assert np.mean(rejects) < 0.15


def test_two_high_voices_are_not_one(model, shared):
    folder = shared / "faults/high-voices"
    takes = sorted(each for each in folder.iterdir() if each.stem != "stranger")
    assert model.verify(model.enrol(takes), folder / "stranger.flac").decision == "reject"


def test_enrol_and_add_take_refuse_a_second_voice(model, speech):
    folder, takes = speech("calls-free"), {}
    for row in csv.DictReader((folder / "enrol.csv").read_text().splitlines()):
        takes.setdefault(row["model"], []).append(folder / row["path"])
    (own, *_, other) = takes.values()
    with pytest.raises(sayso.UnusableAudio, match="take 4, take 5: this is not the voice") as refusal:
        model.enrol(own[:3] + other[:2])
    assert refusal.value.reason == "different_voice"
    with pytest.raises(sayso.UnusableAudio, match="take 6"):
        model.add_take(model.enrol(own[:5]), other[0])


def test_the_demos_voice_gets_in_and_the_other_does_not(model):
    for text in (None, PHRASE):
        voiceprint = model.enrol(TAKES, text)
        assert [model.verify(voiceprint, each).decision for each in (SAME, OTHER)] == ["accept", "reject"]


def test_info_foretells_the_false_rejects_of_a_login(fitted, command):
    assert json.loads(command("info", fitted, "--json").stdout)["outlook"]["free"]["false_rejects"][0] < 0.45


def test_whoever_enrolled_with_the_network_as_it_came_need_not_enrol_again(model, real_network):
    if sayso.verifier.is_model(real_network):
        pytest.skip("SAYSO_TEST_NETWORK names a fitted model, and not the network's own file")
    original, used = EmbeddingExtractor(open_network(real_network)), model.fused_systems["free"].scorers["network"]
    recording = sayso.Recording.of(SAME)
    assert used.aligner.id == original.id and used.aligner.network.onnx.tobytes() != original.network.onnx.tobytes()
    assert used.aligner.embed(recording) @ original.embed(recording) > 0.97
