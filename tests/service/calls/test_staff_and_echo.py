"""Staff voices and echo, in the store and on live calls."""

import numpy as np
import pytest
import soundfile

from benchmarks.conversations import mono
from sayso.accounts.people import profiles
from sayso.audio import load
from tests.accounts.fake import wav
from tests.callers import ENROLLED, RATE
from tests.service.calls.calling import BOTH_STORES, bearer, calling, events, played

CONSENT = {"text": "Yes"}


@pytest.fixture
def both(talk):
    """A function from a take to Theo and George taking turns."""
    return lambda n: mono(talk("theo", [n, n + 1]), talk("george", [n, n + 1]), np.random.default_rng(n)).samples


def register_george(api, talk):
    assert api.post("/v1/staff", json={"name": "george", "consent": CONSENT}).json()["state"] == "staff"
    api.post("/v1/staff/george/takes", content=wav(talk("george", ENROLLED))).raise_for_status()


@BOTH_STORES
def test_a_staff_voice_is_left_out_of_logins_calls_and_searches_until_it_is_erased(api, talk, both):
    register_george(api, talk)
    login = api.post("/v1/profiles/theo/verify", content=wav(both(0))).json()
    assert login["decision"] == "accept" and login["left_out"]["staff"] > 3
    assert played(api, both(2), profile="theo")["decision"] == "accept"
    found = api.post("/v1/identify", content=wav(both(4))).json()
    assert ([match["name"] for match in found["matches"]], found["searched"]) == (["theo"], 1)
    assert api.post("/v1/identify", content=wav(talk("george", [6, 7]))).json()["reason"] == "staff_voice"
    api.delete("/v1/profiles/george").raise_for_status()
    assert api.post("/v1/profiles/theo/verify", content=wav(both(8))).json()["reason"] == "two_voices"


def test_staff_need_consent_and_an_administrator_and_never_become_members(api, store, talk):
    assert api.post("/v1/staff", json={"name": "george"}).status_code == 422
    refused = api.post("/v1/staff", json={"name": "george", "consent": CONSENT}, headers=bearer(store, "enrol"))
    assert refused.status_code == 403
    register_george(api, talk)
    api.post("/v1/profiles", json={"name": "new", "consent": CONSENT, "condition": "free"})
    paths = "profiles/george/verify", "profiles/george/takes", "profiles/new/takes", "staff/theo/takes"
    codes = [api.post(f"/v1/{path}", content=wav(talk("george", [0, 1]))).json()["code"] for path in paths]
    assert codes == ["staff", "staff", "staff_voice", "not_staff"]
    assert [each["name"] for each in api.get("/v1/profiles?state=staff").json()["items"]] == ["george"]


def test_the_command_line_registers_staff_and_then_enrols_from_mono(command, location, talk, tmp_path):
    soundfile.write(tmp_path / "agent.wav", talk("george", ENROLLED), RATE)
    call = mono(talk("nicolas", range(3)), talk("george", range(3)), np.random.default_rng(0)).samples
    soundfile.write(tmp_path / "call.wav", call, RATE)
    member = "enrol", "nicolas", tmp_path / "call.wav", "--store", location
    assert "staff voice" in command(*member).stderr
    agent = "enrol", "george", tmp_path / "agent.wav", "--store", location
    for refused in (command(*agent, "--staff"), command(*agent, "--staff", "--replace")):
        assert refused.returncode == 2 and "needs consent" in refused.stderr
    assert "as a staff voice" in command(*agent, "--staff", "--consent", "Yes").stdout
    assert command(*member).returncode == 0 and "cannot be a customer" in command(*agent, "--replace").stderr


def test_a_call_with_an_unknown_second_voice_enrols_nobody(api, store, talk):
    api.post("/v1/profiles", json={"name": "new", "consent": CONSENT, "condition": "free"})
    turns = [talk(who, [n]) for n in range(4) for who in ("george", "nicolas")]
    assert played(api, np.concatenate(turns), profile="new", action="enrol")["decision"] == "retry"
    assert profiles.get(store, "new").takes == 0


def test_a_reject_of_the_echo_is_given_up_when_the_caller_speaks(api, store, talk):
    with calling(api, profile="theo") as line:
        line.say(talk("george", range(8)) / 10)
        assert line.drain()["decision"] == "reject"
        line.say(own := talk("theo", [0, 1]))
        assert line.hang_up()["decision"] == "accept"
    assert events(store) == ["accept"] and profiles.get(store, "theo").failures == 0
    assert api.post("/v1/profiles/theo/verify", content=wav(own[: 3 * RATE])).json()["reason"] == "replay"


def test_the_echo_that_opens_an_enrolling_call_is_not_who_stays_enrolled(connect, pulled, shared):
    api, folder = connect(pulled), shared / "faults/echo-is-enrolled"
    enrolling, stranger, caller = (
        load(folder / name, RATE).samples for name in ("enrolling.ogg", "stranger.flac", "caller.flac")
    )
    api.post("/v1/profiles", json={"name": "new", "consent": CONSENT, "condition": "free"})
    assert played(api, enrolling, profile="new", action="enrol")["decision"] == "accept"
    assert played(api, stranger, profile="new")["decision"] != "accept"
    assert played(api, caller, profile="new")["decision"] == "accept"
