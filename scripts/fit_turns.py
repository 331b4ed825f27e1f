"""Fit the model of the features by which a recording's speech is divided between speakers.

    python -m scripts.fit_turns BENCH

It learns from the training set `background`. Each session is one person over one line, and two sessions of like voices
over like lines, taking turns, are a conversation. It takes about a minute.
"""

import argparse
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy.linalg import block_diag, eigh
from scipy.optimize import minimize

from benchmarks.conversations import RATE, TURN_SECONDS, joined, mono, rows_by
from sayso.diarisation import policy
from sayso.frontend.turns import TurnModel, Windows
from sayso.recording import Recording

RANK = 32  # Along further axes, people differ by far less than one person's seconds do.
MOST_SENTENCES = 5
CONVERSATIONS = 500
OUTPUT = Path(__file__).parents[1] / "src/sayso/data/turns.safetensors"


def audible(samples: np.ndarray) -> Windows:
    windows = Recording.of((samples, RATE)).windows
    if not len(windows):
        return windows
    return windows[windows.level_db > windows.loudest(policy.LEAST_VOICE) - policy.INAUDIBLE_DB]


def examples(bench: Path) -> tuple[list[Windows], list[Windows]]:
    """Return the windows of recordings of one person, and of two."""
    sessions = [own for own in rows_by(bench / "background/all.csv", "session").values() if len(own) > 1]
    random, alike, two = np.random.default_rng(0), defaultdict(list), []

    def kind(own: list[dict[str, str]]) -> tuple[str, ...]:
        return own[0]["speaker"].split("-")[0], own[0]["gender"], own[0]["line"]

    def some_of(own: list[dict[str, str]]) -> np.ndarray:
        return joined(own[: random.integers(1, MOST_SENTENCES + 1)])

    for own in sessions:
        alike[kind(own)].append(own)
    for n in random.permutation(len(sessions))[:CONVERSATIONS]:
        others = [own for own in alike[kind(sessions[n])] if own[0]["speaker"] != sessions[n][0]["speaker"]]
        two.append(audible(mono(some_of(sessions[n]), some_of(others[random.integers(len(others))]), random).samples))
    return [each for own in sessions if len(each := audible(joined(own[:MOST_SENTENCES]))) > 1], two


def covariances(sessions: list[Windows]) -> TurnModel:
    """Estimate the covariances within and between sessions by their moments, and diagonalise the two together."""
    rows = [np.column_stack([each.features, each.level_db]) for each in sessions]
    means = np.array([np.average(own, 0, each.seconds) for own, each in zip(rows, sessions, strict=True)])
    residuals = np.vstack(
        [(own - mean) * np.sqrt(each.seconds)[:, None] for own, mean, each in zip(rows, means, sessions, strict=True)]
    )
    within = residuals.T @ residuals / (len(residuals) - len(sessions))
    between = np.cov(means.T) - within * np.mean([1 / each.total for each in sessions])
    variances, axes = eigh(between[:-1, :-1], within[:-1, :-1])
    # The level is an axis of its own, along which two voices may be as far apart as a caller and an echo.
    projection = block_diag(axes[:, ::-1][:, :RANK], 1 / np.sqrt(within[-1, -1]))
    variances = np.append(variances[::-1][:RANK], policy.FAINT_DB**2 / within[-1, -1])
    per_turn = np.mean(TURN_SECONDS) / np.mean(np.concatenate([each.seconds for each in sessions]))
    mean = np.append(means.mean(axis=0)[:-1], 0)
    return TurnModel(mean, projection, variances, np.log([per_turn - 1]), np.empty(0), np.empty(0))


def calibrated(model: TurnModel, one: list[Windows], two: list[Windows]) -> TurnModel:
    """Fit the weights by logistic regression, with each kind of recording given half of the weight."""

    def terms(recordings: list[Windows]) -> np.ndarray:
        splits = ((each, model.split(each, policy.LEAST_VOICE)) for each in recordings)
        return np.array([model.terms(each, first) for each, first in splits if first is not None])

    random = np.random.default_rng(0)
    beginnings = [each[np.arange(len(each)) <= random.integers(1, len(each))] for each in one]  # As short as a login.
    alone, mixed = terms(one + beginnings), terms(two)

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, alone @ weights).mean() + np.logaddexp(0, -mixed @ weights).mean()

    weights = minimize(loss, np.zeros(alone.shape[1])).x
    return replace(model, weights=weights, usual=np.percentile(alone @ weights, range(101)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    one, two = examples(arguments.bench)
    model = calibrated(covariances(one), one, two)
    tensors = {name: np.ascontiguousarray(values, np.float32) for name, values in asdict(model).items()}
    safetensors.numpy.save_file(tensors, arguments.output)
    print(f"{len(one)} sessions and {len(two)} conversations gave the weights {model.weights.round(2)}.")
    print("One person's log odds at the 70th, 90th and 99th percentiles:", model.usual[[70, 90, 99]].round(1))


if __name__ == "__main__":
    main()
