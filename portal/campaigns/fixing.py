"""Writes down a started campaign's audience, as one decision for each person."""

from datetime import datetime

from sqlalchemy import BigInteger, DateTime, Integer, Select, cast, func, insert, literal, select, text
from sqlalchemy.orm import Session

from portal.campaigns import screening
from portal.campaigns.models import Campaign
from portal.core import clock
from portal.core.database import use_case
from portal.core.queue import Job, wake_after_commit
from portal.core.staging import staged
from portal.journeys.models import Decision

_LOCK_SPACE = 1
"""Advisory locks with two keys never meet the organizations', which have one."""


def due(now: datetime) -> Select[int]:
    return select(Campaign.id).where(Campaign.look_at <= now, Campaign.fixed_at.is_(None))


@use_case
def fix_audience(session: Session, campaign_id: int) -> None:
    """All or nothing, so a killed worker leaves it for the next. It takes no organization's lock."""
    now, is_mine = clock.now(), func.pg_try_advisory_xact_lock(_LOCK_SPACE, cast(campaign_id, Integer))
    if not (session.scalar(select(is_mine)) and session.scalar(due(now).where(Campaign.id == campaign_id))):
        return
    campaign = session.get_one(Campaign, campaign_id, populate_existing=True)
    session.execute(text("SET LOCAL work_mem = '64MB'"))  # For its two sorts.
    rows = staged(session, select(screening.screened(session, campaign)))
    shared = (literal(each, BigInteger) for each in (campaign.organization_id, campaign.automation_id))
    decided = select(*shared, literal(now, DateTime(timezone=True)), rows.c.contact_id, rows.c.reason)
    columns = ["organization_id", "automation_id", "created_at", "contact_id", "reason"]
    session.execute(insert(Decision).from_select(columns, decided.order_by(*screening.in_order_of_turns(rows))))
    session.refresh(campaign, with_for_update={"of": Campaign})  # Whoever pauses or stops it writes to this row.
    if campaign.look_at is None or campaign.look_at > clock.now():  # Paused, stopped or put off meanwhile.
        session.rollback()
        return
    campaign.fixed_at = campaign.watched_since = now
    wake_after_commit(session, Job.RUN_CAMPAIGNS)
