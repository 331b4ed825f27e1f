"""The steps of training an i-vector system in Sayso and in Kaldi, as CPU time on one thread. Linux only.

    python benchmarks/kaldi_speed.py BENCH --kaldi BIN_DIR

Both sides get the same frames of the background set, the same UBM and the same BLAS kernel. Sayso's passes are timed
as `train` runs them, from the frames or statistics in its cache to the next model in the cache. Kaldi's start from
frames and stored posteriors. Neither side is charged for starting a program or compiling code.
"""

import argparse
import os
import re
import struct
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from measuring import Cost, machine, measure, publish
from threadpoolctl import threadpool_info, threadpool_limits

from sayso import lists
from sayso.arrays import Floats
from sayso.models import factors, gmm
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner, Threads
from sayso.runtime.shards import chunks, spread
from sayso.systems.aligners.protocol import UbmAligner
from sayso.training import passes, steps
from sayso.training.corpora import corpus

FRAMES = "ark:frames.ark"
Row = tuple[str, float, float]  # The work, Sayso's seconds and Kaldi's.


def cpu(work: Callable[[], object], repeats: int) -> float:
    """Return the least CPU time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def new_runner(folder: Path) -> Runner:
    """Return a runner with one thread, which has the folder's cache on disk and nothing in memory."""
    return Runner(Cache(folder / "cache"), Threads(1), Threads(1))


@dataclass(frozen=True)
class Comparison:
    programs: Path
    folder: Path
    items: tuple[corpus.Item, ...]
    ubm: gmm.Gmm

    def kaldi(self, program: str, *arguments: str, repeats: int = 1) -> Cost:
        """Run one of Kaldi's programs, and return its cost less the time that it takes to start."""
        start = min(measure(self.programs / program, "--help").cpu for _ in range(3))
        costs = [measure(self.programs / program, *arguments, folder=self.folder) for _ in range(repeats)]
        best = min(costs, key=lambda cost: cost.cpu)
        return replace(best, cpu=best.cpu - start)

    def write_for_kaldi(self) -> None:
        def matrix(rows: Floats) -> str:
            return "[\n" + "\n".join(" ".join(map(str, row)) for row in rows) + " ]"

        ubm, cache = self.ubm, new_runner(self.folder).cache
        (self.folder / "ubm.txt").write_text(
            f"<DiagGMM> <WEIGHTS> [ {' '.join(map(str, ubm.weights))} ]\n"
            f"<MEANS_INVVARS> {matrix(ubm.means / ubm.variances)}\n<INV_VARS> {matrix(1 / ubm.variances)}\n</DiagGMM>\n"
        )
        with (self.folder / "frames.ark").open("wb") as archive:
            for number, item in enumerate(self.items):
                frames = corpus.features_of(item, cache).voiced
                shape = struct.pack("<bibi", 4, frames.shape[0], 4, frames.shape[1])
                archive.write(f"r{number:06} \0BFM ".encode() + shape + frames.tobytes())

    def ubm_pass(self, pruned: bool) -> Row:
        """Time one E-step and M-step, and check that both sides find the same likelihood."""
        step = partial(steps.sums, steps.frames, gmm.accumulate)
        ours = new_runner(self.folder).sum("", step, chunks(self.items, 128), self.ubm, 1).objective

        def one_pass() -> None:
            title = uuid.uuid4().hex  # So that the pass is not found in the cache.
            frames = passes.frames_of(new_runner(self.folder), self.items)
            frames.repeat(title, 1, self.ubm, gmm.accumulate, gmm.maximise)

        self.kaldi("gmm-global-copy", "ubm.txt", "ubm")
        if pruned:
            self.kaldi("gmm-gselect", "--n=30", "ubm", FRAMES, "ark:chosen")
        selection = ["--gselect=ark,s,cs:chosen"] if pruned else []
        e_step = self.kaldi("gmm-global-acc-stats", *selection, "ubm", FRAMES, "sums", repeats=2)
        theirs = float(re.findall(r"likelihood per frame = (\S+)", e_step.output)[0])
        if not pruned and abs(ours - theirs) > 1e-3:
            sys.exit(f"a frame's mean log-likelihood is {ours} in Sayso and {theirs} in Kaldi")
        m_step = self.kaldi("gmm-global-est", "ubm", "sums", "next-ubm")
        return "One EM pass of the UBM", cpu(one_pass, 3), e_step.cpu + m_step.cpu

    def factors(self, rank: int, pruned: bool) -> list[Row]:
        """Time one pass of training an extractor, and extracting every recording's i-vector."""
        aligner, (gaussians, size) = UbmAligner(self.ubm), self.ubm.means.shape
        shards, keyed = passes.factor_shards(self.items, gaussians), steps.keyed(aligner)
        new_runner(self.folder).sum("", steps.pooled, shards, keyed)  # This leaves the statistics in the cache.
        model = factors.initial(gaussians, size, rank)

        def one_pass() -> None:
            passes.train_extractor(new_runner(self.folder), self.items, aligner, rank, 1, seed=uuid.uuid4().int)

        def extract() -> None:
            list(new_runner(self.folder).map("", steps.ivectors, shards, keyed, replace(model)))

        self.kaldi("gmm-global-to-fgmm", "ubm.txt", "full")
        self.kaldi("ivector-extractor-init", f"--ivector-dim={rank}", "--use-weights=false", "full", "extractor")
        pruning = ("--n=20", "--min-post=0.025") if pruned else (f"--n={gaussians}", "--min-post=6e-8")
        self.kaldi("gmm-global-get-post", *pruning, "ubm.txt", FRAMES, "ark:posteriors")
        data, lean = ("extractor", FRAMES, "ark,s,cs:posteriors"), ("--update-variances=false", "--compute-auxf=false")
        e_step = self.kaldi("ivector-extractor-acc-stats", *lean, *data, "sums")
        m_step = self.kaldi("ivector-extractor-est", "--num-threads=1", "extractor", "sums", "next")
        extraction = self.kaldi("ivector-extract", "--compute-objf-change=false", *data, "ark:/dev/null")
        return [
            ("One EM pass of the i-vector extractor", cpu(one_pass, 2), e_step.cpu + m_step.cpu),
            ("Extracting the i-vectors", cpu(extract, 2), extraction.cpu),
        ]


def share_kernel(programs: Path) -> str:
    """Make Kaldi's OpenBLAS use one thread, and the kernel that numpy's has picked. Return that kernel's name."""
    ours = next((each["architecture"] for each in threadpool_info() if each["internal_api"] == "openblas"), "other")
    os.environ |= {"OPENBLAS_CORETYPE": ours, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    theirs = measure(programs / "gmm-global-acc-stats", "--help", OPENBLAS_VERBOSE="2").output
    if f"Core: {ours}" not in theirs:
        sys.exit(f"numpy's BLAS kernel is {ours} and Kaldi's is not, so their times cannot be compared")
    return ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--kaldi", type=lambda given: Path(given).absolute(), help="The folder of Kaldi's programs.")
    parser.add_argument("--recordings", type=int, default=500)
    parser.add_argument("--gaussians", type=int, default=512)
    parser.add_argument("--rank", type=int, default=400)
    parser.add_argument("--pruned", action="store_true", help="Let Kaldi keep only each frame's best Gaussians.")
    given = parser.parse_args()
    if not given.kaldi:
        print("There is nothing to compare with: give --kaldi.")
        return
    kernel = share_kernel(given.kaldi)
    recordings = spread(lists.read_development(given.bench / "background/all.csv"), given.recordings)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        work = new_runner(Path(folder))
        items = corpus.survey(work, "background", recordings, "telephone", False).items
        both = Comparison(given.kaldi, Path(folder), items, passes.train_ubm(work, items, given.gaussians))
        both.write_for_kaldi()
        rows = [both.ubm_pass(given.pruned), *both.factors(given.rank, given.pruned)]
    print(f"{machine()}. BLAS kernel {kernel}.")
    work_done = f"{len(items)} recordings, {given.gaussians} Gaussians, {given.rank} factors"
    cells = [(name, f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}") for name, ours, theirs in rows]
    publish("kaldi-speed", [work_done, "Sayso", "Kaldi, pruned" if given.pruned else "Kaldi", "Times as fast"], cells)


if __name__ == "__main__":
    main()
