"""Creating, reviving, cancelling and releasing sends."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, Select, select, update
from sqlalchemy.orm import Session, joinedload

from portal.automations.models import Automation, Step
from portal.conditions.rules import Conditions
from portal.contacts.models import Contact
from portal.core import bulk, clock
from portal.core.database import among, built_once, owned
from portal.core.queue import Job, wake_after_commit
from portal.journeys import holds
from portal.journeys.facts import Facts
from portal.journeys.models import Decision
from portal.journeys.rules import SendFacts, SendTiming, Verdict, decide_send
from portal.messages.models import Run, Send, follows_its_contact
from portal.messages.states import SendKind, SendState
from portal.orders.models import Prescription
from portal.providers.whatsapp import Fault
from portal.reasons import SHOP_GAPS, Reason
from portal.triggers.base import Entrant


class RunBatch:
    """Gathers a batch's new runs, sends and decisions, and stores them together."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._new_runs: dict[Run, None] = {}
        self._decisions: list[bulk.Row] = []

    def schedule(self, run: Run, steps: Iterable[Step], revive: Collection[Reason] = ()) -> bool:
        """Gives the run its sends, as `give_sends` does. Returns whether anything was scheduled."""
        if run.id is None:
            self._new_runs[run] = None
        if scheduled := give_sends(run, steps, revive):
            wake_after_commit(self._session, Job.DISPATCH_SENDS)
        return scheduled

    def note(
        self,
        contact: Contact,
        automation: Automation | None,
        reason: Reason,
        event_id: int | None = None,
        prescription: Prescription | None = None,
        condition: Conditions | None = None,
    ) -> None:
        self._decisions.append(
            {
                "organization_id": contact.organization_id,
                "contact_id": contact.id,
                "event_id": event_id,
                "automation_id": automation.id if automation else None,
                "prescription_id": prescription.id if prescription else None,
                "reason": reason,
                "condition": condition,
            }
        )

    def store(self) -> None:
        """Stores the batch. Call it once, last: the session never hears of a later change to a new run."""
        bulk.insert_records(self._session, list(self._new_runs))
        bulk.insert_records(self._session, [send for run in self._new_runs for send in run.sends])
        bulk.insert_rows(self._session, Decision, self._decisions)


def new_run(automation: Automation, entrant: Entrant) -> Run:
    """A run with no anchor, data or sends yet. It is stored only if it is scheduled."""
    run = Run(organization_id=automation.organization_id, automation=automation, identity=entrant.identity)
    run.contact = entrant.contact
    if entrant.order:
        run.order = entrant.order
    if entrant.prescription:
        run.prescription = entrant.prescription
    return run


def give_sends(run: Run, steps: Iterable[Step], revive: Collection[Reason] = ()) -> bool:
    """Gives the run a send for each step that has none, and revives those stopped for one of these reasons.

    A step keeps one send for ever, so nothing that went can go again. Returns whether anything was scheduled.
    """
    sends = {send.step_id: send for send in run.sends if send.kind is SendKind.JOURNEY}
    scheduled = False
    for step in steps:
        if (send := sends.get(step.id)) is None:
            send = Send(organization_id=run.organization_id, kind=SendKind.JOURNEY, step_id=step.id, step=step)
            run.sends.append(send)
        elif send.reason in revive:
            send.ai_text = send.ai_unusable = send.condition = None  # A revived run may have other data.
            send.emptied_at = send.text_hash = None
        else:
            continue
        send.contact_id, send.sender_id = run.contact.id, run.sender_id or run.automation.sender_id or 0
        send.company_id = run.company_id
        send.schedule(run.anchor_at + step.offset)
        scheduled = True
    return scheduled


def follow_shop(run: Run) -> None:
    """Gives the run's pending sends to its shop of today, which changes for a run with no order."""
    for send in run.sends if run.automation.covers(run.company_id) else ():  # Or they end, where they were.
        if send.state is SendState.SCHEDULED and send.company_id != run.company_id:
            send.company_id = run.company_id
            if run.automation.shop_sender:
                send.sender_id = run.sender_id or send.sender_id
            if send.reason in (Reason.OUTSIDE_HOURS, Reason.PREVIOUS_STEP, *SHOP_GAPS):
                send.next_try_at = send.due_at


def cancel_run(run: Run, reason: Reason, now: datetime, condition: Conditions | None = None) -> None:
    for send in run.sends:
        if send.state is SendState.SCHEDULED:
            hold_or_end(send, Verdict(SendState.CANCELLED, reason, condition=condition), now)


def cancel_where(session: Session, organization_id: int, reason: Reason, *conditions: ColumnElement[bool]) -> int:
    cancelled = session.execute(
        update(Send)
        .where(Send.organization_id == organization_id, Send.state == SendState.SCHEDULED, *conditions)
        .values(state=SendState.CANCELLED, reason=reason, fault=None, next_try_at=None, closed_at=clock.now())
        .returning(Send.id)
    )
    return len(cancelled.all())


def of_runs(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return Send.run_id.in_(select(Run.id).where(*conditions))


def reroute_journeys(session: Session, sender_id: int, whose: ColumnElement[bool]) -> None:
    """Has those contacts' pending messages go through that sender, but for greetings and those from a shop's number."""
    follows_contact = of_runs(follows_its_contact(), ~Run.automation.has(Automation.shop_sender))
    under_way = update(Send).where(whose, Send.state == SendState.SCHEDULED, follows_contact)
    session.execute(under_way.values(sender_id=sender_id))


def hold_or_end(send: Send, verdict: Verdict, now: datetime, fault: Fault | None = None) -> None:
    """Applies a verdict other than that the send goes."""
    if verdict.look_again_at:
        send.wait(verdict.reason, verdict.look_again_at, fault)
    else:
        send.close(verdict.state, verdict.reason, now)
        send.condition, send.twin_sent_at = dict(verdict.condition or {}) or None, verdict.twin_sent_at


def cancel_if_stopped(facts: Facts, send: Send) -> None:
    """Ends a scheduled send at once if its run has stopped. Its timing is left to the dispatcher."""
    if send.run and send.state is SendState.SCHEDULED:
        sender = send.sender or facts.sender(send.sender_id)  # A new send has only the id.
        stop = facts.reason_to_stop(send.run, send.step, sender)
        verdict = decide_send(SendFacts(SendTiming(send.due_at), stop), facts.now)
        if verdict.state is SendState.CANCELLED:
            hold_or_end(send, verdict, facts.now)
            if verdict.reason in (Reason.OFFERS_REFUSED, Reason.VALUE_MISSING):  # They may leave its other steps.
                release_following(send, facts.now)


def cancel_refused_offers(facts: Facts, run: Run) -> None:
    """Ends at once the steps of a run just scheduled that are stopped alone: by their template, or a missing value."""
    if facts.consent_of(run.contact).offers_refused_at or (run.prescription and run.prescription.entered_at):
        for send in run.sends:
            cancel_if_stopped(facts, send)


def cancel_stopped(facts: Facts) -> None:
    """Cancels these contacts' pending sends whose run has stopped, and frees those that waited for an event."""
    for send in facts.session.scalars(*_pending(facts.organization_id, [each.id for each in facts.contacts])).all():
        cancel_if_stopped(facts, send)
        if send.reason is Reason.EVENT_PENDING:
            send.next_try_at = send.due_at
            wake_after_commit(facts.session, Job.DISPATCH_SENDS)


@built_once
def _pending(organization_id: int, contact_ids: list[int]) -> Select[Send]:
    pending = owned(Send, organization_id).where(among(Send.contact_id, contact_ids), Send.state == SendState.SCHEDULED)
    return pending.options(joinedload(Send.run).options(joinedload(Run.order), joinedload(Run.prescription)))


def release_waiting(session: Session, organization_id: int) -> None:
    """Has every held send judged afresh, after a change that may have freed it. It costs the same for any number."""
    holds.release(session, organization_id)


def release_following(send: Send, at: datetime) -> None:
    """Has the run's steps that waited for this send looked at by then."""
    for other in send.run.sends if send.run else ():
        if other.reason is Reason.PREVIOUS_STEP and other.next_try_at and other.next_try_at > at:
            other.next_try_at = at


def replan_yearly(session: Session, automation: Automation) -> None:
    """Has a worker plan a yearly automation's existing contacts again, since there may be a million."""
    if automation.trigger.is_yearly and automation.active:
        automation.planning_after = 0
        wake_after_commit(session, Job.PLAN_BIRTHDAYS)
