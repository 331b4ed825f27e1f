"""What was said, in a form where two spellings of one text are equal."""

import unicodedata

Words = tuple[str, ...]

DIGITS: Words = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

_APOSTROPHES = "'’‘`´ʼ"
_TATWEEL = "\u0640"
_ZERO_WIDTH_SPACE = "\u200b"
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_OPTIONAL_MARKS = ("ARABIC", "HEBREW", "VARIATION")


def words(text: str | None) -> Words:
    """Return the words of `text`, without case or punctuation, and with each digit as its English word.

    In scripts that are written without spaces, each letter counts as a word, so that spacing makes no difference.
    """
    plain = (text or "").translate(dict.fromkeys(map(ord, _APOSTROPHES)))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", plain).casefold())
    folded = folded.replace("i\u0307", "i")  # What the Turkish İ folds to.
    return tuple("".join(map(_spell, folded)).split())


def _spell(character: str) -> str:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category == "Nd":
        return f" {DIGITS[unicodedata.decimal(character)]} "
    if character == _TATWEEL or (category == "Cf" and character != _ZERO_WIDTH_SPACE):
        return ""
    if category[0] == "M" and name.startswith(_OPTIONAL_MARKS):
        return ""
    if category[0] not in "LMN":
        return " "
    return f" {character} " if name.startswith(_UNSPACED_SCRIPTS) else character
