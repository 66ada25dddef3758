from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select
from sqlalchemy.orm import Session, joinedload, selectinload

from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft
from portal.core.database import built_once, get_owned, owned
from portal.senders.models import Sender
from portal.shops.queries import shops_by_id
from portal.triggers.registry import TRIGGERS


def is_campaign() -> ColumnElement[bool]:
    return Automation.trigger.in_([each for each in TRIGGERS if each.has_audience])


def automations_of(
    session: Session, organization_id: int, *, archived: bool = False, with_campaigns: bool = False
) -> list[Automation]:
    """Campaigns come only on request: no event or date enters one, and they pile up over the years."""
    if not (archived or with_campaigns):
        return list(session.scalars(*_in_use(organization_id)).unique())
    return list(session.scalars(_automations(organization_id, archived, with_campaigns)))


def _automations(organization_id: int, archived: bool, with_campaigns: bool) -> Select[Automation]:
    query = owned(Automation, organization_id).where(Automation.archived_at.is_not(None) == archived)
    return (query if with_campaigns else query.where(~is_campaign())).order_by(Automation.id)


@built_once
def _in_use(organization_id: int) -> Select[Automation]:
    """With their steps in the same statement, since every batch of events or sends asks."""
    return _automations(organization_id, archived=False, with_campaigns=False).options(joinedload(Automation.all_steps))


def overlapping(session: Session, automation: Automation) -> list[Automation]:
    """The other active automations that its customers would enter on the same occasion."""
    active = (each for each in automations_of(session, automation.organization_id) if each.active)
    return [
        other
        for other in active
        if automation.overlaps(other)
        if other.sender_id == automation.sender_id or other.shop_sender or automation.shop_sender
    ]


def senders_of_draft(session: Session, organization_id: int, draft: AutomationDraft) -> list[Sender]:
    """What `Automation.senders` will be once the draft is saved."""
    if not draft.shop_sender:
        return [get_owned(session, Sender, organization_id, draft.sender_id)] if draft.sender_id else []
    unsaved = Automation(shop_sender=True, company_ids=list(draft.company_ids))
    unsaved.shops = shops_by_id(session, organization_id)
    return unsaved.senders


def senders_sharing_triggers(session: Session, sender: Sender) -> list[Sender]:
    """The senders where some active automation of this one would overlap another."""
    active = [each for each in automations_of(session, sender.organization_id) if each.active]
    own = [each for each in active if each.sender_id == sender.id]
    rivals = (other.sender for other in active if other not in own and any(map(other.overlaps, own)))
    return list(dict.fromkeys(filter(None, rivals)))


def lacking_templates(session: Session, organization_id: int) -> list[Automation]:
    """The active automations with a step that one of their senders cannot deliver."""
    active = [each for each in automations_of(session, organization_id) if each.active]
    _held = load_senders(session, organization_id) if any(each.shop_sender for each in active) else ()
    return [each for each in active if each.lacking_templates]


def load_senders(session: Session, organization_id: int) -> Sequence[Sender]:
    """Loads every sender with its templates. While the caller holds them, a chain's numbers cost no query each."""
    return session.scalars(owned(Sender, organization_id).options(selectinload(Sender.templates))).all()


def automation_named(session: Session, organization_id: int, name: str) -> Automation | None:
    query = owned(Automation, organization_id).where(Automation.name == name, Automation.archived_at.is_(None))
    return session.scalar(query)
