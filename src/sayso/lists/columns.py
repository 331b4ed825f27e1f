"""Which column is which: by the header if there is one, and by what the cells hold if not."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal

from sayso.lists import cells
from sayso.lists.paths import is_audio

Shape = Literal["recordings", "trials", "scores"]

# Sayso's name for each column, then the names that others use, in order of preference.
_SYNONYMS = {
    "path": "file filepath filename audiopath audiofile audiofilepath audio wavpath wavfile wav "
    "segmentid segment test testid paths",
    "speaker": "speakerid speakername spk spkid subjectid",
    "model": "modelid enrol enroll enrolid enrollid enrolment enrollment",
    "label": "targettype target istarget asvlabel cmlabel",
    "score": "llr sasvscore cmscore",
    "attack": "attackname attackid attacktype attacklabel",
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

# The columns of other people's lists that have no header. The first layout that fits a list is taken.
_KEYS = (
    "model path attack label",  # ASVspoof 2019, logical access.
    "model path label attack",
    "model path gender attack label",  # ASVspoof 5, track 2.
    "model path environment attack label",  # ASVspoof 2019: physical access, and the lists for detectors.
    "model path codec transmission attack label trim subset",  # ASVspoof 2021, logical access.
    "model path gender codec codec_quality codec_seed attack_tag attack label reserved",  # ASVspoof 5, track 1.
    # ASVspoof 2021, physical access. The attack is the device that replays the recording.
    "model path room microphone distance attack_room attack_microphone attack attack_distance label trim subset",
    "model path codec source attack label trim subset vocoder task team gender_pair language",  # ASVspoof 2021, DF.
)
_LAYOUTS: dict[Shape, tuple[str, ...]] = {
    "recordings": ("speaker paths",),  # ASVspoof's enrolment lists.
    "trials": _KEYS,
    "scores": (
        "attack_id label score",  # ASVspoof 2019's baseline verifier.
        "path attack_id label score",  # ASVspoof 2019's detectors.
        *(f"{key} score" for key in _KEYS),
        "model path score label model_length test_length model_cohort_mean test_cohort_mean",  # WeSpeaker's AS-norm.
    ),
}


@lru_cache(1024)
def plain(title: str) -> str:
    """Return a column's title without case, spacing, punctuation, or "(s)" after it."""
    title = re.sub(r"[ _(\[]+(s|secs?|seconds)[)\]]?$", "", cells.name(title).casefold())
    return re.sub(r"[\W_]", "", title)


def from_header(header: Sequence[str]) -> list[str]:
    """Return Sayso's name for each column. A synonym counts only if no column has a better name."""
    names = [plain(title) for title in header]
    if {"asvlabel", "sasvscore"} & set(names):  # In ASVspoof 5's keys and scores, this is the speaker who is claimed.
        names = ["model" if name == "spk" else name for name in names]
    for name, synonyms in _SYNONYMS.items():
        best = next((title for title in (name, *synonyms.split()) if title in names), None)
        names = [name if title == best else title for title in names]
    return names


def from_cells(rows: Sequence[Sequence[str]], shape: Shape) -> list[str] | None:
    """Return the names of the columns of a list with no header, or None if it has no known layout.

    A list of recordings has audio files' names, perhaps with a speaker before or after each.
    The others have a model and then a test, with a label and a score before or after them.
    A list of scores may also have a label alone or a test alone, and NIST's older keys put a side after the test.
    """
    width, scored = len(rows[0]), shape == "scores"
    regular = [row for row in rows if len(row) == width]
    if 2 * len(regular) <= len(rows):
        return None
    for layout in map(str.split, _LAYOUTS[shape]):
        if len(layout) == width and all(map(_fits, layout, zip(*regular, strict=True))):
            return layout
    if width > 5:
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
        claim("label", _is_label_word, _is_label)
    free = [column for column, name in enumerate(names) if not name]
    if scored and width == 2 and free == [0] and all(len(row[0].split()) == 1 for row in regular):
        return ["path", "score"]
    has_side = len(free) == 3 and all(row[free[2]].strip().lower() in cells.SIDES for row in regular)
    if free and ((len(free) != 2 and not has_side) or free[-1] - free[0] >= len(free)):
        return None
    for column, name in zip(free, ("model", "path", "channel"), strict=False):
        names[column] = name
    return names


def _fits(name: str, column: Sequence[str]) -> bool:
    """Return whether some cells could be the column that a layout calls `name`."""
    texts = list(map(cells.clean, column))
    if name == "paths":
        return any("," in text for text in texts) and not any(" " in text for text in texts)
    tests: dict[str, Callable[[str], object]] = {
        "label": _is_label_word,
        "score": cells.is_number,
        "gender": lambda text: text in ("F", "M"),
        "attack": lambda text: not cells.is_number(text) and text.lower() not in cells.SIDES,
        "attack_id": re.compile(r"-|bonafide|A\d\d|[A-C]{2}").fullmatch,
    }
    return name not in tests or 2 * sum(bool(tests[name](text)) for text in texts) > len(texts)


def _are_files(column: Sequence[str]) -> bool:
    """Return whether the first cell and most others name audio files. A column with an unknown title does not."""
    return is_audio(column[0]) and 2 * sum(map(is_audio, column)) > len(column)


def _is_label(cell: str) -> bool:
    return cells.label_word(cell) in cells.LABELS


def _is_label_word(cell: str) -> bool:
    return _is_label(cell) and not cells.is_number(cell)


def _is_fraction(cell: str) -> bool:
    return cells.is_number(cell) and ("." in cell or "," in cell or "inf" in cell)


def _is_not_label_but_number(cell: str) -> bool:
    return cells.is_number(cell) and not _is_label(cell)
