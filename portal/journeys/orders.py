"""Keeps orders and their prescriptions as RB last described them, whatever the order of its events."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from sqlalchemy.orm import Session

from portal.automations import variables
from portal.automations.rules import Trigger
from portal.contacts.models import Contact
from portal.core import bulk
from portal.core.database import among, owned
from portal.journeys.models import Order, Prescription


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


class OrderBook:
    """The orders of a batch of events. Use it under the organization's lock."""

    def __init__(self, session: Session, organization_id: int, access_version: int, rb_ids: Iterable[str]) -> None:
        self._session, self._organization_id, self._access_version = session, organization_id, access_version
        query = owned(Order, organization_id).where(Order.access_version == access_version, among(Order.rb_id, rb_ids))
        self._orders = {(order.company_id, order.rb_id): order for order in session.scalars(query)}
        by_id = {order.id: order for order in self._orders.values()}
        stored = session.scalars(owned(Prescription, organization_id).where(among(Prescription.order_id, by_id)))
        self._prescriptions = {(by_id[each.order_id], each.rb_id): each for each in stored}

    def order(self, company_id: str, rb_id: str, number: str) -> Order:
        if (order := self._orders.get((company_id, rb_id))) is None:
            scope = {"organization_id": self._organization_id, "access_version": self._access_version}
            order = Order(**scope, company_id=company_id, rb_id=rb_id, number=number, observed={})
            self._orders[company_id, rb_id] = order
        return order

    def record(self, event: OrderEvent) -> tuple[Order, list[Prescription]]:
        order = self.order(event.company_id, event.order_id, event.order_number)
        event.update_order(order)
        prescriptions = [self._record_recipe(order, recipe, event) for recipe in event.recipes]
        return order, list(dict.fromkeys(prescriptions))

    def store(self) -> None:
        """Once, after the last change: the session never hears of a later one to a new order or prescription."""
        for known in (self._orders.values(), self._prescriptions.values()):
            bulk.insert_records(self._session, [record for record in known if record.id is None])
        self._session.flush()

    def _record_recipe(self, order: Order, recipe: Recipe, event: OrderEvent) -> Prescription:
        if (prescription := self._prescriptions.get((order, recipe.rb_id))) is None:
            prescription = Prescription(organization_id=self._organization_id, order=order, rb_id=recipe.rb_id)
            self._prescriptions[order, recipe.rb_id] = prescription
        event.update_prescription(prescription, recipe)
        return prescription
