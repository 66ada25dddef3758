"""The last recheck, and the commit with which a send starts."""

import dataclasses
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, exists, func, or_, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, joinedload

from portal.accounts.models import Organization
from portal.automations import ai, variables
from portal.automations.wording import asks_the_model, word
from portal.contacts.ledger import refusal_of_phone
from portal.core import bulk, clock
from portal.core.database import among, get_owned, lock_organization, use_case
from portal.core.retries import MAX_ATTEMPTS, wait_after
from portal.core.settings import settings
from portal.journeys.ai_text import AiTextJob, awaits_the_model, is_by_ai
from portal.journeys.daily_limits import Today
from portal.journeys.facts import Facts
from portal.journeys.forecast import hold_on, timing_of
from portal.journeys.repeats import would_repeat
from portal.journeys.retries import catch_up, outdated
from portal.journeys.rules import StopFacts, Timing, Verdict, judge
from portal.journeys.unprocessed import UnprocessedEvents
from portal.messages.models import Run, Send, SendAttempt
from portal.messages.states import MAY_HAVE_GONE, PENDING, SendState
from portal.providers.whatsapp import Fault, Message, Transport
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.senders.queries import window_is_open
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
    run = joinedload(Send.run).options(joinedload(Run.order), joinedload(Run.prescription))
    query = select(Send).where(among(Send.id, session.scalars(due))).options(joinedload(Send.contact), run)
    return session.scalars(query.order_by(Send.due_at, Send.id)).all()


class Dispatch:
    def __init__(self, session: Session, sender: Sender, sends: Sequence[Send]) -> None:
        self._session, self._sender, self._sends = session, sender, sends
        self._organization = session.get_one(Organization, sender.organization_id)
        self._facts = Facts(session, sender.organization_id, {send.contact for send in sends if send.contact})
        self._now = self._facts.now
        runs = {send.run for send in sends if send.run}
        of_runs = select(Send).where(among(Send.run_id, (run.id for run in runs)))
        self._siblings = session.scalars(of_runs.where(Send.state.in_({*PENDING, *MAY_HAVE_GONE}))).all()
        self._today, self._cap = Today(self._facts), self._organization.daily_message_cap
        self._unprocessed = UnprocessedEvents(self._facts, runs)

    def start(self, most: int) -> list[StartedSend | AiTextJob]:
        calls: list[StartedSend | AiTextJob] = []
        for send in self._sends:
            if len(calls) == most:
                break
            try:
                verdict = self._judge(send)
                if verdict.state is SendState.SENDING and not self._provider_would_deliver(send):
                    send.close(SendState.FAILED, Reason.WINDOW_CLOSED, self._now)
                elif verdict.state is SendState.SENDING:
                    calls.append(self._ai_text_job(send) or self._start(send))
                elif verdict.look_again_at:
                    fault = self._sender.fault if verdict.reason is Reason.SENDER_DOWN else None
                    send.wait(verdict.reason, verdict.look_again_at, fault)
                else:
                    send.close(verdict.state, verdict.reason, self._now)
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
        if (restored_at := self._organization.restored_at) and send.due_at < restored_at:
            return Verdict(SendState.UNKNOWN, Reason.RESTORED)
        run, connection = send.run, self._facts.connection
        automation = run.automation if run else None
        held_by = hold_on(self._sender, automation, send.step, is_paused=bool(connection and connection.holds_sends))
        if run is None:
            refusal = refusal_of_phone(self._session, send.organization_id, send.phone or "")
            stop = StopFacts(refusal).reason_to_stop if refusal else None
            return judge(stop, Timing(send.due_at, held_by=held_by), self._now)
        stop = self._facts.reason_to_stop(run) or outdated(send, run) or self._today.already_greeted(send, run)
        held_by = held_by or (Reason.EVENT_PENDING if self._unprocessed.could_stop(run) else None)
        timing = dataclasses.replace(
            timing_of(automation, send.step, send.kind, send.due_at, held_by),
            previous_step_until=previous_step_until(send, self._siblings, self._now),
            cap_reached=self._cap is not None and self._today.counts[send.contact_id] >= self._cap,
        )
        verdict = judge(stop, timing, self._now)
        if verdict.state is SendState.SENDING and would_repeat(
            send, run, self._siblings, self._sender, self._values(run), by_ai=is_by_ai(send, self._sender)
        ):
            return Verdict(SendState.CANCELLED, Reason.ALREADY_RECEIVED)
        return verdict

    def _provider_would_deliver(self, send: Send) -> bool:
        template = send.step.template if send.step else send.template
        phone = send.contact.phone if send.run and send.contact else send.phone
        return template is not None or window_is_open(self._session, self._sender, phone or "", self._now)

    def _values(self, run: Run) -> dict[str, str]:
        return values_of(run, self._facts.shops, self._organization.name)

    def _ai_text_job(self, send: Send) -> AiTextJob | None:
        if not (send.run and send.step and awaits_the_model(send, self._sender)):
            return None
        step = send.step.as_draft()
        request = ai.Request.of(step, self._sender.agent, self._values(send.run))
        send.wording_key, send.ai_text, send.ai_unusable = step.wording_key(by_ai=True), None, None
        send.attempt_id = uuid.uuid4()
        send.wait(Reason.WRITING, self._now + timedelta(seconds=settings().lease_seconds))
        return AiTextJob(send.organization_id, send.id, send.attempt_id, request)

    def _start(self, send: Send) -> StartedSend:
        transport = transport_of(self._sender)
        if send.run and send.step:
            step = send.step.as_draft()
            if not asks_the_model(step, self._sender):
                send.ai_text = send.ai_unusable = None  # The step or the sender has changed since the model wrote.
            wording = word(step, self._sender, self._values(send.run), send.ai_text)
            send.phone, send.text, send.template = send.run.contact.phone, wording.text, wording.template
            send.wording_key = step.wording_key(by_ai=send.ai_text is not None)
            if self._cap is not None:
                self._today.counts[send.contact_id] += 1
        send.state, send.reason, send.fault, send.detail = SendState.SENDING, Reason.CALLING, None, None
        send.attempt_id, send.started_at, send.provider_message_id = uuid.uuid4(), self._now, None
        send.next_try_at = self._now + timedelta(seconds=settings().lease_seconds)
        message = Message(send.phone or "", send.text or "", str(send.attempt_id), send.template)
        concerns_sender = bool(self._sender.gap_seconds or self._sender.down_since)
        return StartedSend(send.organization_id, send.id, transport, message, concerns_sender, self._sender.is_sandbox)


def previous_step_until(send: Send, others: Sequence[Send], now: datetime) -> datetime | None:
    waits = [
        other.next_try_at if other.state is SendState.SCHEDULED else now
        for other in others
        if other.run_id == send.run_id and other.state in PENDING and (other.due_at, other.id) < (send.due_at, send.id)
    ]
    return max(filter(None, waits), default=None)


def values_of(run: Run, shops: dict[str, str], organization_name: str) -> dict[str, str]:
    return run.data | variables.of_person(run.contact.name, shops.get(run.company_id or "") or organization_name)


def retry_or_give_up(send: Send, reason: Reason, now: datetime, fault: Fault | None = None) -> None:
    """For a send that surely did not go."""
    send.failures += 1
    if send.failures >= MAX_ATTEMPTS:
        send.close(SendState.FAILED, Reason.GAVE_UP, now, fault)
    else:
        send.wait(reason, now + wait_after(send.failures), fault)
