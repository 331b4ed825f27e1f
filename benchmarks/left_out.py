"""How far the settings that `pull` does not fit rest on any one corpus.

    python benchmarks/left_out.py BENCH [--model FILE]

For each corpus, the settings are chosen afresh from a grid on all the others, and tried on it. Trials are judged by
the voice check alone, in a store. Thresholds are chosen for the fewest false rejects with no list over MOST_ACCEPTED,
and the other systems' weight for the lowest mean ratio of the fused EER to the network's.
"""

import argparse
from dataclasses import replace
from itertools import product
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from logins import LISTS, Store
from measuring import print_header, print_row
from threadpoolctl import threadpool_limits

import sayso
from sayso.checks.voice import VOICE, VoiceEvidence
from sayso.decision import decide
from sayso.evaluation import metrics

CORPORA = {
    "Real calls": ("calls-global", "calls-free"),
    "LibriSpeech": ("free", "free-wide"),
    "Speech Commands": ("en-global",),
    "Arabic": ("ar-global",),
    "FSDD": ("fsdd-prompted",),
    "CREMA-D": ("acted",),
}
MOST_ACCEPTED = 0.01
# Changes to the shipped settings: of `margin`, `relief`, `store_margin` and `store_slope`. The first is none.
CHANGES = list(product((0, -0.4, 0.4), (0, -0.5, 0.5), (0, -0.4, -0.2, 0.2), (0, -0.35, 0.35)))
WEIGHTS = 1, 0, 0.5, 1.5, 2  # Multiply those of the systems beside the network.


def accepted(evidence: VoiceEvidence, change: tuple[float, ...], far: float) -> np.ndarray:
    margin, *of_store = change
    panels = []
    for each in evidence.panels:
        names = zip(("relief", "store_margin", "store_slope"), of_store, strict=True)
        changed = {name: getattr(each.calibration, name) + more for name, more in names}
        panels.append(each._replace(calibration=replace(each.calibration, **changed)))
    return decide(replace(evidence, allowance=evidence.allowance + margin, panels=panels), [], far).outcome_of == 0


def measure(name: str, file: str | None, bench: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each list: the false accepts and rejects under each change, and the EER under each weight."""
    threadpool_limits(1)
    model = sayso.load(file)
    store, found = Store(replace(model, checks={VOICE: model.voice_check}), bench / name), []
    for listed in LISTS:
        rows = [row for row in store.trials if row["list"] == listed]
        if not (rows := [row for row in rows if not model.problem(store.heard(row["path"]), bool(row["text"]))]):
            continue
        evidence = store.model.voice_check.evidence(store.batch(store.voiceprints, rows))
        genuine = np.array([row["label"] == "target" for row in rows])
        passed = np.array([accepted(evidence, change, model.default_far) for change in CHANGES])
        (judged,) = evidence.panels
        scores = np.column_stack(list(evidence.columns.values()))
        network = scores[:, 0] * judged.calibration.weights[0]
        fused = (network + weight * (evidence.standardised - network) for weight in WEIGHTS)
        eers = np.array([metrics.eer(each[genuine], each[~genuine]) for each in fused])
        found.append((np.column_stack([passed[:, ~genuine].mean(axis=1), 1 - passed[:, genuine].mean(axis=1)]), eers))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", help="A model that `sayso pull` fitted.")
    arguments, names = parser.parse_args(), [name for sets in CORPORA.values() for name in sets]
    with Pool(maxtasksperchild=1) as pool:
        measured = pool.starmap(measure, [(name, arguments.model, arguments.bench) for name in names], 1)
    owners = np.array([name for name, lists in zip(names, measured, strict=True) for _ in lists])
    rates, eers = (np.array(part) for part in zip(*(each for lists in measured for each in lists), strict=True))
    ratios = eers / eers[:, [WEIGHTS.index(0)]]
    print_header("Left out", "Worst false accepts %", "Mean false rejects %", "EER over the network's")
    for corpus, sets in CORPORA.items():
        own = np.isin(owners, sets)
        safe = rates[~own, :, 0].max(axis=0) <= MOST_ACCEPTED
        change = np.where(safe, rates[~own, :, 1].mean(axis=0), np.inf).argmin()
        weight = ratios[~own].mean(axis=0).argmin()
        print_row(
            corpus,
            "{:.2f} / {:.2f}".format(*100 * rates[own][:, [change, 0], 0].max(axis=0)),
            "{:.0f} / {:.0f}".format(*100 * rates[own][:, [change, 0], 1].mean(axis=0)),
            "{:.2f} / {:.2f}".format(*ratios[own][:, [weight, 0]].mean(axis=0)),
        )
    print("\nEach cell is with the settings chosen without that corpus / with the shipped ones.")


if __name__ == "__main__":
    main()
