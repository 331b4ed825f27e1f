"""`calibrate` and `fuse`, on two planted systems whose true likelihood ratio is known."""

import csv
from pathlib import Path

import numpy as np
import pytest

TRIALS = [(f"m{model}", f"t{test}", model == test % 10) for model in range(10) for test in range(600)]
IS_TARGET = np.array([same for _, _, same in TRIALS])


def plant(name, seed):
    """A cosine in Kaldi's form, and a PLDA score in NIST's and in reverse order. Gives the true ratios."""
    a, b = np.random.default_rng(seed).normal(np.outer([2, 3], IS_TARGET))
    Path(f"{name}.a").write_text("".join(f"{m} {t} {0.3 + x / 20}\n" for (m, t, _), x in zip(TRIALS, a, strict=True)))
    rows = [f"{m}\t{t}\t{30 * x - 70}\n" for (m, t, _), x in zip(TRIALS, b, strict=True)]
    Path(f"{name}.b").write_text("modelid\tsegmentid\tLLR\n" + "".join(rows[:0:-1]))
    return 2 * a - 2 + 3 * b - 4.5


def written(path="out.csv"):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def fitted(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("key").write_text("".join(f"{m} {t} {'target' if same else 'nontarget'}\n" for m, t, same in TRIALS))
    plant("dev", 0)
    return command("calibrate", "dev.a", "dev.b", "--key", "key", "-o", "weights.json")


def test_weights_fitted_on_one_list_give_true_ratios_on_another(command, fitted):
    assert fitted.returncode == 0 and len(fitted.stdout.splitlines()) == 4
    truth = plant("eval", 1)
    done = command("fuse", "eval.a", "eval.b", "--weights", "weights.json", "-o", "out.csv")
    assert done.returncode == 0 and "lack of a system's score: 1" in done.stderr
    scores = np.array([float(row["score"] or "nan") for row in written()])
    near = np.abs(truth) < 4
    assert np.isnan(scores[0]) and np.nanmax(np.abs(scores - truth)[near]) < 0.6


def test_columns_of_one_list_are_fused_and_its_old_decisions_go(command):
    rows = zip(*np.random.default_rng(0).normal(np.outer([2, 3], IS_TARGET)), IS_TARGET, strict=True)
    Path("own.csv").write_text("x,y,label,decision\n" + "".join(f"{x},{y},{same},accept\n" for x, y, same in rows))
    assert not command("calibrate", "own.csv", "--column", "x", "--column", "y", "-o", "own.json").returncode
    assert not command("fuse", "own.csv", "--weights", "own.json", "-o", "out.csv").returncode
    first = written()[0]
    assert float(first["score"]) == pytest.approx(2 * float(first["x"]) + 3 * float(first["y"]) - 6.5, abs=0.8)
    assert first["decision"] == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fuse dev.b dev.a --weights weights.json", "try dev.a dev.b"),
        ("fuse dev.a --weights weights.json", "each of dev.a, dev.b, and got 1"),
        ("fuse dev.a --weights key", "does not hold the weights"),
        ("calibrate dev.a", "give a --key"),
        ("calibrate dev.a --key key --target-prior 1", "between 0 and 1"),
    ],
)
def test_bad_calls_are_refused(command, arguments, message):
    done = command(*arguments.split(), "-o", "out")
    assert done.returncode == 2 and message in done.stderr and not Path("out").exists()
