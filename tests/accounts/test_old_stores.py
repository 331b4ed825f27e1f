"""Stores and backups as earlier releases wrote them. Their key files and API keys guard nothing else.

Schema 0001 is in `tests/formats/1-with-store`. Alice is enrolled there, and Carol gave to a collection.

Schema 0003 is in `tests/formats/2-pulled`, with what release 0.2.0 answered in `store.json`. Alice enrolled a phrase by
token. Bea enrolled free speech, had a device vouched for, and was claimed in two calls: once by herself, and once by
Mallory, who is on a watchlist. Dave opted out, Erin is locked, and Carol gave to a collection.
"""

import io
import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import sayso
from sayso import accounts
from sayso.accounts import audit, exports, upkeep
from sayso.accounts.attempts import identification
from sayso.accounts.people import access, profiles
from sayso.audio import load
from sayso.service import settings
from sayso.service.app import create_app
from tests.samples import DEMO, OTHER, SAME, TAKES

FORMATS = Path(__file__).parents[1] / "formats"
FIRST, SECOND = FORMATS / "1-with-store", FORMATS / "2-pulled"
RECORDED = json.loads((SECOND / "store.json").read_text())
LOOSE_FAR = 0.5  # The stores' models are far too small to be accurate.


@pytest.fixture(params=["store.db", "backup.db"])
def open_copy(request, tmp_path):
    """Return a function that opens a copy of a folder's store, or restores its backup, at the time it was written."""

    def opened(folder, written_at):
        keys, location = shutil.copy(folder / "keys", tmp_path), tmp_path / "sayso.db"
        Path(keys).chmod(0o600)
        if request.param == "store.db":
            shutil.copy(folder / "store.db", location)
        else:
            upkeep.restore(folder / "backup.db", location, keys)
        return replace(accounts.open_store(location, key_file=keys), clock=lambda: written_at)

    return opened


@pytest.fixture
def first(open_copy):
    with open_copy(FIRST, 1_798_750_000.0) as opened:
        yield opened


@pytest.fixture
def second(open_copy):
    with open_copy(SECOND, RECORDED["written_at"]) as opened:
        yield opened


@pytest.fixture
def api(second):
    """An administrator's client of the service on the second store, with the key that the old release issued."""
    app = create_app(settings.read(far=LOOSE_FAR), second, sayso.load(SECOND / "model.sayso"))
    with TestClient(app, base_url="http://testserver/v1", headers=bearer(RECORDED["key"])) as client:
        yield client


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def test_the_first_schema_opens_whole(first):
    alice = profiles.get(first, "alice")
    assert (alice.state, alice.takes, alice.heard, alice.details.consent.text) == ("enrolled", 1, 2, "I agree")
    assert identification.watchlists(first) == {"staff": 1} and [key.label for key in access.keys(first)] == ["app"]
    assert {"enrol", "login", "watch", "create_collection", "backup"} <= {event.action for event in audit.every(first)}
    assert load(dict(exports.profile_files(first, "alice"))["take-1.flac"], 8000).seconds > 3
    collected = dict(exports.collection_files(first, "team"))
    assert [each["name"] for each in json.loads(collected["consents.json"]).values()] == ["carol"]
    assert [load(data, 8000).seconds for name, data in collected.items() if name.endswith(".flac")] == [1]


def test_the_first_schemas_people_log_in_as_they_did(first):
    model = sayso.load(FIRST / "model.sayso")
    used, same, other = (
        accounts.login(first, model, "alice", load(each, 8000), far=LOOSE_FAR) for each in (TAKES[1], SAME, OTHER)
    )
    assert (used.reason, other.reason, same.decision) == ("replay", "different_voice", "accept")
    assert (other.score, same.score) == pytest.approx((-5.623, 0.596), abs=0.02)
    rebuilds = [event for event in audit.every(first) if event.action == "rebuild"]
    assert len(rebuilds) == 2  # The release's own, and one for format 2.


@pytest.mark.parametrize("schema", ["first", "second"])
def test_an_old_stores_people_log_in_with_the_bundled_model(open_copy, request, schema, bundled):
    store = request.getfixturevalue(schema)
    same, other = (accounts.login(store, bundled, "alice", each, far=0.05) for each in (SAME, OTHER))
    assert (same.decision, other.decision) == ("accept", "reject")


def test_the_second_schema_keeps_its_people(api):
    states = {each["name"]: each["state"] for each in api.get("/profiles").json()["items"]}
    expected = {"alice": "enrolled", "bea": "enrolling", "mallory": "fraudster", "dave": "opted_out", "erin": "locked"}
    assert states == expected
    assert api.get("/profiles/alice").json()["consent"]["text"] == "I agree"
    assert api.get("/watchlists").json() == [{"name": "fraud", "size": 1}]
    assert [each["id"] for each in api.get("/profiles/bea/additions").json()] == [RECORDED["addition"]]
    with zipfile.ZipFile(io.BytesIO(api.get("/collections/team/export").content)) as collected:
        assert [each["name"] for each in json.loads(collected.read("consents.json")).values()] == ["Carol"]
        assert len([name for name in collected.namelist() if name.endswith(".flac")]) == 1


def test_the_second_schema_keeps_its_keys_tokens_calls_and_events(api):
    assert api.get("/model", headers=bearer(RECORDED["revoked_key"])).status_code == 401
    assert api.get("/session", headers=bearer(RECORDED["invitation"])).json()["name"] == "team"
    assert api.post(f"/tokens/{RECORDED['redeemed_token']}/redeem?action=enrol").json()["code"] == "already_redeemed"
    for then in RECORDED["calls"]:
        now = api.get(f"/calls/{then['id']}").json()
        kept = "state", "ending", "decision", "reason", "profile", "score", "matches"
        assert {name: now[name] for name in kept} == {name: then[name] for name in kept}
    events = {each["id"]: each["action"] for each in api.get("/events?limit=1000").json()["items"]}
    assert {id: action for id, action, _ in RECORDED["events"]}.items() <= events.items()


def test_the_second_schemas_people_score_as_they_did(second):
    """Bea's score depends on the device that was vouched for."""
    model = sayso.load(SECOND / "model.sayso")
    for name, scores in RECORDED["scores"].items():
        now = {test: accounts.check(second, model, name, str(DEMO / test)).score for test in scores}
        assert now == pytest.approx(scores, abs=0.02)


def test_the_second_schemas_people_log_in_and_its_used_sound_does_not(api):
    def log_in(name, path, secret=RECORDED["key"]):
        return api.post(f"/profiles/{name}/verify", content=Path(path).read_bytes(), headers=bearer(secret)).json()

    token = RECORDED["open_token"]
    assert log_in("alice", SAME, token["secret"])["decision"] == "accept"
    assert api.post(f"/tokens/{token['id']}/redeem").json()["profile"] == "alice"
    assert log_in("alice", OTHER)["decision"] == "reject"
    assert log_in("alice", TAKES[0])["reason"] == log_in("bea", TAKES[1])["reason"] == "replay"
    found = api.post("/identify?watchlist=fraud", content=Path(OTHER).read_bytes()).json()
    assert [each["name"] for each in found["matches"]] == ["mallory"]
