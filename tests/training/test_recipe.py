import re
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest

from sayso.errors import TrainingError
from sayso.training import recipe as recipes
from sayso.training.estimators.nap import Nuisance
from sayso.training.parts.settings import Table
from sayso.training.recipe import BUILT_IN, Recipe, read_recipe

MANUAL = (Path(__file__).parents[2] / "docs/recipes.md").read_text("utf-8")
NAP = '[systems.mine]\nkind = "gmm_nap"\n'


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_recipe_survives_being_recorded(name):
    recipe = read_recipe(name)
    assert recipe.name == name
    assert Recipe.model_validate(recipe.model_dump(exclude_none=True)) == recipe


def test_a_file_from_notepad_reads_like_a_clean_one(tmp_path):
    (tmp_path / "clean.toml").write_text(NAP)
    (tmp_path / "notepad.toml").write_text(NAP, "utf-8-sig", newline="\r\n")
    assert read_recipe(tmp_path / "notepad.toml") == read_recipe(tmp_path / "clean.toml")


def test_a_recipe_knows_the_lists_that_it_draws_on(tmp_path):
    (tmp_path / "r.toml").write_text(
        f'cohort = "a"\n{NAP}aligner = "b"\nnuisance = [{{method = "common", data = "c"}}]'
    )
    assert read_recipe(tmp_path / "r.toml").lists == {"a", "b", "c"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "systems: Field required"),
        ("systems = ", "not a TOML file"),
        (f"normalization = 'zt'\n{NAP}", "normalization: Extra inputs"),
        (f"normalisation = 'q'\n{NAP}", "normalisation: .*'zt'"),
        (f"top = 2.5\n{NAP}", "top is a share under 1 or a whole count"),
        (f"{NAP}relevance = '2'", "relevance: .*number"),
        (f"{NAP}relevance = nan", "relevance: .*than"),
        (f"{NAP}relevence = 2.0", "relevence: Unexpected"),
        (f"panels = []\n{NAP}", "panels: .*at least 1"),
        ("[systems.a]\nkind = 'network'", "file: Field required"),
        (f"{NAP}conditions = []", "conditions: .*at least 1"),
        (f"{NAP}fnap = true", "fnap is for hmm_nap"),
        (f"{NAP}features = 'timbre'\nkernel = 'usual'", "kernel does not apply to timbre"),
        (f"{NAP}nuisance = [{{method = 'common', speaker_rank = 2}}]", "speaker_rank is for the sessions method"),
        (f"[background]\ngaussians = 1\n{NAP}", "background.gaussians"),
        (f"[background]\ngendered = true\n{NAP}", "gendered UBMs serve only ivector"),
        ("[systems.score]\nkind = 'jfa'", "cannot be named 'score'"),
        ("[systems.a]\nkind = 'svm'", "'jfa', 'ivector'"),
        ("[systems.a]\nkind = 'ivector'\nadaptation = 0.5", "adaptation needs plda"),
        ("[systems.a]\nkind = 'hmm_nap'\naligner = 'background'", "only through fnap"),
    ],
)
def test_a_fault_is_named_in_one_line(tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(TrainingError, match=cause) as raised:
        read_recipe(tmp_path / "r.toml")
    assert "\n" not in str(raised.value)


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(TrainingError, match="aronowitz-full, aronowitz-small, ning"):
        read_recipe("aronowitz")


def test_the_manual_has_every_setting_and_its_examples_are_valid():
    settings = {name for table in Table.__subclasses__() for name in table.model_fields}
    settings |= {each.name for section in (*get_args(get_args(recipes.Spec)[0]), Nuisance) for each in fields(section)}
    assert {name for name in settings if not re.search(rf"`\[?{name}[`\].]", MANUAL)} == set()
    examples = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    assert [Recipe.model_validate(tomllib.loads(example)) for example in examples]
