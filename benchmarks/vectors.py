"""Sayso's back end on CAM++ vectors that were made outside it, beside the plain cosine and Kaldi's PLDA.

    python benchmarks/vectors.py BENCH --network campplus.onnx --kaldi KALDI/bin --out DIR

BENCH holds the rendered sets. Everything is trained on `background`. The vectors are made once, and kept in DIR.
"""

import argparse
import csv
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
from campplus_vectors import embed_set
from measuring import SAYSO, print_header, print_row

from sayso.evaluation import metrics
from sayso.lists.vectors import read_vectors, write_vectors

LISTS = [
    ("free", "matched"),
    ("free", "mismatched"),
    ("free-wide", "matched"),
    ("calls-free", "matched"),
    ("calls-free", "mismatched"),
]
OURS = {
    "Sayso, the default": [],
    "`--scoring cosine`": ["--scoring", "cosine"],
    "`--scoring plda`": ["--scoring", "plda"],
    "`--normalisation adaptive_s`": ["--normalisation", "adaptive_s"],
    "`--scoring cosine --normalisation shifted_ratio`": ["--scoring", "cosine", "--normalisation", "shifted_ratio"],
    "`--scoring cosine --normalisation ratio`": ["--scoring", "cosine", "--normalisation", "ratio"],
}
# The back end of Kaldi's x-vector recipes.
KALDI_STEPS = """
centred="ivector-subtract-global-mean mean.vec ark:- ark:-"
prepared="$centred | transform-vec lda.mat ark:- ark:- | ivector-normalize-length ark:- ark:-"
"""
KALDI_TRAINING = """
ivector-mean ark:background.ark mean.vec
ivector-compute-lda --total-covariance-factor=0.0 --dim=$DIM \
    "ark:cat background.ark | $centred |" ark:background.utt2spk lda.mat
ivector-compute-plda ark:background.spk2utt "ark:cat background.ark | $prepared |" plda
"""
KALDI_SCORING = """
ivector-mean ark:enrol.spk2utt ark:set.ark ark:voices.ark ark,t:takes
ivector-plda-scoring --normalize-length=true --num-utts=ark:takes plda \
    "ark:cat voices.ark | $prepared |" "ark:cat set.ark | $prepared |" trials scores
"""


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def sayso(*arguments: object) -> None:
    subprocess.run([SAYSO, *map(str, arguments)], check=True, capture_output=True)


def ours(bench: Path, out: Path, *options: object) -> list[list[dict[str, str]]]:
    """The score lists."""
    made = []
    for name, listed in LISTS:
        lists = "--enrol", bench / name / "enrol.csv", "--trials", bench / name / f"trials-{listed}.csv"
        sayso("score", *lists, "--vectors", out / f"{name}.npz", "-o", out / "scores.csv", *options)
        made.append(rows_of(out / "scores.csv"))
    return made


def kaldis(bench: Path, out: Path, programs: Path, size: int) -> list[list[dict[str, str]]]:
    def run(script: str) -> None:
        variables = os.environ | {"PATH": f"{programs.absolute()}:{os.environ['PATH']}", "DIM": str(size)}
        subprocess.run(["bash", "-ec", KALDI_STEPS + script], cwd=out, env=variables, check=True, capture_output=True)

    def export(name: str, archive: str, listed: str, owner: str, title: str) -> None:
        vectors, owned = read_vectors(out / f"{name}.npz"), defaultdict(list)
        write_vectors(vectors.names, vectors.values, out / archive)
        for row in rows_of(bench / name / listed):
            owned[row[owner]].append(row["path"])
        (out / f"{title}.spk2utt").write_text("".join(f"{key} {' '.join(own)}\n" for key, own in owned.items()))
        (out / f"{title}.utt2spk").write_text("".join(f"{path} {key}\n" for key, own in owned.items() for path in own))

    export("background", "background.ark", "all.csv", "speaker", "background")
    run(KALDI_TRAINING)
    made = []
    for name, listed in LISTS:
        export(name, "set.ark", "enrol.csv", "model", "enrol")
        trials = rows_of(bench / name / f"trials-{listed}.csv")
        (out / "trials").write_text("".join("{model} {path}\n".format(**row) for row in trials))
        run(KALDI_SCORING)
        lines = (out / "scores").read_text().splitlines()
        made.append([row | {"score": line.split()[2]} for row, line in zip(trials, lines, strict=True)])
    return made


def sides(rows: list[dict[str, str]], values: list[float]) -> tuple[np.ndarray, np.ndarray]:
    is_target = np.array([row["label"] == "target" for row in rows])
    return np.array(values)[is_target], np.array(values)[~is_target]


def eer(rows: list[dict[str, str]]) -> str:
    return f"{100 * metrics.step_eer(*sides(rows, [float(row['score']) for row in rows])):.2f}"


def errors(rows: list[dict[str, str]]) -> str:
    targets, others = sides(rows, [row["decision"] == "accept" for row in rows])
    return f"{100 * others.mean():.2f}, {100 - 100 * targets.mean():.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    for name in ("--network", "--kaldi", "--out"):
        parser.add_argument(name, type=Path, required=True)
    given = parser.parse_args()
    bench, out = given.bench, given.out
    out.mkdir(parents=True, exist_ok=True)
    for name in dict.fromkeys(["background", *(name for name, _ in LISTS)]):
        embed_set(given.network, bench / name, out / f"{name}.npz")
    titles = [f"`{name}`" + f", {listed}" * (name != "free-wide") for name, listed in LISTS]

    print_header("EER, %", *titles)
    print_row("Plain cosine", *map(eer, ours(bench, out)))
    for size in (150, 192):
        print_row(f"Kaldi's PLDA, LDA to {size}", *map(eer, kaldis(bench, out, given.kaldi, size)))
    scored = []
    for number, (title, options) in enumerate(OURS.items()):
        model = out / f"{number}.sayso"
        sayso("train", bench / "background/all.csv", "--vectors", out / "background.npz", "-o", model, *options)
        scored.append(ours(bench, out, "--model", model))
        print_row(title, *map(eer, scored[-1]))

    print_header("False accepts and false rejects, %, at `--far 0.005`", *titles)
    print_row("The default", *map(errors, scored[0]))
    print_row("`--alone`", *map(errors, ours(bench, out, "--model", out / "0.sayso", "--alone")))


if __name__ == "__main__":
    main()
