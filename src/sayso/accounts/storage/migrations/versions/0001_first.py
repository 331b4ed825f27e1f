"""The first schema."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _owner(name: str, target: str, **options: Any) -> Column[str]:
    return Column(name, String, ForeignKey(target, ondelete="CASCADE"), **options)


def _keyed(unique: str) -> list[Column[Any]]:
    return [Column("id", String, primary_key=True), Column(unique, LargeBinary, nullable=False, unique=True)]


def upgrade() -> None:
    op.create_table("data_keys", *_keyed("tag"), *_required(String, "master"), *_required(LargeBinary, "wrapped"))
    op.create_table("collections", *_keyed("tag"), *_required(LargeBinary, "sealed"), *_required(Double, "created_at"))
    op.create_table(
        "profiles",
        _owner("id", "data_keys.id", primary_key=True),
        Column("collection_id", String, ForeignKey("collections.id"), index=True),
        *_required(LargeBinary, "sealed"),
        *_required(String, "stage"),
        *_required(Boolean, "locked"),
        *_required(Integer, "revision", "takes", "heard", "failures"),
        *_required(Double, "speech_seconds", "failed_at", "created_at", "active_at"),
    )
    owned: dict[str, list[Column[Any]]] = {
        "takes": [Column("number", Integer, primary_key=True), *_required(String, "session")],
        "voiceprints": [Column("model", String, primary_key=True)],
        "fingerprints": [Column("number", Integer, primary_key=True)],
    }
    for table, columns in owned.items():
        owner = _owner("profile_id", "profiles.id", primary_key=True)
        op.create_table(table, owner, *columns, *_required(LargeBinary, "sealed"))
    op.create_table(
        "prompts",
        Column("id", String, primary_key=True),
        _owner("profile_id", "profiles.id", nullable=False, index=True),
        *_required(LargeBinary, "sealed"),
        *_required(Double, "expires_at"),
    )
    op.create_table(
        "watchlists",
        Column("name", String, primary_key=True),
        _owner("profile_id", "profiles.id", primary_key=True, index=True),
    )
    op.create_table(
        "api_keys",
        *_keyed("digest"),
        *_required(String, "label", "scopes"),
        *_required(Double, "created_at"),
        Column("revoked_at", Double),
    )
    op.create_table(
        "tokens",
        *_keyed("digest"),
        _owner("key_id", "api_keys.id"),
        _owner("profile_id", "profiles.id", index=True),
        _owner("collection_id", "collections.id"),
        *_required(String, "action"),
        Column("outcome", String),
        *_required(Double, "expires_at"),
    )
    op.create_table(
        "events",
        Column("id", String, primary_key=True),
        *_required(Double, "at"),
        *_required(String, "actor", "action", "outcome"),
        Column("profile_id", String),
    )
    op.create_index("ix_events_profile_id", "events", ["profile_id", "id"])
