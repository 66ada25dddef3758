"""What the other features need to know of past merges."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Select, column, func, select, true
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

from portal.contacts.models import Contact, Merge
from portal.core import phones
from portal.core.database import among, built_once, owned
from portal.core.text import fold


def merges_into(session: Session, contact: Contact) -> Sequence[Merge]:
    return session.scalars(select(Merge).where(Merge.contact_id == contact.id).order_by(Merge.id)).all()


def successor_of(session: Session, organization_id: int, contact_id: int) -> Contact | None:
    """The contact that this one was merged into, if it was."""
    merged = owned(Contact, organization_id).join(Merge, Merge.contact_id == Contact.id)
    return session.scalar(merged.where(Merge.merged_id == contact_id))


def phone_keys_of(session: Session, contacts: Collection[Contact]) -> dict[int, set[str]]:
    """By contact, the keys of its phone and of those that it had before a merge, fillers apart."""
    keys = {each.id: {each.phone_key} for each in contacts}
    for merge in session.scalars(select(Merge).where(among(Merge.contact_id, keys))):
        former = (each["phone"] for each in merge.profiles)
        keys[merge.contact_id].update(phones.match_key(phone) for phone in former if not phones.is_filler(phone))
    return keys


def by_former_identity(
    session: Session, organization_id: int, phone_keys: Iterable[str]
) -> dict[tuple[str, str], Contact]:
    """The merged contacts that had these phones, by the keys of the phone and the name that they had then."""
    rows = _former_identities(session, organization_id, phone_keys)
    return {(phones.match_key(phone), fold(name)): contact for phone, name, contact in rows}


def former_holders(session: Session, organization_id: int, phone: str) -> list[Contact]:
    """The contacts that lost the phone in a merge. It may still be theirs, so its refusals hold for them."""
    phone_key = phones.match_key(phone)
    rows = () if phones.is_filler(phone) else _former_identities(session, organization_id, [phone_key])
    return list(dict.fromkeys(contact for *_, contact in rows if contact.phone_key != phone_key))


@built_once
def _has_merges(organization_id: int) -> Select[bool]:
    return select(owned(Merge, organization_id).exists())


def _former_identities(
    session: Session, organization_id: int, phone_keys: Iterable[str]
) -> list[tuple[str, str, Contact]]:
    """Each as a phone, a name, and the contact that has its history now."""
    if not session.scalar(*_has_merges(organization_id)):  # Each batch of rows or events asks.
        return []
    profiles = func.jsonb_array_elements(Merge.profiles).table_valued(column("value", JSONB))
    phone, name = (profiles.c.value[field].astext for field in ("phone", "name"))
    query = select(phone, name, Contact).select_from(Merge).join(profiles, true())
    query = query.join(Contact, Contact.id == Merge.contact_id).where(Merge.organization_id == organization_id)
    rows = session.execute(query.where(among(phone, phones.spellings(phone_keys))))
    return [(its_phone, its_name, contact) for its_phone, its_name, contact in rows]
