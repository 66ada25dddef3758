"""Remember the homologation cases seen"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "seen_cases",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("access_version", sa.BigInteger(), nullable=False),
        sa.Column("case", sa.String(64), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("seen_cases_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("seen_cases_pkey")),
        sa.UniqueConstraint(
            "organization_id", "access_version", "case", name=op.f("seen_cases_organization_id_access_version_case_key")
        ),
    )
