"""Erases a person in one transaction. Rows that keep a promise stay, emptied of all but ids, codes and times."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.connections.queries import connection_of
from portal.contacts import ledger
from portal.contacts.models import ConsentEntry, ConsentNote, Contact, ErasedIdentity, Link
from portal.contacts.rules import LIFTED_BY, OFFER_REFUSALS, PLACEHOLDER_BIRTH_DATE, Kind, Source, revocations_in
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.text import fold
from portal.journeys import diagnostics, outcomes, scheduling
from portal.journeys.models import Decision
from portal.messages.models import Run, Send, SendAttempt
from portal.messages.states import SendState
from portal.orders.models import Order, Prescription
from portal.privacy import import_data
from portal.privacy.holdings import Holdings
from portal.rb_events.erased import person_hasher
from portal.reasons import Reason
from portal.senders.models import Conversation
from portal.whatsapp_inbound.models import EarlyReceipt, Reply


@use_case
def erase(session: Session, actor: Actor, contact: Contact) -> None:
    # Searching free text can take seconds, and stop events queue behind the lock. Under it, only what is new is read.
    swept = import_data.sweep(Holdings(session, contact))
    lock_organization(session, actor.organization_id)
    contact.require_present()
    held, now = Holdings(session, contact, swept.held), clock.now()
    import_data.erase(held, swept)
    _carry_refusals(held, now)
    _remember(held, now)
    sends = held.sends(held.phone_keys)  # Before the replies go, which say what answered them.
    _erase_what_was_heard(held, sends)
    _erase_messages(held, sends, now)
    _erase_journeys(held)
    for relative in held.relatives:  # A mistaken match may once have given them this person's name.
        former = (each for each in relative.former_names or () if fold(each["name"]) not in held.marks.names)
        relative.former_names = list(former) or None
    for event in held.events:
        event.erase()
    entries = select(ConsentEntry.id).where(ConsentEntry.contact_id == contact.id)
    session.execute(delete(ConsentNote).where(ConsentNote.entry_id.in_(entries)))
    session.execute(delete(Link).where(Link.contact_id == contact.id))
    contact.name = contact.phone = ""
    contact.email = contact.birth_date = contact.company_id = contact.sender_id = contact.former_names = None
    contact.tags, contact.observed, contact.erased_at = None, {}, now
    audit.record(session, actor, "contact.erased", contact.id)


def _carry_refusals(held: Holdings, now: datetime) -> None:
    """Restates each refusal, or its lifting, for the CLIE_ID and phones by which the person may return."""
    session, contact, organization_id = held.session, held.contact, held.organization_id
    entries = ledger.entries_about(session, organization_id, [contact])[contact.id]
    # Different things lift the refusals of different sources, so the latest of each is carried.
    carried: dict[tuple[Kind, Source], ConsentEntry] = {}
    refusals = revocations_in(entries, (Kind.REVOCATION, *OFFER_REFUSALS))
    for refusal, lifted_by in sorted(refusals, key=lambda pair: pair[0].observed_at or now):
        consents = [each for each in lifted_by if each.kind is not Kind.OFFERS_ON]  # That one names its phone already.
        if not lifted_by:
            carried[refusal.kind, refusal.source] = refusal
        elif consents and Source.RB not in LIFTED_BY[refusal.source]:  # RB's next sale lifts any other by itself.
            carried[Kind.LIFTING, refusal.source] = max(consents, key=lambda each: each.observed_at or now)
    connection, hash_phone = connection_of(session, organization_id), ledger.phone_hasher(session, organization_id)
    version = connection.access_version if connection else None
    current: list[tuple[int | None, str | None]] = [each for each in held.customers if each[0] == version]
    session.add_all(
        ConsentEntry(
            organization_id=organization_id,
            kind=kind,
            source=entry.source,
            observed_at=entry.observed_at,
            written_at=entry.written_at,
            contact_id=contact.id,
            access_version=access_version,
            customer_id=customer_id,
            phone_hash=hash_phone(phone_key),
            spared_ids=[relative.id for relative in held.relatives],
            created_at=now,
        )
        for (kind, _source), entry in carried.items()
        for access_version, customer_id in current or [(None, None)]
        for phone_key in held.phone_keys
    )


def _remember(held: Holdings, now: datetime) -> None:
    hash_person = person_hasher(held.session, held.organization_id)
    shared = {"organization_id": held.organization_id, "contact_id": held.contact.id, "erased_at": now}
    for access_version, customer_id in held.customers:
        held.session.add(ErasedIdentity(**shared, access_version=access_version, customer_id=customer_id))
    held.session.add_all(
        ErasedIdentity(**shared, person_hash=hash_person(name, phone_key))
        for name in held.marks.names
        for phone_key in held.marks.phone_keys
    )


def _erase_what_was_heard(held: Holdings, sends: ColumnElement[bool]) -> None:
    """Deletes replies and receipts. Call it before the sends are emptied, while their ids say whose those are."""
    message_ids = select(SendAttempt.provider_message_id).join(Send).where(sends)
    user_ids = select(Conversation.user_id).where(held.conversations)
    theirs = EarlyReceipt.provider_message_id.in_(message_ids) | EarlyReceipt.user_id.in_(user_ids)
    held.session.execute(delete(EarlyReceipt).where(EarlyReceipt.organization_id == held.organization_id, theirs))
    held.session.execute(delete(Reply).where(held.replies(held.phone_keys)))
    held.session.execute(delete(Conversation).where(held.conversations))


def _erase_messages(held: Holdings, theirs: ColumnElement[bool], now: datetime) -> None:
    session = held.session
    # Outcomes arrive without the organization's lock, and could put a send back in the queue between two updates.
    session.execute(select(Send.id).where(theirs).order_by(Send.id).with_for_update())
    scheduling.cancel_where(session, held.organization_id, Reason.ERASED, theirs)
    sends = update(Send).where(theirs).execution_options(synchronize_session=False)
    session.execute(
        sends.where(Send.state == SendState.SENDING).values(
            state=SendState.UNKNOWN, reason=Reason.ERASED_WHILE_SENDING, next_try_at=None, closed_at=now
        )
    )
    attempts = SendAttempt.send_id.in_(select(Send.id).where(theirs))
    outcomes.give_up_attempts(session, attempts)
    session.execute(update(SendAttempt).where(attempts).values(token=None, provider_message_id=None, detail=None))
    # With no token, neither a call nor a model in flight can write back. Meta's message ids encode the phone.
    emptied = ("phone", "text", "template", "ai_text", "detail", "attempt_id", "provider_message_id", "condition")
    session.execute(sends.values(**dict.fromkeys(emptied), due_at=func.least(Send.due_at, now)))


def _erase_journeys(held: Holdings) -> None:
    """Empties runs, prescriptions and orders. A run's anchor goes too, since it may be a birthday."""
    session, contact_id = held.session, held.contact.id
    diagnostics.resolve(session, held.organization_id, Prescription.contact_id == contact_id)
    session.execute(
        update(Run).where(Run.contact_id == contact_id).values(data={}, renew_at=None, anchor_at=Run.created_at)
    )
    session.execute(
        update(Prescription)
        .where(Prescription.contact_id == contact_id)
        .values(data=None, issued_on=PLACEHOLDER_BIRTH_DATE, expires_on=None, delivered_at=None, observed={})
    )
    session.execute(update(Order).where(Order.contact_id == contact_id).values(contact_id=None, items=None))
    session.execute(update(Decision).where(Decision.contact_id == contact_id).values(condition=None))
