"""What is not speech is sent back with a fitting reason, and speech is not, through the real `verify`."""

from dataclasses import replace

import numpy as np
import pytest
import soxr

import sayso
from sayso.frontend.augment import new_session, through_codec
from sayso.frontend.degradations import Degradations
from sayso.lists import read_development
from sayso.recording import Recording
from tests.frontend.noises import NOISES, RATE, SILENCES, TONES, coloured, wave
from tests.samples import OTHER, PHRASE, SAME, TAKES, samples_of

REASONS = (
    dict.fromkeys(SILENCES, ("silence",))
    | dict.fromkeys(NOISES, ("noise",))
    | dict.fromkeys(TONES, ("tone",))
    | dict.fromkeys(["clicks", "hum over hiss", "hum in bursts over hiss"], ("noise", "tone"))
)


@pytest.fixture(scope="module")
def reason(bundled):
    voiceprint = bundled.enrol(TAKES, PHRASE)

    def of(samples, rate=RATE):
        result = bundled.verify(voiceprint, (samples, rate))
        assert (result.decision == "retry") == (result.score is None)
        assert result.decision != "retry" or (result.advice and not result.systems)
        return result.reason if result.decision == "retry" else None

    return of


@pytest.mark.parametrize("name", REASONS)
def test_what_is_not_speech_is_sent_back(name, reason):
    for seed in range(2):
        assert reason((SILENCES | NOISES | TONES)[name](np.random.default_rng(seed))) in REASONS[name]


@pytest.mark.parametrize("name", ["white noise", "brown noise in bursts", "dtmf", "hum", "a buzzer", "a sweep"])
def test_a_phone_line_does_not_make_it_speech(name, reason):
    sound = soxr.resample((NOISES | TONES)[name](np.random.default_rng(2)), RATE, 8000)
    assert reason(through_codec(sound / np.abs(sound).max() / 2, "GSM610"), 8000) in REASONS[name]


@pytest.mark.parametrize("seconds", [0.001, 0.05, 0.3])
def test_under_half_a_second_of_speech_is_too_short(seconds, reason):
    word = samples_of(SAME)[RATE // 2 :][: int(seconds * RATE)]
    assert reason(word) == "too_short"
    assert reason(np.pad(word, RATE) + coloured(np.random.default_rng(0), 1)[: len(word) + 2 * RATE] / 500) in (
        "too_short",
        "silence",
    )


@pytest.mark.parametrize("volume", [1, 0.1], ids=["at full scale", "turned down afterwards"])
def test_mostly_clipped_speech_is_sent_back_and_lightly_clipped_is_not(volume, reason):
    speech = samples_of(SAME) / np.abs(samples_of(SAME)).max()
    assert reason(np.clip(speech * 30, -1, 1) * volume) == "clipped"
    assert reason(np.clip(speech * 2, -1, 1) * volume) is None


def test_silence_around_clipped_speech_does_not_hide_it(reason):
    assert reason(np.pad(np.clip(samples_of(SAME) * 50, -1, 1), 10 * RATE)) == "clipped"


@pytest.mark.parametrize("path", [SAME, OTHER], ids=["same", "other"])
@pytest.mark.parametrize("name", ["white noise", "brown noise", "hum", "a tone", "clicks"])
def test_speech_over_another_sound_is_still_judged(path, name, reason):
    speech = samples_of(path)
    sound = np.resize((NOISES | TONES)[name](np.random.default_rng(0)), len(speech))
    assert reason(speech + sound * speech.std() / sound.std() / 4) is None


def test_a_beep_before_the_speech_does_no_harm(reason):
    assert reason(np.concatenate([wave(1000)[: RATE // 2], np.zeros(RATE // 4), samples_of(SAME)])) is None


def test_real_speech_is_judged_as_recorded_and_through_a_worse_line(speech):
    random = np.random.default_rng(0)
    for recording in read_development(speech("ar-global") / "dev-small.csv"):
        heard = sayso.Recording.of(recording.clip)
        assert not heard.quality.problem
        assert not sayso.Recording.of((new_session(heard.audio().samples, 8000, random), 8000)).quality.problem


def test_an_unusable_take_is_named_and_never_enrolled(bundled):
    with pytest.raises(sayso.UnusableAudio, match="take 2: ") as refusal:
        bundled.enrol([TAKES[0], (wave(440), RATE)])
    assert refusal.value.reason == "tone"
    for pair in ([SAME, (wave(440), RATE)], [(wave(440), RATE), SAME]):
        assert (bundled.compare(*pair).decision, bundled.compare(*pair).reason) == ("retry", "tone")


@pytest.mark.parametrize(
    ("degradations", "reason", "judged"),
    [
        (Degradations(whisper=0.7), "whisper", True),
        (Degradations(whisper=0.95), "whisper", False),
    ],
)
def test_a_faint_voice_cannot_enrol_but_can_be_judged(degradations, reason, judged):
    quality = replace(Recording.of(SAME).quality, degradations=degradations)
    assert quality.problem.reason == reason and (quality.problem_as_test is None) == judged
