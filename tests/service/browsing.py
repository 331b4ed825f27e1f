"""Someone with Chromium, a phone's screen and a keyboard. SAYSO_TEST_SCREENSHOTS=FOLDER keeps pictures."""

import os
import shutil
import zlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx2
import numpy as np
import pytest
import soundfile
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect, sync_playwright

from sayso.accounts.people import access
from sayso.audio import load
from sayso.service import settings
from sayso.service.app import create_app
from tests.accounts.fixtures import missing
from tests.service.running import in_thread, listening

NAME = "<img src=x onerror=alert(1)>/زينب"
PHONE, DESKTOP = {"width": 360, "height": 640}, {"width": 1000, "height": 640}
expect.set_options(timeout=20_000)


def write_playable(source, path):
    """Returns its length in seconds."""
    audio = load(source, 48000)
    soundfile.write(path, 0.5 * audio.samples / (np.abs(audio.samples).max() or 1), audio.rate, "PCM_16")
    return audio.seconds


class Visitor:
    def __init__(self, browser, microphone):
        self.page, self.microphone, self.faults = browser.new_page(viewport=PHONE), microphone, []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("console", lambda said: "Content Security" in said.text and self.faults.append(said.text))
        self.errors = []  # What the pages write to the browser's console for their developer.
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        local = ("127.0.0.1", "localhost", None)  # A blob: or data: address has no host.
        self.page.on("request", lambda sent: urlsplit(sent.url).hostname in local or self.faults.append(sent.url))
        self.page.add_init_script("outcomes = []; addEventListener('sayso-outcome', (e) => outcomes.push(e.detail))")
        self.page.add_init_script("shown = []; addEventListener('sayso-standing', (e) => shown.push(e.detail))")

    @property
    def outcomes(self):
        return [each["outcome"] for each in self.page.evaluate("outcomes")]

    @property
    def standings(self):
        """What a call's panel has shown, in turn."""
        return [each["standing"] for each in self.page.evaluate("shown")]

    @property
    def words(self):
        """What the element asks to hear."""
        expect(self.button("Record")).to_be_enabled()
        return self.page.locator("[part=text]").inner_text()

    def go(self, url):
        self.page.goto(url)

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def type(self, keys):
        for key in keys:
            self.page.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(key, key))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def reach(self, control):
        expect(control).to_be_enabled()
        for _ in range(30):
            if control.evaluate("(node) => node.matches(':focus')"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"the keyboard does not reach {control}")

    def press(self, name):
        self.reach(self.button(name))
        self.page.keyboard.press("Enter")

    def speak(self, source, picture=None, button="Record"):
        """Record while the microphone plays `source`. Chromium reads the file each time it is opened."""
        seconds = write_playable(source, self.microphone)
        self.press(button)
        expect(self.button("Stop")).to_be_focused()
        self.page.wait_for_timeout(1000 * seconds / 2)
        self.look(picture)
        self.page.wait_for_timeout(1000 * seconds / 2 + 300)
        self.page.keyboard.press("Space")

    def upload(self, data):
        file = self.microphone.with_name(f"{zlib.crc32(data)}.wav")
        file.write_bytes(data)
        with self.page.expect_file_chooser() as chooser:
            self.press("Upload a file")
        chooser.value.set_files(file)

    def sees(self, text, picture=None):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()
        assert self.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        self.look(picture)

    def sees_no(self, text):
        expect(self.page.get_by_text(text).locator("visible=true")).to_have_count(0)

    def look(self, name):
        if name and (folder := os.environ.get("SAYSO_TEST_SCREENSHOTS")):
            views = [("desktop", DESKTOP, "light"), ("phone-dark", PHONE, "dark"), ("phone", PHONE, "light")]
            for label, size, scheme in views:
                self.page.set_viewport_size(size)
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=Path(folder) / f"{name}-{label}.png", full_page=True)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        missing("Chromium is not installed")
    microphone = tmp_path_factory.mktemp("microphone") / "now.wav"
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--disable-gpu", "--disable-quic"]
    flags.append(f"--use-file-for-fake-audio-capture={microphone}%noloop")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as chromium:
        yield chromium, microphone


@pytest.fixture
def visitor(browser):
    someone = Visitor(*browser)
    yield someone
    someone.page.close()
    assert someone.faults == []


@pytest.fixture
def live(store, model):
    """The service with the stand-in model and the tests' clock, and a `site` that it lists: an empty, strict page."""
    listeners, key = (listening(), listening()), access.create_key(store, "tests", ["admin"])[1]
    url, site = (f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners)
    policy = f"default-src 'none'; script-src {url}; connect-src {url}; require-trusted-types-for 'script'"
    host = HTMLResponse("<!doctype html><title>Host</title>", headers={"Content-Security-Policy": policy})
    app = create_app(settings.read(origins=site), replace(store, policy=settings.policy()), model)
    options = {"base_url": url, "headers": {"Authorization": f"Bearer {key}"}, "timeout": 30, "trust_env": False}
    with in_thread(app, listeners[0]), in_thread(host, listeners[1], lifespan="off"), httpx2.Client(**options) as api:

        def token(profile, action="verify", **more):
            return api.post("/v1/tokens", json={"profile": profile, "action": action, **more}).raise_for_status().json()

        yield SimpleNamespace(url=url, site=site, key=key, api=api, token=token)


@pytest.fixture
def console(visitor, live):
    def enter(tab):
        visitor.page.on("dialog", lambda dialog: dialog.accept("I agree."))
        visitor.page.goto(f"{live.url}/console#{tab}")
        for key, then in [("sayso_key_wrong", "That key is unknown"), (live.key, tab.title())]:
            visitor.page.get_by_label("API key").fill(key)
            visitor.page.keyboard.press("Enter")
            visitor.sees(then, "console-key" if key != live.key else None)
        return visitor.page

    return enter


def embed(visitor, live, token, tag="sayso-voice", **attributes):
    """Put an element in the page that is open."""
    script = """async ([url, tag, attributes]) => {
        await import(`${url}/static/voice.js`);
        const element = document.createElement(tag);
        Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
        document.body.replaceChildren(element);
    }"""
    visitor.page.evaluate(script, [live.url, tag, {"token": token, **attributes}])
