"""Keep posted forms"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("key_hash", sa.LargeBinary(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=True),
        sa.Column("kept_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key_hash", name=op.f("submissions_pkey")),
    )
    op.create_index(op.f("submissions_created_at_idx"), "submissions", ["created_at"], unique=False)
    op.create_index(
        op.f("submissions_kept_until_idx"),
        "submissions",
        ["kept_until"],
        unique=False,
        postgresql_where="content IS NOT NULL",
    )
