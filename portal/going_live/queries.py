from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from portal.audit.models import AuditEntry
from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.core.database import Instant, owned
from portal.messages.models import Send
from portal.messages.states import WENT, SendKind, SendState
from portal.providers.registry import PROVIDERS
from portal.senders.models import Sender
from portal.senders.queries import senders_of
from portal.senders.rules import NUMBER_REPLACED
from portal.shops.models import Shop
from portal.shops.queries import shops_by_id

SET_UP_WITHIN = timedelta(days=1)


@dataclass(frozen=True)
class SandboxInUse:
    sender: Sender
    shops: list[Shop]
    """The open shops whose number it is."""


def sandboxes_in_use(session: Session, target: Sender) -> list[SandboxInUse]:
    """The organization's other sandboxes that have a shop, an automation or a contact."""
    shops = [each for each in shops_by_id(session, target.organization_id).values() if not each.archived_at]
    sandboxes = [
        SandboxInUse(each, [shop for shop in shops if shop.sender_id == each.id])
        for each in senders_of(session, target.organization_id)
        if each.is_sandbox and each is not target
    ]
    return [each for each in sandboxes if each.shops or _is_used(session, each.sender)]


def _is_used(session: Session, sender: Sender) -> bool:
    automation = exists().where(Automation.sender_id == sender.id, Automation.archived_at.is_(None))
    contact = exists().where(
        Contact.organization_id == sender.organization_id, Contact.sender_id == sender.id, Contact.erased_at.is_(None)
    )
    return bool(session.scalar(select(automation | contact)))


def is_being_set_up(now: Instant) -> ColumnElement[bool]:
    """Whether a sender is a new real number on which nothing depends yet, so that what it lacks is no incident."""
    its = exists().where(Send.sender_id == Sender.id).correlate(Sender)
    has_sent = its.where(Send.started_at.is_not(None))
    is_awaited = its.where(Send.state == SendState.SCHEDULED, Send.run_id.is_not(None))
    is_real = Sender.provider.in_([each for each in PROVIDERS if each.delivers])
    return is_real & (Sender.created_at > now - SET_UP_WITHIN) & ~has_sent & ~is_awaited


def last_changed_at(session: Session, sender: Sender) -> datetime | None:
    return _last_entry_at(session, sender, "sender.changed")


def _last_entry_at(session: Session, sender: Sender, action: str) -> datetime | None:
    entries = select(func.max(AuditEntry.created_at)).where(
        AuditEntry.organization_id == sender.organization_id,
        AuditEntry.action == action,
        AuditEntry.target_id == sender.id,
    )
    return session.scalar(entries)


def _of_present_number(session: Session, sender: Sender) -> ColumnElement[bool]:
    """The sender's sends, less those that were over before it was given another number, account or instance."""
    its = (Send.organization_id == sender.organization_id) & (Send.sender_id == sender.id)
    if (replaced_at := _last_entry_at(session, sender, NUMBER_REPLACED)) is None:
        return its
    is_later = func.coalesce(Send.started_at, Send.created_at) >= replaced_at
    return its & (is_later | (Send.state == SendState.SCHEDULED))


def last_went_at(session: Session, sender: Sender) -> datetime | None:
    return _last_start(session, sender, Send.state.in_(WENT))


def last_arrived_at(session: Session, sender: Sender) -> datetime | None:
    """When the latest message that a receipt calls delivered or read was handed over."""
    return _last_start(session, sender, Send.state.in_((SendState.DELIVERED, SendState.READ)))


def has_written_to_customers(session: Session, sender: Sender) -> bool:
    return _last_start(session, sender, Send.state.in_(WENT) & Send.run_id.is_not(None)) is not None


def _last_start(session: Session, sender: Sender, which: ColumnElement[bool]) -> datetime | None:
    return session.scalar(select(func.max(Send.started_at)).where(_of_present_number(session, sender), which))


def last_test(session: Session, sender: Sender) -> Send | None:
    tests = owned(Send, sender.organization_id).where(
        Send.run_id.is_(None), Send.kind == SendKind.TEST, _of_present_number(session, sender)
    )
    return session.scalar(tests.order_by(Send.created_at.desc(), Send.id.desc()).limit(1))
