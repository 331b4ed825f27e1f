"""Cutting speech into windows of about a second, and finding how they would divide between two speakers.

This is the cheap half of diarisation. It uses only what the front end has measured anyway, and says where to look. The
model's own systems then help to say whether the two groups really are two people.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np
import safetensors.numpy

from sayso.arrays import Bools, Floats, Ints
from sayso.frontend.cepstra import FRAMES_PER_SECOND
from sayso.frontend.features import Features
from sayso.frontend.quality import PERIODIC
from sayso.frontend.screening import FRAME_SECONDS, Screening
from sayso.frontend.speech import percentile, smooth

# In frames of 10 ms.
PAUSE = 20  # So long a pause ends a window.
LONGEST, SHORTEST_CUT = 160, 50
FEWEST_PITCHED = 10  # With fewer, a window is a breath or a click.
MARGIN = 20  # Kept on each side of a window when the speech around it is left out.
CEPSTRA = 48  # Of a frame's `spectrum`: the MFCCs and the slower linear-frequency cepstra.


@dataclass(frozen=True)
class Windows:
    """A recording's speech in short stretches, each of which is taken to have one speaker.

    spans: (windows, 2), the start and end of each, in seconds of the recording's `speech`.
    seconds: of speech in each. level_db: its mean power against full scale. features: its mean of each feature.
    """

    spans: Floats
    seconds: Floats
    level_db: Floats
    features: Floats

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, chosen: Bools) -> "Windows":
        return Windows(*(column[chosen] for column in vars(self).values()))

    @staticmethod
    def stack(parts: Sequence["Windows"]) -> "Windows":
        """Join the windows of several recordings. Their spans then mean nothing."""
        parts = [each for each in parts if len(each)] or parts[:1]  # One without speech has fewer features.
        return Windows(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    @property
    def total(self) -> float:
        """The seconds of speech in all of them."""
        return float(self.seconds.sum())

    @property
    def level(self) -> float:
        """The mean power of all of them, in decibels."""
        return float(10 * np.log10(10 ** (self.level_db / 10) @ self.seconds / self.total))

    @property
    def median_level(self) -> float:
        """A voice's level, which one window that holds a word of somebody louder does not move."""
        return self.loudest(self.total / 2)

    def loudest(self, seconds: float) -> float:
        """Return the level that so many seconds of the speech reach."""
        order = np.argsort(-self.level_db)
        return float(self.level_db[order].take(np.searchsorted(self.seconds[order].cumsum(), seconds), mode="clip"))

    def around(self, chosen: Bools) -> Floats:
        """Return the (start, end) stretches to leave out, so that only these windows and their margins remain."""
        middles = np.r_[0, (self.spans[1:, 0] + self.spans[:-1, 1]) / 2, np.inf]
        starts = np.maximum(self.spans[:, 0] - MARGIN / FRAMES_PER_SECOND, middles[:-1])[chosen]
        ends = np.minimum(self.spans[:, 1] + MARGIN / FRAMES_PER_SECOND, middles[1:])[chosen]
        return np.column_stack([np.r_[0, ends], np.r_[starts, 2.0**31]])


def active_level(samples: Floats) -> float:
    """Return the mean power, in decibels, of the frames within 20 dB of the loud ones. It needs no speech detector."""
    power = samples[: len(samples) // 160 * 160].reshape(-1, 160).var(axis=1)
    return float(10 * np.log10(power[power >= percentile(power, 95) / 100].mean() + 1e-30))


def windows_of(features: Features, screening: Screening) -> Windows:
    """Return the windows of the frames that are scored as speech, and in which the speech detector hears a voice."""
    heard = np.minimum(_detector_frames(features.times, screening), len(screening.voiced) - 1)
    rows = np.flatnonzero(features.speech & screening.voiced[heard])
    times, heard = features.times[rows], heard[rows]
    level_db = screening.level_db[heard]
    bounds = _bounds(times, level_db, features.voicing[rows, 1] > PERIODIC)
    spectrum, voicing = features.spectrum[rows, 1:CEPSTRA], features.voicing[rows, :2]
    measured = np.column_stack([10 ** (level_db / 10), screening.talker[heard], spectrum, voicing]).astype(np.float32)
    means = np.array([measured[start:end].mean(axis=0) for start, end in bounds]).reshape(-1, measured.shape[1])
    spans = np.column_stack([times[bounds[:, 0]], times[bounds[:, 1] - 1] + 2]) / FRAMES_PER_SECOND
    seconds = (bounds[:, 1] - bounds[:, 0]) / FRAMES_PER_SECOND
    return Windows(spans, seconds, 10 * np.log10(means[:, 0] + 1e-30), means[:, 1:])


@dataclass(frozen=True)
class TurnModel:
    """A two-covariance model of the features and the level, which `scripts/fit_turns.py` fits.

    mean, projection: give axes along which one second of a person's speech varies by 1 within a recording.
    between: the variance between people along each. change: the log odds against a change of speaker at each window.
    weights: turn a split's `terms` into the log odds of two speakers.
    usual: the percentiles, from 0 to 100, of those odds for the likeliest split of one person's recording.
    """

    mean: Floats
    projection: Floats
    between: Floats
    change: Floats
    weights: Floats
    usual: Floats

    def split(self, windows: Windows, least: float) -> Bools | None:
        """Return the windows of one of two speakers who each have `least` seconds, or None if there are too few.

        The windows are put in order by time and along their two principal axes, and every cut of those is tried.
        Then one window at a time is moved to the other speaker, for as long as that gains.
        """
        if len(windows) < 2 or windows.total < 2 * least:
            return None
        count, seconds, places = len(windows), windows.seconds, self._places(windows)
        centred, weighted = places - seconds @ places / windows.total, places * seconds[:, None]
        principal = np.linalg.svd(centred * np.sqrt(seconds)[:, None], full_matrices=False)[2][:2]
        first, best = None, -np.inf
        for order in (np.arange(count), *np.argsort(principal @ centred.T)):
            ranks = np.argsort(order)
            opened, closed = np.minimum(ranks[1:], ranks[:-1]), np.maximum(ranks[1:], ranks[:-1])
            changes = (np.bincount(opened, minlength=count) - np.bincount(closed, minlength=count)).cumsum()
            gains = self._gains(weighted[order].cumsum(axis=0), seconds[order].cumsum(), weighted, seconds, least)
            if (gains := gains - self.change * changes).max() > best:
                first, best = ranks <= gains.argmax(), gains.max()
        return None if first is None else self._refined(first, weighted, seconds, least)

    def terms(self, windows: Windows, first: Bools) -> Floats:
        """Describe a split by its gain over one speaker, compressed, and by the speech that each of the two has."""
        seconds = windows.seconds
        weighted, lengths = self._places(windows) * seconds[:, None], np.array([first @ seconds, ~first @ seconds])
        gain = self._gains(weighted[first].sum(axis=0, keepdims=True), lengths[:1], weighted, seconds, 0.0)[0]
        gain -= self.change[0] * np.count_nonzero(np.diff(first))
        return np.r_[1, np.arcsinh(gain / len(self.between)), np.log(np.sort(lengths))]

    def odds(self, windows: Windows, first: Bools) -> float:
        """Return the log odds that these windows and the rest have two speakers."""
        return float(self.weights @ self.terms(windows, first))

    def odds_between(self, first: Windows, second: Windows) -> float:
        """Return the log odds that two recordings from one line have two speakers, whatever their levels."""
        second = replace(second, level_db=second.level_db + first.level - second.level)
        return self.odds(Windows.stack([first, second]), np.arange(len(first) + len(second)) < len(first))

    def _places(self, windows: Windows) -> Floats:
        level = windows.level_db - windows.level_db @ windows.seconds / windows.total  # The line's gain says nothing.
        return (np.column_stack([windows.features, level]) - self.mean) @ self.projection

    def _refined(self, first: Bools, weighted: Floats, seconds: Floats, least: float) -> Bools:
        for _ in range(len(first)):
            signs = np.append(np.where(first, -1, 1), 0)  # The last candidate moves nothing.
            sums = weighted[first].sum(axis=0) + signs[:, None] * np.vstack([weighted, weighted[:1]])
            gains = self._gains(sums, first @ seconds + signs * np.append(seconds, 0), weighted, seconds, least)
            edges = np.r_[0, np.where(first[1:] == first[:-1], 1, -1), 0]
            gains[:-1] -= self.change * (edges[1:] + edges[:-1])
            if gains.max() <= gains[-1]:
                break
            first[gains.argmax()] ^= True
        return first

    def _gains(self, sums: Floats, lengths: Floats, weighted: Floats, seconds: Floats, least: float) -> Floats:
        """Return the log-likelihood gain of each split whose first speaker has these sums and lengths."""
        total, rest = weighted.sum(axis=0, keepdims=True), seconds.sum() - lengths
        apart = log_evidence(sums, lengths, self.between) + log_evidence(total - sums, rest, self.between)
        together = log_evidence(total, seconds.sum(keepdims=True), self.between)
        return np.where(np.minimum(lengths, rest) >= least, apart - together, -np.inf)


@cache
def turn_model() -> TurnModel:
    return TurnModel(**safetensors.numpy.load((files("sayso") / "data" / "turns.safetensors").read_bytes()))


def log_evidence(sums: Floats, seconds: Floats, between: Floats) -> Floats:
    """Return the log likelihood that some windows have one speaker, less the terms that no grouping changes.

    sums: (groups, axes), of the windows' places weighted by their seconds. seconds: (groups,).
    """
    spread = 1 + between * seconds[:, None]
    return (between * sums**2 / spread - np.log(spread)).sum(axis=1) / 2


def _detector_frames(times: Ints, screening: Screening) -> Ints:
    """Return the detector's frame for each of the features', which do not count the stretches that were left out."""
    moments = (times + 1) * (1000 // FRAMES_PER_SECOND)  # In milliseconds.
    if len(screening.left_out):
        kept = np.ones(round(len(screening.voiced) * FRAME_SECONDS * 1000), bool)
        for start, end in np.rint(np.maximum(screening.left_out, 0) * 1000).astype(np.int64):
            kept[start:end] = False
        moments = np.append(np.flatnonzero(kept), len(kept)).take(moments, mode="clip")
    return moments // round(FRAME_SECONDS * 1000)


def _bounds(times: Ints, level_db: Floats, pitched: Bools) -> Ints:
    """Return each window's first row and the one after its last. A long run is cut where its level dips furthest."""
    if not len(times):
        return np.empty((0, 2), np.int64)
    starts = np.r_[0, np.flatnonzero(np.diff(times) > PAUSE) + 1]
    waiting, bounds = list(zip(starts, [*starts[1:], len(times)], strict=True))[::-1], []
    dips = smooth(level_db, 9)
    dips[1:][np.diff(times) > 1] -= 100  # Any pause is a better place than any dip.
    while waiting:
        start, end = waiting.pop()
        if end - start > LONGEST:
            cut = start + SHORTEST_CUT + int(dips[start + SHORTEST_CUT : end - SHORTEST_CUT].argmin())
            waiting += [(cut, end), (start, cut)]
        elif np.count_nonzero(pitched[start:end]) >= FEWEST_PITCHED:
            bounds.append((start, end))
    return np.array(bounds, np.int64).reshape(-1, 2)
