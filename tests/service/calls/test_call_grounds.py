"""An accept lasts only as long as its grounds, and the sound of a call never passes twice."""

import csv
import json
import threading

import numpy as np
import pytest

from sayso import accounts
from sayso.accounts import StoreError
from sayso.accounts.attempts import identification
from sayso.accounts.calls import records
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import access, additions, consent, profiles
from sayso.audio import load
from sayso.lists import read_enrolment
from tests.accounts.fake import wav
from tests.callers import RATE
from tests.service.calls.calling import bearer, calling, events, hold_george_as_a_fraudster, played
from tests.service.running import until

CONSENT = {"text": "Yes"}


def verify(api, samples):
    return api.post("/v1/profiles/theo/verify", content=wav(samples)).json()


@pytest.mark.parametrize(
    ("step", "reason"), [("lock", "locked"), ("reset", "enrolment_changed"), ("opt-out", "opted_out")]
)
def test_an_accept_is_withdrawn_at_once_and_for_good(api, store, talk, step, reason):
    ended = played(api, talk("theo", [0]), profile="theo")
    with calling(api, profile="theo") as line:
        line.say(talk("theo", [1]))
        assert line.drain()["decision"] == ended["decision"] == "accept"
        api.post(f"/v1/profiles/theo/{step}").raise_for_status()
        assert [call["reason"] for call in api.get("/v1/calls").json()["items"]] == [reason, reason]
        assert api.get("/v1/calls?outcome=accept").json()["items"] == []
        line.until(reason=reason)
        api.post("/v1/profiles/theo/unlock")
        assert line.hang_up()["decision"] == api.get(f"/v1/calls/{ended['id']}").json()["decision"] == "retry"
    assert events(store) == ["accept", reason]


def test_speech_that_cannot_be_judged_withdraws_an_accept_until_the_caller_is_heard_again(api, store, talk):
    with calling(api, profile="theo") as line:
        line.say(talk("theo", [0, 1]))
        line.until(decision="accept")
        line.say(np.clip(300 * talk("george", range(3)), -1, 1))
        assert line.drain()["reason"] == "listening"
        line.say(talk("theo", [2, 3]))
        assert line.hang_up()["decision"] == "accept"
    assert events(store) == ["accept"]


def test_no_accept_is_read_while_the_store_cannot_be_written_to_or_after_that(api, store, talk, monkeypatch):
    def full():
        raise StoreError("the disk is full")

    with calling(api, profile="theo") as line:
        line.say(talk("theo", [0]))
        assert line.drain()["decision"] == "accept" and api.get("/health").status_code == 200
        with monkeypatch.context() as patch:
            patch.setattr(store.database, "writing", full)
            assert api.get(line.path).status_code == api.get("/health").status_code == 503
            line.say(talk("theo", [1]))
            line.until(code="store_unavailable")
        call = api.get(line.path).json()
    assert (call["state"], call["decision"], call["reason"]) == ("ended", "retry", "failed")
    assert events(store) == ["failed"]


@pytest.mark.parametrize("step", ["reset", "opt out and in", "revoke", "erase and create"])
def test_an_enrolling_call_writes_nothing_once_its_grounds_have_gone(api, store, talk, monkeypatch, step):
    new = {"name": "george", "consent": CONSENT, "condition": "free"}
    api.post("/v1/profiles", json=new)
    admin, enrol = dict(api.headers), enrolment.enrol
    api.headers.update(bearer(store, "enrol"))
    steps = {
        "reset": lambda: profiles.reset(store, "george"),
        "opt out and in": lambda: (
            consent.opt_out(store, "george") and consent.opt_in(store, "george", profiles.Consent("Yes", 0))
        ),
        "revoke": lambda: access.revoke_key(store, access.keys(store)[-1].id),
        "erase and create": lambda: profiles.delete(store, "george") and api.post("/v1/profiles", json=new),
    }

    def at_the_last_moment(*arguments, **options):
        steps.pop(step)()
        return enrol(*arguments, **options)

    monkeypatch.setattr(enrolment, "enrol", at_the_last_moment)
    with calling(api, profile="george", action="enrol") as line:
        api.headers.update(admin)
        line.say(talk("george", range(5)))
        line.socket.send_json({"end": True})
        until(lambda: events(store, "enrol_call"), 120)
    assert step not in steps and profiles.get(store, "george").takes == 0 and events(store, "enrol_call") != ["accept"]


def test_revoking_a_key_ends_its_calls_and_their_events(api, store, talk):
    admin, key = dict(api.headers), bearer(store, "verify")
    api.headers.update(key)
    with calling(api, profile="theo") as line:
        api.headers.update(admin)
        line.say(talk("theo", [0]))
        line.drain()
        threading.Thread(target=revoke_once_followed, args=(api, store)).start()
        sent = [json.loads(each) for each in api.get(f"{line.path}/events", headers=key).text.split("data: ")[1:]]
        assert [each["decision"] for each in sent] == ["accept", "retry"]
        assert line.until(state="ended")["reason"] == "revoked"


def revoke_once_followed(api, store):
    until(lambda: api.app.state.switchboard.followers)
    access.revoke_key(store, access.keys(store)[-1].id)


def test_the_sound_of_an_open_call_does_not_pass_again(api, talk):
    samples = talk("theo", range(4))
    with calling(api, profile="theo") as line:
        line.say(samples[: len(samples) // 2])
        assert line.drain()["decision"] == "accept"
        assert verify(api, samples[len(samples) // 4 : len(samples) // 2])["reason"] == "replay"
        assert played(api, samples[: len(samples) // 2], profile="theo")["reason"] == "replay"
        # The second half has not even reached the call yet, and would be enough to pass on.
        assert verify(api, samples[len(samples) // 8 :])["reason"] == "replay"
        assert verify(api, talk("theo", [5]))["decision"] == "accept"


def test_the_sound_of_a_lost_call_and_of_its_sixth_minute_does_not_pass_again(api, store, talk):
    with calling(api, profile="theo") as line:
        line.say(talk("theo", [0]))
        assert line.drain()["decision"] == "accept"
        tone = 0.3 * np.sin(np.arange(RATE) * 0.35)
        line.say(np.tile(np.append(tone, np.zeros(RATE // 2)), 220))
        line.say(late := talk("theo", [1, 2]))
        assert line.drain()["decision"] == "accept"
        records.end(store, records.current(store, line.path.split("/")[-1]), "lost")
    assert verify(api, late)["reason"] == "replay"


def test_a_long_login_does_not_pass_again_on_what_noise_hides_from_the_search(api, talk, shared):
    samples = talk("theo", range(11))
    assert len(samples) > 40 * RATE and verify(api, samples)["decision"] == "accept"
    noise = np.resize(load(shared / "speech/noises/doing_the_dishes.flac", RATE).samples, len(samples))
    assert verify(api, samples + noise * samples.std() / noise.std() / 10**0.5)["reason"] == "replay"


def test_nobody_can_vouch_for_or_enrol_a_voice_on_a_watchlist(api, store, bundled, talk, anyone_adapts):
    hold_george_as_a_fraudster(store, bundled, talk)
    call = played(api, talk("george", range(2)), profile="theo", watchlists=["fraud"])
    assert (call["decision"], call["outcome"], call["attempt"]) == ("reject", "watchlist_match", None)
    assert api.get("/v1/profiles/theo/attempts").json() == []
    api.post("/v1/profiles", json={"name": "new", "consent": CONSENT, "condition": "free"})
    with calling(api, profile="new", action="enrol", watchlists=["fraud"]) as line:
        line.say(talk("george", range(2, 7)))
        call = line.hang_up()
    assert "watchlist" not in str(line.told)
    assert call["reason"] == "watchlist_match" and profiles.get(store, "new").takes == 0
    assert 'sayso_watchlist_matches_total{call="call"} 2.0' in api.get("/metrics").text


def test_a_vouch_is_undone_when_the_call_matches_later(api, store, bundled, talk, anyone_adapts):
    hold_george_as_a_fraudster(store, bundled, talk)
    identification.unwatch(store, "fraud", "george")
    with calling(api, profile="theo", watchlists=["fraud"]) as line:
        attempt = line.say_until_decided(talk, "george")["attempt"]
        api.post("/v1/profiles/theo/additions", json={"attempt": attempt}).raise_for_status()
        identification.watch(store, "fraud", "george")
        api.post(f"{line.path}/retry").raise_for_status()
        line.say(talk("george", [20, 21]))
        call = line.hang_up()
    assert call["matches"] and call["decision"] != "accept"
    assert additions.of(store, profiles.get(store, "theo")) == []


def test_without_the_scope_scores_the_threshold_tells_nothing(api, store, bundled, talk):
    api.headers.update(bearer(store, "verify", "identify"))
    answers = [verify(api, talk(who, [take])) for take, who in enumerate(("george", "george", "theo"))]
    answers.append(played(api, talk("george", [4]), profile="theo"))
    answers.append(api.post("/v1/identify", content=wav(talk("theo", [5]))).json())
    assert {each["threshold"] for each in answers} == {bundled.threshold()}


def test_a_watchlist_outlasts_its_last_member(api, store, bundled, talk):
    hold_george_as_a_fraudster(store, bundled, talk)
    profiles.delete(store, "george")
    call = played(api, talk("theo", [0]), profile="theo", watchlists=["fraud"])
    assert (call["decision"], call["matches"]) == ("accept", [])
    api.delete("/v1/watchlists/fraud").raise_for_status()
    assert api.post("/v1/calls", json={"watchlists": ["fraud"]}).json()["code"] == "watchlist_not_found"


def test_real_callers_log_in_and_call_through_the_one_path(connect, store, bundled, speech):
    """The bundled model is weak on free speech, so the rate is loose, and only some of them need get in."""

    def attempt(way, name, clip):
        samples = load(clip, RATE).samples
        if way == "call":
            return played(api, samples, profile=name)
        return api.post(f"/v1/profiles/{name}/verify", content=wav(samples)).json()

    folder, api, logged = speech("calls-free"), connect(far=0.05), {"login": [], "call": []}
    with (folder / "trials-matched.csv").open() as file:
        targets = [row for row in csv.DictReader(file) if row["label"] == "target"]
    people = list(read_enrolment(folder / "enrol.csv").items())[::6][:4]
    for name, takes in people:
        accounts.enrol(store, bundled, name, [take.clip for take in takes], lenient=True)
        clips = [folder / row["path"] for row in targets if row["model"] == name]
        for clip, (way, other) in zip(clips, [("login", "call"), ("call", "login")], strict=False):
            first, again = attempt(way, name, clip), attempt(other, name, clip)
            assert again["reason"] == "replay"
            logged[way].append(first["reason"] or "accept")
            logged[other].append("replay")
    for way, outcomes in logged.items():
        assert events(store, way) == outcomes and "accept" in outcomes
