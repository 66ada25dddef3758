"""Says which of the models' foreign keys the database checks by triggers, a statement at a time.

`migrations/references.py` creates those, and says why.
"""

from sqlalchemy import ForeignKeyConstraint

WRITTEN_IN_BULK = frozenset({"contact_links", "decisions", "orders", "prescriptions", "runs", "sends"})
DELETED_IN_BULK = frozenset({"contacts", "orders", "prescriptions", "runs"})


def is_checked_by_statement(key: ForeignKeyConstraint) -> bool:
    return key.table.name in WRITTEN_IN_BULK or key.referred_table.name in DELETED_IN_BULK


def is_compared(item: object, *_details: object) -> bool:
    """Tells Alembic not to miss the constraints of those keys."""
    return not (isinstance(item, ForeignKeyConstraint) and is_checked_by_statement(item))
