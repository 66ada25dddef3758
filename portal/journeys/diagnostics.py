"""Opens and resolves the notes that tell RB which expiry dates it still owes."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, any_, exists, func, select, true
from sqlalchemy import update as sql_update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session, contains_eager

from portal.automations.models import Automation
from portal.automations.queries import automations_of
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among
from portal.journeys.facts import Facts
from portal.journeys.judging import judge_entry
from portal.journeys.models import Diagnostic
from portal.journeys.rules import EntryVerdict
from portal.orders.models import Order, Prescription
from portal.orders.queries import ORDER_STANDS
from portal.reasons import Reason
from portal.triggers.base import Entrant
from portal.triggers.registry import TRIGGERS


def follow_events(facts: Facts, lacking: Collection[Prescription], heard_of: Collection[Prescription]) -> None:
    """Opens one for each prescription that lacks its expiry, and resolves those of the others that were heard of."""
    _open(facts.session, facts.organization_id, lacking)
    if dated := [each.id for each in heard_of if each.expires_on and each.delivered_at]:
        resolve(facts.session, facts.organization_id, among(Prescription.id, dated))


def is_owed_its_expiry(entrant: Entrant, verdict: EntryVerdict) -> bool:
    """Whether the automation applies to the entrant, and RB has yet to send the date that it counts from."""
    return entrant.lacks is Reason.EXPIRY_MISSING and verdict.reason in (entrant.lacks, Reason.NEWER_PRESCRIPTION)


def review(session: Session, organization_id: int, contacts: Collection[Contact] | None = None) -> None:
    """Leaves open exactly the diagnostics whose date an active automation needs, of these contacts or of all.

    SQL only narrows down the prescriptions. The engine's decision has the last word.
    """
    theirs = true() if contacts is None else among(Prescription.contact_id, (each.id for each in contacts))
    covers_shop = (func.cardinality(Automation.company_ids) == 0) | (Order.company_id == any_(Automation.company_ids))
    applies = exists().where(
        Automation.organization_id == organization_id,
        Automation.shop_sender | (Automation.sender_id == Contact.sender_id),
        Automation.trigger.in_([each for each in TRIGGERS if each.follows_prescriptions]),
        Automation.active,
        covers_shop,
    )
    awaited = (
        select(Prescription)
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
    # Judging is slow, and a change of consent or of tags has reviewed the open ones already.
    if contacts is None and not any(each.conditions for each in _following(automations_of(session, organization_id))):
        is_open = exists().where(Diagnostic.prescription_id == Prescription.id, Diagnostic.resolved_at.is_(None))
        awaited = awaited.where(~is_open)
    awaited = awaited.options(contains_eager(Prescription.order), contains_eager(Prescription.contact))
    if candidates := session.scalars(awaited).all():
        facts = Facts(session, organization_id, {each.contact for each in candidates})
        owed = {each.id: each for each in candidates if _is_needed(facts, each)}
        resolve(
            session, organization_id, among(Prescription.id, (each.id for each in candidates if each.id not in owed))
        )
        _open(session, organization_id, owed.values())


def _following(automations: list[Automation]) -> list[Automation]:
    return [each for each in automations if each.active and each.trigger.follows_prescriptions]


def _is_needed(facts: Facts, prescription: Prescription) -> bool:
    entrants = ((each, each.trigger.stored_entrant(prescription)) for each in _following(facts.automations))
    return any(is_owed_its_expiry(entrant, judge_entry(facts, each, entrant)) for each, entrant in entrants)


def _open(session: Session, organization_id: int, prescriptions: Collection[Prescription]) -> None:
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
