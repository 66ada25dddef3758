from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.core.database import owned
from portal.core.phones import match_key
from portal.senders.models import Agent, Conversation, Sender


def senders_of(session: Session, organization_id: int) -> Sequence[Sender]:
    return session.scalars(owned(Sender, organization_id).order_by(Sender.name)).all()


def sender_named(session: Session, organization_id: int, name: str) -> Sender | None:
    return session.scalar(owned(Sender, organization_id).where(Sender.name == name))


def agents_of(session: Session, organization_id: int) -> Sequence[Agent]:
    return session.scalars(owned(Agent, organization_id).order_by(Agent.name, Agent.id)).all()


def window_is_open(session: Session, sender: Sender, phone: str, now: datetime) -> bool:
    """Whether free text would be delivered now."""
    if (window := sender.provider.window) is None:
        return True
    heard = select(Conversation).where(Conversation.sender_id == sender.id, Conversation.phone_key == match_key(phone))
    return bool(session.scalar(select(heard.where(Conversation.last_heard_at > now - window).exists())))
