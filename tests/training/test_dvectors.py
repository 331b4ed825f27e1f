import numpy as np
import pytest

import sayso
from sayso.errors import TrainingError
from sayso.frontend.measurements import clarity, measurements
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner
from sayso.training.parts import dvectors
from sayso.training.recipe import Recipe
from tests.samples import SAME, TAKES, write_team

RECIPE = Recipe.model_validate({"systems": {"dvector": {"kind": "dvector"}}})


@pytest.fixture
def train(tmp_path, monkeypatch):
    team = write_team(tmp_path / "team")
    monkeypatch.setattr(dvectors, "STEPS_PER_PASS", 4)
    return lambda cache, **work: sayso.train(
        team, "free", background=None, recipe=RECIPE, work=Runner(Cache(tmp_path / cache), **work)
    )


def test_a_small_background_has_no_network_and_says_so_if_nothing_else_is_left(train):
    with pytest.raises(TrainingError, match="dvector, which needs 200 background speakers"):
        train("cache")


def test_training_that_is_stopped_carries_on_to_the_same_model(train, monkeypatch):
    monkeypatch.setattr(dvectors, "FEWEST_SPEAKERS", 3)

    def stop_after_a_pass(results, title, total):
        for result in results:
            yield result
            if title == "Frame network":
                raise KeyboardInterrupt

    whole = train("whole")
    with pytest.raises(KeyboardInterrupt):
        train("stopped", progress=stop_after_a_pass)
    learn, starts = dvectors.dvector.learn, []
    monkeypatch.setattr(dvectors.dvector, "learn", lambda *given: starts.append(given[3].start) or learn(*given))
    assert train("stopped").id == whole.id and starts == [4, 8]
    assert list(whole.verify(whole.enrol(TAKES), SAME).systems) == ["dvector"]


def test_a_long_recording_is_summed_in_blocks_to_the_same_vector(bundled, monkeypatch):
    aligner, recording = bundled.fused_systems["free"].scorers["dvector"].aligner, sayso.Recording.of(SAME)
    features = recording.features
    monkeypatch.setattr("sayso.systems.aligners.timbre.BLOCK", 50)
    expected = aligner.network.sum(clarity(features), measurements(features, np.arange(len(features.frames))))
    np.testing.assert_allclose(aligner.statistics(recording, ()).first[0, 0], expected, atol=0.01)
