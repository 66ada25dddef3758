"""Add warnings, template quality and edited replies"""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.create_table(
        "sender_warnings",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("topic", sa.String(64), nullable=False),
        sa.Column("concern", sa.String(64), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("stated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("sender_warnings_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("sender_warnings_pkey")),
        sa.UniqueConstraint("sender_id", "topic", name=op.f("sender_warnings_sender_id_topic_key")),
    )
    op.add_column("replies", sa.Column("edit_of", sa.Text(), nullable=True))
    op.add_column("replies", sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("senders", sa.Column("webhook_due_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("senders", sa.Column("templates_tried_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("senders", sa.Column("templates_outdated", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("senders", sa.Column("templates_fault", sa.String(64), nullable=True))
    op.add_column("templates", sa.Column("quality", sa.Text(), nullable=True))
    op.add_column("templates", sa.Column("stated_at", sa.DateTime(timezone=True), nullable=True))
