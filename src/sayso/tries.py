"""The tries of one login, judged together, so that a stranger's three have the chance of one lone trial.

Heights are counted in halvings of the false-accept rate, above the threshold of a lone trial. A first try must reach
FIRST. A later one passes if the mean of the login's tries reaches 0, and it does so too; or alone, if it reaches ALONE.
So nothing is accepted that a lone trial would reject, whoever made the earlier tries.

A stranger's tries score much alike, since most of a score is how alike two voices are. That is why so little is
enough. The heights were chosen on `calls-free`, `en-prompted` and `free`: see benchmarks/logins.py.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from sayso.decision import UNSURE
from sayso.results import BY_VOICE, Result, advice_for
from sayso.verifier import Model

MOST = 3  # After so many, another login begins.
FIRST, ALONE = 0.5, 1.5

Heights = Sequence[float]  # Of a login's rejected tries so far.


def needed(earlier: Heights) -> float:
    """The height that the next try must reach. `Model.verify` asks that of it given 2 ** height `looks`."""
    return min(max(-math.fsum(earlier), 0.0), ALONE) if earlier else FIRST


def overtaken(model: Model, result: Result, height: float, earlier: Heights) -> tuple[Result, float]:
    """A try that was judged at one `height`, now that others have come before it; and the height that it has met."""
    if (more := needed(earlier) - height) <= 0 or result.score is None:
        return result, height
    raised = replace(result, threshold=result.threshold + more * halving(model, result.far))
    if result.decision == "accept" and result.score < raised.threshold:
        raised = replace(raised, decision=UNSURE[0], reason=UNSURE[1], advice=advice_for(UNSURE[1]))
    return raised, height + more


def halving(model: Model, far: float) -> float:
    """How far the threshold rises for half the rate. The stricter of two rates may be past what the data support."""
    far = min(far, 0.25)
    return model.threshold(far) - model.threshold(2 * far)


def after(model: Model, earlier: Heights, result: Result, height: float) -> Heights:
    """What counts towards the next try, once this one was judged at that `height`. Empty if the login is over.

    Unusable audio, or a try that failed some other check, gave a stranger no chance and says nothing of the voice.
    """
    if result.score is None or result.reason not in BY_VOICE:
        return earlier
    if result.decision == "accept" or len(earlier) + 1 == MOST:
        return ()
    return *earlier, height + (result.score - result.threshold) / halving(model, result.far)
