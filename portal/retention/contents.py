"""The four kinds of record that hold what was said, and how each is emptied of it. Erasure empties sends here too."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Select, SQLColumnExpression, delete, func, select, text, update
from sqlalchemy.orm import Session

from portal.core.i18n import lazy
from portal.media.models import Media
from portal.messages import models as messages
from portal.messages.models import Send, SendAttempt
from portal.rb_events import models as events
from portal.rb_events.models import Event
from portal.whatsapp_inbound import models as inbound
from portal.whatsapp_inbound.models import PhoneMessage, Reply


def empty_sends(session: Session, which: ColumnElement[bool], **more: object) -> None:
    """Leaves each its state, reason and times. `more` sets other columns in the same statement."""
    ids = select(Send.id).where(which)
    # With no token, neither a call, a model nor a receipt can write back. Meta's message ids encode the phone.
    attempts = update(SendAttempt).where(SendAttempt.send_id.in_(ids))
    session.execute(attempts.values(token=None, provider_message_id=None, detail=None))
    session.execute(delete(Media).where(Media.send_id.in_(ids)))
    said = ("text", "template", "picture", "buttons", "ai_text")
    emptied = dict.fromkeys((*said, "detail", "attempt_id", "provider_message_id"))
    session.execute(update(Send).where(which).values(emptied | more).execution_options(synchronize_session=False))


def _empty_old_sends(session: Session, which: ColumnElement[bool], now: datetime) -> None:
    empty_sends(session, which, emptied_at=now, text_hash=func.sha256(func.convert_to(Send.text, "UTF8")))


def _empty_events(session: Session, which: ColumnElement[bool], now: datetime) -> None:
    session.execute(update(Event).where(which).values(body=b"", search_keys=None, emptied_at=now))


def _empty_lines(
    model: type[Reply | PhoneMessage],
    of_file: SQLColumnExpression[int | None],
    session: Session,
    which: ColumnElement[bool],
    now: datetime,
) -> None:
    session.execute(delete(Media).where(of_file.in_(select(model.id).where(which))))
    session.execute(update(model).where(which).values(text="", emptied_at=now))


def _size_of_file(is_its: ColumnElement[bool]) -> ColumnElement[Any]:
    return func.coalesce(select(Media.size).where(is_its).scalar_subquery(), 0)


@dataclass(frozen=True)
class Contents:
    label: str
    model: type[Event | Send | Reply | PhoneMessage]
    time: SQLColumnExpression[datetime]
    """What its age counts from."""
    may_be_emptied: str
    """The predicate of a partial index, which a row leaves when it is emptied and does not enter while it is needed."""
    size: ColumnElement[Any]
    """In bytes, of the part that may be large."""
    empty: Callable[[Session, ColumnElement[bool], datetime], None]

    @property
    def table(self) -> str:
        return self.model.__tablename__

    def older_than(self, organization_id: int, cutoff: datetime) -> Select[int]:
        ours = self.model.organization_id == organization_id
        return select(self.model.id).where(ours, self.time < cutoff, text(self.may_be_emptied))


EVENTS = Contents(
    lazy("Bodies of RB's events"),
    Event,
    Event.received_at,
    events.MAY_BE_EMPTIED,
    func.octet_length(Event.body),
    _empty_events,
)
ALL = (
    EVENTS,
    Contents(
        lazy("Texts of messages"),
        Send,
        Send.happened_at,
        messages.MAY_BE_EMPTIED,
        _size_of_file(Media.send_id == Send.id),
        _empty_old_sends,
    ),
    Contents(
        lazy("Customers' replies"),
        Reply,
        Reply.created_at,
        inbound.REPLY_MAY_BE_EMPTIED,
        _size_of_file(Media.reply_id == Reply.id),
        partial(_empty_lines, Reply, Media.reply_id),
    ),
    Contents(
        lazy("Messages written on the shop's phone"),
        PhoneMessage,
        PhoneMessage.created_at,
        inbound.HAS_CONTENT,
        _size_of_file(Media.phone_message_id == PhoneMessage.id),
        partial(_empty_lines, PhoneMessage, Media.phone_message_id),
    ),
)
