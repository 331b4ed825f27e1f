"""Speech detection by level."""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Bools, Floats

RANGE_DB = 40  # Anything this far below the speech is silence, however quiet the line.
RISE_DB = 4  # Steady noise never rises this far above its floor.


@dataclass(frozen=True)
class Activity:
    """Which frames are speech, and the levels of the speech and of the noise under it."""

    speech: Bools
    speech_db: float
    noise_db: float


def detect(level_db: Floats) -> Activity:
    """Mark the frames that stand clear of the noise floor.

    The speech level comes from the frames above the floor alone, so long silences around the speech do not move it.
    The floor comes from the frames near the speech, so padding with digital silence does not move that.
    """
    level = smooth(level_db, 3)
    loud = level[level > percentile(level, 5) + RISE_DB]
    if not len(loud):
        return Activity(np.zeros(len(level), bool), float(level.max()), percentile(level, 50))
    loud = loud[loud > np.sort(loud)[-min(30, len(loud))] - RANGE_DB / 2]
    speech_db = percentile(loud, 80)
    near = level[widen(level > speech_db - RISE_DB * 3, 50) & (level > speech_db - 2 * RANGE_DB)]
    noise_db = percentile(near, 8)
    speech = level > max(noise_db + max(RISE_DB, 0.2 * (speech_db - noise_db)), speech_db - RANGE_DB)
    return Activity(widen(smooth(speech.astype(np.float32), 5) > 0.5, 2), speech_db, noise_db)


def percentile(values: Floats, percent: float) -> float:
    """Return what `np.percentile` would, in a tenth of the time on a recording's few hundred frames."""
    ordered = np.sort(values)
    below, share = divmod((len(values) - 1) * percent / 100, 1)
    low, high = float(ordered[int(below)]), float(ordered[int(below) + (share > 0)])
    return low + share * (high - low)


def smooth(values: Floats, width: int) -> Floats:
    """Return a moving average over an odd number of frames."""
    return np.correlate(padded(values, width // 2), np.full(width, 1 / width))


def padded(values: Floats, count: int) -> Floats:
    """Return the values with each end repeated `count` times."""
    result = np.empty(len(values) + 2 * count, values.dtype)
    result[:count], result[count : count + len(values)], result[count + len(values) :] = values[0], values, values[-1]
    return result


def widen(marked: Bools, frames: int) -> Bools:
    """Mark also the frames within `frames` of a marked one."""
    counts = np.zeros(len(marked) + 2 * frames + 1, np.int32)
    counts[frames + 1 : frames + 1 + len(marked)] = marked
    counts = counts.cumsum()
    return counts[2 * frames + 1 :] > counts[: len(marked)]
