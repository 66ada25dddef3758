"""Changes to an automation's own rows. `journeys.services.automations` adds what they mean for its runs."""

import dataclasses
import itertools
from datetime import time

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations import attachments, queries, reviews, variables
from portal.automations.models import Automation, Step
from portal.automations.rules import (
    MAX_HOLDOUT_PERCENT,
    MAX_LATENESS_MINUTES,
    MAX_STEPS,
    MINUTES_PER_DAY,
    AutomationDraft,
    StepDraft,
)
from portal.automations.wording import sender_to_show, template_of
from portal.conditions import rules as conditions
from portal.contacts.rules import Purpose
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.pictures import service as pictures
from portal.providers.whatsapp import MAX_TEXT_LENGTH
from portal.senders.models import Sender
from portal.shops.queries import senders_for, shops_of
from portal.triggers.base import Trigger


@use_case
def save_automation(
    session: Session,
    actor: Actor,
    automation: Automation | None,
    draft: AutomationDraft,
    original: Automation | None = None,
) -> Automation:
    """Stores the draft. A copy names its `original`, whose removed shops it may keep."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    _check(session, organization_id, automation, draft, original or automation)
    require_reach(actor, automation)
    _check_reach_of(session, actor, automation, draft)
    senders = queries.senders_of_draft(session, organization_id, draft)
    sender = None if draft.shop_sender else next(iter(senders), None)
    steps = [
        checked_step(step, draft.trigger, sender_to_show(step, senders), f"steps-{index}-")
        for index, step in enumerate(draft.steps)
    ]
    on_entry = conditions.checked(draft.conditions, draft.trigger, on_step=False)
    for index, step in enumerate(steps):
        pictures.keep(session, organization_id, step.picture, f"steps-{index}-upload")
    before = automation.as_draft() if automation else None

    automation = automation or Automation(organization_id=organization_id, trigger=draft.trigger)
    automation.name, automation.sender, automation.company_ids = draft.name, sender, list(draft.company_ids)
    automation.opens_at, automation.closes_at = draft.hours.opens_at, draft.hours.closes_at
    automation.weekdays, automation.skip_holidays = sorted(draft.hours.weekdays), draft.hours.skip_holidays
    automation.stop_on_delivery = draft.stop_on_delivery
    automation.stop_on_new_prescription = draft.stop_on_new_prescription
    automation.purpose, automation.conditions = draft.purpose or draft.trigger.purpose, on_entry
    automation.skip_repeats, automation.latest_step_only = draft.skip_repeats, draft.latest_step_only
    automation.shop_sender, automation.shop_hours = draft.shop_sender, draft.shop_hours
    automation.holdout_percent = draft.holdout_percent
    _replace_steps(automation, steps)
    session.add(automation)
    session.flush()
    reviews.tidy_versions(session, automation)
    if automation.active:
        _require_complete(automation)
    if automation.as_draft() != before:
        audit.record(session, actor, "automation.changed" if before else "automation.created", automation.id)
    return automation


def require_reach(actor: Actor, automation: Automation | None) -> None:
    if automation and not actor.reaches(automation.company_ids):
        raise RefusedError(_("Only an administrator of the whole chain can do this."))


def _check_reach_of(session: Session, actor: Actor, automation: Automation | None, draft: AutomationDraft) -> None:
    if not actor.reaches(draft.company_ids):
        raise RefusedError(_("Choose among your own shops."), field="company_ids")
    is_new_sender = draft.sender_id not in (None, automation and automation.sender_id)
    if actor.company_ids and is_new_sender and draft.sender_id not in [each.id for each in senders_for(session, actor)]:
        raise NotFoundError


def _replace_steps(automation: Automation, steps: list[StepDraft]) -> None:
    unclaimed: dict[int | None, Step] = {step.id: step for step in automation.steps}
    for wanted in steps:
        if (step := unclaimed.pop(wanted.id, None)) is None:
            automation.all_steps.append(step := Step())
        step.take(wanted)
    for step in unclaimed.values():
        step.removed = True


def _check(
    session: Session,
    organization_id: int,
    automation: Automation | None,
    draft: AutomationDraft,
    original: Automation | None,
) -> None:
    if automation and automation.archived_at:
        raise RefusedError(_("An archived automation cannot change. Duplicate it instead."))
    if automation and automation.trigger != draft.trigger:
        raise RefusedError(_("An automation keeps its trigger. Create another one."))
    if automation and automation.trigger.has_audience and automation.activated_at:
        _require_same_reach(automation, draft)
    if queries.automation_named(session, organization_id, draft.name) not in (None, automation):
        raise RefusedError(_("Another automation has this name."), field="name")
    known = {*shops_of(session, organization_id), *(original.company_ids if original else ())}
    if unknown := set(draft.company_ids) - known:
        raise RefusedError(_("The connection has no shop %(id)s.", id=min(unknown)), field="company_ids")
    if not draft.hours.weekdays:
        raise RefusedError(_("Choose at least one day of the week."), field="weekdays")
    if draft.hours.closes_at is not None and draft.hours.closes_at <= (draft.hours.opens_at or time.min):
        raise RefusedError(_("Sending hours must end after they start."), field="closes_at")
    if set(draft.stop_rules) - set(draft.trigger.stop_rules):
        raise RefusedError(_("This stop rule does not apply to this trigger."))
    is_marketing = (draft.purpose or draft.trigger.purpose) is Purpose.MARKETING
    if not 0 <= draft.holdout_percent <= MAX_HOLDOUT_PERCENT:
        raise RefusedError(_("At most half can be held out."), field="holdout_percent")
    if draft.holdout_percent and not is_marketing:
        raise RefusedError(_("Only marketing can hold people out."), field="holdout_percent")
    if draft.trigger.has_audience and not is_marketing:
        raise RefusedError(_("A campaign is always marketing."), field="purpose")
    if len(draft.steps) > MAX_STEPS:
        raise RefusedError(_("An automation has at most %(most)d messages.", most=MAX_STEPS))


def _require_same_reach(started: Automation, draft: AutomationDraft) -> None:
    """A started campaign's audience was chosen for its numbers and shops. Under others it would be turned away."""
    before = started.sender_id, started.shop_sender, set(started.company_ids)
    if before != (draft.sender_id, draft.shop_sender, set(draft.company_ids)):
        message = _("A started campaign keeps its sender. To change it, move everything from that sender's page.")
        raise RefusedError(message, field="sender_id")


def checked_step(step: StepDraft, trigger: Trigger, sender: Sender | None, prefix: str = "") -> StepDraft:
    """The step as it is to be stored. `prefix` starts the names of its fields in the editor."""
    step = _with_template_text(step, trigger, sender, prefix)
    if (step.lateness_minutes or 0) > MAX_LATENESS_MINUTES:
        raise RefusedError(_("The lateness limit is at most a year."), field=f"{prefix}lateness")
    if step.ai_instructions is not None:
        if not step.ai_instructions.strip():
            raise RefusedError(_("Tell the AI what to write."), field=f"{prefix}ai_instructions")
        variables.check(step.ai_instructions, trigger, field=f"{prefix}ai_instructions")
    first, last = trigger.offset_days
    if not first <= step.offset_minutes // MINUTES_PER_DAY <= last:
        message = _(
            "With this trigger, a message goes from %(before)d days before to %(after)d days after.",
            before=-first,
            after=last,
        )
        raise RefusedError(message, field=f"{prefix}amount")
    if not 0 < len(step.text.strip()) <= MAX_TEXT_LENGTH:
        message = _("Write the message, in at most %(most)d characters.", most=MAX_TEXT_LENGTH)
        raise RefusedError(message, field=f"{prefix}text")
    variables.check(step.text, trigger, field=f"{prefix}text")
    variables.check(step.score_thanks or "", trigger, field=f"{prefix}score_thanks")
    step = attachments.checked(step, trigger, prefix)
    return dataclasses.replace(
        step, conditions=conditions.checked(step.conditions, trigger, on_step=True, prefix=prefix)
    )


def _with_template_text(step: StepDraft, trigger: Trigger, sender: Sender | None, prefix: str) -> StepDraft:
    use, template = step.template, template_of(step, sender)
    for text in use.parameters.values() if use else ():
        variables.check(text, trigger, field=f"{prefix}template")
    if use is None:
        return step
    if template is None and not step.text:
        raise RefusedError(
            _("The sender has no template %(name)s. Sync its templates, and choose one.", name=use.name),
            field=f"{prefix}template",
        )
    keys = template.layout.keys if template else list(use.parameters)
    if {key for key, text in use.parameters.items() if text.strip()} != set(keys):
        raise RefusedError(
            _("Fill in exactly the template's blanks: %(names)s.", names=", ".join(keys) or "—"),
            field=f"{prefix}template",
        )
    if template is None:  # Off Meta, it keeps its plain text.
        return step
    if step.ai_instructions is not None and use.ai_parameter not in [key for key in keys if ":" not in key]:
        raise RefusedError(_("Choose which blank of the template's body the AI fills."), field=f"{prefix}ai_parameter")
    picture = step.picture if template.layout.has_image else None
    return dataclasses.replace(step, text=template.layout.text(use.parameters), picture=picture, buttons=())


def _require_complete(automation: Automation) -> None:
    if lacks := automation.lacks:
        sentences = " ".join(str(lack.sentence) for lack in lacks)
        raise RefusedError(_("“%(name)s” cannot be active. %(why)s", name=automation.name, why=sentences))


@use_case
def set_active(session: Session, actor: Actor, automation: Automation, active: bool) -> None:
    lock_organization(session, actor.organization_id)
    require_reach(actor, automation)
    if active and automation.archived_at:
        raise RefusedError(_("An archived automation cannot change. Duplicate it instead."))
    if active:
        _require_complete(automation)
    if automation.active != active:
        automation.active = active
        automation.activated_at = clock.now() if active else automation.activated_at
        audit.record(session, actor, "automation.activated" if active else "automation.deactivated", automation.id)


@use_case
def archive(session: Session, actor: Actor, automation: Automation) -> None:
    lock_organization(session, actor.organization_id)
    require_reach(actor, automation)
    if automation.archived_at is None:
        automation.active, automation.archived_at, automation.planning_after = False, clock.now(), None
        audit.record(session, actor, "automation.archived", automation.id)


@use_case
def duplicate(session: Session, actor: Actor, original: Automation) -> Automation:
    """Stores an inactive copy. A limited administrator's serves only their own shops."""
    lock_organization(session, actor.organization_id)
    name = free_name(session, actor.organization_id, original.name)
    draft = dataclasses.replace(original.as_draft(), name=name)
    if actor.company_ids:
        senders = {each.id for each in senders_for(session, actor)}
        shops = [each for each in actor.company_ids if original.covers(each)]
        draft = dataclasses.replace(
            draft, company_ids=shops, sender_id=draft.sender_id if draft.sender_id in senders else None
        )
    return save_automation(session, actor, None, draft, original)


def free_name(session: Session, organization_id: int, wanted: str) -> str:
    names = itertools.chain([wanted], (f"{wanted[:110]} ({number})" for number in itertools.count(2)))
    return next(name for name in names if queries.automation_named(session, organization_id, name) is None)
