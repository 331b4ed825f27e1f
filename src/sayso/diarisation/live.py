"""Who speaks when, kept up as a call goes: which pieces are the caller's, and whether the caller is still there."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sayso.checks.synthetic import SyntheticCheck
from sayso.checks.veto import Veto
from sayso.diarisation import policy
from sayso.diarisation.samples import Comparer, Sample
from sayso.diarisation.voices import ECHO, STAFF, account_of
from sayso.recording import Recording, joined
from sayso.voiceprint import Voiceprint

VOICE_CHANGED = "voice_changed"
UNJUDGED = "unjudged"  # The caller has not been recognised for too long, though nobody else has been either.
RECENT_VOICE, RECENT_LEVEL = 3, 9  # The pieces that give the caller's present voice, and level.


def may_be_speech(piece: Recording) -> bool:
    """Tell whether somebody may be speaking in a piece. Ringing, music and silence are all that is ruled out.

    The speech detector finds no voice in speech that is distorted enough, so its word alone will not do.
    """
    problem = piece.quality.problem_as_test
    return not (
        piece.screening.degradations.no_speech and problem and problem.reason in ("tone", "silence", "too_short")
    )


@dataclass(frozen=True)
class Turn:
    """What a piece of a call turned out to be.

    pieces: the caller's speech that it adds, which is none if it was left out.
    is_new: these are a far louder voice than all before them, so whatever was made of that must be given up.
    """

    pieces: Sequence[Recording] = ()
    is_new: bool = False


@dataclass
class Follower:
    """Follows the loudest voice of a call, which is taken for the caller's.

    It goes by level, and compares voices only where the level jumps. So a caller who speaks up is still the caller.
    left_out: the seconds of speech that have been, by cause. absent: those since the caller was last heard.
    louder: pieces that are too few yet to say whether they are a new voice.
    """

    comparer: Comparer
    left_out: dict[str, float] = field(default_factory=dict)
    absent: float = 0.0
    louder: list[Recording] = field(default_factory=list)
    _recent: deque[Recording] = field(default_factory=lambda: deque(maxlen=RECENT_VOICE))
    _levels: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_LEVEL))

    def hear(self, piece: Recording, *, find_staff: bool = True) -> Turn:
        """Take in the next piece. Without `find_staff`, a piece at the caller's level is not embedded."""
        is_usable = len(piece.windows) and not piece.quality.problem_as_test
        if self._is_faint(piece) and not (is_usable and self._is_recent(piece)):
            return self.leave_out(piece, ECHO)
        if not is_usable:
            return Turn([piece])
        is_louder = bool(self._recent) and piece.windows.level >= self._level + policy.FAINT_DB
        if (find_staff or is_louder) and self.comparer.is_staff(piece, alone=False):
            return self.leave_out(piece, STAFF)
        self.absent = 0.0
        if not is_louder:
            self._remember([piece])
            return Turn([piece])
        self.louder.append(piece)
        return self.settle(policy.LOUDER) or Turn([piece])

    def settle(self, least: float = policy.LEAST_VOICE) -> Turn | None:
        """Return the louder pieces as a new voice, if they are one and have `least` seconds of speech."""
        parts = [self.loud_part(each, each.windows.level) for each in self.louder]
        if sum(each.windows.total for each in parts) < least:
            return None
        pieces, self.louder, is_same = self.louder, [], self._is_recent(*parts)
        if not is_same:
            self._count(ECHO, sum(each.quality.speech_seconds for each in self._recent))
            self._recent.clear()
            self._levels.clear()
        self._remember(parts)
        return None if is_same else Turn(pieces, is_new=True)

    def leave_out(self, piece: Recording, cause: str) -> Turn:
        if may_be_speech(piece):
            self._count(cause, piece.quality.speech_seconds)
            self.absent += piece.quality.speech_seconds
        return Turn()

    def loud_part(self, piece: Recording, level: float | None = None) -> Recording:
        """Return a piece less the windows that are faint beside the caller's level, unless it would be nothing."""
        if not self._recent or not len(piece.windows):
            return piece
        loud = piece.windows.level_db > (self._level if level is None else level) - policy.FAINT_DB
        return piece.only(loud) if loud.any() else piece

    @property
    def _level(self) -> float:
        return float(np.median(self._levels))

    def _remember(self, pieces: Sequence[Recording]) -> None:
        self._recent.extend(pieces)
        self._levels.extend(each.windows.level for each in pieces)

    def _is_faint(self, piece: Recording) -> bool:
        """One word is too little to go by, and so is a piece in which the speech detector hears no voice."""
        if sum(each.windows.total for each in self._recent) < policy.LEAST_VOICE:
            return False
        if len(piece.windows):
            return piece.windows.level <= self._level - policy.FAINT_DB
        return piece.quality.level_db <= self._level - policy.INAUDIBLE_DB

    def _is_recent(self, *pieces: Recording) -> bool:
        """Tell whether these pieces surely have the voice that has been heard lately."""
        if not self.comparer.mode:
            return False
        sides = (self.comparer.pooled([self.comparer.sample(each) for each in some]) for some in (self._recent, pieces))
        return self.comparer.odds_of_change(*sides) <= -policy.SURE

    def _count(self, cause: str, seconds: float) -> None:
        self.left_out[cause] = round(self.left_out.get(cause, 0.0) + seconds, 2)


class Watch:
    """Keeps an ear on a call that has been accepted.

    Pieces that are not surely the caller's are gathered, and each one that is cancels one of them.
    Once they are enough to tell, they are judged as one recording: a second or two says too little about a voice.
    A model that compares voices only on words that it has learnt cannot follow a conversation, and applies only vetoes.
    """

    def __init__(self, follower: Follower, voiceprint: Voiceprint, vetoes: Sequence[Veto | SyntheticCheck]) -> None:
        self.follower, self._comparer, self._voiceprint = follower, follower.comparer, voiceprint
        self._vetoes = [(veto.reason, veto.watch()) for veto in vetoes]
        self._caller: Sample | None = None
        self._skipped: list[Recording] = []
        self._doubted: list[Recording] = []
        self._unjudged = self._absent = 0.0

    @property
    def absent(self) -> float:
        """The seconds of echo or of staff since the caller last spoke."""
        return self.follower.absent + self._absent

    def begin(self, accepted: Recording) -> None:
        """Start to watch, from the speech on which the caller was accepted."""
        self._skipped, self._doubted, self._unjudged, self._absent = [], [], 0.0, 0.0
        if self._comparer.mode:
            self._caller = self._comparer.sample(account_of(self._comparer, accepted).speech)

    def objection(self, piece: Recording) -> str | None:
        """Return the reason why the accept no longer stands after this piece, or None if it does."""
        if not (self._doubted or self._unjudged or self._absent) and len(self._skipped) < policy.SKIPPED:
            self._skipped.append(piece)
            return None
        if not may_be_speech(piece):
            return None
        skipped, self._skipped = self._skipped, []
        if vetoed := self._examine(piece):
            return vetoed
        for each in filter(may_be_speech, skipped if self._doubted or self._unjudged else ()):
            if vetoed := self._examine(each, is_late=True):
                return vetoed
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

    def _examine(self, piece: Recording, is_late: bool = False) -> str | None:
        """Count a piece as the caller's, staff, doubted or unjudged. One that `is_late` came before the last."""
        if piece.quality.problem_as_test:
            self._unjudged += piece.quality.speech_seconds
            return self.veto(piece)
        heard = self.follower.loud_part(piece)
        if self._comparer.is_staff(heard, alone=False):
            self._leave_out(piece)
            return None
        self._absent = 0.0
        if self._odds_of_another(heard) > -policy.SURE:
            self._doubted.append(heard)
        elif not is_late:
            if self._caller and not self._doubted and self._caller.seconds < 2 * policy.COMPARED:
                self._caller = self._comparer.pooled([self._caller, self._comparer.sample(heard)])
            self._doubted = self._doubted[1:]
            self._unjudged *= bool(self._doubted)
        return self.veto(piece)

    def _leave_out(self, piece: Recording) -> None:
        self.follower.leave_out(piece, STAFF)
        self._absent, self.follower.absent = self.absent, 0.0

    def _is_another_voice(self) -> bool:
        """Judge the doubted speech if there is enough. Both the call so far and the enrolment have a say."""
        if not self._caller or sum(each.quality.speech_seconds for each in self._doubted) < policy.MOST_DOUBTED:
            return False
        voices = account_of(self._comparer, joined(self._doubted)).voices
        self._doubted = [max(voices, key=lambda each: each.quality.speech_seconds)] if voices else []
        if not voices or self._doubted[0].quality.speech_seconds < policy.MOST_DOUBTED:
            return False
        other = self._doubted[0]
        odds = self._odds_of_another(other) - self._comparer.odds_of(self._voiceprint, self._comparer.sample(other))
        if odds < -policy.SURE or other.quality.speech_seconds >= 2 * policy.MOST_DOUBTED:
            self._doubted = []
        return odds > 0

    def _odds_of_another(self, speech: Recording) -> float:
        return self._comparer.odds_of_change(self._caller, self._comparer.sample(speech)) if self._caller else -np.inf
