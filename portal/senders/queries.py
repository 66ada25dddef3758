from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from portal.core.database import owned
from portal.core.phones import match_key
from portal.senders.models import Agent, Conversation, Sender
from portal.senders.rules import ANSWER_WINDOW


def senders_of(session: Session, organization_id: int) -> Sequence[Sender]:
    return session.scalars(owned(Sender, organization_id).order_by(Sender.name)).all()


def sender_named(session: Session, organization_id: int, name: str) -> Sender | None:
    return session.scalar(owned(Sender, organization_id).where(Sender.name == name))


def numbers_of_account(session: Session, sender: Sender) -> Sequence[Sender]:
    """The organization's senders that share this one's business account, itself included."""
    if (setting := sender.provider.account_setting) is None:
        return [sender]
    alike = owned(Sender, sender.organization_id).where(Sender.provider == sender.provider)
    return session.scalars(
        alike.where(Sender.options[setting].astext == sender.options[setting]).order_by(Sender.id)
    ).all()


def agents_of(session: Session, organization_id: int) -> Sequence[Agent]:
    return session.scalars(owned(Agent, organization_id).order_by(Agent.name, Agent.id)).all()


def window_is_open(session: Session, sender: Sender, phone: str, now: datetime) -> bool:
    """Whether free text would be delivered now."""
    if (window := sender.provider.window) is None:
        return True
    heard = _conversation(sender, phone).where(Conversation.last_heard_at > now - window)
    return bool(session.scalar(select(heard.exists())))


def last_heard_at(session: Session, sender: Sender, phone: str) -> datetime | None:
    return session.scalar(_conversation(sender, phone).with_only_columns(Conversation.last_heard_at))


def has_asked_since(session: Session, sender: Sender, phone: str, since: datetime, now: datetime) -> bool:
    """Whether the phone wrote something to answer after that moment, and recently enough to be answered."""
    since = max(since, now - (sender.provider.window or ANSWER_WINDOW))
    return bool(session.scalar(select(_conversation(sender, phone).where(Conversation.last_asked_at > since).exists())))


def _conversation(sender: Sender, phone: str) -> Select[Conversation]:
    return select(Conversation).where(Conversation.sender_id == sender.id, Conversation.phone_key == match_key(phone))
