"""Changes to an automation, with what they mean for its runs."""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from portal.automations import service as automations
from portal.automations.models import Automation, Step
from portal.automations.queries import automations_of
from portal.automations.rules import AutomationDraft
from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from portal.contacts.rules import Purpose
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, owned, use_case
from portal.journeys import bulk_changes, passes, reminders, scheduling, yearly
from portal.journeys.bulk_changes import Pass
from portal.journeys.models import ChangeKind
from portal.orders.models import Prescription
from portal.reasons import Reason
from portal.senders.models import Sender

BATCH = 100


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
    edits = list(_edits_of_steps(automation, before))
    step_ids = [step.id for step in automation.all_steps]
    if automation.shop_sender and not before.shop_sender:
        edits.append(passes.FollowSender(step_ids=step_ids))
    walks = [*edits, passes.JudgeWaitingAgain(step_ids=step_ids)]
    if automation.activated_at and _offers_in(automation) - offers_before:
        walks.append(passes.StopRefusedOffers())
    _follow_change(session, automation, walks, held_step_ids=step_ids if edits else ())
    return automation


def _offers_in(automation: Automation) -> set[Step]:
    senders: Sequence[Sender | None] = automation.senders or (None,)
    return {
        step for step in automation.steps for each in senders if automation.purpose_of(step, each) is Purpose.MARKETING
    }


def _edits_of_steps(automation: Automation, before: AutomationDraft) -> Iterator[Pass]:
    offsets = {step.id: step.offset_minutes for step in before.steps}
    for step in (each for each in automation.all_steps if not each.removed):
        if step.id not in offsets:
            others = [each.id for each in automation.all_steps if each is not step]
            yield passes.AddStep(step_id=step.id, other_step_ids=others, added_at=clock.now())
        elif step.offset_minutes != offsets[step.id]:
            yield passes.FollowOffset(step_id=step.id)
    # A removal may end a run, so it goes last.
    if removed := [step.id for step in automation.all_steps if step.removed and step.id in offsets]:
        yield passes.CancelSteps(reason=Reason.STEP_REMOVED, step_ids=removed)


def follow_wide_change(session: Session, organization_id: int) -> None:
    """Judges diagnostics, yearly runs and held sends afresh, after a change to many contacts' sender or shop."""
    bulk_changes.begin(session, organization_id, ChangeKind.CONNECTION, passes.AFTER_A_WIDE_CHANGE)


def _follow_change(
    session: Session, changed: Automation, walks: Sequence[Pass] = (), held_step_ids: Collection[int] = ()
) -> None:
    if changed.trigger.follows_prescriptions:
        walks = [*walks, passes.ReviewDiagnostics()]
    bulk_changes.begin(session, changed.organization_id, ChangeKind.AUTOMATION, walks, held_step_ids=held_step_ids)
    # A change to any automation may leave a single sender for the contacts that still have none.
    every = automations_of(session, changed.organization_id)
    unassigned = owned(Contact, changed.organization_id).where(Contact.sender_id.is_(None), PRESENT)
    dated = yearly.having_a_date(every)
    concerns_all = dated and session.scalar(select(unassigned.where(or_(*dated)).exists()))
    for automation in every if concerns_all else [changed]:
        scheduling.replan_yearly(session, automation)


@use_case
def set_active(session: Session, actor: Actor, automation: Automation, active: bool) -> None:
    lock_organization(session, actor.organization_id)
    was_active = automation.active
    automations.set_active(session, actor, automation, active)
    if active != was_active:
        _follow_change(session, automation)


@use_case
def archive(session: Session, actor: Actor, automation: Automation) -> None:
    automations.archive(session, actor, automation)
    step_ids = [step.id for step in automation.all_steps]
    _follow_change(
        session, automation, [passes.CancelSteps(reason=automation.trigger.when_archived, step_ids=step_ids)]
    )


def count_prescriptions_ahead(session: Session, automation: Automation) -> int:
    if not automation.trigger.follows_prescriptions or not automation.steps:
        return 0
    return session.scalar(select(func.count(Prescription.id)).where(*reminders.awaiting(automation, clock.now()))) or 0


def enrol_stored_prescriptions(session: Session, automation: Automation) -> int:
    """Enrols those with a step ahead, in batches so that no stop event waits long. Returns how many entered."""
    entered, after = 0, 0
    while reasons := _enrol_batch(session, automation, after):
        entered += list(reasons.values()).count(Reason.ENROLLED)
        after = max(reasons)
    return entered


@use_case
def begin_enrolling_prescriptions(session: Session, automation: Automation) -> None:
    """Leaves the same to a worker, for more than a person can wait for."""
    lock_organization(session, automation.organization_id)
    past = reminders.last_expiry_past([automation], clock.now())
    walk = passes.EnrolPrescriptions(automation_id=automation.id, expiring_after=past)
    bulk_changes.begin(session, automation.organization_id, ChangeKind.REMINDERS, [walk])


@use_case
def _enrol_batch(session: Session, automation: Automation, after: int) -> dict[int, Reason]:
    lock_organization(session, automation.organization_id)
    return reminders.enrol(session, automation, Prescription.id > after, BATCH)
