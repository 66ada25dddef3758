"""Keep a bound on the people that each account has reached"""

import sqlalchemy as sa
from alembic import op

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    op.create_table(
        "reach_bounds",
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), primary_key=True),
        sa.Column("account", sa.Text(), primary_key=True),
        sa.Column("people", sa.BigInteger(), nullable=False),
        sa.Column("counted_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index(
        "sends_awaiting_room",
        "sends",
        ["organization_id"],
        postgresql_where="reason = 'sender_limit' AND purpose = 'service'",
    )
