"""Profiles, from creation to erasure."""

from functools import partial
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Response

from sayso.accounts import exports
from sayso.accounts.enrolment import enrolment
from sayso.accounts.names import MAX_NAME
from sayso.accounts.people import directory, profiles
from sayso.accounts.people.profiles import State
from sayso.service import shapes
from sayso.service.context import AUDIO_BODY, Admin, After, Anyone, Channel, Enroller, Format, Limit, Name
from sayso.service.routes import answers

router = APIRouter(prefix="/v1/profiles", tags=["Profiles"])


@router.post("", status_code=201)
def create_profile(
    request: Enroller,
    new: shapes.NewProfile,
    restart: Annotated[bool, Query(description="Replace an unfinished enrolment, as to correct its phrase")] = False,
) -> shapes.Profile:
    """Create an empty profile, with a record of consent. Scope: `enrol`."""
    consent = new.consent.checked(request.store)
    return answers.profile(
        enrolment.create(request.store, request.model, new.name, consent, new.condition, new.phrase, restart=restart)
    )


@router.get("")
def list_profiles(
    request: Admin,
    search: Annotated[
        str, Query(max_length=MAX_NAME, description="Part of the name, in any case, with or without accents")
    ] = "",
    state: Annotated[State | None, Query(description="Only people in this state")] = None,
    after: After = None,
    limit: Limit = 100,
) -> shapes.Page[shapes.Profile]:
    """List profiles, oldest first. Scope: `admin`."""
    found = (each for each in directory.search(request.store, search, after or "") if state in (None, each.state))
    return answers.profile_page(list(islice(found, limit + 1)), limit)


@router.get("/{name}")
def read_profile(request: Enroller, name: Name) -> shapes.Profile:
    """Read a profile's state, and what its enrolment still needs. Scope: `enrol`."""
    return answers.profile(profiles.get(request.store, name))


@router.post("/{name}/takes", status_code=201, openapi_extra=AUDIO_BODY)
async def add_take(
    request: Anyone,
    name: Name,
    extend: Annotated[bool, Query(description="Add to a finished enrolment. Not with a token")] = False,
    channel: Channel = None,
    format: Format = None,
) -> shapes.Progress:
    """Add a recording of the profile's `next_text`. Scope: `enrol`, or a token to enrol this profile."""
    await request.require_for_profile("enrol", name)
    if extend:
        request.caller.require("enrol")
    add = partial(enrolment.add_take, request.store, request.model, name, extend=extend)
    return shapes.Progress(**exports.summary(await request.with_take(channel, format, add)))


@router.post("/{name}/reset")
def reset_profile(request: Admin, name: Name) -> shapes.Profile:
    """Drop the takes and the voiceprint, so that the person can enrol again. Scope: `admin`."""
    return answers.profile(profiles.reset(request.store, name))


@router.post("/{name}/lock")
def lock_profile(request: Admin, name: Name) -> shapes.Profile:
    """Refuse every login and take until the profile is unlocked. Scope: `admin`."""
    return answers.profile(profiles.lock(request.store, name))


@router.post("/{name}/unlock")
def unlock_profile(request: Admin, name: Name) -> shapes.Profile:
    """Lift a lock and forget the failures. Scope: `admin`."""
    return answers.profile(profiles.unlock(request.store, name))


@router.get("/{name}/export", **answers.ZIP)
def export_profile(request: Admin, name: Name) -> Response:
    """Download the person's record, events and enrolment audio as a ZIP file. Scope: `admin`."""
    return answers.archive(exports.profile_files(request.store, name), "profile")


@router.delete("/{name}")
def delete_profile(request: Admin, name: Name) -> shapes.Deleted:
    """Erase the person. This cannot be undone. Scope: `admin`."""
    return shapes.Deleted(id=profiles.delete(request.store, name))
