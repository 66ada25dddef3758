"""Replays history against one automation, on a clock of its own and with the engine's rules.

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
from portal.automations.models import Automation, single_sender
from portal.automations.queries import automations_of
from portal.automations.rules import Trigger
from portal.automations.wording import word
from portal.contacts.models import Contact
from portal.contacts.rules import consent_from
from portal.core import clock
from portal.core.clock import Period
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import scheduling, yearly
from portal.journeys.dispatch import previous_step_until, values_of
from portal.journeys.enrolment import REVIVED_BY_A_CORRECTION
from portal.journeys.facts import grounds_of, is_of_removed_shop, reason_to_pass_over
from portal.journeys.rules import Timing, anchor_of, judge
from portal.messages.models import Run, Send
from portal.messages.states import SendState
from portal.orders import variables
from portal.orders.events import OrderEvent
from portal.orders.models import Order, Prescription
from portal.reasons import Reason
from portal.rehearsal.history import History, birthdays_in

MAX_DAYS = 366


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

    @property
    def goes(self) -> bool:
        return self.reason is Reason.ACCEPTED


@dataclass(frozen=True)
class Rehearsal:
    outcomes: list[Outcome]
    skipped_events: int


def rehearse(session: Session, automation: Automation, period: Period) -> Rehearsal:
    """Only reads, and takes no lock."""
    if not automation.steps or automation.sender is None:
        raise RefusedError(_("Give the automation a sender and a message before rehearsing it."))
    if not 0 <= (period.last - period.first).days < MAX_DAYS:
        raise RefusedError(_("Choose a last day from the first day to one year after it."), field="last")
    history = History(session, automation, period)
    as_if_active = Automation(active=True, sender_id=automation.sender_id, company_ids=automation.company_ids)
    automations = [*automations_of(session, automation.organization_id), as_if_active]
    organization = session.get_one(Organization, automation.organization_id)
    outcomes = Replay(automation, automations, organization, period, history).play()
    return Rehearsal(sorted(outcomes, key=lambda outcome: outcome.at), history.skipped)


class Replay:
    def __init__(
        self,
        automation: Automation,
        automations: list[Automation],
        organization: Organization,
        period: Period,
        history: History,
    ) -> None:
        self._automation, self._automations, self._organization = automation, automations, organization
        self._period, self._history, self._now = period, history, period.start
        self._steps = {step.id: (number, step) for number, step in enumerate(automation.steps, 1)}
        self._ids = itertools.count(1)
        self._news: list[tuple[datetime, int, Callable[[], None]]] = []
        self._queue: list[tuple[datetime, int, Send]] = []
        self._orders: dict[tuple[str, str], Order] = {}
        self._prescriptions: dict[tuple[int, str], Prescription] = {}
        self._prescriptions_of: dict[int, set[Prescription]] = defaultdict(set)
        self._followed: set[Prescription] = set()
        self._runs: dict[str, Run] = {}
        self._runs_of: dict[int, list[Run]] = defaultdict(list)
        self._started = defaultdict(list, {contact_id: [*times] for contact_id, times in history.other_sends.items()})
        self._waits: dict[Send, Reason] = {}
        self._refusals: dict[object, Outcome] = {}

    def play(self) -> list[Outcome]:
        self._list_news()
        while self._news or self._queue:
            self._now = min(heap[0][0] for heap in (self._news, self._queue) if heap)
            while self._news and self._news[0][0] <= self._now:
                heapq.heappop(self._news)[2]()
            self._dispatch()
        sends = [self._outcome_of(run, send) for run in self._runs.values() for send in run.sends]
        return [*self._refusals.values(), *sends]

    def _list_news(self) -> None:
        history = self._history
        news: list[tuple[datetime, Callable[[], None]]] = []
        news += [(event.received_at, partial(self._hear, event)) for event in history.events]
        for event in history.events:
            if heard_at := history.cancellations.get((event.company_id, event.order_id)):
                news.append((heard_at, partial(self._reconsider, event.contact)))
        for contact in history.contacts.values():
            changes = [known_at for known_at, _entry in history.ledgers[contact.id]]
            news += [(known_at, partial(self._reconsider, contact)) for known_at in changes]
            if self._automation.trigger is Trigger.BIRTHDAY and contact.birth_date:
                for day in birthdays_in(self._period, contact.birth_date):
                    # As if active before the first step is due. Consent can still come until the day ends.
                    since = self._period.start + min(self._automation.steps[0].offset, timedelta())
                    times = [since, *(at for at in changes if since < at < clock.end_of_day(clock.at(day)))]
                    news += [(at, partial(self._enter_birthday, contact, day)) for at in times]
        self._news = sorted((at, next(self._ids), action) for at, action in news)

    def _reason_to_stop(self, run: Run) -> Reason | None:
        contact, order = run.contact, run.order
        if order and (heard_at := self._history.cancellations.get((order.company_id, order.rb_id))):
            order.cancelled_at = heard_at if heard_at <= self._now else None
        is_outdated = run.prescription and run.identity != run.prescription.run_identity
        consent = consent_from(entry for known_at, entry in self._history.ledgers[contact.id] if known_at <= self._now)
        held = [(p.order.id, p.issued_on) for p in self._prescriptions_of[contact.id] if p.contact is contact]
        shop_removed = is_of_removed_shop(self._automation, run.company_id, self._history.shops, order is not None)
        stop = grounds_of(run, consent, held, shop_removed=shop_removed).reason_to_stop
        return stop or (Reason.EXPIRY_CORRECTED if is_outdated else None)

    def _reconsider(self, contact: Contact) -> None:
        for run in self._runs_of[contact.id]:
            if any(send.state is SendState.SCHEDULED for send in run.sends) and (stop := self._reason_to_stop(run)):
                scheduling.cancel_run(run, stop, self._now)

    def _hear(self, event: OrderEvent) -> None:
        new_order = Order(id=next(self._ids), company_id=event.company_id, rb_id=event.order_id)
        event.update_order(order := self._orders.setdefault((event.company_id, event.order_id), new_order))
        listed = {}
        for recipe in event.recipes:
            new = Prescription(id=next(self._ids), order=order)
            listed[recipe.rb_id] = prescription = self._prescriptions.setdefault((order.id, recipe.rb_id), new)
            event.update_prescription(prescription, recipe)
            self._prescriptions_of[prescription.contact.id].add(prescription)
        for contact in {event.contact, *(each.contact for each in listed.values())}:
            self._reconsider(contact)

        in_period = self._period.start <= event.received_at < self._period.end
        if self._automation.trigger is Trigger.PRESCRIPTION:
            delivered = [each for each in listed.values() if each.delivered_at]
            self._followed.update(delivered if in_period else [])  # A later correction still moves its reminders.
            for prescription in delivered:
                if prescription in self._followed:
                    self._enter_prescription(prescription)
            if in_period and event.trigger is Trigger.DELIVERY and not delivered:
                self._refuse(self._new_run("", event.contact, order), Reason.NO_PRESCRIPTION)
        elif in_period and event.trigger is self._automation.trigger:
            self._enter_order(event, order)

    def _new_run(self, identity: str, contact: Contact, order: Order | None = None) -> Run:
        return Run(automation=self._automation, identity=identity, contact=contact, order=order, data={})

    def _reason_to_refuse(self, run: Run) -> Reason | None:
        contact = run.contact
        company_id = run.order.company_id if run.order else contact.company_id
        contact.sender_id = contact.sender_id or single_sender(self._automations, company_id)
        return reason_to_pass_over(self._automation, contact, company_id) or self._reason_to_stop(run)

    def _refuse(self, run: Run, reason: Reason) -> None:
        self._refusals[run] = Outcome(run.contact, run.order.number if run.order else None, self._now, reason)

    def _enter_order(self, event: OrderEvent, order: Order) -> None:
        run = self._new_run(event.run_identity(order), event.contact, order)
        run.occurred_at, run.anchor_at, run.data = event.consented_at, event.occurred_at, event.data
        if reason := Reason.ALREADY_ENROLLED if run.identity in self._runs else self._reason_to_refuse(run):
            self._refuse(run, reason)
        else:
            self._schedule(run)

    def _enter_prescription(self, prescription: Prescription) -> None:
        new = self._new_run(prescription.run_identity, prescription.contact, prescription.order)
        new.prescription, new.occurred_at = prescription, prescription.delivered_at
        if (reason := self._reason_to_refuse(new)) or prescription.expires_on is None:
            self._refuse(new, reason or Reason.EXPIRY_MISSING)
            return
        run = self._runs.get(new.identity, new)
        run.anchor_at = anchor_of(prescription.expires_on)
        if self._schedule(run, REVIVED_BY_A_CORRECTION):
            dates = variables.of_prescription(prescription.issued_on, prescription.expires_on)
            run.occurred_at, run.data = prescription.delivered_at, (prescription.data or {}) | dates
        else:
            self._refuse(new, Reason.ALREADY_ENROLLED)

    def _enter_birthday(self, contact: Contact, day: date) -> None:
        identity = yearly.run_identity(contact, day)
        run = self._runs.get(identity) or self._new_run(identity, contact)
        run.anchor_at = clock.at(day)
        if (reason := self._reason_to_refuse(run)) is None:
            self._refusals.pop(identity, None)
            self._schedule(run, yearly.REVIVED)
        elif identity not in self._runs:
            self._refusals[identity] = Outcome(contact, None, run.anchor_at, reason)

    def _schedule(self, run: Run, revive: Collection[Reason] = ()) -> bool:
        if run.identity not in self._runs:
            self._runs[run.identity] = run
            self._runs_of[run.contact.id].append(run)
        scheduled = scheduling.give_sends(run, self._automation.steps, revive)
        for send in run.sends:
            send.id = send.id or next(self._ids)
        self._enqueue(run.sends)
        return scheduled

    def _enqueue(self, sends: Iterable[Send]) -> None:
        for send in sends:
            if send.next_try_at:
                heapq.heappush(self._queue, (max(send.next_try_at, self._now), next(self._ids), send))

    def _dispatch(self) -> None:
        due = set()
        while self._queue and self._queue[0][0] <= self._now:
            send = heapq.heappop(self._queue)[2]
            if send.next_try_at and send.next_try_at <= self._now:  # Else it was stopped or moved since.
                due.add(send)
        for send in sorted(due, key=lambda send: (send.due_at, send.id)):
            self._judge(send)
        for send in due:
            if send.state is SendState.SENDING:
                send.close(SendState.SENT, Reason.ACCEPTED, self._now)
        self._enqueue(due)

    def _judge(self, send: Send) -> None:
        run, sender, now, cap = send.run, self._automation.sender, self._now, self._organization.daily_message_cap
        assert run is not None and sender is not None
        step, started = self._steps[send.step_id or 0][1], self._started[run.contact.id]
        timing = Timing(
            send.due_at,
            step.lateness_minutes,
            is_birthday=self._automation.trigger is Trigger.BIRTHDAY,
            hours=self._automation.hours,
            previous_step_until=previous_step_until(send, run.sends, now),
            cap_reached=cap is not None and sum(clock.at(clock.day_of(now)) <= at <= now for at in started) >= cap,
        )
        verdict = judge(self._reason_to_stop(run), timing, now)
        if verdict.look_again_at:
            send.wait(verdict.reason, verdict.look_again_at)
            self._waits.setdefault(send, verdict.reason)
        elif verdict.state is not SendState.SENDING:
            send.close(verdict.state, verdict.reason, now)
        elif sender.uses_templates and step.template is None:  # No shop can count on the customer having written.
            send.close(SendState.FAILED, Reason.WINDOW_CLOSED, now)
        else:
            values = values_of(run, self._history.shops, self._organization.name)
            send.state, send.text = SendState.SENDING, word(step.as_draft(), sender, values).text
            started.append(now)

    def _outcome_of(self, run: Run, send: Send) -> Outcome:
        order_number, step_number = run.order.number if run.order else None, self._steps[send.step_id or 0][0]
        waited_for = self._waits.get(send) if send.happened_at - send.due_at >= timedelta(minutes=1) else None
        return Outcome(run.contact, order_number, send.happened_at, send.reason, step_number, send.text, waited_for)
