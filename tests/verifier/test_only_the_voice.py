"""What an enrolment and a stranger's login share, other than a voice, does not let the stranger in."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr

import sayso
from benchmarks.disturbances import whispered
from sayso.audio import load
from sayso.frontend.degradations import Degradations
from sayso.recording import Recording
from tests.accounts.fixtures import missing
from tests.frontend.noises import TONES, buzz, wave
from tests.samples import OTHER, PHRASE, RATE, SAME, TAKES, samples_of

GREETING = samples_of(OTHER)[: 2 * RATE]


def heard(*parts):
    return np.concatenate(parts), RATE


def takes_in(folder):
    return [folder / f"a{take}.wav" for take in (1, 2, 3)]


@pytest.fixture(scope="module")
def owner(bundled):
    return bundled.enrol(TAKES, PHRASE)


@pytest.mark.parametrize("name", ["beep", "jingle", "greeting", "microphone"])
def test_a_sound_or_a_microphone_that_all_recordings_share_does_not_let_a_stranger_in(name, bundled, shared):
    folder = shared / "faults" / name
    result = bundled.verify(bundled.enrol(takes_in(folder)), folder / "stranger.wav")
    assert result.decision == "reject" and result.reason in ("different_voice", "unsure")


@pytest.mark.parametrize("name", ["a tone", "dtmf", "a busy signal", "a melody", "a buzzer", "a siren"])
@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_a_loud_sound_beside_the_speech_is_left_out(name, first, bundled, owner):
    sound, speech = TONES[name](np.random.default_rng(1))[: 2 * RATE], samples_of(SAME)
    result, clean = (
        bundled.verify(owner, heard(sound, speech) if first else heard(speech, sound)),
        bundled.verify(owner, SAME),
    )
    assert result.speech_seconds == pytest.approx(clean.speech_seconds, abs=0.15)
    assert result.score == pytest.approx(clean.score, abs=1)


def test_real_hold_music_neither_enrols_nor_spoils_a_login(bundled, owner):
    pieces = sorted(Path("/usr/share/asterisk/moh").glob("*.wav")) or missing("asterisk-moh-opsound-wav is absent")
    for piece in pieces:
        music = load(sayso.Clip(piece, 20, 26), RATE).samples
        with pytest.raises(sayso.UnusableAudio, match="music"):
            bundled.enrol([heard(music)])
        result = bundled.verify(owner, heard(music, samples_of(SAME)))
        assert result.score == pytest.approx(bundled.verify(owner, SAME).score, abs=1)


def test_a_clean_recording_loses_nothing_and_a_network_hears_only_speech_at_any_rate():
    clean, beeped = Recording.of(SAME), Recording.of(heard(wave(1000)[:RATE], samples_of(SAME)))
    assert clean.speech() is clean.audio()
    assert beeped.audio().seconds - beeped.speech(RATE).seconds == pytest.approx(1, abs=0.1)


def test_nothing_is_left_of_a_tone_that_runs_to_the_last_sample():
    speech = samples_of(SAME) / 10
    for spare in range(0, 320, 70):
        left = Recording.of(heard(speech, wave(1000)[: RATE // 2 + spare])).speech(RATE).samples
        assert np.abs(left).max() <= np.abs(speech).max()


def test_a_greeting_is_left_out_of_the_takes_and_of_the_login(bundled):
    greeted, plain = bundled.enrol([heard(GREETING, samples_of(take)) for take in TAKES]), bundled.enrol(TAKES)
    assert greeted.speech_seconds == pytest.approx(plain.speech_seconds, rel=0.1)
    result = bundled.verify(greeted, heard(GREETING, samples_of(SAME)))
    assert result.score == pytest.approx(bundled.verify(plain, SAME).score, abs=1.5)
    assert bundled.verify(greeted, heard(GREETING)).reason == "recurring"


def test_a_greeting_in_a_lone_take_does_not_vouch_for_itself(bundled):
    greeting = samples_of(TAKES[1])[: 2 * RATE]
    voiceprint = bundled.enrol([heard(greeting, samples_of(TAKES[0]))])
    greeted, plain = (bundled.verify(voiceprint, each) for each in (heard(greeting, samples_of(OTHER)), OTHER))
    assert greeted.decision == "reject" and greeted.score == pytest.approx(plain.score, abs=1.5)


def test_a_copy_is_one_take_and_still_compares_with_itself(bundled):
    assert len(bundled.enrol([TAKES[0], TAKES[0], heard(samples_of(TAKES[0]) / 3), TAKES[1]]).takes) == 2
    assert bundled.compare(SAME, SAME).decision == "accept"


def test_a_second_talker_does_not_carry_a_stranger_in(bundled):
    voiceprint = bundled.enrol(TAKES)
    assert bundled.verify(voiceprint, SAME, far=0.05).decision == "accept"
    for order in (1, -1):
        result = bundled.verify(
            voiceprint, heard(*[samples_of(SAME), samples_of(OTHER)[: 2 * RATE]][::order]), far=0.05
        )
        assert result.reason == "two_voices"


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("wrong_rate", lambda speech: soxr.resample(speech, 1, 2)),
        ("wrong_rate", lambda speech: soxr.resample(speech, 2, 1)),
        ("dropouts", lambda speech: speech * np.repeat(np.random.default_rng(0).random(999) > 0.3, 320)[: len(speech)]),
    ],
)
def test_speech_that_cannot_be_judged_is_sent_back_with_the_cause(reason, spoil, bundled, owner, shared):
    result = bundled.verify(owner, heard(spoil(samples_of(shared / "faults/replay/call.wav"))))
    assert (result.decision, result.reason, result.score) == ("retry", reason, None)


def test_a_whisper_is_sent_back(bundled, owner):
    whisper = whispered(12)(load(SAME, 8000).samples, np.random.default_rng(0))
    assert bundled.verify(owner, (whisper, 8000)).reason == "whisper"


def test_a_flaw_is_allowed_for_only_if_both_sides_have_it(bundled):
    def hummed(path):
        speech = samples_of(path)
        return heard(speech + np.resize(buzz(120, range(1, 25)), len(speech)) * speech.std())

    def doubt(voiceprint, test):
        """How many times likelier a stranger is to score so than if the voiceprint's takes were flawless."""
        flawless = replace(
            voiceprint, takes=tuple(replace(take, degradations=Degradations()) for take in voiceprint.takes)
        )
        return bundled.verify(voiceprint, test).p_value / bundled.verify(flawless, test).p_value

    humming, clean = bundled.enrol([hummed(take) for take in TAKES]), bundled.enrol(TAKES)
    assert doubt(humming, hummed(OTHER)) > 2 and bundled.verify(humming, hummed(OTHER)).decision == "reject"
    assert doubt(humming, OTHER) < 1.5 and doubt(clean, hummed(OTHER)) < 1.5


def test_a_deep_slow_voice_is_not_taken_for_a_wrong_rate(bundled, shared):
    *takes, login = (shared / f"faults/first-take/a{take}.wav" for take in (2, 3, 4))
    assert bundled.verify(bundled.enrol(takes, "up left down right"), login).decision == "accept"
