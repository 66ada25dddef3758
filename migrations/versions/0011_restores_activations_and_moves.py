"""Restores, activations and moves"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("automations", sa.Column("activated_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("organizations", sa.Column("restored_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("sends", sa.Column("next_sender_id", sa.BigInteger(), nullable=True))
    op.create_foreign_key(op.f("sends_next_sender_id_fkey"), "sends", "senders", ["next_sender_id"], ["id"])
