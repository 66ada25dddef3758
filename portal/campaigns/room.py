"""How many people may enter a campaign now, and through which numbers and shops.

A person enters only shortly before their message can go. So later steps count from about then, a pause or a stop has
little to hold, and no queue grows long.
"""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from portal.campaigns import queries
from portal.campaigns.models import Campaign
from portal.connections.queries import sends_are_paused
from portal.core import clock
from portal.journeys.forecast import hold_on
from portal.journeys.sender_limit import limit_of, marketing_share
from portal.messages.models import Send
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.senders.queries import senders_of

BATCH = 25
"""People who enter in one turn of the organization's lock, which a stop event may have to wait for."""
MOST_QUEUED = 200
QUEUED_SECONDS = 600
"""For a sender with a gap: how long its queue may take to drain."""
SOON, LATER = timedelta(seconds=1), timedelta(seconds=20)


@dataclass
class Room:
    people: int
    queued: int
    """First messages that are still waiting for their sender."""
    full_sender_ids: list[int] = field(default_factory=list)
    closed_shop_ids: list[str] = field(default_factory=list)
    """An empty id stands for the contacts with no shop."""
    waits: list[Reason] = field(default_factory=list)
    is_day_done: bool = False
    look_again_in: timedelta = LATER


def room_in(session: Session, campaign: Campaign, now: datetime) -> Room:
    automation, queued = campaign.automation, _queued(session, campaign, now)
    room = Room(BATCH, sum(queued.values()))
    is_paused, own = sends_are_paused(session, campaign.organization_id), automation.senders
    first_step = next(iter(automation.steps), None)
    for sender in senders_of(session, campaign.organization_id):
        if sender not in own and sender.id not in queued:
            continue
        held_by = hold_on(sender, automation, first_step, is_paused=is_paused)
        room.waits += [held_by] if held_by else []
        # One message does enter a held queue. It shows why, and probes a sender that is down.
        free = (1 if held_by else _most_queued(session, sender)) - queued.get(sender.id, 0)
        if free > 0:
            room.people = min(room.people, free)
        else:
            room.full_sender_ids.append(sender.id)
            room.look_again_in = room.look_again_in if held_by or sender.gap_seconds >= 1 else SOON
    shops = ["", *(automation.shops if automation.shop_hours else ())]
    closed = [each for each in shops if automation.hours_at(each or None).next_opening(now) > now]
    room.closed_shop_ids = closed
    if len(closed) == len(shops):
        room.waits.append(Reason.OUTSIDE_HOURS)
    left_today = left_today_in(campaign, now, room.queued)
    room.is_day_done = left_today <= 0
    are_all_full = not automation.shop_sender and automation.sender_id in room.full_sender_ids
    is_shut = are_all_full or len(closed) == len(shops) or first_step is None
    room.people = 0 if is_shut else max(0, min(room.people, left_today))
    return room


def entered_today(campaign: Campaign, now: datetime, queued: int) -> int:
    """A new day starts with those whose message the day before left waiting."""
    return campaign.entered_that_day if campaign.counted_day == clock.day_of(now) else queued


def left_today_in(campaign: Campaign, now: datetime, queued: int) -> int:
    if campaign.per_day is None:
        return BATCH
    has_hours = campaign.automation.opens_at or campaign.automation.shop_hours
    # With no sending hours, each day's people enter at the first day's hour, and not at midnight.
    hour = campaign.fixed_at.astimezone(clock.SAO_PAULO).time() if campaign.fixed_at and not has_hours else time.min
    if now < clock.at(clock.day_of(now), hour) and not campaign.automation.closes_at:
        return 0
    return campaign.per_day - entered_today(campaign, now, queued)


def _most_queued(session: Session, sender: Sender) -> int:
    most = [MOST_QUEUED]
    if sender.gap_seconds:
        most.append(int(QUEUED_SECONDS / sender.gap_seconds))
    if limit := limit_of(session, sender):  # Those who do not fit in it wait for as much as a day.
        most.append(marketing_share(limit) // 10)
    return max(2, min(most))


def _queued(session: Session, campaign: Campaign, now: datetime) -> dict[int, int]:
    """By sender. A message that waits for a reason of its own, such as a doubtful reply, keeps nobody else out."""
    first = [step.id for step in campaign.automation.steps[:1]]
    waits_with_all = (Send.next_try_at <= now) | Send.reason.in_([Reason.SENDER_LIMIT, Reason.OUTSIDE_HOURS])
    counts = select(Send.sender_id, func.count()).group_by(Send.sender_id)
    scheduled = queries.is_scheduled_in(session, campaign.organization_id, first)
    return dict(session.execute(counts.where(scheduled, waits_with_all)).all())
