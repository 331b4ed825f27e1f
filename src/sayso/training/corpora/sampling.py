"""Which recordings, voices and simulated sessions a fit sees. Every sample is bounded, however long the list."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sayso.frontend.pitch import HIGH_VOICE_HZ
from sayso.runtime.shards import grouped, in_turns, spread
from sayso.training.corpora.corpus import Item

VOICES = 240  # Speakers are perturbed until there are about this many voices, within 2 to 7 for each.
PERTURBED_RECORDINGS = 220
LOWEST_HZ, HIGHEST_HZ, CHILD_HZ = 88, 270, 320
SPEEDS = 0.88, 1.14
FORMANT_SHARE = 0.3  # Across adults, formants rise as about this power of the pitch.
GOLDEN = 0.618  # Staggers the speakers, so that no two are perturbed at the same pitches.


def sample(items: Sequence[Item], most: int) -> list[Item]:
    """Return up to `most` recordings, shared evenly among speakers, in the list's order.

    Each speaker's come three at a time from each session in turn, so that enrolments and other sessions both remain.
    """
    people = spread(list(grouped(items, lambda item: item.speaker).values()), most // 4)
    chosen = set(in_turns(map(_across_sessions, people))[:most])
    return [item for item in items if item in chosen]


def _across_sessions(items: list[Item]) -> list[Item]:
    sessions = grouped(items, lambda item: item.session).values()
    threes = in_turns([session[n : n + 3] for n in range(0, len(session), 3)] for session in sessions)
    return [item for three in threes for item in three]


def with_voices(items: Sequence[Item]) -> list[Item]:
    """Return the recordings, and some of each speaker's perturbed in pitch and speed to make other voices.

    A short list thereby holds the kinds of voice that its own speakers lack.
    """
    people = grouped(items, lambda item: item.speaker)
    count = int(np.clip(round(VOICES / len(people)) - 1, 2, 7))
    each = int(np.clip(PERTURBED_RECORDINGS // (len(people) * count), 1, 3))
    perturbed: dict[Item, list[Item]] = {item: [] for item in items}
    for number, own in enumerate(people.values()):
        best, places = _longest_first(own)[: 3 * each], (np.arange(count) + number * GOLDEN % 1) / count
        for turn, hertz in enumerate(LOWEST_HZ * (HIGHEST_HZ / LOWEST_HZ) ** places):
            speed, pitch = _perturbation(own, hertz)
            for item in dict.fromkeys(
                best[(turn + n) % len(best)] for n in range(each if abs(speed - 1) > 0.03 else 0)
            ):
                perturbed[item].append(replace(item, speed=speed, pitch=pitch))
    return [each for item in items for each in (item, *perturbed[item])]


def varied(items: Sequence[Item], seed: int) -> list[Item]:
    """Return five variants of each recording: two at its own speed, one slower, one faster and one at a new pitch.

    Half are in simulated sessions. The new pitch takes a low voice high, up to a child's, and a high voice low.
    """
    perturbations = {}
    for number, (speaker, own) in enumerate(grouped(items, lambda item: item.speaker).items()):
        low, high = (LOWEST_HZ, 140) if pitch_of(own) > HIGH_VOICE_HZ else (HIGH_VOICE_HZ, CHILD_HZ)
        perturbations[speaker] = _perturbation(own, low * (high / low) ** (number * GOLDEN % 1))
    variants = []
    for place, item in enumerate(items):
        (slower, faster), (speed, pitch), turn = SPEEDS, perturbations[item.speaker], place % 2
        ways = (1.0, 1.0, 0), (1.0, 1.0, 3), (slower, 1.0, turn), (faster, 1.0, 1 - turn), (speed, pitch, 4 * turn)
        variants += [replace(item, speed=speed, pitch=pitch, copy=copy, seed=seed) for speed, pitch, copy in ways]
    return variants


def sessions_for(items: Sequence[Item], count: int, seed: int) -> list[Item]:
    """Return about `count` simulated sessions, shared evenly among the items."""
    each = int(np.clip(round(count / len(items)), 1, 8))
    return [replace(item, copy=copy + 1, seed=seed) for item in spread(items, count) for copy in range(each)]


def cohort_of(items: Sequence[Item], size: int) -> list[Item]:
    """Return up to `size` items of as many voices as possible, the longest first, spread over the range of pitch."""
    voices = sorted(grouped(items, lambda item: item.voice).values(), key=lambda own: pitch_of(own))
    return in_turns(_longest_first(own) for own in spread(voices, size))[:size]


def pitch_of(items: Sequence[Item]) -> float:
    return float(np.median([item.quality.pitch_hz * item.speed * item.pitch for item in items]))


def _perturbation(own: Sequence[Item], hertz: float) -> tuple[float, float]:
    """Return the speed and further change of pitch that take a speaker to this pitch, with formants to match."""
    speed = round(float(np.clip(hertz / pitch_of(own), 0.4, 2.6) ** FORMANT_SHARE), 3)
    return speed, round(speed ** (1 / FORMANT_SHARE - 1), 3)


def _longest_first(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda item: (-len(set(item.words)), -min(item.quality.speech_seconds, 4)))
