"""What one of RB's events says of an order."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from portal.automations.rules import Trigger
from portal.contacts.models import Contact
from portal.orders import variables
from portal.orders.models import Order, Prescription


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
    trigger: Trigger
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

    @property
    def consented_at(self) -> datetime:
        """A clock that runs ahead at RB must not make a consent outrank a later revocation."""
        return min(self.occurred_at, self.received_at)

    @property
    def data(self) -> dict[str, str]:
        return variables.of_order(
            self.trigger.value, self.company_id, self.order_number, self.total, self.issued_on, self.items
        )

    def run_identity(self, order: Order) -> str:
        """An order is sold and delivered once, but may be released in parts."""
        return f"order:{order.id}" + (f":release:{self.rb_event_id}" if self.trigger is Trigger.RELEASE else "")

    def update_order(self, order: Order) -> None:
        milestone = {Trigger.SALE: "converted_at", Trigger.RELEASE: "released_at", Trigger.DELIVERY: "delivered_at"}
        news = {"number": self.order_number, "contact_id": self.contact.id, "total": self.total}
        order.observe(news | {milestone[self.trigger]: self.occurred_at}, self.occurred_at, self.received_at)

    def update_prescription(self, prescription: Prescription, recipe: Recipe) -> None:
        news: dict[str, object] = {
            "contact": self.contact,
            "issued_on": recipe.issued_on,
            "expires_on": recipe.expires_on,
        }
        if self.trigger is Trigger.DELIVERY:
            news |= {"event_id": self.id, "delivered_at": self.consented_at, "data": self.data}
        prescription.observe(news, self.occurred_at, self.received_at)
