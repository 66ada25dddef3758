"""Add breakers, holds and bulk changes"""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("senders", sa.Column("failed_calls", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("senders", sa.Column("failed_receipts", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("senders", sa.Column("probe_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("senders", sa.Column("probes", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("senders", sa.Column("awaits_receipt", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("senders", sa.Column("last_receipt_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("senders", sa.Column("marketing_refused_at", sa.DateTime(timezone=True), nullable=True))
