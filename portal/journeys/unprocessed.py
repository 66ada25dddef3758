"""Finds the acknowledged events that are not processed yet and could stop a run, so that its sends wait for them."""

import functools
from collections.abc import Collection

from sqlalchemy import Text, column, select, table

from portal.automations.models import Step
from portal.conditions.rules import given
from portal.connections.rules import EventType
from portal.contacts.models import Link
from portal.core.database import among
from portal.journeys.facts import Facts
from portal.messages.models import Run

# By name, since `rb_events` stands above the engine.
_EVENTS = table(
    "events",
    column("organization_id"),
    column("state", Text),
    column("type", Text),
    column("company_id", Text),
    column("order_number", Text),
    column("customer_id", Text),
)
UNPROCESSED_STATES = ("pending", "processing", "blocked")


class PendingEvents:
    """For one batch of runs. Each kind of question costs one query, and only if it is asked."""

    def __init__(self, facts: Facts, runs: Collection[Run]) -> None:
        self._facts, self._runs = facts, runs
        self._unprocessed = (_EVENTS.c.organization_id == facts.organization_id) & _EVENTS.c.state.in_(
            UNPROCESSED_STATES
        )

    def could_stop(self, run: Run, step: Step | None = None) -> bool:
        """Whether such an event waits: a delivery for reminders; any, for a date or an order that it may change."""
        automation, order = run.automation, run.order
        asked = [condition for condition, _value in given(step.conditions if step else None)]
        if any(each.needs_order or each.reads_orders for each in asked) and run.contact_id in self._contacts:
            return True
        if order is None or order.is_imported:
            return run.contact_id in self._contacts
        if run.prescription_id is None:
            return automation.stop_on_delivery and (order.company_id, order.number, True) in self._orders
        if automation.stop_on_new_prescription and run.contact_id in self._contacts:
            return True
        return any((order.company_id, order.number, is_delivery) in self._orders for is_delivery in (True, False))

    @functools.cached_property
    def _orders(self) -> set[tuple[str, str, bool]]:
        """The orders with such an event, each as its shop, its number, and whether the event is a delivery."""
        numbers = {run.order.number for run in self._runs if run.order}
        events = select(_EVENTS.c.company_id, _EVENTS.c.order_number, _EVENTS.c.type == EventType.DELIVERY.value)
        rows = self._facts.session.execute(events.where(self._unprocessed, among(_EVENTS.c.order_number, numbers)))
        return {(company_id, number, is_delivery) for company_id, number, is_delivery in rows}

    @functools.cached_property
    def _contacts(self) -> set[int]:
        if (connection := self._facts.connection) is None:
            return set()
        awaited = select(Link.contact_id).where(
            among(Link.contact_id, (run.contact_id for run in self._runs)),
            Link.access_version == connection.access_version,
            select(_EVENTS).where(self._unprocessed, _EVENTS.c.customer_id == Link.customer_id).exists(),
        )
        return set(self._facts.session.scalars(awaited))
