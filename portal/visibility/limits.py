"""Narrows every read of a session to some shops.

Each statement gets a `WITH` clause that redefines its tables as the rows that `rules` allows. So a join, a count, a
lazy load and plain SQL are all covered, and no query needs to know. PostgreSQL inlines the clause, so indexes apply.

Use cases read everything, because a revocation at one counter must stop the messages of all. They act on records that
the page has fetched, and check the actor's shops where they take an id or cover many rows.
"""

import contextlib
import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, event
from sqlalchemy.orm import ORMExecuteState, Session, SessionTransaction

from portal.core.database import Base, is_in_use_case
from portal.visibility.rules import OWN_SHOP, RULES, SHARED, Rule

_HIDDEN = Rule(if_limited="false")
_START = re.compile(r"[\s(]*SELECT\b|\s*(WITH)\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class _View:
    limit: tuple[str, ...] = ()
    chosen: str = ""


def limit_of(session: Session) -> tuple[str, ...]:
    """The shops of the person whom the session serves. Empty means the whole chain."""
    return _view_of(session).limit


def shops_on_show(session: Session) -> tuple[str, ...]:
    """The shops that its lists are narrowed to, by a filter or a limit. Empty means the whole chain."""
    view = _view_of(session)
    return () if is_in_use_case(session) else (view.chosen,) if view.chosen else view.limit


def limit_to(session: Session, company_ids: Collection[str], chosen: str = "") -> None:
    """Has the session read only these shops, or all if none is given. `chosen` narrows its lists further, to one."""
    if "view" not in session.info:
        if not (company_ids or chosen):
            return
        event.listen(session, "do_orm_execute", _mark_references)
        event.listen(session, "after_begin", _watch)
        if transaction := session.get_transaction():
            _watch(session, transaction, session.connection())
    session.info["view"] = _View(tuple(company_ids), chosen)


@contextlib.contextmanager
def limited_to(session: Session, company_ids: Collection[str]) -> Iterator[None]:
    before = _view_of(session)
    limit_to(session, company_ids)
    try:
        yield
    finally:
        limit_to(session, before.limit, before.chosen)


def whole_chain(session: Session) -> contextlib.AbstractContextManager[None]:
    """Lifts the limit, for a fact that would be false if only some shops counted."""
    return limited_to(session, ())


def _view_of(session: Session) -> _View:
    view: _View = session.info.get("view") or _View()
    return view


def _mark_references(state: ORMExecuteState) -> None:
    if state.is_relationship_load or state.is_column_load:
        state.update_execution_options(by_reference=True)


def _watch(session: Session, transaction: SessionTransaction, connection: Connection) -> None:
    """Listens on this transaction's connection alone, so that nobody else pays for it."""

    def narrow(_connection: Any, _cursor: Any, statement: str, parameters: Any, context: Any, many: bool) -> Any:
        view, by_reference = _view_of(session), context.execution_options.get("by_reference", False)
        # A filter picks a list's rows. It does not hide what they refer to.
        shops = view.limit if by_reference else shops_on_show(session)
        if not shops or many or is_in_use_case(session):
            return statement, parameters
        narrowed = _narrowed(statement, bool(view.limit), by_reference, len(shops) == 1)
        return narrowed, {**parameters, "_shop": shops[0], "_shops": list(shops), "_limit": list(view.limit)}

    if connection.get_execution_options().get("is_watched") is None:
        event.listen(connection.execution_options(is_watched=True), "before_cursor_execute", narrow, retval=True)


@functools.lru_cache(2000)
def _narrowed(statement: str, is_limited: bool, by_reference: bool, is_one_shop: bool) -> str:
    if (start := _START.match(statement)) is None:
        return statement
    named, tables = set(_WORD.findall(statement)), []
    for table in reversed([*RULES, *sorted(Base.metadata.tables.keys() - RULES.keys() - SHARED)]):
        rule = RULES.get(table, _HIDDEN)
        condition = " AND ".join(filter(None, (rule.of_shops, rule.if_limited if is_limited else "")))
        if table in named and condition and not (by_reference and rule.open_by_reference):
            named.update(_WORD.findall(condition))
            tables.append(f"{table} AS NOT MATERIALIZED (SELECT * FROM {table} WHERE {condition})")
    if not tables:
        return statement
    clause = ", ".join(reversed(tables))
    if is_one_shop:  # Only an equality lets an index on the shop give its rows in order.
        clause = clause.replace(OWN_SHOP, "company_id = %(_shop)s::text")
    clause = re.sub(r":(shops|limit)\b", r"%(_\1)s::text[]", clause)
    return f"WITH {clause}, {statement[start.end() :]}" if start[1] else f"WITH {clause} {statement}"
