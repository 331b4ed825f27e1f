"""Vouching, opting out and holding a fraudster, through the API."""

import pytest

from sayso.accounts.people import access
from sayso.verifier import adaptation
from sayso.voiceprint import EnrolledTake
from tests.accounts.fake import PHRASE, say

ALICE = "/v1/profiles/alice"


@pytest.fixture
def key(store):
    return lambda *scopes: {"Authorization": f"Bearer {access.create_key(store, 'a key', scopes)[1]}"}


@pytest.fixture
def teachable(monkeypatch):
    """Every rejection by the stand-in model can be vouched for, and teaches nothing."""
    monkeypatch.setattr(adaptation, "ANOTHER_PERSON", -100)
    monkeypatch.setattr(adaptation, "adaptation_take", lambda *_: EnrolledTake((), 2.0, False))
    monkeypatch.setattr(adaptation, "adapted", lambda model, voiceprint, lessons: voiceprint)


def test_only_a_key_with_the_scope_vouches(api, alice, key, teachable):
    attempt = api.post(f"{ALICE}/verify", content=say(2), headers=key("verify")).json()["attempt"]
    secret = api.post("/v1/tokens", json={"profile": "alice", "action": "verify"}).json()["secret"]
    for headers in (key("verify", "enrol", "identify", "scores"), {"Authorization": f"Bearer {secret}"}):
        refused = [
            api.get(f"{ALICE}/attempts", headers=headers),
            api.post(f"{ALICE}/additions", json={"attempt": attempt}, headers=headers),
            api.get(f"{ALICE}/additions", headers=headers),
            api.delete(f"{ALICE}/additions/{attempt}", headers=headers),
        ]
        assert {each.status_code for each in refused} == {403}
    api.headers.update(key("vouch"))
    assert [each["id"] for each in api.get(f"{ALICE}/attempts").json()] == [attempt]
    assert api.post(f"{ALICE}/additions", json={"attempt": "0" * 24}).json()["code"] == "attempt_not_found"
    added = api.post(f"{ALICE}/additions", json={"attempt": attempt})
    assert added.status_code == 201 and api.get(f"{ALICE}/additions").json() == [added.json()]
    assert api.delete(f"{ALICE}/additions/{attempt}").status_code == 204
    assert api.get(f"{ALICE}/additions").json() == api.get(f"{ALICE}/attempts").json() == []


def test_someone_who_never_enrolled_can_opt_out_and_in(api):
    new = {"name": "olga", "consent": {"text": "I agree."}}
    assert api.post("/v1/profiles/olga/opt-out").json()["state"] == "opted_out"
    assert api.post("/v1/profiles?restart=true", json=new).json()["code"] == "opted_out"
    assert api.post("/v1/profiles/olga/opt-in", json=new["consent"]).json()["consent"]["text"] == "I agree."
    assert api.post("/v1/profiles?restart=true", json=new | {"phrase": PHRASE}).json()["next_text"] == PHRASE
    assert not api.post("/v1/profiles/olga/takes", content=say(2)).json()["usable"]
    finished = api.post("/v1/profiles/olga/finish").json()
    assert (finished["state"], finished["usable"], finished["remaining_takes"]) == ("enrolling", True, 2)


def test_a_fraudsters_calls_go_on_a_watchlist(api, alice):
    held = [api.post("/v1/watchlists/fraud/caller-17/takes", content=say(5)).json() for _ in range(2)]
    assert [(each["state"], each["consent"], each["takes"]) for each in held] == [
        ("fraudster", None, n) for n in (1, 2)
    ]
    assert api.post("/v1/identify?watchlist=fraud", content=say(5)).json()["matches"][0]["name"] == "caller-17"
    assert api.post("/v1/watchlists/fraud/alice/takes", content=say(5)).json()["code"] == "not_a_fraudster"


def test_people_are_found_without_their_accents_and_by_their_state(api):
    def found(**query):
        return [each["name"] for each in api.get("/v1/profiles", params=query).json()["items"]]

    names = ["José", "Müller", "Søren Łoś", "कमल", "कोमल", "한글"]
    for name in names:
        api.post("/v1/profiles", json={"name": name, "consent": {"text": "Yes"}}).raise_for_status()
    searches = "jose", "MULLER", "soren los", "कमल", "कोमल", "글"
    assert [found(search=each) for each in searches] == [[name] for name in names]
    api.post("/v1/profiles/Müller/lock")
    assert (found(state="locked"), found(state="enrolled")) == (["Müller"], [])


def test_the_description_lists_each_refusal_by_its_own_status_and_asks_for_names_as_they_are(api):
    reading = api.get("/openapi.json").json()["paths"]["/v1/profiles/{name}"]["get"]
    answers = api.get("/v1/profiles/x", headers={"Authorization": ""}), api.get("/v1/profiles/x")
    assert [each.status_code for each in answers] == [401, 404] and {"401", "404"} <= set(reading["responses"])
    assert reading["parameters"][0]["description"].startswith("Type it here as it is")
