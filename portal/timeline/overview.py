"""What the counter needs to know of one contact: the head of each list, and how long the list is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Select, func
from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import count_rows
from portal.orders import history
from portal.orders.models import Order, Prescription
from portal.timeline.queries import Moment, next_messages

R = TypeVar("R")
SHOWN = 5
OPEN_ORDERS_SHOWN = 10


@dataclass(frozen=True)
class Excerpt(Generic[R]):
    rows: Sequence[R]
    count: int

    @property
    def left_out(self) -> int:
        return self.count - len(self.rows)


@dataclass(frozen=True)
class Overview:
    open_orders: Excerpt[Order]
    purchases: Excerpt[Order]
    spent: Decimal | None
    """Absent unless every purchase has its total."""
    prescriptions: Excerpt[Prescription]
    next_messages: list[Moment]
    today: date


def overview_of(session: Session, contact: Contact) -> Overview:
    purchases, latest = history.purchases(contact), (Order.bought_on.desc(), Order.id.desc())
    spent, is_known = session.execute(
        purchases.with_only_columns(func.sum(Order.total), func.bool_and(Order.total.is_not(None)))
    ).one()
    last_day = func.coalesce(Prescription.expires_on, Prescription.issued_on)
    return Overview(
        _excerpt(session, history.open_orders(contact), OPEN_ORDERS_SHOWN, Order.released_at.is_(None), *latest),
        _excerpt(session, purchases, SHOWN, *latest),
        spent if is_known else None,
        _excerpt(session, history.prescriptions(contact), SHOWN, last_day.desc(), Prescription.id.desc()),
        next_messages(session, contact, SHOWN),
        clock.day_of(clock.now()),
    )


def _excerpt(session: Session, query: Select[R], most: int, *order: ColumnElement[Any]) -> Excerpt[R]:
    rows = session.scalars(query.order_by(*order).limit(most)).all()
    return Excerpt(rows, len(rows) if len(rows) < most else count_rows(session, query))
