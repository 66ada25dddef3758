"""Stores a batch's links, purchases and prescriptions, with one statement for each table, and takes them back."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, cast, column, delete, exists, or_, select, table, union_all, update
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

from portal.connections.queries import access_version_of
from portal.contacts.models import ConsentEntry, Link
from portal.core import bulk, clock
from portal.core.bulk import one_of
from portal.core.database import among
from portal.imports.history.rules import News, purchase_key
from portal.imports.models import Import
from portal.imports.reading import History
from portal.journeys import entered_history
from portal.orders.models import Order, Prescription

_LINK = bulk.ColumnInsert(
    {"contact_id": "bigint", "customer_id": "text"},
    """
    INSERT INTO contact_links (organization_id, import_id, access_version, customer_id, contact_id)
    SELECT :organization_id, :import_id, :access_version, customer_id, contact_id FROM given
    """,
)
_PURCHASES = bulk.ColumnInsert(
    {"contact_id": "bigint", "company_id": "text", "bought_on": "date", "total": "numeric", "product": "text"},
    f"""
    INSERT INTO orders (
        organization_id, import_id, number, observed, contact_id, company_id, bought_on, converted_at, total, items
    )
    SELECT :organization_id, :import_id, '', '{{}}', contact_id, coalesce(company_id, :shop), bought_on,
           bought_on::timestamp AT TIME ZONE '{clock.SAO_PAULO.key}', total,
           CASE WHEN product IS NOT NULL THEN jsonb_build_array(
               jsonb_build_object('description', product, 'total', total::text, 'at', '[]'::jsonb)
           ) END
    FROM given
    """,
)
_PRESCRIPTIONS = bulk.ColumnInsert(
    {"contact_id": "bigint", "order_id": "bigint", "company_id": "text", "issued_on": "date", "expires_on": "date"},
    """
    INSERT INTO prescriptions (
        organization_id, import_id, entered_at, observed, contact_id, order_id, company_id, issued_on, expires_on
    )
    SELECT :organization_id, :import_id, :now, '{}', contact_id, order_id, coalesce(company_id, :shop),
           issued_on, expires_on
    FROM given
    """,
)


class Added(NamedTuple):
    """A prescription just stored."""

    id: int
    contact_id: int
    order_id: int | None
    row: History


def store(session: Session, upload: Import, found: Mapping[int, News]) -> list[Added]:
    """`found` is by contact."""
    shared = {"organization_id": upload.organization_id, "import_id": upload.id}
    if links := [(contact_id, news.code) for contact_id, news in found.items() if news.code]:
        _LINK.run(session, links, access_version=access_version_of(session, upload.organization_id), **shared)
    bought = [(contact_id, row) for contact_id, news in found.items() for row in news.purchases]
    rows: list[tuple[object, ...]] = [
        (contact_id, row.company_id, row.bought_on, row.total, row.product) for contact_id, row in bought
    ]
    ids = _PURCHASES.run(session, rows, shop=upload.company_id, **shared)
    order_ids = {(contact_id, purchase_key(row)): its_id for (contact_id, row), its_id in zip(bought, ids, strict=True)}
    listed = [
        (contact_id, order_ids.get((contact_id, key := purchase_key(row))) or news.stored.imported.get(key), row)
        for contact_id, news in found.items()
        for row in news.prescriptions
    ]
    rows = [
        (contact_id, order_id, row.company_id, row.issued_on, row.expires_on) for contact_id, order_id, row in listed
    ]
    ids = _PRESCRIPTIONS.run(session, rows, shop=upload.company_id, now=upload.applied_at, **shared)
    _give_expiries(session, upload, {its_id: day for news in found.values() for its_id, day in news.expiries.items()})
    return [Added(its_id, *each) for its_id, each in zip(ids, listed, strict=True)]


def _give_expiries(session: Session, upload: Import, expiries: Mapping[int, str]) -> None:
    for each in session.scalars(select(Prescription).where(among(Prescription.id, expiries))) if expiries else ():
        each.overrule({"expires_on": date.fromisoformat(expiries[each.id])}, {"expires_on": upload.stamp})


class TakenBack(NamedTuple):
    purchases: int
    prescriptions: int
    changed: set[int]
    """The contacts that lost a link, a purchase, a prescription or an expiry."""
    waiting: set[int]
    """Those that keep one because a later import lists it too."""


def take_back(
    session: Session, upload: Import, contact_ids: Collection[int], restated: Mapping[str, set[int]]
) -> TakenBack:
    """What RB has since reported, or staff have corrected, stays."""
    if not contact_ids:
        return TakenBack(0, 0, set(), set())
    bought = select(Order.id, Order.contact_id).where(
        one_of(Order.contact_id, contact_ids), Order.import_id == upload.id
    )
    theirs = one_of(Prescription.contact_id, contact_ids)
    brought = select(Prescription.id, Prescription.contact_id).where(theirs, _is_as_imported(upload))
    dated = select(Prescription.id, Prescription.contact_id).where(
        theirs, Prescription.observed["expires_on"] == cast(upload.stamp, JSONB)
    )
    changed, waiting = set[int](), set[int]()

    def unlisted(query: Select[int, Any], kind: str) -> list[int]:
        rows, listed = session.execute(query).all(), restated[kind]
        waiting.update(contact_id for its_id, contact_id in rows if its_id in listed)
        changed.update(contact_id for its_id, contact_id in rows if its_id not in listed)
        return [its_id for its_id, _ in rows if its_id not in listed]

    purchases, prescriptions = unlisted(bought, "purchase"), unlisted(brought, "prescription")
    entered_history.delete_unsent_runs(session, prescriptions)
    entered_history.remove(session, upload.organization_id, purchases, prescriptions)
    entered_history.forget_expiries(session, upload.organization_id, unlisted(dated, "prescription"))
    reported = update(Prescription).where(theirs, Prescription.import_id == upload.id, Prescription.rb_id.is_not(None))
    session.execute(reported.values(import_id=None), execution_options={"synchronize_session": False})
    links = select(Link.contact_id, Link.contact_id).where(one_of(Link.contact_id, contact_ids), _is_unused(upload))
    if unlinked := unlisted(links, "code"):
        session.execute(delete(Link).where(one_of(Link.contact_id, unlinked), Link.import_id == upload.id))
    return TakenBack(len(purchases), len(prescriptions), changed, waiting)


def with_other_records(session: Session, upload: Import, contact_ids: Collection[int]) -> set[int]:
    """Those of the contacts with a link, an order or a prescription that undoing the import does not take back."""
    ours: dict[type[Link | Order | Prescription], ColumnElement[bool]] = {
        Link: _is_unused(upload),
        Order: Order.import_id == upload.id,
        Prescription: _is_as_imported(upload),
    }
    others = (
        select(model.contact_id).where(one_of(model.contact_id, contact_ids), is_ours.is_not(True))
        for model, is_ours in ours.items()
    )
    return set(session.scalars(union_all(*others)))


def _is_as_imported(upload: Import) -> ColumnElement[bool]:
    """Only a correction by staff stamps the date of issue."""
    return and_(Prescription.import_id == upload.id, ~Prescription.observed.has_key("issued_on"))


def _is_unused(upload: Import) -> ColumnElement[bool]:
    """The import's links that nothing of RB's has come through. Without its link, a revocation would be lifted."""
    events = table("events", column("organization_id"), column("access_version"), column("customer_id")).c
    through_it = (
        exists().where(
            each.organization_id == Link.organization_id,
            each.access_version == Link.access_version,
            each.customer_id == Link.customer_id,
        )
        for each in (events, ConsentEntry.__table__.c)
    )
    return (Link.import_id == upload.id) & ~or_(*through_it)
