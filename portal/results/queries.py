"""What followed each automation's messages, with an order counted for every one that it followed.

This is kept for outside callers. The pages ask `questions.Results`, which credits an order once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from sqlalchemy import ColumnElement, SQLColumnExpression, func, select
from sqlalchemy.orm import Session

from portal.core.clock import Period
from portal.core.database import during
from portal.messages.models import Run, Send
from portal.messages.states import WENT, SendState
from portal.orders.models import Order
from portal.results.selection import is_new_purchase
from portal.whatsapp_inbound.responses import opted_out, replied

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
    people = func.count(Send.contact_id.distinct())
    reach = select(
        key,
        func.count(),
        func.count().filter(Send.state == SendState.READ),
        people,
        people.filter(replied(days)),
        people.filter(opted_out(days)),
    )
    results = {
        row[0]: Result(*row[1:])
        for row in session.execute(reach.select_from(Send).join(Send.run).where(*went).group_by(key))
    }

    orders = (
        select(key.label("key"), Order.id, Order.total)
        .select_from(Send)
        .join(Send.run)
        .join(Order, Order.contact_id == Send.contact_id)
        .where(*went, is_new_purchase(Run.order_id, Send.started_at, days))
        .distinct()
        .subquery()
    )
    for its_key, count, total in session.execute(
        select(orders.c.key, func.count(), func.sum(orders.c.total)).group_by(orders.c.key)
    ):
        result = results.setdefault(its_key, Result())
        result.purchases, result.revenue = count, total or Decimal(0)  # An imported one may have no amount.
    return results
