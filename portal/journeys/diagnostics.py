"""Opens and resolves the notes that tell RB which expiry dates it still owes."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, any_, exists, func, select, true
from sqlalchemy import update as sql_update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Bundle, Session

from portal.automations.models import Automation
from portal.automations.rules import Trigger
from portal.contacts.ledger import consents_of
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among
from portal.journeys.models import Diagnostic, Order, Prescription
from portal.journeys.queries import ORDER_STANDS
from portal.journeys.situation import Situation


def update(situation: Situation, lacking: Collection[Prescription], heard_of: Collection[Prescription]) -> None:
    rows: list[dict[str, object]] = [
        {"organization_id": each.organization_id, "prescription_id": each.id, "event_id": each.event_id}
        for each in lacking
    ]
    _open(situation.session, rows)
    if dated := [each.id for each in heard_of if each.expires_on and each.delivered_at]:
        resolve(situation.session, situation.organization_id, among(Prescription.id, dated))


def review(session: Session, organization_id: int, contacts: Collection[Contact] | None = None) -> None:
    """Leaves open exactly the diagnostics whose date an active automation needs, of these contacts or of all."""
    theirs = true() if contacts is None else among(Prescription.contact_id, (each.id for each in contacts))
    covers_shop = (func.cardinality(Automation.company_ids) == 0) | (Order.company_id == any_(Automation.company_ids))
    applies = exists().where(
        Automation.sender_id == Contact.sender_id,
        Automation.trigger == Trigger.PRESCRIPTION,
        Automation.active,
        covers_shop,
    )
    contact: Bundle[Any] = Bundle("contact", Contact.id, Contact.phone)
    undated = session.execute(
        select(Prescription.id, Prescription.event_id, Prescription.delivered_at, contact)
        .join(Prescription.order)
        .join(Prescription.contact)
        .where(Prescription.organization_id == organization_id, theirs, ORDER_STANDS, applies)
        .where(Prescription.expires_on.is_(None), Prescription.delivered_at.is_not(None))
    ).all()
    consents = consents_of(session, organization_id, {row.contact for row in undated})
    needed = [row for row in undated if consents[row.contact.id].covers(row.delivered_at)]
    resolve(session, organization_id, theirs, ~among(Prescription.id, (row.id for row in needed)))
    _open(
        session,
        [{"organization_id": organization_id, "prescription_id": row.id, "event_id": row.event_id} for row in needed],
    )


def _open(session: Session, rows: list[dict[str, object]]) -> None:
    if rows:
        reopening = insert(Diagnostic).on_conflict_do_update(
            index_elements=[Diagnostic.prescription_id],
            set_={"resolved_at": None},
            where=Diagnostic.resolved_at.is_not(None),
        )
        session.execute(reopening, rows)


def resolve(session: Session, organization_id: int, *of_prescriptions: ColumnElement[bool]) -> None:
    session.execute(
        sql_update(Diagnostic)
        .where(Diagnostic.organization_id == organization_id, Diagnostic.resolved_at.is_(None))
        .where(Diagnostic.prescription_id.in_(select(Prescription.id).where(*of_prescriptions)))
        .values(resolved_at=clock.now())
    )
