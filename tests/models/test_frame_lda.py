from itertools import product

import numpy as np
import pytest

from sayso.errors import TrainingError
from sayso.models import frame_lda
from tests.planted import degrees_between, statistics_of


def planted(speakers, components=4):
    """Of eight mixed measurements two follow the speaker, and three follow the session more strongly still.

    Each speaker has two sessions of two recordings. The rows returned last are those that unmix the speaker's two.
    """
    random = np.random.default_rng(0)
    speaker, session = np.arange(4 * speakers) // 4, np.arange(4 * speakers) // 2
    causes = random.normal(0, 0.5, (4 * speakers, components, 8))
    causes[:, :, :2] += random.normal(0, 1, (speakers, components, 2))[speaker]
    causes[:, :, 2:5] += random.normal(0, 2, (2 * speakers, components, 3))[session]
    turn = np.linalg.qr(random.normal(size=(8, 8)))[0]
    statistics = statistics_of(causes @ turn, random)
    return statistics.occupancy, statistics.first, speaker, session, turn[:2]


def test_the_directions_that_last_across_sessions_are_found():
    *data, lasting = planted(400)
    assert degrees_between(frame_lda.projection(frame_lda.accumulate(*data), 2).T, lasting) < 6


def test_the_sums_are_those_of_a_loop_over_pairs():
    occupancy, first, speaker, session, _ = planted(3)
    means, shares = first / (occupancy + frame_lda.RELEVANCE)[:, :, None], occupancy / (occupancy + frame_lda.RELEVANCE)
    pairs = [(a, b) for a, b in product(range(12), repeat=2) if speaker[a] == speaker[b] and session[a] != session[b]]
    sums = frame_lda.accumulate(occupancy, first, speaker, session)
    np.testing.assert_allclose(sums.across, sum(means[a].T @ means[b] for a, b in pairs), atol=1e-3)
    np.testing.assert_allclose(sums.total, sum(each.T @ each for each in means), atol=1e-3)
    assert sums.pairs == pytest.approx(sum(shares[a] @ shares[b] for a, b in pairs), rel=1e-5)


def test_sums_over_whole_speakers_add():
    *data, _ = planted(6)
    first, second = (frame_lda.accumulate(*(part[rows] for part in data)) for rows in (slice(8), slice(8, None)))
    for name, whole in vars(frame_lda.accumulate(*data)).items():
        np.testing.assert_allclose(getattr(first + second, name), whole, atol=1e-3)


def test_one_session_a_speaker_teaches_nothing_and_says_so():
    occupancy, first, speaker, _, _ = planted(6)
    with pytest.raises(TrainingError, match="two sessions"):
        frame_lda.projection(frame_lda.accumulate(occupancy, first, speaker, speaker), 2)
