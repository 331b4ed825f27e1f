import io
import json
import logging
import re
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
import soundfile

from sayso.accounts.attempts import logins
from sayso.lists import read_development
from sayso.service.monitoring import JsonFormatter
from tests.accounts.fake import PHRASE, SILENCE, say

CONSENT = {"text": "I agree."}
VERIFY = "/v1/profiles/alice/verify"


def problem(response):
    assert set(response.json()) == {"code", "message"}
    return response.status_code, response.json()["code"]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def key_for(api, *scopes):
    return bearer(api.post("/v1/keys", json={"label": "a key", "scopes": scopes}).json()["secret"])


def calls(api):
    """Every operation, with its path filled in, and the scope that its description names."""
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        for method, about in methods.items():
            scope = re.search(r"Scope: `(\w+)`", about["description"])
            yield method, re.sub(r"{\w+}", "0" * 24, path), scope and scope[1]


@pytest.mark.parametrize("name", ["bob", "a/b?c#d%2F é", "<b>زينب</b>'; --"])
def test_a_profile_from_creation_to_erasure(api, name):
    path, new = f"/v1/profiles/{quote(name, safe='')}", {"name": name, "consent": CONSENT, "phrase": PHRASE}
    created = api.post("/v1/profiles", json=new).json()
    assert (created["name"], created["state"], created["consent"]["text"]) == (name, "enrolling", "I agree.")
    assert problem(api.post("/v1/profiles", json=new)) == (409, "profile_exists")
    assert problem(api.post(f"{path}/takes", content=SILENCE)) == (422, "silence")
    assert problem(api.post(f"{path}/takes", content=say(2, "other words"))) == (422, "wrong_words")
    assert [api.post(f"{path}/takes", content=say(2)).json()["remaining_takes"] for _ in range(3)] == [2, 1, 0]
    assert problem(api.post(f"{path}/takes", content=say(2))) == (409, "already_enrolled")
    result = api.post(f"{path}/verify", content=say(2)).json()
    assert (
        result.items() >= {"decision": "accept", "score": 9.125, "threshold": 2, "far": 0.01, "model": "fake-1"}.items()
    )

    assert api.post(f"{path}/lock").json()["state"] == "locked"
    assert problem(api.post(f"{path}/verify", content=say(2))) == (423, "locked")
    assert api.post(f"{path}/unlock").json()["state"] == "enrolled"
    archive = zipfile.ZipFile(io.BytesIO(api.get(f"{path}/export").content))
    assert archive.namelist() == ["take-1.flac", "take-2.flac", "take-3.flac", "profile.json"]
    assert json.loads(archive.read("profile.json"))["name"] == name
    assert api.post(f"{path}/reset").json()["remaining_takes"] == 3
    assert api.delete(path).json() == {"id": created["id"]}
    assert problem(api.get(path)) == (404, "profile_not_found")
    assert api.get("/v1/events", params={"profile_id": created["id"]}).json()["items"][-1]["action"] == "delete"


def test_pages(api):
    for name in "abcd":
        api.post("/v1/profiles", json={"name": name, "consent": CONSENT})
    first = api.get("/v1/profiles?limit=2").json()
    last = api.get(f"/v1/profiles?limit=2&after={first['next']}").json()
    assert [item["name"] for item in first["items"] + last["items"]] == list("abcd") and last["next"] is None


def test_a_prompted_login(api):
    progress = api.post("/v1/profiles", json={"name": "alice", "consent": CONSENT, "condition": "prompted"}).json()
    while progress["state"] == "enrolling":
        progress = api.post("/v1/profiles/alice/takes", content=say(1, progress["next_text"])).json()
    assert problem(api.post(VERIFY, content=say(1))) == (422, "prompt_required")
    prompt = api.post("/v1/profiles/alice/prompts").json()
    assert api.post(f"{VERIFY}?prompt={prompt['id']}", content=say(1, prompt["text"])).json()["decision"] == "accept"
    assert problem(api.post(f"{VERIFY}?prompt={prompt['id']}", content=say(1))) == (409, "invalid_prompt")


def test_every_call_needs_a_key_with_its_scope(api):
    keys = {scope: key_for(api, scope) for scope in ("verify", "enrol", "identify", "scores", "metrics")}
    everything = list(calls(api))
    assert len(everything) > 30
    for method, path, needed in everything:
        for header in ("", "Bearer sayso_key_wrong"):
            status = api.request(method, path, headers={"Authorization": header}).status_code
            assert status == (200 if path == "/health" else 401), path
        for scope, key in keys.items() if needed else ():
            assert (api.request(method, path, headers=key).status_code == 403) == (scope != needed), (path, scope)


def test_a_verify_key_can_learn_no_score_and_loosen_nothing(api, alice):
    key = key_for(api, "verify", "identify")
    for path in (VERIFY, "/v1/identify"):
        response = api.post(path, content=say(1), headers=key)
        assert response.json()["decision"] == "accept" and "9.125" not in response.text
        assert problem(api.post(f"{path}?far=0.5", content=say(2), headers=key)) == (422, "invalid_far")
    assert (
        api.post(f"{VERIFY}?far=0.001", content=say(1), headers=key_for(api, "verify", "scores")).json()["score"]
        == 9.125
    )
    assert problem(api.post(f"{VERIFY}?far=1e-9", content=say(1))) == (422, "invalid_request")
    assert problem(api.post("/v1/tokens", json={"profile": "alice", "action": "enrol"}, headers=key))[0] == 403


def test_a_token_is_for_one_profile_one_action_and_one_login(api, alice):
    api.post("/v1/profiles", json={"name": "bob", "consent": CONSENT})
    issued = api.post("/v1/tokens", json={"profile": "alice", "action": "verify"}).json()
    token = bearer(issued["secret"])
    for method, path, _ in [
        *calls(api),
        ("post", "/v1/profiles/bob/verify", 0),
        ("post", "/v1/profiles/alice/takes", 0),
    ]:
        if path not in ("/health", "/v1/session"):
            body = {"name": "x", "agreed": True}
            assert problem(api.request(method, path, headers=token, json=body)) == (403, "forbidden"), path
    assert PHRASE not in api.get("/v1/session", headers=token).text
    for speaker, decision in [(2, "reject"), (1, "accept")]:
        assert api.post(VERIFY, content=say(speaker), headers=token).json()["score"] is None
        assert api.get(f"/v1/tokens/{issued['id']}").json()["outcome"] == decision
    assert api.post(VERIFY, content=say(1), headers=token).status_code == 401
    assert api.get(f"/v1/tokens/{issued['id']}", headers=key_for(api, "verify")).status_code == 404


def test_a_token_ends_with_time_its_key_or_a_reset(api, clock):
    api.post("/v1/profiles", json={"name": "bob", "consent": CONSENT, "phrase": PHRASE})
    key = api.post("/v1/keys", json={"label": "web", "scopes": ["enrol"]}).json()
    for end in (
        lambda: setattr(clock, "now", clock.now + 600),
        lambda: api.post("/v1/profiles/bob/reset"),
        lambda: api.delete(f"/v1/keys/{key['id']}"),
    ):
        issued = api.post("/v1/tokens", json={"profile": "bob", "action": "enrol"}, headers=bearer(key["secret"]))
        token = bearer(issued.json()["secret"])
        assert api.post("/v1/profiles/bob/takes", content=say(2), headers=token).status_code == 201
        assert api.get("/v1/session", headers=token).json()["text"] == PHRASE
        assert api.post("/v1/profiles/bob/takes?extend=true", content=say(2), headers=token).status_code == 403
        end()
        assert api.post("/v1/profiles/bob/takes", content=say(2), headers=token).status_code == 401
    assert api.get("/v1/model", headers=bearer(key["secret"])).status_code == 401


def test_guessing_gets_429_with_the_wait(api, alice):
    assert {api.post(VERIFY, content=say(2)).json()["decision"] for _ in range(5)} == {"reject"}
    response = api.post(VERIFY, content=say(1))
    assert (*problem(response), response.headers["Retry-After"]) == (429, "too_many_failures", "30")


def test_watchlists(api, alice):
    assert api.put("/v1/watchlists/known%2Ffraud/alice").status_code == 204
    assert api.get("/v1/watchlists").json() == [{"name": "known/fraud", "size": 1}]
    assert api.get("/v1/watchlists/known%2Ffraud").json()["items"][0]["name"] == "alice"
    found = api.post("/v1/identify", params={"watchlist": "known/fraud"}, content=say(1)).json()
    assert found["matches"] == [{"name": "alice", "state": "enrolled", "score": 9.125}]


def test_only_a_key_that_may_see_scores_learns_who_is_nearest_to_a_stranger(api, alice):
    found, closed = (api.post(f"/v1/identify?closed={each}", content=say(2)).json() for each in ("false", "true"))
    assert (found["decision"], found["matches"], found["candidates"][0]["name"]) == ("reject", [], "alice")
    assert (closed["decision"], closed["matches"][0]["name"]) == ("accept", "alice")
    assert api.post("/v1/identify?closed=true", content=SILENCE).json()["decision"] == "retry"
    key = key_for(api, "identify")
    assert "alice" not in api.post("/v1/identify", content=say(2), headers=key).text
    assert api.post("/v1/identify?closed=true", content=say(2), headers=key).status_code == 403


def test_bad_requests(api, alice, tmp_path):
    (tmp_path / "real.wav").write_bytes(say(1))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{tmp_path}/real.wav\n#EXT-X-ENDLIST\n"
    for body in [
        "",
        "not audio",
        f"{tmp_path}/real.wav",
        playlist,
        f"ffconcat version 1.0\nfile {tmp_path}/real.wav\n",
    ]:
        assert problem(api.post(VERIFY, content=body)) == (422, "invalid_audio")
    long = io.BytesIO()
    soundfile.write(long, np.zeros(301 * 8000, np.int16), 8000, format="FLAC")
    assert problem(api.post(VERIFY, content=long.getvalue())) == (413, "audio_too_long")
    assert problem(api.post(VERIFY, content=bytes(25_000_001))) == (413, "too_large")
    assert problem(api.post(VERIFY, content=iter([bytes(25_000_001)]))) == (413, "too_large")
    assert problem(api.post(VERIFY, files={"audio": say(1)})) == (415, "not_multipart")
    assert problem(api.post("/v1/profiles", json={"name": "x" * 70_000})) == (413, "too_large")
    for new in ({"name": "bob"}, {"name": "bob", "consent": CONSENT, "phrse": "typo"}):
        assert problem(api.post("/v1/profiles", json=new)) == (422, "invalid_request")
    tomorrow = {"name": "bob", "consent": CONSENT | {"given_at": "2999-01-01T00:00:00Z"}}
    assert problem(api.post("/v1/profiles", json=tomorrow)) == (422, "invalid_consent")
    assert problem(api.get("/v1/profiles/%ff")) == (422, "invalid_request")
    assert problem(api.get("/v1/nothing")) == (404, "not_found")
    assert problem(api.put("/v1/profiles")) == (405, "method_not_allowed")
    assert api.post(f"{VERIFY}?format=s16le:8000", content=say(1)[44:]).json()["decision"] == "accept"


@pytest.mark.parametrize("limit", ["max_uploads", "max_requests"])
def test_overload_is_answered_and_not_queued(connect, alice, monkeypatch, limit):
    api, login, arrived, release = (
        connect(threads=2, **{limit: 2}),
        logins.login,
        threading.Semaphore(0),
        threading.Event(),
    )

    def slow(*arguments, **options):
        arrived.release()
        release.wait(30)
        return login(*arguments, **options)

    monkeypatch.setattr(logins, "login", slow)
    with ThreadPoolExecutor(2) as pool:
        token = bearer(api.post("/v1/tokens", json={"profile": "alice", "action": "verify"}).json()["secret"])
        admitted = [pool.submit(api.post, VERIFY, content=say(1), headers=token)]
        assert arrived.acquire(timeout=30)
        assert problem(api.post(VERIFY, content=say(1), headers=token)) == (429, "one_at_a_time")
        admitted.append(pool.submit(api.post, VERIFY, content=say(1)))
        assert arrived.acquire(timeout=30)
        refused = api.post(VERIFY, content=say(1))
        release.set()
    assert (*problem(refused), refused.headers["Retry-After"]) == (503, "overloaded", "1")
    assert [each.result().status_code for each in admitted] == [200, 200]
    assert api.post(VERIFY, content=say(1)).status_code == 200


def test_logs_and_metrics_count_and_name_nobody(api, alice, caplog, monkeypatch):
    with caplog.at_level(logging.INFO, "sayso"):
        api.post(VERIFY, content=say(1))
        monkeypatch.setattr(logins, "login", lambda *_, **__: 1 / 0)
        assert problem(api.post(VERIFY, content=say(1))) == (500, "internal_error")
    lines = [JsonFormatter().format(record) for record in caplog.records if record.name.startswith("sayso")]
    first, failure, _ = map(json.loads, lines)
    assert (first["route"], first["status"], first["decision"]) == ("POST /v1/profiles/{name}/verify", 200, "accept")
    assert "ZeroDivisionError" in failure["exception"]
    metrics = api.get("/metrics").text
    assert 'sayso_decisions_total{call="verify",decision="accept",reason=""} 1.0' in metrics
    assert not re.search(r"alice|garden|sayso_key|\b9\.125\b(?!\+)", "".join(lines) + metrics)


def test_a_collection_becomes_a_development_list(api, tmp_path):
    phrase = "=Open, the gate!"
    api.post("/v1/collections", json={"name": "team", "phrase": phrase})
    old, link = (bearer(api.post("/v1/collections/team/link").json()["secret"]) for _ in range(2))
    assert api.get("/v1/session", headers=old).status_code == 401
    assert api.post("/v1/session/speakers", json={"name": "x", "agreed": False}, headers=link).status_code == 422
    for name, speaker in [("@ann", 1), ("../bo", 2), ("@ann", 1), ("gone", 3)]:
        joined = api.post("/v1/session/speakers", json={"name": name, "agreed": True}, headers=link)
        token = bearer(joined.json()["secret"])
        answers = [api.post("/v1/session/takes", content=say(speaker, phrase), headers=token) for _ in range(4)]
        assert [answer.status_code for answer in answers] == [201, 201, 201, 409]
    api.delete("/v1/collections/team/speakers/gone")
    assert api.get("/v1/profiles").json()["items"] == []
    assert api.post("/v1/identify", content=say(1)).json()["searched"] == 0
    assert [(each["speakers"], each["takes"]) for each in api.get("/v1/collections").json()] == [(2, 9)]

    zipfile.ZipFile(io.BytesIO(api.get("/v1/collections/team/export").content)).extractall(tmp_path / "set")
    recordings = read_development(tmp_path / "set/dev.csv")
    assert [len({getattr(each, column) for each in recordings}) for column in ("speaker", "session", "clip")] == [
        2,
        3,
        9,
    ]
    assert not re.search("[=@]", (tmp_path / "set/dev.csv").read_text())
    assert [each["name"] for each in json.loads((tmp_path / "set/consents.json").read_text()).values()] == [
        "@ann",
        "../bo",
    ]
    assert api.delete("/v1/collections/team").status_code == 204
    assert api.get("/v1/session", headers=link).status_code == 401
