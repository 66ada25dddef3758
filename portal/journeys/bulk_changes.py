"""Applies one decision to any number of rows, in short batches that resume after a crash.

The decision commits with the first batch, which is all that a small organization needs. A worker does the rest,
an organization's changes in order. Meanwhile the last recheck honours the decision, or the sends at stake wait.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, func, select, text, true, update
from sqlalchemy.orm import Session

from portal.connections.neighbours import Pauses
from portal.core import clock, query_plans
from portal.core.database import Owned, lock_organization, use_case
from portal.core.queue import Job, wake_after_commit
from portal.journeys import holds
from portal.journeys.models import BulkChange, ChangeKind
from portal.journeys.queries import changes_under_way

MOST_READ = 20_000
"""Rows that a batch may look through for those to change."""
_PASSES: dict[str, type["Pass"]] = {}


class Pass(BaseModel):
    """One walk through an organization's rows of a table, in order of id. Its fields are stored between batches."""

    code: ClassVar[str]
    table: ClassVar[type[Owned]]
    batch: ClassVar[int] = 500
    """As many rows as take about a tenth of a second."""
    slowness: ClassVar[int] = 1
    """How many times longer than usual it takes to tell whether a row is wanted."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "code" in vars(cls):
            _PASSES[cls.code] = cls

    def within(self) -> ColumnElement[bool]:
        """Narrows the walk, as far as an index on the organization and the id can."""
        return true()

    def wants(self) -> ColumnElement[bool]:
        """The rows to change."""
        return true()

    def wants_in(self, session: Session, organization_id: int) -> ColumnElement[bool]:
        """The same, for a pass that must read something to say it."""
        return self.wants()

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        raise NotImplementedError


def begin(
    session: Session,
    organization_id: int,
    kind: ChangeKind,
    passes: Sequence[Pass],
    *,
    held_sender_id: int | None = None,
    held_step_ids: Collection[int] = (),
    holds_events: bool = False,
) -> None:
    """Starts the passes, and leaves to a worker what one batch cannot do. Hold the lock."""
    change = BulkChange(organization_id=organization_id, kind=kind, after_id=0, done=0, holds_events=holds_events)
    change.held_sender_id, change.held_step_ids = held_sender_id, list(held_step_ids)
    change.passes = {"left": [{"code": each.code, **each.model_dump(mode="json")} for each in passes]}
    if not changes_under_way(session, organization_id):
        _do_batch(session, change)
    if change.passes["left"]:
        session.add(change)
        wake_after_commit(session, Job.APPLY_CHANGES)
    holds.release(session, organization_id)


def organizations_with_work() -> Select[int]:
    return select(BulkChange.organization_id).distinct()


def advance(session: Session, organization_id: int) -> None:
    """Does one batch of the organization's first change, and counts the work of any that is new."""
    pauses = Pauses()
    _advance(session, organization_id)
    _count_work(session, organization_id)
    pauses.after_batch(organization_id)


@use_case
def _advance(session: Session, organization_id: int) -> None:
    query_plans.prefer_indexes(session)
    # The index of names takes in its new entries all at once, which at the default size outlasts a batch.
    session.execute(text("SET LOCAL gin_pending_list_limit = '256kB'"))
    lock_organization(session, organization_id)
    for change in changes_under_way(session, organization_id)[:1]:
        _do_batch(session, change)
        if not change.passes["left"]:
            session.delete(change)
            holds.release(session, organization_id)
            for job in (Job.PROCESS_EVENTS, Job.PLAN_BIRTHDAYS):  # They may have waited for it.
                wake_after_commit(session, job)


@use_case
def _count_work(session: Session, organization_id: int) -> None:
    """Gives each new change its total, for the progress bar. That reads all its rows, so it takes no lock."""
    for change in changes_under_way(session, organization_id):
        if change.total is None:
            total = change.done
            for place, each in enumerate(_passes_of(change)):
                rows = _rows(each, organization_id, 0 if place else change.after_id)
                rows = rows.where(each.wants_in(session, organization_id))
                total += session.scalar(select(func.count()).select_from(rows.subquery())) or 0
            session.execute(update(BulkChange).where(BulkChange.id == change.id).values(total=total))


def _passes_of(change: BulkChange) -> list[Pass]:
    return [_PASSES[stored["code"]].model_validate(stored) for stored in change.passes["left"]]


def _rows(walk: Pass, organization_id: int, after_id: int) -> Select[Any]:
    table = walk.table
    return select(table.id).where(table.organization_id == organization_id, walk.within(), table.id > after_id)


def _do_batch(session: Session, change: BulkChange) -> None:
    """Goes through the passes until it has done a batch's worth of reading and writing."""
    spent = 0.0
    for walk in _passes_of(change):
        rows = _rows(walk, change.organization_id, change.after_id).order_by(walk.table.id)
        most_read = math.ceil(MOST_READ / walk.slowness)
        window = rows.limit(most_read).subquery()
        read, last_id = session.execute(select(func.count(), func.max(window.c.id))).one()
        wants = walk.wants_in(session, change.organization_id)
        wanted = rows.where(walk.table.id <= last_id, wants).limit(walk.batch) if read else None
        if ids := [] if wanted is None else session.scalars(wanted).all():
            walk.apply(session, change.organization_id, ids)
        change.done, change.advanced_at = change.done + len(ids), clock.now()
        if len(ids) == walk.batch or read == most_read:
            change.after_id = ids[-1] if len(ids) == walk.batch else last_id
            return
        change.passes, change.after_id = {"left": change.passes["left"][1:]}, 0
        if (spent := spent + len(ids) / walk.batch + read / most_read) >= 1:
            return
