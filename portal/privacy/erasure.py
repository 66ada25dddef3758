"""Erases a person at once, and a long history in resumable batches.

Rows that keep a promise stay, emptied of all but ids, codes and times.
"""

import contextlib
from datetime import datetime

from sqlalchemy import ColumnElement, and_, delete, exists, select
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.calls.models import Call
from portal.campaigns.models import Campaign
from portal.connections.queries import connection_of
from portal.contacts import ledger
from portal.contacts.models import ConsentEntry, ConsentNote, Contact, ErasedIdentity, Link, Note
from portal.contacts.rules import LIFTED_BY, REFUSALS, Kind, Source, revocations_in
from portal.core import clock, query_plans
from portal.core.actor import Actor
from portal.core.database import among, lock_organization, owned, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import fold
from portal.messages.models import Send, SendAttempt
from portal.messages.states import SendState
from portal.privacy import history, import_data
from portal.privacy.holdings import Holdings, OutdatedSearchError
from portal.privacy.models import UnfinishedErasure
from portal.rb_events.erased import person_hasher
from portal.senders.models import Conversation
from portal.whatsapp_inbound.models import EarlyReceipt, PhoneMessage, Reply, Thread
from portal.whatsapp_inbound.queries import in_one_conversation

SEARCHES = 3
ERASED_SEARCH = "dados apagados"


def erase(session: Session, actor: Actor, contact: Contact) -> None:
    """Returns once all is erased. If it is cut short after its first commit, a worker's `finish_all` does the rest."""
    for _search in range(SEARCHES):
        with contextlib.suppress(OutdatedSearchError):
            _decide(session, actor, contact)
            return _finish(session, actor.organization_id)
    raise RefusedError(_("This person's data kept changing, so nothing was erased. Try again."))


def finish_all(session: Session) -> None:
    """Finishes the erasures that were cut short."""
    unfinished = select(UnfinishedErasure.organization_id).union(import_data.ORGANIZATIONS_WITH_DISCARDED)
    for organization_id in session.scalars(unfinished).all():
        _finish(session, organization_id)


def _finish(session: Session, organization_id: int) -> None:
    import_data.delete_discarded(session, organization_id)
    while _empty_batch(session, organization_id):
        pass


@use_case
def _empty_batch(session: Session, organization_id: int) -> bool:
    """Returns whether there was one to do."""
    lock_organization(session, organization_id)
    query_plans.prefer_indexes(session)
    unfinished = session.scalar(owned(UnfinishedErasure, organization_id).limit(1))
    if unfinished and history.empty_batch(session, unfinished):
        session.delete(unfinished)
    return unfinished is not None


@use_case
def _decide(session: Session, actor: Actor, contact: Contact) -> None:
    """Erases who the person is, which stops every send, and the first batch of their history: usually all of it."""
    query_plans.prefer_indexes(session)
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
    cannot_wait = Send.run_id.is_(None) | (Send.state == SendState.SENDING)  # No recheck would stop these.
    history.empty_messages(session, actor.organization_id, sends & cannot_wait, now)
    unfinished = UnfinishedErasure(organization_id=actor.organization_id, contact_id=contact.id, emptied_up_to={})
    if not history.empty_batch(session, unfinished):
        session.add(unfinished)
    for relative in held.relatives:  # A mistaken match may once have given them this person's name.
        former = (each for each in relative.former_names or () if fold(each["name"]) not in held.marks.names)
        relative.former_names = list(former) or None
    _forget_searches(held)
    for event in held.events:
        event.erase()
    entries = select(ConsentEntry.id).where(ConsentEntry.contact_id == contact.id)
    session.execute(delete(ConsentNote).where(ConsentNote.entry_id.in_(entries)))
    session.execute(delete(Note).where(Note.contact_id == contact.id))
    session.execute(delete(Call).where(Call.contact_id == contact.id))
    session.execute(delete(Link).where(Link.contact_id == contact.id))
    for merge in held.merges:
        merge.profiles = []
    contact.empty(now)
    audit.record(session, actor, "contact.erased", contact.id)


def _forget_searches(held: Holdings) -> None:
    """A campaign may have been made from a search for the person. An empty search would widen its audience."""
    searching = owned(Campaign, held.organization_id).where(Campaign.filters.has_key("search"))
    for campaign in held.session.scalars(searching):
        if held.is_mentioned_in(campaign.audience.search):
            campaign.filters = campaign.filters | {"search": ERASED_SEARCH}


def _carry_refusals(held: Holdings, now: datetime) -> None:
    """Restates each refusal, or its lifting, for the CLIE_ID and phones by which the person may return."""
    session, contact, organization_id = held.session, held.contact, held.organization_id
    entries = ledger.entries_about(session, organization_id, [contact])[contact.id]
    # Different things lift the refusals of different sources, so the latest of each is carried.
    carried: dict[tuple[Kind, Source], ConsentEntry] = {}
    refusals = revocations_in(entries, REFUSALS)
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
    """Deletes conversations and receipts. Call it before the sends are emptied, while their ids say whose those are."""
    message_ids = select(SendAttempt.provider_message_id).join(Send).where(sends)
    user_ids = select(Conversation.user_id).where(held.conversations)
    theirs = EarlyReceipt.provider_message_id.in_(message_ids) | EarlyReceipt.user_id.in_(user_ids)
    held.session.execute(delete(EarlyReceipt).where(EarlyReceipt.organization_id == held.organization_id, theirs))
    replies = delete(Reply).where(held.replies(held.phone_keys)).returning(Reply.phone_key)
    typed = delete(PhoneMessage).where(held.phone_messages).returning(PhoneMessage.phone_key)
    touched = {*held.session.scalars(replies), *held.session.scalars(typed)}
    nothing_left = (~exists().where(in_one_conversation(each, Thread)) for each in (Reply, PhoneMessage))
    is_emptied = and_(among(Thread.phone_key, touched), *nothing_left)
    threads = among(Thread.phone_key, held.phone_keys) | is_emptied
    held.session.execute(delete(Thread).where(Thread.organization_id == held.organization_id, threads))
    held.session.execute(delete(Conversation).where(held.conversations))
