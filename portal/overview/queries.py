"""Lists of messages that the home page counts, each with a page of its own."""

from datetime import datetime

from sqlalchemy import Select, select

from portal.core import clock
from portal.journeys.models import Send
from portal.journeys.queries import sends
from portal.journeys.reasons import SendState
from portal.senders.models import Sender


def sends_going_today(organization_id: int, company_id: str, now: datetime) -> Select[Send]:
    """By the next try, not the due time: one due on a closed Sunday goes on Monday."""
    senders = select(Sender.id).where(Sender.organization_id == organization_id)  # The index of due sends starts there.
    scheduled = sends(organization_id, state=SendState.SCHEDULED, company_id=company_id)
    return scheduled.where(Send.sender_id.in_(senders), Send.next_try_at < clock.end_of_day(now))


def sends_to_settle(organization_id: int) -> Select[Send]:
    return sends(organization_id).where(Send.is_open_question)
