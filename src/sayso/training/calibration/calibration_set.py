"""The calibration set that `pull` fits a network to: short clips' filter banks, and other systems' scores of them.

It holds ordinary speech, and groups of speakers who share a text, a hum, a thin microphone and the like, from which
the decision rule learns what those do to strangers' scores.

`scripts/calibration_set/build.py` makes it. The banks are kept as a cosine transform over blocks of frames and
filters, rounded and Huffman-coded.
"""

import zlib
from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from sayso import storage
from sayso.arrays import Bools, Floats, Ints
from sayso.decision import policy
from sayso.decision.cohort import middle_and_deviation
from sayso.decision.quality import SHARED_TEXT, Qualities, measures
from sayso.decision.rule import Rule
from sayso.scoring.fusion import Fusion
from sayso.systems.pretrained.filter_banks import FILTERS
from sayso.training.calibration.fitting import fit_rule, fusion_weights
from sayso.training.calibration.held_out import ErrorEstimate, HeldOut, estimate_errors

BLOCK_FRAMES, BLOCK_FILTERS = 16, 4
# The rounding step of each block of filters. The low ones are narrow enough to follow single harmonics, so they
# change smoothly, and rounding noise would stand out in them.
STEPS = np.repeat(np.array([0.2, 0.5, 0.8], np.float32), [5, 5, 10])[:, None]
SHORT_LOGINS = "these are for a store, with 3 s of speech against 6 s enrolled. More speech lowers the false rejects"
LARGE = -128  # Stands for a number that needs two bytes.


@storage.stored("reference", disturbances="conditions")
@dataclass(frozen=True)
class CalibrationSet:
    """Clips of speech, the voiceprints that are made from them, and the trials between those.

    Of each clip: its `packed` banks and its `qualities`; its speaker, corpus, line and group by number; whether it is
    `narrow`, which is of the telephone band; and whether its group all say one text.
    disturbances: for each group, the name of what its clips share, such as `hum`, or "" if they are ordinary speech.
    takes: (voices, 3), the clips that each voice enrolled with, filled out with -1.
    Trial n tries clip `test_of[n]` against voice `voice_of[n]`. Impostors are of the voice's own group.
    scores: the score of every trial by each of the bundled model's systems for free speech. overlap: the phonetic one.
    systems: a hash of those systems.
    fresh: the trials that are of the right speaker in another session, and of one whom those systems did not learn.
    """

    packed: tuple[NDArray[np.uint8], ...]
    qualities: Qualities
    speakers: Ints
    corpora: Ints
    lines: Ints
    groups: Ints
    narrow: Bools
    shared_text: Bools
    corpus_names: tuple[str, ...]
    disturbances: tuple[str, ...]
    takes: Ints
    voice_of: Ints
    test_of: Ints
    scores: dict[str, Floats]
    overlap: Floats
    fresh: Bools
    systems: str

    @property
    def enrolled_of(self) -> Ints:
        """For each trial, the first clip that its voice enrolled with."""
        return self.takes[self.voice_of, 0]

    def disturbed_by(self, *names: str) -> Bools:
        """Return which clips are in a group that shares one of these disturbances."""
        return np.isin(self.disturbances, names)[self.groups]

    def trials(self, scores: Floats) -> "CalibrationTrials":
        """Return the trials, with these (trials, systems) scores."""
        first, test = self.enrolled_of, self.test_of
        clips = self.qualities.as_type(np.float32)
        voices = Qualities.stack([clips[takes[takes >= 0]].pooled() for takes in self.takes])
        measured = measures(voices, clips, self.voice_of, test, self.overlap.astype(np.float32))
        held = HeldOut(
            scores=scores.astype(np.float64),
            enrolled=self.speakers[first].astype(np.int64),
            tested=self.speakers[test].astype(np.int64),
            other_day=self.fresh,
            as_recorded=np.ones(len(test), bool),
            same_line=self.lines[first] == self.lines[test],
            measures=measured | {SHARED_TEXT: self.shared_text[test].astype(np.float32)},
        )
        impostors = ~held.is_target & held.same_line
        sizes = np.bincount(self.groups[test[impostors]], minlength=len(self.disturbances))[self.groups[test]]
        kinds = np.unique([self.groups[test], self.lines[first], self.lines[test]], axis=1, return_inverse=True)[1]
        return CalibrationTrials(
            held, impostors, self.disturbed_by("")[test], np.maximum(sizes, 1) ** -policy.GROUP_BALANCE, kinds.ravel()
        )


@dataclass(frozen=True)
class CalibrationTrials:
    """The calibration set's trials with some systems' scores, to which a fusion and a rule can be fitted.

    impostors: those on the enrolment's own kind of line. undisturbed: the trials that share no disturbance.
    weights: how much each trial counts, so that a few large groups of ordinary speech do not drown the small ones.
    kinds: a number that trials share if they are of one group, and between the same two kinds of line.
    """

    held: HeldOut
    impostors: Bools
    undisturbed: Bools
    weights: Floats
    kinds: Ints

    @property
    def ordinary(self) -> Bools:
        """The trials of free speech that share no disturbance."""
        return self.undisturbed & (self.held.measures[SHARED_TEXT] == 0)

    def fusion(self, shares: Floats) -> Fusion:
        """Fit the systems' weights. shares: how widely each would spread strangers' scores, before any data."""
        held, usual = self.held, self.held.scores[self.impostors & self.ordinary]
        weights = fusion_weights(held, self.impostors, held.other_day, shares / usual.std(axis=0), "regression")
        return Fusion.normalised(weights, usual)

    def rule(self, fusion: Fusion, text_is_known: bool) -> Rule:
        """Fit the rule for this fusion. One for free speech cannot know when a stranger says the same words."""
        fused, unknown = fusion.apply(self.held.scores), [] if text_is_known else [SHARED_TEXT]
        return fit_rule(self.held, fused, self.impostors, weights=self.weights, without=unknown)

    def error_estimate(self, fusion: Fusion, rule: Rule, far: float) -> ErrorEstimate:
        """Return the errors to expect of a login in a store: ordinary speech, and an enrolment of several takes.

        A store would learn where strangers score between each two kinds of line, so that is measured here too. The
        headline is for the kind of line that a person enrolled on, which is the one that most logins come over.
        """
        held, strangers = self.held, self.ordinary & ~self.held.is_target
        alone, expected = rule.evidence(fusion.apply(held.scores), held.measures), np.zeros(len(strangers))
        for kind in np.unique(self.kinds[strangers]):
            expected[self.kinds == kind] = np.median(alone.residuals[strangers & (self.kinds == kind)])
        _, scale = middle_and_deviation(((alone.residuals - expected) / alone.spread)[strangers])
        in_store = replace(alone, mean=alone.mean + expected, spread=scale * alone.spread)
        logins = self.ordinary & (held.measures["takes"] >= 0) & (held.measures["test_seconds"] >= 0)
        logins &= strangers | held.other_day
        every, same = (
            estimate_errors(in_store, rule.nontargets, held, r, far, False) for r in (logins, logins & held.same_line)
        )
        return every | same | {"speakers": every["speakers"], "notes": [SHORT_LOGINS]}


def read_calibration_set() -> CalibrationSet:
    return storage.loads((files("sayso") / "data" / "reference.sayso").read_bytes())


def unpack(packed: NDArray[np.uint8]) -> Floats:
    """Return the (frames, 80) filter banks that the calibration set's script packed, less their mean."""
    plain, count = zlib.decompress(packed[1:].tobytes(), wbits=-15), int(packed[0]) * BLOCK_FRAMES * FILTERS
    numbers = np.frombuffer(plain, np.int8, count).astype(np.float32)
    numbers[numbers == LARGE] = np.frombuffer(plain[count:], "<i2")
    blocks = numbers.reshape(len(STEPS), BLOCK_FRAMES, BLOCK_FILTERS, -1).transpose(3, 1, 0, 2) * STEPS
    banks = fft.idctn(blocks, axes=(1, 3), norm="ortho").reshape(-1, FILTERS)
    return banks - banks.mean(axis=0)
