"""What the one path of logins, calls and searches remembers, refuses and records."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sqlalchemy import func, select

from sayso import accounts
from sayso.accounts import audit, upkeep
from sayso.accounts.calls import control
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import access, consent, profiles
from sayso.accounts.policy import DAY
from sayso.accounts.storage import erasures, schema
from sayso.audio import load
from tests.accounts import fake
from tests.accounts.fake import PHRASE, say, wav
from tests.accounts.fixtures import at_once, refusal

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def outcomes_of(store, action):
    return [event.outcome for event in audit.every(store) if event.action == action]


@on_sqlite
@pytest.mark.parametrize(("fresh_seconds", "reason"), [(1, "replay"), (5, None)])
def test_a_login_needs_a_third_of_its_sound_to_be_fresh(store, model, alice, fresh_seconds, reason):
    used = say(1, seconds=8)
    assert accounts.login(store, model, "alice", used).decision == "accept"
    mixed = np.concatenate([load(each, 8000).samples for each in (say(1, seconds=fresh_seconds), used)])
    assert accounts.login(store, model, "alice", wav(mixed)).reason == reason


def test_the_history_stops_growing_and_rejections_push_out_no_accepted_sound(store, model, alice):
    def kept():
        with store.database.reading() as connection:
            return connection.scalar(select(func.sum(func.length(schema.fingerprints.c.sealed))))

    store = replace(store, policy=replace(store.policy, replay_minutes=0.25, failures_before_wait=50))
    login, sizes = partial(accounts.login, store, model, "alice"), []
    for _ in range(3):
        accepted = [say(1) for _ in range(8)]
        assert {login(each).decision for each in accepted} == {"accept"}
        assert {login(say(2)).reason for _ in range(8)} == {"different_voice"}
        sizes.append(kept())
    assert sizes[0] == sizes[1] == sizes[2]
    assert {login(each).reason for each in (*accepted[2:], *alice)} == {"replay"}


class Vetoing(fake.Model):
    def identify(self, *arguments, **options):
        return [
            replace(each, decision="reject", reason="synthetic") for each in super().identify(*arguments, **options)
        ]


@on_sqlite
def test_a_search_that_a_check_refuses_says_so_and_still_warns_of_a_watchlisted_voice(store, model, alice):
    accounts.enrol(store, model, "mallory", [say(2)], fraudster_on="fraud")
    searches = (say(2), "fraud"), (say(3), "fraud"), (say(1), None)
    found = [accounts.identify(store, Vetoing(), audio, watchlist=watchlist) for audio, watchlist in searches]
    assert {(each.decision, each.reason) for each in found} == {("reject", "synthetic")}
    assert [[match.name for match in each.matches] for each in found] == [["mallory"], [], []]
    assert outcomes_of(store, "identify") == ["watchlist_match", "synthetic", "synthetic"]


@on_sqlite
def test_a_search_is_one_record_however_many_it_matches(store, model, alice):
    twin = accounts.enrol(store, model, "twin", [say(1)])
    assert len(accounts.identify(store, model, say(1)).matches) == 2
    (event,) = audit.page(store, audit.Filter(action="identify"))
    assert (event.outcome, event.details["model"]) == ("accept", model.id)
    assert {each["profile_id"] for each in event.details["matches"]} == {twin.id, profiles.get(store, "alice").id}


@on_sqlite
def test_each_take_is_one_record_with_its_final_outcome(store, model):
    enrolment.create(store, model, "bob", None, phrase=PHRASE)
    enrolment.add_take(store, model, "bob", say(5))
    assert [refusal(enrolment.add_take, store, model, "bob", say(n)) for n in (3, 2)] == ["different_voice"] * 2
    assert enrolment.add_take(store, model, "bob", say(2)).takes == 2
    assert outcomes_of(store, "take") == ["outvoted", "different_voice", "accept", "accept"]


@on_sqlite
def test_whatever_a_lock_refuses_is_recorded(store, model, alice):
    key = access.Caller(access.create_key(store, "app", ["verify"])[0].id, ("verify",))
    profiles.lock(store, "alice")
    assert refusal(access.issue_token, store, key, "verify", "alice") == "locked"
    assert refusal(control.begin, store, key, control.Opening(0.01, model.id, "alice")) == "locked"
    assert refusal(accounts.login, store, model, "alice", say(1)) == "locked"
    assert [outcomes_of(store, action) for action in ("token", "call", "login")] == [["locked"]] * 3


@on_sqlite
def test_failures_by_voice_are_counted_and_a_reset_forgets_the_run(store, model, alice):
    for audio in (say(1), say(2), say(2), say(1, "other words"), fake.SILENCE):
        accounts.login(store, model, "alice", audio)
    assert audit.voice_failures(store) == {"attempts": 3, "rejected": 2, "share": 2 / 3}
    assert (profiles.get(store, "alice").failures, profiles.reset(store, "alice").failures) == (3, 0)


def test_the_limit_on_calls_holds_when_many_open_at_once(reopen, store, model):
    workers, opening = [store, reopen(), reopen()], control.Opening(0.01, model.id)
    opened = at_once([partial(control.begin, workers[n % 3], None, opening, 6) for n in range(24)])
    assert sum(isinstance(each, tuple) for each in opened) == 6


@on_sqlite
def test_the_log_is_kept_for_as_long_as_the_policy_says(store, model, alice, clock):
    clock.now += 30 * DAY
    accounts.login(store, model, "alice", say(1))
    upkeep.sweep(store)
    assert len(list(audit.every(store))) == 6
    upkeep.sweep(replace(store, policy=replace(store.policy, audit_days=29)))
    assert [event.action for event in audit.every(store)] == ["login"]


def test_a_restore_repeats_what_was_erased_since_the_backup(store, reopen, new_location, model, alice, tmp_path):
    def restored(backup):
        upkeep.restore(backup, target := new_location("sqlite"))
        return reopen(target)

    for voice, name in enumerate(("erased", "opted out", "reset", "reset before"), 2):
        accounts.enrol(store, model, name, [say(voice)], PHRASE)
    accounts.enrol(store, model, "reset before", [say(6)], PHRASE, existing="replace")
    (revoked, secret), (_, kept) = (access.create_key(store, label, ["verify"]) for label in "ab")
    upkeep.backup(store, monday := tmp_path / "monday.db")
    profiles.delete(store, "erased")
    consent.opt_out(store, "opted out")
    with erasures.path_beside(store.keyring).open("a") as file:
        file.write("\nreset 0123")  # As a crash would leave it.
    for _ in range(2):
        profiles.reset(store, "reset")
        accounts.enrol(store, model, "reset", [say(7)], PHRASE, existing="replace")
    access.revoke_key(store, revoked.id)

    second = restored(monday)
    expected = {"alice": ("enrolled", 3), "opted out": ("opted_out", 0), "reset before": ("enrolling", 1)}
    assert {each.name: (each.state, each.takes) for each in profiles.every(second)} == expected | {
        "reset": ("enrolling", 0)
    }
    assert refusal(access.authenticate, second, secret) == "unauthenticated" and access.authenticate(second, kept)

    accounts.enrol(second, model, "reset", [say(8)], PHRASE, existing="extend")
    upkeep.backup(second, friday := tmp_path / "friday.db")
    assert accounts.login(restored(friday), model, "reset", say(8)).decision == "accept"


@on_sqlite
def test_a_list_of_erasures_that_cannot_be_written_stops_no_erasure(store, alice, caplog):
    erasures.path_beside(store.keyring).mkdir()
    profiles.delete(store, "alice")
    assert not profiles.find(store, "alice") and "a restore from an earlier backup would undo" in caplog.text
