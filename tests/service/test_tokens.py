"""What tokens can do and how they end, as an application's server sees it."""

import io
from functools import partial

import av
import numpy as np
import psutil
import pytest

from sayso import accounts
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import profiles, takes
from sayso.accounts.people.profiles import Details
from sayso.audio import load
from sayso.errors import SaysoError
from sayso.service import settings
from tests.accounts.fake import PHRASE, say
from tests.accounts.fixtures import at_once, refusal
from tests.service.running import until
from tests.service.test_api import CONSENT, VERIFY, bearer, key_for, problem
from tests.service.test_processes import begin_upload

SITE = "https://app.example.com"


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, new_location):
    return new_location(request.param)


only_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def issue(api, profile="alice", action="verify", **more):
    """The token's address, and its header."""
    issued = api.post("/v1/tokens", json={"profile": profile, "action": action, **more}).raise_for_status().json()
    return f"/v1/tokens/{issued['id']}", bearer(issued["secret"])


def test_a_login_is_redeemed_exactly_once(api, alice):
    path, token = issue(api)
    assert problem(api.post(f"{path}/redeem")) == (409, "not_finished")
    api.post(VERIFY, content=say(2), headers=token)
    assert problem(api.post(f"{path}/redeem")) == (409, "not_finished")
    api.post(VERIFY, content=say(1), headers=token)
    assert problem(api.post(f"{path}/redeem", headers=key_for(api, "verify"))) == (404, "token_not_found")
    assert api.post(f"{path}/redeem", headers=token).status_code == 401
    answers = [each.json() for each in at_once([partial(api.post, f"{path}/redeem")] * 8)]
    assert sorted(each.get("code") or each["profile"] for each in answers) == ["alice"] + ["already_redeemed"] * 7
    assert api.get(path).json()["outcome"] == "accept" and api.get(path).json()["redeemed_at"]


@only_sqlite
def test_an_accept_is_not_redeemed_late_or_after_a_lock(api, alice, clock):
    (prompt, first), (late, second), (locked, third) = issue(api), issue(api), issue(api)
    clock.now += 599
    for token in (first, second, third):
        api.post(VERIFY, content=say(1), headers=token)
    clock.now += 5
    assert api.post(f"{prompt}/redeem").json()["outcome"] == "accept"
    api.post("/v1/profiles/alice/lock")
    assert problem(api.post(f"{locked}/redeem")) == (423, "locked")
    clock.now += 120
    assert problem(api.post(f"{late}/redeem")) == (409, "token_expired")


def test_an_enrolment_and_an_expiry_are_outcomes(api, clock):
    api.post("/v1/profiles", json={"name": "bob", "consent": CONSENT, "phrase": PHRASE})
    abandoned, _ = issue(api, "bob", "enrol")
    clock.now += 601
    path, token = issue(api, "bob", "enrol")
    for _ in range(3):
        assert api.get(path).json()["outcome"] is None
        api.post("/v1/profiles/bob/takes", content=say(2), headers=token)
    assert [api.get(each).json()["outcome"] for each in (abandoned, path)] == ["expired", "enrolled"]
    assert problem(api.delete("/v1/session/takes", headers=token)) == (409, "already_enrolled")
    assert problem(api.post(f"{path}/redeem")) == (409, "other_action")
    assert problem(api.post(f"{abandoned}/redeem?action=enrol")) == (409, "token_expired")
    assert api.post(f"{path}/redeem?action=enrol").json()["profile"] == "bob"
    again = {"name": "bob", "consent": CONSENT, "phrase": "a thief's phrase"}
    assert problem(api.post("/v1/profiles?restart=true", json=again)) == (409, "already_enrolled")


@only_sqlite
def test_only_a_token_that_gave_a_take_has_enrolled(api):
    api.post("/v1/profiles", json={"name": "bob", "consent": CONSENT, "phrase": PHRASE})
    (unopened, idle), (outvoted, thief), (used, token) = (issue(api, "bob", "enrol") for _ in range(3))
    api.post("/v1/profiles/bob/takes", content=say(5), headers=thief)
    for _ in range(3):
        api.post("/v1/profiles/bob/takes", content=say(2), headers=token)
    assert [api.get(each).json()["outcome"] for each in (unopened, outvoted, used)] == [None, None, "enrolled"]
    assert problem(api.post(f"{unopened}/redeem?action=enrol")) == (409, "not_finished")
    session = api.get("/v1/session", headers=idle).json()
    assert (session["complete"], session["blocked"]) == (False, "already_enrolled")


@only_sqlite
def test_a_link_that_is_redeemed_or_withdrawn_tells_nobody_anything(api, alice):
    (redeemed, first), (withdrawn, second) = issue(api), issue(api)
    for token in (first, second):
        api.post(VERIFY, content=say(1), headers=token)
        assert api.get("/v1/session", headers=token).json()["complete"]
    api.post(f"{redeemed}/redeem").raise_for_status()
    assert problem(api.get("/v1/session", headers=first)) == (401, "token_used")
    for step in ("lock", "unlock"):
        api.post(f"/v1/profiles/alice/{step}")
        assert api.get(withdrawn).json()["outcome"] == "expired" and api.post(f"{withdrawn}/redeem").is_client_error
        assert problem(api.get("/v1/session", headers=second)) == (401, "token_used")


@only_sqlite
def test_a_token_keeps_its_rate_and_only_the_operator_can_allow_a_looser_one(connect, alice):
    def rate(api, query="", **more):
        answer = api.post(VERIFY + query, content=say(1), **more).json()
        return answer.get("code") or answer["far"]

    api = connect()
    assert rate(api, headers=issue(api, far=0.001)[1]) == 0.001
    assert rate(api, "?far=0.005", headers=issue(api, far=0.001)[1]) == rate(api, "?far=0.02") == "invalid_far"
    assert rate(api, "?far=5e-324") == "invalid_request"
    api = connect(max_far=0.02)
    assert [rate(api, query) for query in ("", "?far=0.02", "?far=0.03")] == [0.01, 0.02, "invalid_far"]
    assert rate(api, headers=issue(api, far=0.02)[1]) == 0.02
    assert rate(api, "?far=0.02", headers=issue(api)[1]) == "invalid_far"


@only_sqlite
def test_a_profiles_tokens_share_a_prompt_and_keys_do_not(api, store, model, clock):
    texts = model.enrolment_prompts()
    accounts.enrol(store, model, "alice", [say(1, text) for text in texts], texts)

    def draw(headers=None):
        return api.post("/v1/profiles/alice/prompts", headers=headers).json()["id"]

    by_keys, by_tokens = {draw(), draw()}, {draw(issue(api)[1]) for _ in range(12)}
    assert (len(by_keys), len(by_tokens), by_keys & by_tokens) == (2, 1, set())
    clock.now += 101
    assert draw(issue(api)[1]) not in by_tokens


@only_sqlite
def test_only_listed_origins_are_let_in_or_returned_to(connect, alice):
    api = connect(origins=" HTTPS://App.Example.com:443/, http://bücher.example:3000")
    strangers = ["https://app.example.com.evil.example", "http://app.example.com", "https://app.example.com:8443"]
    for origin in [SITE, "http://xn--bcher-kva.example:3000", *strangers]:
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST", "Authorization": ""}
        allowed = [
            api.request(method, VERIFY, headers=asking).headers.get("Access-Control-Allow-Origin")
            for method in ("OPTIONS", "POST")
        ]
        assert allowed == [None if origin in strangers else origin] * 2
    for address in [*strangers, f"{SITE}@evil.example", "https://evil.example\\@app.example.com", "javascript:1", "/"]:
        assert (
            api.post("/v1/tokens", json={"profile": "alice", "action": "verify", "return_to": address}).status_code
            == 422
        )
    _, token = issue(api, return_to=f"{SITE}/back?user=alice")
    assert api.get("/v1/session", headers=token).json()["return_to"] == f"{SITE}/back?user=alice"


@pytest.mark.parametrize("wrong", ["*", "null", "app.example.com", "https://*.example.com", f"{SITE}/login"])
def test_what_is_no_origin_stops_the_service_starting(wrong):
    with pytest.raises(SaysoError, match=r"SAYSO_ORIGINS.*is not an origin"):
        settings.read(origins=f"{SITE},{wrong}")


def test_starting_a_session_again_spares_the_speakers_others(store, model):
    collection = collecting.create(store, "team", PHRASE)
    invitation, _ = collecting.invite(store, collection)
    first, second = (collecting.join(store, invitation, "Ann")[0] for _ in range(2))
    for session in (first, second, first, second, second):
        collecting.contribute(store, model, session, say(1))
    assert refusal(collecting.start_again, store, second) == "session_complete"
    collecting.start_again(store, first)
    assert collecting.contribute(store, model, first, say(1)) == 2
    (ann,) = collecting.contributors(store, collection)
    assert [take.session for take in takes.kept(store, ann)] == [second.id] * 3 + [first.id] and ann.takes == 4


@only_sqlite
def test_a_withdrawal_erases_every_spelling_that_an_older_store_holds(api, store):
    collection = collecting.create(store, "team", PHRASE)
    with store.database.writing() as connection:
        for name in ("ann lee", "Ann  Lee", "Bo"):
            profiles.insert(store, connection, Details(name, "global", (PHRASE,), None), collection.id)
    assert api.delete("/v1/collections/team/speakers/ANN%20LEE").status_code == 200
    assert [each["name"] for each in api.get("/v1/collections/team/speakers").json()] == ["Bo"]
    assert problem(api.delete("/v1/collections/team/speakers/ann%20lee")) == (404, "profile_not_found")


def as_safari_records(source):
    """AAC at 48 kHz in fragmented MP4, whose header states no length."""
    file, samples = io.BytesIO(), load(source, 48000).samples.astype(np.float32)
    options = {"movflags": "empty_moov+default_base_moof", "frag_duration": "1000000"}
    with av.open(file, "w", format="mp4", options=options) as container:
        stream = container.add_stream("aac", rate=48000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([samples, samples]), format="fltp", layout="stereo")
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert file.getvalue().count(b"moof") > 1
    return file.getvalue()


def test_mp4_uploads_and_a_killed_workers_count(serve, voices):
    """Both need the real service, which is slow to start."""
    (phrase, owner, stranger), server = voices, serve("--workers", 2)
    api = server.api

    def send(path, take, token):
        return api.post(path, content=as_safari_records(take), headers=token | {"Content-Type": "audio/mp4"}).json()

    api.post("/v1/profiles", json={"name": "alice", "consent": CONSENT, "phrase": phrase})
    _, token = issue(api, action="enrol")
    assert [send("/v1/profiles/alice/takes", take, token)["takes"] for take in owner[:3]] == [1, 2, 3]
    _, token = issue(api)
    assert [send(VERIFY, take, token)["decision"] for take in (stranger[0], owner[3])] == ["reject", "accept"]

    def uploads_are(count):
        return f"sayso_uploads {count}.0" in api.get("/metrics", headers={"Connection": "close"}).text

    with begin_upload(server, VERIFY, 1000) as upload:
        until(lambda: uploads_are(1))
        for worker in psutil.Process(server.process.pid).children():
            if upload.getsockname() in [each.raddr for each in worker.net_connections()]:
                worker.kill()
        until(lambda: uploads_are(0))
    assert 'decision="accept",reason=""} 1.0' in api.get("/metrics").text
