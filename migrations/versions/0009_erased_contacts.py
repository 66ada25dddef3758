"""Erased contacts"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "erased_identities",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=False),
        sa.Column("access_version", sa.BigInteger(), nullable=True),
        sa.Column("customer_id", sa.Text(), nullable=True),
        sa.Column("person_hash", sa.LargeBinary(), nullable=True),
        sa.Column("erased_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("erased_identities_contact_id_fkey")),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("erased_identities_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("erased_identities_pkey")),
    )
    op.create_index(
        op.f("erased_identities_organization_id_customer_id_idx"),
        "erased_identities",
        ["organization_id", "customer_id"],
        unique=False,
    )
    op.create_index(
        op.f("erased_identities_organization_id_erased_at_idx"),
        "erased_identities",
        ["organization_id", "erased_at"],
        unique=False,
    )
    op.add_column("consent_entries", sa.Column("spared_ids", postgresql.ARRAY(sa.BigInteger()), nullable=True))
    op.add_column("contacts", sa.Column("erased_at", sa.DateTime(timezone=True), nullable=True))
