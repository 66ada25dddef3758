"""What a conversation's thread shows: both sides' messages in order, each with its file and its author."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session

from portal.accounts.queries import names_of
from portal.core.database import among
from portal.media.models import Media
from portal.messages.models import Send
from portal.messages.queries import shown_in_lists
from portal.whatsapp_inbound.models import PhoneMessage, Reply, Thread
from portal.whatsapp_inbound.queries import in_conversation_of, latest_sends

Message = Reply | PhoneMessage | Send
_KINDS: dict[type[Message], str] = {Reply: "reply", PhoneMessage: "phone_message", Send: "send"}


@dataclass(frozen=True)
class Line:
    kind: str
    """Names the macro that shows it."""
    message: Message
    at: datetime
    media: Media | None = None
    author: str | None = None


def _latest(thread: Thread, most: int) -> tuple[Select[Reply], Select[PhoneMessage], Select[Send]]:
    replies = select(Reply).where(in_conversation_of(thread)).order_by(Reply.id.desc())
    typed = select(PhoneMessage).where(in_conversation_of(thread, PhoneMessage)).order_by(PhoneMessage.id.desc())
    return replies.limit(most), typed.limit(most), latest_sends(thread, most)


def lines_of(session: Session, thread: Thread, most: int) -> list[Line]:
    """The last of them, the oldest first."""
    replies, typed, sends = _latest(thread, most)
    messages: list[Message] = [
        *session.scalars(sends.options(*shown_in_lists())).all()[::-1],
        *session.scalars(typed).all()[::-1],
        *session.scalars(replies).all()[::-1],
    ]
    messages = sorted(messages, key=_time_of)[-most:]
    files = select(Media).where(
        or_(
            *(
                among(getattr(Media, f"{kind}_id"), (each.id for each in messages if isinstance(each, model)))
                for model, kind in _KINDS.items()
            )
        )
    )
    media = {(kind, getattr(each, f"{kind}_id")): each for each in session.scalars(files) for kind in _KINDS.values()}
    names = names_of(session, {each.author_id for each in messages if isinstance(each, Send)})

    def line(message: Message) -> Line:
        kind, author = _KINDS[type(message)], names.get(message.author_id) if isinstance(message, Send) else None
        return Line(kind, message, _time_of(message), media.get((kind, message.id)), author)

    return list(map(line, messages))


def _time_of(message: Message) -> datetime:
    return message.happened_at if isinstance(message, Send) else message.created_at


def states_of(session: Session, thread: Thread, most: int) -> list[Any]:
    """All that can change in those lines, read without building them."""
    replies, typed, sends = _latest(thread, most)
    of_reply = select(Media.state).where(Media.reply_id == Reply.id).scalar_subquery()
    of_typed = select(Media.state).where(Media.phone_message_id == PhoneMessage.id).scalar_subquery()
    queries: list[Select[*tuple[Any, ...]]] = [
        replies.with_only_columns(Reply.id, Reply.deleted_at, Reply.doubt, Reply.needs_answer, of_reply),
        typed.with_only_columns(PhoneMessage.id, func.md5(PhoneMessage.text), PhoneMessage.deleted_at, of_typed),
        sends.with_only_columns(Send.id, Send.state, Send.reason),
    ]
    return [session.execute(each).all() for each in queries]
