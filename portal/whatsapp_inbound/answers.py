"""What staff do about a reply: answer it, or say that it needs no answer."""

from datetime import timedelta

from sqlalchemy import Update, select, update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys.judging import refusal_of_answer
from portal.journeys.services import manual
from portal.media import service as media
from portal.media.rules import File
from portal.messages.models import Send
from portal.messages.states import LOST, SendKind
from portal.senders.queries import window_is_open
from portal.whatsapp_inbound import read_marks, threads
from portal.whatsapp_inbound.models import Reply, Thread
from portal.whatsapp_inbound.queries import NOT_IN_DOUBT, UNANSWERED, InConversation, written_by_hand_to

DOUBLE_SUBMISSION = timedelta(minutes=1)


def obstacle_to_answering(session: Session, reply: Reply | Thread) -> str | None:
    if reply.phone_key is None:
        return _("WhatsApp did not reveal this person's number, so the portal cannot answer.")
    if refusal_of_answer(session, reply.sender, reply.phone_key, clock.now()):
        return _("Somebody with this phone asked to get no messages.")
    if not window_is_open(session, reply.sender, reply.phone_key, clock.now()):
        return _("Meta delivers free text only within 24 hours of the customer's last message. Use a template.")
    return None


@use_case
def answer(session: Session, actor: Actor, reply: Reply, text: str) -> Send:
    """Answers the conversation up to this reply. What arrived after it has not been read, and stays on the list."""
    lock_organization(session, reply.organization_id)
    if obstacle := obstacle_to_answering(session, reply):
        raise RefusedError(obstacle)
    send = Send(kind=SendKind.REPLY, text=text, company_id=reply.company_id, contact_id=reply.present_author_id)
    queue(session, actor, reply, send, reply.id)
    return send


def queue(
    session: Session,
    actor: Actor,
    conversation: InConversation,
    send: Send,
    last_read_id: int,
    file: File | None = None,
) -> Thread:
    """Queues staff's message as the answer to what they have read. A conversation that nobody has becomes theirs.

    Hold the lock.
    """
    twin = select(Send).where(
        written_by_hand_to(conversation),
        Send.text == send.text,
        Send.state.not_in(LOST),
        Send.created_at > clock.now() - DOUBLE_SUBMISSION,
    )
    question = select(Reply).where(read_marks.seen_up_to(session, conversation, last_read_id), UNANSWERED, NOT_IN_DOUBT)
    if file is None and session.scalar(select(twin.exists() & ~question.exists())):
        raise RefusedError(_("This same answer was sent a moment ago."), field="text")
    send.organization_id, send.sender_id = conversation.organization_id, conversation.sender_id
    send.phone, send.author_id = conversation.phone_key, actor.affiliation_id
    manual.queue(session, send)
    if file:
        media.attach(session, send, file)
    read_marks.note_read(session, conversation, last_read_id)
    session.execute(_waiting(session, conversation, last_read_id).values(answer_id=send.id, answer_lost=False))
    audit.record(session, actor, "send.answered" if send.kind is SendKind.REPLY else "send.opened", send.id)
    thread = threads.note_message(session, conversation, send.company_id, clock.now(), reopens=True)
    thread.assignee_id = thread.assignee_id or actor.affiliation_id
    return thread


@use_case
def dismiss(session: Session, reply: Reply) -> None:
    dismiss_up_to(session, reply, reply.id)


@use_case
def dismiss_up_to(session: Session, conversation: InConversation, last_read_id: int) -> None:
    read_marks.note_read(session, conversation, last_read_id)  # Takes the lock.
    session.execute(_waiting(session, conversation, last_read_id).where(NOT_IN_DOUBT).values(needs_answer=False))


def _waiting(session: Session, conversation: InConversation, last_read_id: int) -> Update:
    return update(Reply).where(read_marks.seen_up_to(session, conversation, last_read_id), UNANSWERED)
