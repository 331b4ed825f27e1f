"""`train`, `score` and `check` on vectors drawn from a known model."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from sayso.evaluation import metrics
from sayso.jobs.vectors import score_vectors
from sayso.lists import NAMES_ONLY, read_enrolled_trials
from sayso.lists.vectors import read_vectors, write_vectors
from sayso.scoring.normalisation import KINDS
from sayso.systems.vectors import load_vector_model

SIZE = 48
CHANNELS = np.random.default_rng(0).normal(0, 0.6, (5, SIZE))


def people(prefix, count, seed, shift=0.0):
    """Six recordings of each speaker, by name."""
    random = np.random.default_rng(seed)
    voices = 0.5 + shift + random.normal(size=(count, 1, SIZE))
    vectors = voices + random.normal(size=(count, 6, 5)) @ CHANNELS + random.normal(0, 0.8, (count, 6, SIZE))
    return {f"{prefix}{n}/{take}.wav": vectors[n, take] for n in range(count) for take in range(6)}


def owner(name):
    return name.split("/")[0]


def write_lists(prefix, count, seed, shift=0.0, takes=3):
    """A development list, and enrolments with every trial, of the same people."""
    made = people(prefix, count, seed, shift)
    write_vectors(list(made), np.array(list(made.values())), f"{prefix}.npz")
    rows = [f"{name},{owner(name)},{name[-5]}\n" for name in made]
    Path(f"{prefix}.csv").write_text("path,speaker,session\n" + "".join(rows))
    Path(f"{prefix}-enrol.csv").write_text("path,model,n\n" + "".join(r for n, r in enumerate(rows) if n % 6 < takes))
    tests = list(made)[4::6] + list(made)[5::6]
    trials = [f"{prefix}{n},{test},{owner(test) == f'{prefix}{n}'}\n" for n in range(count) for test in tests]
    Path(f"{prefix}-trials.csv").write_text("model,path,label\n" + "".join(trials))
    return made


@pytest.fixture(scope="module", autouse=True)
def trained(command, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("vectors"))
        write_lists("dev", 200, 1), write_lists("new", 80, 2)
        yield command("train", "dev.csv", "--vectors", "dev.npz", "-o", "model")


def written():
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


@pytest.fixture
def score(command):
    """The EER, the false accepts and the false rejects."""

    def run(prefix, *options):
        lists = "--enrol", f"{prefix}-enrol.csv", "--trials", f"{prefix}-trials.csv"
        done = command("score", *lists, "--vectors", f"{prefix}.npz", "-o", "out.csv", *options)
        assert done.returncode == 0, done.stderr
        rows = written()
        scores, same = (
            np.array([float(row["score"]) for row in rows]),
            np.array([row["label"] == "True" for row in rows]),
        )
        accepted = np.array([row.get("decision") == "accept" for row in rows])
        return metrics.eer(scores[same], scores[~same]), accepted[~same].mean(), 1 - accepted[same].mean()

    return run


def test_with_no_model_the_score_is_the_cosine_of_the_mean_take(score):
    made = {name: vector / np.linalg.norm(vector) for name, vector in people("new", 80, 2).items()}
    score("new")
    for row in written()[::500]:
        voice = sum(made[f"{row['model']}/{take}.wav"] for take in range(3))
        assert float(row["score"]) == pytest.approx(voice @ made[row["path"]] / np.linalg.norm(voice), abs=1e-5)


def test_the_back_end_beats_the_cosine_and_holds_the_stated_rate(trained, score):
    assert trained.returncode == 0 and "false rejects" in trained.stdout
    eer, accepts, rejects = score("new", "--model", "model", "--far", 0.01)
    assert eer < score("new")[0] / 4 and 0.001 < accepts < 0.012 and rejects < 0.05


def test_info_describes_the_model_and_audio_commands_refuse_it(trained, command):
    assert command("info", "model").stdout in trained.stdout
    assert json.loads(command("info", "model", "--json").stdout)["vectors"] == SIZE
    assert "use it with --vectors" in command("compare", "a.wav", "b.wav", "--model", "model").stderr


def test_the_rate_holds_on_audio_that_the_back_end_never_met(score):
    write_lists("far", 80, 3, shift=np.random.default_rng(9).normal(0, 1.5, SIZE))
    assert score("far", "--model", "model", "--alone")[1] > 0.2
    _, accepts, rejects = score("far", "--model", "model")
    assert accepts < 0.01 and rejects < 0.15


@pytest.mark.parametrize("background", ["model", "dev.csv"])
def test_a_background_is_adapted_to_a_few_speakers(command, score, background):
    shift = np.random.default_rng(9).normal(0, 1.5, SIZE)
    write_lists("few", 16, 4, shift), write_lists("far", 80, 3, shift)
    files = "--vectors", "few.npz", "--vectors", "dev.npz"
    assert not command("train", "few.csv", *files, "--background", background, "-o", "adapted").returncode
    _, accepts, rejects = score("far", "--model", "adapted", "--alone")
    assert accepts < 0.01 and rejects < 0.1


@pytest.mark.parametrize(("kind", "scoring"), [*zip(KINDS, ["plda", "cosine", "fused"] * 3, strict=True)])
def test_every_normalisation_trains_and_scores(command, score, kind, scoring):
    options = "--normalisation", kind, "--scoring", scoring
    assert not command("train", "dev.csv", "--vectors", "dev.npz", *options, "-o", "other").returncode
    eer, accepts, _ = score("new", "--model", "other")
    if kind == "ratio":  # Its denominator is near zero, so strangers' scores have a far longer tail than the rule's.
        assert accepts < 0.05
    else:
        assert accepts < 0.01 and eer < 0.03


def test_a_score_depends_on_its_trial_alone_and_lowest_far_is_true(command, score, monkeypatch):
    score("new", "--model", "model", "--far", 0.02)
    whole = written()
    assert all((row["decision"] == "accept") == (float(row["lowest_far"] or 1) <= 0.02) for row in whole)
    few = [f"{row['model']} {row['path']}" for row in whole[::161]]
    Path("sparse").write_text("\n".join(few))
    monkeypatch.setattr("sayso.jobs.vectors.BLOCK", 50)
    options = "--enrol", "new-enrol.csv", "--vectors", "new.npz", "--model", "model"
    assert not command("score", "--trials", "sparse", *options, "-o", "out.csv").returncode
    expected = [float(row["score"]) for row in whole[::161]]
    assert [float(row["score"]) for row in written()] == pytest.approx(expected, abs=1e-3)


def test_a_recording_with_no_vector_keeps_its_row(command):
    Path("pairs").write_text("1 new0/0.wav new0/1.wav\n0 new0/0.wav lost.wav\n0 lost.wav new0/1.wav\n")
    done = command("score", "--trials", "pairs", "--vectors", "new.npz", "--model", "model", "-o", "out.csv")
    assert "2 have no vector" in done.stderr
    found = [(row["decision"], row["reason"], bool(row["score"])) for row in written()]
    assert found == [("accept", "", True), ("retry", "no_vector", False), ("retry", "enrolment_no_vector", False)]


def test_kaldis_lists_and_archive_give_the_same_model_every_time(command):
    made = people("k", 12, 5)
    write_vectors([name[:-4] for name in made], np.array(list(made.values())), "k.ark")
    Path("data").mkdir()
    Path("data/utt2spk").write_text("".join(f"{name[:-4]} {owner(name)}\n" for name in made) + "lost k0\n")
    for output in "ab":
        done = command("train", "data", "--vectors", "k.ark", "--condition", "free", "-o", output)
        assert "No sessions were named" in done.stdout and "Skipped 'lost'" in done.stderr
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert b"k11" not in Path("a").read_bytes()


def test_check_finds_what_vectors_can_show(command):
    random = np.random.default_rng(0)
    made = {
        f"c{n}/{take}": voice + random.normal(0, 0.3, SIZE)
        for n, voice in enumerate(random.normal(size=(20, SIZE)))
        for take in range(4)
    }
    made |= {"c1/copy": made["c1/0"], "c2/stray": made["c3/0"] + 0.01, "guest": made["c4/0"]}
    write_vectors(list(made), np.array(list(made.values())), "c.npz")
    Path("c.csv").write_text("path,speaker\n" + "".join(f"{name},{owner(name)}\n" for name in [*made][:-1]) + "lost,c0")
    Path("guests.csv").write_text("path,model\nguest,visitor\n")
    arguments = "check", "c.csv", "--vectors", "c.npz", "--against", "guests.csv"
    found = json.loads(command(*arguments, "--json").stdout)
    assert (found["listed"], found["recordings"], found["speakers"]) == (83, 81, 20)
    assert found["unusable"] == [{"path": "lost", "reason": "no_vector"}]
    assert [(each["path"], each["of"]) for each in found["duplicates"]] == [("c1/copy", "c1/0")]
    assert found["doubtful_labels"] == [{"path": "c2/stray", "speaker": "c2", "sounds_like": "c3"}]
    assert found["shared_speakers"] == [{"speaker": "c4", "as": "visitor", "evidence": "recording"}]
    assert "c1/copy repeats c1/0" in command(*arguments).stdout


SCORE = "score --enrol new-enrol.csv --trials new-trials.csv"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train dev.csv --vectors new.npz", "1,200 of 1,200 recordings have no vector"),
        ("train dev.csv --vectors dev.npz --normalisation q", "unknown score normalisation"),
        ("train dev.csv --vectors dev.npz --recipe ning", "--recipe is for audio"),
        ("train dev.csv --vectors dev.npz --background bundled", "not a model for vectors"),
        ("train dev.csv --vectors dev.npz --far 5", "a fraction"),
        ("train dev.csv --scoring plda --condition free", "go with --vectors"),
        ("train dev.csv", "needs --condition"),
        (f"{SCORE} --vectors short.npz --model model", "takes vectors of 48 numbers, and these have 2"),
        (f"{SCORE} --vectors new.npz --model model --far 1e-9", "support a false-accept rate down to"),
        (f"{SCORE} --vectors new.npz --far 0.01", "needs a --model"),
    ],
)
def test_bad_calls_get_one_line_and_write_nothing(command, arguments, message):
    write_vectors(names := list(people("new", 80, 2)), np.ones((len(names), 2)), "short.npz")
    done = command(*arguments.split(), "-o", "never")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and message in done.stderr, done.stderr
    assert not Path("never").exists()


def test_random_pairs_get_the_same_scores_pair_by_pair_in_tiles_as_from_one_table(monkeypatch):
    vectors, random = read_vectors("new.npz"), np.random.default_rng(0)
    pairs = random.integers(len(vectors.names), size=(5000, 2))
    Path("random").write_text("".join(f"{vectors.names[a]} {vectors.names[b]}\n" for a, b in pairs))
    model, listed = load_vector_model("model"), read_enrolled_trials(None, "random", NAMES_ONLY)
    monkeypatch.setattr("sayso.systems.vectors.DENSE", 1000)
    whole = score_vectors(model, vectors, *listed)
    monkeypatch.setattr("sayso.systems.vectors.DENSE", 0)
    monkeypatch.setattr("sayso.jobs.vectors.BLOCK", 900)
    tiled, cosines = score_vectors(model, vectors, *listed), score_vectors(None, vectors, *listed)["score"]
    assert cosines == pytest.approx(np.vecdot(*vectors.units[pairs.T]), abs=1e-6)
    for column in "score", "threshold", "plda":
        assert np.allclose(tiled[column], whole[column], atol=1e-3)
    system = model.systems["plda"]
    voices, tests = map(system.compensate, vectors.units[pairs[:50].T])
    assert np.allclose(tiled["plda"][:50], system.plda.compare(voices, tests).diagonal(), atol=1e-3)
