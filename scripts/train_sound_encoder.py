"""Train the network through which the phrase check hears a person's own phrase. This needs PyTorch.

    python scripts/train_sound_encoder.py BENCH -o src/sayso/data/sounds.safetensors

The network hears each sentence in three versions: as recorded, over the line that `background` gave it, and in a
simulated session at another speed. It has two tasks:

- Given a frame of one version, pick out the same moment in another version, from among the frames around it. The
  speaker and the line are no help in that, so the network learns to ignore them.
- Name the HMM state of each frame of AN4, which ties the same sound together across speakers.

Run `fit_phrase_check.py` afterwards, since the phrase check's weights belong to one encoder.
"""

import argparse
import csv
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch
from scipy.signal import correlate
from torch.nn import functional

from sayso.arrays import Bools, Floats, Ints
from sayso.audio import load
from sayso.frontend.cepstra import CEPSTRA
from sayso.frontend.features import Features
from sayso.frontend.screening import ALL_SPEECH
from sayso.frontend.simulation import Variant
from sayso.models import hmm as hmms
from sayso.models.neural.encoder import DILATIONS, STRIDE
from sayso.recording import Recording
from sayso.text import Words, words

WIDTH, OUTPUTS = 160, 40
STEPS, ADAM_RATE, MUON_RATE, DECAY = 4500, 0.003, 0.02, 0.03
WINDOWS, LENGTH, PIECES = 16, 48, 3  # A batch has so many windows, each of so many outputs, in two versions.
AN4_SHARE = 0.25  # Of the windows.
TEMPERATURE = 0.12
NEAR = 2.5  # Frames about this far apart are partly the same moment.
JITTER, OFFSET, MIXING, TEMPO = 0.2, 0.15, 0.04, 0.15  # Deviations of the random changes made to each window.
SHARPNESS = 6.0  # The length that a unit vector is given before its state is named.


class Heard(NamedTuple):
    """Frames of speech, each as every version has it.

    frames: (versions, frames, 60). kept: (versions, frames), whether that version has the frame at all.
    states: each frame's state in word HMMs, or -1.
    """

    frames: Floats
    kept: Bools
    speech: Bools
    states: Ints


def hear(seed: int, clean: Path, sent: Path) -> Heard:
    """Return the three versions of a sentence, given its files in `background-wide` and `background`."""
    recording, over_line = (Recording(partial(load, path), "telephone", lambda: ALL_SPEECH) for path in (clean, sent))
    plain, speed = recording.features, float(np.exp(np.random.default_rng(seed).uniform(-0.12, 0.12)))
    simulated = recording.simulated(Variant(speed, copy=1, seed=seed)).features
    frames, kept = zip(
        at_times(plain, plain.times),
        at_times(over_line.features, plain.times + lag(plain, over_line.features)),
        at_times(simulated, np.round((plain.times + 1.25) / speed - 1.25)),  # A frame's middle is 1.25 steps in.
        strict=True,
    )
    return Heard(np.array(frames, np.float16), np.array(kept), plain.speech, np.full(len(plain.speech), -1))


def at_times(features: Features, times: Ints) -> tuple[Floats, Bools]:
    """Return the frame nearest to each of these times, and whether it is at that very time."""
    rows = np.minimum(np.searchsorted(features.times, times), len(features.times) - 1)
    return features.frames[rows], features.times[rows] == times


def lag(early: Features, late: Features, longest: int = 80) -> int:
    """Return the number of frames by which the same speech starts later in the second recording."""
    first, second = (np.zeros((each.times[-1] + 1 + longest, 4)) for each in (early, late))
    for deltas, each in ((first, early), (second, late)):
        deltas[each.times] = each.frames[:, CEPSTRA : CEPSTRA + 4] * each.speech[:, None]
    correlation = sum(map(correlate, second.T, first.T))
    return int(np.argmax(correlation[len(first) - 1 : len(first) + longest]))


def label(heard: list[Heard], texts: list[Words]) -> None:
    """Train word HMMs on these sentences, and fill in their `states`."""
    said = [(each.frames[0].astype(np.float32), text, each.speech) for each, text in zip(heard, texts, strict=True)]
    hmm = hmms.blank(texts, [int(each.speech.sum()) for each in heard], 6.0, 3 * CEPSTRA)
    for done in range(5):
        sums = (
            hmms.accumulate(hmm, frames, text, None if done else hmms.flat_start(hmm, text, speech), 1.0 * ~speech)
            for frames, text, speech in said
        )
        hmm = hmms.maximise(hmm, sum(sums, next(sums)))
    for each, (frames, text, _) in zip(heard, said, strict=True):
        each.states[:] = hmm.listen(frames).align(text)


def hear_all(bench: Path) -> Heard:
    """Return all the sentences end to end."""
    clean, sent = bench / "background-wide", bench / "background"
    rows, twins = (list(csv.DictReader((each / "all.csv").read_text().splitlines())) for each in (clean, sent))
    heard = [hear(n, clean / row["path"], sent / twins[n]["path"]) for n, row in enumerate(rows)]
    an4 = [n for n, row in enumerate(rows) if row["speaker"].startswith("an4")]
    label([heard[n] for n in an4], [words(rows[n]["text"]) for n in an4])
    frames, kept, speech, states = zip(*heard, strict=True)
    return Heard(np.concatenate(frames, axis=1), np.hstack(kept), np.hstack(speech), np.hstack(states))


def windows(starts: Ints, random: np.random.Generator) -> Ints:
    """Return (windows, 2, LENGTH): the frames that two versions go through from each start.

    Each goes at a tempo of its own. The second has its pieces in another order, so that the network does not come to
    know a sound by the words around it.
    """
    tempo = np.exp(random.normal(0, TEMPO, (len(starts), 2, LENGTH // 4))).repeat(4, axis=2)
    moments = starts[:, None, None] + np.cumsum(STRIDE * tempo, axis=2).astype(np.int64)
    for pair in moments:
        pieces = np.split(pair[1], np.sort(random.integers(LENGTH, size=PIECES - 1)))
        pair[1] = np.concatenate(pieces[::-1])
    return moments


def disturbed(frames: torch.Tensor) -> torch.Tensor:
    """Give each of the (windows, LENGTH, 60) its own random linear change of the cepstra, and add noise."""
    mixing = torch.eye(CEPSTRA) + MIXING * torch.randn(len(frames), CEPSTRA, CEPSTRA)
    mixed = (frames.view(len(frames), -1, CEPSTRA) @ mixing).view(frames.shape)
    mixed[..., :CEPSTRA] += OFFSET * torch.randn(len(frames), 1, CEPSTRA)
    return mixed + JITTER * torch.randn(frames.shape)


def encoded(layers: torch.nn.ModuleList, frames: torch.Tensor) -> torch.Tensor:
    """Return unit vectors for (windows, LENGTH, 60) frames, as `Encoder.encode` does."""
    first, *middle, last = layers
    rows = first(frames).relu()
    for layer, reach in zip(middle, DILATIONS, strict=True):
        padded = functional.pad(rows, (0, 0, reach, reach))
        rows = rows + layer(torch.cat([padded[:, : -2 * reach], rows, padded[:, 2 * reach :]], 2)).relu()
    return functional.normalize(last(rows), dim=2)


def contrast(units: torch.Tensor, moments: Ints, speech: Bools, kept: Bools) -> torch.Tensor:
    """Return the mean cross-entropy of picking each frame's moment among the other version's. All pauses are alike."""
    apart = moments[:, 0, :, None] - moments[:, 1, None]
    alike = np.maximum(np.exp(-0.5 * (apart / NEAR) ** 2), ~speech[:, 0, :, None] & ~speech[:, 1, None])
    wanted = torch.from_numpy(alike * (kept[:, 0, :, None] & kept[:, 1, None])).float()
    logits = units[:, 0] @ units[:, 1].transpose(1, 2) / TEMPERATURE
    losses = (wanted / wanted.sum(axis, keepdim=True).clamp(min=1) * logits.log_softmax(axis) for axis in (1, 2))
    return -sum(losses).sum() / moments.size


def orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """Return the wide matrix with its singular values made 1, but for the smallest. Muon steps along this."""
    squares, directions = torch.linalg.eigh(matrix @ matrix.T)
    return (directions * (squares + 1e-4 * squares[-1]).rsqrt()) @ directions.T @ matrix


def train(heard: Heard, steps: int = STEPS) -> list[Floats]:
    """Return the encoder's matrices, each with its bias as the last row.

    The middle layers learn by Muon (Jordan et al., 2024), and the rest by Adam. PyTorch's own Muon works in bfloat16,
    which many processors take twenty times as long over.
    """
    torch.manual_seed(0)
    random, sizes = np.random.default_rng(0), [(3 * CEPSTRA, WIDTH), *[(3 * WIDTH, WIDTH)] * len(DILATIONS)]
    layers = torch.nn.ModuleList(torch.nn.Linear(*size) for size in [*sizes, (WIDTH, OUTPUTS)])
    head = torch.nn.Linear(OUTPUTS, int(heard.states.max()) + 1)
    momenta = {layer.weight: torch.zeros_like(layer.weight) for layer in layers[1:-1]}
    rest = [each for each in (*layers.parameters(), *head.parameters()) if each not in momenta]
    adam = torch.optim.AdamW(rest, ADAM_RATE, (0.9, 0.99), weight_decay=DECAY, fused=True)
    labelled, others = (np.flatnonzero((heard.states >= 0) == has) for has in (True, False))
    for step in range(steps):
        count = round(AN4_SHARE * WINDOWS)
        starts = np.r_[random.choice(labelled, count), random.choice(others, WINDOWS - count)]
        moments = windows(starts, random) % len(heard.speech)
        versions = np.argsort(random.random((WINDOWS, len(heard.frames))))[:, :2, None]
        frames, kept = torch.from_numpy(heard.frames[versions, moments]).float(), heard.kept[versions, moments]
        units = encoded(layers, disturbed(frames.flatten(0, 1))).unflatten(0, (WINDOWS, 2))
        states = torch.from_numpy(np.where(kept, heard.states[moments], -1))
        misnamed = functional.cross_entropy(head(SHARPNESS * units[states >= 0]), states[states >= 0], reduction="sum")
        loss = contrast(units, moments, heard.speech[moments], kept) + misnamed / moments.size
        loss.backward()
        adam.param_groups[0]["lr"] = ADAM_RATE * (share := min(1 - step / steps, (step + 1) / 50))
        adam.step()
        with torch.no_grad():
            for weight, momentum in momenta.items():
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 0.1), 0.9)
                weight -= MUON_RATE * share * (orthogonal(ahead) + DECAY * weight)
        layers.zero_grad()
        head.zero_grad()
        if step % 250 == 0:
            print(f"Step {step} of {steps}: loss {loss.item():.2f}", flush=True)
    return [torch.cat([layer.weight.T, layer.bias[None]]).detach().numpy() for layer in layers]


def save(matrices: list[Floats], path: Path) -> None:
    safetensors.numpy.save_file({str(n): each.astype(np.float16, "C") for n, each in enumerate(matrices)}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="A folder with the rendered sets background and background-wide.")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    save(train(hear_all(arguments.bench)), arguments.output)


if __name__ == "__main__":
    main()
