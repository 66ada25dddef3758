"""Receipts and replies"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "early_receipts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("provider_message_id", sa.Text(), nullable=False),
        sa.Column("status", sa.String(64), nullable=False),
        sa.Column("error_code", sa.BigInteger(), nullable=True),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("occurred_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("early_receipts_organization_id_fkey")
        ),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("early_receipts_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("early_receipts_pkey")),
        sa.UniqueConstraint(
            "sender_id",
            "provider_message_id",
            "status",
            name=op.f("early_receipts_sender_id_provider_message_id_status_key"),
        ),
    )
    op.create_table(
        "replies",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("provider_message_id", sa.Text(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=True),
        sa.Column("phone_key", sa.Text(), nullable=True),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("content", sa.String(64), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("wish", sa.String(64), nullable=True),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("needs_answer", sa.Boolean(), nullable=False),
        sa.Column("answer_id", sa.BigInteger(), nullable=True),
        sa.Column("written_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["answer_id"], ["sends.id"], name=op.f("replies_answer_id_fkey"), ondelete="SET NULL"),
        sa.ForeignKeyConstraint(
            ["contact_id"], ["contacts.id"], name=op.f("replies_contact_id_fkey"), ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("replies_organization_id_fkey")),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("replies_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("replies_pkey")),
        sa.UniqueConstraint("sender_id", "provider_message_id", name=op.f("replies_sender_id_provider_message_id_key")),
    )
    op.create_index(op.f("replies_answer_id_idx"), "replies", ["answer_id"], unique=False)
    op.create_index(op.f("replies_contact_id_idx"), "replies", ["contact_id"], unique=False)
    op.create_index(
        "replies_needing_answer", "replies", ["organization_id"], unique=False, postgresql_where="needs_answer"
    )
    op.create_index(op.f("replies_organization_id_id_idx"), "replies", ["organization_id", "id"], unique=False)
    op.create_index(
        op.f("replies_organization_id_phone_key_idx"), "replies", ["organization_id", "phone_key"], unique=False
    )
    op.create_index(
        "replies_without_phone", "replies", ["sender_id", "user_id"], unique=False, postgresql_where="phone_key IS NULL"
    )
