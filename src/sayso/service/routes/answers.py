"""Answers that several groups of requests give."""

from collections.abc import Sequence
from typing import Any

from fastapi.responses import StreamingResponse

from sayso.accounts import exports
from sayso.accounts.people.access import Token
from sayso.accounts.people.profiles import Profile
from sayso.service import shapes

ZIP: dict[str, Any] = {"response_class": StreamingResponse, "responses": {200: {"content": {"application/zip": {}}}}}


def profile(found: Profile) -> shapes.Profile:
    return shapes.Profile(**exports.summary(found))


def profile_page(found: Sequence[Profile], limit: int) -> shapes.Page[shapes.Profile]:
    """`found` was asked for with one more than `limit`, to learn whether there is another page."""
    items = [profile(each) for each in found[:limit]]
    return shapes.Page[shapes.Profile](items=items, next=items[-1].id if len(found) > limit else None)


def issued(token: Token, secret: str) -> shapes.IssuedToken:
    """Describe a new token. Its page has the secret as a fragment, which a browser sends to no server or log."""
    return shapes.IssuedToken(**vars(token), secret=secret, page=f"/#{secret}")


def archive(files: exports.Files, name: str) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.zip"'}
    return StreamingResponse(exports.zipped(files), media_type="application/zip", headers=headers)
