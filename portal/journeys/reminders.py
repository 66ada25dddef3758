"""Enters stored prescriptions into the automations that follow them, for the steps that are still ahead."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session, joinedload, selectinload

from portal.automations.models import Automation, first_sender
from portal.contacts.models import Contact
from portal.core import bulk, clock
from portal.core.database import among, owned
from portal.journeys import diagnostics, scheduling
from portal.journeys.entering import Enroller
from portal.journeys.facts import Facts
from portal.journeys.models import Decision
from portal.journeys.rules import EntryVerdict
from portal.messages.models import Run
from portal.orders.models import Order, Prescription
from portal.orders.queries import ORDER_STANDS
from portal.reasons import Reason

WITH_ITS_RECORDS = (selectinload(Prescription.order).undefer(Order.items), joinedload(Prescription.contact))
_NOTE_PAST = bulk.ColumnInsert(
    {"prescription_id": "bigint", "contact_id": "bigint"},
    f"""
    INSERT INTO decisions (organization_id, automation_id, reason, created_at, prescription_id, contact_id)
    SELECT :organization_id, :automation_id, '{Reason.ALREADY_PAST}', :now, prescription_id, contact_id FROM given
    """,
)


def following(automations: Iterable[Automation]) -> list[Automation]:
    return [each for each in automations if each.active and each.trigger.follows_prescriptions and each.steps]


def last_expiry_past(automations: Iterable[Automation], now: datetime) -> date:
    """The latest expiry for which none of their steps is ahead."""
    return clock.day_of(now - max(step.offset for each in automations for step in each.steps))


def has_a_step_ahead(automations: Iterable[Automation], now: datetime) -> ColumnElement[bool]:
    may_start = Prescription.delivered_at.is_not(None) | Prescription.entered_at.is_not(None)
    return may_start & (Prescription.expires_on > last_expiry_past(automations, now))


def awaiting(automation: Automation, now: datetime) -> list[ColumnElement[bool]]:
    """Delivered or entered prescriptions that never entered the automation, and whose last step is still to come."""
    of_order = select(Order.company_id).where(Order.id == Prescription.order_id).scalar_subquery()
    of_contact = select(Contact.company_id).where(Contact.id == Prescription.contact_id).scalar_subquery()
    shop = func.coalesce(of_order, Prescription.company_id, of_contact, "")
    archived = [each.company_id for each in automation.shops.values() if each.archived_at]
    conditions = [
        Prescription.organization_id == automation.organization_id,
        has_a_step_ahead([automation], now),
        ~Prescription.order.has(~Order.is_imported & ~ORDER_STANDS),
        ~among(shop, archived),
        ~exists().where(Run.automation_id == automation.id, Run.identity == Prescription.run_identity),
    ]
    if not automation.shop_sender:
        theirs = (Contact.sender_id == automation.sender_id) | Contact.sender_id.is_(None)
        conditions.append(Prescription.contact.has(theirs))
    if automation.company_ids:
        conditions.append(among(shop, automation.company_ids))
    return conditions


def enrol(session: Session, automation: Automation, which: ColumnElement[bool], most: int) -> dict[int, Reason]:
    """Puts to the automation the first of those prescriptions that await it. Returns each one's verdict, by id."""
    if not following([automation]):
        return {}
    query = select(Prescription).where(*awaiting(automation, clock.now()), which).options(*WITH_ITS_RECORDS)
    prescriptions = session.scalars(query.order_by(Prescription.id).limit(most)).all()
    facts = Facts(session, automation.organization_id, {each.contact for each in prescriptions})
    enroller, reasons = Enroller(facts, ()), {}
    for each in prescriptions:
        verdict = _enter(facts, enroller, automation, each, None)
        enroller.batch.note(each.contact, automation, verdict.reason, each.event_id, each, verdict.condition)
        reasons[each.id] = verdict.reason
    enroller.batch.store()
    return reasons


def plan(facts: Facts, new_ids: Collection[int] = (), *, those_of_rb_too: bool = False) -> None:
    """Puts new prescriptions to the active automations, and these contacts' entered ones to those that judged them.

    So a consent that comes after the import still brings the reminders. Repeating it changes nothing.
    """
    if not (automations := following(facts.automations)):
        return
    session, theirs = facts.session, among(Prescription.contact_id, (each.id for each in facts.contacts))
    ahead = has_a_step_ahead(automations, facts.now)
    known = ahead if those_of_rb_too else ahead & Prescription.entered_at.is_not(None)
    query = owned(Prescription, facts.organization_id).where(theirs, known | among(Prescription.id, new_ids))
    stored = session.scalars(query.options(*WITH_ITS_RECORDS).order_by(Prescription.id)).all()
    if not (prescriptions := [each for each in stored if each.known_since and each.expires_on]):
        return
    runs, noted = runs_of(facts, prescriptions), _last_verdicts(facts, prescriptions)
    enroller, by_identity = Enroller(facts, runs), {(run.automation_id, run.identity): run for run in runs}
    for run in runs:
        scheduling.follow_shop(run)
    for each in prescriptions:
        for automation in automations:
            last = noted.get((automation.id, each.id))
            if last or each.id in new_ids:
                its_run = by_identity.get((automation.id, each.run_identity))
                verdict = _enter(facts, enroller, automation, each, its_run)
                if verdict.enters or not (its_run or verdict == last):  # A run speaks for itself.
                    enroller.batch.note(each.contact, automation, verdict.reason, None, each, verdict.condition)
    enroller.batch.store()


def follow_new(facts: Facts, new_ids: Collection[int]) -> None:
    """Applies a change of these contacts' prescriptions, which may have made another of them the newest."""
    scheduling.cancel_stopped(facts)
    plan(facts, new_ids, those_of_rb_too=True)
    diagnostics.review(facts.session, facts.organization_id, facts.contacts)


def note_past(session: Session, automations: Iterable[Automation], prescriptions: Sequence[Sequence[int]]) -> None:
    """Notes that new prescriptions have no step ahead. Each is given as its id and its contact's."""
    for automation in automations:
        shared = {"organization_id": automation.organization_id, "automation_id": automation.id, "now": clock.now()}
        _NOTE_PAST.run(session, prescriptions, **shared)


def runs_of(facts: Facts, prescriptions: Iterable[Prescription]) -> Sequence[Run]:
    query = select(Run).where(among(Run.prescription_id, (each.id for each in prescriptions)))
    return facts.session.scalars(query.options(selectinload(Run.sends))).all()


def _last_verdicts(facts: Facts, prescriptions: Iterable[Prescription]) -> dict[tuple[int, int], EntryVerdict]:
    """By automation and prescription."""
    decided = select(Decision.automation_id, Decision.prescription_id, Decision.reason, Decision.condition)
    decided = decided.where(among(Decision.prescription_id, (each.id for each in prescriptions))).order_by(Decision.id)
    return {(row.automation_id, row.prescription_id): EntryVerdict(*row[2:]) for row in facts.session.execute(decided)}


def _enter(
    facts: Facts, enroller: Enroller, automation: Automation, prescription: Prescription, run: Run | None
) -> EntryVerdict:
    entrant = automation.trigger.stored_entrant(prescription)
    if prescription.delivered_at is None:  # It has no event, so its run begins when it enters.
        entrant.occurred_at = run.occurred_at if run else facts.now
        if entrant.contact.sender_id is None:
            entrant.contact.sender_id = first_sender(facts.automations, entrant.company_id)
    return enroller.enter(automation, entrant, only_ahead=True)
