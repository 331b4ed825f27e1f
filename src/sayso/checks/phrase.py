"""The phrase check: were these the words, in this order?"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sayso.arrays import Floats, distinct
from sayso.checks.learnt_words import LearntWords, moments_of
from sayso.checks.lexicon import Lexicon
from sayso.checks.own_words import Example, OwnWords, packaged
from sayso.checks.protocol import Batch, Check, Claim, Evidence
from sayso.models.hmm import Hmm
from sayso.recording import Recording
from sayso.storage import stored
from sayso.text import Words
from sayso.voiceprint import EnrolledTake, Voiceprint

PHRASE = "phrase"

# A take's frames in each of its sessions, and its moments under the lexicon if that has its words.
Observation = tuple[tuple[Example, ...], Floats | None]
# An HMM of the takes' own words; or how the speaker's sounds differ from the lexicon's; or None, with no text.
Template = Hmm | Floats | None


@stored("phrase_check")
@dataclass(frozen=True)
class PhraseCheck(Check):
    """Checks that the claimed words were said. `copies` is the number of simulated sessions added to each take."""

    lexicon: Lexicon | None
    copies: int
    learnt: LearntWords = field(default_factory=LearntWords)
    own: OwnWords = field(default_factory=packaged)
    # One person's sounds fit another's words badly. So they count in the score only where the voice is this many
    # deviations above the impostors, and elsewhere give the reason only if their odds are under `plainly_other`.
    hopeful: float = 1.5
    plainly_other: float = -4.0
    share: float = 0.02  # Of the attempts that should fail, those made in the right voice with the wrong words.

    def observe(self, take: Recording, words: Words) -> Observation | None:
        if not words:
            return None
        sessions = [take, *take.copies(self.copies)]
        features = [each.features for each in sessions]
        moments = moments_of(self.lexicon.hmm, features, words) if self.lexicon and self.lexicon.knows(words) else None
        return tuple(map(self.own.example, sessions)), moments

    def enrol(self, takes: Sequence[EnrolledTake]) -> Template:
        if not all(take.words for take in takes):
            return None
        examples, moments = zip(*(take.observations[PHRASE] for take in takes), strict=True)
        if self.lexicon and all(each is not None for each in moments) and any(take.recognised for take in takes):
            return self.learnt.shifts(self.lexicon.hmm, np.sum(moments, axis=0, dtype=np.float64))
        return self.own.train([(each, take.words) for take, own in zip(takes, examples, strict=True) for each in own])

    def evidence(self, batch: Batch) -> Evidence:
        odds, hopeful = np.full(len(batch), np.nan), batch.voice_scores > self.hopeful
        asked = np.array([bool(claim.words) and not claim.by_voice for claim in batch.claims])[batch.claim_of]
        own = np.array([_own_hmm(claim) is not None for claim in batch.claims])[batch.claim_of]
        shifted = np.array([_shifts(claim.voiceprint) is not None for claim in batch.claims])[batch.claim_of]
        personal = asked & (own | (shifted & hopeful))
        for row in np.flatnonzero(personal):
            odds[row] = self.odds(batch.claims[batch.claim_of[row]], batch.tests[batch.test_of[row]])
        for test in np.unique(batch.test_of[asked & ~personal]):
            rows = np.flatnonzero(asked & ~personal & (batch.test_of == test))
            texts, text_of = distinct(self._asked(batch.claims[n]) for n in batch.claim_of[rows])
            odds[rows] = np.array(self._learnt_odds(batch.tests[test], texts))[text_of]
        aside = own & ~hopeful
        share, plain = np.where(asked & ~aside, self.share, 0.0), np.where(aside, self.plainly_other, 0.0)
        return Evidence("wrong_words", odds, share, plain, {PHRASE: odds.astype(np.float32)} if asked.any() else {})

    def can_check(self, claim: Claim) -> bool:
        return _own_hmm(claim) is not None or bool(self.lexicon and self.lexicon.knows(claim.words))

    def odds(self, claim: Claim, test: Recording) -> float:
        """Return the log odds that the claim's words were said, going by how that person says them."""
        if hmm := _own_hmm(claim):
            takes = sum(not take.learnt for take in claim.voiceprint.takes)
            return self.own.odds(hmm, test, claim.words, takes)
        return self._learnt_odds(test, [self._asked(claim)], _shifts(claim.voiceprint))[0]

    def odds_at_enrolment(self, take: Recording, words: Words, earlier: Voiceprint | None, any_language: bool) -> float:
        """Return the highest log odds of these words, with or without the `earlier` takes, or infinity if unknown.

        any_language: a first take that is plainly no learnt words defines how the text sounds, as for a new phrase.
        """
        if earlier and words == earlier.phrase and _own_hmm(Claim(earlier, words)):
            return self.odds(Claim(earlier, words), take)
        if not (self.lexicon and self.lexicon.knows(words)):
            return np.inf
        if any_language and not earlier and self._lag_and_misfit(take, words)[1] >= self.learnt.other_language_misfit:
            return np.inf
        odds = self._learnt_odds(take, [(words, self.learnt.unknown_accent)])
        return max(odds + (self._learnt_odds(take, [(words, 1.0)], _shifts(earlier)) if earlier else []))

    def is_another_language(self, take: Recording, words: Words) -> bool:
        """Tell whether the text fits far worse than the best learnt words do, which a slip or an accent cannot cause.

        Half as far is enough where even the best ones fit badly.
        """
        lag, misfit = self._lag_and_misfit(take, words)
        return lag >= self.learnt.other_language / (2 if misfit >= self.learnt.other_language_misfit else 1)

    def _lag_and_misfit(self, take: Recording, words: Words) -> tuple[float, float]:
        assert self.lexicon
        heard = self.learnt.readings(self.lexicon.hmm, self.learnt.scores(self.lexicon, take), take.features, words)
        return (heard.free - heard.whole) / len(words), self.learnt.misfit(heard, take.features)

    def _asked(self, claim: Claim) -> tuple[Words, float]:
        """Return the claim's words, and the factor by which other words may fit better than usual."""
        return claim.words, 1.0 if claim.voiceprint.words.issuperset(claim.words) else self.learnt.unenrolled

    def _learnt_odds(
        self, test: Recording, texts: Sequence[tuple[Words, float]], shifts: Floats | None = None
    ) -> list[float]:
        assert self.lexicon
        scores = self.learnt.scores(self.lexicon, test, shifts)
        return [self.learnt.odds(self.lexicon.hmm, scores, test.features, words, slack) for words, slack in texts]


def _own_hmm(claim: Claim) -> Hmm | None:
    """Return the voiceprint's own HMM, if it has one of the claim's words."""
    template = claim.voiceprint.references[PHRASE]
    return template if isinstance(template, Hmm) and template.knows(claim.words) else None


def _shifts(voiceprint: Voiceprint) -> Floats | None:
    template = voiceprint.references[PHRASE]
    return None if isinstance(template, Hmm) else template
