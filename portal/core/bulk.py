"""Writes a batch's rows with one statement for each table, whose only parameter is the rows as JSON.

The session's own flush costs more for each row than all the rules that made it.
"""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from pydantic_core import to_json
from sqlalchemy import (
    BigInteger,
    ColumnDefault,
    ColumnElement,
    Result,
    SQLColumnExpression,
    Table,
    Text,
    Update,
    any_,
    bindparam,
    column,
    func,
    insert,
    literal,
    select,
    text,
    update,
)
from sqlalchemy import cast as cast_to
from sqlalchemy.dialects.postgresql import ARRAY, JSON
from sqlalchemy.orm import MANYTOONE, Session, make_transient_to_detached
from sqlalchemy.sql.dml import ReturningInsert
from sqlalchemy.sql.selectable import TableValuedAlias
from sqlalchemy.types import NullType

from portal.core.database import Record

Row = Mapping[str, object]


def insert_rows(session: Session, model: type[Record], rows: Sequence[Row]) -> list[int]:
    """Returns their ids, in order. A column that a row leaves out gets its default, or NULL."""
    if not rows:
        return []
    defaults = _defaults(model)
    return sorted(session.connection().scalars(_insert(model), _as_parameter([{**defaults, **row} for row in rows])))


def update_rows(session: Session, model: type[Record], rows: Sequence[Row]) -> None:
    """Updates rows that each have an `id` and the same other columns. Objects in the session are not told."""
    if rows:
        session.connection().execute(_update(model, tuple(rows[0])), _as_parameter(rows))


def insert_records(session: Session, records: Sequence[Record]) -> None:
    """Inserts new objects of one model, whose parents are stored. They get ids, but stay out of the session."""
    if not records:
        return
    model = type(records[0])
    names, defaults = frozenset(_inserted(model)), _defaults(model)
    parents = [
        (relation.key, foreign_key.name)
        for relation in model.__mapper__.relationships
        if relation.direction is MANYTOONE
        for foreign_key in relation.local_columns
    ]
    rows = []
    for values in map(vars, records):  # Past the attributes' events, which only a flush needs.
        values.update(defaults | values)
        values.update((foreign_key, values[name].id) for name, foreign_key in parents if values.get(name))
        rows.append({name: value for name, value in values.items() if name in names})
    for record, record_id in zip(records, insert_rows(session, model, rows), strict=True):
        vars(record)["id"] = record_id


def add_records(session: Session, records: Sequence[Record]) -> None:
    """Inserts as `insert_records` does, and the session then holds the objects as if it had loaded them."""
    insert_records(session, records)
    for record in records:
        vars(record).update(dict.fromkeys(_inserted(type(record))) | vars(record))  # Or each NULL would be loaded.
        make_transient_to_detached(record)
    session.add_all(records)


class ColumnStatement:
    """SQL that reads thousands of rows from `given`. Each column travels as one text, which is the fastest way.

    `statement` continues a WITH clause. A column holds texts with no tab, or ids. "" and a missing id arrive as NULL.
    """

    def __init__(self, types: Mapping[str, str], statement: str) -> None:
        self._names = [f"given_{name}" for name in types]
        columns = (
            rf"unnest(string_to_array(:given_{name}, E'\t', ''))::{kind} AS {name}" for name, kind in types.items()
        )
        self._statement = text(f"WITH given AS (SELECT {', '.join(columns)}) {statement}")

    def execute(self, session: Session, columns: Sequence[Sequence[Any]], **shared: object) -> Result[Any]:
        """A column left out at the end is all NULL."""
        texts = dict.fromkeys(self._names, "") | dict(zip(self._names, map(_joined, columns), strict=False))
        return session.execute(self._statement, shared | texts)


class ColumnInsert(ColumnStatement):
    """One INSERT, which returns the new ids. They are drawn in the rows' order."""

    def __init__(self, types: Mapping[str, str], statement: str) -> None:
        super().__init__(types, f", added AS ({statement} RETURNING id) SELECT array_to_json(array_agg(id)) FROM added")

    def run(self, session: Session, rows: Sequence[Sequence[object]], **shared: object) -> list[int]:
        return self.run_on_columns(session, list(zip(*rows, strict=True)), **shared) if rows else []

    def run_on_columns(self, session: Session, columns: Sequence[Sequence[Any]], **shared: object) -> list[int]:
        return sorted(self.execute(session, columns, **shared).scalar_one())


def first_within(rows: Sequence[Any], most_bytes: int) -> list[Any]:
    """The first rows, up to the one whose `size` takes them to that many bytes. So one of any size is taken."""
    sizes_before = itertools.accumulate((row.size for row in rows), initial=0)
    return [row for row, size in zip(rows, sizes_before, strict=False) if size < most_bytes]


def array_literal(items: Iterable[int | str]) -> str:
    """Ids or phones in PostgreSQL's notation, which is JSON's with braces. psycopg adapts a list item by item."""
    return f"{{{to_json(list(items))[1:-1].decode()}}}"


def one_of(column: SQLColumnExpression[int | None], ids: Iterable[int]) -> ColumnElement[bool]:
    """Like `among`, for thousands of ids. The subquery keeps the planner from weighing each."""
    array = cast_to(literal(array_literal(ids), NullType()), ARRAY(BigInteger))
    return column == any_(cast_to(select(array).scalar_subquery(), ARRAY(BigInteger)))


def _joined(values: Sequence[Any]) -> str:
    """Joins texts, or else ids."""
    try:
        return "\t".join(values)
    except TypeError:
        return to_json(values).decode()[1:-1].replace(",", "\t").replace("null", "")


def _table(model: type[Record]) -> Table:
    return cast(Table, model.__table__)


@functools.cache
def _inserted(model: type[Record]) -> list[str]:
    return [each.name for each in _table(model).columns if each.server_default is None]


def _defaults(model: type[Record]) -> dict[str, object]:
    return {
        each.name: default.arg(None) if default.is_callable else default.arg
        for each in _table(model).columns
        if isinstance(default := each.default, ColumnDefault)
    }


def _as_parameter(rows: Sequence[Row]) -> dict[str, str]:
    return {"rows": to_json(rows).decode()}


@functools.cache
def _given(model: type[Record]) -> TableValuedAlias:
    columns = [column(each.name, each.type) for each in _table(model).columns]
    rows = func.json_to_recordset(bindparam("rows", type_=Text).cast(JSON))
    return rows.table_valued(*columns).render_derived(with_types=True)


@functools.cache
def _update(model: type[Record], names: tuple[str, ...]) -> Update:
    table, given = _table(model), _given(model)
    return update(table).where(table.c.id == given.c.id).values({name: given.c[name] for name in names if name != "id"})


@functools.cache
def _insert(model: type[Record]) -> ReturningInsert[int]:
    table, names = _table(model), _inserted(model)
    return insert(table).from_select(names, select(*(_given(model).c[name] for name in names))).returning(table.c.id)
