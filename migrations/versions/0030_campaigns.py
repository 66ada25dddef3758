"""Add campaigns, hold-outs, limits on marketing, and stored figures"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0030"
down_revision = "0029"
INSTANT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("organizations", sa.Column("marketing_cap", sa.BigInteger()))
    op.add_column("senders", sa.Column("daily_limit", sa.BigInteger()))
    op.add_column("automations", sa.Column("holdout_percent", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("automations", sa.Column("ends_at", INSTANT))
    op.add_column("runs", sa.Column("drawn_at", INSTANT))
    op.add_column("runs", sa.Column("holdout_percent", sa.BigInteger()))
    op.add_column("runs", sa.Column("is_held_out", sa.Boolean()))
    op.create_index(None, "runs", ["automation_id", "drawn_at"], postgresql_where="drawn_at IS NOT NULL")
    op.create_index(
        "decisions_of_audiences",
        "decisions",
        ["automation_id", "reason", "id"],
        postgresql_where="event_id IS NULL AND prescription_id IS NULL",
    )
    op.create_table(
        "campaigns",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("automation_id", sa.BigInteger(), sa.ForeignKey("automations.id"), nullable=False, unique=True),
        sa.Column("name_in_file", sa.Text()),
        sa.Column("filters", JSONB(), nullable=False),
        sa.Column("starts_at", INSTANT),
        sa.Column("per_day", sa.BigInteger()),
        sa.Column("is_pace_chosen", sa.Boolean(), nullable=False),
        sa.Column("started_at", INSTANT),
        sa.Column("fixed_at", INSTANT),
        sa.Column("finished_at", INSTANT),
        sa.Column("look_at", INSTANT),
        sa.Column("counted_day", sa.Date()),
        sa.Column("entered_that_day", sa.BigInteger(), nullable=False),
        sa.Column("alarm", sa.String(64)),
        sa.Column("watched_since", INSTANT),
        sa.Column("watch_at", INSTANT),
        sa.Column("red_sender_ids", ARRAY(sa.BigInteger()), nullable=False),
    )
    op.create_index(None, "campaigns", ["look_at"], postgresql_where="look_at IS NOT NULL")
    op.create_table(
        "stored_figures",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("asked", JSONB(), nullable=False),
        sa.Column("asked_at", INSTANT, nullable=False),
        sa.Column("answer", JSONB()),
        sa.Column("counted_at", INSTANT),
        sa.Column("due_at", INSTANT),
        sa.UniqueConstraint("organization_id", "digest"),
    )
    op.create_index(None, "stored_figures", ["due_at"], postgresql_where="due_at IS NOT NULL")
