"""JFA scoring (Aronowitz, section 3.1): the robust score of eq. 1 or the usual linear one, forward and in reverse."""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats
from sayso.models.jfa import Jfa
from sayso.models.statistics import Statistics
from sayso.models.supervectors import TINY, flatten
from sayso.storage import stored


@stored("jfa_system")
@dataclass(frozen=True)
class JfaSystem:
    """Scores by JFA. The forward score tries the test against a model of the enrolment, and the reverse swaps them.

    reverse_weight: the reverse score's share. The paper gives no figure; a short test makes the poorer model, so it is
        under a half. At 0 the vectors are half the size.

    A vector holds the forward part, the reverse part and, for the robust score, N^½.
    """

    model: Jfa
    robust: bool = True
    reverse_weight: float = 0.25

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        parts = [(1 - self.reverse_weight) * self._as_model(statistics)]
        if self.reverse_weight:
            parts.append(self.reverse_weight * self._as_evidence(statistics))
        return self._join(parts, statistics)

    def test_vectors(self, statistics: Statistics) -> Floats:
        parts = [self._as_evidence(statistics)]
        if self.reverse_weight:
            parts.append(self._as_model(statistics))
        return self._join(parts, statistics)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        return robust_score(enrolled, tests, *self.model.residual.shape) if self.robust else enrolled @ tests.T

    def _as_model(self, statistics: Statistics) -> Floats:
        """Return s = Vy + Dz, times N^½ for the robust score."""
        offsets = self.model.speaker_offsets(statistics)
        return flatten(offsets * np.sqrt(statistics.occupancy)[:, :, None] if self.robust else offsets)

    def _as_evidence(self, statistics: Statistics) -> Floats:
        """Return F - NUx, over the count of frames for the linear score, and over N^½ for the robust one.

        The latter is the paper's N^½ (N⁻¹F - Ux), in a form that goes to 0 for a Gaussian that was never visited.
        """
        occupancy = statistics.occupancy
        scales = np.sqrt(occupancy) if self.robust else occupancy.sum(axis=1, keepdims=True)
        return flatten(self.model.without_channel(statistics).first / np.maximum(scales, TINY)[:, :, None])

    def _join(self, parts: list[Floats], statistics: Statistics) -> Floats:
        return np.hstack([*parts, np.sqrt(statistics.occupancy)] if self.robust else parts)


def robust_score(enrolled: Floats, tests: Floats, components: int, dimensions: int) -> Floats:
    """Return eq. 1, (N_E^½ s_E) · (N_T^½ s_T) / tr(N_E^½ N_T^½), for vectors that end with each component's N^½."""
    trace = dimensions * (enrolled[:, -components:] @ tests[:, -components:].T)
    return (enrolled[:, :-components] @ tests[:, :-components].T) / np.maximum(trace, TINY)
