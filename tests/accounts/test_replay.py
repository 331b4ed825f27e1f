import csv
from collections import defaultdict
from functools import partial

import numpy as np
import pytest
import soxr

from benchmarks.replay import encoded, mark, phrases, retouches, said
from sayso import accounts
from sayso.accounts.attempts.replay import reuse
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import profiles
from sayso.audio import load
from tests.accounts.fake import PHRASE, say, wav
from tests.accounts.fixtures import refusal

ARROWS = "up left down right"


def noise(seed, seconds=3):
    return np.random.default_rng(seed).normal(0, 0.1, int(8000 * seconds))


def samples(source):
    return load(source, 8000).samples


def released_fingerprint(sound):
    """As version 0.1.0 kept it, with one floor and one threshold of loudness for the whole recording."""
    slow = soxr.resample(sound, 8000, 4000, "LQ")
    frames = np.lib.stride_tricks.sliding_window_view(slow, 512)[::64] * np.hanning(512)
    energy = (np.abs(np.fft.rfft(frames)[:, 36:168]) ** 2).reshape(-1, 33, 4).sum(axis=2)
    slope, loudness = np.diff(np.log(energy + 1e-4 * energy.mean())), energy.sum(axis=1)
    loudness = np.minimum(loudness[3:], loudness[:-3])
    bits = (slope[3:] > slope[:-3]) & (loudness > np.sort(loudness)[-12] / 10**2.5)[:, None]
    return np.packbits(bits, bitorder="little").tobytes()


@pytest.fixture(scope="module")
def takes(shared):
    """Six people, each saying four digits 25 times."""
    rng, every = np.random.default_rng(0), list(phrases(shared / "speech/clips", "fsdd"))[::2]
    return [[said([word[n] for word in phrase], rng, line=True) for n in range(25)] for phrase in every]


def test_disguised_replays_are_found_in_the_fingerprints_of_the_last_release(shared, takes):
    ways = retouches(shared / "speech/clips", np.random.default_rng(0))
    ways = {kind: retouch for kind, retouch in ways.items() if "sox" not in kind}
    found = defaultdict(int)
    for own in takes:
        history = [released_fingerprint(take) for take in own]
        for kind, retouch in ways.items():
            found[kind] += sum(reuse(mark(retouch(own[n])), history).copy_of == n for n in (3, 20))
    assert min(found.values()) >= 10 and sum(found.values()) >= 0.95 * 12 * len(ways)


def test_nothing_is_taken_from_a_phrase_said_again(takes):
    for own in takes:
        marks = [mark(take) for take in own]
        assert not any(reuse(marks[n], [each.to_bytes() for each in marks[:n]]).stretches for n in range(25))


@pytest.mark.parametrize("seed", range(5))
def test_a_piece_of_any_recording_is_found_in_a_long_history(seed):
    rng = np.random.default_rng(seed)
    heard = [rng.bytes(4 * rng.integers(50, 400)) for _ in range(2000)]
    original, start = noise(seed), rng.integers(8000)
    piece = mark(np.pad(-0.01 * original[start : start + 12000], rng.integers(20000, size=2)))
    assert reuse(piece, heard).copy_of is None
    heard.insert(place := [0, 2000, 7, 1000, 1999][seed], mark(original).to_bytes())
    assert reuse(piece, heard).copy_of == place


def test_a_greeting_in_every_login_does_not_hide_a_replay(takes):
    greeting, own = takes[0][0], takes[1]
    history = [mark(np.concatenate([greeting, own[n % 12]])).to_bytes() for n in range(12)] * 30
    history.insert(200, mark(np.concatenate([greeting, own[20]])).to_bytes())
    fresh = reuse(mark(np.concatenate([greeting, own[21]])), history)
    assert fresh.stretches and not fresh.replays and not fresh.nothing_fresh
    again = reuse(mark(np.concatenate([greeting, soxr.resample(own[20], 8200, 8000)])), history)
    assert again.replays and again.nothing_fresh


def test_two_people_do_not_match(shared):
    a, b = (mark(samples(shared / "faults/not-a-replay" / name)) for name in ("a.wav", "b.wav"))
    assert not reuse(a, [b.to_bytes()]).stretches and not reuse(b, [a.to_bytes()]).stretches


def test_a_faster_copy_of_a_login_or_a_take_is_a_replay(shared, store, bundled):
    folder = shared / "faults/replay"
    accounts.enrol(store, bundled, "ann", [folder / f"a{n}.wav" for n in (1, 2, 3)], ARROWS)
    names = ["call", "fast", "a1-fast", "a2", "call"]
    reasons = [accounts.login(store, bundled, "ann", folder / f"{name}.wav").reason for name in names]
    assert reasons == [None, "replay", "replay", "replay", "replay"]


def test_one_recording_is_not_three_takes(store, model):
    first = say(1)
    for copy in (first, wav(encoded(samples(first), "MP3", "MPEG_LAYER_III")), wav(samples(first)[3000:])):
        with pytest.raises(enrolment.TakeRefused, match="used before, as take 1") as refused:
            accounts.enrol(store, model, "bob", [first, say(1), copy], PHRASE)
        assert refused.value.code == "replay" and not profiles.find(store, "bob")
    accounts.enrol(store, model, "bob", [first], PHRASE)
    assert refusal(partial(accounts.enrol, existing="extend"), store, model, "bob", [first]) == "replay"


@pytest.fixture(scope="module")
def caller(speech):
    """Eight readings by one person, and one by another."""
    folder, read = speech("free-wide"), defaultdict(list)
    with (folder / "enrol.csv").open() as file:
        for row in csv.DictReader(file):
            read[row["model"].split("-")[1]].append(folder / row["path"])
    own, other = read["1284"], read["1089"]
    return [0.05 * (x := samples(path)) / x.std() for path in (*own[:8], other[0])]


def tones(seconds, *hertz):
    return sum(0.1 * np.sin(2 * np.pi * each * np.arange(int(8000 * seconds)) / 8000) for each in hertz)


@pytest.fixture(params=["greeting", "beep", "key", "ring", "music"])
def opening(request, shared):
    return {
        "greeting": samples(shared / "faults/not-a-replay/a.wav"),
        "beep": tones(0.4, 1000),
        "key": tones(0.2, 770, 1336),
        "ring": np.pad(tones(2, 440, 480), (0, 4000)),
        "music": samples(shared / "faults/jingle/a1.wav")[:16000],
    }[request.param]


class Listener:
    """A model that accepts any sound, and notes how much it was given."""

    def __init__(self, model):
        self.model, self.seconds, self.enroller = model, None, self

    def __getattr__(self, name):
        return getattr(self.model, name)

    def check_take(self, audio, *_, **__):
        return self.model.check_take(load(say(1), 8000))

    def verify(self, voiceprint, audio, *_, **__):
        self.seconds = (audio := audio.audio()).seconds
        return self.model.check_take(load(say(1), 8000) if audio.samples.any() else audio)


@pytest.mark.parametrize("count", [1, 3])
def test_what_opens_every_call_is_no_replay_and_hides_none(store, model, caller, opening, count):
    rng, model = np.random.default_rng(0), Listener(model)

    def call(*parts):
        sound = np.concatenate([np.zeros(rng.integers(2000)), *parts])
        return wav(sound + rng.normal(0, 0.001, len(sound)))

    accounts.enrol(store, model, "ann", [call(opening, take) for take in caller[:count]])
    login = partial(accounts.login, store, model, "ann")
    for speech in caller[3:6]:
        assert login(call(opening, speech)).decision == "accept"
        assert model.seconds > len(speech) / 8000 - 0.6
    for used in (caller[3], caller[4][6000:-6000]):
        # A steady tone has nothing to recognise it by, so it is left for the model to refuse.
        assert login(call(opening, used)).reason == "replay" or model.seconds < len(opening) / 8000 + 0.6
    assert login(call(caller[0])).reason == "replay"


def test_a_used_recording_gains_nothing_from_other_sound(store, bundled, caller, clock):
    accounts.enrol(store, bundled, "ann", [wav(take) for take in caller[:3]])
    used, other = caller[3], caller[8]

    def login(*parts):
        clock.now += 60
        return accounts.login(store, bundled, "ann", wav(np.concatenate(parts)), far=0.05)

    assert login(used).decision == "accept"
    half = len(used) // 2
    assert login(other[:12000], used[:half]).reason == "replay"
    assert login(other[12000:24000], used).reason == "replay"
    assert login(used[half:], used[:half]).reason == "replay"
    assert login(9 * tones(1, 700), 0.02 * used).reason == "replay"
    # By now its first half has been heard three times, as if it were the line's greeting.
    assert login(used[:half]).decision != "accept"
    assert login(used[:half], other[24000:]).decision != "accept"
    assert login(caller[4]).decision == "accept"


def test_the_same_music_under_fresh_speech_is_no_copy(shared, takes):
    music, heard = np.tile(samples(shared / "faults/jingle/a1.wav")[:16000], 3), []
    for take in takes[0][:10]:
        new = mark(take + 0.3 * take.std() / music.std() * music[: len(take)])
        assert reuse(new, heard).copy_of is None
        heard.append(new.to_bytes())
