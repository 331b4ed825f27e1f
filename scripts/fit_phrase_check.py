"""Fit the phrase check: the weights that every new model gets for own phrases, or one model's check to your speakers.

    python scripts/fit_phrase_check.py --bench BENCH -o src/sayso/data/own_phrase.json
    python scripts/fit_phrase_check.py LIST... [--model MODEL] -o NEW.sayso

BENCH needs the rendered set `en-digits`. Lists need texts, and speakers who say one text at least twice. Use speakers
whom the model has not learnt from.
"""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from phrase_fitting import fit_phrase_check, fit_weights, measure
from spliced_phrases import all_enrolments

import sayso
from sayso.checks.own_words import packaged
from sayso.checks.phrase import PHRASE
from sayso.cli.printing import bars
from sayso.decision.tail import FEWEST_SPEAKERS
from sayso.lists import read_development
from sayso.runtime.runner import Runner
from sayso.training.corpora.corpus import survey
from sayso.training.recipe import read_recipe

QUESTIONS = {
    "order": ("rival_margin", "offset"),
    "every_word": ("weakest_word", "states_worst_cosine", "states_mean_cosine", "offset"),
    "whole_phrase": ("frames_mean_cosine", "offset"),
}
# A policy, which sets the operating point: turning away the right words costs twice as much as passing a near miss,
# which must still be in the right voice.
FALSE_REJECT_COST = 2.0


def fit_packaged(bench: Path, output: Path) -> None:
    copies = read_recipe("default").simulation.enrolment_copies
    measured = [
        each for enrolment in all_enrolments(bench, Runner()) for each in measure(packaged(), enrolment, copies)
    ]
    weights = fit_weights(measured, {question: dict.fromkeys(names, 0.0) for question, names in QUESTIONS.items()})
    for each in weights.values():
        each["offset"] += math.log(FALSE_REJECT_COST)
        each.update({name: round(weight, 3) for name, weight in each.items()})
    output.write_text(json.dumps({"written_by": "scripts/fit_phrase_check.py", "weights": weights}, indent=2) + "\n")
    own, right = replace(packaged(), weights=weights), np.array([each for _, each in measured])
    passed = np.array([own.odds_of(features) >= 0 for features, _ in measured])
    print(f"Of {right.sum()} right tests, {np.mean(~passed[right]):.1%} fail.")
    print(f"Of {(~right).sum()} wrong tests, {np.mean(passed[~right]):.1%} pass.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lists", type=Path, nargs="*")
    parser.add_argument("--bench", type=Path)
    parser.add_argument("--model", type=Path, help="Default: the bundled model.")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    if bool(arguments.lists) == bool(arguments.bench):
        parser.error("give either lists or --bench")
    if arguments.bench:
        fit_packaged(arguments.bench, arguments.output)
        return
    model = sayso.load(arguments.model)
    if (old := model.phrase_check) is None:
        parser.error("this model has no phrase check")
    with bars() as progress:
        work, listed = Runner(progress=progress), [row for each in arguments.lists for row in read_development(each)]
        new = fit_phrase_check(work, old, survey(work, "the lists", listed, model.band, True).items)
    if new is old:
        parser.error(f"nothing was fitted: that takes {FEWEST_SPEAKERS} speakers who each say one text twice or more")
    replace(model, checks=model.checks | {PHRASE: new}).save(arguments.output)
    for name, check in (("Before", old), ("After", new)):
        print(f"{name}: own phrases' weights {check.own.weights}; learnt words' margin {check.learnt.even_margin:.2f}")


if __name__ == "__main__":
    main()
