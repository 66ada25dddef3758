"""Gives one contact the records of both. A purchase or a prescription that both have counts once."""

from collections.abc import Hashable, Iterator, Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, undefer

from portal.calls.models import Call
from portal.contacts.models import Contact, Link, Merge, Note
from portal.contacts.queries import contacts_with_phones
from portal.core.database import among, owned
from portal.journeys import entered_history, scheduling
from portal.journeys.models import Decision
from portal.merging import runs
from portal.messages.models import Run, Send
from portal.orders import history
from portal.orders.models import Order, Prescription
from portal.rb_events.models import Event
from portal.reasons import Reason
from portal.whatsapp_inbound.models import Reply

MOVED = (Link, Note, Merge, Order, Prescription, Event, Run, Send, Decision, Reply, Call)


def join(session: Session, kept: Contact, gone: Contact) -> None:
    """Hold the lock."""
    # Outcomes and receipts arrive without the organization's lock.
    session.execute(
        select(Send.id).where(among(Send.contact_id, [kept.id, gone.id])).order_by(Send.id).with_for_update()
    )
    runs.join_yearly(session, kept, gone)
    runs.join_campaigns(session, kept, gone)
    ours, theirs = (
        session.scalars(history.prescriptions(each).order_by(Prescription.id)).all() for each in (kept, gone)
    )
    _join_purchases(session, kept, gone)  # First, since it tells which prescriptions are of one purchase.
    _join_prescriptions(session, ours, theirs)
    for model in MOVED:
        session.execute(update(model).where(model.contact_id == gone.id).values(contact_id=kept.id))
    _follow_replies(session, kept, gone)
    session.flush()
    session.expire_all()  # Loaded runs and prescriptions still point to the other contact.


def _join_prescriptions(session: Session, ours: Sequence[Prescription], theirs: Sequence[Prescription]) -> None:
    shared_expiries = {each.expires_on for each in ours} & {each.expires_on for each in theirs} - {None}
    staying = [*ours, *theirs]
    for pair in list(_twins(ours, theirs)):
        stays, twin = sorted(pair, key=lambda each: (each.rb_id is None, each.expires_on is None))
        if twin.rb_id:  # Both stay, since RB's later events may name either.
            continue
        runs.join_reminders(session, stays, twin)
        if stays.expires_on and twin.expires_on != stays.expires_on:
            its_own = scheduling.of_runs(Run.prescription_id == twin.id)
            scheduling.cancel_where(session, twin.organization_id, Reason.EXPIRY_CORRECTED, its_own)
        if stays.rb_id and stays.order:
            entered_history.give_way(session, twin, stays, stays.order)
        else:
            entered_history.replace_prescription(session, twin, stays)
        staying.remove(twin)
    for expiry in shared_expiries:
        runs.drop_second_reminders(session, [each for each in staying if each.expires_on == expiry])


def _twins(ours: Sequence[Prescription], theirs: Sequence[Prescription]) -> Iterator[tuple[Prescription, Prescription]]:
    """Pairs them by expiry, and the rest by date of issue. Two that RB reported are one only by their expiry."""
    paired = set[Prescription]()
    for field in ("expires_on", "issued_on"):
        for one in ours:
            for other in theirs if getattr(one, field) else ():
                may_match = field == "expires_on" or not (one.rb_id and other.rb_id)
                if getattr(one, field) == getattr(other, field) and may_match and paired.isdisjoint((one, other)):
                    paired.update((one, other))
                    yield one, other


def _join_purchases(session: Session, kept: Contact, gone: Contact) -> None:
    """An order of RB's stands for every imported purchase of its day. Imported ones must agree in all."""
    both = select(Order).where(among(Order.contact_id, [kept.id, gone.id])).options(undefer(Order.items))
    orders = session.scalars(both.order_by(Order.rb_id.is_(None), Order.id)).all()
    staying: dict[tuple[int | None, Hashable], Order] = {}
    for order in orders:
        if not order.is_imported:
            staying |= {(order.contact_id, day): order for day in (order.bought_on, order.issued_on) if day}
            continue
        other_id = gone.id if order.contact_id == kept.id else kept.id
        key = order.bought_on, order.total, tuple(item["description"].casefold() for item in order.items or ())
        if same := staying.get((other_id, order.bought_on)) or staying.get((other_id, key)):
            for model in (Prescription, Run):
                session.execute(update(model).where(model.order_id == order.id).values(order_id=same.id))
            session.execute(delete(Order).where(Order.id == order.id))
        else:
            staying[order.contact_id, key] = order


def _follow_replies(session: Session, kept: Contact, gone: Contact) -> None:
    shared = owned(Reply, kept.organization_id).where(Reply.shared_by.contains([gone.id]))
    for reply in session.scalars(shared):
        authors = sorted({kept.id, *(reply.shared_by or ())} - {gone.id})
        reply.shared_by = authors if len(authors) > 1 else None
    # Those from before the contact existed were its own only by the phone, which may be about to go.
    if contacts_with_phones(session, gone.organization_id, [gone.phone]) == [gone]:
        nobodys = update(Reply).filter_by(
            organization_id=gone.organization_id, phone_key=gone.phone_key, contact_id=None
        )
        session.execute(nobodys.values(contact_id=kept.id))
