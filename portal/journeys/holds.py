"""Held queues. Whatever holds one send of a sender's step holds them all, so one row stands for the whole queue.

The dispatcher passes over a held queue without reading it, and a release deletes the row. No send is rewritten.
"""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    SQLColumnExpression,
    delete,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.core.database import Instant
from portal.core.queue import Job, wake_after_commit
from portal.journeys.models import Hold
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.reasons import Reason
from portal.senders.models import Sender

_NO_STEP = literal_column("0::bigint", BigInteger)  # Not a parameter, or the index would not match.
QUEUE = func.coalesce(Send.step_id, _NO_STEP)
IS_SCHEDULED = Send.state == literal_column(f"'{SendState.SCHEDULED}'")
"""With no parameter, or a prepared plan could not use the indexes."""


def queue_of(send: Send) -> int:
    return send.step_id or 0


def is_due(now: Instant) -> ColumnElement[bool]:
    return IS_SCHEDULED & (Send.next_try_at <= now)


def store(session: Session, sender: Sender, held: Mapping[int, tuple[Reason, datetime]]) -> None:
    """Notes, for each of these queues, why it is held and when to look at it again. Hold the lock."""
    if held:
        own = {"organization_id": sender.organization_id, "sender_id": sender.id}
        rows = [{**own, "step_id": queue, "reason": reason, "until": until} for queue, (reason, until) in held.items()]
        new = insert(Hold).values(rows)
        renewed = {"reason": new.excluded.reason, "until": new.excluded.until}
        session.execute(new.on_conflict_do_update(index_elements=[Hold.sender_id, Hold.step_id], set_=renewed))


def release(session: Session, organization_id: int, *which: ColumnElement[bool]) -> None:
    """Has the dispatcher look at these held queues again, or at all of them. Hold the lock."""
    session.execute(delete(Hold).where(Hold.organization_id == organization_id, *which))
    wake_after_commit(session, Job.DISPATCH_SENDS)


def held_sends(reason: Reason, organization_id: int | SQLColumnExpression[int], now: Instant) -> Select[int]:
    """The ids of the due sends in the queues that are held for that reason."""
    held = select(Send.id).join(Hold, (Send.sender_id == Hold.sender_id) & (Hold.step_id == QUEUE))
    return held.where(Hold.organization_id == organization_id, Hold.reason == reason, is_due(now))
