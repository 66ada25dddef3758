"""Calling the provider, with no transaction open, and recording what came of it."""

import contextlib
import logging
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Select, bindparam, select, update
from sqlalchemy.exc import OperationalError, SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from portal.contacts.rules import Kind, Purpose
from portal.core import bulk, clock, query_plans, time_outs
from portal.core.database import among, built_once, lock_organization, use_case
from portal.journeys import holds, stops
from portal.journeys.dispatch import StartedSend, retry_or_give_up
from portal.journeys.models import Hold
from portal.journeys.rules import RECHECK_HELD
from portal.messages.models import Send, SendAttempt
from portal.messages.states import SendState
from portal.providers.whatsapp import Fault, Outcome, Result, Transport
from portal.reasons import Reason
from portal.senders import health, templates
from portal.senders.models import Sender

log = logging.getLogger(__name__)
WAITS_FOR_THE_DATABASE = (1, 2, 4, 8, 15)
_ATTEMPT_STATES = {
    Result.ACCEPTED: SendState.SENT,
    Result.NOT_SENT: SendState.FAILED,
    Result.MAYBE_SENT: SendState.UNKNOWN,
}
# Built once, since every call runs them.
_UPDATE_OPEN_ATTEMPT = update(SendAttempt).where(
    SendAttempt.token == bindparam("of"),
    (SendAttempt.state == SendState.SENDING) | (SendAttempt.state == SendState.UNKNOWN),
)
_FAILED_CALLS = select(Sender.failed_calls).join(Send, Send.sender_id == Sender.id).where(Send.id == bindparam("of"))
_recording: defaultdict[int, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(2))
"""By organization, so that the calls of one whose lock is stuck do not take every connection to the database."""


def make_call(session: Session, call: StartedSend) -> None:
    record_patiently(session, call, outcome_of(call))


def outcome_of(call: StartedSend) -> Outcome:
    """Calls the provider."""
    try:
        return (call.is_probe and _unless_it_answers(call.transport)) or call.transport.send(call.message)
    except Exception:
        log.exception("The provider's adapter failed on send %d", call.send_id)
        return Outcome(Result.MAYBE_SENT, fault=Fault.UNCLEAR_ANSWER)


def record_patiently(session: Session, call: StartedSend, outcome: Outcome) -> None:
    """Outwaits any lock, and a restart of the database, since only this thread knows the outcome."""
    with _recording[call.organization_id]:
        _record_until_done(session, call, outcome)


def _record_until_done(session: Session, call: StartedSend, outcome: Outcome) -> None:
    waits = iter(WAITS_FOR_THE_DATABASE)
    while True:
        try:
            return record(session, call, outcome)
        except SQLAlchemyError as error:
            if time_outs.is_lock_time_out(error):
                continue
            is_passing = isinstance(error, OperationalError | PoolTimeoutError) or time_outs.is_cut_off(error)
            if not is_passing or (seconds := next(waits, None)) is None:
                raise
            time.sleep(seconds)


def _unless_it_answers(transport: Transport) -> Outcome | None:
    """Keeps a probe back while the provider gives no clear answer to a question: its fate would be unknown."""
    if (fault := transport.check()) in (Fault.NO_ANSWER, Fault.UNCLEAR_ANSWER):
        return Outcome(Result.NOT_SENT, fault=fault, detail="check")
    return None


def is_success(call: StartedSend, outcome: Outcome) -> bool:
    """Whether it was accepted, and is no news for a sender whose last call went well."""
    return outcome.result is Result.ACCEPTED and not call.concerns_sender


@use_case
def record_successes(session: Session, successes: Sequence[tuple[StartedSend, Outcome]]) -> list[bool]:
    """Records many as `record` would, in three statements that wait for no lock. Says which ones it has recorded.

    It leaves a send that somebody holds or has changed, and one whose sender's last call failed.
    """
    query_plans.prefer_indexes(session)
    tokens = [uuid.UUID(call.message.attempt_id) for call, _ in successes]
    attempt_ids = {row.token: row.id for row in session.execute(*_undisturbed(tokens))}
    sends, attempts, now = [], [], clock.now()
    for token, (call, outcome) in zip(tokens, successes, strict=True):
        if token in attempt_ids:
            told = {
                "state": SendState.SENT,
                "fault": None,
                "detail": outcome.detail,
                "provider_message_id": outcome.message_id,
            }
            closed = {"reason": _why_sent(outcome, call.is_sandbox), "next_try_at": None, "closed_at": now}
            sends.append({"id": call.send_id, **told, **closed})
            attempts.append({"id": attempt_ids[token], **told})
    bulk.update_rows(session, Send, sends)
    bulk.update_rows(session, SendAttempt, attempts)
    return [token in attempt_ids for token in tokens]


@built_once
def _undisturbed(tokens: list[uuid.UUID]) -> Select[uuid.UUID | None, int]:
    """Locks those of these calls that are still open, and their sends."""
    calls = select(SendAttempt.token, SendAttempt.id).join(Send, Send.id == SendAttempt.send_id).join(Send.sender)
    is_open = (SendAttempt.state == SendState.SENDING) & (Send.state == SendState.SENDING)
    calls = calls.where(among(SendAttempt.token, tokens), Send.attempt_id == SendAttempt.token, is_open)
    return calls.where(Sender.failed_calls == 0).with_for_update(of=[Send, SendAttempt], skip_locked=True)


@use_case
def record(session: Session, call: StartedSend, outcome: Outcome) -> None:
    """Records a call's outcome. A plain success locks one row and waits for no batch; any other takes the lock."""
    is_plain = is_success(call, outcome) and not session.connection().scalar(_FAILED_CALLS, {"of": call.send_id})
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


def conclude(session: Session, send: Send, outcome: Outcome, *, by_receipt: bool = False) -> None:
    """Applies what the provider said of a send, in its reply or a receipt. Lock the organization, then the send."""
    sender, now = send.sender, clock.now()
    if not by_receipt:
        with releasing_on_change(session, sender):
            health.note_outcome(sender, outcome, now, send.started_at)
    _apply(send, outcome, sender.is_sandbox, now)
    if outcome.fault is Fault.TEMPLATE_UNAVAILABLE and send.template:
        language = send.template["language"]["code"]
        for number in templates.sharing_with(session, sender):
            templates.note_status(number, send.template["name"], language, templates.REFUSED_ON_SENDING)


@contextlib.contextmanager
def releasing_on_change(session: Session, sender: Sender) -> Iterator[None]:
    """Releases the sender's held queues if the block ends its fault, or brings its probe forward."""
    fault, probe_at = sender.fault, sender.probe_at
    yield
    if fault and (sender.fault is None or (sender.probe_at and (probe_at is None or sender.probe_at < probe_at))):
        holds.release(session, sender.organization_id, Hold.sender_id == sender.id)


def _why_sent(outcome: Outcome, is_sandbox: bool) -> Reason:
    return Reason.SANDBOX if is_sandbox else Reason.UNDER_REVIEW if outcome.is_under_review else Reason.ACCEPTED


def _apply(send: Send, outcome: Outcome, is_sandbox: bool, now: datetime) -> None:
    """Gives the send its state. What is not the message's fault spends none of its attempts."""
    fault, send.detail = outcome.fault, outcome.detail
    if outcome.result is Result.ACCEPTED:
        send.provider_message_id = outcome.message_id
        send.close(SendState.SENT, _why_sent(outcome, is_sandbox), now)
    elif outcome.result is Result.MAYBE_SENT:
        send.close(SendState.UNKNOWN, Reason.MAYBE_SENT, now, fault)
    elif fault and fault.stops_sender:
        send.wait(Reason.SENDER_DOWN, send.due_at, fault)
    elif fault in health.OUTAGES and send.sender.fault:
        # A probe goes to the back of the queue, in case it is this message that fails.
        send.wait(Reason.SENDER_DOWN, now if send.sender.probes else send.due_at, fault)
    elif fault is Fault.TEMPLATE_UNAVAILABLE and send.step_id and send.template:
        send.wait(Reason.TEMPLATE_UNAVAILABLE, send.due_at)  # The next sync says when it is back.
    elif fault is Fault.MARKETING_OFF and send.step_id:
        # Meta may count as marketing a template that the last sync did not, which no hold covers.
        send.wait(Reason.MARKETING_OFF, send.due_at if send.purpose is Purpose.MARKETING else now + RECHECK_HELD)
    elif fault and (fault.is_temporary or fault in health.OUTAGES):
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
