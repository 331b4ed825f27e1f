"""Tables for live calls, search, rejected attempts and their lessons, and what a page needs of tokens and prompts."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "0003"
down_revision = "0002"

_SECRETS = {
    "sketches": ("sealed",),
    "attempts": ("sealed", "voice"),
    "additions": ("sealed",),
    "tokens": ("sealed",),
    "calls": ("digest", "sealed"),
}


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _profile(**options: Any) -> Column[str]:
    return Column("profile_id", String, ForeignKey("profiles.id", ondelete="CASCADE"), **options)


def _of_attempt() -> list[Column[Any]]:
    return [
        Column("id", String, primary_key=True),
        _profile(nullable=False, index=True),
        *_required(String, "actor", "model"),
        *_required(LargeBinary, "sealed"),
    ]


def upgrade() -> None:
    op.create_table(
        "sketches",
        _profile(primary_key=True),
        Column("model", String, primary_key=True),
        *_required(LargeBinary, "sealed"),
    )
    op.create_table(
        "changes", Column("profile_id", String, primary_key=True), Column("serial", Integer, nullable=False, index=True)
    )
    op.create_table(
        "attempts", *_of_attempt(), Column("at", Double, nullable=False, index=True), Column("voice", LargeBinary)
    )
    op.create_table("additions", *_of_attempt(), *_required(Double, "at"))
    op.create_table(
        "calls",
        Column("id", String, primary_key=True),
        Column("digest", LargeBinary, unique=True),
        Column("key_id", String, ForeignKey("api_keys.id", ondelete="CASCADE"), nullable=False),
        _profile(index=True),
        *_required(String, "action"),
        Column("state", String, nullable=False, index=True),
        Column("ending", String),
        *_required(LargeBinary, "sealed"),
        *_required(Double, "due_at"),
    )
    op.add_column("prompts", Column("shared", Boolean, nullable=False, server_default="0"))
    for column in (
        Column("reason", String),
        Column("attempts", Integer, nullable=False, server_default="0"),
        Column("upload", Boolean, nullable=False, server_default="0"),
        Column("sealed", LargeBinary),
        Column("redeemed_at", Double),
    ):
        op.add_column("tokens", column)
    if op.get_bind().dialect.name == "postgresql":
        for table, names in _SECRETS.items():
            for name in names:
                op.execute(f"ALTER TABLE {table} ALTER {name} SET STATISTICS 0")
