"""Opens and resolves the notes that tell RB which expiry dates it still owes."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, any_, func, select
from sqlalchemy import update as sql_update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.automations.rules import Trigger
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among
from portal.journeys.models import Diagnostic, Order, Prescription
from portal.journeys.queries import ORDER_STANDS
from portal.journeys.situation import Situation


def update(situation: Situation, lacking: Collection[Prescription], heard_of: Collection[Prescription]) -> None:
    if lacking:
        rows = [
            {"organization_id": each.organization_id, "prescription_id": each.id, "event_id": each.event_id}
            for each in lacking
        ]
        situation.session.execute(insert(Diagnostic).on_conflict_do_nothing(), rows)
    if dated := [each.id for each in heard_of if each.expires_on and each.delivered_at]:
        resolve(situation.session, situation.organization_id, among(Prescription.id, dated))


def review(session: Session, organization_id: int) -> None:
    """After a change of automations or senders: a diagnostic stays open only while some automation needs its date."""
    covers_shop = (func.cardinality(Automation.company_ids) == 0) | (Order.company_id == any_(Automation.company_ids))
    needed = (
        select(Prescription.id)
        .join(Prescription.order)
        .join(Prescription.contact)
        .join(Automation, Automation.sender_id == Contact.sender_id)
        .where(Prescription.id == Diagnostic.prescription_id, Prescription.expires_on.is_(None), ORDER_STANDS)
        .where(Automation.trigger == Trigger.PRESCRIPTION, Automation.active, covers_shop)
        .exists()
    )
    ours = sql_update(Diagnostic).where(Diagnostic.organization_id == organization_id)
    session.execute(ours.where(Diagnostic.resolved_at.is_(None), ~needed).values(resolved_at=clock.now()))
    session.execute(ours.where(Diagnostic.resolved_at.is_not(None), needed).values(resolved_at=None))


def resolve(session: Session, organization_id: int, *of_prescriptions: ColumnElement[bool]) -> None:
    session.execute(
        sql_update(Diagnostic)
        .where(Diagnostic.organization_id == organization_id, Diagnostic.resolved_at.is_(None))
        .where(Diagnostic.prescription_id.in_(select(Prescription.id).where(*of_prescriptions)))
        .values(resolved_at=clock.now())
    )
