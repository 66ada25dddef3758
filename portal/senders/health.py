"""Whether a sender is up: learnt from each call's outcome, and by asking the provider while it is down."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.providers.whatsapp import Fault, Outcome, Result
from portal.senders.models import Sender
from portal.senders.rules import RATE_LIMIT_PAUSE


def note_outcome(sender: Sender, outcome: Outcome, now: datetime) -> None:
    """Updates the sender's health and pace after a call. Hold the organization's lock."""
    if outcome.fault and outcome.fault.stops_sender:
        mark_down(sender, outcome.fault, now)
    elif outcome.result is Result.ACCEPTED and sender.down_since and sender.fault is None:
        sender.down_since = None  # Only a message that goes ends the incident: a provider's "open" can be stale.
    pause = RATE_LIMIT_PAUSE if outcome.fault is Fault.RATE_LIMITED else timedelta()
    if pause := max(pause, timedelta(seconds=sender.gap_seconds)):
        sender.next_send_at = max(sender.next_send_at or now, now + pause)


def mark_down(sender: Sender, fault: Fault, now: datetime) -> None:
    sender.fault, sender.down_since = fault, sender.down_since or now


def senders_down(session: Session) -> list[Sender]:
    return list(session.scalars(select(Sender).where(Sender.fault.is_not(None), Sender.active)))
