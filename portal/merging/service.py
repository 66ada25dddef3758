"""Merges two contacts of one person, or records that they are two people."""

from collections.abc import Mapping

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.contacts.models import Contact, Merge
from portal.core import clock, query_plans
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.journeys import scheduling, stops
from portal.journeys.queries import changes_under_way
from portal.merging import history, import_data, profiles
from portal.merging.consent import Ledgers
from portal.merging.models import DistinctPair
from portal.messages.models import Send


def require_pair(actor: Actor, one: Contact, other: Contact) -> None:
    """Refuses two contacts that the actor may not merge."""
    for contact in (one, other):
        if contact.organization_id != actor.organization_id or not actor.sees(contact.company_ids or ()):
            raise NotFoundError
    if one.erased_at or other.erased_at:
        raise RefusedError(_("One of the two contacts has been erased or merged, so nothing was done."))
    if one.id == other.id:
        raise RefusedError(_("Choose another contact."))
    if not all(actor.reaches(each.company_ids or ()) for each in (one, other)):
        raise RefusedError(_("Only somebody who has all the shops of both contacts can do this."))


@use_case
def merge(
    session: Session, actor: Actor, one: Contact, other: Contact, choices: Mapping[str, Contact] | None = None
) -> Contact:
    """Returns the one that stays: that whose phone does. `choices` says whose value stays in the fields that differ."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    query_plans.prefer_indexes(session)
    require_pair(actor, one, other)
    if changes_under_way(session, organization_id) or import_data.is_under_way(session, organization_id):
        raise RefusedError(_("An import or a change to many messages is being applied. Try again when it ends."))
    choices, now = choices or {}, clock.now()
    chosen = {
        field: choices[field] if choices.get(field) in holders else holders[0]
        for field, holders in profiles.holders_by_field(one, other).items()
    }
    kept, gone = (one, other) if chosen["phone"] is one else (other, one)
    record = Merge(organization_id=organization_id, contact_id=kept.id, merged_id=gone.id)
    record.affiliation_id, record.profiles = actor.affiliation_id, [profiles.as_stored(each) for each in (kept, gone)]
    session.add(record)

    ledgers = Ledgers(session, actor, kept, gone)
    profiles.join(kept, gone, chosen, now)
    history.join(session, kept, gone)
    grants = import_data.Grants(session, kept, gone)
    grants.follow(ledgers.join(grants.redundant_ids))
    import_data.follow_repeated_consent(session, kept, gone)
    import_data.keep_history(session, kept)
    _pass_on_distinctions(session, kept, gone)
    gone.empty(now)
    _follow(session, kept)
    audit.record(session, actor, "contact.merged", kept.id, merged=gone.id)
    return kept


def _follow(session: Session, contact: Contact) -> None:
    """Applies the result's sender, consent, dates and prescriptions to its pending sends."""
    if contact.sender_id:
        scheduling.reroute_journeys(session, contact.sender_id, Send.contact_id == contact.id)
    stops.reconsider(session, contact.organization_id, [contact])
    scheduling.release_waiting(session, contact.organization_id)


@use_case
def dismiss(session: Session, actor: Actor, one: Contact, other: Contact) -> None:
    """Takes the pair off the list of likely duplicates, for good."""
    lock_organization(session, actor.organization_id)
    require_pair(actor, one, other)
    if _distinguish(session, one, other.id):
        audit.record(session, actor, "contact.distinguished", one.id, other=other.id)


def _distinguish(session: Session, contact: Contact, other_id: int) -> bool:
    """Returns whether that is news."""
    older_id, newer_id = sorted((contact.id, other_id))
    pair = insert(DistinctPair).values(organization_id=contact.organization_id, newer_id=newer_id, older_id=older_id)
    return session.scalar(pair.on_conflict_do_nothing().returning(DistinctPair.id)) is not None


def _pass_on_distinctions(session: Session, kept: Contact, gone: Contact) -> None:
    its_own = delete(DistinctPair).where((DistinctPair.newer_id == gone.id) | (DistinctPair.older_id == gone.id))
    pairs = session.execute(its_own.returning(DistinctPair.newer_id, DistinctPair.older_id)).all()
    for other_id in {each for pair in pairs for each in pair} - {kept.id, gone.id}:
        _distinguish(session, kept, other_id)
