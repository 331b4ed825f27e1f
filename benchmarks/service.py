"""The service under load, against the library on the same cores. Linux only; run it on a quiet machine.

usage: python benchmarks/service.py BENCH_DIR [--profiles 10000] [--clients 16] [--rounds 5] [--seconds 6]

Two services run on loopback, on SQLite: one with 100 profiles and one with --profiles. Each round measures, in turn,
the library's logins a second with a process per core, the large service's with a worker per core, and the time of a
lone request to each service. The clients share the cores with the service.

Profiles are copies of a few real enrolments, written through the accounts layer without their audio, which no login
reads. Every request under load is a genuine login that is new to its profile, so it takes the whole path and writes.
"""

import argparse
import csv
import http.client
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from sayso import accounts
from sayso.accounts import access, enrolment, profiles
from sayso.audio import load as load_audio
from sayso.frontend.fingerprint import fingerprint
from sayso.verifier import Voiceprint, load

SMALL = 100
VOICES = 10
LOGINS = 2
KEEP_ALIVE = 10  # Requests on one connection. New connections spread the clients over the workers.
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Voice:
    phrase: str
    takes: list[enrolment.Checked]
    voiceprint: Voiceprint
    logins: list[bytes]


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[str]
    port: int
    key: str
    requests: Iterator[tuple[str, bytes]]


def read_voices(folder: Path) -> list[Voice]:
    """Speakers of the set, each with LOGINS recordings that the model accepts."""
    model, enrolments, tests, voices = load(), defaultdict(list), defaultdict(list), []
    for name, groups in (("enrol.csv", enrolments), ("trials-matched.csv", tests)):
        with (folder / name).open(newline="") as file:
            for row in csv.DictReader(file):
                if row.get("label", "target") == "target":
                    groups[row["model"]].append((folder / row["path"], row["text"]))
    for name, rows in enrolments.items():
        phrase = rows[0][1]
        voiceprint = model.enrol([path for path, _ in rows], phrase)
        logins = [path.read_bytes() for path, _ in tests[name] if model.verify(voiceprint, path).decision == "accept"]
        if len(logins) >= LOGINS:
            marks = [fingerprint(load_audio(path, model.rate)) for path, _ in rows]
            takes = [enrolment.Checked("", b"", mark, voiceprint.speech_seconds / len(marks)) for mark in marks]
            voices.append(Voice(phrase, takes, voiceprint, logins[:LOGINS]))
        if len(voices) == VOICES:
            break
    return voices


def fill(store: accounts.Store, voices: list[Voice], count: int) -> None:
    for first in range(0, count, 200):
        with store.database.writing() as connection:
            for number in range(first, min(first + 200, count)):
                voice = voices[number % len(voices)]
                profile = profiles.insert(
                    store, connection, profiles.Details(f"p{number}", "speaker", (voice.phrase,), None)
                )
                enrolment.write_takes(store, connection, profile, voice.takes, voice.voiceprint)


def requests(voices: list[Voice], count: int) -> Iterator[tuple[str, bytes]]:
    """Every pair of a profile and one of its logins, once. Profiles are in random order, and voices take turns."""
    rows = np.random.default_rng(0).permutation(count // len(voices)) * len(voices)
    order = itertools.product(range(LOGINS), rows, enumerate(voices))
    return iter([(f"/v1/profiles/p{row + n}/verify", voice.logins[login]) for login, row, (n, voice) in order])


@contextmanager
def serving(path: Path, voices: list[Voice], count: int) -> Iterator[Service]:
    with accounts.open_store(path) as store:
        fill(store, voices, count)
        key = access.create_key(store, "benchmark", ["verify"])[1]
    command = [sys.executable, "-m", "sayso", "serve", "--port", "0", "--store", str(path), "--workers", str(CORES)]
    with (
        path.with_suffix(".log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            port = int(next(line for line in process.stdout if line.startswith("Serving")).rpartition(":")[2])
            while path.with_suffix(".log").read_text().count("startup complete") < CORES and process.poll() is None:
                time.sleep(0.1)
            yield Service(process, port, key, requests(voices, count))
        finally:
            process.terminate()


def log_in(service: Service, connection: http.client.HTTPConnection) -> tuple[str, float]:
    """The outcome of the service's next request, and how long it took."""
    path, audio = next(service.requests)
    began = time.perf_counter()
    connection.request("POST", path, audio, {"Authorization": f"Bearer {service.key}"})
    answer = json.load(connection.getresponse())
    return answer.get("code") or answer["reason"] or answer["decision"], time.perf_counter() - began


def connect(service: Service) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=60))


def under_load(service: Service, clients: int, seconds: float) -> tuple[float, list[tuple[str, float]]]:
    """Logins a second, and each one's outcome and time."""
    began = time.perf_counter()

    def client(_: int) -> list[tuple[str, float]]:
        done = []
        while time.perf_counter() < began + seconds:
            with connect(service) as connection:
                for _ in range(KEEP_ALIVE):
                    if time.perf_counter() < began + seconds:
                        done.append(log_in(service, connection))
        return done

    with ThreadPoolExecutor(clients) as pool:
        done = list(itertools.chain(*pool.map(client, range(clients))))
    return len(done) / (time.perf_counter() - began), done


def alone(services: list[Service], count: int) -> list[list[tuple[str, float]]]:
    """One request at a time, to each service in turn."""
    with ExitStack() as stack:
        pairs = [(service, stack.enter_context(connect(service))) for service in services]
        return [list(column) for column in zip(*([log_in(*pair) for pair in pairs] for _ in range(count)), strict=True)]


def library_rate(work: list[tuple[Voiceprint, bytes]], seconds: float) -> float:
    """One process's logins a second: `Model.verify` on the same bytes, with the voiceprint already in memory."""
    model = cached_model()
    with threadpool_limits(1):
        began = time.perf_counter()
        for count, (voiceprint, audio) in enumerate(itertools.cycle(work), 1):
            model.verify(voiceprint, audio)
            if (spent := time.perf_counter() - began) >= seconds:
                return count / spent
    raise ValueError("there is no work")


cached_model = cache(load)


def resident_megabytes(service: Service) -> float:
    pid = service.process.pid
    family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return (
        sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in family)
        * os.sysconf("SC_PAGE_SIZE")
        / 1e6
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--set", default="en-global")
    parser.add_argument("--profiles", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 11))
    parser.add_argument("--seconds", type=float, default=6)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["SAYSO_KEY_FILE"] = str(folder / "keys")
        voices = read_voices(options.bench / options.set)
        small = stack.enter_context(serving(folder / "small.db", voices, SMALL))
        large = stack.enter_context(serving(folder / "large.db", voices, options.profiles))
        pool = stack.enter_context(ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")))
        work = [(voice.voiceprint, voice.logins[login]) for login in range(LOGINS) for voice in voices]
        list(pool.map(library_rate, [work] * CORES, [1] * CORES))
        under_load(large, options.clients, options.seconds)
        under_load(small, 4, 0.3)

        outcomes, ratios, times, busy = Counter(), [], ([], []), []
        print(f"{CORES} cores, {options.profiles} profiles, {options.clients} clients, {options.set}")
        print("| Round | Library, /s | Service, /s | Ratio | Service memory, MB |\n|---|---|---|---|---|")
        for number in range(1, options.rounds + 1):
            library = sum(pool.map(library_rate, [work] * CORES, [options.seconds] * CORES))
            rate, done = under_load(large, options.clients, options.seconds)
            ratios.append(rate / library)
            busy += [seconds for _, seconds in done]
            print(
                f"| {number} | {library:.1f} | {rate:.1f} | {ratios[-1]:.2f} | {resident_megabytes(large):.0f} |",
                flush=True,
            )
            for spent, answers in zip(times, alone([small, large], 20), strict=True):
                spent += [seconds for _, seconds in answers]
                done += answers
            outcomes.update(outcome for outcome, _ in done)

    few, many = (1000 * statistics.median(spent) for spent in times)
    print(f"\nOutcomes: {dict(outcomes)}\nMedian throughput ratio: {statistics.median(ratios):.2f}")
    print("Under load: median {:.0f} ms, 99th percentile {:.0f} ms".format(*1000 * np.percentile(busy, [50, 99])))
    print(f"Alone: {few:.1f} ms with {SMALL} profiles, {many:.1f} ms with {options.profiles}; ratio {many / few:.2f}")
    sys.exit(0 if set(outcomes) == {"accept"} else 1)


if __name__ == "__main__":
    main()
