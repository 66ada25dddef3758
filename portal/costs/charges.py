"""Keeps one charge for each message, whatever the order and number of its receipts."""

from datetime import datetime
from enum import IntEnum

from sqlalchemy import text
from sqlalchemy.orm import Session

from portal.core import clock
from portal.costs.rules import NOT_STATED
from portal.messages.models import SendAttempt
from portal.providers.events import Pricing, Status, StatusEvent
from portal.senders.models import Sender


class Certainty(IntEnum):
    """Of two receipts that disagree on a message's pricing, the more certain one stands."""

    NO_PRICING = 0
    ON_SENDING = 1
    ON_ARRIVAL = 2


_MERGE = text("""
    INSERT INTO charges AS old (attempt_id, organization_id, sender_id, send_id, day, category, is_charged, certainty)
    VALUES (:attempt_id, :organization_id, :sender_id, :send_id, :day, :category, :is_charged, :certainty)
    ON CONFLICT (attempt_id) DO UPDATE SET
        day = least(old.day, excluded.day),
        category = CASE WHEN excluded.certainty > old.certainty THEN excluded.category ELSE old.category END,
        is_charged = CASE WHEN excluded.certainty > old.certainty THEN excluded.is_charged ELSE old.is_charged END,
        certainty = greatest(old.certainty, excluded.certainty)
    WHERE excluded.certainty > old.certainty OR least(old.day, excluded.day) IS DISTINCT FROM old.day
""")


def is_billed(sender: Sender) -> bool:
    """Whether the sender belongs to a business account, which is what a provider bills."""
    return sender.provider.account_setting is not None


def note(session: Session, sender: Sender, attempt: SendAttempt, event: StatusEvent, at: datetime) -> None:
    """Merges a receipt into its message's charge, in at most one statement. Hold the send's row."""
    has_arrived = event.status in (Status.DELIVERED, Status.READ)
    if not is_billed(sender) or not (has_arrived or (event.pricing and event.status is Status.SENT)):
        return
    pricing, certainty = event.pricing, Certainty.ON_ARRIVAL if has_arrived else Certainty.ON_SENDING
    if pricing is None:
        pricing, certainty = Pricing(NOT_STATED, is_charged=True), Certainty.NO_PRICING
    values = {
        "attempt_id": attempt.id,
        "organization_id": sender.organization_id,
        "sender_id": attempt.sender_id,
        "send_id": attempt.send_id,
        "day": clock.day_of(at) if has_arrived else None,
        "category": pricing.category,
        "is_charged": pricing.is_charged,
        "certainty": certainty.value,
    }
    session.connection().execute(_MERGE, values)
