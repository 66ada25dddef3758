"""Says what a shop, or its number, lacks for an automation's messages to go."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from portal.automations.models import Automation
from portal.automations.offsets import may_go_at_night
from portal.core.i18n import _, lazy, ngettext
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.shops.models import Shop

_LACKING = {
    Reason.SHOP_LACKS_SENDER: lazy("No WhatsApp number"),
    Reason.SHOP_LACKS_ADDRESS: lazy("No address"),
    Reason.SHOP_LACKS_HOURS: lazy("No opening hours"),
    Reason.SHOP_LACKS_REVIEW_URL: lazy("No review link"),
}


def gaps_of(automation: Automation) -> list[str]:
    """Which of its shops, or of their numbers, will keep its messages from going."""
    shops_by_gap = defaultdict(list)
    for shop in automation.served_shops:
        for gap in automation.gaps_at(shop.company_id, automation.steps):
            shops_by_gap[gap].append(shop.name)
    gaps = [
        _("%(what)s: %(shops)s. Their messages wait.", what=_LACKING[gap], shops=", ".join(names))
        for gap, names in shops_by_gap.items()
    ]
    if automation.shop_sender:
        gaps += filter(None, (_gap_of_number(automation, sender) for sender in automation.senders))
    at_night = (may_go_at_night(automation.trigger, step.offset_minutes, automation.hours) for step in automation.steps)
    if (
        automation.shop_hours
        and any(at_night)
        and (names := [each.name for each in automation.served_shops if not each.hours])
    ):
        gaps.append(_("No opening hours: %(shops)s. Their messages may go at night.", shops=", ".join(names)))
    return gaps


def gaps_of_shop(shop: Shop, automations: Iterable[Automation]) -> list[str]:
    """What keeps these automations' messages from going for one shop."""
    names_by_gap, of_number = defaultdict(list), []
    for automation in (each for each in automations if shop in each.served_shops):
        for gap in automation.gaps_at(shop.company_id, automation.steps):
            names_by_gap[gap].append(f"“{automation.name}”")
        if automation.shop_sender and shop.sender and (found := _gap_of_number(automation, shop.sender)):
            of_number.append(f"“{automation.name}”: {found}")
    return [
        *(
            _("%(what)s, which holds the messages of %(names)s.", what=_LACKING[gap], names=", ".join(names))
            for gap, names in names_by_gap.items()
        ),
        *of_number,
    ]


def _gap_of_number(automation: Automation, sender: Sender) -> str | None:
    if numbers := automation.steps_needing_template(sender):
        return ngettext(
            "The number %(name)s lacks an approved template for message %(numbers)s, and cannot deliver it.",
            "The number %(name)s lacks an approved template for messages %(numbers)s, and cannot deliver them.",
            len(numbers),
            name=sender.name,
            numbers=", ".join(map(str, numbers)),
        )
    return None if sender.has_active_agent else _("The number %(name)s has no active agent.", name=sender.name)


def missed_shops(fixed: Automation, active: Iterable[Automation]) -> list[Shop]:
    """The shops whose new customers get a number other than its sender, because another automation writes from it."""
    using = [] if fixed.shop_sender else [each for each in active if each.shop_sender]
    elsewhere = (
        shop for shop in (fixed.served_shops if using else ()) if shop.sender_id not in (None, fixed.sender_id)
    )
    return [shop for shop in elsewhere if any(each.covers(shop.company_id) for each in using)]


def missing_customers(automations: Iterable[Automation]) -> list[Automation]:
    active = [each for each in automations if each.active]
    return [each for each in active if missed_shops(each, active)]


def passed_over(automation: Automation, others: Iterable[Automation]) -> Iterator[str]:
    """Says whom it misses while it is active, or makes the others miss."""
    active = [each for each in others if each.active or each is automation]
    for fixed in active if automation.shop_sender else [automation]:
        if shops := missed_shops(fixed, active):
            yield _(
                "New customers of %(shops)s get their shop's number, so they will not enter “%(name)s” unless it "
                "uses the shop's number too.",
                shops=", ".join(shop.name for shop in shops),
                name=fixed.name,
            )
