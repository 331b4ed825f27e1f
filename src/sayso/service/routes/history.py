"""The audit log, event by event and day by day."""

import json
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from sayso.accounts import Store, audit
from sayso.accounts.errors import Invalid
from sayso.accounts.people import directory, profiles
from sayso.service import shapes
from sayso.service.context import Auditor

router = APIRouter(prefix="/v1", tags=["History"])

_LINES = "application/x-ndjson"


class EventFilter(shapes.Period):
    profile: str | None = Field(None, description="Only this person's, by name")
    profile_id: shapes.IdText | None = Field(None, description="The same by id, even after erasure")
    action: shapes.CodeText | None = Field(None, description="Only these, such as `login`")
    outcome: shapes.CodeText | None = Field(None, description="Only these, such as `watchlist_match`")
    call: shapes.IdText | None = Field(None, description="Only those of the call with this id")
    reference: shapes.NameText | None = Field(None, description="The same by the application's own id")

    def resolved(self, store: Store) -> audit.Filter:
        if self.profile is not None and self.profile_id:
            raise Invalid("invalid_request", "give profile or profile_id, not both")
        whose = self.profile_id if self.profile is None else profiles.get(store, self.profile).id
        return audit.Filter(whose, self.action, self.outcome, self.call, self.reference, **self.seconds)


class EventQuery(EventFilter, shapes.Paging):
    newest: bool = Field(False, description="Newest first")
    names: bool = Field(False, description="Add each person's name, and each key's label")


@router.get("/events")
def list_events(request: Auditor, query: Annotated[EventQuery, Query()]) -> shapes.Page[shapes.Event]:
    """Read the audit log, oldest first. Scope: `audit`."""
    found = audit.page(
        request.store, query.resolved(request.store), query.after or "", query.limit + 1, newest=query.newest
    )
    shown = directory.with_names(request.store, found[: query.limit]) if query.names else found[: query.limit]
    items = [shapes.Event.model_validate({**vars(event), **event.details}) for event in shown]
    return shapes.Page[shapes.Event](items=items, next=items[-1].id if len(found) > query.limit else None)


@router.get("/events/export", response_class=StreamingResponse, responses={200: {"content": {_LINES: {}}}})
def export_events(request: Auditor, query: Annotated[EventFilter, Query()]) -> StreamingResponse:
    """Download the audit log, with names, as one line of JSON for each event. Scope: `audit`."""
    which = query.resolved(request.store)

    def lines() -> Iterator[str]:
        for events in audit.pages(request.store, which):
            yield "".join(json.dumps(each.as_json()) + "\n" for each in directory.with_names(request.store, events))

    headers = {"Content-Disposition": 'attachment; filename="events.jsonl"'}
    return StreamingResponse(lines(), media_type=_LINES, headers=headers)


@router.get("/decisions")
def count_decisions(
    request: Auditor,
    days: Annotated[int, Query(ge=1, le=366, description="Today included")] = 30,
    utc_offset: Annotated[int, Query(ge=-1440, le=1440, description="In minutes, for where a day begins")] = 0,
) -> list[shapes.Tally]:
    """Count each day's logins, calls, checks, searches and takes by their outcome. Scope: `audit`."""
    return [shapes.Tally(**vars(tally)) for tally in audit.tallies(request.store, days, utc_offset)]
