from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Select, SQLColumnExpression, exists, func, select, true
from sqlalchemy.orm import Session, joinedload, selectinload

from portal.automations.models import Automation, Step
from portal.automations.rules import AutomationDraft
from portal.contacts.models import Contact, Note
from portal.contacts.queries import PRESENT
from portal.contacts.search import Conditions, matching
from portal.core.database import among, built_once, count_rows, owned
from portal.journeys.models import BulkChange, Decision, Diagnostic
from portal.messages.models import Send, follows_its_contact
from portal.messages.states import SendState
from portal.orders.models import Order, Prescription
from portal.senders.models import Sender
from portal.triggers.base import YearlyTrigger


def open_diagnostics(organization_id: int) -> Select[Diagnostic]:
    prescription = selectinload(Diagnostic.prescription).options(joinedload(Prescription.order))
    return owned(Diagnostic, organization_id).where(Diagnostic.resolved_at.is_(None)).options(prescription)


def changes_under_way(session: Session, organization_id: int) -> Sequence[BulkChange]:
    """In the order in which they are applied."""
    return session.scalars(*_changes(organization_id)).all()


@built_once
def _changes(organization_id: int) -> Select[BulkChange]:
    return owned(BulkChange, organization_id).order_by(BulkChange.id)


def events_are_held(organization_id: int | SQLColumnExpression[int]) -> ColumnElement[bool]:
    return exists().where(BulkChange.organization_id == organization_id, BulkChange.holds_events)


def decisions_on_event(session: Session, organization_id: int, event_id: int) -> Sequence[Decision]:
    query = owned(Decision, organization_id).where(Decision.event_id == event_id)
    return session.scalars(query.order_by(Decision.id)).all()


def served_by(automation: Automation, draft: AutomationDraft) -> ColumnElement[bool]:
    """The contacts that have bought in the draft's shops, and that its sender would no longer take."""
    theirs = (
        (Contact.sender_id != draft.sender_id)
        if automation.shop_sender
        else (Contact.sender_id == automation.sender_id)
    )
    return (Contact.organization_id == automation.organization_id) & theirs & _of_shops(draft.company_ids)


def of_sender_and_shops(sender_id: int | None, company_ids: Collection[str]) -> ColumnElement[bool]:
    """The sender's contacts who have bought in those shops, or all of them if none is given."""
    return (Contact.sender_id == sender_id) & _of_shops(company_ids)


def _of_shops(company_ids: Collection[str]) -> ColumnElement[bool]:
    bought = exists().where(Order.contact_id == Contact.id, among(Order.company_id, company_ids))
    return among(Contact.company_id, company_ids) | bought if company_ids else true()


def with_records_at(session: Session, contact_ids: Collection[int], company_id: str) -> set[int | None]:
    """Those of the contacts whom that shop's orders, notes or past messages name, and who so stay its customers."""
    orders = select(Order.contact_id).where(among(Order.contact_id, contact_ids), Order.company_id == company_id)
    sends = select(Send.contact_id).where(among(Send.contact_id, contact_ids), Send.company_id == company_id)
    notes = select(Note.contact_id).where(among(Note.contact_id, contact_ids), Note.company_id == company_id)
    return set(session.scalars(orders.union(notes, sends.where(Send.state != SendState.SCHEDULED))))


def steps_under_way(session: Session, whose: ColumnElement[bool]) -> list[tuple[Automation, Step]]:
    """The steps of the pending messages that follow a contact to another sender."""
    pending = select(Send.step_id).join(Send.run).where(whose, Send.state == SendState.SCHEDULED, follows_its_contact())
    steps = select(Automation, Step).join(Automation.all_steps).where(Step.id.in_(pending), ~Step.removed)
    steps = steps.where(~Automation.shop_sender)
    return [
        (automation, step) for automation, step in session.execute(steps.order_by(Automation.id, Step.offset_minutes))
    ]


def sends_to(contacts: ColumnElement[bool]) -> ColumnElement[bool]:
    return Send.contact_id.in_(select(Contact.id).where(contacts))


def count_passed_over(session: Session, automation: Automation, draft: AutomationDraft) -> int:
    """The contacts that an automation which has been in use leaves behind, if the draft changes its sender."""
    is_in_use = automation.active or automation.activated_at
    had_any = automation.sender_id or automation.shop_sender
    if not (is_in_use and had_any and draft.sender_id) or draft.sender_id == automation.sender_id:
        return 0
    return session.scalar(select(func.count()).where(served_by(automation, draft))) or 0


def count_unreachable(session: Session, automation: Automation) -> int:
    """The contacts whom a yearly automation could greet from no number: they have neither a shop nor a sender."""
    trigger = automation.trigger
    if not (isinstance(trigger, YearlyTrigger) and automation.covers(None) and len(automation.senders) > 1):
        return 0
    unassigned = owned(Contact, automation.organization_id).where(Contact.sender_id.is_(None), PRESENT)
    return count_rows(session, unassigned.where(Contact.company_id.is_(None), trigger.has_date))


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


def buyers_of(session: Session, organization_id: int, text: str, shops: Collection[str] = ()) -> list[int]:
    """The contacts of the orders with that number or id."""
    named = among(Order.number, {text, text.upper()}) | (Order.rb_id == text)
    query = select(Order.contact_id).where(Order.organization_id == organization_id, named)
    return list(filter(None, session.scalars(query.where(among(Order.company_id, shops)) if shops else query)))


def search_contacts(
    session: Session, organization_id: int, text: str, most: int, before: int | None, where: Conditions = ()
) -> Select[Contact]:
    """Finds contacts by name, phone, or an order's number or id."""
    query = owned(Contact, organization_id).where(PRESENT, *where)
    if not text:
        return query
    found = matching(session, organization_id, text, most, before, where)
    return query.where(among(Contact.id, [*buyers_of(session, organization_id, text), *found]))
