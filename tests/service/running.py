import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx2
import uvicorn


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def listening():
    return socket.create_server(("127.0.0.1", 0), backlog=1024)


@contextmanager
def in_thread(app, listener, **options):
    """An application served from a thread of this process."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, **{"ws": "none"} | options))
    thread = threading.Thread(target=server.run, args=([listener],))
    with listener:
        thread.start()
        try:
            yield server
        finally:
            server.should_exit = True
            thread.join()


class Server:
    """`sayso serve` in processes of its own, on a free loopback port."""

    def __init__(self, folder, *options, key=None):
        self.log = folder / "service.log"
        command = [sys.executable, "-m", "sayso", "serve", "--port", "0", *map(str, options)]
        self.environment = os.environ | {
            "SAYSO_KEY_FILE": str(folder / "keys"),
            "SAYSO_STORE": str(folder / "sayso.db"),
        }
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=self.environment, start_new_session=True
            )
        self.printed = ""
        while "Serving on" not in self.printed:
            line = self.process.stdout.readline()
            assert line, self.log.read_text()
            self.printed += line
        self.url = self.printed.split()[-1]
        self.key = key or (folder / "first-api-key").read_text().strip()
        headers = {"Authorization": f"Bearer {self.key}"}
        self.api = httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def kill(self):
        self.api.close()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdout.close()
