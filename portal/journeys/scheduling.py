"""Creating, reviving, cancelling and releasing sends."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session, joinedload

from portal.automations.models import Automation, Step
from portal.contacts.models import Contact
from portal.core import bulk, clock
from portal.core.database import among, owned
from portal.core.queue import Job, wake_after_commit
from portal.journeys.facts import Facts
from portal.journeys.models import Decision
from portal.messages.models import Run, Send
from portal.messages.states import SendKind, SendState
from portal.orders.models import Prescription
from portal.reasons import Reason

CONSENT_REASONS = frozenset({Reason.NO_CONSENT, Reason.CONSENT_REVOKED, Reason.OPTED_OUT})


class RunBatch:
    """Gathers a batch's new runs, sends and decisions, and stores them together."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._new_runs: dict[Run, None] = {}
        self._decisions: list[bulk.Row] = []

    def schedule(self, run: Run, steps: Iterable[Step], revive: Collection[Reason] = ()) -> bool:
        """Returns whether anything was scheduled."""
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
    ) -> None:
        self._decisions.append(
            {
                "organization_id": contact.organization_id,
                "contact_id": contact.id,
                "event_id": event_id,
                "automation_id": automation.id if automation else None,
                "prescription_id": prescription.id if prescription else None,
                "reason": reason,
            }
        )

    def store(self) -> None:
        """Once, when the batch is done: the session never hears of a later change to a new run."""
        bulk.insert_records(self._session, list(self._new_runs))
        bulk.insert_records(self._session, [send for run in self._new_runs for send in run.sends])
        bulk.insert_rows(self._session, Decision, self._decisions)


def give_sends(run: Run, steps: Iterable[Step], revive: Collection[Reason] = ()) -> bool:
    """Gives the run a send for each step that has none, and revives those stopped for one of these reasons.

    A step keeps one send for ever, so nothing that went can go again. Returns whether anything was scheduled.
    """
    sends = {send.step_id: send for send in run.sends if send.kind is SendKind.JOURNEY}
    scheduled = False
    for step in steps:
        if (send := sends.get(step.id)) is None:
            send = Send(organization_id=run.organization_id, kind=SendKind.JOURNEY, step_id=step.id)
            run.sends.append(send)
        elif send.reason not in revive:
            continue
        send.contact_id, send.sender_id = run.contact.id, run.contact.sender_id or run.automation.sender_id or 0
        send.company_id = run.company_id
        send.schedule(run.anchor_at + step.offset)
        send.ai_text = send.ai_unusable = None  # A revived run may have other data.
        scheduled = True
    return scheduled


def cancel_run(run: Run, reason: Reason, now: datetime) -> None:
    for send in run.sends:
        if send.state is SendState.SCHEDULED:
            send.close(SendState.CANCELLED, reason, now)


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
    """Has those contacts' pending messages about orders go through that sender."""
    under_way = update(Send).where(whose, Send.state == SendState.SCHEDULED, of_runs(Run.order_id.is_not(None)))
    session.execute(under_way.values(sender_id=sender_id))


def cancel_groundless(facts: Facts) -> None:
    """Shows a stop at once, which the dispatcher would find only when each send came due.

    A send that waited for an event, and outlives it, is judged again.
    """
    pending = owned(Send, facts.organization_id).where(
        among(Send.contact_id, (contact.id for contact in facts.contacts)), Send.state == SendState.SCHEDULED
    )
    with_run = joinedload(Send.run).options(joinedload(Run.order), joinedload(Run.prescription))
    for send in facts.session.scalars(pending.options(with_run)).all():
        if send.run and (reason := facts.reason_to_stop(send.run)):
            send.close(SendState.CANCELLED, reason, facts.now)
        elif send.reason is Reason.EVENT_PENDING:
            send.next_try_at = send.due_at
            wake_after_commit(facts.session, Job.DISPATCH_SENDS)


def release_waiting(session: Session, organization_id: int) -> None:
    """Has every waiting send judged afresh, after a change that may have freed it."""
    session.execute(
        update(Send)
        .where(Send.organization_id == organization_id, Send.state == SendState.SCHEDULED)
        .where(Send.reason != Reason.NOT_DUE, Send.reason.not_in([Reason.RETRYING, Reason.WRITING]))
        .values(next_try_at=Send.due_at)
    )
    wake_after_commit(session, Job.DISPATCH_SENDS)
