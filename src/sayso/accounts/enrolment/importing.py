"""Enrolling many people from a list. Each is committed alone, so a second run goes on from where the first stopped."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from sayso import lists
from sayso.accounts.enrolment.enrolment import Existing, enrol
from sayso.accounts.errors import AccountError
from sayso.accounts.names import MAX_PHRASE
from sayso.accounts.people import profiles, takes
from sayso.accounts.people.profiles import Consent
from sayso.accounts.storage import Store
from sayso.audio.sources import name_of
from sayso.diarisation.member import mixed_voices, recurring_voices
from sayso.diarisation.samples import Sample
from sayso.errors import AudioError, TextError, UnusableAudio
from sayso.runtime.runner import Threads
from sayso.runtime.shards import spread
from sayso.text import Words, words
from sayso.verifier import Model

Outcome = Literal["enrolled", "incomplete", "unchanged", "opted_out", "failed"]

_SAME_SPELLING = 2 / 3  # A policy: texts that share so many of their letters, in order, are taken for one with a slip.
_MOST_SURVEYED = 500  # Recordings in which agents are looked for. That finds most of 100 agents, in a few minutes.


@dataclass(frozen=True)
class Report:
    """What became of one person. reason: the code of a failure. left_out: a line for each unused recording."""

    name: str
    outcome: Outcome
    message: str
    reason: str | None = None
    left_out: tuple[str, ...] = ()


def enrol_all(
    store: Store,
    model: Model,
    people: Mapping[str, Sequence[lists.Take]],
    text: str | None = None,
    *,
    consent: Consent | None = None,
    existing: Existing = "refuse",
    fraudster_on: str | None = None,
    staff: bool = False,
) -> Iterator[Report]:
    """Enrol everybody, and yield a report for each in order. `text` is for the takes that have none.

    A recording that the service would refuse is left out, and the person is enrolled from the rest. Where a
    recording has two voices, one that recurs in other people's is taken for an agent's.
    """
    agents = _Agents(store, model, people)

    def attempt(name: str, given: Sequence[lists.Take], left_out: list[str]) -> Report:
        profile, how = profiles.find(store, name), existing
        if profile is None:
            how = "refuse"
        elif profile.state == "opted_out":
            return Report(name, "opted_out", "has opted out")
        elif profile.details.fraudster != (fraudster_on is not None):
            return Report(name, "failed", "a fraudster and a customer cannot share a name", "profile_exists")
        elif profile.details.staff != staff:
            return Report(name, "failed", "a staff voice and a customer cannot share a name", "profile_exists")
        elif how == "refuse" and profile.takes:
            return Report(name, "unchanged", f"already has {profile.holdings}")
        elif how == "refuse":  # The application has made the profile, with the person's own consent.
            how = "extend"
        room = store.policy.max_takes - (profile.takes if profile and how == "extend" else 0)
        if 0 < room < len(given):
            left_out.append(f"the last {len(given) - room}: a profile holds at most {store.policy.max_takes} takes")
            given = given[:room]
        profile = enrol(
            store,
            model,
            name,
            [take.clip for take in given],
            None if staff else _texts(model, given, text),
            consent=None if profile and profile.details.consent and not profile.takes else consent,
            existing=how,
            left_out=left_out,
            lenient=True,
            fraudster_on=fraudster_on,
            staff=staff,
            agents=tuple if staff or fraudster_on else agents.find,
        )
        if profile.complete or fraudster_on or staff:
            return Report(name, "enrolled", profile.holdings, None, tuple(left_out))
        return Report(name, "incomplete", f"{profile.holdings}; {profile.shortfall}", None, tuple(left_out))

    def report(name: str) -> Report:
        left_out: list[str] = []
        try:
            return attempt(name, people[name], left_out)
        except AccountError as error:
            if error.code == "replay" and existing == "extend":
                return Report(name, "unchanged", "already has these recordings")
            reason, message = error.code, str(error)
        except UnusableAudio as error:
            reason, message = error.reason, str(error)
        except (AudioError, TextError) as error:
            reason, message = "invalid_text" if isinstance(error, TextError) else "invalid_audio", str(error)
        return Report(name, "failed", message, reason, tuple(left_out))

    return Threads().map(report, list(people))


class _Agents:
    """Finds the voices that recur across a list. It reads the list only once a recording seems to have two voices."""

    def __init__(self, store: Store, model: Model, people: Mapping[str, Sequence[lists.Take]]) -> None:
        self._store, self._model, self._lock = store, model, threading.Lock()
        self._surveyed = spread([(name, take) for name, own in people.items() for take in own], _MOST_SURVEYED)
        self._found: Sequence[Sample] | None = None

    def find(self) -> Sequence[Sample]:
        with self._lock:
            if self._found is None:
                heard = [each for some in Threads().map(self._voices, self._surveyed) for each in some]
                self._found = recurring_voices(self._model.comparer, heard)
            return self._found

    def _voices(self, listed: tuple[str, lists.Take]) -> list[tuple[str, Sample]]:
        name, take = listed
        try:
            recording = takes.open_recording(self._store, take.clip, self._model.band)
        except AudioError:  # That person's report will say so.
            return []
        return [(name, sample) for sample in mixed_voices(self._model.comparer, recording)]


def _texts(model: Model, given: Sequence[lists.Take], default: str | None) -> list[str] | None:
    """Return the texts to enrol one person's takes with, or None to enrol them as free speech.

    One text for all is a pass phrase. Texts that differ are prompts if the model could draw prompts from them, and
    otherwise only transcripts. A slip in one row must not turn a phrase into either, so it raises `TextError`.
    """
    texts = [take.text or default or "" for take in given]
    said = [words(text) for text in texts]
    if len(set(said)) == 1:
        return texts if said[0] else None
    if odd := _slips_in_phrase(said, model.vocabulary) or _slips_in_prompts(said, model.vocabulary):
        rows = [f"{name_of(given[n].clip.source)} has {repr(texts[n]) if said[n] else 'no text'}" for n in odd]
        raise TextError(
            f"the texts nearly agree, but {', and '.join(rows)}. Correct that, or give no texts to enrol free speech"
        )
    return texts if _are_prompts(said, model.vocabulary) else None


def _are_prompts(said: Sequence[Words], vocabulary: Words) -> bool:
    return all(each and set(vocabulary).issuperset(each) for each in said)


def _slips_in_phrase(said: Sequence[Words], vocabulary: Words) -> list[int]:
    """Return the rows that differ from the usual text, if that text seems meant as the person's pass phrase."""
    phrase, count = Counter(filter(None, said)).most_common(1)[0]
    odd = [n for n, each in enumerate(said) if each != phrase]
    misspelt = all(not said[n] or _is_nearly(" ".join(said[n]), " ".join(phrase)) for n in odd)
    repeated = 2 * count > len(said)
    # Prompts are made of a few words, so they may be alike by chance, or repeat. Only both together are suspect.
    return odd if ((misspelt and repeated) if _are_prompts(said, vocabulary) else (misspelt or repeated)) else []


def _slips_in_prompts(said: Sequence[Words], vocabulary: Words) -> list[int]:
    """Return the rows that would be prompts like most of the others, but for a missing text or a misspelt word."""
    odd = [n for n, each in enumerate(said) if not _are_prompts([each], vocabulary)]
    misspelt = all(any(_is_nearly(word, known) for known in vocabulary) for n in odd for word in said[n])
    return odd if misspelt and 2 * len(odd) < len(said) else []


def _is_nearly(text: str, other: str) -> bool:
    """Compare no more than a phrase can hold, since a transcript may be very long."""
    return SequenceMatcher(None, text[:MAX_PHRASE], other[:MAX_PHRASE], autojunk=False).ratio() >= _SAME_SPELLING
