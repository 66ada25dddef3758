"""Whose a message is, and which shop's, as far as the records tell."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.core import clock, phones
from portal.core.database import among, owned
from portal.messages.models import Send
from portal.senders.models import Conversation, Sender
from portal.shops.models import Shop

LATELY = timedelta(days=30)


def phone_behind(session: Session, sender: Sender, user_id: str | None) -> str | None:
    known = owned(Conversation, sender.organization_id).where(Conversation.user_id == user_id)
    return session.scalar(known.with_only_columns(Conversation.phone_key).order_by(Conversation.id.desc()).limit(1))


def written_to_lately(session: Session, sender: Sender, phone_key: str) -> set[int]:
    """The contacts whose messages went to that phone, even if they have another by now."""
    recipients = select(Send.contact_id).where(
        Send.organization_id == sender.organization_id,
        among(Send.phone, phones.spellings([phone_key])),
        Send.started_at > clock.now() - LATELY,
    )
    return set(filter(None, session.scalars(recipients)))


def shop_that_wrote(session: Session, sender: Sender, phone_key: str) -> str | None:
    """The shop of this sender's latest message to that phone, if there was one lately."""
    latest = select(Send.company_id).where(
        Send.organization_id == sender.organization_id,
        among(Send.phone, phones.spellings([phone_key])),
        Send.sender_id == sender.id,
        Send.started_at > clock.now() - LATELY,
        Send.company_id.is_not(None),
    )
    return session.scalar(latest.order_by(Send.started_at.desc(), Send.id.desc()).limit(1))


def shop_with_number(session: Session, sender: Sender) -> str | None:
    """The one open shop whose number this is."""
    theirs = select(Shop.company_id).where(Shop.organization_id == sender.organization_id, Shop.sender_id == sender.id)
    found = session.scalars(theirs.where(Shop.archived_at.is_(None), Shop.removed_at.is_(None))).all()
    return found[0] if len(found) == 1 else None


def likeliest_author(session: Session, sender: Sender, holders: list[Contact]) -> int | None:
    """Among relatives who share a phone, the one to whom this sender wrote last."""
    ids = [contact.id for contact in holders]
    written_to = select(Send.contact_id).where(among(Send.contact_id, ids), Send.sender_id == sender.id)
    latest = written_to.where(Send.started_at.is_not(None)).order_by(Send.started_at.desc(), Send.id.desc()).limit(1)
    return (session.scalar(latest) if len(ids) > 1 else None) or next(iter(ids), None)
