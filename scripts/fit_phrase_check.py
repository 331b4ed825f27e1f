"""Refit the scales of a model's phrase check, and write the result as a new model.

    python scripts/fit_phrase_check.py LIST... [--model MODEL] -o NEW.sayso

The lists need texts, and speakers who say one text at least twice. Use speakers whom the model has not learnt from.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import sayso
from sayso.checks.phrase import PHRASE
from sayso.cli.progress import bars
from sayso.lists import read_development
from sayso.runtime.runner import Runner
from sayso.scoring.thresholds import FEWEST_SPEAKERS
from sayso.training.corpus import survey
from sayso.training.phrase_fitting import fit_phrase_check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lists", type=Path, nargs="+")
    parser.add_argument("--model", type=Path, help="Default: the bundled model.")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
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
        weights = ", ".join(f"{weight:.2f}" for weight in check.own.weights)
        print(f"{name}: own phrases' weights {weights}; learnt words' even lead {check.learnt.even_lead:.2f}")


if __name__ == "__main__":
    main()
