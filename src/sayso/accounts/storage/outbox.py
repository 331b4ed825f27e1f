"""Webhooks that have yet to be delivered. Each is added in the transaction that it tells of, so a crash loses none."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from sayso.accounts.policy import DAY
from sayso.accounts.storage import schema
from sayso.accounts.storage.store import Store

_OVERDUE_SECONDS = 4 * DAY  # After which a message is dropped, since nobody is sending them.

_table = schema.deliveries


@dataclass(frozen=True)
class Message:
    """at: when the thing happened. data: holds ids, and no names. failures: how often sending it has failed."""

    id: str
    failures: int
    kind: str
    at: float
    data: dict[str, Any]


def add(store: Store, connection: Connection, kind: str, data: Mapping[str, object]) -> None:
    message_id, now = schema.new_id(), store.clock()
    sealed = store.cipher.seal(f"delivery {message_id}", json.dumps([kind, now, data]).encode())
    connection.execute(_table.insert(), {"id": message_id, "due_at": now, "sealed": sealed})


def take(store: Store, most: int, seconds: float) -> list[Message]:
    """Return the oldest messages that are due, and keep them from other workers for so many seconds."""
    due = select(_table).where(_table.c.due_at <= store.clock()).order_by(_table.c.id).limit(most)
    if store.database.first(due) is None:
        return []
    with store.database.writing() as connection:
        rows = connection.execute(due.with_for_update(skip_locked=True)).all()
        taken = _table.update().where(_table.c.id.in_([row.id for row in rows]))
        connection.execute(taken, {"due_at": store.clock() + seconds})
    return [
        Message(row.id, row.failures, *json.loads(store.cipher.open(f"delivery {row.id}", row.sealed))) for row in rows
    ]


def put_off(store: Store, message: Message, seconds: float) -> None:
    """Count a failure, and make the message due again after so many seconds."""
    later = {"due_at": store.clock() + seconds, "failures": message.failures + 1}
    store.database.write(_table.update().filter_by(id=message.id), later)


def remove(store: Store, message: Message) -> None:
    store.database.write(_table.delete().filter_by(id=message.id))


def drop_old(store: Store, connection: Connection) -> None:
    connection.execute(_table.delete().where(_table.c.due_at < store.clock() - _OVERDUE_SECONDS))
