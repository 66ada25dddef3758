"""Counts every opportunity, overall and for each shop, in one statement. A test holds each figure to its audience."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Date,
    Select,
    Subquery,
    any_,
    case,
    cast,
    false,
    func,
    null,
    or_,
    select,
    true,
    union_all,
)
from sqlalchemy.orm import Session

from portal.campaigns.reach import MAY_BE_PHONED, personal_obstacle, phone_has_refusal
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among
from portal.figures.service import Question
from portal.journeys.audience import Audience, is_between
from portal.journeys.counting import shop_of_entry
from portal.opportunities.rules import Kind, Opportunity, Tallies, Tally, opportunities_on
from portal.orders.history import is_purchase
from portal.orders.items import has_item_containing
from portal.orders.models import Order, Prescription
from portal.reasons import Reason
from portal.visibility.limits import shops_on_show, whole_chain


class Opportunities(Question[Tallies]):
    code = "opportunities"
    answer_type = Tallies

    def answer(self, session: Session, organization_id: int) -> Tallies:
        tallies, shops = Tallies(day=clock.day_of(clock.now())), shops_on_show(session)
        with whole_chain(session):  # The statement names the shops, and a relative's refusal counts at any.
            rows = session.execute(_counts(session, organization_id, shops, tallies.day)).all()
        for is_overall, shop, *keys, people, reachable, to_phone in rows:
            of_shop = tallies.overall if is_overall else tallies.by_shop.setdefault(shop, {})
            for key in filter(None, keys):
                tally = of_shop.setdefault(key, Tally())
                tally.people += people
                tally.reachable += reachable
                tally.to_phone += to_phone
        return tallies


def _counts(session: Session, organization_id: int, shops: Collection[str], day: date) -> Select[*tuple[Any, ...]]:
    placed = _placed(organization_id, shops, opportunities_on(day).values())
    # A person's rows travel together, so that their ledger is read once, and no poor estimate can spoil a join.
    places = [column for column in placed.c if column is not placed.c.contact_id]
    gathered = select(placed.c.contact_id, *(func.array_agg(each).label(each.name) for each in places))
    person = gathered.group_by(placed.c.contact_id).subquery()
    its_contact = select(Contact.company_ids, personal_obstacle(session, organization_id).label("obstacle")).where(
        Contact.id == person.c.contact_id, *Audience(companies=tuple(shops)).conditions(session, organization_id)
    )
    judged = its_contact.offset(0).lateral()
    refused_nothing = judged.c.obstacle.in_([each.value for each in MAY_BE_PHONED])
    to_phone = case((refused_nothing, ~phone_has_refusal(session, organization_id, person.c.contact_id)), else_=false())
    names = [each.name for each in places]
    place = func.unnest(*(person.c[name] for name in names)).table_valued(*names).render_derived()
    return (
        select(*place.c, func.count(), func.count().filter(judged.c.obstacle.is_(None)), func.count().filter(to_phone))
        .select_from(person.join(judged, true()).join(place, true()))
        .where(place.c.is_overall | (place.c.shop == any_(judged.c.company_ids)))
        .group_by(*place.c)
    )


def _placed(organization_id: int, shops: Collection[str], opportunities: Collection[Opportunity]) -> Subquery:
    """The keys of the opportunities that each contact is in: a row for each of its shops, and one for all of them."""
    [refill] = (each for each in opportunities if each.kind is Kind.REFILL)
    history = _history(organization_id, refill.audience)
    expires, bought, lenses = (func.max(history.c[name]) for name in ("expires_on", "bought_on", "lenses_on"))
    by_expiry, by_purchase = [], []
    for each in opportunities:
        audience = each.audience
        if audience.asks_expiry:
            by_expiry.append((expires.between(audience.expiry_from or date.min, audience.expiry_to), each.key))
        elif audience.asks_last_purchase:
            by_purchase.append(
                (is_between(bought, audience.last_purchase_after, audience.last_purchase_before), each.key)
            )
    is_due = is_between(lenses, refill.audience.such_purchase_after, refill.audience.such_purchase_before)
    keys = [
        case(*by_expiry).label("expiry"),
        case(*by_purchase).label("gone"),
        case((is_due, refill.key)).label("refill"),
    ]
    return (
        select(history.c.contact_id, (func.grouping(history.c.shop) == 1).label("is_overall"), history.c.shop, *keys)
        .where(among(history.c.shop, shops) if shops else true())
        .group_by(history.c.contact_id, func.rollup(history.c.shop))
        .having(or_(*(key.is_not(None) for key in keys)))
        .subquery()
    )


def _history(organization_id: int, refill: Audience) -> Subquery:
    """Each purchase and each standing prescription, with its shop. A prescription has a row for each of its shops."""
    nothing = cast(null(), Date)
    is_recent = is_between(Order.bought_on, refill.such_purchase_after, None)
    purchases = select(
        Order.contact_id,
        Order.company_id.label("shop"),
        Order.bought_on,
        case((is_recent & has_item_containing(refill.items_contain), Order.bought_on)).label("lenses_on"),
        nothing.label("expires_on"),
    ).where(Order.organization_id == organization_id, is_purchase(Order))

    def prescriptions(shop: ColumnElement[str | None]) -> Select[*tuple[Any, ...]]:
        dated = select(Prescription.contact_id, shop, nothing, nothing, Prescription.expires_on)
        with_order = dated.select_from(Prescription).outerjoin(Order, Order.id == Prescription.order_id)
        return with_order.where(Prescription.organization_id == organization_id, Order.cancelled_at.is_(None))

    entered = prescriptions(shop_of_entry()).join(Contact, Contact.id == Prescription.contact_id)
    sold = prescriptions(Order.company_id.expression).where(Prescription.rb_id.is_not(None) | Order.id.is_not(None))
    return union_all(purchases, sold, entered.where(Prescription.rb_id.is_(None))).subquery()


def obstacles(session: Session, organization_id: int, contact_ids: Iterable[int]) -> dict[int, Reason]:
    """Why no campaign reaches each of these contacts. Those whom one does are left out."""
    theirs = select(Contact.id, personal_obstacle(session, organization_id)).where(among(Contact.id, contact_ids))
    return {contact_id: Reason(code) for contact_id, code in session.execute(theirs) if code}


def last_such_purchases(
    session: Session, audience: Audience, contact_ids: Iterable[int]
) -> dict[int | None, date | None]:
    theirs = among(Order.contact_id, contact_ids) & audience.is_such_purchase(session)
    days = select(Order.contact_id, func.max(Order.bought_on)).where(theirs).group_by(Order.contact_id)
    return dict(session.execute(days).all())
