"""The last recheck, and the commit with which a send starts."""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, exists, func, or_, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, joinedload, selectinload

from portal.automations import ai
from portal.automations.models import Step
from portal.automations.wording import asks_the_model, word
from portal.core import bulk, clock
from portal.core.database import among, get_owned, lock_organization, use_case
from portal.core.retries import MAX_ATTEMPTS, wait_after
from portal.core.settings import settings
from portal.journeys import scheduling
from portal.journeys.ai_text import AiTextJob, awaits_the_model
from portal.journeys.facts import Facts
from portal.journeys.forecast import hold_on
from portal.journeys.judging import send_facts, values_for
from portal.journeys.retries import catch_up, outdated
from portal.journeys.rules import Verdict, decide_send
from portal.journeys.unprocessed import PendingEvents
from portal.messages.models import Run, Send, SendAttempt
from portal.messages.states import SendState
from portal.providers.whatsapp import Fault, Message, Transport
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.senders.service import transport_of

log = logging.getLogger(__name__)
SWEEP_SIZE = 100


@dataclass(frozen=True)
class StartedSend:
    """A send that has started. Whoever holds this must call the provider at once."""

    organization_id: int
    send_id: int
    transport: Transport
    message: Message
    concerns_sender: bool
    """Whether even a success changes the sender's row: it restarts a gap, or ends an incident."""
    is_sandbox: bool = False


def senders_with_work(now: datetime) -> Select[int, int]:
    due = exists().where(Send.sender_id == Sender.id, Send.state == SendState.SCHEDULED, Send.next_try_at <= now)
    rested = or_(Sender.next_send_at.is_(None), Sender.next_send_at <= now)
    return select(Sender.organization_id, Sender.id).where(rested, due)


@use_case
def start_sends(session: Session, organization_id: int, sender_id: int, most: int) -> list[StartedSend | AiTextJob]:
    """Judges the sender's due sends, and starts up to `most`. One that a model is to write is leased instead."""
    lock_organization(session, organization_id)
    sender = get_owned(session, Sender, organization_id, sender_id)
    most = min(most, _allowance(session, sender, clock.now()))
    calls: list[StartedSend | AiTextJob] = []
    # Usually all go. If some do not, a wider look clears them from the head of the queue.
    for size in (most, SWEEP_SIZE):
        sends = _lock_due(session, sender_id, size) if len(calls) < most else []
        if current := catch_up(session, sender, sends):
            calls += Dispatch(session, sender, current).start(most - len(calls))
        if len(sends) < size:
            break
    sender.pace(sum(isinstance(call, StartedSend) for call in calls), clock.now())
    return calls


def _allowance(session: Session, sender: Sender, now: datetime) -> int:
    """How many sends may start now, within the sender's pace and the provider's limit a second."""
    turns, pace = sender.allowance(now), sender.provider.pace
    if not turns or pace is None:
        return turns
    recent = select(func.count()).where(Send.sender_id == sender.id, Send.started_at >= now - timedelta(seconds=1))
    return max(0, min(turns, pace.most_in_a_second - (session.scalar(recent) or 0)))


def _lock_due(session: Session, sender_id: int, size: int) -> Sequence[Send]:
    due = (
        select(Send.id)
        .where(Send.sender_id == sender_id, Send.state == SendState.SCHEDULED, Send.next_try_at <= clock.now())
        .order_by(Send.next_try_at)
        .limit(size)
        .with_for_update(skip_locked=True)
    )
    run = joinedload(Send.run).options(joinedload(Run.order), joinedload(Run.prescription), selectinload(Run.sends))
    query = select(Send).where(among(Send.id, session.scalars(due))).options(joinedload(Send.contact), run)
    return session.scalars(query.order_by(Send.due_at, Send.id)).all()


class Dispatch:
    """Judges one sender's batch of due sends, and starts those that go."""

    def __init__(self, session: Session, sender: Sender, sends: Sequence[Send]) -> None:
        self._session, self._sender, self._sends = session, sender, sends
        self._facts = Facts(session, sender.organization_id, {send.contact for send in sends if send.contact})
        self._now = self._facts.now
        self._unprocessed = PendingEvents(self._facts, {send.run for send in sends if send.run})

    def start(self, most: int) -> list[StartedSend | AiTextJob]:
        calls: list[StartedSend | AiTextJob] = []
        for send in self._sends:
            if len(calls) == most:
                break
            try:
                verdict = self._judge(send)
                if verdict.state is SendState.SENDING:
                    calls.append(self._ai_text_job(send) or self._start(send))
                else:
                    fault = self._sender.fault if verdict.reason is Reason.SENDER_DOWN else None
                    scheduling.hold_or_end(send, verdict, self._now, fault)
            except DBAPIError:
                raise
            except Exception:
                log.exception("Send %d could not be prepared", send.id)
                retry_or_give_up(send, Reason.INTERNAL_ERROR, self._now)
        started = {"sender_id": self._sender.id, "state": SendState.SENDING, "started_at": self._now}
        attempts = [
            {"send_id": call.send_id, "token": call.message.attempt_id, **started}
            for call in calls
            if isinstance(call, StartedSend)
        ]
        bulk.insert_rows(self._session, SendAttempt, attempts)
        return calls

    def _judge(self, send: Send) -> Verdict:
        run, connection = send.run, self._facts.connection
        is_paused = bool(connection and connection.holds_sends)
        held_by = hold_on(self._sender, run.automation if run else None, send.step, is_paused=is_paused)
        if (
            run
            and not held_by
            and any(self._unprocessed.could_stop(run, each) for each in self._steps_at_stake(send, run))
        ):
            held_by = Reason.EVENT_PENDING
        facts = send_facts(self._facts, send, self._sender, held_by, outdated(send, run) if run else None)
        return decide_send(facts, self._now)

    def _steps_at_stake(self, send: Send, run: Run) -> list[Step | None]:
        """Its own, and the due ones that could take its place: it must not give way to one that is then skipped."""
        rivals = run.sends if run.automation.latest_step_only else ()
        due = (each for each in rivals if each.state is SendState.SCHEDULED and send.due_at < each.due_at <= self._now)
        return [send.step, *(each.step for each in due)]

    def _ai_text_job(self, send: Send) -> AiTextJob | None:
        if not (send.run and send.step and awaits_the_model(send, self._sender)):
            return None
        step = send.step.as_draft()
        request = ai.Request.of(step, self._sender.agent, values_for(self._facts, send.run))
        send.wording_key, send.ai_text, send.ai_unusable = step.wording_key(by_ai=True), None, None
        send.attempt_id = uuid.uuid4()
        send.wait(Reason.WRITING, self._now + timedelta(seconds=settings().lease_seconds))
        return AiTextJob(send.organization_id, send.id, send.attempt_id, request)

    def _start(self, send: Send) -> StartedSend:
        transport = transport_of(self._sender)
        mark_started(self._facts, send, self._sender)
        send.attempt_id, send.provider_message_id = uuid.uuid4(), None
        send.next_try_at = self._now + timedelta(seconds=settings().lease_seconds)
        message = Message(send.phone or "", send.text or "", str(send.attempt_id), send.template)
        concerns_sender = bool(self._sender.gap_seconds or self._sender.down_since)
        return StartedSend(send.organization_id, send.id, transport, message, concerns_sender, self._sender.is_sandbox)


def mark_started(facts: Facts, send: Send, sender: Sender) -> None:
    """Gives a send that goes its words, its phone and its state."""
    if send.run and send.step:
        step = send.step.as_draft()
        if not asks_the_model(step, sender):
            send.ai_text = send.ai_unusable = None  # The step or the sender has changed since the model wrote.
        wording = word(step, sender, values_for(facts, send.run), send.ai_text)
        send.phone, send.text, send.template = send.run.contact.phone, wording.text, wording.template
        send.wording_key = step.wording_key(by_ai=send.ai_text is not None)
        send.purpose = send.run.automation.purpose_of(send.step, sender)
    send.state, send.reason, send.fault, send.detail = SendState.SENDING, Reason.CALLING, None, None
    send.started_at = facts.now


def retry_or_give_up(send: Send, reason: Reason, now: datetime, fault: Fault | None = None) -> None:
    """Schedules another try of a send that surely did not go, or fails it after the last."""
    send.failures += 1
    if send.failures >= MAX_ATTEMPTS:
        send.close(SendState.FAILED, Reason.GAVE_UP, now, fault)
    else:
        send.wait(reason, now + wait_after(send.failures), fault)
