"""What an application says about a person: that an attempt was theirs, that they opt out, or are staff or a fraud."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sayso.accounts import vouching
from sayso.accounts.attempts import rejections
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import additions, consent, profiles
from sayso.accounts.people.profiles import Profile
from sayso.audio import Clip
from sayso.service import shapes
from sayso.service.context import AUDIO_BODY, Admin, Channel, Enroller, Format, Id, Name, Voucher
from sayso.service.routes import answers

router = APIRouter(prefix="/v1")


class Attempt(BaseModel):
    id: str
    at: datetime
    actor: str = Field(description="The id of the key or token that made it")
    expires_at: datetime


class NewAddition(shapes.Given):
    attempt: str = Field(pattern=shapes.ID, description="The `attempt` of a rejected login or call")


class NewStaff(shapes.Given):
    name: shapes.NameText
    consent: shapes.NewConsent


class Addition(BaseModel):
    id: str = Field(description="That of its attempt")
    at: datetime
    actor: str = Field(description="The id of the key that vouched")
    model: str = Field(description="The only model that can use it")


@router.get("/profiles/{name}/attempts", tags=["Vouching"])
def list_attempts(request: Voucher, name: Name) -> list[Attempt]:
    """List the recent rejections that can be vouched for, oldest first. Scope: `vouch`."""
    return [Attempt(**vars(each)) for each in rejections.vouchable(request.store, profiles.get(request.store, name))]


@router.post("/profiles/{name}/additions", tags=["Vouching"], status_code=201)
def vouch(request: Voucher, name: Name, new: NewAddition) -> Addition:
    """Say that a rejected attempt was this person's, so that the voiceprint learns the device. Scope: `vouch`."""
    return Addition(**vars(vouching.vouch(request.store, request.model, name, new.attempt)))


@router.get("/profiles/{name}/additions", tags=["Vouching"])
def list_additions(request: Voucher, name: Name) -> list[Addition]:
    """List what the voiceprint has learnt from vouched attempts, oldest first. Scope: `vouch`."""
    return [Addition(**vars(each)) for each in additions.of(request.store, profiles.get(request.store, name))]


@router.delete("/profiles/{name}/additions/{addition}", tags=["Vouching"], status_code=204)
def withdraw(request: Voucher, name: Name, addition: Id) -> None:
    """Take an addition out of the voiceprint, as if nobody had vouched for it. Scope: `vouch`."""
    vouching.withdraw(request.store, request.model, name, addition)


@router.post("/profiles/{name}/finish", tags=["Profiles"])
def finish(request: Enroller, name: Name) -> shapes.Profile:
    """Let a short enrolment log in with the takes that it has, with more false rejections. Scope: `enrol`."""
    return answers.profile(enrolment.finish(request.store, request.model, name))


@router.post("/profiles/{name}/opt-out", tags=["Profiles"])
def opt_out(request: Admin, name: Name) -> shapes.Profile:
    """Erase the person's voice, and refuse to enrol them again. They need have no profile. Scope: `admin`."""
    return answers.profile(consent.opt_out(request.store, name))


@router.post("/profiles/{name}/opt-in", tags=["Profiles"])
def opt_in(request: Admin, name: Name, new: shapes.NewConsent) -> shapes.Profile:
    """End an opt-out with a new consent, so that the person can enrol. Scope: `admin`."""
    agreed = new.checked(request.store)
    return answers.profile(consent.opt_in(request.store, name, agreed))


@router.post("/watchlists/{watchlist}/{name}/takes", tags=["Identification"], status_code=201, openapi_extra=AUDIO_BODY)
async def add_fraudster(
    request: Admin, watchlist: Name, name: Name, channel: Channel = None, format: Format = None
) -> shapes.Profile:
    """Put a fraudster's voice on a watchlist, with no consent and no login. Send more to add to it. Scope: `admin`."""

    def hold(audio: Clip) -> Profile:
        existing: enrolment.Existing = "extend" if profiles.find(request.store, name) else "refuse"
        return enrolment.enrol(request.store, request.model, name, [audio], existing=existing, fraudster_on=watchlist)

    return answers.profile(await request.with_take(channel, format, hold))


@router.post("/staff", tags=["Profiles"], status_code=201)
def create_staff(request: Admin, new: NewStaff) -> shapes.Profile:
    """Create the profile of an agent or a menu, whose voice is to be left out of callers' audio. Scope: `admin`."""
    agreed = new.consent.checked(request.store)
    return answers.profile(enrolment.create_staff(request.store, new.name, agreed))


@router.post("/staff/{name}/takes", tags=["Profiles"], status_code=201, openapi_extra=AUDIO_BODY)
async def add_staff_take(request: Admin, name: Name, channel: Channel = None, format: Format = None) -> shapes.Profile:
    """Add a recording of a staff voice alone. It is left out from the first one on. Scope: `admin`."""

    def add(audio: Clip) -> Profile:
        return enrolment.enrol(request.store, request.model, name, [audio], existing="extend", staff=True)

    return answers.profile(await request.with_take(channel, format, add))
