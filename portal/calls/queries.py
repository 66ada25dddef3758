"""Whom to phone today: what WhatsApp did not settle. Nobody who revoked, opted out or has a filler is listed."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import TypeVar

from sqlalchemy import ColumnElement, Select, SQLColumnExpression, any_, exists, func, or_, select
from sqlalchemy.orm import Session, selectinload

from portal.calls.models import Call
from portal.calls.rules import USUAL_DAYS as USUAL_DAYS  # Released under this module's name.
from portal.contacts.ledger import consents_of
from portal.contacts.rules import Consent, Purpose
from portal.core import clock, phones
from portal.core.database import among, owned
from portal.messages.models import Run, Send
from portal.messages.queries import sends
from portal.messages.states import SendState
from portal.orders.models import Order
from portal.orders.queries import ORDER_STANDS
from portal.reasons import Reason
from portal.scores import queries as scores
from portal.scores.models import Score
from portal.scores.rules import HIGHEST_LOW

Subject = TypeVar("Subject", Order, Send, Score)
FAILURES_KEPT_FOR = timedelta(days=30)
"""Low scores too. A call that sets another day starts the count again."""
SUBJECT_COLUMNS = {Order: Call.order_id, Send: Call.send_id, Score: Call.score_id}


def is_put_off(model: type[Subject]) -> ColumnElement[bool]:
    """Whether a call keeps it off the list today. One about an order counts until the order's next release."""
    stands = Call.again_on.is_(None) | (Call.again_on > clock.day_of(clock.now()))
    since_release = [Call.created_at >= Order.released_at] if model is Order else []
    return exists().where(SUBJECT_COLUMNS[model] == model.id, stands, *since_release)


def _is_recent(
    organization_id: int, model: type[Send] | type[Score], at: SQLColumnExpression[datetime]
) -> ColumnElement[bool]:
    """Whether it happened lately, or a call has lately brought it back."""
    since = clock.now() - FAILURES_KEPT_FOR
    back = select(SUBJECT_COLUMNS[model]).where(
        Call.organization_id == organization_id, Call.again_on > clock.day_of(since)
    )
    return (at > since) | (model.id == any_(func.array(back.scalar_subquery())))


def ready_orders(organization_id: int) -> Select[Order]:
    """Orders released and not yet delivered."""
    ready = owned(Order, organization_id).where(Order.released_at.is_not(None), Order.delivered_at.is_(None))
    return ready.where(ORDER_STANDS).options(selectinload(Order.contact))


def uncollected_orders(organization_id: int, days: int, company_id: str = "") -> Select[Order]:
    """Orders that have been ready for that many days, unless somebody has called since the last release."""
    query = ready_orders(organization_id).where(
        Order.released_at <= clock.now() - timedelta(days=days),
        or_(Order.called_at.is_(None), Order.called_at < Order.released_at),
        ~is_put_off(Order),
    )
    return query.where(Order.company_id == company_id) if company_id else query


def undelivered_messages(organization_id: int, company_id: str = "") -> Select[Send]:
    return sends(organization_id, state=SendState.FAILED, company_id=company_id).where(
        _is_recent(organization_id, Send, Send.happened_at),
        Send.called_at.is_(None),
        ~is_put_off(Send),
        Send.reason != Reason.RESENT,
        Send.run.has(~Run.order.has(Order.cancelled_at.is_not(None))),
    )


def low_scores(session: Session, organization_id: int) -> Select[Score]:
    low = scores.counted(session, organization_id).where(Score.value <= HIGHEST_LOW)
    return low.where(_is_recent(organization_id, Score, Score.given_at), ~is_put_off(Score))


def calls(organization_id: int) -> Select[Call]:
    """With what a list shows of each."""
    return owned(Call, organization_id).options(*map(selectinload, (Call.contact, Call.order, Call.author)))


def latest_calls(session: Session, subjects: Collection[Order | Send | Score]) -> dict[Order | Send | Score, Call]:
    """The last call about each of those that have had one."""
    found: dict[Order | Send | Score, Call] = {}
    for model, column in SUBJECT_COLUMNS.items():
        if by_id := {each.id: each for each in subjects if isinstance(each, model)}:
            about = select(Call).where(among(column, by_id)).order_by(Call.id)
            found |= {by_id[getattr(call, column.key)]: call for call in session.scalars(about)}
    return found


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


def _may_call(subject: Order | Send | Score, consent: Consent) -> bool:
    is_offer = isinstance(subject, Send) and subject.purpose is Purpose.MARKETING
    return not (consent.is_refused or (is_offer and consent.refuses_offers))
