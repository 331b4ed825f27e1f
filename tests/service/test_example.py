"""The example shop and the tutorial's app, each on another origin than the real service, with real speech."""

import re
import runpy
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx2
import numpy as np
import pytest

from tests.service.firefox import firefox
from tests.service.running import Server, in_thread, listening

ROOT = Path(__file__).parents[2]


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
        (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
        (folder / "login.py").write_text(code.replace("http://127.0.0.1:8000", server.url))
        for name, path in {"shop": ROOT / "examples/shop/app.py", "tutorial": folder / "login.py"}.items():
            stack.enter_context(in_thread(runpy.run_path(str(path))["app"], listeners[name]))
        yield SimpleNamespace(**urls, api=server.api, lines=len(code.splitlines()))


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
        assert client.post("/log-in", json={"name": "bob"}).status_code == 200
        assert client.post("/finish").status_code == 409
        assert client.get("/me").json() == {"user": None}


def test_an_unlisted_origin_is_refused(visitor, sites, bob):
    refusals = []
    visitor.page.on("console", lambda said: "CORS" in said.text and refusals.append(said.text))
    visitor.go(sites.shop.replace("localhost", "127.0.0.1"))
    secret = sites.api.post("/v1/tokens", json={"profile": "bob", "action": "verify"}).json()["secret"]
    ask = "([url, key]) => fetch(url, {headers: {Authorization: `Bearer ${key}`}}).then((r) => r.status, (e) => e.name)"
    session = [str(sites.api.base_url.join("/v1/session")), secret]
    assert visitor.page.evaluate(ask, session) == "TypeError" and refusals
    assert visitor.page.evaluate("customElements.get('sayso-voice')") is None
    visitor.go(sites.shop)
    assert visitor.page.evaluate(ask, session) == 200


def test_the_tutorials_app_logs_in_with_under_thirty_lines(visitor, sites, bob, voices):
    assert sites.lines < 30
    visitor.go(f"{sites.tutorial}/login?name=bob")
    visitor.speak((np.zeros(8000), 8000))
    visitor.sees("Nothing was heard", "tutorial")
    visitor.speak(voices[1][4])
    visitor.sees("Welcome, bob")
    visitor.page.reload()
    visitor.sees("Not logged in")
