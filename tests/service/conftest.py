from contextlib import ExitStack
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from sayso.accounts.people import access
from sayso.service import settings
from sayso.service.app import create_app
from tests.accounts.fixtures import alice, clock, digits, key_file, model, new_location, reopen, store, voices  # noqa: F401
from tests.service.browsing import browser, console, live, visitor  # noqa: F401
from tests.service.running import Server


@pytest.fixture
def location(new_location):  # noqa: F811
    return new_location("sqlite")


@pytest.fixture
def connect(store, model):  # noqa: F811
    """Start the application in this process, and return an administrator's client."""
    with ExitStack() as stack:

        def start(model=model, **chosen):
            app = create_app(settings.read(**chosen), replace(store, policy=settings.policy()), model)
            secret = access.create_key(store, "tests", ["admin"])[1]
            return stack.enter_context(TestClient(app, headers={"Authorization": f"Bearer {secret}"}))

        yield start


@pytest.fixture
def api(connect):
    return connect()


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:

        def start(*options, **keywords):
            server = Server(tmp_path, *options, **keywords)
            stack.callback(server.kill)
            return server

        yield start
