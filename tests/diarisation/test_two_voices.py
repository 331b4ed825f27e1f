"""A call has two people on it, and only the caller is enrolled or judged."""

import json

import numpy as np
import pytest
import soundfile

import sayso
from benchmarks.conversations import beside, echo_of, joined, mono, rows_by, with_echo
from sayso import accounts
from sayso.accounts.people import profiles, takes
from sayso.audio import load
from sayso.checks.protocol import Batch
from sayso.frontend.augment import at_speed
from sayso.jobs.scoring import judge_batch
from sayso.verifier import adaptation
from tests.accounts.fake import wav
from tests.accounts.fixtures import key_file  # noqa: F401
from tests.callers import ENROLLED, RATE
from tests.verifier.test_stream import course, play

# ruff: noqa: F811


@pytest.fixture(scope="module")
def theo(bundled, talk):
    return bundled.enrol([(talk("theo", [take]), RATE) for take in ENROLLED])


@pytest.fixture(scope="module")
def george(bundled, talk):
    return bundled.enrol([(talk("george", [take]), RATE) for take in ENROLLED])


@pytest.fixture(scope="module")
def mixed(talk):
    """A function from two people and a take to a mono recording in which they take turns."""

    def recording(member, agent, take):
        sides = (talk(who, [take, take + 1]) for who in (member, agent))
        return mono(*sides, np.random.default_rng(take)).samples, RATE

    return recording


def test_one_voice_is_judged_untouched(bundled, theo, talk):
    recording = sayso.Recording.of((talk("theo", [0, 1]), RATE))
    assert bundled.who_speaks(recording).speech is recording and bundled.verify(theo, recording).left_out == {}


@pytest.mark.parametrize("where", ["before", "between", "after"])
@pytest.mark.parametrize("decibels", [-15, -25])
def test_echo_is_left_out_of_a_login_and_never_passes_as_the_caller(bundled, theo, george, talk, where, decibels):
    own = talk("theo", [0, 1])
    track = with_echo(own, talk("george", [0, 1]), where, decibels, np.random.default_rng(0)).samples, RATE
    result, clean = bundled.verify(theo, track), bundled.verify(theo, (own, RATE))
    assert result.decision == "accept" and result.speech_seconds == pytest.approx(clean.speech_seconds, rel=0.15)
    assert result.left_out["echo"] > 1 and bundled.verify(george, track).decision == "reject"


def test_a_second_voice_helps_neither_of_the_two(bundled, theo, george, mixed):
    both = mixed("theo", "george", 0)
    assert [bundled.verify(each, both).reason for each in (theo, george)] == ["two_voices"] * 2
    assert bundled.compare(both, mixed("theo", "george", 2)).reason == "two_voices"
    assert adaptation.adaptation_take(bundled, theo, sayso.Recording.of(both)) is None


def test_a_list_judges_each_voice_at_the_rate_that_was_asked_for(bundled, theo, mixed):
    batch = Batch.of_one_test([bundled.by_voice(theo)], sayso.Recording.of(mixed("theo", "george", 0)))
    judged = {far: judge_batch(batch, bundled, far) for far in (0.005, 0.5)}
    reasons = [each.outcomes[each.outcome_of[0]][1] or None for each in judged.values()]
    assert reasons == [bundled.verify(theo, batch.tests[0], far=far).reason for far in judged] == ["two_voices", None]
    np.testing.assert_array_equal(*(each.columns["lowest_far"] for each in judged.values()))


def test_a_staff_voice_is_left_out_and_never_enrols_or_passes(bundled, theo, george, talk, mixed):
    staffed = bundled.with_staff([george])
    result = staffed.verify(theo, mixed("theo", "george", 0))
    assert result.decision == "accept" and result.left_out["staff"] > 3 and staffed.id == bundled.id
    assert staffed.verify(george, (talk("george", [0, 1]), RATE)).reason == "staff_voice"
    with pytest.raises(sayso.UnusableAudio, match="staff"):
        staffed.enrol([(talk("george", [2, 3]), RATE)])


def test_a_mixed_take_is_refused_with_what_would_settle_it_unless_another_take_does(bundled, theo, talk, mixed):
    with pytest.raises(sayso.UnusableAudio, match=r"channel.*staff voice.*recording") as refusal:
        bundled.enrol([mixed("theo", "george", 0), mixed("theo", "george", 2)])
    assert refusal.value.reason == "two_voices"
    alone = talk("theo", [4, 5]), RATE
    for voiceprint in (
        bundled.enrol([mixed("theo", "george", 0), alone]),
        bundled.add_take(theo, mixed("theo", "george", 0)),
    ):
        tried = [bundled.verify(voiceprint, (talk(who, [10]), RATE)).decision for who in ("theo", "george")]
        assert tried == ["accept", "reject"]


def test_a_member_who_speaks_softly_is_not_left_out_of_a_take_as_echo(bundled, talk):
    agent = talk("george", [0, 1])
    with pytest.raises(sayso.UnusableAudio, match="more than one voice"):
        bundled.enrol([(np.append(agent, beside(talk("theo", [0, 1]), agent, -12)), RATE)])


def test_enrolling_with_a_recording_does_not_change_what_is_later_made_of_it(bundled, theo, talk, mixed):
    recording = sayso.Recording.of((talk("theo", [0, 1]), RATE))
    before = dict(vars(recording))
    bundled.enrol([recording])
    assert vars(recording) == before
    # A copy of another take is set aside at first, and must not escape the search for a second voice.
    twice = [sayso.Recording.of(mixed("theo", "george", 0)) for _ in range(2)]
    assert [each.reason for each in bundled.enroller.members_speech(twice)] == ["two_voices"] * 2


def test_a_take_over_that_is_too_loud_for_an_echo_soon_withdraws_the_accept(bundled, theo, talk):
    own, stream = talk("theo", range(3)), bundled.stream(theo, RATE)
    assert stream.feed(own).decision == "accept"
    assert stream.feed(beside(talk("george", range(3)), own, -12.5)).decision != "accept"


def test_a_call_gives_up_what_it_decided_on_a_faint_voice(bundled, theo, george, talk):
    own = talk("theo", range(3))
    samples = np.concatenate([talk("george", range(8)) / 10, own])
    results = play(bundled.stream(theo, RATE), samples)
    assert "reject" in [each.decision for each in results] and results[-1].decision == "accept"
    results = play(bundled.stream(george, RATE), samples)
    assert "accept" in course(results) and results[-1].decision == "reject"


def test_a_caller_who_speaks_up_or_down_is_still_the_caller(bundled, theo, talk):
    samples = np.concatenate([talk("theo", range(3)) / 6, talk("theo", range(3, 6)), talk("theo", range(6, 18)) / 6])
    assert course(play(bundled.stream(theo, RATE), samples)) == ["listening", "accept"]


@pytest.mark.parametrize("cause", ["echo", "staff"])
def test_an_accept_outlasts_the_agent_talking_for_as_long_as_a_hold(bundled, theo, george, talk, cause):
    model, own, agent = (
        bundled.with_staff([george] * (cause == "staff")),
        talk("theo", range(3)),
        talk("george", range(14)),
    )
    agent = echo_of(agent, own, -20, np.random.default_rng(0)) if cause == "echo" else agent
    stream = model.stream(theo, RATE)
    brief = stream.feed(np.concatenate([own, agent[: len(agent) // 4]]))
    assert brief.decision == "accept" and brief.left_out[cause] > 2
    assert stream.feed(agent[len(agent) // 4 :]).reason == "listening"
    assert stream.feed(talk("theo", range(3, 6))).decision == "accept"


def test_check_and_verify_say_what_was_left_out(command, talk, mixed, key_file, tmp_path):
    echoing = with_echo(talk("theo", [0]), talk("george", [0]), "before", -20, np.random.default_rng(0)).samples
    for name, samples in {"echo": echoing, "two": mixed("theo", "george", 2)[0], "one": talk("theo", [6, 7])}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE)
    (tmp_path / "list.csv").write_text("path,speaker\necho.wav,a\ntwo.wav,b\none.wav,c\n")
    found = json.loads(command("check", tmp_path / "list.csv", "--json").stdout)
    assert [each["path"][-8:] for each in found["echo"]] == ["echo.wav"] and found["echo"][0]["seconds"] > 2
    assert [path[-7:] for path in found["two_voices"]] == ["two.wav"]
    store = "--store", tmp_path / "store"
    assert command("enrol", "theo", tmp_path / "one.wav", *store).returncode == 0
    assert "s of echo or crosstalk" in command("verify", "theo", tmp_path / "echo.wav", *store).stderr


@pytest.fixture(scope="module")
def callers(speech):
    """Real callers, with five sentences each."""
    return list(rows_by(speech("calls-free") / "dev-small.csv", "speaker").values())


def test_talking_for_longer_does_not_make_one_caller_two(bundled, callers):
    for call in callers[17:21]:
        longer = np.concatenate([at_speed(joined(call), speed / 100) for speed in range(97, 104)])
        assert len(bundled.who_speaks((longer, RATE)).voices) == 1


def test_the_member_is_the_voice_that_their_recordings_have_in_common(pulled, callers):
    member, *agents = callers[1:4]
    random = np.random.default_rng(0)
    sides = zip((member[:2], member[2:4]), agents, strict=True)
    voiceprint = pulled.enrol([(mono(joined(own), joined(agent[:2]), random).samples, RATE) for own, agent in sides])
    tried = [pulled.verify(voiceprint, each[4]["path"]).decision for each in (member, *agents)]
    assert tried == ["accept", "reject", "reject"]


def test_a_staff_voice_from_another_day_is_told_from_the_member_by_being_nearer(pulled, speech, callers):
    calls = rows_by(speech("calls-free") / "enrol.csv", "model")
    registered, today = calls["calls-4adc54f5-landline-0-day0"], calls["calls-4adc54f5-landline-1-day19"]
    staff = [pulled.enrol([(joined(call[:3]), RATE)]) for call in (registered, callers[1])]
    recording = mono(joined(callers[0][:2]), joined(today[:2]), np.random.default_rng(0)).samples, RATE
    assert len(pulled.with_staff(staff[1:]).who_speaks(recording).voices) == 2
    found = pulled.with_staff(staff).who_speaks(recording)
    assert len(found.voices) == 1 and found.left_out["staff"] > 2
    assert pulled.compare(found.speech, callers[0][4]["path"]).decision == "accept"


def test_a_stranger_on_the_same_line_takes_over_however_alike_the_line_makes_them(pulled, callers, monkeypatch):
    monkeypatch.setattr("sayso.frontend.turns.TurnModel.odds_between", lambda *_: -100.0)
    caller, stranger = callers[1:3]
    stream = pulled.stream(pulled.enrol([(joined(caller[:2]), RATE)]), RATE)
    assert stream.feed(joined(caller[2:])).decision == "accept"
    assert stream.feed(joined(stranger)).reason == "voice_changed"


def test_strangers_who_take_turns_do_not_hide_each_other(pulled, callers):
    caller, *strangers = callers[1:6]
    stream = pulled.stream(pulled.enrol([(joined(caller[:2]), RATE)]), RATE)
    assert stream.feed(joined(caller[2:])).decision == "accept"
    turns = [beside(joined(each)[: 4 * RATE], joined(caller), 0) for each in strangers]
    assert stream.feed(np.concatenate(turns)).reason == "voice_changed"


def test_a_change_of_phone_is_not_a_second_voice(pulled, speech):
    calls = rows_by(speech("calls-free") / "enrol.csv", "model")
    both = joined(calls["calls-3af4fcec-cellular-1-day0"] + calls["calls-3af4fcec-speakerphone-3-day2"])
    assert len(pulled.who_speaks((both, RATE)).voices) == 1


def test_a_list_finds_the_agent_who_recurs_and_keeps_none_of_their_speech(
    pulled, fitted, callers, command, key_file, tmp_path
):
    (agent, *members), random, rows = callers[5:9], np.random.default_rng(0), ["model,path"]
    for n, member in enumerate(members):
        samples = mono(joined(member[:3]), joined(agent[n : n + 2]), random).samples
        (tmp_path / f"{n}.wav").write_bytes(wav(samples))
        rows.append(f"member{n},{n}.wav")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    assert command("enrol", tmp_path / "list.csv", "--model", fitted, "--store", tmp_path / "store").returncode == 0
    with accounts.open_store(tmp_path / "store") as store:
        for n, member in enumerate(members):
            tried = [accounts.check(store, pulled, f"member{n}", each[4]["path"]).decision for each in (member, agent)]
            (kept,) = takes.kept(store, profiles.get(store, f"member{n}"))
            assert tried == ["accept", "reject"] and len(pulled.who_speaks(kept.widest).voices) == 1


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_echo_does_not_turn_the_caller_away(pulled, shared, order):
    folder = shared / "faults/echo-turns-caller-away"
    stream = pulled.stream(pulled.enrol(sorted(folder.glob("take*"))), RATE)
    stream.feed(np.concatenate([load(folder / name, RATE).samples for name in ("echo.flac", "caller.flac")[::order]]))
    assert stream.finish().decision == "accept"
