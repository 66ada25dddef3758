"""The figures of a page of results, and the periods that it may cover."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal

from babel.dates import format_date

from portal.core import clock, i18n
from portal.core.clock import Period
from portal.core.codes import Labelled
from portal.core.i18n import lazy
from portal.costs.rules import month_of
from portal.results.gain import Gain, Split, gain_of

USUAL_SPAN, WHOLE_LIFE = "30", "all"
"""A span names a period so that it still reads the same tomorrow: a number of days, a month as 2026-10, or all."""
_LENGTHS = ("7", USUAL_SPAN, "90", "365")
_MONTH = re.compile(r"20[0-9]{2}-(0[1-9]|1[0-2])")


def is_month(span: str) -> bool:
    return _MONTH.fullmatch(span) is not None


def is_span(span: str) -> bool:
    return span in (*_LENGTHS, WHOLE_LIFE) or is_month(span)


def period_of(span: str) -> Period:
    if span == WHOLE_LIFE:
        return Period(date(1900, 1, 1), date(2999, 12, 31))
    if is_month(span):
        return month_of(date.fromisoformat(f"{span}-01"))
    return Period.ending(clock.day_of(clock.now()), int(span))


def past_month() -> str:
    return f"{clock.day_of(clock.now()).replace(day=1) - timedelta(days=1):%Y-%m}"


def month_name(span: str) -> str:
    language = i18n.language.get()
    return format_date(period_of(span).first, "MMMM 'de' y" if language == "pt_BR" else "MMMM y", language)


class Figure(Labelled):
    """What a list of rows stands behind. Each is also a field of `Counts`."""

    ENTERED = "entered", lazy("People who entered")
    HELD_OUT = "held_out", lazy("Held out, with no message")
    REACHED = "reached", lazy("Were sent a message")
    DELIVERED = "delivered", lazy("Received it")
    READ = "read", lazy("Read it")
    REPLIED = "replied", lazy("Replied")
    OPTED_OUT = "opted_out", lazy("Left the list")
    FAILED = "failed", lazy("Had a message fail")
    MESSAGES = "messages", lazy("Messages that went")
    MARKETING_MESSAGES = "marketing_messages", lazy("Marketing messages that went")

    @property
    def counts_people(self) -> bool:
        return self not in (Figure.MESSAGES, Figure.MARKETING_MESSAGES)


@dataclass
class Purchases:
    buyers: int = 0
    orders: int = 0
    revenue: Decimal = Decimal(0)


@dataclass
class Cost:
    """An amount is absent where no message has one. The rest count messages."""

    amount: Decimal | None = None
    simulated: Decimal | None = None
    unpriced: int = 0
    unreported: int = 0
    """Went from a real number, and no receipt tells of a charge or of its absence."""


@dataclass
class Counts:
    entered: int = 0
    held_out: int = 0
    reached: int = 0
    delivered: int = 0
    read: int = 0
    replied: int = 0
    opted_out: int = 0
    failed: int = 0
    messages: int = 0
    marketing_messages: int = 0
    credited: Purchases = field(default_factory=Purchases)
    """Each for the last marketing message before it, so that these add up."""
    after_service: Purchases = field(default_factory=Purchases)
    """Those that followed a service message. Another row may have them too."""


@dataclass
class Trial:
    """Everybody whom an automation's hold-out has drawn."""

    splits: list[Split] = field(default_factory=list)
    """Those whose days have passed."""
    waiting: int = 0
    last_drawn_at: datetime | None = None

    @property
    def gain(self) -> Gain | None:
        return gain_of(self.splits)
