"""Sayso beside Kaldi, Resemblyzer and CAM++, on the same speech, thread count and BLAS kernel. Linux only.

usage: python benchmarks/speed.py BENCH_DIR [--kaldi BIN_DIR] [--resemblyzer PYTHON] [--campplus FILE.onnx]

BENCH_DIR holds the sets background, en-global and en-prompted. A row whose peer is not given shows Sayso alone.
One-thread rows are CPU time.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from measuring import CORES, SAYSO, Cost, machine, measure, print_header, print_row

JOBS = Path(__file__).with_name("speed_jobs.py")
DEMO = Path(__file__).parents[1] / "src/sayso/data/demo"

RESEMBLYZER = """
import sys, time, wave, numpy, torch
from resemblyzer import VoiceEncoder
torch.set_num_threads(1)
with wave.open(sys.argv[1]) as file:
    samples = numpy.frombuffer(file.readframes(file.getnframes()), numpy.int16) / numpy.float32(32768)
encoder, times = VoiceEncoder("cpu", verbose=False), []
for _ in range(30):
    start = time.process_time()
    encoder.embed_utterance(samples)
    times.append(time.process_time() - start)
print(f"seconds={min(times)}")
"""


@dataclass
class Bench:
    options: argparse.Namespace
    folder: Path

    def job(self, name: str, *arguments: object) -> tuple[Cost, dict[str, float]]:
        cost = measure(sys.executable, JOBS, name, self.options.bench, self.folder, *arguments)
        figures = json.loads(cost.output.splitlines()[0])
        return replace(cost, cpu=figures.get("cpu", cost.cpu)), figures

    def kaldi(self, program: str, *arguments: str, repeats: int = 1) -> Cost:
        """Less the time that the program takes to start."""
        path = self.options.kaldi / program
        start = min(measure(path, "--help").cpu for _ in range(3))
        cost = min((measure(path, *arguments, folder=self.folder) for _ in range(repeats)), key=lambda each: each.cpu)
        return replace(cost, cpu=cost.cpu - start)

    @cached_property
    def gemm(self) -> float:
        return self.job("gemm")[1]["rate"]

    def row(self, work: str, ours: Cost, peer: str, theirs: Cost | None, flops: float = 0, target: str = "") -> None:
        share = f"{flops / ours.cpu / self.gemm:.0%}" if flops else ""
        against = [peer, describe(theirs), f"{theirs.cpu / ours.cpu:.3g}"] if theirs else ["", "", ""]
        print_row(work, describe(ours), share, *against, target)

    def mfcc(self) -> None:
        theirs = whole = None
        if self.options.kaldi:
            settings = "--sample-frequency=8000 --dither=0 --num-ceps=20 --num-mel-bins=30 --window-type=hamming"
            whole = self.kaldi("compute-mfcc-feats", *settings.split(), "scp:wav.scp", "ark:mfcc.ark", repeats=7)
            whole += self.kaldi("add-deltas", "ark:mfcc.ark", "ark:/dev/null", repeats=7)
            reading = self.kaldi("wav-to-duration", "--read-entire-file", "scp:wav.scp", "ark:/dev/null", repeats=7)
            theirs = replace(whole, cpu=whole.cpu - reading.cpu)
        self.row("MFCC and deltas", self.job("mfcc")[0], "Kaldi", theirs, target="2")
        ours, parts = self.job("front_end")
        self.row("The whole front end, from files", ours, "Kaldi, MFCC alone", whole, target="0.37")
        for part in list(parts)[1:]:
            self.row(f"Of which {part}", replace(ours, cpu=parts[part]), "", None)

    def verification(self) -> None:
        ours, theirs = self.job("verification")[0], None
        if self.options.resemblyzer:
            theirs = measure(self.options.resemblyzer, "-c", RESEMBLYZER, self.folder / "login")
            theirs = replace(theirs, cpu=float(re.findall(r"seconds=(\S+)", theirs.output)[0]))
        self.row("A verification of 5 s", ours, "Resemblyzer", theirs, target="1")

    def train(self) -> None:
        """The network is credited with a perfect share of every core."""
        arguments = self.options.bench / "en-global/dev-small.csv", "--condition", "global", "-o", self.folder / "model"
        with tempfile.TemporaryDirectory(dir=self.folder) as cache:
            ours = measure(SAYSO, "train", *arguments, SAYSO_CACHE=cache)
        theirs, name = None, ""
        if self.options.campplus:
            theirs, figures = self.job("network", self.options.campplus)
            name = f"CAM++, {figures['clips']:,} clips from a sample of {figures['sample']}"
        self.row("`train`, CPU time", ours, name, theirs)
        shared = theirs and replace(theirs, cpu=theirs.cpu / CORES)
        self.row(f"`train`, wall time on {CORES} cores", replace(ours, cpu=ours.wall), "CAM++", shared, target="1")

    def start(self) -> None:
        store = f"sqlite:///{self.folder}/people.db"
        home = {name: str(self.folder / name) for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME")}
        home |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")}  # As installed.
        text = json.loads((DEMO / "samples.json").read_text())["enrol-1.opus"]["text"]
        measure(SAYSO, "enrol", "a", *DEMO.glob("enrol-*"), "--text", text, "--replace", "--store", store, **home)
        commands = {
            "numpy": (sys.executable, "-c", "import numpy"),
            "`sayso --help`": (SAYSO, "--help"),
            "A cold `sayso verify`": (SAYSO, "verify", "a", DEMO / "same-voice.opus", "--store", store),
        }
        rounds = [[measure(*each, allowed=(0, 1), **home) for each in commands.values()] for _ in range(7)]
        numpy, *ours = (min(costs, key=lambda cost: cost.cpu) for costs in zip(*rounds, strict=True))
        for work, cost, most in zip(list(commands)[1:], ours, (3, 10), strict=True):
            times = f"{cost.cpu / numpy.cpu:.1f} times as long"
            print_row(work, describe(cost), "", "`import numpy`", describe(numpy), times, f"at most {most}")


ROWS = ("mfcc", "verification", "train", "start")


def describe(cost: Cost) -> str:
    time = f"{1000 * cost.cpu:.3g} ms" if cost.cpu < 0.9995 else f"{cost.cpu:.3g} s"
    return f"{time}, {cost.megabytes:,.0f} MB"


def share_kernel(kaldi: Path | None) -> str:
    """Make every OpenBLAS use the kernel that numpy's picks, and check that Kaldi's does."""

    def kernel(*command: object) -> str:
        return next(iter(re.findall(r"Core: (\w+)", measure(*command, OPENBLAS_VERBOSE="2").output)), "not OpenBLAS")

    os.environ["OPENBLAS_CORETYPE"] = ours = kernel(sys.executable, "-c", "import numpy")
    if kaldi and (theirs := kernel(kaldi / "gmm-global-acc-stats", "--help")) != ours:
        sys.exit(f"numpy's BLAS kernel is {ours} and Kaldi's is {theirs}, so their times cannot be compared")
    return ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "bench", "--kaldi", "--resemblyzer", "--campplus":
        parser.add_argument(name, type=lambda given: Path(given).absolute())
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    options = parser.parse_args()
    os.environ |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    kernel = share_kernel(options.kaldi)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        print(f"{machine()}. BLAS kernel {kernel}; float32 GEMM at {bench.gemm / 1e9:.0f} GFLOPS.")
        if "mfcc" in options.rows:
            data = bench.job("prepare")[1]
            print(f"{data['recordings']} recordings, {data['seconds']:,.0f} s.")
        print_header("Work", "Sayso", "Share of GEMM rate", "Peer", "Peer's cost", "Times as fast", "Target")
        for row in options.rows:
            getattr(bench, row)()


if __name__ == "__main__":
    main()
