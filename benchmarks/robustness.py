"""How many strangers get in when enrolment and login share something other than a voice.

    python benchmarks/robustness.py BENCH [--model FILE] [--trained] [--manual | --only KIND...] [--render FILE]

Each cell is strangers accepted / genuine attempts accepted, in percent, at the default rate. Strangers are of the same
gender, on the same kind of line, and say the right words. A refused enrolment or a `retry` counts as not accepted.
A voiceprint stands alone, with no store to measure it against, except in the last table's last column.
"""

import argparse
import csv
import importlib.util
import sys
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from disturbances import BESIDE, KINDS, RATE, Disturbance
from measuring import print_header, print_row, publish
from threadpoolctl import threadpool_limits

import sayso
from sayso.audio import load
from sayso.checks.protocol import Batch
from sayso.diarisation.recurrence import own_parts
from sayso.jobs.scoring import judge_batch
from sayso.recording import Recording

SPEAKERS, TAKES, ATTEMPTS = 16, 3, 48
# For each column: the set that is tried, and the one whose `dev-small.csv` trains the model.
COLUMNS = {
    "Free": ("free", None),
    "Free, trained": ("free", "calls-free"),
    "Phrase": ("en-global", None),
    "Phrase, trained": ("en-global", "en-global"),
    "Digits": ("fsdd-prompted", None),
    "Digits, trained": ("ar-prompted", "ar-prompted"),
}
SIMULATED = "free", "en-global", "ar-global", "ar-prompted", "fsdd-prompted", "acted"
REAL = "calls-free", "calls-global"
# The manual's rows: what it calls each, and its place in KINDS.
IN_THE_MANUAL = {
    "Nothing": ("", ""),
    "Three seconds of hold music first": ("Hold music", "the same 3 s, before"),
    "A recorded greeting first": ("A greeting", "3 s, before"),
    "Music under the speech, at -10 dB": ("Under the speech", "music, -10 dB"),
    "A microphone of 400 to 2,600 Hz": ("A thin microphone", "400 to 2,600 Hz"),
    "11,025 Hz audio labelled as 8,000 Hz": ("A wrong rate", "0.73"),
}

Said = tuple[Path, str]
models: dict[str | None, sayso.Model] = {}


@dataclass(frozen=True)
class Person:
    """One enrolled person. `rivals` are the tests that the set tries against them, which are of their gender."""

    speaker: str
    takes: list[Said]
    tests: list[Said]
    rivals: set[Path]


def untouched(bench: Path, name: str, script: Path) -> Path:
    """Return the folder of a set with no line simulated, which the benchmark's `render.py` makes on first use."""
    folder = bench / "untouched" / name
    if not (folder / "trials-matched.csv").exists():
        spec = importlib.util.spec_from_file_location("render", script)
        render = sys.modules["render"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(render)
        render.args = argparse.Namespace(source=script.parent, seed=0)
        render.LINES, render.save_development = ("wideband",), lambda *_: None
        render.SETS[name](folder)
    return folder


def people_of(folder: Path, line: str, most: int, takes: int, attempts: int) -> list[Person]:
    """Return the enrolments over that kind of line, with so many genuine attempts in all."""
    enrolled, own, rivals = defaultdict(list), defaultdict(list), defaultdict(set)
    for row in csv.DictReader((folder / "enrol.csv").read_text().splitlines()):
        enrolled[row["model"]].append((folder / row["path"], row["text"]))
    for row in csv.DictReader((folder / "trials-matched.csv").read_text().splitlines()):
        rivals[row["model"]].add(folder / row["path"])
        own[row["model"]] += [(folder / row["path"], row["text"])] * (row["label"] == "target")
    names = [name for name in enrolled if line in name and own[name]]
    if folder.name not in REAL:
        names = list({name.split("-")[1]: name for name in reversed(names)}.values())[:most]
    each = -(-attempts // len(names))
    return [Person(name.split("-")[1], enrolled[name][:takes], own[name][:each], rivals[name]) for name in names]


def accepted(
    people: list[Person],
    tried: list[sayso.Model],
    disturb: Disturbance | None,
    texts: bool = True,
    store: bool = False,
    rate: int = RATE,
) -> list[tuple[float, float]]:
    """Return each model's accepted shares of strangers and of genuine attempts. `store` adds the same in a store."""

    def heard(path: Path) -> Recording:
        if disturb is None:
            return Recording.of(path)
        samples = disturb(load(path, rate).samples, np.random.default_rng(zlib.crc32(path.name.encode())))
        return Recording.of((samples / np.abs(samples).max() / 2, RATE))

    parts = [own_parts([heard(path) for path, _ in person.takes]) for person in people]
    attempts = list(dict.fromkeys((person.speaker, *said) for person in people for said in person.tests))
    tests = [heard(path) for _, path, _ in attempts]
    pairs = [(who, n) for who, each in enumerate(people) for n, test in enumerate(attempts) if test[1] in each.rivals]
    who, test_of = np.array(pairs).T
    genuine, shares = np.array([people[who].speaker == attempts[n][0] for who, n in pairs]), []
    for model in tried:
        voiceprints = {}
        for number, person in enumerate(people):
            usable = []
            for place, part in parts[number].items():
                with suppress(sayso.UnusableAudio):
                    usable.append(model.enroller.observe(part, model.words(person.takes[place][1] * texts), "a take"))
            voiceprints |= {number: model.enroller.voiceprint(usable)} if usable else {}
        rows = np.flatnonzero(np.isin(who, list(voiceprints)))
        claims = [model.claim(voiceprints[who[n]], model.words(attempts[test_of[n]][2] * texts)) for n in rows]
        for judge in [model, model.among(voiceprints.values())] if store else [model]:
            passed = np.zeros(len(pairs), bool)
            if len(rows):
                batch = Batch(claims, tests, np.arange(len(rows)), test_of[rows])
                passed[rows] = judge_batch(batch, judge, model.default_far).outcome_of == 0
            shares.append((passed[~genuine].mean(), passed[genuine].mean()))
    return shares


def disturbed(job: tuple[Path, str, str]) -> list[tuple[float, float]]:
    bench, kind, variant = job
    shares = []
    for name in dict.fromkeys(name for name, _ in COLUMNS.values()):
        tried = [models[trainer] for each, trainer in COLUMNS.values() if each == name and trainer in models]
        people = people_of(bench / name, "landline", SPEAKERS, TAKES, ATTEMPTS) if tried else []
        shares += accepted(people, tried, KINDS[kind][variant] if kind else None) if tried else []
    return shares


def mislabelled(job: tuple[Path, int]) -> list[tuple[float, float]]:
    """Wide-band audio fills the whole telephone band when it is slowed, as no recording over a line does."""
    people = people_of(job[0], "", SPEAKERS, TAKES, ATTEMPTS)
    return accepted(people, [models[None]], lambda speech, random: speech, texts=False, rate=job[1])


def unfamiliar(job: tuple[Path, str]) -> list[tuple[float, float]]:
    return accepted(people_of(*job, most=50, takes=5, attempts=120), [models[None]], None, texts=False, store=True)


def cells(shares: list[tuple[float, float]]) -> list[str]:
    return [f"{100 * strangers:.1f} / {100 * genuine:.0f}" for strangers, genuine in shares]


def print_disturbed(pool: Pool, bench: Path, kinds: list[str]) -> None:
    jobs = [(bench, "", "Nothing added"), *((bench, kind, variant) for kind in kinds for variant in KINDS[kind])]
    print_header("Shared", *(title for title, (_, trainer) in COLUMNS.items() if trainer in models))
    table = {}
    for (_, kind, variant), shares in zip(jobs, pool.imap(disturbed, jobs), strict=True):
        print_row(f"{kind}: {variant}" if kind else variant, *cells(shares))
        table[kind, variant] = np.array(shares)
    print(f"\nThe most strangers in any cell: {100 * max(each[:, 0].max() for each in table.values()):.1f}%")
    if beside := [shares[:, 1] for (kind, _), shares in table.items() if kind in BESIDE]:
        clean = table["", "Nothing added"][:, 1]
        ratios = (np.mean(beside, axis=0) / clean).round(2)
        print(f"Genuine accepts with a sound beside the speech over those without, by column: {ratios}")
        print(f"The same by row, the lowest: {min(each.sum() for each in beside) / clean.sum():.2f}")


def publish_disturbed(pool: Pool, bench: Path) -> None:
    found = pool.map(disturbed, [(bench, *place) for place in IN_THE_MANUAL.values()], 1)
    rows = [
        (title, *(f"{100 * strangers:.1f}% / {100 - 100 * genuine:.0f}%" for strangers, genuine in shares))
        for title, shares in zip(IN_THE_MANUAL, found, strict=True)
    ]
    publish("robustness", ("Both recordings have", "Free speech", "A phrase", "Digits"), rows)


def print_unfamiliar(pool: Pool, bench: Path, script: Path) -> None:
    jobs = {(name, line): (bench / name, line) for name in REAL + SIMULATED for line in ("landline", "cellular")}
    jobs |= {(name, "untouched"): (untouched(bench, name, script), "") for name in SIMULATED[1:]}
    jobs |= {("free", "untouched"): (bench / "free-wide", "")}
    print_header("With no text, stated as 8 kHz", "True rate", "Alone")
    wide = [(jobs[name, "untouched"][0], rate) for name in ("free", "ar-global") for rate in (11025, 16000)]
    for (folder, rate), shares in zip(wide, pool.imap(mislabelled, wide), strict=True):
        print_row(f"`{folder.name}`", rate, *cells(shares))
    print_header("With no text", "Line", "Alone", "In a store")
    for (name, line), shares in zip(jobs, pool.imap(unfamiliar, jobs.values()), strict=True):
        print_row(f"`{name}`", line, *cells(shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", help="A model's file, or `bundled`. Default: the pulled one.")
    parser.add_argument("--trained", action="store_true", help="Also try models that are trained from it.")
    parser.add_argument("--manual", action="store_true", help="Measure only the few rows of the manual's table.")
    parser.add_argument("--only", nargs="*", choices=KINDS, default=list(KINDS), metavar="KIND")
    parser.add_argument("--render", type=Path, help="The benchmark's render.py: also try each corpus with no text.")
    arguments = parser.parse_args()
    models[None], bench = sayso.load(arguments.model), arguments.bench
    for _, trainer in COLUMNS.values() if arguments.trained and not arguments.manual else ():
        if trainer:
            development = bench / trainer / "dev-small.csv"
            models[trainer] = sayso.train(development, trainer.split("-")[1], background=models[None])
    with threadpool_limits(1), Pool() as pool:
        if arguments.manual:
            publish_disturbed(pool, bench)
        elif arguments.only:
            print_disturbed(pool, bench, arguments.only)
        if arguments.render:
            print_unfamiliar(pool, bench, arguments.render)


if __name__ == "__main__":
    main()
