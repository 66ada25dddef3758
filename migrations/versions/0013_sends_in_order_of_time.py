"""List sends in order of time"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.drop_index("sends_organization_id_id_idx")
    op.drop_index("sends_by_time")
    happened_at = sa.text("COALESCE(started_at, closed_at, due_at)")
    op.create_index("sends_by_time", "sends", ["organization_id", happened_at, "id"])
    op.create_index("sends_by_state_and_time", "sends", ["organization_id", "state", happened_at, "id"])
