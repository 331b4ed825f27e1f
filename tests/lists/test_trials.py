import pytest

from sayso.audio import Clip
from sayso.errors import ListError
from sayso.lists import Take, read_enrolled_trials, read_trials


def rows_of(trials):
    rows = zip(trials.model_index, trials.test_index, trials.labels, strict=True)
    return [(trials.models[model], trials.tests[test].clip.source.name, label) for model, test, label in rows]


@pytest.mark.parametrize(
    "content",
    [
        "model,path,label\n1,a.wav,target\n01,a.wav,nontarget\n01,b.wav,target\n",
        "Label;Model;Path\r\nTRUE;1;a.wav\r\nNon-Target; 01;./a.wav\r\n1;01;b.wav\r\n",
        "1 a.wav target\n01  a.wav\tnontarget\n\n01 b.wav target",
        "1 a.wav target\n01\ta.wav\tnontarget\n01\tb.wav\ttarget\n",
        "model path label\n1 a.wav tgt\n01 a.wav imp\n01 b.wav tgt\n",
        "1,a.wav,1\n01,a.wav,0\n01,b.wav,1\n",
    ],
)
def test_forms_of_one_trial_list(content, lay):
    trials = read_trials(lay(content))
    assert rows_of(trials) == [("1", "a.wav", 1), ("01", "a.wav", 0), ("01", "b.wav", 1)]
    assert (len(trials.models), len(trials.tests), trials.enrolments) == (2, 2, None)


def test_a_test_is_a_clip_and_a_text(lay, tmp_path):
    trials = read_trials(lay("model,path,text,start\nx,a.wav,up,\nx,a.wav,down,\ny,a.wav,up,\ny,a.wav,up,1\n"))
    file = tmp_path / "a.wav"
    assert trials.tests == [Take(Clip(file), "up"), Take(Clip(file), "down"), Take(Clip(file, 1), "up")]
    assert (trials.test_index.tolist(), trials.labels.tolist()) == ([0, 1, 0, 2], [-1] * 4)


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("1 a.wav b.wav\n0 calls/c.wav b.wav\n", [1, 0]),
        ("a.wav b.wav target\ncalls/c.wav b.wav nontarget\n", [1, 0]),
        ("a.wav b.wav\ncalls/c.wav b.wav\n", [-1, -1]),
    ],
)
def test_voxceleb_pairs_enrol_themselves(content, labels, lay, tmp_path):
    takes, trials = read_enrolled_trials(None, lay(content, "lists/pairs.txt"), audio=tmp_path)
    assert takes == {name: [Take(Clip(tmp_path / name))] for name in ("a.wav", "calls/c.wav")}
    assert rows_of(trials) == [("a.wav", "b.wav", labels[0]), ("calls/c.wav", "b.wav", labels[1])]
    assert read_trials(lay(content)).enrolments == takes


def test_kaldi_trials_name_utterances(lay, tmp_path):
    lay("call a.wav\nunused sox x.wav - |\n", "test/wav.scp")
    lay("u1 call 0 1\nu2 call 1 2\n", "test/segments")
    content = "anna u2 target\nanna u1 nontarget\n"
    for trials in (read_trials(lay(content, "test/trials")), read_trials(lay(content), tmp_path / "test")):
        assert trials.tests == [Take(Clip(tmp_path / "a.wav", 1, 2)), Take(Clip(tmp_path / "a.wav", 0, 1))]


def test_a_nist_key_names_segments_and_sides(lay, tmp_path):
    enrolment = lay("modelid\tsegmentid\n1001\tb\n", "docs/enrollment.tsv")
    key = lay("modelid\tsegmentid\tside\ttargettype\tgender\n1001\tc\tb\ttarget\tmale\n", "docs/key.tsv")
    takes, trials = read_enrolled_trials(enrolment, key, tmp_path)
    assert takes == {"1001": [Take(Clip(tmp_path / "b.wav"))]}
    assert (trials.tests, trials.labels.tolist()) == ([Take(Clip(tmp_path / "calls/c.wav", channel=2))], [1])
    lay("", "more/c.sph")
    with pytest.raises(ListError, match="'c' could be any of"):
        read_trials(key, tmp_path)


def test_both_lists_report_their_missing_files_together(lay):
    enrolment, trials = lay("model,path\nx,gone.wav\n", "enrol.csv"), lay("model,path\nx,a.wav\nx,a.wav\nx,lost.wav\n")
    with pytest.raises(ListError, match=r"'gone.wav' \(row 2\).*'lost.wav' \(row 4\)"):
        read_enrolled_trials(enrolment, trials)
    with pytest.raises(ListError, match=r"'gone.wav' \(row 1\), 'lost.wav' \(row 2\)"):
        read_trials(lay("1 gone.wav a.wav\n0 b.wav lost.wav\n"))


def test_a_model_that_is_not_enrolled_is_named(lay):
    with pytest.raises(ListError, match=r"unknown model '7': not in .*enrol\.csv"):
        read_enrolled_trials(lay("model,path\n007,a.wav\n", "enrol.csv"), lay("model,path\n007,a.wav\n7,a.wav\n"))


def test_a_bad_cell_far_down_is_reported_with_its_row(lay):
    with pytest.raises(ListError, match="row 9003: the label 'maybe'"):
        read_trials(lay("model,path,label\n\n" + "x,a.wav,target\n" * 9000 + "x,a.wav,maybe\n"))
