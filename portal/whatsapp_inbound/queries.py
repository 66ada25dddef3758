from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, selectinload

from portal.contacts.models import Contact
from portal.core import phones
from portal.core.database import owned
from portal.messages.models import Send
from portal.messages.queries import sandbox_messages, sends
from portal.messages.states import SendState
from portal.senders.models import Sender
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.rules import Doubt

CONVERSATION_LENGTH = 60
_LOST = (SendState.FAILED, SendState.CANCELLED, SendState.EXPIRED)
IN_DOUBT = Reply.doubt == Doubt.OPEN
NOT_IN_DOUBT = Reply.doubt.is_distinct_from(Doubt.OPEN)
UNANSWERED = Reply.needs_answer & (IN_DOUBT | ~exists().where(Send.id == Reply.answer_id, Send.state.not_in(_LOST)))
"""An answer that did not go leaves the customer waiting, and no answer decides a doubt."""

Line = Reply | Send


def replies(organization_id: int) -> Select[Reply]:
    return owned(Reply, organization_id).options(selectinload(Reply.contact), selectinload(Reply.sender))


def unanswered(organization_id: int) -> Select[Reply]:
    """One reply for each conversation that waits: its latest in doubt, or else its latest unanswered."""
    shown = func.coalesce(func.max(Reply.id).filter(IN_DOUBT), func.max(Reply.id))
    latest = select(shown).where(Reply.organization_id == organization_id, UNANSWERED)
    latest = latest.group_by(Reply.sender_id, func.coalesce(Reply.phone_key, Reply.user_id))
    return replies(organization_id).where(Reply.id.in_(latest))


def in_conversation_of(reply: Reply) -> ColumnElement[bool]:
    hidden = Reply.phone_key.is_(None) & (Reply.user_id == reply.user_id)
    same_person = Reply.phone_key == reply.phone_key if reply.phone_key else hidden
    return (Reply.organization_id == reply.organization_id) & (Reply.sender_id == reply.sender_id) & same_person


def awaits_answer(session: Session, reply: Reply) -> bool:
    return session.scalar(select(Reply.id).where(in_conversation_of(reply), UNANSWERED).limit(1)) is not None


def doubts_in_conversation(session: Session, reply: Reply) -> Sequence[Reply]:
    return _latest(session, select(Reply).where(in_conversation_of(reply), IN_DOUBT))


def conversation_of(session: Session, reply: Reply) -> list[Line]:
    """Both sides, the oldest first. A journey's message joins it once it has been handed to the provider."""
    lines: list[Line] = [*_latest(session, select(Reply).where(in_conversation_of(reply)))]
    if reply.phone_key:
        holders = select(Contact.id).where(
            Contact.organization_id == reply.organization_id, Contact.phone_key == reply.phone_key
        )
        ours = sends(reply.organization_id).where(Send.sender_id == reply.sender_id, Send.phone.is_not(None))
        for kind in (Send.run_id.is_not(None) & Send.contact_id.in_(holders), written_by_hand_to(reply)):
            latest = session.scalars(ours.where(kind).order_by(Send.id.desc()).limit(CONVERSATION_LENGTH))
            lines += (send for send in latest if phones.match_key(send.phone or "") == reply.phone_key)
    return _in_order(lines)[-CONVERSATION_LENGTH:]


def written_by_hand_to(reply: Reply) -> ColumnElement[bool]:
    """Answers and tests. The last eight digits are the same with and without the ninth."""
    key = reply.phone_key or ""
    return Send.run_id.is_(None) & (Send.sender_id == reply.sender_id) & Send.phone.like(f"{key[:5]}%{key[-8:]}")


def sandbox_conversations(session: Session, sender: Sender) -> list[list[Line]]:
    """The most recently active first."""
    lines: list[Line] = [
        *sandbox_messages(session, sender.organization_id, sender.id, CONVERSATION_LENGTH),
        *_latest(session, replies(sender.organization_id).where(Reply.sender_id == sender.id)),
    ]
    conversations: dict[str | None, list[Line]] = {}
    for line in reversed(_in_order(lines)):
        phone_key = line.phone_key if isinstance(line, Reply) else phones.match_key(line.phone or "")
        conversations.setdefault(phone_key, []).insert(0, line)
    return list(conversations.values())


def replies_of(session: Session, contact: Contact, most: int) -> Sequence[Reply]:
    """The replies from the contact's phone. Nobody knows which relative wrote, so each of them shows it."""
    from_phone = (Reply.phone_key == contact.phone_key) & ~Reply.simulated
    return _latest(session, replies(contact.organization_id).where((Reply.contact_id == contact.id) | from_phone), most)


def _latest(session: Session, query: Select[Reply], most: int = CONVERSATION_LENGTH) -> Sequence[Reply]:
    return session.scalars(query.order_by(Reply.id.desc()).limit(most)).all()


def _in_order(lines: Iterable[Line]) -> list[Line]:
    def place(line: Line) -> tuple[datetime, int]:
        return line.created_at if isinstance(line, Reply) else line.happened_at, line.id

    return sorted(lines, key=place)
