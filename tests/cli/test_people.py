"""Enrolling, verifying and administering from the command line, with the bundled model and real speech."""

import json
import shutil
import subprocess
import sys
import zipfile
from operator import attrgetter

import numpy as np
import pytest
import soundfile
import soxr

import sayso.verifier
from sayso import accounts
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import access
from sayso.lists import read_development
from tests.accounts.fixtures import digits, key_file, voices  # noqa: F401


@pytest.fixture
def run(command, key_file, tmp_path, monkeypatch):  # noqa: F811
    """Run a command on a store of its own. Returns the exit status, the output and the errors."""
    monkeypatch.setenv("SAYSO_STORE", str(tmp_path / "sayso.db"))
    return lambda *arguments: attrgetter("returncode", "stdout", "stderr")(command(*arguments))


@pytest.fixture
def enrolled(run, voices):  # noqa: F811
    phrase, owner, _ = voices
    assert run("enrol", "alice", *owner[:3], "--text", phrase, "--consent", "I agree.")[::2] == (0, "")
    return voices


@pytest.mark.parametrize(("count", "with_text", "rate"), [(1, False, 8000), (1, True, 48000), (4, True, 44100)])
def test_scores_equal_the_librarys(run, voices, tmp_path, count, with_text, rate):  # noqa: F811
    phrase, owner, stranger = voices
    takes, text = [tmp_path / f"{n}.wav" for n in range(count)], phrase if with_text else None
    for path, source in zip(takes, owner, strict=False):
        soundfile.write(path, soxr.resample(soundfile.read(source)[0], 16000, rate), rate)
    status, _, advice = run("enrol", "alice", *takes, *(["--text", phrase] if text else []))
    assert status == 0 and ("--add" in advice) == (count == 1)
    model = sayso.verifier.load()
    for audio in (owner[4], stranger[0]):
        status, printed, _ = run("verify", "alice", audio, "--json")
        result, library = json.loads(printed), model.verify(model.enrol(takes, text), audio)
        assert status == ["accept", "reject"].index(library.decision) and result["score"] == pytest.approx(
            library.score, abs=0.001
        )
        assert [result[key] for key in ("decision", "threshold", "reason")] == [
            library.decision,
            library.threshold,
            library.reason,
        ]


def test_a_list_or_a_folder_enrols_everyone_and_can_be_run_again(run, voices, tmp_path):  # noqa: F811
    phrase, owner, stranger = voices
    for name, source in (("alice", owner[0]), ("zaynab", stranger[0])):
        (tmp_path / "people" / name).mkdir(parents=True)
        shutil.copy(source, tmp_path / "people" / name)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "list.csv").write_text(f"speaker,path,text\nalice,{owner[0]},{phrase}\nbob,empty.wav,\n")
    status, printed, _ = run("enrol", tmp_path / "list.csv", "--json")
    reports = [(each["name"], each["outcome"]) for each in map(json.loads, printed.splitlines())]
    assert (status, reports) == (2, [("alice", "incomplete"), ("bob", "failed")])
    status, printed, summary = run("enrol", tmp_path / "people")
    assert (status, summary) == (0, "1 unchanged, 1 incomplete\n") and printed.startswith("unchanged\talice\t")
    assert run("enrol", "caller-17", tmp_path / "people/zaynab", "--fraudster", "fraud")[0] == 0
    assert "caller-17" in run("identify", stranger[0], "--watchlist", "fraud", "--closed")[1]
    assert run("enrol", "carol")[0] == 2


def test_digits_may_be_said_in_another_language(run, voices):  # noqa: F811
    assert run("enrol", "zaynab", *voices[2], "--text", "1508")[::2] == (0, "")


def test_only_a_login_uses_a_recording_up(run, enrolled):
    _, owner, _ = enrolled
    statuses = [run("verify", "alice", owner[3], *flags)[0] for flags in ([], [], ["--login"], ["--login"], [])]
    assert statuses == [0, 0, 0, 1, 1]
    assert json.loads(run("verify", "alice", owner[0], "--json")[1])["reason"] == "replay"


def test_bad_calls_get_one_line_and_change_nothing(run, enrolled, tmp_path):
    phrase, owner, stranger = enrolled
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(16000), 8000)
    assert run("verify", "alice", silence)[0] == 3
    for status, cause, arguments in [
        (2, "--replace", ["enrol", "alice", stranger[0]]),
        (2, stranger[0].name, ["enrol", "alice", stranger[0], "--add"]),
        (3, "silence.wav", ["enrol", "bob", owner[0], silence]),
        (2, "gone.wav", ["enrol", "bob", owner[0], tmp_path / "gone.wav"]),
        (2, "2 for 1", ["enrol", "bob", owner[0], "--text", phrase, "--text", phrase]),
        (2, "'bob'", ["verify", "bob", owner[0]]),
        (2, "gone.wav", ["verify", "alice", tmp_path / "gone.wav"]),
        (2, "no store", ["verify", "alice", owner[0], "--store", tmp_path / "mistyped.db"]),
        (2, "replaces nothing", ["profiles", "export", "alice", "-o", tmp_path / "sayso.db"]),
        (2, "scopes", ["keys", "create", "web", "--scope", "everything"]),
        (2, "port", ["serve", "--port", 70000]),
    ]:
        code, printed, complaint = run(*arguments)
        assert (code, printed, complaint.count("\n")) == (status, "", 1) and cause in complaint, arguments
    assert run("profiles", "list")[1] == "enrolled\tspeaker\t3\talice\n"


def test_pipes_channels_and_a_cold_start(run, enrolled, cli, tmp_path):
    _, owner, stranger = enrolled
    raw = soundfile.read(owner[0], dtype="int16")[0].tobytes()
    assert cli("enrol", "bob", "-", "--format", "s16le:16000", input=raw, text=False).returncode == 0
    talkers = [soundfile.read(path)[0] for path in (stranger[0], owner[3])]
    call = np.stack([np.resize(talkers[0], len(talkers[1])), talkers[1]], axis=1)
    soundfile.write(tmp_path / "call.wav", call, 16000)
    status, _, complaint = run("verify", "alice", tmp_path / "call.wav")
    assert status == 2 and "--channel" in complaint
    command = [sys.executable, "-X", "importtime", "-m", "sayso", "verify", "alice", "-", "--channel", "2"]
    done = subprocess.run(command, input=(tmp_path / "call.wav").read_bytes(), capture_output=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and "sqlalchemy" in imported
    assert not imported & {"alembic", "fastapi", "matplotlib", "numba", "scipy.signal", "scipy.stats"}


def test_identify_lists_the_nearest_and_a_closed_search_names_one(run, enrolled):
    _, owner, stranger = enrolled
    assert run("enrol", "bob", stranger[0])[0] == 0
    status, output, _ = run("identify", owner[3], "--json")
    assert [each["name"] for each in json.loads(output)["candidates"]] == ["alice", "bob"]
    assert run("profiles", "delete", "alice")[0] == 0
    assert run("identify", owner[3])[0] == 1
    status, output, _ = run("identify", owner[3], "--closed")
    assert status == 0 and output.startswith("bob: 100% likely")


def test_administration(run, enrolled, tmp_path):
    _, owner, stranger = enrolled
    assert run("profiles", "watch", "alice", "staff")[0] == 0
    assert run("identify", owner[3], "--watchlist", "staff")[1].startswith("alice: ")
    assert run("identify", stranger[0])[:2] == (1, "nobody, of 1 searched\n")
    assert [run(*call)[0] for call in (["profiles", "lock", "alice"], ["verify", "alice", owner[3]])] == [0, 2]
    run("profiles", "unlock", "alice")
    assert json.loads(run("profiles", "show", "alice")[1])["consent"]["text"] == "I agree."
    run("profiles", "export", "alice", "-o", tmp_path / "alice.zip")
    assert len(zipfile.ZipFile(tmp_path / "alice.zip").namelist()) == 4

    assert run("keys", "create", "web", "--scope", "verify")[1].startswith("sayso_key_")
    run("keys", "revoke", run("keys", "list")[1].split()[0])
    assert run("keys", "list")[1].split()[1:] == ["revoked", "verify", "web"]

    for call in (["backup", tmp_path / "backup.db"], ["rotate-key"], ["rebuild", "--prune"], ["sweep"]):
        assert run("store", *call)[0] == 0
    assert run("store", "restore", tmp_path / "backup.db", "--store", tmp_path / "new.db")[0] == 0
    assert run("verify", "alice", owner[3], "--store", tmp_path / "new.db")[0] == 0
    assert '"name": "alice"' in run("store", "events", "--names", "--since", "2020-01-01")[1]
    assert [run("store", "events", "--until", each)[:2] for each in ("2020-01-01", "Monday")] == [(0, ""), (2, "")]
    run("profiles", "delete", "alice")
    assert json.loads(run("store", "status")[1])["profiles"] == {}
    assert json.loads(run("store", "events")[1].splitlines()[-1])["action"] == "delete"
    assert "Repeated 1 erasure" in run("store", "restore", tmp_path / "backup.db", "--store", tmp_path / "later.db")[1]
    assert run("profiles", "list", "--store", tmp_path / "later.db")[:2] == (0, "")


def test_a_collection_is_exported_to_a_new_folder(run, voices, tmp_path):  # noqa: F811
    phrase, owner, _ = voices
    secret = run("collections", "link", "team", "--text", phrase)[1].strip().partition("#")[2]
    with accounts.open_store() as store:
        session, _ = collecting.join(store, access.authenticate(store, secret).token, "Ann")
        collecting.contribute(store, sayso.verifier.load(), session, owner[0])
    assert run("collections", "list")[1] == "1\t1\tteam\n"
    assert [run("collections", "export", "team", "-o", tmp_path / "set")[0] for _ in range(2)] == [0, 2]
    assert [recording.text for recording in read_development(tmp_path / "set/dev.csv")] == [phrase]
    run("collections", "delete", "team")
    assert run("collections", "list")[1] == ""
