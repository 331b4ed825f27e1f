"""Trials in, verdicts out: the one path behind a single verification and a list of millions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.frontend.features import Features
from sayso.scoring import calibration
from sayso.systems.lexicon import Lexicon
from sayso.systems.panel import Mode, Panel, Said
from sayso.systems.phrase import own_odds
from sayso.text import Words
from sayso.voiceprint import Voiceprint

# A check against one person's sounds costs a pass for each trial, so it is kept for voices with a chance: those
# above this many deviations of the impostors, or above the threshold. The others fail on the voice in any case.
A_CHANCE = 1.5
# Other words can sink the voice's score too. Where a test has few trials, they are looked for to give the reason.
EXPLAINED_TRIALS, PLAINLY_OTHER_WORDS = 20, -4.0


@dataclass(frozen=True)
class Plan:
    """How one trial is judged: the panel, the words to align, and whether the shared or the voiceprint's HMM checks."""

    mode: Mode
    words: Words
    shared_check: bool = False
    own_check: bool = False


@dataclass(frozen=True)
class Verdicts:
    """One entry for each trial. A system's score is NaN in the trials that it did not judge."""

    scores: Floats
    thresholds: Floats
    wrong_words: Bools
    systems: dict[str, Floats]

    @property
    def accepted(self) -> Bools:
        return (self.scores >= self.thresholds) & ~self.wrong_words


def judge(
    panels: dict[Mode, Panel],
    lexicon: Lexicon | None,
    voiceprints: Sequence[Voiceprint],
    tests: Sequence[Features],
    plans: Sequence[Plan],
    trials: tuple[Ints, Ints, Ints],
    far: float,
) -> Verdicts:
    """`trials` gives each trial's place in `voiceprints`, in `tests` and in `plans`."""
    voice_of, test_of, plan_of = trials
    standardised, voice, thresholds = np.empty((3, len(voice_of)))
    systems: dict[str, Floats] = defaultdict(lambda: np.full(len(voice_of), np.nan, np.float32))
    seconds, snr = np.array([(test.quality.speech_seconds, test.quality.snr_db) for test in tests]).T
    takes = np.array([voiceprint.takes for voiceprint in voiceprints], float)
    terms = calibration.conditions(seconds[test_of], snr[test_of], takes[voice_of])
    for mode, panel in panels.items():
        if len(rows := np.flatnonzero(np.array([plan.mode == mode for plan in plans])[plan_of])):
            voices, voice_rows = np.unique(voice_of[rows], return_inverse=True)
            # Only the words panel aligns a text, so the others hear each test once whatever was to be said.
            said, said_rows = _distinct(tests, plans, test_of[rows], plan_of[rows] * (mode == "words"))
            scores = panel.scores([voiceprints[n].vectors[mode] for n in voices], said, voice_rows, said_rows)
            scores, overlap = np.hsplit(scores, [len(panel.scorers)])
            for name, column in zip(panel.scorers, scores.T, strict=True):
                systems[name][rows] = column
            standardised[rows] = panel.calibration.standardise(scores)
            voice[rows] = panel.calibration.log_ratio(standardised[rows], terms[rows])
            thresholds[rows] = panel.calibration.threshold(far, terms[rows], overlap.sum(axis=1))
    hopeful = (standardised > A_CHANCE) | (voice >= thresholds)
    words = _word_odds(lexicon, voiceprints, tests, plans, trials, hopeful)
    total, checked = voice.copy(), ~np.isnan(words)
    if checked.any():
        systems["phrase"] = words.astype(np.float32)
        total[checked] = calibration.voice_and_words(voice[checked], words[checked])
    wrong_words = (words < 0) | ((voice >= thresholds) & (total < thresholds))
    if len(voice_of) <= EXPLAINED_TRIALS * len(tests):
        for row in np.flatnonzero(~checked):
            if (plan := plans[plan_of[row]]).own_check and (hmm := voiceprints[voice_of[row]].hmm):
                wrong_words[row] = own_odds(hmm, tests[test_of[row]], plan.words) < PLAINLY_OTHER_WORDS
    return Verdicts(total, thresholds, wrong_words, dict(systems))


def _word_odds(
    lexicon: Lexicon | None,
    voiceprints: Sequence[Voiceprint],
    tests: Sequence[Features],
    plans: Sequence[Plan],
    trials: tuple[Ints, Ints, Ints],
    hopeful: Bools,
) -> Floats:
    """The phrase check's log odds for each trial, or NaN where it has none."""
    voice_of, test_of, plan_of = trials
    odds = np.full(len(voice_of), np.nan)
    shared, own = np.array([(plan.shared_check, plan.own_check) for plan in plans])[plan_of].T
    for row in np.flatnonzero(hopeful & own):
        if hmm := voiceprints[voice_of[row]].hmm:
            odds[row] = own_odds(hmm, tests[test_of[row]], plans[plan_of[row]].words)
    if lexicon is None:
        return odds
    for test in np.unique(test_of[shared]):
        heard, rows = lexicon.hear(tests[test]), np.flatnonzero(shared & (test_of == test))
        for row in rows[hopeful[rows]]:
            if (shifts := voiceprints[voice_of[row]].shifts) is not None:
                odds[row] = heard.odds(plans[plan_of[row]].words, shifts)
        rest = rows[np.isnan(odds[rows])]
        texts, text_of = np.unique(plan_of[rest], return_inverse=True)
        odds[rest] = np.array([heard.odds(plans[n].words) for n in texts])[text_of]
    return odds


def _distinct(
    tests: Sequence[Features], plans: Sequence[Plan], test_of: Ints, plan_of: Ints
) -> tuple[list[Said], Ints]:
    """Each distinct pair of a test and its words, and each trial's place among them."""
    pairs, places = np.unique(test_of.astype(np.int64) * len(plans) + plan_of, return_inverse=True)
    return [(tests[n // len(plans)], plans[n % len(plans)].words) for n in pairs], places
