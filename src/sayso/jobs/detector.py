"""Setting up a detector of synthetic speech: which way its scores point, and the threshold for a false-alarm rate."""

import math
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import cycle, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sayso import verifier
from sayso.arrays import Floats
from sayso.audio import is_narrow, load
from sayso.checks.synthetic import RATE, Detector, Network, pulled
from sayso.errors import ModelError
from sayso.files import whole
from sayso.recording import Recording, Sound
from sayso.systems.pretrained.hub import sha256_of
from sayso.verifier import Model

# The detectors whose makers are known to pre-emphasise the waveform, by their files' SHA-256.
PREEMPHASIS = {"5f05c29a01ad80c702b32654db87c2aa6e467c11c67b6d47f2fac873f846cae9": 0.97}  # Spectra-AASIST3.

# Policies.
DEFAULT_FALSE_ALARMS = 0.01
FEWEST_PEOPLE = 10  # Who can set a threshold.
WANTED_ALARMS = 10  # Real recordings above the threshold. With so many, the rate is usually right to a factor of 2.
LEAST_SEPARATION = 0.8  # The share of pairs of a real and a synthetic sample that a detector must put in one order.
FEWEST_TRIED = 4  # People whose speech is a better test of a detector than the package's own samples.
SAMPLES = 18  # Of each kind, on which a detector is tried.
_LEVELS = 0.02, 0.04, 0.08  # Their RMS. Both kinds get the same ones, so that loudness cannot tell them apart.


def load_with_detector(path: str | PathLike[str] | None = None) -> Model:
    """Load the model in a file, or with "bundled" the one in the package. The default is the pulled one, if any.

    If a detector has been pulled, the model rejects the speech that it takes for synthetic.
    """
    model = verifier.load(path)
    if check := pulled():
        return replace(model, vetoes=(*model.vetoes, check)).with_id(model.id)
    return model


@dataclass(frozen=True)
class SampleScores:
    """A detector's scores for a few samples of each kind, multiplied by `sign` so that synthetic is higher."""

    sign: int
    real: Floats
    synthetic: Floats


def try_out(network: Network, real: Sequence[Recording], synthetic: Sequence[Recording]) -> SampleScores:
    """Find which way a network's scores point. Raises ModelError if it cannot tell the two kinds apart.

    The package's own samples stand in for a kind of which none is given.
    """
    real, synthetic = real or _bundled("real"), synthetic or _bundled("demo")
    # Or a network that hears only the bandwidth would seem to work.
    narrow = any(is_narrow(each.audio(RATE)) for each in [*real[:SAMPLES], *synthetic[:SAMPLES]])
    real_odds, synthetic_odds = (
        np.array([network.log_odds(each) for each in _at_set_levels(kind, narrow)]) for kind in (real, synthetic)
    )
    ordered = (1 + np.sign(synthetic_odds[:, None] - real_odds).mean()) / 2
    if max(ordered, 1 - ordered) < LEAST_SEPARATION:
        raise ModelError(
            f"{network.path.name} cannot tell real from synthetic speech: it puts {max(ordered, 1 - ordered):.0%} of "
            f"pairs of samples in one order, and must reach {LEAST_SEPARATION:.0%}. Check whether its makers prepare "
            "the waveform (--preemphasis, --standardise), or try it on your own speech (--real, --synthetic)"
        )
    sign = 1 if ordered > 0.5 else -1
    return SampleScores(sign, sign * real_odds, sign * synthetic_odds)


def _bundled(kind: str) -> list[Recording]:
    samples = sorted((files("sayso") / "data" / kind).iterdir(), key=lambda file: file.name)
    return [Recording.of(file.read_bytes()) for file in samples if file.name.endswith(".opus")]


def _at_set_levels(recordings: Sequence[Recording], narrow: bool) -> Iterable[Recording]:
    """Yield SAMPLES recordings at set levels. Those that come round again start a little later."""
    for number, recording in enumerate(islice(cycle(recordings), SAMPLES)):
        audio = load(recording.audio(RATE), 8000 if narrow else RATE)
        samples = np.roll(audio.samples, -(number // len(recordings)) * audio.rate // 7)
        level = _LEVELS[number * len(_LEVELS) // SAMPLES]
        yield Recording.of((samples * np.float32(level / max(samples.std(), 1e-6)), audio.rate))


def sample_of(speech: Iterable[tuple[str, Sound]]) -> list[Recording]:
    """Return one usable recording each of a few people, or none if there are too few people to try a detector on."""
    chosen: dict[str, Recording] = {}
    for person, sound in speech:
        if person not in chosen and not (recording := Recording.of(sound)).quality.problem_as_test:
            chosen[person] = recording
        if len(chosen) == SAMPLES:
            break
    return list(chosen.values()) if len(chosen) >= FEWEST_TRIED else []


def real_scores(
    network: Network,
    sign: int,
    speech: Iterable[tuple[str, Sound]],
    false_alarms: float,
    progress: Callable[[Iterable[Any], str, int], Iterable[Any]],
) -> dict[str, list[float]]:
    """Return each person's scores, for no more of their recordings than this rate calls for."""
    from sayso.runtime.runner import Threads  # Not at the top, since every command imports this module.

    def score(said: tuple[str, Sound]) -> tuple[str, float | None]:
        person, sound = said
        recording = Recording.of(sound)
        return person, None if recording.quality.problem_as_test else sign * network.log_odds(recording)

    wanted = WANTED_ALARMS * fewest_recordings(false_alarms)
    scored = progress(Threads().map(score, speech), "Scoring real speech", wanted)
    usable = ((person, value) for person, value in scored if value is not None)
    scores: dict[str, list[float]] = {}
    for person, value in islice(usable, wanted):
        scores.setdefault(person, []).append(value)
    return scores


def is_enough(recordings: int, people: int, false_alarms: float) -> bool:
    """Return whether so much real speech can set a threshold for this rate."""
    return people >= FEWEST_PEOPLE and recordings >= fewest_recordings(false_alarms)


def fewest_recordings(false_alarms: float) -> int:
    """Return how many real recordings it takes to set a threshold for this rate."""
    return math.ceil(1 / false_alarms - 1e-9)


def threshold_for(scores: Floats, false_alarms: float) -> float:
    """Return the threshold that a new real recording exceeds with a chance of at most `false_alarms`.

    A new score is as likely to fall in any of the n + 1 gaps among n others, so it exceeds the k-th highest with a
    chance of k / (n + 1).
    """
    return float(np.sort(scores)[-math.floor(false_alarms * (len(scores) + 1) + 1e-9)])


def install(detector: Detector, network: Path, folder: Path) -> None:
    """Put a detector in its folder. The settings are written last, so a failure leaves the earlier one working."""
    kept = folder / detector.file
    if not kept.exists() or sha256_of(kept) != detector.sha256:
        with network.open("rb") as source, whole(kept, "wb") as copy:
            shutil.copyfileobj(source, copy)
    detector.save(folder)
    for earlier in set(folder.glob(f"detector-{'[0-9a-f]' * 16}.onnx")) - {kept}:
        earlier.unlink()
