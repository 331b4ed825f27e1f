"""`train`'s options and refusals, on a small synthetic team."""

import numpy as np
import pytest
import soundfile
import soxr
from threadpoolctl import threadpool_limits

import sayso
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner, Threads
from tests.samples import OTHER, RATE, SAME, TAKES, samples_of, write_team
from tests.systems.pretrained.test_network import tiny

QUICK = '[systems.gmm_nap]\nkind = "gmm_nap"\n'


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    return write_team(tmp_path_factory.mktemp("team"))


@pytest.fixture(scope="module")
def with_network(team, command, few_sessions):
    """A model from the default recipe and a network whose file has since gone."""
    (network := team.with_name("tiny.onnx")).write_bytes(tiny())
    model = team.with_name("model.sayso")
    done = command("train", team, "--condition", "global", "--embedding", network, "--seed", 3, "-o", model)
    assert done.returncode == 0, done.stderr
    network.unlink()
    return model


def test_the_model_holds_its_network(with_network, command, tmp_path):
    model = sayso.load(with_network)
    first, *tests = ((samples_of(path)[: int(1.6 * RATE)], RATE) for path in (TAKES[2], SAME, OTHER))
    same, other = (model.verify(model.enrol([first]), test) for test in tests)
    assert same.systems["network"] > other.systems["network"] and same.score > other.score

    assert command("embed", SAME, "--model", with_network, "-o", tmp_path / "vectors.npz").returncode == 0
    assert np.load(tmp_path / "vectors.npz")["vectors"].shape == (1, 12)


def test_the_same_seed_gives_the_same_file_on_one_thread_with_an_empty_cache(team, with_network, tmp_path):
    (network := tmp_path / "tiny.onnx").write_bytes(tiny())
    work = Runner(Cache(tmp_path / "cache"), Threads(1), Threads(1))
    with threadpool_limits(2):  # BLAS rounds differently on more threads, so training must set its own limit.
        again = sayso.train(team, "global", embedding=str(network), seed=3, work=work)
    assert again.to_bytes() == with_network.read_bytes()


def test_a_wide_band_model_sends_telephone_audio_back(command, tmp_path):
    (tmp_path / "quick.toml").write_text(QUICK)
    team = write_team(tmp_path / "team", seconds=4)
    options = ["--background", "none", "--band", "wide", "--recipe", tmp_path / "quick.toml"]
    done = command("train", team, "--condition", "free", *options, "-o", tmp_path / "wide.sayso")
    assert done.returncode == 0, done.stderr
    model, narrow = sayso.load(tmp_path / "wide.sayso"), soxr.resample(samples_of(SAME), RATE, 8000)
    voiceprint = model.enrol(TAKES)
    assert model.verify(voiceprint, SAME).score > model.verify(voiceprint, OTHER).score
    for audio in (
        (narrow, 8000),
        (soxr.resample(narrow, 8000, RATE), RATE),
        (soxr.resample(narrow, 8000, 48000), 48000),
    ):
        result = model.verify(voiceprint, audio)
        assert (result.decision, result.reason, result.score) == ("retry", "narrow_band", None)
        with pytest.raises(sayso.UnusableAudio, match="telephone-band"):
            model.enrol([audio])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--condition", "prompted"], "needs a text column"),
        (["--condition", "global", "--band", "wide"], "hears the telephone band"),
        (["--condition", "global", "--far", "5"], "a fraction above 0"),
        (["--condition", "global", "--recipe", "best"], "no such recipe"),
        (["--condition", "global", "--background", "absent.csv"], "absent.csv"),
        (["--condition", "global", "--embedding", "absent.onnx"], "absent.onnx"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_the_old_model(options, cause, team, command, tmp_path):
    (tmp_path / "model.sayso").write_text("the old model")
    done = command("train", team, *options, "-o", tmp_path / "model.sayso")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old model"]


def test_too_few_usable_speakers_are_refused_with_what_was_skipped(team, command, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    rows = [f"{team.parent}/{n}-0.wav,person{n}" for n in range(5)]
    (tmp_path / "dev.csv").write_text("\n".join(["path,speaker", *rows, "silent.wav,sixth"]))
    done = command("train", tmp_path / "dev.csv", "--condition", "global", "-o", tmp_path / "model.sayso")
    assert done.returncode == 2 and "silent.wav: silence" in done.stderr and "needs 6" in done.stderr


def test_the_list_is_never_overwritten_by_the_model(command, tmp_path):
    team = write_team(tmp_path)
    before = team.read_bytes()
    done = command("train", team, "--condition", "free", "--recipe", "aronowitz-small", "-o", team)
    assert team.read_bytes() == before and done.returncode == 2 and "input" in done.stderr
