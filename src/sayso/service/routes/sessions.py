"""What a browser does with its token. The page keeps no state of its own: it asks here after every step."""

from typing import Any

from fastapi import APIRouter, Request

from sayso.accounts import AccountError, Store, exports
from sayso.accounts.attempts import outcomes
from sayso.accounts.enrolment import collecting, enrolment
from sayso.accounts.errors import Forbidden, TooSoon
from sayso.accounts.people import profiles
from sayso.accounts.people.access import Token
from sayso.accounts.people.profiles import Profile
from sayso.audio import Clip
from sayso.service import shapes
from sayso.service.context import AUDIO_BODY, Anyone, AnyToken, Channel, Format
from sayso.service.routes import answers

router = APIRouter(prefix="/v1/session", tags=["Browser sessions"])


@router.get("")
def read_session(request: Request, token: AnyToken) -> shapes.Session:
    """Learn what a token is for, and how far it has got. For any token, until its success has been redeemed."""
    return _session(request.app.state.service.store, token)


@router.post("/speakers", status_code=201)
def join_collection(request: Anyone, new: shapes.NewSpeaker) -> shapes.IssuedToken:
    """Consent, and get a token to record with. For a collection's link."""
    return answers.issued(*collecting.join(request.store, request.token("invite"), new.name, new.returning))


@router.post("/takes", status_code=201, openapi_extra=AUDIO_BODY)
async def contribute_take(request: Anyone, channel: Channel = None, format: Format = None) -> shapes.Session:
    """Add a recording of the collection's phrase. For the token that joining gave."""
    token = request.token("contribute")

    def add(audio: Clip) -> shapes.Session:
        collecting.contribute(request.store, request.model, token, audio)
        return _session(request.store, token)

    return await request.with_take(channel, format, add)


@router.delete("/takes")
def start_again(request: Anyone) -> shapes.Session:
    """Erase the takes of an unfinished enrolment or session. For a token to enrol, or the one that joining gave."""
    token = request.caller.token
    if token and token.action == "contribute":
        collecting.start_again(request.store, token)
    else:
        token = request.token("enrol")
        enrolment.start_again(request.store, profiles.by_id(request.store, token.profile_id or "").name)
    return _session(request.store, token)


def _session(store: Store, token: Token) -> shapes.Session:
    facts: dict[str, Any] = vars(token) | {"seconds_left": token.expires_at - store.clock()}
    if token.action == "call":
        raise Forbidden("forbidden", "this token is for the element <sayso-call>")
    if token.action == "invite":
        found = collecting.of_token(store, token)
        return shapes.Session(**facts, name=found.name, condition="global", text=found.phrase, consent=found.consent)
    profile = profiles.by_id(store, token.profile_id or "")
    details = profile.details
    facts |= {"name": profile.name, "condition": details.condition, "return_to": token.return_to(profile)}
    facts |= _obstacle(store, token, profile)
    if token.action == "verify":
        text = details.phrase if details.condition == "global" else None
        return shapes.Session(**facts, text=text, complete=token.outcome == "accept")
    if token.action == "enrol":
        progress = shapes.Progress(**exports.summary(profile)).model_dump()
        complete = profile.usable and outcomes.has_enrolled(store, token)
        facts |= {"blocked": "already_enrolled"} if profile.usable and not complete else {}
        return shapes.Session(**progress | facts, text=profile.next_text, complete=complete)
    left = collecting.remaining(store, token)
    given = store.policy.takes - left
    return shapes.Session(**facts, text=details.phrase, complete=not left, takes=given, remaining_takes=left)


def _obstacle(store: Store, token: Token, profile: Profile) -> dict[str, Any]:
    try:
        if token.action == "verify":
            profile.require_attempt(store)
        else:
            profile.require_open()
    except AccountError as error:
        return {"blocked": error.code, "wait_seconds": error.seconds if isinstance(error, TooSoon) else 0}
    return {}
