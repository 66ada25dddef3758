"""Tallies by day, and the call list"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TALLY_SEND = """
CREATE FUNCTION tally_send() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tallies (organization_id, day, company_id, subject, count)
    SELECT (send).organization_id,
           (coalesce((send).started_at, (send).closed_at, (send).due_at) AT TIME ZONE 'America/Sao_Paulo')::date,
           coalesce((send).company_id, ''), (send).state, change
    FROM (VALUES (OLD, -1), (NEW, 1)) AS versions (send, change)
    WHERE (send).state IN ('sent', 'delivered', 'read', 'failed');
    RETURN NULL;
END $$
"""
TALLY_EVENT = """
CREATE FUNCTION tally_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tallies (organization_id, day, company_id, subject, count)
    VALUES (NEW.organization_id, (NEW.received_at AT TIME ZONE 'America/Sao_Paulo')::date, NEW.company_id, 'event',
            CASE WHEN NEW.state IN ('pending', 'processing') THEN -1 ELSE 1 END);
    RETURN NULL;
END $$
"""
CHARTED = "IN ('sent', 'delivered', 'read', 'failed')"
QUEUED = "IN ('pending', 'processing')"
TRIGGERS = (
    f"tallied AFTER UPDATE OF state ON sends FOR EACH ROW WHEN (OLD.state {CHARTED} OR NEW.state {CHARTED})"
    " EXECUTE FUNCTION tally_send()",
    f"tallied AFTER UPDATE OF state ON events FOR EACH ROW WHEN ((OLD.state {QUEUED}) <> (NEW.state {QUEUED}))"
    " EXECUTE FUNCTION tally_event()",
)


def upgrade() -> None:
    op.create_table(
        "tallies",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("folded", sa.Boolean(), server_default="false", nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("tallies_pkey")),
    )
    op.create_index(op.f("tallies_id_idx"), "tallies", ["id"], unique=False, postgresql_where="NOT folded")
    op.create_index(op.f("tallies_organization_id_day_idx"), "tallies", ["organization_id", "day"], unique=False)
    op.create_index(
        op.f("events_organization_id_received_at_idx"), "events", ["organization_id", "received_at"], unique=False
    )
    op.add_column("orders", sa.Column("called_at", sa.DateTime(timezone=True), nullable=True))
    op.create_index(
        "orders_uncollected",
        "orders",
        ["organization_id", "id"],
        unique=False,
        postgresql_where="released_at IS NOT NULL AND delivered_at IS NULL AND cancelled_at IS NULL",
    )
    op.add_column("sends", sa.Column("company_id", sa.Text(), nullable=True))
    op.add_column("sends", sa.Column("called_at", sa.DateTime(timezone=True), nullable=True))
    op.create_index(
        "sends_by_time",
        "sends",
        [
            "organization_id",
            "state",
            sa.literal_column("COALESCE(started_at, closed_at, due_at)"),
        ],
        unique=False,
    )
    op.execute(TALLY_SEND)
    op.execute(TALLY_EVENT)
    for trigger in TRIGGERS:
        op.execute(f"CREATE TRIGGER {trigger}")
