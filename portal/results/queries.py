"""What followed each automation's messages. Following is all that is known: nothing here shows a cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, SQLColumnExpression, exists, func, select
from sqlalchemy.orm import Session

from portal.contacts.models import ConsentEntry
from portal.contacts.rules import REFUSALS, Source
from portal.core.clock import Period
from portal.core.database import during
from portal.messages.models import Run, Send
from portal.messages.states import WENT, SendState
from portal.orders.models import Order
from portal.whatsapp_inbound.models import Reply

K = TypeVar("K")
USUAL_DAYS = 30


@dataclass
class Result:
    messages: int = 0
    read: int = 0
    reached: int = 0
    """People, as are the next two."""
    replied: int = 0
    opted_out: int = 0
    purchases: int = 0
    revenue: Decimal = Decimal(0)


def results_of(session: Session, organization_id: int, period: Period, company_id: str, days: int) -> dict[int, Result]:
    """Each automation's results, for the messages that went in the period and the `days` after each."""
    of_shop = [Send.company_id == company_id] if company_id else []
    return _results_by(session, Run.automation_id, [*_went(organization_id, period), *of_shop], days)


def results_by_shop(session: Session, organization_id: int, period: Period, days: int) -> dict[str | None, Result]:
    """The same for each shop's messages, of all automations together."""
    return _results_by(session, Send.company_id, _went(organization_id, period), days)


def _went(organization_id: int, period: Period) -> list[ColumnElement[bool]]:
    return [Send.organization_id == organization_id, Send.state.in_(WENT), during(Send.happened_at, period)]


def _results_by(
    session: Session, key: SQLColumnExpression[K], went: Sequence[ColumnElement[bool]], days: int
) -> dict[K, Result]:

    def follows(instant: SQLColumnExpression[Any]) -> ColumnElement[bool]:
        return (instant > Send.started_at) & (instant <= Send.started_at + timedelta(days=days))

    replied = exists().where(Reply.contact_id == Send.contact_id, follows(Reply.written_at))
    opted_out = exists().where(
        ConsentEntry.contact_id == Send.contact_id,
        ConsentEntry.kind.in_(REFUSALS) & (ConsentEntry.source == Source.CUSTOMER),
        ConsentEntry.by_merge.is_(None),
        follows(ConsentEntry.observed_at),
    )
    people = func.count(Send.contact_id.distinct())
    reach = select(
        key,
        func.count(),
        func.count().filter(Send.state == SendState.READ),
        people,
        people.filter(replied),
        people.filter(opted_out),
    )
    results = {
        row[0]: Result(*row[1:])
        for row in session.execute(reach.select_from(Send).join(Send.run).where(*went).group_by(key))
    }

    another_order = (Order.contact_id == Send.contact_id) & Order.id.is_distinct_from(Run.order_id)
    orders = (
        select(key.label("key"), Order.id, Order.total)
        .select_from(Send)
        .join(Send.run)
        .join(Order, another_order)
        .where(*went, follows(Order.converted_at), Order.cancelled_at.is_(None))
        .distinct()
        .subquery()
    )
    for its_key, count, total in session.execute(
        select(orders.c.key, func.count(), func.sum(orders.c.total)).group_by(orders.c.key)
    ):
        result = results.setdefault(its_key, Result())
        result.purchases, result.revenue = count, total or Decimal(0)  # An imported one may have no amount.
    return results
