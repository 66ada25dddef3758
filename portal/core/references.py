"""Says which of the models' foreign keys the database checks by triggers, a statement at a time.

`migrations/references.py` creates those, and says why.
"""

from sqlalchemy import ForeignKeyConstraint

WRITTEN_IN_BULK = frozenset({"contact_links", "decisions", "orders", "prescriptions", "runs", "sends"})
DELETED_IN_BULK = frozenset({"contacts", "orders", "prescriptions", "runs"})
REFER_TO_SENDS = frozenset({"calls", "media", "scores"})
"""An undo deletes sends in bulk too. The older tables that refer to them have plain keys."""


def is_checked_by_statement(key: ForeignKeyConstraint) -> bool:
    table, referred = key.table.name, key.referred_table.name
    return table in WRITTEN_IN_BULK or referred in DELETED_IN_BULK or (referred == "sends" and table in REFER_TO_SENDS)


def is_compared(item: object, *_details: object) -> bool:
    """Tells Alembic not to miss the constraints of those keys."""
    return not (isinstance(item, ForeignKeyConstraint) and is_checked_by_statement(item))
