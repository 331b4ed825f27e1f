"""A check named in SAYSO_CHECKS, in a real service and at the command line."""

from pathlib import Path

import pytest

from tests.samples import PHRASE, SAME, TAKES

DETECTOR = """
from pathlib import Path
from sayso.audio import is_narrow

def is_live(recording):
    assert not is_narrow(recording.audio(16000))
    return {"live": True, "cloned": False}[Path(__file__).with_name("verdict").read_text()]
"""


@pytest.fixture
def verdict(tmp_path, monkeypatch, command):
    """The file that the detector goes by. Alice is enrolled."""
    monkeypatch.setenv("SAYSO_STORE", str(tmp_path / "sayso.db"))
    monkeypatch.setenv("SAYSO_KEY_FILE", str(tmp_path / "keys"))
    assert command("enrol", "alice", *TAKES[:2], "--text", PHRASE).returncode == 0
    (tmp_path / "detector.py").write_text(DETECTOR)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SAYSO_CHECKS", "synthetic=detector:is_live")
    return tmp_path / "verdict"


def test_a_login_needs_the_checks_consent(verdict, serve, cli):
    server = serve()

    def login(path, heard):
        verdict.write_text(heard)
        return server.api.post("/v1/profiles/alice/verify", content=Path(path).read_bytes())

    broken = login(SAME, "something that it cannot read")
    assert (broken.status_code, broken.json()["code"]) == (503, "check_failed")
    assert "KeyError" in server.log.read_text()
    assert server.api.get("/v1/profiles/alice").json()["failures"] == 0
    refused = login(TAKES[2], "cloned").json()
    assert (refused["decision"], refused["reason"]) == ("reject", "synthetic")
    assert server.api.get("/v1/profiles/alice").json()["failures"] == 1
    at_a_terminal = cli("verify", "alice", SAME)
    assert at_a_terminal.returncode == 1 and "synthetic" in at_a_terminal.stdout
    assert login(SAME, "live").json()["decision"] == "accept"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("detector:is_live", "takes REASON=MODULE:FUNCTION"),
        ("synthetic=no_such_detector:is_live", "cannot import"),
        ("synthetic=math:pi", "must be a function"),
        ("Synthetic!=math:isnan", "lower-case"),
    ],
)
def test_a_check_that_cannot_be_had_stops_the_service_from_starting(setting, cause, command, monkeypatch):
    monkeypatch.setenv("SAYSO_CHECKS", setting)
    done = command("serve", "--port", "0")
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
