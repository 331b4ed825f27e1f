"""Train the network through which the phrase check hears a person's own phrase.

    python scripts/train_sound_encoder.py BENCH -o src/sayso/data/sounds.safetensors

It hears a quarter of `background-wide` and AN4's part of `en-digits`, each as recorded and in three simulated sessions
at other speeds. Besides the contrast, it names the HMM state of AN4's frames, which ties different speakers together.
"""

import argparse
import csv
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from threadpoolctl import threadpool_limits

from sayso.arrays import Bools, Floats, Ints
from sayso.frontend.simulation import Variant
from sayso.models import hmm as hmms
from sayso.models import layers
from sayso.models.encoder import NEIGHBOURS, contrast_errors
from sayso.models.perceptron import NEIGHBOUR_CEPSTRA
from sayso.recording import Recording
from sayso.text import Words, words

SIZES = 60 + len(NEIGHBOURS) * NEIGHBOUR_CEPSTRA, 256, 256, 32
STEPS, STEP, DECAY, JITTER = 6000, 0.003, 0.02, 0.3
RECORDINGS, FRAMES, VERSIONS = 8, 32, 4
SHARPNESS = 6.0  # The length that a unit vector is given before its state is named.


class Heard(NamedTuple):
    """versions: the frames of each, and where among them each of the first version's is, or -1."""

    words: Words
    speech: Bools
    versions: list[tuple[Floats, Ints]]


def hear(seed: int, path: Path, text: str) -> Heard:
    random, recording = np.random.default_rng(seed), Recording.of(path)
    plain = recording.features
    versions = [(plain.frames.astype(np.float16), np.arange(len(plain.frames)))]
    for copy in range(1, VERSIONS):
        speed = float(np.exp(random.uniform(-0.13, 0.13)))
        pitch = float(np.exp(random.uniform(-0.3, 0.3))) if copy == VERSIONS - 1 else 1.0
        other = recording.simulated(Variant(speed, pitch, copy, seed)).features
        times = np.round((plain.times + 1.25) / speed - 1.25)  # A frame's middle is 1.25 steps after its start.
        places = np.minimum(np.searchsorted(other.times, times), len(other.times) - 1)
        versions.append((other.frames.astype(np.float16), np.where(other.times[places] == times, places, -1)))
    return Heard(words(text), plain.speech, versions)


def states_of(heard: list[Heard]) -> list[Ints]:
    """Each frame's state in word HMMs trained on the recordings that have a text, or -1."""
    said = [(each.versions[0][0].astype(np.float32), each.words, each.speech) for each in heard if each.words]
    hmm = hmms.blank([text for _, text, _ in said], [int(speech.sum()) for *_, speech in said], 6.0, 60)
    for done in range(5):
        sums = (
            hmms.accumulate(hmm, frames, text, None if done else hmms.flat_start(hmm, text, speech), 1.0 * ~speech)
            for frames, text, speech in said
        )
        hmm = hmms.maximise(hmm, sum(sums, next(sums)))
    aligned = (hmm.listen(frames).align(text) for frames, text, _ in said)
    return [next(aligned) if each.words else np.full(len(each.speech), -1) for each in heard]


def draw(heard: list[Heard], states: list[Ints], random: np.random.Generator) -> tuple[Floats, Ints, Ints]:
    """Two versions' inputs for some moments of one recording, each at a tempo of its own; the moments; their states."""
    while True:
        each = heard[number := random.integers(len(heard))]
        pair = [each.versions[n] for n in random.choice(VERSIONS, 2, replace=False)]
        wanted = each.speech | (random.random(len(each.speech)) < 0.3)
        if len(usable := np.flatnonzero(wanted & (pair[0][1] >= 0) & (pair[1][1] >= 0))) >= 2 * FRAMES:
            break
    moments, inputs = random.choice(usable, FRAMES, replace=False), []
    for frames, places in pair:
        reach = np.round(np.array(NEIGHBOURS) * np.exp(random.normal(0, 0.2))).astype(int)
        around = frames[np.clip(places[moments, None] + reach, 0, len(frames) - 1), :NEIGHBOUR_CEPSTRA]
        inputs.append(np.hstack([frames[places[moments]], around.reshape(FRAMES, -1)]))
    return np.array(inputs, np.float32), moments, states[number][moments]


def train(heard: list[Heard]) -> list[Floats]:
    random, states = np.random.default_rng(0), states_of(heard)
    naming = layers.initial([SIZES[-1], 1 + max(each.max() for each in states)], random)
    adam = layers.Adam.of(layers.initial(SIZES, random, 2.0) + naming)
    *hidden, output, head = adam.matrices
    jitter = random.standard_normal((8192, SIZES[0]), np.float32) * np.float32(JITTER)
    for step in range(STEPS):
        drawn = [draw(heard, states, random) for _ in range(RECORDINGS)]
        inputs, moments, named = map(np.array, zip(*drawn, strict=True))
        rows, classes = inputs.swapaxes(0, 1).reshape(-1, SIZES[0]), np.tile(named.ravel(), 2)
        active = layers.activities(rows + jitter[random.integers(len(jitter) - len(rows)) :][: len(rows)], hidden)
        vectors = layers.linear(active[-1], output)
        units = vectors / (lengths := np.linalg.norm(vectors, axis=1, keepdims=True))
        errors = contrast_errors(units.reshape(2, RECORDINGS, FRAMES, -1), moments).reshape(units.shape)
        known = classes >= 0
        misnamed = layers.softmax_errors(layers.linear(SHARPNESS * units[known], head), classes[known])
        errors[known] += SHARPNESS * misnamed @ head[:-1].T
        errors = (errors - units * (errors * units).sum(axis=1, keepdims=True)) / lengths
        slopes = layers.slopes(active, hidden, errors @ output[:-1].T)
        slopes += [layers.slope(active[-1], errors), layers.slope(SHARPNESS * units[known], misnamed)]
        adam.step(slopes, STEP * min(1 - step / STEPS, (step + 1) / 100), DECAY)
    return [*hidden, output]


def listed(folder: Path, an4: bool) -> list[tuple[Path, str]]:
    rows = csv.DictReader((folder / "all.csv").read_text().splitlines())
    return [(folder / row["path"], row["text"] * an4) for row in rows if row["speaker"].startswith("an4") == an4]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="A folder with the rendered sets background-wide and en-digits.")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    clips = listed(arguments.bench / "background-wide", False)[::4] + listed(arguments.bench / "en-digits", True)
    with threadpool_limits(1):
        with Pool() as pool:
            heard = pool.starmap(hear, [(seed, *clip) for seed, clip in enumerate(clips)], 16)
        matrices = train(heard)
    safetensors.numpy.save_file({str(n): each.astype(np.float16) for n, each in enumerate(matrices)}, arguments.output)


if __name__ == "__main__":
    main()
