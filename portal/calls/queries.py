"""Whom to phone today: what WhatsApp did not settle. Nobody who revoked, opted out or has a filler is listed."""

from datetime import timedelta
from typing import TypeVar

from sqlalchemy import Select, or_
from sqlalchemy.orm import Session, selectinload

from portal.contacts.ledger import consents_of
from portal.contacts.rules import Consent, Purpose
from portal.core import clock, phones
from portal.core.database import owned
from portal.messages.models import Run, Send
from portal.messages.queries import sends
from portal.messages.states import SendState
from portal.orders.models import Order
from portal.orders.queries import ORDER_STANDS
from portal.reasons import Reason

Subject = TypeVar("Subject", Order, Send)
USUAL_DAYS = 7
FAILURES_KEPT_FOR = timedelta(days=30)


def ready_orders(organization_id: int) -> Select[Order]:
    """Orders released and not yet delivered."""
    ready = owned(Order, organization_id).where(Order.released_at.is_not(None), Order.delivered_at.is_(None))
    return ready.where(ORDER_STANDS).options(selectinload(Order.contact))


def uncollected_orders(organization_id: int, days: int, company_id: str = "") -> Select[Order]:
    """Orders that have been ready for that many days, unless somebody has called since the last release."""
    query = ready_orders(organization_id).where(
        Order.released_at <= clock.now() - timedelta(days=days),
        or_(Order.called_at.is_(None), Order.called_at < Order.released_at),
    )
    return query.where(Order.company_id == company_id) if company_id else query


def undelivered_messages(organization_id: int, company_id: str = "") -> Select[Send]:
    return sends(organization_id, state=SendState.FAILED, company_id=company_id).where(
        Send.happened_at > clock.now() - FAILURES_KEPT_FOR,
        Send.called_at.is_(None),
        Send.reason != Reason.RESENT,
        Send.run.has(~Run.order.has(Order.cancelled_at.is_not(None))),
    )


def to_call(
    session: Session, model: type[Subject], query: Select[Subject], most: int, before: int | None
) -> list[Subject]:
    """The newest ones that may be called. Consent is judged in Python, so it reads on past those who refused."""
    found: list[Subject] = []
    while len(found) < most:
        older = query if before is None else query.where(model.id < before)
        if not (subjects := session.scalars(older.order_by(model.id.desc()).limit(most)).all()):
            break
        contacts = {each.id: each.contact for each in subjects if each.contact and _can_be_rung(each.contact.phone)}
        consents = consents_of(session, subjects[0].organization_id, set(contacts.values()))
        found += [each for each in subjects if each.id in contacts and _may_call(each, consents[contacts[each.id].id])]
        before = subjects[-1].id
    return found


def _can_be_rung(phone: str) -> bool:
    return bool(phone) and not phones.is_filler(phone)


def _may_call(subject: Order | Send, consent: Consent) -> bool:
    is_offer = isinstance(subject, Send) and subject.purpose is Purpose.MARKETING
    return not (consent.is_refused or (is_offer and consent.refuses_offers))
