"""Turns order events into runs."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Select
from sqlalchemy.orm import Session, selectinload

from portal.core.database import among, built_once, owned
from portal.journeys import diagnostics, entered_history, reminders, scheduling, yearly
from portal.journeys.entering import Enroller
from portal.journeys.facts import Facts
from portal.messages.models import Run
from portal.orders.book import OrderBook
from portal.orders.events import OrderEvent


def enrol_events(session: Session, organization_id: int, access_version: int, events: Sequence[OrderEvent]) -> None:
    """Records the events' orders and enrols their customers, in a fixed number of queries. Hold the lock."""
    book = OrderBook(session, organization_id, access_version, (event.order_id for event in events))
    recorded = [(event, *book.record(event)) for event in events]
    book.store()
    has_entered_history = entered_history.give_way_to_rb(session, organization_id, recorded)

    contacts = {event.contact for event in events} | {each.contact for *_, listed in recorded for each in listed}
    facts = Facts(session, organization_id, contacts)
    scheduling.cancel_stopped(facts)
    enroller = Enroller(facts, runs_of_orders(facts, (order.id for _, order, _ in recorded)))
    for event, order, prescriptions in recorded:
        enroller.consider_event(event, order, prescriptions)
    enroller.batch.store()
    diagnostics.follow_events(facts, enroller.lacking_expiry, [each for *_, listed in recorded for each in listed])
    yearly.plan(facts)
    if has_entered_history:  # The events may have brought the consent that it waited for.
        reminders.plan(facts)


def runs_of_orders(facts: Facts, order_ids: Iterable[int]) -> Sequence[Run]:
    return facts.session.scalars(*_runs(facts.organization_id, list(order_ids))).all()


@built_once
def _runs(organization_id: int, order_ids: list[int]) -> Select[Run]:
    return owned(Run, organization_id).where(among(Run.order_id, order_ids)).options(selectinload(Run.sends))
