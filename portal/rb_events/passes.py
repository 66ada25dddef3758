"""The walks of bulk changes through events."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from portal.core.database import among
from portal.core.queue import Job, wake_after_commit
from portal.journeys.bulk_changes import Pass
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED, EventState, Problem

UNPROCESSED = Event.state.in_([*QUEUED, EventState.BLOCKED])


class CloseEvents(Pass):
    """Closes the unprocessed events of an earlier RB access."""

    code = "close_events"
    table = Event
    access_version: int

    def within(self) -> ColumnElement[bool]:
        return UNPROCESSED

    def wants(self) -> ColumnElement[bool]:
        return Event.access_version < self.access_version

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        closed = {"state": EventState.CLOSED, "problem": Problem.ACCESS_CHANGED}
        session.execute(update(Event).where(among(Event.id, ids)).values(**closed, next_try_at=None, lease_token=None))


class RequeueEvents(Pass):
    code = "requeue_events"
    table = Event

    def within(self) -> ColumnElement[bool]:
        return Event.state == EventState.BLOCKED

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        requeue(session, organization_id, among(Event.id, ids))


def requeue(session: Session, organization_id: int, which: ColumnElement[bool]) -> int:
    """Puts those blocked events back in the queue, and returns how many. Hold the lock."""
    requeued = session.execute(
        update(Event)
        .where(Event.organization_id == organization_id, Event.state == EventState.BLOCKED, which)
        .values(state=EventState.PENDING, problem=None, failures=0, next_try_at=Event.received_at)
        .returning(Event.id)
    )
    wake_after_commit(session, Job.PROCESS_EVENTS)
    return len(requeued.all())
