"""Keeps an event that arrives after an erasure from bringing the erased data back."""

from collections.abc import Callable, Mapping
from datetime import datetime

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from portal.contacts.ledger import phone_hasher
from portal.contacts.models import ErasedIdentity
from portal.contacts.queries import linked_contacts
from portal.core import phones
from portal.core.database import among, built_once, owned
from portal.core.text import fold
from portal.rb_events import contract, fields
from portal.rb_events.models import Event


def person_hasher(session: Session, organization_id: int) -> Callable[[str, str], bytes]:
    """Hashes a name with a phone, which tells a person from a relative where RB's id was never known."""
    keyed_hash = phone_hasher(session, organization_id)
    return lambda name, phone: keyed_hash(f"person {phones.match_key(phone)} {fold(name)}")


def from_before_erasure(
    session: Session, organization_id: int, access_version: int, contents: Mapping[Event, contract.MessageEvent]
) -> list[Event]:
    """What happened after the erasure is a returning customer's news, and is not among these."""
    if not contents:
        return []
    oldest = min(event.occurred_at for event in contents)
    if not (erased := session.scalars(*_erased_since(organization_id, oldest)).all()):
        return []
    by_id = {each.customer_id: each.erased_at for each in erased if each.access_version == access_version}
    by_person = {each.person_hash: each.erased_at for each in erased}
    linked = linked_contacts(session, organization_id, access_version, (each.customer_id for each in contents.values()))
    hash_person, late = person_hasher(session, organization_id), []
    for event, content in contents.items():
        erased_at = by_id.get(content.customer_id)
        if erased_at is None and content.customer_id not in linked and not phones.is_filler(content.profile.phone):
            erased_at = by_person.get(hash_person(content.profile.name, content.profile.phone))
        if erased_at and event.occurred_at <= erased_at:
            late.append(event)
    return late


@built_once
def _erased_since(organization_id: int, since: datetime) -> Select[ErasedIdentity]:
    erased = owned(ErasedIdentity, organization_id).where(ErasedIdentity.erased_at >= since)
    return erased.order_by(ErasedIdentity.erased_at)


def stop_is_about_erased(session: Session, stop: Event) -> bool:
    """Whether a stop that found no contact is about an erased person, whose data it may carry."""
    customer_id = stop.customer_id or fields.read_id(contract.decode(stop.body).get("CLIE_ID"))
    ids = [customer_id] if customer_id else []
    customer = owned(ErasedIdentity, stop.organization_id).where(
        ErasedIdentity.access_version == stop.access_version, among(ErasedIdentity.customer_id, ids)
    )
    order = owned(Event, stop.organization_id).where(
        Event.order_number == (stop.order_number or ""),
        Event.access_version == stop.access_version,
        Event.company_id == stop.company_id,
        Event.is_erased,
    )
    return bool(session.scalar(select(customer.exists() | order.exists())))
