"""The voices in one recording, and which of them may be the caller's.

The turn model proposes a split of the windows in two. Only if it looks real are the two groups embedded and tried
against each other, and the caller's embedding then serves the score too. So most recordings cost nothing more.
"""

from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from sayso.arrays import Bools
from sayso.diarisation import policy
from sayso.diarisation.samples import Comparer
from sayso.errors import UnusableAudio
from sayso.frontend.turns import turn_model
from sayso.recording import Recording

ECHO, STAFF = "echo", "staff"
STAFF_VOICE = "staff_voice", "only a staff voice was heard: record the caller"


class Scrutiny(NamedTuple):
    """How hard a second voice is looked for.

    doubted: the percentage of one person's recordings in which the model compares two parts.
    odds: the log odds above which those are two voices.
    faint_db: how far under the loudest a voice must be to be left out. A take must not lose a member who speaks softly.
    """

    doubted: int
    odds: float
    faint_db: float = policy.ECHO_DB


TRIAL = Scrutiny(policy.DOUBTED_TRIALS, policy.SURE, policy.FAINT_DB)
TAKE = Scrutiny(policy.DOUBTED_TAKES, policy.LIKELY)
SUSPECT = Scrutiny(100, 0.0)  # Something other than the turn model suggests a second voice.
POSSIBLE = Scrutiny(100, -policy.SURE)  # For a second voice that counts only if it is then found to be staff.


@dataclass(frozen=True)
class Diarisation:
    """Who speaks in a recording.

    voices: for each voice that may be the caller's, the recording with that voice alone. Empty if all are staff.
    speech: the recording with all of those. It is the very same object if nothing was left out.
    left_out: the seconds of speech that were left out, by cause.
    excerpts: where there are several voices, as much of each as a comparison needs.
    """

    speech: Recording
    voices: tuple[Recording, ...]
    left_out: dict[str, float] = field(default_factory=dict)
    excerpts: tuple[Recording, ...] = ()

    @property
    def problem(self) -> UnusableAudio | None:
        return None if self.voices else UnusableAudio(*STAFF_VOICE)


def diarise(comparer: Comparer, recording: Recording, scrutiny: Scrutiny = TRIAL) -> Diarisation:
    """Return who speaks in a recording, with its echo and the staff's voices left out."""
    if recording.quality.speech_seconds < 2 * policy.LEAST_VOICE or not len(recording.windows):
        if comparer.is_staff(recording, alone=True):
            return Diarisation(recording, (), {STAFF: recording.quality.speech_seconds})
        return Diarisation(recording, (recording,))
    voices = _loud_voices(comparer, recording, scrutiny)
    own = _without_staff(comparer, recording, voices)
    if len(voices) == 1 and comparer.may_hold_staff(recording.only(voices[0])):
        rest = _without_staff(comparer, recording, closer := _loud_voices(comparer, recording, POSSIBLE))
        # If the whole is surely staff, then a part that is still like them is no second voice.
        if len(rest) < len(closer) and (own or not any(comparer.may_hold_staff(recording.only(n)) for n in rest)):
            voices, own = closer, rest
    nothing = np.zeros(len(recording.windows), bool)
    loud, kept = np.any(voices, axis=0), np.any([nothing, *own], axis=0)
    lost = {ECHO: recording.windows[~loud].total, STAFF: recording.windows[loud & ~kept].total}
    speech, parts = recording.only(kept) if own else recording, tuple(recording.only(each) for each in own)
    excerpts = tuple(_compared(recording, each) for each in own if len(own) > 1)
    left_out = {cause: round(seconds, 2) for cause, seconds in lost.items() if seconds}
    return Diarisation(speech, parts, left_out, excerpts)


def _without_staff(comparer: Comparer, recording: Recording, voices: list[Bools]) -> list[Bools]:
    """Return the voices that are not staff, judged each on its own and then against each other."""
    rest = [each for each in voices if not comparer.is_staff(_compared(recording, each), alone=len(voices) == 1)]
    if len(rest) < 2 or not comparer.mode:
        return rest
    return list(compress(rest, ~comparer.staff_among([comparer.sample(_compared(recording, each)) for each in rest])))


def _loud_voices(comparer: Comparer, recording: Recording, scrutiny: Scrutiny) -> list[Bools]:
    """Return the windows of each voice that is not faint."""
    windows = recording.windows
    audible = windows.level_db > windows.loudest(policy.LEAST_VOICE) - policy.INAUDIBLE_DB
    voices = _divided(comparer, recording, audible, scrutiny)
    if len(voices) == 1 and windows[~audible].total < policy.LEAST_VOICE:
        return [np.ones(len(windows), bool)]
    loudest = max(windows[each].median_level for each in voices)
    return [each for each in voices if windows[each].median_level > loudest - scrutiny.faint_db]


def _divided(comparer: Comparer, recording: Recording, audible: Bools, scrutiny: Scrutiny) -> list[Bools]:
    """Split the windows for as long as the halves are two voices, and then join any parts that are one."""
    turns, waiting, parts = turn_model(), [audible], list[Bools]()
    while waiting:
        group, has_room = waiting.pop(0), len(waiting) + len(parts) + 2 <= policy.MOST_VOICES
        windows, half = recording.windows[group], group.copy()
        # Most splits that leave two voices in one half are found by the first, so the halves get no benefit of doubt.
        wanted = scrutiny if group is audible else TRIAL
        first = turns.split(windows, policy.LEAST_VOICE) if has_room else None
        if first is not None and turns.odds(windows, first) >= turns.usual[100 - wanted.doubted]:
            half[group] = first
            if _are_two(comparer, recording, half, group & ~half, wanted):
                waiting += [half, group & ~half]
                continue
        parts.append(group)
    voices = parts[:1] if len(parts) > 2 else parts
    for part in parts[len(voices) :]:
        same = [n for n, each in enumerate(voices) if not _are_two(comparer, recording, each, part, scrutiny)]
        if same:
            voices[same[0]] = voices[same[0]] | part
        else:
            voices.append(part)
    return voices


def _are_two(comparer: Comparer, recording: Recording, first: Bools, second: Bools, scrutiny: Scrutiny) -> bool:
    """Tell whether two groups of windows are two voices. Even odds will do if one is faint, since it is left out."""
    # The turn model's odds grow with length, even for one voice, so a long recording gives it only a sample.
    windows, both = recording.windows, _sampled(recording, first) | _sampled(recording, second)
    by_turns = turn_model().odds(windows[both], first[both])
    is_faint = abs(windows[first].median_level - windows[second].median_level) >= scrutiny.faint_db
    needed = 0.0 if is_faint else scrutiny.odds
    if not comparer.mode:
        return by_turns > needed
    # In a trial, the openings alone mostly show that there is one voice. A call's later looks have the same openings.
    for excerpt in (_opening, _compared) if scrutiny == TRIAL else (_compared,):
        ours, theirs = (comparer.sample(excerpt(recording, each)) for each in (first, second))
        if comparer.odds_of_two(ours, theirs, by_turns) <= needed:
            return False
    return True


def _opening(recording: Recording, chosen: Bools) -> Recording:
    """Return the first few seconds of these windows."""
    seconds = recording.windows.seconds * chosen
    return recording.only(chosen & (seconds.cumsum() - seconds < policy.OPENING))


def _compared(recording: Recording, chosen: Bools) -> Recording:
    """Return as much of the speech in these windows as a comparison needs."""
    return recording.only(_sampled(recording, chosen))


def _sampled(recording: Recording, chosen: Bools) -> Bools:
    """Return these windows, or an even sample of them if they hold far more speech than a comparison needs."""
    if chosen.all() or (share := policy.COMPARED / recording.windows[chosen].total) >= 1 / 2:
        return chosen
    return chosen & (np.diff(np.floor(chosen.cumsum() * share), prepend=0) > 0)
