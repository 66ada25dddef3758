"""How many of a sender's sends may start now, and how many of those may be marketing."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from portal.core import deadlines
from portal.core.database import built_once
from portal.messages.models import Send
from portal.messages.states import WENT, SendState
from portal.providers.registry import PROVIDERS
from portal.senders import health
from portal.senders.models import Sender

FIRST_CALLS = health.FAILURES_IN_A_ROW
"""How many calls a rested sender may have open before any is answered: just enough to open its breaker."""
RESTED_AFTER = timedelta(seconds=deadlines.SEND_SECONDS)
LOOKED_AT = 200
KEPT_FOR_SERVICE = timedelta(milliseconds=60)
"""The part of a provider's pace that marketing leaves unused: four of Meta's turns."""
GATHERED_FOR_OFFERS = timedelta(milliseconds=140)
"""Marketing waits for that many more. A round for each turn would fill the worker, and hold the lock all the time."""


@dataclass(frozen=True)
class Room:
    total: int
    offers: int
    """Marketing starts only while fewer than this have started, of any purpose. The rest stays free for service."""

    def within(self, other: "Room") -> "Room":
        total = max(0, min(self.total, other.total))
        return Room(total, max(0, min(total, self.offers, other.offers)))

    def after(self, started: int) -> "Room":
        return Room(self.total - started, max(0, self.offers - started))


def offers_among(calls: int) -> int:
    """How many of so many open calls may be marketing. A single one cannot be shared."""
    return max(1, calls * 3 // 4)


def room_of(session: Session, sender: Sender, now: datetime) -> Room:
    """The least of the sender's pace, the provider's limit a second, and the slow start.

    After a rest, each call that is accepted lets two more start. A failure goes back to the first few.
    """
    turns, pace = sender.allowance(now), sender.provider.pace
    room = Room(turns, turns)
    if not turns or sender.is_sandbox:
        return room
    if sender.fault:
        return Room(1, 1)  # The probe, or else enough to find the queues held.
    calls = session.execute(*_latest_calls(sender.id, now - RESTED_AFTER)).all()
    accepted = 0 if sender.failed_calls else sum(call.state in WENT for call in calls)
    may_be_open = max(1, FIRST_CALLS - sender.failed_calls) + accepted
    under_way = sum(call.state is SendState.SENDING for call in calls)
    room = room.within(Room(may_be_open, offers_among(may_be_open)).after(under_way))
    if pace:
        kept = 0 if sender.gap_seconds else int(KEPT_FOR_SERVICE.total_seconds() * pace.per_second)
        free = min(turns, pace.most_in_a_second - sum(call.started_at >= now - timedelta(seconds=1) for call in calls))
        room = room.within(Room(free, free - kept))
    return room


@built_once
def _latest_calls(sender_id: int, since: datetime) -> Select[SendState, datetime | None]:
    lately = select(Send.state, Send.started_at).where(Send.sender_id == sender_id, Send.started_at > since)
    return lately.order_by(Send.started_at.desc()).limit(LOOKED_AT)


def has_turn_for_offers(now: datetime) -> ColumnElement[bool]:
    """Whether a sender that has a turn has enough beyond those kept for service. With a gap, none can be kept."""
    keeps_turns = Sender.provider.in_([each for each in PROVIDERS if each.pace]) & (Sender.gap_seconds == 0)
    return (
        ~keeps_turns
        | Sender.next_send_at.is_(None)
        | (Sender.next_send_at + (KEPT_FOR_SERVICE + GATHERED_FOR_OFFERS) <= now)
    )
