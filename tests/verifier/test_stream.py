import tracemalloc
from itertools import groupby

import numpy as np
import pytest

import sayso
from sayso.recording import joined
from sayso.verifier.stream import Speech, Stream
from tests.callers import ENROLLED, RATE
from tests.samples import OTHER_WORDS, PHRASE, SAME, TAKES, samples_of
from tests.samples import RATE as WIDE


@pytest.fixture(scope="module")
def theo(bundled, talk):
    return bundled.enrol([(talk("theo", [take]), RATE) for take in ENROLLED])


def play(stream, samples, size=160):
    return [*(stream.feed(samples[start : start + size]) for start in range(0, len(samples), size)), stream.finish()]


def course(results):
    return [reason for reason, _ in groupby(result.reason or result.decision for result in results)]


def test_the_caller_is_accepted_early_at_a_higher_threshold_and_stays_accepted(bundled, theo, talk):
    samples = talk("theo", range(12))
    results = play(bundled.stream(theo, RATE), samples)
    assert course(results) == ["listening", "accept"] and results[0].decision == "retry"
    first = [result.decision for result in results].index("accept")
    alone = bundled.verify(theo, (samples[: 160 * (first + 1)], RATE))
    assert results[-1].speech_seconds < 5 and results[-1].far == alone.far
    assert results[-1].score == pytest.approx(alone.score, abs=0.1) and results[-1].threshold > alone.threshold + 0.3
    assert play(bundled.stream(theo, RATE), samples, 77_777)[-1] == results[-1]


def test_a_stranger_gets_a_few_looks_and_the_reject_is_final(bundled, theo, talk):
    looks = []
    counting = bundled.with_check("counted", lambda recording: not looks.append(recording))
    samples = np.concatenate([talk("george", range(10)), talk("theo", range(10))])
    assert course(play(counting.stream(theo, RATE), samples))[1:] in (["different_voice"], ["unsure"])
    assert 2 <= len(looks) <= 7


@pytest.mark.parametrize(("score", "reason", "least", "most"), [(1, "unsure", 18, 32), (-9, "different_voice", 6, 12)])
def test_only_a_hopeless_score_is_rejected_before_the_last_look(bundled, theo, talk, score, reason, least, most):
    seconds = []

    def look(speech, looks):
        seconds.append(speech.quality.speech_seconds)
        return sayso.Result("reject", score, 2.0, 0.005, bundled.id, seconds[-1], reason)

    stream = Stream(bundled.sequential_test(theo, look), RATE, bundled.band)
    assert course(play(stream, talk("theo", range(20)))) == ["listening", reason]
    assert len(seconds) <= 7 and least < seconds[-1] < most


def test_another_voice_is_reported_within_ten_seconds_and_the_accept_is_not_given_back(bundled, theo, talk):
    own, other = talk("theo", range(3)), talk("george", range(4))
    results = play(bundled.stream(theo, RATE), np.concatenate([own, other, talk("theo", range(3, 6))]))
    assert course(results) == ["listening", "accept", "voice_changed"] and results[-1].decision == "reject"
    assert 0 < [result.reason for result in results].index("voice_changed") * 160 - len(own) < 12 * RATE


def test_silence_and_tones_neither_decide_nor_end_an_accept(bundled, theo, talk):
    beep = 0.3 * np.sin(np.arange(RATE) * 0.35)
    hold = np.concatenate([np.tile(np.append(beep, np.zeros(RATE // 2)), 20), np.zeros(20 * RATE)])
    hold += np.random.default_rng(0).normal(0, 1e-4, len(hold))
    samples = np.concatenate([hold, talk("theo", range(2)), hold, talk("theo", range(2, 5))])
    assert course(play(bundled.stream(theo, RATE), samples)) == ["listening", "accept"]
    assert course(play(bundled.stream(theo, RATE), hold)) == ["listening", "tone"]
    assert bundled.stream(theo, RATE).finish().reason == "silence"


def clipped(samples):
    return np.clip(300 * samples, -1, 1)


def test_speech_that_cannot_be_judged_withdraws_an_accept(bundled, theo, talk):
    own = talk("theo", range(2))
    results = play(bundled.stream(theo, RATE), np.concatenate([own, clipped(talk("george", range(6)))]))
    assert course(results) == ["listening", "accept", "listening", "clipped"]
    last_accept = max(n for n, result in enumerate(results) if result.decision == "accept")
    assert last_accept * 160 - len(own) < 12 * RATE and "clipped" in results[last_accept + 1].advice


@pytest.mark.parametrize(("who", "ending"), [("theo", "accept"), ("george", "reject")])
def test_a_withdrawn_accept_is_given_back_only_to_the_caller(bundled, theo, talk, who, ending):
    samples = np.concatenate([talk("theo", range(2)), clipped(talk(who, range(2, 6))), talk(who, range(6, 14))])
    results = play(bundled.stream(theo, RATE), samples)
    assert course(results)[:-1] == ["listening", "accept", "listening"] and results[-1].decision == ending


def test_a_users_check_hears_speech_that_cannot_be_judged(bundled, theo, talk):
    checked = bundled.with_check("mine", lambda recording: recording.quality.clipped < 0.25)
    samples = np.concatenate([talk("theo", range(2)), clipped(talk("george", range(4)))])
    assert course(play(checked.stream(theo, RATE), samples)) == ["listening", "accept", "mine"]


@pytest.mark.parametrize(("who", "ending"), [("theo", "accept"), ("george", "reject"), (None, "accept")])
def test_after_an_interruption_whoever_speaks_is_verified_afresh(bundled, theo, talk, who, ending):
    sequential_test = bundled.sequential_test(theo, lambda speech, looks: bundled.verify(theo, speech, looks=looks))
    stream = Stream(sequential_test, RATE, bundled.band)
    assert stream.feed(np.append(talk("theo", range(2)), np.zeros(8 * RATE))).decision == "accept"
    assert sequential_test.interrupt().reason == "listening"
    results = play(stream, talk(who, range(2, 10)) if who else np.zeros(RATE))
    assert course(results)[:-1] == ["listening"] and results[-1].decision == ending


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_are_16_bit_samples_wherever_they_are_split(bundled, theo, talk, kind):
    samples = (talk("theo", range(1)) * 32767).astype("<i2")
    expected = play(bundled.stream(theo, RATE), samples)[-1]
    assert expected.decision == "accept"
    assert play(bundled.stream(theo, RATE), kind(samples.tobytes()), 321)[-1] == expected
    assert play(bundled.stream(theo, RATE), memoryview(samples))[-1] == expected


def test_a_short_call_is_decided_when_it_finishes(bundled, theo, talk):
    stream = bundled.stream(theo, RATE)
    assert stream.feed(talk("george", [0])[: 3 * RATE // 2]).reason == "listening"
    assert stream.finish().decision == "reject" and stream.finish() == stream.finish()
    with pytest.raises(sayso.SaysoError, match="finished"):
        stream.feed(np.zeros(160))


def test_an_enrolled_phrase_must_still_be_said(bundled):
    voiceprint = bundled.enrol(TAKES, PHRASE)
    right, wrong = (play(bundled.stream(voiceprint, WIDE, far=0.02), samples_of(path)) for path in (SAME, OTHER_WORDS))
    assert right[-1].decision == "accept" and course(wrong) == ["listening", "wrong_words"]


def test_a_users_check_applies_before_an_accept_and_after(bundled, theo, talk):
    for answers, expected in (([False], ["mine"]), ([True, True, False], ["accept", "mine"])):
        checked = bundled.with_check("mine", lambda _, answers=answers: answers.pop(0))
        assert course(play(checked.stream(theo, RATE), talk("theo", range(6)))) == ["listening", *expected]


def test_mistakes_are_named_before_any_audio(bundled, theo):
    with pytest.raises(sayso.SaysoError, match="false-accept rate"):
        bundled.stream(theo, RATE, far=1e-9)
    with pytest.raises(sayso.TextError):
        bundled.stream(theo, RATE, "open sesame")


def test_a_look_analyses_only_new_speech_and_most_of_an_accepted_call_is_skipped(bundled, theo, talk, monkeypatch):
    analysed, extract = [], sayso.recording.extract
    monkeypatch.setattr(
        "sayso.recording.extract", lambda sound, *rest: analysed.append(len(sound)) or extract(sound, *rest)
    )
    play(bundled.stream(theo, RATE), samples := talk("theo", range(12)), 8000)
    assert 0 < sum(analysed) < len(samples) / 2
    speech = Speech()
    for take in range(6):
        analysed.clear()
        speech.add([sayso.Recording.of((talk("theo", [take]), RATE))])
        bundled.verify(theo, speech.recording())
    assert 0 < sum(analysed) < len(speech.recording().audio().samples) / 2


def test_joined_pieces_measure_as_their_samples_do_end_to_end(talk):
    parts = [talk("theo", [n]) for n in range(3)]
    whole, pieces = sayso.Recording.of((np.concatenate(parts), RATE)), [sayso.Recording.of((n, RATE)) for n in parts]
    together = joined(pieces)
    np.testing.assert_array_equal(together.audio().samples, whole.audio().samples)
    for name in ("speech_seconds", "periodic_seconds", "snr_db", "pitch_hz"):
        assert getattr(together.quality, name) == pytest.approx(getattr(whole.quality, name), rel=0.1)
    hiss = sayso.Recording.of((np.random.default_rng(0).normal(0, 0.01, RATE), RATE))
    assert len(joined([hiss, *pieces]).windows) == len(together.windows) and not joined([hiss, *pieces]).quality.problem
    assert together.only(np.arange(len(together.windows)) < len(pieces[0].windows)) is pieces[0]


def test_memory_does_not_grow_with_the_call(bundled, theo, talk):
    stream, samples, held = bundled.stream(theo, RATE), talk("theo", range(8)), []
    stream.feed(samples)
    tracemalloc.start()
    for _ in range(5):
        assert stream.feed(samples).decision == "accept"
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held) - min(held) < samples.nbytes / 2
