"""The check's mechanics, with planted detectors whose scores are known."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import sayso
from sayso.checks import synthetic
from sayso.checks.synthetic import RATE, Detector, Network, SyntheticCheck
from sayso.errors import CheckError, ModelError
from sayso.jobs.detector import install, load_with_detector, threshold_for
from sayso.recording import Recording
from tests.samples import OTHER, PHRASE, SAME, TAKES, samples_of
from tests.stand_in import network

SETTINGS = Detector("planted", "0" * 64, 0.0, 0.0, False, 1, 0.5, 0.01, 0, 0)


def peak(shape=("batch", "samples"), then="Identity"):
    """A network whose logit is the highest sample."""
    return network([("ReduceMax", "wav", "peak"), (then, "peak", "logits")], {}, shape)


def check_with(tmp_path, onnx, **options):
    (tmp_path / "planted.onnx").write_bytes(onnx)
    return SyntheticCheck(SETTINGS, Network(tmp_path / "planted.onnx", **options))


def at_peak(path, level):
    return samples_of(path) * np.float32(level / samples_of(path).max())


@pytest.fixture
def screened(tmp_path, monkeypatch):
    """The bundled model, with a detector that refuses a peak over 0.5."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / "planted.onnx").write_bytes(peak())
    install(SETTINGS, tmp_path / "planted.onnx", synthetic.folder())
    return sayso.load("bundled")


@pytest.mark.parametrize("shape", [("samples",), (1, 64600), ("batch", 1, "samples"), ("batch", 16000)])
def test_a_waveform_of_any_shape_is_given_as_the_network_wants_it(shape, tmp_path):
    score = check_with(tmp_path, peak(shape)).network.log_odds_of_window(at_peak(SAME, 0.3)[:16000])
    assert score == at_peak(SAME, 0.3)[:16000].max()


def test_the_waveform_is_prepared_as_asked(tmp_path):
    from scipy.signal import lfilter
    from scipy.stats import zscore

    samples = samples_of(SAME)
    prepared = check_with(tmp_path, peak(), preemphasis=0.97, standardise=True).network.log_odds_of_window(samples)
    assert prepared == pytest.approx(zscore(lfilter([1, -0.97], 1, samples)).max(), rel=1e-3)


def test_silence_does_not_water_a_score_down_and_the_cost_is_bounded(tmp_path, monkeypatch):
    check, runs = check_with(tmp_path, peak()), []
    scoring = Network.log_odds_of_window
    monkeypatch.setattr(Network, "log_odds_of_window", lambda *given: runs.append(1) or scoring(*given))
    hush = np.random.default_rng(0).normal(0, 3e-4, 40 * RATE).astype(np.float32)
    recording = Recording.of((np.r_[hush, at_peak(SAME, 0.6)], RATE))
    assert check.score(recording) == check.score(recording) > 0.5
    assert len(runs) == synthetic.MOST_WINDOWS


def test_it_rejects_in_every_use_of_a_model_and_shows_its_score(screened, bundled):
    voiceprint = bundled.enrol(TAKES, PHRASE)
    quiet, loud = ((at_peak(SAME, level), RATE) for level in (0.4, 0.6))
    passed, refused = screened.verify(voiceprint, quiet), screened.verify(voiceprint, loud)
    assert (passed.decision, refused.decision, refused.reason) == ("accept", "reject", "synthetic")
    assert (passed.systems["synthetic"], refused.systems["synthetic"]) == pytest.approx((0.4, 0.6))
    assert screened.identify([voiceprint], loud)[0].reason == screened.check_take(loud, PHRASE).reason == "synthetic"
    assert pickle.loads(pickle.dumps(screened.vetoes[0])).score(Recording.of(loud)) == pytest.approx(0.6)
    assert (screened.id, screened.to_bytes()) == (bundled.id, bundled.to_bytes())


def test_a_call_outlasts_one_alarm_and_not_two_in_a_row(tmp_path):
    def answers(*levels):
        allows = check_with(tmp_path, peak()).watch()
        pieces = [Recording.of((np.tile(at_peak(OTHER, level), 2), RATE)) for level in levels]
        return list(map(allows, pieces))

    assert answers(0.6, 0.4, 0.6, 0.4) == [True] * 4
    assert answers(0.4, 0.6, 0.6) == [True, True, False]


def test_a_clone_that_takes_over_an_accepted_call_ends_the_accept(screened, bundled):
    stream = screened.stream(bundled.enrol(TAKES), RATE)
    for take in SAME, *TAKES:
        result = stream.feed(at_peak(take, 0.4))
    assert result.decision == "accept"
    for take in TAKES * 5:
        result = stream.feed(at_peak(take, 0.9))
    assert (result.decision, result.reason) == ("reject", "synthetic")


def test_a_detector_that_fails_lets_nobody_in(screened, bundled):
    voiceprint = bundled.enrol(TAKES, PHRASE)
    not_a_number = network([("ReduceMin", "wav", "least"), ("Log", "least", "logits")], {})
    for content in b"damaged", not_a_number:
        (synthetic.folder() / SETTINGS.file).write_bytes(content)
        with pytest.raises(CheckError, match="detector of synthetic speech failed"):
            load_with_detector("bundled").verify(voiceprint, SAME)


@pytest.mark.parametrize("change", [{"threshold": float("nan")}, {"sign": 0}, {"sha256": "1" * 64}, {"other": 1}])
def test_damaged_settings_are_never_passed_over(screened, change):
    file = synthetic.folder() / synthetic.SETTINGS_FILE
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(ModelError, match="pull --detector"):
        load_with_detector("bundled")


def test_the_environment_names_another_folder_or_turns_it_off(screened, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_DETECTOR", "none")
    assert not load_with_detector("bundled").vetoes
    monkeypatch.setenv("SAYSO_DETECTOR", str(tmp_path / "copied"))
    with pytest.raises(ModelError, match="copied"):
        load_with_detector("bundled")
    install(replace(SETTINGS, threshold=7), tmp_path / "planted.onnx", tmp_path / "copied")
    assert synthetic.pulled().detector.threshold == 7


@pytest.mark.parametrize(("recordings", "rate"), [(100, 0.01), (999, 0.01), (60, 0.05)])
def test_new_recordings_exceed_the_threshold_at_about_the_rate_and_no_more(recordings, rate):
    draws = np.random.default_rng(0).random((4000, recordings))
    true_rate = np.mean([1 - threshold_for(scores, rate) for scores in draws])
    assert 0.9 * rate < true_rate < 1.04 * rate
