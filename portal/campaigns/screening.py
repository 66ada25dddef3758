"""Sorts a campaign's audience into those who will have a turn, in their order, and those left out.

The check page counts this query and the start stores it. The engine still judges each person at their turn.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    FromClause,
    Subquery,
    Text,
    any_,
    case,
    cast,
    func,
    literal,
    null,
    select,
    true,
)
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.campaigns.models import Campaign
from portal.campaigns.reach import personal_obstacle
from portal.contacts.models import Contact
from portal.core.database import among
from portal.journeys import counting
from portal.orders.history import is_purchase
from portal.orders.models import Order
from portal.reasons import Reason


def shop_of_contact(automation: Automation) -> ColumnElement[str]:
    """`Automation.shop_of`, in SQL, with an empty id for none."""
    own = func.coalesce(Contact.company_id, "", type_=Text)
    if not automation.company_ids:
        return own
    also_of = ((literal(each, Text) == any_(Contact.company_ids), each) for each in automation.company_ids)
    return case((among(own, automation.company_ids), own), *also_of, else_=own)


def sender_of_contact(automation: Automation) -> ColumnElement[int | None]:
    """`Automation.sender_for`, in SQL."""
    numbers = {shop or "": its for shop in (None, *automation.shops) if (its := automation.shops_number(shop))}
    of_shop = case(numbers, value=shop_of_contact(automation)) if numbers else null()
    return func.coalesce(
        cast(of_shop, BigInteger), Contact.sender_id, literal(automation.sender_for_those_without, BigInteger)
    )


def _obstacle_of_set_up(automation: Automation) -> ColumnElement[str | None]:
    """What `decide_entry` says of a contact's sender and shop."""
    sender, shop = sender_of_contact(automation), shop_of_contact(automation)
    closed = [each.company_id for each in automation.shops.values() if each.archived_at]
    closed += [""] * (len(closed) == len(automation.shops) == 1)
    obstacles = [
        (among(shop, [each for each in closed if automation.covers(each or None)]), Reason.SHOP_ARCHIVED),
        (sender.is_(None), Reason.NO_SENDER),
    ]
    if not automation.shop_sender:
        obstacles.append((sender != literal(automation.sender_id or 0, BigInteger), Reason.OTHER_SENDER))
    if automation.company_ids:
        obstacles.append((~among(shop, automation.company_ids), Reason.OTHER_SHOP))
    return case(*((holds, reason.value) for holds, reason in obstacles))


def screened(session: Session, campaign: Campaign) -> Subquery:
    """A row for each of the audience: `contact_id`, `sender_id`, `reason`, and the last purchase's `total` and `day`.

    Of those who share a phone and could be reached, the one who bought last has the turn.
    """
    automation, audience, organization_id = campaign.automation, campaign.audience, campaign.organization_id
    last = select(Order.total, Order.bought_on, Order.converted_at, Order.id)
    last = last.where(Order.contact_id == Contact.id, is_purchase(Order, audience.shops(session)))
    purchase = last.order_by(Order.bought_on.desc(), Order.id.desc()).limit(1).correlate(Contact).lateral()
    obstacle = func.coalesce(personal_obstacle(session, organization_id), _obstacle_of_set_up(automation))
    people = (
        select(Contact.id.label("contact_id"), Contact.phone_key, purchase, obstacle.label("obstacle"))
        .add_columns(sender_of_contact(automation).label("sender_id"))
        .select_from(Contact)
        .outerjoin(purchase, true())
        .where(*counting.conditions_of(session, organization_id, audience))
        .offset(0)  # Or the obstacle would be worked out again wherever it is used.
        .subquery()
    )
    latest = (each.desc().nulls_last() for each in (people.c.bought_on, people.c.converted_at, people.c.id))
    place = func.row_number().over(
        partition_by=people.c.phone_key, order_by=[people.c.obstacle.is_not(None), *latest, people.c.contact_id]
    )
    reason = func.coalesce(
        people.c.obstacle, case((place == 1, Reason.AWAITING_TURN.value), else_=Reason.SHARED_PHONE.value)
    )
    columns = people.c.contact_id, people.c.sender_id, people.c.total, people.c.bought_on.label("day")
    return select(*columns, reason.label("reason")).subquery()


def in_order_of_turns(rows: FromClause) -> list[ColumnElement[Any]]:
    """Higher last purchases go first."""
    return [rows.c.total.desc().nulls_last(), rows.c.day.desc().nulls_last(), rows.c.contact_id]
