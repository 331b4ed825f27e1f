"""Which panels a model gets, and that a network sits on all of them."""

import numpy as np
import pytest

import sayso
from sayso.audio import load
from sayso.training.recipe import read_recipe
from tests.samples import OTHER, PHRASE, SAME, TAKES, write_team
from tests.systems.pretrained.test_network import tiny

pytestmark = pytest.mark.usefixtures("few_sessions")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    (folder / "tiny.onnx").write_bytes(tiny())
    write_team(folder)
    return folder


@pytest.fixture(scope="module", params=["free", "speaker"])
def with_network(request, folder):
    """The list has no texts, so for `speaker` nothing of it can recalibrate the background's panels."""
    return sayso.train(folder / "dev.csv", request.param, embedding=folder / "tiny.onnx")


def test_a_network_judges_everyone_however_they_enrolled(with_network):
    assert all("network" in fused_system.scorers for fused_system in with_network.fused_systems.values())
    for text in (None, PHRASE):
        voiceprint = with_network.enrol(TAKES, text)
        same, other = (with_network.verify(voiceprint, path) for path in (SAME, OTHER))
        assert same.systems["network"] > other.systems["network"] and same.score > other.score


def test_a_network_hears_the_band_that_the_other_systems_do_not(with_network):
    voiceprint = with_network.enrol(TAKES)
    wide, narrow = (with_network.verify(voiceprint, each).systems for each in (SAME, load(SAME, 8000)))
    assert abs(wide.pop("network") - narrow.pop("network")) > 0.1 and wide == narrow


def test_joined_panels_give_the_weighted_mean_of_their_standardised_scores(bundled):
    ours, theirs = bundled.fused_systems["words"], bundled.fused_systems["phrase"]
    scores = np.random.default_rng(0).normal(size=(5, 5))
    expected = 0.6 * ours.fusion.apply(scores[:, :2]) + 0.4 * theirs.fusion.apply(scores[:, 2:])
    assert ours.joined(theirs, 0.4).fusion.apply(scores) == pytest.approx(expected)


def test_a_model_gets_the_panels_that_its_recipe_lists(folder):
    recipe = read_recipe("default").model_copy(update={"panels": ["phrase"]})
    model = sayso.train(folder / "dev.csv", "speaker", recipe=recipe)
    assert (
        list(model.fused_systems) == ["phrase"] and model.verify(model.enrol(TAKES, PHRASE), SAME).decision == "accept"
    )
    with pytest.raises(sayso.TextError, match="needs a text"):
        model.enrol(TAKES)
