"""`pull --detector`."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import typer

from sayso.accounts import open_store
from sayso.accounts.people import real_speech
from sayso.accounts.storage.database import resolve
from sayso.audio import Clip
from sayso.checks import synthetic
from sayso.checks.synthetic import Detector, Network
from sayso.cli.printing import bars
from sayso.errors import ModelError, SaysoError
from sayso.files import require_writable
from sayso.jobs import detector as job
from sayso.lists import read_enrolment
from sayso.lists.recordings import read_named
from sayso.recording import Recording, Sound
from sayso.runtime.shards import in_turns
from sayso.systems.pretrained import hub


def pull_detector(
    spec: str,
    false_alarms: float | None,
    real: Path | None,
    clones: Path | None,
    store: str | None,
    preemphasis: float | None,
    standardise: bool | None,
) -> None:
    """Try a detector, set its threshold and keep it. An option that is None stays as it was for the same detector."""
    if false_alarms is not None and not 0.0001 <= false_alarms <= 0.5:
        raise SaysoError(f"--false-alarms is a fraction from 0.0001 to 0.5, such as 0.01, and not {false_alarms:g}")
    if preemphasis is not None and not 0 <= preemphasis <= 1:
        raise SaysoError(f"--preemphasis is a number from 0 to 1, such as 0.97, and not {preemphasis:g}")
    if real and store:
        raise SaysoError("give --real or --store, not both")
    if not (folder := synthetic.folder()):
        raise SaysoError(f"{synthetic.SETTING}={synthetic.OFF} turns screening off: unset it, or name a folder")
    require_writable(folder / synthetic.SETTINGS_FILE)
    listed = _listed(real) if real else []
    samples = [Recording.of(clip) for _, clip in read_named([clones])[: job.SAMPLES]] if clones else []
    path = hub.locate(spec)
    earlier = _earlier(folder, spec, path)
    network = Network(
        path,
        earlier.preemphasis if preemphasis is None else preemphasis,
        earlier.standardise if standardise is None else standardise,
    )
    rate = false_alarms or earlier.false_alarms

    with ExitStack() as stack:
        source: Callable[[], Iterator[tuple[str, Sound]]] = listed.__iter__
        refused: dict[str, list[float]] = {}
        if not real and (store or _has_store()):
            opened = stack.enter_context(open_store(store, create=False))
            source, refused = lambda: real_speech.recordings(opened), real_speech.refusals(opened, earlier.since)
        trial = job.try_out(network, job.sample_of(source()), samples)
        scores = job.real_scores(network, trial.sign, source(), rate, stack.enter_context(bars()))

    counted = {person: refused[person] for person in scores if person in refused}
    found = np.array([*chain(*scores.values()), *chain(*counted.values())])
    threshold = job.threshold_for(found, rate) if job.is_enough(len(found), len(scores), rate) else math.inf
    detector = replace(earlier, source=spec, sign=trial.sign, false_alarms=rate, threshold=0.0, recordings=0, people=0)
    detector = replace(detector, preemphasis=network.preemphasis, standardise=network.standardise)
    needs = (
        f"{100 * rate:g}% false alarms needs {job.fewest_recordings(rate):,} real recordings of {job.FEWEST_PEOPLE} "
        f"people or more, and {real or 'the store'} has {sum(map(len, scores.values())):,} of {len(scores):,}"
    )
    if threshold < math.inf:
        detector = replace(detector, threshold=threshold, recordings=len(found), people=len(scores))
    elif earlier.recordings:
        raise SaysoError(f"a threshold for {needs}. The earlier threshold stays")
    job.install(detector, path, folder)

    typer.echo(detector.summary())
    flagged = [int((side > detector.threshold).sum()) for side in (trial.synthetic, trial.real)]
    typer.echo(f"Of {job.SAMPLES} samples of each kind, it refuses {flagged[0]} synthetic and {flagged[1]} real ones.")
    if not detector.recordings:
        typer.echo(f"A threshold for {needs}. Run this again when more have enrolled, or with --real LIST.")
    elif len(found) < (wanted := job.WANTED_ALARMS * job.fewest_recordings(rate)):
        typer.echo(f"With so few the true rate may be far from that. Run this again when you have {wanted:,}.")
    if detector.recordings and counted:
        typer.echo(f"Counted as real: {sum(map(len, counted.values())):,} refused takes of people who then enrolled.")
    typer.echo(f"It is in {folder}. Restart any running service.")


def _earlier(folder: Path, spec: str, path: Path) -> Detector:
    """Return the settings that this very file was last pulled with, or else the defaults."""
    sha256 = hub.sha256_of(path)
    try:
        if (earlier := Detector.read(folder)).sha256 == sha256:
            return earlier
    except ModelError:
        pass  # There is none, or it is damaged and about to be replaced.
    preemphasis = job.PREEMPHASIS.get(sha256, 0.0)
    return Detector(spec, sha256, time.time(), preemphasis, False, 1, 0.0, job.DEFAULT_FALSE_ALARMS, 0, 0)


def _listed(path: Path) -> list[tuple[str, Clip]]:
    """Return a list's recordings, with one of each person before a second of any."""
    return in_turns([(name, take.clip) for take in takes] for name, takes in read_enrolment(path).items())


def _has_store() -> bool:
    """Return whether the default store exists, so that looking for takes never makes one."""
    url = resolve(None)
    return url.get_backend_name() != "sqlite" or Path(str(url.database)).exists()
