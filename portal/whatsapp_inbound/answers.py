"""What staff do about a reply: answer it, or say that it needs no answer."""

from datetime import timedelta

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys.judging import refusal_of_answer
from portal.journeys.services import manual
from portal.messages.models import Send
from portal.messages.states import MAY_HAVE_GONE, SendKind, SendState
from portal.senders.queries import window_is_open
from portal.visibility.limits import limit_of
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import NOT_IN_DOUBT, UNANSWERED, in_conversation_of, written_by_hand_to

DOUBLE_SUBMISSION = timedelta(minutes=1)


def obstacle_to_answering(session: Session, reply: Reply) -> str | None:
    if reply.phone_key is None:
        return _("WhatsApp did not reveal this person's number, so the portal cannot answer.")
    if refusal_of_answer(session, reply.sender, reply.phone_key, clock.now()):
        return _("Somebody with this phone asked to get no messages.")
    if not window_is_open(session, reply.sender, reply.phone_key, clock.now()):
        return _("Meta allows an answer only within 24 hours of the customer's last message. Call them instead.")
    return None


@use_case
def answer(session: Session, actor: Actor, reply: Reply, text: str) -> Send:
    """Answers the conversation up to this reply. What arrived after it has not been read, and stays on the list."""
    lock_organization(session, reply.organization_id)
    if obstacle := obstacle_to_answering(session, reply):
        raise RefusedError(obstacle)
    twin = select(Send).where(
        written_by_hand_to(reply),
        Send.text == text,
        Send.state.in_((SendState.SCHEDULED, *MAY_HAVE_GONE)),
        Send.created_at > clock.now() - DOUBLE_SUBMISSION,
    )
    if session.scalar(twin.limit(1)):
        raise RefusedError(_("This same answer was sent a moment ago."), field="text")
    send = Send(organization_id=reply.organization_id, kind=SendKind.REPLY, sender_id=reply.sender_id, text=text)
    send.phone, send.company_id = reply.phone_key, reply.company_id
    if reply.contact and reply.contact.phone_key == reply.phone_key:
        send.contact_id = reply.contact_id
    manual.queue(session, send)
    _mark(session, reply, Reply.company_id.is_not_distinct_from(reply.company_id), answer_id=send.id)
    _mark(session, reply, NOT_IN_DOUBT, needs_answer=False)  # Those for other shops, which cannot see this answer.
    audit.record(session, actor, "send.answered", send.id)
    return send


@use_case
def dismiss(session: Session, reply: Reply) -> None:
    lock_organization(session, reply.organization_id)
    _mark(session, reply, NOT_IN_DOUBT, needs_answer=False)


def _mark(session: Session, last_read: Reply, *which: ColumnElement[bool], **values: object) -> None:
    read = update(Reply).where(in_conversation_of(last_read), Reply.id <= last_read.id, UNANSWERED, *which)
    if shops := limit_of(session):  # On a number that shops share, they have not read what was for another.
        read = read.where(among(Reply.company_id, shops))
    session.execute(read.values(**values))
