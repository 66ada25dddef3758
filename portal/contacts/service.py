"""Writing the consent ledger. `journeys.stops` adds what an entry means for pending sends."""

import uuid
from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.contacts import ledger, merges, queries
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, Source
from portal.core import bulk, phones


def record_rb_grants(
    session: Session, organization_id: int, grants: Iterable[tuple[Contact, uuid.UUID, datetime]]
) -> None:
    """Appends RB's grants. Each is the contact, the event that said so, and when it was observed."""
    shared = {"organization_id": organization_id, "kind": Kind.GRANT, "source": Source.RB}
    entries = [
        {**shared, "contact_id": contact.id, "rb_event_id": rb_event_id, "observed_at": observed_at}
        for contact, rb_event_id, observed_at in grants
    ]
    bulk.insert_rows(session, ConsentEntry, entries)


def record_rb_revocation(
    session: Session,
    organization_id: int,
    access_version: int,
    *,
    customer_id: str,
    phone: str | None,
    rb_event_id: uuid.UUID,
    observed_at: datetime,
) -> Sequence[Contact]:
    """Returns the contacts that it covers today: the linked one, or else the unlinked ones with the phone.

    One that lost the phone in a merge gets an entry of its own, since it no longer reads the phone's.
    """
    phone = None if phone and phones.is_filler(phone) else phone
    linked = queries.linked_contacts(session, organization_id, access_version, [customer_id]).get(customer_id)
    said: dict[str, object] = {"organization_id": organization_id, "kind": Kind.REVOCATION, "source": Source.RB}
    said |= {"observed_at": observed_at, "rb_event_id": rb_event_id}
    entry = insert(ConsentEntry).values(
        **said,
        contact_id=linked.id if linked else None,
        access_version=access_version,
        customer_id=customer_id,
        phone_hash=ledger.phone_hasher(session, organization_id)(phone) if phone and not linked else None,
    )
    is_new = session.scalar(entry.on_conflict_do_nothing().returning(ConsentEntry.id)) is not None
    if linked or not phone:
        return [linked] if linked else []
    merged = queries.without_link(session, merges.former_holders(session, organization_id, phone), access_version)
    if is_new:
        session.add_all(ConsentEntry(**said, contact_id=each.id) for each in merged)
    return [*queries.contacts_with_phones(session, organization_id, [phone], unlinked_in=access_version), *merged]
