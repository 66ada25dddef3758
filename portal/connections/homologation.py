"""Remembers which cases of homologation have happened."""

import sqlalchemy
from sqlalchemy import literal, select
from sqlalchemy.dialects.postgresql import insert

from portal.connections.models import Connection, SeenCase
from portal.connections.rules import Case
from portal.core import clock


def note(database: sqlalchemy.Connection, organization_id: int, case: Case, access_version: int | None = None) -> None:
    """Keeps the first time only. The version defaults to the current one; with no connection, nothing is kept."""
    seen = select(
        Connection.organization_id,
        Connection.access_version if access_version is None else literal(access_version),
        literal(case.value),
        literal(clock.now(), SeenCase.seen_at.type),
    ).where(Connection.organization_id == organization_id)
    columns = ["organization_id", "access_version", "case", "seen_at"]
    database.execute(insert(SeenCase).from_select(columns, seen).on_conflict_do_nothing())
