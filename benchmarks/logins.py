"""What three tries and a vouched call are worth, and how many strangers they let in.

    python benchmarks/logins.py BENCH [--model FILE] [--only SET...]

Each set's enrolled people are one store, as in `sayso score`, and every check counts. A login is three recordings in a
row from one speaker's tests of a model: all such runs for the owner, and the first few for each stranger. The vouched
call is a rejected one from another kind of phone, and the further calls are the person's others from that kind.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from decisions import Row, by_model, some, table
from measuring import print_header, print_row
from threadpoolctl import threadpool_limits

import sayso
from sayso.checks.protocol import Batch
from sayso.checks.voice import VOICE
from sayso.decision import sequential
from sayso.decision.policy import MAIN_CHANCE, MOST_IN_COHORT
from sayso.jobs.scoring import judge_batch
from sayso.runtime.shards import spread
from sayso.verifier import adaptation

TRIED = "ar-speaker", "ar-prompted", "ar-global", "calls-free", "free", "fsdd-prompted"
VOUCHED = "calls-free", "calls-global", "free", "ar-global"
LISTS = "matched", "mismatched"
STRANGERS_RUNS, VOUCHES = 7, 60
HOPELESS = -0.5  # A try whose voice is this far under a lone trial's threshold is accepted by no rule.


class Store:
    """One set: its voiceprints, and its trials with each one's `list`, `speaker` and `line`."""

    def __init__(self, model: sayso.Model, folder: Path) -> None:
        self.name, self.heard = folder.name, cache(sayso.Recording.of)
        self.voiceprints = {}
        for name, rows in by_model(table(folder, "enrol")).items():
            takes = [(sayso.Recording.of(row["path"]), row["text"]) for row in rows]
            if usable := [(take, text) for take, text in takes if not model.problem(take, bool(text), enrolling=True)]:
                self.voiceprints[name] = model.enroller.voiceprint(
                    [*model.enroller.observe_all(*zip(*usable, strict=True)).values()]
                )
        self.peers = spread(list(self.voiceprints), MOST_IN_COHORT)
        self.model = model.among(map(self.voiceprints.get, self.peers))
        lists = [each for each in LISTS if (folder / f"trials-{each}.csv").exists()]
        rows = [row | {"list": each} for each in lists for row in table(folder, f"trials-{each}")]
        speakers = {row["path"]: row["model"].split("-")[1] for row in rows if row["label"] == "target"}
        lines = {row["path"]: row["model"].split("-")[2] for row in rows if row["list"] == "matched"}
        self.trials = [
            row | {"speaker": speakers[row["path"]], "line": lines.get(row["path"], "")}
            for row in rows
            if row["model"] in self.voiceprints and row["path"] in speakers
        ]

    def batch(self, voiceprints: dict[str, sayso.Voiceprint], rows: Sequence[Row]) -> Batch:
        asked = {each: n for n, each in enumerate({(row["model"], row["text"]) for row in rows})}
        paths = {each: n for n, each in enumerate({row["path"] for row in rows})}
        claims = [self.model.claim(voiceprints[name], self.model.words(text)) for name, text in asked]
        places = np.array([(asked[row["model"], row["text"]], paths[row["path"]]) for row in rows]).T
        return Batch(claims, list(map(self.heard, paths)), *places)

    def judged(self, model: sayso.Model, voiceprints: dict[str, sayso.Voiceprint], rows: Sequence[Row]) -> tuple:
        """Whether each is accepted as a lone trial, and its score less its threshold."""
        verdicts = judge_batch(self.batch(voiceprints, rows), model, model.default_far)
        return verdicts.outcome_of == 0, verdicts.columns["score"] - verdicts.columns["threshold"]

    @cache  # noqa: B019
    def verify(self, name: str, path: str, text: str, margin: float) -> sayso.Result:
        return self.model.verify(self.voiceprints[name], self.heard(path), text or None, looks=2**margin)

    def attempt(self, row: Row, margin: float) -> sayso.Result:
        return self.verify(row["model"], row["path"], row["text"], margin)


def log_in(store: Store, run: Sequence[Row]) -> list[bool]:
    """Accepted by: a lone trial, any of three, a login's first try, and the login."""
    if not any(row["hopeful"] for row in run):
        return [False] * 4
    lone = (bool(row["hopeful"]) and store.attempt(row, 0).decision == "accept" for row in run)
    first = next(lone)
    earlier: sequential.Margins = ()
    for number, row in enumerate(run):
        result = store.attempt(row, sequential.needed(earlier))
        if result.decision == "accept":
            return [first, True, number == 0, True]
        earlier = sequential.after(earlier, result)
    return [first, first or any(lone), False, False]


def three_tries(store: Store) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each list, the outcomes of the owners' logins and of the strangers'."""
    voice_alone = replace(store.model, checks={VOICE: store.model.voice_check})
    _, margins = store.judged(voice_alone, store.voiceprints, store.trials)
    calls, outcomes = defaultdict(list), defaultdict(list)
    for row, margin in zip(store.trials, margins, strict=True):
        calls[row["list"], row["label"], row["model"], row["speaker"]].append(row | {"hopeful": margin > HOPELESS})
    for (kind, label, *_), rows in calls.items():
        if len(rows) >= sequential.MOST_TRIES:
            starts = range(len(rows))[: None if label == "target" else STRANGERS_RUNS]
            outcomes[kind, label] += [log_in(store, (rows + rows)[n : n + sequential.MOST_TRIES]) for n in starts]
    return {kind: (np.array(outcomes[kind, "target"]), np.array(outcomes[kind, "nontarget"])) for kind in LISTS}


def one_vouch(store: Store) -> tuple[int, int, dict[str, np.ndarray]]:
    """The calls rejected and those that teach; and for each kind of trial, (trials, 2): accepted before and after."""
    genuine = [row for row in store.trials if row["label"] == "target"]
    # Two recordings are of one call if both are tried against the same of the person's others.
    tried = defaultdict(set)
    for row in genuine:
        tried[row["path"]].add(row["model"])

    def further(vouched: Row, row: Row) -> bool:
        same_call = tried[row["path"]] == tried[vouched["path"]] and store.name.startswith("calls")
        alike = all(row[key] == vouched[key] for key in ("model", "line", "label"))
        return alike and row["path"] != vouched["path"] and not same_call

    elsewhere = [row for row in genuine if row["list"] == "mismatched" and any(further(row, each) for each in genuine)]
    rejected = some([row for row in elsewhere if store.attempt(row, MAIN_CHANCE).decision == "reject"], VOUCHES)
    taught, found = 0, defaultdict(list)
    for vouched in rejected:
        name, before = vouched["model"], store.voiceprints[vouched["model"]]
        lesson = adaptation.adaptation_take(store.model, before, store.heard(vouched["path"]), vouched["text"] or None)
        if not (lesson and adaptation.can_adapt(store.attempt(vouched, MAIN_CHANCE))):
            continue
        taught += 1
        after = store.voiceprints | {name: adaptation.adapted(store.model, before, [lesson])}
        rows = [row for row in store.trials if row["model"] == name]
        old, _ = store.judged(store.model, store.voiceprints, rows)
        new, _ = store.judged(store.model.among(map(after.get, store.peers)), after, rows)
        for row, *accepted in zip(rows, old, new, strict=True):
            if row["label"] == "nontarget":
                found["alike" if row["line"] == vouched["line"] else "other"].append(accepted)
            elif further(vouched, row) or row["list"] == "matched":
                found["enrolled" if row["list"] == "matched" else "further"].append(accepted)
    return len(rejected), taught, {kind: np.array(each) for kind, each in found.items()}


def _measure(name: str, file: Path | str | None, bench: Path) -> tuple:
    with threadpool_limits(1):
        store = Store(sayso.load(file), bench / name)
        return three_tries(store) if name in TRIED else None, one_vouch(store) if name in VOUCHED else None


def _tries_row(name: str, owners: np.ndarray, strangers: np.ndarray) -> None:
    rejects, accepts = 100 * (1 - owners.mean(axis=0)), 100 * strangers.mean(axis=0)
    shown = *(f"{each:.1f}" for each in rejects[[0, 2, 3]]), f"{rejects[3] / rejects[0]:.2f}"
    print_row(name, len(owners), *shown, len(strangers), *(f"{each:.2f}" for each in accepts[[0, 1, 3]]))


def report(bench: Path, model_file: Path | str | None = None, sets: Sequence[str] = ()) -> None:
    """Print both tables. `model_file` is what `sayso.load` takes."""
    sets = sets or list(dict.fromkeys(TRIED + VOUCHED))
    with Pool(maxtasksperchild=1) as pool:
        found = dict(zip(sets, pool.starmap(_measure, [(name, model_file, bench) for name in sets], 1), strict=True))

    rejects = "False rejects %: one trial", "First try", "Three tries", "Ratio"
    print_header("Set", "Logins", *rejects, "Strangers", "False accepts %: one trial", "Any of three", "A login")
    logins = {(name, kind): each for name, (lists, _) in found.items() for kind, each in (lists or {}).items()}
    for (name, kind), outcomes in logins.items():
        _tries_row(f"`{name}`, {kind}", *outcomes)
    if arabic := [outcomes for (name, _), outcomes in logins.items() if name.startswith("ar-")]:
        _tries_row("The `ar-` sets", *map(np.concatenate, zip(*arabic, strict=True)))

    accepts = "False accepts %: the new kind of phone", "Others"
    print_header("Set", "Vouchable", "Further calls", "False rejects %", "Ratio", "On the enrolled kind", *accepts)
    for name, (_, vouched) in found.items():
        if vouched:
            rejected, taught, trials = vouched
            rates = {kind: 100 * each.mean(axis=0) for kind, each in trials.items()}
            further, enrolled = (100 - rates[kind] for kind in ("further", "enrolled"))
            print_row(
                f"`{name}`",
                f"{taught} of {rejected}",
                len(trials["further"]),
                "{:.0f} to {:.0f}".format(*further),
                f"{further[1] / further[0]:.2f}",
                "{:.0f} to {:.0f}".format(*enrolled),
                *("{:.2f} to {:.2f}".format(*rates[kind]) for kind in ("alike", "other")),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", help="A model's file, or `bundled`.")
    parser.add_argument("--only", nargs="+", choices=sorted({*TRIED, *VOUCHED}), default=[])
    arguments = parser.parse_args()
    report(arguments.bench, arguments.model, arguments.only)


if __name__ == "__main__":
    main()
