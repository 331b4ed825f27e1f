"""What people are told: about digits that they did not enrol, at enrolment, by `compare` and by `identify --closed`.

    python benchmarks/decisions.py BENCH [--model FILE]... [--only PART...]

It prints a column for each model: by default, the one that commands use. BENCH needs the rendered sets `calls-global`,
`calls-free`, `en-global`, `ar-global`, `fsdd-prompted` and `free-wide`.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from measuring import print_header, print_row
from threadpoolctl import threadpool_limits

import sayso
from sayso import accounts
from sayso.accounts.enrolment import enrolment
from sayso.accounts.policy import Policy

ENROLMENTS, STRANGERS, PAIRS, FAMILY = 80, 4, 400, 5

BY_TAKES = Policy(free_speech_seconds=600)  # So that free speech, too, goes on until it has three takes.

Row = dict[str, str]
Figures = dict[str, list[bool]]


def table(folder: Path, name: str) -> list[Row]:
    rows = csv.DictReader((folder / f"{name}.csv").read_text().splitlines())
    return [row | {"path": str(folder / row["path"])} for row in rows]


def by_model(rows: Sequence[Row], label: str | None = None) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        if row.get("label") == label:
            groups[row["model"]].append(row)
    return groups


def some(items: Sequence, most: int) -> list:
    return [items[n] for n in np.random.default_rng(0).permutation(len(items))[:most]]


def unenrolled_digits(model: sayso.Model, bench: Path) -> Figures:
    """The voiceprint is of free speech, so nothing is known of how this speaker says the digits."""
    folder, passed = bench / "fsdd-prompted", defaultdict(list)
    voiceprint = model.enrol([table(folder, "enrol")[0]["path"]])
    for path, text, label in sorted({(r["path"], r["text"], r["label"]) for r in table(folder, "trials-wrong-text")}):
        passed[label].append(model.verify(voiceprint, path, text).systems.get("phrase", -1) >= 0)
    return {
        "Eight digits that were not enrolled, `fsdd-prompted`: right strings failed": [not p for p in passed["target"]],
        "The same: wrong strings passed": passed["nontarget"],
    }


def enrolments(name: str, model: sayso.Model, bench: Path) -> Figures:
    """Takes go to a store one by one, until it has kept three. Strangers have the same gender, line and words."""
    takes, trials = by_model(table(bench / name, "enrol")), table(bench / name, "trials-matched")
    own, strangers = by_model(trials, "target"), by_model(trials, "nontarget")
    unfinished, joined, random = [], [], np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        accounts.open_store(Path(folder, "store"), key_file=Path(folder, "keys"), policy=BY_TAKES) as store,
    ):
        for person in some([each for each in strangers if len(takes[each] + own[each]) >= 5], ENROLMENTS):
            text, five = takes[person][0]["text"] or None, [row["path"] for row in takes[person] + own[person]][:5]
            profile = enrolment.create(store, model, person, None, phrase=text)
            for path in five:
                with suppress(enrolment.TakeRefused, sayso.UnusableAudio):
                    profile = profile if profile.takes == 3 else enrolment.add_take(store, model, person, path)
            unfinished.append(profile.takes < 3)
            first = [(sayso.Recording.of(five[0]), text)]
            with suppress(sayso.UnusableAudio):
                for row in random.choice(strangers[person], STRANGERS):
                    joined.append(model.check_take(row["path"], text, first).decision == "accept")
    return {
        f"Enrolling, `{name}`: unfinished after five right takes": unfinished,
        f"Enrolling, `{name}`: another person's take accepted as the second": joined,
    }


def comparisons(name: str, model: sayso.Model, bench: Path) -> Figures:
    """One recording against one, from different chapters or calls. Strangers have the same gender and line."""
    takes, trials = by_model(table(bench / name, "enrol")), table(bench / name, "trials-matched")
    heard, verdicts = cache(sayso.Recording.of), {}
    for label in ("target", "nontarget"):
        pairs = some([row for row in trials if row["label"] == label], PAIRS)
        verdicts[label] = [model.compare(heard(takes[r["model"]][0]["path"]), heard(r["path"])).verdict for r in pairs]
    return {
        f"`compare`, `{name}`, {who}: called {verdict}": [each == verdict for each in verdicts[label]]
        for label, who in (("target", "one speaker"), ("nontarget", "two speakers"))
        for verdict in ("same", "different")
    }


def closed_searches(model: sayso.Model, bench: Path) -> Figures:
    """Five sentences enrol each person. The test is from another chapter, and the four others have the same gender."""
    takes, trials = by_model(table(bench / "free-wide", "enrol")), table(bench / "free-wide", "trials-matched")
    people = {name.split("-")[1]: name for name in takes}.values()
    voiceprints = {name: model.enrol([row["path"] for row in takes[name]]) for name in people}
    rivals, right, random = defaultdict(list), [], np.random.default_rng(0)
    for row in trials:
        rivals[row["path"]] += [row["model"]] if row["label"] == "nontarget" and row["model"] in voiceprints else []
    for row in some([row for row in trials if row["label"] == "target" and row["model"] in voiceprints], PAIRS):
        features = sayso.Recording.of(row["path"]).features
        end = (features.times[features.speech][:200][-1] + 1) / 100  # Of the first two seconds of speech.
        family = [row["model"], *random.choice(rivals[row["path"]], FAMILY - 1, replace=False)]
        own, *others = sayso.chances(model.identify(map(voiceprints.get, family), sayso.Clip(row["path"], end=end)))
        right.append(own > max(others))
    return {"`identify --closed`, `free-wide`, five people, 2 s of speech: right": right}


PARTS: dict[str, Callable[[sayso.Model, Path], Figures]] = {
    "digits": unenrolled_digits,
    **{name: partial(enrolments, name) for name in ("en-global", "ar-global", "calls-free")},
    **{f"compare-{name}": partial(comparisons, name) for name in ("free-wide", "calls-free", "calls-global")},
    "identify": closed_searches,
}


def _measure(part: str, file: Path | str | None, bench: Path) -> Figures:
    with threadpool_limits(1):
        return PARTS[part](sayso.load(file), bench)


def report(bench: Path, models: dict[str, Path | str | None], parts: Sequence[str] = tuple(PARTS)) -> None:
    """Print the table, with a column for each of the `models`, which are what `sayso.load` takes, by heading."""
    with Pool() as pool:
        found = iter(pool.starmap(_measure, [(part, file, bench) for part in parts for file in models.values()], 1))
    print_header("In percent", "Of", *models)
    for _ in parts:
        columns = [next(found) for _ in models]
        for name, outcomes in columns[0].items():
            print_row(name, len(outcomes), *(f"{100 * np.mean(each[name]):.1f}" for each in columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", action="append", help="A model's file, or `bundled`. Can be repeated.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    models = {Path(each).stem: each for each in arguments.model or ()} or {"Default": None}
    report(arguments.bench, models, arguments.only)


if __name__ == "__main__":
    main()
