from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from portal.connections.queries import access_version_of
from portal.contacts.models import ConsentEntry, Link
from portal.core.database import among
from portal.imports.history.rules import Stored, StoredPrescription, purchase_key
from portal.imports.reading import History
from portal.orders.models import Order, Prescription

_ORDERS = text("""
    SELECT contact_id, id, rb_id IS NULL,
           coalesce(to_char(bought_on, 'YYYY-MM-DD'), ''), coalesce(to_char(issued_on, 'YYYY-MM-DD'), ''),
           coalesce(total::text, ''), coalesce(CASE WHEN rb_id IS NULL THEN items -> 0 ->> 'description' END, '')
    FROM orders WHERE contact_id = ANY (:ids) AND (CAST(:shops AS text[]) IS NULL OR company_id = ANY (:shops))
""")
# One from an earlier RB access is reminded of no more, so it stands for no row. Those of cancelled orders come first.
_PRESCRIPTIONS = text("""
    SELECT its.contact_id, its.id,
           coalesce(to_char(its.issued_on, 'YYYY-MM-DD'), ''), coalesce(to_char(its.expires_on, 'YYYY-MM-DD'), ''),
           CASE WHEN cancelled_at IS NOT NULL
                THEN ARRAY['', to_char(bought_on, 'YYYY-MM-DD'), to_char(orders.issued_on, 'YYYY-MM-DD')] END
    FROM prescriptions AS its LEFT JOIN LATERAL (SELECT * FROM orders WHERE id = its.order_id LIMIT 1) AS orders ON true
    WHERE its.contact_id = ANY (:ids) AND coalesce(access_version, :version) = :version
      AND (CAST(:shops AS text[]) IS NULL OR coalesce(
          orders.company_id, its.company_id, (SELECT company_id FROM contacts WHERE id = its.contact_id)
      ) = ANY (:shops))
    ORDER BY cancelled_at IS NULL, its.id
""")


def with_history(session: Session, contact_ids: Collection[int]) -> dict[int, bool]:
    """Those with a purchase or a prescription, each with whether any was imported or typed."""
    bought = select(Order.contact_id, Order.is_imported).where(among(Order.contact_id, contact_ids))
    prescribed = select(Prescription.contact_id, Prescription.entered_at.is_not(None))
    rows = session.execute(bought.union(prescribed.where(among(Prescription.contact_id, contact_ids))))
    return {contact_id: is_entered for contact_id, is_entered in sorted(rows) if contact_id}


def stored_on(
    session: Session, organization_id: int, contact_ids: Collection[int], shops: Sequence[str] | None
) -> Mapping[int, Stored]:
    """With `shops`, only theirs: a limited uploader must neither learn of another shop's history nor change it."""
    found: dict[int, Stored] = defaultdict(Stored)
    if contact_ids:
        ids = {"ids": list(contact_ids), "shops": shops, "version": access_version_of(session, organization_id)}
        for contact_id, order_id, is_imported, bought_on, issued_on, total, product in session.execute(_ORDERS, ids):
            if is_imported:
                row = History(bought_on=bought_on, total=total, product=product)
                found[contact_id].imported[purchase_key(row)] = order_id
            else:
                found[contact_id].days_of_orders.update((bought_on, issued_on))
        for contact_id, *prescription in session.execute(_PRESCRIPTIONS, ids):
            found[contact_id].prescriptions.append(StoredPrescription(*prescription))
    return found


@dataclass
class Codes:
    """What the portal knows of a batch's RB codes, under the current access."""

    contact_ids: dict[str, int] = field(default_factory=dict)
    """Of the batch's codes, and of every code of the contacts that have its phones."""
    revoked: set[str] = field(default_factory=set)
    """The unlinked ones whose revocation RB has reported."""


def codes_known(session: Session, organization_id: int, codes: set[str], contact_ids: Collection[int]) -> Codes:
    if not codes:
        return Codes()
    version = access_version_of(session, organization_id)
    links = select(Link.customer_id, Link.contact_id).where(Link.access_version == version)
    by_code = links.where(Link.organization_id == organization_id, among(Link.customer_id, codes))
    linked = dict(session.execute(by_code.union_all(links.where(among(Link.contact_id, contact_ids)))).all())
    revoked = select(ConsentEntry.customer_id).where(
        ConsentEntry.organization_id == organization_id,
        ConsentEntry.access_version == version,
        among(ConsentEntry.customer_id, codes - linked.keys()),
    )
    return Codes(linked, set(filter(None, session.scalars(revoked))))
