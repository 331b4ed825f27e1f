"""The audit log, event by event and day by day."""

from typing import Annotated

from fastapi import APIRouter, Query

from sayso.accounts import audit, directory, profiles
from sayso.accounts.errors import Invalid
from sayso.service import shapes
from sayso.service.context import ID, Admin, After, Limit

router = APIRouter(prefix="/v1", tags=["History"])


@router.get("/events")
def list_events(
    call: Admin,
    profile: Annotated[str | None, Query(description="Only this person's, by name")] = None,
    profile_id: Annotated[str | None, Query(pattern=ID, description="The same by id, even after erasure")] = None,
    action: Annotated[str | None, Query(pattern="^[a-z_]{1,40}$", description="Only these, such as `login`")] = None,
    newest: Annotated[bool, Query(description="Newest first")] = False,
    names: Annotated[bool, Query(description="Add each person's name")] = False,
    after: After = None,
    limit: Limit = 100,
) -> shapes.Page[shapes.Event]:
    """Read the audit log, oldest first. Scope: `admin`."""
    if profile is not None and profile_id:
        raise Invalid("invalid_request", "give profile or profile_id, not both")
    whose = profile_id if profile is None else profiles.get(call.store, profile).id
    found = audit.page(call.store, after or "", limit + 1, whose, action=action, newest=newest)
    known = directory.names(call.store, (event.profile_id for event in found)) if names else {}
    items = [shapes.Event(**vars(event), name=known.get(event.profile_id)) for event in found[:limit]]
    return shapes.Page[shapes.Event](items=items, next=items[-1].id if len(found) > limit else None)


@router.get("/decisions")
def count_decisions(
    call: Admin,
    days: Annotated[int, Query(ge=1, le=366, description="Today included")] = 30,
    utc_offset: Annotated[int, Query(ge=-1440, le=1440, description="In minutes, for where a day begins")] = 0,
) -> list[shapes.Tally]:
    """Count each day's logins, calls, checks, searches and takes by their outcome. Scope: `admin`."""
    return [shapes.Tally(**vars(tally)) for tally in audit.tallies(call.store, days, utc_offset)]
