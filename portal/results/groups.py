"""Reads the two groups of a hold-out. They cover the automation's whole life, whatever the selection's period."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Subquery, Text, cast, func, select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.orm import Session, aliased

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among
from portal.messages.models import Run, Send
from portal.orders.models import Order
from portal.results.gain import Group, Split
from portal.results.rules import Trial
from portal.results.selection import Selection, is_new_purchase

NEWS_FOR = timedelta(days=180)


def trials_of(session: Session, selection: Selection, automation_ids: Collection[int]) -> dict[int, Trial]:
    """For those of the automations that have drawn anybody."""
    phone = drawn_phones(selection, automation_ids).c
    kind = (phone.automation_id, phone.holdout_percent, phone.is_held_out, phone.is_complete)
    counts = (func.count(), func.count().filter(phone.orders > 0), func.count().filter(phone.spent > 0))
    sums = (func.sum(phone.spent), func.sum(phone.spent * phone.spent))
    query = select(*kind, func.max(phone.drawn_at), *counts, *sums).group_by(*kind)
    trials: defaultdict[int, Trial] = defaultdict(Trial)
    groups: defaultdict[tuple[int, int], dict[bool, Group]] = defaultdict(dict)
    rows: Any = session.execute(query)
    for automation_id, percent, is_held_out, is_complete, last_at, people, buyers, payers, spent, squares in rows:
        trial = trials[automation_id]
        trial.last_drawn_at = max(last_at, trial.last_drawn_at or last_at)
        if is_complete:
            groups[automation_id, percent][is_held_out] = Group(people, buyers, payers, float(spent), float(squares))
        else:
            trial.waiting += people
    for (automation_id, percent), pair in sorted(groups.items()):
        trials[automation_id].splits.append(Split(percent, pair.get(False, Group()), pair.get(True, Group())))
    return dict(trials)


def drawn_lately(session: Session, organization_id: int) -> Sequence[int]:
    """The automations whose gain is still news. It is known only weeks after their messages have left the period."""
    last_draw = select(func.max(Run.drawn_at)).where(Run.automation_id == Automation.id).scalar_subquery()
    ours = select(Automation.id).where(Automation.organization_id == organization_id)
    return session.scalars(ours.where(last_draw > clock.now() - NEWS_FOR)).all()


def drawn_phones(selection: Selection, automation_ids: Collection[int]) -> Subquery:
    """A row for each automation and phone: its first draw, and what anybody on that phone bought in the days after.

    A later run adds nothing. It repeats the draw, and may exist only because the first one's message worked.
    """
    phone = func.coalesce(func.nullif(Contact.phone_key, ""), cast(Contact.id, Text))  # An erased contact has none.
    its = (Run.id, Run.automation_id, Run.contact_id, Run.order_id, Run.drawn_at, Run.holdout_percent, Run.is_held_out)
    drawn = select(*its, phone.label("phone")).join(Run.contact)
    drawn = drawn.where(Run.organization_id == selection.organization_id, Run.drawn_at.is_not(None))
    drawn = drawn.where(among(Run.automation_id, automation_ids))
    if selection.company_id is not None:
        drawn = drawn.where(Run.sends.any(Send.company_id == (selection.company_id or None)))
    in_order = drawn.ext(distinct_on(Run.automation_id, phone)).order_by(Run.automation_id, phone, Run.drawn_at, Run.id)
    first = in_order.cte("first_draws")

    holder = aliased(Contact)
    shares_phone = (holder.organization_id == selection.organization_id) & (holder.phone_key == first.c.phone)
    relatives = select(first.c.id, holder.id, first.c.order_id, first.c.drawn_at).join(holder, shares_phone)
    buyers = select(first.c.id, first.c.contact_id, first.c.order_id, first.c.drawn_at)
    buyer = buyers.union_all(relatives.where(holder.id != first.c.contact_id)).subquery().c
    bought = (
        select(buyer.id, func.count().label("orders"), func.sum(Order.total).label("spent"))
        .join(Order, Order.contact_id == buyer.contact_id)
        .where(is_new_purchase(buyer.order_id, buyer.drawn_at, selection.days))
        .group_by(buyer.id)
        .subquery()
    )
    return (
        select(
            first,
            (first.c.drawn_at <= clock.now() - timedelta(days=selection.days)).label("is_complete"),
            func.coalesce(bought.c.orders, 0).label("orders"),
            func.greatest(bought.c.spent, 0).label("spent"),
        )
        .outerjoin(bought, bought.c.id == first.c.id)
        .subquery()
    )
