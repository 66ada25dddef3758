"""Keeps a query's rows in a temporary table. PostgreSQL shares that among its processes, and an INSERT never."""

from typing import Any

from sqlalchemy import ClauseElement, Executable, Select, TableClause, column, table
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.compiler import SQLCompiler


class _Staging(Executable, ClauseElement):
    inherit_cache = False

    def __init__(self, query: Select[Any]) -> None:
        self.query = query


@compiles(_Staging)
def _compile(staging: _Staging, compiler: SQLCompiler, **options: Any) -> str:
    return f"CREATE TEMPORARY TABLE staged ON COMMIT DROP AS {compiler.process(staging.query, **options)}"


def staged(session: Session, query: Select[Any]) -> TableClause:
    """The table lasts until the transaction ends, or until it stages another query."""
    session.connection().exec_driver_sql("DROP TABLE IF EXISTS pg_temp.staged")
    session.execute(_Staging(query))
    return table("staged", *(column(each.name, each.type) for each in query.subquery().c))
