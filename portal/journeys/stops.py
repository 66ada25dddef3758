"""What a revocation, a cancellation or any other news of a contact means for pending sends."""

import uuid
from collections.abc import Collection
from datetime import datetime

from sqlalchemy.orm import Session

from portal.connections.models import Connection
from portal.contacts.ledger import phone_hasher
from portal.contacts.merges import former_holders
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.queries import contacts_with_phones
from portal.contacts.rules import REFUSALS, Kind, Source
from portal.contacts.service import record_rb_revocation
from portal.core.database import lock_organization, use_case
from portal.journeys import diagnostics, entered_history, reminders, scheduling, yearly
from portal.journeys.facts import Facts
from portal.messages.models import Run
from portal.orders.book import OrderBook
from portal.orders.models import Order, Prescription
from portal.reasons import Reason


def reconsider(session: Session, organization_id: int, changed: Collection[Contact]) -> None:
    """Applies a change of these contacts, or of their consent, to their pending sends. Hold the lock."""
    session.flush()
    facts = Facts(session, organization_id, changed)
    scheduling.cancel_stopped(facts)
    yearly.plan(facts)
    if any(each.trigger.follows_prescriptions for each in facts.active_automations):
        reminders.plan(facts)
        diagnostics.review(session, organization_id, changed)


@use_case
def revoke(
    session: Session,
    connection: Connection,
    *,
    customer_id: str,
    phone: str | None,
    rb_event_id: uuid.UUID,
    occurred_at: datetime,
) -> Collection[Contact]:
    lock_organization(session, connection.organization_id)
    covered = record_rb_revocation(
        session,
        connection.organization_id,
        connection.access_version,
        customer_id=customer_id,
        phone=phone,
        rb_event_id=rb_event_id,
        observed_at=occurred_at,
    )
    reconsider(session, connection.organization_id, covered)
    return covered


@use_case
def cancel_order(
    session: Session, connection: Connection, *, company_id: str, rb_id: str, number: str, occurred_at: datetime
) -> Order:
    organization_id = connection.organization_id
    lock_organization(session, organization_id)
    book = OrderBook(session, organization_id, connection.access_version, [rb_id])
    order = book.order(company_id, rb_id, number)
    order.cancelled_at = min(order.cancelled_at or occurred_at, occurred_at)
    book.store()
    scheduling.cancel_where(
        session, organization_id, Reason.ORDER_CANCELLED, scheduling.of_runs(Run.order_id == order.id)
    )
    diagnostics.resolve(session, organization_id, Prescription.order_id == order.id)
    if survivors := entered_history.outlive_cancellation(session, order):
        session.flush()
        reminders.plan(
            Facts(session, organization_id, {each.contact for each in survivors}), [each.id for each in survivors]
        )
    return order


@use_case
def hear_customer(
    session: Session,
    organization_id: int,
    phone: str,
    kind: Kind,
    observed_at: datetime,
    contacts: Collection[Contact] | None = None,
    written_at: datetime | None = None,
) -> None:
    """Records the customer's own refusal, or its lifting. It covers the phone, or with `contacts` only those.

    Each contact gets an entry of its own, so that an opt-out follows a person who changes number.
    A phone's refusal also covers those who lost that phone in a merge.
    """
    lock_organization(session, organization_id)
    phone_hash = phone_hasher(session, organization_id)(phone) if contacts is None else None
    covered = contacts_with_phones(session, organization_id, [phone]) if contacts is None else contacts
    said: dict[str, object] = {"kind": kind, "source": Source.CUSTOMER, "organization_id": organization_id}
    said |= {"observed_at": observed_at, "written_at": written_at}
    contact_ids: list[int | None] = [contact.id for contact in covered]
    for contact_id in contact_ids or [None]:
        session.add(ConsentEntry(contact_id=contact_id, phone_hash=phone_hash, **said))
    merged = former_holders(session, organization_id, phone) if kind in REFUSALS and contacts is None else ()
    session.add_all(ConsentEntry(contact_id=each.id, **said) for each in merged)
    reconsider(session, organization_id, [*covered, *merged])
