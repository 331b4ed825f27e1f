"""Telling what is fresh in a recording from what a profile has heard before.

Sound that recurs may be a used recording, or the line's own greeting, and the first time that it recurs nothing tells
the two apart. So neither decides a login: both are cut out, and the model judges what is left. Which of them it was
matters only to the reason given when that fails.

The constants were chosen on development speakers: see benchmarks/replay.py.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sayso.arrays import Bools
from sayso.audio import Audio
from sayso.frontend.fingerprint import UNCHANGED, Fingerprint, Recurrence, Search, recurring, times_heard, unmatched
from sayso.frontend.screening import cut
from sayso.recording import Recording
from sayso.results import Result

ADVICE = "this recording has been used before: speak again"

# A copy may have been given another speed or tempo, an echo or noise, so much less is expected of its bits.
RETOUCHED = Search(
    copied=(0.42, 3.1),
    repeated=(0.55, 0.3),
    clear=(0.13, 0.37),
    evidence=0,
    frames=12,
    pause=0.7,
    seed=65,
    echo=4,
    cut=25,
    pitches=tuple(percent / 100 for percent in range(94, 107)),
    paces=tuple(percent / 100 for percent in range(88, 113)),
)
_ECHOING = replace(RETOUCHED, echo=1)  # For near misses. It would lose replays under noise if used alone.
_PIECES = replace(RETOUCHED, echo=2, cut=12, seed=45)  # Of a recording that is already known to be there.
_LOUDEST = replace(_PIECES, cut=0, frames=1, evidence=8)
EVIDENCE = 32  # Of all the stretches from one recording, which may have been cut up.
LEAST_FRESH = 1 / 3  # Of an attempt's sound. What a search misses of a long replay would be enough to pass on.
_WORD = 20  # Frames of sound: fewer count for nothing.
_MARGIN_SECONDS = 0.06  # For a first or last consonant, which lies above the fingerprint's band.


@dataclass(frozen=True)
class Reuse:
    """stretches: those heard before. fresh: (frames,), the sound outside them.

    holds: the number of a kept recording that is there whole, if any.
    borrows: some stretch was heard in one recording alone. What two or more share belongs to the line.
    continues: it repeats a call whose end was never heard, so what seems fresh may be the rest of that call.
    """

    stretches: Sequence[Recurrence]
    fresh: Bools
    holds: int | None
    borrows: bool
    continues: bool = False

    @property
    def nothing_fresh(self) -> bool:
        return bool(self.stretches) and int(self.fresh.sum()) < _WORD

    @property
    def copy_of(self) -> int | None:
        """The kept recording that this one is a part of, or holds whole."""
        if self.holds is None and self.nothing_fresh:
            return max(self.stretches, key=lambda each: each.evidence).recording
        return self.holds

    @property
    def replays(self) -> bool:
        """Whether anything recurs that the line does not account for."""
        return self.borrows or self.holds is not None

    def takes_from(self, other: "Reuse") -> bool:
        """Tell whether this search found sound that `other`, a search of other recordings, had called fresh."""
        return int(np.sum(other.fresh & ~self.fresh)) >= _WORD

    def cut_from(self, audio: Audio) -> Audio:
        """Return the audio without the stretches, or silence if that leaves nothing fresh."""
        if self.nothing_fresh:
            return replace(audio, samples=np.zeros_like(audio.samples))
        return cut(
            audio, np.array([(each.start - _MARGIN_SECONDS, each.end + _MARGIN_SECONDS) for each in self.stretches])
        )

    def fresh_part(self, recording: Recording) -> Recording:
        """Return the part that is to be judged. A mere copy is judged whole, for a score that decides nothing."""
        if not self.stretches or (self.replays and self.nothing_fresh):
            return recording
        return Recording(lambda rate: self.cut_from(recording.audio(rate)), recording.band)

    def verdict(self, result: Result) -> Result:
        """Return the model's result on the `fresh_part`, or a rejection as a replay if that part does not suffice."""
        too_little = self.nothing_fresh or self.continues or result.decision != "accept"
        return replayed(result) if self.replays and too_little else result


def in_attempt(new: Fingerprint, heard: Sequence[bytes], unfinished: Collection[int] = ()) -> Reuse:
    """Search as `reuse` does, but count nothing as fresh unless LEAST_FRESH of the sound is.

    unfinished: the places in `heard` of calls that are still going on, or were cut off.
    """
    used = reuse(new, heard)
    if used.stretches and used.fresh.sum() < LEAST_FRESH * _fresh(new, []).sum():
        used = replace(used, fresh=np.zeros_like(used.fresh))
    return replace(used, continues=any(each.recording in unfinished for each in used.stretches))


def reuse(new: Fingerprint, heard: Sequence[bytes]) -> Reuse:
    found = recurring(new, heard, RETOUCHED, enough=3)
    stretches = _telling(found, EVIDENCE) or _telling(_among(heard, _recordings(found), new, _ECHOING), EVIDENCE)
    stretches = _in_front(new, heard, stretches)
    used = _recordings(stretches)
    if used:
        stretches = _closely(new, heard, used, stretches)
    theirs = {n: [(each.kept_start, each.kept_end) for each in stretches if each.recording == n] for n in used}
    whole = (n for n in used if unmatched(heard[n], theirs[n]) < _WORD)
    times = times_heard(new, stretches)[_fresh(new, [])]
    borrows = np.sum(times == 1) >= max(_WORD, np.sum(times > 1) / 4)  # A greeting's edges are found unevenly.
    return Reuse(stretches, _fresh(new, stretches), next(whole, None), bool(borrows))


def _in_front(new: Fingerprint, heard: Sequence[bytes], found: list[Recurrence]) -> list[Recurrence]:
    """Keep the stretches of recordings whose loudest frames recur. In the others, it is music under fresh speech."""
    loudness, front = new.power.sum(axis=1)[1 : 1 + len(new.codes)], []
    for number in _recordings(found):
        own = [each for each in found if each.recording == number]
        inside = times_heard(new, own) > 0
        loud = replace(new, audible=inside & (loudness >= np.quantile(loudness[inside], 0.6)))
        if _telling(_among(heard, [number], loud, _LOUDEST), EVIDENCE / 2):
            front += own
    return front


def _closely(new: Fingerprint, heard: Sequence[bytes], used: list[int], rough: list[Recurrence]) -> list[Recurrence]:
    """Search again, more closely, in the few recordings that were found, and return the stretches that hold up.

    The lenient search misses short pieces of a copy, and runs on from a greeting into fresh speech. So what may be the
    line's gets its exact edges, and the rest must show on its own that it is a copy. It is not the line's if one
    recording among several accounts for most of it.
    """
    exact, evidence = _among(heard, used, new, UNCHANGED), _evidence(rough)
    (first, most), *others = evidence.most_common(2)
    alone = all(most > 2 * total for _, total in others)
    stretches = exact + [
        each
        for each in rough
        if (alone and len(heard) > 1 and each.recording == first)
        or not any(each.start < other.end and other.start < each.end for other in exact)
    ]
    rest = replace(new, audible=new.audible & (times_heard(new, stretches) == 0))
    if alone:
        return stretches + _telling(_among(heard, [first], rest, _PIECES), 0 if len(heard) > 1 else EVIDENCE / 2)
    return stretches + _telling(_among(heard, used, rest, RETOUCHED), EVIDENCE)


def _recordings(found: Sequence[Recurrence]) -> list[int]:
    return sorted({each.recording for each in found})


def _among(heard: Sequence[bytes], numbers: list[int], new: Fingerprint, search: Search) -> list[Recurrence]:
    found = recurring(new, [heard[n] for n in numbers], search)
    return [replace(each, recording=numbers[each.recording]) for each in found]


def _evidence(found: Sequence[Recurrence]) -> Counter[int]:
    totals = Counter[int]()
    for each in found:
        totals[each.recording] += round(each.evidence)
    return totals


def _telling(found: Sequence[Recurrence], least: float) -> list[Recurrence]:
    """Keep the stretches of those recordings whose total evidence is at least `least`."""
    evidence = _evidence(found)
    return [each for each in found if evidence[each.recording] >= least]


def _fresh(new: Fingerprint, stretches: Sequence[Recurrence]) -> Bools:
    return (new.codes != 0) & new.audible & (times_heard(new, stretches) == 0)


def replayed(result: Result) -> Result:
    return replace(result, decision="reject", reason="replay", advice=ADVICE)
