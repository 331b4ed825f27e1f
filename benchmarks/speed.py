"""Sayso beside CAM++, Kaldi and Resemblyzer, on the same speech, thread count and BLAS kernel. Linux only.

usage: python benchmarks/speed.py BENCH_DIR --model PULLED --campplus FILE.onnx [--kaldi BIN_DIR] [--resemblyzer PYTHON]

Every figure is CPU time on one thread, but that of `train`. A row whose peer is not given is left out.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from measuring import CORES, SAYSO, Cost, machine, measure, publish

JOBS = Path(__file__).with_name("speed_jobs.py")
DEMO = Path(__file__).parents[1] / "src/sayso/data/demo"
SETS = {
    "calls-free": "free speech on a call",
    "free-wide": "free speech from a microphone",
    "calls-global": "a phrase on a call",
    "fsdd-prompted": "prompted digits",
}
Row = tuple[str, str, str, str]

BARE = """
import os, sys, wave, numpy, kaldi_native_fbank as kaldi
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
with wave.open(sys.argv[2]) as file:
    samples = numpy.frombuffer(file.readframes(file.getnframes()), numpy.int16) / 32768
settings, options = kaldi.FbankOptions(), onnxruntime.SessionOptions()
settings.mel_opts.num_bins, settings.frame_opts.dither, options.intra_op_num_threads = 80, 0, 1
banks = kaldi.OnlineFbank(settings)
banks.accept_waveform(16000, samples.tolist())
frames = numpy.array([banks.get_frame(n) for n in range(banks.num_frames_ready)], numpy.float32)
session = onnxruntime.InferenceSession(sys.argv[1], options)
session.run(None, {session.get_inputs()[0].name: (frames - frames.mean(axis=0))[None]})
"""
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

    def verification(self) -> Iterator[Row]:
        for name, speech in SETS.items():
            figures = self.job("verification", name, self.options.model, self.options.campplus)[1]
            work = f"Verifying {speech} ({figures['seconds']:.1f} s)"
            yield row(work, figures["cpu"], "CAM++ alone, in float32", figures["bare"])

    def bundled(self) -> Iterator[Row]:
        if self.options.resemblyzer:
            ours = self.job("bundled_verification")[0].cpu
            output = measure(self.options.resemblyzer, "-c", RESEMBLYZER, self.folder / "login").output
            theirs = float(re.findall(r"seconds=(\S+)", output)[0])
            yield row("Verifying 5 s with the bundled model", ours, "Resemblyzer", theirs)

    def start(self) -> Iterator[Row]:
        home = {name: str(self.folder / name) for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME")}
        home |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")}  # As installed.
        where = "--store", f"sqlite:///{self.folder}/people.db", "--model", self.options.model
        measure(SAYSO, "enrol", "a", *DEMO.glob("enrol-*"), *where, **home)
        self.job("demo_login", DEMO / "same-voice.opus")
        commands = (
            (SAYSO, "verify", "a", self.folder / "demo.wav", *where),
            (sys.executable, "-c", BARE, self.options.campplus, self.folder / "demo.wav"),
        )
        rounds = [[measure(*each, allowed=(0, 1), **home).cpu for each in commands] for _ in range(5)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        yield row("A cold `sayso verify`", ours, "A Python that only embeds the file", theirs)

    def front_end(self) -> Iterator[Row]:
        if not self.options.kaldi:
            return
        self.job("prepare")
        settings = "--sample-frequency=8000 --dither=0 --num-ceps=20 --num-mel-bins=30 --window-type=hamming"
        whole = self.kaldi("compute-mfcc-feats", *settings.split(), "scp:wav.scp", "ark:mfcc.ark", repeats=3)
        whole += self.kaldi("add-deltas", "ark:mfcc.ark", "ark:/dev/null", repeats=3)
        reading = self.kaldi("wav-to-duration", "--read-entire-file", "scp:wav.scp", "ark:/dev/null", repeats=3)
        yield row("MFCCs of 500 recordings", self.job("mfcc")[0].cpu, "Kaldi", whole.cpu - reading.cpu)
        ours, parts = self.job("front_end")
        print("The front end's parts:", ", ".join(f"{name} {describe(parts[name])}" for name in list(parts)[1:]))
        yield row("The same with speech detection, pitch and quality", ours.cpu, "Kaldi, MFCCs alone", whole.cpu)

    def train(self) -> Iterator[Row]:
        """In wall time. The network is credited with a perfect share of every core."""
        arguments = self.options.bench / "en-global/dev-small.csv", "--condition", "global", "-o", self.folder / "model"
        with tempfile.TemporaryDirectory(dir=self.folder) as cache:
            ours = measure(SAYSO, "train", *arguments, "--embedding=none", SAYSO_CACHE=cache)
        theirs = self.job("network", self.options.campplus)[0].cpu / CORES
        yield row(f"`train` on {CORES} cores", ours.wall, "CAM++, embedding that set", theirs)


IN_THE_MANUAL = "verification", "bundled", "start", "front_end"


def row(work: str, ours: float, peer: str, theirs: float) -> Row:
    return work, describe(ours), f"{peer}: {describe(theirs)}", f"{ours / theirs:.2f}"


def describe(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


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
    for name in "bench", "--model", "--campplus", "--kaldi", "--resemblyzer":
        required = {"required": True} if name in ("--model", "--campplus") else {}
        parser.add_argument(name, type=lambda given: Path(given).absolute(), **required)
    parser.add_argument("--rows", nargs="+", choices=(*IN_THE_MANUAL, "train"), default=IN_THE_MANUAL)
    options = parser.parse_args()
    os.environ |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    print(f"{machine()}. BLAS kernel {share_kernel(options.kaldi)}.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        rows = (each for name in options.rows for each in getattr(bench, name)())
        publish("speed", ["Work", "Sayso", "Beside", "Sayso's time over theirs"], rows)


if __name__ == "__main__":
    main()
