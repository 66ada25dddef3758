"""An administrator's changes to the connection, with what they mean for waiting events and sends."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, any_, exists, func, select, update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations.models import Automation
from portal.connections import service as connections
from portal.connections.models import Connection
from portal.connections.queries import connection_of
from portal.connections.rules import ConnectionDraft
from portal.contacts.directory import Directory
from portal.contacts.models import Contact, Link
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.queue import Job, wake_after_commit
from portal.journeys import diagnostics, scheduling, stops
from portal.journeys.forecast import Forecast, count_forecasts
from portal.journeys.services import automations as automation_service
from portal.messages.models import Run, Send
from portal.messages.queries import count_scheduled
from portal.orders.models import Order
from portal.rb_events.contract import MessageEvent
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED, EventState, Problem
from portal.reasons import Reason

_UNPROCESSED = Event.state.in_([*QUEUED, EventState.BLOCKED])
_OF_AN_ORDER = scheduling.of_runs(Run.order_id.is_not(None))


def _overdue() -> ColumnElement[bool]:
    return Send.run_id.is_not(None) & (Send.due_at <= clock.now())


def count_overdue_sends(session: Session, organization_id: int) -> int:
    return count_scheduled(session, organization_id, _overdue())


def forecast_overdue_sends(session: Session, connection: Connection, now: datetime) -> Counter[Forecast]:
    """What would become of them, were the journeys resumed now."""
    theirs = (Send.organization_id == connection.organization_id) & _overdue()
    return count_forecasts(session, theirs, now, is_paused=not connection.active)


def count_stopped_by_new_access(session: Session, organization_id: int) -> tuple[int, int]:
    """Events and sends."""
    events = session.scalar(select(func.count()).where(Event.organization_id == organization_id, _UNPROCESSED))
    return events or 0, count_scheduled(session, organization_id, _OF_AN_ORDER)


def count_linked_customers(session: Session, connection: Connection) -> int:
    links = select(func.count()).where(
        Link.organization_id == connection.organization_id, Link.access_version == connection.access_version
    )
    return session.scalar(links) or 0


def _of_shops(company_ids: Collection[str]) -> ColumnElement[bool]:
    """The sends that end with these shops: `journeys.facts.is_of_removed_shop`, in SQL."""
    of_order = Run.order.has(among(Order.company_id, company_ids))
    limited = Run.contact.has(
        among(Contact.company_id, company_ids)
        & exists()
        .where(Automation.id == Run.automation_id, Contact.company_id == any_(Automation.company_ids))
        .correlate_except(Automation)
    )
    return scheduling.of_runs(of_order | (Run.order_id.is_(None) & limited))


def count_stopped_by_removing(session: Session, organization_id: int, company_ids: Collection[str]) -> tuple[int, int]:
    """The unprocessed events and the pending sends of these shops."""
    theirs = (Event.organization_id == organization_id) & among(Event.company_id, company_ids)
    events = session.scalar(select(func.count()).where(theirs, _UNPROCESSED))
    return events or 0, count_scheduled(session, organization_id, _of_shops(company_ids))


@use_case
def save_connection(session: Session, actor: Actor, draft: ConnectionDraft) -> Connection:
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    existing = connection_of(session, organization_id)
    changes_access = existing is not None and existing.changes_access(draft)
    shops_before = set(existing.companies if existing else draft.companies)
    connection = connections.save_connection(session, actor, draft)
    if changes_access:
        session.execute(
            update(Event)
            .where(Event.organization_id == organization_id, _UNPROCESSED)
            .values(state=EventState.CLOSED, problem=Problem.ACCESS_CHANGED, next_try_at=None, lease_token=None)
        )
        scheduling.cancel_where(session, organization_id, Reason.ACCESS_CHANGED, _OF_AN_ORDER)
        diagnostics.resolve(session, organization_id)
    if removed := shops_before - connection.companies.keys():
        scheduling.cancel_where(session, organization_id, Reason.SHOP_REMOVED, _of_shops(removed))
    if shops_before != connection.companies.keys():
        automation_service.follow_wide_change(session, organization_id)
    scheduling.release_waiting(session, organization_id)
    return connection


@use_case
def set_enabled(
    session: Session, actor: Actor, connection: Connection, enabled: bool, drop_overdue: bool = False
) -> None:
    connections.set_enabled(session, actor, connection, enabled)
    if drop_overdue:
        dropped = scheduling.cancel_where(session, connection.organization_id, Reason.DROPPED_ON_RESUME, _overdue())
        audit.record(session, actor, "connection.overdue_dropped", connection.id, count=dropped)
    scheduling.release_waiting(session, connection.organization_id)
    wake_after_commit(session, Job.PROCESS_EVENTS)


def _requeue(session: Session, organization_id: int, *which: ColumnElement[bool]) -> int:
    lock_organization(session, organization_id)
    requeued = session.execute(
        update(Event)
        .where(Event.organization_id == organization_id, Event.state == EventState.BLOCKED, *which)
        .values(state=EventState.PENDING, problem=None, failures=0, next_try_at=Event.received_at)
        .returning(Event.id)
    )
    wake_after_commit(session, Job.PROCESS_EVENTS)
    return len(requeued.all())


@use_case
def retry_blocked(session: Session, actor: Actor, connection: Connection) -> int:
    count = _requeue(session, connection.organization_id)
    audit.record(session, actor, "connection.retried", connection.id, count=count)
    return count


@use_case
def retry_event(session: Session, actor: Actor, event: Event) -> None:
    if not _requeue(session, actor.organization_id, Event.id == event.id):
        raise RefusedError(_("Only a blocked event can be tried again."))
    audit.record(session, actor, "event.retried", event.id)


def _directory_for(session: Session, event: Event) -> tuple[Directory, MessageEvent]:
    content = event.read() if event.body else None
    if event.problem is not Problem.AMBIGUOUS_CONTACT or not isinstance(content, MessageEvent):
        raise RefusedError(_("This event is not waiting for a contact to be chosen."))
    customers = [(content.customer_id, content.profile)]
    return Directory(session, event.organization_id, event.access_version, customers), content


def candidates_for(session: Session, event: Event) -> list[Contact]:
    directory, content = _directory_for(session, event)
    return directory.candidates(content.profile)


@use_case
def pick_contact(session: Session, actor: Actor, event: Event, contact: Contact | None) -> None:
    """Links the event's customer to that contact, or to a new one, and frees all their blocked events."""
    lock_organization(session, actor.organization_id)
    directory, content = _directory_for(session, event)
    if contact is not None and contact not in directory.candidates(content.profile):
        raise RefusedError(_("This contact is no longer a candidate. Choose again."))
    contact = directory.link(content.customer_id, contact)
    contact.observe(vars(content.profile), event.occurred_at, event.received_at)
    directory.store()
    stops.reconsider(session, actor.organization_id, [contact, *directory.relatives])  # A revocation follows the link.
    _requeue(session, actor.organization_id, Event.customer_id == content.customer_id)
    audit.record(session, actor, "event.contact_picked", event.id, contact=contact.id)
