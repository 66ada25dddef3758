"""Add account tokens and the second factor"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "account_tokens",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(64), nullable=False),
        sa.Column("token_hash", sa.LargeBinary(), nullable=False),
        sa.Column("new_email", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("account_tokens_user_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("account_tokens_pkey")),
        sa.UniqueConstraint("token_hash", name=op.f("account_tokens_token_hash_key")),
    )
    op.create_index(op.f("account_tokens_user_id_idx"), "account_tokens", ["user_id"], unique=False)
    op.add_column("users", sa.Column("sealed_totp_secret", sa.Text(), nullable=True))
    op.add_column("users", sa.Column("totp_last_step", sa.BigInteger(), nullable=True))
    op.add_column(
        "users", sa.Column("recovery_code_hashes", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False)
    )
