from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import ColumnElement, Select, and_, column, exists, or_, select, table
from sqlalchemy.orm import Session, aliased

from portal.contacts.models import ConsentEntry, Contact, ErasedIdentity, Link, Note
from portal.contacts.rules import OFFER_REFUSALS, Kind, Source
from portal.core import phones
from portal.core.database import among, built_once, get_owned, owned

ABOUT_LINKED_CUSTOMER = and_(
    Link.organization_id == ConsentEntry.organization_id,
    Link.access_version == ConsentEntry.access_version,
    Link.customer_id == ConsentEntry.customer_id,
)
SETTLED_BY_ERASURE = exists().where(
    ErasedIdentity.organization_id == ConsentEntry.organization_id,
    ErasedIdentity.access_version == ConsentEntry.access_version,
    ErasedIdentity.customer_id == ConsentEntry.customer_id,
    ErasedIdentity.erased_at >= ConsentEntry.created_at,
    ErasedIdentity.contact_id.is_distinct_from(ConsentEntry.contact_id),
)
"""Erasure deletes a link, which must not turn its customer's old revocations loose on the family's phone."""
PRESENT = Contact.erased_at.is_(None)


def get_present(session: Session, organization_id: int, contact_id: int) -> Contact:
    contact = get_owned(session, Contact, organization_id, contact_id)
    contact.require_present()
    return contact


def contacts_by_id(session: Session, organization_id: int, ids: Iterable[int]) -> Sequence[Contact]:
    return session.scalars(owned(Contact, organization_id).where(among(Contact.id, ids), PRESENT)).all()


def contacts_with_phones(
    session: Session, organization_id: int, numbers: Iterable[str], unlinked_in: int | None = None
) -> Sequence[Contact]:
    """The contacts with these phones. With `unlinked_in`, only those with no link in that version of the access."""
    keys = [phones.match_key(each) for each in numbers]
    if unlinked_in is None:
        return session.scalars(_with_phones(organization_id, keys)).all()
    return session.scalars(*_unlinked_with_phones(organization_id, keys, unlinked_in)).all()


def _with_phones(organization_id: int, keys: list[str]) -> Select[Contact]:
    return owned(Contact, organization_id).where(among(Contact.phone_key, keys)).order_by(Contact.id)


@built_once
def _unlinked_with_phones(organization_id: int, keys: list[str], access_version: int) -> Select[Contact]:
    return _with_phones(organization_id, keys).where(_is_unlinked(access_version))


def without_link(session: Session, contacts: Collection[Contact], access_version: int) -> list[Contact]:
    """Those that are none of RB's customers in that version of the access."""
    if not contacts:
        return []
    query = select(Contact).where(among(Contact.id, (each.id for each in contacts)), _is_unlinked(access_version))
    return list(session.scalars(query.order_by(Contact.id)))


def _is_unlinked(access_version: int) -> ColumnElement[bool]:
    return ~exists().where(Link.contact_id == Contact.id, Link.access_version == access_version)


def refusers_of_offers(session: Session, organization_id: int) -> Sequence[Contact]:
    """The contacts with a refusal of offers in their own name, lifted or not."""
    refusals = owned(ConsentEntry, organization_id).where(ConsentEntry.kind.in_(OFFER_REFUSALS))
    ids = session.scalars(refusals.with_only_columns(ConsentEntry.contact_id).distinct())
    return contacts_by_id(session, organization_id, filter(None, ids))


def has_history(session: Session, contact: Contact) -> bool:
    """Whether the records hold more on the contact than a spreadsheet's row with an `S`."""
    sends = table("sends", column("contact_id"), column("started_at"))
    others = [table(name, column("contact_id")) for name in ("replies", "orders", "prescriptions", Note.__tablename__)]
    said = (ConsentEntry.source != Source.IMPORT) | (ConsentEntry.kind == Kind.REVOCATION)
    records = or_(
        exists().where(Link.contact_id == contact.id),
        exists().where(ConsentEntry.contact_id == contact.id, said),
        exists().where(sends.c.contact_id == contact.id, sends.c.started_at.is_not(None)),
        *(exists().where(each.c.contact_id == contact.id) for each in others),
    )
    return bool(session.scalar(select(records)))


def linked_contacts(
    session: Session, organization_id: int, access_version: int, customer_ids: Iterable[str]
) -> dict[str, Contact]:
    rows = session.execute(*_linked(organization_id, access_version, list(customer_ids)))
    return {row.customer_id: row.Contact for row in rows}


@built_once
def _linked(organization_id: int, access_version: int, customer_ids: list[str]) -> Select[str, Contact]:
    query = select(Link.customer_id, Contact).join(Link.contact).where(among(Link.customer_id, customer_ids))
    return query.where(Link.organization_id == organization_id, Link.access_version == access_version)


def loose_revocations(organization_id: int) -> Select[ConsentEntry]:
    """RB's revocations of customers that no contact is linked to, and that nobody has attached to one."""
    attachment = aliased(ConsentEntry)
    return owned(ConsentEntry, organization_id).where(
        ConsentEntry.customer_id.is_not(None),
        ConsentEntry.contact_id.is_(None),
        ~SETTLED_BY_ERASURE,
        ~exists().where(ABOUT_LINKED_CUSTOMER),
        ~exists().where(attachment.refers_to_id == ConsentEntry.id),
    )


def links_of(session: Session, contact: Contact) -> Sequence[Link]:
    return session.scalars(select(Link).where(Link.contact_id == contact.id).order_by(Link.id)).all()
