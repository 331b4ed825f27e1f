"""Tries that add up and attempts that are vouched for, on real speech over two kinds of line."""

import csv
import json
from collections import defaultdict
from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy import select

from sayso import Recording, accounts
from sayso.accounts import audit, exports, upkeep, vouching
from sayso.accounts.attempts import rejections
from sayso.accounts.people import additions, consent, profiles, voiceprints
from sayso.accounts.storage import schema
from sayso.verifier import adaptation
from tests.accounts.fake import say
from tests.accounts.fixtures import refusal

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def quick(bundled):
    """With no simulated sessions, and so strict that everyone is rejected by voice."""
    fused_systems = {mode: bundled.fused_systems[mode] for mode in ("words", "phrase")}
    rule = fused_systems["words"].rule
    fused_systems["words"] = replace(fused_systems["words"], rule=replace(rule, nontargets=rule.nontargets.widened(10)))
    return replace(bundled, checks={"voice": replace(bundled.voice_check, fused_systems=fused_systems, copies=0)})


@pytest.fixture(scope="module")
def calls(speech):
    """One person's landline takes, and their prompted calls from a mobile, each as a path and a text."""
    folder, found = speech("fsdd-prompted"), defaultdict(list)
    for name in ("enrol", "trials-mismatched"):
        for row in csv.DictReader((folder / f"{name}.csv").read_text().splitlines()):
            if row["model"].startswith("fsdd-theo-landline") and row.get("label", "target") == "target":
                found[name].append((folder / row["path"], row["text"]))
    return found["enrol"], found["trials-mismatched"]


@pytest.fixture
def rejected(store, quick, calls):
    """A function that makes call number n a failed login, and returns its attempt."""
    accounts.enrol(store, quick, "theo", *map(list, zip(*calls[0], strict=True)))
    return lambda n: accounts.login(store, quick, "theo", *calls[1][n]).attempt


def stored(store, model):
    return voiceprints.get(store, model, profiles.get(store, "theo"))


def test_a_vouched_call_teaches_the_line_and_can_be_withdrawn(store, quick, calls, rejected):
    def scores():
        return [accounts.check(store, quick, "theo", *call).score for call in calls[1][4:8]]

    attempt, original, before = rejected(0), stored(store, quick).to_bytes(), scores()
    added = vouching.vouch(store.acting_as("key"), quick, "theo", attempt)
    assert vouching.vouch(store, quick, "theo", attempt) == added
    profile = profiles.get(store, "theo")
    assert (profile.failures, profile.takes, additions.of(store, profile)) == (0, 3, [added])
    assert sum(scores()) > sum(before) + 4
    assert json.loads(dict(exports.profile_files(store, "theo"))["profile.json"])["additions"][0]["id"] == attempt

    profiles.lock(store, "theo")
    vouching.withdraw(store, quick, "theo", attempt)
    assert stored(store, quick).to_bytes() == original
    assert refusal(vouching.withdraw, store, quick, "theo", attempt) == "addition_not_found"
    logged = [(each.action, each.actor) for each in audit.every(store, profile.id) if each.outcome == attempt]
    assert logged == [("vouch", "key"), ("withdraw", "local")]


@on_sqlite
def test_a_learnt_device_outlasts_a_new_fit_and_is_withdrawn_from_every_model(
    store, quick, calls, rejected, monkeypatch
):
    attempt, call = rejected(0), calls[1][4]
    monkeypatch.setattr(voiceprints, "_require_serving", lambda *_: None)  # With no phrase check, it has no prompts.
    refitted, other = replace(quick, default_far=0.01), replace(quick, default_far=0.02)
    before = accounts.check(store, quick, "theo", *call).score
    vouching.vouch(store, quick, "theo", attempt)
    taught = accounts.check(store, quick, "theo", *call).score
    assert refitted.id != quick.id and accounts.check(store, refitted, "theo", *call).score == taught != before
    vouching.withdraw(store, other, "theo", attempt)
    assert [accounts.check(store, each, "theo", *call).score for each in (quick, refitted)] == [before] * 2


@on_sqlite
def test_additions_outlast_a_new_take_and_the_oldest_makes_room(store, quick, calls, rejected):
    store = replace(store, policy=replace(store.policy, max_additions=2))
    ids = [vouching.vouch(store, quick, "theo", rejected(n)).id for n in range(3)]
    assert [each.id for each in additions.of(store, profiles.get(store, "theo"))] == ids[1:]
    accounts.enrol(store, quick, "theo", [calls[1][5][0]], [calls[1][5][1]], existing="extend")
    assert [bool(take.learnt) for take in stored(store, quick).takes] == [False] * 4 + [True] * 2


@on_sqlite
def test_an_attempt_is_kept_briefly_for_its_own_profile_and_goes_with_the_voice(store, quick, calls, rejected, clock):
    def kept():
        with store.database.reading() as connection:
            return [len(connection.execute(select(table)).all()) for table in (schema.attempts, schema.additions)]

    attempt, vouch = rejected(0), partial(vouching.vouch, store, quick)
    assert rejected(0) is None  # A replay.
    assert [each.id for each in rejections.vouchable(store, profiles.get(store, "theo"))] == [attempt]
    accounts.enrol(store, quick, "other", [calls[0][0][0]], calls[0][0][1])
    assert refusal(vouch, "other", attempt) == "attempt_not_found"
    clock.now += store.policy.vouch_seconds
    assert refusal(vouch, "theo", attempt) == "attempt_not_found"
    upkeep.sweep(store)
    assert kept() == [0, 0]
    vouch("theo", rejected(1)), rejected(2)
    assert kept() == [1, 1]
    consent.opt_out(store, "theo")
    assert kept() == [0, 0]


@on_sqlite
def test_what_is_plainly_another_voice_cannot_be_vouched_for(rejected, monkeypatch):
    monkeypatch.setattr(adaptation, "ANOTHER_PERSON", 1000)
    assert rejected(0) is None


def test_a_lesson_that_weighs_as_a_take_is_learnt_as_one(quick, calls, monkeypatch):
    (paths, texts), (path, text) = zip(*calls[0], strict=True), calls[1][0]
    voiceprint = quick.enrol(paths, texts)
    lesson = adaptation.adaptation_take(quick, voiceprint, Recording.of(path), text)
    monkeypatch.setattr(adaptation, "ONE", lesson.speech_seconds / voiceprint.speech_seconds)
    taught, enrolled = adaptation.adapted(quick, voiceprint, [lesson]), quick.add_take(voiceprint, path, text)
    assert quick.verify(taught, *calls[1][1]).score == pytest.approx(
        quick.verify(enrolled, *calls[1][1]).score, abs=0.01
    )


def test_a_login_is_three_tries_in_a_row_by_one_actor(store, model, alice, clock):
    def attempt(speaker, actor="web", text=None):
        clock.now += 31
        result = accounts.login(store.acting_as(actor), model, "alice", say(speaker), text)
        return result.tries

    assert [attempt(2), attempt(2), attempt(2), attempt(2)] == [1, 2, 3, 1]
    assert [attempt(2, "other"), attempt(1, text="other words"), attempt(1)] == [1, 2, 2]
    assert [attempt(2, "other"), attempt(2)] == [1, 1]
    clock.now += store.policy.login_seconds
    assert attempt(2) == 1
