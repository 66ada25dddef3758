from collections.abc import Sequence

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session, selectinload

from portal.connections.rules import EventType
from portal.contacts.search import matching
from portal.core.clock import Period
from portal.core.database import among, during, owned
from portal.orders.models import Order
from portal.rb_events.fields import read_uuid
from portal.rb_events.models import Event, RefusedRequest
from portal.rb_events.rules import QUEUED, EventState

CONTACTS_SEARCHED = 100


def events(
    organization_id: int,
    *,
    kind: EventType | None = None,
    state: EventState | None = None,
    company_id: str = "",
    period: Period | None = None,
) -> Select[Event]:
    query = owned(Event, organization_id).options(selectinload(Event.contact))
    if company_id:
        query = query.where(Event.company_id == company_id)
    if period:
        query = query.where(during(Event.received_at, period))
    if kind:
        query = query.where(Event.type == kind)
    if state:
        query = query.where(Event.state.in_(QUEUED if state is EventState.PENDING else [state]))  # As they are counted.
    return query


def search(session: Session, organization_id: int, query: Select[Event], text: str) -> Select[Event]:
    """Narrows events by their id; by an order's number or id; or by a customer's id, name or phone."""
    if rb_event_id := read_uuid(text):
        return query.where(Event.rb_event_id == rb_event_id)
    numbers = session.scalars(select(Order.number).where(Order.organization_id == organization_id, Order.rb_id == text))
    contact_ids = matching(session, organization_id, text, CONTACTS_SEARCHED)
    return query.where(
        or_(
            among(Event.order_number, {text, text.upper(), *numbers}),
            Event.customer_id == text,
            among(Event.contact_id, contact_ids),
        )
    )


def recent_refusals(session: Session, organization_id: int) -> Sequence[RefusedRequest]:
    return session.scalars(owned(RefusedRequest, organization_id).order_by(RefusedRequest.id.desc())).all()
