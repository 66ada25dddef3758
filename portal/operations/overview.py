"""How each organization is doing, for the system administrator: counts and times, and nothing about a customer."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, Select, SQLColumnExpression, func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.connections.models import Connection
from portal.core.text import fold
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED, EventState
from portal.reasons import Reason
from portal.senders.models import Sender

MOST_COUNTED = 10_000
"""Counting stops just past this, so that one organization's flood does not slow the page."""
LATE_AFTER = timedelta(minutes=5)
RECENT = timedelta(hours=24)
PLANNED_WAITS = (Reason.OUTSIDE_HOURS, Reason.DAILY_CAP, Reason.SENDER_LIMIT, Reason.PREVIOUS_STEP)
"""A send that waits for one of these is on plan, or stands behind another that is counted."""


@dataclass(frozen=True)
class Standing:
    id: int
    name: str
    is_paused: bool
    last_event_at: datetime | None
    events_waiting: int
    waiting_since: datetime | None
    events_blocked: int
    sends_overdue: int
    senders_down: int
    sends_failed: int
    sends_unknown: int
    now: datetime

    @property
    def has_late_events(self) -> bool:
        return self.waiting_since is not None and self.now - self.waiting_since > LATE_AFTER

    @property
    def is_held_up(self) -> bool:
        return bool(self.senders_down or self.events_blocked or self.sends_overdue or self.has_late_events)

    @property
    def failures(self) -> int:
        return self.sends_failed + self.sends_unknown


def standings(session: Session, now: datetime) -> list[Standing]:
    """Every organization, in one statement: first those held up, then those with failures, then the rest by name."""
    queued, recent = Event.state.in_(QUEUED), Send.happened_at > now - RECENT
    late = (Send.state == SendState.SCHEDULED) & (Send.happened_at <= now - LATE_AFTER)
    off_plan = Send.reason.not_in(PLANNED_WAITS) | (Send.next_try_at <= now - LATE_AFTER)
    rows = session.execute(
        select(
            Organization.id,
            Organization.name,
            Connection,
            _count(Event, queued).label("events_waiting"),
            _over_first_rows(func.min, Event, Event.received_at, queued).label("waiting_since"),
            _count(Event, Event.state == EventState.BLOCKED).label("events_blocked"),
            _count(Send, late & off_plan).label("sends_overdue"),
            _count(Sender, Sender.active & Sender.fault.is_not(None)).label("senders_down"),
            _count(Send, (Send.state == SendState.FAILED) & recent).label("sends_failed"),
            _count(Send, Send.is_open_question & recent).label("sends_unknown"),
        ).outerjoin(Connection, Connection.organization_id == Organization.id)
    )
    found = []
    for row in rows:
        figures = row._asdict()
        connection = figures.pop("Connection")
        is_paused, last_event_at = (
            (connection.holds_sends, connection.last_received_at) if connection else (False, None)
        )
        found.append(Standing(**figures, is_paused=is_paused, last_event_at=last_event_at, now=now))
    return sorted(found, key=lambda each: (not each.is_held_up, -each.senders_down, -each.failures, fold(each.name)))


def _count(model: type[Event | Send | Sender], which: ColumnElement[bool]) -> ScalarSelect[Any]:
    return _over_first_rows(func.count, model, model.id, which)


def _over_first_rows(
    aggregate: Any, model: type[Event | Send | Sender], column: SQLColumnExpression[Any], which: ColumnElement[bool]
) -> ScalarSelect[Any]:
    theirs: Select[Any] = select(column.label("value")).where(model.organization_id == Organization.id, which)
    rows = theirs.correlate(Organization).limit(MOST_COUNTED + 1).subquery()
    return select(aggregate(rows.c.value)).scalar_subquery()
