"""The check for cloned and other synthetic speech, by a pretrained detector that `sayso pull --detector` set up."""

import json
import math
import os
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from sayso.arrays import Floats
from sayso.checks.protocol import Batch, Evidence
from sayso.errors import CheckError, ModelError
from sayso.files import whole
from sayso.frontend.cepstra import FRAMES_PER_SECOND
from sayso.recording import Recording
from sayso.systems.pretrained.hub import one_line, start_session

SYNTHETIC = "synthetic"  # The reason for a rejection, and the name of the score.
SETTING, OFF = "SAYSO_DETECTOR", "none"
SETTINGS_FILE = "detector.json"
RATE = 16000
USUAL_WINDOW = 64600  # Samples. Published detectors are trained on this many, which is about four seconds.
FIXED_WINDOWS = range(RATE // 2, 30 * RATE + 1)

# Policies.
MOST_WINDOWS = 4  # Of a long recording, which bounds the cost. They are the ones with the most speech.
ALARMS_IN_A_ROW = 2  # What it takes to withdraw a call's accept, since a long call gives many chances of a false one.

_STARTING = threading.Lock()
_RUNNING = threading.Semaphore(os.cpu_count() or 1)  # More at once would only take memory.


@dataclass(frozen=True, eq=False)
class Network:
    """An ONNX file that takes a waveform and gives one or two logits. It can be shared between threads.

    preemphasis, standardise: how its makers prepare the waveform.
    """

    path: Path
    preemphasis: float = 0.0
    standardise: bool = False

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Network, (self.path, self.preemphasis, self.standardise)

    def start(self) -> Any:
        """Return the runtime's session, which is made on first use. Raises ModelError for a file of another kind."""
        with _STARTING:
            if "session" not in vars(self):
                session = start_session(self.path, self.path.name)
                _check_input(session.get_inputs(), self.path.name)
                vars(self)["session"] = session
            return vars(self)["session"]

    @property
    def fixed_window(self) -> int | None:
        """The number of samples that it must be given, or None if any number will do."""
        length = self.start().get_inputs()[0].shape[-1]
        return length if isinstance(length, int) else None

    def log_odds(self, recording: Recording) -> float:
        """Return the log odds of the network's first class, over the windows of a recording.

        Each window counts by the speech in it, so that silence cannot water a clone down.
        """
        samples, window = recording.speech(RATE).samples, self.fixed_window or USUAL_WINDOW
        starts = np.linspace(0, max(len(samples) - window, 0), math.ceil(len(samples) / window)).astype(int)
        spoken = recording.features.times[recording.features.speech] * (RATE // FRAMES_PER_SECOND)
        weights = 1 + np.searchsorted(spoken, starts + window) - np.searchsorted(spoken, starts)
        chosen = np.argsort(-weights, kind="stable")[:MOST_WINDOWS]
        odds = [self.log_odds_of_window(samples[start : start + window]) for start in starts[chosen]]
        return float(np.average(odds, weights=weights[chosen]))

    def log_odds_of_window(self, samples: Floats) -> float:
        """Return the same for samples at RATE. Too few are repeated, as published detectors were trained to expect."""
        session, name = self.start(), self.path.name
        samples = np.r_[samples[:1], samples[1:] - self.preemphasis * samples[:-1]]
        samples = np.resize(samples, self.fixed_window or max(len(samples), RATE))
        if self.standardise:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        (taken,) = session.get_inputs()
        batch = samples.astype(np.float32).reshape([1] * (len(taken.shape) - 1) + [-1])
        try:
            with _RUNNING:
                outputs = session.run(None, {taken.name: batch})
        except Exception as error:  # The runtime's errors have no narrower class in common.
            raise ModelError(f"{name} fails on {len(samples):,} samples: {one_line(error)}") from error
        # Some detectors give an embedding or a class's number as well.
        numbers = [each.ravel() for each in outputs if isinstance(each, np.ndarray) and each.dtype.kind == "f"]
        logits = next((each for each in numbers if len(each) in (1, 2)), None)
        if logits is None or not np.isfinite(logits).all():
            raise ModelError(f"{name} does not give one or two finite logits for a waveform")
        return float(logits[0]) - float(logits[1:].sum())


def _check_input(inputs: list[Any], name: str) -> None:
    shape = inputs[0].shape if len(inputs) == 1 else []
    is_mono = 1 <= len(shape) <= 3 and all(size == 1 or not isinstance(size, int) for size in shape[:-1])
    if not is_mono or (isinstance(shape[-1], int) and shape[-1] not in FIXED_WINDOWS):
        raise ModelError(f"{name} is not a detector that Sayso can run: its one input must be a waveform at 16 kHz")


@dataclass(frozen=True)
class Detector:
    """What `pull` found out about a detector, as its folder's settings file has it.

    source: the name that it was pulled by. since: when it began to screen, in seconds from 1970.
    sign: 1 if the network's first class is synthetic speech, and -1 if it is real speech.
    threshold: the score above which a recording is refused. false_alarms: the rate that the operator asked for.
    recordings, people: the real speech that set the threshold, or 0 if it is the detector's own even odds.
    """

    source: str
    sha256: str
    since: float
    preemphasis: float
    standardise: bool
    sign: int
    threshold: float
    false_alarms: float
    recordings: int
    people: int

    @property
    def file(self) -> str:
        """The network's name in the folder. A new detector has a new name, so the settings never meet the wrong one."""
        return f"detector-{self.sha256[:16]}.onnx"

    def summary(self) -> str:
        """Return a sentence or two on what is screened for, and how well the rate is known."""
        screens = f"Synthetic speech is screened for by {self.source}"
        if not self.recordings:
            return f"{screens}, at its own even odds. Its false-alarm rate is unmeasured."
        measured = f"{self.recordings:,} recordings of {self.people:,} people"
        rate = f"{100 * self.false_alarms:g}% false alarms"
        return f"{screens}, at a threshold of {self.threshold:.2f} for {rate}, which {measured} set."

    def save(self, folder: Path) -> None:
        with whole(folder / SETTINGS_FILE) as file:
            json.dump(asdict(self), file, indent=2, allow_nan=False)

    @staticmethod
    def read(folder: Path) -> "Detector":
        try:
            detector = Detector(**json.loads((folder / SETTINGS_FILE).read_text("utf-8-sig")))
            if detector.sign not in (1, -1) or not math.isfinite(detector.threshold + detector.preemphasis):
                raise ValueError("a number is out of range")
            (folder / detector.file).stat()
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(
                f"the detector in {folder} cannot be read ({one_line(error)}). Run `sayso pull --detector` again"
            ) from error
        return detector


@dataclass(frozen=True, eq=False)
class SyntheticCheck:
    """Rejects a recording that the detector scores above its threshold, whatever its voice scores."""

    detector: Detector
    network: Network
    reason: str = SYNTHETIC

    def score(self, recording: Recording) -> float:
        """Return the detector's log odds that a recording is synthetic. If it fails, CheckError lets nobody in."""
        try:
            return self.detector.sign * recording.derived(self.network, lambda: self.network.log_odds(recording))
        except ModelError as error:
            raise CheckError(f"the detector of synthetic speech failed: {error}") from error

    def allows(self, recording: Recording) -> bool:
        return self.score(recording) <= self.detector.threshold

    def evidence(self, batch: Batch) -> Evidence:
        tested, test_of = np.unique(batch.test_of, return_inverse=True)
        scores = np.array([self.score(batch.tests[n]) for n in tested])[test_of]
        return Evidence(self.reason, self.detector.threshold - scores, columns={SYNTHETIC: scores})

    def watch(self) -> Callable[[Recording], bool]:
        """Return the test for the pieces of one call, which says whether its accept may stand.

        It joins the pieces into stretches as long as the detector's window, and counts the alarms in a row.
        """
        pieces: list[Floats] = []
        alarms = 0

        def stands(piece: Recording) -> bool:
            nonlocal pieces, alarms
            pieces.append(piece.speech(RATE).samples)
            if sum(map(len, pieces)) >= USUAL_WINDOW:
                stretch, pieces = Recording.of((np.concatenate(pieces), RATE), piece.band), []
                alarms = 0 if self.allows(stretch) else alarms + 1
            return alarms < ALARMS_IN_A_ROW

        return stands


def folder() -> Path | None:
    """Return the folder that holds the detector, or None if the environment turns screening off."""
    chosen = os.environ.get(SETTING)
    return None if chosen == OFF else Path(chosen or platformdirs.user_data_path("sayso") / "detector").expanduser()


def pulled() -> SyntheticCheck | None:
    """Return the check of the detector that was pulled, if any. One that is named or damaged is never passed over."""
    place = folder()
    if place is None or not (os.environ.get(SETTING) or (place / SETTINGS_FILE).exists()):
        return None
    detector = Detector.read(place)
    return SyntheticCheck(detector, Network(place / detector.file, detector.preemphasis, detector.standardise))
