from collections.abc import Collection, Sequence

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Affiliation
from portal.accounts.rules import ADMINISTRATORS, Role
from portal.core.database import among
from portal.notifications.models import AFFILIATION, Notification, Occasion


def inbox_of(affiliation_id: int) -> Select[Notification]:
    return select(Notification).where(
        Notification.notifiable_type == AFFILIATION, Notification.notifiable_id == affiliation_id
    )


def unread_in(affiliation_id: int) -> Select[Notification]:
    return inbox_of(affiliation_id).where(Notification.read_at.is_(None))


def count_unread(session: Session, affiliation_id: int) -> int:
    return session.scalar(unread_in(affiliation_id).with_only_columns(func.count())) or 0


def active_members(session: Session, organization_id: int, roles: Collection[Role]) -> Sequence[Affiliation]:
    query = select(Affiliation).where(Affiliation.organization_id == organization_id, Affiliation.role.in_(roles))
    return session.scalars(query.where(Affiliation.active).order_by(Affiliation.id)).all()


def limited_administrators(session: Session, organization_id: int) -> list[Affiliation]:
    return [each for each in active_members(session, organization_id, ADMINISTRATORS) if each.company_ids]


def keys_going_on(session: Session, keys: Collection[str]) -> set[str]:
    """Those of the occasions that some organization has now."""
    return set(session.scalars(select(Occasion.key).where(among(Occasion.key, keys), Occasion.ended_at.is_(None))))
