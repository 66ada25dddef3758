"""Merge two contacts of one person"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from migrations.references import check_by_statement

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.create_table(
        "contact_merges",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=False, index=True),
        sa.Column("merged_id", sa.BigInteger(), nullable=False, unique=True),
        sa.Column("profiles", JSONB(), nullable=False),
        sa.Column("affiliation_id", sa.BigInteger(), sa.ForeignKey("affiliations.id")),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    for column in ("contact_id", "merged_id"):
        check_by_statement("contact_merges", column, "contacts", in_bulk=False)
    op.create_table(
        "distinct_pairs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("newer_id", sa.BigInteger(), nullable=False),
        sa.Column("older_id", sa.BigInteger(), nullable=False, index=True),
        sa.UniqueConstraint("newer_id", "older_id"),
        sa.CheckConstraint("newer_id > older_id", "in_order"),
    )
    op.add_column("consent_entries", sa.Column("by_merge", sa.Boolean()))
