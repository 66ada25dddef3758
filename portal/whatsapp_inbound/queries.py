import functools
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Protocol

from sqlalchemy import ColumnElement, Select, String, exists, func, literal_column, select, tuple_
from sqlalchemy.orm import Session, aliased, selectinload

from portal.contacts.models import Contact
from portal.core import phones
from portal.core.database import among, owned
from portal.messages.models import Send
from portal.messages.queries import sandbox_messages, shown_in_lists
from portal.messages.states import BY_STAFF
from portal.senders.models import Sender
from portal.whatsapp_inbound.models import PhoneMessage, Reply, Thread
from portal.whatsapp_inbound.rules import Doubt

CONVERSATION_LENGTH = 60
_OPEN = literal_column(f"'{Doubt.OPEN}'", String)  # Not a parameter, or a prepared plan could not use the indexes.
Line = Reply | Send


class InConversation(Protocol):
    """A message or a thread: whatever says which conversation it is of."""

    @property
    def organization_id(self) -> int: ...
    @property
    def sender_id(self) -> int: ...
    @property
    def phone_key(self) -> str | None: ...
    @property
    def user_id(self) -> str | None: ...


Table = type[Reply] | type[PhoneMessage] | type[Thread]


def is_unanswered(reply: type[Reply]) -> ColumnElement[bool]:
    """An answer that did not go leaves the customer waiting, and no answer decides a doubt."""
    return reply.needs_answer & ((reply.doubt == _OPEN) | reply.answer_id.is_(None) | reply.answer_lost)


IN_DOUBT = Reply.doubt == _OPEN
NOT_IN_DOUBT = Reply.doubt.is_distinct_from(_OPEN)
UNANSWERED = is_unanswered(Reply)


def person_of(table: Table) -> ColumnElement[str | None]:
    return func.coalesce(table.phone_key, table.user_id)


def in_one_conversation(one: Table, other: Table) -> ColumnElement[bool]:
    return (one.sender_id == other.sender_id) & (person_of(one) == person_of(other))


def in_conversation_of(reply: InConversation, table: Table = Reply) -> ColumnElement[bool]:
    same_person = (table.sender_id == reply.sender_id) & (person_of(table) == (reply.phone_key or reply.user_id))
    return (table.organization_id == reply.organization_id) & same_person


def replies(organization_id: int) -> Select[Reply]:
    return owned(Reply, organization_id).options(selectinload(Reply.contact), selectinload(Reply.sender))


def none_like(others: Select[int]) -> ColumnElement[bool]:
    """Asks row by row. Without the OFFSET, PostgreSQL might read a whole table to fill one page."""
    return ~others.offset(literal_column("0")).exists()


def unanswered(organization_id: int) -> Select[Reply]:
    """One reply for each conversation that waits: its latest in doubt, or else its latest unanswered."""
    return replies(organization_id).where(_stands_for_its_conversation())


@functools.cache
def _stands_for_its_conversation() -> ColumnElement[bool]:
    """Built once, since every page and poll counts these."""
    other = aliased(Reply)
    mine, its = (tuple_(each.doubt.is_not_distinct_from(_OPEN), each.id) for each in (Reply, other))
    return UNANSWERED & none_like(
        select(other.id).where(in_one_conversation(other, Reply), is_unanswered(other), its > mine)
    )


def awaits_answer(session: Session, reply: InConversation) -> bool:
    return session.scalar(select(Reply.id).where(in_conversation_of(reply), UNANSWERED).limit(1)) is not None


def doubts_in_conversation(session: Session, reply: InConversation) -> Sequence[Reply]:
    return _latest(session, select(Reply).where(in_conversation_of(reply), IN_DOUBT))


def conversation_of(session: Session, reply: InConversation) -> list[Line]:
    """The latest replies and sends, the oldest first. Kept for outside callers: pages use `conversations.lines`."""
    ours = latest_sends(reply, CONVERSATION_LENGTH).options(*shown_in_lists())
    lines: list[Line] = [*_latest(session, select(Reply).where(in_conversation_of(reply))), *session.scalars(ours)]
    return _in_order(lines)[-CONVERSATION_LENGTH:]


def sent_in(conversation: InConversation) -> ColumnElement[bool]:
    """A journey's message joins a conversation once it has been handed to the provider, which gives it its phone."""
    to_phone = among(Send.phone, phones.spellings(filter(None, [conversation.phone_key])))
    return (
        (Send.organization_id == conversation.organization_id) & (Send.sender_id == conversation.sender_id) & to_phone
    )


def latest_sends(conversation: InConversation, most: int) -> Select[Send]:
    # No index has this order, so PostgreSQL cannot walk all the organization's sends to find these.
    latest_first = Send.happened_at.desc().nulls_last(), Send.id.desc()
    return select(Send).where(sent_in(conversation)).order_by(*latest_first).limit(most)


def written_by_hand_to(reply: InConversation) -> ColumnElement[bool]:
    """All that is no journey's: answers, openings and tests."""
    return Send.run_id.is_(None) & sent_in(reply)


def staff_wrote_since(session: Session, conversation: InConversation, since: datetime) -> bool:
    """In the portal or on the shop's phone."""
    here = exists().where(sent_in(conversation), Send.kind.in_(BY_STAFF), Send.created_at >= since)
    there = exists().where(in_conversation_of(conversation, PhoneMessage), PhoneMessage.created_at >= since)
    return bool(session.scalar(select(here | there)))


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
