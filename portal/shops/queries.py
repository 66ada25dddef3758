from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from portal.core.actor import Actor
from portal.core.database import built_once, owned
from portal.senders.models import Sender
from portal.senders.queries import senders_of
from portal.shops.models import Shop
from portal.visibility.limits import whole_chain


def shops_by_id(session: Session, organization_id: int) -> dict[str, Shop]:
    """The shops in the connection's scope, archived ones included, by `EMP_ID` and in order of name."""
    listed = owned(Shop, organization_id).where(Shop.removed_at.is_(None)).order_by(Shop.name, Shop.id)
    return {shop.company_id: shop for shop in session.scalars(listed)}


def shops_of(session: Session, organization_id: int) -> dict[str, str]:
    """Their names, by `EMP_ID`."""
    names = select(Shop.company_id, Shop.name).where(Shop.organization_id == organization_id, Shop.removed_at.is_(None))
    return dict(session.execute(names.order_by(Shop.name, Shop.id)).all())


def open_shops(session: Session, actor: Actor) -> list[Shop]:
    """The actor's shops that are not archived."""
    shops = shops_by_id(session, actor.organization_id).values()
    return [each for each in shops if not each.archived_at and actor.reaches([each.company_id])]


def senders_for(session: Session, actor: Actor) -> list[Sender]:
    """The senders that the actor may use: all but the numbers of other people's shops."""
    senders = list(senders_of(session, actor.organization_id))
    if not actor.company_ids:
        return senders
    with whole_chain(session):
        numbers = select(Shop.company_id, Shop.sender_id).where(Shop.organization_id == actor.organization_id)
        rows = session.execute(numbers.where(Shop.removed_at.is_(None))).all()
    theirs = {row.sender_id for row in rows if row.company_id in actor.company_ids}
    others = {row.sender_id for row in rows} - theirs
    return [each for each in senders if each.id not in others]


def archived_ids(session: Session, organization_id: int) -> set[str]:
    return set(session.scalars(*_archived_ids(organization_id)))


@built_once
def _archived_ids(organization_id: int) -> Select[str]:
    return select(Shop.company_id).where(Shop.organization_id == organization_id, Shop.archived_at.is_not(None))
