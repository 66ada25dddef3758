"""Making, starting, pausing, stopping and finishing a campaign."""

import dataclasses
from collections.abc import Sequence

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.automations import service as definitions
from portal.automations.rules import AutomationDraft
from portal.campaigns import queries
from portal.campaigns.alarms import red_numbers
from portal.campaigns.models import Campaign
from portal.campaigns.rules import Alarm, Plan, Stage
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.queue import Job, wake_after_commit
from portal.journeys import bulk_changes, passes
from portal.journeys.audience import Audience
from portal.journeys.models import ChangeKind, Decision
from portal.journeys.services import automations
from portal.reasons import Reason
from portal.shops.queries import shops_of


class CloseAudience(bulk_changes.Pass):
    """Tells those who still wait for a turn why it will not come."""

    code = "close_audience"
    table = Decision
    batch = 2000
    automation_id: int
    reason: Reason

    def within(self) -> ColumnElement[bool]:
        return queries.in_audience(self.automation_id, Reason.AWAITING_TURN)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        closed = update(Decision).where(among(Decision.id, ids)).values(reason=self.reason, created_at=clock.now())
        session.execute(closed, execution_options={"synchronize_session": False})


@use_case
def save(session: Session, actor: Actor, campaign: Campaign | None, draft: AutomationDraft, plan: Plan) -> Campaign:
    """A draft that names no shop serves those of its audience."""
    lock_organization(session, actor.organization_id)
    before = campaign.plan if campaign else None
    if plan != before:
        _check(session, actor, campaign, plan)
    draft = dataclasses.replace(draft, company_ids=draft.company_ids or list(plan.audience.companies))
    automation = automations.save_automation(session, actor, campaign.automation if campaign else None, draft)
    campaign = campaign or Campaign(organization_id=actor.organization_id, automation=automation)
    campaign.filters = plan.audience.model_dump(mode="json", exclude_defaults=True)
    campaign.starts_at, automation.ends_at, campaign.per_day = plan.starts_at, plan.ends_at, plan.per_day
    session.add(campaign)
    session.flush()
    if before and plan != before:
        audit.record(session, actor, "automation.replanned", automation.id)
        _set_next_look(session, campaign)
    return campaign


@use_case
def set_audience(session: Session, actor: Actor, campaign: Campaign, name: str, audience: Audience) -> None:
    lock_organization(session, actor.organization_id)
    draft = dataclasses.replace(campaign.automation.as_draft(), name=name, company_ids=[])
    save(session, actor, campaign, draft, dataclasses.replace(campaign.plan, audience=audience))


@use_case
def set_pace(session: Session, actor: Actor, campaign: Campaign, pace: Plan, holdout_percent: int) -> None:
    """Takes all of that plan but its audience."""
    lock_organization(session, actor.organization_id)
    draft = dataclasses.replace(campaign.automation.as_draft(), holdout_percent=holdout_percent)
    save(session, actor, campaign, draft, dataclasses.replace(pace, audience=campaign.audience))
    campaign.is_pace_chosen = True


def _check(session: Session, actor: Actor, campaign: Campaign | None, plan: Plan) -> None:
    before = campaign.plan if campaign else None
    if campaign and campaign.is_over:
        raise RefusedError(_("This campaign is over. Duplicate it instead."))
    if before is None or plan.audience != before.audience:
        if campaign and campaign.started_at:
            raise RefusedError(_("The campaign has started, so its audience cannot change."))
        if not actor.reaches(plan.audience.companies):
            raise RefusedError(_("Choose among your own shops."), field="companies")
        if unknown := set(plan.audience.companies) - shops_of(session, actor.organization_id).keys():
            raise RefusedError(_("The connection has no shop %(id)s.", id=min(unknown)), field="companies")
    if campaign and campaign.fixed_at and plan.starts_at != campaign.starts_at:
        raise RefusedError(_("The campaign has begun, so its start cannot change."), field="starts_at")
    if plan.starts_at and plan.ends_at and plan.ends_at <= plan.starts_at:
        raise RefusedError(_("The period ends before it starts."), field="ends_on")


def obstacles_to_starting(campaign: Campaign) -> list[str]:
    automation = campaign.automation
    obstacles = [str(lack.sentence) for lack in automation.lacks]
    if not obstacles and automation.lacking_templates:  # Each phone has one turn, which a failed message would spend.
        obstacles.append(_("Meta must approve each of its messages first."))
    if automation.ends_at and automation.ends_at <= clock.now():
        obstacles.append(_("Its end has passed."))
    return obstacles


@use_case
def start(session: Session, actor: Actor, campaign: Campaign) -> None:
    """Starts a draft, and does nothing to any other. A worker fixes the audience, at once or at the planned start."""
    lock_organization(session, actor.organization_id)
    if campaign.stage is not Stage.DRAFT:
        return
    if obstacles := obstacles_to_starting(campaign):
        raise RefusedError(_("The campaign cannot start. %(why)s", why=" ".join(obstacles)))
    automations.set_active(session, actor, campaign.automation, True)
    campaign.started_at = clock.now()
    _set_next_look(session, campaign)


@use_case
def pause(session: Session, actor: Actor, campaign: Campaign) -> None:
    lock_organization(session, actor.organization_id)
    if campaign.stage in (Stage.SCHEDULED, Stage.UNDER_WAY):
        automations.set_active(session, actor, campaign.automation, False)
        _set_next_look(session, campaign)


@use_case
def resume(session: Session, actor: Actor, campaign: Campaign) -> None:
    """After an alarm, what raised it is accepted: only later messages, or another number's fall, raise the next."""
    lock_organization(session, actor.organization_id)
    if campaign.stage is not Stage.PAUSED:
        return
    automations.set_active(session, actor, campaign.automation, True)
    if campaign.alarm is Alarm.QUALITY:
        campaign.red_sender_ids = sorted(each.id for each in red_numbers(session, campaign))
    elif campaign.alarm:
        campaign.watched_since = clock.now()
    campaign.alarm = None
    _set_next_look(session, campaign)


def _set_next_look(session: Session, campaign: Campaign) -> None:
    now = clock.now()
    if campaign.stage in (Stage.SCHEDULED, Stage.UNDER_WAY):
        campaign.look_at = now if campaign.fixed_at else max(now, campaign.starts_at or now)
        wake_after_commit(session, Job.RUN_CAMPAIGNS if campaign.fixed_at else Job.FIX_AUDIENCES)
    else:  # A paused one still ends on its day.
        campaign.look_at = campaign.automation.ends_at if campaign.fixed_at and campaign.stage is Stage.PAUSED else None


@use_case
def stop(session: Session, actor: Actor, campaign: Campaign) -> None:
    """Ends it for good, or discards a draft. No message of it starts after this commits."""
    lock_organization(session, actor.organization_id)
    if campaign.stage is not Stage.STOPPED:  # A finished one may have failures that are being sent again.
        automations.archive(session, actor, campaign.automation)
        campaign.look_at = None
        closing = CloseAudience(automation_id=campaign.automation_id, reason=Reason.CAMPAIGN_STOPPED)
        bulk_changes.begin(session, actor.organization_id, ChangeKind.AUTOMATION, [closing])


@use_case
def duplicate(session: Session, actor: Actor, original: Campaign) -> Campaign:
    """A draft with the same filters, messages and pace, and no dates."""
    automation = definitions.duplicate(session, actor, original.automation)
    copy = Campaign(organization_id=actor.organization_id, automation=automation, per_day=original.per_day)
    copy.filters = original.filters
    session.add(copy)
    session.flush()
    return copy


def finish_if_over(session: Session, campaign: Campaign) -> bool:
    """Returns whether nobody may enter it now."""
    if has_ended := _has_ended(session, campaign):
        _finish(session, campaign)
    return has_ended or campaign.stage is not Stage.UNDER_WAY


def _cut_short_by(session: Session, campaign: Campaign) -> Reason | None:
    restored_at = session.get_one(Organization, campaign.organization_id).restored_at
    # The backup cannot say who had a turn after it was made.
    began_at = max(filter(None, (campaign.started_at, campaign.starts_at)))
    if restored_at and began_at < restored_at and queries.is_anybody_awaiting(session, campaign):
        return Reason.RESTORED
    ends_at = campaign.automation.ends_at
    return Reason.CAMPAIGN_ENDED if ends_at and ends_at <= clock.now() else None


def _has_ended(session: Session, campaign: Campaign) -> bool:
    if _cut_short_by(session, campaign):
        return True
    return not (queries.is_anybody_awaiting(session, campaign) or queries.has_pending_sends(session, campaign))


@use_case
def _finish(session: Session, campaign: Campaign) -> None:
    lock_organization(session, campaign.organization_id)
    if campaign.is_over or not _has_ended(session, campaign):
        return
    if reason := _cut_short_by(session, campaign):
        walks: list[bulk_changes.Pass] = [CloseAudience(automation_id=campaign.automation_id, reason=reason)]
        if reason is Reason.CAMPAIGN_ENDED:
            walks.append(
                passes.CancelSteps(reason=reason, step_ids=[each.id for each in campaign.automation.all_steps])
            )
        bulk_changes.begin(session, campaign.organization_id, ChangeKind.AUTOMATION, walks)
        if reason is Reason.RESTORED:  # Those who had entered keep their later steps.
            return
    campaign.finished_at, campaign.look_at = clock.now(), None
