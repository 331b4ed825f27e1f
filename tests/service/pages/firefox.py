"""Stock Firefox, driven by WebDriver BiDi. Its microphone is a PulseAudio sink, into which recordings are played."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from websockets.sync.client import connect

from tests.accounts.fixtures import missing
from tests.service.browsing import write_playable
from tests.service.running import until

PREFERENCES = {
    "media.navigator.permission.disabled": True,
    "media.cubeb.sandbox": False,
    "network.dns.disabled": True,  # It would call home. Loopback names need no look-up.
    "network.proxy.type": 0,
}
# Everything in sight, inside the element too.
SEEN = """[document, ...[...document.querySelectorAll("sayso-voice")].map((voice) => voice.shadowRoot ?? voice)]
    .flatMap((root) => [...root.querySelectorAll("body *, form *")]).filter((node) => node.checkVisibility())"""


class Firefox:
    """Has what the example's test needs of `browsing.Visitor`."""

    def __init__(self, socket, folder, environment):
        self.socket, self.folder, self.environment, self.ids = socket, folder, environment, itertools.count()
        self.command("session.new", capabilities={})
        self.context = self.command("browsingContext.create", type="tab")["context"]  # The first tab has no focus.

    def command(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(60))
        assert answer["type"] == "success", answer
        return answer["result"]

    def evaluate(self, expression):
        done = self.command(
            "script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True
        )
        assert done["type"] == "success", done
        return done["result"].get("value")

    def go(self, url):
        self.command("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def type(self, keys):
        keys = keys.replace("\t", "\ue004").replace("\n", "\ue007")
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.command(
            "input.performActions", context=self.context, actions=[{"type": "key", "id": "keys", "actions": actions}]
        )

    def press(self, name):
        button = f"{SEEN}.find((n) => n.matches('button:not([aria-disabled=true])') && n.innerText == {name!r})"
        until(lambda: self.evaluate(f"((button) => Boolean(button) && !button.focus())({button})"))
        self.type("\n")

    def sees(self, text, picture=None):
        seen = f"{SEEN}.map((node) => node.innerText).join()"
        with suppress(AssertionError):
            until(lambda: text in self.evaluate(seen))
        assert text in self.evaluate(seen), self.evaluate(seen)

    def speak(self, source, picture=None):
        write_playable(source, self.folder / "now.wav")
        self.press("Record")
        self.sees("Speak now")
        time.sleep(0.3)
        subprocess.run(["paplay", "--latency-msec=100", self.folder / "now.wav"], env=self.environment, check=True)
        time.sleep(0.3)
        self.press("Stop")


@contextmanager
def firefox():
    if not (shutil.which("firefox-esr") and shutil.which("pulseaudio") and shutil.which("paplay")):
        missing("firefox-esr, pulseaudio or pulseaudio-utils is not installed")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # A socket's path must be short.
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
        environment["PULSE_SERVER"] = f"unix:{folder}/pulse.socket"

        def start(*command):
            process = stack.enter_context(subprocess.Popen(command, env=environment))
            stack.callback(process.terminate)

        modules = [
            f"module-native-protocol-unix socket={folder}/pulse.socket auth-anonymous=1",
            "module-null-sink sink_name=room rate=48000 channels=1 norewinds=1",
            "module-remap-source master=room.monitor source_name=microphone",
        ]
        start("pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={each}" for each in modules))
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
        (folder / "user.js").write_text("".join(lines))
        start("firefox-esr", "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", "0")
        note = folder / "WebDriverBiDiServer.json"
        until(lambda: note.exists() and note.read_text().strip().endswith("}"), 90)
        address = "ws://{ws_host}:{ws_port}/session".format(**json.loads(note.read_text()))
        yield Firefox(stack.enter_context(connect(address, proxy=None)), folder, environment)
