"""States an audience for a query that reads all of it.

`Audience.filters` suits a list, which asks about one contact after another and soon stops. A count reads everybody, so
here the same filters are stated as joins, which PostgreSQL can hash and share among its processes. A test holds the
two to each other.
"""

from collections.abc import Collection, Iterator
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Text, and_, case, exists, func, literal, outerjoin, select, text
from sqlalchemy.dialects.postgresql import ARRAY, array
from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.core.database import among
from portal.journeys.audience import Audience, has_any_tag, is_between
from portal.orders.history import is_purchase
from portal.orders.models import Order, Prescription

_RESTATED = ("tags_none", "last_purchase_after", "last_purchase_before", "expiry_from", "expiry_to")


def conditions_of(session: Session, organization_id: int, audience: Audience) -> list[ColumnElement[bool]]:
    """`Audience.conditions`, for a query that reads all who meet them."""
    session.execute(text("SET LOCAL plan_cache_mode = force_custom_plan"))  # The best plan depends on the dates.
    conditions = audience.without(*_RESTATED).conditions(session, organization_id)
    if audience.tags_none:
        spellings = literal(_spellings_in_use(session, organization_id, audience.tags_none), ARRAY(Text))
        conditions.append(Contact.tags.is_(None) | ~Contact.tags.bool_op("&&")(spellings))
    if audience.asks_last_purchase:
        conditions += _by_last_purchase(organization_id, audience, audience.shops(session))
    if audience.asks_expiry:
        conditions += _by_expiry(organization_id, audience, audience.shops(session))
    return conditions


def _spellings_in_use(session: Session, organization_id: int, tags: Collection[str]) -> list[str]:
    """The tags as contacts have them, found by the index. Folding every contact's tags takes far longer."""
    theirs = select(func.unnest(Contact.tags).label("tag")).where(Contact.organization_id == organization_id)
    seen = theirs.where(has_any_tag(tags)).distinct().offset(0).subquery()
    alone: ColumnElement[Any] = array([seen.c.tag])
    return list(session.scalars(select(seen.c.tag).where(has_any_tag(tags, alone))))


def _by_last_purchase(
    organization_id: int, audience: Audience, shops: Collection[str]
) -> Iterator[ColumnElement[bool]]:
    after, before = audience.last_purchase_after, audience.last_purchase_before
    bought = exists().where(
        Order.contact_id == Contact.id, Order.organization_id == organization_id, is_purchase(Order, shops)
    )
    yield bought.where(is_between(Order.bought_on, after, before))
    if before:
        yield ~bought.where(Order.bought_on >= before)


def _by_expiry(organization_id: int, audience: Audience, shops: Collection[str]) -> Iterator[ColumnElement[bool]]:
    theirs = and_(Prescription.contact_id == Contact.id, Prescription.organization_id == organization_id)
    its_order = Order.id == Prescription.order_id
    if shops:
        has = exists().select_from(outerjoin(Prescription, Order, its_order)).correlate(Contact)
        is_of_shops = among(Order.company_id, shops) | among(shop_of_entry(), shops)
        has = has.where(theirs, Order.cancelled_at.is_(None), is_of_shops)
    else:  # Only the few cancelled orders need to be joined.
        has = exists().where(theirs, ~exists().where(its_order, Order.cancelled_at.is_not(None)))
    yield has.where(audience.is_in_expiry_period(Prescription))
    if audience.no_later_expiry:
        yield ~has.where(Prescription.expires_on > (audience.expiry_to or date.max))


def shop_of_entry() -> ColumnElement[str | None]:
    """Where a `Prescription` was imported or typed, in a query that has its `Contact`. See `prescription_stands`."""
    return case((Prescription.rb_id.is_(None), func.coalesce(Prescription.company_id, Contact.company_id)))
