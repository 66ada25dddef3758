"""Replays history against one automation, on a clock of its own and through the engine's own code.

Runs, sends, orders and prescriptions here are the engine's models, but none is ever given to a session.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial

from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.automations.models import Automation, Step, first_sender
from portal.automations.queries import automations_of
from portal.conditions.rules import Conditions, explained
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.clock import Period
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import holdout, scheduling, yearly
from portal.journeys.dispatch import mark_started
from portal.journeys.entering import Enroller
from portal.journeys.judging import send_facts
from portal.journeys.rules import Verdict, decide_send
from portal.journeys.scheduling import RunBatch
from portal.messages.models import Run, Send
from portal.messages.states import SendState
from portal.orders.events import OrderEvent
from portal.orders.models import Prescription
from portal.reasons import SHOP_GAPS, Reason
from portal.rehearsal.facts import PastFacts
from portal.rehearsal.history import History, anniversaries_in
from portal.triggers.base import YearlyTrigger

MAX_DAYS = 366
MAX_CAPPED = 30_000
"""How often the daily cap may put a send off. All that a contact has waiting is judged again each day."""


@dataclass(frozen=True)
class Outcome:
    """A message that would go or not; without a step, a customer who would not enter."""

    contact: Contact
    order_number: str | None
    at: datetime
    reason: Reason
    step_number: int | None = None
    text: str | None = None
    waited_for: Reason | None = None
    condition: Conditions | None = None

    @property
    def explanation(self) -> str:
        return explained(self.reason.sentence, self.condition)

    @property
    def goes(self) -> bool:
        return self.reason is Reason.ACCEPTED


@dataclass(frozen=True)
class Rehearsal:
    outcomes: list[Outcome]
    skipped_events: int
    emptied_events: int = 0


def rehearse(session: Session, automation: Automation, period: Period) -> Rehearsal:
    """What the automation would do in the period. It only reads, and takes no lock."""
    if not automation.steps or not automation.senders:
        raise RefusedError(_("Give the automation a sender and a message before rehearsing it."))
    if not 0 <= (period.last - period.first).days < MAX_DAYS:
        raise RefusedError(_("Choose a last day from the first day to one year after it."), field="last")
    history = History(session, automation, period)
    as_if_active = Automation(active=True, sender_id=automation.sender_id, company_ids=automation.company_ids)
    as_if_active.shop_sender, as_if_active.shops = automation.shop_sender, automation.shops
    automations = [*automations_of(session, automation.organization_id), as_if_active]
    organization = session.get_one(Organization, automation.organization_id)
    outcomes = Replay(automation, automations, organization, period, history).play()
    return Rehearsal(sorted(outcomes, key=lambda outcome: outcome.at), history.skipped, history.emptied)


class ReplayBatch(RunBatch):
    """Hands each scheduled run to the replay, and stores nothing."""

    def __init__(self, on_schedule: Callable[[Run], None]) -> None:
        self._on_schedule = on_schedule

    def schedule(self, run: Run, steps: Iterable[Step], revive: Collection[Reason] = ()) -> bool:
        scheduled = scheduling.give_sends(run, steps, revive)
        self._on_schedule(run)
        return scheduled


class Replay:
    """The rehearsal's clock: it takes each piece of news and each due send to the engine, in the order of time."""

    def __init__(
        self,
        automation: Automation,
        automations: list[Automation],
        organization: Organization,
        period: Period,
        history: History,
    ) -> None:
        self._automation, self._automations, self._period, self._history = automation, automations, period, history
        self._facts = PastFacts(automation, history)
        self._facts.organization = organization
        self._enroller = Enroller(self._facts, (), ReplayBatch(self._enqueue_run))
        self._step_numbers = {step.id: number for number, step in enumerate(automation.steps, 1)}
        self._ids = itertools.count(1)
        self._news: list[tuple[datetime, int, Callable[[], None]]] = []
        self._queue: list[tuple[datetime, int, Send]] = []
        self._followed: set[Prescription] = set()
        self._yearly_runs: dict[int, dict[int, Run]] = defaultdict(dict)
        self._waits: dict[Send, Reason] = {}
        self._refusals: dict[object, Outcome] = {}
        self._pending: dict[Contact | tuple[str | None, str | None], set[Send]] = defaultdict(set)
        """The sends that may still be scheduled, by contact and by order."""
        self._reconsidered: dict[Contact, object] = {}
        self._capped = 0

    def play(self) -> list[Outcome]:
        self._list_news()
        while self._news or self._queue:
            self._facts.now = min(heap[0][0] for heap in (self._news, self._queue) if heap)
            while self._news and self._news[0][0] <= self._facts.now:
                heapq.heappop(self._news)[2]()
            self._dispatch()
        sends = [self._outcome_of(send) for sends in self._facts.sends.values() for send in sends]
        return [*self._refusals.values(), *sends]

    def _list_news(self) -> None:
        history, trigger = self._history, self._automation.trigger
        news: list[tuple[datetime, Callable[[], None]]] = []
        news += [(event.received_at, partial(self._hear, event)) for event in history.events]
        for event in history.events:
            if heard_at := history.cancellations.get((event.company_id, event.order_id)):
                news.append((heard_at, partial(self._hear_cancellation, event)))
        for contact in history.contacts.values():
            changes = [known_at for known_at, _entry in history.ledgers[contact.id]]
            news += [(known_at, partial(self._reconsider, contact)) for known_at in changes]
            if isinstance(trigger, YearlyTrigger) and (its_date := trigger.date_of(contact)):
                # As if active before the first step is due. Consent can still come until the day ends.
                since = self._period.start + min(self._automation.steps[0].offset, timedelta())
                for day in anniversaries_in(self._period, its_date):
                    ends = clock.end_of_day(clock.at(day))
                    times = [since, *(at for at in changes if since < at < ends)]
                    news += [(at, partial(self._plan_year, contact, day)) for at in times]
                    since = ends
        self._news = sorted((at, next(self._ids), action) for at, action in news)

    def _reconsider(self, contact: Contact) -> None:
        """Ends the contact's sends that have stopped, if something that they all depend on has changed."""
        newest = self._facts.newest_prescriptions(contact) if self._automation.stop_on_new_prescription else ()
        if self._reconsidered.get(contact) != (grounds := (self._facts.consent_of(contact), newest)):
            self._reconsidered[contact] = grounds
            self._cancel_stopped(self._pending[contact])

    def _cancel_stopped(self, pending: set[Send]) -> None:
        for send in pending:
            scheduling.cancel_if_stopped(self._facts, send)
        pending -= {send for send in pending if send.state is not SendState.SCHEDULED}

    def _hear_cancellation(self, event: OrderEvent) -> None:
        self._facts.note_cancellation(event)
        self._cancel_stopped(self._pending[event.company_id, event.order_id])

    def _hear(self, event: OrderEvent) -> None:
        order, listed = self._facts.record(event)
        self._cancel_stopped(self._pending[order.company_id, order.rb_id])
        for contact in {event.contact, *(each.contact for each in listed)}:
            self._reconsider(contact)
        self._enroller.drop_corrected(listed)
        trigger, in_period = self._automation.trigger, self._period.start <= event.received_at < self._period.end
        for entrant in trigger.entrants(event, order, listed) if event.type in trigger.event_types else ():
            if in_period and entrant.prescription:
                self._followed.add(entrant.prescription)  # A later correction still moves its reminders.
            if in_period or entrant.prescription in self._followed:
                self._give_sender(entrant.contact, entrant.company_id)
                if not (verdict := self._enroller.enter(self._automation, entrant)).enters:
                    self._refusals[object()] = Outcome(
                        entrant.contact, order.number, self._facts.now, verdict.reason, condition=verdict.condition
                    )

    def _plan_year(self, contact: Contact, day: date) -> None:
        """Keeps one answer for each anniversary, where the engine notes each change of mind."""
        self._give_sender(contact, contact.company_id)
        runs = self._yearly_runs[contact.id]
        verdict = yearly.plan_contact(self._facts, self._enroller.batch, self._automation, contact, runs, day)
        if day.year in runs:
            self._refusals.pop((contact, day), None)
        elif verdict:
            self._refusals[contact, day] = Outcome(
                contact, None, clock.at(day), verdict.reason, condition=verdict.condition
            )

    def _give_sender(self, contact: Contact, company_id: str | None) -> None:
        contact.sender_id = contact.sender_id or first_sender(self._automations, company_id)

    def _enqueue_run(self, run: Run) -> None:
        for send in run.sends:
            if send.id is None:
                send.id = next(self._ids)
                self._facts.sends[run.contact.id].append(send)
        self._pending[run.contact].update(run.sends)
        if run.order:
            self._pending[run.order.company_id, run.order.rb_id].update(run.sends)
        self._enqueue(run.sends)

    def _enqueue(self, sends: Iterable[Send]) -> None:
        for send in sends:
            if send.next_try_at:
                heapq.heappush(self._queue, (max(send.next_try_at, self._facts.now), next(self._ids), send))

    def _dispatch(self) -> None:
        now, due = self._facts.now, set()
        while self._queue and self._queue[0][0] <= now:
            send = heapq.heappop(self._queue)[2]
            if send.next_try_at and send.next_try_at <= now:  # Else it was stopped or moved since.
                due.add(send)
        for send in sorted(due, key=lambda send: (send.due_at, send.id)):
            sender = self._facts.sender(send.sender_id)
            assert sender is not None
            if send.state is not SendState.SCHEDULED:  # Behind one that has just been found to wait for good.
                continue
            facts = send_facts(self._facts, send, sender)
            if (verdict := decide_send(facts, now)).reason in SHOP_GAPS:
                verdict = _waiting_for_good(send, verdict.reason, facts.timing.lapse, now)
            holdout.note_draw(self._facts, send, verdict)
            if verdict.state is SendState.SENDING:
                mark_started(self._facts, send, sender)
            else:
                scheduling.hold_or_end(send, verdict, now)
            if verdict.look_again_at:
                self._waits.setdefault(send, verdict.reason)
            self._capped += verdict.reason is Reason.DAILY_CAP
            if self._capped > MAX_CAPPED:
                raise RefusedError(_("This period is too large to rehearse. Choose a shorter one."))
        for send in due:
            if send.state is SendState.SENDING:
                send.close(SendState.SENT, Reason.ACCEPTED, now)
        self._enqueue(due)

    def _outcome_of(self, send: Send) -> Outcome:
        run, step_number = send.run, self._step_numbers[send.step_id or 0]
        assert run is not None
        waited_for = self._waits.get(send) if send.happened_at - send.due_at >= timedelta(minutes=1) else None
        order_number = run.order.number if run.order else None
        return Outcome(
            run.contact, order_number, send.happened_at, send.reason, step_number, send.text, waited_for, send.condition
        )


def _waiting_for_good(send: Send, reason: Reason, lapse: tuple[datetime, Reason] | None, now: datetime) -> Verdict:
    """No replay fills in a shop. So the send waits until it lapses, or else ends here with the steps behind it."""
    if lapse:
        return Verdict(SendState.SCHEDULED, reason, lapse[0])
    for other in send.run.sends if send.run else ():
        if other is not send and other.state is SendState.SCHEDULED:
            other.close(SendState.EXPIRED, Reason.PREVIOUS_STEP, max(now, other.due_at))
    return Verdict(SendState.EXPIRED, reason)
