"""Reads an audience for a list, by whichever way reaches its first rows soonest."""

import contextlib
from collections.abc import Collection, Iterator
from datetime import date

from sqlalchemy import Select, any_, func, select, text
from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.contacts.search import Conditions
from portal.core.database import among, count_rows
from portal.journeys import counting
from portal.journeys.audience import Audience, has_any_tag
from portal.journeys.queries import search_contacts
from portal.orders.history import is_purchase, prescription_stands
from portal.orders.models import Order, Prescription
from portal.visibility.limits import whole_chain

COUNTED_AT_ONCE = 20_000
"""In an organization with more contacts, a list is counted only on request."""
SAMPLED, COMMON = 1_000, 5
"""A tag is common if so many of the newest contacts have it. PostgreSQL has no statistics to tell."""


@contextlib.contextmanager
def reading_first_rows(session: Session, organization_id: int, audience: Audience) -> Iterator[Conditions]:
    """Sets how PostgreSQL reads one page of the audience. Yields conditions for its query, which change no result.

    It guesses that filters leave few rows, and would read them all to sort them. Going through the list in its order
    ends sooner, unless a search or a rare tag can name the rows.
    """
    settings, hints = {}, []
    if audience.without("companies", "search") != Audience():
        settings["plan_cache_mode"] = "force_custom_plan"
        if audience.tags_any and not _is_common(session, organization_id, audience.tags_any):
            tagged = select(Contact.id).where(has_any_tag(audience.tags_any)).correlate(None)
            hints.append(Contact.id == any_(func.array(tagged.scalar_subquery())))
        elif not audience.search:
            settings["enable_sort"] = "off"
    for name, value in settings.items():
        session.execute(text(f"SET LOCAL {name} = {value}"))
    yield hints
    if "enable_sort" in settings:
        session.execute(text("SET LOCAL enable_sort TO DEFAULT"))


def _is_common(session: Session, organization_id: int, tags: Collection[str]) -> bool:
    newest = select(Contact.tags).where(Contact.organization_id == organization_id).order_by(Contact.id.desc())
    sample = newest.limit(SAMPLED).subquery()
    tagged = select(sample).where(has_any_tag(tags, sample.c.tags)).limit(COMMON)
    with whole_chain(session):
        return len(session.execute(tagged).all()) == COMMON


def newest(
    session: Session, organization_id: int, audience: Audience, most: int, before: int | None
) -> Select[Contact]:
    """A query that holds at least the newest `most` of the audience before that id."""
    where = audience.without("search").filters(session, organization_id)
    return search_contacts(session, organization_id, audience.search, most, before, where)


def with_last_purchase(session: Session, organization_id: int, audience: Audience) -> Select[Contact]:
    """The audience joined to each one's last `Order`, for a list in order of that."""
    others = audience.without("last_purchase_after", "last_purchase_before").conditions(session, organization_id)
    query = select(Contact).join(Order, Order.contact_id == Contact.id).where(Order.organization_id == organization_id)
    return query.where(audience.is_last_purchase(session), *others)


def with_first_expiry(session: Session, organization_id: int, audience: Audience) -> Select[Contact]:
    """The audience joined to each one's first `Prescription` to expire in the period, for a list in order of that."""
    others = audience.without("expiry_from", "expiry_to").conditions(session, organization_id)
    query = select(Contact).join(Prescription, Prescription.contact_id == Contact.id)
    return query.where(Prescription.organization_id == organization_id, audience.is_first_expiry(session), *others)


def count(session: Session, organization_id: int, audience: Audience) -> int:
    return count_rows(session, select(Contact).where(*counting.conditions_of(session, organization_id, audience)))


def is_quick_to_count(session: Session, organization_id: int) -> bool:
    ids = select(Contact.id).where(Contact.organization_id == organization_id).order_by(Contact.id)
    with whole_chain(session):
        return session.scalar(ids.offset(COUNTED_AT_ONCE).limit(1)) is None


def last_purchases(session: Session, audience: Audience, contact_ids: Collection[int]) -> dict[int | None, date | None]:
    theirs = among(Order.contact_id, contact_ids) & is_purchase(Order, audience.shops(session))
    days = select(Order.contact_id, func.max(Order.bought_on)).where(theirs).group_by(Order.contact_id)
    return dict(session.execute(days).all())


def expiries(session: Session, audience: Audience, contact_ids: Collection[int]) -> dict[int, date | None]:
    """Each contact's last expiry, or the one in the period by which the audience takes it."""
    pick = func.min if audience.asks_expiry and not audience.no_later_expiry else func.max
    days = select(Prescription.contact_id, pick(Prescription.expires_on)).where(
        among(Prescription.contact_id, contact_ids),
        audience.is_in_expiry_period(Prescription),
        prescription_stands(Prescription, audience.shops(session)),
    )
    return dict(session.execute(days.group_by(Prescription.contact_id)).all())
