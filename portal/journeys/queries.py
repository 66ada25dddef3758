from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, joinedload, selectinload

from portal.automations.models import Automation, Step
from portal.automations.rules import AutomationDraft
from portal.connections.models import Connection
from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT, matching
from portal.core.clock import Period
from portal.core.database import among, during, owned
from portal.journeys.models import Decision, Diagnostic, Order, Prescription, Run, Send
from portal.journeys.reasons import WENT, SendState
from portal.senders.models import Sender

ORDER_STANDS = Order.cancelled_at.is_(None) & exists().where(
    Connection.organization_id == Order.organization_id,
    Connection.access_version == Order.access_version,
    Connection.companies.has_key(Order.company_id),
)
"""Neither cancelled, nor from an earlier RB access, nor of a removed shop."""


def sends(
    organization_id: int,
    *,
    state: SendState | None = None,
    contact_id: int | None = None,
    automation_id: int | None = None,
    event_id: int | None = None,
    company_id: str = "",
    period: Period | None = None,
) -> Select[Send]:
    """With what a list shows of each."""
    run = selectinload(Send.run).options(selectinload(Run.automation), joinedload(Run.order))
    query = owned(Send, organization_id).options(run, selectinload(Send.contact), selectinload(Send.sender))
    if company_id:
        query = query.where(Send.company_id == company_id)
    if period:
        query = query.where(during(Send.happened_at, period))
    if state:
        query = query.where(Send.state == state)
    if contact_id:
        query = query.where(Send.contact_id == contact_id)
    if automation_id:
        query = query.where(Send.run.has(Run.automation_id == automation_id))
    if event_id:
        query = query.where(Send.run.has(Run.event_id == event_id))
    return query


def sandbox_messages(session: Session, organization_id: int, sender_id: int, most: int) -> Sequence[Send]:
    """The latest first."""
    kept = sends(organization_id).where(Send.sender_id == sender_id, Send.started_at.is_not(None))
    query = kept.where(Send.state.in_(WENT), Send.text.is_not(None))
    query = query.order_by(Send.started_at.desc(), Send.id.desc())
    return session.scalars(query.limit(most)).all()


def open_diagnostics(organization_id: int) -> Select[Diagnostic]:
    prescription = selectinload(Diagnostic.prescription).options(joinedload(Prescription.order))
    return owned(Diagnostic, organization_id).where(Diagnostic.resolved_at.is_(None)).options(prescription)


def decisions_on_event(session: Session, organization_id: int, event_id: int) -> Sequence[Decision]:
    query = owned(Decision, organization_id).where(Decision.event_id == event_id)
    return session.scalars(query.order_by(Decision.id)).all()


def count_scheduled(session: Session, organization_id: int, which: ColumnElement[bool]) -> int:
    scheduled = select(func.count()).where(Send.organization_id == organization_id, Send.state == SendState.SCHEDULED)
    return session.scalar(scheduled.where(which)) or 0


def count_scheduled_of(session: Session, automation: Automation) -> int:
    return count_scheduled(session, automation.organization_id, Send.run.has(Run.automation_id == automation.id))


def count_scheduled_of_removed_steps(session: Session, automation: Automation, draft: AutomationDraft) -> int:
    if not (removed := {step.id for step in automation.steps} - {step.id for step in draft.steps}):
        return 0
    return count_scheduled(session, automation.organization_id, among(Send.step_id, removed))


def count_cancelled_since(session: Session, since: datetime, of_runs: ColumnElement[bool]) -> int:
    cancelled = select(func.count(Send.id)).join(Send.run).where(Send.state == SendState.CANCELLED)
    return session.scalar(cancelled.where(Send.closed_at >= since, of_runs)) or 0


def served_by(automation: Automation, draft: AutomationDraft) -> ColumnElement[bool]:
    """The contacts of the automation's stored sender who have bought in the draft's shops."""
    theirs = (Contact.organization_id == automation.organization_id) & (Contact.sender_id == automation.sender_id)
    bought = exists().where(Order.contact_id == Contact.id, among(Order.company_id, draft.company_ids))
    return theirs & (among(Contact.company_id, draft.company_ids) | bought) if draft.company_ids else theirs


def steps_under_way(session: Session, whose: ColumnElement[bool]) -> list[tuple[Automation, Step]]:
    """Those of the pending messages about orders, which follow a contact to another sender."""
    pending = (
        select(Send.step_id).join(Send.run).where(whose, Send.state == SendState.SCHEDULED, Run.order_id.is_not(None))
    )
    steps = select(Automation, Step).join(Automation.all_steps).where(Step.id.in_(pending), ~Step.removed)
    return [
        (automation, step) for automation, step in session.execute(steps.order_by(Automation.id, Step.offset_minutes))
    ]


def sends_to(contacts: ColumnElement[bool]) -> ColumnElement[bool]:
    return Send.contact_id.in_(select(Contact.id).where(contacts))


def count_passed_over(session: Session, automation: Automation, draft: AutomationDraft) -> int:
    """The contacts that an automation which has been in use leaves behind, if the draft changes its sender."""
    is_in_use = automation.active or automation.activated_at
    if not (is_in_use and automation.sender_id and draft.sender_id) or draft.sender_id == automation.sender_id:
        return 0
    return session.scalar(select(func.count()).where(served_by(automation, draft))) or 0


def count_held_by(session: Session, sender: Sender) -> tuple[int, int, int]:
    """The contacts, automations and pending sends that a move to another sender would take along."""
    contacts, automations, pending = (
        session.scalar(select(func.count()).where(model.organization_id == sender.organization_id, *conditions)) or 0
        for model, *conditions in (
            (Contact, Contact.sender_id == sender.id),
            (Automation, Automation.sender_id == sender.id, Automation.archived_at.is_(None)),
            (Send, Send.sender_id == sender.id, Send.state == SendState.SCHEDULED),
        )
    )
    return contacts, automations, pending


def search_contacts(
    session: Session, organization_id: int, text: str, most: int, before: int | None
) -> Select[Contact]:
    """By name, phone, or an order's number or id."""
    query = owned(Contact, organization_id).where(PRESENT)
    if not text:
        return query
    by_order = (Order.organization_id == organization_id) & (
        among(Order.number, {text, text.upper()}) | (Order.rb_id == text)
    )
    buyers = session.scalars(select(Order.contact_id).where(by_order))
    return query.where(among(Contact.id, [*buyers, *matching(session, organization_id, text, most, before)]))
