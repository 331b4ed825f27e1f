"""Trying a trained model on a trial list, at the path that the manual gives."""

from sayso.jobs.scoring import score_trials

__all__ = ["score_trials"]
