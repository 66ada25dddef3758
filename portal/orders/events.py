"""What one of RB's events says of an order."""

import functools
import itertools
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.core import clock
from portal.orders import variables
from portal.orders.items import Descriptions
from portal.orders.models import Order, Prescription

MILESTONES = {EventType.SALE: "converted_at", EventType.RELEASE: "released_at", EventType.DELIVERY: "delivered_at"}
"""The events that describe an order, each with the column that keeps its time."""


@dataclass(frozen=True)
class Recipe:
    rb_id: str
    issued_on: date
    expires_on: date | None


@dataclass(frozen=True)
class OrderEvent:
    """A sale, release or delivery, with its customer already identified."""

    id: int
    rb_event_id: uuid.UUID
    type: EventType
    occurred_at: datetime
    received_at: datetime
    contact: Contact
    company_id: str
    order_id: str
    order_number: str
    total: Decimal
    issued_on: date
    items: Sequence[str]
    recipes: Sequence[Recipe]
    item_totals: Sequence[Decimal | None] = ()
    """In the order of `items`."""

    @property
    def consented_at(self) -> datetime:
        """When its consent counts from: never after its receipt, or RB's clock could make it outrank a revocation."""
        return min(self.occurred_at, self.received_at)

    @functools.cached_property
    def descriptions(self) -> Descriptions:
        return Descriptions(self.items)

    @functools.cached_property
    def data(self) -> dict[str, str]:
        return variables.of_order(
            self.type.value, self.company_id, self.order_number, self.total, self.issued_on, self.items
        )

    @property
    def lists_whole_order(self) -> bool:
        """Whether its items are all of the order's. A release may be of a part."""
        return bool(self.items) and self.type is not EventType.RELEASE

    def update_order(self, order: Order) -> None:
        news = {"number": self.order_number, "contact_id": self.contact.id, "total": self.total}
        news |= {"issued_on": self.issued_on, MILESTONES[self.type]: self.occurred_at}
        order.observe(news, self.occurred_at, self.received_at)
        order.bought_on = clock.day_of(order.converted_at) if order.converted_at else order.issued_on
        listed = [
            {"description": description, "total": None if total is None else str(total)}
            for description, total in itertools.zip_longest(self.items, self.item_totals)
        ]
        stamp = [self.occurred_at.timestamp(), self.received_at.timestamp()]
        order.observe_items(listed, stamp, self.lists_whole_order)

    def update_prescription(self, prescription: Prescription, recipe: Recipe) -> None:
        news: dict[str, object] = {
            "contact": self.contact,
            "issued_on": recipe.issued_on,
            "expires_on": recipe.expires_on,
        }
        if self.type is EventType.DELIVERY:
            news |= {"event_id": self.id, "delivered_at": self.consented_at, "data": self.data}
        prescription.observe(news, self.occurred_at, self.received_at)
