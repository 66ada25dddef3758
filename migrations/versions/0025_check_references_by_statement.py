"""Check by the statement the references that an import writes, and that its undo deletes"""

import sqlalchemy as sa
from alembic import op

from migrations.references import check_by_statement

revision = "0025"
down_revision = "0024"

# For each table, what it refers to. A column is named after its parent.
WRITTEN_IN_BULK = {
    "contact_links": "organization contact",
    "decisions": "organization contact event automation prescription",
    "orders": "organization contact",
    "prescriptions": "organization contact order event",
    "runs": "organization automation contact order prescription event",
    "sends": "organization run step contact sender",
}


def upgrade() -> None:
    for table, parents in WRITTEN_IN_BULK.items():
        for parent in parents.split():
            check_by_statement(table, f"{parent}_id", f"{parent}s")
    check_by_statement("sends", "next_sender_id", "senders", in_bulk=False)
    check_by_statement("diagnostics", "prescription_id", "prescriptions", in_bulk=False)
    for table in ("contact_notes", "erased_identities", "events", "unfinished_erasures"):
        check_by_statement(table, "contact_id", "contacts", in_bulk=False)
    check_by_statement("replies", "contact_id", "contacts", "SET NULL", in_bulk=False)
    check_by_statement("import_overwritten", "contact_id", "contacts", "CASCADE")

    # One index finds a run's sends and keeps each step to one.
    op.drop_index("sends_one_per_step")
    op.drop_index("sends_run_id_idx")
    unless_repeatable = sa.text("NULLIF(kind <> 'journey', true)")
    op.create_index("sends_one_per_step", "sends", ["run_id", "step_id", unless_repeatable], unique=True)
