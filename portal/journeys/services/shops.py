"""Changes to a shop, with what they mean for its pending messages."""

from sqlalchemy.orm import Session

from portal.automations.queries import automations_of
from portal.connections.queries import connection_of
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.journeys import bulk_changes, passes
from portal.journeys.bulk_changes import Pass
from portal.journeys.models import ChangeKind
from portal.messages.queries import count_scheduled
from portal.shops import service as shops
from portal.shops.models import Shop
from portal.shops.rules import ShopDraft


@use_case
def save_shop(session: Session, actor: Actor, shop: Shop, draft: ShopDraft) -> None:
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    before = shop.as_draft()
    shops.save_shop(session, actor, shop, draft)
    if shop.as_draft() == before:
        return
    if connection := connection_of(session, organization_id):
        connection.companies = connection.companies | {shop.company_id: shop.name}
    walks: list[Pass] = [passes.JudgeWaitingAgain()]
    using = [each for each in automations_of(session, organization_id, with_campaigns=True) if each.shop_sender]
    if using and shop.sender_id != before.sender_id:
        step_ids = [step.id for each in using for step in each.all_steps]
        walks = [
            passes.FollowSender(step_ids=step_ids),
            *walks,
            passes.StopRefusedOffers(),
            *passes.AFTER_A_WIDE_CHANGE,
        ]
    bulk_changes.begin(session, organization_id, ChangeKind.SHOP, walks)


def count_stopped_by_archiving(session: Session, shop: Shop) -> int:
    return count_scheduled(
        session, shop.organization_id, passes.CancelOfArchivedShop(company_id=shop.company_id).wants()
    )


@use_case
def set_archived(session: Session, actor: Actor, shop: Shop, archived: bool) -> None:
    """Archiving cancels the shop's pending messages. Reopening brings back the birthdays, and no order's messages."""
    if shops.set_archived(session, actor, shop, archived):
        stop = [passes.CancelOfArchivedShop(company_id=shop.company_id)] if archived else []
        # Events wait, or the pass could cancel what one schedules after a quick reopening.
        walks = [*stop, *passes.AFTER_A_WIDE_CHANGE]
        bulk_changes.begin(session, actor.organization_id, ChangeKind.SHOP, walks, holds_events=archived)
