"""Opens and resolves the notes that tell RB which expiry dates it still owes."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Row, any_, exists, func, select, true
from sqlalchemy import update as sql_update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Bundle, Session

from portal.automations.models import Automation
from portal.automations.rules import Trigger
from portal.contacts.ledger import consents_of
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among
from portal.journeys.facts import Facts
from portal.journeys.models import Diagnostic
from portal.orders.models import Order, Prescription
from portal.orders.queries import ORDER_STANDS


def update(facts: Facts, lacking: Collection[Prescription], heard_of: Collection[Prescription]) -> None:
    _open(facts.session, facts.organization_id, lacking)
    if dated := [each.id for each in heard_of if each.expires_on and each.delivered_at]:
        resolve(facts.session, facts.organization_id, among(Prescription.id, dated))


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
    awaited = (
        select(Prescription.id)
        .join(Prescription.order)
        .join(Prescription.contact)
        .where(Prescription.organization_id == organization_id, theirs, ORDER_STANDS, applies)
        .where(Prescription.expires_on.is_(None), Prescription.delivered_at.is_not(None))
    )
    unneeded = sql_update(Diagnostic).where(
        Diagnostic.organization_id == organization_id,
        Diagnostic.resolved_at.is_(None),
        ~awaited.where(Prescription.id == Diagnostic.prescription_id).exists(),
    )
    if contacts is not None:
        unneeded = unneeded.where(Diagnostic.prescription_id.in_(select(Prescription.id).where(theirs)))
    session.execute(unneeded.values(resolved_at=clock.now()))
    if contacts is None:  # Consent is slow to judge, and each change of it has reviewed the open ones already.
        is_open = exists().where(Diagnostic.prescription_id == Prescription.id, Diagnostic.resolved_at.is_(None))
        awaited = awaited.where(~is_open)
    contact: Bundle[Any] = Bundle("contact", Contact.id, Contact.phone)
    rows = session.execute(awaited.add_columns(Prescription.event_id, Prescription.delivered_at, contact)).all()
    consents = consents_of(session, organization_id, {row.contact for row in rows})
    refused = {row.id for row in rows if not consents[row.contact.id].covers(row.delivered_at)}
    if refused:
        resolve(session, organization_id, among(Prescription.id, refused))
    _open(session, organization_id, [row for row in rows if row.id not in refused])


def _open(
    session: Session, organization_id: int, prescriptions: Collection[Prescription | Row[*tuple[Any, ...]]]
) -> None:
    if prescriptions:
        reopening = insert(Diagnostic).on_conflict_do_update(
            index_elements=[Diagnostic.prescription_id],
            set_={"resolved_at": None},
            where=Diagnostic.resolved_at.is_not(None),
        )
        rows = [{"prescription_id": each.id, "event_id": each.event_id} for each in prescriptions]
        session.execute(reopening.values(organization_id=organization_id), rows)


def resolve(session: Session, organization_id: int, *of_prescriptions: ColumnElement[bool]) -> None:
    session.execute(
        sql_update(Diagnostic)
        .where(Diagnostic.organization_id == organization_id, Diagnostic.resolved_at.is_(None))
        .where(Diagnostic.prescription_id.in_(select(Prescription.id).where(*of_prescriptions)))
        .values(resolved_at=clock.now())
    )
