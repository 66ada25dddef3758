"""How many people may enter a campaign now, and through which numbers and shops.

A person enters only shortly before their message can go. So later steps count from about then, a pause or a stop has
little to hold, and no queue grows long.
"""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.automations.wording import is_deliverable, needs_template
from portal.campaigns import queries
from portal.campaigns.models import Campaign
from portal.connections.queries import sends_are_paused
from portal.core import clock
from portal.journeys.forecast import gap_in, hold_on
from portal.journeys.rules import RECHECK_ROOM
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
    room = Room(0, sum(queued.values()))
    if not automation.steps:
        return room
    left_today = left_today_in(campaign, now, room.queued)
    room.people, room.is_day_done = max(0, min(BATCH, left_today)), left_today <= 0
    _narrow_to_senders(session, automation, queued, room)
    _narrow_to_shops(automation, now, room)
    return room


def _narrow_to_senders(session: Session, automation: Automation, queued: dict[int, int], room: Room) -> None:
    is_paused = sends_are_paused(session, automation.organization_id)
    own, first = automation.senders, automation.steps[0]
    for sender in senders_of(session, automation.organization_id):
        if sender not in own and sender.id not in queued:
            continue
        held_by: Reason | None
        if needs_template(first.as_draft(), sender) and is_deliverable(first.as_draft(), sender):
            held_by, most = Reason.TEMPLATE_UNAVAILABLE, 0  # Its free text would fail, and spend their turns.
        elif hold := hold_on(sender, automation, first, is_paused=is_paused):
            held_by, most = hold, 0 if first.offset else 1  # One due message shows why, and probes a sender.
        else:
            held_by, most = None, _most_queued(session, sender)
        room.waits += [held_by] if held_by else []
        if (free := most - queued.get(sender.id, 0)) > 0:
            room.people = min(room.people, free)
        else:
            room.full_sender_ids.append(sender.id)
            room.look_again_in = room.look_again_in if held_by or sender.gap_seconds >= 1 else SOON
    if not automation.shop_sender and automation.sender_id in room.full_sender_ids:
        room.people = 0


def _narrow_to_shops(automation: Automation, now: datetime, room: Room) -> None:
    shops = [None, *automation.shops]
    closed = [each for each in shops if automation.hours_at(each).next_opening(now) > now]
    room.closed_shop_ids = [each or "" for each in closed]
    if closed == shops:
        room.people = 0
        room.waits.append(Reason.OUTSIDE_HOURS)
    # Otherwise each day's people would pile up, and all go at once when the shop is filled in.
    for shop in (None, *(each.company_id for each in automation.served_shops)):
        if (gap := gap_in(automation, automation.steps[0], shop)) and gap is not Reason.NO_SHOP:
            room.closed_shop_ids.append(shop or "")
            room.waits.append(gap)


def day_of_pace(campaign: Campaign, now: datetime) -> date:
    """São Paulo's. With no sending hours, a day begins at the hour of the start, so that nobody enters at midnight."""
    automation = campaign.automation
    all_have_hours = automation.shop_hours and automation.shops and all(each.hours for each in automation.served_shops)
    if automation.opens_at or all_have_hours or campaign.fixed_at is None:
        return clock.day_of(now)
    return clock.day_of(campaign.fixed_at) + timedelta(days=(now - campaign.fixed_at).days)


def entered_today(campaign: Campaign, now: datetime, queued: int) -> int:
    """A new day starts with those whose message the day before left waiting."""
    return campaign.entered_that_day if campaign.counted_day == day_of_pace(campaign, now) else queued


def left_today_in(campaign: Campaign, now: datetime, queued: int) -> int:
    return BATCH if campaign.per_day is None else campaign.per_day - entered_today(campaign, now, queued)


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
    waits_with_all = (Send.next_try_at <= now) | (Send.reason == Reason.SENDER_LIMIT)
    waits_with_all &= Send.next_try_at <= now + RECHECK_ROOM  # So that the index passes over those not yet due.
    counts = select(Send.sender_id, func.count()).group_by(Send.sender_id)
    scheduled = queries.is_scheduled_in(session, campaign.organization_id, first)
    return dict(session.execute(counts.where(scheduled, waits_with_all)).all())
