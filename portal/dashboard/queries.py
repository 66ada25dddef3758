"""Lists of messages that the home page counts, each with a page of its own."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, Select, case, false, select

from portal.automations.models import Automation
from portal.core import clock
from portal.core.database import among
from portal.messages.models import Send
from portal.messages.queries import sends
from portal.messages.states import SendState
from portal.senders.models import Sender


def sends_going_today(
    organization_id: int, company_id: str, now: datetime, automations: Iterable[Automation] = ()
) -> Select[Send]:
    """The sends to be tried today, without those that the hours of `automations` put off to another day."""
    senders = select(Sender.id).where(Sender.organization_id == organization_id)  # The index of due sends starts there.
    scheduled = sends(organization_id, state=SendState.SCHEDULED, company_id=company_id)
    for automation in automations:
        other = Send.step_id.is_(None) | ~among(Send.step_id, (step.id for step in automation.all_steps))
        if (in_time := _before_closing(automation, now)) is not None:
            scheduled = scheduled.where(other | in_time)
    return scheduled.where(Send.sender_id.in_(senders), Send.next_try_at < clock.end_of_day(now))


def _before_closing(automation: Automation, now: datetime) -> ColumnElement[bool] | None:
    """Its sends that are tried before today's hours end. None if those last all day."""
    usual = automation.hours_at(None).closing_today(now)
    shops_by_closing = defaultdict(list)
    for company_id in automation.shops if automation.shop_hours else ():
        shops_by_closing[automation.hours_at(company_id).closing_today(now)].append(company_id)
    if {usual, *shops_by_closing} == {clock.end_of_day(now)}:
        return None

    def before(closing: datetime | None) -> ColumnElement[bool]:
        return Send.next_try_at < closing if closing else false()

    by_shop = [(among(Send.company_id, ids), before(closing)) for closing, ids in shops_by_closing.items()]
    return case(*by_shop, else_=before(usual)) if by_shop else before(usual)


def sends_to_settle(organization_id: int) -> Select[Send]:
    return sends(organization_id).where(Send.is_open_question)
