"""Keeps each conversation on the lists of the shops that take part in it. Hold the lock."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.senders.models import Sender
from portal.whatsapp_inbound.models import Thread
from portal.whatsapp_inbound.queries import InConversation, in_conversation_of


def threads_of(session: Session, conversation: InConversation) -> Sequence[Thread]:
    """The latest first."""
    theirs = select(Thread).where(in_conversation_of(conversation, Thread))
    return session.scalars(theirs.order_by(Thread.last_at.desc(), Thread.id.desc())).all()


def note_message(
    session: Session, conversation: InConversation, company_id: str | None, at: datetime, *, reopens: bool
) -> Thread:
    """Brings the shop's thread to the top. A new one goes to whoever has the conversation, if the shop is theirs."""
    threads = threads_of(session, conversation)
    if (thread := next((each for each in threads if each.company_id == company_id), None)) is None:
        thread = Thread(organization_id=conversation.organization_id, sender_id=conversation.sender_id, last_at=at)
        thread.company_id, thread.phone_key = company_id, conversation.phone_key
        thread.user_id = None if conversation.phone_key else conversation.user_id
        if threads and (assignee := threads[0].assignee) and assignee.actor.sees([company_id or ""]):
            thread.assignee_id = assignee.id
        session.add(thread)
    thread.last_at = max(thread.last_at, at)
    if reopens:
        thread.closed_at = None
    return thread


def rename_hidden(session: Session, sender: Sender, hidden_id: str | None, **known_as: str) -> None:
    """Gives a hidden number's threads its `phone_key` or its new `user_id`. One that has a twin there joins it."""
    owner = {"organization_id": sender.organization_id, "sender_id": sender.id}
    for hidden in threads_of(session, Thread(**owner, user_id=hidden_id)):
        others = threads_of(session, Thread(**owner, **known_as))
        if twin := next((each for each in others if each.company_id == hidden.company_id and each is not hidden), None):
            twin.last_at, twin.assignee_id = max(twin.last_at, hidden.last_at), twin.assignee_id or hidden.assignee_id
            session.delete(hidden)
        else:
            hidden.phone_key, hidden.user_id = known_as.get("phone_key"), known_as.get("user_id")
