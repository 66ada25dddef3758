"""Stores what a batch did to existing contacts, and applies it to their journeys."""

from collections.abc import Collection, Iterable

from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.contacts.queries import contacts_by_id
from portal.core import bulk
from portal.journeys import reminders, stops, yearly
from portal.journeys.facts import Facts

_OVERRULED = (
    "id",
    "name",
    "name_key",
    "former_names",
    "birth_date",
    "email",
    "tags",
    "company_id",
    "company_ids",
    "observed",
)


def store_overruled(session: Session, organization_id: int, contacts: Collection[Contact]) -> None:
    """Writes their new values in one statement. Call it before anything flushes them, which takes one for each."""
    if contacts:
        rows = [{name: getattr(contact, name) for name in _OVERRULED} for contact in contacts]
        for contact in contacts:
            session.expire(contact)
        bulk.update_rows(session, Contact, rows)
        contacts_by_id(session, organization_id, [row["id"] for row in rows])  # Loads them again, together.


def tell_journeys(
    session: Session, organization_id: int, contacts: Iterable[Contact], consent_changed: Collection[int]
) -> None:
    """Only a change of consent can stop a run. Any other change that a file makes concerns only who enters."""
    by_change: dict[bool, list[Contact]] = {True: [], False: []}
    for contact in contacts:
        by_change[contact.id in consent_changed].append(contact)
    if by_change[True]:
        stops.reconsider(session, organization_id, by_change[True])
    if by_change[False]:
        yearly.plan(facts := Facts(session, organization_id, by_change[False]))
        reminders.plan(facts)
