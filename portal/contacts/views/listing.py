"""What the list of contacts shows."""

from typing import Any

from flask import request
from sqlalchemy import ColumnElement

from portal.accounts.guards import organization_id
from portal.contacts import ledger
from portal.contacts.models import Contact
from portal.contacts.views.filters import FilterForm
from portal.journeys import listing
from portal.journeys.audience import Audience
from portal.orders.models import Order, Prescription
from portal.web.paging import PAGE_SIZE, Page, by_day, newest_first
from portal.web.requests import db, id_argument, this_page


def shown() -> dict[str, Any]:
    filters = FilterForm()
    if not filters.validate():
        return {"filters": filters}
    audience = filters.audience()
    page = page_of_audience(audience)
    ids = [contact.id for contact in page]
    return {
        "filters": filters,
        "stated": filters.stated(),
        "page": page,
        "count": _count(audience, page),
        "page_size": PAGE_SIZE,
        "count_url": this_page(count="1"),
        "consents": ledger.consents_of(db(), organization_id(), page.rows),
        "last_purchases": listing.last_purchases(db(), audience, ids) if ids else {},
        "expiries": listing.expiries(db(), audience, ids) if ids else {},
    }


def page_of_audience(audience: Audience, *also: ColumnElement[bool], looks_ahead: bool = True) -> Page[Contact]:
    """A list that is filtered by a date goes in its order, so that an index of that date finds the first rows.

    `looks_ahead` puts the earliest expiry first.
    """
    session, scope = db(), organization_id()
    with listing.reading_first_rows(session, scope, audience) as hints:
        if audience.asks_expiry and not audience.search:
            query = listing.with_first_expiry(session, scope, audience).where(*hints, *also)
            return by_day(query, Prescription.expires_on, Prescription.contact_id, looks_ahead=looks_ahead)
        if audience.asks_last_purchase and not audience.search:
            query = listing.with_last_purchase(session, scope, audience).where(*hints, *also)
            return by_day(query, Order.bought_on, Order.contact_id)
        query = listing.newest(session, scope, audience, PAGE_SIZE + 1, id_argument("before"))
        return newest_first(query.where(*hints, *also), Contact)


def _count(audience: Audience, page: Page[Contact]) -> int | None:
    if not (page.first_url or page.next_url):
        return len(page)
    if request.args.get("count") or listing.is_quick_to_count(db(), organization_id()):
        return listing.count(db(), organization_id(), audience)
    return None
