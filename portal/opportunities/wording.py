"""What the pages call each opportunity, and the line that defines it."""

from babel.dates import format_date

from portal.campaigns.ready import READY
from portal.conditions.values import any_of
from portal.core.i18n import _, language
from portal.opportunities.rules import LENS_WORDS, REFILL_FROM_DAYS, REFILL_UNTIL_DAYS, Kind, Opportunity


def label(opportunity: Opportunity) -> str:
    """Its name among the others of its kind."""
    if first := opportunity.audience.expiry_from:
        return format_date(first, "LLLL y", language.get()).capitalize()
    if opportunity.months:
        least, most = opportunity.months
        if most:
            return _("%(least)d to %(most)d months", least=least, most=most)
        return _("%(least)d months or more", least=least)
    return _("Already expired") if opportunity.kind is Kind.EXPIRED else _("Refill due")


def heading(kind: Kind) -> str:
    return str(READY[kind].name)


def title(opportunity: Opportunity) -> str:
    """Its name on a page of its own."""
    is_alone = opportunity.kind in (Kind.EXPIRED, Kind.REFILL)
    return heading(opportunity.kind) if is_alone else f"{heading(opportunity.kind)}: {label(opportunity)}"


def definition(kind: Kind) -> str:
    if kind is Kind.GONE:
        return _("By the time since each person's last purchase. Whoever never bought is not counted.")
    if kind is Kind.REFILL:
        return _(
            "The last purchase of an item with %(words)s was at least %(least)d days ago, and less than %(most)d.",
            words=any_of(list(LENS_WORDS)),
            least=REFILL_FROM_DAYS,
            most=REFILL_UNTIL_DAYS,
        )
    return _("Each person counts once, by their prescription that expires last.")
