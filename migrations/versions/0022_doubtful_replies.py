"""Mark the replies that may be requests to stop"""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("replies", sa.Column("doubt", sa.String(64), nullable=True))
    op.create_index("replies_in_doubt", "replies", ["organization_id"], postgresql_where="doubt = 'open'")
