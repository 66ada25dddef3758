"""Receipts: what became of a message after the provider took it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, Select, delete, exists, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.contacts.rules import Kind
from portal.core import clock, phones, time_outs
from portal.core.database import built_once, lock_organization, owned, use_case
from portal.costs import charges
from portal.journeys import outcomes, scheduling, stops
from portal.messages import echoes
from portal.messages.models import Send, SendAttempt
from portal.messages.states import MAY_HAVE_GONE, WENT, SendKind, SendState
from portal.providers.events import Status, StatusEvent
from portal.providers.whatsapp import Fault
from portal.reasons import Reason
from portal.senders import health
from portal.senders.models import Sender
from portal.whatsapp_inbound import replies
from portal.whatsapp_inbound.models import EarlyReceipt
from portal.whatsapp_inbound.rules import moves, time_of

KEPT_FOR = timedelta(hours=1)
"""Far longer than any call. What is unmatched by then is about a message sent from the phone or another system."""
BATCH_SIZE = 50
_ARRIVALS = {
    Status.SENT: (SendState.SENT, Reason.ACCEPTED),
    Status.DELIVERED: (SendState.DELIVERED, Reason.DELIVERED),
    Status.READ: (SendState.READ, Reason.READ),
}
_IS_MATCHED = exists().where(
    SendAttempt.sender_id == EarlyReceipt.sender_id, SendAttempt.provider_message_id == EarlyReceipt.provider_message_id
)


def note(session: Session, sender: Sender, event: StatusEvent) -> None:
    """Applies a receipt. Most need no organization's lock, which a worker that is sending holds most of the time."""
    may_be_plain = event.status is not Status.FAILED and not health.needs_good_receipt(sender, clock.now())
    if not (may_be_plain and _note_if_plain(session, sender, event)):
        _note_under_lock(session, sender, event)


@use_case
def _note_if_plain(session: Session, sender: Sender, event: StatusEvent) -> bool:
    """Applies a good receipt that only takes further a message known to have gone, and says whether it did."""
    time_outs.be_brisk(session)
    if event.attempt_id:
        found = session.execute(*_gone_by_token(sender.id, event.attempt_id)).first()
    else:
        found = session.execute(*_gone_by_message_id(sender.id, event.message_id)).first()
    if found is None:
        return False
    send, attempt = found
    if event.user_id and not replies.is_recognised(session, sender, phones.match_key(send.phone or ""), event.user_id):
        return False
    at = time_of(event.at, clock.now())
    _advance(session, send, attempt, event, at)
    charges.note(session, sender, attempt, event, at)
    return True


@built_once
def _gone_by_token(sender_id: int, token: UUID) -> Select[Send, SendAttempt]:
    return _gone(sender_id, SendAttempt.token == token)


@built_once
def _gone_by_message_id(sender_id: int, message_id: str) -> Select[Send, SendAttempt]:
    return _gone(sender_id, SendAttempt.provider_message_id == message_id)


def _gone(sender_id: int, which: ColumnElement[bool]) -> Select[Send, SendAttempt]:
    """Locks the call and its send. It passes over what another holds, since waiting for a row could deadlock."""
    calls = select(Send, SendAttempt).join(SendAttempt).where(SendAttempt.sender_id == sender_id, which)
    calls = calls.where(Send.state.in_(WENT), SendAttempt.state.in_(WENT), Send.kind != SendKind.TEST)
    return calls.with_for_update(skip_locked=True).execution_options(populate_existing=True)


@use_case
def _note_under_lock(session: Session, sender: Sender, event: StatusEvent) -> None:
    lock_organization(session, sender.organization_id)
    now = clock.now()
    at = time_of(event.at, now)
    if found := _lock_send(session, sender, event):
        send, attempt = found
        _apply(session, send, attempt, event, at)
        if event.attempt_id and send.kind is SendKind.TEST:
            echoes.note_after_commit(session, event.attempt_id)
        charges.note(session, sender, attempt, event, at)
        if event.user_id and send.phone:
            replies.recognise(session, sender, phones.match_key(send.phone), event.user_id)
    elif event.attempt_id is None:  # An attempt's id is committed before its call, so one that is unknown stays so.
        early = insert(EarlyReceipt).values(
            organization_id=sender.organization_id,
            sender_id=sender.id,
            provider_message_id=event.message_id,
            status=event.status,
            error_code=event.error_code,
            user_id=event.user_id,
            occurred_at=at,
        )
        session.execute(early.on_conflict_do_nothing())


def organizations_with_work() -> Select[int]:
    """Asks only what is committed, so it cannot matter whether the receipt or the call's outcome came first."""
    return select(EarlyReceipt.organization_id).where(_IS_MATCHED).distinct()


@use_case
def forget_unmatched(session: Session) -> None:
    session.execute(delete(EarlyReceipt).where(EarlyReceipt.created_at < clock.now() - KEPT_FOR, ~_IS_MATCHED))


@use_case
def match_batch(session: Session, organization_id: int) -> None:
    lock_organization(session, organization_id)
    for early in session.scalars(owned(EarlyReceipt, organization_id).where(_IS_MATCHED).limit(BATCH_SIZE)).all():
        sender = early.sender
        event = StatusEvent(
            early.provider_message_id, early.status, early.occurred_at, None, early.error_code, early.user_id
        )
        session.delete(early)
        _note_under_lock(session, sender, event)


def _lock_send(session: Session, sender: Sender, event: StatusEvent) -> tuple[Send, SendAttempt] | None:
    """The send, and the one of its attempts that the receipt is about."""
    if event.attempt_id:
        which = SendAttempt.token == event.attempt_id
    else:
        which = (SendAttempt.sender_id == sender.id) & (SendAttempt.provider_message_id == event.message_id)
    query = owned(Send, sender.organization_id).add_columns(SendAttempt.id).join(SendAttempt).where(which)
    if (
        found := session.execute(query.with_for_update(of=Send).execution_options(populate_existing=True)).first()
    ) is None:
        return None
    send, attempt_id = found
    # Read after the lock, since a call's outcome changes its attempt while it holds the send.
    return send, session.get_one(SendAttempt, attempt_id, populate_existing=True)


def _apply(session: Session, send: Send, attempt: SendAttempt, event: StatusEvent, at: datetime) -> None:
    if event.status is Status.FAILED:
        if _is_news(attempt, event):
            attempt.provider_message_id = event.message_id
            _fail(session, send, attempt, event.error_code, at)
        return
    if attempt.state is not SendState.FAILED:
        sender = session.get_one(Sender, attempt.sender_id)
        with outcomes.releasing_on_change(session, sender):
            health.note_good_receipt(
                sender, attempt.started_at, clock.now(), has_arrived=event.status is not Status.SENT
            )
    _advance(session, send, attempt, event, at)


def _is_news(attempt: SendAttempt, event: StatusEvent) -> bool:
    # A call that the provider refused outright has no message id, so one that has it failed by a receipt.
    has_failed = attempt.state is SendState.FAILED and attempt.provider_message_id == event.message_id
    return moves(event.status, attempt.state, has_failed=has_failed)


def _advance(session: Session, send: Send, attempt: SendAttempt, event: StatusEvent, at: datetime) -> None:
    """Applies a receipt that is no failure to the call and its send."""
    if event.status is Status.DELIVERED:
        send.delivered_at = min(send.delivered_at or at, at)
    elif event.status is Status.READ:
        send.read_at = min(send.read_at or at, at)
    if send.reason is Reason.UNDER_REVIEW and attempt.state is not SendState.FAILED:
        send.reason = Reason.ACCEPTED
    if not _is_news(attempt, event):
        return
    attempt.provider_message_id = event.message_id
    state, reason = _ARRIVALS[event.status]
    attempt.state, attempt.fault, attempt.detail = state, None, None
    if moves(event.status, send.state, has_failed=False):
        send.provider_message_id = event.message_id
        _arrive(session, send, state, reason)


def _arrive(session: Session, send: Send, state: SendState, reason: Reason) -> None:
    if send.state in WENT:
        send.state, send.reason = state, reason
        return
    now = clock.now()
    unneeded = [again for again in _resends_of(session, send) if again.state is SendState.SCHEDULED]
    for again in unneeded:
        again.close(SendState.CANCELLED, Reason.FIRST_ARRIVED, now)
    send.close(state, reason, now)
    send.detail = None
    scheduling.release_following(send, now)


def _fail(session: Session, send: Send, attempt: SendAttempt, code: int | None, at: datetime) -> None:
    sender = session.get_one(Sender, attempt.sender_id)
    outcome = sender.provider.outcome_of_failure(code)
    with outcomes.releasing_on_change(session, sender):
        health.note_failed_receipt(sender, outcome, clock.now(), is_retry=send.failures > 0)
    attempt.state, attempt.fault, attempt.detail = SendState.FAILED, outcome.fault, outcome.detail
    may_have_gone = exists().where(SendAttempt.send_id == send.id, SendAttempt.state.in_(MAY_HAVE_GONE))
    decides = moves(Status.FAILED, send.state, has_failed=False) and not session.scalar(select(may_have_gone))
    was_resent = any(again.state is not SendState.CANCELLED for again in _resends_of(session, send))
    if outcome.fault is Fault.OPTED_OUT and send.phone:
        stops.hear_customer(session, send.organization_id, send.phone, Kind.OFFERS_OFF, clock.now(), written_at=at)
    if decides:
        send.provider_message_id = attempt.provider_message_id
        outcomes.conclude(session, send, outcome, by_receipt=True)
        if was_resent:  # A retry on top of the resend would be a second copy.
            send.close(SendState.FAILED, Reason.RESENT, clock.now(), outcome.fault)


def _resends_of(session: Session, send: Send) -> Sequence[Send]:
    if send.run_id is None:
        return []
    later = select(Send).where(Send.run_id == send.run_id, Send.step_id == send.step_id, Send.id > send.id)
    return session.scalars(later.where(Send.kind == SendKind.RESEND).with_for_update()).all()
