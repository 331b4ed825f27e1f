"""Statistics drawn from known parameters, for the tests of the mathematics."""

import numpy as np
from scipy.linalg import subspace_angles

from sayso.models.factors import TotalVariability
from sayso.models.gmm import Gmm
from sayso.models.jfa import Jfa
from sayso.models.statistics import Statistics


def single(frames):
    """The one Gaussian that fits these frames best."""
    moments = frames.mean(axis=0, dtype=float), np.maximum(frames.var(axis=0, dtype=float), 1e-4)
    return Gmm(np.ones(1, np.float32), *np.float32(moments)[:, None])


def mean_gain(sums):
    """The mean gain of a recording in a factor model's sums, which EM never lowers."""
    return sums.gain / max(sums.recordings, 1)


def statistics_of(offsets, random, frames=20.0):
    """What recordings would give whose means are moved by `offsets`: (recordings, components, dimensions)."""
    occupancy = random.gamma(2, frames / 2, offsets.shape[:2])
    first = occupancy[:, :, None] * offsets + np.sqrt(occupancy)[:, :, None] * random.normal(size=offsets.shape)
    return Statistics(occupancy.astype(np.float32), first.astype(np.float32), np.zeros((len(offsets), 1), np.float32))


def random_statistics(seed, recordings, components=6, dimensions=4):
    random = np.random.default_rng(seed)
    return statistics_of(random.normal(0, 0.5, (recordings, components, dimensions)), random, frames=5)


def dense(statistics, row):
    """One recording's N as a diagonal matrix and F as a supervector, as the papers write them."""
    dimensions = statistics.first.shape[2]
    occupancy = np.repeat(statistics.occupancy[row].astype(float), dimensions)
    return np.diag(occupancy), statistics.first[row].astype(float).ravel()


def degrees_between(rows, other_rows):
    """The largest principal angle between two row spaces."""
    return np.degrees(subspace_angles(rows.T.astype(float), other_rows.T.astype(float)).max())


def random_jfa(components=6, dimensions=4):
    random, shape = np.random.default_rng(5), (components, dimensions)
    speaker, channel = (TotalVariability(np.float32(random.normal(0, 0.3, (*shape, rank)))) for rank in (3, 2))
    return Jfa(speaker, channel, np.float32(random.uniform(0.05, 0.2, shape)))
