"""A stand-in detector, which really hears Piper's speech, through `pull`, a store, logins, a call and `eval`."""

import csv
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sayso import accounts
from sayso.accounts.people import profiles
from sayso.audio import load
from sayso.checks import synthetic
from sayso.jobs.detector import load_with_detector
from sayso.lists import read_enrolled_trials
from sayso.recording import Recording
from tests.cli.test_pull import connect
from tests.hub_server import serving
from tests.stand_in import VOICES, StandIn, by_telephone, network, say

RATE = 0.05
ENROLLED = 14  # Of the 27 real callers. The others never set a threshold.
NEW_SENTENCES = (
    "Good morning, I am calling about the letter that you sent me on the third of March.",
    "There is a charge on my card that I do not recognise, from a garage in the city.",
    "I have forgotten my password again, and I would like you to send me a new one.",
    "Put the rest of the money into my current account, and then close the other one.",
)


@pytest.fixture(scope="module")
def stand_in(speech):
    pytest.importorskip("piper")
    return StandIn(speech)


@pytest.fixture(scope="module")
def callers(speech):
    """Each real caller's recordings. The first five are of one call."""
    folder, clips = speech("calls-free"), defaultdict(list)
    enrolments, _ = read_enrolled_trials(folder / "enrol.csv", folder / "trials-matched.csv")
    for model, takes in enrolments.items():
        clips[model.split("-")[1]] += [take.clip.source for take in takes]
    return list(clips.values())


@pytest.fixture(scope="module")
def clones(stand_in, tmp_path_factory):
    """Sentences that the stand-in has not heard, by one of Piper's voices."""
    folder, random = tmp_path_factory.mktemp("clones"), np.random.default_rng(1)
    for number, text in enumerate(NEW_SENTENCES):
        soundfile.write(folder / f"{number}.wav", by_telephone(say(VOICES[1], text), random), 8000)
    return sorted(folder.iterdir())


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))


def pull(command, onnx, *options):
    Path("detector.onnx").write_bytes(onnx)
    return command("pull", "--detector", "detector.onnx", *options)


def write_list(name, header, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return name


def enrol(callers, model):
    with accounts.open_store() as store:
        for number, own in enumerate(callers):
            accounts.enrol(store, model, f"caller{number}", own[:5])


def test_from_pull_to_eval(command, stand_in, callers, clones, bundled):
    enrol(callers[:ENROLLED], bundled)
    done = pull(command, stand_in.onnx(), "--false-alarms", RATE)
    assert f"for 5% false alarms, which {synthetic.pulled().detector.recordings} recordings of 14" in done.stdout
    model, check = load_with_detector("bundled"), synthetic.pulled()

    others = [Recording.of(path) for own in callers[ENROLLED:] for path in own]
    assert np.mean([not check.allows(each) for each in others]) < 3 * RATE

    with accounts.open_store() as store:
        # The voice that is cloned has no real owner, so it was enrolled before there was a detector.
        accounts.enrol(store, bundled, "victim", clones[:3])
        assert accounts.check(store, bundled, "victim", clones[3]).decision == "accept"
        login = accounts.login(store, model, "victim", clones[3])
        assert (login.decision, login.reason) == ("reject", "synthetic")
        assert login.systems["synthetic"] > check.detector.threshold
        with pytest.raises(accounts.AccountError) as refusal:
            accounts.enrol(store, model, "clone", clones[:3])
        assert "synthetic" in f"{refusal.value!r}{vars(refusal.value)}" and not profiles.find(store, "clone")

    def call(model, takes, sound):
        stream = model.stream(bundled.enrol(takes), 8000)
        stream.feed(load(sound, 8000).samples)
        return stream.finish()

    assert call(bundled, clones[:3], clones[3]).decision == "accept"
    assert call(model, clones[:3], clones[3]).reason == "synthetic"

    enrolments = [("victim", path) for path in clones[:3]] + [("caller", path) for path in callers[-1][:5]]
    trials = [("victim", clones[3], "spoof", "piper")] + [("victim", path, "nontarget", "") for path in callers[-2]]
    trials += [("caller", path, "target", "") for path in callers[-1][5:]]
    lists = write_list("e.csv", "model path", enrolments), write_list("t.csv", "model path label attack", trials)
    assert not command("score", "--enrol", lists[0], "--trials", lists[1], "-o", "s.csv").returncode
    found = json.loads(command("eval", "s.csv", "--json").stdout)
    assert found["attacks"]["piper"]["spoof_accepts"] == 0
    assert found["detector_eer"] < 0.2


@pytest.mark.parametrize(
    ("outputs", "shape"),
    [((0.5, -0.5), ("batch", 64600)), ((-0.5, 0.5), ("batch", 1, "samples")), ((1,), (1, 48000)), ((-1,), ("n",))],
)
def test_with_no_real_speech_it_finds_the_direction_and_uses_even_odds(command, stand_in, clones, outputs, shape):
    done = pull(command, stand_in.onnx(outputs, shape))
    assert "unmeasured" in done.stdout, done.stderr
    assert "unmeasured" in command("info").stdout
    check = synthetic.pulled()
    assert (check.detector.sign, check.detector.threshold) == (np.sign(outputs[0]), 0)
    assert not check.allows(Recording.of(clones[0]))
    assert [path.name for path in Path("XDG_DATA_HOME/sayso").iterdir()] == ["detector"]


def test_it_comes_from_the_hub_and_replaces_the_one_before(command, stand_in, tmp_path, monkeypatch):
    with serving() as hub:
        connect(monkeypatch, tmp_path, hub)
        assert not pull(command, stand_in.onnx([1])).returncode
        hub.files["maker/detector/model.onnx"] = stand_in.onnx([-1])
        assert "maker/detector" in command("pull", "--detector", "maker/detector").stdout
    assert [path.read_bytes() for path in synthetic.folder().glob("*.onnx")] == [stand_in.onnx([-1])]


def test_a_list_sets_the_threshold_and_a_later_pull_cannot_lose_it(command, stand_in, callers, clones):
    rows = [(number, path) for number, own in enumerate(callers[:10]) for path in own[:4]]
    options = "--real", write_list("real.csv", "speaker path", rows), "--synthetic", clones[0].parent
    assert not pull(command, stand_in.onnx(), "--false-alarms", 0.1, *options).returncode
    check = synthetic.pulled()
    usable = [each for each in (Recording.of(path) for _, path in rows) if not each.quality.problem_as_test]
    assert sum(not check.allows(each) for each in usable) == (len(usable) + 1) // 10 - 1
    assert "The earlier threshold stays" in pull(command, stand_in.onnx()).stderr
    assert synthetic.pulled().detector == check.detector


@pytest.mark.parametrize(
    ("onnx", "cause"),
    [
        (network([("ReduceMax", "wav", "peak"), ("Sub", "peak peak", "logits")], {}), "cannot tell real from"),
        (network([("Mul", "wav wav", "power"), ("ReduceMean", "power", "logits")], {}), "cannot tell real from"),
        (network([("Identity", "wav", "logits")], {}), "one or two finite logits"),
        (network([("ReduceMax", "wav", "logits")], {}, ("batch", "frames", 80)), "must be a waveform"),
        (b"<html>", "not an ONNX network"),
    ],
    ids=["constant", "loudness", "no logits", "filter banks", "not ONNX"],
)
def test_what_is_no_detector_is_refused_and_changes_nothing(command, onnx, cause):
    done = pull(command, onnx)
    assert done.returncode == 2 and cause in done.stderr
    assert synthetic.pulled() is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--false-alarms", "0.01"], "name it with --detector"),
        (["--detector", "d.onnx", "--false-alarms", "1"], "such as 0.01"),
        (["--detector", "d.onnx", "--false-alarms", "nan"], "such as 0.01"),
        (["--detector", "d.onnx", "--from", "n.onnx"], "two commands"),
        (["--detector", "d.onnx", "--real", "absent.csv"], "absent.csv: no such file"),
        (["--detector", "d.onnx"], "d.onnx: no such file"),
    ],
)
def test_bad_calls_name_their_cause(command, options, cause):
    done = command("pull", *options)
    assert done.returncode == 2 and cause in done.stderr
