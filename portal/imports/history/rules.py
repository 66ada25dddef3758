"""Which of a person's purchases and prescriptions the portal does not have yet. Pure."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from portal.imports.reading import History
from portal.triggers.dates import anniversary_in

PurchaseKey = tuple[str, str, str]
"""Day, total and product. Rows that agree on all three are one purchase."""


def purchase_key(row: History) -> PurchaseKey:
    return row.bought_on, row.total, row.product.casefold()


class StoredPrescription(NamedTuple):
    id: int
    issued_on: str
    expires_on: str
    only_for_days: Collection[str] | None = None
    """Of a cancelled order. It stands for no row that has a purchase of another day."""


@dataclass(slots=True)
class Stored:
    """What the portal has on one contact. Dates are ISO, and a blank is ""."""

    imported: dict[PurchaseKey, int] = field(default_factory=dict)
    days_of_orders: set[str] = field(default_factory=set)
    """Those on which RB has an order. It stands for every row of its day."""
    prescriptions: list[StoredPrescription] = field(default_factory=list)


NOTHING = Stored()


@dataclass(slots=True)
class News:
    """What a person's rows add."""

    code: str
    """The RB code to link, if it is not linked yet."""
    purchases: list[History]
    prescriptions: list[History]
    stored: Stored = field(default_factory=lambda: NOTHING)
    expiries: dict[int, str] = field(default_factory=dict)
    """For stored prescriptions that had none, by id."""
    listed_purchases: list[int] = field(default_factory=list)
    listed_prescriptions: list[int] = field(default_factory=list)
    """The stored ones that the rows repeat. Undoing the import that brought them spares them."""

    def __bool__(self) -> bool:
        return bool(self.code or self.purchases or self.prescriptions or self.expiries)


def news_in(rows: Collection[History], code: str, stored: Stored = NOTHING) -> News:
    news = News(code, [], [], stored)
    purchases: dict[PurchaseKey, History] = {}
    for row in rows:
        if row.bought_on and row.bought_on not in stored.days_of_orders:
            purchases.setdefault(purchase_key(row), row)
    for key, row in purchases.items():
        if key in stored.imported:
            news.listed_purchases.append(stored.imported[key])
        else:
            news.purchases.append(row)
    prescriptions = _distinct([row for row in rows if row.issued_on or row.expires_on])
    if stored.prescriptions:
        _match(prescriptions, news)
    else:
        news.prescriptions = prescriptions
    return news


def _distinct(rows: list[History]) -> list[History]:
    """One row for each expiry, and one for each date of issue that no row gives an expiry."""
    if len(rows) < 2:
        return rows
    dated: dict[str, History] = {}
    for row in sorted((each for each in rows if each.expires_on), key=lambda each: not each.issued_on):
        dated.setdefault(row.expires_on, row)
    issued = {row.issued_on for row in rows if row.expires_on}
    undated = {row.issued_on: row for row in rows if row.issued_on not in issued}
    return [*dated.values(), *undated.values()]


def _match(rows: list[History], news: News) -> None:
    """A stored prescription is a row's if it has the same expiry, or else the same date and no other row's expiry."""
    stored, expiries = news.stored.prescriptions, {row.expires_on for row in rows} - {""}
    by_expiry = {each.expires_on: each for each in stored if each.expires_on}
    by_issue = {each.issued_on: each for each in stored if each.issued_on}
    spare = {each.issued_on: each for each in stored if each.issued_on and each.expires_on not in expiries}
    for row in rows:
        if row.expires_on:
            same = by_expiry.get(row.expires_on) or spare.pop(row.issued_on, None)
        else:
            same = by_issue.get(row.issued_on)
        if same is None or (same.only_for_days and row.bought_on not in same.only_for_days):
            news.prescriptions.append(row)
            continue
        news.listed_prescriptions.append(same.id)
        if row.expires_on and not same.expires_on:
            news.expiries[same.id] = row.expires_on


def count(found: Iterable[tuple[News, bool]], today: date) -> Counter[str]:
    """What the check page says of them. Each comes with whether its person may be messaged."""
    first, last = today.isoformat(), anniversary_in(today.year + 1, today).isoformat()
    links = purchases = prescriptions = 0
    expiries: list[tuple[str, bool]] = []
    for news, has_consent in found:
        links += bool(news.code)
        purchases += len(news.purchases)
        prescriptions += len(news.prescriptions) + len(news.expiries)
        expiries += [(each.expires_on, has_consent) for each in news.prescriptions]
        expiries += [(each, has_consent) for each in news.expiries.values()]
    expiring = [has_consent for day, has_consent in expiries if first <= day < last]
    return Counter(
        links=links,
        purchases=purchases,
        prescriptions=prescriptions,
        expiring=len(expiring),
        expiring_without_consent=expiring.count(False),
        expired=sum("" < day < first for day, _ in expiries),
        undated=sum(not day for day, _ in expiries),
    )
