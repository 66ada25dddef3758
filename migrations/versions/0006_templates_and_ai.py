"""Meta templates, conversations and AI wording"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "conversations",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("phone_key", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("last_heard_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("conversations_organization_id_fkey")
        ),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("conversations_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("conversations_pkey")),
        sa.UniqueConstraint("sender_id", "phone_key", name=op.f("conversations_sender_id_phone_key_key")),
    )
    op.create_index(
        op.f("conversations_sender_id_user_id_idx"),
        "conversations",
        ["sender_id", "user_id"],
        unique=False,
        postgresql_where="user_id IS NOT NULL",
    )
    op.create_table(
        "templates",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("components", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("templates_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("templates_pkey")),
        sa.UniqueConstraint("sender_id", "name", "language", name=op.f("templates_sender_id_name_language_key")),
    )
    op.add_column("senders", sa.Column("templates_synced_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column(
        "sends", sa.Column("template", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True)
    )
    op.add_column("sends", sa.Column("ai_text", sa.Text(), nullable=True))
    op.add_column("sends", sa.Column("ai_unusable", sa.String(64), nullable=True))
    op.add_column("sends", sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("sends", sa.Column("read_at", sa.DateTime(timezone=True), nullable=True))
    op.create_index(
        op.f("sends_attempt_id_idx"), "sends", ["attempt_id"], unique=False, postgresql_where="attempt_id IS NOT NULL"
    )
    op.create_index(
        op.f("sends_organization_id_created_at_idx"),
        "sends",
        ["organization_id", "created_at"],
        unique=False,
        postgresql_where="run_id IS NULL",
    )
    op.create_index(
        op.f("sends_sender_id_provider_message_id_idx"),
        "sends",
        ["sender_id", "provider_message_id"],
        unique=False,
        postgresql_where="provider_message_id IS NOT NULL",
    )
    op.add_column(
        "steps", sa.Column("template", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True)
    )
    op.add_column("steps", sa.Column("ai_instructions", sa.Text(), nullable=True))
