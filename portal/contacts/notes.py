"""Writing and deleting the notes on a contact."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.contacts.models import Contact, Note
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import NotFoundError


@use_case
def add(session: Session, actor: Actor, contact: Contact, text: str, company_id: str | None = None) -> Note:
    """With no shop, it takes the contact's own, or else the first of the contact's that the actor has."""
    lock_organization(session, actor.organization_id)
    contact.require_present()
    shared = [each for each in (contact.company_id, *(contact.company_ids or ())) if each and actor.reaches([each])]
    if (company_id and company_id not in shared) or (actor.company_ids and not shared):
        raise NotFoundError
    note = Note(organization_id=contact.organization_id, contact_id=contact.id, text=text)
    note.affiliation_id, note.company_id = actor.affiliation_id, company_id or next(iter(shared), None)
    session.add(note)
    # It counts as an edit, so undoing the import that created the contact leaves it in place.
    contact.overrule({}, {"notes": [clock.now().timestamp()] * 2})
    audit.record(session, actor, "contact.note_added", contact.id)
    return note


@use_case
def delete(session: Session, actor: Actor, note: Note) -> None:
    note_id = note.id
    lock_organization(session, actor.organization_id)
    note = get_owned(session, Note, actor.organization_id, note_id)  # Another tab may have deleted it.
    contact = session.get_one(Contact, note.contact_id)
    session.delete(note)
    if not session.scalar(select(exists().where(Note.contact_id == contact.id))):
        contact.overrule({}, {"notes": None})
    audit.record(session, actor, "contact.note_deleted", contact.id)
