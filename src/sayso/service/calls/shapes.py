"""The JSON of calls."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from sayso.accounts.calls import state
from sayso.accounts.calls.state import Action, Review, State
from sayso.accounts.errors import NotFound
from sayso.accounts.people import profiles
from sayso.service.context import KnownRequest
from sayso.service.shapes import CodeText, Decision, Far, Given, NameText, Paging, Period, Score


class NewCall(Given):
    profile: NameText | None = Field(None, description="If left out, it can be named during the call")
    action: Action = "verify"
    watchlists: list[NameText] = Field([], max_length=8, description="Needs the scope `identify`")
    far: Far = None
    reference: NameText | None = Field(None, description="Your own id for the call. The audit log keeps it")
    agent: NameText | None = Field(None, description="Who is answering the call. The audit log keeps it")


class CallQuery(Period, Paging):
    reference: NameText | None = None
    profile: NameText | None = None
    state: State | None = None
    outcome: CodeText | None = None
    matched: bool | None = Field(None, description="Whether the voice matched a watchlist")
    reviewed: bool | None = None


class NewReview(Given):
    verdict: Review


class Naming(Given):
    profile: NameText
    action: Action = "verify"


class CallProgress(BaseModel):
    """All that whoever sends the audio is told."""

    state: State
    ending: str | None = Field(description="Why it has ended")
    decision: Decision
    reason: str | None
    advice: str
    seconds: float = Field(description="Of audio, when this was written")
    speech_seconds: float = Field(description="Of the speech that was judged")


class CallMatch(BaseModel):
    watchlist: str
    name: str
    score: Score


class Call(CallProgress):
    id: str
    reference: str | None
    agent: str | None
    opened_at: datetime
    profile: str | None = Field(description="Who the caller claims to be")
    action: Action
    score: Score
    threshold: float | None
    far: float
    attempt: str | None = Field(description="The id by which a rejection can be vouched for")
    matches: list[CallMatch] | None = Field(description="On the watchlists. Null until they have been searched")
    outcome: str = Field(description="In one word: `watchlist_match`, or else the reason, or else `accept`")
    tries: int = Field(description="How many tries have begun on this call")
    review: Review | None = Field(description="What the fraud team made of it")


class OpenedCall(Call):
    secret: str = Field(description="Connects the audio, once. Shown only this once")


def progress(call: state.Call) -> CallProgress:
    ending = call.ending if call.state == "ended" else None
    return CallProgress(state=call.state, ending=ending, **vars(call.outcome))


def shown(request: KnownRequest, call: state.Call) -> Call:
    """Return a call as the holder of a key or token may see it. Names are looked up now, so an erased one is gone."""
    outcome, scores = call.outcome, request.caller.may("scores")
    matches = []
    for watchlist, profile_id, score in outcome.matches or ():
        with suppress(NotFound):
            name = profiles.by_id(request.store, profile_id).name
            matches.append(CallMatch(watchlist=watchlist, name=name, score=score if scores else None))
    fields: dict[str, Any] = vars(call) | vars(outcome) | vars(progress(call)) | {"outcome": call.summary.outcome}
    fields["profile"] = profiles.by_id(request.store, call.profile_id).name if call.profile_id else call.unknown_name
    fields["matches"] = None if outcome.matches is None else matches
    return Call.model_validate(fields | request.scored(outcome.score, outcome.threshold, call.far))
