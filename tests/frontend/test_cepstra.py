import kaldi_native_fbank
import numpy as np
import pytest
from scipy.fft import dct

from sayso.frontend import cepstra
from sayso.frontend.cepstra import BANDS
from tests.audio.sounds import talker


def kaldi_mfcc(samples, band):
    options = kaldi_native_fbank.MfccOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither, options.frame_opts.window_type = band.rate, 0, "hamming"
    options.mel_opts.num_bins, options.num_ceps, options.cepstral_lifter = band.filters, 20, 0
    options.mel_opts.low_freq, options.mel_opts.high_freq = band.low_hz, band.high_hz
    computer = kaldi_native_fbank.OnlineMfcc(options)
    computer.accept_waveform(band.rate, samples.tolist())
    return np.array([computer.get_frame(n) for n in range(computer.num_frames_ready)])


@pytest.mark.parametrize("band", BANDS.values(), ids=BANDS)
def test_mfccs_and_their_deltas_agree_with_kaldi(band):
    samples = talker(rate=band.rate) * 32768 + 40
    ours = cepstra.with_deltas(cepstra.mfcc(*cepstra.spectra(samples, band), band))
    theirs = kaldi_mfcc(samples, band)
    assert ours.shape == (len(theirs), 60)
    np.testing.assert_allclose(ours[:, :20], theirs, atol=5e-3)

    # Kaldi's add-deltas applies one filter, or that filter convolved with itself. The two differ only at the ends.
    slope = np.arange(-2, 3) / 10
    for columns, taps in ((slice(20, 40), slope), (slice(40, 60), np.convolve(slope, slope))):
        expected = np.column_stack([np.correlate(column, taps, "same") for column in theirs.T])
        np.testing.assert_allclose(ours[4:-4, columns], expected[4:-4], atol=5e-3)


def test_a_delta_is_the_slope_of_a_fitted_line_with_the_ends_repeated():
    frames = np.random.default_rng(0).normal(size=(9, 3))
    lines = [np.polyfit(range(5), frames[np.clip(range(n - 2, n + 3), 0, 8)], 1)[0] for n in range(9)]
    np.testing.assert_allclose(cepstra.deltas(frames), lines, atol=1e-6)


def test_the_cosines_are_scipys_dct():
    rows = np.random.default_rng(0).normal(size=(4, 30))
    np.testing.assert_allclose(rows @ cepstra.cosines(30, 20), dct(rows, norm="ortho")[:, :20], atol=1e-5)


@pytest.mark.parametrize("band", BANDS.values(), ids=BANDS)
def test_spectra_in_stretches_are_those_of_each_frame_alone_even_on_a_large_offset(band):
    samples = np.random.default_rng(0).normal(size=cepstra.STRETCH * band.hop + band.rate + 7).astype(np.float32)
    samples[band.rate : 2 * band.rate] += 300
    blocks = [cepstra.spectra(each, band) for each in cepstra.stretches(samples, band)]
    power, energy = map(np.concatenate, zip(*blocks, strict=True))
    starts = range(0, len(samples) - band.window + 1, band.hop)
    frames = np.array([samples[start : start + band.window] for start in starts], float)
    frames -= frames.mean(axis=1, keepdims=True)
    emphasised = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    assert len(blocks) == 2
    np.testing.assert_allclose(energy, (frames**2).sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(power**0.5, abs(np.fft.rfft(emphasised * np.hamming(band.window), band.fft)), atol=3e-3)
