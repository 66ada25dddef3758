"""What each opportunity is: one audience, which its figure, its lists and its campaign all use."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from itertools import zip_longest

from pydantic import BaseModel

from portal.core.clock import add_months
from portal.journeys.audience import Audience

MONTHS_AHEAD = 12
GONE_MONTHS = (12, 18, 24)
LENS_WORDS = ("lente de contato", "lentes de contato")
REFILL_FROM_DAYS, REFILL_UNTIL_DAYS = 90, 365
"""The words and the first day are those of the ready-made refill journey."""
_DAY = timedelta(days=1)


class Kind(StrEnum):
    """Each is also the key of its ready-written campaign."""

    EXPIRED = "expired"
    EXPIRING = "expiring"
    GONE = "gone"
    REFILL = "refill"


@dataclass(frozen=True)
class Opportunity:
    key: str
    kind: Kind
    audience: Audience
    months: tuple[int, int | None] | None = None
    """For those who are gone: for at least the first, and less than the second."""


class Tally(BaseModel):
    people: int = 0
    reachable: int = 0
    to_phone: int = 0


class Tallies(BaseModel):
    """Each opportunity's tally, by its key. One with nobody is left out."""

    day: date
    overall: dict[str, Tally] = {}
    by_shop: dict[str, dict[str, Tally]] = {}

    def of(self, key: str, shop: str = "") -> Tally:
        return (self.by_shop.get(shop, {}) if shop else self.overall).get(key) or Tally()


def opportunities_on(day: date) -> dict[str, Opportunity]:
    """By key. Nobody is in two of those about prescriptions, nor in two of those who are gone."""
    found = [Opportunity("expired", Kind.EXPIRED, Audience(expiry_to=day - _DAY, no_later_expiry=True))]
    for ahead in range(MONTHS_AHEAD):
        first = add_months(day.replace(day=1), ahead)
        in_month = Audience(expiry_from=max(first, day), expiry_to=add_months(first, 1) - _DAY, no_later_expiry=True)
        found.append(Opportunity(f"expiring-{first:%Y-%m}", Kind.EXPIRING, in_month))
    for least, most in zip_longest(GONE_MONTHS, GONE_MONTHS[1:]):
        gone = Audience(
            last_purchase_before=add_months(day, -least) + _DAY,
            last_purchase_after=add_months(day, -most) if most else None,
        )
        found.append(Opportunity(f"gone-{least}", Kind.GONE, gone, (least, most)))
    due = Audience(
        items_contain=LENS_WORDS,
        such_purchase_before=day - (REFILL_FROM_DAYS - 1) * _DAY,
        such_purchase_after=day - REFILL_UNTIL_DAYS * _DAY,
    )
    return {each.key: each for each in (*found, Opportunity("refill", Kind.REFILL, due))}
