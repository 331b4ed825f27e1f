"""The JSON that goes in and comes out."""

import re
from datetime import date, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl

from sayso.accounts import Store, audit
from sayso.accounts.enrolment.enrolment import consent_to
from sayso.accounts.names import MAX_CONSENT, MAX_NAME, MAX_PHRASE
from sayso.accounts.people import profiles
from sayso.accounts.people.access import Action, Scope
from sayso.accounts.people.profiles import State
from sayso.systems.fused import Condition
from sayso.verifier import MOST_WORDS

T = TypeVar("T")

ID = "^[0-9a-f]{24}$"
IdText = Annotated[str, Field(pattern=ID)]
CodeText = Annotated[str, Field(pattern="^[a-z0-9_]{1,40}$")]
NameText = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
PhraseText = Annotated[str, Field(min_length=1, description=f"Up to {MOST_WORDS} words and {MAX_PHRASE} characters")]
ConsentText = Annotated[str, Field(min_length=1, max_length=MAX_CONSENT, description="The words that were agreed to")]
Score = Annotated[float | None, Field(description="A log-likelihood ratio. Null without the scope `scores`")]
Decision = Literal["accept", "reject", "retry"]
LEAST_FAR = 1e-12  # Far below what any model can keep.
FAR = "A false-accept rate. It may be looser than the service's own only up to `SAYSO_MAX_FAR`"
Far = Annotated[float | None, Field(ge=LEAST_FAR, lt=1, description=FAR)]
TokenAction = Literal["verify", "enrol"]


def _with_plus(value: object) -> object:
    """Mend an offset such as +01:00, whose plus sign becomes a space in a query unless it is percent-encoded."""
    return re.sub(r"(?<=\d) (\d\d:?\d\d)$", r"+\1", value) if isinstance(value, str) and "T" in value else value


Moment = Annotated[datetime | None, BeforeValidator(_with_plus)]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Given(BaseModel):
    """A request. A mistyped field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    model_config = _example(code="profile_not_found", message="there is no profile named 'alice'")

    code: str = Field(description="Stable, for programs")
    message: str = Field(description="For people")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last")


class Period(Given):
    """The query of a list that is ordered by time. A filter that is not known is refused, not ignored."""

    since: Moment = Field(None, description="The first moment that counts. UTC, unless it has an offset")
    until: Moment = Field(None, description="The first moment that does not count")

    @property
    def seconds(self) -> dict[str, Any]:
        """`since` and `until` in seconds since 1970."""
        given = {"since": self.since, "until": self.until}
        return {name: audit.seconds_at(moment) for name, moment in given.items() if moment}


class Paging(Given):
    after: IdText | None = Field(None, description="The `next` of the previous page")
    limit: int = Field(100, ge=1, le=1000)


class NewConsent(Given):
    text: ConsentText
    given_at: AwareDatetime | None = Field(None, description="Now, if left out")

    def checked(self, store: Store) -> profiles.Consent:
        return consent_to(store, self.text, self.given_at.timestamp() if self.given_at else None)


class NewProfile(Given):
    model_config = _example(name="alice", phrase="up down left right", consent={"text": "I agree to voice login."})

    name: NameText
    consent: NewConsent
    condition: Condition | None = Field(None, description="If left out: `speaker` with a phrase, else the model's own")
    phrase: PhraseText | None = None


class Consent(BaseModel):
    text: str
    given_at: datetime


class Progress(BaseModel):
    name: str
    state: State
    usable: bool = Field(False, description="Can log in, which a short enrolment can before it is complete")
    condition: Condition
    next_text: str | None = Field(description="What the next take should say. Null for free speech")
    takes: int
    speech_seconds: float
    remaining_takes: int | None = Field(description="Null for free speech")
    remaining_seconds: float | None = Field(description="Of net speech. Null unless the speech is free")


class Profile(Progress):
    id: str
    failures: int = Field(description="Rejected logins in a row")
    consent: Consent | None
    created_at: datetime
    expires_at: datetime


class Deleted(BaseModel):
    id: str = Field(description="The audit log records the erasure under this id")


class Prompt(BaseModel):
    id: str
    text: str
    expires_at: datetime


class Verification(BaseModel):
    decision: Decision = Field(description="Let the person in only on `accept`")
    reason: str | None = Field(description="Stable, for programs. Null on `accept`", examples=[None])
    advice: str | None = Field(description="The reason, for people", examples=[""])
    score: Score
    threshold: float = Field(description="Without the scope `scores`, the usual one for the rate")
    far: float
    model: str
    speech_seconds: float
    left_out: dict[str, float] = Field({}, description="Seconds of speech not judged: `echo`, `staff` or `recurring`")
    attempt: str | None = Field(None, description="The id to vouch for, if the person proves themselves another way")
    tries: int = Field(1, description="How many tries of this login were judged together")


class Match(BaseModel):
    name: str
    state: State
    score: Score


class Candidate(Match):
    odds: str = Field(description="The score in words")
    chance: float = Field(description="That it is this person, given that it is one of those searched")


class Identification(BaseModel):
    decision: Decision
    reason: str | None
    advice: str
    matches: list[Match] = Field(description="Those over the threshold, best first. In a closed search, the nearest")
    candidates: list[Candidate] = Field(description="The nearest, best first. Empty without the scope `scores`")
    searched: int
    skipped: int = Field(description="Profiles whose takes this model cannot use")
    threshold: float | None
    far: float | None
    model: str


class Watchlist(BaseModel):
    name: str
    size: int


class NewKey(Given):
    model_config = _example(label="login", scopes=["verify"])

    label: NameText
    scopes: list[Scope] = Field(min_length=1)


class Key(BaseModel):
    id: str
    label: str
    scopes: list[str]
    created_at: datetime
    revoked_at: datetime | None


class IssuedKey(Key):
    secret: str = Field(description="Shown only this once")


class NewToken(Given):
    model_config = _example(profile="alice", action="verify")

    profile: NameText
    action: TokenAction
    upload: bool | None = Field(None, description="Offer to send a file. If left out: to enrol, and not to log in")
    return_to: HttpUrl | None = Field(None, description="Where the browser goes afterwards, at one of `SAYSO_ORIGINS`")
    far: Far = None


class Token(BaseModel):
    id: str
    action: Action
    expires_at: datetime
    outcome: Literal[Decision, "enrolled", "expired"] | None = Field(
        description="`accept`, `enrolled` and `expired` are final. Until then, the last login decided, if any"
    )
    reason: str | None = Field(description="Of the last login decided")
    redeemed_at: datetime | None
    far: float | None = Field(description="The rate that it was issued for, if not the service's own")


class Redeemed(Token):
    profile: str = Field(description="Who has logged in or enrolled")


class IssuedToken(Token):
    secret: str
    page: str = Field(description="Add this to the service's address and open it in the person's browser")


class Session(BaseModel):
    """What the page needs to know about its token."""

    action: Action
    name: str = Field(description="Of the profile, or of the collection for an invitation")
    condition: Condition
    text: str | None = Field(None, description="What to say. Never a personal phrase at login")
    consent: str | None = None
    complete: bool = Field(False, description="Accepted, enrolled, or with all of a session's takes")
    takes: int = 0
    speech_seconds: float = 0
    remaining_takes: int | None = None
    remaining_seconds: float | None = None
    attempts: int = Field(0, description="Logins decided under this token")
    outcome: Decision | None = Field(None, description="Of the last of them")
    reason: str | None = None
    blocked: str | None = Field(None, description="The error that any recording would get now, such as `locked`")
    wait_seconds: int = Field(0, description="Until `too_many_failures` ends")
    seconds_left: float = Field(description="Of the token's life")
    upload: bool = Field(description="Whether to offer to send a file")
    return_to: str | None = None


class NewSpeaker(Given):
    name: NameText
    agreed: Literal[True] = Field(description="The person has agreed to the collection's consent text")
    returning: bool | None = Field(
        None, description="False refuses a name given before, as `name_taken`. True resumes an unfinished session"
    )


class EventMatch(BaseModel):
    watchlist: str | None = Field(description="Null in a search of everyone")
    profile_id: str
    name: str | None = Field(None, description="With `?names=true`, unless the person has been erased")


class Event(BaseModel):
    id: str
    at: datetime
    actor: str = Field(description="The id of a key or token, or `local` or `service`")
    action: str
    profile_id: str | None
    outcome: str
    name: str | None = Field(None, description="With `?names=true`, unless the person has been erased")
    actor_label: str | None = Field(None, description="With `?names=true`, the label of the key")
    call: str | None = Field(None, description="The id of the call in which it happened")
    reference: str | None = Field(None, description="The application's own id for that call")
    agent: str | None = None
    decision: Decision | None = Field(None, description="Of an attempt, whatever it matched")
    reason: str | None = None
    model: str | None = None
    far: float | None = None
    synthetic: float | None = Field(None, description="The highest score that a detector of synthetic speech gave")
    matches: list[EventMatch] | None = None
    opened_at: datetime | None = Field(None, description="Of a call")
    accepted_at: datetime | None = Field(None, description="When a caller was accepted, even if that was withdrawn")
    strictest_far: float | None = Field(None, description="The strictest rate that the caller met, if not `far`")
    ending: str | None = Field(None, description="Why a call ended. Null if it went on to another try")


class Tally(BaseModel):
    day: date
    action: str
    outcome: str = Field(description="`accept`, or why not")
    count: int


class ModelFacts(BaseModel):
    id: str
    condition: str
    rate: int
    phrase: str | None
    vocabulary: list[str]
    far: float
    threshold: float
