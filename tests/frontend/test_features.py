import numpy as np
import pytest

from sayso.frontend import speech
from sayso.frontend.cepstra import BANDS
from sayso.frontend.features import extract
from sayso.recording import Recording
from tests.audio.sounds import talker

BAND = BANDS["telephone"]
VOICE = talker(rate=8000, seconds=7.0)  # Longer than one block of frames.


def levels(*stretches):
    """A level track from (frames, decibels) pairs."""
    flat = np.concatenate([np.full(frames, level, float) for frames, level in stretches])
    return flat + np.random.default_rng(0).normal(0, 0.5, len(flat))


@pytest.mark.parametrize("padding", [0, 3000], ids=["alone", "in long digital silence"])
def test_speech_is_found_where_it_was_planted(padding):
    found = speech.detect(levels((padding, -30), (100, 40), (80, 65), (60, 40), (50, 55), (100, 40), (padding, -30)))
    edges = np.flatnonzero(np.diff(found.speech)) + 1 - padding
    assert edges == pytest.approx([100, 180, 240, 290], abs=3)
    assert (found.speech_db, found.noise_db) == pytest.approx((65, 40), abs=1)


def test_a_steady_level_is_not_speech():
    assert not speech.detect(levels((400, 70))).speech.any()


def test_speech_frames_have_mean_0_and_variance_1():
    voiced = extract(VOICE, BAND).voiced
    assert voiced.shape[1] == 60
    assert voiced.mean(axis=0) == pytest.approx(0, abs=1e-3)
    assert voiced.std(axis=0) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("gain", "offset"), [(1e-3, 0), (4, 0), (-1, 0), (1, 0.3)])
def test_level_polarity_and_offset_change_nothing(gain, offset):
    plain, changed = extract(VOICE, BAND), extract(VOICE * gain + offset, BAND)
    assert np.array_equal(changed.times, plain.times)
    np.testing.assert_allclose(changed.frames, plain.frames, atol=0.02)


@pytest.mark.parametrize("block", [7, 100_000])
def test_the_size_of_a_block_changes_nothing(block, monkeypatch):
    usual = extract(VOICE, BAND)
    monkeypatch.setattr("sayso.frontend.features.BLOCK", block)
    changed = extract(VOICE, BAND)
    np.testing.assert_allclose(changed.voicing, usual.voicing, atol=0.01)
    np.testing.assert_allclose(changed.spectrum, usual.spectrum, atol=0.05)


def test_the_callers_samples_are_left_alone():
    samples = VOICE + np.float32(0.1)
    extract(samples, BAND)
    assert np.array_equal(samples, VOICE + np.float32(0.1))


def test_noise_lowers_the_measured_snr_by_its_own_rise():
    hiss = np.random.default_rng(0).normal(0, VOICE.std(), len(VOICE))
    quieter, louder = (extract(VOICE + hiss * gain, BAND).quality.snr_db for gain in (0.03, 0.3))
    assert quieter - louder == pytest.approx(20, abs=3)


@pytest.mark.parametrize("length", [1, 199, 801])
def test_the_shortest_recordings_give_finite_features_and_a_problem(length):
    features = extract(VOICE[800 : 800 + length], BAND)
    assert np.isfinite(features.frames).all() and features.quality.problem


def test_simulated_sessions_differ_from_each_other_and_repeat():
    recordings = [Recording.of((VOICE, 8000)) for _ in range(2)]
    first, second = ([each.features for each in (own, *own.copies(2))] for own in recordings)
    assert len({each.frames.tobytes() for each in first}) == 3
    assert all(np.array_equal(one.frames, other.frames) for one, other in zip(first, second, strict=True))
