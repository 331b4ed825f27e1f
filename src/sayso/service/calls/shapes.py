"""The JSON of calls."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from sayso.accounts import Store, profiles
from sayso.accounts.access import Caller
from sayso.accounts.calls import records
from sayso.accounts.calls.records import Action, State
from sayso.accounts.errors import NotFound
from sayso.service.shapes import Decision, Given, NameText, Score


class NewCall(Given):
    profile: NameText | None = Field(None, description="If left out, it can be named during the call")
    action: Action = "verify"
    watchlists: list[NameText] = Field([], max_length=8, description="Needs the scope `identify`")
    far: float | None = Field(None, gt=0, lt=1, description="A false-accept rate stricter than the service's own")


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
    profile: str | None
    action: Action
    score: Score
    threshold: float | None
    far: float
    attempt: str | None = Field(description="The id by which a rejection can be vouched for")
    matches: list[CallMatch] | None = Field(description="On the watchlists. Null until they have been searched")


class OpenedCall(Call):
    secret: str = Field(description="Connects the audio, once. Shown only this once")


def progress(call: records.Call) -> CallProgress:
    ending = call.ending if call.state == "ended" else None
    return CallProgress(state=call.state, ending=ending, **vars(call.outcome))


def shown(store: Store, caller: Caller, call: records.Call) -> Call:
    """Names are looked up now, so an erased person's is gone."""
    outcome, scores = call.outcome, caller.may("scores")
    matches = []
    for watchlist, profile_id, score in outcome.matches or ():
        with suppress(NotFound):
            name = profiles.by_id(store, profile_id).name
            matches.append(CallMatch(watchlist=watchlist, name=name, score=score if scores else None))
    fields: dict[str, Any] = vars(call) | vars(outcome) | vars(progress(call))
    fields["profile"] = call.profile_id and profiles.by_id(store, call.profile_id).name
    fields["matches"] = None if outcome.matches is None else matches
    return Call.model_validate(fields | {"score": outcome.score if scores else None})
