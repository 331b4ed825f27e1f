"""Alpha spending: sharing the false-accept rate among the tries of a login, or the looks at a call.

A try's margin is log2(rate / p-value). A margin of 0 is the threshold of a lone trial, and 1 is the threshold for half
the rate. It depends on rates alone, so it means the same for every model.

A login's first try, and a call's last look, get most of the rate. The others need a larger margin. A later try also
passes if its own margin and the mean of all the tries' are both at least 0. So nothing is accepted that a lone trial
would reject, whoever made the earlier tries.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from sayso.decision import policy
from sayso.decision.verdicts import UNSURE
from sayso.results import BY_VOICE, Result, advice_for

MOST_TRIES = 3  # After so many, another login begins.

Margins = Sequence[float]  # Of a login's rejected tries so far.


def margin_of(result: Result) -> float:
    """Return log2 of a result's rate over its p-value."""
    return math.log2(result.far / result.p_value) if result.p_value else -math.inf


def needed(earlier: Margins) -> float:
    """Return the margin that a login's next try must reach. `Model.verify` requires it given `looks=2**margin`."""
    return min(max(-math.fsum(earlier), 0.0), policy.OTHER_CHANCES) if earlier else policy.MAIN_CHANCE


def looks_for(last: bool) -> float:
    """Return the `looks` with which to verify a call's speech so far."""
    return 2 ** (policy.MAIN_CHANCE if last else policy.OTHER_CHANCES)


def overtaken(result: Result, earlier: Margins) -> Result:
    """Judge a try again, now that these others have come before it. Its accept may no longer stand."""
    if result.decision != "accept" or result.score is None or margin_of(result) >= needed(earlier):
        return result
    threshold = math.nextafter(result.score, math.inf)
    return replace(result, decision=UNSURE[0], reason=UNSURE[1], advice=advice_for(UNSURE[1]), threshold=threshold)


def after(earlier: Margins, result: Result) -> Margins:
    """Return the margins that count towards the next try. There are none once the login is over.

    Unusable audio, or a try that failed some other check, gave a stranger no chance and says nothing of the voice.
    """
    if result.score is None or result.reason not in BY_VOICE:
        return earlier
    if result.decision == "accept" or len(earlier) + 1 == MOST_TRIES:
        return ()
    return *earlier, margin_of(result)
