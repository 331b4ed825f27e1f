"""Two people on one track, made from recordings of each alone: taking turns, or one as the other's echo."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import butter, fftconvolve, sosfilt

from sayso.audio import load
from sayso.frontend.turns import active_level

RATE = 8000
TURN_SECONDS = 1, 8
GAP_SECONDS = 0.0, 0.6  # Between turns.
UNEQUAL_DB = 6  # The most by which two people's levels differ, when they do.
ECHO_DB = -35, -15

Row = dict[str, str]


@dataclass(frozen=True)
class Mix:
    """is_agent: for each sample, whether it lies in a turn of the agent's."""

    samples: np.ndarray
    is_agent: np.ndarray


def rows_by(path: Path, column: str) -> dict[str, list[Row]]:
    """Return a list's rows by their value in one column, with paths that can be opened."""
    groups = defaultdict(list)
    for row in csv.DictReader(path.read_text().splitlines()):
        groups[row[column]].append(row | {"path": str(path.parent / row["path"])})
    return dict(groups)


def joined(rows: Sequence[Row]) -> np.ndarray:
    return np.concatenate([load(row["path"], RATE).samples for row in rows])


def beside(samples: np.ndarray, other: np.ndarray, decibels: float) -> np.ndarray:
    """Return the samples at so many decibels above the other's level."""
    return samples * np.float32(10 ** ((decibels + active_level(other) - active_level(samples)) / 20))


def taking_turns(caller: np.ndarray, agent: np.ndarray, random: np.random.Generator, agent_first: bool) -> Mix:
    """Alternate until the caller has said everything. A turn ends wherever its time is up, even within a word."""
    parts, labels, said, is_agent = [], [], [0, 0], agent_first
    while said[0] < len(caller):
        length = int(RATE * random.uniform(*TURN_SECONDS))
        turn = (caller, agent)[is_agent][said[is_agent] :][:length]
        parts.append(np.pad(turn, (0, int(RATE * random.uniform(*GAP_SECONDS)))) if len(turn) else turn)
        labels.append(np.full(len(parts[-1]), is_agent))
        said[is_agent] += length
        is_agent = not is_agent
    return Mix(np.concatenate(parts), np.concatenate(labels))


def mono(caller: np.ndarray, agent: np.ndarray, random: np.random.Generator) -> Mix:
    """Return a recording of both sides of a call. Half have equal levels."""
    decibels = random.uniform(-UNEQUAL_DB, UNEQUAL_DB) * random.integers(2)
    return taking_turns(caller, beside(agent, caller, decibels), random, agent_first=random.random() < 0.7)


def echo_of(agent: np.ndarray, caller: np.ndarray, decibels: float, random: np.random.Generator) -> np.ndarray:
    """Return the agent as they come back on the caller's track: late, through a small loudspeaker and a room."""
    band = butter(2, [random.uniform(200, 500), random.uniform(2200, 3400)], "bandpass", fs=RATE, output="sos")
    tail = random.standard_normal(RATE // 8) * np.exp(-np.arange(RATE // 8) / (RATE * random.uniform(0.005, 0.03)))
    response = np.r_[np.zeros(int(RATE * random.uniform(0.03, 0.3))), 1, 0.5 * tail / np.linalg.norm(tail)]
    return beside(fftconvolve(sosfilt(band, agent), response).astype(np.float32), caller, decibels)


def with_echo(caller: np.ndarray, agent: np.ndarray, where: str, decibels: float, random: np.random.Generator) -> Mix:
    """Return the caller's track with the agent's echo `before`, `between` or `after` what the caller says."""
    echo = echo_of(agent, caller, decibels, random)
    if where == "between":
        return taking_turns(caller, echo, random, agent_first=False)
    order = 1 if where == "before" else -1
    labels = [np.ones(len(echo), bool), np.zeros(len(caller), bool)]
    return Mix(np.concatenate([echo, caller][::order]), np.concatenate(labels[::order]))
