"""Finding the files that a list names, and saying which are not there."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from sayso.audio.sources import name_of
from sayso.errors import ListError
from sayso.lists.lines import Where

_FEW = 5
_MANY = 50


def locate(base: Path, name: str) -> Path | None:
    """The file `name` under `base`, allowing for Windows separators and for how macOS stores accents."""
    slashed = name.replace("\\", "/")
    for spelling in dict.fromkeys((name, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))):
        path = base / os.fsdecode(spelling.encode())  # Names on disk are UTF-8, even where the locale is not.
        if os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on a name that is too long.
            return path
    return None


def quoted(name: str) -> str:
    """A listed name, unless it is a URL or a long text, which may hold the recording itself."""
    return repr(name) if name_of(name) in (name, repr(name), "standard input") else name_of(name)


def sample(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - _FEW:,} more" if len(names) > _FEW else ""
    return ", ".join(map(quoted, names[:_FEW])) + more


def missing_error(path: Where, missing: Sequence[str], total: int, base: Path) -> ListError:
    """Name every missing file, unless a long list has none right, when the fault is the folder."""
    if len(missing) >= total > _MANY:
        return ListError(f"{path}: all {total:,} files are missing from {base}, such as {', '.join(missing[:_FEW])}")
    count = "1 file is" if len(missing) == 1 else f"{len(missing):,} files are"
    return ListError(f"{path}: {count} missing from {base}: {', '.join(missing)}")
