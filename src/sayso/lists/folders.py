"""A folder with one subfolder per speaker, in place of a list."""

import os
from collections.abc import Callable
from pathlib import Path

from sayso.audio import Clip
from sayso.errors import ListError
from sayso.lists import cells
from sayso.lists.paths import is_audio
from sayso.lists.records import Utterance


def audio_files(folder: Path) -> list[Path]:
    """Return the audio files at any depth, in order of name."""
    return files_under(folder, is_audio)


def files_under(folder: Path, wanted: Callable[[str], bool]) -> list[Path]:
    """Return the files with a `wanted` name, in order. Hidden files and macOS's archive folders are left out."""

    def refuse(error: OSError) -> None:
        raise ListError(f"{error.filename}: {error.strerror}") from error

    found: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        real = here.resolve()
        folders[:] = [name for name in folders if _is_shown(name) and not real.is_relative_to((here / name).resolve())]
        found += [here / name for name in files if _is_shown(name) and wanted(name)]
    return sorted(found)


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def read_folder(folder: Path, names_only: bool) -> list[Utterance]:
    """Return a folder's recordings. Each subfolder is a speaker, and each folder inside that is a session."""
    recordings = []
    for file in audio_files(folder):
        *parents, _ = map(cells.name, file.relative_to(folder).parts)
        if not parents:
            raise ListError(f"{folder}: {file.name!r} belongs to no speaker: put each speaker's files in a subfolder")
        clip = Clip(file.relative_to(folder).as_posix() if names_only else file)
        recordings.append(Utterance(clip, parents[0], "/".join(parents) if parents[1:] else ""))
    if not recordings:
        raise ListError(f"{folder}: there are no audio files in its subfolders, and no wav.scp")
    return recordings
