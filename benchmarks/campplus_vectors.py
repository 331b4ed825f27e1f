"""CAM++ embeddings of a set's recordings, made as 3D-Speaker's users make them. Nothing of Sayso's is imported.

    python benchmarks/campplus_vectors.py campplus.onnx bench/free free.npz

Every recording that the set's lists name is embedded whole. A run that is stopped keeps its work, and resumes.
"""

import argparse
import csv
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import kaldi_native_fbank
import numpy as np
import onnxruntime
import soundfile
import soxr

RATE, BANKS = 16000, 80


def filter_banks(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32")
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, BANKS
    stream = kaldi_native_fbank.OnlineFbank(options)
    stream.accept_waveform(RATE, soxr.resample(samples, rate, RATE).tolist())
    stream.input_finished()
    banks = np.array([stream.get_frame(frame) for frame in range(stream.num_frames_ready)], np.float32)
    return banks - banks.mean(axis=0)


def embed_set(network: Path, folder: Path, output: Path, seconds: float = np.inf) -> None:
    names = set()
    for listed in folder.glob("*.csv"):
        with listed.open(newline="") as file:
            names |= {row["path"] for row in csv.DictReader(file)}
    made = dict(zip(*np.load(output).values(), strict=True)) if output.exists() else {}
    if not (wanted := sorted(names - set(made))):
        return
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, end = onnxruntime.InferenceSession(network, options), time.monotonic() + seconds

    def embed(name: str) -> None:
        if time.monotonic() < end:
            made[name] = session.run(None, {"feature": filter_banks(folder / name)[None]})[0][0]

    try:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(embed, wanted))
    finally:
        np.savez(output, names=list(made), vectors=list(made.values()))
        print(f"{output}: {len(made):,} of {len(names):,} recordings")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("network", "folder", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after this long")
    embed_set(**vars(parser.parse_args()))
