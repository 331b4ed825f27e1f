"""The three protocols over real sockets, to two workers. Samples are encoded by FFmpeg."""

import base64
import json
import os
import re
import signal
import socket
import time
import uuid
from contextlib import contextmanager

import av
import pytest
import soundfile
import soxr
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from sayso import accounts
from sayso.service import connections
from tests.callers import ENROLLED, RATE
from tests.service.running import Server, in_thread, listening
from tests.service.running import until as wait_for

STREAM = {"streamSid": "MZ" + "0" * 32}
CALL = {"accountSid": "AC" + "0" * 32, "callSid": "CA" + "0" * 32}


@pytest.fixture(scope="module")
def server(tmp_path_factory, talk, bundled):
    folder = tmp_path_factory.mktemp("calls")
    with accounts.open_store(folder / "sayso.db", key_file=folder / "keys") as store:
        accounts.enrol(store, bundled, "theo", [(talk("theo", [take]), RATE) for take in ENROLLED])
    running = Server(folder, "--model", "bundled", "--workers", 2, "--audiosocket-port", 0)
    yield running
    running.kill()


def encoded(samples, codec, rate=RATE):
    """Frames of 20 ms."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.sample_rate, encoder.format, encoder.layout = rate, "s16", "mono"
    frame = av.AudioFrame.from_ndarray((soxr.resample(samples, RATE, rate)[None] * 32767).astype("<i2"), "s16", "mono")
    frame.sample_rate = rate
    data, size = b"".join(map(bytes, encoder.encode(frame))), rate // 50 * (2 if "16" in codec else 1)
    return [data[start : start + size] for start in range(0, len(data), size)]


def opened(server):
    return server.api.post("/v1/calls", json={"profile": "theo"}).raise_for_status().json()


def until(server, call, **wanted):
    with server.api.stream("GET", f"/v1/calls/{call['id']}/events") as events:
        for line in events.iter_lines():
            if line.startswith("data: ") and wanted.items() <= (now := json.loads(line[6:])).items():
                return now
    pytest.fail(f"it ended as {now}")


def ended(server, call):
    now = until(server, call, state="ended")
    return now["reason"] or now["decision"], now["ending"]


def websocket(server, path):
    return connect(f"ws{server.url[4:]}/v1/sockets/{path}", proxy=None, max_queue=None)


@contextmanager
def twilio(server, secret):
    """It gives a function that sends an event."""
    with websocket(server, "twilio") as line:
        numbers = map(str, range(1, 10**6))

        def send(event, **body):
            line.send(json.dumps({"event": event, "sequenceNumber": next(numbers), event: body, **STREAM}))

        line.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
        coding = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
        given = {"tracks": ["inbound", "outbound"], "customParameters": {"secret": secret}}
        send("start", **STREAM, **CALL, **given, mediaFormat=coding)
        yield send
        with pytest.raises(ConnectionClosed):  # With nothing sent before.
            line.recv(30)


def asterisk(server, secret):
    host, port = re.search(r"AudioSocket on (.*):(\d+)", server.printed).groups()
    assert host == "127.0.0.1"
    line = socket.create_connection((host, int(port)), 30)
    line.sendall(b"\x01\x00\x10" + uuid.UUID(secret).bytes)
    return line


def packets(samples, kind=0x10, rate=RATE):
    return b"".join(bytes([kind]) + len(each).to_bytes(2) + each for each in encoded(samples, "pcm_s16le", rate))


@pytest.mark.parametrize(("caller", "agent", "expected"), [("george", "theo", "reject"), ("theo", "george", "accept")])
def test_twilio_hears_only_the_callers_track(server, talk, caller, agent, expected):
    call, tracks = opened(server), [encoded(talk(who, [0]), "pcm_mulaw") for who in (caller, agent)]
    with twilio(server, call["secret"]) as send:
        send("dtmf", track="inbound_track", digit="1")
        send("mark", name="greeting")
        for chunk, frames in enumerate(zip(*tracks, strict=False)):
            for track, frame in zip(("inbound", "outbound"), frames, strict=True):
                payload = base64.b64encode(frame).decode()
                send("media", track=track, chunk=str(chunk + 1), timestamp=str(20 * chunk), payload=payload)
        send("stop", **CALL)
    assert until(server, call, ending="hung_up")["decision"] == expected


def test_twilio_with_a_wrong_secret_or_payload(server):
    call = opened(server)
    with twilio(server, str(uuid.uuid4())):
        pass
    with twilio(server, call["secret"]) as send:
        send("media", track="inbound", chunk="1", timestamp="0", payload="no+Jh…")
    assert ended(server, call) == ("malformed", "malformed")


@pytest.mark.parametrize(
    ("take", "kind", "rate", "last", "expected"),
    [
        (1, 0x10, 8000, b"\x00\x00\x00", ("accept", "hung_up")),
        (2, 0x12, 16000, b"", ("accept", "hung_up")),
        (3, 0x10, 8000, b"\x10\x01\x40\x00", ("dropped", "dropped")),
        (4, 0x10, 8000, b"\xff\x00\x01\x02", ("dropped", "dropped")),
        (5, 0x10, 8000, b"\x12\x00\x02\x00\x00", ("malformed", "malformed")),
        (6, 0x10, 8000, b"\x42\x00\x00", ("malformed", "malformed")),
    ],
)
def test_audiosocket(server, talk, take, kind, rate, last, expected):
    call = opened(server)
    with asterisk(server, call["secret"]) as line:
        line.sendall(b"\x03\x00\x015" + packets(talk("theo", [take]), kind, rate) + last)
        line.shutdown(socket.SHUT_WR)
        assert line.recv(9) == b"\x00\x00\x00"
    assert ended(server, call) == expected
    with asterisk(server, call["secret"]) as again:
        assert again.recv(9) == b"\x00\x00\x00"


def test_a_plain_socket_takes_a_law_and_limits_its_frames(server, talk):
    call = opened(server)
    with websocket(server, "audio") as line:
        line.send(json.dumps({"secret": call["secret"], "format": "alaw"}))
        for frame in encoded(talk("theo", [7]), "pcm_alaw"):
            line.send(frame)
        until(server, call, decision="accept")
        line.send(bytes(70_000))
        assert ended(server, call) == ("malformed", "malformed")


def test_audio_before_the_secret_is_refused_and_a_secret_in_the_address_is_not_logged(server):
    with websocket(server, "audio") as line:
        line.send(bytes(320))
        assert json.loads(line.recv(30))["code"] == "malformed"
    with pytest.raises(InvalidStatus):
        websocket(server, "audio?secret=hush")
    assert not re.search("hush|theo|exception", server.log.read_text())


def test_the_command_shows_the_decision_forming(server, talk, command, tmp_path):
    soundfile.write(path := tmp_path / "call.wav", talk("theo", [8])[: 4 * RATE], RATE)
    began, done = time.monotonic(), command("call", "theo", path, "--url", server.url, "--key", server.key)
    first, *_, decided, last = done.stdout.splitlines()
    assert done.returncode == 0 and time.monotonic() - began > 4
    assert "listening" in first and "accept" in decided and "score" in decided and last == "accept"
    for arguments, cause in ((["nobody", path, "--key", server.key], "no profile"), (["theo", path], "API key")):
        done = command("call", *arguments, "--url", server.url)
        assert done.returncode == 2 and cause in done.stderr


def test_a_killed_worker_takes_back_the_accept_and_the_next_call_works(server, talk):
    def workers():
        return re.findall(r"Started server process \[(\d+)\]", server.log.read_text())

    def started(count):
        return server.log.read_text().count("Application startup complete") >= count

    wait_for(lambda: started(2), 300)
    call = opened(server)
    with asterisk(server, call["secret"]) as line:
        line.sendall(packets(talk("theo", [9])))
        until(server, call, decision="accept")
        for pid in workers():
            os.kill(int(pid), signal.SIGKILL)
        wait_for(lambda: started(4), 300)  # On a busy machine, their successors take longer than a request waits.
        assert ended(server, call) == ("lost", "lost")
    call = opened(server)
    with asterisk(server, call["secret"]) as line:
        line.sendall(packets(talk("theo", [10])))
        with server.api.stream("GET", f"/v1/calls/{call['id']}/events") as events:
            sent = (json.loads(each[6:]) for each in events.iter_lines() if each.startswith("data: "))
            next(each for each in sent if each["decision"] == "accept")
            server.process.terminate()
            assert [each["reason"] for each in sent][-1] == "stopped"
        assert line.recv(9) == b"\x00\x00\x00" and server.process.wait(120) == 0
    assert "timeout graceful shutdown exceeded" not in server.log.read_text()


def test_a_busy_worker_reads_several_frames_at_once_and_loses_none(monkeypatch):
    class Counting(connections.Socket):
        def data_received(self, data):
            reads.append(data)
            super().data_received(data)

    async def collect(scope, receive, send):
        await receive()
        await send({"type": "websocket.accept"})
        await send({"type": "websocket.send", "bytes": b"".join([(await receive())["bytes"] for _ in frames])})

    monkeypatch.setattr(connections, "_FEW", 0)
    monkeypatch.setattr(connections, "_GATHER_EACH", 1)
    reads, frames, listener = [], [bytes([n]) * 320 for n in range(40)], listening()
    url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
    with in_thread(collect, listener, ws=Counting, lifespan="off"), connect(url, proxy=None) as line:
        for frame in frames:
            line.send(frame)
            time.sleep(0.005)
        assert line.recv(30) == b"".join(frames)
    assert len(reads) < len(frames) / 2
