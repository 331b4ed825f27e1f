"""Live calls: what a stream decides, and how many calls the service hears at once. Linux only.

    python benchmarks/calls.py BENCH [--model FILE] [--only PART...] [--calls 150] [--seconds 180]

BENCH needs the rendered sets `calls-free` and `free`. Each set's enrolled people are the store. `live` needs a quiet
machine, whose cores the clients share with a service that has a worker on each.
"""

import argparse
import asyncio
import json
import os
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from decisions import by_model, table
from measuring import CORES, SAYSO, machine, print_header, print_row, publish
from threadpoolctl import threadpool_limits
from websockets.asyncio.client import connect
from websockets.frames import Frame, Opcode

import sayso
from sayso import accounts
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import access, profiles
from sayso.audio import load
from sayso.frontend.pieces import Cutter
from sayso.verifier.stream import Stream

RATE, FRAME = 8000, 160
REPORTED_WITHIN = 10  # Seconds of the other voice's speech.
RAMP_SECONDS = 60  # Over which the live calls begin, if they last three times as long.
CALLERS = 20  # Real voices among the live calls.

LINES = {"matched": "On the kind of phone that enrolled", "mismatched": "On another kind of phone"}
# A set, and the files that make a call: each test alone, those over one kind of line, or all of a person's.
PARTS = {
    "tests": ("calls-free", "`calls-free`, each test"),
    "calls": ("calls-free", "`calls-free`, whole calls"),
    "minutes": ("free", "`free`, minutes joined"),
}


@dataclass(frozen=True)
class Call:
    """claims: for each voiceprint that is tried, its list and whether it is the caller's."""

    paths: Sequence[str]
    claims: dict[str, tuple[str, bool]]

    def samples(self) -> np.ndarray:
        return np.concatenate([load(path, RATE).samples for path in self.paths])


@dataclass(frozen=True)
class Trial:
    """accepted_at: the seconds of speech at the first accept. reported_at: those of a voice that then took over."""

    line: str
    genuine: bool
    verified: bool
    accepted_at: float | None
    accepted_at_end: bool
    false_alarm: bool = False
    reported_at: float | None = None


def calls_of(folder: Path, part: str) -> list[Call]:
    claims, groups = defaultdict(dict), defaultdict(list)
    for line in ("matched", "mismatched"):
        for row in table(folder, f"trials-{line}"):
            claims[row["path"]][row["model"]] = "both" if part == "minutes" else line, row["label"] == "target"
    for path, own in sorted(claims.items()):
        callers = [name for name, (_, genuine) in own.items() if genuine]
        for key in {"tests": [path], "calls": [frozenset(own.items())], "minutes": callers}[part]:
            groups[key].append(path)
    shared = (frozenset.intersection(*(frozenset(claims[path].items()) for path in each)) for each in groups.values())
    return [Call(paths, dict(sorted(own))) for paths, own in zip(groups.values(), shared, strict=True)]


def begin(file: str | None, kept: dict[str, bytes] | None = None) -> None:
    global model, voiceprints
    threadpool_limits(1)
    voiceprints = {name: sayso.Voiceprint.from_bytes(data) for name, data in (kept or {}).items()}
    model = sayso.load(file).among(voiceprints.values())


def enrol(rows: Sequence[dict[str, str]]) -> bytes:
    takes = [sayso.Recording.of(row["path"]) for row in rows]
    return model.enrol([take for take in takes if not take.quality.problem]).to_bytes()


def enrolled(file: str | None, takes: dict[str, list[dict[str, str]]]) -> dict[str, bytes]:
    with Pool(CORES, begin, [file]) as pool:
        return dict(zip(takes, pool.map(enrol, takes.values()), strict=True))


def hear(call: Call, others: Sequence[Call]) -> list[Trial]:
    """Every claim has a stream of its own, but they share the pieces and each look's work."""
    samples, names, seen = call.samples(), list(call.claims), {}
    claimed = [voiceprints[name] for name in names]

    def look(place: int, speech: sayso.Recording, *, looks: float) -> sayso.Result:
        if (key := (len(speech.audio().samples), looks)) not in seen:
            seen[key] = model.identify(claimed, speech, searched=looks)
        return seen[key][place]

    cutter, trials, random = Cutter(RATE), [], np.random.default_rng(len(samples))
    pieces = [sayso.Recording.of((piece, RATE)) for piece in [*cutter.feed(samples), *cutter.finish()]]
    whole = model.identify(claimed, (samples, RATE), searched=1)
    for place, (name, (line, genuine)) in enumerate(call.claims.items()):
        sequential_test = model.sequential_test(voiceprints[name], partial(look, place))
        results = [sequential_test.hear([piece]) for piece in pieces]
        live = results[-1].decision == "accept" if results else False
        results.append(end := sequential_test.finish())
        first = next((result.speech_seconds for result in results if result.decision == "accept"), None)
        found = line, genuine, whole[place].decision == "accept", first, end.decision == "accept"
        reported = (
            taken_over(Stream(sequential_test, RATE, model.band), name, line, others, random)
            if genuine and live
            else None
        )
        trials.append(Trial(*found, end.reason == "voice_changed", reported))
    return trials


def taken_over(
    stream: Stream, name: str, line: str, calls: Sequence[Call], random: np.random.Generator
) -> float | None:
    """A stranger of the same gender goes on, over the same kind of line. Those who say too little do not count."""
    strangers = [call for call in calls if call.claims.get(name) == (line, False)]
    for n in random.permutation(len(strangers))[:8]:
        samples = strangers[n].samples()[: 40 * RATE]
        features = sayso.Recording.of((samples, RATE)).features
        if len(spoken := features.times[features.speech] * RATE // 100) > 100 * REPORTED_WITHIN:
            for start in range(0, spoken[100 * REPORTED_WITHIN], FRAME):
                if stream.feed(samples[start : start + FRAME]).decision != "accept":
                    return np.searchsorted(spoken, start) / 100
            return np.inf
    return None


def decisions(bench: Path, file: str | None, parts: Sequence[str]) -> None:
    print_header(
        *("Calls", "Line", "Strangers accepted at any moment", "By `verify`", "Genuine accepted at the end"),
        *("Over `verify`'s", "Median speech", "Take-overs reported in 10 s", "False alarms"),
    )
    kept: dict[str, dict[str, bytes]] = {}
    for_manual = []
    for part in parts:
        name, title = PARTS[part]
        if name not in kept:
            kept[name] = enrolled(file, by_model(table(bench / name, "enrol")))
        calls = calls_of(bench / name, part)
        work = partial(hear, others=calls_of(bench / name, "calls") if part == "tests" else calls)
        with Pool(CORES, begin, [file, kept[name]]) as pool:
            trials = [trial for each in pool.map(work, calls, 4) for trial in each]
        for line in sorted({trial.line for trial in trials}):
            print_row(title, line, *(cells := figures([trial for trial in trials if trial.line == line])))
            if part == "calls":
                for_manual.append([LINES[line], cells[0], cells[2], cells[4]])
    if for_manual:
        header = "Real calls", "Strangers accepted at any moment", "Callers accepted", "Median speech to the accept"
        publish("calls", header, for_manual)


def figures(trials: Sequence[Trial]) -> list[str]:
    def share(outcomes: Sequence[bool]) -> str:
        return f"{100 * np.mean(outcomes):.1f}% of {len(outcomes):,}" if outcomes else ""

    strangers, genuine = ([trial for trial in trials if trial.genuine == side] for side in (False, True))
    accepted = [trial for trial in genuine if trial.accepted_at]
    return [
        share([trial.accepted_at is not None for trial in strangers]),
        f"{100 * np.mean([trial.verified for trial in strangers]):.1f}%",
        share(at_end := [trial.accepted_at_end for trial in genuine]),
        f"{sum(at_end) / max(1, sum(trial.verified for trial in genuine)):.2f}",
        f"{np.median([trial.accepted_at for trial in accepted]):.1f} s",
        share([trial.reported_at <= REPORTED_WITHIN for trial in genuine if trial.reported_at is not None]),
        share([trial.false_alarm for trial in accepted]),
    ]


async def play(
    url: str, secret: str, frames: Sequence[bytes], seconds: int, delay: float, senders: set[Iterator[None]]
) -> tuple[list[float], dict]:
    """Play one call, by adding it to the `senders`. Return each answer's lag behind its audio, and the last answer."""
    await asyncio.sleep(delay)
    async with connect(f"ws{url[4:]}/v1/sockets/audio", proxy=None, compression=None, ping_interval=None) as socket:
        await socket.send(json.dumps({"secret": secret, "format": f"s16le:{RATE}"}))
        began, lags = time.monotonic(), []

        def send() -> Iterator[None]:
            for n in range(seconds * RATE // FRAME):
                while time.monotonic() < began + (n + 1) * FRAME / RATE:
                    yield
                socket.transport.write(frames[n % len(frames)])
            socket.transport.write(Frame(Opcode.TEXT, b'{"end": true}').serialize(mask=True))

        senders.add(send())
        async for message in socket:
            told = json.loads(message)
            lags.append(time.monotonic() - began - told["seconds"])
    return lags, told


def messages_of(samples: np.ndarray) -> list[bytes]:
    """Return WebSocket messages of 20 ms each. They are made beforehand, since the client shares the cores."""
    frames = (samples[: len(samples) // FRAME * FRAME] * 32767).astype("<i2").reshape(-1, FRAME)
    return [Frame(Opcode.BINARY, frame.tobytes()).serialize(mask=True) for frame in frames]


async def send_for_ever(senders: set[Iterator[None]]) -> None:
    """Every 20 ms, let each call send the frames that are due."""
    while True:
        await asyncio.sleep(FRAME / RATE)
        senders -= {each for each in senders if next(each, "ended")}


def usage(pid: int) -> tuple[float, float]:
    """The megabytes that a process's children hold, and the seconds of CPU that they have used."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split() or [pid]
    fields = [Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in children]
    pages, ticks = sum(int(each[21]) for each in fields), sum(int(each[11]) + int(each[12]) for each in fields)
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, ticks / os.sysconf("SC_CLK_TCK")


def live(bench: Path, file: str | None, count: int, seconds: int) -> None:
    """Genuine callers who never stop talking, and so cost most. Profiles are copies of a few real enrolments."""
    takes, own = by_model(table(bench / "free", "enrol")), by_model(table(bench / "free", "trials-matched"), "target")
    names = list({name.split("-")[1]: name for name in own}.values())[: min(count, CALLERS)]
    sounds = [Call([row["path"] for row in own[name]], {}).samples() for name in names]
    kept = enrolled(file, {name: takes[name] for name in names})
    with tempfile.TemporaryDirectory() as folder:
        places = {"SAYSO_STORE": f"{folder}/store", "SAYSO_KEY_FILE": f"{folder}/keys"}
        with accounts.open_store(places["SAYSO_STORE"], key_file=places["SAYSO_KEY_FILE"]) as store:
            key = access.first_key(store)
            with store.database.writing() as connection:
                for n in range(count):
                    profile = profiles.insert(store, connection, profiles.Details(f"p{n}", "free", (), None))
                    voiceprint = sayso.Voiceprint.from_bytes(kept[names[n % len(names)]])
                    enrolment.write_takes(store, connection, profile, [], voiceprint)
        options = ["--port", "0", "--workers", str(CORES), *(["--model", file] if file else [])]
        environment = os.environ | places | {"SAYSO_MAX_CALLS": str(count)}
        log = Path(folder, "log")
        with (
            log.open("w") as errors,
            subprocess.Popen(
                [SAYSO, "serve", *options], env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
            ) as service,
        ):
            try:
                url = next(line for line in service.stdout if line.startswith("Serving on")).split()[-1]
                while log.read_text().count("startup complete") < CORES and service.poll() is None:
                    time.sleep(0.1)
                secrets = [open_call(url, key, f"p{n}") for n in range(count)]
                asyncio.run(load_test(service.pid, url, secrets, sounds, seconds))
            finally:
                service.terminate()


def open_call(url: str, key: str, name: str) -> str:
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    request = Request(f"{url}/v1/calls", json.dumps({"profile": name}).encode(), headers)
    return json.load(build_opener(ProxyHandler({})).open(request))["secret"]


async def load_test(pid: int, url: str, secrets: Sequence[str], sounds: Sequence[np.ndarray], seconds: int) -> None:
    """Memory and CPU time are read once all the calls have begun, and again just before the first one ends."""
    count, senders, messages = len(secrets), set(), [messages_of(each) for each in sounds]
    ramp, before = min(RAMP_SECONDS, seconds / 3), usage(pid)

    async def watch() -> list[tuple[float, float]]:
        readings = []
        for pause in (1.5 * ramp, seconds - 1.5 * ramp - 1):
            await asyncio.sleep(pause)
            readings.append(usage(pid))
        return readings

    sending, own = asyncio.create_task(send_for_ever(senders)), time.process_time()
    plays = (play(url, secrets[n], messages[n % len(sounds)], seconds, ramp * n / count, senders) for n in range(count))
    (early, late), *played = await asyncio.gather(watch(), *plays)
    sending.cancel()
    lags = np.concatenate([each for each, _ in played])
    behind = sum(max(each) >= 1 for each, _ in played)
    whole, client = (1000 * spent / count / seconds for spent in (usage(pid)[1] - before[1], time.process_time() - own))
    steady = 1000 * (late[1] - early[1]) / count / (seconds - 1.5 * ramp - 1)
    print(f"{count} calls of {seconds} s, begun over {ramp:.0f} s, on {machine()}")
    print(f"Outcomes: {dict(Counter(told['reason'] or told['decision'] for _, told in played))}")
    print("Lag: median {:.2f} s, 99th percentile {:.2f} s, worst {:.2f} s".format(*np.percentile(lags, [50, 99, 100])))
    print(f"Calls that were ever a second behind: {behind}")
    print(f"Memory: {early[0]:.0f} MB, then {late[0]:.0f} MB")
    print(f"CPU for a second of a call: {whole:.1f} ms, or {steady:.1f} ms once all have begun; client {client:.1f} ms")
    row = count, f"{lags.max():.1f} s", f"{whole:.0f} ms", f"{late[0]:.0f} MB"
    publish("live-calls", ("Live calls at once", "Longest delay", "CPU time for a second of a call", "Memory"), [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", help="A model's file, or `bundled`.")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "live"], default=[*PARTS, "live"])
    parser.add_argument("--calls", type=int, default=150)
    parser.add_argument("--seconds", type=int, default=180)
    arguments = parser.parse_args()
    if parts := [part for part in arguments.only if part in PARTS]:
        decisions(arguments.bench, arguments.model, parts)
    if "live" in arguments.only:
        live(arguments.bench, arguments.model, arguments.calls, arguments.seconds)


if __name__ == "__main__":
    main()
