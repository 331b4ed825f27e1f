"""Which column is which: by the header if there is one, and by what the cells hold if not."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal

from sayso.lists import cells
from sayso.lists.folders import is_audio

Shape = Literal["recordings", "trials", "scores"]

# Sayso's name for each column, then the names that others use, in order of preference.
_SYNONYMS = {
    "path": "file filepath filename audiopath audiofile audiofilepath audio wavpath wavfile wav "
    "segmentid segment test testid",
    "speaker": "speakerid speakername spk spkid subjectid",
    "model": "modelid enrol enroll enrolid enrollid enrolment enrollment",
    "label": "targettype target istarget",
    "score": "llr",
    "text": "phrase transcript transcription",
    "session": "sessionid",
    "gender": "sex",
    "channel": "side",
    "start": "starttime begin",
    "end": "endtime stop",
    "line": "",
    "format": "",
}
KNOWN = frozenset(_SYNONYMS)


@lru_cache(1024)
def plain(title: str) -> str:
    """A column's title without case, spacing, punctuation, or "(s)" after it."""
    title = re.sub(r"[ _(\[]+(s|secs?|seconds)[)\]]?$", "", cells.name(title).casefold())
    return re.sub(r"[\W_]", "", title)


def from_header(header: Sequence[str]) -> list[str]:
    """Sayso's name for each column. A synonym counts only if no column has a better name."""
    names = [plain(title) for title in header]
    for name, synonyms in _SYNONYMS.items():
        best = next((title for title in (name, *synonyms.split()) if title in names), None)
        names = [name if title == best else title for title in names]
    return names


def from_cells(rows: Sequence[Sequence[str]], shape: Shape) -> list[str] | None:
    """Names for a list with no header, or None if it has no known shape.

    A list of recordings has audio files' names, perhaps with a speaker before or after each.
    The others have a model and then a test, with a label and a score before or after them.
    A list of scores may also have a label alone, and NIST's older keys put a side after the test.
    """
    width, scored = len(rows[0]), shape == "scores"
    regular = [row for row in rows if len(row) == width]
    if width > 5 or 2 * len(regular) <= len(rows):
        return None
    if shape == "recordings":
        names = ["path" if _are_files(column) else "speaker" for column in zip(*regular, strict=True)]
        return names if len(set(names)) == width else None
    names = [""] * width

    def claim(name: str, *tests: Callable[[str], bool]) -> bool:
        """Name the outermost free column in which most cells pass a test, trying the surest test first."""
        for test in tests:
            for column in dict.fromkeys((width - 1, 0, width - 2, 1)):
                if not names[column] and 2 * sum(test(cells.clean(row[column])) for row in regular) > len(regular):
                    names[column] = name
                    return True
        return False

    if width < 2 or (scored and not claim("score", _is_fraction, _is_not_label_but_number, cells.is_number)):
        return None
    if width - scored != 2:
        claim("label", lambda cell: _is_label(cell) and not cells.is_number(cell), _is_label)
    free = [column for column, name in enumerate(names) if not name]
    has_side = len(free) == 3 and all(row[free[2]].strip().lower() in cells.SIDES for row in regular)
    if free and ((len(free) != 2 and not has_side) or free[-1] - free[0] >= len(free)):
        return None
    for column, name in zip(free, ("model", "path", "channel"), strict=False):
        names[column] = name
    return names


def _are_files(column: Sequence[str]) -> bool:
    """The first cell is no file's name where it is a title that Sayso does not know."""
    return is_audio(column[0]) and 2 * sum(map(is_audio, column)) > len(column)


def _is_label(cell: str) -> bool:
    try:
        return cells.label(cell) >= 0
    except ValueError:
        return False


def _is_fraction(cell: str) -> bool:
    return cells.is_number(cell) and ("." in cell or "," in cell or "inf" in cell)


def _is_not_label_but_number(cell: str) -> bool:
    return cells.is_number(cell) and not _is_label(cell)
