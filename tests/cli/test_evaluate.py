import base64
import csv
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import typer
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from typer.testing import CliRunner

from sayso.cli.evaluate import evaluate
from sayso.errors import SaysoError
from sayso.evaluation import metrics
from sayso.lists import read_trials, write_scores

app = typer.Typer()
app.command()(evaluate)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def figures(*arguments):
    return json.loads(run(*arguments, "--json"))


def save(path, rows, columns=None):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def sides(rows, column="score"):
    scores = np.array([float(str(row[column]) or "nan") for row in rows])
    is_target = np.array([row["label"] == "target" for row in rows])
    return scores[is_target], scores[~is_target]


@pytest.fixture
def rows():
    """Eight speakers with two models and ten tests each."""
    random = np.random.default_rng(0)
    trials = [(model, test, model // 2 == test // 10) for model in range(16) for test in range(80)]
    return [
        {
            "model": f"m{model}",
            "path": f"t{test}.wav",
            "label": "target" if same else "nontarget",
            "gender": "fm"[model // 8],
            "score": (score := round(random.normal(4 if same else -4, 3), 4)),
            "decision": "accept" if score >= 3 else "reject",
            "ivector": round(score + random.normal(0, 4), 4),
        }
        for model, test, same in trials
    ]


def test_the_command_prints_llrevals_figures(cli, rows, tmp_path):
    done = cli("eval", save(tmp_path / "scores.csv", rows), "--json")
    assert (done.returncode, done.stderr) == (0, "")
    found, (targets, nontargets) = json.loads(done.stdout), sides(rows)
    expected = tarnon_2_eer_cllr_mincllr(targets, nontargets)
    assert (found["eer"], found["cllr"], found["min_cllr"]) == pytest.approx(expected, abs=1e-6)
    assert (found["targets"], found["nontargets"], found["speakers"]) == (160, 1120, 8)
    assert (found["false_rejects"], found["false_accepts"]) == (np.mean(targets < 3), np.mean(nontargets >= 3))
    assert found["min_dcf"] == metrics.min_dcf(targets, nontargets)
    assert found["act_dcf"] == metrics.act_dcf(targets, nontargets)
    assert len(found["intervals"]) == 5
    for name, (low, high) in found["intervals"].items():
        assert low < found[name] < high
    assert found["by"]["gender"]["m"]["eer"] == metrics.eer(*sides(rows[640:]))


def test_columns_are_compared_at_the_costs_given(rows, tmp_path):
    scores = save(tmp_path / "scores.csv", rows)
    found = figures(scores, "--column", "ivector", "--column", "score", "--target-prior", 0.05, "--miss-cost", 1)
    assert found["min_dcf"] == metrics.min_dcf(*sides(rows, "ivector"), metrics.Costs(0.05, 1, 1))
    assert found["false_accepts"] is None  # The decisions are not this column's.
    other = found["others"]["score"]
    assert other["eer_change"] == metrics.eer(*sides(rows)) - metrics.eer(*sides(rows, "ivector"))
    assert other["eer_change_interval"][1] < 0


def test_unscored_trials_are_rejected_and_unlabelled_ones_are_counted(rows, tmp_path):
    for row in rows[:4]:
        row.update(score="", decision="retry")
    rows[-1]["label"] = ""
    scores = save(tmp_path / "scores.csv", rows)
    found, (targets, nontargets) = figures(scores), sides(rows[:-1])
    assert (found["unscored"], found["unlabelled"], found["targets"]) == (4, 1, 159)
    assert found["eer"] == metrics.eer(np.nan_to_num(targets, nan=-99), nontargets)
    assert found["false_rejects"] == np.mean(~(targets >= 3))
    assert "counted as rejected: 4 trials.\nNo label, so left out: 1 trial." in run(scores)


def test_a_key_brings_back_the_trials_that_another_toolkit_dropped(rows, tmp_path):
    (tmp_path / "key").write_text("".join("{model} {path} {label}\n".format(**row) for row in rows))
    lines = ["{model} {path} {score}\n".format(**row) for row in rows[:2:-1]]
    (tmp_path / "scores").write_text("".join(lines) + "stranger t0.wav 9.0\n")
    found = figures(tmp_path / "scores", "--key", tmp_path / "key")
    assert (found["missing"], found["unscored"], found["unkeyed"], found["targets"]) == (3, 3, 1, 160)
    for row in rows[:3]:
        row["score"] = ""
    assert found["eer"] == metrics.eer(*sides(rows))


def test_speakers_who_share_a_file_stay_apart(rows, tmp_path):
    shared = [row | {"path": "meeting.wav", "start": row["path"][1:-4]} for row in rows]
    assert figures(save(tmp_path / "scores.csv", shared))["speakers"] == 8


def test_a_speaker_column_joins_models_that_share_no_test(rows, tmp_path):
    named = [row | {"speaker": {"m0": "ann", "m2": "ann", "m4": "bo"}.get(row["model"], "")} for row in rows]
    assert figures(save(tmp_path / "scores.csv", named))["speakers"] == 7


def test_a_bare_list_and_one_sided_groups_give_what_they_can(rows, tmp_path):
    rows[-40]["score"] = "inf"
    scores = save(tmp_path / "scores.csv", rows, ["label", "score", "decision"])
    found = figures(scores, "--by", "label")
    assert (found["speakers"], found["cllr"]) == (None, None)
    assert found["by"]["label"]["target"]["eer"] is None
    assert found["by"]["label"]["target"]["false_rejects"] == found["false_rejects"]
    assert "too narrow" in run(scores, "--by", "label", "--report", tmp_path / "report.html")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"label": "target"}, [], "scores.csv has no non-target trials"),
        ({"label": ""}, [], "no trial is labelled"),
        ({"score": ""}, [], "no labelled trial has a score"),
        ({}, ["--by", "ivector"], "1,000 at most"),
        ({}, ["--column", "absent"], "absent"),
        ({}, ["--det", "plot.txt"], "must end in"),
        ({}, ["--report", "./scores.csv"], "is one of the inputs"),
        ({}, ["--target-prior", "5"], "between 0 and 1"),
    ],
)
def test_bad_calls_are_refused_and_write_nothing(rows, tmp_path, monkeypatch, change, options, message):
    monkeypatch.chdir(tmp_path)
    scores = save(tmp_path / "scores.csv", [row | change for row in rows])
    before = scores.read_bytes()
    with pytest.raises(SaysoError, match=message):
        run(scores, *options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


class Page(HTMLParser):
    """The tags, table rows and images of a page."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.sources = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]
        self.rows += [[]] * (tag == "tr")

    def handle_data(self, text):
        if text.strip() and self.tags[-1:] == ["bdi"] and self.rows:
            self.rows[-1].append(text)


@pytest.mark.filterwarnings("error")
def test_the_report_is_self_contained_true_and_keeps_text_as_text(rows, tmp_path):
    names = ["<script>x</script>", "_$\\nonsense$ 電話\x1b[2J"]
    for n, row in enumerate(rows):
        row["room"] = names[n % 2]
    rows[30].update(score=25, decision="accept", path="<b>loud.wav")
    printed = run(save(tmp_path / "a&b.csv", rows), "--by", "room", "--report", tmp_path / "report.html")
    assert names[0] in printed
    assert repr(names[1]) in printed
    page = Page(tmp_path / "report.html")
    assert not {"script", "b", "link"} & set(page.tags)
    drawings = [base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in page.sources]
    texts = ["".join(ElementTree.fromstring(drawing).itertext()) for drawing in drawings]
    assert len(texts) == 4
    assert f"score: EER {metrics.eer(*sides(rows)):.2%}" in texts[0]
    assert names[0] in texts[3]
    assert "_$\\nonsense$ 電話" in texts[3]
    assert next(row for row in page.rows if row[:1] and re.fullmatch(r"m\d+", row[0]))[:2] == ["m0", "<b>loud.wav"]

    targets, nontargets = sides(rows)
    aims = [row for row in page.rows if row and row[0].startswith("At most")]
    assert len(aims) == 6
    for aim, threshold, accepts, rejects in aims:
        rates = np.mean(nontargets >= float(threshold)), np.mean(targets < float(threshold))
        assert (float(accepts[:-1]) / 100, float(rejects[:-1]) / 100) == pytest.approx(rates, abs=6e-5)
        assert rates[0] <= float(aim.split()[2][:-1]) / 100


def test_the_det_plot_is_written_in_the_format_of_its_name(rows, tmp_path):
    run(save(tmp_path / "scores.csv", rows), "--det", tmp_path / "det.PNG")
    assert (tmp_path / "det.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("compute-eer"), reason="Kaldi's compute-eer is not on PATH")
def test_kaldi_finds_the_same_eer_in_scores_that_sayso_wrote(rows, tmp_path):
    for row in rows[:80]:
        (tmp_path / row["path"]).touch()
    key = save(tmp_path / "trials.csv", rows, ["model", "path", "label"])
    write_scores(read_trials(key), {"score": np.array([row["score"] for row in rows])}, tmp_path / "scores", "kaldi")
    written = [line.split()[2] for line in (tmp_path / "scores").read_text().splitlines()]
    labelled = "".join(f"{score} {row['label']}\n" for score, row in zip(written, rows, strict=True))
    kaldi = float(subprocess.check_output(["compute-eer", "-"], input=labelled, text=True)) / 100
    found = figures(tmp_path / "scores", "--key", key)
    # Kaldi gives the false rejects at the first target past the crossing.
    assert kaldi == pytest.approx(found["step_eer"], abs=1 / found["targets"])
    assert kaldi == pytest.approx(found["eer"], abs=2 / found["targets"])
