import numpy as np
import pytest
from scipy.signal import lfilter, welch

from sayso.audio import load
from sayso.frontend.augment import at_speed
from sayso.frontend.cepstra import BANDS
from sayso.frontend.simulation import Variant, simulate
from sayso.frontend.voices import find_periods


def vowel(rate):
    """Pulses at 125 Hz through one formant at 1 kHz."""
    pole = np.exp((-150 + 2000j) * np.pi / rate)
    return lfilter([1], np.poly([pole, pole.conjugate()]), np.arange(rate) % (rate // 125) == 0).astype(np.float32)


def pitch_and_formant(samples, rate):
    """By the first strong peak of the autocorrelation, and by the spectrum's centre of power."""
    middle = samples[rate // 10 : -rate // 10]
    lags = np.arange(rate // 300, rate // 60)
    likeness = np.array([middle[lag:] @ middle[:-lag] for lag in lags])
    hertz, power = welch(middle, rate)
    return rate / lags[np.argmax(likeness > 0.97 * likeness.max())], hertz @ power**2 / (power**2).sum()


@pytest.mark.parametrize("band", BANDS.values(), ids=BANDS)
@pytest.mark.parametrize("factor", [0.625, 0.8, 1.28, 1.6])
def test_the_pitch_moves_and_the_formant_and_length_do_not(factor, band):
    shifted = find_periods(vowel(band.rate), band).at_pitch(factor)
    pitch, formant = pitch_and_formant(shifted, band.rate)
    assert len(shifted) == band.rate
    assert pitch == pytest.approx(125 * factor, rel=0.03) and formant == pytest.approx(1000, rel=0.06)


def test_a_change_of_speed_moves_both():
    assert pitch_and_formant(at_speed(vowel(8000), 1.28), 8000) == pytest.approx((160, 1280), rel=0.03)


def test_silence_stays_silent():
    assert not find_periods(np.zeros(4000, np.float32), BANDS["telephone"]).at_pitch(1.5).any()


def test_a_recording_remade_at_several_pitches_gives_each_as_if_it_were_the_first():
    shared = load((vowel(8000), 8000), 8000)
    for pitch in 0.8, 1.3:
        expected = find_periods(shared.samples - shared.samples.mean(), BANDS["telephone"]).at_pitch(pitch)
        np.testing.assert_array_equal(simulate(shared, BANDS["telephone"], Variant(pitch=pitch)).samples, expected)
