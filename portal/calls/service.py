from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.messages.models import Send
from portal.orders.models import Order


@use_case
def mark_called(session: Session, actor: Actor, subject: Order | Send) -> None:
    lock_organization(session, actor.organization_id)
    subject.called_at = clock.now()
    audit.record(session, actor, "order.called" if isinstance(subject, Order) else "send.called", subject.id)
