"""Logistic regression that weighs both classes equally and has a Gaussian prior, by Newton's method."""

import numpy as np

from sayso.arrays import Bools, Floats


def fit(rows: Floats, positive: Bools, evidence: float, prior: Floats, spread: Floats, share: float = 0.5) -> Floats:
    """Return the w that minimises evidence × balanced cross-entropy + ½ Σ ((w - prior) / spread)².

    With both classes weighed equally, `rows @ w` is a log-likelihood ratio. `evidence` is how many independent
    observations the rows are worth: trials that share speakers are worth far fewer than their number.
    `share` is the weight of the positive class, if that is not a half. `rows @ w` then includes its log odds.
    """
    if positive.all() or not positive.any():
        return prior
    weights = evidence * np.where(positive, share / positive.sum(), (1 - share) / (~positive).sum())
    signed = np.where(positive[:, None], rows, -rows).astype(np.float64)
    precision = spread**-2.0

    def loss(w: Floats) -> float:
        return float(weights @ np.logaddexp(0, -(signed @ w)) + precision @ (w - prior) ** 2 / 2)

    w = prior.astype(np.float64)
    least = loss(w)
    for _ in range(100):
        wrong = np.exp(-np.logaddexp(0, signed @ w))
        gradient = precision * (w - prior) - (weights * wrong) @ signed
        step = np.linalg.solve(np.diag(precision) + (signed.T * (weights * wrong * (1 - wrong))) @ signed, gradient)
        while (reached := loss(w - step)) > least and np.abs(step).max() > 1e-9:
            step /= 2
        w, least = w - step, reached
        if np.abs(step).max() < 1e-7:
            break
    return w
