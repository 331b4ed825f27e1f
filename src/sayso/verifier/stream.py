"""Verifying a call in progress: a few looks as its speech grows, one decision, and then detection of a take-over."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Protocol

import numpy as np

from sayso.arrays import Floats, one_blas_thread
from sayso.decision.sequential import looks_for
from sayso.decision.verdicts import DIFFERENT_VOICE
from sayso.diarisation.live import UNJUDGED, VOICE_CHANGED, ChangeDetector, Turn, may_be_speech
from sayso.errors import SaysoError
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.pieces import Cutter
from sayso.recording import Recording, joined
from sayso.results import CLEARLY_NOT, Result, advice_for

LISTENING = "listening", "there is not yet enough speech to decide: keep talking"
# Reasons that more speech may overturn. Any other is a user's own check.
OPEN = "different_voice", "unsure", "two_voices", "wrong_words", "replay"

# In seconds of speech.
FIRST = 1.0
LONGEST = 20.0  # A look at so much is the last, so a stranger gains nothing by staying on the line.
SOONEST_REJECT = 6.0
BLOCK = 3.0  # The mean embedding of stretches this long is about as good as that of all of them at once.

MOST_HELD = 90  # Seconds of sound, with its pauses.
GROWTH = 1.5  # Of the speech from one look to the next, so that there are few looks.


class Look(Protocol):
    def __call__(self, audio: Recording, /, *, looks: float) -> Result:
        """Verify some speech, with the threshold for so many chances."""


class Speech:
    """A buffer of the latest pieces that hold a voice. total: the seconds of speech that were ever added to it."""

    def __init__(self) -> None:
        self.pieces: list[Recording] = []
        self.total = 0.0

    def add(self, pieces: Iterable[Recording]) -> None:
        for piece in pieces:
            if not piece.screening.degradations.no_speech:
                self.pieces.append(piece)
                self.total += piece.quality.speech_seconds
        while (
            sum(each.quality.speech_seconds for each in self.pieces[1:]) > GROWTH * LONGEST
            or sum(each.audio().seconds for each in self.pieces) > MOST_HELD
        ):
            del self.pieces[0]

    def recording(self) -> Recording:
        """Return all of the speech. Once the newest pieces make a BLOCK they stay one, and are not embedded again."""
        count = len(list(takewhile(lambda each: each.quality.speech_seconds < BLOCK, reversed(self.pieces))))
        older, newest = self.pieces[: len(self.pieces) - count], self.pieces[len(self.pieces) - count :]
        blocks = [*older, joined(newest, as_one=True)] if newest else older
        if blocks[-1].quality.speech_seconds >= BLOCK:
            self.pieces = blocks
        return joined(blocks)


class SequentialTest:
    """Tests one claim against a call's pieces of sound as they come, and holds the result so far.

    A reject is final. An accept lasts while the caller's voice is recognised. After too much speech that cannot be
    judged, or an interruption, the result is `listening` again until the caller has been verified afresh.
    Whatever was decided on a faint voice, such as the agent's echo, is given up when a far louder one speaks.
    """

    def __init__(self, look: Look, listening: Result, changes: ChangeDetector, band: BandName) -> None:
        self._look, self._changes, self._tracker, self._band = look, changes, changes.tracker, band
        self.result = self._listening = listening
        self._speech, self._looked_at = Speech(), 0.0
        self._sound: Recording | None = None  # A piece that says what is wrong if none has a voice.
        self._was_accepted = False
        self.restarts = 0  # How often a louder voice has replaced a faint one.
        self._interrupted: Result | None = None  # An accept since whose interruption nobody has spoken.

    def hear(self, pieces: Sequence[Recording]) -> Result:
        """Take in the next pieces, and return the result as it now stands."""
        gathered: list[Recording] = []
        for piece in pieces:
            if self._is_over():
                break
            turn = self._tracker.hear(piece, find_staff=self.result.reason == LISTENING[0])
            if turn.is_new:
                self._give_up()
                gathered = []
            if self.result.decision == "accept":
                self._detect_change(turn)
            elif self.result.reason == LISTENING[0]:
                gathered += turn.pieces
                self._sound = self._sound or (None if self._was_accepted else piece)
        if gathered:
            self._listen(gathered)
        return self._reported()

    @property
    def undecided(self) -> Sequence[Recording]:
        """The pieces that may yet be judged as the start of a louder voice."""
        return () if self._is_over() else self._tracker.louder

    def interrupt(self) -> Result:
        """Withdraw an accept after a gap in the sound, such as a hold, since anyone may have the phone by now."""
        if self.result.decision == "accept":
            self._interrupted, self.result = self.result, self._listening
        return self.result

    def finish(self) -> Result:
        """Decide on what there is. A caller who hangs up during an interruption stays accepted."""
        if not self._is_over() and self.result.reason != LISTENING[0] and (turn := self._tracker.settle()):
            self._give_up()
            self._speech.add(turn.pieces)
        if self._interrupted:
            self.result = self._interrupted
        elif self.result.reason == LISTENING[0]:
            rate = BANDS[self._band].rate
            sound = self._sound or Recording.of((np.zeros(rate, np.float32), rate), self._band)
            self._judge(self._speech.recording() if self._speech.pieces else sound, last=True)
        return self._reported()

    def _is_over(self) -> bool:
        return self._was_accepted and self.result.decision == "reject"

    def _reported(self) -> Result:
        """Return the result, with the speech that was left out both before it was looked at and then."""
        if not (before := self._tracker.left_out):
            return self.result
        summed = {cause: round(seconds + self.result.left_out.get(cause, 0), 2) for cause, seconds in before.items()}
        return replace(self.result, left_out=self.result.left_out | summed)

    def _give_up(self) -> None:
        self.result, self._speech, self._looked_at = self._listening, Speech(), 0.0
        self._sound = self._interrupted = None
        self.restarts += 1

    def _detect_change(self, turn: Turn) -> None:
        for piece in turn.pieces:
            reason = self._changes.objection(piece)
            if reason == UNJUDGED:
                problem = piece.quality.problem_as_test
                self.result = replace(self._listening, advice=str(problem or LISTENING[1]))
                self._sound = piece if problem else None
            elif reason:
                self._reject(reason)
        if self._changes.has_lost_caller:
            self.interrupt()

    def _listen(self, pieces: list[Recording]) -> None:
        if not self._was_accepted:
            self._sound = pieces[-1]
        else:  # The sound that withdrew the accept must not spoil the looks that could give it back.
            spoken, pieces = list(filter(may_be_speech, pieces)), []
            for piece in spoken:
                self._interrupted, self._sound = None, self._sound or piece
                if not piece.quality.problem_as_test:
                    pieces.append(piece)
                elif reason := self._changes.veto(piece):
                    self._reject(reason)
                    return
        self._speech.add(pieces)
        latest = LONGEST if self._looked_at < LONGEST else self._looked_at + LONGEST / 2
        if self._speech.total >= max(FIRST, min(GROWTH * self._looked_at, latest)):
            self._judge(self._speech.recording(), last=False)

    def _reject(self, reason: str) -> None:
        self.result = replace(self.result, decision="reject", reason=reason, advice=advice_for(reason))

    def _judge(self, speech: Recording, last: bool) -> None:
        found, self._looked_at = (
            self._look(speech, looks=looks_for(last or self._speech.total >= LONGEST)),
            self._speech.total,
        )
        if found.decision == "accept" and not last:
            self._changes.begin(speech)
        if last or self._is_final(found):
            self.result, self._speech, self._sound, self._looked_at = found, Speech(), None, 0.0
            if self._was_accepted and found.reason == DIFFERENT_VOICE[1]:
                self._reject(VOICE_CHANGED)
            self._was_accepted |= found.decision == "accept"
        else:
            advice = found.advice if found.decision == "retry" else LISTENING[1]
            self.result = replace(found, decision="retry", reason=LISTENING[0], advice=advice)

    def _is_final(self, found: Result) -> bool:
        if found.decision == "retry":
            return False
        hopeless = found.reason == DIFFERENT_VOICE[1] and (found.score or 0) < CLEARLY_NOT
        return (
            found.reason not in OPEN
            or self._looked_at >= LONGEST
            or (hopeless and found.speech_seconds >= SOONEST_REJECT)
        )


class Stream:
    """Verifies a call from chunks of its samples, whose size affects no result. Use it from one thread at a time."""

    def __init__(self, sequential_test: SequentialTest, rate: int, band: BandName) -> None:
        self._test, self._cutter, self._rate, self._band = sequential_test, Cutter(rate), rate, band
        self._finished = False

    def feed(self, samples: Any) -> Result:
        """Take the next samples of one channel: an array, or bytes of 16-bit little-endian PCM.

        The result is `retry`, for the reason `listening`, until the call is decided.
        """
        if self._finished:
            raise SaysoError("this stream has finished: start another")
        for piece in self._cutter.feed(samples):
            self._hear(piece)
        return self._test.hear([])

    def finish(self) -> Result:
        """End the call, and return the decision on the speech that there is."""
        self._finished = True
        for piece in self._cutter.finish():
            self._hear(piece)
        return self._test.finish()

    @one_blas_thread
    def _hear(self, piece: Floats) -> None:
        self._test.hear([Recording.of((piece, self._rate), self._band)])
