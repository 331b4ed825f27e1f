"""Kaldi data directories: wav.scp, with segments, utt2spk, text and spk2gender where present."""

import math
from collections.abc import Iterable
from pathlib import Path

from sayso.audio import Archived, Clip
from sayso.errors import ListError
from sayso.lists import cells
from sayso.lists.lines import lines_of
from sayso.lists.paths import locate, missing_error, sample
from sayso.lists.records import Utterance


def data_directory(path: Path, names_only: bool = False) -> Path | None:
    """Return the data directory that `path` is or is in, or None. With `names_only`, it needs no wav.scp."""
    marks = ("wav.scp", "utt2spk", "spk2utt") if names_only else ("wav.scp",)
    folder = path.parent if path.name in marks else path
    return folder if any((folder / mark).is_file() for mark in marks) else None


def read_directory(folder: Path, names_only: bool) -> list[Utterance]:
    """Return a recording for each utterance. The segments of one file count as one session."""
    speakers = _speakers(folder)
    if names_only:
        clips = {name: Clip(name) for name in speakers}
    else:
        utterances = Utterances(folder)
        if unlabelled := [name for name in utterances.parts if name not in speakers]:
            raise ListError(f"{folder}: utt2spk gives no speaker for {sample(unlabelled)}")
        if unheard := [name for name in speakers if name not in utterances.parts]:
            raise ListError(f"{folder}: utt2spk names utterances that have no audio: {sample(unheard)}")
        clips = utterances.clips(utterances.parts)
    segments, texts, genders = (_read_optional(folder / name) for name in ("segments", "text", "spk2gender"))
    return [
        Utterance(
            clip,
            speakers[name],
            session="".join(segments.get(name, "").split()[:1]),
            text=texts.get(name, ""),
            gender=cells.gender(genders.get(speakers[name], "")),
        )
        for name, clip in clips.items()
    ]


class Utterances:
    """A data directory's utterances. `parts` maps each one's id to a recording id, start, end and channel."""

    def __init__(self, folder: Path) -> None:
        self._script = folder / "wav.scp"
        self._files = _read_map(self._script)
        if not self._files:
            raise ListError(f"{self._script}: the list is empty")
        self.parts: dict[str, tuple[str, float | None, float | None, int | None]]
        if (segments := folder / "segments").exists():
            self.parts = {name: self._segment(segments, name, rest) for name, rest in _read_map(segments).items()}
        else:
            self.parts = {name: (name, None, None, None) for name in self._files}

    def clips(self, names: Iterable[str]) -> dict[str, Clip]:
        """Return the clips of these utterances. Raises ListError if any file is missing or is a command."""
        parts = {name: self.parts[name] for name in names}
        entries = {recording: self._files[recording] for recording, *_ in parts.values()}
        if commands := [recording for recording, entry in entries.items() if entry.endswith("|")]:
            raise ListError(
                f"{self._script}: the entry for {sample(commands)} is a command, and Sayso never runs one. "
                "Give the audio file's path in its place (any common format will do), "
                "or run the command yourself and list the file that it writes"
            )
        entries = {recording: entry.strip("\"'") for recording, entry in entries.items()}
        base = self._base(entries.values())
        files = {recording: _source(base, entry) for recording, entry in entries.items()}
        if missing := [f"{entries[recording]!r}" for recording, file in files.items() if file is None]:
            raise missing_error(self._script, missing, len(files), base)
        return {name: Clip(files[part[0]] or "", *part[1:]) for name, part in parts.items()}

    def _base(self, entries: Iterable[str]) -> Path:
        """Return the folder that relative paths start from: the recipe's, which is the current one or a parent."""
        folder = self._script.parent
        relative = [entry for entry in entries if not Path(entry).is_absolute()][:100]
        return max(
            (folder, Path.cwd(), *folder.parents), key=lambda base: sum(bool(_source(base, e)) for e in relative)
        )

    def _segment(self, path: Path, name: str, rest: str) -> tuple[str, float, float | None, int | None]:
        try:
            recording, first, last, *channel = rest.replace("−", "-").split()
            start, end = float(first.replace(",", ".")), float(last.replace(",", "."))
            if not (0 <= start < (math.inf if end == -1 else end)) or channel[1:]:
                raise ValueError(rest)
            part = recording, start, None if end == -1 else end, int(channel[0]) + 1 if channel else None
        except ValueError as error:
            raise ListError(f"{path}: {name!r} needs a recording, a start and a later end, but has {rest!r}") from error
        if recording not in self._files:
            raise ListError(f"{path}: {name!r} is part of {recording!r}, which is not in wav.scp")
        return part


def _source(base: Path, entry: str) -> Path | Archived | None:
    """Return the file that an entry names, or the place in an archive if it is `archive:offset`, or None."""
    name, _, offset = entry.rpartition(":")
    if (file := locate(base, entry)) or not (offset.isdecimal() and len(offset) < 19):
        return file
    return Archived(archive, int(offset)) if (archive := locate(base, name)) else None


def _speakers(folder: Path) -> dict[str, str]:
    if (folder / "spk2utt").exists() and not (folder / "utt2spk").exists():
        pairs = [(name, speaker) for speaker, names in _read_map(folder / "spk2utt").items() for name in names.split()]
        if len(dict(pairs)) < len(set(pairs)):
            raise ListError(f"{folder / 'spk2utt'}: an utterance is listed under two speakers")
        return {cells.name(name): speaker for name, speaker in pairs}
    return {name: cells.name(speaker) for name, speaker in _read_map(folder / "utt2spk").items() if speaker}


def _read_optional(path: Path) -> dict[str, str]:
    return _read_map(path) if path.exists() else {}


def _read_map(path: Path) -> dict[str, str]:
    """Return a mapping from each line's first word to the rest of the line."""
    entries: dict[str, str] = {}
    for number, line in enumerate(lines_of(path), 1):
        if (fields := cells.clean(line).split(maxsplit=1)) and fields[0] != "#":
            key, value = cells.name(fields[0]), "".join(fields[1:])
            if entries.setdefault(key, value) != value:
                raise ListError(f"{path}, line {number}: {key!r} is listed twice, with different values")
    return entries
