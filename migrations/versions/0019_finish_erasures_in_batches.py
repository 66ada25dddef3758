"""Finish erasures in batches"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "unfinished_erasures",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), sa.ForeignKey("contacts.id"), nullable=False),
        sa.Column("emptied_up_to", postgresql.JSONB(none_as_null=True), nullable=False),
    )
    op.add_column("import_refused_rows", sa.Column("batch_number", sa.BigInteger(), nullable=True))
    op.create_index(
        "import_refused_rows_import_id_batch_number_idx",
        "import_refused_rows",
        ["import_id", "batch_number"],
        postgresql_where="batch_number IS NOT NULL",
    )
