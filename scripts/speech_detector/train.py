"""Train the speech detector from the benchmark's training sets and from sounds made here.

    apt-get install fluidsynth fluid-soundfont-gm
    uv run --with torch,mido python scripts/speech_detector/train.py BENCH WORK

WORK keeps the music, the examples and each epoch's weights, so a run resumes. It hears no recorded music or signals:
those are left for `benchmarks/robustness.py`.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import safetensors.numpy
import sounds
import torch
from threadpoolctl import threadpool_limits
from torch.nn import functional

import examples
from sayso.audio import load
from sayso.frontend.detector import DEGRADATIONS, DILATIONS, RATE, shape_of
from sayso.lists import read_development

PIECES, SHARDS, GROUPS = 1200, 40, 60
GROUP = 8  # Speakers who share a setting.
CHANNELS, TALKER, EPOCHS, BATCH = 80, 24, 14, 4  # A batch is counted in groups.
SETTLED = 9  # From this epoch normalisation is fixed, since a batch's few settings show in its statistics.
DATA = Path(__file__).parents[2] / "src/sayso/data"

people: list[list[np.ndarray]] = []
music = np.empty(0)


class Network(torch.nn.Module):
    """`detector.run`, with batch normalisation that `layers` folds away."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        sizes = [inputs] + [CHANNELS] * (len(DILATIONS) - 1)
        self.hidden = torch.nn.ModuleList(torch.nn.Linear(3 * size, CHANNELS) for size in sizes)
        self.norms = torch.nn.ModuleList(torch.nn.BatchNorm1d(CHANNELS) for _ in sizes)
        self.output = torch.nn.Linear(CHANNELS, 2 + len(DEGRADATIONS) + TALKER)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        for depth, (layer, norm, reach) in enumerate(zip(self.hidden, self.norms, DILATIONS, strict=True)):
            padded = functional.pad(rows, (0, 0, reach, reach))
            heard = torch.cat([padded[:, : -2 * reach], rows, padded[:, 2 * reach :]], 2)
            heard = norm(layer(heard.flatten(0, 1))).relu().unflatten(0, rows.shape[:2])
            rows = heard + rows if depth else heard
        return self.output(rows)

    def layers(self) -> list[np.ndarray]:
        folded = map(torch.nn.utils.fuse_linear_bn_eval, self.eval().hidden, self.norms)
        return [torch.vstack([each.weight.T, each.bias]).detach().half().numpy() for each in [*folded, self.output]]


def loss(outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross-entropy for the labels, and for telling which example's start goes with which example's end."""
    logits, talker, known = outputs[..., : labels.shape[2]], outputs[..., labels.shape[2] :], labels >= 0
    errors = functional.binary_cross_entropy_with_logits(logits, labels.clamp(0), reduction="none")
    errors = (errors * known).sum((0, 1)) / known.sum((0, 1)).clamp(1)
    spoken = labels[..., 0]
    usable, place = spoken.sum(1) > 60, spoken.cumsum(1) - spoken.sum(1, keepdim=True) / 2
    start, end = (
        functional.normalize((talker * (spoken * side)[..., None]).sum(1)[usable]) for side in (place < -5, place > 5)
    )
    matching = functional.cross_entropy(12 * start @ end.T, torch.arange(len(start)))
    return torch.stack([2 * errors[0], errors[1], 0.3 * errors[2:].sum(), 0.25 * matching])


def read_people(bench: Path) -> list[list[np.ndarray]]:
    found = defaultdict(list)
    for name in ("background-wide", "en-digits"):
        for recording in read_development(bench / name / "all.csv"):
            found[name, recording.speaker, recording.session].append(load(recording.clip, 2 * RATE).samples)
    return list(found.values())


def make_shard(seed: int) -> np.ndarray:
    """(groups, GROUP, frames, inputs and labels)."""
    random, groups = np.random.default_rng(seed), []
    for _ in range(GROUPS):
        setting = examples.draw_setting(random)
        chosen = random.choice(len(people), GROUP, replace=False)
        groups.append([np.hstack(examples.example(people[n], music, setting, random)) for n in chosen])
    return np.array(groups)


def usual_shape(groups: np.ndarray) -> np.ndarray:
    """The mean over frames of speech with no other sound and no degradation."""
    rows = groups[::4].reshape(-1, groups.shape[-1])
    plain = (rows[:, -2 - len(DEGRADATIONS) :] == [1, 0, *[0] * len(DEGRADATIONS)]).all(axis=1)
    return shape_of(rows[plain].mean(axis=0, dtype=np.float64, keepdims=True))[0].astype(np.float16)


def kept(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    if not path.exists():
        np.save(path, make())
    return np.load(path)


def fit(groups: np.ndarray, checkpoint: Path) -> Network:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    inputs, steps = groups.shape[-1] - 2 - len(DEGRADATIONS), len(groups) // BATCH
    network = Network(inputs)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, EPOCHS * steps, pct_start=0.1)
    parts = network, optimiser, schedule
    for part, state in zip(parts, torch.load(checkpoint) if checkpoint.exists() else (), strict=False):
        part.load_state_dict(state)
    for epoch in range(schedule.last_epoch // steps, EPOCHS):
        network.train(epoch < SETTLED)
        total = torch.zeros(4)
        for chosen in np.random.default_rng(epoch).permutation(len(groups)).reshape(steps, BATCH):
            batch = torch.from_numpy(groups[chosen]).flatten(0, 1).float()
            with torch.autocast("cpu", torch.bfloat16):
                outputs = network(batch[..., :inputs].bfloat16())
            losses = loss(outputs.float(), batch[..., inputs:])
            optimiser.zero_grad()
            losses.sum().backward()
            optimiser.step()
            schedule.step()
            total += losses.detach()
        print(
            f"epoch {epoch + 1}: speech, intrusion, degradation, talker {(total / steps).numpy().round(3)}", flush=True
        )
        torch.save([part.state_dict() for part in parts], checkpoint)
    return network


def main() -> None:
    global people, music
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sound-font", type=Path, default=Path("/usr/share/sounds/sf2/FluidR3_GM.sf2"))
    parser.add_argument("-o", "--output", type=Path, default=DATA / "detector.safetensors")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)

    def in_parallel(make: Callable[..., np.ndarray], calls: list[tuple]) -> np.ndarray:
        with threadpool_limits(1), Pool() as pool:
            return np.concatenate(pool.starmap(make, calls, 1))

    concerts = [(PIECES // 4, arguments.sound_font, np.random.default_rng(seed)) for seed in range(4)]
    music = kept(arguments.work / "music.npy", lambda: in_parallel(sounds.music, concerts))
    people = read_people(arguments.bench)
    groups = kept(arguments.work / "examples.npy", lambda: in_parallel(make_shard, [(n,) for n in range(SHARDS)]))
    layers = fit(groups, arguments.work / "checkpoint.pt").layers()
    tensors = {str(place): each for place, each in enumerate([usual_shape(groups), *layers])}
    safetensors.numpy.save_file(tensors, arguments.output)


if __name__ == "__main__":
    main()
