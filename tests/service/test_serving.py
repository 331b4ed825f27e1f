"""Starting and stopping `sayso serve`."""

import os
import pty
import re
import socket
import stat
import subprocess
import sys

import httpx2

from sayso.accounts.people import access
from sayso.errors import SaysoError
from sayso.service import server as serving
from tests.service.running import until


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def test_the_first_key_goes_to_a_private_file_and_not_to_a_log(serve, tmp_path):
    server, path = serve(), tmp_path / "first-api-key"
    assert "sayso_key_" not in server.printed + server.log.read_text() and str(path) in server.printed
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert server.api.get("/v1/keys", headers={"Authorization": f"Bearer {path.read_text().strip()}"}).is_success


def test_at_a_terminal_the_first_key_is_shown_and_not_written(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "sayso", "serve", "--port", "0", "--store", tmp_path / "sayso.db"]
    environment = os.environ | {"SAYSO_KEY_FILE": str(tmp_path / "keys")}
    with subprocess.Popen(command, stdout=theirs, env=environment) as process, os.fdopen(ours) as terminal:
        os.close(theirs)
        shown = [terminal.readline() for _ in range(3)]
        process.kill()
    assert re.search(r"sayso_key_\S+", shown[-1]) and not (tmp_path / "first-api-key").exists()


def test_no_first_key_is_made_if_it_cannot_be_handed_over(store, monkeypatch):
    def read_only(path):
        raise SaysoError(f"cannot write {path}: Read-only file system")

    monkeypatch.setattr(serving, "require_writable", read_only)
    said = []
    serving._give_first_key(store, said.append, at_terminal=False)
    assert "Read-only" in said[0] and "sayso keys create" in said[0] and not access.keys(store)


def test_workers_stop_and_free_the_port_when_their_supervisor_is_killed(serve):
    server = serve("--workers", 2)
    port = httpx2.URL(server.url).port
    until(lambda: server.log.read_text().count("Application startup complete") == 2, 180)
    assert not is_free(port)
    server.process.kill()
    until(lambda: is_free(port), 60)
