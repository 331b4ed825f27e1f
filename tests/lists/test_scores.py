import csv
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sayso.errors import ListError
from sayso.lists import Coded, read_scores, read_trials, write_scores

KEY = "model,path,label,Sex\nx,a,target,Female\nx,b,nontarget,F\ny,a,nontarget,m\n"


def cells_of(column):
    return [column[row] for row in range(len(column))]


def test_a_score_list_is_the_trial_list_with_more_columns(lay, tmp_path):
    trials = read_trials(lay("Title\nModel;path;label;note;score\n=1+1;a.wav;target;a, b;9\n\n007;b.wav;imp;@x;9\n"))
    columns = {"score": np.array([-1.25, np.nan], np.float32), "reason": Coded(np.array([1, 0]), ["silence", ""])}
    write_scores(trials, columns, path := tmp_path / "scores.csv")
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["Model", "path", "label", "note", "score", "reason"],
        ["'=1+1", "a.wav", "target", "a, b", "-1.25", ""],
        ["007", "b.wav", "imp", "'@x", "", "silence"],
    ]
    scores = read_scores(path, by=["model"], optional=["reason", "absent"])
    assert_array_equal(scores.scores, [-1.25, np.nan])
    assert {name: cells_of(column) for name, column in scores.columns.items()} == {
        "model": ["=1+1", "007"],
        "reason": ["", "silence"],
    }


@pytest.mark.parametrize(
    "content",
    [
        "score,label\n1.5,target\n-2,nontarget\n,nontarget\n",
        "Score\nGMM NAP;Score;Label\n0;1,5;1\n0;−2;0\n0;#N/A;0\n",
        "1.5 target\n-2.0 nontarget\n-inf nontarget\n",
        "x a 1.5 target\nx b -2e0 nontarget\ny a nan nontarget\n",
        "1 a.wav b.wav 1,5\n0 a.wav c.wav -2,0\n0 b.wav c.wav nan\n",
    ],
)
def test_scores_with_their_own_labels(content, lay):
    scores = read_scores(lay(content))
    assert_array_equal(scores.scores, [1.5, -2, np.nan])
    assert scores.labels.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "content",
    [
        "y a -2.5\nz z 0.1\nx a 1.5\nx a 1.5\n",
        "-2.5 y a\n0.1 z z\n1.5 x a\n",
        "modelid\tsegmentid\tside\tLLR\ny\ta\ta\t-2.5\nz\tz\ta\t0\nx\ta\ta\t1.5\n",
    ],
)
def test_a_key_orders_the_scores_and_counts_what_is_missing(content, lay):
    scores = read_scores(lay(content), key=lay(KEY, "key.csv"), by=["gender", "path"])
    assert_array_equal(scores.scores, [1.5, np.nan, -2.5])
    assert (scores.labels.tolist(), scores.missing, scores.unkeyed) == ([1, 0, 0], 1, 1)
    assert (cells_of(scores.columns["gender"]), cells_of(scores.columns["path"])) == (["f", "f", "m"], ["a", "b", "a"])


def test_trials_that_differ_only_in_text_or_side_are_matched_apart(lay):
    key = lay("model,path,text,side,label\nx,a,25,a,1\nx,a,52,a,0\nx,a,25,b,0\nx,b,25,a,0\n", "key.csv")
    path = lay(
        "model,path,text,channel,score,decision\nx,a,2 5,2,3,Retry\nx,a,five two,1,2,reject\nx,a,25,1,1,accept\n"
    )
    scores = read_scores(path, key=key, optional=["decision"])
    assert_array_equal(scores.scores, [1, 2, 3, np.nan])
    assert cells_of(scores.columns["decision"]) == ["accept", "reject", "retry", ""]


@pytest.mark.parametrize("endings", [("", ".sph"), (".flac", "")])
def test_a_segment_is_matched_with_or_without_its_ending(endings, lay):
    path = lay("m b.1{0} 2.5\nm a{0} 1.5\n".format(endings[0]))
    key = lay("modelid\tsegmentid\ttargettype\nm\ta{0}\ttarget\nm\tb.1{0}\tnontarget\n".format(endings[1]), "key.tsv")
    assert read_scores(path, key=key).scores.tolist() == [1.5, 2.5]


def test_two_files_that_differ_in_their_endings_share_no_score(lay):
    key = lay("m a.sph target\nm a.flac nontarget\nm b.sph target\nm c.sph target\n", "key")
    scores = read_scores(lay("m a 1.5\nm b 2.5\nm c.wav 3.5\n"), key=key)
    assert_array_equal(scores.scores, [np.nan, np.nan, 2.5, np.nan])


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (["1,234.5", "1.234", "12,345,678", " 1e3 ", "NA", "'-2"], [1234.5, 1.234, 12345678, 1000, np.nan, -2]),
        (["1.234,5", "1,234", "1 234,5", "−1’234", '="7"'], [1234.5, 1.234, 1234.5, -1234, 7]),
    ],
)
def test_numbers_as_spreadsheets_show_them(column, values, lay):
    path = lay("score;label\n" + "".join(f"{cell};target\n" for cell in column))
    assert_array_equal(read_scores(path).scores, values)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x a 1.5\n", {}, "no column for label: add one, or give a key"),
        ("score,label\n1,target\n", {"column": "jfa"}, "no column for jfa"),
        ("score,label\n1,target\n", {"by": ["line"]}, "no column for line"),
        ("score,label\n1,target\nhigh,target\n", {}, "row 3: the score 'high' is not a number"),
        ("score;label\n1,250;target\n0.5;target\n", {}, "row 2: the score '1,250' is ambiguous"),
        ("y a 0.5\nx a 1.5\nx a 2.5\n", {"key": KEY}, "row 3: this trial has another score in row 2"),
        ("a x 1.5\n", {"key": KEY}, "none of its trials is in"),
    ],
)
def test_bad_scores_name_their_cause(content, options, message, lay):
    if "key" in options:
        options = {"key": lay(options["key"], "key.csv")}
    with pytest.raises(ListError, match=message):
        read_scores(lay(content), **options)


def test_a_name_that_kaldi_cannot_hold_leaves_no_file(lay, tmp_path):
    with pytest.raises(ListError, match="space in 'Anna B'"):
        write_scores(read_trials(lay("model,path\nAnna B,a.wav\n")), {"score": np.ones(1)}, tmp_path / "out", "kaldi")
    assert not (tmp_path / "out").exists()


def many_trials(lay, models):
    """Two trials for each model, of which the first is a target. The very first has no score."""
    key = lay("".join(f"m{n} a.wav target\nm{n} b.wav nontarget\n" for n in range(models)), "trials")
    scores = np.random.default_rng(0).normal(size=2 * models) + np.tile([2, 0], models)
    scores[0] = np.nan
    return key, scores


@pytest.mark.parametrize(("name", "format"), [("s.csv", "csv"), ("s.tsv", "csv"), ("s.txt", "kaldi")])
def test_many_blocks_of_scores_read_back_in_any_order(name, format, lay, tmp_path):
    key, scores = many_trials(lay, 3000)
    write_scores(read_trials(key), {"score": scores}, path := tmp_path / name, format)
    backwards = lay("".join(reversed(key.read_text().splitlines(keepends=True))), "backwards")
    assert_allclose(read_scores(path, key=key).scores, scores, rtol=1e-6)
    assert_allclose(read_scores(path, key=backwards).scores, scores[::-1], rtol=1e-6)


def test_a_trial_list_is_kept_in_a_few_bytes_a_row(lay):
    path = lay("model,path,label\n" + "a long name for a speaker,calls/c.wav,nontarget\n" * 20_000)
    assert read_trials(path).rows.frame.estimated_size() < 20 * 20_000


def test_kaldis_compute_eer_sees_the_scores_that_sayso_reads(kaldi, lay, tmp_path):
    key, scores = many_trials(lay, 2000)
    write_scores(read_trials(key), {"score": scores}, path := tmp_path / "scores", "kaldi")
    lines = zip(path.read_text().splitlines(), key.read_text().splitlines(), strict=True)
    pasted = "".join(f"{scored.split()[2]} {keyed.split()[2]}\n" for scored, keyed in lines)
    done = subprocess.run([kaldi("compute-eer"), "-"], input=pasted, capture_output=True, text=True, check=True)
    read = read_scores(path, key=key)
    targets, nontargets = np.sort(np.nan_to_num(read.scores[read.labels == 1], nan=-99)), read.scores[read.labels == 0]
    misses = np.arange(len(targets)) / len(targets)
    crossing = misses[np.argmax((nontargets >= targets[:, None]).mean(axis=1) <= misses)]
    assert float(done.stdout) / 100 == pytest.approx(crossing, abs=0.001)


def test_a_start_or_channel_matches_its_key_however_the_number_is_written(tmp_path):
    scores = "model,path,start,channel,score\na,x,\uff10\uff0e\uff15,1.0,1.5\na,x,2,2.0,-3\n"
    (tmp_path / "scores").write_text(scores, "utf-8")
    (tmp_path / "key").write_text("model,path,start,channel,label\na,x,2.0,B,nontarget\na,x,0.5,1,target\n")
    assert read_scores(tmp_path / "scores", key=tmp_path / "key").scores.tolist() == [-3, 1.5]
