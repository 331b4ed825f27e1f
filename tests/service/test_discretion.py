"""No name reaches a tracer or a log."""

import logging
from unittest.mock import MagicMock

from opentelemetry import trace

from sayso.accounts.attempts import logins
from sayso.service.monitoring import JsonFormatter
from tests.accounts.fake import say


def test_a_tracer_in_the_process_is_told_no_name(connect, alice, monkeypatch):
    provider = MagicMock()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    assert trace.get_tracer_provider() is provider
    assert connect().get("/v1/profiles/alice").status_code == 200
    assert "alice" not in str(provider.mock_calls)


def test_a_failure_is_logged_without_what_it_quotes(api, alice, caplog, monkeypatch):
    def fail(store, model, name, *_, **__):
        try:
            return {}[name]
        except KeyError as error:
            raise ValueError(f"no {name}") from error

    monkeypatch.setattr(logins, "login", fail)
    assert api.post("/v1/profiles/alice/verify", content=say(1)).status_code == 500
    name = "alice"
    try:
        fail(None, None, name)
    except ValueError:
        logging.getLogger("uvicorn.error").exception("as when an answer fails halfway")
    ours, uvicorns = (record for record in caplog.records if record.levelname == "ERROR")
    assert ours.exc_info is None
    for line in map(JsonFormatter().format, (ours, uvicorns)):
        assert "KeyError" in line and "ValueError" in line and name not in line
