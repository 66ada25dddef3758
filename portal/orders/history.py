"""What counts as a contact's purchases and prescriptions, wherever they are listed or filtered by."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Select, func, select, true
from sqlalchemy.orm import aliased, joinedload, undefer

from portal.contacts.models import Contact
from portal.core.database import among
from portal.orders.models import Order, Prescription
from portal.orders.queries import ORDER_STANDS


def is_purchase(order: type[Order], shops: Collection[str] = ()) -> ColumnElement[bool]:
    """With `shops`, it holds only for theirs."""
    at_shops = among(order.company_id, shops) if shops else true()
    return order.bought_on.is_not(None) & order.cancelled_at.is_(None) & at_shops


def prescription_stands(prescription: type[Prescription], shops: Collection[str] = ()) -> ColumnElement[bool]:
    """Holds unless its order was cancelled. With `shops`, it holds only for theirs.

    One that was entered with no shop is of its contact's, which reminds of it.
    """
    order = aliased(Order)
    contact = aliased(Contact)
    of_contact = select(contact.company_id).where(contact.id == prescription.contact_id).correlate(prescription)
    its_shop = func.coalesce(prescription.company_id, of_contact.scalar_subquery())
    entered_there = prescription.rb_id.is_(None) & among(its_shop, shops) if shops else true()
    sold_there = among(order.company_id, shops) if shops else true()
    # A value and not an EXISTS, for which PostgreSQL might first read every order.
    by_its_order = select(order.cancelled_at.is_(None) & (sold_there | entered_there))
    by_its_order = by_its_order.where(order.id == prescription.order_id).correlate(prescription)
    return func.coalesce(by_its_order.scalar_subquery(), entered_there)


def purchases(contact: Contact) -> Select[Order]:
    return select(Order).where(Order.contact_id == contact.id, is_purchase(Order)).options(undefer(Order.items))


def open_orders(contact: Contact) -> Select[Order]:
    """Those that RB has yet to report as delivered, and still may."""
    return purchases(contact).where(~Order.is_imported, Order.delivered_at.is_(None), ORDER_STANDS)


def prescriptions(contact: Contact) -> Select[Prescription]:
    theirs = select(Prescription).where(Prescription.contact_id == contact.id, prescription_stands(Prescription))
    return theirs.options(joinedload(Prescription.order))
