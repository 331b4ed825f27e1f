"""Calls as a contact centre uses them: listed, read at a stricter rate, put on hold, shown to agents and audited."""

import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sayso import accounts
from sayso.accounts import upkeep
from sayso.accounts.people import access, profiles
from sayso.accounts.policy import DAY
from sayso.service.calls.switchboard import Switchboard
from tests import samples
from tests.callers import RATE
from tests.service.calls.calling import BOTH_STORES, bearer, calling, events, hold_george_as_a_fraudster, played

EVERYTHING = {"agent": "sam", "allow": ["retry", "enrol", "vouch"], "consent": "May we keep your voice?"}


class Panel:
    def __init__(self, api, path, headers=None, **wanted):
        secret = api.post(f"{path}/tokens", json=wanted, headers=headers).raise_for_status().json()["secret"]
        self.api, self.headers = api, {"Authorization": f"Bearer {secret}"}

    def read(self):
        return self.api.get("/v1/session/call", headers=self.headers).json()

    def do(self, action):
        body = {"agreed": True} if action == "enrol" else None
        return self.api.post(f"/v1/session/call/{action}", json=body, headers=self.headers).json()


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@BOTH_STORES
def test_calls_are_found_by_what_is_known_of_them(api, store, clock):
    def found(headers=None, **query):
        return [each["reference"] for each in api.get("/v1/calls", params=query, headers=headers).json()["items"]]

    opener, other, reader = bearer(store, "verify"), bearer(store, "verify"), bearer(store, "calls")
    first = api.post("/v1/calls", json={"reference": "a/1 é", "profile": "theo"}, headers=opener).json()
    api.delete(path := f"/v1/calls/{first['id']}")
    clock.now += 10
    api.post("/v1/calls", json={"reference": "b"}, headers=opener)
    assert found() == found(opener) == found(reader) == ["b", "a/1 é"] and found(other) == []
    for query in {"reference": "a/1 é"}, {"profile": "theo"}, {"state": "ended"}, {"outcome": "silence"}:
        assert found(**query) == ["a/1 é"]
    assert (found(since=moment(clock.now)), found(until=moment(clock.now))) == (["b"], ["a/1 é"])
    assert found(profile="nobody") == found(matched=True) == []
    assert found(after=api.get("/v1/calls?limit=1").json()["next"]) == ["a/1 é"]
    assert api.get("/v1/calls?referense=b").status_code == 422
    changes = api.delete(path, headers=reader), api.post("/v1/calls", json={}, headers=reader)
    assert [each.status_code for each in (api.get(path, headers=reader), *changes)] == [200, 403, 403]


def test_a_call_goes_on_listening_for_a_stricter_rate(connect, bundled, talk):
    def decision_at(far):
        call = api.get(line.path, params={"far": far}).json()
        assert call["far"] == far and (call["decision"] != "accept" or call["score"] >= call["threshold"])
        return call["reason"] or call["decision"]

    api, strictest = connect(max_far=0.2), bundled.strictest_far
    stricter = max(0.001, strictest)
    with calling(api, profile="theo", far=0.2) as line:
        panel = Panel(api, line.path, far=stricter)
        assert decision_at(stricter) == "listening"
        line.say(talk("theo", range(6)))
        assert line.drain()["decision"] == decision_at(stricter) == panel.read()["decision"] == "accept"
        assert api.get(line.path, params={"far": strictest / 2}).status_code == 422
    with calling(api, profile="theo", far=0.2) as line:
        line.say(talk("jackson", [0])[: 3 * RATE // 2])  # Like enough for so loose a rate, and no stricter one.
        assert line.hang_up()["decision"] == "accept"
    assert decision_at(strictest) == "unsure" and Panel(api, line.path, far=strictest).read()["decision"] == "reject"


def test_a_busy_worker_tries_stricter_rates_at_the_hang_up(connect, bundled, talk, monkeypatch):
    monkeypatch.setattr(Switchboard, "has_time", lambda _: False)
    api, stricter = connect(max_far=0.2), {"far": bundled.strictest_far}
    with calling(api, profile="theo", far=0.2) as line:
        line.say(talk("jackson", [0])[: 3 * RATE // 2])  # Like enough for so loose a rate, and no stricter one.
        line.drain()
        line.say(talk("theo", range(6)))
        assert line.drain()["decision"] == "accept"
        assert api.get(line.path, params=stricter).json()["reason"] == "listening"
        line.hang_up()
    assert api.get(line.path, params=stricter).json()["decision"] == "accept"


def test_a_token_takes_a_stricter_rate_if_the_model_can_keep_it(api, store, bundled):
    accounts.enrol(store, bundled, "ann", samples.TAKES, samples.PHRASE)
    token = api.post("/v1/tokens", json={"profile": "ann", "action": "verify", "far": 0.001}).json()
    headers = {"Authorization": f"Bearer {token['secret']}"}
    login = api.post("/v1/profiles/ann/verify", content=Path(samples.SAME).read_bytes(), headers=headers).json()
    assert login["far"] == api.get(f"/v1/tokens/{token['id']}").json()["far"] == 0.001
    assert api.post("/v1/tokens", json={"profile": "theo", "action": "verify", "far": 1e-9}).status_code == 422


@pytest.mark.parametrize(("returning", "decision"), [("theo", "accept"), ("jackson", "reject")])
def test_a_call_outlasts_a_hold_and_whoever_returns_is_checked(connect, store, talk, returning, decision):
    with calling(connect(call_idle_seconds=0.3), profile="theo") as line:
        line.say(talk("theo", [0, 1]))
        line.until(decision="accept")
        held = line.until(reason="on_hold")
        assert (held["state"], held["decision"]) == ("live", "retry")
        line.told.clear()
        line.say(talk(returning, [2, 3]))
        line.until(reason="listening")
        call = line.hang_up()
    assert call["decision"] == decision and events(store) == [call["outcome"]]
    assert returning == "theo" or "accept" not in [told["decision"] for told in line.told]


def test_a_rejected_caller_is_vouched_for_and_tries_again(api, store, talk, anyone_adapts):
    with calling(api, profile="theo", reference="7") as line:
        panel, watching = Panel(api, line.path, **EVERYTHING), Panel(api, line.path, agent="lee")
        assert panel.read()["actions"] == [] and panel.do("retry")["code"] == "not_now"
        assert line.say_until_decided(talk, "george")["decision"] == "reject"
        assert (panel.read()["actions"], watching.read()["actions"]) == (["retry", "vouch"], [])
        assert watching.do("vouch")["code"] == "forbidden" and panel.read()["score"] is None
        vouched = panel.do("vouch")
        assert (vouched["vouched"], vouched["actions"], vouched["decision"]) == (True, ["retry"], "reject")
        again = panel.do("retry")
        assert (again["reason"], again["tries"], again["vouched"]) == ("listening", 2, False)
        line.say(talk("theo", [0, 1]))
        assert line.hang_up()["decision"] == "accept" and panel.read()["actions"] == []
    log = [each for each in api.get("/v1/events?reference=7").json()["items"] if each["action"] in ("call", "vouch")]
    assert [(each["action"], each["decision"], each["agent"]) for each in log] == [
        ("vouch", None, "sam"),
        ("call", "reject", "sam"),
        ("call", "accept", "sam"),
    ]
    assert api.get("/metrics").text.count('sayso_decisions_total{call="call"') == 2


@pytest.mark.parametrize("name", ["newcomer", "theo"])
def test_an_agent_enrols_a_caller_with_their_consent(api, store, bundled, talk, name):
    hold_george_as_a_fraudster(store, bundled, talk)
    profiles.reset(store, "theo")
    with calling(api, profile=name, watchlists=["fraud"]) as line:
        panel = Panel(api, line.path, **EVERYTHING)
        assert (panel.read()["profile"], panel.read()["actions"]) == (name, ["enrol"])
        assert api.post("/v1/session/call/enrol", json={"agreed": False}, headers=panel.headers).status_code == 422
        assert panel.do("enrol")["action"] == "enrol"
        assert line.say_until_decided(talk, "theo")["decision"] == "accept"
        assert panel.read()["actions"] == [] and api.post(f"{line.path}/retry").json()["code"] == "not_now"
    profile = profiles.get(store, name)
    assert (profile.state, profile.details.consent.text) == ("enrolled", EVERYTHING["consent"])


def test_a_panel_gets_no_more_than_its_key_has_and_ends_with_it(api, store, clock):
    path = f"/v1/calls/{api.post('/v1/calls', json={'profile': 'theo'}).json()['id']}"
    stranger, reader = bearer(store, "verify"), bearer(store, "calls")
    assert api.post(f"{path}/tokens", json={}, headers=stranger).status_code == 404
    for action in EVERYTHING["allow"]:
        assert api.post(f"{path}/tokens", json=EVERYTHING | {"allow": [action]}, headers=reader).status_code == 403
    assert api.post(f"{path}/tokens", json={"allow": ["enrol"]}).json()["code"] == "invalid_consent"
    revoked, expiring, erased = Panel(api, path, reader), Panel(api, path), Panel(api, path)
    elsewhere = path, "/v1/calls", "/v1/session", "/v1/profiles/theo", "/v1/events"
    assert {api.get(each, headers=revoked.headers).status_code for each in elsewhere} == {403}
    assert api.post("/v1/profiles/theo/verify", headers=revoked.headers).status_code == 403
    assert api.get("/v1/session/call").status_code == 403 and revoked.read()["state"] == "waiting"
    access.revoke_key(store, access.keys(store)[-1].id)
    profiles.delete(store, "theo")
    assert (revoked.read()["code"], erased.read()["code"]) == ("unauthenticated", "call_not_found")
    clock.now += DAY
    assert expiring.read()["code"] == "unauthenticated"


@pytest.mark.parametrize(("name", "reason"), [("theo", "locked"), ("nobody", "profile_not_found")])
def test_a_call_under_a_locked_or_unknown_name_is_still_screened(api, store, bundled, talk, name, reason):
    hold_george_as_a_fraudster(store, bundled, talk)
    profiles.lock(store, "theo")
    with calling(api, profile=name, watchlists=["fraud"]) as line:
        line.say(talk("george", range(2)))
        call, panel = line.drain(), Panel(api, line.path, **EVERYTHING)
        assert (call["decision"], call["reason"], call["outcome"]) == ("retry", reason, "watchlist_match")
        assert panel.read()["actions"] == [] and panel.do("enrol")["code"] == "not_now"
    assert not profiles.find(store, "nobody")


@BOTH_STORES
def test_a_fraud_call_is_reconstructed_from_the_export_alone(api, store, bundled, talk, clock, anyone_adapts):
    def queue():
        return [each["reference"] for each in api.get("/v1/calls?matched=true&reviewed=false").json()["items"]]

    hold_george_as_a_fraudster(store, bundled, talk)
    played(api, talk("theo", [0]), profile="theo", watchlists=["fraud"], reference="honest")
    clock.now += 5
    with calling(api, profile="theo", watchlists=["fraud"], reference="pbx-41") as line:
        panel = Panel(api, line.path, **EVERYTHING)
        line.say(talk("george", range(2)))
        line.hang_up()
        assert panel.do("vouch")["code"] == "not_now"
    exported = zipfile.ZipFile(io.BytesIO(api.get("/v1/profiles/theo/export").content)).read("profile.json").decode()
    assert (
        "watchlist_match" in exported and '"sam"' not in exported and profiles.get(store, "george").id not in exported
    )
    began, clock.now = clock.now, clock.now + 30 * DAY
    upkeep.sweep(store)
    assert queue() == ["pbx-41"]
    api.post(f"{line.path}/review", json={"verdict": "fraud"}).raise_for_status()
    assert queue() == []
    clock.now += 60 * DAY
    upkeep.sweep(store)
    assert api.get(line.path).status_code == 404

    export = api.get("/v1/events/export", params={"since": moment(began)}, headers=bearer(store, "audit"))
    log = [json.loads(each) for each in export.text.splitlines()]
    (call,) = [each for each in log if each["action"] == "call"]
    assert (call["outcome"], call["decision"], call["ending"]) == ("watchlist_match", "reject", "hung_up")
    assert (call["reference"], call["name"], call["agent"], call["actor_label"]) == ("pbx-41", "theo", "sam", "tests")
    assert [(each["watchlist"], each["name"]) for each in call["matches"]] == [("fraud", "george")]
    assert (call["model"], call["far"]) == (bundled.id, bundled.default_far)
    assert [
        (each["action"], each["outcome"], each.get("agent")) for each in log if each.get("call") == call["call"]
    ] == [
        ("token", "call", "sam"),
        ("call", "watchlist_match", "sam"),
        ("vouch", "not_now", "sam"),
        ("review", "fraud", None),
    ]


def test_the_log_is_filtered_by_time_and_refuses_a_filter_that_it_does_not_know(api, store, clock):
    def actions(query):
        return [each["action"] for each in api.get(f"/v1/events?{query}").json()["items"]]

    for step in ("lock", "unlock"):
        clock.now += DAY
        api.post(f"/v1/profiles/theo/{step}")
    assert actions(f"since={moment(clock.now - DAY)}&until={moment(clock.now)}") == ["lock"]
    assert actions(f"since={moment(clock.now)[:10]}") == ["unlock"]
    for query in ("sinse=2026-01-01", "since=yesterday"):
        assert [api.get(f"/v1/events{more}?{query}").status_code for more in ("", "/export")] == [422, 422]


def test_the_scope_audit_reads_the_log_and_does_nothing_else(api, store):
    call = api.post("/v1/calls", json={}).json()["id"]
    auditor, before, allowed = bearer(store, "audit"), len(api.get("/v1/events").json()["items"]), []
    bodies = {"/v1/calls": {}, "/v1/tokens": {"profile": "theo", "action": "verify"}, "/v1/calls/{id}/tokens": {}}
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        address = path.format(name="theo", watchlist="w", collection="c", id=call, addition=call)
        answers = {method: api.request(method, address, json=bodies.get(path), headers=auditor) for method in methods}
        allowed += [f"{method} {path}" for method, answer in answers.items() if answer.is_success]
    reading = "/v1/events", "/v1/events/export", "/v1/decisions", "/v1/model", "/v1/calls", "/health"
    assert sorted(allowed) == sorted(f"get {path}" for path in reading)
    assert api.get("/v1/calls", headers=auditor).json()["items"] == []
    assert len(api.get("/v1/events").json()["items"]) == before
