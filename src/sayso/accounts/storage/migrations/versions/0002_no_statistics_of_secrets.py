"""Keep PostgreSQL's ANALYZE from copying keys, hashes and encrypted values into `pg_statistic`, where they outlive
their rows, and drop the copies that it has made."""

from alembic import op

revision = "0002"
down_revision = "0001"

_SECRETS = {
    "data_keys": ("tag", "wrapped"),
    "collections": ("tag", "sealed"),
    "profiles": ("sealed",),
    "takes": ("sealed",),
    "voiceprints": ("sealed",),
    "fingerprints": ("sealed",),
    "prompts": ("sealed",),
    "api_keys": ("digest",),
    "tokens": ("digest",),
}


def upgrade() -> None:
    if op.get_bind().dialect.name != "postgresql":
        return
    for table, columns in _SECRETS.items():
        for column in columns:
            # Setting a column's type drops its statistics. The type stays the same, so no row is rewritten.
            op.execute(f"ALTER TABLE {table} ALTER {column} TYPE bytea, ALTER {column} SET STATISTICS 0")
