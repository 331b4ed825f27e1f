"""Enrolling from a list, opting out, and holding a fraudster."""

from functools import partial

import pytest

from sayso import accounts
from sayso.accounts import audit, upkeep
from sayso.accounts.enrolment import enrolment, importing
from sayso.accounts.people import consent, profiles, takes
from sayso.accounts.policy import DAY
from sayso.audio import Clip
from sayso.lists import Take
from tests.accounts.fake import PHRASE, SILENCE, say
from tests.accounts.fixtures import refusal
from tests.accounts.remains import data_key_of, files_of


def listed(*recordings, text=PHRASE):
    return [Take(Clip(each), text) for each in recordings]


def outcomes(reports):
    return {each.name: (each.outcome, each.reason, len(each.left_out)) for each in reports}


def test_a_list_reports_each_person_and_one_failure_stops_nobody(store, model, alice):
    consent.opt_out(store, "olga")
    again = say(6)
    people = {
        "alice": listed(say(2)),
        "olga": listed(say(3)),
        "unreadable": listed(b"not audio"),
        "silent": listed(SILENCE),
        "two people": listed(say(4), say(5), SILENCE),
        "untidy": listed(SILENCE, again, b"not audio", SILENCE, say(7), again, say(6), SILENCE, say(6)),
        "short": listed(say(8, seconds=5), text=""),
        "bad\nname": listed(say(9)),
    }
    assert outcomes(importing.enrol_all(store, model, people)) == {
        "alice": ("unchanged", None, 0),
        "olga": ("opted_out", None, 0),
        "unreadable": ("failed", "invalid_audio", 0),
        "silent": ("failed", "silence", 0),
        "two people": ("failed", "different_voice", 0),
        "untidy": ("enrolled", None, 6),
        "short": ("incomplete", None, 0),
        "bad\nname": ("failed", "invalid_name", 0),
    }
    assert {each.name: each.takes for each in profiles.every(store)} == {"alice": 3, "olga": 0, "untidy": 3, "short": 1}
    assert accounts.login(store, model, "untidy", say(6)).decision == "accept"


def test_a_second_run_goes_on_from_where_the_first_stopped(store, model):
    people = {f"p{n}": listed(say(n), say(n), say(n)) for n in range(6)}
    list(importing.enrol_all(store, model, dict(list(people.items())[:2])))
    assert [each.outcome for each in importing.enrol_all(store, model, people)] == ["unchanged"] * 2 + ["enrolled"] * 4
    more = {"p0": listed(say(0)), "new": listed(say(9))}
    for expected in (["enrolled", "incomplete"], ["unchanged", "unchanged"]):
        assert [each.outcome for each in importing.enrol_all(store, model, more, existing="extend")] == expected
    assert profiles.get(store, "p0").takes == 4


def test_a_list_fills_an_empty_profile_and_keeps_its_own_consent(store, model):
    enrolment.create(store, model, "bob", enrolment.consent_to(store, "His own."), phrase=PHRASE)
    people = {name: listed(say(2), text="") for name in ("bob", "carol")}
    list(importing.enrol_all(store, model, people, PHRASE, consent=enrolment.consent_to(store, "Everyone's.")))
    found = [(each.details.consent.text, each.details.phrase, each.takes) for each in profiles.every(store)]
    assert found == [("His own.", PHRASE, 1), ("Everyone's.", PHRASE, 1)]


@pytest.mark.parametrize(
    ("texts", "condition"), [(["one two", "three four"], "prompted"), (["good morning", "thank you"], "free")]
)
def test_texts_that_differ_are_prompts_only_if_prompts_can_be_drawn_from_them(store, model, texts, condition):
    list(importing.enrol_all(store, model, {"bob": [Take(Clip(say(2, text)), text) for text in texts]}))
    assert profiles.get(store, "bob").details.condition == condition


@pytest.mark.parametrize(
    "texts",
    [
        [PHRASE, PHRASE, "open the gardne gate"],
        [PHRASE, "open the gardne gate"],
        [PHRASE, PHRASE, "a row of somebody else's"],
        [PHRASE, PHRASE, ""],
        [PHRASE, ""],
        ["1 2 3 4 5", "1 2 3 4 5", "1 2 3 4 4"],
        ["one two three", "four five six", "seven eihgt nine"],
        ["one two three", "four five six", ""],
    ],
    ids=lambda texts: f"{len(texts)} ending in {texts[-1]!r}",
)
def test_a_slip_in_one_row_is_named_and_does_not_change_what_is_enrolled(store, model, tmp_path, texts):
    paths = [tmp_path / f"take-{n}.wav" for n in range(len(texts))]
    for path in paths:
        path.write_bytes(say(2, texts[0]))
    (report,) = importing.enrol_all(store, model, {"bob": list(map(Take, map(Clip, paths), texts))})
    assert (report.outcome, report.reason) == ("failed", "invalid_text") and profiles.find(store, "bob") is None
    assert paths[-1].name in report.message and paths[0].name not in report.message


def test_the_shared_list_with_a_typo_names_its_row(command, shared, tmp_path):
    folder, options = shared / "faults/typo-drops-phrase", ("--store", tmp_path / "sayso.db")
    done = command("enrol", folder / "typo.csv", *options)
    assert done.returncode == 2 and "take2.wav has 'up left down rihgt'" in done.stdout + done.stderr
    assert command("enrol", folder / "right.csv", *options).returncode == 0
    assert command("verify", "caller", folder / "other-words.wav", *options).returncode == 1


def test_an_opt_out_erases_the_voice_and_lasts_until_a_new_consent(store, model, alice, clock):
    key = data_key_of(store, "alice")
    profile = consent.opt_out(store, "alice")
    assert (profile.state, profile.details.consent, list(takes.kept(store, profile))) == ("opted_out", None, [])
    assert key not in files_of(store) and accounts.identify(store, model, say(1)).searched == 0
    clock.now += 2 * store.policy.idle_days * DAY
    assert upkeep.sweep(store) == 0 and profiles.reset(store, "alice").state == "opted_out"
    enrol = partial(accounts.enrol, store, model, "alice", [say(1)], PHRASE)
    refused = [
        *(partial(enrol, existing=how) for how in ("refuse", "replace", "extend")),
        partial(enrol, existing="replace", fraudster_on="fraud"),
        partial(enrolment.create, store, model, "alice", None),
        partial(enrolment.add_take, store, model, "alice", say(1)),
        partial(accounts.login, store, model, "alice", say(1)),
    ]
    assert set(map(refusal, refused)) == {"opted_out"}
    agreed = enrolment.consent_to(store, "I agree after all.")
    assert consent.opt_in(store, "alice", agreed).state == "enrolling"
    assert enrol(existing="extend").details.consent == agreed
    assert refusal(consent.opt_in, store, "alice", agreed) == "not_opted_out"
    assert {"opt_out", "opt_in"} <= {event.action for event in audit.every(store, profile.id)}


def test_a_fraudster_is_found_on_the_list_and_has_no_consent_and_no_login(store, model, alice):
    hold = partial(accounts.enrol, store, model, fraudster_on="fraud")
    profile = hold("caller-17", [say(5)])
    assert (profile.state, profile.details.consent) == ("fraudster", None)
    [match] = accounts.identify(store, model, say(5), watchlist="fraud").matches
    assert (match.name, match.state) == ("caller-17", "fraudster")
    assert hold("caller-17", [say(5)], existing="extend").takes == 2
    profiles.unlock(store, "caller-17")
    refused = [
        partial(accounts.login, store, model, "caller-17", say(5)),
        partial(enrolment.add_take, store, model, "caller-17", say(5)),
        partial(accounts.enrol, store, model, "caller-17", [say(5)], existing="replace"),
        partial(consent.opt_out, store, "caller-17"),
    ]
    assert set(map(refusal, refused)) == {"fraudster"}
    assert refusal(hold, "alice", [say(5)], existing="replace") == "not_a_fraudster"
    assert refusal(hold, "x", [say(5)], consent=enrolment.consent_to(store, "Made up.")) == "invalid_consent"
