"""The slow part of an attempt, which holds no lock: finding what is fresh in a recording, and scoring that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sayso.accounts.attempts import cohort, fingerprints, rejections
from sayso.accounts.attempts.replay import Reuse
from sayso.accounts.errors import StoreError
from sayso.accounts.people import Profile, profiles, voiceprints
from sayso.accounts.storage import Store
from sayso.decision.sequential import Margins
from sayso.frontend.fingerprint import Fingerprint, fingerprint
from sayso.recording import Recording
from sayso.results import Result
from sayso.verifier import Model, adaptation
from sayso.voiceprint import EnrolledTake, Voiceprint


@dataclass(frozen=True)
class Trial:
    """A recording and a person's voiceprint, ready to be compared.

    profile: as it was then. model: with the store's thresholds. earlier: the tries of the login so far.
    fingerprint: the recording's. used: what in it has been heard before. fresh: the rest of it.
    """

    profile: Profile
    model: Model
    voiceprint: Voiceprint
    text: str | None
    earlier: Margins
    fingerprint: Fingerprint
    used: Reuse
    fresh: Recording

    def result(self, far: float | None, looks: float = 1) -> Result:
        """Verify the fresh sound, with every check that the model has."""
        return self.used.verdict(self.model.verify(self.voiceprint, self.fresh, self.text, far, looks=looks))

    def adaptation_take(self, result: Result) -> EnrolledTake | None:
        """Return what the voiceprint would learn if someone vouched for this result, if anything."""
        if not adaptation.can_adapt(result):
            return None
        return adaptation.adaptation_take(self.model, self.voiceprint, self.fresh, self.text)


def prepare(
    store: Store, model: Model, profile: Profile, recording: Recording, text: str | None = None, own_call: bool = True
) -> Trial:
    """Open the person's voiceprint, and search for the recording among their `fingerprints`."""
    whole = fingerprint(recording.audio())
    with _unless_reset(store, profile):
        voiceprint = voiceprints.current(store, model, profile)
        with store.database.reading() as connection:
            used = fingerprints.search(store, connection, profile, whole, own_call=own_call)
            earlier = rejections.earlier(store, connection, profile, model.id)
    if not used.stretches and recording.speech() is recording.audio():
        recording.derived(Fingerprint, lambda: whole)  # The model wants that of the speech, which is all of it.
    in_store = cohort.for_store(store, model)
    return Trial(profile, in_store, voiceprint, text, earlier, whole, used, used.fresh_part(recording))


@contextmanager
def _unless_reset(store: Store, profile: Profile) -> Iterator[None]:
    """Report a reset during the block as such. It changes the profile's key, which would look like a damaged store."""
    try:
        yield
    except StoreError:
        voiceprints.require_unchanged(profile, profiles.by_id(store, profile.id))
        raise
