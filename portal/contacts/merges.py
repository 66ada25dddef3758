"""What the other features need to know of past merges."""

from collections.abc import Iterable, Sequence

from sqlalchemy import column, func, select, true
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

from portal.contacts.models import Contact, Merge
from portal.core import phones
from portal.core.database import among, owned
from portal.core.text import fold


def merges_into(session: Session, contact: Contact) -> Sequence[Merge]:
    return session.scalars(select(Merge).where(Merge.contact_id == contact.id).order_by(Merge.id)).all()


def successor_of(session: Session, organization_id: int, contact_id: int) -> Contact | None:
    """The contact that this one was merged into, if it was."""
    merged = owned(Contact, organization_id).join(Merge, Merge.contact_id == Contact.id)
    return session.scalar(merged.where(Merge.merged_id == contact_id))


def phone_keys_merged_into(session: Session, contact: Contact) -> set[str]:
    return {phones.match_key(each["phone"]) for merge in merges_into(session, contact) for each in merge.profiles}


def by_former_identity(
    session: Session, organization_id: int, phone_keys: Iterable[str]
) -> dict[tuple[str, str], Contact]:
    """The merged contacts that had these phones, by the keys of the phone and the name that they had then."""
    if not session.scalar(select(owned(Merge, organization_id).exists())):  # An import asks for each batch.
        return {}
    profiles = func.jsonb_array_elements(Merge.profiles).table_valued(column("value", JSONB))
    phone, name = (profiles.c.value[field].astext for field in ("phone", "name"))
    query = select(phone, name, Contact).select_from(Merge).join(profiles, true())
    query = query.join(Contact, Contact.id == Merge.contact_id).where(Merge.organization_id == organization_id)
    rows = session.execute(query.where(among(phone, phones.spellings(phone_keys))))
    return {(phones.match_key(its_phone), fold(its_name)): contact for its_phone, its_name, contact in rows}
