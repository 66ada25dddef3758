"""Keeps orders and their prescriptions as RB last described them, whatever the order of its events."""

from collections.abc import Iterable

from sqlalchemy import Select
from sqlalchemy.orm import Session, undefer

from portal.core import bulk
from portal.core.database import among, built_once, owned
from portal.orders.events import OrderEvent, Recipe
from portal.orders.models import Order, Prescription


@built_once
def _orders(organization_id: int, access_version: int, rb_ids: list[str]) -> Select[Order]:
    query = owned(Order, organization_id).where(Order.access_version == access_version, among(Order.rb_id, rb_ids))
    return query.options(undefer(Order.items))


@built_once
def _prescriptions(organization_id: int, order_ids: list[int | None]) -> Select[Prescription]:
    return owned(Prescription, organization_id).where(among(Prescription.order_id, order_ids))


class OrderBook:
    """The orders of a batch of events. Use it under the organization's lock."""

    def __init__(self, session: Session, organization_id: int, access_version: int, rb_ids: Iterable[str]) -> None:
        self._session, self._organization_id, self._access_version = session, organization_id, access_version
        orders = session.scalars(*_orders(organization_id, access_version, list(rb_ids)))
        self._orders = {(order.company_id, order.rb_id): order for order in orders}
        by_id: dict[int | None, Order] = {order.id: order for order in self._orders.values()}
        stored = session.scalars(*_prescriptions(organization_id, list(by_id))).all() if by_id else ()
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
        """Stores the changes. Call it once, last: the session never hears of a later change to a new record."""
        for known in (self._orders.values(), self._prescriptions.values()):
            bulk.insert_records(self._session, [record for record in known if record.id is None])
        self._session.flush()

    def _record_recipe(self, order: Order, recipe: Recipe, event: OrderEvent) -> Prescription:
        if (prescription := self._prescriptions.get((order, recipe.rb_id))) is None:
            prescription = Prescription(organization_id=self._organization_id, order=order, rb_id=recipe.rb_id)
            self._prescriptions[order, recipe.rb_id] = prescription
        event.update_prescription(prescription, recipe)
        return prescription
