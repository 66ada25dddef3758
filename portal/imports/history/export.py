"""The history columns of an export, written so that importing them changes nothing."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import zip_longest

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from portal.connections.queries import access_version_of
from portal.contacts.models import Contact, Link
from portal.core.database import among, owned
from portal.imports.reading import History
from portal.imports.reading.history import MAX_PRODUCT_LENGTH
from portal.orders.history import prescription_stands
from portal.orders.models import Order, Prescription, own_shop
from portal.shops.queries import shops_of
from portal.visibility.limits import shops_on_show


class Histories:
    """Of one batch of contacts."""

    def __init__(self, session: Session, organization_id: int, contacts: Sequence[Contact], decimal_mark: str) -> None:
        ids, self._decimal_mark = [each.id for each in contacts], decimal_mark
        self._shops = shops_of(session, organization_id)
        current = Link.access_version == access_version_of(session, organization_id)
        links = select(Link.contact_id, Link.customer_id).where(among(Link.contact_id, ids), current)
        self._codes = dict(session.execute(links.order_by(Link.id.desc())).all())
        orders = owned(Order, organization_id).where(among(Order.contact_id, ids)).options(undefer(Order.items))
        self._orders: dict[int | None, list[Order]] = defaultdict(list)
        for order in session.scalars(orders.order_by(Order.bought_on, Order.id)):
            self._orders[order.contact_id].append(order)
        prescriptions = owned(Prescription, organization_id).where(
            among(Prescription.contact_id, ids), prescription_stands(Prescription, shops_on_show(session))
        )
        self._prescriptions: dict[int, list[Prescription]] = defaultdict(list)
        for each in session.scalars(prescriptions.order_by(Prescription.id)):
            self._prescriptions[each.contact_id].append(each)

    def rows_of(self, contact: Contact) -> list[History]:
        """One for each purchase, and one for each prescription that no purchase's row has room for. At least one."""
        person = History(customer_id=self._codes.get(contact.id, ""), tags=", ".join(contact.tags or ()))
        rows = [self._row(person, order, prescription) for order, prescription in self._pairs(contact)]
        return rows or [person._replace(company_id=self._shop(contact.company_id, *(contact.company_ids or ())))]

    def _pairs(self, contact: Contact) -> Iterator[tuple[Order | None, Prescription | None]]:
        by_order = defaultdict(list)
        for each in self._prescriptions[contact.id]:
            by_order[each.order_id].append(each)
        for order in self._orders[contact.id]:
            its_own = by_order.pop(order.id, [])
            if not order.cancelled_at:
                yield from zip_longest([order], its_own)
        yield from ((None, each) for others in by_order.values() for each in others)

    def _row(self, row: History, order: Order | None, prescription: Prescription | None) -> History:
        its_order = order or (prescription.order if prescription else None)
        row = row._replace(company_id=self._shop(own_shop(its_order, prescription)))
        if order:
            total = "" if order.total is None else f"{order.total:.2f}".replace(".", self._decimal_mark)
            row = row._replace(bought_on=_iso(order.bought_on), total=total, product=_product(order))
        if prescription:
            row = row._replace(issued_on=_iso(prescription.issued_on), expires_on=_iso(prescription.expires_on))
        return row

    def _shop(self, *company_ids: str | None) -> str:
        """The first that the reader has."""
        return next((each for each in company_ids if each and each in self._shops), "")


def _iso(day: date | None) -> str:
    return day.isoformat() if day else ""


def _product(order: Order) -> str:
    listed = ", ".join(item["description"] for item in order.items or ())
    if len(listed) <= MAX_PRODUCT_LENGTH:
        return listed
    return textwrap.shorten(listed[: 2 * MAX_PRODUCT_LENGTH], MAX_PRODUCT_LENGTH, placeholder="…")
