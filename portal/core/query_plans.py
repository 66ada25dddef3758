"""An import or a backlog can multiply a table's size in seconds, long before autovacuum tells PostgreSQL's planner.

A plan that suited the small table reads all of it for every batch, which makes the work quadratic. A prepared
plan lasts until the table is next analysed: by autovacuum within about a minute of growing, or here.
"""

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

GROWING = ("contacts", "consent_entries", "orders", "prescriptions", "runs", "sends", "decisions")


def prefer_indexes(session: Session) -> None:
    """Has this transaction use indexes, since every query of a batch names its rows by key."""
    session.execute(text("SET LOCAL enable_seqscan = off"))


def keep_statistics_fresh(session: Session, batches_done: int) -> None:
    """Analyses the tables each time the work done has quadrupled, which also discards cached plans. Hold no lock."""
    if batches_done in (1, 4, 16, 64, 256, 1024, 4096):
        session.flush()
        for table in GROWING:
            if session.scalar(select(func.pg_relation_size(table))):  # One recorded as empty invites the same plans.
                session.execute(text(f"ANALYZE (SKIP_LOCKED) {table} (id, organization_id)"))
