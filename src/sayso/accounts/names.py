"""Checks on the names and texts that people choose."""

import unicodedata

from sayso.accounts.errors import Invalid
from sayso.text import words
from sayso.verifier import MOST_WORDS

MAX_NAME = 200
MAX_PHRASE = 300
MAX_CONSENT = 10_000
# A policy: a lone word with fewer letters takes about half a second to say, which is the least that can be judged.
FEWEST_LETTERS = 8


def checked_name(name: str) -> str:
    """Return `name` in composed form and without the spaces around it, or raise `Invalid`. Letter case counts."""
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= MAX_NAME:
        raise Invalid("invalid_name", f"a name has 1 to {MAX_NAME} characters, not {len(name)}")
    if name in (".", ".."):  # No browser can put these in a URL.
        raise Invalid("invalid_name", f"{name!r} cannot be a name")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise Invalid("invalid_name", f"the name {name!r} has a control character or is not valid Unicode")
    return name


def checked_phrase(phrase: str) -> str:
    if len(phrase) > MAX_PHRASE or not words(phrase):
        raise Invalid("invalid_text", f"a phrase has at least one word and at most {MAX_PHRASE} characters")
    return _unicode(phrase.strip())


def checked_new_phrase(phrase: str) -> str:
    """Return the phrase without the spaces around it, or raise `Invalid` if its takes would all be refused."""
    said = words(phrase[: MAX_PHRASE + 1])
    if len(phrase) > MAX_PHRASE or len(said) > MOST_WORDS:
        raise Invalid("phrase_too_long", f"a phrase has at most {MOST_WORDS} words and {MAX_PHRASE} characters")
    # Decomposing counts the letters within a Korean syllable.
    if len(said) == 1 and len(unicodedata.normalize("NFD", said[0])) < FEWEST_LETTERS:
        raise Invalid("phrase_too_short", "one short word is too little: choose a phrase that takes two seconds to say")
    return checked_phrase(phrase)


def checked_consent(text: str) -> str:
    if len(text) > MAX_CONSENT or not text.strip():
        raise Invalid("invalid_consent", f"the text of a consent has 1 to {MAX_CONSENT} characters")
    return _unicode(text)


def _unicode(text: str) -> str:
    if any(unicodedata.category(character) == "Cs" for character in text):
        raise Invalid("invalid_text", "the text is not valid Unicode")
    return text
