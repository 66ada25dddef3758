"""Says in words who is in an audience."""

from collections.abc import Iterator, Mapping
from datetime import date

from babel.dates import get_month_names

from portal.conditions.values import any_of
from portal.core.i18n import _, language
from portal.core.text import listed
from portal.journeys.audience import Audience
from portal.orders.variables import money
from portal.web.templating import day


def in_words(audience: Audience, shops: Mapping[str, str], *, shows_search: bool) -> list[str]:
    """A line for each filter. It names only those of the audience's shops that the reader has."""
    return list(_lines(audience, shops, shows_search)) or [_("Every contact")]


def _lines(audience: Audience, shops: Mapping[str, str], shows_search: bool) -> Iterator[str]:
    if audience.companies:
        names = [shops[each] for each in audience.companies if each in shops] or ["…"]
        yield _("Customers of %(shops)s", shops=listed(names, _("or")))
    if audience.search:
        yield _("Found by searching for “%(words)s”", words=audience.search if shows_search else "…")
    if audience.consent:
        yield f"{_('Consent')}: {audience.consent.label}"
    if audience.tags_any:
        yield f"{_('With a tag')}: {any_of(list(audience.tags_any))}"
    if audience.tags_none:
        yield f"{_('Without a tag')}: {any_of(list(audience.tags_none))}"
    if audience.birthday_month:
        yield f"{_('Birthday in')} {get_month_names('wide', 'stand-alone', language.get())[audience.birthday_month]}"
    if audience.items_contain:
        yield f"{_('Bought an item containing')} {any_of(list(audience.items_contain))}"
    if audience.total_at_least is not None:
        yield _("In a purchase of at least %(total)s", total=money(audience.total_at_least))
    days: list[tuple[str, date | None]] = [
        (_("Last such purchase after"), audience.such_purchase_after),
        (_("Last such purchase before"), audience.such_purchase_before),
        (_("Last purchase after"), audience.last_purchase_after),
        (_("Last purchase before"), audience.last_purchase_before),
        (_("Prescription expires from"), audience.expiry_from),
        (_("Prescription expires until"), audience.expiry_to),
    ]
    yield from (f"{label} {day(its_day)}" for label, its_day in days if its_day)
    if audience.asks_expiry and audience.no_later_expiry:
        yield _("And has no prescription that expires later")
