"""Clients that stall hold nobody else up, and are not waited on for ever."""

import socket
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx2
import pytest

from sayso.accounts.attempts import logins
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import access
from sayso.service import connections, settings
from sayso.service.app import create_app
from tests.accounts.fake import PHRASE, say
from tests.service.running import in_thread, listening, until


@pytest.fixture
def start(store, model, monkeypatch):
    """Serve the stand-in model on a loopback port, from a thread, with the checks ten times as frequent."""
    monkeypatch.setattr(connections, "_CHECK_SECONDS", 0.1)
    with ExitStack() as stack:

        def started(**chosen):
            monkeypatch.setattr(connections, "_settings", lambda: settings.read(**chosen))
            listener, app = listening(), create_app(settings.read(**chosen), store, model)
            server = stack.enter_context(in_thread(app, listener, http=connections.Connection))
            address, key = listener.getsockname(), access.create_key(store, "tests", ["admin"])[1]
            options = {"headers": {"Authorization": f"Bearer {key}"}, "timeout": 30, "trust_env": False}
            api = stack.enter_context(httpx2.Client(base_url="http://{}:{}".format(*address), **options))

            def send(text):
                client = stack.enter_context(socket.create_connection(address, timeout=30))
                client.sendall(text.encode())
                return client

            return SimpleNamespace(api=api, send=send, open=server.server_state.connections)

        yield started


def head(path, secret=None):
    """A request whose body never comes."""
    key = f"Authorization: Bearer {secret}\r\n" if secret else ""
    return f"POST {path} HTTP/1.1\r\nHost: sayso\r\n{key}Content-Type: application/json\r\nContent-Length: 900\r\n\r\n"


def test_the_real_service_answers_strangers_at_once_and_closes_silent_connections(serve, monkeypatch):
    monkeypatch.setenv("SAYSO_UPLOAD_SECONDS", "2")
    server = serve()
    with ExitStack() as stack:
        address = ("127.0.0.1", httpx2.URL(server.url).port)
        silent, *stalled = (stack.enter_context(socket.create_connection(address, timeout=20)) for _ in range(301))
        for number, client in enumerate(stalled):
            client.sendall(head("/v1/profiles", "sayso_key_wrong" * (number % 2)).encode())
        assert [server.api.get(path).status_code for path in ("/health", "/v1/model")] == [200, 200]
        assert {client.recv(12) for client in stalled} == {b"HTTP/1.1 401"}
        assert silent.recv(1) == b""


def test_whoever_has_a_collections_link_cannot_take_every_place(start, store, alice):
    service = start(max_requests=8, max_uploads=8)
    invitation, link = collecting.invite(store, collecting.create(store, "team", PHRASE))
    for number in range(8):
        service.send(head("/v1/session/takes", collecting.join(store, invitation, str(number))[1]))
        service.send(head("/v1/session/speakers", link))
    assert service.api.post("/v1/profiles/alice/verify", content=say(1)).json()["decision"] == "accept"


@pytest.mark.parametrize("begun", ["GET /health HTTP/1.1\r\nX-Slow: ", head("/v1/profiles")], ids=["headers", "body"])
def test_a_trickle_of_bytes_keeps_no_connection_open(start, begun):
    service = start(upload_seconds=0.5)
    client = service.send(begun)
    with pytest.raises(ConnectionError):
        for _ in range(300):
            client.sendall(b"x")
            time.sleep(0.05)


def test_a_client_that_never_reads_is_dropped(start):
    service = start(upload_seconds=2)
    client = service.send("GET /swagger/swagger-ui-bundle.js HTTP/1.1\r\nHost: sayso\r\n\r\n" * 100)
    assert client.recv(12) == b"HTTP/1.1 200"
    (connection,) = service.open
    until(connection.transport.get_write_buffer_size)  # Or it would be dropped for being idle, not for its backlog.
    until(lambda: not service.open)


def test_in_a_crowd_silent_connections_go_early_and_slow_work_stays(start, alice, monkeypatch):
    monkeypatch.setattr(connections, "_CROWD", 0)
    monkeypatch.setattr(connections, "_HEADER_SECONDS", 60)
    monkeypatch.setattr(logins, "login", lambda *given, login=logins.login, **_: time.sleep(0.5) or login(*given))
    service = start()
    assert service.send("").recv(1) == b""
    assert service.api.post("/v1/profiles/alice/verify", content=say(1)).json()["decision"] == "accept"
