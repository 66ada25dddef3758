"""Applies to a retried send the edits made while its last call was under way."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from portal.core import clock
from portal.journeys import yearly
from portal.journeys.facts import Facts
from portal.messages.models import Run, Send
from portal.messages.states import WENT, SendKind, SendState
from portal.reasons import Reason
from portal.senders.models import Sender


def catch_up(session: Session, sender: Sender, due: Sequence[Send]) -> list[Send]:
    """Brings retries up to date, and returns the sends that are still this sender's to judge."""
    for send in due:
        if send.next_sender_id:
            send.sender_id, send.next_sender_id = send.next_sender_id, None
        of_shop = send.run.sender_id if send.run and send.run.automation.shop_sender else None
        if of_shop and of_shop != send.sender_id:  # The shop's number has changed a moment ago.
            send.sender_id = of_shop
    returned = [(send, send.run) for send in due if send.started_at and send.run]
    repeated = (send.run for send in due if send.started_at or send.in_bulk)
    if dated := {run.contact for run in repeated if run and run.automation.trigger.is_yearly}:
        yearly.plan(Facts(session, sender.organization_id, dated))
    for send, run in returned:
        if send.state is SendState.SCHEDULED:
            _follow(send, run)
    for send in due:
        if send.state is SendState.SCHEDULED and _first_has_arrived(send):
            send.close(SendState.CANCELLED, Reason.FIRST_ARRIVED, clock.now())
    return [send for send in due if send.state is SendState.SCHEDULED and send.sender_id == sender.id]


def outdated(send: Send, run: Run) -> Reason | None:
    """The edit that ends this send, which missed it because it was not waiting then."""
    if send.kind is SendKind.DUPLICATE:
        return Reason.MERGED
    if run.automation.archived_at:
        return run.automation.trigger.when_archived
    if run.automation.ends_at and run.automation.ends_at <= clock.now():
        return Reason.CAMPAIGN_ENDED
    if send.step and send.step.removed:
        return Reason.STEP_REMOVED
    if run.prescription and run.identity != run.prescription.run_identity:
        return Reason.EXPIRY_CORRECTED
    return None


def _first_has_arrived(send: Send) -> bool:
    others = send.run.sends if send.run and send.kind is SendKind.RESEND else ()
    return any(other.step_id == send.step_id and other.state in WENT for other in others)


def _follow(send: Send, run: Run) -> None:
    send.sender_id = run.sender_id or send.sender_id
    if send.kind is SendKind.JOURNEY and send.step and (due_at := run.anchor_at + send.step.offset) != send.due_at:
        send.schedule(due_at)
