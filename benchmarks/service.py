"""The service under load, against the library on the same cores. Linux only; run it on a quiet machine.

    python benchmarks/service.py BENCH [--model FILE] [--profiles 10000] [--searched 100000] [--rounds 5] [--seconds 6]

Two services run on loopback, on SQLite: one with 300 profiles and one with --profiles. Each round measures, in turn,
the library's logins a second with a process per core, the large service's with a worker per core, and the time of a
lone request to each service. The clients share the cores with the service.

Profiles are copies of a few real enrolments, written through the accounts layer without their audio, which no login
reads. The cohort is 256 voiceprints of other people. Every request under load is a genuine login that is new to
its profile, so it takes the whole path and writes.

With a network, a third service has --searched profiles, and takes lone searches and lone logins in turn. Most of its
people are random vectors. To spare 8 GB of disk, only those whom a search opens get a whole voiceprint.
"""

import argparse
import csv
import dataclasses
import http.client
import itertools
import json
import multiprocessing
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measuring import CORES, publish
from threadpoolctl import threadpool_limits

from sayso import Recording, accounts
from sayso.accounts.attempts import identification
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import access, galleries, profiles, voiceprints
from sayso.accounts.people.takes import Take
from sayso.accounts.storage import schema
from sayso.accounts.storage.keyring import KEY_BYTES, Cipher
from sayso.checks.voice import VOICE, template_of
from sayso.decision.policy import MAIN_CHANCE, MOST_IN_COHORT
from sayso.frontend.fingerprint import fingerprint
from sayso.systems.embedding import NETWORK
from sayso.verifier import Model, load
from sayso.verifier.gallery import sketch
from sayso.voiceprint import Voiceprint

COHORT = "en-global"  # The calls have too few speakers.
SMALL = 300
VOICES = 10
LOGINS = 1
KEEP_ALIVE = 10  # Requests on one connection. New connections spread the clients over the workers.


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


def speakers(model: Model, folder: Path) -> Iterator[Voice]:
    """One usable enrolment of each speaker of a set: the one with the most genuine tests."""
    enrolments, tests = defaultdict(list), defaultdict(list)
    for name, groups in (("enrol.csv", enrolments), ("trials-matched.csv", tests)):
        with (folder / name).open(newline="") as file:
            for row in csv.DictReader(file):
                if row.get("label", "target") == "target":
                    groups[row["model"]].append((folder / row["path"], row["text"]))
    for name in {each.split("-")[1]: each for each in sorted(enrolments, key=lambda each: len(tests[each]))}.values():
        heard, phrase = [Recording.of(path) for path, _ in enrolments[name]], enrolments[name][0][1]
        if not any(model.problem(each, True, enrolling=True) for each in heard):
            takes = [enrolment.Checked(Take((), None), b"", fingerprint(each.audio()), 2.0) for each in heard]
            yield Voice(phrase, takes, model.enrol(heard, phrase), [path.read_bytes() for path, _ in tests[name]])


def read_voices(model: Model, bench: Path, name: str) -> tuple[list[Voice], list[Voice]]:
    """Speakers of the set with LOGINS recordings that are accepted, and the speakers of COHORT who are their cohort."""
    others, voices = speakers(model, bench / COHORT), []
    peers = [  # Each speaker's whole enrolment, and the same without each of its three takes.
        dataclasses.replace(each, voiceprint=voiceprint)
        for each in itertools.islice(others, MOST_IN_COHORT // 4)
        for voiceprint in (each.voiceprint, *(model.withdraw_take(each.voiceprint, take) for take in range(3)))
    ]
    verify = partial(model.among(each.voiceprint for each in peers).verify, looks=2**MAIN_CHANCE)
    for voice in others if name == COHORT else speakers(model, bench / name):
        logins = [audio for audio in voice.logins if verify(voice.voiceprint, audio).decision == "accept"]
        voices += [dataclasses.replace(voice, logins=logins[:LOGINS])] * (len(logins) >= LOGINS)
        if len(voices) == VOICES:
            break
    return voices, peers


def fill(store: accounts.Store, voices: list[Voice], count: int, prefix: str = "p") -> None:
    for first in range(0, count, 200):
        with store.database.writing() as connection:
            for number in range(first, min(first + 200, count)):
                voice = voices[number % len(voices)]
                details = profiles.Details(f"{prefix}{number}", "speaker", (voice.phrase,), None)
                profile = profiles.insert(store, connection, details)
                enrolment.write_takes(store, connection, profile, voice.takes, voice.voiceprint)


def made_up(like: Voiceprint, number: int) -> Voiceprint:
    """The same voiceprint, with a random direction in place of the network's."""
    reference = {mode: dict(enrolled) for mode, enrolled in template_of(like).items()}
    vector, *rest = next(iter(reference.values()))[NETWORK]
    direction = np.random.default_rng(number).standard_normal(len(vector) - 1)
    for enrolled in reference.values():
        enrolled[NETWORK] = np.append(direction / np.linalg.norm(direction), vector[-1]).astype(vector.dtype), *rest
    return dataclasses.replace(like, references=like.references | {VOICE: reference})


def crowd(model: Model, voices: list[Voice], peers: list[Voice], count: int, store: accounts.Store) -> None:
    """Add so many made-up people, by rows, since the accounts layer would take minutes."""
    rows, numbers, now = defaultdict(list), {}, store.clock()
    counts = dict.fromkeys(("revision", "takes", "speech_seconds", "heard", "failures", "failed_at"), 0)
    start = {"stage": "enrolled", "locked": False, "created_at": now, "active_at": now, **counts}
    for number in range(count):
        own, name, cipher = schema.new_id(), f"r{number}", Cipher(key := secrets.token_bytes(KEY_BYTES))
        numbers[own], small = number, sketch(made_up(peers[number % len(peers)].voiceprint, number))
        details = profiles.Details(name, "speaker", (peers[0].phrase,), None)
        rows[schema.data_keys].append({"id": own, "tag": store.tag("profile:", name), **store.keyring.wrap(own, key)})
        rows[schema.profiles].append({"id": own, "sealed": details.sealed(cipher), **start})
        rows[schema.sketches].append({"profile_id": own, "model": model.id, "sealed": cipher.seal("sketch", small)})
    with store.database.writing() as connection:
        for table, some in rows.items():
            connection.execute(table.insert(), some)
    gallery, heard = galleries.current(store, model, None).gallery, (each for v in voices for each in v.logins)
    nearest = {own for audio in heard for own in gallery.nearest(Recording.of(audio), 4 * identification.SPARE).keys}
    for own in nearest & numbers.keys():
        with profiles.holding(store, own) as (connection, profile):
            voiceprints.put(connection, profile, made_up(peers[numbers[own] % len(peers)].voiceprint, numbers[own]))


def requests(voices: list[Voice], count: int) -> Iterator[tuple[str, bytes]]:
    """Every pair of a profile and one of its logins, once. Profiles are in random order, and voices take turns."""
    rows = np.random.default_rng(0).permutation(count // len(voices)) * len(voices)
    order = itertools.product(range(LOGINS), rows, enumerate(voices))
    return iter([(f"/v1/profiles/p{row + n}/verify", voice.logins[login]) for login, row, (n, voice) in order])


@contextmanager
def serving(
    path: Path,
    voices: list[Voice],
    peers: list[Voice],
    count: int,
    first: Callable = lambda _: None,
    workers: int = CORES,
) -> Iterator[Service]:
    """`first` is given the store before anyone is in it."""
    with accounts.open_store(path) as store:
        first(store)
        fill(store, voices, count)
        with patch.object(schema, "new_id", lambda: f"{schema.id_prefix(time.time())}{0:010}"):  # First in the draw.
            fill(store, peers, len(peers), "peer")
        key = access.create_key(store, "benchmark", ["verify", "identify", "scores"])[1]
    command = [sys.executable, "-m", "sayso", "serve", "--port", "0", "--store", str(path), "--workers", str(workers)]
    with (
        path.with_suffix(".log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            port = int(next(line for line in process.stdout if line.startswith("Serving")).rpartition(":")[2])
            while path.with_suffix(".log").read_text().count("startup complete") < workers and process.poll() is None:
                time.sleep(0.1)
            yield Service(process, port, key, requests(voices, count))
        finally:
            process.terminate()


def log_in(service: Service, connection: http.client.HTTPConnection) -> tuple[str, float]:
    """The outcome of the service's next request, and how long it took."""
    answer, seconds = post(service, connection, *next(service.requests))
    return answer.get("code") or answer["reason"] or answer["decision"], seconds


def post(service: Service, connection: http.client.HTTPConnection, path: str, audio: bytes) -> tuple[dict, float]:
    began = time.perf_counter()
    connection.request("POST", path, audio, {"Authorization": f"Bearer {service.key}"})
    return json.load(connection.getresponse()), time.perf_counter() - began


def searches(service: Service, voices: list[Voice]) -> bool:
    """Print a lone search's time over a lone login's with the same audio. False if a search missed its speaker."""
    with connect(service) as connection:
        _, cold = post(service, connection, "/v1/identify", voices[0].logins[0])
        logins, searching, nearest, matched = [], [], 0, 0
        for path, audio in service.requests:
            found, seconds = post(service, connection, "/v1/identify", audio)
            searching.append(seconds)
            logins.append(post(service, connection, path, audio)[1])
            nearest += found["candidates"][0]["name"] == path.split("/")[3] and not found["skipped"]
            matched += found["decision"] == "accept"
    login, search = (1000 * statistics.median(each) for each in (logins, searching))
    print(f"A search of {found['searched']:,}: {search:.1f} ms; a login: {login:.1f} ms; ratio {search / login:.2f}")
    print(f"Of {len(logins)} searches, {nearest} had the speaker nearest, and {matched} matched")
    print(f"A worker's first search: {cold:.1f} s. Its memory then: {resident_megabytes(service):.0f} MB")
    return nearest == len(logins)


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


@cache
def cached_model() -> Model:
    return load(os.environ.get("SAYSO_MODEL"))


def resident_megabytes(service: Service) -> float:
    pid = service.process.pid
    family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return (
        sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in family)
        * os.sysconf("SC_PAGE_SIZE")
        / 1e6
    )


def logins(folder: Path, voices: list[Voice], peers: list[Voice], options: argparse.Namespace) -> bool:
    """Print the throughput and the times. False if any login was not accepted."""
    with ExitStack() as stack:
        small = stack.enter_context(serving(folder / "small.db", voices, peers, SMALL))
        large = stack.enter_context(serving(folder / "large.db", voices, peers, options.profiles))
        pool = stack.enter_context(ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")))
        work = [(voice.voiceprint, voice.logins[login]) for login in range(LOGINS) for voice in voices]
        list(pool.map(library_rate, [work] * CORES, [1] * CORES))
        under_load(large, options.clients, options.seconds)
        under_load(small, 4, 0.3)

        outcomes, ratios, rates, times, busy = Counter(), [], [], ([], []), []
        print(f"{CORES} cores, {options.profiles} profiles, {options.clients} clients, {options.set}")
        print("| Round | Library, /s | Service, /s | Ratio | Service memory, MB |\n|---|---|---|---|---|")
        for number in range(1, options.rounds + 1):
            library = sum(pool.map(library_rate, [work] * CORES, [options.seconds] * CORES))
            rate, done = under_load(large, options.clients, options.seconds)
            ratios.append(rate / library)
            rates.append(rate)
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
    rows = [
        (f"Logins a second, with {options.profiles:,} people in SQLite", f"{statistics.median(rates):.0f}"),
        ("That rate over the library's, which has no store or replay check", f"{statistics.median(ratios):.0%}"),
        ("A login when the service is idle", f"{many:.0f} ms"),
    ]
    publish("capacity", (f"The service on {CORES} cores", "Measured"), rows)
    return set(outcomes) == {"accept"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", help="A model's file, or `bundled`.")
    parser.add_argument("--set", default="calls-global", help="Who logs in. It must have a phrase.")
    parser.add_argument("--profiles", type=int, default=10_000, help="0 leaves out the logins under load.")
    parser.add_argument("--searched", type=int, default=100_000, help="0 leaves out the searches.")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 11))
    parser.add_argument("--seconds", type=float, default=6)
    options, right = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SAYSO_KEY_FILE"] = str(Path(folder, "keys"))
        os.environ.update({"SAYSO_MODEL": options.model} if options.model else {})
        voices, peers = read_voices(model := cached_model(), options.bench, options.set)
        if options.profiles:
            right &= logins(Path(folder), voices, peers, options)
        if options.searched and sketch(voices[0].voiceprint):
            others = partial(crowd, model, voices, peers, options.searched - len(voices) - len(peers))
            with serving(Path(folder, "crowd.db"), voices, peers, len(voices), others, workers=1) as service:
                right &= searches(service, voices)
    sys.exit(0 if right else 1)


if __name__ == "__main__":
    main()
