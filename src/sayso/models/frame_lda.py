"""The directions of a frame in which a voice stays itself from one session to the next.

This is discriminant analysis of adapted means, pooled over the Gaussians. It has one small matrix to learn, so a few
hundred speakers are enough, and the matrix then serves any aligner and any words.
"""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats
from sayso.errors import TrainingError
from sayso.models.speakers import Speakers, number, speaker_sums

RELEVANCE = 4.0
RIDGE = 0.003
EMPHASIS = 0.1  # The power of its reliability that scales a direction.


@dataclass(frozen=True)
class TimbreSums:
    """Sums over whole speakers, which add. y is a Gaussian's adapted mean and w its share of the way to the data.

    across: Σ y yᵀ over pairs of one speaker's recordings from different sessions. pairs: the same Σ w w.
    total: Σ y yᵀ over each recording with itself. singles: the same Σ w².
    """

    across: Floats
    pairs: float
    total: Floats
    singles: float

    def __add__(self, other: "TimbreSums") -> "TimbreSums":
        return TimbreSums(
            self.across + other.across, self.pairs + other.pairs, self.total + other.total, self.singles + other.singles
        )


def accumulate(occupancy: Floats, first: Floats, speakers: Speakers, sessions: Speakers) -> TimbreSums:
    """Return the sums of centred (recordings, components, measurements) statistics. No speakers share a session."""
    shares = occupancy / (occupancy + RELEVANCE)
    means = first / (occupancy + np.float32(RELEVANCE))[:, :, None]

    def pairs_within(groups: Speakers) -> tuple[Floats, float]:
        owners, _ = number(groups)
        sums = speaker_sums(means, owners).reshape(-1, means.shape[2]).astype(np.float32)
        return (sums.T @ sums).astype(np.float64), float((speaker_sums(shares, owners) ** 2).sum())

    (speaker, speaker_pairs), (session, session_pairs) = pairs_within(speakers), pairs_within(sessions)
    return TimbreSums(speaker - session, speaker_pairs - session_pairs, *pairs_within(np.arange(len(means))))


def projection(sums: TimbreSums, rank: int) -> Floats:
    """Return the (measurements, rank) whitened directions whose correlation across sessions is highest."""
    if sums.pairs < 1:
        raise TrainingError("learning timbre needs some speakers with two sessions, real or simulated")
    total = sums.total / sums.singles
    whitening = np.linalg.inv(np.linalg.cholesky(total + np.diag(RIDGE * np.diag(total) + 1e-9))).T
    correlations, directions = np.linalg.eigh(whitening.T @ (sums.across / sums.pairs) @ whitening)
    reliability = np.clip(correlations[::-1][:rank], 1e-3, 1)
    # A half makes single frames' variance about 1, as the factor models assume.
    scales = 0.5 * (reliability / reliability.mean()) ** EMPHASIS
    return (whitening @ directions[:, ::-1][:, :rank] * scales).astype(np.float32)
