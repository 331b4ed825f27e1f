"""A real Asterisk on loopback, with one queue whose agent answers and never stops talking.

It is Debian's package on this machine, or the one in the unpacked Debian system that SAYSO_TEST_ASTERISK names.
"""

import os
import socket
import struct
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from tests.service.running import listening, until

MODULES = """
res_timing_timerfd res_curl res_audiosocket chan_audiosocket pbx_config pbx_spool app_chanspy app_originate app_queue
func_curl func_uri func_callerid func_strings bridge_simple app_playback format_sln
"""
AGENT = """
[agents]
exten => agent,1,Answer()
 same => n(talk),Playback({speech})
 same => n,Goto(talk)
"""
FRAME_SECONDS, FRAME_SAMPLES = 0.02, 160


def find_asterisk():
    """Return the root of the Debian system that has Asterisk, or skip the test."""
    root = Path(os.environ.get("SAYSO_TEST_ASTERISK", "/"))
    if not (root / "usr/sbin/asterisk").exists():
        pytest.skip("Asterisk is not installed, and SAYSO_TEST_ASTERISK names no system that has it")
    return root


class Caller:
    """A phone, which Asterisk rings over AudioSocket. It sends sound in real time, and nothing at all in between."""

    def __init__(self, connection):
        self.connection, self.cut_off = connection, threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(OSError):
            while self.connection.recv(65536):
                pass
        self.cut_off.set()

    def say(self, samples):
        frames = (np.pad(samples, (0, -len(samples) % FRAME_SAMPLES)) * 32767).astype("<i2").reshape(-1, FRAME_SAMPLES)
        for frame in frames:
            self.connection.sendall(struct.pack(">BH", 0x10, frame.nbytes) + frame.tobytes())
            time.sleep(FRAME_SECONDS)


class Asterisk(ExitStack):
    def __init__(self, root, folder, dialplan, agents_speech):
        super().__init__()
        loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux-*.so.*"))  # So that it gets its own system's libraries.
        command, self.folder = [loader, "--library-path", loader.parent, root / "usr/sbin/asterisk"], folder
        places = dict.fromkeys(("etc", "varlib", "db", "key", "agi", "spool", "run", "log", "cache"), folder)
        places |= {"mod": next(root.glob("usr/lib/*/asterisk/modules")), "data": root / "usr/share/asterisk"}
        files = {
            "asterisk.conf": "[directories]\n" + "".join(f"ast{name}dir={path}\n" for name, path in places.items()),
            "modules.conf": "[modules]\nautoload=no\n" + "".join(f"load={name}.so\n" for name in MODULES.split()),
            "queues.conf": "[support]\nringinuse=yes\nmember=Local/agent@agents/n\n",
            "logger.conf": "[logfiles]\nmessages=notice,warning,error,verbose(3)\n",
            "extensions.conf": dialplan + AGENT.format(speech=folder / "agent"),
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        (agents_speech * 32767).astype("<i2").tofile(folder / "agent.sln")
        (folder / "outgoing").mkdir()
        output = self.enter_context((folder / "output").open("w"))
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "env": {"HOME": str(folder)}}
        process = self.enter_context(subprocess.Popen([*command, "-fvvv", "-C", folder / "asterisk.conf"], **options))
        self.callback(process.kill)

    def wait_until_ready(self):
        until(lambda: "Asterisk Ready" in self.read("messages"), 120)

    def read(self, name):
        return (self.folder / name).read_text(errors="replace") if (self.folder / name).exists() else ""

    @contextmanager
    def call_from(self, number):
        """Call the context `incoming`, wait until the queue's agent has answered, and hang up afterwards."""
        answered = self.read("queue_log").count("|CONNECT|")
        with listening() as listener:
            channel = "AudioSocket/{}:{}/{}/c(slin)".format(*listener.getsockname(), uuid.uuid4())
            order = self.folder / "call"
            order.write_text(f"Channel: {channel}\nCallerID: <{number}>\nContext: incoming\nExtension: 100\n")
            order.rename(self.folder / "outgoing" / uuid.uuid4().hex)
            listener.settimeout(60)
            connection, _ = listener.accept()
        with connection:
            connection.settimeout(None)
            caller = Caller(connection)
            until(lambda: self.read("queue_log").count("|CONNECT|") > answered or caller.cut_off.is_set(), 60)
            yield caller
            assert not caller.cut_off.is_set(), "the switch hung up on the caller"
            connection.shutdown(socket.SHUT_RDWR)
