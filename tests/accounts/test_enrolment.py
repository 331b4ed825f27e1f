import io
from contextlib import suppress
from functools import partial
from operator import attrgetter

import numpy as np
import pytest

from sayso import accounts
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import profiles, takes, voiceprints
from sayso.audio import load
from sayso.errors import AudioError, TextError, UnusableAudio
from tests.accounts import fake
from tests.accounts.fake import PHRASE, SILENCE, say
from tests.accounts.fixtures import at_once, refusal


def test_three_takes_enrol_a_phrase_and_bad_ones_are_refused_with_the_reason(store, model, clock):
    profile = enrolment.create(store, model, "bob", enrolment.consent_to(store, "I agree."), phrase=PHRASE)
    assert (profile.state, profile.details.condition, profile.remaining_takes) == ("enrolling", "speaker", 3)
    assert profile.details.consent == profiles.Consent("I agree.", clock.now)
    add, first = partial(enrolment.add_take, store, model, "bob"), say(2)
    assert add(first).remaining_takes == 2
    assert refusal(accounts.login, store, model, "bob", say(2)) == "not_enrolled"
    assert refusal(add, first) == "replay"
    assert refusal(add, say(3)) == "different_voice"
    assert refusal(add, say(2, "other words")) == "wrong_words"
    with pytest.raises(UnusableAudio, match="silence"):
        add(SILENCE)
    assert [(done.state, done.remaining_takes) for done in (add(say(2)), add(say(2)))] == [
        ("enrolling", 1),
        ("enrolled", 0),
    ]
    assert refusal(add, say(2)) == "already_enrolled"
    assert add(say(2), extend=True).takes == 4
    assert accounts.login(store, model, "bob", say(2)).decision == "accept"


def test_two_takes_that_agree_replace_an_odd_first_one(store, model):
    enrolment.create(store, model, "bob", None, phrase=PHRASE)
    add, right = partial(enrolment.add_take, store, model, "bob"), [say(2) for _ in range(3)]
    add(say(3))
    assert refusal(add, right[0]) == refusal(add, right[0]) == "different_voice"  # A copy is no second witness.
    assert len(list(takes.kept(store, profiles.get(store, "bob")))) == 1
    assert [(done.takes, done.speech_seconds, done.state) for done in map(add, right[1:])] == [
        (2, 4, "enrolling"),
        (3, 6, "enrolled"),
    ]
    assert voiceprints.get(store, model, profiles.get(store, "bob")) == model.enrol(right, [PHRASE])


def test_a_refused_take_is_held_only_until_the_next_is_kept_and_never_outvotes_two(store, model):
    enrolment.create(store, model, "bob", None, phrase=PHRASE)
    add = partial(enrolment.add_take, store, model, "bob")
    add(say(2))
    assert refusal(add, say(3)) == refusal(add, say(4)) == "different_voice"
    assert takes.doubted(store, profiles.get(store, "bob")) and not takes.doubted(store, add(say(2)))
    assert refusal(add, say(4)) == refusal(add, say(4)) == "different_voice"
    assert not takes.doubted(store, profiles.get(store, "bob"))


def test_a_finished_enrolment_of_one_take_cannot_be_outvoted(store, model):
    accounts.enrol(store, model, "bob", [say(2)], PHRASE)
    add = partial(enrolment.add_take, store, model, "bob", extend=True)
    assert refusal(add, say(3)) == refusal(add, say(3)) == "different_voice"
    assert (
        refusal(accounts.enrol, store, model, "bob", [say(2), say(2), say(3)], existing="extend") == "different_voice"
    )


@pytest.mark.parametrize("place", range(3))
def test_of_recordings_given_at_once_the_odd_one_is_left_out_wherever_it_is(store, model, place):
    right, left_out = [say(2), say(2)], []
    given = [*right[:place], say(3), *right[place:]]
    profile = accounts.enrol(store, model, "bob", given, PHRASE, left_out=left_out)
    assert voiceprints.get(store, model, profile) == model.enrol(right, [PHRASE])
    assert len(left_out) == 1 and "different_voice" in left_out[0]


def test_recordings_with_no_majority_enrol_nobody(store, model):
    for speakers in ((2, 3), (2, 2, 3, 3), (2, 3, 4)):
        assert refusal(accounts.enrol, store, model, "bob", list(map(say, speakers)), PHRASE) == "different_voice"
    assert not profiles.find(store, "bob")


@pytest.mark.parametrize(("fault", "text"), [("arabic", "4230918675"), ("first-take", "up left down right")])
def test_real_takes_enrol_at_once_and_one_by_one(store, bundled, shared, fault, text):
    files = sorted((shared / "faults" / fault).glob("a*.wav"))
    assert accounts.enrol(store, bundled, "at once", files, text).takes >= 3
    profile = enrolment.create(store, bundled, "one by one", None, phrase=text)
    for file in files:
        with suppress(enrolment.TakeRefused):
            profile = profile if profile.complete else enrolment.add_take(store, bundled, profile.name, file)
    assert profile.state == "enrolled"
    assert bundled.verify(bundled.enrol(files[-3:-1], text), files[-1]).systems["phrase"] > 0


def test_a_prompt_cannot_be_enrolled_in_another_language(bundled, shared):
    assert bundled.check_take(shared / "faults/arabic/a1.wav", bundled.enrolment_prompts()[0]).reason == "wrong_words"


def test_free_speech_enrols_by_the_second(store, model):
    assert enrolment.create(store, model, "bob", None).remaining_seconds == 15
    profile = enrolment.add_take(store, model, "bob", say(2, "anything", seconds=9))
    assert (profile.state, profile.remaining_takes, profile.remaining_seconds) == ("enrolling", None, 6)
    assert enrolment.add_take(store, model, "bob", say(2, "something else", seconds=6)).state == "enrolled"
    assert accounts.login(store, model, "bob", say(2, "whatever")).decision == "accept"


@pytest.mark.parametrize(("text", "seconds"), [(PHRASE, [2]), (PHRASE, [2] * 3), (None, [7, 7]), (None, [7, 8])])
def test_an_enrolment_is_complete_by_one_rule_however_it_is_made(store, model, text, seconds):
    recordings = [say(2, seconds=each) for each in seconds]
    enrolment.create(store, model, "one by one", None, phrase=text)
    *_, gradual = (enrolment.add_take(store, model, "one by one", each) for each in recordings)
    together = accounts.enrol(store, model, "at once", recordings, text)
    progress = attrgetter("state", "complete", "remaining_takes", "remaining_seconds")
    assert progress(together) == progress(gradual) == progress(enrolment.finish(store, model, "one by one"))
    assert together.complete == (len(seconds) == 3 or sum(seconds) == 15)
    assert {accounts.login(store, model, name, say(2)).decision for name in ("at once", "one by one")} == {"accept"}


def test_a_short_enrolment_is_completed_by_more_takes_and_cannot_be_taken_back(store, model):
    assert refusal(accounts.enrol, store, model, "bob", [say(2)], PHRASE, only_complete=True) == "incomplete"
    accounts.enrol(store, model, "bob", [say(2)], PHRASE)
    assert refusal(enrolment.start_again, store, "bob") == "already_enrolled"
    done = [enrolment.add_take(store, model, "bob", say(2)) for _ in range(2)]
    assert [(each.state, each.usable) for each in done] == [("enrolling", True), ("enrolled", True)]


def test_takes_can_be_taken_back_until_the_person_can_log_in(store, model):
    enrolment.create(store, model, "bob", None)
    assert refusal(enrolment.finish, store, model, "bob") == "no_takes"
    for seconds in (3, 4):
        enrolment.add_take(store, model, "bob", say(2, seconds=seconds))
    assert not list(takes.kept(store, enrolment.start_again(store, "bob")))
    assert enrolment.add_take(store, model, "bob", say(3, seconds=15)).state == "enrolled"


def test_the_condition_follows_the_model_and_the_phrase(store, model):
    shared = fake.Model(condition="global", phrase=("up", "down"))
    assert enrolment.create(store, shared, "a", None).details.phrase == "up down"
    assert enrolment.create(store, shared, "b", None, phrase="Up, down!").details.condition == "global"
    assert enrolment.create(store, model, "c", None, "global", PHRASE).details.condition == "global"
    assert accounts.enrol(store, shared, "d", [say(1, "up down")]).details.condition == "global"
    for condition, phrase in [
        ("global", None),
        ("speaker", None),
        ("speaker", "?!"),
        ("free", PHRASE),
        ("prompted", "a"),
    ]:
        assert refusal(enrolment.create, store, model, "e", None, condition, phrase) == "invalid_text"


def test_an_existing_name_changes_only_when_asked(store, model, alice):
    enrol = partial(accounts.enrol, store, model, "alice")
    assert refusal(enrol, [say(2)], PHRASE) == "profile_exists"
    assert refusal(enrolment.create, store, model, " alice ", None) == "profile_exists"
    assert refusal(enrol, [say(2)], existing="extend") == "different_voice"
    with pytest.raises(TextError, match="another phrase"):
        enrol([say(1, "new words")], "new words", existing="extend")
    assert enrol([say(1)], existing="extend").takes == 4
    assert enrol([say(2, "new words")], "new words", existing="replace").takes == 1
    assert accounts.login(store, model, "alice", say(2, "new words")).decision == "accept"


@pytest.mark.parametrize(
    ("bad", "error"), [(SILENCE, UnusableAudio), (b"not audio", AudioError)], ids=["silent", "text"]
)
def test_one_bad_recording_changes_nothing(store, model, alice, bad, error):
    for name, existing in [("alice", "replace"), ("alice", "extend"), ("bob", "refuse")]:
        with pytest.raises(error):
            accounts.enrol(store, model, name, [say(1), bad], PHRASE, existing=existing)
    assert [(each.name, each.takes) for each in profiles.every(store)] == [("alice", 3)]


def test_a_failure_while_writing_leaves_the_old_enrolment(store, model, alice, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(voiceprints, "put", lambda *_: 1 / 0)
        accounts.enrol(store, model, "alice", [say(2)], PHRASE, existing="replace")
    assert len(list(takes.kept(store, profiles.get(store, "alice")))) == 3
    assert accounts.login(store, model, "alice", say(1)).decision == "accept"


def test_of_parallel_enrolments_under_one_name_one_wins(store, model):
    outcomes = at_once([partial(accounts.enrol, store, model, "bob", [say(n)], PHRASE) for n in range(6)])
    [winner] = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, profiles.Profile)]
    assert accounts.login(store, model, "bob", say(winner)).decision == "accept"


def test_parallel_takes_cannot_mix_two_voices(store, model):
    enrolment.create(store, model, "bob", None, phrase=PHRASE)
    at_once([partial(enrolment.add_take, store, model, "bob", say(n)) for n in range(6)])
    assert profiles.get(store, "bob").takes == 1


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def test_kept_audio_is_what_the_file_gives_in_either_band(store, model):
    recording = say(1, rate=44100)
    [take] = takes.kept(store, accounts.enrol(store, model, "bob", [Pipe(recording)], PHRASE))
    for rate in (8000, 16000):
        audio = take.recording("wide").audio(rate)
        np.testing.assert_array_equal(audio.samples, load(recording, rate).samples)
        assert audio.source_rate == 44100


def test_a_new_model_rebuilds_resumably_and_loses_nobody(store, model, alice):
    recordings = {f"person {n}": [say(n, rate=16000)] for n in (2, 3, 4, 5)}
    for name, files in recordings.items():
        accounts.enrol(store, model, name, files, PHRASE)
    wide = fake.Model("fake-2", 16000)
    assert accounts.login(store, wide, "person 5", say(5, rate=16000)).model == "fake-2"
    interrupted = voiceprints.rebuild_all(store, wide)
    assert [(profile.name, error and error.code) for profile, error in (next(interrupted), next(interrupted))] == [
        ("alice", "other_model"),
        ("person 2", None),
    ]
    assert [profile.name for profile, _ in voiceprints.rebuild_all(store, wide)] == ["alice", "person 3", "person 4"]
    for name, files in recordings.items():
        assert voiceprints.get(store, wide, profiles.get(store, name)) == wide.enrol(files, [PHRASE])
    assert refusal(accounts.login, store, wide, "alice", say(1, rate=16000)) == "other_model"
    assert accounts.identify(store, wide, say(2, rate=16000)).skipped == 1
    assert voiceprints.prune(store, wide) == 4
    assert voiceprints.models_of(store, profiles.get(store, "alice")) == ["fake-1"]
    assert accounts.login(store, model, "person 2", say(2)).decision == "accept"


def test_a_new_take_reaches_every_models_voiceprint(store, model, alice):
    other, extra = fake.Model("fake-2"), say(1)
    list(voiceprints.rebuild_all(store, other))
    profile = enrolment.add_take(store, model, "alice", extra, extend=True)
    assert voiceprints.get(store, other, profile) == other.enrol([*alice, extra], [PHRASE])
