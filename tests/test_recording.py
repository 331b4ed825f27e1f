import os
from pathlib import Path

import numpy as np
import pytest

from sayso.audio import load
from sayso.recording import Recording
from tests.samples import PHRASE, SAME, TAKES


def share_above_the_telephone_band(audio):
    power = np.abs(np.fft.rfft(audio.samples)) ** 2
    return power[np.fft.rfftfreq(len(audio.samples), 1 / audio.rate) > 4400].sum() / power.sum()


def test_a_pipe_gives_every_rate_as_the_file_does():
    reading, writing = os.pipe()
    os.write(writing, Path(SAME).read_bytes())
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        recording = Recording.of(pipe)
    for rate in (8000, 16000):
        np.testing.assert_array_equal(recording.audio(rate).samples, load(SAME, rate).samples)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_a_simulated_session_has_the_band_of_its_source(rate):
    (copy,) = Recording.of((load(SAME, rate).samples, rate)).copies(1)
    assert (share_above_the_telephone_band(copy.audio(16000)) > 1e-4) == (rate == 16000)


def test_every_check_and_call_shares_one_decoding_and_one_analysis(bundled):
    rates = []
    recording = Recording(lambda rate: rates.append(rate) or load(SAME, rate), "telephone")
    features, voiceprint = recording.features, bundled.enrol([TAKES[0], recording], PHRASE)
    assert bundled.verify(voiceprint, recording) == bundled.verify(voiceprint, SAME)
    assert rates == [8000] and recording.features is features
