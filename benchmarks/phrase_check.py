"""How often the phrase check turns away the right words, and lets nearly right ones through, with no training.

    python benchmarks/phrase_check.py BENCH [--model FILE] [--sets SET...] [--most ENROLMENTS]

It takes each set's `trials-wrong-text.csv`, in which the enrolled speaker says the right words, or says them with one
changed or in another order. More near misses are made by claiming another text: each right test is also tried against
texts from which it differs by one changed word, one dropped word, and two swapped words.

The figures are of the check alone. A wrong text that passes it is accepted only if the voice passes too, so they are
upper bounds on the wrong texts accepted.
"""

import argparse
import sys
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from decisions import by_model, some, table
from measuring import print_header, print_row
from threadpoolctl import threadpool_limits

import sayso
from sayso.checks.protocol import Claim

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from phrase_fitting import NEAR_MISSES, missed

SETS = "calls-global", "en-global", "ar-global", "ar-speaker", "acted", "fsdd-prompted"
COLUMNS = {
    "target": "Right words failed",
    "nontarget": "The list's wrong texts passed",
    "changed": "One word changed",
    "dropped": "One word dropped",
    "swapped": "Two swapped",
}


def errors(model: sayso.Model, folder: Path, most: int) -> dict[str, list[bool]]:
    """Return, for each kind of trial, whether the check got each one wrong."""
    wrong, random, check = defaultdict(list), np.random.default_rng(0), model.phrase_check
    enrolments, trials = by_model(table(folder, "enrol")), table(folder, "trials-wrong-text")
    heard = lru_cache(256)(lambda path: sayso.Recording.of(path, model.band))
    for name in sorted(some(list(enrolments), most)):
        takes = []
        for row in enrolments[name]:
            with suppress(sayso.UnusableAudio):
                takes.append(model.enroller.observe(heard(row["path"]), model.words(row["text"]), "a take"))
        voiceprint = model.enroller.voiceprint(takes) if takes else None
        for row in (row for row in trials if voiceprint and row["model"] == name):
            test, text = heard(row["path"]), model.words(row["text"])
            if model.problem(test, has_text=True):
                continue
            passed = check.odds(Claim(voiceprint, text), test) >= 0
            wrong[row["label"]].append(passed != (row["label"] == "target"))
            for kind in NEAR_MISSES if row["label"] == "target" else ():
                wrong[kind].append(check.odds(Claim(voiceprint, missed(text, kind, random)), test) >= 0)
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--most", type=int, default=200, help="The enrolments to try from each set.")
    arguments = parser.parse_args()
    model = sayso.load(arguments.model)
    print_header("Set", "Right tests", *(f"{title} %" for title in COLUMNS.values()))
    with threadpool_limits(1):
        for name in arguments.sets:
            wrong = errors(model, arguments.bench / name, arguments.most)
            print_row(f"`{name}`", len(wrong["target"]), *(f"{100 * np.mean(wrong[kind]):.1f}" for kind in COLUMNS))


if __name__ == "__main__":
    main()
