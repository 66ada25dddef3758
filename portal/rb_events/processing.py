"""Takes stored events through to runs, a leased batch at a time."""

import dataclasses
import logging
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Select, Update, func, select, update
from sqlalchemy.orm import Session

from portal.automations.models import Automation, first_sender
from portal.automations.queries import automations_of
from portal.connections import homologation
from portal.connections.models import Connection
from portal.connections.queries import connection_of
from portal.connections.rules import Case
from portal.contacts.directory import AmbiguousContactError, Directory, observe_profile
from portal.contacts.models import Contact
from portal.contacts.rules import is_greeted
from portal.contacts.service import record_rb_grants
from portal.core import bulk, clock, query_plans, time_outs
from portal.core.database import among, built_once, lock_organization, owned, use_case
from portal.core.retries import MAX_ATTEMPTS, wait_after
from portal.core.settings import settings
from portal.journeys import stops
from portal.journeys.enrolment import enrol_events
from portal.journeys.queries import events_are_held
from portal.orders.events import OrderEvent, Recipe
from portal.rb_events import contract
from portal.rb_events.contract import MessageEvent
from portal.rb_events.erased import from_before_erasure
from portal.rb_events.models import Attempt, Event
from portal.rb_events.rules import EventState, Problem
from portal.shops.queries import archived_ids

log = logging.getLogger(__name__)
BATCH = 250
BATCH_BYTES = 2**20
"""Of bodies. Far above a batch of usual events, it keeps a run of huge ones from filling the worker's memory."""


@dataclass(frozen=True)
class Lease:
    organization_id: int
    token: uuid.UUID
    event_ids: Sequence[int]


def organizations_with_work(now: datetime, more_than: int | None = None) -> Select[int]:
    due = select(Event.id).where(Event.organization_id == Connection.organization_id, Event.next_try_at <= now)
    enough = due.order_by(Event.next_try_at).offset(more_than).exists()
    is_open = Connection.active & Connection.enabled & ~events_are_held(Connection.organization_id)
    return select(Connection.organization_id).where(is_open, enough)


def organizations_with_backlog(now: datetime) -> Select[int]:
    return organizations_with_work(now, more_than=BATCH)


def process_batch(session: Session, organization_id: int) -> None:
    for lease in claim(session, organization_id):
        _process_or_isolate(session, lease)


def _process_or_isolate(session: Session, lease: Lease) -> None:
    try:
        process(session, lease)
    except Exception as error:
        if time_outs.is_lock_time_out(error) or time_outs.is_cut_off(error):  # No fault of these events.
            log.warning("The events of organization %d wait for the database", lease.organization_id)
            hand_back(session, lease)
        elif (half := len(lease.event_ids) // 2) == 0:
            log.exception("Event %d could not be processed", lease.event_ids[0])
            fail(session, lease)
        else:
            for part in (lease.event_ids[:half], lease.event_ids[half:]):  # So that the bad one holds up no other.
                _process_or_isolate(session, dataclasses.replace(lease, event_ids=part))


@use_case
def claim(session: Session, organization_id: int) -> list[Lease]:
    """Leases a batch of fresh events, or a single one that has failed before and might fail again."""
    now, token = clock.now(), uuid.uuid4()
    query_plans.prefer_indexes(session)
    rows = session.execute(*_first_due(organization_id, now, BATCH)).all()
    if interrupted := [row.id for row in rows if row.state is EventState.PROCESSING]:
        for event in session.scalars(select(Event).where(among(Event.id, interrupted))).all():
            _count_failure(session, event, Problem.INTERRUPTED, retry_at=now)
        return []
    taken = [row for row in rows if not row.failures] if rows and not rows[0].failures else rows[:1]
    event_ids = [row.id for row in bulk.first_within(taken, BATCH_BYTES)]
    session.execute(*_lease(event_ids, token, now + timedelta(seconds=settings().lease_seconds)))
    return [Lease(organization_id, token, sorted(event_ids))] if event_ids else []


@built_once
def _first_due(organization_id: int, now: datetime, most: int) -> Select[int, EventState, int, int]:
    due = owned(Event, organization_id).where(Event.next_try_at <= now).order_by(Event.next_try_at, Event.id)
    facts = due.with_only_columns(Event.id, Event.state, Event.failures, func.octet_length(Event.body).label("size"))
    return facts.limit(most).with_for_update(skip_locked=True)


@built_once
def _lease(event_ids: list[int], token: uuid.UUID, until: datetime) -> Update:
    theirs = update(Event).where(among(Event.id, event_ids)).execution_options(synchronize_session=False)
    return theirs.values(state=EventState.PROCESSING, lease_token=token, next_try_at=until)


def _is_leased(event_ids: Sequence[int], token: uuid.UUID) -> ColumnElement[bool]:
    """The token shuts out a worker whose lease ran out and was given to another."""
    return among(Event.id, event_ids) & (Event.lease_token == token)


@built_once
def _leased(event_ids: list[int], token: uuid.UUID) -> Select[Event]:
    return select(Event).where(_is_leased(event_ids, token)).order_by(Event.id).with_for_update()


@built_once
def _leased_bodies(event_ids: list[int], token: uuid.UUID) -> Select[int, bytes, datetime]:
    return select(Event.id, Event.body, Event.received_at).where(_is_leased(event_ids, token))


@built_once
def _are_held(organization_id: int) -> Select[bool]:
    return select(events_are_held(organization_id))


def _still_leased(session: Session, lease: Lease) -> Sequence[Event]:
    return session.scalars(*_leased(list(lease.event_ids), lease.token)).all()


def _read_messages(session: Session, lease: Lease) -> dict[int, MessageEvent]:
    bodies = session.execute(*_leased_bodies(list(lease.event_ids), lease.token))
    read = {event_id: contract.read(body, received_at) for event_id, body, received_at in bodies}
    return {event_id: content for event_id, content in read.items() if isinstance(content, MessageEvent)}


@use_case
def hand_back(session: Session, lease: Lease) -> None:
    """Returns leased events to the queue, with no failure counted."""
    for event in _still_leased(session, lease):
        event.state, event.next_try_at, event.lease_token = EventState.PENDING, event.received_at, None


@use_case
def fail(session: Session, lease: Lease) -> None:
    for event in _still_leased(session, lease):
        _count_failure(session, event, Problem.FAILED, retry_at=clock.now() + wait_after(event.failures + 1))


def _count_failure(session: Session, event: Event, problem: Problem, retry_at: datetime) -> None:
    event.failures += 1
    session.add(Attempt(event_id=event.id, problem=problem))
    if event.failures >= MAX_ATTEMPTS:
        event.leave_queue(EventState.BLOCKED, problem)
    else:
        event.state, event.problem, event.next_try_at, event.lease_token = EventState.PENDING, problem, retry_at, None


def _finish(session: Session, outcomes: Mapping[Event, Contact | Problem]) -> None:
    rows = [
        {"id": event.id, "next_try_at": None, "lease_token": None}
        | (
            {"state": EventState.PROCESSED, "problem": None, "contact_id": outcome.id}
            if isinstance(outcome, Contact)
            else {"state": EventState.BLOCKED, "problem": outcome, "contact_id": None}
        )
        for event, outcome in outcomes.items()
    ]
    bulk.update_rows(session, Event, rows)
    bulk.insert_rows(session, Attempt, [{"event_id": row["id"], "problem": row["problem"]} for row in rows])


@use_case
def process(session: Session, lease: Lease) -> None:
    organization_id = lease.organization_id
    query_plans.prefer_indexes(session)
    messages = _read_messages(session, lease)  # Before the lock, which another batch may be using meanwhile.
    lock_organization(session, organization_id)
    events = _still_leased(session, lease)
    connection = connection_of(session, organization_id)
    # Either may have come since the claim.
    if connection is None or connection.holds_sends or session.scalar(*_are_held(organization_id)):
        hand_back(session, lease)
        return

    contents = {event: messages[event.id] for event in events if event.id in messages}
    for event in from_before_erasure(session, organization_id, connection.access_version, contents):
        event.erase()
        del contents[event]
    customers = [(content.customer_id, content.profile) for content in contents.values()]
    directory = Directory(session, organization_id, connection.access_version, customers)
    automations = automations_of(session, organization_id)
    archived = archived_ids(session, organization_id)
    identified = {
        event: _identify(directory, automations, event, content, event.company_id in archived)
        for event, content in contents.items()
    }
    directory.store()
    _finish(session, identified)

    found = {event: contact for event, contact in identified.items() if isinstance(contact, Contact)}
    order_events = [as_order_event(event, contents[event], contact) for event, contact in found.items()]
    grants = ((each.contact, each.rb_event_id, each.consented_at) for each in order_events)
    record_rb_grants(session, organization_id, grants)
    enrol_events(session, organization_id, connection.access_version, order_events)
    if any(is_greeted(contents[event].profile.birth_date) for event in found):
        homologation.note(session.connection(), organization_id, Case.BIRTHDAY_BY_EVENT)
    if relatives := directory.relatives:
        stops.reconsider(session, organization_id, relatives)


def _identify(
    directory: Directory, automations: list[Automation], event: Event, content: MessageEvent, is_archived: bool
) -> Contact | Problem:
    """The event's contact, or a problem that only a person can mend and that therefore blocks it at once."""
    try:
        known = directory.find(content.customer_id, content.profile)
    except AmbiguousContactError:
        return Problem.AMBIGUOUS_CONTACT
    sender_id = (known.sender_id if known else None) or first_sender(automations, content.company_id)
    if sender_id is None and not is_archived:
        return Problem.NO_SINGLE_SENDER
    contact = directory.link(content.customer_id, known)
    contact.sender_id = sender_id
    # A closed shop's late event must not take the customer back from an open one.
    profile = dataclasses.replace(content.profile, company_id=None) if is_archived else content.profile
    observe_profile(contact, profile, event.occurred_at, event.received_at)
    contact.join_shop(content.company_id)
    return contact


def as_order_event(event: Event, content: MessageEvent, contact: Contact) -> OrderEvent:
    items = [item for item in content.order.items if item.description]
    return OrderEvent(
        id=event.id,
        rb_event_id=event.rb_event_id,
        type=event.type,
        occurred_at=event.occurred_at,
        received_at=event.received_at,
        contact=contact,
        company_id=content.company_id,
        order_id=content.order_id,
        order_number=content.order_number,
        total=content.order.total_amount,
        issued_on=content.order.issued_at,
        items=[item.description or "" for item in items],
        item_totals=[item.total_amount for item in items],
        recipes=[Recipe(recipe.id, recipe.issued_at, recipe.expires_at) for recipe in content.order.recipes],
    )
