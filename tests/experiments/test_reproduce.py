import math
import shutil

import numpy as np
import pytest

import sayso
from sayso.errors import ListError
from sayso.evaluation.metrics import eer
from sayso.experiments import aronowitz, ning, writing
from sayso.experiments.builds import FULL, experiments
from sayso.experiments.laboratory import FUSED, Laboratory
from sayso.experiments.sets import read_set
from sayso.lists import read_enrolled_trials
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner
from sayso.training.batch import score_trials
from sayso.training.corpora.corpus import DEVELOPMENT
from sayso.training.parts.settings import Sizes
from sayso.training.recipe import read_recipe
from tests.experiments.corpus import lay_out, read

SMALL_NING = read_recipe("ning").model_copy(update={"background": Sizes(gendered=True, gaussians=8, factors=10)})


@pytest.fixture(scope="module")
def corpus(speech, tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("corpus"), speech("ar-global"))


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return Runner(Cache(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def interrupted(corpus, work):
    """The findings of a run that was stopped and started again, and the recipes trained over both."""
    trained, train = [], Laboratory.train

    def counted(self, recipe, *arguments):
        trained.append(recipe)
        if len(trained) == 4:
            raise KeyboardInterrupt
        return train(self, recipe, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Laboratory, "train", counted)
        with pytest.raises(KeyboardInterrupt):
            aronowitz.reproduce(corpus, work)
        return aronowitz.reproduce(corpus, work), trained


def test_an_interrupted_run_repeats_no_finished_build(interrupted):
    recipes = [experiment.recipe for experiment in experiments()]
    assert interrupted[1] == recipes[:4] + recipes[3:]


def test_the_command_fills_every_cell(interrupted, corpus, work, command, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_CACHE", str(work.cache.folder))
    done = command("reproduce", "aronowitz", corpus, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    for number, count in {2: 4, 3: 4, 4: 5, 5: 5, 6: 8, 7: 8, 8: 8, 9: 3, 10: 3}.items():
        rows = read(tmp_path / f"table-{number}-my.csv")
        assert len(rows) == count
        assert all(row["paper"] and row["ours"] for row in rows)
    assert [round(float(row["paper"])) for row in read(tmp_path / "table-6-my.csv")] == [38, 35, 13, 24, 9, 32, 8, 21]
    assert len({row["claim"] for row in read(tmp_path / "claims.csv")}) == 7
    plots = [f"det/{path.name}" for path in (tmp_path / "det").iterdir()]
    assert len(plots) == 10
    assert all(plot in (tmp_path / "report.md").read_text() for plot in plots)


@pytest.mark.parametrize("experiment", experiments(), ids=lambda each: list(each.results.values())[-1])
def test_each_row_is_what_train_and_score_give(interrupted, corpus, work, experiment):
    folder, recipe = corpus / "my-global", experiment.recipe
    development, background = folder / f"dev-{experiment.development}.csv", corpus / "background/all.csv"
    lists = {FULL: folder / "dev-full.csv"} if FULL in recipe.lists else {}
    model = sayso.train(development, "global", background=background, recipe=recipe, lists=lists, work=work)
    enrolments, trials = read_enrolled_trials(folder / "enrol.csv", folder / "trials-matched.csv")
    columns = score_trials(model, enrolments, trials, work=work, cached=True)
    laboratory = Laboratory(work, background, read_recipe("aronowitz-full"), 0, [])
    ours = laboratory.run(recipe, "global", {DEVELOPMENT: development, **lists}, read_set(folder))
    for name in recipe.systems:
        np.testing.assert_allclose(ours[name][: len(trials)], columns[name], atol=0.02)  # Voiceprints are float16.
    if FUSED in ours:
        weights = model.fused_systems["words"].fusion.weights
        assert set(np.round(weights / weights.min(), 4)) <= {1, 2}
        cell = next(c for c in interrupted[0].tables[-2].cells if c.row == f"Fused, {experiment.development}")
        fused = np.column_stack([ours[name][: len(trials)] for name in recipe.systems]) @ weights
        assert cell.ours.value == pytest.approx(eer(fused[trials.labels == 1], fused[trials.labels == 0]))


def test_a_corpus_with_some_of_the_lists_gets_what_they_allow(interrupted, corpus, work, tmp_path):
    shutil.copytree(corpus, tmp_path, dirs_exist_ok=True)
    (tmp_path / "my-global/dev-full.csv").unlink()
    (tmp_path / "my-global/trials-mismatched.csv").unlink()
    findings = aronowitz.reproduce(tmp_path, work)
    assert [table.number for table in findings.tables] == ["2", "4", "7", "8", "9"]
    assert "my-global has no dev-full.csv" in findings.notes[0]
    whole = {cell.row: cell.ours.value for cell in interrupted[0].tables[2].cells}
    assert all(cell.ours.value == pytest.approx(whole[cell.row]) for cell in findings.tables[1].cells)


def test_nings_table_has_every_normalisation_and_pair_of_lines(corpus, work, tmp_path):
    findings = ning.reproduce(corpus, work, recipe=SMALL_NING)
    writing.write(findings, tmp_path)
    rows = {(row["row"], row["column"]): row for row in read(tmp_path / "table-II-free.csv")}
    assert len(rows) == 7 * 4 * 2
    assert all(math.isfinite(float(row["ours"])) for row in rows.values())
    assert float(rows["Rnorm", "cellular to landline EER"]["paper"]) == 9.14
    assert any("no free-wide" in note for note in findings.notes)
    recipe = SMALL_NING.model_copy(update={"normalisation": "tz"})
    model = sayso.train(corpus / "background/all.csv", "free", background=None, recipe=recipe, work=work)
    enrolments, trials = read_enrolled_trials(corpus / "free/enrol.csv", corpus / "free/trials-mismatched.csv")
    scores = score_trials(model, enrolments, trials, work=work, cached=True)["ivector"]
    cellular = np.array(["cellular" in name for name in trials.models])[trials.model_index]
    expected = eer(scores[cellular & (trials.labels == 1)], scores[cellular & (trials.labels == 0)])
    assert float(rows["TZ-norm", "cellular to landline EER"]["ours"]) == pytest.approx(100 * expected, abs=1e-3)


@pytest.mark.parametrize(("paper", "cause"), [(aronowitz, "NAME-global"), (ning, "free or free-wide")])
def test_a_folder_with_no_sets_is_refused(tmp_path, work, paper, cause):
    with pytest.raises(ListError, match=cause):
        paper.reproduce(tmp_path, work)
