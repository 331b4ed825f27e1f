import csv
import io
from collections import defaultdict

import numpy as np
import pytest
import soundfile
import soxr

from sayso.audio import load
from sayso.frontend.fingerprint import _two_weakest, fingerprint, recurring


def mark(samples, rate=8000):
    return fingerprint(load((samples, rate), rate))


def noise(seed, seconds=3):
    """It swells and fades like syllables."""
    time = np.arange(int(8000 * seconds)) / 8000
    return np.random.default_rng(seed).normal(0, 0.01, len(time)) * np.exp(2 * np.cos(2 * np.pi * 4 * time))


def gsm(samples):
    file = io.BytesIO()
    soundfile.write(file, samples, 8000, "GSM610", format="WAV")
    return load(file.getvalue(), 8000).samples


def times(found):
    return np.array([(each.start, each.end, each.kept_start, each.kept_end) for each in found])


@pytest.fixture(scope="module")
def sentences(speech):
    """Real calls, one by each of 58 people."""
    folder = speech("calls-free")
    with (folder / "dev-small.csv").open() as file:
        paths = {row["speaker"]: folder / row["path"] for row in csv.DictReader(file)}
    return [0.05 * (samples := load(path, 8000).samples) / samples.std() for path in paths.values()]


def test_the_codes_are_the_signs_that_stores_hold():
    samples = noise(0, 1).astype(np.float32)
    slow = soxr.resample(samples, 8000, 4000, "LQ")
    spectra = [np.abs(np.fft.rfft(slow[t : t + 512] * np.hanning(512))) ** 2 for t in range(0, len(slow) - 511, 64)]
    energy = np.log([[spectrum[36 + 4 * band : 40 + 4 * band].sum() for band in range(33)] for spectrum in spectra])
    expected = np.diff(energy[3:]) > np.diff(energy[:-3])
    kept = np.frombuffer(mark(samples).to_bytes(), "<u4")
    assert np.mean((kept[:, None] >> np.arange(32) & 1) == expected) > 0.995


@pytest.mark.parametrize("seconds", [0.7, 3, 40])
@pytest.mark.parametrize(("before", "after"), [(0, 2), (1.303, 1), (2.01, 0)])
def test_a_stretch_is_found_whole_with_its_times_in_both(seconds, before, after):
    same = noise(0, seconds)
    kept = [noise(1), np.concatenate([noise(2, 0.777), same, noise(3)]), noise(4)]
    new = np.concatenate([noise(5, before), -0.3 * same, noise(6, after)])
    [found] = recurring(mark(new), [mark(each).to_bytes() for each in kept])
    assert found.recording == 1
    np.testing.assert_allclose(times([found]), [[before, before + seconds, 0.777, 0.777 + seconds]], atol=0.2)


def test_a_sound_is_found_each_time_that_it_comes_and_in_every_recording():
    same = noise(0, 0.96)
    new = np.concatenate([part for n in range(3) for part in (same, noise(10 + n, 0.96))])
    kept = [mark(np.concatenate([noise(20 + n, 1), same])).to_bytes() for n in range(2)]
    found = recurring(mark(new), kept)
    assert [each.recording for each in found] == [0, 0, 0, 1, 1, 1]
    np.testing.assert_allclose(times(found)[:, 0], [0, 1.92, 3.84] * 2, atol=0.2)


@pytest.mark.parametrize("change", [gsm, lambda x: x + 0.1 * noise(9, 20)[: len(x)]], ids=["GSM", "noise"])
def test_a_real_greeting_is_found_among_other_peoples_speech(sentences, change):
    errors = []
    for greeting, first, second in zip(sentences[::3], sentences[1::3], sentences[2::3], strict=False):
        loudest = np.convolve(greeting**2, np.ones(9600), "valid").argmax()
        greeting, start = greeting[loudest : loudest + 9600], len(first) / 8000
        kept = mark(np.concatenate([0.4 * greeting, second])).to_bytes()
        found = recurring(mark(change(np.concatenate([first, greeting, first[::-1]]))), [kept])
        errors += [np.abs(each - [start, start + 1.2, 0, 1.2]).max() for each in times(found)]
    assert len(errors) >= 17  # Of 19. Some hold more pause than speech.
    assert np.median(errors) < 0.1 and np.percentile(errors, 80) < 0.25


def test_a_loud_sound_does_not_hide_the_speech_after_it(sentences):
    quiet, tone = 0.01 * sentences[0], 0.9 * np.sin(np.arange(8000) * 0.6)
    after_tone = mark(np.concatenate([tone, np.zeros(4000), quiet]))
    assert recurring(after_tone, [mark(quiet).to_bytes()])
    assert recurring(mark(quiet), [after_tone.to_bytes()])


def test_a_phrase_said_again_does_not_recur(speech):
    folder, takes = speech("en-global"), defaultdict(list)
    with (folder / "enrol.csv").open() as file:
        for row in csv.DictReader(file):
            takes[row["model"]].append(fingerprint(load(folder / row["path"], 8000)))
    found = [recurring(marks[0], [each.to_bytes() for each in marks[1:]]) for marks in takes.values()]
    assert len(found) > 150 and sum(map(bool, found)) <= 1


def test_a_fingerprint_outlives_a_change_of_band():
    assert recurring(mark(soxr.resample(noise(0), 8000, 16000), 16000), [mark(noise(0)).to_bytes()])


@pytest.mark.parametrize("samples", [np.zeros(8000), noise(0, 0.01)], ids=["silence", "a blip"])
def test_what_holds_no_sound_matches_nothing(samples):
    assert not recurring(mark(samples), [mark(samples).to_bytes(), b"", mark(noise(1)).to_bytes()])
    assert not recurring(mark(noise(1)), [mark(samples).to_bytes()])
    assert not recurring(mark(samples), [])


def test_the_two_weakest_bits_are_those_that_a_sort_finds():
    random = np.random.default_rng(0)
    changes = random.permuted(np.tile(np.geomspace(1e-6, 9, 16), (500, 1)), axis=1) * random.choice([-1, 1], (500, 16))
    assert np.array_equal(np.transpose(_two_weakest(changes)), 1 << np.argsort(np.abs(changes))[:, :2])
