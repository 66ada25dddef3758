"""A count and a digest of each table's rows, which are the same wherever those rows are restored."""

from typing import NamedTuple

from sqlalchemy import Connection, text

# A row is hashed as text, which these settings would otherwise change.
_FORMATS = """
    SET LOCAL timezone = 'UTC'; SET LOCAL datestyle = 'ISO'; SET LOCAL intervalstyle = 'postgres';
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'
"""
_TABLES = """
    SELECT relname, oid::regclass::text FROM pg_class
    WHERE relkind = 'r' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('organizations'))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = pg_class.tableoid AND objid = oid AND deptype = 'e')
    ORDER BY relname
"""
# A sum needs no order, so it takes no sort and does not depend on the collation.
_DIGEST = """
    SELECT count(*), coalesce(sum(
        ('x' || encode(substr(sha256(convert_to(ROW(each_row.*)::text, 'UTF8')), 1, 8), 'hex'))::bit(64)::bigint
    ), 0) FROM {table} AS each_row
"""


class Digest(NamedTuple):
    rows: int
    value: str


def of_tables(connection: Connection) -> dict[str, Digest]:
    """Reads every table in the portal's schema whole. It needs no model, so it serves any revision."""
    connection.exec_driver_sql(_FORMATS)
    digests = {}
    for name, table in connection.execute(text(_TABLES)).all():
        rows, total = connection.exec_driver_sql(_DIGEST.format(table=table)).one()
        digests[name] = Digest(rows, f"{int(total) % 2**64:016x}")
    return digests
