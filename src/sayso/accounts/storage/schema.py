"""The tables as they are now. A change here needs a file in migrations/versions, and a new REVISION.

No column holds a person's name, words or voice in the clear. `sealed` columns are encrypted with the owner's data key,
and a `tag` is a keyed hash of a name, to look it up by. Times are seconds since 1970.
On PostgreSQL every binary column needs `SET STATISTICS 0`, or ANALYZE keeps copies of its values.
"""

import secrets
import time
from typing import Any

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, String, Table

REVISION = "0005"
VERSION_TABLE = "sayso_version"

metadata = MetaData()


def new_id() -> str:
    """Return a unique id that sorts by the time it was made."""
    return id_prefix(time.time()) + secrets.token_hex(5)


def id_prefix(seconds: float) -> str:
    """Return a text that sorts before every id made from that time on."""
    return f"{int(seconds * 1e6):014x}"


def _owner(name: str, target: str, **options: Any) -> Column[str]:
    return Column(name, String, ForeignKey(target, ondelete="CASCADE"), **options)


def _count(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


# One row for each profile, and one for the store itself. The table is small so that it can be rewritten after an
# erasure: without its key, what is left of a profile elsewhere in the files can never be read.
data_keys = Table(
    "data_keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("tag", LargeBinary, nullable=False, unique=True),
    Column("master", String, nullable=False),
    Column("wrapped", LargeBinary, nullable=False),
)

collections = Table(
    "collections",
    metadata,
    Column("id", String, primary_key=True),
    Column("tag", LargeBinary, nullable=False, unique=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
)

# A profile with a collection is a contributor to a development set: it has takes, and can never log in.
profiles = Table(
    "profiles",
    metadata,
    _owner("id", "data_keys.id", primary_key=True),
    Column("collection_id", String, ForeignKey("collections.id"), index=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("stage", String, nullable=False),
    Column("locked", Boolean, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("takes", Integer, nullable=False),
    Column("speech_seconds", Double, nullable=False),
    Column("heard", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("failed_at", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("active_at", Double, nullable=False),
    _count("generation"),
    Column("staff", Boolean, nullable=False, server_default="0", index=True),
)

takes = Table(
    "takes",
    metadata,
    _owner("profile_id", "profiles.id", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("session", String, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

voiceprints = Table(
    "voiceprints",
    metadata,
    _owner("profile_id", "profiles.id", primary_key=True),
    Column("model", String, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# The small part of a voiceprint that a search ranks people by, so that it need not open them all.
sketches = Table(
    "sketches",
    metadata,
    _owner("profile_id", "profiles.id", primary_key=True),
    Column("model", String, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# The last change to each profile's voiceprints, numbered in the order of commits. A row outlives its profile, so that
# every process learns of the erasure.
changes = Table(
    "changes",
    metadata,
    Column("profile_id", String, primary_key=True),
    Column("serial", Integer, nullable=False, index=True),
)

# Rejected attempts, for some minutes. `sealed` is for the login's next try, and `voice` is what vouching would add.
attempts = Table(
    "attempts",
    metadata,
    Column("id", String, primary_key=True),
    _owner("profile_id", "profiles.id", nullable=False, index=True),
    Column("actor", String, nullable=False),
    Column("model", String, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("voice", LargeBinary),
    Column("call_id", String),
)

# What voiceprints have learnt from attempts that were vouched for. Each has its attempt's id.
additions = Table(
    "additions",
    metadata,
    Column("id", String, primary_key=True),
    _owner("profile_id", "profiles.id", nullable=False, index=True),
    Column("actor", String, nullable=False),
    Column("model", String, nullable=False),
    Column("at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("call_id", String),
)

# `call_id` is set until the call that the sound came from has ended in good order.
fingerprints = Table(
    "fingerprints",
    metadata,
    _owner("profile_id", "profiles.id", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("call_id", String),
    Column("pool", String, nullable=False, server_default="accepted"),
)

prompts = Table(
    "prompts",
    metadata,
    Column("id", String, primary_key=True),
    _owner("profile_id", "profiles.id", nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("shared", Boolean, nullable=False, server_default="0"),  # Drawn by a token: the profile's others get it too.
)

watchlist_names = Table("watchlist_names", metadata, Column("name", String, primary_key=True))

watchlists = Table(
    "watchlists",
    metadata,
    Column("name", String, primary_key=True),
    _owner("profile_id", "profiles.id", primary_key=True, index=True),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("label", String, nullable=False),
    Column("scopes", String, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", String, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    _owner("key_id", "api_keys.id"),
    _owner("profile_id", "profiles.id", index=True),
    _owner("collection_id", "collections.id"),
    Column("action", String, nullable=False),
    Column("outcome", String),
    Column("expires_at", Double, nullable=False),
    Column("reason", String),
    _count("attempts"),
    Column("upload", Boolean, nullable=False, server_default="0"),
    Column("sealed", LargeBinary),  # The address to return to, or what an agent's panel may do.
    Column("redeemed_at", Double),
    Column("call_id", String),
    _count("generation"),  # The profile's, when the token was accepted.
    Column("far", Double),
)

# A live call, and for a day its outcome. It never holds audio. `digest` is of its secret, until that is used.
# `due_at` is when it lapses unless a worker connects or reports. `sealed` is encrypted with the store's own key.
# `tag` is of the application's reference. A call that was heard inside the application has no key.
calls = Table(
    "calls",
    metadata,
    Column("id", String, primary_key=True),
    Column("digest", LargeBinary, unique=True),
    _owner("key_id", "api_keys.id"),
    _owner("profile_id", "profiles.id", index=True),
    Column("action", String, nullable=False),
    Column("state", String, nullable=False, index=True),
    Column("ending", String),
    Column("sealed", LargeBinary, nullable=False),
    Column("due_at", Double, nullable=False),
    _count("generation"),  # The profile's, when the present try began.
    _count("tries"),
    Column("opened_at", Double, nullable=False, server_default="0"),
    Column("tag", LargeBinary, index=True),
    Column("outcome", String),
    Column("matched", Boolean, nullable=False, server_default="0"),
    Column("review", String),
)

# Events outlive their profile, and then name nobody. `tag` is of a call's reference, and `sealed` holds the details.
events = Table(
    "events",
    metadata,
    Column("id", String, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", String, nullable=False),
    Column("action", String, nullable=False),
    Column("profile_id", String),
    Column("outcome", String, nullable=False),
    Column("call_id", String, index=True),
    Column("tag", LargeBinary, index=True),
    Column("sealed", LargeBinary),
    Index("ix_events_profile_id", "profile_id", "id"),
)

# Webhooks that have yet to be delivered.
deliveries = Table(
    "deliveries",
    metadata,
    Column("id", String, primary_key=True),
    Column("due_at", Double, nullable=False, index=True),
    _count("failures"),
    Column("sealed", LargeBinary, nullable=False),
)

# One row, which is rewritten to learn whether the store can be written to.
pulse = Table("pulse", metadata, Column("id", Integer, primary_key=True, autoincrement=False), _count("beat"))
