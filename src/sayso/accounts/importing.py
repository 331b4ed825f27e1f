"""Enrolling many people from a list. Each is committed alone, so a second run goes on from where the first stopped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sayso import lists
from sayso.accounts import profiles
from sayso.accounts.enrolment import Existing, enrol
from sayso.accounts.errors import AccountError
from sayso.accounts.profiles import Consent
from sayso.accounts.store import Store
from sayso.errors import AudioError, TextError, UnusableAudio
from sayso.runtime.runner import Threads
from sayso.text import words
from sayso.verifier import Model

Outcome = Literal["enrolled", "incomplete", "unchanged", "opted_out", "failed"]


@dataclass(frozen=True)
class Report:
    """What became of one person. reason: the code of a failure. left_out: a line for each recording that was."""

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
) -> Iterator[Report]:
    """A report for each person, in order. `text` is for the takes that have none.

    A recording that the service would refuse is left out, and the person is enrolled from the rest.
    """

    def attempt(name: str, given: Sequence[lists.Take], left_out: list[str]) -> Report:
        profile, how = profiles.find(store, name), existing
        if profile is None:
            how = "refuse"
        elif profile.state == "opted_out":
            return Report(name, "opted_out", "has opted out")
        elif profile.details.fraudster != (fraudster_on is not None):
            return Report(name, "failed", "a fraudster and a customer cannot share a name", "profile_exists")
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
            _texts(model, [take.text or text or "" for take in given]),
            consent=None if profile and profile.details.consent and not profile.takes else consent,
            existing=how,
            left_out=left_out,
            lenient=True,
            fraudster_on=fraudster_on,
        )
        if profile.complete or fraudster_on:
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


def _texts(model: Model, texts: list[str]) -> list[str] | None:
    """Texts that differ are prompts if the model could draw prompts from them. If not, they are only transcripts."""
    said = {words(text) for text in texts}
    if len(said) == 1:
        return texts if all(said) else None
    if all(each and set(model.vocabulary).issuperset(each) for each in said):
        return texts
    if len(said - {()}) == 1 and sum(map(bool, texts)) > 1:
        raise TextError("some of the recordings have the phrase as their text, and some have none")
    return None
