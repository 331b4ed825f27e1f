"""The agent's panel: issuing its token, and what `<sayso-call>` does with that."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from pydantic import Field

from sayso.accounts import panel
from sayso.accounts.calls import control
from sayso.accounts.panel import Panel, Step
from sayso.service.calls import shapes
from sayso.service.calls.switchboard import LATELY_SECONDS
from sayso.service.context import AnyKey, Anyone, Id
from sayso.service.shapes import ConsentText, Far, Given, NameText, Token

router = APIRouter(prefix="/v1", tags=["The agent's panel"])


class NewPanel(Given):
    agent: NameText | None = Field(None, description="Who will see the panel. The audit log keeps it")
    allow: list[Step] = Field([], max_length=3, description="They need the scopes `verify`, `enrol` and `vouch`")
    consent: ConsentText | None = Field(None, description="What the agent reads to a caller before enrolling them")
    far: Far = None


class PanelToken(Token):
    secret: str = Field(description="The `token` of `<sayso-call>`")


class Agreement(Given):
    agreed: Literal[True] = Field(description="The caller has agreed to the token's consent text")


class PanelCall(shapes.Call):
    actions: list[Step] = Field(description="Those that the token allows and that can be taken now")
    consent: str | None
    vouched: bool = Field(description="Whether the voiceprint has learnt from the present try")


def _opened(request: Anyone) -> Panel:
    return Panel(request.store, request.token("call"))


OpenPanel = Annotated[Panel, Depends(_opened)]


@router.post("/calls/{id}/tokens", status_code=201)
def issue_panel_token(request: AnyKey, id: Id, new: NewPanel) -> PanelToken:
    """Make a token with which an agent's browser sees one call. Scope: as for reading it, and those of `allow`."""
    found, grant = control.read(request.store, request.caller, id), panel.Grant(new.agent, new.allow, new.consent)
    seconds = request.service.settings.max_call_seconds + request.store.policy.token_seconds
    token, secret = panel.issue(
        request.store, request.caller, found, grant, seconds, new.far and request.far_for_free_speech(new.far)
    )
    return PanelToken(**vars(token), secret=secret)


@router.get("/session/call")
def read_panel(request: Anyone) -> PanelCall:
    """Read the token's call, at the token's rate, and learn what can be done. For a panel's token."""
    opened = _opened(request)
    found = request.http.app.state.switchboard.confirmed(opened.call, LATELY_SECONDS).at_rate(request.token("call").far)
    more = {"actions": opened.steps(), "consent": opened.grant.consent, "vouched": opened.has_vouched()}
    return PanelCall.model_validate(vars(shapes.shown(request, found)) | more)


@router.post("/session/call/retry")
def retry_from_panel(request: Anyone, opened: OpenPanel) -> PanelCall:
    """Let a rejected caller try again. For a panel's token that allows `retry`."""
    opened.retry()
    return read_panel(request)


@router.post("/session/call/enrol")
def enrol_from_panel(request: Anyone, opened: OpenPanel, agreement: Agreement) -> PanelCall:
    """Record the caller's consent, and enrol what they say next. For a panel's token that allows `enrol`."""
    opened.enrol(request.model)
    return read_panel(request)


@router.post("/session/call/vouch")
def vouch_from_panel(request: Anyone, opened: OpenPanel) -> PanelCall:
    """Say that the rejected caller is who they claim to be. For a panel's token that allows `vouch`."""
    opened.vouch(request.model)
    return read_panel(request)
