import numpy as np
import pytest
from numpy.testing import assert_allclose

from sayso.models import jfa
from tests.planted import degrees_between, mean_gain, random_jfa, random_statistics, statistics_of


def train(statistics, speakers, ranks, passes, **options):
    model, objectives = jfa.initial(*statistics.first.shape[1:], *ranks), {part: [] for part in jfa.PARTS}
    for part in jfa.PARTS:
        for _ in range(passes):
            sums = jfa.accumulate(model, part, statistics, speakers)
            objectives[part].append(mean_gain(sums))
            model = jfa.maximise(model, part, sums, **options)
    return model, objectives


def test_em_recovers_planted_speaker_channel_and_residual_parts():
    random, truth = np.random.default_rng(0), random_jfa(12, 8)
    speakers = random.permutation(np.repeat(np.arange(200), 6))
    voices = truth.speaker.offsets(random.normal(size=(200, 3))) + truth.residual * random.normal(size=(200, 12, 8))
    statistics = statistics_of(voices[speakers] + truth.channel.offsets(random.normal(size=(1200, 2))), random)

    model, objectives = train(statistics, speakers, (3, 2), 6, floor=0)

    assert degrees_between(model.speaker.matrix.T, truth.speaker.matrix.T) < 8
    assert degrees_between(model.channel.matrix.T, truth.channel.matrix.T) < 8
    assert np.abs(model.residual - truth.residual).mean() < 0.02
    for values in objectives.values():
        assert np.diff(values).min() > -1e-3
        assert values[-1] > values[0]


@pytest.mark.parametrize("part", jfa.PARTS)
def test_batches_of_whole_speakers_add(part):
    model, statistics, speakers = random_jfa(), random_statistics(0, 9), list("aabcbddde")
    sums = jfa.accumulate(model, part, statistics[:5], speakers[:5])
    sums += jfa.accumulate(model, part, statistics[5:], speakers[5:])
    for name, value in vars(jfa.accumulate(model, part, statistics, speakers)).items():
        assert_allclose(getattr(sums, name), value, rtol=1e-4, atol=1e-4)


def test_one_session_a_speaker_shows_no_channel():
    statistics = random_statistics(0, 3)
    statistics.occupancy[:, 2] = statistics.first[:, 2] = 0
    model, _ = train(statistics, list("abc"), (10, 5), 5)
    assert not model.channel.loadings.any()
    assert np.isfinite(model.speaker_offsets(random_statistics(1, 20))).all()


def test_d_survives_a_v_that_explains_every_training_speaker():
    statistics, speakers = random_statistics(0, 8), list("aabbccdd")
    assert train(statistics, speakers, (10, 5), 10, floor=0)[0].residual.mean() < 0.1
    model, objectives = train(statistics, speakers, (10, 5), 10)
    assert model.residual.min() == np.float32(jfa.RESIDUAL_FLOOR)
    assert np.diff(objectives["residual"]).min() > -1e-4
