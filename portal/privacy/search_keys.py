"""Indexes the free text that no id ties to a contact: imports' refused rows, and events that have no contact.

A worker gives each row the hashes of its clues. A search then reads only the rows that have a person's, and those that
are not indexed yet, so it finds the same whether the worker has come or not.
"""

import contextlib
import json
import zlib
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import CTE, ColumnElement, CompoundSelect, Select, or_, select, text, union, union_all, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from portal.core import bulk, phones, query_plans
from portal.core.database import among, use_case
from portal.imports.models import Import, RefusedRow
from portal.privacy.rules import Marks, clues_in
from portal.rb_events import contract
from portal.rb_events.models import AWAITS_SEARCH_KEYS, Event
from portal.rb_events.rules import RequestRefusedError

Keys = InstrumentedAttribute[list[int] | None]
BATCH, BATCHES_AT_ONCE = 200, 50
MOST_KEYS = 500
ALWAYS_READ = [-1]
"""The keys of a row with more clues than that."""


def has_keys_of(column: Keys, organization_id: int, marks: Marks) -> ColumnElement[bool]:
    """The indexed rows that may mention the person."""
    return or_(*map(column.contains, [ALWAYS_READ, *(_hashed(organization_id, each) for each in marks.clues)]))


def stray_event_ids(organization_id: int, marks: Marks) -> CompoundSelect[int]:
    """They include every event with no contact that has the person's phone or `mentions` them."""
    ours = select(Event.id).where(Event.organization_id == organization_id)
    found = _found(select(Event.id, Event.organization_id), Event.search_keys, organization_id, marks)
    indexed = select(found.c.id).where(found.c.organization_id == organization_id)
    return union(indexed, ours.where(text(AWAITS_SEARCH_KEYS)), ours.where(Event.next_try_at.is_not(None)))


def refused_rows(
    organization_id: int, marks: Marks, import_ids: Collection[int], which: ColumnElement[bool]
) -> CompoundSelect[int, int, list[str]]:
    """They include every row of those imports that `mentions` the person: each as its import, line and cells."""
    rows = select(RefusedRow.import_id, RefusedRow.line, RefusedRow.cells).where(which)
    found = _found(rows, RefusedRow.search_keys, organization_id, marks)
    waiting = rows.where(among(RefusedRow.import_id, import_ids), RefusedRow.search_keys.is_(None))
    return union_all(select(found).where(among(found.c.import_id, import_ids)), waiting)


def _found(rows: Select[*tuple[Any, ...]], column: Keys, organization_id: int, marks: Marks) -> CTE:
    # Materialized, or PostgreSQL might walk all the rows of the organization or the import to find these.
    return rows.where(has_keys_of(column, organization_id, marks)).cte().prefix_with("MATERIALIZED")


def text_of(body: bytes) -> str:
    return json.dumps(contract.decode(body), ensure_ascii=False, default=str)


def index_new(session: Session) -> None:
    """Does a bounded share of what waits. It skips locked rows and takes no other lock, so it waits for nobody."""
    for index_batch in (_index_events, _index_refused_rows):
        for _batch in range(BATCHES_AT_ONCE):
            if index_batch(session) < BATCH:
                break


@use_case
def _index_events(session: Session) -> int:
    query_plans.prefer_indexes(session)
    waiting = select(Event.id, Event.organization_id, Event.body, Event.received_at).where(text(AWAITS_SEARCH_KEYS))
    batch = waiting.limit(BATCH).with_for_update(skip_locked=True, key_share=True)
    indexed = [
        {"id": row.id, "search_keys": _keys(row.organization_id, [_searched_in(row.body, row.received_at)])}
        for row in session.execute(batch.execution_options(yield_per=20))
    ]
    bulk.update_rows(session, Event, indexed)
    return len(indexed)


def _searched_in(body: bytes, received_at: datetime) -> str:
    """A sale, release or delivery can be somebody's only by its phone."""
    with contextlib.suppress(RequestRefusedError):  # One that an earlier release admitted must not stop the rest.
        if isinstance(content := contract.read(body, received_at), contract.MessageEvent):
            return phones.match_key(content.profile.phone)
    return text_of(body)


@use_case
def _index_refused_rows(session: Session) -> int:
    query_plans.prefer_indexes(session)
    waiting = select(RefusedRow.import_id, RefusedRow.line, RefusedRow.cells, Import.organization_id).join(Import)
    waiting = waiting.where(RefusedRow.search_keys.is_(None), Import.due_at.is_(None))
    indexed = [
        {"import_id": row.import_id, "line": row.line, "search_keys": _keys(row.organization_id, row.cells)}
        for row in session.execute(waiting.limit(BATCH).with_for_update(of=RefusedRow, skip_locked=True))
    ]
    if indexed:
        session.execute(update(RefusedRow), indexed)
    return len(indexed)


def _keys(organization_id: int, texts: Iterable[str]) -> list[int]:
    clues = clues_in(texts)
    return _hashed(organization_id, clues) if len(clues) <= MOST_KEYS else ALWAYS_READ


def _hashed(organization_id: int, clues: Iterable[str]) -> list[int]:
    """A collision only has one more row read. With the organization in it, a common name finds no other's rows."""
    return sorted(zlib.crc32(f"{organization_id} {clue}".encode()) for clue in clues)
