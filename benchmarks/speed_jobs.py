"""Sayso's side of speed.py. Each job runs in a process of its own and prints its figures as JSON.

usage: python benchmarks/speed_jobs.py JOB BENCH_DIR WORK_DIR [ARGUMENT]

Imports and the loading of compiled code come before the clock starts.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import sayso
from sayso import audio, lists
from sayso.frontend import cepstra, features, screening
from sayso.recording import Recording
from sayso.runtime.shards import spread
from sayso.systems.pretrained.filter_banks import filter_banks
from sayso.systems.pretrained.network import open_network

RECORDINGS = 500
BAND = cepstra.BANDS["telephone"]
NETWORK_SAMPLE = 60
TRIALS = 8

Figures = dict[str, float]


def cpu(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def prepare(bench: Path, folder: Path) -> Figures:
    """Write a sample of the background set as WAV files, with a list of them for Kaldi."""
    recordings, seconds = spread(lists.read_development(bench / "background/all.csv"), RECORDINGS), 0.0
    with (folder / "wav.scp").open("w") as waves:
        for number, recording in enumerate(recordings):
            sound = audio.load(recording.clip, BAND.rate)
            soundfile.write(folder / f"r{number:04}.wav", sound.samples, BAND.rate, "PCM_16")
            print(f"r{number:04} r{number:04}.wav", file=waves)
            seconds += sound.seconds
    return {"recordings": len(recordings), "seconds": seconds}


def mfcc(bench: Path, folder: Path) -> Figures:
    sounds = [audio.load(file, BAND.rate).samples for file in folder.glob("*.wav")]

    def run() -> None:
        for samples in sounds:
            blocks = cepstra.stretches(samples, BAND)
            cepstra.with_deltas(np.concatenate([cepstra.mfcc(*cepstra.spectra(each, BAND), BAND) for each in blocks]))

    return {"cpu": cpu(run, 3)}


def front_end(bench: Path, folder: Path) -> Figures:
    files = sorted(folder.glob("*.wav"))
    sounds = [audio.load(file, BAND.rate) for file in files]
    return {
        "cpu": cpu(lambda: [Recording.of(file).quality for file in files], 2),
        "decoding": cpu(lambda: [audio.load(file, BAND.rate).clipped for file in files], 2),
        "the speech detector": cpu(lambda: [screening.screen(sound) for sound in sounds], 2),
        "features and checks": cpu(lambda: [features.extract(sound.samples, BAND).quality for sound in sounds], 2),
    }


def verification(bench: Path, folder: Path, name: str, pulled: str, onnx: str) -> Figures:
    """Genuine trials from the file to the decision, against the float32 network alone on ready filter banks."""
    model, network, spent = sayso.load(pulled), open_network(onnx), []
    takes, trials = lists.read_enrolled_trials(bench / name / "enrol.csv", bench / name / "trials-matched.csv")
    for row in spread(np.flatnonzero(trials.labels == 1), TRIALS):
        test, own = trials.tests[trials.test_index[row]], takes[trials.models[trials.model_index[row]]]
        try:
            voiceprint = model.enrol([take.clip for take in own], [take.text or "" for take in own])
        except sayso.UnusableAudio:
            continue
        verify = partial(model.verify, voiceprint, test.clip, test.text)
        if verify().decision != "retry":  # A retry may never reach the network.
            sound = audio.load(test.clip, network.rate)
            embed = partial(network.embed_banks, [filter_banks(sound.samples, network.toolkit, network.rate)])
            spent.append([*np.min([(cpu(verify), cpu(embed)) for _ in range(2)], axis=0), sound.seconds])
    return dict(zip(("cpu", "bare", "seconds"), np.mean(spent, axis=0).tolist(), strict=True))


def demo_login(bench: Path, folder: Path, source: str) -> Figures:
    soundfile.write(folder / "demo.wav", audio.load(source, 16000).samples, 16000)
    return {}


def bundled_verification(bench: Path, folder: Path) -> Figures:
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
    model, data = sayso.load("bundled"), file.read_bytes()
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


if __name__ == "__main__":
    job, bench_dir, work_dir, *rest = sys.argv[1:]
    print(json.dumps(globals()[job](Path(bench_dir), Path(work_dir), *rest)))
