"""An administrator's changes to the connection, with what they mean for waiting events and sends."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations.queries import automations_of
from portal.connections import service as connections
from portal.connections.models import Connection
from portal.connections.queries import connection_of
from portal.connections.rules import ConnectionDraft
from portal.contacts.directory import Directory, observe_profile
from portal.contacts.models import Contact, Link
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.queue import Job, wake_after_commit
from portal.journeys import bulk_changes, passes, scheduling, stops
from portal.journeys.bulk_changes import Pass
from portal.journeys.forecast import Forecast, count_forecasts
from portal.journeys.models import ChangeKind
from portal.messages.models import Run, Send
from portal.messages.queries import count_scheduled
from portal.orders.models import Order
from portal.rb_events.contract import MessageEvent
from portal.rb_events.models import Event
from portal.rb_events.passes import UNPROCESSED, CloseEvents, RequeueEvents, requeue
from portal.rb_events.rules import EventState, Problem
from portal.visibility.limits import whole_chain

_OF_AN_ORDER = scheduling.of_runs(Run.order.has(~Order.is_imported))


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
    events = session.scalar(select(func.count()).where(Event.organization_id == organization_id, UNPROCESSED))
    return events or 0, count_scheduled(session, organization_id, _OF_AN_ORDER)


def count_linked_customers(session: Session, connection: Connection) -> int:
    links = select(func.count()).where(
        Link.organization_id == connection.organization_id, Link.access_version == connection.access_version
    )
    return session.scalar(links) or 0


def count_stopped_by_removing(session: Session, organization_id: int, company_ids: Collection[str]) -> tuple[int, int]:
    """The unprocessed events and the pending sends of these shops."""
    theirs = (Event.organization_id == organization_id) & among(Event.company_id, company_ids)
    events = session.scalar(select(func.count()).where(theirs, UNPROCESSED))
    return events or 0, count_scheduled(
        session, organization_id, passes.CancelOfShops(company_ids=list(company_ids)).wants()
    )


@use_case
def save_connection(session: Session, actor: Actor, draft: ConnectionDraft) -> Connection:
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    existing = connection_of(session, organization_id)
    changes_access = existing is not None and existing.changes_access(draft)
    shops_before = set(existing.companies if existing else draft.companies)
    connection = connections.save_connection(session, actor, draft)
    walks: list[Pass] = []
    if changes_access:
        version = connection.access_version
        walks += [CloseEvents(access_version=version), passes.CancelOfEarlierAccess(access_version=version)]
    if removed := shops_before - connection.companies.keys():
        walks.append(passes.CancelOfShops(company_ids=sorted(removed)))
    is_stop = bool(walks)
    if is_stop or shops_before != connection.companies.keys():
        walks += passes.AFTER_A_WIDE_CHANGE
    bulk_changes.begin(session, organization_id, ChangeKind.CONNECTION, walks, holds_events=is_stop)
    return connection


@use_case
def set_enabled(
    session: Session, actor: Actor, connection: Connection, enabled: bool, drop_overdue: bool = False
) -> None:
    organization_id = connection.organization_id
    connections.set_enabled(session, actor, connection, enabled)
    if drop_overdue:
        dropped = count_overdue_sends(session, organization_id)
        step_ids = [
            step.id for each in automations_of(session, organization_id, with_campaigns=True) for step in each.all_steps
        ]
        drop = [passes.CancelOverdue(due_by=clock.now())]
        # Events wait too, or the pass would take the overdue sends of those that came during the pause.
        bulk_changes.begin(
            session, organization_id, ChangeKind.CONNECTION, drop, held_step_ids=step_ids, holds_events=True
        )
        audit.record(session, actor, "connection.overdue_dropped", connection.id, count=dropped)
    scheduling.release_waiting(session, organization_id)
    wake_after_commit(session, Job.PROCESS_EVENTS)


@use_case
def retry_blocked(session: Session, actor: Actor, connection: Connection) -> int:
    organization_id = connection.organization_id
    lock_organization(session, organization_id)
    blocked = select(func.count()).where(Event.organization_id == organization_id, Event.state == EventState.BLOCKED)
    count = session.scalar(blocked) or 0
    bulk_changes.begin(session, organization_id, ChangeKind.CONNECTION, [RequeueEvents()])
    audit.record(session, actor, "connection.retried", connection.id, count=count)
    return count


@use_case
def retry_event(session: Session, actor: Actor, event: Event) -> None:
    lock_organization(session, actor.organization_id)
    if not requeue(session, actor.organization_id, Event.id == event.id):
        raise RefusedError(_("Only a blocked event can be tried again."))
    audit.record(session, actor, "event.retried", event.id)


def _directory_for(session: Session, event: Event) -> tuple[Directory, MessageEvent]:
    content = event.read() if event.body else None
    if event.problem is not Problem.AMBIGUOUS_CONTACT or not isinstance(content, MessageEvent):
        raise RefusedError(_("This event is not waiting for a contact to be chosen."))
    customers = [(content.customer_id, content.profile)]
    return Directory(session, event.organization_id, event.access_version, customers), content


def candidates_for(session: Session, event: Event) -> list[Contact]:
    """Of every shop, since choosing among some alone could make a copy of a customer."""
    with whole_chain(session):
        directory, content = _directory_for(session, event)
    return directory.candidates(content.profile)


def may_pick(actor: Actor, candidates: Iterable[Contact]) -> bool:
    return all(actor.sees(each.company_ids or ()) for each in candidates)


@use_case
def pick_contact(session: Session, actor: Actor, event: Event, contact: Contact | None) -> None:
    """Links the event's customer to that contact, or to a new one, and frees all their blocked events."""
    lock_organization(session, actor.organization_id)
    directory, content = _directory_for(session, event)
    if not may_pick(actor, directory.candidates(content.profile)):
        raise RefusedError(_("Only an administrator of the whole chain can do this."))
    if contact is not None and contact not in directory.candidates(content.profile):
        raise RefusedError(_("This contact is no longer a candidate. Choose again."))
    contact = directory.link(content.customer_id, contact)
    observe_profile(contact, content.profile, event.occurred_at, event.received_at)
    contact.join_shop(event.company_id)
    directory.store()
    stops.reconsider(session, actor.organization_id, [contact, *directory.relatives])  # A revocation follows the link.
    requeue(session, actor.organization_id, Event.customer_id == content.customer_id)
    audit.record(session, actor, "event.contact_picked", event.id, contact=contact.id)
