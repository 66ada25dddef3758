"""How many of a sender's sends may start now."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.core import deadlines
from portal.messages.models import Send
from portal.messages.states import WENT, SendState
from portal.senders import health
from portal.senders.models import Sender

FIRST_CALLS = health.FAILURES_IN_A_ROW
"""How many calls a rested sender may have open before any is answered: just enough to open its breaker."""
RESTED_AFTER = timedelta(seconds=deadlines.SEND_SECONDS)
LOOKED_AT = 200


def allowance(session: Session, sender: Sender, now: datetime) -> int:
    """The least of the sender's pace, the provider's limit a second, and the slow start.

    After a rest, each call that is accepted lets two more start. A failure goes back to the first few.
    """
    turns = sender.allowance(now)
    if not turns or sender.is_sandbox:
        return turns
    if sender.fault:
        return 1  # The probe, or else enough to find the queues held.
    lately = select(Send.state, Send.started_at).where(
        Send.sender_id == sender.id, Send.started_at > now - RESTED_AFTER
    )
    calls = session.execute(lately.order_by(Send.started_at.desc()).limit(LOOKED_AT)).all()
    accepted = 0 if sender.failed_calls else sum(call.state in WENT for call in calls)
    under_way = sum(call.state is SendState.SENDING for call in calls)
    limits = [turns, max(1, FIRST_CALLS - sender.failed_calls) + accepted - under_way]
    if pace := sender.provider.pace:
        limits.append(pace.most_in_a_second - sum(call.started_at >= now - timedelta(seconds=1) for call in calls))
    return max(0, min(limits))
