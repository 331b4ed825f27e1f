"""Comparing stretches of speech with each other and with the staff, by a model's own systems and with no text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sayso.arrays import Floats
from sayso.checks.voice import VOICE, VoiceCheck, template_of
from sayso.decision.quality import Qualities
from sayso.decision.rule import VoiceEvidence
from sayso.decision.tail import DEFAULT_FAR
from sayso.diarisation import policy
from sayso.frontend.turns import Windows, turn_model
from sayso.models.statistics import Statistics, stack
from sayso.recording import Recording
from sayso.systems.aligners.protocol import statistics_of
from sayso.systems.embedding import NETWORK
from sayso.systems.fused import Described, Enrolled, FusedSystem, Mode
from sayso.voiceprint import EnrolledTake, Voiceprint


@dataclass(frozen=True)
class Sample:
    """Some speech of one voice, as a fused system compares it. It holds no sound. An enrolled take has no `windows`."""

    statistics: dict[str, Statistics]
    enrolled: Enrolled
    qualities: Qualities
    windows: Windows | None = None

    @property
    def seconds(self) -> float:
        return float(self.qualities.seconds[0])


@dataclass(frozen=True)
class Comparer:
    """staff: the voices that are never the caller's. agents: more, which were found in other people's recordings.

    A model that compares voices only on words that it has learnt has no `mode`, and nothing else may be asked of it.
    """

    check: VoiceCheck
    staff: tuple[Voiceprint, ...] = ()
    agents: tuple[Sample, ...] = ()

    @cached_property
    def mode(self) -> Mode | None:
        modes: tuple[Mode, ...] = "free", "phrase"
        return next((mode for mode in modes if mode in self.check.fused_systems), None)

    @property
    def fused_system(self) -> FusedSystem:
        return self.check.fused_systems[self.mode or "free"]

    def sample(self, recording: Recording) -> Sample:
        """Return a recording's sample. Its statistics are those that a trial uses, so nothing is embedded twice."""

        def described() -> Sample:
            heard = {name: statistics_of(each.aligner, recording) for name, each in self.fused_system.members.items()}
            return self._sample(heard, Qualities.of(recording.quality), recording.windows)

        return recording.derived(self.fused_system, described)

    def of_takes(self, takes: Sequence[EnrolledTake]) -> list[Sample]:
        observed = ((take.observations.get(VOICE, {}).get(self.mode), take.qualities) for take in takes)
        return [self._sample(heard, qualities.saying([()])) for heard, qualities in observed if heard]

    def pooled(self, samples: Sequence[Sample]) -> Sample:
        """Return one sample with all the speech of these."""
        if len(samples) == 1:
            return samples[0]
        heard = {
            name: stack([each.statistics[name] for each in samples]).pooled() for name in self.fused_system.members
        }
        qualities = Qualities.stack([each.qualities for each in samples]).pooled()
        windows = [each.windows for each in samples if each.windows]
        return self._sample(
            heard, replace(qualities, takes=np.ones(1, np.float32)), Windows.stack(windows) if windows else None
        )

    def table(self, first: Sequence[Sample], second: Sequence[Sample]) -> Floats:
        """Return the log odds that each two samples have one speaker. Each is tried as the other's test."""
        sides = (([s.enrolled for s in side], Qualities.stack([s.qualities for s in side])) for side in (first, second))
        return self.fused_system.two_way_table(*sides)

    def odds(self, first: Sample, second: Sample) -> float:
        """Return the model's say in whether two samples have one speaker, to be set against the cheap cues'."""
        return self._weighed(float(self.table([first], [second])[0, 0]))

    def odds_of_change(self, before: Sample, after: Sample) -> float:
        """Return the log odds that two samples from one call have two speakers. The cheap cues may add up to SURE.

        They hear the line as much as the voice, so a caller who changes phone must not be turned away by them alone.
        """
        cues = turn_model().odds_between(before.windows, after.windows) if before.windows and after.windows else 0.0
        return min(cues, policy.SURE) - self.odds(before, after)

    def odds_of(self, voiceprint: Voiceprint, sample: Sample) -> float:
        """Return the same for a sample and an enrolled voice. The odds are even if it would take a text to tell."""
        if not self.mode or self.mode not in template_of(voiceprint):
            return 0.0
        enrolled = self.check.described(self.mode, [voiceprint])
        return self._weighed(
            float(self.fused_system.table(enrolled, self._side([sample], as_tests=True)).log_ratios[0, 0])
        )

    def is_staff(self, recording: Recording, alone: bool) -> bool:
        """Tell whether a recording of one voice is a staff member's. `alone` says that no other voice was heard."""
        if not (found := self._against_staff(recording)):
            return False
        searched = found.fused.size * (policy.ALONE if alone else 1)
        return bool((found.log_ratios >= found.thresholds(DEFAULT_FAR, searched)).any())

    def may_hold_staff(self, recording: Recording) -> bool:
        if not (found := self._against_staff(recording)):
            return False
        return bool(found.log_ratios.max() > 0)

    def _against_staff(self, recording: Recording) -> VoiceEvidence | None:
        """Return a recording's trial against each staff voice, or None if there is no staff or no speech."""
        if not self._staff or not recording.quality.speech_seconds:
            return None
        return self.fused_system.table(self._staff, self._side([self.sample(recording)], as_tests=True))

    @cached_property
    def _staff(self) -> Described | None:
        staff = [each for each in self.staff if self.mode in template_of(each)]
        if not self.mode or not (staff or self.agents):
            return None
        enrolled = [template_of(each)[self.mode] for each in staff] + [each.enrolled for each in self.agents]
        qualities = [each.qualities for each in staff] + [each.qualities for each in self.agents]
        return Described(self.fused_system.voices(enrolled), Qualities.stack(qualities))

    def _weighed(self, odds: float) -> float:
        return (
            max(odds, policy.NETWORK_WEIGHT * odds) if NETWORK in self.fused_system.scorers else min(odds, policy.SURE)
        )

    def _sample(self, heard: dict[str, Statistics], qualities: Qualities, windows: Windows | None = None) -> Sample:
        enrolled = {name: each.enrol(heard[name]) for name, each in self.fused_system.members.items()}
        return Sample(heard, enrolled, qualities, windows)

    def _side(self, samples: Sequence[Sample], as_tests: bool = False) -> Described:
        vectors = self.fused_system.voices([each.enrolled for each in samples], as_tests)
        return Described(vectors, Qualities.stack([each.qualities for each in samples]))
