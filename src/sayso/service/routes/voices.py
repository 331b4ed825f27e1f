"""Verification, identification and watchlists."""

from functools import partial
from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, Query

from sayso.accounts.attempts import identification, logins, prompts
from sayso.service import shapes
from sayso.service.context import AUDIO_BODY, Admin, After, Anyone, Channel, Far, Format, Identifier, Limit, Name
from sayso.service.routes import answers

router = APIRouter(prefix="/v1")


@router.post("/profiles/{name}/verify", tags=["Verification"], openapi_extra=AUDIO_BODY)
async def verify(
    request: Anyone,
    name: Name,
    prompt: Annotated[shapes.IdText | None, Query(description="The id of the prompt that was read out")] = None,
    far: Far = None,
    channel: Channel = None,
    format: Format = None,
) -> shapes.Verification:
    """Judge a login. A rejection is a 200 too: read `decision`. Scope: `verify`, or a token to verify this profile."""
    await request.require_for_profile("verify", name)
    rate = request.far(far)
    judge = partial(logins.login, request.store, request.model, name, prompt=prompt, far=rate)
    result = await request.with_audio(channel, format, judge, login=True)
    request.count("verify", result.decision, result.reason)
    return shapes.Verification.model_validate(vars(result) | request.scored(result.score, result.threshold, rate))


@router.post("/profiles/{name}/prompts", tags=["Verification"], status_code=201)
async def issue_prompt(request: Anyone, name: Name) -> shapes.Prompt:
    """Draw a random text for one prompted login. Scope: `verify`, or a token to verify this profile.

    A profile's tokens get the same prompt until it is used or has under 20 s left.
    """
    await request.require_for_profile("verify", name)
    shared = request.caller.token is not None
    prompt = await anyio.to_thread.run_sync(lambda: prompts.issue(request.store, request.model, name, shared=shared))
    return shapes.Prompt(**vars(prompt))


@router.post("/identify", tags=["Identification"], openapi_extra=AUDIO_BODY)
async def identify(
    request: Identifier,
    watchlist: Annotated[str | None, Query(description="Search only this list")] = None,
    limit: Limit = 5,
    closed: Annotated[bool, Query(description="Name the nearest person, even for a stranger. Needs `scores`")] = False,
    far: Far = None,
    channel: Channel = None,
    format: Format = None,
) -> shapes.Identification:
    """Find who is speaking, or nobody. `far` holds for the whole search. This is no login. Scope: `identify`."""
    if closed:  # Like the candidates, it names people whose voice the caller does not hold.
        request.caller.require("scores")
    rate, store, model = request.far(far), request.store, request.model
    search = partial(identification.identify, store, model, watchlist=watchlist, far=rate, limit=limit, closed=closed)
    found = await request.with_audio(channel, format, search)
    request.count("identify", found.decision, found.reason)
    if watchlist is not None and not closed:
        request.service.metrics.watchlist_matches.labels("identify").inc(bool(found.matches))
    hidden = {} if request.caller.may("scores") else {"score": None}
    matches = [vars(match) | hidden for match in found.matches]
    candidates = [] if hidden else [vars(each) for each in found.candidates]
    shown = {"matches": matches, "candidates": candidates} | request.scored(None, found.threshold, rate)
    return shapes.Identification.model_validate(vars(found) | shown)


@router.get("/watchlists", tags=["Identification"])
def list_watchlists(request: Admin) -> list[shapes.Watchlist]:
    """List the watchlists. Each lasts until it is deleted. Scope: `admin`."""
    return [shapes.Watchlist(name=name, size=size) for name, size in identification.watchlists(request.store).items()]


@router.get("/watchlists/{watchlist}", tags=["Identification"])
def list_members(
    request: Admin, watchlist: Name, after: After = None, limit: Limit = 100
) -> shapes.Page[shapes.Profile]:
    """List a watchlist's members. Scope: `admin`."""
    return answers.profile_page(identification.members(request.store, watchlist, after or "", limit + 1), limit)


@router.delete("/watchlists/{watchlist}", tags=["Identification"], status_code=204)
def delete_watchlist(request: Admin, watchlist: Name) -> None:
    """Remove a watchlist. Its members keep their profiles. Scope: `admin`."""
    identification.delete_watchlist(request.store, watchlist)


@router.put("/watchlists/{watchlist}/{name}", tags=["Identification"], status_code=204)
def add_member(request: Admin, watchlist: Name, name: Name) -> None:
    """Put a profile on a watchlist. Scope: `admin`."""
    identification.watch(request.store, watchlist, name)


@router.delete("/watchlists/{watchlist}/{name}", tags=["Identification"], status_code=204)
def remove_member(request: Admin, watchlist: Name, name: Name) -> None:
    """Take a profile off a watchlist. Scope: `admin`."""
    identification.unwatch(request.store, watchlist, name)
