"""The rule for a login's tries, against strangers whose scores are planted."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pytest

from sayso import tries
from sayso.results import Result

FAR = 0.005


@dataclass
class Gaussian:
    """A model whose strangers' scores are standard normal."""

    def threshold(self, far):
        return -NormalDist().inv_cdf(far)

    def verify(self, score, looks, reason="unsure"):
        threshold = self.threshold(FAR / looks)
        accepted = score >= threshold
        return Result("accept" if accepted else "reject", score, threshold, FAR, "", 2, None if accepted else reason)


MODEL = Gaussian()
LONE, HALVING = MODEL.threshold(FAR), tries.halving(MODEL, FAR)


def accepted_at(scores):
    """The number of the try that gets in, or 0."""
    earlier = ()
    for number, score in enumerate(scores, 1):
        result = MODEL.verify(score, 2 ** (height := tries.needed(earlier)))
        if result.decision == "accept":
            return number
        earlier = tries.after(MODEL, earlier, result, height)
    return 0


@pytest.mark.parametrize(
    ("heights", "expected"),
    [
        ([0.6], 1),
        ([0.3, 0.3], 2),  # Two near misses add up.
        ([-0.8, 0.6], 0),
        ([-0.8, 1.0], 2),
        ([-0.8, 0.3, 0.7], 3),
        ([-20, 1.6], 2),  # A bad try cannot keep a good one out,
        ([0.4, -0.1], 0),  # and another person's near miss lets in nobody whom a lone trial would not.
        ([-5, -5, -5, 0.6], 4),  # A new login.
    ],
)
def test_which_try_gets_in(heights, expected):
    assert accepted_at([LONE + HALVING * each for each in heights]) == expected


def test_three_tries_give_a_stranger_about_the_chance_of_one_trial():
    random = np.random.default_rng(0)
    scores = 0.85**0.5 * random.normal(size=(400_000, 1)) + 0.15**0.5 * random.normal(size=(400_000, 3))
    hopeful = scores[scores.max(axis=1) >= LONE]
    assert len(hopeful) / len(scores) > 1.7 * FAR
    assert np.count_nonzero([accepted_at(row) for row in hopeful]) / len(scores) == pytest.approx(FAR, rel=0.15)


def test_a_try_that_failed_another_check_does_not_count():
    assert tries.after(MODEL, (-1.0,), MODEL.verify(0, 1, "wrong_words"), 1.0) == (-1.0,)


def test_a_try_that_others_have_overtaken_must_reach_their_height():
    narrow, clear = (MODEL.verify(LONE + HALVING * each, 2**tries.FIRST) for each in (0.8, 2))
    assert tries.overtaken(MODEL, narrow, tries.FIRST, ()) == (narrow, tries.FIRST)
    assert [tries.overtaken(MODEL, each, tries.FIRST, (-9,))[0].reason for each in (narrow, clear)] == ["unsure", None]
