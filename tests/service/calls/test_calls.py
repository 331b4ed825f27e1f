"""Calls as an application sees them."""

import json
import time

import numpy as np
import pytest
from fastapi import WebSocketDisconnect

from sayso import accounts
from sayso.accounts import audit
from sayso.accounts.attempts import identification
from sayso.accounts.calls import control, records
from sayso.accounts.people import access, profiles
from sayso.accounts.policy import DAY
from sayso.accounts.storage import schema
from sayso.errors import SaysoError
from tests.callers import ENROLLED, RATE
from tests.service.calls.calling import BOTH_STORES, bearer, calling, events, played, rows


@BOTH_STORES
def test_a_call_is_one_attempt_and_keeps_no_audio(api, store, talk):
    stranger = played(api, talk("george", range(6)), profile="theo")
    assert (stranger["decision"], stranger["ending"]) == ("reject", "hung_up")
    assert profiles.get(store, "theo").failures == 1
    with calling(api, profile="theo") as line:
        line.say(talk("theo", range(3)))
        assert line.until(decision="accept")["state"] == "live"
        call = line.hang_up()
    assert call["decision"] == "accept" and call["score"] >= call["threshold"] and call["profile"] == "theo"
    assert not {"score", "profile", "matches", "attempt"} & set(line.told[-1])
    assert events(store) == [stranger["reason"], "accept"] and profiles.get(store, "theo").failures == 0
    assert rows(store, schema.takes) == len(ENROLLED)


def test_a_rejected_call_can_be_vouched_for(api, talk):
    call = played(api, talk("george", range(2)), profile="theo")
    assert api.post("/v1/profiles/theo/additions", json={"attempt": call["attempt"]}).status_code == 201
    assert played(api, talk("george", range(2, 4)), profile="theo")["score"] > call["score"] + 1


def test_no_part_of_a_call_passes_again(api, talk):
    samples = talk("theo", range(8))
    assert played(api, samples, profile="theo")["decision"] == "accept"
    for again in (samples, samples[len(samples) // 2 + 333 :], talk("theo", ENROLLED)):
        assert played(api, again, profile="theo")["reason"] == "replay"
    assert played(api, talk("theo", [9, 10]), profile="theo")["decision"] == "accept"


@BOTH_STORES
def test_a_name_that_comes_late_is_judged_on_what_was_said_before_and_only_once(api, talk):
    with calling(api) as line:
        line.say(np.append(talk("theo", [1]), np.zeros(7 * RATE)))
        line.told.append(line.socket.receive_json())
        assert api.get(line.path).json()["reason"] == "listening"
        assert api.patch(line.path, json={"profile": "nobody"}).status_code == 404
        assert api.patch(line.path, json={"profile": "theo"}).json()["profile"] == "theo"
        line.until(decision="accept")
        api.post("/v1/profiles", json={"name": "other", "consent": {"text": "Yes"}})
        assert api.patch(line.path, json={"profile": "other"}).json()["code"] == "already_named"
    assert played(api, talk("theo", [3]))["reason"] == "unnamed"


def test_a_takeover_ends_the_accept_and_the_new_voice_is_screened(api, store, bundled, talk):
    accounts.enrol(store, bundled, "george", [(talk("george", [take]), RATE) for take in ENROLLED])
    identification.watch(store, "fraud", "george")
    assert api.post("/v1/calls", json={"watchlists": ["frod"]}).status_code == 404
    with calling(api, profile="theo", watchlists=["fraud"]) as line:
        line.say(talk("theo", range(4)))
        assert line.until(decision="accept")["matches"] == []
        line.say(talk("george", range(5)))
        call = line.hang_up()
    assert (call["decision"], call["reason"], call["attempt"]) == ("reject", "voice_changed", None)
    assert [(match["watchlist"], match["name"]) for match in call["matches"]] == [("fraud", "george")]
    assert [(each.outcome, each.details["reason"]) for each in audit.page(store, audit.Filter(action="call"))] == [
        ("watchlist_match", "voice_changed")
    ]
    profiles.delete(store, "george")
    assert api.get(line.path).json()["matches"] == []


def test_a_call_that_another_voice_took_over_is_not_counted_as_accepted(api, talk):
    played(api, np.append(talk("theo", range(3)), talk("george", range(3))), profile="theo")
    tallies = [each for each in api.get("/v1/decisions").json() if each["action"] == "call"]
    assert [(each["outcome"], each["count"]) for each in tallies] == [("voice_changed", 1)]


def test_a_call_enrols_with_consent_or_stores_nothing(api, store, talk):
    api.post("/v1/profiles", json={"name": "george", "consent": {"text": "Yes"}, "condition": "free"})
    short = played(api, talk("george", range(2)), profile="george", action="enrol")
    assert (short["decision"], short["reason"]) == ("retry", "too_short") and rows(store, schema.takes) == len(ENROLLED)
    with calling(api) as line:
        api.patch(line.path, json={"profile": "george", "action": "enrol"}).raise_for_status()
        line.say(talk("george", range(2, 9)))
        assert line.hang_up()["decision"] == "accept"
    assert profiles.get(store, "george").state == "enrolled"
    assert (events(store), events(store, "enrol_call")) == ([], ["too_short", "accept"])
    assert played(api, talk("george", [10, 11]), profile="george")["decision"] == "accept"
    assert api.post("/v1/calls", json={"profile": "george", "action": "enrol"}).json()["code"] == "already_enrolled"
    profiles.reset(store, "theo")
    assert api.post("/v1/calls", json={"profile": "theo", "action": "enrol"}).json()["code"] == "no_consent"


@pytest.mark.parametrize("frame", [b"\xff" * 4000, "hello", '{"end": false}'])
def test_a_malformed_frame_takes_back_an_accept(api, talk, frame):
    with calling(api, profile="theo") as line:
        line.say(talk("theo", [1, 2]))
        line.until(decision="accept")
        (line.socket.send_bytes if isinstance(frame, bytes) else line.socket.send_text)(frame)
        call = line.until(state="ended")
    assert (call["decision"], call["reason"], call["ending"]) == ("retry", "malformed", "malformed")


def test_a_guess_cannot_be_withdrawn_and_parallel_ones_count_ahead(api, store, talk):
    with calling(api, profile="theo") as line:
        line.say(talk("george", [0])[: 3 * RATE])
        line.told.append(line.socket.receive_json())
        line.socket.close()
        while (call := api.get(line.path).json())["state"] != "ended":
            time.sleep(0.02)
    assert (call["decision"], call["reason"]) == ("retry", "dropped")
    assert events(store) == ["dropped"] and profiles.get(store, "theo").failures == 1
    answers = [api.post("/v1/calls", json={"profile": "theo"}) for _ in range(5)]
    assert [answer.status_code for answer in answers] == [201] * 4 + [429]


def test_a_lock_or_an_erasure_during_the_call_lets_nobody_in(api, store, talk):
    with calling(api, profile="theo") as line:
        profiles.lock(store, "theo")
        line.say(talk("theo", [0]))
        assert line.hang_up()["reason"] == "locked" and events(store) == ["locked"]
    assert api.post("/v1/calls", json={"profile": "theo"}).status_code == 423
    profiles.unlock(store, "theo")
    with calling(api, profile="theo") as line:
        profiles.delete(store, "theo")
        assert line.until(code="call_not_found")["code"] == "call_not_found"
    assert not rows(store, schema.calls)


@BOTH_STORES
def test_a_secret_works_once_and_not_for_long(api, store, clock):
    def answer(call):
        with api.websocket_connect("/v1/sockets/audio") as socket:
            socket.send_json({"secret": call["secret"], "format": "mulaw"})
            told = socket.receive_json()
            if "state" in told:
                socket.send_json({"end": True})
                socket.receive_json()
            return told.get("code") or told["state"]

    key = bearer(store, "verify")
    used, late, closed = (api.post("/v1/calls", json={"profile": "theo"}).json() for _ in range(3))
    revoked = api.post("/v1/calls", json={}, headers=key).json()
    access.revoke_key(store, access.keys(store)[-1].id)
    assert api.delete(f"/v1/calls/{closed['id']}").json()["ending"] == "closed"
    assert [answer(call) for call in (used, used, closed, revoked)] == ["live"] + ["unauthenticated"] * 3
    clock.now += control.SECRET_SECONDS + 1
    assert answer(late) == "unauthenticated" and api.get(f"/v1/calls/{late['id']}").json()["reason"] == "unused"
    records.sweep(store)
    assert events(store) == ["silence", "silence", "unused", "unused"]
    clock.now += DAY + 1
    records.sweep(store)
    assert not rows(store, schema.calls)


def test_a_call_that_was_given_up_for_lost_never_accepts(api, store, talk):
    with calling(api, profile="theo") as line:
        records.end(store, records.current(store, line.path.split("/")[-1]), "lost")
        line.say(talk("theo", [0]))
        assert line.until(state="ended")["reason"] == "lost"
    assert "accept" not in [told["decision"] for told in line.told]


def test_keys_get_only_their_own_calls_and_scopes(api, store, talk):
    key = bearer(store, "verify")
    for opening in ({"action": "enrol"}, {"watchlists": ["any"]}):
        assert api.post("/v1/calls", json=opening, headers=key).status_code == 403
    assert api.post("/v1/calls", json={"far": 0.4}).json()["code"] == "invalid_far"
    assert api.post("/v1/calls", json={"far": 1e-9}).status_code == 422
    theirs = api.post("/v1/calls", json={}).json()
    api.headers.update(key)
    assert [api.request(method, f"/v1/calls/{theirs['id']}").status_code for method in ("GET", "DELETE")] == [404, 404]
    call = played(api, talk("theo", [0]), profile="theo")
    assert call["decision"] == "accept" and call["score"] is None


def test_limits_on_calls_and_their_length(connect):
    api = connect(max_calls=1, max_call_seconds=20)
    with calling(api, profile="theo") as line:
        assert api.post("/v1/calls", json={}).json()["code"] == "too_many_calls"
        line.say(np.zeros(21 * RATE))
        assert line.until(state="ended")["reason"] == "over_time"


def test_a_message_may_end_in_the_middle_of_a_sample(api, talk):
    data = talk("theo", [0]).astype("<f4").tobytes()
    with calling(api, profile="theo") as line:
        for first in range(0, len(data), 4001):
            line.socket.send_bytes(data[first : first + 4001])
        assert line.hang_up()["decision"] == "accept"


def test_closing_a_call_judges_what_it_has_and_ends_its_events(api, talk):
    with calling(api, profile="theo") as line:
        line.say(talk("george", [0])[: 3 * RATE // 2])
        assert api.delete(line.path).status_code == 202
        last = json.loads(api.get(f"{line.path}/events").text.split("data: ")[-1])
    assert (last["state"], last["ending"], last["decision"]) == ("ended", "closed", "reject")


def test_twilios_signature_is_checked_if_the_operator_gives_the_token(connect):
    def is_taken(signature):
        try:
            with api.websocket_connect("/v1/sockets/twilio", headers={"X-Twilio-Signature": signature}):
                return True
        except WebSocketDisconnect:
            return False

    url = "wss://sayso.example.com/v1/sockets/twilio"
    api = connect(twilio_auth_token="12345", twilio_url=url)
    # As twilio.request_validator.RequestValidator signs the address, the same with a slash, and with another token.
    signatures = "8pbofVZ45GyQCbj5rX0RqrAf1/w=", "pBwkEj+RL/yt80PLJkk5aT8Uabo=", "55SAQEpwAcg1MfbVdtZGCmznX8c="
    assert [is_taken(each) for each in (*signatures, "")] == [True, True, False, False]
    for half in {"twilio_auth_token": "12345"}, {"twilio_url": url}:
        with pytest.raises(SaysoError, match="set both"):
            connect(**half)
