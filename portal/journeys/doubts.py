"""Holds the marketing of a phone that may have asked to stop, until staff have read its reply."""

from collections.abc import Collection

from sqlalchemy import BigInteger, ColumnElement, Text, column, exists, select, table, update
from sqlalchemy.orm import Session

from portal.contacts.merges import phone_keys_of
from portal.contacts.models import Contact
from portal.core import phones
from portal.core.database import among
from portal.core.queue import Job, wake_after_commit
from portal.journeys.sandbox import is_simulated
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.reasons import Reason

# By name, since `whatsapp_inbound` stands above the engine.
_REPLIES = table(
    "replies",
    column("contact_id", BigInteger),
    column("phone_key", Text),
    column("doubt", Text),
    *map(column, ("organization_id", "simulated")),
)


def _open(organization_id: int) -> ColumnElement[bool]:
    return (_REPLIES.c.organization_id == organization_id) & (_REPLIES.c.doubt == "open")


def contacts_in_doubt(session: Session, organization_id: int, contacts: Collection[Contact]) -> set[int]:
    """Those who wrote such a reply or share its phone, or did before a merge."""
    reply, phone_keys = _REPLIES.c, phone_keys_of(session, contacts)
    theirs = among(reply.phone_key, {key for keys in phone_keys.values() for key in keys})
    theirs |= among(reply.contact_id, (each.id for each in contacts))
    rows = session.execute(select(_REPLIES).where(_open(organization_id), theirs)).all()
    return {
        contact.id
        for row in rows
        for contact in contacts
        if row.contact_id == contact.id or row.phone_key in phone_keys[contact.id]
        if not row.simulated or is_simulated(session, contact)
    }


def is_phone_in_doubt(session: Session, organization_id: int, phone: str) -> bool:
    its_own = (_REPLIES.c.phone_key == phones.match_key(phone)) & ~_REPLIES.c.simulated
    return bool(session.scalar(select(exists().where(_open(organization_id), its_own))))


def release(session: Session, contacts: Collection[Contact]) -> None:
    """Has the dispatcher look again at these contacts' held marketing. Hold the lock."""
    held = update(Send).where(Send.state == SendState.SCHEDULED, Send.reason == Reason.STOP_IN_DOUBT)
    session.execute(held.where(among(Send.contact_id, (each.id for each in contacts))).values(next_try_at=Send.due_at))
    wake_after_commit(session, Job.DISPATCH_SENDS)
