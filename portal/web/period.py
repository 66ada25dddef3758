"""The days and the shop that a page is filtered by."""

from datetime import date

from portal.core.clock import Period, day_of, now
from portal.core.i18n import lazy
from portal.web.requests import date_argument, id_argument

LENGTHS = {7: lazy("Last 7 days"), 90: lazy("Last 90 days"), 365: lazy("Last 12 months")}
USUAL_LENGTH = 30


def recent_period() -> Period:
    """The period of the `days` argument, ending today."""
    days = id_argument("days")
    return Period.ending(day_of(now()), days if days in LENGTHS and days else USUAL_LENGTH)


def stated_period() -> Period | None:
    """The period of the `since` and `until` arguments, either of which may be open."""
    first, last = date_argument("since"), date_argument("until")
    return Period(first or date(1900, 1, 1), last or date(2999, 12, 31)) if first or last else None


def days_argument(name: str, usual: int) -> int:
    days = id_argument(name)
    return usual if days is None else min(days, 3650)
