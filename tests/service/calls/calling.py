"""Fixtures for tests of calls, which run in one process and on a clock that the tests move."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import sqlalchemy

from sayso import accounts
from sayso.accounts import audit, upkeep
from sayso.accounts.people import access
from sayso.verifier import adaptation
from tests.callers import ENROLLED, RATE
from tests.service.running import until

BOTH_STORES = pytest.mark.parametrize("kind", ["sqlite", "postgresql"], indirect=True)
PATIENCE_SECONDS = 120
_READERS = ThreadPoolExecutor()  # The test client's sockets have no timeout of their own.


@pytest.fixture
def kind(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture(scope="session")
def backup(tmp_path_factory, bundled, talk):
    folder = tmp_path_factory.mktemp("enrolled")
    with accounts.open_store(folder / "store", key_file=folder / "keys") as store:
        accounts.enrol(store, bundled, "theo", [(talk("theo", [take]), RATE) for take in ENROLLED])
        upkeep.backup(store, folder / "backup")
    return folder


@pytest.fixture
def location(new_location, kind, backup, key_file):
    """Of a store in which Theo is enrolled."""
    shutil.copy(backup / "keys", key_file)
    upkeep.restore(backup / "backup", location := new_location(kind))
    return location


@pytest.fixture
def model(bundled):
    return bundled


@pytest.fixture
def anyone_adapts(monkeypatch):
    """Let every rejection by voice be vouched for, however low its score."""
    monkeypatch.setattr(adaptation, "ANOTHER_PERSON", -np.inf)


def bearer(store, *scopes):
    return {"Authorization": f"Bearer {access.create_key(store, 'tests', scopes)[1]}"}


class Line:
    def __init__(self, api, call, socket):
        self.api, self.path, self.socket, self.told = api, f"/v1/calls/{call['id']}", socket, []
        self.seconds = 0

    def say(self, samples):
        self.seconds += len(samples) / RATE
        for start in range(0, len(samples), RATE):
            self.socket.send_bytes(samples[start : start + RATE].astype("<f4").tobytes())

    def until(self, **wanted):
        """Read what the socket is told up to such a message, and return what the application then sees."""
        while not self.told or not wanted.items() <= self.told[-1].items():
            self.told.append(_READERS.submit(self.socket.receive_json).result(PATIENCE_SECONDS))
        return self.api.get(self.path).json()

    def drain(self):
        """Wait until all that has been said is heard, by way of a pause that ends the last piece."""
        self.say(np.zeros(7 * RATE))
        (live,) = [each for id, each in self.api.app.state.switchboard._live.items() if id in self.path]
        until(lambda: live._sound.seconds >= self.seconds - 0.01 and not live._work._unfinished_tasks, PATIENCE_SECONDS)
        return self.api.get(self.path).json()

    def say_until_decided(self, talk, who, first=0):
        """Go on talking, a take at a time, for as long as the call is listening."""
        for take in range(first, min(ENROLLED)):
            self.say(talk(who, [take]))
            if (call := self.drain())["reason"] != "listening":
                return call
        pytest.fail("the call was never decided")

    def hang_up(self):
        self.socket.send_json({"end": True})
        return self.until(state="ended")


@contextmanager
def calling(api, **opening):
    call = api.post("/v1/calls", json=opening).raise_for_status().json()
    with api.websocket_connect("/v1/sockets/audio") as socket:
        socket.send_json({"secret": call["secret"], "format": f"f32le:{RATE}"})
        line = Line(api, call, socket)
        line.until(state="live")
        yield line


def played(api, samples, **opening):
    with calling(api, **opening) as line:
        line.say(samples)
        return line.hang_up()


def events(store, action="call"):
    return [event.outcome for event in audit.every(store) if event.action == action]


def rows(store, table):
    with store.database.reading() as connection:
        return len(connection.execute(sqlalchemy.select(table)).all())


def hold_george_as_a_fraudster(store, model, talk):
    takes = [(talk("george", [take]), RATE) for take in ENROLLED]
    return accounts.enrol(store, model, "george", takes, fraudster_on="fraud")
