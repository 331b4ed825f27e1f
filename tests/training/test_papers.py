"""The built-in recipes, on real speech and on the lists that break textbook code."""

import re
import shutil

import numpy as np
import pytest
import soundfile

import sayso
from sayso.audio import Clip
from sayso.errors import TrainingError
from sayso.evaluation.metrics import eer
from sayso.experiments.sets import CHANNELS
from sayso.lists import read_enrolled_trials
from sayso.training.batch import score_trials
from sayso.training.parts.settings import Sizes
from sayso.training.recipe import Recipe, read_recipe
from tests.experiments.corpus import TEXT, development_rows, write
from tests.samples import write_team

SYSTEMS = ("jfa", "ivector", "gmm_nap", "hmm_nap")


def test_each_of_aronowitzs_systems_works_alone_and_fusion_beats_their_median(speech):
    folder = speech("ar-global")
    model = sayso.train(folder / "dev-small.csv", "global", recipe="aronowitz-small")
    assert [scorer.normaliser.kind for scorer in model.fused_systems["words"].scorers.values()] == [
        "zt",
        "s",
        "zt",
        "zt",
    ]
    for channel in CHANNELS:
        enrolments, trials = read_enrolled_trials(folder / "enrol.csv", folder / f"trials-{channel}.csv")
        columns = score_trials(model, enrolments, trials, cached=True)
        fused, *alone = (
            eer(columns[n][trials.labels == 1], columns[n][trials.labels == 0]) for n in ("score", *SYSTEMS)
        )
        assert fused <= np.median(alone)
        assert channel == "mismatched" or max(alone) < 0.12


def one_recording_each(rows, folder):
    return list({row["speaker"]: row for row in rows}.values())


def three_speakers(rows, folder):
    return [row for row in rows if row["speaker"] in sorted({row["speaker"] for row in rows})[:3]]


def one_gender(rows, folder):
    return [row | {"gender": "f"} for row in rows]


def no_gender(rows, folder):
    return [{name: cell for name, cell in row.items() if name != "gender"} for row in rows]


def duplicates(rows, folder):
    return [*rows, rows[0], rows[1] | {"path": shutil.copy(rows[1]["path"], folder / "copy.wav"), "speaker": "another"}]


def silent_files(rows, folder):
    for number in (1, 2):
        soundfile.write(folder / f"silent-{number}.wav", np.zeros(24000 + number), 8000)
    return [*rows, *(rows[0] | {"path": folder / f"silent-{number}.wav"} for number in (1, 2))]


@pytest.fixture(scope="module")
def rows(speech):
    """Two sessions of each of ten speakers, who are far fewer than the recipes' LDA dimensions."""
    return development_rows(speech("ar-global"))[::2]


def train(path, name, skipped=None):
    """The papers' recipes learn everything from the list, so that every part meets it."""
    recipe = read_recipe(name)
    if name == "default":
        with pytest.MonkeyPatch.context() as patch:  # Fewer simulated voices and sessions, to be quick.
            patch.setattr("sayso.training.corpora.sampling.VOICES", 30)
            patch.setattr("sayso.training.estimators.data.SIMULATED_SESSIONS", 20)
            return sayso.train(path, "global", skipped=skipped)
    if name == "ning":
        recipe = recipe.model_copy(update={"background": Sizes(gendered=True, gaussians=4, factors=30)})
    return sayso.train(path, "free" if name == "ning" else "global", background=None, recipe=recipe, skipped=skipped)


def assert_finite_scores(model, rows):
    first, *others = (Clip(row["path"], row["start"], row["end"]) for row in (rows[0], rows[1], rows[-1]))
    voiceprint = model.enrol([first], None if model.condition == "free" else TEXT)
    same, other = (model.verify(voiceprint, clip) for clip in others)
    assert np.isfinite([same.score, same.threshold, other.score, *same.systems.values()]).all()
    assert same.systems != other.systems


RECIPES = pytest.mark.parametrize("recipe", ["aronowitz-full", "aronowitz-small", "ning", "default"])


@RECIPES
@pytest.mark.parametrize("change", [one_recording_each, one_gender, no_gender])
def test_a_thin_list_gives_finite_scores(rows, tmp_path, change, recipe):
    assert_finite_scores(train(write(tmp_path / "list.csv", change(rows, tmp_path)), recipe), rows)


@RECIPES
def test_duplicates_and_silent_files_are_skipped_and_listed(rows, tmp_path, recipe):
    skipped = []
    model = train(write(tmp_path / "list.csv", silent_files(duplicates(rows, tmp_path), tmp_path)), recipe, skipped)
    expected = ["a duplicate of", "copy.wav: a duplicate of", "silent-1.wav: silence", "silent-2.wav: silence"]
    assert all(part in line for part, line in zip(expected, skipped, strict=True))
    assert model.origin["lists"]["development"]["recordings"] == len(rows)
    assert_finite_scores(model, rows)


@RECIPES
def test_three_speakers_are_refused_with_the_number_needed(rows, tmp_path, recipe):
    with pytest.raises(TrainingError, match=r"needs [69] .*speakers .* has 3"):
        train(write(tmp_path / "list.csv", three_speakers(rows, tmp_path)), recipe)


def test_lda_is_capped_by_the_speakers(rows, tmp_path):
    recipe = read_recipe("aronowitz-full").model_copy(update={"background": Sizes(factors=8)})
    model = sayso.train(write(tmp_path / "list.csv", rows), "global", background=None, recipe=recipe)
    assert model.fused_systems["words"].scorers["ivector"].system.projection.shape == (8, 3)  # Four speakers teach it.
    assert_finite_scores(model, rows)


def test_nings_sizes_are_refused_with_the_speech_needed(rows, tmp_path):
    with pytest.raises(TrainingError, match=re.escape("512 Gaussians needs 51 seconds of speech")):
        sayso.train(write(tmp_path / "list.csv", rows), "free", background=None, recipe="ning")


def test_rnorm_on_the_background_ubm_divides_by_the_backgrounds_own_vector(bundled, tmp_path):
    nap = {"kind": "gmm_nap", "aligner": "background"}
    recipe = Recipe.model_validate({"normalisation": "shifted_ratio", "systems": {"gmm_nap": nap}})
    scorer = sayso.train(write_team(tmp_path), "free", recipe=recipe).fused_systems["free"].scorers["gmm_nap"]
    expected = scorer.system.enrolment_vectors(bundled.background["pooled"])
    np.testing.assert_allclose(scorer.normaliser.cohort.background, expected, atol=1e-5)
