"""Diarisation of a call as it goes: which pieces are the caller's, and whether the caller is still there."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayso.checks.synthetic import SyntheticCheck
from sayso.checks.veto import Veto
from sayso.diarisation import policy
from sayso.diarisation.samples import Comparer, Sample
from sayso.diarisation.voices import ECHO, STAFF, diarise
from sayso.frontend.turns import active_level
from sayso.recording import Recording, joined
from sayso.voiceprint import Voiceprint

VOICE_CHANGED = "voice_changed"
UNJUDGED = "unjudged"  # The caller has not been recognised for too long, though nobody else has been either.
RECENT_VOICE, RECENT_LEVEL = 3, 9  # The pieces that give the caller's present voice, and their level.


def may_be_speech(piece: Recording) -> bool:
    """Tell whether somebody may be speaking in a piece. Ringing, music and silence are all that is ruled out.

    The speech detector finds no voice in speech that is distorted enough, so its word alone will not do.
    """
    problem, no_voice = piece.quality.problem_as_test, piece.screening.degradations.no_speech
    return not (no_voice and problem and problem.reason in ("tone", "silence", "too_short"))


@dataclass(frozen=True)
class Turn:
    """What a piece of a call turned out to be.

    pieces: the caller's speech that it adds, which is none if it was left out.
    is_new: these are a far louder voice than all before them, so whatever was made of that must be given up.
    """

    pieces: Sequence[Recording] = ()
    is_new: bool = False


class CallerTracker:
    """Tracks the loudest voice of a call, which is taken for the caller's.

    It goes by level, and compares voices only where the level jumps. So a caller who speaks up is still the caller.
    left_out: the seconds of speech that have been left out, by cause.
    quiet: the seconds of those that were not faint enough to be surely an echo.
    louder: pieces that are too few yet to say whether they are a new voice.
    """

    def __init__(self, comparer: Comparer) -> None:
        self.comparer, self.left_out, self.quiet = comparer, defaultdict[str, float](float), 0.0
        self.louder: list[Recording] = []
        self._recent = deque[Recording](maxlen=RECENT_VOICE)
        self._levels = deque[tuple[float, float]](maxlen=RECENT_LEVEL)  # Of each piece's speech, and of its sound.
        self._faint_run = 0  # The faint pieces since one was last at the caller's level, or had their voice.

    def hear(self, piece: Recording, *, find_staff: bool = True) -> Turn:
        """Take in the next piece. Without `find_staff`, one at the caller's usual level is not analysed at all."""
        if (
            not find_staff
            and self._levels
            and abs(active_level(piece.audio().samples) - self._usual[1]) < policy.USUAL_DB
        ):
            self._faint_run = 0
            return Turn([piece])
        if self._is_echo(piece):
            return self.leave_out(piece, ECHO)
        if not _is_usable(piece):
            return Turn([piece])
        is_louder = bool(self._recent) and piece.windows.level >= self._usual[0] + policy.FAINT_DB
        if (find_staff or is_louder) and self.comparer.is_staff(piece, alone=False):
            return self.leave_out(piece, STAFF)
        if not is_louder:
            self.remember([piece])
            return Turn([piece])
        self.louder.append(piece)
        return self.settle(policy.LOUDER) or Turn([piece])

    def settle(self, least: float = policy.LEAST_VOICE) -> Turn | None:
        """Return the louder pieces as a new voice, if they are one and have `least` seconds of speech."""
        parts = [self.loud_part(each, each.windows.level) for each in self.louder]
        if sum(each.windows.total for each in parts) < least:
            return None
        pieces, self.louder, is_same = self.louder, [], self._is_recent(parts)
        if not is_same:
            self.left_out[ECHO] += _seconds(self._recent)
            self._recent.clear()
            self._levels.clear()
        self.remember(parts)
        return None if is_same else Turn(pieces, is_new=True)

    def remember(self, pieces: Sequence[Recording]) -> None:
        """Take these pieces as the latest examples of the caller's voice and level."""
        for piece in pieces:
            if len(piece.windows) and piece not in self._recent:
                self._recent.append(piece)
                self._levels.append((piece.windows.level, active_level(piece.audio().samples)))

    def leave_out(self, piece: Recording, cause: str) -> Turn:
        """Count a piece as echo or as staff."""
        if may_be_speech(piece):
            self.left_out[cause] += piece.quality.speech_seconds
            if cause == ECHO and len(piece.windows) and piece.windows.level > self._usual[0] - policy.ECHO_DB:
                self.quiet += piece.quality.speech_seconds
        return Turn()

    def loud_part(self, piece: Recording, level: float | None = None) -> Recording:
        """Return a piece without the windows that are far under `level`, or the caller's, unless all of them are."""
        if not self._recent or not len(piece.windows):
            return piece
        loud = piece.windows.level_db > (self._usual[0] if level is None else level) - policy.FAINT_DB
        return piece.only(loud) if loud.any() else piece

    def is_faint(self, piece: Recording) -> bool:
        """Tell whether a piece is far under the caller's level. One word of the caller's is too little to go by."""
        if sum(each.windows.total for each in self._recent) < policy.LEAST_VOICE:
            return False
        if len(piece.windows):
            return piece.windows.level <= self._usual[0] - policy.FAINT_DB
        return piece.quality.level_db <= self._usual[0] - policy.INAUDIBLE_DB

    @property
    def _usual(self) -> list[float]:
        """The caller's level in decibels: that of their speech, and that which `active_level` gives."""
        return list(np.median(self._levels, axis=0))

    def _is_echo(self, piece: Recording) -> bool:
        """Tell whether a piece is faint and not the caller's. Only now and then is a faint one compared to find out."""
        if not self.is_faint(piece):
            self._faint_run = 0
            return False
        is_near = len(piece.windows) and piece.windows.level > self._usual[0] - policy.ECHO_DB
        is_due = is_near or self._faint_run % (policy.SKIPPED + 1) == policy.SKIPPED
        is_callers = is_due and _is_usable(piece) and self._is_recent([piece])
        self._faint_run += not is_callers
        return not is_callers

    def _is_recent(self, pieces: Sequence[Recording]) -> bool:
        """Tell whether these pieces surely have the voice that has been heard lately."""
        if not self.comparer.mode:
            return False
        sides = (self.comparer.sample(joined(some)) for some in (self._recent, pieces))
        return self.comparer.odds_of_change(*sides) <= -policy.SURE


class ChangeDetector:
    """Detects a change of speaker in a call that has been accepted.

    Pieces that are not surely the caller's are gathered, and each one that is cancels one of them.
    Once they are enough to tell, they are judged as one recording: a second or two says too little about a voice.
    A model that compares voices only on words that it has learnt cannot follow a conversation, and applies only vetoes.
    """

    def __init__(self, tracker: CallerTracker, voiceprint: Voiceprint, vetoes: Sequence[Veto | SyntheticCheck]) -> None:
        self.tracker, self._comparer, self._voiceprint = tracker, tracker.comparer, voiceprint
        self._vetoes = [(veto.reason, veto.watch()) for veto in vetoes]
        self._caller: Sample | None = None
        self._skipped: list[Recording] = []
        self._doubted: list[Recording] = []
        self._unjudged = 0.0
        self._left_out = self._quiet = 0.0  # What the tracker had counted when the caller was last heard.

    @property
    def has_lost_caller(self) -> bool:
        """Whether so much has been left out since the caller last spoke that anyone may have the phone."""
        return self._absent >= policy.MOST_ABSENT or self.tracker.quiet - self._quiet >= policy.MOST_DOUBTED

    def begin(self, accepted: Recording) -> None:
        """Start to watch, from the speech on which the caller was accepted."""
        self._skipped, self._doubted, self._unjudged = [], [], 0.0
        self._note_caller()
        if self._comparer.mode:
            self._caller = self._comparer.sample(diarise(self._comparer, accepted).speech)

    def objection(self, piece: Recording) -> str | None:
        """Return the reason why the accept no longer stands after this piece, or None if it does."""
        if not (self._doubted or self._unjudged or self._absent) and len(self._skipped) < policy.SKIPPED:
            self._skipped.append(piece)
            return None
        if not may_be_speech(piece):
            return None
        skipped, self._skipped = self._skipped, []
        # Another voice may have begun in the pieces that were skipped, so go back until the caller's is found.
        for each in filter(may_be_speech, [piece, *reversed(skipped)]):
            is_callers = self._examine(each, is_late=each is not piece)
            if vetoed := self.veto(each):
                return vetoed
            if is_callers:
                break
        # Faint speech is an echo, unless it goes with doubted speech that is not faint.
        if all(map(self.tracker.is_faint, self._doubted)):
            while self._doubted:
                self.tracker.leave_out(self._doubted.pop(), ECHO)
        if self._is_another_voice():
            return VOICE_CHANGED
        return UNJUDGED if self._unjudged >= policy.MOST_DOUBTED else None

    def veto(self, piece: Recording) -> str | None:
        """Return the reason of the first of the user's checks that refuses this piece, if any does.

        They are not asked about mere noise, since their refusal is final.
        """
        problem = piece.quality.problem_as_test
        if piece.screening.degradations.no_speech and problem and problem.reason == "noise":
            return None
        return next((reason for reason, allows in self._vetoes if not allows(piece)), None)

    @property
    def _absent(self) -> float:
        """The seconds of echo or of staff since the caller last spoke."""
        return sum(self.tracker.left_out.values()) - self._left_out

    def _note_caller(self) -> None:
        self._left_out, self._quiet = sum(self.tracker.left_out.values()), self.tracker.quiet

    def _examine(self, piece: Recording, is_late: bool) -> bool:
        """Count a piece as unjudged, staff, doubted or the caller's, and return whether it is the caller's."""
        if piece.quality.problem_as_test:
            self._unjudged += piece.quality.speech_seconds
            return False
        heard = self.tracker.loud_part(piece)
        if self._comparer.is_staff(heard, alone=False):
            self.tracker.leave_out(piece, STAFF)
            return False
        if self._odds_of_another(heard) > -self._comparer.weighed(policy.SURE):
            self._doubted.insert(0 if is_late else len(self._doubted), heard)
            return False
        if not is_late:
            if self._caller and not self._doubted and self._caller.seconds < 2 * policy.COMPARED:
                self._caller = self._comparer.pooled([self._caller, self._comparer.sample(heard)])
            self._doubted = self._doubted[1:]
            self._unjudged *= bool(self._doubted)
            self.tracker.remember([piece])
            self._note_caller()
        return True

    def _is_another_voice(self) -> bool:
        """Judge the latest of the doubted speech, if there is enough. What came earlier may be the caller's own."""
        if not self._caller or _seconds(self._doubted) < policy.MOST_DOUBTED:
            return False
        while _seconds(self._doubted[1:]) >= policy.MOST_DOUBTED:
            del self._doubted[0]
        other = joined(self._doubted)
        if self._comparer.staff_among([self._caller, self._comparer.sample(other)])[1]:
            self.tracker.leave_out(other, STAFF)
            self._doubted = []
            return False
        odds = self._odds_of_another(other)
        if odds <= 0:
            self._note_caller()
        if odds < -policy.SURE:
            self._doubted = []
        return odds > 0

    def _odds_of_another(self, speech: Recording) -> float:
        if not self._caller:
            return -np.inf
        return self._comparer.odds_of_take_over(self._caller, self._voiceprint, self._comparer.sample(speech))


def _is_usable(piece: Recording) -> bool:
    return bool(len(piece.windows)) and not piece.quality.problem_as_test


def _seconds(pieces: Sequence[Recording]) -> float:
    return sum(each.quality.speech_seconds for each in pieces)
