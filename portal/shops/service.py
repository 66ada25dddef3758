"""Changes to a shop's own row. `journeys.services.shops` adds what they mean for its messages."""

from collections.abc import Collection, Mapping

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, owned, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.senders.models import Sender
from portal.shops import queries
from portal.shops.calendar import Holiday
from portal.shops.models import Shop
from portal.shops.rules import ShopDraft


def follow_list(session: Session, organization_id: int, names: Mapping[str, str]) -> None:
    """Adds, renames and removes shops as the connection's list says. Hold the lock."""
    known = {shop.company_id: shop for shop in session.scalars(owned(Shop, organization_id))}
    for company_id, name in names.items():
        shop = known.pop(company_id, None) or Shop(organization_id=organization_id, company_id=company_id)
        shop.name, shop.removed_at = name, None
        session.add(shop)
    for shop in known.values():
        shop.removed_at = shop.removed_at or clock.now()


def require_shops(session: Session, actor: Actor, company_ids: Collection[str], field: str) -> None:
    """Refuses a shop that does not exist, and for a limited actor anything but some of their own."""
    if not actor.reaches(company_ids):
        raise RefusedError(_("Choose among your own shops."), field=field)
    if company_ids and (unknown := set(company_ids) - queries.shops_of(session, actor.organization_id).keys()):
        raise RefusedError(_("The connection has no shop %(id)s.", id=min(unknown)), field=field)


@use_case
def save_shop(session: Session, actor: Actor, shop: Shop, draft: ShopDraft) -> None:
    lock_organization(session, actor.organization_id)
    require_shops(session, actor, [shop.company_id], field="")
    if draft.sender_id != shop.sender_id and actor.company_ids:  # A number brings its conversations along.
        raise RefusedError(_("Only an administrator of the whole chain can do this."), field="sender_id")
    if draft.sender_id:
        get_owned(session, Sender, actor.organization_id, draft.sender_id)
    for day, (opens_at, closes_at) in draft.week.items():
        if closes_at <= opens_at:
            raise RefusedError(_("The shop must close after it opens."), field=f"week-{day}-closes_at")
    if Holiday.STATE in draft.closed.holidays and not draft.closed.state:
        raise RefusedError(_("Choose the state, to close on its holidays."), field="state")
    shop.take(draft)
    audit.save(session, actor, "shop", shop)
    session.expire(shop, ["sender"])


@use_case
def set_archived(session: Session, actor: Actor, shop: Shop, archived: bool) -> bool:
    """Returns whether that changed anything."""
    lock_organization(session, actor.organization_id)
    if bool(shop.archived_at) == archived:
        return False
    shop.archived_at = clock.now() if archived else None
    audit.record(session, actor, "shop.archived" if archived else "shop.reopened", shop.id)
    return True
