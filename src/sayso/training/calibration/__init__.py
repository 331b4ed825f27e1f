"""Fitting the fusion and the decision rule to held-out trials, and estimating their error rates."""
