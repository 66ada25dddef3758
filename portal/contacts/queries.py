from collections.abc import Iterable, Sequence

from sqlalchemy import (
    ColumnElement,
    Select,
    SQLColumnExpression,
    and_,
    cast,
    column,
    exists,
    literal_column,
    or_,
    select,
    table,
    true,
)
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.orm import Session, aliased

from portal.contacts.models import NAME_WORDS, SHOP_WORDS, ConsentEntry, Contact, ErasedIdentity, Link
from portal.contacts.rules import OFFER_REFUSALS, Kind, Source
from portal.core import phones
from portal.core.database import among, get_owned, owned
from portal.core.text import fold
from portal.visibility.limits import shops_on_show, whole_chain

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
    query = owned(Contact, organization_id).where(among(Contact.phone_key, map(phones.match_key, numbers)))
    if unlinked_in is not None:
        query = query.where(~exists().where(Link.contact_id == Contact.id, Link.access_version == unlinked_in))
    return session.scalars(query.order_by(Contact.id)).all()


def refusers_of_offers(session: Session, organization_id: int) -> Sequence[Contact]:
    """The contacts with a refusal of offers in their own name, lifted or not."""
    refusals = owned(ConsentEntry, organization_id).where(ConsentEntry.kind.in_(OFFER_REFUSALS))
    ids = session.scalars(refusals.with_only_columns(ConsentEntry.contact_id).distinct())
    return contacts_by_id(session, organization_id, filter(None, ids))


def has_history(session: Session, contact: Contact) -> bool:
    """Whether the records hold more on the contact than a spreadsheet's row with an `S`."""
    sends, replies = table("sends", column("contact_id"), column("started_at")), table("replies", column("contact_id"))
    said = (ConsentEntry.source != Source.IMPORT) | (ConsentEntry.kind == Kind.REVOCATION)
    records = or_(
        exists().where(Link.contact_id == contact.id),
        exists().where(ConsentEntry.contact_id == contact.id, said),
        exists().where(sends.c.contact_id == contact.id, sends.c.started_at.is_not(None)),
        exists().where(replies.c.contact_id == contact.id),
    )
    return bool(session.scalar(select(records)))


def linked_contacts(
    session: Session, organization_id: int, access_version: int, customer_ids: Iterable[str]
) -> dict[str, Contact]:
    query = select(Link.customer_id, Contact).join(Link.contact)
    query = query.where(Link.organization_id == organization_id, Link.access_version == access_version)
    return {row.customer_id: row.Contact for row in session.execute(query.where(among(Link.customer_id, customer_ids)))}


def matching(session: Session, organization_id: int, typed: str, most: int, before: int | None = None) -> list[int]:
    """The ids of the newest contacts with that phone, or with words that start as those typed, accents ignored."""
    theirs = [Contact.organization_id == organization_id, true() if before is None else Contact.id < before]
    if phone := phones.normalize(typed):
        return list(session.scalars(select(Contact.id).where(*theirs, Contact.phone_key == phones.match_key(phone))))
    if not (words := fold(typed).split()):
        return []
    # Few names hold a digit, so the index is asked for those words alone. The "a" of "A-77" starts very many.
    if numbered := [word for word in words if not word.isalpha()]:
        theirs += _has_words(Contact.name_key, words)
        words = numbered
    if shops := shops_on_show(session):
        of_shops = " | ".join(f"({_starts(words, f'{shop} ')})" for shop in shops)
        with whole_chain(session):  # The query names the shops. Said twice, they draw PostgreSQL to the slower index.
            return _newest_indexed(session, SHOP_WORDS, of_shops, theirs, most)
    # PostgreSQL cannot tell a common prefix from a rare one. A common one fills up from the newest rows alone.
    newest = (
        select(Contact.id, Contact.name_key).where(*theirs).order_by(Contact.id.desc()).limit(100 * most).subquery()
    )
    named = select(newest.c.id).where(*_has_words(newest.c.name_key, words)).order_by(newest.c.id.desc())
    if not numbered and len(ids := list(session.scalars(named.limit(most)))) == most:
        return ids
    return _newest_indexed(session, NAME_WORDS, _starts(words), theirs, most)


def _has_words(name_key: SQLColumnExpression[str], words: Iterable[str]) -> list[ColumnElement[bool]]:
    return [(" " + name_key).contains(f" {word}") for word in words]


def _starts(words: Iterable[str], prefix: str = "") -> str:
    """A `tsquery` for entries that start with each word."""
    quoted = prefix.replace("\\", "\\\\").replace("'", "''")
    return " & ".join(f"'{quoted}{word[:200]}':*" for word in words)


def _newest_indexed(
    session: Session, index: str, query: str, theirs: Iterable[ColumnElement[bool]], most: int
) -> list[int]:
    matches = literal_column(index).bool_op("@@")(cast(query, TSQUERY))
    indexed = select(Contact.id).where(*theirs, matches).cte().prefix_with("MATERIALIZED")
    return list(session.scalars(select(indexed.c.id).order_by(indexed.c.id.desc()).limit(most)))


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
