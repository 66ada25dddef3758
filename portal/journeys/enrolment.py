"""Turns order events into runs, and writes down every decision on the way."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy.orm import Session, selectinload

from portal.automations.models import Automation
from portal.automations.rules import Trigger
from portal.contacts.models import Contact
from portal.core.database import among, owned
from portal.journeys import diagnostics, scheduling, yearly
from portal.journeys.facts import Facts, reason_to_pass_over
from portal.journeys.rules import anchor_of
from portal.messages.models import Run
from portal.orders import variables
from portal.orders.book import OrderBook
from portal.orders.events import OrderEvent
from portal.orders.models import Order, Prescription
from portal.reasons import Reason

REVIVED_BY_A_CORRECTION = scheduling.CONSENT_REASONS | {Reason.EXPIRY_CORRECTED, Reason.NEWER_PRESCRIPTION}


def enrol_events(session: Session, organization_id: int, access_version: int, events: Sequence[OrderEvent]) -> None:
    """A fixed number of queries for any number of events. The caller holds the organization's lock."""
    book = OrderBook(session, organization_id, access_version, (event.order_id for event in events))
    recorded = [(event, *book.record(event)) for event in events]
    book.store()

    contacts = {event.contact for event in events} | {each.contact for *_, listed in recorded for each in listed}
    facts = Facts(session, organization_id, contacts)
    scheduling.cancel_groundless(facts)
    enrolment = Enrolment(facts, (order.id for _, order, _ in recorded))
    for event, order, prescriptions in recorded:
        enrolment.consider_event(event, order, prescriptions)
    enrolment.batch.store()
    diagnostics.update(facts, enrolment.lacking_expiry, [each for *_, listed in recorded for each in listed])
    yearly.plan(facts)


class Enrolment:
    def __init__(self, facts: Facts, order_ids: Iterable[int]) -> None:
        self._facts, self._session = facts, facts.session
        self.batch = scheduling.RunBatch(facts.session)
        query = owned(Run, facts.organization_id).where(among(Run.order_id, order_ids))
        runs = self._session.scalars(query.options(selectinload(Run.sends)))
        self._runs = {(run.automation_id, run.identity): run for run in runs}
        self._stored_runs_of: dict[int | None, list[Run]] = defaultdict(list)
        for run in self._runs.values():
            self._stored_runs_of[run.prescription_id].append(run)
        self.lacking_expiry: set[Prescription] = set()

    def consider_event(self, event: OrderEvent, order: Order, prescriptions: Collection[Prescription]) -> None:
        self._drop_corrected(prescriptions)
        delivered = [prescription for prescription in prescriptions if prescription.delivered_at]
        decisions: list[tuple[Automation | None, Prescription | None, Reason]] = []
        for automation in (each for each in self._facts.automations if each.active):
            if automation.trigger is event.trigger:
                decisions.append((automation, None, self.enter_order(automation, event, order)))
            elif automation.trigger is Trigger.PRESCRIPTION:
                decisions += [(automation, each, self.enter_prescription(automation, each)) for each in delivered]
                if event.trigger is Trigger.DELIVERY and not delivered:
                    decisions.append((automation, None, Reason.NO_PRESCRIPTION))
        for decider, prescription, reason in decisions or [(None, None, Reason.NO_AUTOMATION)]:
            self.batch.note(event.contact, decider, reason, event.id, prescription)

    def enter_order(self, automation: Automation, event: OrderEvent, order: Order) -> Reason:
        identity = event.run_identity(order)
        if (automation.id, identity) in self._runs:
            return Reason.ALREADY_ENROLLED
        run = self._new_run(automation, identity, event.contact, order)
        run.event_id, run.occurred_at, run.anchor_at, run.data = (
            event.id,
            event.consented_at,
            event.occurred_at,
            event.data,
        )
        reason = reason_to_pass_over(automation, event.contact, order.company_id) or self._facts.reason_to_stop(run)
        if reason is None:
            self.batch.schedule(run, automation.steps)
            self._runs[automation.id, identity] = run
        return reason or Reason.ENROLLED

    def enter_prescription(
        self, automation: Automation, prescription: Prescription, only_ahead: bool = False
    ) -> Reason:
        contact, order, expires_on = prescription.contact, prescription.order, prescription.expires_on
        identity = prescription.run_identity
        run = self._new_run(automation, identity, contact, order)
        run.prescription, run.occurred_at = prescription, prescription.delivered_at
        if reason := reason_to_pass_over(automation, contact, order.company_id):
            return reason
        stop = self._facts.reason_to_stop(run)
        if expires_on is None and stop in (None, Reason.NEWER_PRESCRIPTION):
            self.lacking_expiry.add(prescription)
        if stop or expires_on is None:
            return stop or Reason.EXPIRY_MISSING

        run = self._runs.get((automation.id, identity), run)
        if run.contact.erased_at:
            return Reason.ALREADY_ENROLLED
        run.anchor_at = anchor_of(expires_on)
        steps = automation.steps if run.id is None else [s for s in automation.steps if _has_send(run, s.id)]
        steps = [step for step in steps if not only_ahead or run.anchor_at + step.offset > self._facts.now]
        if not steps:
            return Reason.TOO_LATE
        with self._session.no_autoflush:
            if not self.batch.schedule(run, steps, revive=REVIVED_BY_A_CORRECTION):
                return Reason.ALREADY_ENROLLED
        run.event_id, run.occurred_at = prescription.event_id, prescription.delivered_at
        run.data = (prescription.data or {}) | variables.of_prescription(prescription.issued_on, expires_on)
        self._runs[automation.id, identity] = run
        return Reason.ENROLLED

    def _drop_corrected(self, prescriptions: Collection[Prescription]) -> None:
        """Runs of inactive automations too: they must not wake up to an old date."""
        for prescription in prescriptions:
            for run in self._stored_runs_of[prescription.id]:
                if run.identity != prescription.run_identity:
                    scheduling.cancel_run(run, Reason.EXPIRY_CORRECTED, self._facts.now)

    def _new_run(self, automation: Automation, identity: str, contact: Contact, order: Order) -> Run:
        """It is stored only if it is scheduled."""
        return Run(
            organization_id=order.organization_id,
            automation=automation,
            identity=identity,
            contact=contact,
            order=order,
        )


def _has_send(run: Run, step_id: int) -> bool:
    return any(send.step_id == step_id for send in run.sends)
