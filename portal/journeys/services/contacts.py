"""What staff do to a contact at the counter, with what it means for the contact's pending sends."""

import dataclasses
from collections.abc import Sequence

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.contacts import queries
from portal.contacts.models import ConsentEntry, ConsentNote, Contact
from portal.contacts.rules import MAX_TAG_LENGTH, MAX_TAGS, Kind, Profile, Source
from portal.core import clock, phones
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.core.text import fold
from portal.journeys import scheduling, stops
from portal.journeys.queries import changes_under_way, with_records_at
from portal.messages.models import Send
from portal.senders.models import Sender
from portal.shops.service import require_shops


@use_case
def save_contact(
    session: Session,
    actor: Actor,
    contact: Contact | None,
    profile: Profile,
    sender_id: int | None = None,
    company_id: str | None = None,
) -> Contact:
    """Stores the profile as typed, an emptied field included. `sender_id` is for a new contact."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    if company_id or contact is None:
        require_shops(session, actor, [company_id] if company_id else [], field="company_id")
    if contact is None and (contact := _known_elsewhere(session, actor, profile)):
        # What the other shop recorded stands, and this one only fills in the blanks.
        profile = Profile(
            contact.name, contact.phone, contact.email or profile.email, contact.birth_date or profile.birth_date
        )
    elif contact is None:
        sender = get_owned(session, Sender, organization_id, sender_id) if sender_id else None
        contact = Contact(organization_id=organization_id, sender_id=sender.id if sender else None, observed={})
    contact.require_present()
    if company_id:
        _enter_at(session, actor, contact, company_id)
    typed = dataclasses.asdict(dataclasses.replace(profile, company_id=contact.company_id))
    changed = {field: value for field, value in typed.items() if getattr(contact, field) != value}
    contact.overrule(changed, dict.fromkeys(changed, [clock.now().timestamp()] * 2))
    audit.save(session, actor, "contact", contact)
    stops.reconsider(session, organization_id, [contact])
    return contact


def _known_elsewhere(session: Session, actor: Actor, profile: Profile) -> Contact | None:
    """The same person among other shops' contacts. Refusing would tell of them, and a copy would be greeted twice."""
    same_phone = queries.contacts_with_phones(session, actor.organization_id, [profile.phone])
    same = [other for other in same_phone if other.name_key == fold(profile.name)]
    if any(actor.sees(other.company_ids or ()) for other in same):
        raise RefusedError(_("A contact with this name and phone already exists."), field="phone")
    return None if phones.is_filler(profile.phone) else next(iter(same), None)


def _enter_at(session: Session, actor: Actor, contact: Contact, company_id: str) -> None:
    """Adds the shop, and makes it the contact's own unless that is another's to change."""
    if (before := contact.company_id) == company_id:
        return
    stamp = [clock.now().timestamp()] * 2
    contact.join_shop(company_id, stamp)
    if before and actor.reaches([before]):
        contact.overrule({"company_id": company_id}, {"company_id": stamp})
        if not with_records_at(session, [contact.id], before):  # It was chosen by mistake.
            contact.leave_shop(before)


@use_case
def set_tags(session: Session, actor: Actor, contact: Contact, tags: Sequence[str]) -> None:
    """Replaces the contact's tags."""
    lock_organization(session, actor.organization_id)
    contact.require_present()
    require_tags(tags)
    if list(tags) != (contact.tags or []):
        contact.overrule({"tags": list(tags) or None}, {"tags": [clock.now().timestamp()] * 2})
        audit.save(session, actor, "contact", contact)
        stops.reconsider(session, actor.organization_id, [contact])


def require_tags(tags: Sequence[str]) -> None:
    """Refuses what one contact could not have."""
    if len(tags) > MAX_TAGS or not all(fold(tag) and len(tag) <= MAX_TAG_LENGTH for tag in tags):
        message = _(
            "Use at most %(most)d tags, each with a letter or a digit and at most %(length)d characters.",
            most=MAX_TAGS,
            length=MAX_TAG_LENGTH,
        )
        raise RefusedError(message, field="tags")


def _append(session: Session, actor: Actor, contact: Contact, entry: ConsentEntry) -> None:
    contact.require_present()
    entry.organization_id, entry.contact_id = contact.organization_id, contact.id
    entry.affiliation_id, entry.company_ids = actor.affiliation_id, list(actor.company_ids) or None
    session.add(entry)
    stops.reconsider(session, contact.organization_id, [contact])


@use_case
def record_consent(session: Session, actor: Actor, contact: Contact, kind: Kind, note: str) -> ConsentEntry:
    lock_organization(session, actor.organization_id)
    entry = ConsentEntry(kind=kind, source=Source.STAFF, observed_at=clock.now())
    entry.note = ConsentNote(text=note) if note else None
    _append(session, actor, contact, entry)
    return entry


@use_case
def attach_revocation(session: Session, actor: Actor, entry_id: int, contact: Contact) -> None:
    """Says whose revocation it was, when RB named a customer that no event has linked. It keeps its time."""
    lock_organization(session, actor.organization_id)
    revocation = session.scalar(queries.loose_revocations(actor.organization_id).where(ConsentEntry.id == entry_id))
    if revocation is None:
        raise NotFoundError
    entry = ConsentEntry(
        kind=Kind.REVOCATION, source=Source.RB, observed_at=revocation.observed_at, refers_to_id=entry_id
    )
    _append(session, actor, contact, entry)


@use_case
def move_contact(session: Session, actor: Actor, contact: Contact, target: Sender) -> None:
    """Moves the contact. Journeys under way continue through the new sender; yearly ones pass to its automations."""
    lock_organization(session, actor.organization_id)
    contact.require_present()
    if any(change.held_sender_id == target.id for change in changes_under_way(session, actor.organization_id)):
        raise RefusedError(_("That sender's contacts are being moved to another. Try again when that ends."))
    contact.sender_id = target.id
    scheduling.reroute_journeys(session, target.id, Send.contact_id == contact.id)
    stops.reconsider(session, actor.organization_id, [contact])
    scheduling.release_waiting(session, actor.organization_id)
    audit.record(session, actor, "contact.moved", contact.id, to=target.id)
