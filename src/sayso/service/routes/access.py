"""Keys and tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from sayso.accounts.attempts import outcomes
from sayso.accounts.people import access, profiles
from sayso.service import origins, shapes
from sayso.service.context import Admin, AnyKey, Id
from sayso.service.routes import answers

router = APIRouter(prefix="/v1", tags=["Access"])


@router.post("/keys", status_code=201)
def create_key(request: Admin, new: shapes.NewKey) -> shapes.IssuedKey:
    """Make an API key. Scope: `admin`."""
    key, secret = access.create_key(request.store, new.label, new.scopes)
    return shapes.IssuedKey(**vars(key), secret=secret)


@router.get("/keys")
def list_keys(request: Admin) -> list[shapes.Key]:
    """List the keys, without their secrets. Scope: `admin`."""
    return [shapes.Key(**vars(key)) for key in access.keys(request.store)]


@router.delete("/keys/{id}", status_code=204)
def revoke_key(request: Admin, id: Id) -> None:
    """Revoke a key, and every token issued and call opened with it. Scope: `admin`."""
    access.revoke_key(request.store, id)


@router.post("/tokens", status_code=201)
def issue_token(request: AnyKey, new: shapes.NewToken) -> shapes.IssuedToken:
    """Make a short-lived token for one action on one profile, for a browser. Scope: that action."""
    request.caller.require(new.action)
    if new.return_to:
        origins.require_listed(new.return_to, request.service.settings.origins)
    wanted: dict[str, Any] = {"upload": new.upload, "return_to": str(new.return_to or "")}
    is_free = new.far and profiles.get(request.store, new.profile).details.condition == "free"
    far = new.far and (request.far_for_free_speech if is_free else request.far)(new.far)
    return answers.issued(
        *access.issue_token(request.store, request.caller, new.action, new.profile, **wanted, far=far)
    )


@router.get("/tokens/{id}")
def read_token(request: AnyKey, id: Id) -> shapes.Token:
    """See how far a browser has got. To let the person in, redeem it. For the key that issued the token."""
    return shapes.Token(**vars(outcomes.read(request.store, request.caller, id)))


@router.post("/tokens/{id}/redeem")
def redeem_token(
    request: AnyKey,
    id: Id,
    action: Annotated[shapes.TokenAction, Query(description="What the token was for")] = "verify",
) -> shapes.Redeemed:
    """Answers 200 exactly once, and only if the person was accepted or enrolled. For the key that issued the token.

    Otherwise 409: `not_finished`, `already_redeemed`, `token_expired` or `other_action`.
    """
    token, profile = outcomes.redeem(request.store, request.caller, id, action)
    return shapes.Redeemed(**vars(token), profile=profile.name)
