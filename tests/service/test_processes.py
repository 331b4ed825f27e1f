"""The real service, with the bundled model and real speech: several workers, signals and crashes."""

import itertools
import json
import multiprocessing
import random
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx2
import pytest
from sqlalchemy import func, select
from threadpoolctl import threadpool_limits

import sayso.verifier
from sayso import accounts
from sayso.accounts.people import access, profiles, takes, voiceprints
from sayso.accounts.storage import schema
from sayso.lists import read_enrolment, read_trials
from sayso.storage import digest
from tests.accounts.fixtures import at_once
from tests.service import forked

CONSENT = {"text": "I agree."}


def begin_upload(server, path, size):
    """A connection on which a request's headers are sent, and its body is not."""
    connection = socket.create_connection(("127.0.0.1", httpx2.URL(server.url).port), timeout=30)
    head = f"POST {path} HTTP/1.1\r\nHost: sayso\r\nAuthorization: Bearer {server.key}\r\nContent-Length: {size}\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    return connection


def test_limits_shutdown_and_restart(serve, voices, cli, tmp_path, key_file, monkeypatch):
    phrase, owner, stranger = voices
    monkeypatch.setenv("SAYSO_UPLOAD_SECONDS", "2")
    server, verify = serve(), "/v1/profiles/alice/verify"
    assert server.url.startswith("http://127.0.0.1:")
    assert cli("enrol", "alice", *owner[:3], "--text", phrase, "--store", tmp_path / "sayso.db").returncode == 0
    busy = cli("serve", "--port", httpx2.URL(server.url).port)
    assert busy.returncode == 2 and "cannot listen" in busy.stderr

    with begin_upload(server, verify, 10**10) as huge, begin_upload(server, verify, 10) as stalled:
        assert huge.recv(12) == b"HTTP/1.1 413"
        assert b"HTTP/1.1 408" in stalled.makefile("rb").read()
    audio = owner[3].read_bytes()
    with begin_upload(server, verify, len(audio)) as upload:
        assert upload.recv(1000).startswith(b"HTTP/1.1 100")
        server.process.send_signal(signal.SIGTERM)
        time.sleep(0.3)
        upload.sendall(audio)
        assert b'"decision":"accept"' in upload.makefile("rb").read()
    assert server.process.wait(30) == 0
    assert {json.loads(line)["level"] for line in server.log.read_text().splitlines()} == {"info"}

    again = serve(key=server.key)
    assert "sayso_key_" not in again.printed
    reasons = [again.api.post(verify, content=take.read_bytes()).json()["reason"] for take in (owner[3], owner[4])]
    assert reasons == ["replay", None]
    assert again.api.post(verify, content=stranger[0].read_bytes()).json()["decision"] == "reject"


def test_two_workers_on_postgresql_judge_a_prompt_once_and_share_the_count(serve, new_location, speech, key_file):
    location, folder = new_location("postgresql"), speech("fsdd-prompted")
    server = serve("--store", location, "--workers", 2)
    enrolment = next(iter(read_enrolment(folder / "enrol.csv").values()))
    with accounts.open_store(location) as store:
        clips, texts = [take.clip for take in enrolment], [take.text for take in enrolment]
        accounts.enrol(store, sayso.verifier.load(), "alice", clips, texts)
    recordings = [test.clip.source.read_bytes() for test in read_trials(folder / "trials-matched.csv").tests[:20]]

    def attempts(prompts):
        posts = [partial(server.api.post, f"/v1/profiles/alice/verify?prompt={prompt['id']}") for prompt in prompts]
        answers = at_once([partial(post, content=audio) for post, audio in zip(posts, recordings, strict=False)])
        return Counter(answer.json().get("code") or answer.json()["decision"] for answer in answers)

    def draw():
        return server.api.post("/v1/profiles/alice/prompts").json()

    assert attempts([draw()] * 20) == {"reject": 1, "invalid_prompt": 19}  # The recordings say other digits.
    assert attempts([draw() for _ in range(10)]) == {"reject": 4, "too_many_failures": 6}
    counts = [
        line.split()[-1] for line in server.api.get("/metrics").text.splitlines() if "sayso_decisions_total{" in line
    ]
    assert sum(map(float, counts)) == 5
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(30) == 0


@pytest.mark.parametrize(("kind", "kills"), [("sqlite", 20), ("postgresql", 3)])
def test_kill_9_loses_no_acknowledged_take_and_leaves_none_half_written(
    new_location, key_file, voices, tmp_path, kind, kills
):
    phrase, owner, _ = voices
    location, numbers, rng, acknowledged = new_location(kind), itertools.count(), random.Random(0), {}
    with accounts.open_store(location) as store:
        headers = {"Authorization": f"Bearer {access.first_key(store)}"}
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "sayso.service.server"])

    def enrol_until_killed(api, under_way):
        with suppress(httpx2.TransportError):
            for name in map(str, numbers):
                api.post("/v1/profiles", json={"name": name, "consent": CONSENT, "phrase": phrase}).raise_for_status()
                acknowledged[name] = 0
                for take in owner[:3]:
                    api.post(f"/v1/profiles/{name}/takes", content=take.read_bytes()).raise_for_status()
                    acknowledged[name] += 1
                    if acknowledged[name] >= 2 and 3 in acknowledged.values():
                        under_way.set()

    for _ in range(kills):
        (ours, theirs), under_way = context.Pipe(), threading.Event()
        process = context.Process(target=forked.serve, args=(location, key_file, tmp_path / "log", theirs))
        process.start()
        theirs.close()
        url = next(line for line in iter(ours.recv, None) if line.startswith("Serving")).split()[-1]
        with (
            httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api,
            ThreadPoolExecutor() as pool,
        ):
            streams = [pool.submit(enrol_until_killed, api, under_way) for _ in range(2)]
            under_way.wait(30)
            time.sleep(rng.uniform(0, 0.3))
            process.kill()
            process.join()
        assert [stream.result() for stream in streams] == [None, None] and process.exitcode == -signal.SIGKILL

    model = sayso.verifier.load()
    with threadpool_limits(1):  # As in the service: BLAS rounds differently on more threads.
        expected = digest(model.enrol(owner[:3], phrase).compact())
    with accounts.open_store(location) as store:
        found = {profile.name: profile for profile in profiles.every(store)}
        assert acknowledged.keys() <= found.keys() and any(profile.complete for profile in found.values())
        for name, profile in found.items():
            assert 0 <= profile.takes - acknowledged.get(name, 0) <= 1
            assert len(list(takes.kept(store, profile))) == profile.takes == profile.heard
            assert (
                voiceprints.models_of(store, profile)
                == [model.id] * (profile.takes == 3)
                == [model.id] * profile.complete
            )
            assert not profile.complete or digest(voiceprints.get(store, model, profile)) == expected
        with store.database.reading() as connection:
            fingerprints = connection.scalar(select(func.count()).select_from(schema.fingerprints))
    assert fingerprints == sum(profile.takes for profile in found.values())
    print(
        f"{kills} kills: {sum(acknowledged.values())} takes acknowledged, {fingerprints} stored, {len(found)} profiles"
    )
