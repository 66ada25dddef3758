from collections.abc import Collection

from sqlalchemy import ColumnElement, Select, exists, literal, select
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.campaigns.models import Campaign
from portal.core.database import among, owned
from portal.journeys.holds import QUEUE
from portal.journeys.models import Decision
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.reasons import Reason
from portal.senders.models import Sender


def campaigns(organization_id: int) -> Select[Campaign]:
    """All but the discarded drafts."""
    is_kept = Campaign.started_at.is_not(None) | Campaign.automation.has(Automation.archived_at.is_(None))
    return owned(Campaign, organization_id).where(is_kept)


def campaign_of(session: Session, automation: Automation) -> Campaign | None:
    its_own = select(Campaign).where(Campaign.automation_id == automation.id)
    return session.scalar(its_own) if automation.trigger.has_audience else None


def campaign_named(session: Session, organization_id: int, name: str) -> Campaign | None:
    """The one that a file has called so, or else the latest with that name, even if it was stopped."""
    is_files = Campaign.name_in_file.is_not_distinct_from(name)
    named = campaigns(organization_id).where(is_files | Campaign.automation.has(Automation.name == name))
    return session.scalar(named.order_by(is_files.desc(), Campaign.id.desc()).limit(1))


def unfinished(session: Session, organization_id: int) -> list[Automation]:
    found = session.scalars(owned(Campaign, organization_id).where(Campaign.finished_at.is_(None)))
    return [each.automation for each in found if not each.is_over]


def in_audience(automation_id: int, reason: Reason | None = None) -> ColumnElement[bool]:
    """The decisions on a campaign's audience, or those with one reason, as their index asks for them."""
    theirs = (Decision.automation_id == automation_id) & Decision.event_id.is_(None)
    theirs &= Decision.prescription_id.is_(None)
    # Written out, since a prepared plan would not know how few are left with it.
    return theirs & (Decision.reason == literal(reason.value, literal_execute=True)) if reason else theirs


def is_anybody_awaiting(session: Session, campaign: Campaign) -> bool:
    first = select(Decision.id).where(in_audience(campaign.automation_id, Reason.AWAITING_TURN))
    return session.scalar(first.order_by(Decision.id).limit(1)) is not None


def is_scheduled_in(session: Session, organization_id: int, step_ids: Collection[int]) -> ColumnElement[bool]:
    """The scheduled sends of these steps. Naming the senders lets their queues' index answer."""
    sender_ids = session.scalars(select(Sender.id).where(Sender.organization_id == organization_id))
    return (Send.state == SendState.SCHEDULED) & among(Send.sender_id, sender_ids) & among(QUEUE, step_ids)


def has_pending_sends(session: Session, campaign: Campaign) -> bool:
    step_ids = [step.id for step in campaign.automation.all_steps]
    scheduled = exists().where(is_scheduled_in(session, campaign.organization_id, step_ids))
    in_a_call = exists().where(Send.state == SendState.SENDING, among(Send.step_id, step_ids))
    return bool(session.scalar(select(scheduled | in_a_call)))
