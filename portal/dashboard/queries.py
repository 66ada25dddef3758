"""Lists of messages that the home page counts, each with a page of its own."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Select, select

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
        if (closing := automation.hours.closing_today(now)) != clock.end_of_day(now):
            other = Send.step_id.is_(None) | ~among(Send.step_id, (step.id for step in automation.all_steps))
            scheduled = scheduled.where(other | (Send.next_try_at < closing) if closing else other)
    return scheduled.where(Send.sender_id.in_(senders), Send.next_try_at < clock.end_of_day(now))


def sends_to_settle(organization_id: int) -> Select[Send]:
    return sends(organization_id).where(Send.is_open_question)
