"""Reading the consent ledger. Consent is never cached: it is always what the entries add up to.

A refusal at one shop holds at all, so the ledger is read whole, whoever asks.
"""

import functools
import hmac
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from sqlalchemy import exists, select
from sqlalchemy.orm import Bundle, Session

from portal.accounts.models import Organization
from portal.contacts import queries
from portal.contacts.models import ConsentEntry, Link
from portal.contacts.queries import ABOUT_LINKED_CUSTOMER
from portal.contacts.rules import Consent, Purpose, Source, consent_from, revocations_in
from portal.core import crypto, phones
from portal.core.database import among, built_once, owned
from portal.visibility.limits import whole_chain

# All that `consent_from` reads. Whole entries would take most of the time of an import or an export.
_OBSERVATION: Bundle[Any] = Bundle(
    "entry",
    ConsentEntry.id,
    ConsentEntry.kind,
    ConsentEntry.source,
    ConsentEntry.observed_at,
    ConsentEntry.written_at,
    ConsentEntry.refers_to_id,
)


class Subject(Protocol):
    """A contact, or as much of one as its consent depends on."""

    @property
    def id(self) -> int: ...
    @property
    def phone(self) -> str: ...


class _Newcomer(NamedTuple):
    id: int
    phone: str


def phone_hasher(session: Session, organization_id: int) -> Callable[[str], bytes]:
    organization = session.get_one(Organization, organization_id)
    key = crypto.unseal(organization.sealed_phone_key, organization.phone_key_place).encode()
    return lambda phone: hmac.digest(key, phones.match_key(phone).encode(), "sha256")


def entries_about(
    session: Session, organization_id: int, contacts: Collection[Subject]
) -> dict[int, set[ConsentEntry]]:
    with whole_chain(session):
        return _about(session, organization_id, contacts, ConsentEntry)


def consents_of(session: Session, organization_id: int, contacts: Collection[Subject]) -> dict[int, Consent]:
    with whole_chain(session):
        entries = _about(session, organization_id, contacts, _OBSERVATION)
    return {contact_id: consent_from(its_entries) for contact_id, its_entries in entries.items()}


def _about(
    session: Session, organization_id: int, contacts: Collection[Subject], entry: type[ConsentEntry] | Bundle[Any]
) -> dict[int, set[Any]]:
    """Each contact's own entries, those of its RB customers, and those of its phone."""
    found: dict[int, set[Any]] = {contact.id: set() for contact in contacts}
    if not found:
        return found
    own, linked, by_phone = _statements(entry)
    for contact_id, its_entry in session.execute(*own(organization_id, list(found))).all():
        found[contact_id or 0].add(its_entry)

    linked_versions = set()
    for contact_id, version, revocation in session.execute(*linked(list(found))).all():
        linked_versions.add((contact_id, version))
        if revocation and revocation.id:
            found[contact_id].add(revocation)

    hash_phone = phone_hasher(session, organization_id)
    holders = defaultdict(list)
    for contact in contacts:
        if not phones.is_filler(contact.phone):  # Those who share one are strangers.
            holders[hash_phone(contact.phone)].append(contact.id)
    for phone_hash, its_version, spared_ids, its_entry in session.execute(*by_phone(organization_id, list(holders))):
        for contact_id in holders[phone_hash or b""]:
            # A contact linked to another of RB's customers is a relative, whom RB's revocation does not cover.
            if (contact_id, its_version) not in linked_versions and contact_id not in (spared_ids or ()):
                found[contact_id].add(its_entry)
    return found


@functools.cache
def _statements(entry: type[ConsentEntry] | Bundle[Any]) -> tuple[Callable[..., tuple[Any, dict[str, Any]]], ...]:
    def own(organization_id: int, contact_ids: list[int]) -> Any:
        ours = select(ConsentEntry.contact_id, entry).where(ConsentEntry.organization_id == organization_id)
        return ours.where(among(ConsentEntry.contact_id, contact_ids))

    def linked(contact_ids: list[int]) -> Any:
        links = select(Link.contact_id, Link.access_version, entry).where(among(Link.contact_id, contact_ids))
        return links.outerjoin(ConsentEntry, ABOUT_LINKED_CUSTOMER)

    def by_phone(organization_id: int, hashes: list[bytes]) -> Any:
        return select(ConsentEntry.phone_hash, ConsentEntry.access_version, ConsentEntry.spared_ids, entry).where(
            ConsentEntry.organization_id == organization_id,
            among(ConsentEntry.phone_hash, hashes),
            ~exists().where(ABOUT_LINKED_CUSTOMER),
            ~queries.SETTLED_BY_ERASURE,
        )

    return built_once(own), built_once(linked), built_once(by_phone)


def consents_of_phones(session: Session, organization_id: int, numbers: Iterable[str]) -> dict[str, Consent]:
    """What a new contact would inherit, for those phones that the ledger knows: an opt-out, or a revocation."""
    # With no organization named, only the small index of hashes can answer. Each has its own key to hash with.
    hashes = select(ConsentEntry.phone_hash).where(ConsentEntry.phone_hash.is_not(None))
    if session.scalar(hashes.order_by(ConsentEntry.phone_hash).limit(1)) is None:
        return {}
    hash_phone = phone_hasher(session, organization_id)
    by_hash = {hash_phone(phone): phone for phone in numbers}
    known = session.scalars(hashes.where(among(ConsentEntry.phone_hash, by_hash)).distinct())
    newcomers = [_Newcomer(-number, by_hash[each]) for number, each in enumerate(known, 1) if each]
    consents = consents_of(session, organization_id, newcomers)
    return {each.phone: consents[each.id] for each in newcomers}


def refusal_of_phone(
    session: Session, organization_id: int, phone: str, purpose: Purpose = Purpose.SERVICE
) -> Consent | None:
    """The refusal of such messages by anybody who has that phone, for a message to a bare number."""
    with whole_chain(session):
        consents = [consent_from(entries) for entries in _ledgers_of_phone(session, organization_id, phone)]
    of_offers = (each for each in consents if each.refuses_offers and purpose is Purpose.MARKETING)
    return next((each for each in consents if each.is_refused), None) or next(of_offers, None)


def refusal_heard_at(session: Session, organization_id: int, phone: str) -> datetime | None:
    """When the portal last learnt of a revocation that stands for that phone, however early it is dated."""
    with whole_chain(session):
        ledgers = _ledgers_of_phone(session, organization_id, phone)
    standing = (each for entries in ledgers for each, lifted_by in revocations_in(entries) if not lifted_by)
    return max((max(each.created_at, each.observed_at or each.created_at) for each in standing), default=None)


def _ledgers_of_phone(session: Session, organization_id: int, phone: str) -> Iterable[Collection[ConsentEntry]]:
    """The entries of each contact with the phone, or of the phone alone if nobody has it."""
    if phones.is_filler(phone):
        return []
    if contacts := queries.contacts_with_phones(session, organization_id, [phone]):
        return entries_about(session, organization_id, contacts).values()
    about_phone = ConsentEntry.phone_hash == phone_hasher(session, organization_id)(phone)
    in_force = (ConsentEntry.source == Source.CUSTOMER) | ~exists().where(ABOUT_LINKED_CUSTOMER)
    return [session.scalars(owned(ConsentEntry, organization_id).where(about_phone, in_force)).all()]
