"""The walks that bulk changes are made of. Their codes and fields are stored, so they keep their names."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, any_, exists, func, literal, select, true, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.automations.models import Automation, Step
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.queries import contacts_by_id
from portal.contacts.rules import OFFER_REFUSALS
from portal.core import clock
from portal.core.database import among, get_owned, owned
from portal.journeys import diagnostics, queries, reminders, scheduling, stops
from portal.journeys.bulk_changes import Pass
from portal.journeys.facts import Facts
from portal.journeys.models import Decision
from portal.messages import failures
from portal.messages.models import Run, Send
from portal.messages.states import AUTOMATIC_ANSWERS, SendKind, SendState
from portal.orders.models import Order, Prescription
from portal.reasons import Reason
from portal.shops.models import Shop

# `Run.sender_id`, in SQL. The last recheck mends what this leaves out: a contact with no shop, where there is just one.
_SENDER_OF_SEND = func.coalesce(
    select(Shop.sender_id)
    .join(Automation, Automation.organization_id == Shop.organization_id)
    .join(Automation.all_steps)
    .where(Step.id == Send.step_id, Automation.shop_sender, Shop.company_id == Send.company_id)
    .correlate(Send)
    .scalar_subquery(),
    select(Contact.sender_id).where(Contact.id == Send.contact_id).correlate(Send).scalar_subquery(),
    Send.sender_id,
)


class OverPending(Pass):
    table = Send

    def within(self) -> ColumnElement[bool]:
        return Send.state == SendState.SCHEDULED


class Cancel(OverPending):
    reason: Reason

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        scheduling.cancel_where(session, organization_id, self.reason, among(Send.id, ids))


class CancelSteps(Cancel):
    code = "cancel_steps"
    step_ids: list[int]

    def wants(self) -> ColumnElement[bool]:
        return among(Send.step_id, self.step_ids)


class CancelOverdue(Cancel):
    code = "cancel_overdue"
    reason: Reason = Reason.DROPPED_ON_RESUME
    due_by: datetime

    def wants(self) -> ColumnElement[bool]:
        return Send.run_id.is_not(None) & (Send.due_at <= self.due_by)


class CancelOfEarlierAccess(Cancel):
    code = "cancel_of_earlier_access"
    reason: Reason = Reason.ACCESS_CHANGED
    access_version: int

    def wants(self) -> ColumnElement[bool]:
        return Send.run.has(Run.order.has(Order.access_version < self.access_version))


class CancelOfShops(Cancel):
    code = "cancel_of_shops"
    reason: Reason = Reason.SHOP_REMOVED
    company_ids: list[str]

    def wants(self) -> ColumnElement[bool]:
        """`journeys.facts.is_of_removed_shop`, in SQL."""
        own_shop = func.coalesce(
            select(Order.company_id).where(Order.id == Run.order_id).scalar_subquery(),
            select(Prescription.company_id).where(Prescription.id == Run.prescription_id).scalar_subquery(),
        )
        limited = Run.contact.has(
            among(Contact.company_id, self.company_ids)
            & exists()
            .where(Automation.id == Run.automation_id, Contact.company_id == any_(Automation.company_ids))
            .correlate_except(Automation)
        )
        return Send.run.has(among(own_shop, self.company_ids) | (own_shop.is_(None) & limited))


class CancelOfArchivedShop(Cancel):
    code = "cancel_of_archived_shop"
    reason: Reason = Reason.SHOP_ARCHIVED
    company_id: str

    def wants(self) -> ColumnElement[bool]:
        return Send.run_id.is_not(None) & (Send.company_id == self.company_id)


class FollowSender(OverPending):
    """Gives these steps' pending sends their shop's number, or else their contact's sender."""

    code = "follow_sender"
    step_ids: list[int]

    def wants(self) -> ColumnElement[bool]:
        return among(Send.step_id, self.step_ids) & (Send.sender_id != _SENDER_OF_SEND)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        session.execute(update(Send).where(among(Send.id, ids)).values(sender_id=_SENDER_OF_SEND))


class FollowOffset(OverPending):
    """Gives a step's pending sends the time that its offset now says."""

    code = "follow_offset"
    step_id: int

    def wants(self) -> ColumnElement[bool]:
        return (Send.step_id == self.step_id) & (Send.kind == SendKind.JOURNEY)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        due_at = Run.anchor_at + session.get_one(Step, self.step_id).offset
        moved = update(Send).where(Send.run_id == Run.id, among(Send.id, ids))
        session.execute(moved.values(due_at=due_at, next_try_at=due_at, reason=Reason.NOT_DUE, fault=None))


class AddStep(OverPending):
    """Gives a new step to the journeys still under way, if its time was ahead. Finished ones stay finished."""

    code = "add_step"
    batch = 250
    step_id: int
    other_step_ids: list[int]
    added_at: datetime

    def wants(self) -> ColumnElement[bool]:
        return among(Send.step_id, self.other_step_ids)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        due_at = Run.anchor_at + session.get_one(Step, self.step_id).offset
        values = _scheduled(organization_id, SendKind.JOURNEY) | {
            "run_id": Run.id,
            "step_id": literal(self.step_id),
            "contact_id": Run.contact_id,
            "sender_id": _SENDER_OF_SEND,
            "company_id": Send.company_id,
            "due_at": due_at.label("due"),
            "next_try_at": due_at.label("next"),
        }
        rows = select(*values.values()).select_from(Send).join(Send.run)
        rows = rows.where(among(Send.id, ids), due_at > self.added_at)
        session.execute(insert(Send).from_select(list(values), rows).on_conflict_do_nothing())


def _scheduled(organization_id: int, kind: SendKind) -> dict[str, Any]:
    """The columns that all new sends of a batch share."""
    values = {"kind": kind.value, "state": SendState.SCHEDULED.value, "reason": Reason.NOT_DUE.value}
    shared = {**values, "organization_id": organization_id, "created_at": clock.now()}
    return {name: literal(value) for name, value in shared.items()}


class JudgeWaitingAgain(OverPending):
    """Brings forward the sends that were put off one by one, for hours, a limit or another send."""

    code = "judge_waiting_again"
    step_ids: list[int] | None = None

    def within(self) -> ColumnElement[bool]:
        return super().within() & (Send.reason != Reason.NOT_DUE)

    def wants(self) -> ColumnElement[bool]:
        of_steps = true() if self.step_ids is None else among(Send.step_id, self.step_ids)
        return of_steps & Send.reason.not_in([Reason.RETRYING, Reason.WRITING]) & (Send.next_try_at > clock.now())

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        session.execute(update(Send).where(among(Send.id, ids)).values(next_try_at=Send.due_at))


def moves_with_sender(source_id: int) -> ColumnElement[bool]:
    """An automatic answer stays with the number that was written to, which may be a sandbox."""
    return (func.coalesce(Send.next_sender_id, Send.sender_id) == source_id) & Send.kind.not_in(AUTOMATIC_ANSWERS)


class MoveSends(OverPending):
    code = "move_sends"
    source_id: int
    target_id: int

    def wants(self) -> ColumnElement[bool]:
        return moves_with_sender(self.source_id)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        session.execute(update(Send).where(among(Send.id, ids)).values(sender_id=self.target_id, next_sender_id=None))


class MoveContacts(Pass):
    """Moves a sender's contacts, or those who bought in some shops, with their pending messages about orders."""

    code = "move_contacts"
    table = Contact
    batch = 250
    source_id: int
    target_id: int
    company_ids: list[str] = []

    def wants(self) -> ColumnElement[bool]:
        return queries.of_sender_and_shops(self.source_id, self.company_ids)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        scheduling.reroute_journeys(session, self.target_id, among(Send.contact_id, ids))
        session.execute(update(Contact).where(among(Contact.id, ids)).values(sender_id=self.target_id))


class ResendFailed(Pass):
    """Queues once more, as `manual.resend` does, the messages that failed for one cause in a period."""

    code = "resend_failed"
    table = Send
    batch = 250
    cause: str
    since: datetime
    asked_at: datetime
    company_ids: list[str] = []

    def within(self) -> ColumnElement[bool]:
        return Send.state == SendState.FAILED

    def wants(self) -> ColumnElement[bool]:
        in_period = failures.failed_since(self.since) & (Send.closed_at <= self.asked_at)
        of_shops = among(Send.company_id, self.company_ids) if self.company_ids else true()
        return in_period & of_shops & failures.has_cause(self.cause) & failures.is_resendable(self.asked_at)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        kept = ("run_id", "step_id", "contact_id", "company_id", "wording_key", "ai_text")
        values = {name: getattr(Send, name) for name in kept} | _scheduled(organization_id, SendKind.RESEND)
        values |= {"sender_id": _SENDER_OF_SEND}
        values |= {"due_at": literal(self.asked_at), "next_try_at": literal(self.asked_at), "in_bulk": true()}
        rows = select(*values.values()).select_from(Send).where(among(Send.id, ids)).order_by(Send.due_at, Send.id)
        session.execute(insert(Send).from_select(list(values), rows))
        session.execute(update(Send).where(among(Send.id, ids)).values(reason=Reason.RESENT))


class StopRefusedOffers(Pass):
    """Ends the pending offers of those who refused them, after a message has become marketing."""

    code = "stop_refused_offers"
    table = ConsentEntry
    batch = 50

    def within(self) -> ColumnElement[bool]:
        return ConsentEntry.kind.in_(OFFER_REFUSALS) & ConsentEntry.contact_id.is_not(None)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        contact_ids = session.scalars(select(ConsentEntry.contact_id).where(among(ConsentEntry.id, ids)))
        stops.reconsider(session, organization_id, contacts_by_id(session, organization_id, filter(None, contact_ids)))


class ReviewDiagnostics(Pass):
    code = "review_diagnostics"
    table = Prescription
    batch = 100

    def within(self) -> ColumnElement[bool]:
        return Prescription.expires_on.is_(None) & Prescription.delivered_at.is_not(None)

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        contact_ids = session.scalars(select(Prescription.contact_id).where(among(Prescription.id, ids)))
        diagnostics.review(session, organization_id, contacts_by_id(session, organization_id, contact_ids))


class EnrolPrescriptions(Pass):
    code = "enrol_prescriptions"
    table = Prescription
    batch = 200
    automation_id: int
    expiring_after: date

    def wants(self) -> ColumnElement[bool]:
        return Prescription.expires_on > self.expiring_after

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        automation = get_owned(session, Automation, organization_id, self.automation_id)
        reminders.enrol(session, automation, among(Prescription.id, ids), len(ids))


class ReplanReminders(Pass):
    """Judges again the entered prescriptions that were turned away for their sender or shop."""

    code = "replan_reminders"
    table = Prescription
    batch = 200

    def wants(self) -> ColumnElement[bool]:
        causes = (Reason.NO_SENDER, Reason.OTHER_SENDER, Reason.OTHER_SHOP, Reason.SHOP_ARCHIVED, Reason.SHOP_REMOVED)
        turned_away = exists().where(Decision.prescription_id == Prescription.id, Decision.reason.in_(causes))
        return Prescription.entered_at.is_not(None) & turned_away

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        contact_ids = session.scalars(select(Prescription.contact_id).where(among(Prescription.id, ids)))
        reminders.plan(Facts(session, organization_id, contacts_by_id(session, organization_id, contact_ids)))


class ReplanYearly(Pass):
    """Has a worker plan the yearly automations again. It goes after the passes that change whom they serve."""

    code = "replan_yearly"
    table = Automation

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        for automation in session.scalars(owned(Automation, organization_id).where(among(Automation.id, ids))):
            scheduling.replan_yearly(session, automation)


AFTER_A_WIDE_CHANGE = (ReviewDiagnostics(), ReplanReminders(), ReplanYearly())
"""Follows a change to many contacts' sender or shop."""
