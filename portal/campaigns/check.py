"""What a campaign would do if it started now: whom it reaches, what they read, how long it takes, what it costs."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

from pydantic import BaseModel
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.automations.models import Automation
from portal.automations.wording import Wording, word
from portal.campaigns import screening
from portal.campaigns.models import Campaign
from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from portal.core import clock
from portal.core.database import among, get_owned, owned
from portal.costs import rules as costs
from portal.costs.queries import price_table
from portal.figures.service import Figures, Question, ask
from portal.journeys.judging import values_of
from portal.journeys.marketing_cap import has_reached_cap
from portal.journeys.sender_limit import limit_of, marketing_share
from portal.messages.models import Run
from portal.numbers.queries import is_rated
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.shops.models import shop_among
from portal.shops.queries import shops_of
from portal.visibility.limits import whole_chain

SAMPLED = 3
FORESEEN_DAYS = 730


class Reach(BaseModel):
    by_sender: dict[int, int]
    """Those who would have a turn."""
    left_out: dict[Reason, int]
    at_the_cap: int
    """Of those with a turn, how many have had as much marketing as the organization allows."""
    first_ids: list[int]

    @property
    def people(self) -> int:
        return sum(self.by_sender.values())


class WhoIsReached(Question[Reach]):
    code = "campaign_reach"
    answer_type = Reach
    fresh_for = timedelta(minutes=10)
    is_kept_ready = False

    campaign_id: int
    set_up: str
    """Makes it another question once the audience or the numbers change."""

    def answer(self, session: Session, organization_id: int) -> Reach:
        screened = screening.screened(session, get_owned(session, Campaign, organization_id, self.campaign_id))
        rows = select(screened).cte()
        has_turn = rows.c.reason == Reason.AWAITING_TURN.value
        first = select(rows.c.contact_id).where(has_turn).order_by(*screening.in_order_of_turns(rows)).limit(SAMPLED)
        capped = exists().where(Contact.id == rows.c.contact_id, has_reached_cap(session, organization_id))
        sample = func.array(first.correlate(None).scalar_subquery())
        counts = select(rows.c.reason, rows.c.sender_id, func.count(), func.count().filter(has_turn & capped), sample)
        reach, left_out = Reach(by_sender={}, left_out={}, at_the_cap=0, first_ids=[]), Counter[Reason]()
        for reason, sender_id, count, at_the_cap, first_ids in session.execute(counts.group_by("reason", "sender_id")):
            if reason == Reason.AWAITING_TURN:
                reach.by_sender[sender_id], reach.first_ids = count, first_ids
                reach.at_the_cap += at_the_cap
            else:
                left_out[Reason(reason)] += count
        reach.left_out = dict(left_out.most_common())
        return reach


def reach_of(session: Session, campaign: Campaign) -> Figures[Reach]:
    automation = campaign.automation
    numbers = [automation.shops_number(each) for each in automation.shops]
    set_up = repr([campaign.audience, automation.company_ids, automation.sender_id, numbers])
    return ask(session, campaign.organization_id, WhoIsReached(campaign_id=campaign.id, set_up=set_up))


def samples(session: Session, automation: Automation, reach: Reach) -> list[tuple[Contact, list[Wording]]]:
    """What the first people would read. An AI step reads as its fallback."""
    organization = session.get_one(Organization, automation.organization_id)
    first = session.scalars(owned(Contact, organization.id).where(among(Contact.id, reach.first_ids), PRESENT))
    found, names = [], shops_of(session, organization.id)
    for contact in sorted(first, key=lambda each: reach.first_ids.index(each.id)):
        run = Run(automation=automation, contact=contact, data={})
        values = values_of(run, names, organization.name, shop_among(automation.shops, run.company_id))
        sender = session.get(Sender, run.sender_id or 0)
        found.append((contact, [word(step.as_draft(), sender, values) for step in automation.steps]))
    return found


@dataclass(frozen=True)
class Outlook:
    held_out: int
    messages: int
    """At most: a step's conditions may skip some."""
    days: int
    """On which people enter."""
    first_at: datetime
    last_day: date | None
    """Absent if it lies years ahead."""
    is_cut_short: bool
    """Whether its end comes before some message's time."""
    slowed_by_limit: bool
    cost: Decimal | None
    """Of the messages that Meta would charge for. Absent if the table has no price for them."""
    charged_messages: int


def outlook(session: Session, campaign: Campaign, reach: Reach, now: datetime) -> Outlook:
    automation = campaign.automation
    for_each = len(automation.steps) * (100 - automation.holdout_percent) / 100
    messages = {session.get_one(Sender, its_id): count * for_each for its_id, count in reach.by_sender.items()}
    hours = automation.hours_at(next((each.company_id for each in automation.served_shops), None))
    first_at = hours.next_opening(max(now, campaign.starts_at or now))
    by_pace = reach.people / campaign.per_day if campaign.per_day else 0
    seconds = max((count * each.gap_seconds for each, count in messages.items()), default=0)
    opening = hours.next_opening(clock.at(clock.day_of(first_at)))
    open_for = (hours.closing_today(opening) or clock.end_of_day(opening)) - opening
    by_gaps = (timedelta(seconds=seconds) + (first_at - opening)) / open_for  # The first day may be half gone.
    by_limits = max((_days_within_limit(session, each, messages) for each in messages), default=0)
    days = max(1, math.ceil(max(by_pace, by_gaps, by_limits)))
    calendar = (clock.day_of(first_at) + timedelta(days=each) for each in range(FORESEEN_DAYS))
    open_days = [each for each in calendar if hours.opens_on(each)]
    last_day = open_days[days - 1] if days <= len(open_days) else None
    last_step = max((each.offset for each in automation.steps), default=timedelta())
    last_message_at = max(first_at, clock.at(last_day)) + last_step if last_day else None
    charged = round(sum(count for each, count in messages.items() if is_rated(each)))
    counts = [costs.Count(clock.day_of(first_at), costs.Category.MARKETING, True, charged)]
    with whole_chain(session):
        prices = price_table(session, campaign.organization_id)
    return Outlook(
        held_out=round(reach.people * automation.holdout_percent / 100),
        messages=round(sum(messages.values())),
        days=days,
        first_at=first_at,
        last_day=last_day,
        is_cut_short=bool(automation.ends_at and not (last_message_at and last_message_at < automation.ends_at)),
        slowed_by_limit=by_limits > max(1, by_pace, by_gaps),
        cost=costs.estimate(counts, prices).total,
        charged_messages=charged,
    )


def _days_within_limit(session: Session, sender: Sender, messages: dict[Sender, float]) -> float:
    if (limit := limit_of(session, sender)) is None:
        return 0
    sharing = [each for each in messages if each.account == sender.account] if sender.provider.account_setting else []
    return sum(messages[each] for each in sharing or [sender]) / marketing_share(limit)
