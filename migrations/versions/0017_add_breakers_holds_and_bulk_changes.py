"""Add breakers, holds and bulk changes"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0017"
down_revision = "0016"

# Nobody noted when receipts came, and a restricted number rested 15 minutes between tries.
SENDERS = """
    UPDATE senders SET last_receipt_at = now(),
        probe_at = CASE WHEN fault IN ('sender_restricted', 'account_incomplete') THEN now() + interval '15 minutes' END
"""
# A held send now keeps its place in its queue, and a release no longer brings it forward.
HELD_SENDS = """
    UPDATE sends SET next_try_at = due_at WHERE state = 'scheduled' AND reason IN (
        'paused', 'automation_inactive', 'sender_inactive', 'agent_inactive', 'sender_down', 'template_unavailable')
"""
INDEXES = {
    "bulk_changes_organization_id_id_idx": "bulk_changes (organization_id, id)",
    "consent_entries_refusing_offers": "consent_entries (organization_id, id) "
    "WHERE kind IN ('offers_refusal', 'offers_off')",
    "contacts_without_sender": "contacts (organization_id) WHERE sender_id IS NULL AND erased_at IS NULL",
    "holds_organization_id_idx": "holds (organization_id)",
    "notice_occasions_key_idx": "notice_occasions (key) WHERE ended_at IS NULL",
    "prescriptions_undated": "prescriptions (organization_id, id) "
    "WHERE expires_on IS NULL AND delivered_at IS NOT NULL",
    "sends_by_ai": "sends (organization_id, started_at) WHERE ai_text IS NOT NULL",
    "sends_queued": "sends (sender_id, COALESCE(step_id, 0::bigint), next_try_at) WHERE state = 'scheduled'",
    "sends_waiting": "sends (organization_id, id) WHERE state = 'scheduled' AND reason <> 'not_due'",
    "sends_without_ai": "sends (organization_id, ai_unusable, started_at) WHERE ai_unusable IS NOT NULL",
}


def upgrade() -> None:
    op.add_column("senders", sa.Column("failed_calls", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("senders", sa.Column("failed_receipts", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("senders", sa.Column("probe_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("senders", sa.Column("probes", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("senders", sa.Column("awaits_receipt", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("senders", sa.Column("last_receipt_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("senders", sa.Column("marketing_refused_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("notice_occasions", sa.Column("seen_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("sends", sa.Column("in_bulk", sa.Boolean(), nullable=True))
    op.create_table(
        "bulk_changes",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("kind", sa.String(64), nullable=False),
        sa.Column("passes", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("after_id", sa.BigInteger(), nullable=False),
        sa.Column("done", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=True),
        sa.Column("held_sender_id", sa.BigInteger(), nullable=True),
        sa.Column("held_step_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("holds_events", sa.Boolean(), nullable=False),
        sa.Column("advanced_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "holds",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), sa.ForeignKey("senders.id"), nullable=False),
        sa.Column("step_id", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.String(64), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("sender_id", "step_id"),
    )
    op.execute(SENDERS)
    op.execute(HELD_SENDS)
    op.execute("DROP INDEX sends_waiting")
    for name, definition in INDEXES.items():
        op.execute(f"CREATE INDEX {name} ON {definition}")
