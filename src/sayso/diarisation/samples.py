"""Comparing stretches of speech with each other and with the staff, by a model's own systems and with no text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sayso.arrays import Bools, Floats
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
    """Compares voices without their texts, using one model's systems.

    staff: the voices that are never the caller's. agents: more, which were found in other people's recordings.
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
    def system(self) -> FusedSystem:
        return self.check.fused_systems[self.mode or "free"]

    def sample(self, recording: Recording) -> Sample:
        """Return a recording's sample. Its statistics are those that a trial uses, so nothing is embedded twice."""

        def described() -> Sample:
            heard = {name: statistics_of(each.aligner, recording) for name, each in self.system.members.items()}
            return self._sample(heard, Qualities.of(recording.quality), recording.windows)

        return recording.derived(self.system, described)

    def of_takes(self, takes: Sequence[EnrolledTake]) -> list[Sample]:
        """Return a sample of each enrolled take that kept its statistics."""
        observed = ((take.observations.get(VOICE, {}).get(self.mode), take.qualities) for take in takes)
        return [self._sample(heard, qualities.saying([()])) for heard, qualities in observed if heard]

    def pooled(self, samples: Sequence[Sample]) -> Sample:
        """Return one sample with all the speech of these."""
        if len(samples) == 1:
            return samples[0]
        heard = {name: stack([each.statistics[name] for each in samples]).pooled() for name in self.system.members}
        qualities = Qualities.stack([each.qualities for each in samples]).pooled()
        windows = [each.windows for each in samples if each.windows]
        return self._sample(
            heard, replace(qualities, takes=np.ones(1, np.float32)), Windows.stack(windows) if windows else None
        )

    def table(self, first: Sequence[Sample], second: Sequence[Sample]) -> Floats:
        """Return the log odds that each two samples have one speaker. Each is tried as the other's test."""
        sides = (([s.enrolled for s in side], Qualities.stack([s.qualities for s in side])) for side in (first, second))
        return self.system.two_way_table(*sides)

    def odds_of_two(self, first: Sample, second: Sample, by_turns: float) -> float:
        """Return the log odds that two parts of one recording have two speakers, given the turn model's."""
        same = self.table([first], [second]).item()
        if NETWORK in self.system.scorers:
            return min(by_turns, policy.NETWORK_WEIGHT * policy.SURE) - self.weighed(same)
        return by_turns - min(same, policy.EMBEDDED_WEIGHT * same)

    def odds_of_change(self, before: Sample, after: Sample) -> float:
        """Return the log odds that two samples from one call have two speakers. The turn model adds at most SURE.

        It hears the line as much as the voice, so it must not on its own turn away a caller who changes phone.
        """
        turns = turn_model().odds_between(before.windows, after.windows) if before.windows and after.windows else 0.0
        return min(turns, policy.SURE) - self.weighed(self.table([before], [after]).item())

    def odds_of_take_over(self, caller: Sample, voiceprint: Voiceprint, sample: Sample) -> float:
        """Return the log odds that a sample is neither the `caller` who was heard so far nor the enrolled voice.

        A network's odds were fitted on speech from different days, and within one call the caller's are far higher.
        So it has to outweigh the most that the turn model could say, which would favour anyone on the same line.
        """
        if NETWORK in self.system.scorers:
            odds = policy.SURE - self.weighed(self.table([caller], [sample]).item())
        else:
            odds = self.odds_of_change(caller, sample)
        if not self.mode or self.mode not in template_of(voiceprint):  # It would take a text to tell.
            return odds
        enrolled = self.check.described(self.mode, [voiceprint])
        return odds - self.weighed(self._against(enrolled, [sample]).log_ratios.item())

    def weighed(self, odds: float) -> float:
        """Return what this model's log odds in favour of one voice count for, beside the turn model's."""
        return max(odds, policy.NETWORK_WEIGHT * odds) if NETWORK in self.system.scorers else min(odds, policy.SURE)

    def is_staff(self, recording: Recording, alone: bool) -> bool:
        """Tell whether a recording of one voice is surely a staff member's. `alone`: no other voice was heard."""
        if not self._staff or not recording.quality.speech_seconds:
            return False
        found = self._against(self._staff, [self.sample(recording)])
        searched = found.fused.size * (policy.ALONE if alone else 1)
        return bool((found.log_ratios >= found.thresholds(DEFAULT_FAR, searched)).any())

    def may_hold_staff(self, recording: Recording) -> bool:
        """Tell whether a recording is more like some staff voice than a stranger's would be."""
        if not self._staff or not recording.quality.speech_seconds:
            return False
        return bool(self._against(self._staff, [self.sample(recording)]).log_ratios.max() > 0)

    def staff_among(self, voices: Sequence[Sample]) -> Bools:
        """Tell which of the different voices on one call are staff, by how much likelier that is for each.

        One of them is probably an agent's, so this needs far less evidence than `is_staff` does.
        """
        if not self._staff:
            return np.zeros(len(voices), bool)
        ratios = self._against(self._staff, voices).log_ratios
        odds = np.logaddexp.reduce(ratios) - np.log(len(ratios))  # Any member of staff is as likely as another.
        return odds >= max(policy.LIKELY, odds.min() + policy.STAFF_OVER_CALLER)

    @cached_property
    def _staff(self) -> Described | None:
        staff = [each for each in self.staff if self.mode in template_of(each)]
        if not self.mode or not (staff or self.agents):
            return None
        enrolled = [template_of(each)[self.mode] for each in staff] + [each.enrolled for each in self.agents]
        qualities = [each.qualities for each in staff] + [each.qualities for each in self.agents]
        return Described(self.system.voices(enrolled), Qualities.stack(qualities))

    def _sample(self, heard: dict[str, Statistics], qualities: Qualities, windows: Windows | None = None) -> Sample:
        enrolled = {name: each.enrol(heard[name]) for name, each in self.system.members.items()}
        return Sample(heard, enrolled, qualities, windows)

    def _against(self, voices: Described, tests: Sequence[Sample]) -> VoiceEvidence:
        """Return the trials of these samples against some enrolled voices, as (voices, samples) tables."""
        vectors = self.system.voices([each.enrolled for each in tests], as_tests=True)
        return self.system.table(voices, Described(vectors, Qualities.stack([each.qualities for each in tests])))
