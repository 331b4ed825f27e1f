"""Lists, scores and vectors in the forms that SpeechBrain, WeSpeaker, 3D-Speaker and NeMo write."""

import json
import pickle

import numpy as np
import pytest
import soundfile

from sayso import audio
from sayso.audio import Clip
from sayso.errors import ListError
from sayso.lists import NAMES_ONLY, read_development, read_enrolment, read_scores
from sayso.lists.recordings import read_named
from sayso.lists.vectors import read_vectors, write_vectors

SPEECHBRAIN = "ID,duration,wav,start,stop,spk_id\n"


def parts(path):
    return [(each.speaker, each.clip.source.name, each.clip.start, each.clip.end) for each in read_development(path)]


def test_speechbrains_samples_are_at_each_files_own_rate(lay, tmp_path):
    for name, rate in ("a.wav", 8000), ("b.wav", 48000):
        soundfile.write(tmp_path / name, np.zeros(7 * rate), rate)
    path = lay(SPEECHBRAIN + "u0,7.0,a.wav,24000,48000,x\nu1,3.0,$data_root/b.wav,0,144000,y\nu2,7.0,b.wav,0,0,y\n")
    assert parts(path) == [("x", "a.wav", 3, 6), ("y", "b.wav", 0, 3), ("y", "b.wav", 0, None)]
    named = [each.clip.source for each in read_development(path, NAMES_ONLY)]
    assert named == [name for name, _ in read_named([path])] == ["a.wav@24000-48000", named[1], "b.wav"]


def test_samples_with_a_thousands_separator_are_refused(lay):
    with pytest.raises(ListError, match=r"row 2: .* must be whole numbers"):
        read_development(lay(SPEECHBRAIN + "u0,5.96,a.wav,0,47.698,x\n"))


def test_a_real_speechbrain_list_gives_whole_takes(shared):
    (takes,) = read_enrolment(shared / "faults/speechbrain-list/enrol.csv").values()
    assert [len(audio.load(take.clip, 8000).samples) for take in takes] == [47698, 48000, 35488]


@pytest.mark.parametrize("header", ["ID,dur,path,start,stop,spk\n", SPEECHBRAIN])
def test_the_same_titles_can_hold_seconds(header, lay):
    assert parts(lay(header + "u0,7.2,a.wav,3.0,6.0,x\n")) == [("x", "a.wav", 3, 6)]


def test_nemos_manifest(lay):
    entries = [
        {"audio_filepath": "a.wav", "offset": 1.5, "duration": 3, "label": "007", "text": "-"},
        {"audio_filepath": "calls/Zoë 李.wav", "offset": 0, "duration": None, "label": 7},
    ]
    path = lay("# Two takes\n" + "\r\n\r\n".join(map(json.dumps, entries)), "train.json")
    assert parts(path) == [("007", "a.wav", 1.5, 4.5), ("7", "Zoë 李.wav", None, None)]
    assert [each.text for each in read_development(path)] == ["", ""]


@pytest.mark.parametrize(
    "content",
    [
        '{"key": "x/1", "spk": "x", "wav": "a.wav", "vad": [[0.1, 2]]}\n',
        json.dumps({"u1": {"wav": "{data_root}/a.wav", "length": 2.5, "spk_id": "x"}}, indent=2),
        json.dumps([{"path": "a.wav", "speaker": "x"}], indent=2),
    ],
)
def test_other_manifests(content, lay, tmp_path):
    assert [(each.speaker, each.clip) for each in read_development(lay(content))] == [("x", Clip(tmp_path / "a.wav"))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"wav": "a.wav", "spk": "x"}\n{"wav": "b.wav", "spk"', "line [23]: this is not valid JSON"),
        ('{"wav": "a.wav", "spk": "x"}\n7', "row 2: expected a JSON object"),
        ('{"wav": "a.wav", "spk": "x"}\n{"wav": "gone.wav", "spk": "x"}', r"'gone.wav' \(row 2\)"),
        ('{"wav": "a.wav", "spk": "\\ud800"}', "stands for no character"),
        ('{"audio_filepath": "a.wav", "duration": 2}', "no column for speaker"),
        ('{"audio_filepath": "a.wav", "duration": "long", "label": "x"}', "must be numbers"),
        ('{"u1": {}}', "no column for path"),
    ],
)
def test_a_bad_manifest_names_its_cause(content, message, lay):
    with pytest.raises(ListError, match=message):
        read_development(lay(content))


@pytest.mark.parametrize(
    "form",
    [
        pytest.param("id1/s/1 id2/s/{n} {digit} {score:f}", id="SpeechBrain"),
        pytest.param("id1/1.wav id2/{n}.wav {score:.5f} {word}", id="WeSpeaker"),
        pytest.param("id1/1.wav id2/{n}.wav {score:.5f} {word} 21.1034 19.5000 0.2101 0.1987", id="WeSpeaker AS-norm"),
        pytest.param("id1/1.wav id2/{n}.wav {word} {score:.5f}", id="3D-Speaker"),
        pytest.param("{score}\t{digit}", id="NeMo"),
    ],
)
def test_scores(form, lay):
    trials = [(0.75, 1, "target"), (-0.125, 0, "nontarget"), (1.0, 1, "target")]
    lines = [form.format(n=n, score=score, digit=digit, word=word) for n, (score, digit, word) in enumerate(trials)]
    read = read_scores(lay("\n".join(lines), "scores.txt"))
    assert (read.scores.tolist(), read.labels.tolist()) == ([0.75, -0.125, 1], [1, 0, 1])


def test_a_folder_of_npy_files_names_each_by_its_path(lay, tmp_path):
    lay(b"litter", "vectors/id1/._1.npy")
    np.save(tmp_path / "vectors/id1/1.npy", [1.0, 2])
    np.save(tmp_path / "vectors/2.wav.npy", [[[3.0, 4]]])
    vectors = read_vectors(tmp_path / "vectors")
    assert vectors.values[vectors.rows(["id1/1.wav", "2.wav"])].tolist() == [[1, 2], [3, 4]]
    assert read_vectors(tmp_path / "vectors/id1/1.npy").names == ["1"]


def test_a_folder_of_archives_is_read_without_the_mean_beside_them(tmp_path):
    for job, name in enumerate("ab"):
        write_vectors([name], np.ones((1, 2)), tmp_path / f"xvector_{job:03}.ark")
    np.save(tmp_path / "mean_vec.npy", [1.0, 1])
    assert read_vectors(tmp_path).names == ["a", "b"]


def test_a_real_folder_of_vectors_is_scored(command, shared, tmp_path):
    folder = shared / "faults/npy-vectors"
    done = command("score", "--vectors", folder / "vectors", "--trials", folder / "trials", "-o", tmp_path / "s.csv")
    assert done.returncode == 0
    first, second = (np.load(folder / f"vectors/id00/s/0000{n}.npy").ravel() for n in (0, 1))
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    assert read_scores(tmp_path / "s.csv").scores[0] == pytest.approx(cosine, abs=1e-6)


def test_vectors_that_cannot_be_read_name_their_cause(lay, tmp_path):
    lay(pickle.dumps({"id1@s@1.wav": np.ones(2)}), "embeddings/test_embeddings.pkl")
    np.save(tmp_path / "table.npy", np.ones((3, 2)))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    lay(b"", "empty.npy")
    causes = {"embeddings": "pickle", "table.npy": "beside their names", "objects.npy": "of numbers"}
    for name, cause in (causes | {"empty.npy": "not a whole", "calls": "no vectors"}).items():
        with pytest.raises(ListError, match=cause):
            read_vectors(tmp_path / name)
