"""Record backups and restores"""

import sqlalchemy as sa
from alembic import op

revision = "0033"
down_revision = "0032"


def upgrade() -> None:
    op.create_table(
        "backups",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("began_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("has_failed", sa.Boolean(), nullable=False),
        sa.Column("is_encrypted", sa.Boolean(), nullable=False),
        sa.Column("daily_file", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("backups_pkey")),
    )
    op.create_table(
        "restores",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("restored_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("backed_up_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("restores_pkey")),
    )
    op.execute(
        "INSERT INTO restores (restored_at) SELECT max(restored_at) FROM organizations HAVING count(restored_at) > 0"
    )
    op.add_column("organizations", sa.Column("steps_unconfirmed", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("steps", sa.Column("doubted_before", sa.DateTime(timezone=True), nullable=True))
