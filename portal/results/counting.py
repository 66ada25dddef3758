"""Counts a selection's figures and cost, for each automation or shop."""

from collections import defaultdict
from typing import Any, TypeVar

from sqlalchemy import SQLColumnExpression, case, exists, func, select
from sqlalchemy.orm import Session

from portal.contacts.rules import Purpose
from portal.core.database import among, owned
from portal.costs.models import Charge
from portal.costs.queries import DAY_OF_START, price_table, simulated_count
from portal.costs.rules import Count, estimate
from portal.messages.models import Run, Send
from portal.orders.models import Order
from portal.results.rules import Cost, Counts, Figure, Purchases
from portal.results.selection import HAS_GONE, Selection
from portal.senders.models import Sender

K = TypeVar("K")
_OF_OTHER_TABLES = (Figure.REPLIED, Figure.OPTED_OUT)
"""Each has a statement of its own, where PostgreSQL can join instead of looking up every send."""


def counts_by(session: Session, selection: Selection, key: SQLColumnExpression[K]) -> dict[K, Counts]:
    found = defaultdict(Counts, _counts_of_sends(session, selection, key))
    for figure in _OF_OTHER_TABLES:
        people = selection.sends(key, func.count(Run.contact_id.distinct())).where(selection.has(figure))
        for its_key, count in session.execute(people.group_by(key)):
            setattr(found[its_key], figure, count)
    for its_key, purchases in _purchases(session, selection, key, Purpose.MARKETING).items():
        found[its_key].credited = purchases
    for its_key, purchases in _purchases(session, selection, key, Purpose.SERVICE).items():
        found[its_key].after_service = purchases
    return dict(found)


def _counts_of_sends(session: Session, selection: Selection, key: SQLColumnExpression[K]) -> dict[K, Counts]:
    """Groups by person first, which sorts once where a count of distinct people would sort for each figure."""
    figures = [each for each in Figure if each not in _OF_OTHER_TABLES]
    sends = (func.count().filter(selection.has(each)).label(each.value) for each in figures)
    person = selection.sends(key.label("key"), *sends).group_by(key, Run.contact_id).subquery()
    sums = (
        func.count().filter(person.c[each] > 0) if each.counts_people else func.sum(person.c[each]) for each in figures
    )
    rows: Any = session.execute(select(person.c.key, *sums).group_by(person.c.key))
    counts: dict[K, Any] = {its_key: dict(zip(figures, map(int, values), strict=True)) for its_key, *values in rows}
    return {its_key: Counts(**values) for its_key, values in counts.items()}


def _purchases(
    session: Session, selection: Selection, key: SQLColumnExpression[K], purpose: Purpose
) -> dict[K, Purchases]:
    orders = selection.purchases(purpose, key.label("key"), Order.id, Order.contact_id, Order.total)
    each = orders.distinct().subquery().c
    sums = select(
        each.key, func.count(each.contact_id.distinct()), func.count(), func.coalesce(func.sum(each.total), 0)
    )
    return {row[0]: Purchases(*row[1:]) for row in session.execute(sums.group_by(each.key))}


def costs_by_automation(session: Session, selection: Selection) -> dict[int, Cost]:
    """What the selection's messages cost. Charges and prices are the whole chain's: a limited session sees none."""
    senders = session.scalars(owned(Sender, selection.organization_id))
    is_simulated = among(Send.sender_id, (each.id for each in senders if each.is_sandbox))
    is_its_charge = (Charge.send_id == Send.id) & Charge.day.is_not(None)
    table, key = price_table(session, selection.organization_id), Run.automation_id
    found: defaultdict[int, Cost] = defaultdict(Cost)

    reported, kind = defaultdict(list), (key, Charge.day, Charge.category, Charge.is_charged)
    charges = selection.sends(*kind, func.count()).join(Charge, is_its_charge).group_by(*kind)
    for automation_id, *count in session.execute(charges):
        reported[automation_id].append(Count(*count))
    for automation_id, counts in reported.items():
        priced = estimate(counts, table)
        found[automation_id].amount, found[automation_id].unpriced = priced.total, priced.unpriced

    simulated, is_marketing = defaultdict(list), selection.is_marketing().label("is_marketing")
    day = case((is_simulated, DAY_OF_START)).label("simulated_on")
    others = selection.sends(key, day, is_marketing, func.count()).where(HAS_GONE, ~exists().where(is_its_charge))
    for automation_id, its_day, marketing, messages in session.execute(others.group_by(key, day, is_marketing)):
        if its_day is None:
            found[automation_id].unreported += messages
        else:
            purpose = Purpose.MARKETING if marketing else Purpose.SERVICE
            simulated[automation_id].append(simulated_count(its_day, purpose, messages))
    for automation_id, counts in simulated.items():
        priced = estimate(counts, table)
        found[automation_id].simulated = priced.total
        found[automation_id].unpriced += priced.unpriced
    return dict(found)
