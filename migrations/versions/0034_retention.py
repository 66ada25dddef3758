"""Add retention, and index what an erasure searches"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0034"
down_revision = "0033"

HAS_CONTENT = "(text <> '' OR emptied_at IS NULL AND deleted_at IS NULL AND content IN ('image', 'audio', 'document'))"
MAY_BE_EMPTIED = {
    "events": ("received_at", "state IN ('processed', 'closed') AND octet_length(body) > 0"),
    "sends": (
        "COALESCE(started_at, closed_at, due_at)",
        "(text IS NOT NULL OR ai_text IS NOT NULL) AND state NOT IN ('scheduled', 'sending')"
        " AND (state <> 'unknown' OR reason = 'resent')",
    ),
    "replies": ("created_at", f"{HAS_CONTENT} AND doubt IS DISTINCT FROM 'open' AND content <> 'number_changed'"),
    "phone_messages": ("created_at", HAS_CONTENT),
}
AWAITS_SEARCH_KEYS = {
    "events": (
        "organization_id",
        "contact_id IS NULL AND next_try_at IS NULL AND search_keys IS NULL AND octet_length(body) > 0",
    ),
    "import_refused_rows": ("import_id", "search_keys IS NULL"),
}


def upgrade() -> None:
    op.create_table(
        "retentions",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("months", sa.BigInteger(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reached", postgresql.JSONB(), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("emptied", postgresql.JSONB(), nullable=False),
        sa.Column("events_emptied_until", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("retentions_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("retentions_pkey")),
        sa.UniqueConstraint("organization_id", name=op.f("retentions_organization_id_key")),
    )
    op.create_index(op.f("retentions_due_at_idx"), "retentions", ["due_at"], postgresql_where="due_at IS NOT NULL")
    op.add_column("sends", sa.Column("text_hash", sa.LargeBinary(), nullable=True))
    for table, (time, predicate) in MAY_BE_EMPTIED.items():
        op.add_column(table, sa.Column("emptied_at", sa.DateTime(timezone=True), nullable=True))
        op.create_index(f"{table}_to_empty", table, ["organization_id", sa.text(time)], postgresql_where=predicate)

    op.create_index(
        op.f("conversations_organization_id_phone_key_idx"), "conversations", ["organization_id", "phone_key"]
    )
    op.create_index(
        "replies_by_new_number", "replies", ["organization_id", "text"], postgresql_where="content = 'number_changed'"
    )
    for table, (owner, predicate) in AWAITS_SEARCH_KEYS.items():
        op.add_column(table, sa.Column("search_keys", postgresql.ARRAY(sa.BigInteger()), nullable=True))
        op.create_index(f"{table}_to_index", table, [owner], postgresql_where=predicate)
        op.create_index(
            op.f(f"{table}_search_keys_idx"),
            table,
            ["search_keys"],
            postgresql_using="gin",
            postgresql_with={"fastupdate": "off"},
            postgresql_where="search_keys IS NOT NULL",
        )
