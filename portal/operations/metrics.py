"""The state of the work, read from PostgreSQL at each scrape, so every process reports the same figures."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import ColumnElement, Float, SQLColumnExpression, case, cast, extract, func, select, true
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.core import clock
from portal.core.database import among
from portal.dashboard.models import Tally
from portal.emails.models import DeliveryAttempt
from portal.emails.rules import Status
from portal.messages.models import Send
from portal.messages.states import WENT, SendState
from portal.operations import backup_log
from portal.rb_events.models import Event
from portal.rb_events.rules import EventState
from portal.senders.models import Sender

RECENT = timedelta(minutes=5)
SAMPLE_PER_SENDER = 1000
QUANTILES = (0.5, 0.95, 0.99)


def _gauges(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"jornadas_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family


class Work(Collector):
    """Each query names its organizations or senders, with which the indexes start. None reads history row by row."""

    def __init__(self, session: Session) -> None:
        self._session, self._now = session, clock.now()
        self._organizations = session.scalars(select(Organization.id)).all()
        self._senders = session.scalars(select(Sender.id)).all()

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        yield from self._outcomes()
        yield from self._latencies()
        last = backup_log.standing(self._session, self._now).last
        made_at = last.began_at.timestamp() if last else 0
        yield GaugeMetricFamily("jornadas_last_backup_timestamp_seconds", "When the last backup began, or 0", made_at)

    def _queues(self) -> Iterator[Metric]:
        scheduled = among(Send.sender_id, self._senders) & (Send.state == SendState.SCHEDULED)
        queues = {
            "events": self._due(Event.next_try_at, among(Event.organization_id, self._organizations)),
            "sends": self._due(Send.next_try_at, scheduled),
            "mail": self._due(DeliveryAttempt.due_at, DeliveryAttempt.status == Status.QUEUED),
        }
        depths = {name: depth for name, (depth, _) in queues.items()}
        ages = {name: (self._now - (oldest or self._now)).total_seconds() for name, (_, oldest) in queues.items()}
        yield _gauges("queue_depth", "Work that is due and not taken", "queue", depths)
        yield _gauges("queue_age_seconds", "How long the oldest of it has been due", "queue", ages)

    def _due(self, at: SQLColumnExpression[Any], which: ColumnElement[bool]) -> tuple[int, datetime | None]:
        depth, oldest = self._session.execute(select(func.count(), func.min(at)).where(which, at <= self._now)).one()
        return depth, oldest

    def _outcomes(self) -> Iterator[Metric]:
        tallies = dict(
            self._session.execute(select(Tally.subject, func.sum(Tally.count)).group_by(Tally.subject)).all()
        )
        messages = {state: tallies.get(state, 0) for state in (*WENT, SendState.FAILED)}
        messages |= {state: self._count(Send, state) for state in (SendState.SENDING, SendState.UNKNOWN)}
        blocked = self._count(Event, EventState.BLOCKED)
        events = {"finished": tallies.get("event", 0) - blocked, "blocked": blocked}
        down = self._session.scalar(select(func.count()).where(Sender.active, Sender.fault.is_not(None)))
        yield _gauges("messages", "Messages in each state", "state", messages)
        yield _gauges("events", "Events that have left the queue", "state", events)
        yield GaugeMetricFamily("jornadas_senders_down", "Active senders that their provider refuses", down)

    def _count(self, model: type[Send | Event], state: str) -> int:
        ours = among(model.organization_id, self._organizations)
        return self._session.scalar(select(func.count()).where(ours, model.state == state)) or 0

    def _latencies(self) -> Iterator[Metric]:
        recent = (
            select(
                (Send.started_at - func.greatest(Send.due_at, Send.created_at)).label("delay"),
                # A receipt moves `closed_at`, which then no longer marks the end of the call.
                case((Send.state == SendState.SENT, Send.closed_at - Send.started_at)).label("call"),
            )
            .where(Send.sender_id == Sender.id, Send.started_at > self._now - RECENT)
            .order_by(Send.started_at.desc())
            .limit(SAMPLE_PER_SENDER)
            .lateral()
        )
        for name, span, meaning in (
            ("send_delay_seconds", recent.c.delay, "From a message's due time to its call, in the last five minutes"),
            ("provider_call_seconds", recent.c.call, "From a call's start to its acceptance, in the last five minutes"),
        ):
            seconds = cast(extract("epoch", span), Float)
            quantiles = select(*(func.percentile_cont(each).within_group(seconds) for each in QUANTILES))
            found = self._session.execute(quantiles.select_from(Sender).join(recent, true())).one()
            known = {each: value for each, value in zip(QUANTILES, found, strict=True) if value is not None}
            yield _gauges(name, meaning, "quantile", known)
