"""Calling the provider, with no transaction open, and recording what came of it."""

import logging
import time
import uuid
from datetime import datetime

from sqlalchemy import ColumnElement, bindparam, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from portal.contacts.rules import Kind
from portal.core import clock
from portal.core.database import lock_organization, use_case
from portal.journeys import stops
from portal.journeys.dispatch import StartedSend, retry_or_give_up
from portal.journeys.rules import RECHECK_HELD
from portal.messages.models import Send, SendAttempt
from portal.messages.states import SendState
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.reasons import Reason
from portal.senders import health, templates

log = logging.getLogger(__name__)
WAITS_FOR_THE_DATABASE = (1, 2, 4, 8, 15)
_ATTEMPT_STATES = {
    Result.ACCEPTED: SendState.SENT,
    Result.NOT_SENT: SendState.FAILED,
    Result.MAYBE_SENT: SendState.UNKNOWN,
}
# Built once, since every call runs it.
_UPDATE_OPEN_ATTEMPT = update(SendAttempt).where(
    SendAttempt.token == bindparam("of"),
    (SendAttempt.state == SendState.SENDING) | (SendAttempt.state == SendState.UNKNOWN),
)


def make_call(session: Session, call: StartedSend) -> None:
    try:
        outcome = call.transport.send(call.message)
    except Exception:
        log.exception("The provider's adapter failed on send %d", call.send_id)
        outcome = Outcome(Result.MAYBE_SENT, fault=Fault.UNCLEAR_ANSWER)
    # Only this thread knows the outcome, so it outwaits a restart of the database before leaving it unknown.
    for seconds in WAITS_FOR_THE_DATABASE:
        try:
            return record(session, call, outcome)
        except (OperationalError, PoolTimeoutError):
            time.sleep(seconds)
    return record(session, call, outcome)


@use_case
def record(session: Session, call: StartedSend, outcome: Outcome) -> None:
    """Records a call's outcome. A plain success locks one row and waits for no batch; any other takes the lock."""
    is_plain = outcome.result is Result.ACCEPTED and not call.concerns_sender
    if not is_plain:
        lock_organization(session, call.organization_id)
    if outcome.fault is Fault.OPTED_OUT:
        stops.hear_customer(session, call.organization_id, call.message.phone, Kind.OFFERS_OFF, clock.now())
    token = uuid.UUID(call.message.attempt_id)
    send = session.get(Send, call.send_id, with_for_update=True, populate_existing=True)
    _note_attempt(session, token, outcome)
    if send is None or send.attempt_id != token:
        return
    if send.state is SendState.UNKNOWN:
        # The lease ran out, so the state is no longer this worker's to change. The id lets a receipt settle it.
        send.provider_message_id = send.provider_message_id or outcome.message_id
    elif send.state is SendState.SENDING and is_plain:
        _apply(send, outcome, call.is_sandbox, clock.now())
    elif send.state is SendState.SENDING:
        conclude(session, send, outcome)


def _note_attempt(session: Session, token: uuid.UUID, outcome: Outcome) -> None:
    """Stores the outcome on its attempt, unless a receipt has said more. The caller holds the send's row."""
    values = {"fault": outcome.fault, "detail": outcome.detail, "provider_message_id": outcome.message_id}
    session.connection().execute(
        _UPDATE_OPEN_ATTEMPT, {"of": token, "state": _ATTEMPT_STATES[outcome.result], **values}
    )


def conclude(session: Session, send: Send, outcome: Outcome) -> None:
    """Applies what the provider said of a send, in its reply or a receipt. Lock the organization, then the send."""
    now = clock.now()
    _apply(send, outcome, send.sender.is_sandbox, now)
    health.note_outcome(send.sender, outcome, now)
    if outcome.fault is Fault.TEMPLATE_UNAVAILABLE and send.template:
        language = send.template["language"]["code"]
        templates.note_status(send.sender, send.template["name"], language, templates.REFUSED_ON_SENDING)


def _apply(send: Send, outcome: Outcome, is_sandbox: bool, now: datetime) -> None:
    fault, send.detail = outcome.fault, outcome.detail
    if outcome.result is Result.ACCEPTED:
        send.provider_message_id = outcome.message_id
        send.close(SendState.SENT, Reason.SANDBOX if is_sandbox else Reason.ACCEPTED, now)
    elif outcome.result is Result.MAYBE_SENT:
        send.close(SendState.UNKNOWN, Reason.MAYBE_SENT, now, fault)
    elif fault and fault.stops_sender:
        send.wait(Reason.SENDER_DOWN, send.due_at, fault)  # Not the message's fault, so no attempt is spent.
    elif fault is Fault.TEMPLATE_UNAVAILABLE and send.step_id:
        send.wait(Reason.TEMPLATE_UNAVAILABLE, now + RECHECK_HELD)  # The next sync says when it is back.
    elif fault and fault.is_temporary:
        retry_or_give_up(send, Reason.RETRYING, now, fault)
    else:
        send.close(SendState.FAILED, Reason.REFUSED, now, fault)


@use_case
def give_up_lost_calls(session: Session) -> None:
    """Marks as unknown the sends whose worker never reported. They may have gone, and are never sent again."""
    now = clock.now()
    lost = select(Send).where(Send.state == SendState.SENDING, Send.next_try_at <= now)
    for send in session.scalars(lost.with_for_update(skip_locked=True)):
        send.close(SendState.UNKNOWN, Reason.WORKER_LOST, now)
        give_up_attempts(session, SendAttempt.send_id == send.id)


def give_up_attempts(session: Session, *which: ColumnElement[bool]) -> None:
    """Marks as unknown those of these calls whose outcome nobody is left to record."""
    under_way = update(SendAttempt).where(SendAttempt.state == SendState.SENDING, *which)
    session.execute(under_way.values(state=SendState.UNKNOWN))
