"""Verification, identification and watchlists."""

from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, Query

from sayso.accounts.attempts import identification, logins, prompts
from sayso.audio import Clip
from sayso.service import shapes
from sayso.service.context import AUDIO_BODY, ID, Admin, After, Anyone, Channel, Far, Format, Identifier, Limit, Name
from sayso.service.routes import answers

router = APIRouter(prefix="/v1")


@router.post("/profiles/{name}/verify", tags=["Verification"], openapi_extra=AUDIO_BODY)
async def verify(
    call: Anyone,
    name: Name,
    prompt: Annotated[str | None, Query(pattern=ID, description="The id of the prompt that was read out")] = None,
    far: Far = None,
    channel: Channel = None,
    format: Format = None,
) -> shapes.Verification:
    """Judge a login. A rejection is a 200 too: read `decision`. Scope: `verify`, or a token to verify this profile."""
    await call.require_for_profile("verify", name)
    rate = call.far(far)

    def judge(audio: Clip) -> logins.Login:
        return logins.login(call.store, call.service.model, name, audio, prompt=prompt, far=rate)

    result = await call.with_audio(channel, format, judge, login=True)
    call.count("verify", result.decision, result.reason)
    return shapes.Verification.model_validate(vars(result) | call.scored(result.score, result.threshold, rate))


@router.post("/profiles/{name}/prompts", tags=["Verification"], status_code=201)
async def issue_prompt(call: Anyone, name: Name) -> shapes.Prompt:
    """Draw a random text for one prompted login. Scope: `verify`, or a token to verify this profile.

    A profile's tokens get the same prompt until it is used or has under 20 s left.
    """
    await call.require_for_profile("verify", name)
    shared = call.caller.token is not None
    prompt = await anyio.to_thread.run_sync(lambda: prompts.issue(call.store, call.service.model, name, shared=shared))
    return shapes.Prompt(**vars(prompt))


@router.post("/identify", tags=["Identification"], openapi_extra=AUDIO_BODY)
async def identify(
    call: Identifier,
    watchlist: Annotated[str | None, Query(description="Search only this list")] = None,
    limit: Limit = 5,
    closed: Annotated[bool, Query(description="Name the nearest person, even for a stranger. Needs `scores`")] = False,
    far: Far = None,
    channel: Channel = None,
    format: Format = None,
) -> shapes.Identification:
    """Find who is speaking, or nobody. `far` holds for the whole search. This is no login. Scope: `identify`."""
    if closed:  # Like the candidates, it names people whose voice the caller does not hold.
        call.caller.require("scores")
    rate, store, model = call.far(far), call.store, call.service.model
    found = await call.with_audio(
        channel,
        format,
        lambda audio: identification.identify(
            store, model, audio, watchlist=watchlist, far=rate, limit=limit, closed=closed
        ),
    )
    call.count("identify", found.decision, found.reason)
    if watchlist is not None and not closed:
        call.service.metrics.watchlist_matches.labels("identify").inc(bool(found.matches))
    hidden = {} if call.caller.may("scores") else {"score": None}
    matches = [vars(match) | hidden for match in found.matches]
    candidates = [] if hidden else [vars(each) for each in found.candidates]
    shown = {"matches": matches, "candidates": candidates} | call.scored(None, found.threshold, rate)
    return shapes.Identification.model_validate(vars(found) | shown)


@router.get("/watchlists", tags=["Identification"])
def list_watchlists(call: Admin) -> list[shapes.Watchlist]:
    """List the watchlists. Each lasts until it is deleted. Scope: `admin`."""
    return [shapes.Watchlist(name=name, size=size) for name, size in identification.watchlists(call.store).items()]


@router.get("/watchlists/{watchlist}", tags=["Identification"])
def list_members(call: Admin, watchlist: Name, after: After = None, limit: Limit = 100) -> shapes.Page[shapes.Profile]:
    """List a watchlist's members. Scope: `admin`."""
    return answers.profile_page(identification.members(call.store, watchlist, after or "", limit + 1), limit)


@router.delete("/watchlists/{watchlist}", tags=["Identification"], status_code=204)
def delete_watchlist(call: Admin, watchlist: Name) -> None:
    """Remove a watchlist. Its members keep their profiles. Scope: `admin`."""
    identification.delete_watchlist(call.store, watchlist)


@router.put("/watchlists/{watchlist}/{name}", tags=["Identification"], status_code=204)
def add_member(call: Admin, watchlist: Name, name: Name) -> None:
    """Put a profile on a watchlist. Scope: `admin`."""
    identification.watch(call.store, watchlist, name)


@router.delete("/watchlists/{watchlist}/{name}", tags=["Identification"], status_code=204)
def remove_member(call: Admin, watchlist: Name, name: Name) -> None:
    """Take a profile off a watchlist. Scope: `admin`."""
    identification.unwatch(call.store, watchlist, name)
