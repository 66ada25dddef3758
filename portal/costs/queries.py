from datetime import date

from sqlalchemy import ColumnElement, Date, cast, func, select
from sqlalchemy.orm import Session

from portal.contacts.rules import Purpose
from portal.core import clock
from portal.core.clock import Period
from portal.core.database import during, owned
from portal.costs import rules
from portal.costs.models import ChargeCount, PriceList
from portal.costs.rules import REPORTED, Category, Count, Estimate, Prices
from portal.messages.models import Send
from portal.messages.states import WENT
from portal.senders.models import Sender

_CATEGORY_OF = {Purpose.MARKETING: Category.MARKETING, Purpose.SERVICE: Category.UTILITY, None: Category.SERVICE}
"""What Meta would call a sandbox's message. An answer to a customer has no purpose."""
DAY_OF_START = cast(func.timezone(clock.SAO_PAULO.key, Send.started_at), Date)


def price_table(session: Session, organization_id: int) -> list[Prices]:
    """The organization's prices, latest first. The reported ones stand unless it has its own for that day."""
    own = {each.starts_on: each.prices for each in session.scalars(owned(PriceList, organization_id))}
    table = {REPORTED.starts_on: REPORTED} | own
    return [table[day] for day in sorted(table, reverse=True)]


def prices_starting(session: Session, organization_id: int, day: date | None) -> Prices | None:
    return next((each for each in price_table(session, organization_id) if each.starts_on == day), None)


def categories_to_price(session: Session, organization_id: int) -> list[Category]:
    """The usual categories, and any other that the organization was charged in or has priced."""
    theirs = select(ChargeCount.category).where(ChargeCount.organization_id == organization_id, ChargeCount.is_charged)
    priced = (category for each in price_table(session, organization_id) for category in each.amounts)
    wanted = {*REPORTED.amounts, *priced, *session.scalars(theirs.distinct())}
    return [each for each in Category if each in wanted]


def estimate_for(session: Session, sender: Sender, period: Period) -> Estimate:
    """What the sender's messages cost. For a sandbox, what they would have cost had Meta delivered them all."""
    count = _simulated_counts if sender.is_sandbox else _reported_counts
    return rules.estimate(count(session, sender, period), price_table(session, sender.organization_id))


def first_day(session: Session, sender: Sender) -> date | None:
    """The day of the sender's first message that has a cost to show."""
    if sender.is_sandbox:
        first = session.scalar(select(func.min(Send.started_at)).where(Send.sender_id == sender.id))
        return clock.day_of(first) if first else None
    return session.scalar(select(func.min(ChargeCount.day)).where(*_counted_for(sender)))


def _counted_for(sender: Sender) -> tuple[ColumnElement[bool], ...]:
    ours = ChargeCount.organization_id == sender.organization_id
    return ours, ChargeCount.sender_id == sender.id, ChargeCount.messages > 0


def _reported_counts(session: Session, sender: Sender, period: Period) -> list[Count]:
    counts = select(ChargeCount.day, ChargeCount.category, ChargeCount.is_charged, ChargeCount.messages)
    counts = counts.where(*_counted_for(sender), ChargeCount.day.between(period.first, period.last))
    return [Count(*row) for row in session.execute(counts)]


def _simulated_counts(session: Session, sender: Sender, period: Period) -> list[Count]:
    day = DAY_OF_START.label("day")
    went = select(day, Send.purpose, func.count()).where(Send.sender_id == sender.id, Send.state.in_(WENT))
    rows = session.execute(went.where(during(Send.started_at, period)).group_by(day, Send.purpose))
    return [simulated_count(*row) for row in rows]


def simulated_count(day: date, purpose: Purpose | None, messages: int) -> Count:
    """A sandbox's messages, as Meta would have reported them."""
    return Count(day, _CATEGORY_OF[purpose].value, True, messages)
