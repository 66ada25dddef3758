"""Changes to an automation, with what they mean for its runs."""

from datetime import datetime

from sqlalchemy import ColumnElement, exists, func, insert, literal, or_, select, update
from sqlalchemy.orm import Session, joinedload

from portal.automations import service as automations
from portal.automations.models import Automation, Step
from portal.automations.queries import automations_of
from portal.automations.rules import AutomationDraft
from portal.contacts.models import Contact
from portal.contacts.queries import refusers_of_offers
from portal.contacts.rules import Purpose
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, owned, use_case
from portal.core.queue import Job, wake_after_commit
from portal.journeys import diagnostics, scheduling, stops, yearly
from portal.journeys.enrolment import Enroller, runs_of_orders
from portal.journeys.facts import Facts
from portal.messages.models import Run, Send
from portal.messages.states import SendKind, SendState
from portal.orders.models import Order, Prescription
from portal.orders.queries import ORDER_STANDS
from portal.reasons import Reason

BATCH = 500


@use_case
def save_automation(
    session: Session, actor: Actor, automation: Automation | None, draft: AutomationDraft
) -> Automation:
    lock_organization(session, actor.organization_id)
    before = automation.as_draft() if automation else None
    offers_before = _offers_in(automation) if automation else set()
    automation = automations.save_automation(session, actor, automation, draft)
    if before is None or before == automation.as_draft():
        return automation
    offsets = {step.id: step.offset_minutes for step in before.steps}
    for step in sorted(automation.all_steps, key=lambda step: step.removed):  # A removal may end a run: it goes last.
        if step.removed and step.id in offsets:
            scheduling.cancel_where(session, actor.organization_id, Reason.STEP_REMOVED, Send.step_id == step.id)
        elif not step.removed and step.id not in offsets:
            _add_to_open_runs(session, automation, step)
        elif not step.removed and step.offset_minutes != offsets[step.id]:
            _move_pending(session, automation, step)
    if automation.activated_at and _offers_in(automation) - offers_before:
        stops.reconsider(session, actor.organization_id, refusers_of_offers(session, actor.organization_id))
    _follow_change(session, automation)
    scheduling.release_waiting(session, actor.organization_id)
    return automation


def _offers_in(automation: Automation) -> set[Step]:
    return {step for step in automation.steps if automation.purpose_of(step, automation.sender) is Purpose.MARKETING}


def _move_pending(session: Session, automation: Automation, step: Step) -> None:
    due_at = Run.anchor_at + step.offset
    session.execute(
        update(Send)
        .where(Send.run_id == Run.id, Run.automation_id == automation.id, Send.step_id == step.id)
        .where(Send.state == SendState.SCHEDULED, Send.kind == SendKind.JOURNEY)
        .values(due_at=due_at, next_try_at=due_at, reason=Reason.NOT_DUE, fault=None)
    )


def _add_to_open_runs(session: Session, automation: Automation, step: Step) -> None:
    """Journeys still under way get the new step if its time is ahead. Finished ones stay finished."""
    due_at, now = Run.anchor_at + step.offset, clock.now()
    values: dict[str, ColumnElement[object]] = {
        "organization_id": literal(automation.organization_id),
        "kind": literal(SendKind.JOURNEY.value),
        "step_id": literal(step.id),
        "state": literal(SendState.SCHEDULED.value),
        "reason": literal(Reason.NOT_DUE.value),
        "company_id": func.coalesce(Order.company_id, Contact.company_id),
        "created_at": literal(now),
    }
    rows = (
        select(Run.id, Run.contact_id, Contact.sender_id, due_at.label("due"), due_at.label("next"), *values.values())
        .join(Run.contact)
        .outerjoin(Run.order)
        .where(Run.automation_id == automation.id, due_at > now)
        .where(exists().where(Send.run_id == Run.id, Send.state == SendState.SCHEDULED))
    )
    session.execute(
        insert(Send).from_select(["run_id", "contact_id", "sender_id", "due_at", "next_try_at", *values], rows)
    )


def replan_yearly(session: Session, automation: Automation) -> None:
    """Has a worker plan a yearly automation's existing contacts again, since there may be a million."""
    if automation.trigger.is_yearly and automation.active:
        automation.planning_after = 0
        wake_after_commit(session, Job.PLAN_BIRTHDAYS)


def follow_wide_change(session: Session, organization_id: int) -> None:
    """Judges diagnostics, yearly runs and waiting sends afresh, after a change to many contacts' sender or shop."""
    diagnostics.review(session, organization_id)
    for automation in automations_of(session, organization_id):
        replan_yearly(session, automation)
    scheduling.release_waiting(session, organization_id)


def _follow_change(session: Session, changed: Automation) -> None:
    if changed.trigger.follows_prescriptions:
        diagnostics.review(session, changed.organization_id)
    # A change to any automation may leave a single sender for the contacts that still have none.
    every = automations_of(session, changed.organization_id)
    unassigned = owned(Contact, changed.organization_id).where(Contact.sender_id.is_(None))
    dated = yearly.having_a_date(every)
    concerns_all = dated and session.scalar(select(unassigned.where(or_(*dated)).exists()))
    for automation in every if concerns_all else [changed]:
        replan_yearly(session, automation)


@use_case
def set_active(session: Session, actor: Actor, automation: Automation, active: bool) -> None:
    lock_organization(session, actor.organization_id)
    was_active = automation.active
    automations.set_active(session, actor, automation, active)
    if active != was_active:
        _follow_change(session, automation)
        scheduling.release_waiting(session, actor.organization_id)


@use_case
def archive(session: Session, actor: Actor, automation: Automation) -> None:
    automations.archive(session, actor, automation)
    its_runs = scheduling.of_runs(Run.automation_id == automation.id)
    scheduling.cancel_where(session, actor.organization_id, Reason.AUTOMATION_ARCHIVED, its_runs)
    _follow_change(session, automation)


def _prescriptions_ahead(automation: Automation, now: datetime) -> list[ColumnElement[bool]]:
    """Delivered prescriptions that never entered the automation, and whose last step is still to come."""
    last_offset = max(step.offset for step in automation.steps)
    conditions = [
        Prescription.organization_id == automation.organization_id,
        Prescription.delivered_at.is_not(None),
        Prescription.expires_on > clock.day_of(now - last_offset),
        Prescription.contact.has(Contact.sender_id == automation.sender_id),
        Prescription.order.has(ORDER_STANDS),
        ~exists().where(Run.automation_id == automation.id, Run.identity == Prescription.run_identity),
    ]
    if automation.company_ids:
        conditions.append(Prescription.order.has(Order.company_id.in_(automation.company_ids)))
    return conditions


def count_prescriptions_ahead(session: Session, automation: Automation) -> int:
    if not automation.trigger.follows_prescriptions or not automation.steps:
        return 0
    return (
        session.scalar(select(func.count(Prescription.id)).where(*_prescriptions_ahead(automation, clock.now()))) or 0
    )


def enrol_stored_prescriptions(session: Session, automation: Automation) -> int:
    """Enrols those with a step ahead, in batches so that no stop event waits long. Returns how many entered."""
    entered, after = 0, 0
    while reasons := _enrol_batch(session, automation, after):
        entered += list(reasons.values()).count(Reason.ENROLLED)
        after = max(reasons)
    return entered


@use_case
def _enrol_batch(session: Session, automation: Automation, after: int) -> dict[int, Reason]:
    lock_organization(session, automation.organization_id)
    if not automation.active or not automation.trigger.follows_prescriptions:
        return {}
    query = select(Prescription).where(*_prescriptions_ahead(automation, clock.now()), Prescription.id > after)
    query = query.options(joinedload(Prescription.order), joinedload(Prescription.contact))
    prescriptions = session.scalars(query.order_by(Prescription.id).limit(BATCH)).all()
    facts = Facts(session, automation.organization_id, {each.contact for each in prescriptions})
    enroller = Enroller(facts, runs_of_orders(facts, (each.order_id for each in prescriptions)))
    reasons = {}
    for each in prescriptions:
        verdict = enroller.enter(automation, automation.trigger.stored_entrant(each), only_ahead=True)
        enroller.batch.note(each.contact, automation, verdict.reason, each.event_id, each, verdict.condition)
        reasons[each.id] = verdict.reason
    enroller.batch.store()
    return reasons
