"""Verifying a stored person inside a voice agent's own process."""

import ast
import asyncio
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import soxr

from sayso import SaysoError, accounts
from sayso.accounts.calls import local, records
from sayso.accounts.people import profiles
from tests.callers import RATE
from tests.service.calls.calling import backup, events, hold_george_as_a_fraudster, kind, location  # noqa: F401

ROOT = Path(__file__).parents[2]


def frames_of(samples, rate=RATE):
    """Return 20 ms frames of PCM."""
    data = (soxr.resample(samples, RATE, rate) * 32767).astype("<i2").tobytes()
    return [data[start : start + rate // 25] for start in range(0, len(data), rate // 25)]


async def say(call, samples):
    return await call.feed(b"".join(frames_of(np.pad(samples, (0, 7 * RATE)))))


async def until(call, reason):
    async with asyncio.timeout(60):
        while (status := await call.feed(b"")).reason != reason:
            await asyncio.sleep(0.01)
    return status


@pytest.fixture
def during(store, bundled, monkeypatch):
    """Return a function that holds a conversation in a call which claims to be Theo, and gives the final status."""
    monkeypatch.setattr(local, "TICK_SECONDS", 0.02)

    async def called(conversation, **options):
        async with accounts.listen(store, bundled, "theo", RATE, **options) as call:
            await conversation(call)
        return await call.status()

    return lambda conversation, **options: asyncio.run(called(conversation, **options))


def test_the_manuals_five_lines_verify_a_caller(store, bundled, talk):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/voice-agents.md").read_text("utf-8"), re.DOTALL)[1]
    program = compile(code.replace("alice", "theo"), "manual", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    async def frames():
        for frame in frames_of(talk("theo", [0, 1]), 16000):
            yield frame

    names = {"accounts": accounts, "store": store, "model": bundled, "frames": frames()}
    asyncio.run(eval(program, names))
    assert len(code.splitlines()) == 5 and names["status"].verified
    assert events(store) == ["accept"]


def test_a_recording_of_an_earlier_call_is_a_replay(during, talk):
    first, second = (during(lambda call: say(call, talk("theo", [0]))) for _ in range(2))
    assert first.verified and (second.verified, second.reason) == (False, "replay")


def test_a_stranger_is_counted_until_the_person_must_wait(during, store, talk):
    for take in range(store.policy.failures_before_wait):
        assert during(lambda call, take=take: say(call, talk("george", [take]))).decision == "reject"
    with pytest.raises(accounts.AccountError) as refusal:
        during(lambda call: say(call, talk("theo", [0])))
    assert refusal.value.code == "too_many_failures"


def test_a_rejected_caller_can_try_again_and_a_lock_withdraws_the_accept(during, store, talk):
    async def conversation(call):
        for take in range(20):
            if (status := await say(call, talk("george", [take]))).reason != "listening":
                break
        assert status.decision == "reject"
        assert (await call.try_again()).reason == "listening"
        assert (await say(call, talk("theo", range(2)))).verified
        with pytest.raises(accounts.AccountError):
            await call.try_again()
        assert (await call.status(far=0.002)).far == 0.002
        profiles.lock(store, "theo")
        assert (await call.status()).reason == "locked"
        assert not (await until(call, "locked")).verified

    assert not during(conversation).verified


def test_a_gap_in_the_audio_withdraws_the_accept_until_the_caller_speaks(during, talk, clock):
    async def conversation(call):
        assert (await say(call, talk("theo", [0]))).verified
        clock.now += 5
        assert not (await until(call, "on_hold")).verified
        assert (await say(call, talk("theo", [1, 2]))).verified

    assert during(conversation, hold_seconds=5).verified


def test_a_voice_on_a_watchlist_is_not_verified(during, store, bundled, talk):
    hold_george_as_a_fraudster(store, bundled, talk)
    status = during(lambda call: say(call, talk("george", [0, 1])), watchlists=["fraud"])
    assert status.matches == [("fraud", "george")] and events(store) == ["watchlist_match"]
    assert not local.Status("accept", None, "", 0.01, 2, status.matches, None).verified


def test_a_cancelled_call_is_recorded_and_takes_back_its_accept(during, store, talk):
    async def conversation(call):
        assert (await say(call, talk("theo", [0]))).verified
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    with pytest.raises(asyncio.CancelledError):
        during(conversation)
    assert events(store) == ["dropped"]


def test_no_accept_outlasts_a_failure_of_the_store(during, talk, monkeypatch):
    def away(*_):
        raise accounts.StoreError("the store is away")

    async def conversation(call):
        assert (await say(call, talk("theo", [0]))).verified
        monkeypatch.setattr(records, "keep_alive", away)
        for reading in (until(call, "nothing"), call.status()):
            with pytest.raises(accounts.StoreError):
                await reading

    assert during(conversation).reason == "failed"


def test_bad_arguments_are_refused_in_words(during, store, bundled):
    with pytest.raises(SaysoError, match="16-bit PCM, not ndarray"):
        during(lambda call: call.feed(np.zeros(160)))
    with pytest.raises(SaysoError, match="sample rate"):
        asyncio.run(accounts.listen(store, bundled, "theo", 16).__aenter__())
    with pytest.raises(SaysoError, match="fraction"):
        during(None, far=5)


@pytest.mark.parametrize(("who", "claimed"), [("theo", "theo"), ("george", "theo"), ("theo", "nobody")])
def test_the_pipecat_processor_passes_audio_on_and_says_who_is_verified(store, bundled, talk, who, claimed):
    utils = pytest.importorskip("pipecat.tests.utils", reason="Pipecat is not installed: CONTRIBUTING.md says how")
    example = runpy.run_path(str(ROOT / "examples/voice-agent/voice_check.py"))
    check, asked = example["VoiceCheck"](store, bundled, claimed), []
    spoken = frames_of(talk(who, range(2)), 16000)
    audio = [example["InputAudioRawFrame"](frame, 16000, 1) for frame in spoken]

    @check.event_handler("on_after_push_frame")
    async def ask_as_a_tool_would(_, frame):
        if isinstance(frame, example["VoiceCheckFrame"]):
            asked.append(await check.is_verified())

    passed, _ = asyncio.run(utils.run_test(check, frames_to_send=audio, start_timeout=60))
    told = [frame for frame in passed if isinstance(frame, example["VoiceCheckFrame"])]
    assert [frame for frame in passed if isinstance(frame, example["InputAudioRawFrame"])] == audio
    assert asked == [frame.verified for frame in told] and asked[-1] == (who == claimed)
    assert told[0].reason == ("profile_not_found" if claimed == "nobody" else "listening")
    assert profiles.get(store, "theo").failures == (who == "george")
    assert not asyncio.run(check.is_verified())
