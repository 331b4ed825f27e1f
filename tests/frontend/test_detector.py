import numpy as np
import pytest
from scipy import ndimage

from sayso.audio import load
from sayso.frontend import detector, screening
from tests.samples import SAME

SPEECH = load(SAME, detector.RATE).samples


def test_the_network_is_a_stack_of_dilated_convolutions():
    random = np.random.default_rng(0)
    layers = [random.normal(0, 0.3, (3 * 4 + 1, 4)) for _ in detector.DILATIONS] + [random.normal(size=(5, 2))]
    rows = expected = random.normal(size=(40, 4)).astype(np.float32)
    for depth, reach in enumerate(detector.DILATIONS):
        kernel = np.zeros((2 * reach + 1, 4, 4))
        kernel[::reach] = layers[depth][:-1].reshape(3, 4, 4)
        sums = [
            [ndimage.correlate1d(expected[:, i], kernel[:, i, o], mode="constant") for i in range(4)] for o in range(4)
        ]
        expected = np.maximum(np.sum(sums, axis=1).T + layers[depth][-1], 0) + (expected if depth else 0)
    np.testing.assert_allclose(detector.run(layers, rows), expected @ layers[-1][:-1] + layers[-1][-1], atol=1e-3)


@pytest.mark.parametrize("count", [1, 5, 120])
def test_the_networks_input_is_as_described(count):
    frames = detector.frames_of(SPEECH)[20 : 20 + count]
    power = np.abs(np.fft.rfft(frames * np.hanning(detector.WINDOW))[:, detector.BINS]) ** 2 + 1e-10
    shape, level = np.log(power / power.sum(axis=1, keepdims=True) + 1e-6), 10 * np.log10(power.sum(axis=1))
    ripples = np.hsplit(2 * shape[:, 2:-2] - shape[:, :-4] - shape[:, 4:], [detector.LOW_BINS])
    ripples = [part / np.sqrt((part**2).sum(axis=1, keepdims=True) + 1) for part in ripples]
    for n, row in enumerate(detector.measure(frames)[0]):
        below = level[n] - level[max(n - detector.NEARBY, 0) : n + detector.NEARBY + 1].max()
        levels = max(below, -60) / 10 + 1, np.clip(level[n] - level[max(n - 1, 0)], -40, 40) / 5
        still = [4 * part[n] @ part[max(n - lag, 0)] - 1 for part in ripples for lag in detector.LAGS]
        np.testing.assert_allclose(row, [*(shape[n] / 3 + 2.5), *levels, *still], atol=2e-3)


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    whole = detector.detect(SPEECH)
    monkeypatch.setattr(detector, "BLOCK", 17)
    for name, values in vars(detector.detect(SPEECH)).items():
        np.testing.assert_allclose(values, getattr(whole, name), atol=1e-3)


@pytest.mark.parametrize(("gain", "offset"), [(1e-3, 0), (-2, 0), (1, 0.2)])
def test_level_polarity_and_offset_change_nothing(gain, offset):
    np.testing.assert_allclose(
        detector.detect(SPEECH * gain + offset).speech, detector.detect(SPEECH).speech, atol=0.02
    )


@pytest.mark.parametrize("length", [1, 159, 160, 161, 500])
def test_the_shortest_recordings_have_a_frame(length):
    found = detector.detect(SPEECH[4000 : 4000 + length])
    assert len(found.speech) == max(length // detector.HOP, 1) and np.isfinite(found.speech).all()


def test_a_lost_packet_is_found_where_it_was_planted_and_a_pause_is_not():
    sound = np.random.default_rng(0).normal(size=8000).astype(np.float32)
    sound[1003:1163] = 0
    sound[4000:5600] *= np.clip(np.abs(np.linspace(-2, 2, 1600)) - 1, 0, 1) ** 3
    ((start, end),) = screening.dropouts(sound)
    assert 1003 - 40 <= start <= 1003 and 1163 <= end <= 1163 + 40
