"""Staff write in a conversation: freely inside the window, or with a template outside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import Session

from portal.automations.wording import Wording
from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.conversations import reopening
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, lock_organization, owned, use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.journeys.openings import has_written_lately, reason_against_opening
from portal.media.rules import File
from portal.messages.models import Send
from portal.messages.states import BY_STAFF, LOST, SendKind
from portal.providers.whatsapp import MAX_CAPTION_LENGTH
from portal.senders.queries import window_is_open
from portal.whatsapp_inbound import answers
from portal.whatsapp_inbound.models import PhoneMessage, Reply, Thread
from portal.whatsapp_inbound.queries import in_conversation_of, sent_in


class Seen(NamedTuple):
    """The last of each kind of message that a page showed."""

    reply_id: int
    send_id: int
    phone_message_id: int


@dataclass(frozen=True)
class Addressee:
    thread: Thread
    """Not yet stored, for a conversation that staff are starting."""
    contact: Contact | None
    """Of those with the phone, the one whom it is about."""


def latest_in(session: Session, thread: Thread) -> Seen:
    latest = (
        select(func.max(Reply.id)).where(in_conversation_of(thread)),
        select(func.max(Send.id + 0)).where(sent_in(thread)),  # The sum keeps PostgreSQL from walking all ids.
        select(func.max(PhoneMessage.id)).where(in_conversation_of(thread, PhoneMessage)),
    )
    return Seen._make(session.execute(select(*(func.coalesce(each.scalar_subquery(), 0) for each in latest))).one())


def needs_template(session: Session, thread: Thread) -> bool:
    return thread.phone_key is not None and not window_is_open(session, thread.sender, thread.phone_key, clock.now())


def obstacle_to_text(session: Session, to: Addressee) -> str | None:
    if _is_answer(session, to.thread) or needs_template(session, to.thread):
        return answers.obstacle_to_answering(session, to.thread)
    return obstacle_to_opening(session, to, Purpose.SERVICE)


def obstacle_to_opening(session: Session, to: Addressee, purpose: Purpose) -> str | None:
    thread = to.thread
    reason = reason_against_opening(session, thread.sender, thread.phone_key or "", to.contact, purpose, clock.now())
    return _("The portal cannot write to this phone. %(why)s", why=reason.sentence) if reason else None


def _is_answer(session: Session, thread: Thread) -> bool:
    return thread.phone_key is None or has_written_lately(session, thread.sender, thread.phone_key, clock.now())


@use_case
def write(session: Session, actor: Actor, to: Addressee, seen: Seen, text: str, file: File | None = None) -> Thread:
    _take_turn(session, actor, to, seen)
    if obstacle := obstacle_to_text(session, to):
        raise RefusedError(obstacle)
    if not (text or file):
        raise RefusedError(_("Write the message."), field="text")
    if file and len(text) > MAX_CAPTION_LENGTH:
        message = _("With a file, the text can have at most %(most)d characters.", most=MAX_CAPTION_LENGTH)
        raise RefusedError(message, field="text")
    is_answer = _is_answer(session, to.thread)
    send = Send(kind=SendKind.REPLY if is_answer else SendKind.OPENING, text=text)
    send.purpose = None if is_answer else Purpose.SERVICE
    return _queue(session, actor, to, seen, send, file)


@use_case
def send_template(
    session: Session, actor: Actor, to: Addressee, seen: Seen, template_key: str, blanks: Mapping[str, str]
) -> Thread:
    _take_turn(session, actor, to, seen)
    if (template := reopening.offered(to.thread.sender).get(template_key)) is None or to.thread.phone_key is None:
        raise RefusedError(_("This template cannot be used now. Choose another."))
    purpose, layout = Purpose.MARKETING if template.is_marketing else Purpose.SERVICE, template.layout
    if obstacle := obstacle_to_opening(session, to, purpose):
        raise RefusedError(obstacle)
    if not all(blanks.get(key) for key in layout.keys):
        raise RefusedError(_("Fill in all of the template's blanks."))
    text, components = layout.fill(blanks)
    named = {"name": template.name, "language": {"code": template.language}, "components": components}
    send = Send(kind=SendKind.OPENING, purpose=purpose)
    send.take(Wording(text, named, buttons=layout.buttons))
    return _queue(session, actor, to, seen, send)


def _take_turn(session: Session, actor: Actor, to: Addressee, seen: Seen) -> None:
    """Takes the lock, and refuses if somebody else has answered since the page was shown."""
    thread, thread_id = to.thread, to.thread.id
    lock_organization(session, actor.organization_id)
    if thread_id and session.scalar(owned(Thread, actor.organization_id).where(Thread.id == thread_id)) is None:
        raise NotFoundError  # Erased while this waited.
    if to.contact and to.contact.phone_key != thread.phone_key:
        raise RefusedError(_("This has changed since you opened the page, so nothing was done. Look at it again."))

    def in_own_shops(model: type[Send] | type[PhoneMessage]) -> ColumnElement[bool]:
        return among(model.company_id, actor.company_ids) if actor.company_ids else true()

    by_others = Send.kind.in_(BY_STAFF) & Send.author_id.is_distinct_from(actor.affiliation_id)
    here = select(Send).where(sent_in(thread), by_others, Send.state.not_in(LOST), Send.id > seen.send_id)
    there = select(PhoneMessage).where(
        in_conversation_of(thread, PhoneMessage), PhoneMessage.id > seen.phone_message_id
    )
    if session.scalar(
        select(here.where(in_own_shops(Send)).exists() | there.where(in_own_shops(PhoneMessage)).exists())
    ):
        raise RefusedError(
            _("A colleague answered meanwhile, so yours was not sent. Read theirs, and send again if need be.")
        )


def _queue(session: Session, actor: Actor, to: Addressee, seen: Seen, send: Send, file: File | None = None) -> Thread:
    send.company_id, send.contact_id = to.thread.company_id, to.contact.id if to.contact else None
    return answers.queue(session, actor, to.thread, send, seen.reply_id, file)
