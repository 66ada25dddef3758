"""The last recheck, and the commit with which a send starts."""

import functools
import logging
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, exists, or_, select, true
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, joinedload, selectinload

from portal.automations import ai
from portal.automations.models import Step
from portal.automations.wording import asks_the_model, word
from portal.contacts.rules import Purpose
from portal.core import bulk, clock, query_plans
from portal.core.database import among, built_once, get_owned, lock_organization, use_case
from portal.core.retries import MAX_ATTEMPTS, wait_after
from portal.core.settings import settings
from portal.journeys import ai_text, automatic_answers, holdout, holds, pacing, queues, scheduling
from portal.journeys.ai_text import AiTextJob, awaits_the_model
from portal.journeys.facts import Facts
from portal.journeys.forecast import hold_on
from portal.journeys.judging import send_facts, values_for
from portal.journeys.pacing import Room
from portal.journeys.queries import changes_under_way
from portal.journeys.queues import Rank
from portal.journeys.retries import catch_up, outdated
from portal.journeys.rules import RECHECK_CALL, RECHECK_HELD, Verdict, decide_send
from portal.journeys.sender_limit import SenderLimit
from portal.journeys.undoing import PendingUndos
from portal.journeys.unprocessed import PendingEvents
from portal.media.service import attached_to
from portal.messages.models import Run, Send, SendAttempt
from portal.messages.states import BY_STAFF, SendState
from portal.pictures.service import image_of
from portal.providers.whatsapp import Document, Fault, Message, Transport
from portal.reasons import Reason
from portal.senders import buttons, health
from portal.senders.models import Sender
from portal.senders.service import transport_of

log = logging.getLogger(__name__)
SWEEP_SIZE = 100
SHORTEST_HOLD = timedelta(minutes=1)
"""Keeps a held queue whose sends lapse one after another from being read for each."""
RECHECK_MODEL = timedelta(seconds=5)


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
    is_probe: bool = False


def senders_with_work(now: datetime) -> Select[int, int]:
    due = exists().where(Send.sender_id == Sender.id, holds.is_due(now))
    rested = or_(Sender.next_send_at.is_(None), Sender.next_send_at <= now)
    # Nearly all senders have nothing due, which one probe shows. OFFSET keeps the planner to that order.
    busy = select(Sender.id).where(rested, due).offset(0).correlate(None)
    found = queues.open_queues(now)
    found = found.where(pacing.has_turn_for_offers(now) | (found.selected_columns.rank == Rank.SERVICE.value))
    is_open = found.with_only_columns(true(), maintain_column_froms=True).limit(1).scalar_subquery().is_not(None)
    return select(Sender.organization_id, Sender.id).where(Sender.id.in_(busy), is_open)


@use_case
def start_sends(
    session: Session,
    organization_id: int,
    sender_id: int,
    most: int,
    most_by_ai: int = sys.maxsize,
    most_offers: int = sys.maxsize,
) -> list[StartedSend | AiTextJob]:
    """Judges the sender's due sends, service first, and starts up to `most`. One for a model to write is leased."""
    lock_organization(session, organization_id)
    query_plans.prefer_indexes(session)
    sender = get_owned(session, Sender, organization_id, sender_id)
    room = Room(most, most_offers).within(pacing.room_of(session, sender, clock.now()))
    calls: list[StartedSend | AiTextJob] = []
    # Usually all go. If most do not, a wider look clears them from the head of the queue.
    for look in (room, Room(SWEEP_SIZE, SWEEP_SIZE)):
        left = room.after(len(calls))
        due = queues.first_due(session, sender, look.total, clock.now()) if left.total else {}
        if Rank.SERVICE in due.values():  # A call begins once its whole round commits, so no campaign joins this one.
            due = {its_id: rank for its_id, rank in due.items() if rank is not Rank.CAMPAIGN}
        most_read = look.offers if left.offers else 0
        ranks = {its_id: rank for n, (its_id, rank) in enumerate(due.items()) if rank is Rank.SERVICE or n < most_read}
        if current := catch_up(session, sender, _lock_due(session, ranks)):
            by_ai = sum(isinstance(call, AiTextJob) for call in calls)
            calls += Dispatch(session, sender, current).start(left.total, most_by_ai - by_ai, left.offers)
        if 2 * len(calls) >= len(ranks) or len(ranks) == len(due) < look.total:
            break
    sender.pace(sum(isinstance(call, StartedSend) for call in calls), clock.now())
    return calls


def _lock_due(session: Session, ranks: Mapping[int, Rank]) -> Sequence[Send]:
    due = session.scalars(*_due_among(list(ranks), clock.now())).all() if ranks else ()
    return sorted(due, key=lambda send: (ranks[send.id], send.due_at, send.id))


@built_once
def _due_among(send_ids: list[int], now: datetime) -> Select[Send]:
    run = joinedload(Send.run).options(joinedload(Run.order), joinedload(Run.prescription), selectinload(Run.sends))
    # Not `holds.is_due`, for which a prepared plan could walk an index of all scheduled sends.
    query = select(Send).where(among(Send.id, send_ids), Send.state == SendState.SCHEDULED, Send.next_try_at <= now)
    return query.with_for_update(of=Send, skip_locked=True).options(joinedload(Send.contact), run)


class Dispatch:
    """Judges one sender's batch of due sends, and starts those that go."""

    def __init__(self, session: Session, sender: Sender, sends: Sequence[Send]) -> None:
        self._session, self._sender, self._sends = session, sender, sends
        self._facts = Facts(session, sender.organization_id, {send.contact for send in sends if send.contact})
        self._now = self._facts.now
        self._unprocessed = PendingEvents(self._facts, {send.run for send in sends if send.run})
        self._changes = changes_under_way(session, sender.organization_id)
        self._is_probe = health.is_probe_due(sender, self._now)
        self._held: dict[int, tuple[Reason, datetime]] = {}
        self._undoing = PendingUndos(self._facts)
        self._limit = SenderLimit(session, sender, sends, self._now)
        self._transport = functools.cache(functools.partial(transport_of, sender))
        self._image_of = functools.cache(functools.partial(image_of, session, sender.organization_id))

    def start(
        self, most: int, most_by_ai: int = sys.maxsize, most_offers: int = sys.maxsize
    ) -> list[StartedSend | AiTextJob]:
        calls: list[StartedSend | AiTextJob] = []
        for send in self._sends:
            if len(calls) == most:
                break
            try:
                if len(calls) >= most_offers and self._purpose_of(send) is Purpose.MARKETING:
                    continue
                if call := self._take(send, most_by_ai > 0):
                    calls.append(call)
                    most_by_ai -= isinstance(call, AiTextJob)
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
        holds.store(self._session, self._sender, self._held)
        return calls

    def _take(self, send: Send, is_model_free: bool) -> StartedSend | AiTextJob | None:
        """Starts the send, has a model write it, or applies the verdict that keeps it from going."""
        queue_held_by = self._hold_on(send)
        if queue_held_by is Reason.CHANGE_UNDER_WAY:  # Not judged, since the change must find it as it was.
            self._hold_queue(send, queue_held_by, self._now + RECHECK_HELD)
            return None
        verdict = self._judge(send, queue_held_by)
        holdout.note_draw(self._facts, send, verdict)
        if verdict.state is SendState.SENDING and send.run and awaits_the_model(send, self._sender):
            if is_model_free:
                return self._ai_text_job(send, send.run)
            self._hold_queue(send, Reason.MODEL_BUSY, self._now + RECHECK_MODEL)
        elif verdict.state is SendState.SENDING:
            scheduling.release_following(send, self._now + RECHECK_CALL)
            return self._start(send)
        elif verdict.look_again_at and verdict.reason is queue_held_by:
            self._hold_queue(send, verdict.reason, max(verdict.look_again_at, self._now + SHORTEST_HOLD))
        else:
            scheduling.hold_or_end(send, verdict, self._now)
            if verdict.look_again_at is None:
                scheduling.release_following(send, self._now)
            elif verdict.reason is Reason.SENDER_LIMIT and send.run:
                send.purpose = self._purpose_of(send)  # Only service that waits for room is a trouble.
        return None

    def _purpose_of(self, send: Send) -> Purpose:
        """A test takes its turn as service, whatever it says."""
        if send.run:
            return send.run.automation.purpose_of(send.step, self._sender)
        return (send.purpose if send.kind in BY_STAFF else None) or Purpose.SERVICE

    def _hold_on(self, send: Send) -> Reason | None:
        """What holds the send's whole queue."""
        if any(change.holds(send) for change in self._changes):
            return Reason.CHANGE_UNDER_WAY
        is_paused = bool(self._facts.connection and self._facts.connection.holds_sends)
        automation = send.run.automation if send.run else None
        return hold_on(send.sender, automation, send.step, is_paused=is_paused, is_probe=self._is_probe)

    def _hold_queue(self, send: Send, reason: Reason, until: datetime) -> None:
        """Holds the send's queue. The send keeps its place in it."""
        is_down, queue = reason is Reason.SENDER_DOWN, holds.queue_of(send)
        send.reason, send.fault = reason, self._sender.fault if is_down else None
        if is_down and self._sender.probe_at:
            until = min(until, self._sender.probe_at)
        self._held[queue] = reason, min(until, self._held.get(queue, (reason, until))[1])

    def _judge(self, send: Send, held_by: Reason | None) -> Verdict:
        if (run := send.run) and not held_by:
            if any(self._unprocessed.could_stop(run, each) for each in self._steps_at_stake(send, run)):
                held_by = Reason.EVENT_PENDING
            elif self._undoing.may_withdraw_consent_of(run.contact) or self._undoing.may_remove(run.prescription):
                held_by = Reason.IMPORT_UNDOING
            elif any(self._is_held_ahead(other, send) for other in run.sends):
                held_by = Reason.PREVIOUS_STEP
        is_full = not held_by and self._limit.is_reached_for(send, self._purpose_of(send))
        facts = send_facts(self._facts, send, self._sender, held_by, outdated(send, run) if run else None, is_full)
        return decide_send(facts, self._now)

    def _is_held_ahead(self, other: Send, send: Send) -> bool:
        """Whether an earlier step of the run is in a held queue, where its time says nothing of when it will go."""
        is_ahead = other.state is SendState.SCHEDULED and (other.due_at, other.id) < (send.due_at, send.id)
        return is_ahead and self._hold_on(other) is not None

    def _steps_at_stake(self, send: Send, run: Run) -> list[Step | None]:
        """Its own, and the due ones that could take its place: it must not give way to one that is then skipped."""
        rivals = run.sends if run.automation.latest_step_only else ()
        due = (each for each in rivals if each.state is SendState.SCHEDULED and send.due_at < each.due_at <= self._now)
        return [send.step, *(each.step for each in due)]

    def _ai_text_job(self, send: Send, run: Run) -> AiTextJob:
        assert send.step is not None
        step = send.step.as_sent(self._sender)
        request = ai.Request.of(step, self._sender.agent, values_for(self._facts, run))
        send.wording_key, send.ai_text, send.ai_unusable = step.wording_key(by_ai=True), None, None
        send.attempt_id = uuid.uuid4()
        send.wait(Reason.WRITING, self._now + ai_text.LEASE)
        return AiTextJob(send.organization_id, send.id, send.attempt_id, request)

    def _start(self, send: Send) -> StartedSend:
        transport = self._transport()
        mark_started(self._facts, send, self._sender)
        send.attempt_id, send.provider_message_id = uuid.uuid4(), None
        send.next_try_at = self._now + timedelta(seconds=settings().lease_seconds)
        message, sender = self._message(send), self._sender
        self._limit.note_start(send)
        if self._is_probe:
            health.note_probe(sender, self._now)
        concerns_sender = bool(sender.gap_seconds or sender.down_since)
        return StartedSend(
            send.organization_id, send.id, transport, message, concerns_sender, sender.is_sandbox, self._is_probe
        )

    def _message(self, send: Send) -> Message:
        template = send.template and buttons.with_payloads(send.template, buttons.loaded(send.buttons), send.id)
        file = attached_to(self._session, send) if send.kind in BY_STAFF else None
        file = self._image_of(send.picture) if send.picture else file
        image, document = (None, file) if isinstance(file, Document) else (file, None)
        return Message(send.phone or "", send.text or "", str(send.attempt_id), template, image, document)


def mark_started(facts: Facts, send: Send, sender: Sender) -> None:
    """Gives a send that goes its words, its phone and its state."""
    if send.run and send.step:
        step = send.step.as_sent(sender)
        if not asks_the_model(step, sender):
            send.ai_text = send.ai_unusable = None  # The step or the sender has changed since the model wrote.
        wording = word(step, sender, values_for(facts, send.run), send.ai_text)
        send.phone = send.run.contact.phone
        send.take(wording)
        send.wording_key = step.wording_key(by_ai=send.ai_text is not None)
        send.purpose = send.run.automation.purpose_of(send.step, sender)
    elif asked := automatic_answers.thanked_for(send):
        send.text = automatic_answers.word_thanks(*asked, values_for(facts, asked[0]))
    send.state, send.reason, send.fault, send.detail = SendState.SENDING, Reason.CALLING, None, None
    send.started_at = facts.now
    facts.note_start(send)


def retry_or_give_up(send: Send, reason: Reason, now: datetime, fault: Fault | None = None) -> None:
    """Schedules another try of a send that surely did not go, or fails it after the last."""
    send.failures += 1
    if send.failures >= MAX_ATTEMPTS:
        send.close(SendState.FAILED, Reason.GAVE_UP, now, fault)
    else:
        send.wait(reason, now + wait_after(send.failures), fault)
