"""Records that staff have read a conversation, and tells the provider, which shows the customer blue ticks."""

import logging
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, select, true, update
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import among, lock_organization, use_case
from portal.core.queue import Job, wake_after_commit
from portal.providers.events import Content
from portal.providers.whatsapp import ProviderError
from portal.senders.models import Sender
from portal.visibility.limits import limit_of
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import InConversation, in_conversation_of
from portal.whatsapp_inbound.rules import PREFERENCES

log = logging.getLogger(__name__)
MARKED_WITHIN = timedelta(days=30)
"""Meta's limit."""
AT_ONCE = 100


class _Marks(NamedTuple):
    sender: Sender
    phone: str | None
    message_ids: list[str]


def seen_up_to(session: Session, conversation: InConversation, reply_id: int) -> ColumnElement[bool]:
    """The replies that a page ending in that one showed. On a shared number, it showed none for another shop."""
    in_own_shops = among(Reply.company_id, shops) if (shops := limit_of(session)) else true()
    return in_conversation_of(conversation) & (Reply.id <= reply_id) & in_own_shops


@use_case
def note_read(session: Session, conversation: InConversation, reply_id: int) -> None:
    lock_organization(session, conversation.organization_id)
    now = clock.now()
    is_message = Reply.content.not_in([*PREFERENCES, Content.NUMBER_CHANGED]) & Reply.edit_of.is_(None)
    can_be_marked = is_message & ~Reply.simulated & (Reply.written_at > now - MARKED_WITHIN)
    unread = update(Reply).where(seen_up_to(session, conversation, reply_id), Reply.read_at.is_(None))
    session.execute(unread.values(read_at=now, awaits_read_mark=can_be_marked))
    wake_after_commit(session, Job.MARK_READ)


def due() -> Select[Reply]:
    return select(Reply).where(Reply.awaits_read_mark)


def report_next(session: Session) -> bool:
    """Returns whether there was a conversation to mark. A failure costs only the ticks, and is not tried again."""
    if (marks := _take(session)) is None:
        return False
    try:
        marks.sender.provider.mark_read(marks.sender.provider_settings(), marks.phone, marks.message_ids)
    except ProviderError as error:
        log.info("A conversation could not be marked as read: %s", error.fault)
    return True


@use_case
def _take(session: Session) -> _Marks | None:
    oldest = due().order_by(Reply.id).with_for_update(skip_locked=True)
    if (first := session.scalar(oldest.limit(1))) is None:
        return None
    replies = session.scalars(oldest.where(in_conversation_of(first)).limit(AT_ONCE)).all()
    for each in replies:
        each.awaits_read_mark = False
    ids = [each.provider_message_id for each in sorted(replies, key=lambda each: each.written_at)]
    return _Marks(first.sender, replies[-1].spelling or first.phone_key, ids)
