"""A pulled detector, wherever the service hears a voice. This one takes any loud recording for a clone."""

import threading
from contextlib import ExitStack

import numpy as np
import pytest

from sayso.accounts import audit
from sayso.accounts.attempts.vetoes import load_model
from sayso.accounts.people import profiles, real_speech
from sayso.checks import synthetic
from sayso.checks.synthetic import Detector, Network
from sayso.jobs.detector import install
from sayso.service.calls import switchboard
from tests.accounts.fake import wav
from tests.callers import RATE
from tests.service.calls.calling import calling, events, hold_george_as_a_fraudster, played
from tests.service.running import until
from tests.stand_in import network

THRESHOLD = 0.3
NEWCOMER = {"name": "new", "consent": {"text": "Yes"}, "condition": "free"}


def real(samples):
    return samples * 0.3


def cloned(samples):
    return np.tanh(samples * 3) * 0.9


@pytest.fixture
def detector(tmp_path, monkeypatch):
    """The file of a pulled network whose logit is the highest sample."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    peak = network([("ReduceMax", "wav", "peak"), ("Identity", "peak", "logits")], {}, ("batch", "samples"))
    (tmp_path / "planted.onnx").write_bytes(peak)
    chosen = Detector("planted", "0" * 64, 0.0, 0.0, False, 1, THRESHOLD, 0.01, 0, 0)
    install(chosen, tmp_path / "planted.onnx", synthetic.folder())
    return synthetic.folder() / chosen.file


@pytest.fixture
def api(connect, detector):
    return connect(load_model("bundled"), threads=1)


def recorded(store, action):
    """Each record's outcome, and whether its score is over the threshold."""
    found = audit.page(store, audit.Filter(action=action))
    return [(each.outcome, each.details["synthetic"] > THRESHOLD) for each in found if "synthetic" in each.details]


def counted(api, call):
    return f'sayso_decisions_total{{call="{call}",decision="reject",reason="synthetic"}} ' in api.get("/metrics").text


def test_a_clone_cannot_log_in_or_be_vouched_for(api, store, talk, anyone_adapts):
    sounds = real(talk("theo", [0])), cloned(talk("theo", [1])), cloned(talk("george", [0]))
    answers = [api.post("/v1/profiles/theo/verify", content=wav(each)).json() for each in sounds]
    assert [(each["reason"], each["attempt"]) for each in answers] == [(None, None), *[("synthetic", None)] * 2]
    call = played(api, cloned(talk("george", [1])), profile="theo")
    assert (call["reason"], call["attempt"]) == ("synthetic", None)
    assert api.get("/v1/profiles/theo/attempts").json() == []
    assert recorded(store, "login") == [("accept", False), ("synthetic", True), ("synthetic", True)]
    assert recorded(store, "call") == [("synthetic", True)] and counted(api, "verify") and counted(api, "call")
    assert api.get("/v1/events?action=call").json()["items"][0]["synthetic"] > THRESHOLD


def test_a_clone_cannot_be_enrolled(api, store, talk):
    profile_id = api.post("/v1/profiles", json=NEWCOMER).json()["id"]
    assert api.post("/v1/profiles/new/takes", content=wav(cloned(talk("george", [0])))).json()["code"] == "synthetic"
    assert recorded(store, "take") == [("synthetic", True)] and counted(api, "take")
    assert real_speech.refusals(store, 0) == {profile_id: [pytest.approx(0.8, abs=0.2)]}
    call = played(api, cloned(talk("george", range(1, 7))), profile="new", action="enrol")
    assert call["reason"] == "synthetic" and profiles.get(store, "new").takes == 0
    assert recorded(store, "enrol_call") == [("synthetic", True)]
    assert api.post("/v1/profiles/new/takes", content=wav(real(talk("george", [8])))).json()["takes"] == 1
    assert recorded(store, "take")[-1] == ("accept", False)


def test_a_clone_is_identified_as_nobody_and_still_warns_of_a_watchlist(api, store, bundled, talk):
    hold_george_as_a_fraudster(store, bundled, talk)
    searches = ("", "theo"), ("?watchlist=fraud", "george")
    found = [api.post(f"/v1/identify{query}", content=wav(talk(who, [0, 1]) * 1.8)).json() for query, who in searches]
    assert [(each["reason"], len(each["matches"])) for each in found] == [("synthetic", 0), ("synthetic", 1)]
    assert recorded(store, "identify") == [("synthetic", True), ("watchlist_match", True)] and counted(api, "identify")
    assert played(api, cloned(talk("theo", [2])), watchlists=["fraud"])["reason"] == "synthetic"
    assert recorded(store, "call") == [("synthetic", True)]


def test_a_clone_that_takes_over_a_call_ends_its_accept(api, store, talk):
    with calling(api, profile="theo") as line:
        line.say(real(talk("theo", [0])))
        assert line.drain()["decision"] == "accept"
        line.say(np.concatenate([talk("theo", [take]) for take in range(1, 12)]) * 1.9)
        assert line.hang_up()["reason"] == "synthetic"
    assert recorded(store, "call") == [("synthetic", True)]


def test_a_detector_that_fails_lets_nobody_in(api, store, talk, detector, monkeypatch):
    api.post("/v1/profiles", json=NEWCOMER)
    with calling(api, profile="theo") as line:
        line.say(real(talk("theo", [0])))
        assert line.drain()["decision"] == "accept"
        monkeypatch.setattr(Network, "start", lambda _: synthetic.start_session(b"damaged", detector.name))
        line.say(real(talk("theo", range(1, 7))))
        assert line.until(state="ended")["reason"] == "failed"
    for path in ("profiles/theo/verify", "profiles/new/takes", "identify"):
        assert api.post(f"/v1/{path}", content=wav(real(talk("theo", [8])))).json()["code"] == "check_failed"
    assert played(api, real(talk("theo", [9])), profile="theo")["reason"] == "failed"
    assert [events(store, action)[-1] for action in ("login", "take", "identify")] == ["check_failed"] * 3
    assert (profiles.get(store, "theo").failures, profiles.get(store, "new").takes) == (0, 0)


def test_calls_that_wait_for_the_detector_hold_up_no_other_and_are_lost_in_the_end(api, talk, clock, monkeypatch):
    def slow_for_clones(self, recording):
        if (score := log_odds(self, recording)) > THRESHOLD:
            waiting.append(score)
            released.wait(300)
        return score

    log_odds, waiting, released = Network.log_odds, [], threading.Event()
    monkeypatch.setattr(Network, "log_odds", slow_for_clones)
    with ExitStack() as stack:
        stuck = [stack.enter_context(calling(api, profile="theo")) for _ in range(2)]
        stack.callback(released.set)
        for take, line in enumerate(stuck):
            line.say(np.append(cloned(talk("theo", [take])), np.zeros(7 * RATE)))
        until(lambda: len(waiting) == 2, 120)
        assert played(api, real(talk("theo", [3])), profile="theo")["decision"] == "accept"
        monkeypatch.setattr(switchboard, "STUCK_SECONDS", 0)

        def is_lost():
            clock.now += 0.25  # Slowly enough for heartbeats to keep it alive, if they still came.
            return api.get(stuck[0].path).json()["ending"] == "lost"

        monkeypatch.setattr(switchboard, "TICK_SECONDS", 0.01)
        until(is_lost)
