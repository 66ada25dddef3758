"""Pauses a campaign that is doing harm, and tells the administrators."""

import uuid
from datetime import datetime, timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from portal.accounts.rules import ADMINISTRATORS
from portal.audit import service as audit
from portal.campaigns.models import Campaign
from portal.campaigns.progress import responses_to
from portal.campaigns.rules import Alarm, Stage, alarm_for
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.i18n import lazy
from portal.journeys.services import automations
from portal.notifications.queries import active_members
from portal.notifications.service import Notice, announce
from portal.numbers.queries import quality_of
from portal.numbers.rules import Quality
from portal.senders.models import Sender
from portal.visibility.limits import whole_chain

COUNTED_EVERY = timedelta(seconds=1)
SLOWER_FOR_EACH = timedelta(milliseconds=1)
"""A count reads all who were written to, so a larger campaign is counted less often."""


def red_numbers(session: Session, campaign: Campaign) -> list[Sender]:
    senders = campaign.automation.senders
    with whole_chain(session):
        return [each for each in senders if quality_of(session, each) is Quality.RED]


def pause_if_alarming(session: Session, campaign: Campaign) -> bool:
    now, since, red = clock.now(), campaign.watched_since, {each.id for each in red_numbers(session, campaign)}
    alarm = Alarm.QUALITY if red - set(campaign.red_sender_ids) else None
    if alarm is None and (campaign.watch_at is None or campaign.watch_at <= now):
        found = responses_to(session, campaign, since)
        alarm = alarm_for(found.tried, found.opted_out, found.failed)
        _note(session, campaign, now + COUNTED_EVERY + found.tried * SLOWER_FOR_EACH, sorted(red))
    if alarm:
        _pause(session, campaign, alarm, since)
    return alarm is not None


@use_case
def _note(session: Session, campaign: Campaign, watch_at: datetime, still_red: list[int]) -> None:
    """A number that has recovered raises the alarm anew if it falls again."""
    unchanged = (Campaign.id == campaign.id) & (Campaign.red_sender_ids == campaign.red_sender_ids)
    session.execute(update(Campaign).where(unchanged).values(watch_at=watch_at, red_sender_ids=still_red))


@use_case
def _pause(session: Session, campaign: Campaign, alarm: Alarm, counted_since: datetime | None) -> None:
    lock_organization(session, campaign.organization_id)
    if campaign.stage is not Stage.UNDER_WAY or campaign.watched_since != counted_since:
        return
    actor, automation = Actor(campaign.organization_id), campaign.automation
    automations.set_active(session, actor, automation, False)
    campaign.alarm, campaign.look_at = alarm, automation.ends_at
    audit.record(session, actor, "automation.paused_itself", automation.id, alarm=alarm.value)
    administrators = active_members(session, campaign.organization_id, ADMINISTRATORS)
    its_own = [each for each in administrators if each.actor.reaches(automation.company_ids)]
    title = lazy("The campaign “%(name)s” has paused itself", name=automation.name)
    advice = lazy("None of its messages goes until an administrator resumes it.")
    notice = Notice("campaign_paused", title, (alarm.sentence, advice), f"/campaigns/{campaign.id}")
    announce(session, actor, f"campaign_paused:{uuid.uuid4()}", notice, its_own)
