"""Data on its way out: a person's own record, and a collected development set."""

import csv
import io
import json
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sayso.accounts import audit
from sayso.accounts.attempts import identification, rejections
from sayso.accounts.audit import timestamp
from sayso.accounts.calls import records as calls
from sayso.accounts.calls.state import Call
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import Profile, additions, profiles, takes, voiceprints
from sayso.accounts.storage import Store
from sayso.audio import to_flac
from sayso.errors import SaysoError
from sayso.text import words

Files = Iterator[tuple[str, bytes]]  # No file's name is made from anything that a user typed.


def summary(profile: Profile) -> dict[str, Any]:
    """Return a profile as plain values, for JSON."""
    details = profile.details
    consent = details.consent and {"text": details.consent.text, "given_at": timestamp(details.consent.given_at)}
    return {
        "id": profile.id,
        "name": profile.name,
        "state": profile.state,
        "usable": profile.usable,
        "condition": details.condition,
        "next_text": profile.next_text,
        "takes": profile.takes,
        "speech_seconds": round(profile.speech_seconds, 2),
        "remaining_takes": profile.remaining_takes,
        "remaining_seconds": profile.remaining_seconds and round(profile.remaining_seconds, 2),
        "failures": profile.failures,
        "consent": consent,
        "created_at": timestamp(profile.created_at),
        "expires_at": timestamp(profile.expires_at),
    }


def profile_files(store: Store, name: str) -> Files:
    """Return the files of all that is held about one person: their record, their events and their enrolment audio."""
    profile = profiles.get(store, name)
    store.record_alone("export", profile.id)

    def files() -> Files:
        recordings = []
        for number, take in enumerate(takes.kept(store, profile), 1):
            recordings.append({"file": f"take-{number}.flac", "text": take.text})
            yield f"take-{number}.flac", to_flac(take.widest)
        record = summary(profile) | {
            "recordings": recordings,
            "voiceprint_models": voiceprints.models_of(store, profile),
            "additions": [vars(each) | {"at": timestamp(each.at)} for each in additions.of(store, profile)],
            "attempts": [{"id": each.id, "at": timestamp(each.at)} for each in rejections.vouchable(store, profile)],
            "fingerprints": profile.heard,
            "watchlists": list(identification.watchlists(store, profile)),
            "calls": [_call(call) for call in calls.of_profile(store, profile.id)],
            # The details are left out, since they are of other people too: agents, and those on watchlists.
            "events": [replace(event, details={}).as_json() for event in audit.every(store, profile.id)],
        }
        yield "profile.json", _json(record)

    return files()


def collection_files(store: Store, name: str) -> Files:
    """Return `dev.csv` and its audio, for `sayso train`. Only `consents.json` says who each speaker is."""
    collection = collecting.get(store, name)
    store.record_alone("export_collection", outcome=collection.id)

    def files() -> Files:
        # Only letters reach the list, so a spreadsheet finds no formula in it.
        text, listing, consents = " ".join(words(collection.phrase)), io.StringIO(), {}
        table = csv.writer(listing, lineterminator="\n")
        table.writerow(("path", "speaker", "session", "text"))
        for profile in collecting.contributors(store, collection):
            speaker = f"s{profile.id}"
            for number, take in enumerate(takes.kept(store, profile) if profile.state != "expired" else (), 1):
                path = f"audio/{speaker}-{number}.flac"
                table.writerow((path, speaker, f"c{take.session}", text))
                consents[speaker] = {"name": profile.name, "consent": summary(profile)["consent"]}
                yield path, to_flac(take.widest)
        yield "dev.csv", listing.getvalue().encode()
        yield "consents.json", _json(consents)

    return files()


def write_folder(files: Iterable[tuple[str, bytes]], folder: Path) -> None:
    """Make `folder`, for its owner alone, with all of the files or not at all."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SaysoError(f"{folder} already exists, and an export replaces nothing")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".sayso-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "export"
        draft.mkdir(0o700)
        for name, data in files:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(data)
        draft.replace(folder)


class _Pipe(io.RawIOBase):
    """A file that cannot seek, so that a ZIP archive is written straight through it."""

    def __init__(self) -> None:
        self.pending: list[bytes] = []

    def write(self, data: Any) -> int:
        self.pending.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        chunks, self.pending = self.pending, []
        return b"".join(chunks)


def zipped(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """Yield a ZIP archive in pieces, with one file in memory at a time and none on disk."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files:
            archive.writestr(name, data)
            yield pipe.drain()
    yield pipe.drain()


def _call(call: Call) -> dict[str, Any]:
    """Its watchlist matches are other people's."""
    shown = "decision", "reason", "score", "seconds"
    return {"id": call.id, "action": call.action} | {name: getattr(call.outcome, name) for name in shown}


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode()
