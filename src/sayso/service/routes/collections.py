"""Collecting a development set."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from sayso.accounts import Store, exports
from sayso.accounts.enrolment import collecting
from sayso.service import shapes
from sayso.service.context import Admin, Id, Name
from sayso.service.routes import answers

router = APIRouter(prefix="/v1", tags=["Collections"])


class NewCollection(shapes.Given):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "team", "phrase": "up down left right"}]})

    name: shapes.NameText
    phrase: shapes.PhraseText
    consent: shapes.ConsentText = collecting.CONSENT


class Collection(BaseModel):
    name: str
    phrase: str
    consent: str
    created_at: datetime
    speakers: int
    takes: int
    link_expires_at: datetime | None = Field(description="When its link stops working. Null if it has none that works")


class SpeakerSession(BaseModel):
    id: str
    takes: int
    began_at: datetime


class Speaker(BaseModel):
    id: str = Field(description="Their `profile_id` in the audit log")
    name: str
    takes: int
    sessions: int
    session_list: list[SpeakerSession]
    joined_at: datetime


@router.post("/collections", status_code=201)
def create_collection(request: Admin, new: NewCollection) -> Collection:
    """Begin a development set. Scope: `admin`."""
    return _described(request.store, collecting.create(request.store, new.name, new.phrase, new.consent))


@router.get("/collections")
def list_collections(request: Admin) -> list[Collection]:
    """List the collections, with their sizes. Scope: `admin`."""
    return [_described(request.store, collection) for collection in collecting.every(request.store)]


@router.post("/collections/{collection}/link", status_code=201)
def issue_link(
    request: Admin, collection: Name, days: Annotated[float, Query(gt=0, le=collecting.MAX_LINK_DAYS)] = 14
) -> shapes.IssuedToken:
    """Make the link to send to colleagues. Any earlier one stops working. Scope: `admin`."""
    return answers.issued(
        *collecting.invite(request.store, collecting.get(request.store, collection), days, request.caller.id)
    )


@router.get("/collections/{collection}/export", **answers.ZIP)
def export_collection(request: Admin, collection: Name) -> Response:
    """Download `dev.csv` and its audio as a ZIP file, for `sayso train`. Scope: `admin`."""
    return answers.archive(exports.collection_files(request.store, collection), "development-set")


@router.delete("/collections/{collection}", status_code=204)
def delete_collection(request: Admin, collection: Name) -> None:
    """Erase a collection and everyone in it. Scope: `admin`."""
    collecting.delete(request.store, collecting.get(request.store, collection))


@router.get("/collections/{collection}/speakers")
def list_speakers(request: Admin, collection: Name) -> list[Speaker]:
    """List who has answered, with their takes and sessions. Scope: `admin`."""
    found = collecting.speakers(request.store, collecting.get(request.store, collection))
    return [Speaker.model_validate(speaker, from_attributes=True) for speaker in found]


@router.delete("/collections/{collection}/speakers/{name}")
def delete_speaker(request: Admin, collection: Name, name: Name) -> shapes.Deleted:
    """Erase one colleague who withdraws, whatever the letter case of their name. Scope: `admin`."""
    return shapes.Deleted(id=collecting.withdraw(request.store, collecting.get(request.store, collection), name)[0].id)


@router.delete("/collections/{collection}/speakers/{name}/sessions/{id}", status_code=204)
def delete_session(request: Admin, collection: Name, name: Name, id: Id) -> None:
    """Erase one session of a colleague, and keep their others. Scope: `admin`."""
    collecting.erase_session(request.store, collecting.get(request.store, collection), name, id)


def _described(store: Store, collection: collecting.Collection) -> Collection:
    speakers, takes = collecting.size(store, collection)
    facts = {"speakers": speakers, "takes": takes, "link_expires_at": collecting.link_expiry(store, collection)}
    return Collection.model_validate(vars(collection) | facts)
