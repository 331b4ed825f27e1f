"""The example shop and the tutorial's app, each on another origin than the real service, with real speech."""

import re
import runpy
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx2
import numpy as np
import pytest

from tests.service.pages.firefox import firefox
from tests.service.running import Server, in_thread, listening

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder, listeners = tmp_path_factory.mktemp("sites"), {"shop": listening(), "tutorial": listening()}
    urls = {name: f"http://localhost:{listener.getsockname()[1]}" for name, listener in listeners.items()}
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYSO_ORIGINS", ",".join(urls.values()))
        server = Server(folder)
        stack.callback(server.kill)
        patch.setenv("SAYSO_URL", server.url)
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv(
            "KEY", server.api.post("/v1/keys", json={"label": "a", "scopes": ["enrol", "verify"]}).json()["secret"]
        )
        (code,) = re.findall(r"```python.*?\n(.*?)```", (ROOT / "docs/web-login.md").read_text("utf-8"), re.DOTALL)
        (folder / "login.py").write_text(code.replace("http://127.0.0.1:8000", server.url))
        paths = {"shop": ROOT / "examples/shop/app.py", "tutorial": folder / "login.py"}
        programs = {name: runpy.run_path(str(path)) for name, path in paths.items()}
        for name, program in programs.items():
            stack.enter_context(in_thread(program["app"], listeners[name]))
        yield SimpleNamespace(**urls, api=server.api, shop_app=programs["shop"], lines=len(code.splitlines()))


@pytest.fixture(params=["chromium", "firefox"])
def shopper(request):
    if request.param == "chromium":
        yield request.getfixturevalue("visitor")
    else:
        with firefox() as running:
            yield running


def test_signing_up_and_logging_in_by_keyboard_and_microphone(shopper, sites, voices):
    (phrase, owner, stranger), name = voices, type(shopper).__name__
    shopper.go(sites.shop)
    shopper.sees("Sign up", "shop")
    shopper.evaluate("document.querySelector('[action=sign-up] input').focus()")
    shopper.type(f"{name}\t{phrase}\t \t\n")
    for number, take in enumerate(owner[:3], 1):
        shopper.sees(f"Take {number} of 3")
        shopper.speak(take, f"shop-take-{number}")
        shopper.press("Use this take")
    shopper.sees(f"Welcome, {name}")
    shopper.press("Log out")

    shopper.sees("Log in by voice")
    shopper.evaluate("document.querySelector('[action=log-in] input').focus()")
    shopper.type(f"{name}\n")
    shopper.speak(stranger[0])
    shopper.sees("Not accepted", "shop-reject")
    shopper.speak(owner[3])
    shopper.sees(f"Welcome, {name}", "shop-welcome")
    events = sites.api.get("/v1/events", params={"profile": name, "action": "redeem"}).json()["items"]
    assert [event["outcome"] for event in events] == ["enrol", "verify"]


@pytest.fixture(scope="module")
def bob(sites, voices):
    phrase, owner, _ = voices
    sites.api.post("/v1/profiles", json={"name": "bob", "phrase": phrase, "consent": {"text": "I agree."}})
    for take in owner[:3]:
        sites.api.post("/v1/profiles/bob/takes", content=take.read_bytes()).raise_for_status()


def test_the_browsers_word_lets_nobody_in(sites, bob):
    with httpx2.Client(base_url=sites.shop, trust_env=False) as client:
        assert client.post("/sign-up", json={"name": "bob", "phrase": "my own"}).status_code == 409
        token = client.post("/log-in", json={"name": "bob"}).json()["token"]
        assert client.post("/finish", json={"token": token}).status_code == 409
        assert client.get("/me").json() == {"user": None}


def test_the_shop_frees_an_abandoned_name_and_lets_its_owner_go_on(sites, voices):
    (phrase, owner, _), sign_up = voices, {"name": "cleo", "phrase": voices[0]}
    with (
        httpx2.Client(base_url=sites.shop, trust_env=False) as first,
        httpx2.Client(base_url=sites.shop, trust_env=False) as second,
    ):
        first.post("/sign-up", json=sign_up).raise_for_status()
        sites.api.post("/v1/profiles/cleo/takes", content=owner[0].read_bytes()).raise_for_status()
        first.post("/sign-up", json=sign_up).raise_for_status()
        assert second.post("/sign-up", json=sign_up).json() == {"detail": "name_held"}
        assert sites.api.get("/v1/profiles/cleo").json()["takes"] == 1
        sites.shop_app["held_until"]["cleo"] -= 601
        second.post("/sign-up", json={"name": "cleo", "phrase": f"not {phrase}"}).raise_for_status()
        assert sites.api.get("/v1/profiles/cleo").json()["takes"] == 0
        assert first.post("/sign-up", json=sign_up).json() == {"detail": "name_held"}


def test_the_shop_logs_in_from_the_older_of_two_tabs_and_after_a_lost_reply(visitor, sites, voices):
    phrase, owner, _ = voices
    sites.api.post("/v1/profiles", json={"name": "dora", "phrase": phrase, "consent": {"text": "I agree."}})
    for take in owner[:3]:
        sites.api.post("/v1/profiles/dora/takes", content=take.read_bytes()).raise_for_status()
    visitor.go(sites.shop)
    visitor.page.locator("[action=log-in] input").fill("dora")
    visitor.press("Log in by voice")
    visitor.sees("say your phrase")
    assert visitor.page.request.post(f"{sites.shop}/log-in", data={"name": "dora"}).ok  # As another tab would.
    visitor.page.route("**/finish", lambda route: (route.fetch(), route.abort()), times=1)
    visitor.speak(owner[3])
    visitor.sees("You are not logged in yet", "shop-lost")
    visitor.press("Try again")
    visitor.sees("Welcome, dora")
    visitor.page.reload()
    visitor.sees("Welcome, dora")


def test_the_shop_says_when_sayso_is_down(visitor, sites, monkeypatch):
    with listening() as closed:
        address = "http://{}:{}".format(*closed.getsockname())
    monkeypatch.setattr(sites.shop_app["sayso"], "base_url", address)
    visitor.go(sites.shop)
    visitor.page.locator("[action=log-in] input").fill("bob")
    visitor.press("Log in by voice")
    visitor.sees("cannot be reached just now")


def test_the_tutorials_app_logs_in_with_under_thirty_lines(visitor, sites, bob, voices):
    assert sites.lines < 30
    visitor.go(f"{sites.tutorial}/login?name=bob")
    visitor.speak((np.zeros(8000), 8000))
    visitor.sees("Nothing was heard", "tutorial")
    visitor.speak(voices[1][4])
    visitor.sees("Welcome, bob")
    visitor.page.reload()
    visitor.sees("Not logged in")
