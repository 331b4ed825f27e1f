"""Webhooks, as a receiver on loopback gets them and the specification's own library verifies them."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from sayso.accounts.people import profiles
from sayso.accounts.storage import outbox, schema
from sayso.errors import SaysoError
from sayso.service import settings, webhooks
from tests.accounts.fake import wav
from tests.service.calls.calling import BOTH_STORES, calling, hold_george_as_a_fraudster, played, rows
from tests.service.running import until

NEW, OLD, WRONG = (f"whsec_{base64.b64encode(bytes([n] * 32)).decode()}" for n in range(3))


@pytest.fixture
def receiver(monkeypatch):
    """It answers with each of its `answers` in turn, and then with 204."""
    state = SimpleNamespace(got=[], answers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, headers = state.answers.pop(0) if state.answers else (204, {})
            state.got.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(webhooks, "_SECONDS_AFTER_A_FAILURE", 0)
    monkeypatch.setattr(webhooks, "_IDLE_SECONDS", 0.02)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        state.settings = {"webhook_url": f"http://127.0.0.1:{server.server_port}/in", "webhook_secret": f"{NEW} {OLD}"}
        yield state
        server.shutdown()


def delivered(receiver, store):
    """Wait for the outbox to empty, and return the verified messages in the order in which they were made."""
    until(lambda: not rows(store, schema.deliveries))
    got = sorted(receiver.got, key=lambda each: each[1]["Webhook-Id"])
    receiver.got.clear()
    return [Webhook(NEW).verify(*each) for each in got]


def log_in(api, samples):
    return api.post("/v1/profiles/theo/verify", content=wav(samples)).raise_for_status()


def waiting(store):
    with store.database.reading() as connection:
        return connection.execute(schema.deliveries.select()).first()


@BOTH_STORES
def test_decisions_changes_of_voice_and_matches_are_each_sent_once(connect, receiver, store, bundled, talk):
    hold_george_as_a_fraudster(store, bundled, talk)
    api, _ = connect(**receiver.settings), connect(**receiver.settings)
    samples = np.append(talk("theo", range(3)), talk("george", range(4)))
    call = played(api, samples, profile="theo", watchlists=["fraud"], reference="7", agent="sam")
    first, *later = delivered(receiver, store)
    assert first["type"] == "call.decided"
    wanted = {"call": call["id"], "reference": "7", "agent": "sam", "name": "theo", "decision": "accept", "matches": []}
    assert wanted.items() <= first["data"].items() and "score" not in first["data"]
    assert sorted(each["type"] for each in later) == ["call.voice_changed", "call.watchlist_match"]
    assert [(each["watchlist"], each["name"]) for each in later[-1]["data"]["matches"]] == [("fraud", "george")]

    log_in(api, talk("theo", [5]))
    for who in ("theo", "george"):
        api.post("/v1/identify?watchlist=fraud", content=wav(talk(who, [6])))
    with calling(api, profile="theo") as line:
        line.say(talk("theo", [7]))
        line.drain()
        profiles.lock(store, "theo")
        line.hang_up()
    assert [(each["type"], each["data"]["outcome"]) for each in delivered(receiver, store)] == [
        ("login.decided", "accept"),
        ("identify.watchlist_match", "watchlist_match"),
        ("call.decided", "accept"),
        ("call.withdrawn", "locked"),
    ]


def test_a_message_is_retried_on_schedule_under_one_id_and_then_given_up(connect, receiver, store, talk, clock):
    elsewhere = {"Location": receiver.settings["webhook_url"]}
    receiver.answers += [(307, elsewhere), (503, {"Retry-After": "1000"}), *[(500, {})] * 8]
    api = connect(**receiver.settings)
    log_in(api, talk("theo", [0]))
    for failures, delay in enumerate([5, 1000, 1800, 7200, 18000, 36000, 50400, 72000, 86400], 1):
        until(lambda: waiting(store).failures == failures)  # noqa: B023
        assert len(receiver.got) == failures and delay <= waiting(store).due_at - clock.now <= 1.1 * delay
        if failures == 9:
            profiles.delete(store, "theo")
        clock.now = waiting(store).due_at
    until(lambda: 'sayso_webhooks_total{result="given_up"} 1.0' in api.get("/metrics").text)
    assert len({headers["Webhook-Id"] for _, headers in receiver.got}) == 1 and not waiting(store)
    assert [Webhook(OLD).verify(*receiver.got[n])["data"]["name"] for n in (0, 9)] == ["theo", None]
    with pytest.raises(WebhookVerificationError):
        Webhook(WRONG).verify(*receiver.got[0])


def test_after_410_nothing_is_sent_until_a_restart_and_nothing_is_lost(connect, receiver, store, talk, clock, caplog):
    receiver.answers.append((410, {}))
    api = connect(**receiver.settings)
    log_in(api, talk("theo", [0]))
    until(lambda: "410 Gone" in caplog.text)
    log_in(api, talk("theo", [1]))
    assert len(receiver.got) == 1 and len(outbox.take(store, 8, 60)) == 1  # As by a worker that is then killed.
    clock.now += 61
    connect(**receiver.settings)
    assert len(delivered(receiver, store)) == 3


def test_nothing_is_queued_unless_the_operator_has_set_an_address(api, store, talk):
    log_in(api, talk("theo", [0]))
    assert not waiting(store)


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("http://127.0.0.1/", None),
        ("http://127.0.0.1/", "whsec_aHVzaA=="),
        ("file:///in", NEW),
        ("http://a:hush@127.0.0.1", NEW),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(url, secret):
    with pytest.raises(SaysoError, match="SAYSO_WEBHOOK_") as caught:
        settings.read(webhook_url=url, webhook_secret=secret)
    assert "hush" not in str(caught.value) and "aHVzaA" not in str(caught.value)
