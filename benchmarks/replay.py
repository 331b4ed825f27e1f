"""How many replays log in, how many fresh takes are mistaken for one, and what the check costs.

usage: python benchmarks/replay.py CLIPS_DIR [CORPUS...] [--replays N]

CLIPS_DIR holds the benchmark's source recordings, in which no two takes share any audio. Each take but the real calls
goes over a simulated line. The settings were chosen on `arabic` and `crema`, which are measured only when named.
It needs `sox`.

A replay is `unseen` if none of it is found, and `logs in` if the bundled model accepts what seems fresh in it.
A fresh take is `touched` if any of it is thought to have been heard before: at most those are called replays.
No corpus has one person saying a phrase 200 times. So a history is the person's other takes, and then phrases that
mix the words of those takes; and `per 200` scales the rate between two real takes to 200 of them.
"""

import argparse
import csv
import io
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
from scipy.signal import fftconvolve

import sayso
from sayso.accounts import Policy
from sayso.accounts.attempts.fingerprints import BYTES_PER_SECOND, SHARES
from sayso.accounts.attempts.replay import in_attempt, reuse
from sayso.audio import load
from sayso.frontend.fingerprint import Fingerprint, fingerprint
from sayso.recording import Recording

RATE = 8000
CORPORA = ("fsdd", "arrows", "calls", "librispeech-test")
HISTORY = 200
Random = np.random.Generator
Phrase = list[list[np.ndarray]]  # For each word, its takes.
Case = tuple[np.ndarray, list[np.ndarray], list[bytes]]  # A login, takes to enrol, and a history that holds the login.
Retouch = Callable[[np.ndarray], np.ndarray]


def phrases(clips: Path, corpus: str) -> Iterator[Phrase]:
    """Each speaker's words, four or five to a phrase. A sentence, or free speech, is a phrase of one."""
    rows = defaultdict(list)
    with (clips / f"{corpus}.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            rows[row["speaker"]].append(row)
    for speaker, own in rows.items():
        samples, rate = soundfile.read(next((clips / corpus).glob(f"{speaker}.*")), dtype="float32")
        texts = defaultdict(list)
        for row in own:
            texts[row["text"]].append(soxr.resample(samples[int(row["start"]) : int(row["end"])], rate, RATE))
        words = [takes for text, takes in texts.items() if text and " " not in text]
        size = 5 if corpus == "calls" else 4
        groups = [words[n : n + size] for n in range(0, len(words) - size + 1, size)]
        groups += [[takes] for text, takes in texts.items() if not text or " " in text]
        for group in groups:
            if (count := min(map(len, group))) > 1:
                yield [takes[:count] for takes in group]


def encoded(samples: np.ndarray, format: str, subtype: str, **options: object) -> np.ndarray:
    file = io.BytesIO()
    soundfile.write(file, np.clip(samples, -1, 1), RATE, subtype, format=format, **options)
    return load(file.getvalue(), RATE).samples


def with_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)


def said(words: list[np.ndarray], rng: Random, line: bool) -> np.ndarray:
    if not line:
        return np.concatenate(words)
    samples = np.concatenate([np.pad(word, (0, rng.integers(640))) for word in words])
    samples = np.pad(0.05 * samples / samples.std(), rng.integers(1600, 5000, 2))
    samples = with_noise(samples, rng.normal(size=len(samples)), rng.uniform(18, 40))
    return encoded(samples, "WAV", rng.choice(["ULAW", "ULAW", "GSM610"]))


def sox_tempo(samples: np.ndarray, tempo: float) -> np.ndarray:
    raw = ["-t", "f32", "-r", str(RATE), "-c", "1", "-"]
    command = ["sox", "-V0", *raw, *raw, "tempo", str(tempo)]
    return np.frombuffer(subprocess.check_output(command, input=samples.astype("f").tobytes()), "f")


def atempo(samples: np.ndarray, tempo: float) -> np.ndarray:
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(tempo)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(samples.astype("f")[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    graph.push(frame)
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(parts)


def retouches(clips: Path, rng: Random) -> dict[str, Retouch]:
    """Ways to disguise a recording, each drawing its own settings."""
    rooms, noises = (
        [load(path, RATE).samples for path in sorted((clips.parent / kind).iterdir())] for kind in ("rooms", "noises")
    )

    def tempo() -> float:
        return 1 + rng.choice([-1, 1]) * rng.uniform(0.05, 0.1)

    def echo(x: np.ndarray) -> np.ndarray:
        delay = int(rng.uniform(0.03, 0.25) * RATE)
        return np.pad(x, (0, delay)) + rng.uniform(0.3, 0.7) * np.pad(x, (delay, 0))

    def room(x: np.ndarray) -> np.ndarray:
        heard = fftconvolve(x, rooms[rng.integers(len(rooms))])[: len(x) + 800]
        return heard * x.std() / heard.std()

    def real_noise(x: np.ndarray) -> np.ndarray:
        noise = noises[rng.integers(len(noises))]
        return with_noise(x, noise.take(rng.integers(len(noise)) + np.arange(len(x)), mode="wrap"), 10)

    def trimmed(x: np.ndarray) -> np.ndarray:
        head, tail = (rng.uniform(0.05, 0.25, 2) * len(x)).astype(int)
        return x[head:-tail]

    def respaced(x: np.ndarray) -> np.ndarray:
        pieces = np.array_split(x, max(2, len(x) // 6000))
        return np.concatenate([np.pad(piece, (0, rng.integers(400, 2400))) for piece in pieces])

    def speed(x: np.ndarray) -> np.ndarray:
        return soxr.resample(x, RATE * rng.uniform(0.95, 1.05), RATE)

    return {
        "MP3 at 16 kbit/s": partial(
            encoded, format="MP3", subtype="MPEG_LAYER_III", bitrate_mode="CONSTANT", compression_level=0.85
        ),
        "Trimmed, 12 dB louder, GSM": lambda x: encoded(4 * trimmed(x), "WAV", "GSM610"),
        "Cut into pieces of 0.8 s, with pauses": respaced,
        "Speed within ±5%": speed,
        "Tempo 5 to 10% off, sox": lambda x: sox_tempo(x, tempo()),
        "Tempo 5 to 10% off, FFmpeg": lambda x: atempo(x, tempo()),
        "Echo of 30 to 250 ms, at 0.3 to 0.7": echo,
        "A measured room": room,
        "White noise at 10 dB": lambda x: with_noise(x, rng.normal(size=len(x)), 10),
        "Real noise at 10 dB": real_noise,
        "Speed, then real noise": lambda x: real_noise(speed(x)),
    }


def mark(samples: np.ndarray) -> Fingerprint:
    return fingerprint(load((samples, RATE), RATE))


def mixed(phrase: Phrase, count: int, rng: Random) -> list[bytes]:
    """The fingerprints of `count` logins, each of which takes every word from any of its takes."""
    return [mark(said([word[rng.integers(len(word))] for word in phrase], rng, True)).to_bytes() for _ in range(count)]


def measure(clips: Path, corpus: str, replays: int) -> tuple[Counter[str], dict[str, Counter[str]]]:
    rng, fresh, cases = np.random.default_rng(0), Counter[str](), []
    for phrase in phrases(clips, corpus):
        count, line = len(phrase[0]), corpus != "calls"
        takes = [said([word[n] for word in phrase], rng, line) for n in range(count)]
        marks = [mark(each) for each in takes]
        for n, each in enumerate(marks):
            others = [other.to_bytes() for other in marks if other is not each]
            fresh.update(takes=1, pairs=len(others), touched=bool(reuse(each, others).stretches))
            cases.append((takes[n], (takes[n + 1 :] + takes[:n])[:3], [each.to_bytes(), *others]))
        for half in (0, 1) if len(phrase) > 1 and count >= 10 else ():
            kept = [each.to_bytes() for each in marks[1 - half :: 2]]
            kept += mixed([word[1 - half :: 2] for word in phrase], HISTORY - len(kept), rng)
            for each in marks[half::2]:
                fresh.update(long=1, long_touched=bool(reuse(each, kept).stretches))
            for _, _, history in cases[-count:][half::2]:
                history[1:] = kept[:-1]
    return fresh, replay([cases[n] for n in rng.permutation(len(cases))], replays, retouches(clips, rng))


def replay(cases: list[Case], wanted: int, ways: dict[str, Retouch]) -> dict[str, Counter[str]]:
    """Only recordings that the model accepts are replayed, since no other could log in."""
    model, counts = sayso.load(), defaultdict(Counter[str])
    for samples, enrolment, history in cases:
        try:
            verify = partial(model.verify, model.enrol([(each, RATE) for each in enrolment]))
        except sayso.UnusableAudio:
            continue
        if verify((samples, RATE)).decision != "accept":
            continue
        for kind, retouch in ways.items():
            audio = load((retouch(samples)[len(samples) % 64 :], RATE), RATE)
            used = in_attempt(fingerprint(audio), history)
            accepted = not used.nothing_fresh and verify(used.fresh_part(Recording.of(audio))).decision == "accept"
            counts[kind].update(tried=1, unseen=not used.stretches, accepted=accepted)
        if not (wanted := wanted - 1):
            break
    return counts


def costs(clips: Path) -> Iterator[tuple[int, float]]:
    """Milliseconds of processor time to search one person's logins of the same phrase, for a fresh one."""
    rng, phrase = np.random.default_rng(0), next(phrases(clips, "fsdd"))
    tests = [mark(said([word[n] for word in phrase], rng, True)) for n in range(10)]
    kept = mixed([word[10:] for word in phrase], 2000, rng)
    for count in (3, 200, 2000):
        start = time.process_time()
        for each in tests:
            reuse(each, kept[:count])
        yield count, 1000 * (time.process_time() - start) / len(tests)


def largest_costs(clips: Path) -> Iterator[str]:
    """Search a history that is as full as a profile's can be, for a login and for a call's longest look."""
    rng, phrase = np.random.default_rng(0), next(phrases(clips, "fsdd"))
    room = sum(SHARES.values()) * Policy().replay_minutes * 60 * BYTES_PER_SECOND
    kept: list[bytes] = []
    while sum(map(len, kept)) < room:
        kept += mixed([word[10:] for word in phrase], 100, rng)
    for takes in (1, 8):
        samples = np.concatenate([said([word[n] for word in phrase], rng, True) for n in range(takes)])
        new, start = mark(samples), time.process_time()
        reuse(new, kept)
        ms = 1000 * (time.process_time() - start)
        yield f"{ms:.0f} ms for {len(samples) / RATE:.0f} s of sound in a full history of {room / 1e6:.2f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS")
    parser.add_argument("--replays", type=int, default=100, help="recordings to replay from each corpus")
    arguments = parser.parse_args()
    everything = defaultdict(Counter[str])
    print(f"| Corpus | Fresh takes | Touched | Per {HISTORY} | Fresh takes after {HISTORY} logins | Touched |")
    print("|---|---|---|---|---|---|")
    for corpus in arguments.corpora or CORPORA:
        fresh, replayed = measure(arguments.clips, corpus, arguments.replays)
        rate = f"{HISTORY * fresh['touched'] / fresh['pairs']:.2%} ({fresh['pairs']:,} pairs)"
        cells = corpus, fresh["takes"], fresh["touched"], rate, fresh["long"], fresh["long_touched"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        for kind, counts in replayed.items():
            everything[kind].update(counts)
    print("\n| Replay | Tried | Unseen | Logs in |\n|---|---|---|---|")
    for kind, counts in everything.items():
        share = counts["accepted"] / counts["tried"]
        print(f"| {kind} | {counts['tried']} | {counts['unseen']} | {counts['accepted']} ({share:.1%}) |")
    print("\nSearch:", ", ".join(f"{ms:.1f} ms for {count} logins" for count, ms in costs(arguments.clips)))
    print(*largest_costs(arguments.clips), sep="\n")


if __name__ == "__main__":
    main()
