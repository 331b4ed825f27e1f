"""Fit the bundled model's non-target models, for free speech and for users' own phrases, to the calibration set.

    python scripts/calibration_set/fit_bundled.py [-o src/sayso/data/bundled.sayso]

This is the last step of building that model, after `build_bundled_model.py` and `build.py`. Its systems do not change.
Nor do its calibrations, since that set's clips are too short to show how far a true speaker stands out under them.
The rule for digits stays too, since the digits' systems learnt from that set's strings. The phrase check
becomes the one that `fit_phrase_check.py` last wrote.
"""

import argparse
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from sayso import storage
from sayso.checks.phrase import PHRASE, PhraseCheck
from sayso.checks.voice import VOICE
from sayso.decision.quality import SHARED_TEXT
from sayso.decision.rule import Rule
from sayso.runtime.shards import spread
from sayso.scoring.fusion import Fusion
from sayso.training import summary
from sayso.training.calibration.calibration_set import CalibrationSet, CalibrationTrials, read_calibration_set
from sayso.verifier import BUNDLED, Model, load

# The systems that compare sound for sound gain most when both sides say the same words.
FOR_PHRASES = "gmm_nap", "dvector", "cepstral_nap"
MOST_IVECTORS = 2300


def rule_for(trials: CalibrationTrials, fusion: Fusion, trained: Rule, has_text: bool) -> Rule:
    """Return a rule with the calibration set's non-target model, and the odds of `trained` for a normalised score."""
    model, measures = trials.rule(fusion, has_text).nontargets, trials.held.measures
    usual = trials.impostors & trials.undisturbed & (measures[SHARED_TEXT] == has_text)
    coefficients = trained.coefficients({name: values[usual] for name, values in measures.items()})
    coefficients[0] *= np.exp(trained.nontargets.log_spread.offset - model.log_spread.offset)
    return Rule.of(coefficients, model)


def refitted(model: Model, calibration_set: CalibrationSet) -> Model:
    free, words = model.fused_systems["free"], model.fused_systems["words"]
    if calibration_set.systems != storage.digest(free.members):
        raise SystemExit("the calibration set holds another model's scores: run build.py")
    trials = calibration_set.trials(np.column_stack([calibration_set.scores[name] for name in free.scorers]))
    free = replace(free, rule=rule_for(trials, free.fusion, free.rule, has_text=False))
    # No speaker of the calibration set says one text twice, so it cannot estimate the errors with a phrase.
    error_estimate = trials.error_estimate(free.fusion, free.rule, model.default_far)
    error_estimates = {"words": model.origin["outlook"]["words"], "free": error_estimate}

    trials = calibration_set.trials(np.column_stack([calibration_set.scores[name] for name in FOR_PHRASES]))
    scorers, fusion = {name: free.scorers[name] for name in FOR_PHRASES}, trials.fusion(np.ones(len(FOR_PHRASES)))
    rule = rule_for(trials, fusion, model.fused_systems["phrase"].rule, has_text=True)
    fused_systems = {"words": words, "phrase": replace(free, scorers=scorers, fusion=fusion, rule=rule), "free": free}
    voice = replace(model.voice_check, fused_systems=fused_systems)
    checks = {VOICE: voice, PHRASE: PhraseCheck(voice.lexicon, voice.copies)}
    return replace(model, checks=checks, origin=model.origin | {"sayso": version("sayso"), "outlook": error_estimates})


def thinned(model: Model) -> Model:
    """Return the model with fewer voices' i-vectors kept for later training, so that its file does not grow."""
    parts = {}
    for name in ("ivectors of cepstra", "ivectors of timbre"):
        ((extractor, vectors, voices),) = model.background[name]
        everyone = np.unique(voices).tolist()
        kept = np.isin(voices, spread(everyone, len(everyone) * MOST_IVECTORS // len(voices)))
        parts[name] = ((extractor, vectors[kept], voices[kept]),)
    return replace(model, background=model.background | parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[2] / "src/sayso/data/bundled.sayso")
    output = parser.parse_args().output
    model = thinned(refitted(load(BUNDLED), read_calibration_set()))
    model.save(output)
    print(*summary.description(model), f"{output.stat().st_size / 1e6:.1f} MB", sep="\n")


if __name__ == "__main__":
    main()
