"""Each sender's breaker: whether it is up, as its calls and receipts show, and when a message may probe it.

A sender is down while it has a `fault`. Its incident, of which administrators hear once, lasts from `down_since`
until a message gets through or its phone is paired again. With a `probe_at`, one message tries it then; without,
the provider is asked.
"""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from portal.core import deadlines
from portal.providers.concerns import Topic
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.senders.models import Sender
from portal.senders.rules import RATE_LIMIT_PAUSE

FAILURES_IN_A_ROW = 3
OUTAGES = (Fault.UNREACHABLE, Fault.UNAVAILABLE, Fault.RATE_LIMITED, Fault.NO_ANSWER, Fault.UNCLEAR_ANSWER)
"""What speaks of the provider, and not of the message."""
RESTRICTIONS = (Fault.RESTRICTED, Fault.ACCOUNT_INCOMPLETE, Fault.FAILING_RECEIPTS)
"""The provider may call such a sender healthy, and still refuse every message."""
RECEIPT_PRECISION = timedelta(minutes=1)
STEADY_AFTER = timedelta(minutes=15)
"""A connection that drops again sooner is flapping, which is one incident."""


def note_outcome(sender: Sender, outcome: Outcome, now: datetime, started_at: datetime | None = None) -> None:
    """Updates the sender's health and pace after the reply to a call. Hold the organization's lock."""
    fault = outcome.fault
    sender.failed_calls = sender.failed_calls + 1 if fault in OUTAGES else 0
    is_outage = sender.failed_calls >= FAILURES_IN_A_ROW and sender.fault in (None, *OUTAGES)
    if fault and (fault.stops_sender or is_outage):
        mark_down(sender, fault, now)
    elif _is_of_this_incident(sender, started_at or now):
        is_refused = outcome.result is Result.NOT_SENT and not (fault in OUTAGES or (fault and fault.is_temporary))
        has_worked = outcome.result is Result.ACCEPTED or (is_refused and sender.fault in OUTAGES)
        if has_worked and not sender.awaits_receipt:
            _close(sender)
        elif sender.fault and sender.probe_at:
            sender.probe_at = now + _pause(sender)
    _slow_down(sender, fault, now)


def note_failed_receipt(sender: Sender, outcome: Outcome, now: datetime, *, is_retry: bool) -> None:
    """Updates the sender's health after a receipt that says a message failed. Each message counts once."""
    _note_receipt(sender, now)
    fault = outcome.fault
    if (fault is Fault.REJECTED or fault in OUTAGES) and not is_retry:
        sender.failed_receipts += 1
        if sender.failed_receipts >= FAILURES_IN_A_ROW and sender.fault is None:
            sender.awaits_receipt = True
            mark_down(sender, Fault.FAILING_RECEIPTS, now)
    elif fault and fault.stops_sender:
        sender.awaits_receipt = True
        mark_down(sender, fault, now)
    _slow_down(sender, fault, now)


def note_good_receipt(sender: Sender, started_at: datetime, now: datetime, *, has_arrived: bool) -> None:
    """Updates the sender's health after a receipt that says a message got through. An old one proves nothing.

    A `sent` may yet be followed by a failure, so it lets messages go but does not end an incident of receipts.
    """
    _note_receipt(sender, now)
    if sender.down_since is None and has_arrived:
        sender.failed_receipts = 0
    elif _is_of_this_incident(sender, started_at):
        if has_arrived or not sender.awaits_receipt:
            _close(sender)
        else:
            sender.fault = sender.probe_at = None


def needs_good_receipt(sender: Sender, now: datetime) -> bool:
    """Whether `note_good_receipt` could change anything."""
    return bool(sender.down_since or sender.failed_receipts) or _is_last_receipt_old(sender, now)


def note_healthy(sender: Sender, now: datetime) -> None:
    """Lets the sender try again, since its provider calls it healthy. The incident goes on: that word can be stale."""
    if sender.fault and sender.probe_at and sender.awaits_receipt:
        sender.probe_at = now
    else:
        sender.fault = sender.probe_at = None


def note_paired(sender: Sender) -> None:
    """Ends the incident of a sender that a person has seen connected, so that another loss is news again."""
    if sender.fault is None and not sender.awaits_receipt:
        _close(sender)


def put_off_probe(sender: Sender, now: datetime) -> None:
    """Gives the sender another pause, after a question that its provider failed to answer."""
    if sender.fault and sender.probe_at:
        sender.probe_at = max(sender.probe_at, now + _pause(sender))


def mark_down(sender: Sender, fault: Fault, now: datetime) -> None:
    """Stops the sender until its provider calls it healthy or, where that word cannot be trusted, a probe goes."""
    if _has_stayed_connected(sender, now):
        sender.down_since, sender.probes = None, 0
    sender.fault, sender.down_since = fault, sender.down_since or now
    is_probed = fault in OUTAGES or fault in RESTRICTIONS
    sender.probe_at = now + _pause(sender) if is_probed else None


def is_probe_due(sender: Sender, now: datetime) -> bool:
    return sender.fault is not None and sender.probe_at is not None and sender.probe_at <= now


def note_probe(sender: Sender, now: datetime) -> None:
    """Keeps any other message back while this one tries the sender. Its outcome sets the next pause."""
    sender.probes += 1
    sender.probe_at = now + timedelta(seconds=deadlines.SEND_SECONDS)


def _close(sender: Sender) -> None:
    sender.fault = sender.down_since = sender.probe_at = None
    sender.failed_calls, sender.failed_receipts, sender.probes, sender.awaits_receipt = 0, 0, 0, False


def _has_stayed_connected(sender: Sender, now: datetime) -> bool:
    """Whether it came back from this incident's loss long enough ago, although no message has shown that."""
    if sender.fault or sender.down_since is None:
        return False
    returns = (each.stated_at for each in sender.warnings if each.topic is Topic.CONNECTION)
    return any(sender.down_since <= at <= now - STEADY_AFTER for at in returns)


def _pause(sender: Sender) -> timedelta:
    """The wait for the next probe, which doubles each time. It grows longer where a probe can cost a message."""
    if sender.awaits_receipt or sender.fault in RESTRICTIONS:
        first, longest = 60, 3600
    else:
        first, longest = 5, 300 if sender.fault and sender.fault.is_temporary else 1800
    return timedelta(seconds=min(first * 2 ** min(sender.probes, 10), longest))


def _is_of_this_incident(sender: Sender, started_at: datetime) -> bool:
    """Whether a call that began then can end the incident. It cannot while the provider itself says otherwise."""
    is_tried_by_messages = sender.fault is None or sender.probe_at is not None
    return sender.down_since is not None and started_at >= sender.down_since and is_tried_by_messages


def _note_receipt(sender: Sender, now: datetime) -> None:
    if _is_last_receipt_old(sender, now):  # Saves a write.
        sender.last_receipt_at = now


def _is_last_receipt_old(sender: Sender, now: datetime) -> bool:
    return sender.last_receipt_at is None or now - sender.last_receipt_at > RECEIPT_PRECISION


def _slow_down(sender: Sender, fault: Fault | None, now: datetime) -> None:
    if fault is Fault.MARKETING_OFF:
        sender.marketing_refused_at = now
    pause = RATE_LIMIT_PAUSE if fault is Fault.RATE_LIMITED else timedelta()
    if pause := max(pause, timedelta(seconds=sender.gap_seconds)):
        sender.next_send_at = max(sender.next_send_at or now, now + pause)


def senders_down(session: Session, only: ColumnElement[bool] | None = None) -> list[Sender]:
    down = select(Sender).where(Sender.fault.is_not(None), Sender.active)
    return list(session.scalars(down if only is None else down.where(only)))
