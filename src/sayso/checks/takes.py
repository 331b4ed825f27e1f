"""Whether an enrolment's takes belong together: one voice, saying the words that were asked for."""

import math
from collections.abc import Sequence

import numpy as np

from sayso.checks.voice import VoiceCheck
from sayso.decision.quality import Qualities
from sayso.decision.verdicts import DIFFERENT_VOICE, UNSURE
from sayso.results import CLEARLY_NOT
from sayso.voiceprint import EnrolledTake

TAKE_FAR = 0.03  # A policy: how often another person's take may join an enrolment.
OTHER_WORDS = -2.0  # The odds under which a take has the wrong words.
ANOTHER_PERSON = -math.log(100)  # A policy: under these odds, an attempt is not the person's, whoever vouches for it.
WEAK_MODEL = 0.9  # A policy: a model that expects more false rejects than this must still let people enrol.
MOST_COMPARED = 64  # Takes.


def enough_for_take(telling: bool, false_rejects: float) -> float:
    """Return the score that lets a take join whatever its threshold, so that a weak model stops nobody from enrolling.

    telling: whether one take says much of a voice, as it does to a network or when it repeats the earlier words.
    false_rejects: those that the model expects. If that is nearly all, it refuses only a clearly different voice.
    """
    return CLEARLY_NOT if false_rejects > WEAK_MODEL else math.inf if telling else 0.0


def refusal_of_take(score: float | None, threshold: float, word_odds: float) -> str | None:
    """Return why a take may not join an enrolment, given its voice's score against any earlier takes."""
    if score is not None and not score >= threshold and not word_odds < min(score, OTHER_WORDS):
        return UNSURE[1] if score > 0 else DIFFERENT_VOICE[1]
    return "wrong_words" if word_odds < OTHER_WORDS else None


def in_another_voice(check: VoiceCheck, takes: Sequence[EnrolledTake]) -> list[int]:
    """Return the places of the takes that are clearly not in the voice of the rest, if there are any."""
    places, odds = weakest_link(check, takes)
    return places if odds < CLEARLY_NOT else []


def weakest_link(check: VoiceCheck, takes: Sequence[EnrolledTake]) -> tuple[list[int], float]:
    """Split the takes into the two groups that are least alike. Return the smaller, and the log odds of one voice.

    Every take is tried against every other. The takes are put in order by the leading eigenvector of that table, as
    in spectral clustering, and the odds of a cut are the mean of the trials across it.
    """
    same_words = bool(takes[0].words) and len({take.words for take in takes}) == 1
    if len(takes := takes[:MOST_COMPARED]) < 2:
        return [], math.inf
    templates = [check.enrol([take]) for take in takes]
    modes = [mode for mode in check.fused_systems if all(mode in each for each in templates)]
    if not (modes := [mode for mode in modes if mode == "free" or same_words] or modes):
        return [], math.inf
    qualities = Qualities.stack([take.qualities for take in takes])
    texts = (take.words if modes[0] == "phrase" else () for take in takes)
    alone = [each[modes[0]] for each in templates], qualities.saying(texts)
    odds = check.fused_systems[modes[0]].two_way_table(alone, alone)
    np.fill_diagonal(odds, odds[~np.eye(len(odds), dtype=bool)].max())
    order = np.argsort(
        np.linalg.eigh(odds - odds.mean(axis=0) - odds.mean(axis=1, keepdims=True) + odds.mean())[1][:, -1]
    )
    across, cut = min((float(odds[np.ix_(order[:n], order[n:])].mean()), n) for n in range(1, len(order)))
    groups = sorted(order[:cut].tolist()), sorted(order[cut:].tolist())
    return min(groups, key=lambda group: (len(group), -group[0])), across
