"""The example call centre, through a real Asterisk, with the agent's page watched in a browser."""

import runpy
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from sayso import accounts
from tests.callers import ENROLLED, RATE
from tests.service.calls.asterisk import Asterisk, find_asterisk
from tests.service.running import Server, in_thread, listening, until

EXAMPLE = Path(__file__).parents[3] / "examples/call-centre"
THEO, NEWCOMER = "5550100", "5550111"


@pytest.fixture(scope="module")
def centre(tmp_path_factory, bundled, talk):
    """Sayso, the example's application and Asterisk. Theo is a member, and George is on the watchlist."""
    root, folder, listener = find_asterisk(), tmp_path_factory.mktemp("centre"), listening()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with accounts.open_store(folder / "sayso.db", key_file=folder / "keys") as store:
        for name, who, watchlist in [(f"member {THEO}", "theo", None), ("caller-17", "george", "fraud")]:
            accounts.enrol(store, bundled, name, [(talk(who, [n]), RATE) for n in ENROLLED], fraudster_on=watchlist)
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYSO_ORIGINS", url)
        patch.setenv("SAYSO_CALL_IDLE_SECONDS", "3")
        server = Server(folder, "--audiosocket-port", 0)
        stack.callback(server.kill)
        scopes = ["verify", "enrol", "identify", "vouch"]
        key = server.api.post("/v1/keys", json={"label": "centre", "scopes": scopes}, timeout=180).json()["secret"]
        for name, value in {
            "SAYSO_URL": server.url,
            "NO_PROXY": "127.0.0.1",
            "KEY": key,
            "PASSWORD": "change-me",
        }.items():
            patch.setenv(name, value)
        program = runpy.run_path(str(EXAMPLE / "app.py"))
        application = stack.enter_context(in_thread(program["app"], listener))
        audiosocket = server.printed.partition("AudioSocket on ")[2].split()[0]
        dialplan = (EXAMPLE / "extensions.conf").read_text().replace("http://127.0.0.1:3000", url)
        dialplan = dialplan.replace("127.0.0.1:9092", audiosocket)
        switch = Asterisk(root, tmp_path_factory.mktemp("pbx"), dialplan, talk("lucas", range(3)))
        stack.enter_context(switch).wait_until_ready()
        yield SimpleNamespace(url=url, server=server, switch=switch, application=application, program=program)


@pytest.fixture
def agent(visitor, centre):
    visitor.go(centre.url.replace("//", "//sam:change-me@"))
    visitor.sees("No call is being heard")
    return visitor


def test_a_member_is_verified_and_checked_again_after_a_hold(centre, agent, talk):
    with centre.switch.call_from(THEO) as caller:
        agent.press(f"member {THEO}")
        caller.say(talk("theo", range(2)))
        agent.sees("On hold", "centre-hold")
        assert agent.standings[-2:] == ["verified", "hold"]
        agent.sees_no("The voice matches")
        with ThreadPoolExecutor() as pool:
            pool.submit(caller.say, talk("theo", range(2, 4)))
            agent.sees("The voice matches", "centre-verified")
    agent.sees("The voice matched until the end")


def test_a_stranger_is_not_verified(centre, agent, talk):
    with centre.switch.call_from(THEO) as caller:
        agent.press(f"member {THEO}")
        caller.say(talk("jackson", range(2)))
    agent.sees("The call has ended")
    agent.sees("Not verified", "centre-stranger")
    assert centre.server.api.get("/v1/calls").json()["items"][0]["decision"] == "reject"


def test_a_fraudster_is_noticed_even_under_an_unknown_number(centre, agent, talk):
    with centre.switch.call_from(NEWCOMER) as caller:
        agent.press(f"member {NEWCOMER}")
        caller.say(talk("george", range(3)))
        agent.sees("Sounds like caller-17", "centre-fraud")
        agent.sees_no("Enrol this caller")
    (call,) = centre.server.api.get("/v1/calls", params={"matched": True}).json()["items"]
    assert f"|{call['reference']}|support|" in centre.switch.read("queue_log")


def test_the_application_is_closed_without_its_password(centre):
    with httpx2.Client(base_url=centre.url, auth=("sam", "guess"), trust_env=False) as client:
        answers = client.get("/calls"), client.post("/open-call?reference=1"), client.post("/calls/ab/panel")
    assert [each.status_code for each in answers] == [401] * 3


def test_the_caller_reaches_the_queue_whatever_fails(centre, agent, talk, monkeypatch):
    """It must come last, since it stops the service and the application."""

    def call():
        with centre.switch.call_from(THEO) as caller:
            caller.say(talk("theo", [9])[:RATE])

    centre.server.api.delete("/v1/watchlists/fraud").raise_for_status()  # Sayso now answers 404.
    call()
    centre.server.api.put("/v1/watchlists/fraud/caller-17").raise_for_status()
    with centre.switch.call_from(THEO) as caller:  # It dies during a call.
        agent.press(f"member {THEO}")
        agent.sees("Listening")
        centre.server.kill()
        caller.say(talk("theo", [10])[: 2 * RATE])
    agent.sees("Voice checks are down")
    agent.sees("Do not treat the caller as verified", "centre-down")
    call()
    monkeypatch.setattr(centre.program["sayso"], "request", lambda *_, **__: opened())  # Only its audio port is closed.
    call()
    agent.page.close()
    centre.application.should_exit = True
    until(lambda: not any(server.is_serving() for server in centre.application.servers))
    call()


def opened():
    return httpx2.Response(201, json={"secret": str(uuid.uuid4())}, request=httpx2.Request("POST", "http://sayso"))
