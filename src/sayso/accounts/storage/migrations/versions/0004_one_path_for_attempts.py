"""What lets an accept be withdrawn, a call be found and audited, and the history of replays be bounded."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "0004"
down_revision = "0003"

_SECRETS = {"calls": ("digest", "sealed", "tag"), "events": ("sealed", "tag"), "deliveries": ("sealed",)}


def _count(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


def upgrade() -> None:
    on_postgresql = op.get_bind().dialect.name == "postgresql"
    op.add_column("profiles", _count("generation"))
    for table in ("attempts", "additions", "fingerprints", "tokens"):
        op.add_column(table, Column("call_id", String))
    op.add_column("tokens", _count("generation"))
    op.add_column("tokens", Column("far", Double))

    op.add_column("fingerprints", Column("pool", String, nullable=False, server_default="accepted"))
    # Earlier stores did not say which fingerprints were of takes. Unless there was a reset, they are the first.
    op.execute(
        "UPDATE fingerprints SET pool = 'takes' "
        "WHERE number < (SELECT takes FROM profiles WHERE profiles.id = fingerprints.profile_id)"
    )

    op.create_table("watchlist_names", Column("name", String, primary_key=True))
    op.execute("INSERT INTO watchlist_names SELECT DISTINCT name FROM watchlists")

    # SQLite makes a column optional only by copying the table, and needs to be told of the keys to keep.
    keys = (
        Column("key_id", String, ForeignKey("api_keys.id", ondelete="CASCADE"), nullable=False),
        Column("profile_id", String, ForeignKey("profiles.id", ondelete="CASCADE")),
    )
    with op.batch_alter_table("calls", reflect_args=keys) as calls:
        calls.alter_column("key_id", nullable=True)
    for column in (
        _count("generation"),
        _count("tries"),
        Column("opened_at", Double, nullable=False, server_default="0"),
        Column("tag", LargeBinary, index=True),
        Column("outcome", String),
        Column("matched", Boolean, nullable=False, server_default="0"),
        Column("review", String),
    ):
        op.add_column("calls", column)
    op.execute("UPDATE calls SET opened_at = due_at")
    op.execute("UPDATE calls SET tries = 1 WHERE profile_id IS NOT NULL")

    op.add_column("events", Column("call_id", String, index=True))
    op.add_column("events", Column("tag", LargeBinary, index=True))
    op.add_column("events", Column("sealed", LargeBinary))

    op.create_table(
        "deliveries",
        Column("id", String, primary_key=True),
        Column("due_at", Double, nullable=False, index=True),
        _count("failures"),
        Column("sealed", LargeBinary, nullable=False),
    )
    op.create_table("pulse", Column("id", Integer, primary_key=True, autoincrement=False), _count("beat"))
    op.execute("INSERT INTO pulse (id) VALUES (1)")
    if on_postgresql:
        for table, names in _SECRETS.items():
            for name in names:
                op.execute(f"ALTER TABLE {table} ALTER {name} SET STATISTICS 0")
