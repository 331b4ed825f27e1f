"""Aligners that follow the words said, so that like sounds are compared with like. Pauses are left out."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sayso.arrays import Floats
from sayso.frontend.features import Features
from sayso.models.fnap import FeatureNap
from sayso.models.gmm import Gmm
from sayso.models.hmm import PAUSE, Hmm
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.aligners.timbre import centred, summed_measurements
from sayso.text import Words

DRAWS = 30


@stored("hmm_aligner")
@dataclass(frozen=True)
class HmmAligner(Aligner):
    """Sums the frames for each Gaussian of each state (Aronowitz, section 3.4), after any fNAP has cleaned them."""

    follows_text: ClassVar[bool] = True

    hmm: Hmm
    fnap: FeatureNap | None = None

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        frames = cleaned(recording.features, self.fnap)
        heard, spoken = self.hmm.listen(frames), self.hmm.state_of != PAUSE
        posteriors = heard.posteriors(heard.align(words))[spoken]
        means, deviations = self.hmm.emissions.means[spoken], self.hmm.emissions.deviations[spoken]
        return centred(posteriors.sum(axis=1), posteriors @ frames / deviations, means / deviations)


@stored("word_timbre_aligner")
@dataclass(frozen=True)
class WordTimbreAligner(Aligner):
    """A component for each state, which sums the timbre of its frames about zero. The system supplies the means."""

    follows_text: ClassVar[bool] = True

    hmm: Hmm
    projection: Floats

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        states = self.hmm.listen(recording.features.frames).align(words)
        word_states = np.arange(PAUSE + 1, self.hmm.states)[:, None]
        occupancy, first = summed_measurements(recording, lambda rows: word_states == states[rows])
        return centred(occupancy, first @ self.projection, 0.0)


def nearest_gaussians(hmm: Hmm, ubm: Gmm) -> Floats:
    """Return (word states, UBM Gaussians): the share of each state's frames that falls to each Gaussian."""
    emissions = hmm.emissions
    draws = np.random.default_rng(0).standard_normal((DRAWS, *emissions.means.shape), np.float32)
    shares = sum(ubm.posteriors(emissions.means + emissions.deviations * draw) for draw in draws)
    totals = ((np.arange(PAUSE + 1, hmm.states)[:, None] == hmm.state_of) * emissions.weights) @ shares
    return totals / totals.sum(axis=1, keepdims=True)


def cleaned(features: Features, fnap: FeatureNap | None) -> Floats:
    return fnap.clean(features.frames, features.speech) if fnap else features.frames
