"""Joint factor analysis (Kenny, 2006): a session's means are the UBM's plus Vy + Dz + Ux.

y and z belong to the speaker and x to the session. As in Kenny et al. (2008), the parts are trained one after another,
in the order of `PARTS`, each by EM on what the earlier ones leave unexplained.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.models import factors
from sayso.models.em import Batches, InMemory
from sayso.models.factors import FactorSums, TotalVariability
from sayso.models.speakers import Speakers, check_labels, number, speaker_sums
from sayso.models.statistics import Statistics, for_training
from sayso.storage import stored

Part = Literal["speaker", "channel", "residual"]
PARTS: tuple[Part, ...] = ("speaker", "channel", "residual")
PASSES: dict[Part, int] = {"speaker": 4, "channel": 4, "residual": 1}
INITIAL_RELEVANCE = 16  # With D = relevance^-½, Dz is the usual MAP adaptation.
RESIDUAL_FLOOR = 0.2  # A relevance of 25.


@stored("jfa")
@dataclass(frozen=True)
class Jfa:
    """The whitened JFA model: V is `speaker`, U is `channel`, and D's diagonal is `residual`, (components, size)."""

    speaker: TotalVariability
    channel: TotalVariability
    residual: Floats

    @cached_property
    def _joint(self) -> TotalVariability:
        return TotalVariability(np.concatenate([self.speaker.loadings, self.channel.loadings], axis=2))

    def speaker_offsets(self, statistics: Statistics) -> Floats:
        """Return Vy + Dz for each recording. y and x are estimated jointly, and z from what they leave."""
        y, x = np.hsplit(self._joint.ivectors(statistics), [self.speaker.rank])
        voices = self.speaker.offsets(y)
        z, _ = _residual_posterior(self.residual, _without(statistics, voices + self.channel.offsets(x)))
        return voices + self.residual * z

    def without_channel(self, statistics: Statistics) -> Statistics:
        """Return F - NUx, with x estimated under the UBM, so that one estimate serves every claimed speaker."""
        return _without(statistics, self.channel.offsets(self.channel.ivectors(statistics)))


def train_jfa(
    statistics: Statistics | Sequence[Statistics] | Batches,
    speakers: Speakers,
    speaker_rank: int,
    channel_rank: int,
    seed: int = 0,
) -> Jfa:
    """Train V, then U, then D. A shard must hold all the sessions of its speakers, with their labels."""
    if not isinstance(statistics, Batches):
        joined = for_training(statistics)
        statistics = InMemory((joined, speakers), joined.first.shape)
    recordings, components, dimensions = statistics.shape
    check_labels(speakers, recordings)
    model = initial(components, dimensions, speaker_rank, channel_rank, seed)
    for part in PARTS:
        steps = partial(_accumulate_part, part), partial(_maximise_part, part)
        model = statistics.repeat(f"JFA {part} factors", PASSES[part], model, *steps)
    return model


def initial(components: int, dimensions: int, speaker_rank: int, channel_rank: int, seed: int = 0) -> Jfa:
    return Jfa(
        factors.initial(components, dimensions, speaker_rank, seed),
        factors.initial(components, dimensions, channel_rank, seed + 1),
        np.full((components, dimensions), INITIAL_RELEVANCE**-0.5, np.float32),
    )


def accumulate(model: Jfa, part: Part, statistics: Statistics, speakers: Speakers) -> FactorSums:
    """Do the E-step for one part, on a batch that holds every session of its speakers."""
    owners, counts = number(speakers)
    if part == "speaker":
        return factors.accumulate(model.speaker, _pool(statistics, owners))
    voices = model.speaker.offsets(model.speaker.ivectors(_pool(statistics, owners)))
    sessions = _without(statistics, voices[owners])
    if part == "channel":
        # A speaker heard once cannot show which part of the recording was the channel.
        return factors.accumulate(model.channel, sessions[np.flatnonzero(counts[owners] > 1)])
    return _residual_sums(model.residual, _pool(model.without_channel(sessions), owners))


def maximise(model: Jfa, part: Part, sums: FactorSums, floor: float = RESIDUAL_FLOOR) -> Jfa:
    """Do the M-step for one part. If no speaker has two recordings, U is zero.

    floor: the least value in D. V fits its own few hundred speakers far better than it fits new ones, so D, learnt on
        what V leaves of them, would shrink until an enrolment could say nothing that V cannot.
    """
    if part == "speaker":
        return replace(model, speaker=factors.maximise(model.speaker, sums))
    if part == "channel" and not sums.recordings:
        return replace(model, channel=TotalVariability(np.zeros_like(model.channel.loadings)))
    if part == "channel":
        return replace(model, channel=factors.maximise(model.channel, sums))
    residual = (sums.cross + factors.LEAST_DAMPING * model.residual) / (sums.weighted + factors.LEAST_DAMPING)
    return replace(model, residual=np.maximum(residual, floor).astype(np.float32))


def _accumulate_part(part: Part, model: Jfa, batch: tuple[Statistics, Speakers]) -> FactorSums:
    return accumulate(model, part, *batch)


def _maximise_part(part: Part, model: Jfa, sums: FactorSums) -> Jfa:
    return maximise(model, part, sums)


def _without(statistics: Statistics, offsets: Floats) -> Statistics:
    """Return the statistics with F - N offsets as their first moments."""
    return replace(statistics, first=statistics.first - statistics.occupancy[:, :, None] * offsets)


def _pool(statistics: Statistics, owners: Ints) -> Statistics:
    parts = statistics.occupancy, statistics.first, statistics.log_likelihood
    return Statistics(*(speaker_sums(part, owners).astype(np.float32) for part in parts))


def _residual_posterior(residual: Floats, statistics: Statistics) -> tuple[Floats, Floats]:
    """Return the mean DF / (1 + ND²) and variance 1 / (1 + ND²) of each element of z."""
    variances = 1 / (1 + statistics.occupancy[:, :, None] * np.square(residual, dtype=np.float32))
    return variances * residual * statistics.first, variances


def _residual_sums(residual: Floats, statistics: Statistics) -> FactorSums:
    """Do the E-step for D. Each element is a factor model of rank 1, so each sum is (components, dimensions)."""
    means, variances = _residual_posterior(residual, statistics)
    seconds = variances + means**2
    cross = (statistics.first * means).sum(axis=0, dtype=np.float64)
    weighted = (statistics.occupancy[:, :, None] * seconds).sum(axis=0, dtype=np.float64)
    gain = 0.5 * float((residual * cross).sum() + np.log(variances).sum(dtype=np.float64))
    return FactorSums(cross, weighted, seconds.sum(axis=0, dtype=np.float64), gain, len(statistics))
