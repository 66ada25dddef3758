"""Replaces or removes imported purchases and entered prescriptions, with the runs that refer to them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Select, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session, aliased, selectinload

from portal.core.bulk import one_of
from portal.core.database import among, built_once, owned
from portal.journeys import scheduling
from portal.journeys.models import Decision
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE
from portal.orders.events import OrderEvent
from portal.orders.models import Order, Prescription
from portal.reasons import Reason

Recorded = tuple[OrderEvent, Order, Sequence[Prescription]]


def _entered_history(organization_id: int, contact_ids: list[int]) -> tuple[Select[Order], Select[Prescription]]:
    purchases = owned(Order, organization_id).where(among(Order.contact_id, contact_ids), Order.is_imported)
    theirs = owned(Prescription, organization_id).where(among(Prescription.contact_id, contact_ids))
    return purchases, theirs.where(Prescription.entered_at.is_not(None))


@built_once
def _has_entered_history(organization_id: int, contact_ids: list[int]) -> Select[bool]:
    return select(or_(*(each.exists() for each in _entered_history(organization_id, contact_ids))))


def give_way_to_rb(session: Session, organization_id: int, recorded: Sequence[Recorded]) -> bool:
    """Has what RB reported take the place of the same purchase or prescription that was entered, so it counts once.

    Returns whether the events' contacts had any such history.
    """
    contact_ids = [event.contact.id for event, *_ in recorded]
    if not session.scalar(*_has_entered_history(organization_id, contact_ids)):
        return False
    purchases, entered = _entered_history(organization_id, contact_ids)
    by_day = defaultdict(list)
    for purchase in session.scalars(purchases):
        by_day[purchase.contact_id, purchase.bought_on].append(purchase.id)
    unreported = defaultdict(list)
    for each in session.scalars(entered.where(Prescription.rb_id.is_(None)).order_by(Prescription.id)):
        unreported[each.contact_id].append(each)

    for _event, order, listed in recorded:
        if same := [
            each for day in {order.bought_on, order.issued_on} for each in by_day.pop((order.contact_id, day), ())
        ]:
            _replace_purchases(session, same, order)
        # Expiries first, since two prescriptions of one day may differ in nothing else.
        unmatched = [each for each in listed if not each.entered_at]
        for field in ("expires_on", "issued_on"):
            for reported in [each for each in unmatched if getattr(each, field)]:
                twins = unreported[reported.contact.id]
                if twin := next((each for each in twins if getattr(each, field) == getattr(reported, field)), None):
                    twins.remove(twin)
                    unmatched.remove(reported)
                    give_way(session, twin, reported, order)
    return True


def give_way(session: Session, twin: Prescription, reported: Prescription, order: Order) -> None:
    """One from another purchase outlives this order. Its import's id marks it for `outlive_cancellation`."""
    if twin.order_id not in (None, order.id):
        if order.cancelled_at:
            return
        _set(session, reported, import_id=twin.import_id)
    replace_prescription(session, twin, reported)


def outlive_cancellation(session: Session, order: Order) -> Sequence[Prescription]:
    """Returns, as records of their own again, the order's prescriptions that a file had given with another purchase."""
    marked = select(Prescription).where(
        Prescription.order_id == order.id, Prescription.rb_id.is_not(None), Prescription.import_id.is_not(None)
    )
    copies = []
    for each in session.scalars(marked).all():
        kept = ("organization_id", "contact", "issued_on", "expires_on", "entered_at", "import_id")
        copies.append(
            Prescription(company_id=order.company_id, observed={}, **{name: getattr(each, name) for name in kept})
        )
        each.import_id = None
    session.add_all(copies)
    return copies


def _set(session: Session, prescription: Prescription, **values: object) -> None:
    session.execute(update(Prescription).where(Prescription.id == prescription.id).values(values))
    vars(prescription).update(values)  # One that was just inserted is not in the session.


def _replace_purchases(session: Session, ids: Collection[int], order: Order) -> None:
    session.execute(
        update(Prescription).where(among(Prescription.order_id, ids)).values(order_id=order.id, company_id=None)
    )
    _move_runs(session, among(Run.order_id, ids), order_id=order.id)
    session.execute(delete(Order).where(among(Order.id, ids)))


def replace_prescription(session: Session, twin: Prescription, kept: Prescription) -> None:
    """Deletes an entered prescription, and gives its runs to another that is the same, so no reminder goes again."""
    taken = {name: getattr(kept, name) or getattr(twin, name) for name in ("entered_at", "issued_on", "expires_on")}
    if twin.expires_on and twin.entered_at and not kept.expires_on:  # By this stamp an undo finds the file's expiry.
        stamp = twin.observed.get("expires_on") or [twin.entered_at.timestamp()] * 2
        taken["observed"] = kept.observed | {"expires_on": stamp}
    _set(session, kept, **taken)
    identity = func.replace(Run.identity, f"prescription:{twin.id}:", f"prescription:{kept.id}:")
    other = aliased(Run)
    is_free = ~exists().where(other.automation_id == Run.automation_id, other.identity == identity)
    session.execute(update(Run).where(Run.prescription_id == twin.id, is_free).values(identity=identity))
    _move_runs(session, Run.prescription_id == twin.id, prescription_id=kept.id, order_id=kept.order_id)
    session.execute(update(Decision).where(Decision.prescription_id == twin.id).values(prescription_id=kept.id))
    session.delete(twin)
    session.flush()


def _move_runs(session: Session, which: ColumnElement[bool], **values: int | None) -> None:
    moved = session.scalars(update(Run).where(which).values(values).returning(Run.id)).all()
    runs = select(Run).where(among(Run.id, moved)).options(selectinload(Run.sends))
    for run in session.scalars(runs).all() if moved else ():
        session.expire(run, ["order", "prescription"])
        scheduling.follow_shop(run)


def remove(
    session: Session, organization_id: int, purchase_ids: Collection[int], prescription_ids: Collection[int]
) -> None:
    """Deletes them and cancels their reminders. The messages that went stay on the timeline."""
    if prescription_ids:
        run_ids = _cancel_reminders(session, organization_id, prescription_ids, Reason.PRESCRIPTION_REMOVED)
        session.execute(update(Run).where(one_of(Run.id, run_ids)).values(prescription_id=None, order_id=None))
        session.execute(delete(Decision).where(one_of(Decision.prescription_id, prescription_ids)))
        session.execute(delete(Prescription).where(one_of(Prescription.id, prescription_ids)))
    if purchase_ids:
        for model in (Run, Prescription):
            session.execute(update(model).where(one_of(model.order_id, purchase_ids)).values(order_id=None))
        session.execute(delete(Order).where(one_of(Order.id, purchase_ids)))


def delete_unsent_runs(session: Session, prescription_ids: Collection[int]) -> None:
    """Deletes those of their runs in which no message was ever handed over, as if they had not entered."""
    if run_ids := set(_runs_of(session, prescription_ids)):
        sends = select(Send.run_id, Send.attempts.any() | Send.state.in_(MAY_HAVE_GONE))
        tried = {
            run_id for run_id, was_tried in session.execute(sends.where(one_of(Send.run_id, run_ids))) if was_tried
        }
        session.execute(delete(Send).where(one_of(Send.run_id, run_ids - tried)))
        session.execute(delete(Run).where(one_of(Run.id, run_ids - tried)))


def forget_expiries(session: Session, organization_id: int, prescription_ids: Collection[int]) -> None:
    """Empties their expiry, and cancels the reminders that counted from it."""
    if prescription_ids:
        _cancel_reminders(session, organization_id, prescription_ids, Reason.EXPIRY_CORRECTED)
        for each in session.scalars(select(Prescription).where(one_of(Prescription.id, prescription_ids))):
            each.overrule({"expires_on": None}, {"expires_on": None})


def _runs_of(session: Session, prescription_ids: Collection[int]) -> Sequence[int]:
    return session.scalars(select(Run.id).where(one_of(Run.prescription_id, prescription_ids))).all()


def _cancel_reminders(
    session: Session, organization_id: int, prescription_ids: Collection[int], reason: Reason
) -> Sequence[int]:
    """Returns the ids of their runs."""
    if run_ids := _runs_of(session, prescription_ids):
        scheduling.cancel_where(session, organization_id, reason, one_of(Send.run_id, run_ids))
    return run_ids
