"""Which profiles are staff voices, so that they can be found without opening every profile."""

from alembic import op
from sqlalchemy import Boolean, Column

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("profiles", Column("staff", Boolean, nullable=False, server_default="0", index=True))
