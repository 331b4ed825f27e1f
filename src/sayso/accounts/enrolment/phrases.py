"""Whether a pass phrase that someone has just chosen can be enrolled, so that they are told before they record it."""

import unicodedata

from sayso.accounts.errors import Invalid
from sayso.accounts.names import MAX_PHRASE, checked_phrase
from sayso.text import words
from sayso.verifier import MOST_WORDS

# A policy: a lone word with fewer letters takes about half a second to say, which is the least that can be judged.
FEWEST_LETTERS = 8


def checked_new_phrase(phrase: str) -> str:
    """Return the phrase without the spaces around it, or raise `Invalid` if its takes would all be refused."""
    said = words(phrase[: MAX_PHRASE + 1])
    if len(phrase) > MAX_PHRASE or len(said) > MOST_WORDS:
        raise Invalid("phrase_too_long", f"a phrase has at most {MOST_WORDS} words and {MAX_PHRASE} characters")
    # Decomposing counts the letters within a Korean syllable.
    if len(said) == 1 and len(unicodedata.normalize("NFD", said[0])) < FEWEST_LETTERS:
        raise Invalid("phrase_too_short", "one short word is too little: choose a phrase that takes two seconds to say")
    return checked_phrase(phrase)
