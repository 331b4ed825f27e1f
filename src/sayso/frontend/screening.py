"""What in a recording is not speech: the stretches to leave out, and the degradations that cannot be."""

from dataclasses import dataclass, field, replace

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.audio import Audio
from sayso.frontend import detector
from sayso.frontend.degradations import Degradations
from sayso.frontend.detector import Detection
from sayso.frontend.speech import RISE_DB, percentile, smooth, widen

FRAME_SECONDS = detector.HOP / detector.RATE
NEAR = 10  # Frames on each side of speech in which a breath or a weak consonant may lie.
FEWEST_SPEECH = 10  # Frames. Fewer are taken for the detector's own slips.
FEWEST_FRAMES = 2  # Of another sound, before anything is left out.
EDGE = 2  # Frames left out on each side of it, unless they are quiet.
LOUD_DB = 20  # A sound of no known kind is left out if it comes this near the speech's level.
UNDER = 0.3  # With another sound in this share of the speech, it lies under it and not just beside it.
MASKING_DB = -26, -11
FULL_DB = 41  # The detector's level for a sound whose RMS is its peak.
STEP = 20  # Samples in which a dropout's edges are placed.
DROPOUT_STEPS = 3, 60
DROPOUT_DB = 30  # The least fall within two steps. Voices and rooms die away far more slowly.


@dataclass(frozen=True)
class Screening:
    """left_out: (stretches, 2), the start and end of each in seconds.

    voiced, level_db, talker: for each of the detector's frames, whether it holds a voice, its level against full scale,
        and its `Detection.talker`. They are what `turns` needs.
    """

    left_out: Floats
    degradations: Degradations
    voiced: Bools = field(default_factory=lambda: np.zeros(1, bool))
    level_db: Floats = field(default_factory=lambda: np.zeros(1))
    talker: Floats = field(default_factory=lambda: np.zeros((1, 0)))


ALL_SPEECH = Screening(np.empty((0, 2)), Degradations())


def screen(audio: Audio) -> Screening:
    """Find what is not speech, in audio at the detector's rate. If there is no speech at all, nothing is left out."""
    found = detector.detect(audio.samples)
    if (speech := speech_frames(found)).sum() < FEWEST_SPEECH:
        loudest = found.level_db > found.level_db.max() - LOUD_DB
        degradations = Degradations(no_speech=1.0, intrusion=float(found.intrusion[loudest].mean()))
        return replace(ALL_SPEECH, degradations=degradations)
    heard = dict(zip(detector.DEGRADATIONS, found.degradations[speech].mean(axis=0).tolist(), strict=True))
    heard["intrusion"] = float(found.intrusion[speech].mean())
    heard["masking"] = masking(found, speech) if heard["intrusion"] > UNDER else 0.0
    degradations = Degradations(**heard, shape=tuple(found.shape[speech].mean(axis=0).round(2).tolist()))
    lost = dropouts(audio.samples)
    beside = (lost // detector.HOP + [-1, 1]).astype(np.intp)
    lost = lost[speech.take(beside, mode="clip").all(axis=1)]  # Those within the speech.
    left_out = np.concatenate([FRAME_SECONDS * intrusions(found, speech), lost / detector.RATE])
    level_db = found.level_db + np.float32(20 * np.log10(np.abs(audio.samples - audio.samples.mean()).max()) - FULL_DB)
    return Screening(left_out, degradations, speech, level_db, found.talker.astype(np.float16))


def cut(audio: Audio, stretches: Floats) -> Audio:
    """Return the audio less these stretches, which are in seconds and may overlap. One sample always remains."""
    if not len(stretches):
        return audio
    kept = np.ones(len(audio.samples), bool)
    for start, end in np.rint(np.maximum(stretches, 0) * audio.rate).astype(np.int64):
        kept[start:end] = False
    return replace(audio, samples=audio.samples[kept] if kept.any() else audio.samples[:1])


def speech_frames(found: Detection) -> Bools:
    """Mark the runs of likely speech that are certain somewhere, which a note that sounds like a vowel never is."""
    chance = smooth(found.speech, 3)
    likely = chance > np.where(found.intrusion > 0.5, 0.6, 0.4)
    runs = np.cumsum(~likely)
    sure = np.bincount(runs, likely & (chance > 0.85))
    return likely & (sure[runs] >= 2)


def intrusions(found: Detection, speech: Bools) -> Ints:
    """Return the (first, one past last) frames of each stretch of another sound that is to be left out.

    Pauses stay, so that a clean recording is unchanged. One with another sound in it loses that from end to end.
    """
    level = found.level_db
    speech_db = percentile(level[speech], 80)
    near = widen(speech, NEAR)
    floor = max(percentile(level[near], 5) + RISE_DB, speech_db - 2 * LOUD_DB)
    stray = ~near & (level > speech_db - LOUD_DB)
    marked = (
        ~speech
        & (smooth(found.speech, 3) < np.where(found.intrusion > 0.9, 0.6, 0.3))
        & (level > floor)
        & ((found.intrusion > 0.5) | stray)
    )
    if np.count_nonzero(marked) < FEWEST_FRAMES:
        return np.empty((0, 2), np.int64)
    edges, stretches = widen(marked, EDGE) & (level > floor), []
    for start, end in runs_of(~speech):
        if marked[start:end].sum() >= FEWEST_FRAMES:
            first, last = start + np.flatnonzero(edges[start:end])[[0, -1]]
            stretches.append((first, last + 1 + (last + 1 == len(speech))))  # The last samples may make no frame.
    return np.array(stretches, np.int64).reshape(-1, 2)


def masking(found: Detection, speech: Bools) -> float:
    """Return another sound's level in the pauses, as 0 to 1 over MASKING_DB. A steady one counts as noise, and is 0."""
    levels = found.level_db[widen(speech, 2 * NEAR) & ~speech & (found.intrusion > 0.5)]
    if len(levels) < NEAR or percentile(levels, 80) - percentile(levels, 20) < RISE_DB:
        return 0.0
    return float(np.interp(percentile(levels, 70) - percentile(found.level_db[speech], 80), MASKING_DB, (0, 1)))


def dropouts(samples: Floats) -> Ints:
    """Return the (start, end) samples of each gap where the sound stops dead, as when a packet is lost."""
    steps = samples[: len(samples) // STEP * STEP].reshape(-1, STEP)
    ones = np.ones(STEP, samples.dtype)
    power = np.square(steps) @ ones - (steps @ ones) ** 2 / STEP
    depth = 10 ** (-DROPOUT_DB / 10)
    runs = runs_of(power <= 0.02 * depth * power.mean())
    lengths = runs[:, 1] - runs[:, 0]
    inside = (runs[:, 0] >= 2) & (runs[:, 1] < len(power) - 1)
    start, end = runs[inside & (lengths >= DROPOUT_STEPS[0]) & (lengths <= DROPOUT_STEPS[1])].T
    sudden = np.minimum(power[start - 2], power[end + 1]) > 0.02 * power.mean()
    return STEP * np.column_stack([start - 1, end + 1])[sudden]


def runs_of(marked: Bools) -> Ints:
    """Return the (first, one past last) frames of each run of marked frames."""
    edged = np.zeros(len(marked) + 2, bool)
    edged[1:-1] = marked
    return (edged[1:] != edged[:-1]).nonzero()[0].reshape(-1, 2)
