from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.core.database import owned
from portal.senders.models import Sender


def automations_of(session: Session, organization_id: int, *, archived: bool = False) -> list[Automation]:
    query = owned(Automation, organization_id).where(Automation.archived_at.is_not(None) == archived)
    return list(session.scalars(query.order_by(Automation.id)))


def overlapping(session: Session, automation: Automation) -> list[Automation]:
    """The other active automations that its customers would enter on the same occasion."""
    active = (each for each in automations_of(session, automation.organization_id) if each.active)
    return [other for other in active if other.sender_id == automation.sender_id and automation.overlaps(other)]


def senders_sharing_triggers(session: Session, sender: Sender) -> list[Sender]:
    """The senders where some active automation of this one would overlap another."""
    active = [each for each in automations_of(session, sender.organization_id) if each.active]
    own = [each for each in active if each.sender_id == sender.id]
    rivals = (other.sender for other in active if other not in own and any(map(other.overlaps, own)))
    return list(dict.fromkeys(filter(None, rivals)))


def lacking_templates(session: Session, organization_id: int) -> list[Automation]:
    """The active automations with a step that their sender cannot deliver."""
    active = (each for each in automations_of(session, organization_id) if each.active)
    return [each for each in active if each.steps_needing_template(each.sender)]


def automation_named(session: Session, organization_id: int, name: str) -> Automation | None:
    query = owned(Automation, organization_id).where(Automation.name == name, Automation.archived_at.is_(None))
    return session.scalar(query)
