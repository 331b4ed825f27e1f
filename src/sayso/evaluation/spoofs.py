"""The figures for spoofs, which are trials of cloned, synthetic or replayed speech."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.evaluation import metrics
from sayso.evaluation.bootstrap import Estimate, over_speakers
from sayso.lists import SPOOF


@dataclass(frozen=True)
class SpoofFigures:
    """The figures of some spoofs. A figure is None if the list lacks the trials or the column that it needs.

    accepts: the share of the spoofs that got in.
    eer: the equal error rate of targets against spoofs.
    detector_eer: the detector's, of real recordings against spoofs.
    """

    spoofs: int = 0
    accepts: Estimate | None = None
    eer: float | None = None
    detector_eer: float | None = None
    min_a_dcf: float | None = None

    def added_to(self, figures: dict[str, Any]) -> dict[str, Any]:
        """Return the JSON of the ordinary `figures`, with these among them."""
        intervals = {"spoof_accepts": self.accepts.interval} if self.accepts else {}
        return figures | {
            "spoofs": self.spoofs,
            "spoof_accepts": self.accepts.value if self.accepts else None,
            "spoof_eer": self.eer,
            "detector_eer": self.detector_eer,
            "min_a_dcf": self.min_a_dcf,
            "intervals": figures.get("intervals", {}) | intervals,
        }


@dataclass(frozen=True)
class SpoofResults:
    """The figures for all of a list's spoofs, for each attack, and for each value of the columns that group it.

    threshold: the score at which a spoof counts as accepted, or None if the list has its own decisions.
    """

    pooled: SpoofFigures
    attacks: dict[str, SpoofFigures]
    groups: dict[str, dict[str, SpoofFigures]]
    threshold: float | None


@dataclass(frozen=True, eq=False)
class SpoofTrials:
    """A score list's columns, each of shape (trials,).

    accepted: 1 or 0. synthetic: the detector's scores. models, tests: a number for each model and each recording.
    """

    labels: Ints
    scores: Floats
    accepted: Floats | None
    synthetic: Floats | None
    models: Ints
    tests: Ints

    def measure(self, rows: Ints) -> SpoofFigures:
        """Return the figures of the spoofs among these rows, against the real trials among them."""
        targets, nontargets, spoofs = (rows[self.labels[rows] == label] for label in (1, 0, SPOOF))
        if not len(spoofs):
            return SpoofFigures()
        sides = self.scores[targets], self.scores[nontargets], self.scores[spoofs]
        return SpoofFigures(
            len(spoofs),
            self._accepts(spoofs),
            metrics.eer(sides[0], sides[2]) if len(targets) else None,
            self._detector_eer(np.r_[targets, nontargets], spoofs),
            metrics.min_a_dcf(*sides) if len(targets) and len(nontargets) else None,
        )

    def _accepts(self, spoofs: Ints) -> Estimate | None:
        """Return the share accepted. Clones of one person get in or fail together, so the bootstrap draws models."""
        if self.accepted is None:
            return None
        models = np.unique(self.models[spoofs], return_inverse=True)[1]
        trials = over_speakers(np.zeros(len(spoofs), bool), models, np.full(len(spoofs), -1))
        return trials.error_rates(self.accepted[spoofs], 0.5)[1]

    def _detector_eer(self, real: Ints, spoofs: Ints) -> float | None:
        """Return the detector's EER, in which a recording counts once however many trials it is in."""
        if self.synthetic is None:
            return None
        sides = []
        for rows in real, spoofs:
            scored = rows[~np.isnan(self.synthetic[rows])]
            sides.append(-self.synthetic[scored[np.unique(self.tests[scored], return_index=True)[1]]])
        return metrics.eer(*sides) if all(map(len, sides)) else None
