"""Puts back the rows that an earlier test's set-up made in an empty database, which is far quicker than making them."""

from psycopg import sql

from portal.core.database import Base

_kept = {}


def build_once(db, key, build):
    """Returns what `build` does, and leaves its rows. The key must hold all that they depend on."""
    if db.connection().exec_driver_sql("SELECT FROM organizations UNION ALL SELECT FROM users").rowcount:
        return build()
    if key in _kept:
        result, inserts = _kept[key]
        db.connection().connection.driver_connection.execute(inserts)
    else:
        result = build()
        _kept[key] = result, _as_inserts(db)
    db.commit()
    return result


def _as_inserts(db):
    tables = Base.metadata.tables
    dump = " UNION ALL ".join(f"SELECT '{name}', json_agg(each)::text FROM {name} each" for name in tables)
    inserts = ["SET LOCAL session_replication_role = replica"]  # What the triggers wrote is among the rows.
    for name, rows in db.connection().exec_driver_sql(dump):
        if rows:
            columns = ", ".join(f'"{column.name}"' for column in tables[name].columns if column.computed is None)
            given = f"json_populate_recordset(NULL::{name}, {sql.quote(rows)})"
            inserts.append(f"INSERT INTO {name} ({columns}) SELECT {columns} FROM {given}")
    return ";".join(inserts)
