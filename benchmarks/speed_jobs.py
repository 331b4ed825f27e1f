"""Sayso's side of speed.py. Each job runs in a process of its own and prints its figures as JSON.

usage: python benchmarks/speed_jobs.py JOB BENCH_DIR WORK_DIR [ARGUMENT]

A pass is timed as `train` runs it: from frames or statistics in the cache to the next model in the cache.
Imports and the loading of compiled code come before the clock starts.
"""

import json
import struct
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

import sayso
from sayso import audio, lists, storage
from sayso.arrays import Floats
from sayso.frontend import cepstra, features, screening
from sayso.models import factors, gmm
from sayso.recording import Recording
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner, Threads
from sayso.runtime.shards import chunks, spread
from sayso.systems.aligners.ubm import UbmAligner
from sayso.systems.pretrained.network import open_network
from sayso.training.corpora import corpus
from sayso.training.parts import passes, steps

RECORDINGS, GAUSSIANS, RANK, SIZE = 500, 512, 400, passes.DIMENSIONS
BAND = cepstra.BANDS["telephone"]
PRECISION_FLOPS, PROJECTION_FLOPS = GAUSSIANS * RANK * (RANK + 1), 2 * GAUSSIANS * SIZE * RANK
GRAM_FLOPS = GAUSSIANS * SIZE * RANK**2
NETWORK_SAMPLE = 60
MODELS, TESTS = 1000, 10_000

Figures = dict[str, float]


def cpu(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def runner(folder: Path) -> Runner:
    """With nothing in memory."""
    return Runner(Cache(folder / "cache"), Threads(1), Threads(1))


def items_of(bench: Path, folder: Path) -> tuple[corpus.Item, ...]:
    recordings = spread(lists.read_development(bench / "background/all.csv"), RECORDINGS)
    return corpus.survey(runner(folder), "background", recordings, "telephone", False).items


def ubm_of(folder: Path) -> gmm.Gmm:
    return storage.loads((folder / "ubm.sayso").read_bytes())


def prepare(bench: Path, folder: Path) -> Figures:
    """Train a UBM, and write it, the frames and the audio in Kaldi's formats."""
    work, items = runner(folder), items_of(bench, folder)
    ubm = passes.train_ubm(work, items, GAUSSIANS)
    (folder / "ubm.sayso").write_bytes(storage.dumps(ubm))

    def matrix(rows: Floats) -> str:
        return "[\n" + "\n".join(" ".join(map(str, row)) for row in rows) + " ]"

    (folder / "ubm.txt").write_text(
        f"<DiagGMM> <WEIGHTS> [ {' '.join(map(str, ubm.weights))} ]\n"
        f"<MEANS_INVVARS> {matrix(ubm.means / ubm.variances)}\n<INV_VARS> {matrix(1 / ubm.variances)}\n</DiagGMM>\n"
    )
    frames, seconds = 0, 0.0
    with (folder / "frames.ark").open("wb") as archive, (folder / "wav.scp").open("w") as waves:
        for number, item in enumerate(items):
            name, voiced = f"r{number:04}", corpus.features_of(item, work.cache).voiced
            archive.write(f"{name} \0BFM ".encode() + struct.pack("<bibi", 4, len(voiced), 4, SIZE) + voiced.tobytes())
            sound = audio.load(item.clip, BAND.rate)
            soundfile.write(folder / f"{name}.wav", sound.samples, BAND.rate, "PCM_16")
            print(name, f"{name}.wav", file=waves)
            frames, seconds = frames + len(voiced), seconds + sound.seconds
    return {"recordings": len(items), "frames": frames, "seconds": seconds}


def gemm(bench: Path, folder: Path) -> Figures:
    square = np.ones((2000, 2000), np.float32)
    return {"rate": 2 * 2000**3 / cpu(lambda: square @ square, 5)}


def mfcc(bench: Path, folder: Path) -> Figures:
    sounds = [audio.load(file, BAND.rate).samples for file in folder.glob("*.wav")]

    def run() -> None:
        for samples in sounds:
            blocks = cepstra.stretches(samples, BAND)
            cepstra.with_deltas(np.concatenate([cepstra.mfcc(*cepstra.spectra(each, BAND), BAND) for each in blocks]))

    return {"cpu": cpu(run, 7)}


def front_end(bench: Path, folder: Path) -> Figures:
    files = sorted(folder.glob("*.wav"))
    sounds = [audio.load(file, BAND.rate) for file in files]
    return {
        "cpu": cpu(lambda: [Recording.of(file).quality for file in files], 3),
        "decoding": cpu(lambda: [audio.load(file, BAND.rate).clipped for file in files], 2),
        "the speech detector": cpu(lambda: [screening.screen(sound) for sound in sounds], 2),
        "features and checks": cpu(lambda: [features.extract(sound.samples, BAND).quality for sound in sounds], 2),
    }


def ubm_pass(bench: Path, folder: Path) -> Figures:
    items, ubm, warm = items_of(bench, folder), ubm_of(folder), runner(folder)
    sums = warm.sum("", partial(steps.sums, steps.frame_batch, gmm.accumulate), chunks(items, 128), ubm, 1)

    def run(work: Runner) -> None:
        title = uuid.uuid4().hex  # So that the pass is not found in the cache.
        passes.frames_of(work, items).repeat(title, 1, ubm, gmm.accumulate, gmm.maximise)

    run(warm)  # Frames stay in memory once they are used again.
    return {
        "cpu": cpu(lambda: run(warm), 3),
        "from_disk": cpu(lambda: run(runner(folder)), 3),
        "flops": 4 * GAUSSIANS * (1 + 2 * SIZE) * sums.frames,
        "objective": sums.objective,
    }


def _with_statistics(bench: Path, folder: Path) -> tuple[tuple[corpus.Item, ...], UbmAligner, list[corpus.Shard]]:
    items, aligner = items_of(bench, folder), UbmAligner(ubm_of(folder))
    shards = passes.factor_shards(items, GAUSSIANS)
    runner(folder).sum("", steps.pooled, shards, steps.keyed(aligner))
    return items, aligner, shards


def factor_pass(bench: Path, folder: Path) -> Figures:
    items, aligner, _ = _with_statistics(bench, folder)
    seeds = (uuid.uuid4().int for _ in range(2))
    seconds = min(cpu(lambda s=s: passes.train_extractor(runner(folder), items, aligner, RANK, 1, s)) for s in seeds)
    e_step = GRAM_FLOPS + len(items) * (2 * PRECISION_FLOPS + 2 * PROJECTION_FLOPS + RANK**3)
    return {"cpu": seconds, "flops": e_step + GAUSSIANS * RANK**3 / 3 + 4 * GRAM_FLOPS}


def extraction(bench: Path, folder: Path) -> Figures:
    items, aligner, shards = _with_statistics(bench, folder)
    model, aligning = factors.initial(GAUSSIANS, SIZE, RANK), steps.keyed(aligner)
    seconds = cpu(lambda: list(runner(folder).map("", steps.ivectors, shards, aligning, replace(model))), 2)
    return {"cpu": seconds, "flops": GRAM_FLOPS + len(items) * (PRECISION_FLOPS + PROJECTION_FLOPS + RANK**3 / 3)}


def verification(bench: Path, folder: Path) -> Figures:
    """A genuine prompted trial of 5 s, so that the words are checked too. It leaves the file for the peer."""
    takes, trials = lists.read_enrolled_trials(
        bench / "en-prompted/enrol.csv", bench / "en-prompted/trials-matched.csv"
    )
    for row in np.flatnonzero(trials.labels == 1):
        test, own = trials.tests[trials.test_index[row]], takes[trials.models[trials.model_index[row]]]
        if 4.8 < (sound := audio.load(test.clip, 16000)).seconds <= 5:
            break
    else:
        sys.exit("en-prompted has no target trial of about 5 s")
    soundfile.write(
        file := folder / "login", np.pad(sound.samples, (0, 80000 - len(sound.samples))), 16000, format="WAV"
    )
    model, data = sayso.load(), file.read_bytes()
    voiceprint = model.enrol([take.clip for take in own], [take.text for take in own])
    assert "phrase" in model.verify(voiceprint, data, test.text).systems
    return {"cpu": cpu(lambda: model.verify(voiceprint, data, test.text), 30)}


def network(bench: Path, folder: Path, onnx: str) -> Figures:
    """The time to embed all of en-global that a trial or the development list names, from an even sample of it."""
    home, embedder = bench / "en-global", open_network(onnx)
    clips = {each.clip for each in lists.read_development(home / "dev-small.csv")}
    clips |= {take.clip for takes in lists.read_enrolment(home / "enrol.csv").values() for take in takes}
    for name in "matched", "mismatched":
        clips |= {take.clip for take in lists.read_trials(home / f"trials-{name}.csv").tests}
    sounds = [audio.load(clip, 16000).samples for clip in spread(sorted(clips, key=str), NETWORK_SAMPLE)]
    embedder.embed(sounds[0], 16000)
    seconds = cpu(lambda: [embedder.embed(sound, 16000) for sound in sounds])
    return {"cpu": seconds * len(clips) / len(sounds), "clips": len(clips), "sample": len(sounds)}


def score_lists(bench: Path, folder: Path) -> Figures:
    """Write ten million random scores as CSV, and as Kaldi's scores and key. Gives polars's wall time to read each."""
    models, tests = np.divmod(np.arange(MODELS * TESTS, dtype=np.int32), TESTS)
    is_target = tests % MODELS == models
    scores = np.random.default_rng(0).normal(8 * is_target - 4, 2).astype(np.float32)
    frame = pl.DataFrame(
        {
            "model": pl.Series([f"speaker{n:04}" for n in range(MODELS)]).gather(models),
            "path": pl.Series([f"audio/test{n:05}.wav" for n in range(TESTS)]).gather(tests),
            "label": pl.Series(["nontarget", "target"]).gather(is_target.astype(np.int8)),
            "score": scores,
            "decision": pl.Series(["reject", "accept"]).gather((scores > 0).astype(np.int8)),
        }
    )
    frame.write_csv(folder / "scores.csv")
    for name, last in ("scores", "score"), ("key", "label"):
        frame.select("model", "path", last).write_csv(folder / name, separator=" ", include_header=False)

    def read(name: str) -> float:
        start = time.perf_counter()
        pl.read_csv(folder / name, separator="," if "." in name else " ", has_header="." in name)
        return time.perf_counter() - start

    return {name: sorted(read(name) for _ in range(3))[1] for name in ("scores.csv", "scores", "key")}


if __name__ == "__main__":
    job, bench_dir, work_dir, *rest = sys.argv[1:]
    print(json.dumps(globals()[job](Path(bench_dir), Path(work_dir), *rest)))
